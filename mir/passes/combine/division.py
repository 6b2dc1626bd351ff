"""Division and remainder by constants, with shifts and multiplication.

After Granlund and Montgomery, "Division by Invariant Integers using Multiplication" (1994).
"""

from collections.abc import Iterable

from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.values import Constant, Value, to_signed
from mir.passes.combine.registry import combine
from mir.rewrite.matched import Matched
from mir.rewrite.patterns import (
    all_ones,
    any_of,
    anything,
    constant,
    integer,
    named,
    non_negative,
    one,
    power_of_two,
    undefined,
    variables,
    with_flags,
    zero,
)

x, y, c = variables("x y c")

DIVISIONS = (op.G_UDIV, op.G_SDIV, op.G_UREM, op.G_SREM)
UNSIGNED = {op.G_SDIV: op.G_UDIV, op.G_SREM: op.G_UREM}
QUOTIENTS = {op.G_UREM: op.G_UDIV, op.G_SREM: op.G_SDIV}
HALVES = {op.G_UDIVREM: op.G_UDIV, op.G_SDIVREM: op.G_SDIV}


@combine(any_of(*DIVISIONS)(anything, zero), any_of(*DIVISIONS)(anything, undefined))
def divide_by_zero(b: Builder) -> Value:
    """A program that divides by zero has no meaning, so any result will do."""
    return b.poison(b.shape.type)


@combine(
    any_of(*DIVISIONS)(zero),
    any_of(op.G_UREM, op.G_SREM)(anything, one),
    op.G_SREM(anything, all_ones),
)
def leave_nothing(b: Builder) -> Value:
    """Zero has no parts, and one divides everything."""
    return b.constant(b.shape.type, 0)


@combine(any_of(op.G_UDIV, op.G_SDIV)(x, x))
def divide_by_itself(b: Builder, x: Value) -> Value:
    """A divisor is not zero, so it goes into itself once."""
    return b.constant(x.type, 1)


@combine(any_of(*UNSIGNED)(non_negative(x), non_negative(y)))
def divide_without_signs(b: Builder, operands: list[Value]) -> list[Value]:
    """Both operands are known not to be negative."""
    return b.insert(b.shape._replace(opcode=UNSIGNED[b.shape.opcode]), operands)


@combine(op.G_UDIV(x, power_of_two(c)))
def divide_by_shifting(b: Builder, x: Value, c: Matched) -> Value:
    """Each halving moves the bits one place."""
    return b.lshr(x, c.log2, flags=b.shape.flags & {"exact"})


@combine(op.G_UREM(x, power_of_two(y)), op.G_UREM(x, named(y, op.G_SHL(one))))
def remainder_by_masking(b: Builder, x: Value, y: Value) -> Value:
    """The remainder by a power of two is the bits below it."""
    return b.and_(x, b.add(y, -1))


@combine(op.G_UDIV(x, op.G_SHL(one, y)))
def divide_by_shifted_one(b: Builder, x: Value, y: Value) -> Value:
    """The divisor is a power of two, and its logarithm is at hand."""
    return b.lshr(x, y, flags=b.shape.flags & {"exact"})


@combine(with_flags("exact", any_of(op.G_UDIV, op.G_SDIV)(x, integer(c))))
def divide_exactly(b: Builder, x: Value, c: Matched) -> Value | None:
    """With no remainder, dividing by an odd number is multiplying by its inverse modulo 2^n."""
    if not c.value:
        return None
    is_signed, twos = b.shape.opcode is op.G_SDIV, (c.value & -c.value).bit_length() - 1
    odd = (c.signed_value if is_signed else c.value) >> twos
    shifted = (b.ashr if is_signed else b.lshr)(x, twos, flags=["exact"])
    return b.mul(shifted, pow(odd, -1, 1 << c.bits))


@combine(op.G_UDIV(x, integer(c)))
def divide_by_multiplying(b: Builder, x: Matched, c: Matched) -> Value | None:
    """x / c is x * ceil(2^k / c) >> k, where k is so large that the rounding never shows."""
    if c.value < 2:
        return None
    if c.signed_value < 0:
        return b.zext(x.type, b.icmp("uge", x, c))
    greatest = x.known.greatest
    for twos in (0, (c.value & -c.value).bit_length() - 1):  # a smaller x needs a smaller factor
        factor, shift = _reciprocal(c.value >> twos, greatest >> twos, c.bits)
        if factor >> c.bits == 0:
            return b.lshr(b.umulh(b.lshr(x, twos), factor), shift)
    return None


def _reciprocal(divisor: int, greatest: int, bits: int) -> tuple[int, int]:
    """The least factor and shift for which x * factor >> bits + shift is right up to `greatest`."""
    shift = 0
    while -(1 << bits + shift) % divisor * greatest >> bits + shift:
        shift += 1
    return ((1 << bits + shift) + divisor - 1) // divisor, shift


def _each_lane(like: Value, lanes: Iterable[int]) -> Constant:
    data = tuple([lane % (1 << like.type.element.bits) for lane in lanes])
    return Constant(like.type, data if like.type.is_vector else data[0])


@combine(op.G_UDIV(x, constant(c)))
def divide_by_multiplying_and_adding(b: Builder, x: Value, c: Matched) -> Value | None:
    """Any divisor has a factor of n + 1 bits. Its top bit adds x, halved so as not to overflow."""
    if 0 in c.lanes:
        return None
    logs = [(lane - 1).bit_length() for lane in c.lanes]
    factors = [(1 << c.bits + log) // lane + 1 for lane, log in zip(c.lanes, logs, strict=True)]
    high = b.umulh(x, _each_lane(x, factors))
    half = b.lshr(b.sub(x, high), _each_lane(x, [min(log, 1) for log in logs]))
    return b.lshr(b.add(half, high), _each_lane(x, [max(log - 1, 0) for log in logs]))


@combine(op.G_SDIV(x, integer(c)))
def divide_signed_by_shifting(b: Builder, x: Value, c: Matched) -> Value | None:
    """A shift rounds down, so a negative value first gets one less than the divisor added."""
    size = abs(c.signed_value)
    if size < 2 or size.bit_count() != 1:
        return None
    log = size.bit_length() - 1
    bias = b.lshr(b.ashr(x, log - 1), c.bits - log)
    quotient = b.ashr(b.add(x, bias), log)
    return quotient if c.signed_value > 0 else b.sub(0, quotient)


@combine(op.G_SDIV(x, integer(c)))
def divide_signed_by_multiplying(b: Builder, x: Value, c: Matched) -> Value | None:
    """Multiplying by a little over 2^k / c rounds down, so a negative value then needs one more."""
    size = abs(c.signed_value)
    if size.bit_count() < 2:
        return None
    factor, shift = _reciprocal(size, 1 << c.bits - 1, c.bits)
    high = b.smulh(x, factor)
    if factor >> c.bits - 1:  # it was read as negative, 2^n too low
        high = b.add(high, x)
    down, sign = b.ashr(high, shift), b.ashr(x, c.bits - 1)
    return b.sub(down, sign) if c.signed_value > 0 else b.sub(sign, down)


@combine(op.G_SDIV(x, constant(c)))
def divide_signed_lanes(b: Builder, x: Value, c: Matched) -> Value | None:
    """One sequence serves every divisor: it divides by the magnitude, then applies the sign."""
    if 0 in c.lanes or c.bits == 1:
        return None
    divisors = [to_signed(lane, c.bits) for lane in c.lanes]
    shifts = [max((abs(each) - 1).bit_length() - 1, 0) for each in divisors]
    factors = [(1 << c.bits + s) // abs(each) + 1 for each, s in zip(divisors, shifts, strict=True)]
    high = b.add(b.smulh(x, _each_lane(x, factors)), x)
    quotient = b.sub(b.ashr(high, _each_lane(x, shifts)), b.ashr(x, c.bits - 1))
    signs = _each_lane(x, [-(each < 0) for each in divisors])
    return b.sub(b.xor(quotient, signs), signs)


@combine(any_of(*QUOTIENTS)(x, constant(c)))
def remainder_from_quotient(b: Builder, x: Value, c: Value) -> Value:
    """The remainder is what the quotient leaves, and the quotient by a constant is cheap."""
    return b.sub(x, b.mul(b.apply(QUOTIENTS[b.shape.opcode], x, c), c))


@combine(any_of(*HALVES)(x, constant(c)))
def split_division(b: Builder, x: Value, c: Value) -> list[Value]:
    """The quotient by a constant is cheap, and gives the remainder."""
    quotient = b.apply(HALVES[b.shape.opcode], x, c)
    return [quotient, b.sub(x, b.mul(quotient, c))]
