"""A target's rule sets, like LLVM's LegalizeRuleSet: what is legal, and what the rest becomes."""

from collections.abc import Callable, Sequence

import attrs

from mir.errors import Refusal
from mir.ir import opcodes as op
from mir.ir.context import Context
from mir.ir.layout import Layout
from mir.ir.module import Module, Parameter
from mir.ir.opcode import Opcode
from mir.ir.shapes import Shape
from mir.ir.types import INT, Type
from mir.ir.values import Constant, Register, Value
from mir.passes.legalize.builder import Action, LegalizingBuilder
from mir.passes.legalize.parts import Split, TypeSupport
from mir.passes.legalize.registry import lowering, on_parts
from mir.rewrite.rewriter import Rewriter

Condition = Callable[[Shape], bool]


class RuleSet:
    """Conditions and actions, tried in order. An action of None means "legal"."""

    def __init__(self, support: TypeSupport) -> None:
        self.support = support
        self.steps: list[tuple[Condition, Action | None]] = []

    def legal_if(self, condition: Condition) -> "RuleSet":
        """Legal if the target has all of its types, and the condition holds."""
        return self.custom_if(
            lambda shape: all(map(self.support.has, shape.types)) and condition(shape), None
        )

    def legal(self) -> "RuleSet":
        return self.legal_if(lambda shape: True)

    def custom_if(self, condition: Condition, action: Action | None) -> "RuleSet":
        self.steps.append((condition, action))
        return self


class Legality:
    def __init__(self, support: TypeSupport) -> None:
        self.support = support
        self.rule_sets: dict[Opcode, RuleSet] = {}
        self.opcodes(op.FUNCTION, op.BLOCK, op.G_BR, op.G_BRCOND, op.G_PHI, op.RET, op.COPY).legal()

    def opcodes(self, *opcodes: Opcode) -> RuleSet:
        rule_set = RuleSet(self.support)
        self.rule_sets.update(dict.fromkeys(opcodes, rule_set))
        return rule_set

    def action(self, shape: Shape) -> Action | None:
        rule_set = self.rule_sets.get(shape.opcode)
        for condition, action in rule_set.steps if rule_set else ():
            if condition(shape):
                return action
        if shape.opcode in on_parts and not all(map(self.support.has, shape.types)):
            return on_parts[shape.opcode].function
        if shape.opcode in lowering:
            return lowering[shape.opcode].function
        raise Refusal(f"cannot legalize {shape}: this target has no rule for it")

    def is_legal(self, shape: Shape) -> bool:
        try:
            return self.action(shape) is None
        except Refusal:
            return False

    def run(self, module: Module) -> None:
        context, layout = module.context, module.layout
        context.cache((self, layout), lambda: _Legalizer(context, layout, self)).run(module)
        for name, function in module.functions.items():
            types = (*function.results, *(each.type for each in function.parameters))
            if not all(map(self.support.has, types)):
                module.functions[name] = attrs.evolve(
                    function,
                    parameters=tuple(
                        part for each in function.parameters for part in self._parameter_parts(each)
                    ),
                    results=tuple(
                        part for each in function.results for part in self._signature_parts(each)
                    ),
                )

    def _signature_parts(self, type: Type) -> list[Type]:
        parts = self.support.parts(type)
        return [
            part.on(INT) if part.element.is_scalar and not part.bank else part for part in parts
        ]

    def _parameter_parts(self, parameter: Parameter) -> list[Parameter]:
        if self.support.has(parameter.type):
            return [parameter]
        return list(map(Parameter, self._signature_parts(parameter.type)))


class _Legalizer(Rewriter):
    def __init__(self, context: Context, layout: Layout, legality: Legality) -> None:
        super().__init__(context)
        self.layout, self.legality, self.support = layout, legality, legality.support

    def keeps(self, shape: Shape) -> bool:
        return self.legality.action(shape) is None

    def builder(self) -> LegalizingBuilder:
        return LegalizingBuilder(self.layout, self.support, self.legality.action)

    def rewrite(self, b: LegalizingBuilder, shape: Shape, operands: list[Value]) -> Sequence[Value]:
        return b.insert(shape, operands)

    def parts(self, type: Type) -> tuple[Type, ...]:
        return self.support.parts(type)

    def join(self, type: Type, parts: Sequence[Value], whole: Register) -> Value:
        return Split(type, parts, whole)

    def split(self, value: Value) -> Sequence[Value]:
        if isinstance(value, Constant):
            return self.support.split_constant(value)
        return value.parts if isinstance(value, Split) else [value]
