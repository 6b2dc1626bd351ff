"""Floating-point intrinsics: constants, special values, and the ordinary operations behind them."""

import math

from mir.ir import ieee
from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.meaning import evaluator
from mir.ir.shapes import Shape
from mir.ir.types import s16
from mir.ir.values import POISON, Constant, Value, bits_to_float, splat
from mir.rewrite.matched import Matched
from mir.rewrite.patterns import (
    all_constant,
    any_constant,
    any_of,
    anything,
    integer,
    minus_zero,
    named,
    not_a_number,
    once,
    register,
    some_poison,
    undefined,
    variables,
    with_flags,
    with_sources,
    zero,
)
from mir.rewrite.rewriter import within_ulps
from targets.amdgpu.combines.intrinsics.registry import Gpu, again, as_half, fold
from targets.amdgpu.intrinsics import operation_of
from targets.amdgpu.intrinsics.arithmetic import (
    CLASS,
    COS,
    CUBE_COORDINATES,
    CVT_OFF,
    CVT_PKRTZ,
    EXP2,
    FMA_LEGACY,
    FMED3,
    FMUL_LEGACY,
    FRACT,
    FREXP_EXP,
    FREXP_MANT,
    LOG,
    MASK_OPERATIONS,
    PACKINGS,
    PERM,
    RCP,
    RSQ,
    SIN,
    SQRT,
    TANH,
    TRIG_PREOP,
    flushed,
    half_toward_zero,
    quieted,
)

x, y, z, c, root = variables("x y z c root")

ALL_CLASSES = (1 << 10) - 1
SIGNALLING, _ = NAN_CLASSES = 0, 1
MOST_TURNS = 256  # older processors give no sine beyond
MAY_RAISE = (
    RCP,
    LOG,
    EXP2,
    TRIG_PREOP,
    SIN,
    COS,
    FRACT,
    FMUL_LEGACY,
    FMA_LEGACY,
    *CUBE_COORDINATES,
)
legacy = any_of(FMUL_LEGACY, FMA_LEGACY)


def _is_kept_for_exceptions(b: Builder, gpu: Gpu) -> bool:
    return gpu.is_strict and operation_of(b.shape) in MAY_RAISE


def _number(c: Matched) -> float:
    return bits_to_float(c.value, c.bits)


def _computed(b: Builder, operands: list[Matched], gpu: Gpu) -> Value | None:
    """By the intrinsic's meaning, if all operands are numbers."""
    numbers = [each.integer for each in operands]
    if None in numbers or _is_kept_for_exceptions(b, gpu):
        return None
    shape = Shape(operation_of(b.shape), b.shape.results, b.shape.operands)
    result = evaluator(shape)(*numbers)
    if shape.opcode in (FMUL_LEGACY, FMA_LEGACY) and ieee.class_of(result, 32) in NAN_CLASSES:
        nans = [each.value for each in operands if math.isnan(_number(each))]
        result = quieted(nans[0], 32) if nans else result
    return Constant(b.shape.type, result)


@fold(
    some_poison(RCP, SQRT, RSQ, TANH, LOG, EXP2, FREXP_MANT, FREXP_EXP, TRIG_PREOP, CLASS, FMED3),
    some_poison(FMUL_LEGACY, FMA_LEGACY),
)
def pass_poison_through_intrinsic(b: Builder) -> Value:
    """Whatever is computed from poison is poison."""
    return b.poison(b.shape.type)


@fold(any_of(RCP, SQRT, RSQ, TANH, LOG, EXP2, TRIG_PREOP)(undefined))
def choose_nan_for_undef(b: Builder) -> Value:
    """The undefined operand may be NaN, and then so is the result."""
    return b.constant(b.shape.type, math.nan)


@fold(any_of(FREXP_MANT, FREXP_EXP)(undefined))
def split_undef(b: Builder) -> Value:
    """The parts of an undefined number are undefined."""
    return b.undef(b.shape.type)


@fold(any_of(RCP, LOG, EXP2, FREXP_MANT, FRACT, TRIG_PREOP)(named(c, not_a_number)))
def quiet_nan_operand(b: Builder, c: Matched, gpu: Gpu) -> Value | None:
    """A NaN comes out quiet, with its sign and payload."""
    return None if _is_kept_for_exceptions(b, gpu) else splat(c.type, quieted(c.value, c.bits))


@fold(
    all_constant(RCP, FREXP_MANT, FREXP_EXP, TRIG_PREOP, FRACT, FMUL_LEGACY, FMA_LEGACY),
    all_constant(CVT_OFF, PERM, *CUBE_COORDINATES, *MASK_OPERATIONS),
)
def compute_intrinsic(b: Builder, operands: list[Matched], gpu: Gpu) -> Value | None:
    """The intrinsic's definition gives the result."""
    return _computed(b, operands, gpu)


@fold(any_of(LOG, EXP2)(integer(c)))
def compute_special_logarithm(b: Builder, c: Matched, gpu: Gpu) -> Value | None:
    """At zero, at infinity and outside the domain, no digit is the processor's to choose."""
    number, is_log = flushed(_number(c), c.bits), operation_of(b.shape) is LOG
    if math.isinf(number) and not (is_log and number < 0):
        return _computed(b, [c], gpu._replace(is_strict=False))
    return _computed(b, [c], gpu) if not number or (is_log and number < 0) else None


@fold(any_of(SIN, COS)(integer(c)))
def compute_sine_of_turns(b: Builder, c: Matched, gpu: Gpu) -> Value | None:
    """All processors agree on small angles."""
    return _computed(b, [c], gpu) if abs(_number(c)) <= MOST_TURNS else None


@fold(SQRT(x))
def use_ordinary_half_root(b: Builder, x: Matched) -> Value | None:
    """The instruction rounds the root of a half correctly."""
    return b.fsqrt(x, flags=b.shape.flags) if x.bits == 16 else None


@fold(
    with_flags(
        "contract", RCP(once(named(root, with_flags("contract", any_of(SQRT, op.G_FSQRT)(x)))))
    )
)
@within_ulps(2)
def contract_reciprocal_root(b: Builder, x: Matched, root: Matched) -> list[Value] | None:
    """`contract` allows one rounding for two, unless the root had to be exact."""
    is_loose = x.bits == 16 or (x.bits == 32 and "afn" in root.flags)
    if root.opcode is op.G_FSQRT and not is_loose:
        return None
    # Each `ninf` rules out only some of the infinities that the one instruction would meet.
    flags = (b.shape.flags | root.flags) - {"ninf"} | b.shape.flags & root.flags
    return RSQ.build(b, [x.type], x, flags=flags)


@fold(CLASS(x, integer(c)))
def use_generic_class_test(b: Builder, x: Value, c: Matched) -> Value:
    """The low ten bits of the mask mean the same."""
    mask = c.value & ALL_CLASSES
    return b.is_fpclass(x, mask) if 0 < mask < ALL_CLASSES else b.constant(b.shape.type, mask > 0)


@fold(CLASS(anything, undefined), CVT_OFF(undefined))
def choose_zero_for_undefined_bits(b: Builder) -> Value:
    """The undefined operand may be zero, and then so is the result."""
    return b.constant(b.shape.type, 0)


@fold(CLASS(undefined, y))
def test_class_of_undef(b: Builder, y: Value) -> Value:
    """The undefined number may be of any class that the mask has."""
    return b.icmp("ne", y, 0)


@fold(with_sources(CVT_PKRTZ(), op.G_FPEXT))
def pack_known_halves(b: Builder, operands: list[Matched]) -> Value | None:
    """A widened half needs no rounding, and a constant is rounded here."""
    halves = []
    for each in operands:
        if each.definition:
            halves.append(each.operands[0])
        elif constant := each.constant:
            data = half_toward_zero(each.value) if each.integer is not None else constant.data
            halves.append(Constant(s16, data))
    return b.vector(halves) if len(halves) == len(operands) else None


@fold(any_of(*PACKINGS)(named(x, undefined), named(y, undefined)))
def pack_undef(b: Builder, x: Matched, y: Matched) -> Value:
    """Neither half is defined."""
    return b.poison(b.shape.type) if x.lanes == y.lanes == (POISON,) else b.undef(b.shape.type)


@fold(*[FMED3(*[anything] * at, any_constant(c)) for at in range(3)])
def drop_extreme_from_median(b: Builder, operands: list[Matched], gpu: Gpu) -> Value | None:
    """An infinity is never the median, and with a NaN the instruction gives the minimum."""
    for at, each in enumerate(operands):
        if not each.constant:
            continue
        number = math.nan if each.integer is None else _number(each)
        if math.isfinite(number):
            continue
        rest = operands[:at] + operands[at + 1 :]
        if not gpu.is_ieee:  # in this mode a NaN in the last place gives the maximum
            is_maximum = number > 0 or (at == 2 and math.isnan(number))
            return (b.fmaximumnum if is_maximum else b.fminimumnum)(*rest, flags=b.shape.flags)
        if each.integer is not None and ieee.class_of(each.value, each.bits) == SIGNALLING:
            return splat(each.type, quieted(each.value, each.bits)) if at == 2 else operands[2]
        return (b.fmaxnum if number > 0 else b.fminnum)(*rest, flags=b.shape.flags)
    return None


@fold(all_constant(FMED3))
def compute_median(b: Builder, operands: list[Matched], gpu: Gpu) -> Value | None:
    """The intrinsic's definition gives the result, in either mode if no operand is NaN."""
    return _computed(b, operands, gpu)


@fold(FMED3(any_constant(x), register(y), z), FMED3(x, any_constant(y), register(z)))
def move_median_constants_right(b: Builder, operands: list[Matched]) -> list[Value]:
    """The median does not depend on the order."""
    return again(b, sorted(operands, key=lambda each: each.constant is not None))


_widened = once(op.G_FPEXT())


@fold(*[FMED3(*[_widened] * count, *[integer(anything)] * (3 - count)) for count in (3, 2, 1)])
def take_median_of_halves(b: Builder, operands: list[Matched], gpu: Gpu) -> Value | None:
    """Widening keeps the order. The 16-bit instruction came with GFX9."""
    halves = [as_half(each) for each in operands]
    if None in halves or gpu.generation < 9:
        return None
    return b.fpext(b.shape.type, *again(b, halves, [s16]))


@fold(*[legacy(*[anything] * at, each) for at in (0, 1) for each in (zero, minus_zero)])
def multiply_by_legacy_zero(b: Builder, operands: list[Value]) -> Value:
    """Zero times anything is +0 here, even times infinity or NaN."""
    product = b.constant(b.shape.type, 0.0)
    return b.fadd(operands[2], product, flags=b.shape.flags) if operands[2:] else product


@fold(with_sources(legacy(), op.G_SITOFP, op.G_UITOFP))
def use_ordinary_product(b: Builder, operands: list[Matched]) -> Value | None:
    """Zero cannot meet infinity or NaN. Adding +0 makes a product of -0 positive, as it must be."""
    factors, flags = operands[:2], b.shape.flags
    is_ordinary = [
        each.integer is not None and 0 < abs(_number(each)) < math.inf for each in factors
    ]
    if not (any(is_ordinary) or all(map(_is_finite, factors))):
        return None
    ignores_sign = "nsz" in flags or all(map(_is_positive, factors))
    if not operands[2:]:
        return b.fmul(*factors, flags=flags) if ignores_sign else b.fma(*factors, 0.0, flags=flags)
    addend = operands[2] if ignores_sign else b.fadd(operands[2], 0.0)
    return b.fma(*factors, addend, flags=flags)


def _is_finite(x: Matched) -> bool:
    """Converted from an integer that is too narrow to overflow."""
    return x.definition is not None and x.operands[0].type.bits < 128


def _is_positive(x: Matched) -> bool:
    if x.definition:
        return x.opcode is op.G_UITOFP
    return x.integer is not None and x.signed_value >= 0
