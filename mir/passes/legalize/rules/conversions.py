"""Conversions between integers and floats of any width, on their bits and correctly rounded."""

from mir.ir import opcodes as op
from mir.ir.values import Value
from mir.passes.legalize.builder import LegalizingBuilder as Builder
from mir.passes.legalize.formats import Format, format_of
from mir.passes.legalize.registry import (
    lowering,
)
from mir.passes.legalize.rules.arithmetic import apply_sign


def magnitude_of(b: Builder, x: Value) -> Value:
    """A float's bits without the sign. They are in the same order as the magnitudes."""
    return b.and_(x, format_of(x.type).sign - 1)


def normalized(b: Builder, magnitude: Value) -> tuple[Value, Value]:
    """A non-zero float's significand, with its leading one in place, and its biased exponent."""
    form = format_of(magnitude.type)
    shift = b.usubsat(b.ctlz(magnitude.type, magnitude), form.exponent_bits)  # 0 unless subnormal
    scaled = b.shl(magnitude, shift)
    significand = b.or_(b.and_(scaled, form.hidden_one - 1), form.hidden_one)
    return significand, b.sub(b.lshr(scaled, form.fraction_bits), shift)


def rounded(b: Builder, form: Format, significand: Value, leading: int, exponent: Value) -> Value:
    """The bits of the nearest float, ties to even, for a positive number.

    The significand's leading one is at bit `leading`, with a spare bit above it. The exponent is
    biased and has the significand's type.
    """
    below_normal = b.smax(b.sub(1, exponent), 0)
    shift = b.umin(b.add(below_normal, leading - form.fraction_bits), leading + 1)
    is_odd = b.and_(b.lshr(significand, shift), 1)
    almost_half = b.sub(b.shl(b.constant(shift.type, 1), b.sub(shift, 1)), 1)
    kept = b.lshr(b.add(b.add(significand, almost_half), is_odd), shift)
    # The leading one adds to the exponent, and so does a carry out of rounding.
    bits = b.add(b.shl(b.sub(b.smax(exponent, 1), 1), form.fraction_bits), kept)
    bits = b.select(b.icmp("sgt", exponent, 2 * form.bias), form.infinity, bits)
    return b.select(b.icmp("slt", exponent, -form.fraction_bits), 0, bits)


@lowering(op.G_SITOFP)
def convert_magnitude(b: Builder, x: Value) -> Value:
    """Rounding to the nearest treats both signs alike."""
    magnitude = b.uitofp(b.shape.type, b.abs(x))
    return b.select(b.is_negative(x), b.fneg(magnitude), magnitude)


@lowering(op.G_UITOFP)
def round_leading_bits(b: Builder, x: Value) -> Value:
    """Only the leading bits count, and whether any bit below them is set."""
    type, form = b.shape.type, format_of(b.shape.type)
    work = type.with_bits(max(form.bits, 32))
    leading = work.element.bits - 2
    x = b.resize(work, x) if x.type.bits < work.bits else x
    bits, zeros = x.type.element.bits, b.ctlz(work, x)
    on_top, dropped = b.shl(x, zeros), bits - 1 - leading
    is_inexact = b.icmp("ne", b.and_(on_top, (1 << dropped) - 1), 0)
    significand = b.or_(b.resize(work, b.lshr(on_top, dropped)), b.zext(work, is_inexact))
    result = rounded(b, form, significand, leading, b.sub(form.bias + bits - 1, zeros))
    return b.resize(type, b.select(b.icmp("eq", zeros, bits), 0, result))


@lowering(op.G_FPTOSI, op.G_FPTOUI)
def shift_significand(b: Builder, x: Value) -> Value:
    """The exponent says how far the significand is from being the integer."""
    type, form, magnitude = b.shape.type, format_of(x.type), magnitude_of(b, x)
    significand = b.or_(b.and_(x, form.hidden_one - 1), form.hidden_one)
    excess = b.sub(b.lshr(magnitude, form.fraction_bits), form.bias + form.fraction_bits)
    small = b.resize(type, b.lshr(significand, b.negate(excess)))
    whole = b.select(b.is_negative(excess), small, b.shl(b.resize(type, significand), excess))
    whole = b.select(b.icmp("ult", magnitude, form.power_of_two(0)), 0, whole)
    if b.shape.opcode is op.G_FPTOUI:
        return whole
    return apply_sign(b, whole, b.resize(type, b.is_negative(x), op.G_SEXT))


@lowering(op.G_FPTOSI_SAT, op.G_FPTOUI_SAT)
def convert_then_clamp(b: Builder, x: Value) -> Value:
    """The range ends at a power of two, which a float holds exactly or never reaches."""
    type, form, is_signed = b.shape.type, format_of(x.type), b.shape.opcode is op.G_FPTOSI_SAT
    bits = type.element.bits - is_signed
    limit = form.power_of_two(bits)
    result = b.fptosi(type, x) if is_signed else b.fptoui(type, x)
    result = b.select(b.fcmp("oge", x, limit), (1 << bits) - 1, result)
    if not is_signed:
        return b.select(b.fcmp("ule", x, 0.0), 0, result)
    result = b.select(b.fcmp("ole", x, form.sign | limit), -1 << bits, result)
    return b.select(b.fcmp("uno", x, x), 0, result)


@lowering(op.G_FPEXT, when=lambda shape: shape.type.bits == 4 * shape.operands[0].bits)
def extend_through_float(b: Builder, x: Value) -> Value:
    """Both steps are exact."""
    return b.fpext(b.shape.type, b.fpext(x.type.with_bits(32), x))


def _with_special_cases(b: Builder, x: Value, finite: Value) -> Value:
    """A converted float, from its magnitude where `x` is finite and not zero."""
    old, new, magnitude = format_of(x.type), format_of(finite.type), magnitude_of(b, x)
    result = b.select(b.icmp("eq", magnitude, 0), 0, finite)
    result = b.select(b.icmp("eq", magnitude, old.infinity), new.infinity, result)
    result = b.select(b.icmp("ugt", magnitude, old.infinity), new.quiet_nan, result)
    return b.select(b.is_negative(x), b.or_(result, new.sign), result)


@lowering(op.G_FPEXT)
def move_fields_apart(b: Builder, x: Value) -> Value:
    """Every number is normal in the wider format, with the same significand."""
    type, old, new = b.shape.type, format_of(x.type), format_of(b.shape.type)
    significand, exponent = normalized(b, magnitude_of(b, x))
    exponent = b.add(b.sext(type, exponent), new.bias - old.bias - 1)
    significand = b.shl(b.zext(type, significand), new.fraction_bits - old.fraction_bits)
    return _with_special_cases(b, x, b.add(b.shl(exponent, new.fraction_bits), significand))


@lowering(op.G_FPTRUNC)
def round_significand(b: Builder, x: Value) -> Value:
    """Rounding once, straight to the narrower format, avoids the error of two steps."""
    old, new = format_of(x.type), format_of(b.shape.type)
    # A subnormal operand is far too small to show, so it may pass for a normal one.
    significand = b.or_(b.and_(x, old.hidden_one - 1), old.hidden_one)
    exponent = b.add(b.lshr(magnitude_of(b, x), old.fraction_bits), new.bias - old.bias)
    finite = rounded(b, new, significand, old.fraction_bits, exponent)
    return _with_special_cases(b, x, b.trunc(b.shape.type, finite))
