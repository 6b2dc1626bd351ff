"""Group operations. SPIR-V has one set for whole groups, and one for the active work-items."""

from mir.errors import Refusal
from mir.ir import opcodes as op
from mir.ir.types import BOOL, i32
from mir.ir.values import Value
from targets.spirv.select.atomics import scope
from targets.spirv.select.builder import SelectionBuilder, shared

VARIABLES = {
    op.G_SUBGROUP_ID: "SubgroupId",
    op.G_SUBGROUP_LOCAL_ID: "SubgroupLocalInvocationId",
    op.G_SUBGROUP_SIZE: "SubgroupSize",
    op.G_SUBGROUP_MAX_SIZE: "SubgroupMaxSize",
    op.G_NUM_SUBGROUPS: "NumSubgroups",
    op.G_ENQUEUED_NUM_SUBGROUPS: "NumEnqueuedSubgroups",
}
AMONG_ACTIVE = {
    op.G_SUBGROUP_FIRST: "OpGroupNonUniformBroadcastFirst",
    op.G_SUBGROUP_ELECT: "OpGroupNonUniformElect",
    op.G_SUBGROUP_BALLOT: "OpGroupNonUniformBallot",
}
COMBINERS = {
    "add": "IAdd",
    "smin": "SMin",
    "umin": "UMin",
    "smax": "SMax",
    "umax": "UMax",
    "fadd": "FAdd",
    "fminnum": "FMin",
    "fmaxnum": "FMax",
}
EXTENDED_COMBINERS = {  # for a whole group, only an extension has these
    "mul": "IMul",
    "fmul": "FMul",
    "and": "BitwiseAnd",
    "or": "BitwiseOr",
    "xor": "BitwiseXor",
}
VOTES = {"and": "All", "or": "Any"}
SCANS = {"reduce": "Reduce", "inclusive": "InclusiveScan", "exclusive": "ExclusiveScan"}


def _scope(b: SelectionBuilder, among: str = "active") -> Value:
    return scope(b, "subgroup" if among == "active" else among)


@shared.rule(*VARIABLES)
def subgroup_variable(b: SelectionBuilder) -> Value:
    """A built-in variable holds this."""
    return b.convert(b.shape.type, b.built_in(VARIABLES[b.shape.opcode]))


@shared.rule(*AMONG_ACTIVE)
def among_active(b: SelectionBuilder, *operands: Value) -> Value:
    """SPIR-V calls an operation non-uniform if not all work-items need to run it."""
    return b.instruction(AMONG_ACTIVE[b.shape.opcode], b.shape.type, _scope(b), *operands)


@shared.rule(op.G_GROUP_REDUCE, op.G_GROUP_FREDUCE)
def group_reduction(b: SelectionBuilder, x: Value) -> Value:
    """Each combiner is an instruction, and the kind of scan is its operand."""
    among, combiner, scan, cluster = b.shape.attributes
    prefix, group = "OpGroupNonUniform" if among == "active" else "OpGroup", _scope(b, among)
    name = (COMBINERS | EXTENDED_COMBINERS)[combiner]
    if x.type.bank == BOOL:
        if combiner in VOTES and scan == "reduce" and not cluster and not x.type.is_vector:
            return b.instruction(prefix + VOTES[combiner], x.type, group, x)
        if "Bitwise" not in name:
            raise Refusal(f"SPIR-V cannot {combiner} booleans across a group")
        name = name.replace("Bitwise", "Logical")
    if cluster:
        size = b.constant(i32, cluster)
        return b.instruction(prefix + name, x.type, group, "ClusteredReduce", x, size)
    suffix = "KHR" if among != "active" and combiner in EXTENDED_COMBINERS else ""
    return b.instruction(prefix + name + suffix, x.type, group, SCANS[scan], x)


@shared.rule(op.G_SUBGROUP_SHUFFLE)
def shuffle_each_lane(b: SelectionBuilder, x: Value, source: Value) -> Value:
    """OpenCL shuffles only scalars."""
    if not x.type.is_vector:
        return b.OpGroupNonUniformShuffle(x.type, _scope(b), x, source)
    lanes = (b.OpCompositeExtract(x.type.element, x, lane) for lane in range(x.type.lanes))
    return b.OpCompositeConstruct(x.type, *[shuffle_each_lane(b, lane, source) for lane in lanes])


@shared.rule(op.G_GROUP_BROADCAST)
def broadcast(b: SelectionBuilder, x: Value, source: Value) -> Value:
    """Before SPIR-V 1.5, a broadcast among the active needs a constant. A shuffle does not."""
    (among,) = b.shape.attributes
    if among != "active":
        return b.OpGroupBroadcast(x.type, _scope(b, among), x, source)
    if source.integer is None:
        return shuffle_each_lane(b, x, source)
    return b.OpGroupNonUniformBroadcast(x.type, _scope(b), x, source)
