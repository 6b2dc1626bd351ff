"""A call to a built-in, and tables from names to the functions that translate them."""

from collections.abc import Callable, Sequence
from typing import Any

from mir.errors import Refusal
from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.module import Parameter
from mir.ir.opcode import Opcode
from mir.ir.shapes import NO_FLAGS
from mir.ir.types import FLOAT, INT, Type
from mir.ir.values import Value
from mir.rewrite.rewriter import as_values


class Call:
    """The types of `results` and `parameters` have banks, where the input gave them."""

    def __init__(
        self,
        name: str,
        results: Sequence[Type],
        arguments: Sequence[Value],
        parameters: Sequence[Parameter],
        flags: frozenset[str] = NO_FLAGS,
        written_as: Opcode | None = None,  # in a fixture, which says itself what its effects are
    ) -> None:
        self.written_as = written_as
        self.name, self.results, self.flags = name, results, flags
        self.arguments, self.parameters = arguments, parameters

    @property
    def type(self) -> Type:
        """Of the first result."""
        if not self.results:
            raise Refusal(f"@{self.name} must give a value")
        return self.results[0].plain

    def as_opcode(self, b: Builder, opcode: Opcode, count: int | None = None) -> list[Value]:
        """One instruction on the first `count` arguments."""
        results = [type.plain for type in self.results]
        return b.build(opcode, results, self.arguments[:count], (), self.flags)

    def keep_name(self, b: Builder, opcode: Opcode = op.G_INTRINSIC_W_SIDE_EFFECTS) -> list[Value]:
        types = [*self.results, *(parameter.type for parameter in self.parameters)]
        banks = tuple(FLOAT if type.bank == FLOAT else INT for type in types)
        results = [type.plain for type in self.results]
        attributes = self.name, banks
        return b.build(self.written_as or opcode, results, self.arguments, attributes, self.flags)

    def immediate(self, value: Value) -> int:
        if value.integer is None:
            raise Refusal(f"@{self.name} needs a constant argument")
        return value.integer

    def run(self, b: Builder, translation: Callable[..., Any]) -> list[Value]:
        """Call `translation(b, call, *arguments)`, if it takes that many."""
        code, count = translation.__code__, len(self.arguments) + 2
        is_variadic = code.co_flags & 4
        least = code.co_argcount - len(translation.__defaults__ or ())
        if count < least or (count > code.co_argcount and not is_variadic):
            raise Refusal(f"@{self.name} does not take {len(self.arguments)} arguments")
        return as_values(translation(b, self, *self.arguments))

    def check_results(self, values: list[Value]) -> list[Value]:
        given, wanted = [value.type for value in values], [type.plain for type in self.results]
        if given != wanted:
            raise Refusal(f"type mismatch: @{self.name} gives {given}, not {wanted}")
        return values


class Translations(dict[str, Callable[..., Any]]):
    def of(self, *names: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
        """Register a function of the builder, the call and its arguments."""

        def register(function: Callable[..., Any]) -> Callable[..., Any]:
            self.update(dict.fromkeys(names, function))
            return function

        return register
