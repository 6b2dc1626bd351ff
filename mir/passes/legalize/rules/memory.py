"""Loads and stores of any type, size and alignment. None touches a byte outside the access."""

from collections.abc import Iterator
from itertools import accumulate

from mir.errors import Refusal
from mir.ir import opcodes as op
from mir.ir.shapes import Memory, Shape
from mir.ir.types import Type, s8, scalar
from mir.ir.values import Value
from mir.passes.legalize.bits import bits_of
from mir.passes.legalize.builder import LegalizingBuilder as Builder
from mir.passes.legalize.registry import (
    lowering,
    widening,
)


def _is_plain(shape: Shape) -> bool:
    return not shape.memory.ordering and not _converts(shape)


def _converts(shape: Shape) -> bool:
    """Whether the register's type and the memory's differ."""
    return shape.types[0] is not shape.memory.type


def _extends_lanes(register: Type, stored: Type) -> bool:
    """Any other converting access takes the same bytes for another type."""
    return (
        register.lanes == stored.lanes
        and stored.bits < register.bits
        and register.element.is_scalar
    )


def _is_one_unit(shape: Shape) -> bool:
    """Whether it moves an aligned scalar of 1, 2, 4 or more bytes."""
    type, align = shape.memory.type, shape.memory.align
    is_unit = type.is_scalar and type.bits % 8 == 0 and type.bytes.bit_count() == 1
    return is_unit and align >= type.bytes and not _converts(shape)


def _has_whole_bytes_per_lane(shape: Shape) -> bool:
    type = shape.memory.type
    return _is_plain(shape) and type.is_vector and type.element.bits % 8 == 0


def units(size: int, largest: int) -> Iterator[tuple[Type, int]]:
    """The fewest aligned scalars that cover so many bytes, with their offsets."""
    offset = 0
    while offset < size:
        unit = min(largest, 1 << (size - offset).bit_length() - 1)
        yield scalar(8 * unit), offset
        offset += unit


def load_piece(b: Builder, type: Type, pointer: Value, memory: Memory, offset: int) -> Value:
    return b.load(type, b.offset(pointer, offset), memory.piece(type, offset))


def store_piece(b: Builder, x: Value, pointer: Value, memory: Memory, offset: int) -> None:
    b.store(x, b.offset(pointer, offset), memory.piece(x.type, offset))


@widening(op.G_LOAD, letters="T", when=_is_one_unit)
def load_into_wider_register(b: Builder, pointer: Value) -> Value:
    """The access stays as it is, and the register's spare bits are undefined."""
    return b.trunc(b.shape.type, b.load(b.goal, pointer, b.shape.memory))


@widening(op.G_STORE, letters="T", when=_is_one_unit)
def store_from_wider_register(b: Builder, x: Value, pointer: Value) -> None:
    """The access stays as it is, and leaves the register's spare bits out."""
    b.store(b.anyext(b.goal, x), pointer, b.shape.memory)


@lowering(op.G_LOAD, op.G_ZEXTLOAD, op.G_SEXTLOAD, when=_converts)
def load_then_extend(b: Builder, pointer: Value) -> Value:
    """What is in memory is loaded as it is, and then fills the register."""
    type, memory = b.shape.type, b.shape.memory
    if not _extends_lanes(type, memory.type):
        return b.load(type, pointer, memory._replace(type=type))
    extend = {op.G_LOAD: op.G_ANYEXT, op.G_ZEXTLOAD: op.G_ZEXT, op.G_SEXTLOAD: op.G_SEXT}
    stored = memory.type.with_bits(memory.type.element.bits)
    loaded = b.load(stored, pointer, memory._replace(type=stored))
    return b.resize(type, loaded, extend[b.shape.opcode])


@lowering(op.G_STORE, when=_converts)
def truncate_then_store(b: Builder, x: Value, pointer: Value) -> None:
    """Only the bits that memory has room for are stored."""
    stored = b.shape.memory.type
    if _extends_lanes(x.type, stored):
        x = b.trunc(stored.with_bits(stored.element.bits), x)
    b.store(x, pointer, b.shape.memory._replace(type=x.type))


def _vector_pieces(b: Builder, type: Type) -> list[tuple[Type, int]]:
    """The target's pieces of a vector, or the lanes if it is one piece, with their offsets."""
    pieces = b.support.pieces(type)
    types = pieces if len(pieces) > 1 else (type.element,) * type.lanes
    return list(zip(types, accumulate([each.bytes for each in types], initial=0), strict=False))


@lowering(op.G_LOAD, when=_has_whole_bytes_per_lane)
def load_vector_in_pieces(b: Builder, pointer: Value) -> Value:
    """Lanes lie next to each other in memory, the first lowest."""
    memory = b.shape.memory
    places = _vector_pieces(b, b.shape.type)
    pieces = [load_piece(b, type, pointer, memory, offset) for type, offset in places]
    return b.vector([lane for piece in pieces for lane in b.lanes(piece)])


@lowering(op.G_STORE, when=_has_whole_bytes_per_lane)
def store_vector_in_pieces(b: Builder, x: Value, pointer: Value) -> None:
    """Lanes lie next to each other in memory, the first lowest."""
    lanes = iter(b.lanes(x))
    for type, offset in _vector_pieces(b, x.type):
        piece = b.vector([next(lanes) for _ in range(type.lanes)])
        store_piece(b, piece, pointer, b.shape.memory, offset)


def _scalar_pieces(b: Builder) -> list[tuple[Type, int]]:
    """Aligned scalars that cover the access. One that is a single unit already is halved."""
    memory = b.shape.memory
    largest = min(b.support.widest.bytes, memory.align)
    if _is_one_unit(b.shape):
        largest = min(largest, memory.type.bytes // 2)
    if not largest or not memory.type.bits:
        raise Refusal(f"this target cannot access a {memory.type} in this memory")
    return list(units(memory.type.bytes, largest))


@lowering(op.G_LOAD, when=_is_plain)
def load_bytes_in_pieces(b: Builder, pointer: Value) -> Value:
    """Memory is little-endian, so the pieces in order of address are the bits in order."""
    memory = b.shape.memory
    pieces = [load_piece(b, type, pointer, memory, offset) for type, offset in _scalar_pieces(b)]
    return bits_of(b, *pieces).read(b.shape.type)


@lowering(op.G_STORE, when=_is_plain)
def store_bytes_in_pieces(b: Builder, x: Value, pointer: Value) -> None:
    """Memory is little-endian, and zeros fill the last byte."""
    bits = bits_of(b, x, b.constant(s8, 0))
    for type, offset in _scalar_pieces(b):
        store_piece(b, bits.read(type, 8 * offset), pointer, b.shape.memory, offset)
