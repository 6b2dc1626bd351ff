"""Changes of width, and the operations that are simply done at another width."""

from collections.abc import Sequence

from mir.ir import opcodes as op
from mir.ir.opcode import Opcode
from mir.ir.types import Type, s1
from mir.ir.values import Value
from mir.passes.legalize.builder import LegalizingBuilder as Builder
from mir.passes.legalize.registry import (
    all_scalars,
    lowering,
    narrowing,
    on_parts,
    widening,
)

SHIFTS = (op.G_SHL, op.G_LSHR, op.G_ASHR)
EXTENSIONS = (op.G_ANYEXT, op.G_ZEXT, op.G_SEXT)
BITWISE = (op.G_AND, op.G_OR, op.G_XOR)
LANE_INDEXING = (op.G_EXTRACT_VECTOR_ELT, op.G_INSERT_VECTOR_ELT)
COPIES = (op.G_MEMCPY, op.G_MEMMOVE)


def at_goal(b: Builder, operands: Sequence[Value], extend: Opcode) -> list[Value]:
    """The same operation at the goal's width, with its results brought back."""
    results = b.again_at_goal(operands, extend)
    return [b.resize(type, x, extend) for type, x in zip(b.shape.results, results, strict=True)]


@widening(op.G_ADD, op.G_SUB, op.G_MUL, *BITWISE, op.G_SHL, op.G_SEXT_INREG)
@widening(op.G_SELECT, op.G_FREEZE, letters="T")
def widen_with_any_bits(b: Builder, *operands: Value) -> list[Value]:
    """The low bits of the result depend only on the low bits of the operands."""
    return at_goal(b, operands, op.G_ANYEXT)


@widening(op.G_UDIV, op.G_UREM, op.G_UDIVREM, op.G_UMIN, op.G_UMAX, op.G_ABDU, op.G_USUBSAT)
@widening(op.G_LSHR, op.G_UITOFP, op.G_FPTOUI, op.G_PTRTOINT, op.G_INTTOPTR)
@widening(*SHIFTS, op.G_MEMSET, letters="Jj")
@widening(*LANE_INDEXING, *COPIES, letters="i")
@widening(op.G_ICMP, letters="N", when=lambda shape: shape.predicate[0] != "s")
def widen_with_zeros(b: Builder, *operands: Value) -> list[Value]:
    """Zero extension keeps an unsigned value."""
    return at_goal(b, operands, op.G_ZEXT)


@widening(op.G_SDIV, op.G_SREM, op.G_SDIVREM, op.G_SMIN, op.G_SMAX, op.G_ABDS, op.G_ABS)
@widening(op.G_ASHR, op.G_SITOFP, op.G_FPTOSI, op.G_FLDEXP, op.G_FPOWI, op.G_FROOTN)
@widening(op.G_FFREXP, op.G_FILOGB, op.G_FREMQUO)
@widening(op.G_PTR_ADD, op.G_PTR_INDEX, op.G_ICMP, letters="IiN")
def widen_with_signs(b: Builder, *operands: Value) -> list[Value]:
    """Sign extension keeps a signed value."""
    return at_goal(b, operands, op.G_SEXT)


@narrowing(*SHIFTS, op.G_MEMSET, letters="Jj")
@narrowing(*LANE_INDEXING, *COPIES, letters="i")
def drop_high_bits_of_count(b: Builder, *operands: Value) -> list[Value]:
    """An amount, an index or a length that needs its high bits is out of range."""
    return at_goal(b, operands, op.G_ZEXT)


@narrowing(op.G_FFREXP, op.G_FILOGB, op.G_FREMQUO)
def extend_small_result(b: Builder, *operands: Value) -> list[Value]:
    """The integer that these give fits 32 bits."""
    return at_goal(b, operands, op.G_SEXT)


@on_parts(op.G_TRUNC, *EXTENSIONS, when=all_scalars)
def resize_parts(b: Builder, x: Value) -> Value:
    """The parts stay, but the top one's spare bits need filling, and so do any new ones."""
    type, opcode = b.shape.type, b.shape.opcode
    extend = op.G_ANYEXT if opcode is op.G_TRUNC else opcode
    part = b.support.parts(type)[0]
    if opcode is op.G_TRUNC:
        return b.from_parts(
            type, [b.resize(part, each) for each in b.parts(x)[: _count(type, part)]]
        )
    return _extend_limbs(b, b.limbs(x, part, extend))


def _count(type: Type, limb: Type) -> int:
    return -(-type.bits // limb.bits)


def _extend_limbs(b: Builder, limbs: list[Value]) -> Value:
    type, limb = b.shape.type, limbs[0].type
    missing = _count(type, limb) - len(limbs)
    if missing and b.shape.opcode is op.G_SEXT:
        limbs += [b.sign_mask(limbs[-1])] * missing
    return b.from_limbs(type, limbs)


@narrowing(*EXTENSIONS)
def extend_limbs(b: Builder, x: Value) -> Value:
    """The new limbs are zeros, or copies of the sign."""
    return _extend_limbs(b, b.limbs(x, b.goal, b.shape.opcode))


@narrowing(op.G_TRUNC, letters="J")
def keep_low_limbs(b: Builder, x: Value) -> Value:
    """Truncation drops the high limbs."""
    return b.from_limbs(b.shape.type, b.limbs(x, b.goal))


@lowering(*EXTENSIONS, when=lambda shape: shape.operands[0].element is s1)
def choose_by_boolean(b: Builder, x: Value) -> Value:
    """True extends to 1, or with its sign to -1."""
    type = b.shape.type
    return b.select(x, b.constant(type, -1 if b.shape.opcode is op.G_SEXT else 1), 0)


@lowering(op.G_ZEXT, op.G_SEXT)
def extend_then_fill(b: Builder, x: Value) -> Value:
    """Any extension will do, if the new bits are overwritten."""
    return b.extend_in_place(b.anyext(b.shape.type, x), x.type.element.bits, b.shape.opcode)


@lowering(op.G_ANYEXT)
def extend_with_zeros(b: Builder, x: Value) -> Value:
    """Undefined bits may be zeros."""
    return b.zext(b.shape.type, x)


@lowering(op.G_TRUNC, when=lambda shape: shape.type.element is s1)
def compare_low_bit(b: Builder, x: Value) -> Value:
    """Truncating to one bit tests the lowest."""
    return b.icmp("ne", b.and_(x, 1), 0)


@narrowing(op.G_SEXT_INREG)
def sign_extend_limbs(b: Builder, x: Value) -> Value:
    """The limb with the sign is extended, and those above it are copies of the sign."""
    index, sign = divmod(b.shape.attributes[0] - 1, b.goal.bits)
    limbs = b.limbs(x, b.goal)
    top = b.extend_in_place(limbs[index], sign + 1, op.G_SEXT)
    return b.from_limbs(x.type, [*limbs[:index], top, *[b.sign_mask(top)] * len(limbs)])


@lowering(op.G_SEXT_INREG)
def shift_sign_up_and_back(b: Builder, x: Value) -> Value:
    """An arithmetic shift copies the sign on its way down."""
    spare = x.type.element.bits - b.shape.attributes[0]
    return b.ashr(b.shl(x, spare), spare)
