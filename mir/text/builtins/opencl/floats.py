"""The math functions, their `native_` and `half_` forms, and the common functions."""

import math

from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.opcode import OPCODES
from mir.ir.types import s32
from mir.ir.values import Value, float_to_bits
from mir.text.builtins.opencl.family import Family, Overload

APPROXIMATE = "cos exp exp2 exp10 log log2 log10 rsqrt sin sqrt tan"
UNARY = f"""{APPROXIMATE} acos acosh acospi asin asinh asinpi atan atanh atanpi cbrt ceil cosh cospi
    erf erfc expm1 floor lgamma log1p logb rint sinh sinpi tanh tanpi tgamma"""
BINARY = "atan2 atan2pi copysign hypot nextafter pow powr remainder"
QUICK = ("native_", "half_")
SCALES = {"degrees": 180 / math.pi, "radians": math.pi / 180}

family = Family()
for signature, names in {"F": f"{UNARY} ilogb", "FF": BINARY, "FJ": "ldexp rootn"}.items():
    family.opcodes(signature, {name: OPCODES[f"G_F{name.upper()}"] for name in names.split()})
family.opcodes(
    "F", {"fabs": op.G_FABS, "round": op.G_INTRINSIC_ROUND, "trunc": op.G_INTRINSIC_TRUNC}
)
family.opcodes("FF", {"fmin": op.G_FMINNUM, "fmax": op.G_FMAXNUM, "fmod": op.G_FREM})
family.opcodes("FJ", {"pown": op.G_FPOWI})
family.opcodes("FFF", {"fma": op.G_FMA})
family.opcodes("TT", {"min": (op.G_SMIN, op.G_UMIN, op.G_FMINNUM)})
family.opcodes("TT", {"max": (op.G_SMAX, op.G_UMAX, op.G_FMAXNUM)})


@family.of("F", *(quick + name for quick in QUICK for name in APPROXIMATE.split()))
@family.of("FF", *(f"{quick}powr" for quick in QUICK))
def approximate(b: Builder, call: Overload, *arguments: Value) -> Value:
    """`half_` functions have a promised accuracy, so only `native_` ones may be approximated."""
    quick, _, name = call.function.partition("_")
    flags = ["afn"] if quick == "native" else []
    result: Value = b.apply(OPCODES[f"G_F{name.upper()}"], *arguments, flags=flags)
    return result


@family.of("F", *(f"{quick}recip" for quick in QUICK))
@family.of("FF", *(f"{quick}divide" for quick in QUICK))
def quick_quotient(b: Builder, call: Overload, *arguments: Value) -> Value:
    return b.fdiv(*(1.0, *arguments)[-2:], flags=["arcp"])


@family.of("FFF", "mad")
def multiply_and_add(b: Builder, call: Overload, *arguments: Value) -> Value:
    """The flag says that it need not be fused."""
    return b.fma(*arguments, flags=call.flags | {"contract"})


@family.of("FF", "fdim")
def positive_difference(b: Builder, call: Overload, x: Value, y: Value) -> Value:
    return b.select(b.fcmp("ole", x, y), 0.0, b.fsub(x, y))


@family.of("FF", "maxmag", "minmag")
def by_magnitude(b: Builder, call: Overload, x: Value, y: Value) -> Value:
    wins, tie = ("ogt", b.fmaxnum) if call.function == "maxmag" else ("olt", b.fminnum)
    first, second = b.fabs(x), b.fabs(y)
    otherwise = b.select(b.fcmp(wins, second, first), y, tie(x, y))
    return b.select(b.fcmp(wins, first, second), x, otherwise)


@family.of("I", "nan")
def quiet_nan(b: Builder, call: Overload, code: Value) -> Value:
    return b.or_(b.resize(code.type.with_bits(call.type.element.bits), code), math.nan)


# These give a second result through a pointer.


@family.of("Fp", "fract")
def fraction(b: Builder, call: Overload, x: Value, whole: Value) -> Value:
    """The fraction stays below 1. That of a zero or an infinity is a zero of its sign."""
    floor = b.ffloor(x)
    b.store(floor, whole)
    difference = b.fsub(x, floor)
    below_one = float_to_bits(1.0, x.type.element.bits) - 1
    result = b.select(b.fcmp("oeq", difference, 1.0), below_one, difference)
    is_infinite = b.fcmp("oeq", b.fabs(x), math.inf)
    zero = b.fcopysign(b.constant(x.type, 0), x)
    return b.select(b.or_(is_infinite, b.fcmp("oeq", x, 0.0)), zero, result)


@family.of("Fp", "modf")
def split_at_point(b: Builder, call: Overload, x: Value, whole: Value) -> Value:
    fractional, integral = b.fmodf(x)
    b.store(integral, whole)
    return fractional


@family.of("Fp", "frexp")
@family.of("FFp", "remquo")
def with_integer_result(b: Builder, call: Overload, *arguments: Value) -> Value:
    *operands, pointer = arguments
    types = operands[0].type, operands[0].type.with_element(s32)
    result, integer = b.build(OPCODES[f"G_F{call.function.upper()}"], types, operands)
    b.store(integer, pointer)
    return result


@family.of("Fp", "sincos")
def sine_and_cosine(b: Builder, call: Overload, x: Value, cosine: Value) -> Value:
    b.store(b.fcos(x, flags=call.flags), cosine)
    return b.fsin(x, flags=call.flags)


@family.of("Fp", "lgamma_r")
def log_gamma_and_sign(b: Builder, call: Overload, x: Value, sign: Value) -> Value:
    """Gamma is negative between an odd negative integer and the next. At a pole the sign is 0."""
    floor, integers = b.ffloor(x), x.type.with_element(s32)
    half = b.fmul(floor, 0.5)
    is_negative = b.and_(b.fcmp("olt", x, 0.0), b.fcmp("one", half, b.ffloor(half)))
    is_pole = b.and_(b.fcmp("ole", x, 0.0), b.fcmp("oeq", x, floor))
    b.store(b.select(is_pole, 0, b.select(is_negative, -1, b.constant(integers, 1))), sign)
    return b.flgamma(x)


# The common functions


@family.of("TTT", "clamp")
def clamp(b: Builder, call: Overload, x: Value, least: Value, most: Value) -> Value:
    at_least = call.pick(b.smax, b.umax, b.fmaxnum)(x, least)
    result: Value = call.pick(b.smin, b.umin, b.fminnum)(at_least, most)
    return result


@family.of("F", *SCALES)
def change_of_unit(b: Builder, call: Overload, x: Value) -> Value:
    return b.fmul(x, SCALES[call.function])


@family.of("FFF", "mix")
def blend(b: Builder, call: Overload, x: Value, y: Value, amount: Value) -> Value:
    return b.fma(b.fsub(y, x), amount, x)


@family.of("FF", "step")
def step(b: Builder, call: Overload, edge: Value, x: Value) -> Value:
    return b.select(b.fcmp("olt", x, edge), 0.0, b.constant(x.type, 1.0))


@family.of("FFF", "smoothstep")
def smooth_step(b: Builder, call: Overload, low: Value, high: Value, x: Value) -> Value:
    t = b.fminnum(b.fmaxnum(b.fdiv(b.fsub(x, low), b.fsub(high, low)), 0.0), 1.0)
    return b.fmul(b.fmul(t, t), b.fma(t, -2.0, 3.0))


@family.of("F", "sign")
def sign(b: Builder, call: Overload, x: Value) -> Value:
    """A zero keeps its sign, and NaN gives 0."""
    unit = b.fcopysign(b.constant(x.type, 1.0), x)
    return b.select(b.fcmp("one", x, 0.0), unit, b.select(b.fcmp("oeq", x, 0.0), x, 0.0))
