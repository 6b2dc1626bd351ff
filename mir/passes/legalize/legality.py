"""What a target has, and the pass that brings a module down to it."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import attrs

from mir.ir import opcodes as op
from mir.ir.context import Context
from mir.ir.layout import Layout
from mir.ir.module import Function, Module, Parameter
from mir.ir.opcode import Opcode
from mir.ir.shapes import Shape
from mir.ir.types import INT, LABEL, Type, s1, s32
from mir.ir.values import Constant, Register, Value
from mir.passes.dce import remove_dead_code
from mir.passes.legalize import registry
from mir.passes.legalize.parts import Split, TypeSupport
from mir.passes.legalize.registry import Action, Condition
from mir.passes.legalize.rule_sets import RuleSet, Verdict
from mir.rewrite.rewriter import Rewriter, Rule

if TYPE_CHECKING:
    from mir.passes.legalize.builder import LegalizingBuilder


WORD_SWITCH = Shape(op.G_SWITCH, (), (s32, LABEL, s32, LABEL))


def _has_switch(module: Module) -> bool:
    code = module.code
    return any(code.shapes[code.shape[inst]].opcode is op.G_SWITCH for inst in code.first_uses())


def _makes_vector(shape: Shape) -> bool:
    return shape.type.is_vector


def gives_lanes(shape: Shape) -> bool:
    return shape.operands[0].is_vector and shape.type is shape.operands[0].element


class Legality:
    def __init__(
        self, support: TypeSupport, pointer_bits: int = 0, otherwise: Condition | None = None
    ) -> None:
        """`pointer_bits` is set where all of the target's pointers have one width.

        `otherwise` says whether an instruction whose opcode has no rule set is legal.
        """
        self.support, self.pointer_bits = support, pointer_bits
        self.rule_sets: dict[Opcode, RuleSet] = {}
        self.other_opcodes = RuleSet(support, ()).legal_if(otherwise or (lambda shape: False))
        # The shared rules take these for granted.
        self.opcodes(op.FUNCTION, op.BLOCK, op.G_BR, op.G_BRCOND, op.G_PHI, op.RET, op.COPY).legal()
        self.opcodes(op.G_BUILD_VECTOR).legal_if(_makes_vector)
        self.opcodes(op.G_UNMERGE_VALUES).legal_if(gives_lanes)

    def opcodes(self, *opcodes: Opcode) -> RuleSet:
        """Start the rule set of these opcodes, in place of any earlier one."""
        rule_set = RuleSet(self.support, opcodes)
        self.rule_sets.update(dict.fromkeys(opcodes, rule_set))
        return rule_set

    def _verdict(self, shape: Shape) -> Verdict:
        return self.rule_sets.get(shape.opcode, self.other_opcodes).verdict(shape)

    def is_legal(self, shape: Shape) -> bool:
        return self._verdict(shape) == "legal"

    def actions(self, shape: Shape) -> Iterator[Action]:
        """What may be done about an illegal instruction, the best first."""
        verdict = self._verdict(shape)
        chosen = [verdict] if isinstance(verdict, Action) else []
        lacks_a_type = not all(map(self.support.has, shape.types))
        yield from (action for action in chosen if action.kind not in registry.KINDS)
        if lacks_a_type:
            yield Action(registry.on_parts)
            yield Action(registry.splitting)
        yield Action(registry.on_booleans)
        yield from chosen
        for letter, type in zip(registry.letters_of(shape), shape.types, strict=True):
            lane = type.element
            if lane.is_scalar and letter not in "Bb" and (lane is s1 or not self.support.has(lane)):
                if lane.bits < self.support.widest.bits:
                    yield Action(registry.widening, letter, self.support.wider(lane.bits))
                elif not type.is_vector:
                    yield Action(registry.narrowing, letter, self.support.widest)
        yield Action(registry.lowering)
        yield Action(registry.scalarizing)

    def candidates(self, shape: Shape) -> Iterator[tuple[Rule, None, Condition | None]]:
        """For explanations. That a scalar is no vector or boolean goes without saying."""
        for action in self.actions(shape):
            if action.kind in (registry.splitting, registry.scalarizing, registry.on_booleans):
                yield from ((rule, None, None) for rule in action.rules(shape))
            else:
                yield from ((entry.rule, None, entry.when) for entry in action.entries(shape))

    def own_rules(self) -> list[Rule]:
        """The rules that the target's rule sets name with `custom`."""
        rules = (rule for each in self.rule_sets.values() for rule in each.own_rules)
        return list(dict.fromkeys(rules))

    def run(self, module: Module) -> None:
        context, layout, before = module.context, module.layout, module.code
        if not self.is_legal(WORD_SWITCH) and _has_switch(module):
            from mir.passes.legalize.switches import expand_switches

            expand_switches(module)
        disabled = module.options.disabled_rules or ()
        key = self, layout, disabled, len(registry.LOADED)
        context.cache(key, lambda: Legalizer(context, layout, self, disabled)).run(module)
        module.functions = {name: self._signature(each) for name, each in module.functions.items()}
        if module.code is not before:
            remove_dead_code(module)  # a rule makes all parts of a value, wanted or not

    def _signature(self, function: Function) -> Function:
        types = (*function.results, *(each.type for each in function.parameters))
        if all(map(self.support.has, types)):
            return function
        parameters: list[Parameter] = []
        for each in function.parameters:
            is_kept = self.support.has(each.type)
            parameters += [each] if is_kept else map(Parameter, self._passed_as(each.type))
        results = tuple(part for each in function.results for part in self._passed_as(each))
        return attrs.evolve(function, parameters=tuple(parameters), results=results)

    def _passed_as(self, type: Type) -> list[Type]:
        """Whole lanes keep their bank. The parts of a scalar are integers."""
        return [
            part.on(INT) if part.element.is_scalar and not part.bank else part
            for part in self.support.parts(type)
        ]


class Legalizer(Rewriter):
    def __init__(
        self, context: Context, layout: Layout, legality: Legality, disabled: tuple[str, ...]
    ) -> None:
        super().__init__(context)
        self.layout, self.legality, self.disabled = layout, legality, disabled

    def keeps(self, shape: Shape) -> bool:
        return self.legality.is_legal(shape)

    def unrolls(self, shape: Shape) -> bool:
        return shape.opcode is op.G_SWITCH

    def builder(self) -> "LegalizingBuilder":
        from mir.passes.legalize.builder import LegalizingBuilder

        return LegalizingBuilder(self.layout, self.legality, self.disabled)

    def rewrite(
        self, b: "LegalizingBuilder", shape: Shape, operands: list[Value]
    ) -> Sequence[Value]:
        return b.insert(shape, operands)

    def parts(self, type: Type) -> tuple[Type, ...]:
        return self.legality.support.parts(type)

    def join(self, type: Type, parts: Sequence[Value], whole: Register) -> Value:
        return Split(type, parts, whole)

    def split(self, value: Value) -> Sequence[Value]:
        if isinstance(value, Constant):
            return self.legality.support.split_constant(value)
        return value.parts if isinstance(value, Split) else [value]
