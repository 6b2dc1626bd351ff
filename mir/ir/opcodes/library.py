"""The math functions of GPU languages that LLVM has no generic opcode for.

Their special cases are OpenCL C's, which are C's where C has the function.
"""

import math
from collections.abc import Callable
from typing import Any

from mir.ir import ieee
from mir.ir.opcode import Opcode, Spread, define, lanewise
from mir.ir.opcodes.integer import narrows, widens
from mir.ir.shapes import Shape
from mir.ir.values import bits_to_float, float_to_bits

INT_MAX = (1 << 31) - 1
HALF_NAN = ieee.quiet_nan(16)
QUOTIENT_BITS = 7  # of G_FREMQUO's quotient


def _function(name: str, form: str, description: str, meaning: Callable[..., Any]) -> Opcode:
    return lanewise(name, form, description, meaning=meaning, approximate=True)


def _exact(name: str, form: str, description: str, meaning: Callable[..., Any]) -> Opcode:
    return lanewise(name, form, description, meaning=meaning)


def _sinpi(x: float) -> float:
    turn = math.remainder(x, 2)
    distance = min(abs(turn), 1 - abs(turn))
    return math.copysign(math.sin(math.pi * distance), turn if distance else x)


def _cospi(x: float) -> float:
    return math.sin(math.pi * (0.5 - abs(math.remainder(x, 2))))


def _gamma(x: float) -> float:
    return ieee.divide(1, x) if abs(x) < 1e-300 else math.gamma(x)


def _log_gamma(x: float) -> float:
    return math.inf if x <= 0 and x % 1 == 0 else math.lgamma(x)


def _positive_power(x: float, y: float) -> float:
    is_open = (y == 0 and x in (0, math.inf)) or (x == 1 and math.isinf(y))
    return ieee.power(abs(x), y) if x >= 0 and y == y and not is_open else math.nan


def _root(x: float, degree: Any) -> float:
    n = degree.signed
    if n == 0 or (x < 0 and n % 2 == 0):
        return math.nan
    fraction, exponent = math.frexp(abs(x))
    whole, rest = divmod(exponent, n)  # so that the error of 1 / n is not magnified
    size = ieee.scale(ieee.power(fraction, 1 / n) * 2 ** (rest / n), whole)
    return math.copysign(size, x) if n % 2 else size


def _remainder_and_quotient(x: float, y: float) -> tuple[float, int]:
    if not math.isfinite(x) or not abs(y) > 0:
        return math.nan, 0
    if math.isinf(y):
        return x, 0
    (a, b), (c, d) = abs(x).as_integer_ratio(), abs(y).as_integer_ratio()
    quotient, rest = divmod(a * d, b * c)
    quotient = (quotient + (2 * rest + quotient % 2 > b * c)) % (1 << QUOTIENT_BITS)
    return math.remainder(x, y), quotient if (x < 0) == (y < 0) else -quotient


def _exponent(x: float) -> float:
    return abs(x) if not math.isfinite(x) else float(math.frexp(x)[1] - 1) if x else -math.inf


def _integer_exponent(x: float) -> int:
    return INT_MAX if not math.isfinite(x) else math.frexp(x)[1] - 1 if x else ~INT_MAX


def _next_after(start: Any, goal: Any) -> int:
    x, y = bits_to_float(start, start.bits), bits_to_float(goal, goal.bits)
    if x != x or y != y:
        return ieee.quiet_nan(start.bits)
    if x == y:
        return int(goal)
    if x == 0:
        return int((y < 0) << start.bits - 1 | 1)
    return int(start + (1 if (x < y) == (x > 0) else -1))


def _dot(xs: list[float], ys: list[float], *, shape: Shape) -> float:
    total = -0.0
    for x, y in zip(xs, ys, strict=True):
        total = ieee.fma(x, y, total, shape.type.bits)
    return total


def _normalized(lanes: list[float]) -> list[float]:
    if any(map(math.isnan, lanes)):
        return [math.nan] * len(lanes)
    if any(map(math.isinf, lanes)):
        lanes = [math.copysign(math.isinf(x), x) for x in lanes]
    largest = max(map(abs, lanes))
    if not largest:
        return lanes
    length = math.hypot(*(x / largest for x in lanes))
    return [x / largest / length for x in lanes]


def _gives_lane(shape: Shape) -> str | None:
    whole = shape.operands[0].plain
    fits = whole.is_vector and shape.type.plain is whole.element
    return None if fits else f"takes a vector and gives a lane, not {whole} and {shape.type}"


def _unpacks(shape: Shape) -> str | None:
    return widens(shape) if shape.operands[0].element.bits == 16 else "takes 16 bits a lane"


def _packs(shape: Shape) -> str | None:
    return narrows(shape) if shape.type.element.bits == 16 else "gives 16 bits a lane"


G_FRSQRT = _function(
    "G_FRSQRT", "F = F", "1 over the square root.", lambda x: ieee.divide(1, math.sqrt(x))
)
G_FCBRT = _function("G_FCBRT", "F = F", "The cube root.", math.cbrt)
G_FROOTN = lanewise(
    "G_FROOTN",
    "F = F, I",
    "The root of an integer degree.",
    meaning=_root,
    approximate=True,
)
G_FPOWR = _function("G_FPOWR", "F = F, F", "exp(y * log(x)), so NaN for x < 0.", _positive_power)
G_FHYPOT = _function("G_FHYPOT", "F = F, F", "The length of (x, y).", math.hypot)
G_FEXPM1 = _function("G_FEXPM1", "F = F", "exp(x) - 1, accurate near 0.", math.expm1)
G_FLOG1P = _function(
    "G_FLOG1P",
    "F = F",
    "log(1 + x), accurate near 0.",
    lambda x: -math.inf if x == -1 else math.log1p(x),
)
G_FASINH = _function("G_FASINH", "F = F", "The inverse hyperbolic sine.", math.asinh)
G_FACOSH = _function("G_FACOSH", "F = F", "The inverse hyperbolic cosine.", math.acosh)
G_FATANH = _function(
    "G_FATANH",
    "F = F",
    "The inverse hyperbolic tangent.",
    lambda x: x * math.inf if abs(x) == 1 else math.atanh(x),
)
G_FSINPI = _function("G_FSINPI", "F = F", "sin(pi * x).", _sinpi)
G_FCOSPI = _function("G_FCOSPI", "F = F", "cos(pi * x).", _cospi)
G_FTANPI = _function(
    "G_FTANPI", "F = F", "tan(pi * x).", lambda x: ieee.divide(_sinpi(x), _cospi(x))
)
G_FASINPI = _function("G_FASINPI", "F = F", "asin(x) / pi.", lambda x: math.asin(x) / math.pi)
G_FACOSPI = _function("G_FACOSPI", "F = F", "acos(x) / pi.", lambda x: math.acos(x) / math.pi)
G_FATANPI = _function("G_FATANPI", "F = F", "atan(x) / pi.", lambda x: math.atan(x) / math.pi)
G_FATAN2PI = _function(
    "G_FATAN2PI", "F = F, F", "atan2(y, x) / pi.", lambda y, x: math.atan2(y, x) / math.pi
)
G_FERF = _function("G_FERF", "F = F", "The error function.", math.erf)
G_FERFC = _function("G_FERFC", "F = F", "1 - erf(x), accurate for large x.", math.erfc)
G_FTGAMMA = _function("G_FTGAMMA", "F = F", "The gamma function.", _gamma)
G_FLGAMMA = _function("G_FLGAMMA", "F = F", "The logarithm of gamma's magnitude.", _log_gamma)

G_FREMAINDER = _exact(
    "G_FREMAINDER", "F = F, F", "x less the nearest multiple of y.", math.remainder
)
G_FREMQUO = _exact(
    "G_FREMQUO",
    "F, I = F, F",
    "G_FREMAINDER, and the sign and low seven bits of the multiple.",
    _remainder_and_quotient,
)
G_FLOGB = _exact("G_FLOGB", "F = F", "The exponent, as a float.", _exponent)
G_FILOGB = _exact(
    "G_FILOGB",
    "I = F",
    "The exponent: the least s32 for 0, the greatest for infinity and NaN.",
    _integer_exponent,
)
G_FNEXTAFTER = lanewise(
    "G_FNEXTAFTER",
    "F = F, F",
    "The next float from x toward y.",
    meaning=_next_after,
    spread=Spread.INSPECTS,
)

G_FDOT = define(
    "G_FDOT",
    "f = F, F",
    "The sum of the lanes' products, in any order, fused or not.",
    check=_gives_lane,
    meaning=_dot,
    approximate=True,
)
G_FLENGTH = define(
    "G_FLENGTH",
    "f = F",
    "The length of a vector, though its squares overflow.",
    check=_gives_lane,
    meaning=lambda x: math.nan if any(map(math.isnan, x)) else math.hypot(*x),
    approximate=True,
)
G_FNORMALIZE = define(
    "G_FNORMALIZE",
    "F = F",
    "The vector of length 1 in this direction; zeros stay.",
    meaning=_normalized,
    approximate=True,
)

# Halves that are only kept in memory, so that a device needs no half arithmetic.
G_UNPACK_HALF = lanewise(
    "G_UNPACK_HALF",
    "F = I",
    "Widens the half with these bits.",
    check=_unpacks,
    meaning=lambda x: bits_to_float(x, 16),
)
G_PACK_HALF = lanewise(
    "G_PACK_HALF",
    "I = F",
    "The bits of the nearest half; 0x7e00 for any NaN.",
    check=_packs,
    meaning=lambda x: float_to_bits(x, 16) if x == x else HALF_NAN,
)

G_TRY_ADDRSPACE_CAST = define(
    "G_TRY_ADDRSPACE_CAST", "p = q", "A generic pointer in its own address space; in another, null."
)
