"""Instruction selection: a target's rules replace each generic instruction by its own."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import nullcontext
from typing import Any, TypeVar

from mir.errors import Refusal
from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.context import Context
from mir.ir.module import Module
from mir.ir.opcode import ALLOCATES, OPCODES, Opcode
from mir.ir.shapes import Shape
from mir.ir.types import Bank
from mir.ir.values import Value
from mir.rewrite.rewriter import Rewriter, Rule, as_values

RuleFunction = TypeVar("RuleFunction", bound=Callable[..., Any])
Condition = Callable[[Shape], bool]


def is_selected(shape: Shape) -> bool:
    return (
        shape.opcode in (op.FUNCTION, op.BLOCK)
        or OPCODES.get(shape.opcode.name) is not shape.opcode
    )


class Selector:
    """A target's selection rules. The first one that applies is used, a user's before ours."""

    def __init__(
        self,
        builder: Callable[[Module], Callable[[], Builder]],
        base: "Selector | None" = None,
        depends_on: Callable[[Module], Hashable] = lambda module: None,
    ) -> None:
        """`base` has rules to try after these. `depends_on` is what else the builder knows."""
        self.builder_for, self.base, self.depends_on = builder, base, depends_on
        self.rules: dict[Opcode, list[tuple[Rule, Bank, Condition | None]]] = {}

    def rule(
        self,
        *opcodes: Opcode,
        bank: Bank = None,
        when: Condition | None = None,
        first: bool = False,
    ) -> Callable[[RuleFunction], RuleFunction]:
        """`bank` is that of the first operand. A special case goes `first`, before older rules."""

        def register(function: RuleFunction) -> RuleFunction:
            rule = Rule(function, "selection", opcodes)
            for opcode in opcodes:
                listed = self.rules.setdefault(opcode, [])
                listed.insert(0 if first else len(listed), (rule, bank, when))
            return function

        return register

    def rules_for(self, opcode: Opcode) -> list[tuple[Rule, Bank, Condition | None]]:
        return self.rules.get(opcode, []) + (self.base.rules_for(opcode) if self.base else [])

    def candidates(self, shape: Shape) -> list[tuple[Rule, Bank, Condition | None]]:
        return sorted(self.rules_for(shape.opcode), key=lambda entry: entry[0].is_shipped)

    def all_rules(self) -> Iterable[Rule]:
        own = [rule for listed in self.rules.values() for rule, _, _ in listed]
        return dict.fromkeys([*own, *(self.base.all_rules() if self.base else ())])

    def count(self) -> int:
        """It grows when a rule is added, which makes what was recorded before stale."""
        return sum(map(len, self.rules.values())) + (self.base.count() if self.base else 0)

    def run(self, module: Module) -> None:
        context, options = module.context, module.options._replace(entry=None, local_size=None)
        key = self, module.layout, options, self.depends_on(module), self.count()
        make = self.builder_for(module)
        context.cache(
            key, lambda: _Selection(context, self, make, options.disabled_rules or ())
        ).run(module)


class _Selection(Rewriter):
    def __init__(
        self,
        context: Context,
        selector: Selector,
        make: Callable[[], Builder],
        disabled: tuple[str, ...],
    ) -> None:
        super().__init__(context)
        self.selector, self.make, self.disabled = selector, make, disabled

    def keeps(self, shape: Shape) -> bool:
        return is_selected(shape) and shape.opcode not in self.selector.rules

    def builder(self) -> Builder:
        return self.make()

    def rewrite(self, b: Builder, shape: Shape, operands: list[Value]) -> Sequence[Value]:
        for rule, bank, when in self.selector.candidates(shape):
            fits = bank is None or shape.operands[0].bank == bank
            if fits and (when is None or when(shape)) and rule.key not in self.disabled:
                # Text cannot say where in the entry block a stack object is, so it must not matter.
                with b.at_entry() if shape.opcode.traits & ALLOCATES else nullcontext():
                    return as_values(b.follow(rule, operands, self.selector.candidates))
        if shape.opcode in op.INTRINSICS:
            raise Refusal(f"this target has no built-in @{shape.attributes[0]}")
        from mir.explain.misses import advice_on_failure

        advice = advice_on_failure(self.selector.candidates, shape, self.disabled, b.rule_uses)
        raise Refusal(f"cannot select {shape}: this target has no rule for it", advice)
