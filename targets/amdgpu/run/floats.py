"""Floating-point operations that NumPy lacks, on all lanes at once, as RDNA3 defines them."""

import functools
import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

Lanes = Any  # an array with one element a lane
# For each size in bytes: how far v_div_scale scales, and the gap in exponents that makes it do so.
DIVISION_SCALES = {4: (64, 96), 8: (128, 768)}


def bits_of(x: Lanes) -> Lanes:
    return x.view(f"u{x.itemsize}")


def is_tiny(x: Lanes) -> Lanes:
    return abs(x) < np.finfo(x.dtype).tiny


def flush(x: Lanes) -> Lanes:
    return np.where(is_tiny(x), x * 0, x)


def is_signalling(x: Lanes) -> Lanes:
    return np.isnan(x) & (bits_of(x) >> np.finfo(x.dtype).nmant - 1 & 1 == 0)


def exponent(x: Lanes) -> Lanes:
    """The field, with its bias."""
    return (bits_of(abs(x)) >> np.finfo(x.dtype).nmant).astype(np.int64)


def fma(x: Lanes, y: Lanes, z: Lanes, scale: Lanes = 0) -> Lanes:
    """(x * y + z) * 2**scale. The result is a double that rounds rightly to the operands' type."""
    if x.dtype == np.float64:
        columns = (each.tolist() for each in np.broadcast_arrays(x, y, z, scale))
        return np.array(list(map(_fma_of_doubles, *columns)))
    product, z = x.astype(np.float64) * y, z.astype(np.float64)
    total = product + z
    part = total - product
    error = (product - (total - part)) + (z - part)  # Knuth's two-sum
    # Rounding to odd keeps the second rounding from going wrong (Boldo and Melquiond, 2008).
    is_even_and_inexact = (abs(error) > 0) & (bits_of(total) & 1 == 0)
    return np.ldexp(
        np.where(is_even_and_inexact, np.nextafter(total, error * np.inf), total), scale
    )


def _fma_of_doubles(x: float, y: float, z: float, scale: int) -> float:
    if not (math.isfinite(x) and math.isfinite(y)):
        return x * y + z
    if not math.isfinite(z):
        return z + 0
    (a, b), (c, d), (e, f) = (each.as_integer_ratio() for each in (x, y, z))
    top, bottom = a * c * f + e * b * d << max(scale, 0), b * d * f << max(-scale, 0)
    try:
        return top / bottom if top else x * y + z
    except OverflowError:
        return math.inf if top > 0 else -math.inf


def minimum(x: Lanes, y: Lanes) -> Lanes:
    """A quiet NaN loses, and -0 is below 0. A signalling NaN wins, as it does in IEEE mode."""
    if x.dtype.kind != "f":
        return np.minimum(x, y)
    chosen = np.where(np.isnan(y) | (x < y) | ((x == y) & np.signbit(x)), x, y)
    return np.where(is_signalling(x) | is_signalling(y), x + y, chosen)


def maximum(x: Lanes, y: Lanes) -> Lanes:
    return -minimum(-x, -y)


def median(x: Lanes, y: Lanes, z: Lanes) -> Lanes:
    middle = maximum(minimum(x, y), minimum(maximum(x, y), z))
    return np.where((x != x) | (y != y) | (z != z), minimum(minimum(x, y), z), middle)


def classify(x: Lanes, wanted: Lanes) -> Lanes:
    """The bits are two kinds of NaN, and then the classes in order from -infinity to infinity."""
    size = np.select([x == 0, is_tiny(x), np.isfinite(x)], [0, 1, 2], 3)
    bit = np.where(np.isnan(x), ~is_signalling(x), np.where(np.signbit(x), 5 - size, 6 + size))
    return wanted >> bit & 1 == 1


def approximation(function: Callable[[Lanes], Lanes]) -> Callable[[Lanes], Lanes]:
    """The transcendental unit flushes a float's denormals, and gives a double only 24 good bits."""

    def apply(x: Lanes) -> Lanes:
        if x.dtype == np.float64:
            fraction, power = np.frexp(function(x))
            return np.ldexp(fraction.astype(np.float32).astype(np.float64), power)
        if x.dtype == np.float16:
            return function(x.astype(np.float64))
        return flush(function(flush(x).astype(np.float64)).astype(np.float32))

    return apply


def sine_of_turns(x: Lanes) -> Lanes:
    turn = x - np.rint(x)
    folded = np.where(abs(turn) > 0.25, np.copysign(0.5, turn) - turn, turn)
    return np.where(x == 0, x, np.sin(2 * np.pi * folded))


def fraction(x: Lanes) -> Lanes:
    return np.minimum(x - np.floor(x), np.nextafter(x.dtype.type(1), x.dtype.type(0)))


def to_integer(x: Lanes, dtype: str) -> Lanes:
    """Truncates and saturates. A NaN gives 0."""
    limits = np.iinfo(dtype)
    return np.clip(np.nan_to_num(x.astype(np.float64)), limits.min, limits.max).astype(np.int64)


def half_toward_zero(x: Lanes) -> Lanes:
    nearest = x.astype(np.float16)
    return (bits_of(nearest) - (abs(nearest) > abs(x))).astype(np.int64)


def divide_scale(x: Lanes, divisor: Lanes, dividend: Lanes) -> tuple[Lanes, Lanes]:
    """Scales x, one of the other two, so that Newton's steps meet no denormal.

    The flag says that only one is scaled, so that `divide_fma` must scale the quotient back.
    """
    scale, gap = DIVISION_SCALES[x.itemsize]
    is_huge, vanishes = is_tiny(1 / divisor), is_tiny(dividend / divisor)
    cases = [  # the first that holds gives the power of two, and the flag
        (exponent(dividend) - exponent(divisor) >= gap, scale * (x == divisor), True),
        (is_tiny(divisor), scale, False),
        (is_huge & vanishes, -scale * (x == divisor), True),
        (is_huge, -scale, False),
        (vanishes, scale * (x == dividend), True),
        (exponent(dividend) <= np.finfo(x.dtype).nmant + 1, scale, False),
    ]
    conditions, powers, flags = zip(*cases, strict=True)
    has_zero = (divisor == 0) | (dividend == 0)
    scaled = np.where(has_zero, np.nan, np.ldexp(x, np.select(conditions, powers)))
    return scaled, np.select(conditions, flags, False) & ~has_zero


def divide_fma(x: Lanes, y: Lanes, quotient: Lanes, was_scaled: Lanes) -> Lanes:
    scale, _ = DIVISION_SCALES[x.itemsize]
    return fma(x, y, quotient, np.where(abs(quotient) >= 2, scale, -scale) * was_scaled)


def divide_fixup(quotient: Lanes, divisor: Lanes, dividend: Lanes) -> Lanes:
    """Gives the quotient its sign, and replaces it where the operands are special."""
    exact, limits = dividend / divisor, np.finfo(quotient.dtype)
    is_special = ~np.isfinite(divisor) | ~np.isfinite(dividend) | (divisor == 0) | (dividend == 0)
    vanishes = exponent(dividend) - exponent(divisor) < limits.minexp - limits.nmant - 1
    size = np.where(vanishes, 0, np.where(np.isnan(quotient), np.inf, quotient))
    return np.where(is_special, exact, np.copysign(size, exact))


@functools.cache
def _two_over_pi(bits: int = 1200) -> Fraction:
    """By Machin's formula."""

    def arctangent_of_inverse(n: int) -> int:
        return sum(
            (-1) ** k * ((1 << bits) // n ** (2 * k + 1) // (2 * k + 1)) for k in range(bits)
        )

    return Fraction(2 << bits, 16 * arctangent_of_inverse(5) - 4 * arctangent_of_inverse(239))


def segment_of_two_over_pi(x: Lanes, segment: Lanes) -> Lanes:
    """53 bits of 2 / pi, from the first that matters in reducing the angle x."""

    def one(power: int, segment: int) -> float:
        shift = 53 * (segment % 32 + 1) + max(power - 1077, 0)
        digits = math.floor(_two_over_pi() * 2**shift) % (1 << 53)
        return math.ldexp(digits, 128 * (power >= 1968) - shift)

    return np.array(list(map(one, exponent(x).tolist(), segment.tolist())))
