"""Ids and sizes, which SPIR-V keeps in built-in variables."""

from mir.ir import opcodes as op
from mir.ir.types import BOOL, s1
from mir.ir.values import Value
from targets.spirv.select.builder import SelectionBuilder, shared

BY_DIMENSION = {
    op.G_GLOBAL_ID: "GlobalInvocationId",
    op.G_LOCAL_ID: "LocalInvocationId",
    op.G_GROUP_ID: "WorkgroupId",
    op.G_GLOBAL_OFFSET: "GlobalOffset",
    op.G_GLOBAL_SIZE: "GlobalSize",
    op.G_LOCAL_SIZE: "WorkgroupSize",
    op.G_ENQUEUED_LOCAL_SIZE: "EnqueuedWorkgroupSize",
    op.G_NUM_GROUPS: "NumWorkgroups",
}
SCALARS = {
    op.G_WORK_DIM: "WorkDim",
    op.G_GLOBAL_INDEX: "GlobalLinearId",
    op.G_LOCAL_INDEX: "LocalInvocationIndex",
}


@shared.rule(*BY_DIMENSION)
def lane_of_built_in(b: SelectionBuilder, dimension: Value) -> Value:
    """The variable has three lanes. Past them, a size is 1 and an id is 0."""
    type, beyond = b.shape.type, int(b.shape.opcode in op.SIZE_QUERIES)
    if dimension.integer is not None and dimension.integer > 2:
        return b.constant(type, beyond)
    lanes = b.built_in(BY_DIMENSION[b.shape.opcode])
    if dimension.integer is not None:
        return b.convert(type, b.OpCompositeExtract(b.size_type, lanes, dimension.integer))
    exists = b.OpULessThan(s1.on(BOOL), dimension, b.constant(dimension.type, 3))
    lane = b.OpVectorExtractDynamic(b.size_type, lanes, dimension)
    return b.convert(type, b.OpSelect(b.size_type, exists, lane, b.constant(b.size_type, beyond)))


@shared.rule(*SCALARS)
def whole_built_in(b: SelectionBuilder) -> Value:
    """The variable holds just this."""
    return b.convert(b.shape.type, b.built_in(SCALARS[b.shape.opcode]))
