"""Arithmetic that stops at the ends of the range instead of wrapping."""

from mir.ir import opcodes as op
from mir.ir.values import Value
from mir.passes.legalize.builder import LegalizingBuilder as Builder
from mir.passes.legalize.registry import (
    lowering,
)


def _signed_limit(b: Builder, x: Value) -> Value:
    """The end of the signed range on the side that `x` is on."""
    return b.xor(b.sign_mask(x), (1 << x.type.element.bits - 1) - 1)


@lowering(op.G_UADDSAT)
def add_then_clamp(b: Builder, x: Value, y: Value) -> Value:
    """A sum that carries is above the greatest value."""
    total, wrapped = b.uaddo(x, y)
    return b.select(wrapped, b.all_ones(x.type), total)


@lowering(op.G_USUBSAT)
def subtract_then_clamp(b: Builder, x: Value, y: Value) -> Value:
    """A difference that borrows is below zero."""
    difference, wrapped = b.usubo(x, y)
    return b.select(wrapped, b.constant(x.type, 0), difference)


@lowering(op.G_SADDSAT, op.G_SSUBSAT)
def clamp_on_overflow(b: Builder, x: Value, y: Value) -> Value:
    """A signed sum or difference can only overflow on its first operand's side of zero."""
    result, overflowed = b.saddo(x, y) if b.shape.opcode is op.G_SADDSAT else b.ssubo(x, y)
    return b.select(overflowed, _signed_limit(b, x), result)


@lowering(op.G_USHLSAT, op.G_SSHLSAT)
def shift_and_shift_back(b: Builder, x: Value, amount: Value) -> Value:
    """A shift has lost nothing when the opposite shift undoes it."""
    shifted, is_signed = b.shl(x, amount), b.shape.opcode is op.G_SSHLSAT
    back = b.ashr(shifted, amount) if is_signed else b.lshr(shifted, amount)
    limit = _signed_limit(b, x) if is_signed else b.all_ones(x.type)
    return b.select(b.icmp("eq", back, x), shifted, limit)
