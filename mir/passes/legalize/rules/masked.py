"""Masked memory access, one lane at a time. A disabled lane never touches memory.

A constant mask gives straight-line code, and any other a guarded block for each lane.
"""

from collections.abc import Callable

from mir.errors import Refusal
from mir.ir import opcodes as op
from mir.ir.shapes import Memory
from mir.ir.types import Type, s1
from mir.ir.values import Value
from mir.passes.legalize.builder import LegalizingBuilder as Builder
from mir.passes.legalize.registry import (
    lowering,
)
from mir.passes.legalize.rules.memory import load_piece, store_piece

HISTOGRAM_UPDATES = {"add": op.G_ADD, "uaddsat": op.G_UADDSAT, "umax": op.G_UMAX, "umin": op.G_UMIN}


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


def _lane_bytes(type: Type) -> int:
    """The distance between neighbouring lanes in memory."""
    if type.is_vector and type.element.bits % 8:
        message = f"the lanes of a {type} share bytes, so a masked access cannot leave some out"
        raise Refusal(message, "use lanes of whole bytes")
    return type.element.bytes


@lowering(op.G_MASKED_LOAD)
def load_enabled_lanes(b: Builder, pointer: Value, mask: Value, rest: Value) -> Value:
    """Each lane has its place in memory, and only the alignment that its offset leaves."""
    type, memory = rest.type, _memory(b, rest.type)
    if mask.integer == 1:
        return b.load(type, pointer, memory)
    return _load_lanes(
        b,
        mask,
        rest,
        lambda at: load_piece(b, type.element, pointer, memory, at * _lane_bytes(type)),
    )


@lowering(op.G_MASKED_STORE)
def store_enabled_lanes(b: Builder, x: Value, pointer: Value, mask: Value) -> None:
    """Each lane has its place in memory, and only the alignment that its offset leaves."""
    memory = _memory(b, x.type)
    if mask.integer == 1:
        b.store(x, pointer, memory)
        return
    lanes = b.lanes(x)
    _for_enabled_lanes(
        b, mask, lambda at: store_piece(b, lanes[at], pointer, memory, at * _lane_bytes(x.type))
    )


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


def _next_element(b: Builder, type: Type, mask: Value) -> Callable[[int], Memory]:
    """The access for a lane of an expanding load or a compressing store."""
    memory, size = b.shape.memory, type.element.bytes
    if mask.constant:
        lanes = mask.constant.lanes
        return lambda lane: memory.piece(type.element, size * lanes[:lane].count(1))
    return lambda lane: memory.piece(type.element, size if lane else 0)


@lowering(op.G_MASKED_EXPANDLOAD)
def load_consecutive_elements(b: Builder, pointer: Value, mask: Value, rest: Value) -> Value:
    """The pointer moves on only past an enabled lane."""
    type, memory = rest.type, _next_element(b, rest.type, mask)
    if mask.integer == 1 and type.element.bits % 8 == 0:
        return b.load(type, pointer, _memory(b, type))

    def load(at: int, old: Value, place: Value) -> list[Value]:
        return [b.load(old.type, place, memory(at)), b.offset(place, old.type.bytes)]

    lanes = b.lanes(rest)
    for at, old in enumerate(lanes):
        lanes[at], pointer = _if_enabled(b, mask, at, load, old, pointer)
    return b.vector(lanes)


@lowering(op.G_MASKED_COMPRESSSTORE)
def store_consecutive_elements(b: Builder, x: Value, pointer: Value, mask: Value) -> None:
    """The pointer moves on only past an enabled lane."""
    if mask.integer == 1 and x.type.element.bits % 8 == 0:
        b.store(x, pointer, _memory(b, x.type))
        return
    lanes, memory = b.lanes(x), _next_element(b, x.type, mask)

    def store(at: int, place: Value) -> list[Value]:
        b.store(lanes[at], place, memory(at))
        return [b.offset(place, lanes[at].type.bytes)]

    for at in range(len(lanes)):
        (pointer,) = _if_enabled(b, mask, at, store, pointer)


@lowering(op.G_MASKED_HISTOGRAM)
def update_enabled_buckets(b: Builder, pointers: Value, amount: Value, mask: Value) -> None:
    """Each update is stored before the next is loaded, so equal pointers count every time."""
    places, memory = b.lanes(pointers), _memory(b, amount.type)
    opcode = HISTOGRAM_UPDATES[b.shape.attributes[0]]

    def update(at: int) -> None:
        old = b.load(amount.type, places[at], memory)
        b.store(b.apply(opcode, old, amount), places[at], memory)

    _for_enabled_lanes(b, mask, update)
