"""Identities and cheaper forms of sums, products, minima and maxima."""

import operator

from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.values import Value
from mir.passes.combine.registry import combine
from mir.rewrite.matched import Matched
from mir.rewrite.patterns import (
    all_ones,
    any_of,
    anything,
    constant,
    greatest_signed,
    integer,
    least_signed,
    named,
    non_negative,
    once,
    one,
    power_of_two,
    variables,
    zero,
)

x, y, c, d, inner = variables("x y c d inner")

EXTREMES = (op.G_UMIN, op.G_UMAX, op.G_SMIN, op.G_SMAX)
SATURATING = (op.G_UADDSAT, op.G_SADDSAT, op.G_USUBSAT, op.G_SSUBSAT)
WRAP_FLAGS = frozenset({"nuw", "nsw"})


@combine(
    any_of(op.G_ADD, op.G_SUB, op.G_OR, op.G_XOR, op.G_UMAX, *SATURATING)(x, zero),
    any_of(op.G_MUL, op.G_UDIV, op.G_SDIV)(x, one),
    any_of(op.G_AND, op.G_UMIN)(x, all_ones),
    op.G_SMIN(x, greatest_signed),
    op.G_SMAX(x, least_signed),
)
def drop_identity(b: Builder, x: Value) -> Value:
    """The other operand changes nothing."""
    return x


@combine(
    any_of(op.G_MUL, op.G_AND, op.G_UMIN, op.G_UMULH, op.G_SMULH)(anything, zero),
    any_of(op.G_OR, op.G_UMAX, op.G_UADDSAT)(anything, all_ones),
    op.G_SMIN(anything, least_signed),
    op.G_SMAX(anything, greatest_signed),
)
def absorb_operand(b: Builder, operands: list[Value]) -> Value:
    """The constant is the result, whatever the other operand is."""
    return operands[1]


@combine(any_of(op.G_SUB, op.G_XOR, op.G_USUBSAT, op.G_SSUBSAT, op.G_UREM, op.G_SREM)(x, x))
def cancel_equal_operands(b: Builder) -> Value:
    """Nothing is left of a value less itself."""
    return b.constant(b.shape.type, 0)


@combine(any_of(op.G_AND, op.G_OR, *EXTREMES)(x, x))
def drop_repeated_operand(b: Builder, x: Value) -> Value:
    """Either operand is the result."""
    return x


@combine(
    op.G_SUB(op.G_ADD(x, y), y),
    op.G_ADD(op.G_SUB(x, y), y),
    op.G_SUB(y, op.G_SUB(y, x)),
    op.G_XOR(op.G_XOR(x, y), y),
)
def cancel_inverse(b: Builder, x: Value) -> Value:
    """The second operation undoes the first, even if that wrapped."""
    return x


@combine(
    op.G_SUB(y, op.G_ADD(y, x)),
    op.G_SUB(op.G_SUB(y, x), y),
    op.G_ADD(op.G_XOR(x, all_ones), one),
    op.G_MUL(x, all_ones),
    op.G_SDIV(x, all_ones),
)
def negate(b: Builder, x: Value) -> Value:
    """All that remains is the value's negation."""
    return b.sub(0, x)


@combine(op.G_ADD(x, op.G_SUB(zero, y)), op.G_SUB(zero, once(op.G_SUB(y, x))))
def subtract_instead_of_negating(b: Builder, x: Value, y: Value) -> Value:
    """x + -y and -(y - x) are both x - y."""
    return b.sub(x, y)


@combine(op.G_SUB(x, op.G_SUB(zero, y)))
def add_instead_of_negating(b: Builder, x: Value, y: Value) -> Value:
    """x - -y is x + y."""
    return b.add(x, y)


@combine(op.G_SUB(x, integer(c)))
def add_negated_constant(b: Builder, x: Value, c: Matched) -> Value:
    """As a sum, it can merge with others. The least value has no negation, so it loses `nsw`."""
    has_negation = c.value != 1 << c.bits - 1
    return b.add(x, -c.value, flags=b.shape.flags & {"nsw"} if has_negation else ())


# An index that others use must not merge with its scale, or each of them would multiply anew.
@combine(
    op.G_ADD(named(inner, op.G_ADD(x, integer(c))), integer(d)),
    op.G_MUL(once(named(inner, op.G_MUL(x, integer(c)))), integer(d)),
)
def merge_constants(b: Builder, x: Value, c: Matched, d: Matched, inner: Matched) -> Value:
    """The operation is associative. It still does not wrap if the constants together do not."""
    together = operator.add if b.shape.opcode is op.G_ADD else operator.mul
    merged = together(c.value, d.value)
    flags = _flags_that_fit(merged, together(c.signed_value, d.signed_value), c.bits)
    shape = b.shape._replace(flags=b.shape.flags & inner.flags & flags)
    return b.insert(shape, [x, b.constant(x.type, merged)])[0]


def _flags_that_fit(unsigned: int, signed: int, bits: int) -> set[str]:
    fits = {"nuw": unsigned >> bits == 0, "nsw": signed >> bits - 1 in (0, -1)}
    return {flag for flag in fits if fits[flag]}


@combine(
    *[
        each(each(x, constant(c)), constant(d))
        for each in (op.G_ADD, op.G_AND, op.G_OR, op.G_XOR, *EXTREMES)
    ],
    op.G_MUL(once(op.G_MUL(x, constant(c))), constant(d)),
)
def group_constants(b: Builder, x: Value, c: Value, d: Value) -> list[Value]:
    """The operation is associative, and constants side by side fold."""
    shape = b.shape._replace(flags=frozenset())
    return b.insert(shape, [x, *b.insert(shape, [c, d])])


@combine(op.G_ADD(op.G_SUB(constant(c), x), constant(d)))
def add_to_minuend(b: Builder, x: Value, c: Value, d: Value) -> Value:
    """(c - x) + d is (c + d) - x."""
    return b.sub(b.add(c, d), x)


@combine(op.G_SUB(constant(c), op.G_ADD(x, constant(d))))
def subtract_from_minuend(b: Builder, x: Value, c: Value, d: Value) -> Value:
    """c - (x + d) is (c - d) - x."""
    return b.sub(b.sub(c, d), x)


@combine(op.G_MUL(x, power_of_two(c)))
def multiply_by_shifting(b: Builder, x: Value, c: Matched) -> Value:
    """Each doubling moves the bits one place."""
    kept = WRAP_FLAGS if c.signed_value > 0 else {"nuw"}
    return b.shl(x, c.log2, flags=b.shape.flags & kept)


@combine(
    op.G_MUL(once(named(inner, op.G_SHL(x, integer(c)))), integer(d)),
    op.G_SHL(once(named(inner, op.G_MUL(x, integer(d)))), integer(c)),
)
def shift_the_factor(b: Builder, x: Value, c: Matched, d: Matched, inner: Matched) -> Value | None:
    """A left shift is one more constant factor."""
    if c.value >= d.bits - 1:
        return None
    flags = _flags_that_fit(d.value << c.value, d.signed_value << c.value, d.bits)
    return b.mul(x, d.value << c.value, flags=flags & b.shape.flags & inner.flags)


@combine(op.G_UMULH(x, power_of_two(c)))
def high_product_by_shifting(b: Builder, x: Value, c: Matched) -> Value:
    """The high half holds the bits that a left shift would lose."""
    return b.lshr(x, c.bits - c.log2) if c.log2 else b.constant(x.type, 0)


@combine(op.G_ABS(non_negative(x)), op.G_ABS(named(x, op.G_ABS(y))))
def drop_magnitude(b: Builder, x: Value) -> Value:
    """The value is its own magnitude already."""
    return x


@combine(any_of(op.G_UADDO, op.G_SADDO, op.G_USUBO, op.G_SSUBO)(x, zero), op.G_UMULO(x, one))
def never_overflow(b: Builder, x: Value) -> list[Value]:
    """The value is unchanged, so nothing overflows."""
    return [x, b.constant(b.shape.results[1], 0)]


@combine(any_of(op.G_UMULO, op.G_SMULO)(anything, zero))
def multiply_by_zero_without_overflow(b: Builder) -> list[Value]:
    """The product is zero, which fits."""
    return [b.constant(type, 0) for type in b.shape.results]


WITHOUT_CARRY = {
    op.G_UADDE: op.G_UADDO,
    op.G_SADDE: op.G_SADDO,
    op.G_USUBE: op.G_USUBO,
    op.G_SSUBE: op.G_SSUBO,
}


@combine(any_of(*WITHOUT_CARRY)(x, y, zero))
def drop_carry_in(b: Builder, x: Value, y: Value) -> list[Value]:
    """Nothing is carried in."""
    return b.build(WITHOUT_CARRY[b.shape.opcode], b.shape.results, [x, y])
