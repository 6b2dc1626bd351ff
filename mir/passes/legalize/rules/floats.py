"""Floating-point operations in terms of simpler ones, or of their bits. All are exact."""

from functools import reduce
from itertools import groupby

from mir.ir import opcodes as op
from mir.ir.types import Type, s16
from mir.ir.values import Value
from mir.passes.legalize.builder import LegalizingBuilder as Builder
from mir.passes.legalize.formats import format_of
from mir.passes.legalize.registry import (
    lowering,
    narrowing,
    widening,
)
from mir.passes.legalize.rules.conversions import magnitude_of, normalized, rounded

ROUNDED_ONCE = (
    *(op.G_FADD, op.G_FSUB, op.G_FMUL, op.G_FDIV, op.G_FREM, op.G_FSQRT, op.G_FCANONICALIZE),
    *(op.G_FMINNUM, op.G_FMAXNUM, op.G_FCMP, op.G_FPTOSI, op.G_FPTOUI, op.G_FLDEXP),
    *(op.G_FFLOOR, op.G_FCEIL, op.G_FRINT, op.G_INTRINSIC_TRUNC, op.G_INTRINSIC_ROUND),
)
MINIMA = (op.G_FMINNUM, op.G_FMINIMUM, op.G_FMINIMUMNUM)
EXTREMA = (*MINIMA, op.G_FMAXNUM, op.G_FMAXIMUM, op.G_FMAXIMUMNUM)
UNORDERED = 8  # the bit in a predicate's number


@widening(*ROUNDED_ONCE, letters="F")
@widening(op.G_SITOFP, op.G_UITOFP, letters="F", when=lambda shape: shape.type.element is s16)
def compute_in_wider_float(b: Builder, *operands: Value) -> Value:
    """With over twice the digits in between, rounding twice gives what rounding once would."""
    (result,), type = b.again_at_goal(operands, op.G_FPEXT), b.shape.type
    return result if result.type is type else b.fptrunc(type, result)


@lowering(op.G_FMA, when=lambda shape: shape.type.element is s16)
def fuse_in_wider_float(b: Builder, *operands: Value) -> Value:
    """The wider product is exact, and a sum that is made odd when inexact can be rounded again."""
    type = b.shape.type
    x, y, addend = (b.fpext(type.with_bits(2 * type.element.bits), each) for each in operands)
    product = b.fmul(x, y)
    total = b.fadd(product, addend)
    seen = b.fsub(total, product)  # Knuth's two-sum finds what the rounding lost
    lost = b.fadd(b.fsub(product, b.fsub(total, seen)), b.fsub(addend, seen))
    truncated = b.add(total, b.sign_mask(b.xor(total, lost)))
    return b.fptrunc(type, b.select(b.fcmp("one", lost, 0.0), b.or_(truncated, 1), total))


@lowering(op.G_FMAD)
def multiply_then_add(b: Builder, x: Value, y: Value, addend: Value) -> Value:
    """It rounds after each step."""
    flags = b.shape.flags
    return b.fadd(b.fmul(x, y, flags=flags), addend, flags=flags)


@lowering(op.G_FSUB)
def add_the_negation(b: Builder, x: Value, y: Value) -> Value:
    """IEEE 754 defines subtraction so."""
    return b.fadd(x, b.fneg(y), flags=b.shape.flags)


@lowering(op.G_FCANONICALIZE)
def multiply_by_one(b: Builder, x: Value) -> Value:
    """Arithmetic quiets a NaN, and this changes nothing else."""
    return b.fmul(x, 1.0)


@lowering(op.G_FNEG)
def flip_sign_bit(b: Builder, x: Value) -> Value:
    """The sign is the top bit."""
    return b.xor(x, format_of(x.type).sign)


@lowering(op.G_FABS)
def clear_sign_bit(b: Builder, x: Value) -> Value:
    """The sign is the top bit."""
    return magnitude_of(b, x)


@lowering(op.G_FCOPYSIGN)
def copy_sign_bit(b: Builder, x: Value, y: Value) -> Value:
    """The sign is the top bit, whatever the width."""
    signs = y if y.type is x.type else b.resize(x.type, b.sign_mask(y), op.G_SEXT)
    return b.or_(magnitude_of(b, x), b.and_(signs, format_of(x.type).sign))


@lowering(*EXTREMA)
def compare_and_handle_nan(b: Builder, x: Value, y: Value) -> Value:
    """Equal operands differ at most in a zero's sign, which "or" keeps and "and" drops."""
    opcode = b.shape.opcode
    chosen = b.select(b.fcmp("olt" if opcode in MINIMA else "ogt", x, y), x, y)
    if opcode not in (op.G_FMINNUM, op.G_FMAXNUM):
        merged = b.or_(x, y) if opcode in MINIMA else b.and_(x, y)
        chosen = b.select(b.fcmp("oeq", x, y), merged, chosen)
    if opcode in (op.G_FMINIMUM, op.G_FMAXIMUM):
        return b.select(b.fcmp("uno", x, y), format_of(x.type).quiet_nan, chosen)
    return b.select(b.fcmp("uno", y, y), x, chosen)


@lowering(op.G_FCMP, when=lambda shape: shape.predicate not in ("oeq", "olt"))
def combine_simple_comparisons(b: Builder, x: Value, y: Value) -> Value:
    """Two floats are equal, greater, less or unordered, and a predicate accepts some of those."""
    number = op.FLOAT_PREDICATES.index(b.shape.predicate)
    if number & UNORDERED:
        return b.not_(b.fcmp(op.FLOAT_PREDICATES[~number], x, y))
    if b.shape.predicate == "ord":
        return b.and_(b.fcmp("oeq", x, x), b.fcmp("oeq", y, y))
    tests = (("oeq", x, y), ("olt", y, x), ("olt", x, y))
    accepted = [b.fcmp(*test) for bit, test in enumerate(tests) if number >> bit & 1]
    return reduce(b.or_, accepted) if accepted else b.constant(b.shape.type, 0)


@lowering(op.G_IS_FPCLASS)
def compare_bits_with_ranges(b: Builder, x: Value) -> Value:
    """Each class is a range of magnitudes, with one sign or, for NaNs, with either."""
    form, mask = format_of(x.type), b.shape.attributes[0]
    ends = (0, 1, form.hidden_one, form.infinity, form.infinity + 1, form.quiet_nan, form.sign)
    # The bits of LLVM's mask, for the positive and the negative numbers in each range.
    classes = ((6, 5), (7, 4), (8, 3), (9, 2), (0, 0), (1, 1))
    found: Value = b.constant(b.shape.type, 0)
    start = 0
    for signs, run in groupby((mask >> plus & 1, mask >> minus & 1) for plus, minus in classes):
        end = start + len(list(run))
        low, high, start = ends[start], ends[end], end
        if any(signs):
            tested = magnitude_of(b, x) if all(signs) else b.xor(x, form.sign * signs[1])
            found = b.or_(found, b.icmp("ult", b.sub(tested, low), high - low))
    return found


@lowering(op.G_INTRINSIC_TRUNC)
def clear_fraction_bits(b: Builder, x: Value) -> Value:
    """The exponent says how many bits of the significand are above the point."""
    form = format_of(x.type)
    exponent = b.sub(b.lshr(magnitude_of(b, x), form.fraction_bits), form.bias)
    below = b.lshr(b.constant(x.type, form.hidden_one - 1), b.umin(exponent, form.fraction_bits))
    return b.and_(x, b.select(b.is_negative(exponent), form.sign, b.not_(below)))


@lowering(op.G_FFLOOR, op.G_FCEIL)
def truncate_then_step(b: Builder, x: Value) -> Value:
    """Truncation is right, or else one short."""
    order, step = ("olt", -1.0) if b.shape.opcode is op.G_FFLOOR else ("ogt", 1.0)
    whole = b.intrinsic_trunc(x)
    return b.select(b.fcmp(order, x, whole), b.fadd(whole, step), whole)


@lowering(op.G_INTRINSIC_ROUND, op.G_FRINT)
def truncate_then_round(b: Builder, x: Value) -> Value:
    """What truncation drops is exact, and says whether to step away from zero."""
    whole = b.intrinsic_trunc(x)
    dropped = b.fabs(b.fsub(x, whole))
    steps = b.fcmp("oge", dropped, 0.5)
    if b.shape.opcode is op.G_FRINT:
        half = b.fmul(whole, 0.5)
        is_even = b.fcmp("oeq", half, b.intrinsic_trunc(half))
        steps = b.select(is_even, b.fcmp("ogt", dropped, 0.5), steps)
    return b.select(steps, b.fadd(whole, b.fcopysign(b.constant(x.type, 1.0), x)), whole)


@lowering(op.G_FMODF)
def subtract_integral_part(b: Builder, x: Value) -> list[Value]:
    """The difference is exact. An integer, or infinity, leaves a zero of its own sign."""
    whole = b.intrinsic_trunc(x)
    return [b.fcopysign(b.select(b.fcmp("oeq", x, whole), 0, b.fsub(x, whole)), x), whole]


def _is_ordinary(b: Builder, x: Value) -> Value:
    """Whether a float is finite and not zero."""
    return b.icmp("ult", b.sub(magnitude_of(b, x), 1), format_of(x.type).infinity - 1)


def _scaled(b: Builder, sign: Value, significand: Value, exponent: Value) -> Value:
    """The float nearest to what `normalized` describes, with another's sign."""
    form, spare = format_of(sign.type), 2
    bits = rounded(b, form, b.shl(significand, spare), form.fraction_bits + spare, exponent)
    return b.or_(bits, b.and_(sign, form.sign))


@lowering(op.G_FFREXP)
def replace_exponent(b: Builder, x: Value) -> list[Value]:
    """The fraction is the significand with the exponent of one half."""
    form, is_ordinary = format_of(x.type), _is_ordinary(b, x)
    significand, exponent = normalized(b, magnitude_of(b, x))
    fraction = b.or_(b.add(significand, form.power_of_two(-2)), b.and_(x, form.sign))
    power = b.select(is_ordinary, b.sub(exponent, form.bias - 1), 0)
    return [b.select(is_ordinary, fraction, x), b.resize(b.shape.results[1], power, op.G_SEXT)]


def _clamped(b: Builder, x: Value, type: Type) -> Value:
    """A signed integer as another type, kept within a quarter of that type's range."""
    if x.type.bits >= type.bits:
        limit = 1 << type.element.bits - 3
        x = b.smax(b.smin(x, limit), -limit)
    return b.resize(type, x, op.G_SEXT)


@narrowing(op.G_FLDEXP)
def clamp_exponent(b: Builder, x: Value, power: Value) -> list[Value]:
    """With so large a power, the result has long overflowed or vanished."""
    return b.again(x, _clamped(b, power, b.goal))


@lowering(op.G_FLDEXP)
def add_to_exponent(b: Builder, x: Value, power: Value) -> Value:
    """Scaling changes only the exponent, unless the result is out of the normal range."""
    significand, exponent = normalized(b, magnitude_of(b, x))
    scaled = _scaled(b, x, significand, b.add(exponent, _clamped(b, power, x.type)))
    return b.select(_is_ordinary(b, x), scaled, x)
