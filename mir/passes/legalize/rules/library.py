"""Lowerings of library math, for targets without OpenCL's library.

Each is exact, or adds a few units in the last place to the error of the functions that it calls.
"""

import math

from mir.ir import ieee
from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.types import s32
from mir.ir.values import Value
from mir.passes.legalize.registry import lowering
from mir.rewrite.rewriter import within_ulps

IN_RADIANS = {
    op.G_FASINPI: op.G_FASIN,
    op.G_FACOSPI: op.G_FACOS,
    op.G_FATANPI: op.G_FATAN,
    op.G_FATAN2PI: op.G_FATAN2,
}


def _is_infinite(b: Builder, x: Value) -> Value:
    return b.fcmp("oeq", b.fabs(x), math.inf)


def _is_ordinary(b: Builder, x: Value) -> Value:
    """Neither zero, infinite nor NaN."""
    return b.and_(b.fcmp("one", x, 0.0), b.fcmp("olt", b.fabs(x), math.inf))


def _split(b: Builder, x: Value) -> list[Value]:
    """A fraction and a power of two."""
    return b.ffrexp(x.type, x.type.with_element(s32), x)


@lowering(op.G_FRSQRT)
@within_ulps(2)
def reciprocal_of_root(b: Builder, x: Value) -> Value:
    """This is the definition, with one more rounding."""
    return b.fdiv(1.0, b.fsqrt(x))


@lowering(op.G_FCBRT)
@within_ulps(4)
def cube_root_by_newton(b: Builder, x: Value) -> Value:
    """A third of the exponent is exact, and one Newton step repairs the root of what is left."""
    fraction, exponent = _split(b, b.fabs(x))
    third = b.sdiv(exponent, 3)
    rest = b.fldexp(fraction, b.sub(exponent, b.mul(third, 3)))
    guess = b.fexp2(b.fmul(b.flog2(rest), 1 / 3))
    root = b.fma(b.fsub(b.fdiv(rest, b.fmul(guess, guess)), guess), 1 / 3, guess)
    return b.select(_is_ordinary(b, x), b.fcopysign(b.fldexp(root, third), x), x)


@lowering(op.G_FPOWR)
@within_ulps(1)
def power_of_positive(b: Builder, x: Value, y: Value) -> Value:
    """It is `pow`, except where y * log(x) is NaN."""
    is_open = b.fcmp("uno", b.fmul(y, b.flog2(x)), 0.0)
    return b.select(is_open, math.nan, b.fpow(b.fabs(x), y))


@lowering(op.G_FROOTN)
@within_ulps(8)
def root_as_power(b: Builder, x: Value, degree: Value) -> Value:
    """Dividing the exponent first keeps the rounding of 1 / n from being magnified."""
    degree = b.freeze(b.resize(x.type.with_element(s32), degree, op.G_SEXT))
    if x.type.element.bits == 16:  # too narrow to hold the degree
        return b.fptrunc(x.type, root_as_power(b, b.fpext(degree.type, x), degree))
    size, is_zero = b.fabs(x), b.icmp("eq", degree, 0)
    fraction, exponent = _split(b, size)
    n, divisor = b.sitofp(x.type, degree), b.select(is_zero, 1, degree)
    exponent = b.select(_is_ordinary(b, x), exponent, 0)
    rest = b.sitofp(x.type, b.srem(exponent, divisor))
    near_one = b.fexp2(b.fdiv(b.fadd(b.flog2(fraction), rest), n))
    root, is_odd = b.fldexp(near_one, b.sdiv(exponent, divisor)), b.icmp("ne", b.and_(degree, 1), 0)
    even_root = b.select(b.or_(is_zero, b.fcmp("olt", x, 0.0)), math.nan, root)
    return b.select(is_odd, b.fcopysign(root, x), even_root)


@lowering(op.G_FEXPM1)
@within_ulps(4)
def exponential_less_one(b: Builder, x: Value) -> Value:
    """Near 0, x / log(u) cancels the error of rounding u = exp(x), as Kahan showed."""
    u = b.fexp(x)
    plain = b.fsub(u, 1.0)
    near_zero = b.select(b.fcmp("oeq", u, 1.0), x, b.fmul(plain, b.fdiv(x, b.flog(u))))
    return b.select(b.fcmp("olt", b.fabs(x), 1.0), near_zero, plain)


@lowering(op.G_FLOG1P)
@within_ulps(4)
def logarithm_of_one_more(b: Builder, x: Value) -> Value:
    """x / (u - 1) cancels the error of rounding u = 1 + x, as Kahan showed."""
    u = b.fadd(x, 1.0)
    is_itself = b.or_(b.fcmp("oeq", u, 1.0), b.fcmp("oeq", x, math.inf))
    return b.select(is_itself, x, b.fmul(b.flog(u), b.fdiv(x, b.fsub(u, 1.0))))


def _unless_huge(b: Builder, x: Value, result: Value) -> Value:
    """Where x * x + 1 rounds to x * x, both inverse functions are log(2 * x)."""
    huge = 2.0 ** (ieee.FRACTION_BITS[x.type.element.bits] // 2 + 2)
    return b.select(b.fcmp("ogt", x, huge), b.fadd(b.flog(x), math.log(2)), result)


@lowering(op.G_FASINH)
@within_ulps(6)
def inverse_sinh(b: Builder, x: Value) -> Value:
    """It is log(x + sqrt(x * x + 1)), with the 1 taken out of the logarithm's operand."""
    size = b.fabs(x)
    excess = b.fdiv(b.fmul(size, size), b.fadd(b.fsqrt(b.fma(size, size, 1.0)), 1.0))
    return b.fcopysign(_unless_huge(b, size, b.flog1p(b.fadd(size, excess))), x)


@lowering(op.G_FACOSH)
@within_ulps(6)
def inverse_cosh(b: Builder, x: Value) -> Value:
    """It is log(x + sqrt(x * x - 1)), in terms of x - 1, which is exact near 1."""
    t = b.fsub(x, 1.0)
    result = b.flog1p(b.fadd(t, b.fsqrt(b.fma(t, t, b.fadd(t, t)))))
    return b.select(b.fcmp("olt", x, 1.0), math.nan, _unless_huge(b, x, result))


@lowering(op.G_FATANH)
@within_ulps(6)
def inverse_tanh(b: Builder, x: Value) -> Value:
    """(1 + x) / (1 - x) is 1 + 2 * x / (1 - x)."""
    size = b.fabs(x)
    twice = b.flog1p(b.fmul(b.fdiv(size, b.fsub(1.0, size)), 2.0))
    return b.fcopysign(b.fmul(twice, 0.5), x)


def _turn(b: Builder, x: Value) -> Value:
    """x less the nearest even integer, which is exact."""
    return b.fma(b.frint(b.fmul(x, 0.5)), -2.0, x)


@lowering(op.G_FSINPI)
@within_ulps(3)
def sine_of_half_turns(b: Builder, x: Value) -> Value:
    """The distance to the nearest integer is exact, so pi multiplies only a small number."""
    turn = _turn(b, x)
    distance = b.fminnum(b.fabs(turn), b.fsub(1.0, b.fabs(turn)))
    sign = b.select(b.fcmp("oeq", distance, 0.0), x, turn)
    return b.fcopysign(b.fsin(b.fmul(distance, math.pi)), sign)


@lowering(op.G_FCOSPI)
@within_ulps(3)
def cosine_of_half_turns(b: Builder, x: Value) -> Value:
    """The cosine is the sine of what is left to a quarter turn."""
    return b.fsin(b.fmul(b.fsub(0.5, b.fabs(_turn(b, x))), math.pi))


@lowering(op.G_FTANPI)
@within_ulps(6)
def tangent_of_half_turns(b: Builder, x: Value) -> Value:
    """The tangent is the sine over the cosine."""
    return b.fdiv(b.fsinpi(x), b.fcospi(x))


@lowering(*IN_RADIANS)
@within_ulps(2)
def angle_in_half_turns(b: Builder, *operands: Value) -> Value:
    """A half turn is pi radians."""
    return b.fdiv(b.apply(IN_RADIANS[b.shape.opcode], *operands), math.pi)


@lowering(op.G_FLOGB)
def exponent_as_float(b: Builder, x: Value) -> Value:
    """G_FFREXP's fraction is below 1, so its exponent is one more."""
    special = b.select(b.fcmp("oeq", x, 0.0), -math.inf, b.fabs(x))
    return b.select(_is_ordinary(b, x), b.sitofp(x.type, b.sub(_split(b, x)[1], 1)), special)


@lowering(op.G_FILOGB)
def exponent_as_integer(b: Builder, x: Value) -> Value:
    """G_FFREXP's fraction is below 1, so its exponent is one more."""
    exponent = b.sub(_split(b, x)[1], 1)
    special = b.select(b.fcmp("oeq", x, 0.0), ~op.INT_MAX, b.constant(exponent.type, op.INT_MAX))
    return b.resize(b.shape.type, b.select(_is_ordinary(b, x), exponent, special), op.G_SEXT)


@lowering(op.G_FNEXTAFTER)
def step_the_bits(b: Builder, x: Value, y: Value) -> Value:
    """A float's bits, as an integer, count the steps from zero."""
    inward = b.xor(b.fcmp("olt", x, y), b.fcmp("ogt", x, 0.0))
    stepped = b.select(inward, b.sub(x, 1), b.add(x, 1))
    moved = b.select(b.fcmp("oeq", x, 0.0), b.fcopysign(b.constant(x.type, 1), y), stepped)
    nan = ieee.quiet_nan(x.type.element.bits)
    return b.select(b.fcmp("one", x, y), moved, b.select(b.fcmp("oeq", x, y), y, nan))


def _divide(b: Builder, x: Value, y: Value, bits: int) -> tuple[Value, Value]:
    """IEEE's remainder and the quotient's low bits. Long division of floats is exact."""
    rest, divisor = b.fabs(x), b.fabs(y)
    multiples = [divisor]  # one that overflows is more than any dividend, as it should be
    for _ in range(bits):
        multiples.append(b.fadd(multiples[-1], multiples[-1]))
    rest = b.frem(rest, multiples.pop())
    quotient: Value = b.constant(x.type.with_element(s32), 0)
    for bit in reversed(range(bits)):
        fits = b.fcmp("oge", rest, multiples[bit])
        rest = b.select(fits, b.fsub(rest, multiples[bit]), rest)
        quotient = b.select(fits, b.or_(quotient, 1 << bit), quotient)
    over, is_odd = b.fsub(divisor, rest), b.icmp("ne", b.and_(quotient, 1), 0)
    rounds_up = b.or_(b.fcmp("ogt", rest, over), b.and_(b.fcmp("oeq", rest, over), is_odd))
    rest = b.select(rounds_up, b.fneg(over), rest)
    quotient = b.and_(b.add(quotient, b.zext(quotient.type, rounds_up)), (1 << bits) - 1)
    return b.select(b.icmp("slt", x, 0), b.fneg(rest), rest), quotient


@lowering(op.G_FREMAINDER)
def remainder_by_division(b: Builder, x: Value, y: Value) -> Value:
    """The quotient's last bit decides a tie."""
    return _divide(b, x, y, 1)[0]


@lowering(op.G_FREMQUO)
def remainder_and_quotient_by_division(b: Builder, x: Value, y: Value) -> list[Value]:
    """G_FREM removes all of the quotient but its low bits, and long division finds those."""
    rest, size = _divide(b, x, y, op.QUOTIENT_BITS)
    quotient = b.select(b.icmp("slt", b.xor(x, y), 0), b.sub(0, size), size)
    return [rest, b.resize(b.shape.results[1], quotient, op.G_SEXT)]


def _sum_of_products(b: Builder, xs: list[Value], ys: list[Value]) -> Value:
    total = b.fmul(xs[0], ys[0])
    for x, y in zip(xs[1:], ys[1:], strict=True):
        total = b.fma(x, y, total)
    return total


@lowering(op.G_FDOT)
def dot_in_order(b: Builder, x: Value, y: Value) -> Value:
    """Any order will do."""
    return _sum_of_products(b, b.lanes(x), b.lanes(y))


def _scaled(b: Builder, values: list[Value]) -> tuple[list[Value], Value, Value]:
    """The values over a power of two that brings the largest near 1; their length; the exponent."""
    largest = b.fabs(values[0])
    for x in values[1:]:
        largest = b.fmaxnum(largest, b.fabs(x))
    exponent = b.select(_is_ordinary(b, largest), _split(b, largest)[1], 0)
    scaled = [b.fldexp(x, b.sub(0, exponent)) for x in values]
    return scaled, b.fsqrt(_sum_of_products(b, scaled, scaled)), exponent


@lowering(op.G_FHYPOT)
@within_ulps(2)
def hypotenuse_by_scaling(b: Builder, x: Value, y: Value) -> Value:
    """Scaled squares cannot overflow. An infinity wins even over NaN."""
    _, length, exponent = _scaled(b, [x, y])
    is_infinite = b.or_(_is_infinite(b, x), _is_infinite(b, y))
    return b.select(is_infinite, math.inf, b.fldexp(length, exponent))


@lowering(op.G_FLENGTH)
@within_ulps(4)
def length_by_scaling(b: Builder, x: Value) -> Value:
    """Scaled squares cannot overflow."""
    _, length, exponent = _scaled(b, b.lanes(x))
    return b.fldexp(length, exponent)


@lowering(op.G_FNORMALIZE)
@within_ulps(4)
def normalize_by_scaling(b: Builder, x: Value) -> Value:
    """Scaling keeps the direction. Beside an infinite lane, a finite one counts as zero."""
    is_infinite = _is_infinite(b, x)
    has_infinite = (
        b.vecreduce_or(is_infinite.type.element, is_infinite) if x.type.is_vector else is_infinite
    )
    limit = b.select(is_infinite, b.fcopysign(b.constant(x.type, 1.0), x), b.fmul(x, 0.0))
    lanes, length, _ = _scaled(b, b.lanes(b.select(has_infinite, limit, x)))
    divisor = b.select(b.fcmp("oeq", length, 0.0), 1.0, length)
    return b.vector([b.fdiv(lane, divisor) for lane in lanes])


@lowering(op.G_UNPACK_HALF)
def unpack_by_extending(b: Builder, x: Value) -> Value:
    """With half arithmetic, the bits are a half like any other."""
    return b.fpext(b.shape.type, x)


@lowering(op.G_PACK_HALF)
def pack_by_truncating(b: Builder, x: Value) -> Value:
    """With half arithmetic, the bits are a half like any other."""
    return b.select(b.fcmp("uno", x, x), op.HALF_NAN, b.fptrunc(b.shape.type, x))
