"""Values as runs of bits, which can be cut anywhere and read as any type. Lane 0 is lowest."""

from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple

from mir.errors import Refusal
from mir.ir import opcodes as op
from mir.ir.types import Type
from mir.ir.values import Value
from mir.passes.legalize.builder import LegalizingBuilder


class Field(NamedTuple):
    """Some bits of a scalar or a pointer that the target has."""

    register: Value
    start: int
    bits: int


def fields_of(b: LegalizingBuilder, *values: Value) -> list[Field]:
    return [
        Field(part, 0, min(part.type.bits, lane.type.bits - index * part.type.bits))
        for value in values
        for lane in b.lanes(value)
        for index, part in enumerate(b.parts(lane))
    ]


def address_type(b: LegalizingBuilder, pointer: Type) -> Type:
    """The integer that holds all bits of a pointer."""
    if pointer.element.bits < b.legality.pointer_bits:
        message = (
            f"the bits of a {pointer.element} cannot be repacked: it has {pointer.element.bits}"
            f" in the input, but {b.legality.pointer_bits} here"
        )
        raise Refusal(message, "keep it as a pointer, or use an offset")
    return pointer.with_bits(pointer.element.bits)


class Bits:
    def __init__(self, b: LegalizingBuilder, fields: Iterable[Field]) -> None:
        self.b, self.fields = b, list(fields)
        self.starts = [0, *accumulate(field.bits for field in self.fields)]

    def between(self, start: int, end: int) -> list[Field]:
        found, index = [], bisect_right(self.starts, start) - 1
        while start < min(end, self.starts[-1]):
            field, skipped = self.fields[index], start - self.starts[index]
            taken = min(field.bits - skipped, end - start)
            found.append(Field(field.register, field.start + skipped, taken))
            start, index = start + taken, index + 1
        return found

    def read(self, type: Type, offset: int = 0) -> Value:
        """The value that starts at a bit. Bits past the end are undefined."""
        b, end = self.b, offset + type.bits
        if type.is_vector:
            starts = range(offset, end, type.element.bits)
            return b.vector([self.read(type.element, start) for start in starts])
        if type.is_pointer:
            register, _, bits = self.between(offset, end)[0]
            if register.type is type and bits == type.bits:
                return register
            return b.inttoptr(type, self.read(address_type(b, type), offset))
        part = b.support.parts(type)[0]
        runs = [self.between(at, min(at + part.bits, end)) for at in range(offset, end, part.bits)]
        return b.from_parts(type, [self._pack(part, run) for run in runs])

    def _pack(self, type: Type, fields: list[Field]) -> Value:
        b, position = self.b, 0
        packed: Value = b.constant(type, 0)
        for index, (x, start, bits) in enumerate(fields, 1):
            if x.type.is_pointer:
                address = bits_of(b, b.ptrtoint(address_type(b, x.type), x))
                x, start = address._pack(type, address.between(start, start + bits)), 0
            is_last = index == len(fields)
            field = b.resize(type, b.lshr(x, start), op.G_ANYEXT if is_last else op.G_ZEXT)
            if not is_last and start + bits < x.type.bits:
                field = b.extend_in_place(field, bits, op.G_ZEXT)
            packed, position = b.or_(packed, b.shl(field, position)), position + bits
        return packed


def bits_of(b: LegalizingBuilder, *values: Value) -> Bits:
    return Bits(b, fields_of(b, *values))
