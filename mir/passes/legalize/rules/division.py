"""Quotients and remainders, down to long division one bit at a time."""

from mir.ir import opcodes as op
from mir.ir.types import s32
from mir.ir.values import Value
from mir.passes.legalize.builder import LegalizingBuilder as Builder
from mir.passes.legalize.builder import known
from mir.passes.legalize.registry import (
    all_scalars,
    lowering,
)
from mir.passes.legalize.rules.arithmetic import apply_sign, is_signed


@lowering(op.G_UDIVREM, op.G_SDIVREM)
def divide_and_multiply_back(b: Builder, x: Value, y: Value) -> list[Value]:
    """The remainder is what the quotient leaves."""
    quotient = b.sdiv(x, y) if is_signed(b.shape) else b.udiv(x, y)
    return [quotient, b.sub(x, b.mul(quotient, y))]


@lowering(op.G_SDIV, op.G_SREM)
def divide_magnitudes(b: Builder, x: Value, y: Value) -> Value:
    """A quotient has the product of the signs, and a remainder the dividend's."""
    y = known(y)
    if b.shape.opcode is op.G_SDIV:
        return apply_sign(b, b.udiv(b.abs(x), b.abs(y)), b.sign_mask(b.xor(x, y)))
    return apply_sign(b, b.urem(b.abs(x), b.abs(y)), b.sign_mask(x))


@lowering(op.G_UDIV, op.G_UREM, when=all_scalars)
def long_division(b: Builder, x: Value, y: Value) -> Value:
    """Each round brings down a bit of the dividend, and takes the divisor away if it fits."""
    wants_quotient, divisor = b.shape.opcode is op.G_UDIV, y.integer
    if divisor is not None and divisor.bit_count() == 1:
        return b.lshr(x, divisor.bit_length() - 1) if wants_quotient else b.and_(x, divisor - 1)
    if not wants_quotient and b.has(op.G_UDIV, x.type):
        return b.sub(x, b.mul(b.udiv(x, y), y))

    def next_bit(bits: Value, remainder: Value, rounds: Value) -> tuple[Value, list[Value]]:
        # The dividend leaves `bits` at the top as the quotient enters at the bottom.
        remainder = b.fshl(remainder, bits, 1)
        reduced, borrows = b.usubo(remainder, y)
        bits = b.or_(b.add(bits, bits), b.resize(x.type, b.not_(borrows)))
        rounds = b.sub(rounds, 1)
        return b.icmp("ne", rounds, 0), [bits, b.select(borrows, remainder, reduced), rounds]

    quotient, remainder, _ = b.loop(
        [x, b.constant(x.type, 0), b.constant(s32, x.type.bits)], next_bit
    )
    return quotient if wants_quotient else remainder
