"""The integer functions, with those of the extended bit operations and of packed dot products."""

from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.types import Type, s8, s32, vector
from mir.ir.values import Value
from mir.text.builtins.opencl.family import Family, Overload

PACKED_DOTS = [f"4x8packed_{signs}" for signs in ("uu_uint", "ss_int", "us_int", "su_int")]

family = Family()
family.opcodes(
    "I",
    {"clz": op.G_CTLZ, "ctz": op.G_CTTZ, "popcount": op.G_CTPOP, "bit_reverse": op.G_BITREVERSE},
)
family.opcodes(
    "II",
    {
        "abs_diff": (op.G_ABDS, op.G_ABDU),
        "add_sat": (op.G_SADDSAT, op.G_UADDSAT),
        "sub_sat": (op.G_SSUBSAT, op.G_USUBSAT),
        "mul_hi": (op.G_SMULH, op.G_UMULH),
        "mul24": op.G_MUL,  # it is defined only where the operands fit in 24 bits
        "rotate": op.G_ROTL,
    },
)


def extend(b: Builder, type: Type, x: Value, is_signed: bool) -> Value:
    return b.resize(type, x, op.G_SEXT if is_signed else op.G_ZEXT)


@family.of("I", "abs")
def magnitude(b: Builder, call: Overload, x: Value) -> Value:
    """The result is unsigned, so the least value's bits are its magnitude."""
    return b.abs(x) if call.is_signed() else x


@family.of("II", "hadd", "rhadd")
def average(b: Builder, call: Overload, x: Value, y: Value) -> Value:
    """The bits that both have, and half of the others, never overflow."""
    half = call.pick(b.ashr, b.lshr)(b.xor(x, y), 1)
    return b.add(b.and_(x, y), half) if call.function == "hadd" else b.sub(b.or_(x, y), half)


@family.of("III", "mad24")
def multiply_add(b: Builder, call: Overload, x: Value, y: Value, z: Value) -> Value:
    return b.add(b.mul(x, y), z)


@family.of("III", "mad_hi")
def multiply_high_add(b: Builder, call: Overload, x: Value, y: Value, z: Value) -> Value:
    return b.add(call.pick(b.smulh, b.umulh)(x, y), z)


@family.of("III", "mad_sat")
def multiply_add_clamped(b: Builder, call: Overload, x: Value, y: Value, z: Value) -> Value:
    """The exact result is a high and a low half. It fits if the high one only extends the low."""
    low, sign = b.add(b.mul(x, y), z), x.type.element.bits - 1
    carry = b.zext(x.type, b.icmp("ult", low, z))
    if not call.is_signed():
        return b.select(b.icmp("eq", b.or_(b.umulh(x, y), carry), 0), low, -1)
    high = b.add(b.add(b.smulh(x, y), carry), b.ashr(z, sign))
    limit = b.xor(b.ashr(high, sign), (1 << sign) - 1)
    return b.select(b.icmp("eq", high, b.ashr(low, sign)), low, limit)


@family.of("II", "upsample")
def join_halves(b: Builder, call: Overload, high: Value, low: Value) -> Value:
    bits = high.type.element.bits
    wide = high.type.with_bits(2 * bits)
    return b.or_(b.shl(b.zext(wide, high), bits), b.zext(wide, low))


def _shift_up(b: Builder, x: Value, count: Value) -> Value:
    """Unlike G_SHL, this takes the whole width as a count."""
    return b.select(b.icmp("ult", count, x.type.element.bits), b.shl(x, count), 0)


def _like(b: Builder, x: Value, *counts: Value) -> list[Value]:
    return [b.resize(x.type, count) for count in counts]


@family.of("IIJJ", "bitfield_insert")
def insert_field(b: Builder, call: Overload, base: Value, field: Value, *place: Value) -> Value:
    offset, count = _like(b, base, *place)
    mask = _shift_up(b, b.not_(_shift_up(b, b.all_ones(base.type), count)), offset)
    return b.or_(b.and_(base, b.not_(mask)), b.and_(_shift_up(b, field, offset), mask))


@family.of("IJJ", "bitfield_extract_signed", "bitfield_extract_unsigned")
def extract_field(b: Builder, call: Overload, base: Value, *place: Value) -> Value:
    offset, count = _like(b, base, *place)
    spare = b.sub(base.type.element.bits, count)
    shift_down = b.lshr if call.function.endswith("unsigned") else b.ashr
    field = shift_down(b.shl(base, b.sub(spare, offset)), spare)
    return b.select(b.icmp("eq", count, 0), 0, field)


@family.of("II", *(f"dot_{name}" for name in PACKED_DOTS))
@family.of("IIi", "dot_acc_sat", *(f"dot_acc_sat_{name}" for name in PACKED_DOTS))
def integer_dot(
    b: Builder, call: Overload, x: Value, y: Value, start: Value | None = None
) -> Value:
    """Four products of bytes cannot overflow 32 bits; only adding the start can."""
    if packing := call.function.partition("4x8packed_")[2]:
        signs = [letter == "s" for letter in packing[:2]]
        x, y = (b.bitcast(vector(4, s8), each) for each in (x, y))
    else:
        signs = [call.is_signed(0), call.is_signed(1)]
    if x.type is not vector(4, s8):
        raise call.mismatch("needs four bytes in each factor")
    wide = vector(4, s32)
    total = b.vecreduce_add(s32, b.mul(extend(b, wide, x, signs[0]), extend(b, wide, y, signs[1])))
    return total if start is None else (b.saddsat if any(signs) else b.uaddsat)(total, start)
