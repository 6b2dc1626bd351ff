"""Loads shrink to the lanes that are demanded, and stores drop what the hardware fills in."""

from collections.abc import Sequence

from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.types import vector
from mir.ir.values import POISON, UNDEF, Value
from mir.rewrite.matched import Matched
from mir.rewrite.patterns import Node, any_of, anything, exactly, integer, named, variables
from targets.amdgpu.combines.intrinsics.images import root_image
from targets.amdgpu.combines.intrinsics.notes import demanded
from targets.amdgpu.combines.intrinsics.registry import Gpu, again, fold, picked, replaced
from targets.amdgpu.intrinsics import operation_of
from targets.amdgpu.intrinsics.images import (
    CHANNELS,
    IMAGE,
    IMAGE_STORE,
    WITH_CHANNEL_MASK,
    channels_in,
)
from targets.amdgpu.intrinsics.others import (
    BYTE_LOADS,
    FORMAT_LOADS,
    FORMAT_STORES,
    READFIRSTLANE,
    SCALAR_LOAD,
)

x, data, dmask = variables("x data dmask")

BROADCASTS_SINCE = 12  # earlier generations fill a missing channel with zero
store = any_of(IMAGE_STORE, *FORMAT_STORES)


def _for_lanes(b: Builder, lanes: Sequence[int], operands: Sequence[Value]) -> Value:
    """A call that gives only these lanes, with each put back in its place."""
    type = b.shape.type
    (short,) = again(b, operands, [vector(len(lanes), type.element)])
    return picked(b, short, [lanes.index(at) if at in lanes else -1 for at in range(type.lanes)])


@fold(any_of(*BYTE_LOADS, *FORMAT_LOADS)())
def load_demanded_part_of_buffer(
    b: Builder, operands: list[Value], result: Matched
) -> Value | None:
    """Nothing reads the lanes at the end. Plain bytes can also start at a later offset."""
    intrinsic, lane = operation_of(b.shape), result.type.element
    if not result.type.is_vector or not (used := demanded(result)):
        return None
    start, end = used[0], used[-1] + 1
    is_widened_again = intrinsic is SCALAR_LOAD and (start, end) == (1, 4)  # it has no three words
    if intrinsic not in BYTE_LOADS or is_widened_again or lane.bits % 8:
        start = 0
    if end - start == result.type.lanes:
        return None
    if start:
        at = BYTE_LOADS[intrinsic]
        operands = replaced(operands, {at: b.add(operands[at], start * lane.bytes)})
    return _for_lanes(b, range(start, end), operands)


@fold(IMAGE(integer(dmask)))
def load_demanded_channels(
    b: Builder, dmask: Matched, operands: list[Value], results: list[Matched]
) -> Value | None:
    """The lanes get the mask's channels in order, so one that nothing reads can leave the mask."""
    channels = channels_in(dmask.value)
    if root_image(b).kind not in WITH_CHANNEL_MASK or not channels or len(results) != 1:
        return None
    (result,) = results
    if not result.type.is_vector:
        return None
    lanes = [lane for lane in demanded(result) if lane < len(channels)]
    if not lanes:
        return b.poison(result.type)
    if len(lanes) == result.type.lanes == len(channels):
        return None
    return _for_lanes(b, lanes, replaced(operands, {0: sum([1 << channels[at] for at in lanes])}))


@fold(READFIRSTLANE(x))
def read_demanded_part_of_lane(b: Builder, x: Value, result: Matched) -> Value | None:
    """Each register is read by itself, and nothing needs those at the ends."""
    if not x.type.is_vector or not (used := demanded(result)):
        return None
    lanes, bits = range(used[0], used[-1] + 1), x.type.element.bits
    fills_registers = bits >= 32 or (bits == 16 and len(lanes).bit_count() == 1)
    if len(lanes) == x.type.lanes or not fills_registers:
        return None
    return _for_lanes(b, lanes, [picked(b, x, lanes)])


def _stored_channels(b: Builder, operands: list[Matched]) -> list[int]:
    """Empty for a `dmask` of zero, which has a meaning of its own."""
    is_image = operation_of(b.shape) is IMAGE_STORE
    return channels_in(operands[1].integer or 0) if is_image else [*range(operands[0].type.lanes)]


def _store_first(b: Builder, operands: list[Matched], count: int) -> list[Value] | None:
    data, channels = operands[0], _stored_channels(b, operands)[:count]
    if not 0 < len(channels) < data.type.lanes:
        return None
    changes: dict[int, Value | int] = {0: picked(b, data, range(len(channels)))}
    if data.definition and data.opcode is op.G_BUILD_VECTOR:
        changes[0] = b.vector(data.operands[: len(channels)])
    if operation_of(b.shape) is IMAGE_STORE:
        changes[1] = sum([1 << channel for channel in channels])
    return again(b, replaced(operands, changes))


def _lane_of(x: Value, lane: int) -> object:
    """A constant's data, where the matched instructions show it. Else what tells lanes apart."""
    if x.constant:
        return x.constant.lanes[lane]
    if not isinstance(x, Matched) or not x.definition:
        return x, lane
    if x.opcode is op.G_BUILD_VECTOR:
        return _lane_of(x.operands[lane], 0)
    if x.opcode is op.G_INSERT_VECTOR_ELT:
        older, new, index = x.operands
        if (index.integer or 0) >= x.type.lanes:
            return POISON
        return _lane_of(new, 0) if index.integer == lane else _lane_of(older, lane)
    source = x.shape.attributes[0][lane]
    operand, at = divmod(source, x.operands[0].type.lanes)
    return POISON if source < 0 else _lane_of(x.operands[operand], at)


def _inserts(count: int) -> Node:
    older = _inserts(count - 1) if count > 1 else anything
    return op.G_INSERT_VECTOR_ELT(older, anything, integer(anything))  # type: ignore[no-any-return]


@fold(
    *[store(named(data, _inserts(count))) for count in range(CHANNELS - 1, 0, -1)],
    store(named(data, any_of(op.G_BUILD_VECTOR, op.G_SHUFFLE_VECTOR)())),
    store(data),
)
def drop_default_components(
    b: Builder, data: Matched, operands: list[Matched], gpu: Gpu
) -> list[Value] | None:
    """A channel that a store leaves out gets zero, or since GFX12 the first one's value."""
    default = _lane_of(data, 0) if gpu.generation >= BROADCASTS_SINCE else 0
    count = data.type.lanes
    while count > 1 and _lane_of(data, count - 1) in (default, UNDEF, POISON):
        count -= 1
    return _store_first(b, operands, count)


@fold(
    store(named(data, exactly(op.G_BUILD_VECTOR(x, anything, anything, x)))),
    store(named(data, exactly(op.G_BUILD_VECTOR(x, anything, x)))),
    store(named(data, exactly(op.G_BUILD_VECTOR(x, x)))),
)
def drop_broadcast_component(
    b: Builder, data: Matched, operands: list[Matched], gpu: Gpu
) -> list[Value] | None:
    """Since GFX12, a channel that a store leaves out gets the first one's value."""
    broadcasts = gpu.generation >= BROADCASTS_SINCE
    return _store_first(b, operands, data.type.lanes - 1) if broadcasts else None
