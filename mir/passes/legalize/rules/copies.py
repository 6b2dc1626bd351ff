"""Copies and fills of any length: straight-line code when short, else loops.

Accesses are as wide as the alignment allows.
"""

from collections.abc import Callable, Sequence

from mir.ir import opcodes as op
from mir.ir.types import Space, Type, scalar
from mir.ir.values import Constant, Value
from mir.passes.legalize.builder import LegalizingBuilder as Builder
from mir.passes.legalize.builder import known
from mir.passes.legalize.registry import (
    lowering,
)
from mir.passes.legalize.rules.memory import load_piece, store_piece, units

MOST_UNROLLED = 8  # accesses of the widest unit

Place = tuple[Type, int]  # a type, and its offset in bytes
Transfer = Callable[[Value, Sequence[Place]], None]  # handles places that count from an offset


def _widest_unit(b: Builder) -> int:
    return min(b.support.widest.bytes, *(memory.align for memory in b.shape.attributes))


def _length(b: Builder, size: Value, pointer: Value) -> Value:
    return b.resize(scalar(pointer.type.bits), known(size))


def _is_short(b: Builder, size: Value) -> bool:
    return size.integer is not None and size.integer <= MOST_UNROLLED * _widest_unit(b)


def _repeat(
    b: Builder, start: Value, end: Value, unit: int, transfer: Transfer, downward: bool
) -> None:
    """Transfer each unit from `start` up to `end`. There may be none."""

    def one_unit(offset: Value) -> tuple[Value, list[Value]]:
        following = b.add(offset, -unit if downward else unit)
        transfer(following if downward else offset, [(scalar(8 * unit), 0)])
        return b.icmp("ne", following, start if downward else end), [following]

    def all_units() -> None:
        b.loop([end if downward else start], one_unit)

    if isinstance(end, Constant):
        all_units()
    else:
        b.if_else(b.icmp("ne", start, end), all_units)


def _cover(b: Builder, size: Value, transfer: Transfer, downward: bool = False) -> None:
    """Transfer `size` bytes: whole units first and then the rest, or the other way round."""
    unit, zero = _widest_unit(b), b.constant(size.type, 0)
    if _is_short(b, size):
        transfer(zero, list(units(size.integer or 0, unit)))
        return
    end = b.and_(size, -unit)

    def the_rest() -> None:
        if size.integer is not None:
            transfer(end, list(units(size.integer % unit, unit)))
        elif unit > 1:
            _repeat(b, end, size, 1, transfer, downward)

    if downward:
        the_rest()
    _repeat(b, zero, end, unit, transfer, downward)
    if not downward:
        the_rest()


def _at(b: Builder, pointer: Value, offset: Value) -> Value:
    return b.ptr_add(pointer, b.resize(scalar(pointer.type.bits), offset), flags=["inbounds"])


def _copier(b: Builder, to: Value, source: Value) -> Transfer:
    written, read = b.shape.attributes

    def copy(offset: Value, places: Sequence[Place]) -> None:
        """All loads come first, so the places may overlap their copies."""
        into, out_of = _at(b, to, offset), _at(b, source, offset)
        values = [
            load_piece(b, type, out_of, read._replace(align=type.bytes), at) for type, at in places
        ]
        for x, (type, at) in zip(values, places, strict=True):
            store_piece(b, x, into, written._replace(align=type.bytes), at)

    return copy


@lowering(op.G_MEMCPY)
def copy_by_units(b: Builder, to: Value, source: Value, size: Value) -> None:
    """The bytes do not overlap, so any order will do."""
    _cover(b, _length(b, size, to), _copier(b, to, source))


@lowering(op.G_MEMMOVE)
def copy_away_from_overlap(b: Builder, to: Value, source: Value, size: Value) -> None:
    """Copying toward higher addresses starts at the top, so no byte is overwritten unread."""
    size, copy = _length(b, size, to), _copier(b, to, source)
    spaces = to.type.space, source.type.space
    if _is_short(b, size):
        _cover(b, size, copy)
    elif (spaces[0] is not spaces[1] and Space.GENERIC not in spaces) or Space.CONSTANT in spaces:
        b.memcpy(to, source, size, *b.shape.attributes)
    else:
        common = source.type if spaces[1] is Space.GENERIC else to.type
        pointers = [x if x.type is common else b.addrspace_cast(common, x) for x in (to, source)]
        b.if_else(
            b.icmp("ugt", *pointers),
            lambda: _cover(b, size, copy, downward=True),
            lambda: _cover(b, size, copy),
        )


@lowering(op.G_MEMSET)
def fill_by_units(b: Builder, to: Value, byte: Value, size: Value) -> None:
    """Multiplying by 0x0101... repeats the byte through a unit."""
    memory, widest = b.shape.memory, scalar(8 * _widest_unit(b))
    pattern = b.mul(b.resize(widest, known(byte)), (1 << widest.bits) // 0xFF)

    def fill(offset: Value, places: Sequence[Place]) -> None:
        into = _at(b, to, offset)
        for type, at in places:
            store_piece(b, b.resize(type, pattern), into, memory._replace(align=type.bytes), at)

    _cover(b, _length(b, size, to), fill)
