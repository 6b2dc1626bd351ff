"""Arithmetic: an LLVM instruction where DXIL allows one, and else an operation."""

import math

from mir.ir import opcodes as op
from mir.ir.types import FLOAT, f64, i32, i64
from mir.ir.values import Value, bits_to_float
from targets.dxil.instructions import SAME_AS, i1
from targets.dxil.select.builder import DxilBuilder, selector

INSTRUCTIONS = {opcode: name for name, opcode in SAME_AS.items()} | {op.G_ANYEXT: "zext"}
del INSTRUCTIONS[op.G_BITCAST]
FOR_ALL_WIDTHS = {
    op.G_FABS: "FAbs",
    op.G_FSATURATE: "Saturate",
    op.G_FMINNUM: "FMin",
    op.G_FMAXNUM: "FMax",
    op.G_SMIN: "IMin",
    op.G_SMAX: "IMax",
    op.G_UMIN: "UMin",
    op.G_UMAX: "UMax",
    op.G_MAD: "IMad",
    op.G_BITREVERSE: "Bfrev",
    op.G_CTPOP: "Countbits",
    op.G_CTLZ_ZERO_UNDEF: "FirstbitHi",
    op.G_CTTZ_ZERO_UNDEF: "FirstbitLo",
}
FOR_SHORT_FLOATS = {
    op.G_FSQRT: "Sqrt",
    op.G_FFRACT: "Frc",
    **{opcode: f"Dot{lanes}" for lanes, opcode in op.DOTS.items()},
    op.G_FRINT: "Round_ne",
    op.G_FFLOOR: "Round_ni",
    op.G_FCEIL: "Round_pi",
    op.G_INTRINSIC_TRUNC: "Round_z",
}
APPROXIMATIONS = {
    op.G_FSIN: "Sin",
    op.G_FCOS: "Cos",
    op.G_FTAN: "Tan",
    op.G_FASIN: "Asin",
    op.G_FACOS: "Acos",
    op.G_FATAN: "Atan",
    op.G_FSINH: "Hsin",
    op.G_FCOSH: "Hcos",
    op.G_FTANH: "Htan",
    op.G_FEXP2: "Exp",
    op.G_FLOG2: "Log",
    op.G_FRSQRT: "Rsqrt",
}
BIT_SEARCHES = {
    op.G_FIRST_BIT_LOW: "FirstbitLo",
    op.G_FIRST_BIT_HIGH: "FirstbitHi",
    op.G_FIRST_BIT_SIGNED: "FirstbitSHi",
}
PACKED_DOTS = {
    op.G_SDOT4_ADD: "Dot4AddI8Packed",
    op.G_UDOT4_ADD: "Dot4AddU8Packed",
    op.G_FDOT2_ADD: "Dot2AddHalf",
}
ONE_OPERATION = FOR_ALL_WIDTHS | FOR_SHORT_FLOATS | APPROXIMATIONS | BIT_SEARCHES | PACKED_DOTS
FIRST_BITS = {op.G_CTLZ: "FirstbitHi", op.G_CTTZ: "FirstbitLo"}
FLOAT_CLASSES = {0x003: "IsNaN", 0x204: "IsInf", 0x1F8: "IsFinite", 0x108: "IsNormal"}  # by mask


@selector.rule(op.G_FCMP, when=lambda shape: shape.predicate in ("true", "false"))
def known_comparison(b: DxilBuilder, x: Value, y: Value) -> Value:
    """The operands do not matter."""
    return b.constant(i1, b.shape.predicate == "true")


@selector.rule(*INSTRUCTIONS)
def same_instruction(b: DxilBuilder, *operands: Value) -> Value:
    """LLVM has this instruction, with its predicate and operands in the same order."""
    shape = b.shape
    type = shape.type if shape.results else None
    return b.instruction(INSTRUCTIONS[shape.opcode], type, *shape.attributes, *operands)


@selector.rule(op.G_FLOG2, op.G_FASIN, op.G_FACOS)
def avoid_infinite_constant(b: DxilBuilder, x: Value) -> Value:
    """The validator rejects these calls on a constant infinity."""
    if x.integer is None or not math.isinf(value := bits_to_float(x.integer, x.type.bits)):
        return one_operation(b, x)
    return b.constant(x.type, value if value > 0 and b.shape.opcode is op.G_FLOG2 else math.nan)


@selector.rule(*ONE_OPERATION)
def one_operation(b: DxilBuilder, *operands: Value) -> Value:
    """DXIL has this operation."""
    return b.operation(ONE_OPERATION[b.shape.opcode], operands[0].type, *operands)


@selector.rule(*FIRST_BITS)
def count_to_first_bit(b: DxilBuilder, x: Value) -> Value:
    """Where no bit is set the operation gives -1, which is above any width."""
    found = b.operation(FIRST_BITS[b.shape.opcode], x.type, x)
    return b.operation("UMin", i32, found, x.type.bits)


@selector.rule(op.G_FMA)
def multiply_and_add(b: DxilBuilder, x: Value, y: Value, z: Value) -> Value:
    """Below doubles, the legalizer leaves only those that need not be fused."""
    return b.operation("Fma" if x.type is f64 else "FMad", x.type, x, y, z)


@selector.rule(op.G_FNEG)
def subtract_from_minus_zero(b: DxilBuilder, x: Value) -> Value:
    """This is negation for all but NaN."""
    return b.instruction("fsub", x.type, b.constant(x.type, -0.0), x)


@selector.rule(op.G_IS_FPCLASS)
def test_special_float(b: DxilBuilder, x: Value) -> Value:
    """Four of the masks have an operation."""
    return b.operation(FLOAT_CLASSES[b.shape.attributes[0]], x.type, x)


@selector.rule(op.G_UNPACK_LOW_HALF)
def widen_low_half(b: DxilBuilder, x: Value) -> Value:
    """This needs no 16-bit type."""
    return b.operation("LegacyF16ToF32", None, x)


@selector.rule(op.G_MERGE_VALUES)
def join_words(b: DxilBuilder, low: Value, high: Value) -> Value:
    """A double is made directly, so that it needs no 64-bit integers."""
    if b.shape.type.bank == FLOAT:
        return b.operation("MakeDouble", f64, low, high)
    low, high = (b.instruction("zext", i64, word) for word in (low, high))
    return b.instruction("or", i64, low, b.with_number("shl", high, i32.bits))


@selector.rule(op.G_UNMERGE_VALUES)
def split_into_words(b: DxilBuilder, x: Value) -> list[Value]:
    """A double is split directly, so that it needs no 64-bit integers."""
    if x.type.bank == FLOAT:
        words = b.operation("SplitDouble", f64, x)
        return [b.member(words, 0), b.member(words, 1)]
    return [b.as_word(x), b.as_word(b.with_number("lshr", x, i32.bits))]


@selector.rule(op.COPY, op.G_BITCAST, op.G_FREEZE)
def reinterpret(b: DxilBuilder, x: Value) -> Value:
    """A copy to another bank keeps the bits. A register holds one value, and undef becomes zero."""
    return x if x.type is b.shape.type else b.instruction("bitcast", b.shape.type, x)
