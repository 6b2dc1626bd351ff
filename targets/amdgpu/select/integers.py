"""Integer arithmetic, logic and comparisons, on the scalar unit or on the vector unit."""

from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.opcode import Opcode
from mir.ir.shapes import Shape
from mir.ir.types import s32
from mir.ir.values import Value
from mir.rewrite.matched import Matched
from mir.rewrite.patterns import all_ones, any_of, integer, named, non_negative, once, variables
from targets.amdgpu.opcodes import SGPR, VGPR
from targets.amdgpu.select.builder import (
    CONDITION,
    LANES,
    S32,
    V32,
    SelectionBuilder,
    machine,
    pattern,
    selector,
    word_count,
)

# The scalar and the vector instruction that take the generic operands as they are.
ON_WORDS: dict[Opcode, tuple[str | None, str]] = {
    op.G_ADD: ("s_add_i32", "v_add_nc_u32"),
    op.G_PTR_ADD: ("s_add_i32", "v_add_nc_u32"),
    op.G_SUB: ("s_sub_i32", "v_sub_nc_u32"),
    op.G_MUL: ("s_mul_i32", "v_mul_lo_u32"),
    op.G_UMULH: ("s_mul_hi_u32", "v_mul_hi_u32"),
    op.G_SMULH: ("s_mul_hi_i32", "v_mul_hi_i32"),
    op.G_AND: ("s_and_b32", "v_and_b32"),
    op.G_OR: ("s_or_b32", "v_or_b32"),
    op.G_XOR: ("s_xor_b32", "v_xor_b32"),
    op.G_SMIN: ("s_min_i32", "v_min_i32"),
    op.G_SMAX: ("s_max_i32", "v_max_i32"),
    op.G_UMIN: ("s_min_u32", "v_min_u32"),
    op.G_UMAX: ("s_max_u32", "v_max_u32"),
    op.G_BITREVERSE: ("s_brev_b32", "v_bfrev_b32"),
    op.G_CTLZ_ZERO_UNDEF: ("s_clz_i32_u32", "v_clz_i32_u32"),
    op.G_CTTZ_ZERO_UNDEF: ("s_ctz_i32_b32", "v_ctz_i32_b32"),
    op.G_FSHR: (None, "v_alignbit_b32"),
}
SHIFTS = {op.G_SHL: "lshl{}_b", op.G_LSHR: "lshr{}_b", op.G_ASHR: "ashr{}_i"}
DEFINED_AT_ZERO = {op.G_CTLZ: op.G_CTLZ_ZERO_UNDEF, op.G_CTTZ: op.G_CTTZ_ZERO_UNDEF}
BYTES_REVERSED = 0x00010203  # as v_perm_b32 numbers them
# Three operands in one vector instruction, by the outer and the inner opcode.
FUSED = {
    (op.G_ADD, op.G_ADD): "v_add3_u32",
    (op.G_ADD, op.G_SHL): "v_lshl_add_u32",
    (op.G_ADD, op.G_XOR): "v_xad_u32",
    (op.G_OR, op.G_SHL): "v_lshl_or_b32",
    (op.G_OR, op.G_AND): "v_and_or_b32",
    (op.G_OR, op.G_OR): "v_or3_b32",
    (op.G_XOR, op.G_XOR): "v_xor3_b32",
}

x, y, z, c, d, inner, compare = variables("x y z c d inner compare")


def has_scalar_form(shape: Shape) -> bool:
    opcode = shape.opcode
    if opcode is op.G_ICMP:
        return shape.operands[0].plain is s32 or shape.predicate in ("eq", "ne")
    if opcode in ON_WORDS:
        return ON_WORDS[opcode][0] is not None
    return opcode in (*SHIFTS, *DEFINED_AT_ZERO, op.G_CTPOP, op.G_SEXT_INREG)


def _on_either_unit(b: SelectionBuilder, opcode: Opcode, *operands: Value | int) -> Value:
    """Masks are combined by the scalar unit."""
    return b.instruction(ON_WORDS[opcode][b.type.bank == VGPR] or "", b.type, *operands)


@selector.rule(*ON_WORDS, when=lambda shape: word_count(shape.type) == 1)
def same_operation(b: SelectionBuilder, *operands: Value) -> Value:
    """The machine has it for words."""
    return _on_either_unit(b, b.shape.opcode, *operands)


@selector.rule(op.G_ADD, op.G_PTR_ADD, op.G_SUB)
def carry_between_words(b: SelectionBuilder, x: Value, y: Value) -> Value:
    """The carry is in the condition code, or in a mask."""
    name = "sub" if b.shape.opcode is op.G_SUB else "add"
    lows, highs = zip(b.words(x), b.words(y), strict=True)
    if b.is_scalar:
        low, carry = b.several(f"s_{name}_u32", S32, CONDITION, *lows)
        high = b.instruction("s_subb_u32" if name == "sub" else "s_addc_u32", S32, *highs, carry)
    else:
        low, carry = b.several(f"v_{name}_co_u32", V32, LANES, *lows)
        high = b.instruction(f"v_{name}_co_ci_u32", V32, "null", *highs, carry)
    return b.join(b.type, [low, high])


@selector.rule(*SHIFTS)
def shift(b: SelectionBuilder, x: Value, amount: Value) -> Value:
    """The vector unit takes the amount first."""
    name = f"{SHIFTS[b.shape.opcode]}{b.type.bits}"
    if b.is_scalar:
        return b.instruction("s_" + name.format(""), b.type, x, amount)
    return b.instruction("v_" + name.format("rev"), b.type, amount, x)


def _field(b: SelectionBuilder, sign: str, x: Value, offset: int, width: int) -> Value:
    """The scalar unit takes offset and width in one operand."""
    if b.is_scalar:
        return b.instruction(f"s_bfe_{sign}32", b.type, x, offset | width << 16)
    return b.instruction(f"v_bfe_{sign}32", b.type, x, offset, width)


@selector.rule(op.G_SEXT_INREG)
def extract_signed_field(b: SelectionBuilder, x: Value) -> Value:
    """The low bits are a field at offset 0."""
    width = b.shape.attributes[0]
    return _field(b, "i", x, 0, width) if width < s32.bits else b.on(b.type.bank, x)


@selector.rule(*DEFINED_AT_ZERO)
def count_then_clamp(b: SelectionBuilder, x: Value) -> Value:
    """The machine counts -1 in a zero, which is the greatest unsigned number."""
    return _on_either_unit(b, op.G_UMIN, _on_either_unit(b, DEFINED_AT_ZERO[b.shape.opcode], x), 32)


@selector.rule(op.G_CTPOP)
def count_ones(b: SelectionBuilder, x: Value) -> Value:
    """The vector unit adds the count to another operand."""
    return b.s_bcnt1_i32_b32(b.type, x) if b.is_scalar else b.v_bcnt_u32_b32(b.type, x, 0)


@selector.rule(op.G_BSWAP)
def permute_bytes(b: SelectionBuilder, x: Value) -> Value:
    """Each byte of the last operand picks a byte."""
    return b.v_perm_b32(b.type, 0, x, BYTES_REVERSED)


def _comparison(shape: Shape, unequal: str) -> str:
    predicate, bits = shape.predicate, shape.operands[0].bits
    relation = unequal if predicate == "ne" else predicate[-2:]
    return f"cmp_{relation}_{'i' if predicate[0] == 's' else 'u'}{bits}"


def compare_scalars(b: SelectionBuilder, shape: Shape, x: Value, y: Value) -> Value:
    return b.instruction("s_" + _comparison(shape, "lg"), CONDITION, x, y)


@selector.rule(op.G_ICMP)
def compare_integers(b: SelectionBuilder, x: Value, y: Value) -> Value:
    """The scalar unit sets the condition code, and the vector unit a bit for each lane."""
    if b.is_scalar:
        return b.boolean(compare_scalars(b, b.shape, x, y))
    return b.instruction("v_" + _comparison(b.shape, "ne"), b.type, x, y)


@selector.rule(op.G_SELECT)
def select_each_word(b: SelectionBuilder, condition: Value, x: Value, y: Value) -> Value:
    """A vector select takes the value for false first. A mask is selected by logic."""
    if b.type is LANES:
        kept = b.s_and_b32(LANES, x, condition)
        return b.s_or_b32(LANES, kept, b.s_and_not1_b32(LANES, y, condition))
    pairs = list(zip(b.words(x), b.words(y), strict=True))
    if b.is_scalar:
        code = b.condition(condition)
        return b.join(b.type, [b.s_cselect_b32(S32, *pair, code) for pair in pairs])
    return b.join(b.type, [b.v_cndmask_b32(V32, no, yes, condition) for yes, no in pairs])


# Patterns


@pattern(op.G_SELECT(named(compare, op.G_ICMP(x, y))))
def select_by_condition_code(b: Builder, compare: Matched, operands: list[Value]) -> Value | None:
    """Comparing again is no longer than testing the boolean that the comparison gave."""
    if b.shape.type.bank != SGPR or word_count(b.shape.type) != 1:
        return None
    m = machine(b)
    code = compare_scalars(m, compare.shape, *compare.operands)
    return m.s_cselect_b32(m.type, *operands[1:], code)


@pattern(*(outer(once(named(inner, first(x, y))), z) for outer, first in FUSED))
def fuse_three_operands(b: Builder, inner: Matched, x: Value, y: Value, z: Value) -> Value | None:
    """The vector unit does both steps in one instruction."""
    if inner.type is not V32:
        return None
    return machine(b).instruction(FUSED[b.shape.opcode, inner.opcode], V32, x, y, z)


@pattern(op.G_AND(once(op.G_LSHR(x, integer(c))), integer(d)))
def extract_field(b: Builder, x: Value, c: Matched, d: Matched) -> Value | None:
    """A shift and a mask of low bits leave a field."""
    width = d.value.bit_length()
    if d.value & d.value + 1 or not 0 < width < 32 - c.value:
        return None
    return _field(machine(b), "u", x, c.value, width)


@pattern(op.G_MUL(non_negative(x), non_negative(y)))
def multiply_24_bits(b: Builder, x: Matched, y: Matched) -> Value | None:
    """Short factors multiply four times as fast."""
    if b.shape.type is not V32 or x.known.leading_zeros < 8 or y.known.leading_zeros < 8:
        return None
    return machine(b).v_mul_u32_u24(V32, x, y)


@pattern(any_of(op.G_AND, op.G_OR)(once(op.G_XOR(y, all_ones)), x))
def negate_second_operand(b: Builder, x: Value, y: Value) -> Value | None:
    """The scalar unit can invert an operand on the way."""
    if b.shape.type.bank == VGPR:
        return None
    name = "s_and_not1_b32" if b.shape.opcode is op.G_AND else "s_or_not1_b32"
    return machine(b).instruction(name, b.shape.type, x, y)
