"""HLSL's functions, for targets that have no operation for them."""

from mir.ir import opcodes as op
from mir.ir.types import s16
from mir.ir.values import Value
from mir.passes.legalize.builder import LegalizingBuilder as Builder
from mir.passes.legalize.registry import lowering
from mir.rewrite.rewriter import within_ulps


@lowering(op.G_FSATURATE)
def clamp_to_unit_range(b: Builder, x: Value) -> Value:
    """NaN and both zeros fail the comparison."""
    return b.select(b.fcmp("ogt", x, 0.0), b.fminnum(x, 1.0, flags=b.shape.flags), 0.0)


@lowering(op.G_FFRACT)
def subtract_floor(b: Builder, x: Value) -> Value:
    """This is its definition."""
    return b.fsub(x, b.ffloor(x), flags=b.shape.flags)


@lowering(op.G_MAD)
def multiply_and_add_integers(b: Builder, x: Value, y: Value, z: Value) -> Value:
    """Both steps wrap."""
    return b.add(b.mul(x, y), z)


@lowering(op.G_SDOT4_ADD, op.G_UDOT4_ADD)
def add_products_of_bytes(b: Builder, total: Value, first: Value, second: Value) -> Value:
    """Shifting a byte to the top and back down extends it."""
    shift = b.ashr if b.shape.opcode is op.G_SDOT4_ADD else b.lshr
    for left in range(0, 32, 8):
        x, y = (shift(b.shl(packed, left), 24) for packed in (first, second))
        total = b.add(total, b.mul(x, y))
    return total


@lowering(*op.DOTS.values())
def gather_lanes_for_dot(b: Builder, *lanes: Value) -> Value:
    """The first half of the operands are one vector."""
    half = len(lanes) // 2
    vectors = b.vector(lanes[:half]), b.vector(lanes[half:])
    return b.fdot(b.shape.type, *vectors)


@lowering(op.G_UNPACK_LOW_HALF)
def truncate_then_unpack(b: Builder, x: Value) -> Value:
    """The high bits do not matter."""
    return b.unpack_half(x.type, b.trunc(s16, x))


@lowering(op.G_SUBGROUP_BALLOT_WORDS)
def ballot_then_split(b: Builder, x: Value) -> list[Value]:
    """The words are the ballot's lanes."""
    return b.lanes(b.subgroup_ballot(op.BALLOT, x))


@lowering(op.G_FDOT2_ADD)
@within_ulps(1, where=lambda total, x0, x1, y0, y1: total * (x0 * y0 + x1 * y1) >= 0)
def add_products_of_halves(b: Builder, total: Value, *halves: Value) -> Value:
    """The product of two halves is exact as a float."""
    x0, x1, y0, y1 = (b.fpext(total.type, half) for half in halves)
    return b.fadd(total, b.fadd(b.fmul(x0, y0), b.fmul(x1, y1)))


@lowering(op.G_FIRST_BIT_LOW, op.G_FIRST_BIT_HIGH, op.G_FIRST_BIT_SIGNED)
def count_unless_zero(b: Builder, x: Value) -> Value:
    """Complementing a negative number turns its sign bits into zeros."""
    x = b.xor(x, b.sign_mask(x)) if b.shape.opcode is op.G_FIRST_BIT_SIGNED else x
    count = b.cttz if b.shape.opcode is op.G_FIRST_BIT_LOW else b.ctlz
    return b.select(b.icmp("eq", x, 0), -1, b.resize(b.shape.type, count(x.type, x)))
