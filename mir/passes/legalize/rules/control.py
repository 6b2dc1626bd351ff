"""Selects, switches, and the queries about a work-item's place."""

from mir.ir import opcodes as op
from mir.ir.types import s32
from mir.ir.values import Value
from mir.passes.legalize.builder import LegalizingBuilder as Builder
from mir.passes.legalize.builder import known
from mir.passes.legalize.registry import (
    lowering,
    narrowing,
    widening,
)
from mir.passes.legalize.rules.resizing import at_goal

BY_DIMENSION = (op.G_GLOBAL_ID, op.G_LOCAL_ID, op.G_GROUP_ID, op.G_GLOBAL_OFFSET, *op.SIZE_QUERIES)
QUERIES = (*BY_DIMENSION, op.G_WORK_DIM, op.G_GLOBAL_INDEX, op.G_LOCAL_INDEX)
DIMENSIONS = 3


@narrowing(op.G_SELECT, letters="T")
def select_each_limb(b: Builder, condition: Value, x: Value, y: Value) -> Value:
    """All limbs follow the one condition."""
    pairs = zip(b.limbs(x, b.goal), b.limbs(y, b.goal), strict=True)
    return b.from_limbs(x.type, [b.select(condition, *pair) for pair in pairs])


@narrowing(op.G_FREEZE, letters="T")
def freeze_each_limb(b: Builder, x: Value) -> Value:
    """A value is fixed when all of its limbs are."""
    return b.from_limbs(x.type, [b.freeze(limb) for limb in b.limbs(x, b.goal)])


@widening(op.G_SWITCH, letters="i")
def widen_switch(b: Builder, *operands: Value) -> None:
    """Zero extension keeps equal values equal, and different ones different."""
    b.again(*[b.zext(b.goal, known(x)) if x.type.is_scalar else x for x in operands])


@narrowing(op.G_SWITCH, letters="i")
def switch_on_case_number(b: Builder, x: Value, default: Value, *cases: Value) -> None:
    """Comparisons find which case it is, so that the edges, and the phis on them, stay."""
    found: Value = b.constant(s32, 0)
    numbered: list[Value] = []
    for number, (case, block) in enumerate(zip(cases[::2], cases[1::2], strict=True), 1):
        numbered += [b.constant(s32, number), block]
        found = b.select(b.icmp("eq", x, case), numbered[-2], found)
    b.again(found, default, *numbered)


@widening(*QUERIES, letters="ij")
@narrowing(*QUERIES, letters="i")
def query_at_another_width(b: Builder, *dimension: Value) -> list[Value]:
    """Ids and sizes are unsigned, and fit the widest type of the target that counts them."""
    return at_goal(b, dimension, op.G_ZEXT)


@narrowing(*BY_DIMENSION, letters="j")
def clamp_dimension(b: Builder, dimension: Value) -> list[Value]:
    """All dimensions past the last give the same answer."""
    return b.again(b.trunc(b.goal, b.umin(known(dimension), DIMENSIONS)))


@lowering(op.G_GLOBAL_ID)
def place_in_group_and_launch(b: Builder, dimension: Value) -> Value:
    """The groups before this one come first, after the offset."""
    type = b.shape.type
    before = b.mul(b.group_id(type, dimension), b.enqueued_local_size(type, dimension))
    return b.add(b.add(before, b.local_id(type, dimension)), b.global_offset(type, dimension))


@lowering(op.G_GLOBAL_INDEX, op.G_LOCAL_INDEX)
def flatten_ids(b: Builder) -> Value:
    """The ids are the digits of the index, and the sizes their bases."""
    type = b.shape.type
    index: Value = b.constant(type, 0)
    for axis in reversed(range(DIMENSIONS)):
        if b.shape.opcode is op.G_LOCAL_INDEX:
            digit, base = b.local_id(type, axis), b.local_size(type, axis)
        else:
            digit = b.sub(b.global_id(type, axis), b.global_offset(type, axis))
            base = b.global_size(type, axis)
        index = b.add(b.mul(index, base), digit)
    return index
