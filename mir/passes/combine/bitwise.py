"""And, or and exclusive or, and the operations that reorder bits."""

from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.values import Value
from mir.passes.combine.registry import combine
from mir.rewrite.matched import Matched
from mir.rewrite.patterns import all_ones, any_of, covering, integer, named, once, variables

x, y, c, d = variables("x y c d")

DUALS = {op.G_AND: op.G_OR, op.G_OR: op.G_AND}


@combine(op.G_AND(x, covering(y, x)), op.G_OR(y, covering(x, y)))
def drop_redundant_mask(b: Builder, x: Value) -> Value:
    """The known bits show that the other operand changes none of this one's."""
    return x


@combine(
    *[each(x, dual(x, y)) for each, dual in DUALS.items()],
    *[each(named(x, each(y, c)), y) for each in DUALS],
)
def absorb_repeat(b: Builder, x: Value) -> Value:
    """x & (x | y) is x, and masking twice does no more than once. Likewise with | and & swapped."""
    return x


@combine(any_of(op.G_AND, op.G_OR, op.G_XOR, op.G_ADD)(x, op.G_XOR(x, all_ones)))
def meet_complement(b: Builder, x: Value) -> Value:
    """Each bit is set in exactly one of a value and its complement."""
    return b.constant(x.type, 0 if b.shape.opcode is op.G_AND else -1)


@combine(op.G_AND(any_of(op.G_OR, op.G_XOR)(x, integer(c)), integer(d)))
def drop_masked_change(b: Builder, x: Value, c: Matched, d: Matched) -> Value | None:
    """The mask clears every bit that the first constant changed."""
    return None if c.value & d.value else b.and_(x, d)


@combine(any_of(*DUALS)(once(op.G_XOR(x, all_ones)), once(op.G_XOR(y, all_ones))))
def complement_once(b: Builder, x: Value, y: Value) -> Value:
    """De Morgan's law: ~x & ~y is ~(x | y), and ~x | ~y is ~(x & y)."""
    return b.not_(b.apply(DUALS[b.shape.opcode], x, y))


@combine(op.G_BSWAP(op.G_BSWAP(x)), op.G_BITREVERSE(op.G_BITREVERSE(x)))
def cancel_reversals(b: Builder, x: Value) -> Value:
    """Reversing twice restores the order."""
    return x
