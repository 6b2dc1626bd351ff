"""A builder that legalizes what it builds, so that lowerings can use any opcode and type."""

from collections.abc import Callable, Sequence
from typing import Any

from mir.errors import Refusal
from mir.ir.builder import Builder
from mir.ir.layout import Layout
from mir.ir.shapes import Shape
from mir.ir.types import Type
from mir.ir.values import Constant, Register, Value
from mir.passes.legalize.parts import Split, TypeSupport
from mir.rewrite.rewriter import as_values

Action = Callable[..., Any]
DEEPEST = 48


class LegalizingBuilder(Builder):
    def __init__(
        self, layout: Layout, support: TypeSupport, action: Callable[[Shape], Action | None]
    ) -> None:
        """`action` gives the rule for a shape, or None where it is legal."""
        super().__init__(layout)
        self.support, self.action, self.depth = support, action, 0

    def insert(self, shape: Shape, operands: Sequence[Value]) -> list[Value]:
        action = self.action(shape)
        if action is None:
            return super().insert(shape, operands)
        if self.depth > DEEPEST:
            raise Refusal(f"cannot legalize {shape}: its lowerings lead back to it")
        outer, self.shape, self.depth = self.shape, shape, self.depth + 1
        results = as_values(action(self, *operands))
        self.shape, self.depth = outer, self.depth - 1
        assert tuple(x.type for x in results) == shape.results, f"{action.__name__} changes a type"
        return results

    def parts(self, value: Value) -> list[Value]:
        if isinstance(value, Constant):
            return list(self.support.split_constant(value))
        return value.parts if isinstance(value, Split) else [value]

    def from_parts(self, type: Type, parts: Sequence[Value]) -> Value:
        return parts[0] if self.support.has(type) else Split(type, parts)

    def placeholder(self, type: Type) -> Register:
        if self.support.has(type):
            return Register(type)
        return Split(type, [Register(part) for part in self.support.parts(type)])

    def resolve(self, placeholder: Register, value: Value) -> None:
        for part, actual in zip(self.parts(placeholder), self.parts(value), strict=True):
            assert isinstance(part, Register)
            part.replacement = actual
