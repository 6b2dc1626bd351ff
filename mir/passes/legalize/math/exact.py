"""Operations with one right answer, from arithmetic that may be unfused or a few ulps off.

Each works on significands between 1 and 2, where nothing overflows, and scales at the end.
"""

import math

from mir.ir import opcodes as op
from mir.ir.shapes import Shape
from mir.ir.values import Value
from mir.passes.legalize.math.formula import float_bits, formula, on_doubles
from mir.passes.legalize.math.numbers import ROUGHLY, WORD, Integer, Real, where
from mir.passes.legalize.math.pairs import Pair, exact_product, exact_sum, left_over
from mir.passes.legalize.math.tools import (
    nearest_integer,
    power_of_two,
    scaled,
    scaled_by_any,
    split_exponent,
)
from mir.passes.legalize.registry import all_scalars

SPARE_DIGITS = 7  # keep a rough quotient within 1 of the true one


def _must_be_exact(shape: Shape) -> bool:
    return not shape.flags >= ROUGHLY


def _rounded_once(x: Pair, exponent: Integer) -> Real:
    """x * 2 ** exponent. A subnormal result is rounded again, and `low` must break a tie."""
    form, result = x.high.form, scaled_by_any(x.high, exponent)
    least = 1 - form.bias - form.fraction_bits
    dropped = x.high - scaled_by_any(result, 0 - exponent)
    is_tie = abs(dropped).equals(scaled_by_any(dropped.like(1), least - 1 - exponent))
    is_beyond = ((dropped > 0) & (x.low > 0)) | ((dropped < 0) & (x.low < 0))
    step = result.like(math.ldexp(1, least)).times_sign_of(dropped)
    return where(is_tie & is_beyond, abs(result + step).times_sign_of(x.high), result)


@formula(op.G_FDIV, when=lambda shape: _must_be_exact(shape) and not on_doubles(shape))
def divide_and_check_remainder(x: Real, y: Real) -> Real:
    """The remainder is exact, and says whether a neighbour of the quotient is nearer."""
    (dividend, high), (divisor, low) = split_exponent(abs(x)), split_exponent(abs(y))
    is_less, ulp = dividend < divisor, 2.0**-x.form.fraction_bits
    dividend, high = where(is_less, 2 * dividend, dividend), where(is_less, high - 1, high)
    inverse = 1 / divisor
    quotient = dividend * inverse
    quotient += left_over(dividend, quotient, divisor) * inverse
    rest = left_over(dividend, quotient, divisor)
    step = where(abs(rest) > divisor * (ulp / 2), x.like(ulp).times_sign_of(rest), 0)
    size = _rounded_once(Pair(quotient + step, rest - step * divisor), high - low)
    special = where(x.is_ordinary(), 1, abs(x)) / where(y.is_ordinary(), 1, abs(y))
    return where(x.is_ordinary() & y.is_ordinary(), size, special).times_sign_of(x).times_sign_of(y)


@formula(op.G_FSQRT, when=lambda shape: _must_be_exact(shape) or on_doubles(shape))
def root_and_check_remainder(x: Real) -> Real:
    """Newton's method refines a float's root, and the exact remainder settles the last bit."""
    significand, exponent = split_exponent(abs(x))
    square, ulp = where(exponent.has_bit(1), 2 * significand, significand), 2.0 ** (1 - x.digits)
    guess = square.resized(WORD).rough_root()
    root, slope = guess.resized(x.form.bits), (0.5 / guess).resized(x.form.bits)
    if x.is_double:
        root += (square - root * root) * slope
    root += left_over(square, root, root) * slope
    rest = left_over(square, root, root)
    root = where(rest > root * ulp, root + ulp, where(rest <= root * -ulp, root - ulp, root))
    return where(x < 0, math.nan, where(x.is_ordinary(), root * power_of_two(x, exponent >> 1), x))


def _rounded_to_odd(x: Pair) -> Real:
    """An inexact number gets an odd last digit, so that a later rounding sees no false tie."""
    is_even = ~x.high.words()[0].has_bit(1)
    nudge = abs(x.high) * (0.625 * 2.0**-x.high.form.fraction_bits)  # rounds to one step
    return where(is_even & x.low.differs(0), x.high + nudge.times_sign_of(x.low), x.high)


@formula(op.G_FMA, when=lambda shape: float_bits(shape) >= WORD)
def fuse_by_exact_sums(x: Real, y: Real, z: Real) -> Real:
    """The product is exact as a pair, and Boldo and Melquiond's sum of three rounds it once."""
    (a, first), (b, second), (c, third) = (split_exponent(abs(each)) for each in (x, y, z))
    exponent, far = first + second, 2 * x.digits + 2
    gap = third - exponent
    addend = c * power_of_two(x, gap.at_least(-far).at_most(far))  # so far down, any size will do
    product = exact_product(a.times_sign_of(x), b.times_sign_of(y))
    total = exact_sum(where(z.equals(0), 0, addend.times_sign_of(z)), product.high)
    rest = _rounded_to_odd(exact_sum(total.low, product.low))
    result = _rounded_once(exact_sum(total.high, rest), exponent)
    is_finite = abs(z) < math.inf
    result = where(~is_finite | ((gap > far) & z.differs(0)), z, result)
    return where(x.is_ordinary() & y.is_ordinary(), result, x * y + z)


def _long_division(x: Real, y: Real) -> tuple[Real, Integer]:
    """The remainder of |x| / |y|, and the quotient's low bits. A round takes many digits."""
    b, most = x.b, x.digits - SPARE_DIGITS
    (dividend, high), (divisor, low) = split_exponent(abs(x)), split_exponent(abs(y))
    inverse, divides = 1 / divisor, (abs(x) >= abs(y)) & x.is_ordinary() & y.is_ordinary()

    def next_digits(*state: Value) -> tuple[Value, list[Value]]:
        rest, quotient, left = Real(b, state[0]), Integer(b, state[1]), Integer(b, state[2])
        count = left.at_most(min(most, WORD - 1))
        rest *= power_of_two(x, count)
        multiple, digits = nearest_integer(rest * inverse)
        after = left_over(rest, multiple, divisor), (quotient << count) + digits, left - count
        return (left > count).value, [each.value for each in after]

    start = dividend, high.like(0), where(divides, high - low, 0)
    state = b.loop([each.value for each in start], next_digits)
    rest, quotient = Real(b, state[0]), Integer(b, state[1])
    size = scaled(where(rest < 0, rest + divisor, abs(rest)), low)
    undivided = where((abs(x) < math.inf) & (abs(y) > 0), abs(x), math.nan)
    quotient = where(rest < 0, quotient - 1, quotient)
    return where(divides, size, undivided), where(divides, quotient, 0)


@formula(op.G_FREM, when=all_scalars)
def remainder_by_long_division(x: Real, y: Real) -> Real:
    """Each partial remainder is below the divisor and on its grid, so it is exact."""
    return _long_division(x, y)[0].times_sign_of(x)


@formula(op.G_FREMQUO, when=all_scalars)
def nearest_multiple_by_long_division(x: Real, y: Real) -> tuple[Real, Integer]:
    """The next multiple is taken if it is nearer, or as near and even."""
    rest, quotient = _long_division(x, y)
    over = abs(y) - rest
    rounds_up = (rest > over) | (rest.equals(over) & quotient.has_bit(1))
    size = where(rounds_up, quotient + 1, quotient) & (1 << op.QUOTIENT_BITS) - 1
    signed = where(x.has_sign_bit() ^ y.has_sign_bit(), 0 - size, size)
    return where(rounds_up, -over, rest).times_sign_of(x), signed


@formula(op.G_FREMAINDER, when=all_scalars)
def nearest_remainder_by_long_division(x: Real, y: Real) -> Real:
    """It is G_FREMQUO without the quotient."""
    return nearest_multiple_by_long_division(x, y)[0]
