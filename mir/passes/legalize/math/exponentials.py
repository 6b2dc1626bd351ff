"""Exponentials and hyperbolic functions.

All write x as k * log(2) + r. The power 2 ** k is exact, and r is small enough for a polynomial.
"""

import math

from mir.ir import opcodes as op
from mir.passes.legalize.math.coefficients import COSH, EXP, LN2, LOG10_OF_2, SINH, TANH
from mir.passes.legalize.math.formula import formula
from mir.passes.legalize.math.numbers import Integer, Real, where
from mir.passes.legalize.math.pairs import Pair
from mir.passes.legalize.math.tools import (
    ONE,
    nearest_integer,
    pieces,
    polynomial,
    power_of_two,
    scaled,
)


def _saturation(x: Real, log_of_two: int = LN2) -> float:
    """An operand at which the result has long overflowed or vanished."""
    return 1.5 * x.form.bias * log_of_two / ONE


def _reduce(x: Real, log_of_two: int = LN2) -> tuple[Integer, Real, Real]:
    """k, and r as the sum of an exact head and a small tail."""
    high, low = pieces(log_of_two, x.digits - x.form.exponent_bits, x.digits)
    multiple, k = nearest_integer(x * (ONE / log_of_two))
    return k, multiple.times_plus(-high, x), multiple * -low


def _small_expm1(head: Real, tail: Real | None = None) -> Real:
    """e ** (head + tail) - 1. The head is added last, so the other errors hardly count."""
    if tail is None:
        return (head * head).times_plus(polynomial(head, EXP), head)
    r = head + tail
    return head + (r * r).times_plus(polynomial(r, EXP), tail)


def exp_of_pair(x: Pair) -> tuple[Real, Integer]:
    """e ** x, as a number near 1 and a power of two."""
    limit = _saturation(x.high)
    k, head, tail = _reduce(x.high.within(limit))
    return 1 + _small_expm1(head, tail + where(abs(x.high) < limit, x.low, 0)), k


def _exponential(x: Real, log_of_two: int) -> Real:
    """For the base in which 2 has this logarithm."""
    k, head, tail = _reduce(x.within(_saturation(x, log_of_two)), log_of_two)
    if x.has(op.G_FEXP2):
        return scaled(((head + tail) * (ONE / log_of_two)).apply(op.G_FEXP2), k)
    if log_of_two == LN2:
        return scaled(1 + _small_expm1(head, tail), k)
    return scaled(1 + _small_expm1((head + tail) * (LN2 / log_of_two)), k)


@formula(op.G_FEXP, ulps=2)
def exp_by_reduction(x: Real) -> Real:
    """e ** (k * log(2) + r) is 2 ** k * e ** r."""
    return _exponential(x, LN2)


@formula(op.G_FEXP10, ulps=2)
def exp10_by_reduction(x: Real) -> Real:
    """10 ** (k * log10(2) + r) is 2 ** k * 10 ** r."""
    return _exponential(x, LOG10_OF_2)


@formula(op.G_FEXP2, ulps=2)
def exp2_by_reduction(x: Real) -> Real:
    """2 ** (k + r) is 2 ** k * e ** (r * log(2)), and r is exact."""
    x = x.within(_saturation(x, ONE))
    whole, k = nearest_integer(x)
    return scaled(1 + _small_expm1((x - whole) * math.log(2)), k)


@formula(op.G_FEXPM1, ulps=2)
def expm1_by_reduction(x: Real) -> Real:
    """It is 2 ** k * (e ** r - 1) + (2 ** k - 1), where no term has lost digits to a 1."""
    overflows = (x.form.bias + 1.25) * math.log(2)
    k, head, tail = _reduce(where(x < -x.digits, -x.digits, x.at_most(overflows)))
    half = power_of_two(x, k - 1)  # 2 ** k itself may overflow
    result = 2 * _small_expm1(head, tail).times_plus(half, half - 0.5)
    return where(abs(x) < 2.0**-x.digits, x, result)


def _hyperbolic(x: Real, sign: int) -> Real:
    """(e ** |x| + sign * e ** -|x|) / 2, by the addition theorem for k * log(2) and r."""
    k, head, tail = _reduce(abs(x).at_most(_saturation(x)))
    r = head + tail
    square = r * r
    sinh = head + (r * square).times_plus(polynomial(square, SINH), tail)
    cosh_less_one = square * polynomial(square, COSH)
    small = power_of_two(x, k.at_most(x.digits) * -2) * sign
    same, other = 1 + small, 1 - small  # the two functions of k * log(2), over 2 ** (k - 1)
    return scaled(same + other.times_plus(sinh, same * cosh_less_one), k - 1)


@formula(op.G_FSINH, ulps=3)
def sinh_by_addition(x: Real) -> Real:
    """sinh(a + r) is sinh(a) * cosh(r) + cosh(a) * sinh(r), and e ** a is a power of two."""
    return _hyperbolic(x, -1).times_sign_of(x)


@formula(op.G_FCOSH, ulps=2)
def cosh_by_addition(x: Real) -> Real:
    """cosh(a + r) is cosh(a) * cosh(r) + sinh(a) * sinh(r), and e ** a is a power of two."""
    return _hyperbolic(x, 1)


@formula(op.G_FTANH, ulps=2)
def tanh_by_series_or_exponential(x: Real) -> Real:
    """It is 1 - 2 / (e ** (2 * x) + 1), but for small x, where that would cancel."""
    size, square = abs(x), x * x
    series = (size * square).times_plus(polynomial(square, TANH), size)
    large = 1 - 2 / (_exponential(2 * size, LN2) + 1)
    return where(size < 0.625, series, large).times_sign_of(x)
