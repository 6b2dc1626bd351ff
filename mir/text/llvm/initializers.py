"""The initial values of globals. They keep their nesting, and constant expressions are folded."""

import operator
from collections.abc import Sequence

from mir.errors import Refusal
from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.shapes import Shape
from mir.ir.types import Type
from mir.ir.values import Address, Constant, Data, Value, splat
from mir.text.llvm.types import TypeParser
from mir.text.llvm.values import UNIFORM_CONSTANTS, ValueParser
from mir.text.numbers import parse_number
from mir.text.scanner import Scanner

_SAME_ADDRESS = (op.G_GLOBAL_VALUE, op.G_ADDRSPACE_CAST, op.G_PTRTOINT, op.G_INTTOPTR)
_ARITHMETIC = {op.G_ADD: operator.add, op.G_PTR_ADD: operator.add, op.G_SUB: operator.sub}


class _Folder(Builder):
    """Works out what a linker could: an address or a number, plus or minus a number."""

    def insert(self, shape: Shape, operands: Sequence[Value]) -> list[Value]:
        first, last = operands[0].constant, operands[-1].signed
        assert first
        if shape.opcode in _SAME_ADDRESS and not shape.type.is_vector:
            if isinstance(first.data, int):
                return [splat(shape.type, first.data)]
            return [Constant(shape.type, first.data)]
        if shape.opcode in _ARITHMETIC and last is not None:
            combine = _ARITHMETIC[shape.opcode]
            if isinstance(first.data, Address):
                offset = combine(first.data.offset, last)
                return [Constant(shape.type, first.data._replace(offset=offset))]
            if first.integer is not None:
                return [splat(shape.type, combine(first.integer, last))]
        raise Refusal(f"{shape.opcode} is not supported in the initializer of a global")


class InitializerParser(ValueParser):
    def __init__(self, s: Scanner, types: TypeParser) -> None:
        super().__init__(s, _Folder(types.layout), types)

    def data(self, type: Type) -> Data:
        s = self.s
        if not type.is_aggregate:
            constant = self.single(type).constant
            assert constant
            return constant.data
        if s.token in UNIFORM_CONSTANTS:
            return UNIFORM_CONSTANTS[s.take()]
        if s.token[:2] == 'c"':
            return self.string(type)
        if numbers := self._flat_numbers(type):
            return numbers
        members: list[Data] = []

        def read(member: Type) -> None:
            self.expect_type(member)
            members.append(self.data(member))

        s.descend()
        self.members(type, read)
        s.depth -= 1
        return tuple(members)

    def _flat_numbers(self, type: Type) -> tuple[int, ...] | None:
        """Tables of a million numbers are common, and the scanner would take seconds."""
        s, element = self.s, type.element
        if s.token != "[" or not element.is_scalar or type.count < 16:
            return None
        end = s.text.find("]", s.position)
        texts = s.text[s.position + 1 : end].removeprefix(f"{element} ").split(f", {element} ")
        if end < 0 or len(texts) != type.count:
            return None
        try:
            parsed = {text: parse_number(text, element) for text in set(texts)}
        except Refusal:
            return None
        s.seek(end + 1)
        return tuple(map(parsed.__getitem__, texts))
