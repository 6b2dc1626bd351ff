"""Sub-groups, which Direct3D calls waves. Only the active lanes take part in an operation."""

from mir.errors import Refusal
from mir.ir import opcodes as op
from mir.ir.shapes import Shape
from mir.ir.types import s1
from mir.ir.values import Value
from targets.dxil.select.builder import DxilBuilder, selector

QUERIES = {
    op.G_SUBGROUP_ELECT: "WaveIsFirstLane",
    op.G_SUBGROUP_LOCAL_ID: "WaveGetLaneIndex",
    op.G_SUBGROUP_MAX_SIZE: "WaveGetLaneCount",
}
SUM, PRODUCT, MINIMUM, MAXIMUM = range(4)
SIGNED, UNSIGNED = range(2)
SCANNABLE = {
    "add": (SUM, UNSIGNED),
    "fadd": (SUM, SIGNED),
    "mul": (PRODUCT, UNSIGNED),
    "fmul": (PRODUCT, SIGNED),
}
ARITHMETIC = SCANNABLE | {
    **dict.fromkeys(("smin", "fminnum"), (MINIMUM, SIGNED)),
    **dict.fromkeys(("smax", "fmaxnum"), (MAXIMUM, SIGNED)),
    "umin": (MINIMUM, UNSIGNED),
    "umax": (MAXIMUM, UNSIGNED),
}
BITWISE = ("and", "or", "xor")  # as DXIL counts
VOTES = {"and": "WaveAllTrue", "or": "WaveAnyTrue"}


def is_one_operation(shape: Shape) -> bool:
    _, combiner, scan, cluster = shape.attributes
    if cluster or shape.type is s1:
        return not cluster and scan == "reduce" and combiner in VOTES
    return scan == "reduce" or combiner in SCANNABLE


def _require_wave(shape: Shape) -> None:
    """Where a whole sub-group runs an instruction, those are the active lanes."""
    if shape.attributes[:1] == ("workgroup",):
        raise Refusal("DXIL has group operations only for sub-groups", "use local memory")


@selector.rule(*QUERIES)
def wave_query(b: DxilBuilder) -> Value:
    """DXIL has this operation."""
    return b.operation(QUERIES[b.shape.opcode], None)


@selector.rule(op.G_SUBGROUP_BALLOT_WORDS)
def ballot_in_struct(b: DxilBuilder, x: Value) -> list[Value]:
    """The four words come in a struct."""
    words = b.operation("WaveActiveBallot", None, x)
    return [b.member(words, at) for at in range(len(b.shape.results))]


@selector.rule(op.G_SUBGROUP_FIRST)
def read_first_lane(b: DxilBuilder, x: Value) -> Value:
    """DXIL has this operation."""
    return b.operation("WaveReadLaneFirst", x.type, x)


@selector.rule(op.G_SUBGROUP_SHUFFLE, op.G_GROUP_BROADCAST)
def read_lane(b: DxilBuilder, x: Value, lane: Value) -> Value:
    """The lanes need not agree on which one they read."""
    _require_wave(b.shape)
    return b.operation("WaveReadLaneAt", x.type, x, b.as_word(lane))


@selector.rule(op.G_GROUP_REDUCE, op.G_GROUP_FREDUCE)
def combine_lanes(b: DxilBuilder, x: Value) -> Value:
    """DXIL's scans are exclusive, so an inclusive one adds the lane's own value."""
    _require_wave(b.shape)
    _, combiner, scan, _ = b.shape.attributes
    if x.type.bits == 1:
        return b.operation(VOTES[combiner], None, x)
    if combiner in BITWISE:
        return b.operation("WaveActiveBit", x.type, x, BITWISE.index(combiner))
    if scan == "reduce":
        return b.operation("WaveActiveOp", x.type, x, *ARITHMETIC[combiner])
    before = b.operation("WavePrefixOp", x.type, x, *SCANNABLE[combiner])
    return before if scan == "exclusive" else b.instruction(combiner, x.type, before, x)
