"""Rule sets, read like LLVM's LegalizeRuleSet: the first step that matches decides.

A step names a type by its letter in the opcode's form, such as "J" for a shift's amount. With no
letter it means the first one that is not a boolean.
"""

from collections.abc import Callable, Collection
from typing import Any, Literal, Self

from mir.ir.opcode import Opcode
from mir.ir.shapes import Shape
from mir.ir.types import Type
from mir.passes.legalize.parts import TypeSupport
from mir.passes.legalize.registry import (
    Action,
    Condition,
    Kind,
    has_vectors,
    letters_of,
    lowering,
    narrowing,
    scalarizing,
    widening,
)
from mir.rewrite.rewriter import Rule

Verdict = Action | Literal["legal"] | None
OWN_KINDS: dict[Rule, Kind] = {}  # for each rule of a target's own, so that the checker finds it


def _named_type(shape: Shape, wanted: str) -> tuple[str, Type]:
    pairs = zip(letters_of(shape), shape.types, strict=True)
    return next(pair for pair in pairs if (pair[0] == wanted if wanted else pair[0] not in "Bb"))


class RuleSet:
    def __init__(self, support: TypeSupport, opcodes: tuple[Opcode, ...]) -> None:
        self.support, self.opcodes = support, opcodes
        self.steps: list[Callable[[Shape], Verdict]] = []
        self.own_rules: list[Rule] = []

    def verdict(self, shape: Shape) -> Verdict:
        return next(filter(None, (step(shape) for step in self.steps)), None)

    def _step(self, condition: Condition, verdict: Verdict) -> Self:
        self.steps.append(lambda shape: verdict if condition(shape) else None)
        return self

    def legal_if(self, condition: Condition) -> Self:
        """Legal if the target has all of its types, and the condition holds."""
        has = self.support.has
        return self._step(lambda shape: all(map(has, shape.types)) and condition(shape), "legal")

    def legal(self) -> Self:
        return self.legal_if(lambda shape: True)

    def legal_for(self, types: Collection[Type], letter: str = "") -> Self:
        """Legal for these types, and for the target's vectors of them."""
        return self.legal_if(lambda shape: _named_type(shape, letter)[1].element in types)

    def widen_scalar_to(self, types: Collection[Type], letter: str = "") -> Self:
        """A scalar or a lane that is none of these becomes the next larger one."""

        def step(shape: Shape) -> Verdict:
            found, type = _named_type(shape, letter)
            larger = [each for each in types if each.bits > type.element.bits]
            if not type.element.is_scalar or type.element in types or not larger:
                return None
            return Action(widening, found, min(larger, key=lambda each: each.bits))

        self.steps.append(step)
        return self

    def narrow_scalar_to(self, limb: Type, letter: str = "") -> Self:
        """A wider scalar is worked on in limbs of this type."""

        def step(shape: Shape) -> Verdict:
            found, type = _named_type(shape, letter)
            if not type.element.is_scalar or type.element.bits <= limb.bits:
                return None
            return Action(scalarizing) if type.is_vector else Action(narrowing, found, limb)

        self.steps.append(step)
        return self

    def scalarize(self) -> Self:
        return self._step(has_vectors, Action(scalarizing))

    def lower_if(self, condition: Condition) -> Self:
        return self._step(condition, Action(lowering))

    def lower(self) -> Self:
        return self.lower_if(lambda shape: True)

    def custom_if(self, condition: Condition, rule: Callable[..., Any]) -> Self:
        """Use a rule of the target's own. It may raise a Refusal."""
        kind = Kind()
        kind(*self.opcodes, when=condition)(rule)
        self.own_rules.append(kind.entries[self.opcodes[0]][0].rule)
        OWN_KINDS[self.own_rules[-1]] = kind
        return self._step(condition, Action(kind))

    def custom(self, rule: Callable[..., Any]) -> Self:
        return self.custom_if(lambda shape: True, rule)
