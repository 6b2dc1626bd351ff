"""Elementary functions in terms of those that GPUs have: exp2, log2, sin, cos, atan and sqrt.

Each tolerance takes those to be correctly rounded.
"""

import math

from mir.ir import opcodes as op
from mir.ir.opcode import LANEWISE, OPCODES
from mir.ir.values import Value
from mir.passes.legalize.builder import LegalizingBuilder as Builder
from mir.passes.legalize.formats import format_of
from mir.passes.legalize.registry import lowering, narrowing, widening
from mir.rewrite.rewriter import within_ulps

APPROXIMATED = [each for each in OPCODES.values() if each.approximate and each.traits & LANEWISE]
# The logarithm of 2 to each base, in units of 2 ** -PLACES.
PLACES = 96
LOG_OF_TWO = {op.G_FEXP: 0xB17217F7D1CF79ABC9E3B398, op.G_FEXP10: 0x4D104D427DE7FBCC47C4ACD6}


def _is_odd(b: Builder, x: Value) -> Value:
    half = b.fmul(x, 0.5)
    return b.fcmp("oeq", b.fabs(b.fsub(half, b.intrinsic_trunc(half))), 0.5)


@widening(*APPROXIMATED, letters="F")
@within_ulps(1)
def approximate_in_wider_float(b: Builder, *operands: Value) -> Value:
    """The wider result's error all but vanishes in rounding it."""
    return b.fptrunc(b.shape.type, *b.again_at_goal(operands, op.G_FPEXT))


@lowering(*LOG_OF_TWO)
@within_ulps(2)
def split_off_power_of_two(b: Builder, x: Value) -> Value:
    """Only what is left after a whole power of two is scaled, so the error stays small."""
    form, log_of_two = format_of(x.type), LOG_OF_TWO[b.shape.opcode]
    log_of_base, limit = 2**PLACES / log_of_two, float(2 * form.bias)
    # Cody and Waite: the first part has so few digits that its multiples are exact.
    low = log_of_two % (1 << PLACES - (form.fraction_bits - form.exponent_bits))
    whole = b.frint(b.fmaxnum(b.fminnum(b.fmul(x, log_of_base), limit), -limit))
    rest = b.fsub(x, b.fmul(whole, (log_of_two - low) / 2**PLACES))
    rest = b.fsub(rest, b.fmul(whole, low / 2**PLACES))
    return b.fldexp(b.fexp2(b.fmul(rest, log_of_base)), b.fptosi(x.type.with_bits(32), whole))


@lowering(op.G_FLOG, op.G_FLOG10)
@within_ulps(2)
def scale_binary_logarithm(b: Builder, x: Value) -> Value:
    """Logarithms to two bases differ by a factor."""
    return b.fmul(b.flog2(x), math.log(2) if b.shape.opcode is op.G_FLOG else math.log10(2))


@lowering(op.G_FPOW)
@within_ulps(2048)
def power_by_logarithm(b: Builder, x: Value, y: Value) -> Value:
    """x ** y is 2 ** (y * log2(x)), with an error that grows with the result's exponent."""
    size = b.fabs(x)
    result = b.select(b.fcmp("oeq", size, 1.0), size, b.fexp2(b.fmul(y, b.flog2(size))))
    result = b.select(_is_odd(b, y), b.fcopysign(result, x), result)
    is_negative = b.and_(b.fcmp("olt", x, 0.0), b.fcmp("ogt", x, -math.inf))
    is_complex = b.and_(is_negative, b.fcmp("une", y, b.intrinsic_trunc(y)))
    return b.select(b.fcmp("oeq", y, 0.0), 1.0, b.select(is_complex, math.nan, result))


@lowering(op.G_FPOWI)
@within_ulps(128)
def power_of_magnitude(b: Builder, x: Value, power: Value) -> Value:
    """An odd power keeps the sign. The conversion may round the power, and so hide that."""
    result = b.fpow(b.fabs(x), b.sitofp(x.type, power))
    return b.select(b.resize(x.type.with_bits(1), power), b.fcopysign(result, x), result)


@narrowing(op.G_FROOTN)
@within_ulps(4)
def root_in_two_steps(b: Builder, x: Value, degree: Value) -> Value:
    """A root of a degree that fits has the right sign, and a power of it the right size."""
    limit, type = 1 << b.goal.bits - 2, x.type
    clamped = b.trunc(b.goal, b.smax(b.smin(degree, limit), -limit))
    clamped = b.or_(clamped, b.and_(b.trunc(b.goal, degree), 1))
    root = b.frootn(x, clamped)
    if type.bits == 16:  # a half cannot tell such degrees apart
        return root
    share = b.fmaxnum(b.fdiv(b.sitofp(type, clamped), b.sitofp(type, degree)), 2.0**-64)
    return b.fcopysign(b.fpow(b.fabs(root), share), root)


@lowering(op.G_FTAN)
@within_ulps(3)
def sine_over_cosine(b: Builder, x: Value) -> Value:
    """That is the tangent's definition."""
    return b.fdiv(b.fsin(x), b.fcos(x))


@lowering(op.G_FASIN, op.G_FACOS)
@within_ulps(3)
def angle_in_unit_circle(b: Builder, x: Value) -> Value:
    """The operand is one side of a right triangle whose hypotenuse is 1."""
    other = b.fsqrt(b.fmul(b.fsub(1.0, x), b.fadd(x, 1.0)))
    return b.fatan2(x, other) if b.shape.opcode is op.G_FASIN else b.fatan2(other, x)


@lowering(op.G_FATAN2)
@within_ulps(3)
def angle_by_quadrant(b: Builder, y: Value, x: Value) -> Value:
    """The slope gives the angle in the first quadrant, and the signs mirror it."""
    rise, run = b.fabs(y), b.fabs(x)
    # Two zeros have the slope 0, and two infinities the slope 1.
    slope = b.select(
        b.fcmp("oeq", rise, run), b.uitofp(x.type, b.fcmp("ogt", rise, 0.0)), b.fdiv(rise, run)
    )
    angle = b.fatan(slope)
    return b.fcopysign(b.select(b.is_negative(x), b.fsub(math.pi, angle), angle), y)


@lowering(op.G_FSINH, op.G_FCOSH)
@within_ulps(6)
def hyperbolic_by_halves(b: Builder, x: Value) -> Value:
    """Both follow from e ** (x / 2), which does not overflow before they do."""
    half = b.fmul(b.fabs(x), 0.5)
    grown, less_one = b.fexp(half), b.fexpm1(half)
    shrunk = b.fdiv(1.0, grown)
    twice_sinh = b.select(
        b.fcmp("olt", half, 1.0), b.fadd(less_one, b.fdiv(less_one, grown)), b.fsub(grown, shrunk)
    )
    if b.shape.opcode is op.G_FCOSH:
        return b.fadd(b.fmul(b.fmul(twice_sinh, 0.5), twice_sinh), 1.0)
    return b.fcopysign(b.fmul(twice_sinh, b.fmul(b.fadd(grown, shrunk), 0.5)), x)


@lowering(op.G_FTANH)
@within_ulps(3)
def tanh_by_exponential(b: Builder, x: Value) -> Value:
    """With t = e ** (-2 |x|) - 1, the magnitude is -t / (t + 2), and nothing overflows."""
    less_one = b.fexpm1(b.fmul(b.fabs(x), -2.0))
    return b.fcopysign(b.fdiv(less_one, b.fadd(less_one, 2.0)), x)
