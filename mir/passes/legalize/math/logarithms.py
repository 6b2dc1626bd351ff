"""Logarithms and inverse hyperbolic functions.

All write x as 2 ** k * (1 + f) with f near 0. With s = f / (2 + f), which is smaller still,
log(1 + f) is 2 * atanh(s) = 2 * s + 2 / 3 * s ** 3 + ...
"""

import math

from mir.ir import opcodes as op
from mir.passes.legalize.math.coefficients import LN2, LOG, LOG10_OF_2, LONG_LOG
from mir.passes.legalize.math.formula import formula
from mir.passes.legalize.math.numbers import Integer, Real, where
from mir.passes.legalize.math.pairs import Pair, constant_pair, exact_sum, left_over, ordered_sum
from mir.passes.legalize.math.tools import ONE, fine_root, pieces, polynomial, split_exponent

LOG_OF_TWO = {op.G_FLOG: LN2, op.G_FLOG2: ONE, op.G_FLOG10: LOG10_OF_2}


def _reduce(x: Real) -> tuple[Integer, Real]:
    significand, k = split_exponent(x, math.sqrt(0.5))
    return k, significand - 1


def _multiple(k: Real, log_of_two: int) -> tuple[Real, Real]:
    """k * log(2), as an exact head and a small tail."""
    high, low = pieces(log_of_two, k.digits - k.form.exponent_bits, k.digits)
    return k * high, k * low


def _shortfall(f: Real) -> Real:
    """f - log(1 + f). It is small beside f, and so are its errors."""
    s = f / (2 + f)
    square = s * s
    return s * (f - square * polynomial(square, LOG))


def _with_special_cases(x: Real, result: Real) -> Real:
    return where(
        x > 0, where(x < math.inf, result, x), where(x.equals(0), -math.inf, x.like(math.nan))
    )


def logarithm(x: Real, log_of_two: int = LN2) -> Real:
    """To the base in which 2 has this logarithm."""
    if x.has(op.G_FLOG2):
        return x.apply(op.G_FLOG2) * (log_of_two / ONE)
    k, f = _reduce(x)
    head, tail = _multiple(k.to_real(x), log_of_two)
    if log_of_two == LN2:
        return _with_special_cases(x, head + (f + (tail - _shortfall(f))))
    high, low = pieces(log_of_two * ONE // LN2, x.digits, x.digits)
    small = f.times_plus(low, _shortfall(f).times_plus(-high, tail))
    return _with_special_cases(x, head + f.times_plus(high, small))


def long_logarithm(x: Real) -> Pair:
    """The natural logarithm of an ordinary positive number, with about 12 more bits."""
    k, f = _reduce(x)
    inverse = 1 / (2 + f)
    rough = f * inverse
    s = ordered_sum(rough, left_over(f - 2 * rough, rough, f) * inverse)
    square, two_thirds = s * s, constant_pair(x, 2 * ONE // 3)
    series = ordered_sum(two_thirds.high, square.high * polynomial(square.high, LONG_LOG))
    cubic = s * square * Pair(series.high, series.low + two_thirds.low)
    head, tail = _multiple(k.to_real(x), LN2)
    first = ordered_sum(head, 2 * s.high)
    second = ordered_sum(first.high, cubic.high)
    return ordered_sum(second.high, first.low + second.low + (2 * s.low + cubic.low) + tail)


@formula(*LOG_OF_TWO, ulps=2)
def logarithm_by_series(x: Real) -> Real:
    """log(2 ** k * (1 + f)) is k * log(2) + log(1 + f), and bases differ by a factor."""
    return logarithm(x, LOG_OF_TWO[x.b.shape.opcode])


def _log1p(x: Real, doublings: Real | None = None) -> Real:
    """log((1 + x) * 2 ** doublings)."""
    total = exact_sum(x.like(1), x)
    k, f = _reduce(total.high)
    is_near_one = k.equals(0)
    f, lost = where(is_near_one, x, f), where(is_near_one, 0, total.low / total.high)
    head, tail = _multiple(k.to_real(x) if doublings is None else k.to_real(x) + doublings, LN2)
    return _with_special_cases(total.high, head + (f + (tail + lost - _shortfall(f))))


@formula(op.G_FLOG1P, ulps=2)
def log1p_by_series(x: Real) -> Real:
    """If 1 + x rounds to u and loses d, the result is log(u) + d / u."""
    return where(x.equals(0), x, _log1p(x))


def _area(size: Real, less_one: Real) -> Real:
    """log(1 + less_one), or log(2 * size) where that is the same and squares may overflow."""
    is_huge = size > 2.0**size.digits
    return _log1p(where(is_huge, size, less_one), where(is_huge, size.like(1), 0))


@formula(op.G_FASINH, ulps=3)
def asinh_by_logarithm(x: Real) -> Real:
    """It is log(x + sqrt(x * x + 1)), with the 1 taken out of the logarithm's operand."""
    size, square = abs(x), x * x
    return _area(size, size + square / (1 + (square + 1).rough_root())).times_sign_of(x)


@formula(op.G_FACOSH, ulps=3)
def acosh_by_logarithm(x: Real) -> Real:
    """It is log(x + sqrt(x * x - 1)), in terms of x - 1, which is exact near 1."""
    t = x - 1
    return where(x < 1, math.nan, _area(x, t + fine_root(t.times_plus(t, t + t))))


@formula(op.G_FATANH, ulps=3)
def atanh_by_logarithm(x: Real) -> Real:
    """It is half of log((1 + x) / (1 - x)), and that ratio is 1 + 2 * (x + x * x / (1 - x))."""
    size = abs(x)
    result = 0.5 * _log1p(2 * (size + size * size / (1 - size)))
    return where(size > 1, math.nan, result).times_sign_of(x)
