"""Applies one shared rule by itself, so that it can be shown and checked."""

from collections.abc import Sequence

from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.module import Module
from mir.ir.shapes import Shape
from mir.ir.types import Type, scalar
from mir.ir.values import Constant, Value
from mir.passes.legalize import registry
from mir.passes.legalize.builder import LegalizingBuilder
from mir.passes.legalize.legality import Legality, Legalizer
from mir.passes.legalize.parts import EveryType, TypeSupport
from mir.passes.legalize.registry import Action
from mir.passes.legalize.rule_sets import OWN_KINDS
from mir.rewrite.rewriter import Rule

# The target that the rules believe in. Any wider scalar is narrowed, and any other one widened.
SMALL_TARGET = Legality(TypeSupport(widths=(1, 8, 16, 32), lanes=(2, 4)))


def apply_rule(module: Module, rule: Rule) -> bool:
    """Apply the rule once to each instruction that it fits. Returns whether there was one."""
    before = module.code
    _Trial(module, rule).run(module)
    return module.code is not before


def fitting_action(rule: Rule, shape: Shape) -> Action | None:
    """How the rule could come to be used for this shape, if it can."""
    if shape.opcode not in rule.applies_to:
        return None
    actions = [Action(OWN_KINDS[rule])] if rule in OWN_KINDS else list(SMALL_TARGET.actions(shape))
    for letter, type in zip(registry.letters_of(shape), shape.types, strict=True):
        if type.element.is_scalar and type.element.bits in (8, 16, 32):
            actions.append(Action(registry.widening, letter, scalar(2 * type.element.bits)))
    return next((action for action in actions if rule in action.rules(shape)), None)


class _Trial(Legalizer):
    def __init__(self, module: Module, rule: Rule) -> None:
        super().__init__(module.context, module.layout, Legality(EveryType()), ())
        self.rule = rule

    def keeps(self, shape: Shape) -> bool:
        return fitting_action(self.rule, shape) is None

    def builder(self) -> LegalizingBuilder:
        return _PlainBuilder(self.layout, SMALL_TARGET)

    def rewrite(self, b: LegalizingBuilder, shape: Shape, operands: list[Value]) -> Sequence[Value]:
        action = fitting_action(self.rule, shape)
        assert action
        return b.run_rule(self.rule, action, shape, operands)


class _PlainBuilder(LegalizingBuilder):
    """Leaves what the rule builds as it is, and spells out how values are cut and joined."""

    lanes, vector = Builder.lanes, Builder.vector
    placeholder, resolve = Builder.placeholder, Builder.resolve

    def legalize(self, shape: Shape, operands: Sequence[Value]) -> list[Value]:
        return Builder.insert(self, shape, operands)

    def parts(self, value: Value) -> list[Value]:
        types = self.support.parts(value.type)
        if self.support.has(value.type) or isinstance(value, Constant):
            return super().parts(value)
        if value.type.is_vector:
            lanes = iter(self.lanes(value))
            pieces = self.support.pieces(value.type)
            vectors = [self.vector([next(lanes) for _ in range(each.lanes)]) for each in pieces]
            return [part for piece in vectors for part in self.parts(piece)]
        whole = self.resize(scalar(len(types) * types[0].bits), value, op.G_ANYEXT)
        return self.build(op.G_UNMERGE_VALUES, types, [whole]) if len(types) > 1 else [whole]

    def from_parts(self, type: Type, parts: Sequence[Value]) -> Value:
        if self.support.has(type):
            return parts[0]
        if type.is_vector:
            pieces = self._regroup(self.support.pieces(type), parts)
            return self.vector([lane for piece in pieces for lane in self.lanes(piece)])
        whole = scalar(len(parts) * parts[0].type.bits)
        return self.resize(type, self.merge_values(whole, *parts) if parts[1:] else parts[0])
