"""The intrinsics that compute a value from one lane's operands, each with its meaning."""

import functools
import math
from typing import Any

from mir.ir import ieee
from mir.ir.bits import Word, ones
from mir.ir.opcode import Spread
from mir.ir.shapes import Shape
from mir.ir.values import bits_to_float, float_to_bits, to_signed
from mir.text.numbers import convert_float
from targets.amdgpu.intrinsics.signatures import Intrinsic, define

LEAST_NORMAL_FLOAT = 2.0**-126
GREATEST_FLOAT_BELOW_ONE = {
    bits: 1 - 2.0 ** -(ieee.FRACTION_BITS[bits] + 1) for bits in (16, 32, 64)
}
PRNG_TAPS = 197


def flushed(x: float, bits: int) -> float:
    """The 32-bit transcendental instructions read a denormal as zero."""
    return math.copysign(0, x) if bits == 32 and abs(x) < LEAST_NORMAL_FLOAT else x


def _of_turns(quarters_ahead: int) -> Any:
    """A sine that is exact at whole quarter turns."""

    def meaning(x: float) -> float:
        if math.isinf(x * 4) or not x * 4 % 1:
            return (0.0, 1.0, 0.0, -1.0)[int(x % 1 * 4 + quarters_ahead) % 4]
        return (math.cos if quarters_ahead else math.sin)(x * 2 * math.pi)

    return meaning


def _fraction(x: float, *, shape: Shape) -> float:
    return min(x % 1, GREATEST_FLOAT_BELOW_ONE[shape.type.bits])


def _segment_of_two_over_pi(x: Word, segment: Word) -> int:
    """Of large numbers, the leading bits give only whole turns, so they are passed over."""
    from mir.passes.legalize.math.coefficients import TWO_OVER_PI, TWO_OVER_PI_PLACES

    digits, exponent = 53, x >> 52 & ones(11)
    if math.isnan(bits_to_float(x, 64)):
        return quieted(x, 64)
    start = segment % 32 * digits + max(exponent - 1077, 0)
    if start >= 1120:  # where LLVM's table ends
        return 0
    window = TWO_OVER_PI << start + digits >> TWO_OVER_PI_PLACES & ones(digits)
    return float_to_bits(math.ldexp(window, 128 * (exponent >= 1968) - digits - start), 64)


def quieted(nan: int, bits: int) -> int:
    return nan | ieee.quiet_nan(bits)


def half_toward_zero(pattern: int) -> int:
    x = bits_to_float(pattern, 32)
    if math.isnan(x):
        return quieted(convert_float(pattern, 32, 16), 16)
    nearest = float_to_bits(x, 16)
    return nearest - (abs(bits_to_float(nearest, 16)) > abs(x))


def _clamped(x: float, least: int, greatest: int) -> float:
    return 0 if math.isnan(x) else min(max(x, least), greatest)


def _median(x: float, y: float, z: float) -> float:
    if any(map(math.isnan, (x, y, z))):
        return functools.reduce(ieee.minimum_number, (x, y, z))
    others = [x, y, z]
    others.remove(max(others))
    return ieee.maximum(*others)


def _legacy_fma(x: float, y: float, z: float) -> float:
    return ieee.fma(x, y, z, 32) if x and y else 0.0 + z


def _unsigned_field(x: Word, offset: Word, width: Word) -> int:
    return x >> offset % x.bits & ones(width % x.bits)


def _signed_field(x: Word, offset: Word, width: Word) -> int:
    return to_signed(x.signed >> offset % x.bits & ones(width % x.bits), width % x.bits)


def _permuted_bytes(high: Word, low: Word, selectors: Word) -> int:
    data = (high << 32 | low).to_bytes(8, "little")
    choices = [*data, *[0xFF * (byte >> 7) for byte in data[1::2]], 0, 0xFF]
    picked = [choices[min(each, len(choices) - 1)] for each in selectors.to_bytes(4, "little")]
    return int.from_bytes(picked, "little")


def _cube_face(x: float, y: float, z: float) -> dict[str, float]:
    """The face that a direction points at, twice the major axis, and the place on the face."""
    if abs(z) >= abs(x) and abs(z) >= abs(y):
        return {"id": 4.0 + (z < 0), "ma": 2 * z, "sc": -x if z < 0 else x, "tc": -y}
    if abs(y) >= abs(x):
        return {"id": 2.0 + (y < 0), "ma": 2 * y, "sc": x, "tc": -z if y < 0 else z}
    return {"id": 0.0 + (x < 0), "ma": 2 * x, "sc": z if x < 0 else -z, "tc": -y}


def _cube(part: str) -> Intrinsic:
    return define(
        f"cube{part}",
        "f32 = f32, f32, f32",
        "A cube map coordinate.",
        meaning=lambda x, y, z: _cube_face(x, y, z)[part],
    )


def _packing(name: str, signature: str, convert: Any) -> Intrinsic:
    return define(
        name, signature, "Two clamped 16-bit integers.", meaning=lambda *xs: [*map(convert, xs)]
    )


def _busy_quads(mask: Word) -> list[int]:
    return [quad for quad in range(mask.bits // 4) if mask >> 4 * quad & 15]


RCP = define("rcp", "F = F", "The reciprocal.", meaning=lambda x: ieee.divide(1, x))
SQRT = define("sqrt", "F = F", "The square root.", meaning=math.sqrt)
RSQ = define("rsq", "F = F", "One over the root.", meaning=lambda x: ieee.divide(1, math.sqrt(x)))
TANH = define("tanh", "F = F", "The hyperbolic tangent.", meaning=math.tanh)
LOG = define(
    "log",
    "F = F",
    "The logarithm to base 2.",
    meaning=lambda x, *, shape: ieee.logarithm(math.log2)(flushed(x, shape.type.bits)),
)
EXP2 = define("exp2", "F = F", "The power of 2.", meaning=math.exp2)
SIN = define("sin", "F = F", "The sine of so many turns.", meaning=_of_turns(0))
COS = define("cos", "F = F", "The cosine of so many turns.", meaning=_of_turns(1))
FRACT = define("fract", "F = F", "What is left above the floor; below 1.", meaning=_fraction)
FREXP_MANT = define(
    "frexp.mant", "F = F", "The number, scaled into [0.5, 1).", meaning=lambda x: math.frexp(x)[0]
)
FREXP_EXP = define(
    "frexp.exp", "E = F", "The power of 2 that it is scaled by.", meaning=lambda x: math.frexp(x)[1]
)
TRIG_PREOP = define(
    "trig.preop",
    "f64 = f64, i32",
    "53 bits of 2 / pi, for reducing an angle.",
    meaning=_segment_of_two_over_pi,
    spread=Spread.INSPECTS,
)
CLASS = define(
    "class",
    "i1 = F, i32",
    "Tests for the classes in a ten-bit mask.",
    meaning=lambda x, mask: mask >> ieee.class_of(x, x.bits),
    spread=Spread.INSPECTS,
)
FMED3 = define("fmed3", "F = F, F, F", "The median; with a NaN, the minimum.", meaning=_median)
FMUL_LEGACY = define(
    "fmul.legacy",
    "f32 = f32, f32",
    "The product, but +0 if a factor is zero.",
    meaning=lambda x, y: x * y if x and y else 0.0,
)
FMA_LEGACY = define(
    "fma.legacy", "f32 = f32, f32, f32", "That product plus z, rounded once.", meaning=_legacy_fma
)
CUBE_COORDINATES = tuple(map(_cube, ("id", "ma", "sc", "tc")))

CVT_PKRTZ = define(
    "cvt.pkrtz",
    "v2f16 = f32, f32",
    "Two halves, rounded toward zero.",
    meaning=lambda *xs: [*map(half_toward_zero, xs)],
    spread=Spread.INSPECTS,
)
PACKINGS = (
    _packing("cvt.pknorm.i16", "v2i16 = f32, f32", lambda x: round(_clamped(x, -1, 1) * 0x7FFF)),
    _packing("cvt.pknorm.u16", "v2i16 = f32, f32", lambda x: round(_clamped(x, 0, 1) * 0xFFFF)),
    _packing("cvt.pk.i16", "v2i16 = i32, i32", lambda x: _clamped(x.signed, -0x8000, 0x7FFF)),
    _packing("cvt.pk.u16", "v2i16 = i32, i32", lambda x: min(x, 0xFFFF)),
)
CVT_OFF = define(
    "cvt.off.f32.i4",
    "f32 = i32",
    "Four signed bits, as sixteenths.",
    meaning=lambda x: to_signed(x & 15, 4) / 16,
)

UBFE = define("ubfe", "I = I, i32, i32", "The field at an offset.", meaning=_unsigned_field)
SBFE = define("sbfe", "I = I, i32, i32", "That field, sign-extended.", meaning=_signed_field)
PERM = define("perm", "i32 = i32, i32, i32", "Picks four bytes.", meaning=_permuted_bytes)
PRNG = define(
    "prng.b32",
    "i32 = i32",
    "One step of a shift register.",
    meaning=lambda x: x << 1 ^ PRNG_TAPS * (x >> 31),
)
MASK_OPERATIONS = (
    define(
        "s.wqm",
        "I = I",
        "Fills each group of four bits that has a one.",
        meaning=lambda x: sum([15 << 4 * quad for quad in _busy_quads(x)]),
    ),
    define(
        "s.quadmask",
        "I = I",
        "A bit for each group of four that has a one.",
        meaning=lambda x: sum([1 << quad for quad in _busy_quads(x)]),
    ),
    define(
        "s.bitreplicate",
        "i64 = i32",
        "Each bit twice.",
        meaning=lambda x: sum([3 << 2 * bit for bit in range(x.bits) if x >> bit & 1]),
    ),
)
