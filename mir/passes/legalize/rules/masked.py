"""Masked memory access, one lane at a time. A disabled lane never touches memory.

A constant mask gives straight-line code, and any other a guarded block for each lane.
"""

from collections.abc import Callable

from mir.ir import opcodes as op
from mir.ir.layout import round_up
from mir.ir.opcode import OPCODES
from mir.ir.shapes import Memory
from mir.ir.types import Type, s1, scalar
from mir.ir.values import Value
from mir.passes.legalize.builder import LegalizingBuilder as Builder
from mir.passes.legalize.registry import (
    lowering,
)
from mir.passes.legalize.rules.memory import load_piece, store_piece


def _if_enabled(
    b: Builder, mask: Value, lane: int, access: Callable[..., list[Value] | None], *carried: Value
) -> list[Value]:
    """Run `access(lane, *carried)` if the lane is enabled. Gives its values, or else `carried`."""
    if mask.constant:
        return (access(lane, *carried) or []) if mask.constant.lanes[lane] == 1 else list(carried)
    is_enabled = b.extract_vector_elt(s1, mask, lane) if mask.type.is_vector else mask
    return b.if_else(is_enabled, lambda: access(lane, *carried), carried)


def _load_lanes(b: Builder, mask: Value, rest: Value, load: Callable[[int], Value]) -> Value:
    lanes = enumerate(b.lanes(rest))
    return b.vector([_if_enabled(b, mask, at, lambda at, _: [load(at)], x)[0] for at, x in lanes])


def _for_enabled_lanes(b: Builder, mask: Value, access: Callable[[int], None]) -> None:
    for lane in range(mask.type.lanes):
        _if_enabled(b, mask, lane, access)


def _memory(b: Builder, type: Type) -> Memory:
    return b.shape.memory._replace(type=type)


def _bytes_around(lane: Type, index: int) -> tuple[Type, int, int]:
    """The fewest bytes that hold a lane: their type, their offset, and the lane's first bit."""
    offset, start = divmod(index * lane.bits, 8)
    return scalar(round_up(start + lane.bits, 8)) if lane.bits % 8 else lane, offset, start


def _load_lane(b: Builder, type: Type, pointer: Value, index: int) -> Value:
    around, offset, start = _bytes_around(type, index)
    loaded = load_piece(b, around, pointer, b.shape.memory, offset)
    return loaded if around is type else b.extract(type, loaded, start)


def _store_lane(b: Builder, lane: Value, pointer: Value, index: int) -> None:
    around, offset, start = _bytes_around(lane.type, index)
    if around is not lane.type:  # it shares bytes with its neighbours
        old = load_piece(b, around, pointer, b.shape.memory, offset)
        lane = b.build(op.G_INSERT, [around], [old, lane], (start,))[0]
    store_piece(b, lane, pointer, b.shape.memory, offset)


@lowering(op.G_MASKED_LOAD)
def load_enabled_lanes(b: Builder, pointer: Value, mask: Value, rest: Value) -> Value:
    """Each lane has its place in memory, and only the alignment that its offset leaves."""
    if mask.integer == 1:
        return b.load(rest.type, pointer, _memory(b, rest.type))
    return _load_lanes(b, mask, rest, lambda at: _load_lane(b, rest.type.element, pointer, at))


@lowering(op.G_MASKED_STORE)
def store_enabled_lanes(b: Builder, x: Value, pointer: Value, mask: Value) -> None:
    """Each lane has its place in memory, and only the alignment that its offset leaves."""
    if mask.integer == 1 and x.type.bits % 8 == 0:
        b.store(x, pointer, _memory(b, x.type))
    else:
        lanes = b.lanes(x)
        _for_enabled_lanes(b, mask, lambda at: _store_lane(b, lanes[at], pointer, at))


@lowering(op.G_MASKED_GATHER)
def gather_enabled_lanes(b: Builder, pointers: Value, mask: Value, rest: Value) -> Value:
    """Each lane has a pointer of its own."""
    places, lane = b.lanes(pointers), rest.type.element
    return _load_lanes(b, mask, rest, lambda at: b.load(lane, places[at], _memory(b, lane)))


@lowering(op.G_MASKED_SCATTER)
def scatter_enabled_lanes(b: Builder, x: Value, pointers: Value, mask: Value) -> None:
    """The lanes are stored in order, so where pointers are equal the last one wins."""
    lanes, places, memory = b.lanes(x), b.lanes(pointers), _memory(b, x.type.element)
    _for_enabled_lanes(b, mask, lambda at: b.store(lanes[at], places[at], memory))


def _has_no_gaps(b: Builder, type: Type) -> bool:
    """Whether an array of the elements is laid out like the vector."""
    return 8 * b.layout.size_of(type.element) == type.element.bits


def _next_element(b: Builder, type: Type, mask: Value) -> Callable[[int], Memory]:
    """The access for a lane of an expanding load or a compressing store."""
    memory, size = b.shape.memory, b.layout.size_of(type.element)
    if mask.constant:
        lanes = mask.constant.lanes
        return lambda lane: memory.piece(type.element, size * lanes[:lane].count(1))
    return lambda lane: memory.piece(type.element, size if lane else 0)


@lowering(op.G_MASKED_EXPANDLOAD)
def load_consecutive_elements(b: Builder, pointer: Value, mask: Value, rest: Value) -> Value:
    """The pointer moves on only past an enabled lane."""
    type, memory = rest.type, _next_element(b, rest.type, mask)
    if mask.integer == 1 and _has_no_gaps(b, type):
        return b.load(type, pointer, _memory(b, type))

    def load(at: int, old: Value, place: Value) -> list[Value]:
        return [b.load(old.type, place, memory(at)), b.offset(place, b.layout.size_of(old.type))]

    lanes = b.lanes(rest)
    for at, old in enumerate(lanes):
        lanes[at], pointer = _if_enabled(b, mask, at, load, old, pointer)
    return b.vector(lanes)


@lowering(op.G_MASKED_COMPRESSSTORE)
def store_consecutive_elements(b: Builder, x: Value, pointer: Value, mask: Value) -> None:
    """The pointer moves on only past an enabled lane."""
    if mask.integer == 1 and _has_no_gaps(b, x.type):
        b.store(x, pointer, _memory(b, x.type))
        return
    lanes, memory = b.lanes(x), _next_element(b, x.type, mask)

    def store(at: int, place: Value) -> list[Value]:
        b.store(lanes[at], place, memory(at))
        return [b.offset(place, b.layout.size_of(lanes[at].type))]

    for at in range(len(lanes)):
        (pointer,) = _if_enabled(b, mask, at, store, pointer)


@lowering(op.G_MASKED_HISTOGRAM)
def update_enabled_buckets(b: Builder, pointers: Value, amount: Value, mask: Value) -> None:
    """Each update is stored before the next is loaded, so equal pointers count every time."""
    places, memory = b.lanes(pointers), _memory(b, amount.type)
    opcode = OPCODES[f"G_{b.shape.attributes[0].upper()}"]

    def update(at: int) -> None:
        old = b.load(amount.type, places[at], memory)
        b.store(b.apply(opcode, old, amount), places[at], memory)

    _for_enabled_lanes(b, mask, update)
