"""Powers and roots.

x ** y is e ** (y * log(x)). The exponential magnifies the error of that product by up to its
size, so the logarithm and the product are worked out as pairs.
"""

import math

from mir.ir import opcodes as op
from mir.ir.values import bits_to_float
from mir.passes.legalize.math.coefficients import CUBE_ROOT
from mir.passes.legalize.math.exponentials import exp_of_pair
from mir.passes.legalize.math.formula import formula
from mir.passes.legalize.math.logarithms import long_logarithm
from mir.passes.legalize.math.numbers import WORD, Integer, Real, Truth, where
from mir.passes.legalize.math.pairs import Pair, ordered_sum
from mir.passes.legalize.math.tools import (
    fine_root,
    nearest_integer,
    polynomial,
    power_of_two,
    scaled,
    split_exponent,
)


def _power(size: Real, exponent: Pair, is_inverse: Truth) -> Real:
    """e ** exponent, unless the base is zero, infinite or NaN and so has no logarithm."""
    extreme = where(size.equals(0) ^ is_inverse, 0, size.like(math.inf))
    return where(
        size.is_ordinary(), scaled(*exp_of_pair(exponent)), where(size >= 0, extreme, size)
    )


def _real_power(size: Real, y: Real) -> Real:
    saturated = y.within(2.0 ** (y.digits + y.form.exponent_bits))  # even for a base next to 1
    return where(y.is_nan(), y, _power(size, long_logarithm(size) * saturated, y < 0))


def _is_whole(x: Real) -> Truth:
    return x.equals(x.apply(op.G_FRINT))


def _exactly(n: Integer, model: Real) -> Pair:
    """An integer may have more digits than a float."""
    low = n & (1 << model.form.exponent_bits) - 1
    high = (n - low).to_real(model)
    if n.value.type.element.bits > WORD:  # it may overflow, long after its size stops mattering
        high = high.within(4.0**model.digits)
    return ordered_sum(high, low.to_real(model))


def _short_product(x: Real, power: float | None) -> Real | None:
    """A small constant power needs no logarithm."""
    if power not in (2, 3, 4):
        return None
    square = x * x
    return square if power == 2 else square * (x if power == 3 else square)


@formula(op.G_FPOW, ulps=3)
def power_by_long_logarithm(x: Real, y: Real) -> Real:
    """|x| ** y is e ** (y * log|x|). A negative x needs a whole y; an odd y keeps the sign."""
    bits, width = y.operand.integer, y.operand.type.element.bits
    if product := _short_product(x, bits and bits_to_float(bits, width)):
        return product
    is_odd = _is_whole(y) & ~_is_whole(y * 0.5)
    result = _real_power(abs(x), y).negated_if(is_odd & x.has_sign_bit())
    is_complex = (x < 0) & x.is_ordinary() & ~_is_whole(y)
    return where(y.equals(0) | x.equals(1), 1, where(is_complex, math.nan, result))


@formula(op.G_FPOWR, ulps=2)
def power_of_positive_base(x: Real, y: Real) -> Real:
    """It is e ** (y * log(x)), and NaN wherever that product is."""
    is_open = (y.equals(0) & ~x.is_ordinary()) | (x.equals(1) & abs(y).equals(math.inf))
    return where(is_open | (x < 0), math.nan, _real_power(abs(x), y))


@formula(op.G_FPOWI, ulps=3)
def whole_power_by_long_logarithm(x: Real, n: Integer) -> Real:
    """|x| ** n is e ** (n * log|x|), and an odd power keeps the sign."""
    if product := _short_product(x, n.operand.signed):
        return product
    result = _power(abs(x), long_logarithm(abs(x)) * _exactly(n, x), n < 0)
    return where(n.equals(0), 1, result.negated_if(n.has_bit(1) & x.has_sign_bit()))


@formula(op.G_FROOTN, ulps=2)
def root_by_long_logarithm(x: Real, n: Integer) -> Real:
    """The root of |x| is e ** (log|x| / n). Only an odd degree allows a negative x."""
    result = _power(abs(x), long_logarithm(abs(x)) / _exactly(n, x), n < 0)
    even_root = where(n.equals(0) | (x < 0), math.nan, result)
    return where(n.has_bit(1), result.times_sign_of(x), even_root)


@formula(op.G_FCBRT, ulps=2)
def cube_root_by_newton_steps(x: Real) -> Real:
    """A third of the exponent is exact, and each step doubles the digits of the rest's root."""
    significand, exponent = split_exponent(abs(x))
    _, third = nearest_integer((exponent - 1).to_real(x) * (1 / 3))
    rest = significand * power_of_two(x, exponent - third * 3)  # from 1 to 8
    root = polynomial(rest, CUBE_ROOT)
    for _ in range(3 if x.is_double else 2):
        square = root * root
        root -= square.times_plus(root, -rest) / (3 * square)
    return where(x.is_ordinary(), (root * power_of_two(x, third)).times_sign_of(x), x)


@formula(op.G_FRSQRT, ulps=2)
def inverse_root_by_newton_step(x: Real) -> Real:
    """If x * y * y is 1 - d, then y * (1 + d / 2) is right to twice the digits of y."""
    y = 1 / x.rough_root()
    return where(y.is_ordinary(), (0.5 * y).times_plus(1 - x * y * y, y), y)


@formula(op.G_FHYPOT, ulps=2)
def hypotenuse_in_safe_range(x: Real, y: Real) -> Real:
    """An exact scaling keeps the squares in range. An infinity wins even over NaN."""
    total, limit = abs(x) + abs(y), 2.0 ** (x.form.bias // 3)
    far = 2.0 ** (x.form.bias * 3 // 4)
    factor, inverse = (
        where(total > limit, 1 / each, where(total < 1 / limit, each, x.like(1)))
        for each in (far, 1 / far)
    )
    across, up = x * factor, y * factor
    length = fine_root(across.times_plus(across, up * up)) * inverse
    return where(abs(x).equals(math.inf) | abs(y).equals(math.inf), math.inf, length)
