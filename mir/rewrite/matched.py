"""What a combine is given: the values that its pattern matched, and one call of the rule."""

from collections.abc import Callable
from typing import Any

from mir.analysis.known_bits import Known
from mir.ir.builder import Builder
from mir.ir.opcode import Opcode
from mir.ir.shapes import Instruction, Shape
from mir.ir.types import Type
from mir.ir.values import Constant, Register, Value
from mir.rewrite.decisions import Operand
from mir.rewrite.patterns import DEFINED_BY, Alternative
from mir.rewrite.rewriter import Rule, as_values

# What can be asked of each matched value: which constant it is, its known bits, and its note.
QUESTIONS = 3
ABOUT_BITS, ABOUT_NOTE = 1, 2


class Matched(Operand):
    """The rule runs again for each different `value`, `known` or `note` that it reads."""

    def __init__(
        self,
        type: Type,
        index: int,
        constant: Constant | None,
        asked: dict[int, None],
        known_bits: Callable[[int, int], Known],
        note: int,
    ) -> None:
        super().__init__(type, index * QUESTIONS, constant, asked)
        self._known_bits, self._note = known_bits, note

    @property
    def known(self) -> Known:
        self._asked[self._index + ABOUT_BITS] = None
        return self._known_bits(self._index // QUESTIONS, self.bits)

    @property
    def note(self) -> int:
        """What an analysis wrote down for the register before the pass began; else 0."""
        self._asked[self._index + ABOUT_NOTE] = None
        return self._note

    @property
    def bits(self) -> int:
        """The width of a lane."""
        return self.type.element.bits

    # Where the pattern asked for a constant

    @property
    def value(self) -> int:
        """Unsigned, and the same in all lanes."""
        value = self.integer
        assert value is not None, "only a value that matched `integer(...)` has a `value`"
        return value

    @property
    def signed_value(self) -> int:
        return self.value - (self.value >> self.bits - 1 << self.bits)

    @property
    def log2(self) -> int:
        return self.value.bit_length() - 1

    @property
    def lanes(self) -> tuple[Any, ...]:
        constant = self.constant
        assert constant, "only a value that matched `constant(...)` has `lanes`"
        return constant.lanes

    # Where the pattern named an instruction

    @property
    def instruction(self) -> Instruction:
        assert self.definition, "only a value that matched `named(...)` has an instruction"
        return self.definition

    @property
    def shape(self) -> Shape:
        return self.instruction.shape

    @property
    def opcode(self) -> Opcode:
        return self.shape.opcode

    @property
    def flags(self) -> frozenset[str]:
        return self.shape.flags

    @property
    def operands(self) -> list[Value]:
        return self.instruction.operands


def link(
    views: list[Instruction], used_results: list[int], alternative: Alternative, sources: list[int]
) -> None:
    """Tie each matched instruction to the operand that led to it."""
    links = [(each.inst, each.operand) for each in alternative.checks if each.kind == DEFINED_BY]
    links += [(0, index) for index in sources]
    for (user, index), view, used in zip(links, views[1:], used_results[1:], strict=True):
        operand = views[user].operands[index]
        assert isinstance(operand, Register)
        operand.definition, view.results[used] = view, operand


def apply(
    rule: Rule,
    b: Builder,
    views: list[Instruction],
    alternative: Alternative,
    given: dict[str, Any],
) -> list[tuple[Register, Value]] | None:
    """Each of the root's results with its new value, or None if the rule declines."""
    root, code = views[0], rule.function.__code__
    arguments: list[Any] = []
    for name in code.co_varnames[1 : code.co_argcount]:
        if name in alternative.places:
            inst, operand = alternative.places[name]
            arguments.append(views[inst].operands[operand])
        elif name in given:
            arguments.append(given[name])
        else:
            assert name in ("operands", "result", "results"), (
                f"its pattern has no variable '{name}'"
            )
            arguments.append(getattr(root, name))
    b.shape = root.shape
    returned = b.follow(rule, arguments)
    if returned is None:
        return None
    values = as_values(returned)
    types = tuple([value.type for value in values])
    assert types == root.shape.results, f"it gives {list(types)} in place of {root.shape}"
    return list(zip(root.results, values, strict=True))
