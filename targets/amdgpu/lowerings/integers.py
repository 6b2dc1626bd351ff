"""Integer operations that the machine lacks, above all division."""

from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.shapes import Shape
from mir.ir.types import s1, s32, s64
from mir.ir.values import Value
from targets.amdgpu.calls import intrinsic

# Floats just below 2^32 and 2^64, so that a reciprocal's estimate is never too large.
ALMOST_2_32, ALMOST_2_64 = 0x4F7FFFFE, 0x5F7FFFFC


def halves(b: Builder, x: Value) -> list[Value]:
    return b.build(op.G_UNMERGE_VALUES, [s32, s32], [x])


def cuts_pair(shape: Shape) -> bool:
    return shape.operands[0] is s64 and shape.type.bits <= s32.bits


def truncate_low_word(b: Builder, x: Value) -> Value:
    """The low bits are all in the first register."""
    low = halves(b, x)[0]
    return b.trunc(s1, low) if b.shape.type is s1 else b.resize(b.shape.type, low)


def funnel_left_by_right(b: Builder, high: Value, low: Value, amount: Value) -> Value:
    """Left by n is right by 32 - n. One bit goes first, since 32 would count as 0."""
    if amount.integer is not None:
        return b.fshr(high, low, -amount.integer % 32) if amount.integer % 32 else high
    return b.fshr(b.lshr(high, 1), b.fshr(high, low, 1), b.not_(amount))


def _estimate_reciprocal(b: Builder, y: Value) -> Value:
    """About 2^bits / y, from below, with a float's precision."""
    if y.type is s32:
        return b.fptoui_sat(s32, b.fmul(intrinsic(b, "rcp", s32, b.uitofp(s32, y)), ALMOST_2_32))
    low, high = (b.uitofp(s32, each) for each in halves(b, y))
    whole = b.fmul(intrinsic(b, "rcp", s32, b.fma(high, 2.0**32, low)), ALMOST_2_64)
    high = b.intrinsic_trunc(b.fmul(whole, 2.0**-32))
    low = b.fma(high, -(2.0**32), whole)
    return b.merge_values(s64, b.fptoui_sat(s32, low), b.fptoui_sat(s32, high))


def divide_by_reciprocal(b: Builder, x: Value, y: Value) -> Value:
    """Newton's method refines a reciprocal until the quotient is at most 2 too small.

    From Rodeheffer, "Software Integer Division", 2008.
    """
    inverse, negated = _estimate_reciprocal(b, y), b.sub(0, y)
    for _ in range(x.type.bits // 32):
        inverse = b.add(inverse, b.umulh(inverse, b.mul(negated, inverse)))
    quotient = b.umulh(x, inverse)
    remainder = b.sub(x, b.mul(quotient, y))
    for _ in range(2):
        is_short = b.icmp("uge", remainder, y)
        quotient = b.select(is_short, b.add(quotient, 1), quotient)
        remainder = b.select(is_short, b.sub(remainder, y), remainder)
    return quotient if b.shape.opcode is op.G_UDIV else remainder
