"""Counting bits, and reversing them."""

from functools import reduce

from mir.ir import opcodes as op
from mir.ir.values import Value
from mir.passes.legalize.bits import bits_of
from mir.passes.legalize.builder import LegalizingBuilder as Builder
from mir.passes.legalize.registry import (
    lowering,
    narrowing,
    widening,
)

LEADING = (op.G_CTLZ, op.G_CTLZ_ZERO_UNDEF)
TRAILING = (op.G_CTTZ, op.G_CTTZ_ZERO_UNDEF)
DEFINED_AT_ZERO = dict(each[::-1] for each in (LEADING, TRAILING))
REVERSED_UNIT = {op.G_BSWAP: 8, op.G_BITREVERSE: 1}


def _alternating(bits: int, run: int) -> int:
    """A mask of `run` ones, then as many zeros, and so on."""
    return sum((1 << run) - 1 << start for start in range(0, bits, 2 * run))


def _powers_of_two(start: int, end: int) -> list[int]:
    return [1 << power for power in range(start.bit_length() - 1, (end - 1).bit_length())]


@widening(*LEADING, *TRAILING, op.G_CTPOP, letters="J")
def count_in_wider_type(b: Builder, x: Value) -> Value:
    """New zeros on top are taken off a leading count, and a one there ends a trailing count."""
    wide, bits = x.type.with_element(b.goal), x.type.element.bits
    x = b.or_(b.anyext(wide, x), -1 << bits) if b.shape.opcode in TRAILING else b.zext(wide, x)
    excess = b.goal.bits - bits if b.shape.opcode in LEADING else 0
    return b.resize(b.shape.type, b.sub(*b.again(x, results=[wide]), excess))


@narrowing(op.G_CTPOP, letters="J")
def add_counts_of_limbs(b: Builder, x: Value) -> Value:
    """Each one is in exactly one limb."""
    counts = [b.ctpop(b.goal, limb) for limb in b.limbs(x, b.goal, op.G_ZEXT)]
    return b.resize(b.shape.type, reduce(b.add, counts))


@narrowing(*LEADING, *TRAILING, letters="J")
def count_in_first_nonzero_limb(b: Builder, x: Value) -> Value:
    """The count ends in the first limb with a one, after all bits of the limbs before it."""
    limbs, is_leading = b.limbs(x, b.goal, op.G_ZEXT), b.shape.opcode in LEADING
    count_zeros = b.ctlz_zero_undef if is_leading else b.cttz_zero_undef
    count: Value = b.constant(b.goal, x.type.bits)
    for index in range(len(limbs))[:: 1 if is_leading else -1]:
        before = x.type.bits - (index + 1) * b.goal.bits if is_leading else index * b.goal.bits
        here = b.add(count_zeros(b.goal, limbs[index]), before)
        count = b.select(b.icmp("ne", limbs[index], 0), here, count)
    return b.resize(b.shape.type, count)


@lowering(*LEADING, *TRAILING, op.G_CTPOP, when=lambda shape: shape.type is not shape.operands[0])
def count_in_operand_type(b: Builder, x: Value) -> Value:
    """Every type can hold its own width."""
    return b.resize(b.shape.type, b.again(x, results=[x.type])[0])


@lowering(*DEFINED_AT_ZERO)
def define_count_at_zero(b: Builder, x: Value) -> list[Value]:
    """Any value may stand for poison."""
    return b.build(DEFINED_AT_ZERO[b.shape.opcode], b.shape.results, [x])


@lowering(op.G_CTLZ, op.G_CTTZ)
def count_zeros_as_ones(b: Builder, x: Value) -> Value:
    """A mask of just the leading or the trailing zeros has as many ones."""
    bits, is_leading = x.type.element.bits, b.shape.opcode is op.G_CTLZ
    unless_zero = (LEADING if is_leading else TRAILING)[1]
    if b.has(unless_zero, x.type):
        count = b.select(b.icmp("eq", x, 0), bits, *b.build(unless_zero, [x.type], [x]))
    elif is_leading:
        smeared = reduce(lambda x, by: b.or_(x, b.lshr(x, by)), _powers_of_two(1, bits), x)
        count = b.ctpop(x.type, b.not_(smeared))
    else:
        count = b.ctpop(x.type, b.and_(b.not_(x), b.sub(x, 1)))
    return b.resize(b.shape.type, count)


@lowering(op.G_CTPOP)
def add_neighbouring_counts(b: Builder, x: Value) -> Value:
    """Each bit is its own count, and each round adds the counts in pairs."""
    bits = x.type.element.bits
    for run in _powers_of_two(1, bits):
        mask = _alternating(bits, run)
        x = b.add(b.and_(x, mask), b.and_(b.lshr(x, run), mask))
    return b.resize(b.shape.type, x)


@widening(*REVERSED_UNIT)
def reverse_in_wider_type(b: Builder, x: Value) -> Value:
    """The new bits end up at the bottom, and are shifted out."""
    (reversed_,) = b.again_at_goal([x], op.G_ANYEXT)
    return b.trunc(x.type, b.lshr(reversed_, b.goal.bits - x.type.element.bits))


@narrowing(*REVERSED_UNIT)
def reverse_limbs(b: Builder, x: Value) -> Value:
    """The limbs change places, and each is reversed."""
    limbs = [b.again(limb, results=[b.goal])[0] for limb in b.limbs(x, b.goal)[::-1]]
    return bits_of(b, *limbs).read(x.type, -x.type.bits % b.goal.bits)


@lowering(*REVERSED_UNIT, when=lambda shape: shape.type.element.bits.bit_count() == 1)
def swap_ever_larger_runs(b: Builder, x: Value) -> Value:
    """Swapping neighbours, then pairs, and so on up to the halves, reverses the order."""
    bits = x.type.element.bits
    for run in _powers_of_two(REVERSED_UNIT[b.shape.opcode], bits):
        mask = _alternating(bits, run)
        x = b.or_(b.shl(b.and_(x, mask), run), b.and_(b.lshr(x, run), mask))
    return x
