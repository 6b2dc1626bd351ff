"""A work-item's place in the launch: from the wave's first registers and the hidden arguments."""

from collections.abc import Callable
from typing import Any

from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.opcode import Opcode
from mir.ir.types import s32, s64
from mir.ir.values import Value
from targets.amdgpu.abi import HIDDEN_ARGUMENTS, WAVE_SIZE
from targets.amdgpu.arguments import WORD, kernarg_pointer, load_words
from targets.amdgpu.calls import WORK_ITEM_IDS, intrinsic
from targets.amdgpu.facts import Fact, fact

AXES = "xyz"
ID_BITS = 10
WAVE_BITS = WAVE_SIZE.bit_length() - 1


def hidden_pointer(b: Builder) -> Value:
    return b.ptr_add(kernarg_pointer(b), b.zext(s64, fact(b, Fact.HIDDEN_OFFSET)))


def _hidden(b: Builder, name: str) -> Value:
    offset, size = HIDDEN_ARGUMENTS[f"hidden_{name}"]
    words = load_words(b, hidden_pointer(b), offset // WORD, -(-size // WORD))
    if size > WORD:
        return b.merge_values(s64, *words)
    return b.and_(b.lshr(words[0], 8 * (offset % WORD)), (1 << 8 * size) - 1)


def _local_size(b: Builder, axis: int) -> Value:
    fixed = fact(b, Fact.FIXED_SIZE_X + axis)
    return b.select(b.icmp("ne", fixed, 0), fixed, _hidden(b, f"group_size_{AXES[axis]}"))


def _local_id(b: Builder, axis: int) -> Value:
    packed = intrinsic(b, WORK_ITEM_IDS, s32)
    return b.and_(b.lshr(packed, ID_BITS * axis), (1 << ID_BITS) - 1)


def _group_id(b: Builder, axis: int) -> Value:
    return intrinsic(b, f"gmir.group.{AXES[axis]}", s32)


def _group_count(b: Builder, axis: int) -> Value:
    return _hidden(b, f"block_count_{AXES[axis]}")


def _global_offset(b: Builder, axis: int) -> Value:
    return _hidden(b, f"global_offset_{AXES[axis]}")


def _global_id(b: Builder, axis: int) -> Value:
    """A launch has fewer than 2^32 work-items along an axis."""
    place = b.add(b.mul(_group_id(b, axis), _local_size(b, axis)), _local_id(b, axis))
    return b.add(b.zext(s64, place), _global_offset(b, axis))


ALONG_AXIS: dict[Opcode, Callable[[Builder, int], Value]] = {
    op.G_LOCAL_ID: _local_id,
    op.G_GROUP_ID: _group_id,
    op.G_GLOBAL_ID: _global_id,
    op.G_GLOBAL_OFFSET: _global_offset,
    op.G_LOCAL_SIZE: _local_size,
    op.G_ENQUEUED_LOCAL_SIZE: _local_size,
    op.G_NUM_GROUPS: _group_count,
    op.G_GLOBAL_SIZE: lambda b, axis: b.mul(_group_count(b, axis), _local_size(b, axis)),
}


def query_each_axis(b: Builder, dimension: Value) -> Value:
    """Past the third dimension, ids are 0 and sizes are 1."""
    type, opcode, known = b.shape.type, b.shape.opcode, dimension.integer
    answer: Value = b.constant(type, opcode in op.SIZE_QUERIES)
    for axis in range(len(AXES)):
        if known in (None, axis):
            along = b.resize(type, ALONG_AXIS[opcode](b, axis))
            answer = (
                along if known == axis else b.select(b.icmp("eq", dimension, axis), along, answer)
            )
    return answer


def read_dimension_count(b: Builder) -> Value:
    """The host passes it."""
    return b.resize(b.shape.type, _hidden(b, "grid_dims"))


def lane_id(b: Builder) -> Value:
    return b.and_(intrinsic(b, "mbcnt.lo", s32, -1, 0), WAVE_SIZE - 1)


def count_in_waves(b: Builder) -> Value:
    """A group's work-items fill its waves in the order of their local index."""
    total = b.mul(b.mul(_local_size(b, 0), _local_size(b, 1)), _local_size(b, 2))
    wave = intrinsic(b, "readfirstlane", s32, b.lshr(b.local_index(s32), WAVE_BITS))
    answers = {
        op.G_SUBGROUP_ID: wave,
        op.G_SUBGROUP_LOCAL_ID: lane_id(b),
        op.G_SUBGROUP_MAX_SIZE: b.constant(s32, WAVE_SIZE),
        op.G_SUBGROUP_SIZE: b.umin(b.sub(total, b.shl(wave, WAVE_BITS)), WAVE_SIZE),
    }
    waves = b.lshr(b.add(total, WAVE_SIZE - 1), WAVE_BITS)
    return b.resize(b.shape.type, answers.get(b.shape.opcode, waves))


WAVE_QUERIES = (
    *(op.G_SUBGROUP_ID, op.G_SUBGROUP_LOCAL_ID, op.G_SUBGROUP_SIZE, op.G_SUBGROUP_MAX_SIZE),
    *(op.G_NUM_SUBGROUPS, op.G_ENQUEUED_NUM_SUBGROUPS),
)
RULES: dict[tuple[Opcode, ...], Callable[..., Any]] = {
    tuple(ALONG_AXIS): query_each_axis,
    (op.G_WORK_DIM,): read_dimension_count,
    WAVE_QUERIES: count_in_waves,
}
