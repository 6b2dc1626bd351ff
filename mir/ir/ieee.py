"""IEEE 754 arithmetic where Python's differs: it raises errors, and it only rounds to double.

A half or a float is held as the double with its value. Rounding a sum, product, quotient or root
first to double and then to the narrower type is harmless; other results need `round_ratio`.
"""

import math
from collections.abc import Callable

from mir.ir.values import bits_to_float, float_to_bits

FRACTION_BITS = {16: 10, 32: 23, 64: 52}
LEAST_EXPONENT = {16: -24, 32: -149, 64: -1074}  # of the smallest subnormal number


def rounded(x: float, bits: int) -> float:
    return bits_to_float(float_to_bits(x, bits), bits)


def round_ratio(numerator: int, denominator: int, bits: int) -> float:
    """The float nearest to an exact fraction with a positive denominator, ties to even."""
    size = abs(numerator)
    exponent = size.bit_length() - denominator.bit_length()
    exponent -= size << max(-exponent, 0) < denominator << max(exponent, 0)
    last_place = max(exponent - FRACTION_BITS[bits], LEAST_EXPONENT[bits])
    denominator <<= max(last_place, 0)
    units, rest = divmod(size << max(-last_place, 0), denominator)
    units += 2 * rest + units % 2 > denominator
    magnitude = rounded(scale(units, last_place), bits)
    return -magnitude if numerator < 0 else magnitude


def fma(x: float, y: float, z: float, bits: int) -> float:
    if not (math.isfinite(x) and math.isfinite(y)):
        return x * y + z
    if not math.isfinite(z):
        return z
    (a, b), (c, d), (e, f) = x.as_integer_ratio(), y.as_integer_ratio(), z.as_integer_ratio()
    exact = a * c * f + e * b * d
    return round_ratio(exact, b * d * f, bits) if exact else x * y + z  # which gives zero's sign


def divide(x: float, y: float) -> float:
    return x / y if y else x * math.copysign(math.inf, y)


def scale(x: float, exponent: int) -> float:
    try:
        return math.ldexp(x, exponent)
    except OverflowError:
        return math.copysign(math.inf, x)


def power(x: float, y: float) -> float:
    """C's `pow`. An integer `y` may be too large for a double to keep it odd."""
    if x < 0 and (y != y or (math.isfinite(x) and math.isfinite(y) and y % 1)):
        return math.nan
    try:
        magnitude = math.inf if x == 0 and y < 0 else math.pow(abs(x), y)
    except OverflowError:
        magnitude = math.inf
    return math.copysign(magnitude, x) if abs(y) % 2 == 1 else magnitude


def logarithm(function: Callable[[float], float]) -> Callable[[float], float]:
    return lambda x: function(x) if x else -math.inf


def sinh(x: float) -> float:
    return math.copysign(math.inf, x) if abs(x) > 710.4758600739439 else math.sinh(x)


def to_integral(function: Callable[[float], float]) -> Callable[[float], float]:
    """A rounding function that keeps infinities, NaNs and the sign of zero."""
    return lambda x: math.copysign(function(x), x) if math.isfinite(x) else x


def away_from_zero(x: float) -> float:
    fraction, whole = math.modf(abs(x))
    return whole + (fraction >= 0.5)


def _ordered(x: float) -> tuple[float, float]:
    return x, math.copysign(1, x)


def minimum(x: float, y: float) -> float:
    return math.nan if x != x or y != y else min(x, y, key=_ordered)


def maximum(x: float, y: float) -> float:
    return -minimum(-x, -y)


def minimum_number(x: float, y: float) -> float:
    return y if x != x else x if y != y else minimum(x, y)


def maximum_number(x: float, y: float) -> float:
    return -minimum_number(-x, -y)


def infinity(bits: int) -> int:
    return (1 << bits - 1) - (1 << FRACTION_BITS[bits])


def quiet_nan(bits: int) -> int:
    return infinity(bits) | 1 << FRACTION_BITS[bits] - 1


def class_of(pattern: int, bits: int) -> int:
    """The number of a float's bit in LLVM's class mask: 0 and 1 for NaNs, then -inf up to +inf."""
    negative, size = divmod(pattern, 1 << bits - 1)
    if size > infinity(bits):
        return int(size >= quiet_nan(bits))
    rank = (size > 0) + (size >> FRACTION_BITS[bits] > 0) + (size == infinity(bits))
    return 5 - rank if negative else 6 + rank
