"""The circular functions and their inverses, in radians and in half turns."""

import math

from mir.ir import opcodes as op
from mir.passes.legalize.math.coefficients import ASIN, ATAN, COS, PI, SIN
from mir.passes.legalize.math.formula import formula
from mir.passes.legalize.math.numbers import Integer, Real, Truth, where
from mir.passes.legalize.math.pairs import Pair, constant_pair, fine_quotient
from mir.passes.legalize.math.quadrants import quarter_turns
from mir.passes.legalize.math.tools import fine_root, nearest_integer, polynomial
from mir.passes.legalize.registry import all_scalars

IN_RADIANS = {op.G_FASINPI: op.G_FASIN, op.G_FACOSPI: op.G_FACOS}
IN_RADIANS |= {op.G_FATANPI: op.G_FATAN, op.G_FATAN2PI: op.G_FATAN2}


def _sine(count: Integer, rest: Pair) -> Real:
    """Of so many quarter turns and a small rest. Each turn makes sine cosine, and cosine -sine."""
    r, square = rest.high, rest.high * rest.high
    sine = r + (r * square).times_plus(polynomial(square, SIN), rest.low)
    cosine = 1 + square.times_plus(polynomial(square, COS), -r * rest.low)
    result = where(count.has_bit(1), cosine, sine)
    return result.negated_if(count.has_bit(2))


def _half_turns(x: Real) -> tuple[Integer, Pair]:
    """`quarter_turns` of pi * |x|. Whole and quarter turns come off x exactly."""
    turn = abs(x) - 2 * (abs(x) * 0.5).apply(op.G_FRINT)
    multiple, count = nearest_integer(2 * turn)
    rest, pi = turn - multiple * 0.5, constant_pair(x, PI)
    return count, Pair(rest * pi.high, rest * pi.low)


@formula(op.G_FSIN, ulps=2, when=all_scalars)
def sine_by_quadrant(x: Real) -> Real:
    """The sine is odd, and repeats its first quarter turn."""
    return _sine(*quarter_turns(abs(x))).times_sign_of(x)


@formula(op.G_FCOS, ulps=2, when=all_scalars)
def cosine_by_quadrant(x: Real) -> Real:
    """The cosine is even, and is the sine of a quarter turn more."""
    count, rest = quarter_turns(abs(x))
    return _sine(count + 1, rest)


@formula(op.G_FTAN, ulps=3, when=all_scalars)
def tangent_by_quadrant(x: Real) -> Real:
    """The tangent is the sine over the cosine."""
    count, rest = quarter_turns(abs(x))
    return fine_quotient(_sine(count, rest), _sine(count + 1, rest)).times_sign_of(x)


@formula(op.G_FSINPI, ulps=3)
def sinpi_by_quadrant(x: Real) -> Real:
    """The angle is reduced before pi multiplies it, so nothing cancels."""
    return _sine(*_half_turns(x)).without_negative_zero().times_sign_of(x)


@formula(op.G_FCOSPI, ulps=3)
def cospi_by_quadrant(x: Real) -> Real:
    """The cosine is the sine of a quarter turn more."""
    count, rest = _half_turns(x)
    return _sine(count + 1, rest).without_negative_zero()


@formula(op.G_FTANPI, ulps=5)
def tanpi_by_quadrant(x: Real) -> Real:
    """The sine over the cosine also has the right signs at the zeros and poles."""
    return fine_quotient(sinpi_by_quadrant(x), cospi_by_quadrant(x))


def _mirrored(condition: Truth, whole: int, angle: Real) -> Real:
    """whole - angle, if the condition holds."""
    constant = constant_pair(angle, whole)
    return where(condition, constant.high - (angle - constant.low), angle)


def _small_arcsine(size: Real) -> tuple[Truth, Real]:
    """asin(size) up to 1 / 2, where a polynomial does well. Beyond, it is acos(size)."""
    is_large = size > 0.5
    square = where(is_large, 0.5 - 0.5 * size, size * size)
    sine = where(is_large, fine_root(square), size)
    angle = (sine * square).times_plus(polynomial(square, ASIN), sine)
    return is_large, where(is_large, angle + angle, angle)


@formula(op.G_FASIN, ulps=3)
def arcsine_by_half_angle(x: Real) -> Real:
    """Near 1, asin(x) is pi / 2 - 2 * asin(sqrt((1 - x) / 2))."""
    is_large, angle = _small_arcsine(abs(x))
    return _mirrored(is_large, PI // 2, angle).times_sign_of(x)


@formula(op.G_FACOS, ulps=2)
def arccosine_by_half_angle(x: Real) -> Real:
    """Near 1, acos(x) is 2 * asin(sqrt((1 - x) / 2)), and near 0 it is pi / 2 - asin(x)."""
    is_large, angle = _small_arcsine(abs(x))
    return _mirrored(x < 0, PI, _mirrored(~is_large, PI // 2, angle))


def _first_quadrant(slope: Real, is_steep: Truth) -> Real:
    """The angle of a slope of at most 1, which is measured from the y axis if it is steep."""
    square = slope * slope
    return _mirrored(
        is_steep, PI // 2, (slope * square).times_plus(polynomial(square, ATAN), slope)
    )


@formula(op.G_FATAN, ulps=2)
def arctangent_by_octant(x: Real) -> Real:
    """Beyond 1, atan(x) is pi / 2 - atan(1 / x)."""
    size = abs(x)
    return _first_quadrant(where(size > 1, 1 / size, size), size > 1).times_sign_of(x)


@formula(op.G_FATAN2, ulps=3)
def angle_by_octant(y: Real, x: Real) -> Real:
    """The smaller side over the larger gives the angle in one octant, and mirrors give the rest."""
    is_steep = abs(y) > abs(x)
    rise, run = where(is_steep, abs(x), abs(y)), where(is_steep, abs(y), abs(x))
    # A GPU divides through the reciprocal, which must be a normal number.
    factor = where(run > 2.0**x.digits, 0.25, where(run < 1, 2.0**x.digits, x.like(1)))
    diagonal = where(run > 0, 1, run)  # two zeros have the slope 0, and two infinities 1
    slope = where(rise.equals(run), diagonal, (rise * factor) / (run * factor))
    return _mirrored(x.has_sign_bit(), PI, _first_quadrant(slope, is_steep)).times_sign_of(y)


@formula(*IN_RADIANS, ulps=4)
def radians_to_half_turns(x: Real, *others: Real) -> Real:
    """A half turn is pi radians."""
    return x.apply(IN_RADIANS[x.b.shape.opcode], *others) * (1 / math.pi)
