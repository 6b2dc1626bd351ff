"""Floating-point rules. Each is exact, or fires only where the flags allow the difference."""

from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.context import IS_FLOAT_POWER_OF_TWO, traits_of
from mir.ir.values import Value, bits_to_float
from mir.passes.combine.registry import combine
from mir.rewrite.matched import Matched
from mir.rewrite.patterns import (
    any_of,
    anything,
    float_minus_one,
    float_one,
    float_power_of_two,
    integer,
    minus_zero,
    named,
    not_a_number,
    undefined,
    variables,
    with_flags,
    zero,
)
from mir.rewrite.rewriter import within_ulps

x, y, c = variables("x y c")

ARITHMETIC = (op.G_FADD, op.G_FSUB, op.G_FMUL, op.G_FDIV, op.G_FREM)
ROUNDINGS = (op.G_FFLOOR, op.G_FCEIL, op.G_FRINT, op.G_INTRINSIC_TRUNC, op.G_INTRINSIC_ROUND)
fused = any_of(op.G_FMA, op.G_FMAD)
EQUAL, UNORDERED = 1, 8  # bits of a predicate's number


@combine(
    op.G_FADD(x, minus_zero),
    op.G_FSUB(x, zero),
    any_of(op.G_FMUL, op.G_FDIV)(x, float_one),
    any_of(op.G_FMINNUM, op.G_FMAXNUM, op.G_FMINIMUM, op.G_FMAXIMUM, op.G_FCOPYSIGN)(x, x),
)
def drop_float_identity(b: Builder, x: Value) -> Value:
    """The value stays as it is, even if it is -0, infinite or NaN."""
    return x


@combine(with_flags("nsz", op.G_FADD(x, zero)), with_flags("nsz", op.G_FSUB(x, minus_zero)))
def drop_added_zero(b: Builder, x: Value) -> Value:
    """Adding +0 only turns -0 into +0, which `nsz` says does not matter."""
    return x


@combine(
    with_flags("nnan nsz", op.G_FMUL(anything, zero)),
    with_flags("nnan nsz", op.G_FMUL(anything, minus_zero)),
    with_flags("nnan nsz", op.G_FDIV(zero)),
    with_flags("nnan", op.G_FSUB(x, x)),
)
def give_float_zero(b: Builder) -> Value:
    """The result is zero, but for the NaN and the sign that the flags rule out."""
    return b.constant(b.shape.type, 0.0)


@combine(with_flags("nnan", op.G_FDIV(x, x)))
def divide_float_by_itself(b: Builder, x: Value) -> Value:
    """The quotient is 1 unless it is NaN, which `nnan` rules out."""
    return b.constant(x.type, 1.0)


@combine(
    *[any_of(*ARITHMETIC)(anything, each) for each in (not_a_number, undefined)],
    *[any_of(op.G_FSUB, op.G_FDIV, op.G_FREM)(each) for each in (not_a_number, undefined)],
)
def propagate_nan(b: Builder) -> Value:
    """Arithmetic on NaN gives NaN, and an undefined operand may be NaN."""
    return b.constant(b.shape.type, float("nan"))


@combine(
    op.G_FSUB(minus_zero, x),
    with_flags("nsz", op.G_FSUB(zero, x)),
    any_of(op.G_FMUL, op.G_FDIV)(x, float_minus_one),
)
def negate_float(b: Builder, x: Value) -> Value:
    """Only the sign changes."""
    return b.fneg(x, flags=b.shape.flags)


@combine(op.G_FNEG(op.G_FNEG(x)))
def cancel_negations(b: Builder, x: Value) -> Value:
    """The sign bit flips twice."""
    return x


@combine(
    any_of(op.G_FABS, op.G_FCOPYSIGN)(any_of(op.G_FNEG, op.G_FABS, op.G_FCOPYSIGN)(x)),
)
def drop_overwritten_sign(b: Builder, x: Value, operands: list[Value]) -> list[Value]:
    """The inner operation changes only the sign, which the outer one replaces."""
    return b.insert(b.shape, [x, *operands[1:]])


@combine(op.G_FCOPYSIGN(x, integer(c)))
def copy_known_sign(b: Builder, x: Value, c: Matched) -> Value:
    """The sign is a constant."""
    return b.fneg(b.fabs(x)) if c.signed_value < 0 else b.fabs(x)


@combine(any_of(op.G_FADD, op.G_FSUB)(x, op.G_FNEG(y)))
def fold_negation_into_sum(b: Builder, x: Value, y: Value) -> Value:
    """IEEE 754 defines x - y as x + -y."""
    return (b.fsub if b.shape.opcode is op.G_FADD else b.fadd)(x, y, flags=b.shape.flags)


@combine(any_of(op.G_FMUL, op.G_FDIV, op.G_FMA, op.G_FMAD)(op.G_FNEG(x), op.G_FNEG(y)))
def cancel_negated_factors(b: Builder, x: Value, y: Value, operands: list[Value]) -> list[Value]:
    """The two signs cancel."""
    return b.insert(b.shape, [x, y, *operands[2:]])


@combine(op.G_FDIV(x, float_power_of_two(c)))
def multiply_by_exact_reciprocal(b: Builder, x: Value, c: Matched) -> Value | None:
    """A power of two has an exact reciprocal. A denormal one might be flushed to zero."""
    reciprocal = b.constant(c.type, 1 / bits_to_float(c.value, c.bits))
    is_normal = traits_of(reciprocal) & IS_FLOAT_POWER_OF_TWO
    return b.fmul(x, reciprocal, flags=b.shape.flags) if is_normal else None


@combine(with_flags("arcp", op.G_FDIV(x, integer(c))))
@within_ulps(2)
def multiply_by_reciprocal(b: Builder, x: Value, c: Matched) -> Value | None:
    """`arcp` allows the second rounding, if the reciprocal is far from overflow and underflow."""
    divisor, limit = bits_to_float(c.value, c.bits), 2.0 ** (c.bits * 3 // 4)
    if not 1 / limit < abs(divisor) < limit:
        return None
    return b.fmul(x, 1 / divisor, flags=b.shape.flags - {"ninf"})


@combine(fused(x, float_one, y))
def fuse_nothing_with_sum(b: Builder, x: Value, y: Value) -> Value:
    """The product is exact, so only the sum rounds."""
    return b.fadd(x, y, flags=b.shape.flags)


@combine(fused(x, y, minus_zero), with_flags("nsz", fused(x, y, zero)))
def fuse_nothing_with_product(b: Builder, x: Value, y: Value) -> Value:
    """The sum is exact, so only the product rounds."""
    return b.fmul(x, y, flags=b.shape.flags)


@combine(any_of(*ROUNDINGS)(named(x, any_of(*ROUNDINGS, op.G_SITOFP, op.G_UITOFP)())))
def round_once(b: Builder, x: Value) -> Value:
    """The value is a whole number already."""
    return x


@combine(any_of(op.G_FPEXT, op.G_FPTRUNC)(op.G_FPEXT(x)))
def convert_float_once(b: Builder, x: Value) -> Value:
    """Widening is exact, so there is at most one rounding either way."""
    type = b.shape.type
    if type is x.type:
        return x
    return (b.fpext if type.bits > x.type.bits else b.fptrunc)(type, x)


@combine(op.G_FCMP(op.G_FPEXT(x), op.G_FPEXT(y)))
def compare_before_widening(b: Builder, x: Value, y: Value) -> Value | None:
    """Widening changes no value."""
    return b.fcmp(b.shape.predicate, x, y, flags=b.shape.flags) if x.type is y.type else None


@combine(op.G_FCMP(anything, not_a_number), op.G_FCMP(anything, undefined))
def compare_with_nan(b: Builder) -> Value:
    """Nothing is ordered with NaN, and an undefined operand may be NaN."""
    holds_for = op.FLOAT_PREDICATES.index(b.shape.predicate)
    return b.constant(b.shape.type, bool(holds_for & UNORDERED))


@combine(op.G_FCMP(x, x))
def compare_float_with_itself(b: Builder) -> Value | None:
    """A value equals itself or is NaN. The predicate may treat both alike, or `nnan` leave one."""
    holds_for = op.FLOAT_PREDICATES.index(b.shape.predicate)
    if "nnan" in b.shape.flags or bool(holds_for & EQUAL) == bool(holds_for & UNORDERED):
        return b.constant(b.shape.type, bool(holds_for & EQUAL))
    return None


@combine(op.G_FCMP())
def compare_without_looking(b: Builder) -> Value | None:
    """The predicate holds always or never."""
    predicate = b.shape.predicate
    if "nnan" in b.shape.flags:
        predicate = {"ord": "true", "uno": "false"}.get(predicate, predicate)
    return b.constant(b.shape.type, predicate == "true") if predicate in ("true", "false") else None
