"""What most formulas need: polynomials, long constants, exponents and the nearest integer."""

import math
from collections.abc import Mapping

from mir.ir import opcodes as op
from mir.ir.values import float_to_bits
from mir.passes.legalize.math.coefficients import PLACES
from mir.passes.legalize.math.numbers import WORD, Integer, Real, where

ONE = 1 << PLACES  # a long constant is an integer, in units of 1 / ONE


def polynomial(x: Real, coefficients: Mapping[int, tuple[float, ...]]) -> Real:
    """Horner's rule, with the coefficients for this width. The constant term comes first."""
    *lower, highest = coefficients[x.form.bits]
    total = x.like(highest)
    for coefficient in reversed(lower):
        total = x.times_plus(total, coefficient)
    return total


def pieces(constant: int, *digits: int) -> list[float]:
    """Floats of so many binary digits each, that add up to a long constant.

    A short piece times a small integer is exact, which is Cody and Waite's way to reduce.
    """
    found = []
    for count in digits:
        unit = 1 << max(abs(constant).bit_length() - count, 0)
        piece = (constant + unit // 2) // unit * unit
        found.append(piece / ONE)
        constant -= piece
    return found


def nearest_integer(x: Real) -> tuple[Real, Integer]:
    """For |x| below 2 ** (digits - 2). Adding a large number pushes the fraction's bits out."""
    large = x.like(1.5 * 2**x.form.fraction_bits)
    total = x + large
    return total - large, total.words()[0] - large.words()[0]


def power_of_two(model: Real, exponent: Integer) -> Real:
    """For the exponents of normal numbers."""
    return model.like(0).with_top_word(exponent + model.form.bias << model.exponent_place)


def scaled(x: Real, exponent: Integer) -> Real:
    """x * 2 ** exponent, for up to twice a normal exponent. Only the second product rounds."""
    if x.has(op.G_FLDEXP):
        return Real(x.b, x.b.fldexp(x.value, exponent.value))
    half = exponent >> 1
    return x * power_of_two(x, half) * power_of_two(x, exponent - half)


def scaled_by_any(x: Real, exponent: Integer) -> Real:
    """Beyond what `scaled` takes, the result has long overflowed or vanished."""
    limit = 2 * (x.form.bias - 1)
    return scaled(x, exponent.at_most(limit).at_least(-limit))


def split_exponent(size: Real, least: float = 1.0) -> tuple[Real, Integer]:
    """A positive number as a significand from `least` to twice that, and a power of two."""
    form, place = size.form, size.exponent_place
    is_subnormal = size < math.ldexp(1, 1 - form.bias)
    normal = where(is_subnormal, size * 2**size.digits, size)
    top = normal.words()[-1]
    exponent = top - (float_to_bits(least, form.bits) >> form.bits - WORD) >> place
    significand = normal.with_top_word(top - (exponent << place))
    return significand, where(is_subnormal, exponent - size.digits, exponent)


def fine_root(x: Real) -> Real:
    """The square root to within an ulp: one step of Newton's method repairs a rough one."""
    root = x.rough_root()
    return where(root.is_ordinary(), root + (x - root * root) / (root + root), root)
