"""The error and gamma functions.

Each is a steep elementary function times one so gentle that a single polynomial covers it, once
a quotient has mapped the unbounded operand into a short interval.
"""

import math

from mir.ir import opcodes as op
from mir.passes.legalize.math.coefficients import (
    ERF,
    ERFC,
    ERFC_MIDDLE,
    LOG_GAMMA,
    LOG_ROOT_OF_TWO_PI,
    STIRLING,
    STIRLING_MIDDLE,
)
from mir.passes.legalize.math.exponentials import exp_of_pair
from mir.passes.legalize.math.formula import formula
from mir.passes.legalize.math.logarithms import logarithm, long_logarithm
from mir.passes.legalize.math.numbers import Real, where
from mir.passes.legalize.math.pairs import constant_pair, exact_product, ordered_sum
from mir.passes.legalize.math.tools import ONE, polynomial, scaled

ERFC_VANISHES = 28
GAMMA_SATURATES = 200


def _upper_tail(size: Real) -> Real:
    """erfc(size). The exponential magnifies any error of the square, so that is kept exact."""
    size = size.at_most(ERFC_VANISHES)
    gentle = polynomial(size / (size + ERFC_MIDDLE) - 0.5, ERFC)
    near_one, exponent = exp_of_pair(-exact_product(size, size))
    return scaled(near_one * gentle / (1 + 2 * size), exponent)


@formula(op.G_FERFC, ulps=8)
def erfc_by_scaled_tail(x: Real) -> Real:
    """erfc(x) * e ** (x * x) * (1 + 2 * x) is nearly constant, and erfc(-x) is 2 - erfc(x)."""
    tail = _upper_tail(abs(x))
    return where(x.equals(0), 1, where(x < 0, 2 - tail, tail))


@formula(op.G_FERF, ulps=3)
def erf_by_series_or_tail(x: Real) -> Real:
    """It is 1 - erfc(x), but for small x, where that would cancel."""
    size = abs(x)
    series = size * (1 + polynomial(x * x, ERF))
    return where(size < 1, series, 1 - _upper_tail(size)).times_sign_of(x)


def _stirling_error(z: Real) -> Real:
    """log(gamma(z)) - ((z - 1 / 2) * log(z) - z + log(sqrt(2 * pi))), for z from 1 up."""
    return polynomial(1 / (z + STIRLING_MIDDLE), STIRLING) / z


def _reflection(x: Real) -> tuple[Real, Real]:
    """z >= 1 and d such that gamma(x) is gamma(z) / d, or for negative x, 1 / (gamma(z) * d).

    That follows from gamma(x + 1) = x * gamma(x) and gamma(x) * gamma(1 - x) = pi / sin(pi * x).
    """
    size = abs(x)
    is_small = size < 1
    reflected = x.apply(op.G_FSINPI) * (1 / math.pi) * where(is_small, 1, size)
    is_reflected = x < -(2.0**-x.digits)  # nearer to 0, gamma(x) is 1 / x
    return where(is_small, size + 1, size), where(is_reflected, reflected, where(is_small, x, 1))


@formula(op.G_FTGAMMA, ulps=12)
def gamma_by_stirling(x: Real) -> Real:
    """Stirling's formula gives the logarithm, as a pair, and a polynomial gives its error."""
    z, divisor = _reflection(x)
    z = z.at_most(GAMMA_SATURATES)
    log = long_logarithm(z) * (z - 0.5) + -z + constant_pair(x, LOG_ROOT_OF_TWO_PI)
    log += _stirling_error(z)
    near_one, exponent = exp_of_pair(ordered_sum(log.high, log.low).negated_if(x < 0))
    quotient = where(divisor.equals(1), near_one, near_one / divisor)
    return where((x < 0) & x.equals(x.apply(op.G_FRINT)), math.nan, scaled(quotient, exponent))


@formula(op.G_FLGAMMA, ulps=12, absolute=2e-6)
def log_gamma_by_stirling(x: Real) -> Real:
    """Stirling's formula serves from 3 up. Below, the zeros at 1 and 2 are factored out."""
    z, divisor = _reflection(x)
    above_one = where(abs(x) < 1, abs(x), z - 1)  # exact, though z may be rounded
    near_zeros = above_one * (above_one - 1) * polynomial(above_one - 1, LOG_GAMMA)
    rest = _stirling_error(z) + (LOG_ROOT_OF_TWO_PI / ONE - 0.5)
    log = where(z < 3, near_zeros, (z - 0.5).times_plus(logarithm(z) - 1, rest))
    result = (log.negated_if(x < 0) - logarithm(abs(divisor))).without_negative_zero()
    return where(abs(x).equals(math.inf) | divisor.equals(0), math.inf, result)
