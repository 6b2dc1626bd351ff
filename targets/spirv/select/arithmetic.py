"""Arithmetic and conversions. Most are one SPIR-V instruction, or one of the OpenCL library."""

from mir.ir import opcodes as op
from mir.ir.shapes import FAST_MATH_FLAGS
from mir.ir.values import Value
from targets.spirv.select.builder import SelectionBuilder, selector, shared

INSTRUCTIONS = {
    op.G_ADD: "OpIAdd",
    op.G_SUB: "OpISub",
    op.G_MUL: "OpIMul",
    op.G_UDIV: "OpUDiv",
    op.G_SDIV: "OpSDiv",
    op.G_UREM: "OpUMod",
    op.G_SREM: "OpSRem",
    op.G_AND: "OpBitwiseAnd",
    op.G_OR: "OpBitwiseOr",
    op.G_XOR: "OpBitwiseXor",
    op.G_CTPOP: "OpBitCount",
    op.G_TRUNC: "OpUConvert",
    op.G_ZEXT: "OpUConvert",
    op.G_ANYEXT: "OpUConvert",
    op.G_SEXT: "OpSConvert",
    op.G_FADD: "OpFAdd",
    op.G_FSUB: "OpFSub",
    op.G_FMUL: "OpFMul",
    op.G_FDIV: "OpFDiv",
    op.G_FREM: "OpFRem",
    op.G_FNEG: "OpFNegate",
    op.G_FPEXT: "OpFConvert",
    op.G_FPTRUNC: "OpFConvert",
    op.G_FPTOSI: "OpConvertFToS",
    op.G_FPTOUI: "OpConvertFToU",
    op.G_SITOFP: "OpConvertSToF",
    op.G_UITOFP: "OpConvertUToF",
}
SHIFTS = {
    op.G_SHL: "OpShiftLeftLogical",
    op.G_LSHR: "OpShiftRightLogical",
    op.G_ASHR: "OpShiftRightArithmetic",
}
FAST_MATH = {"nnan": "NotNaN", "ninf": "NotInf", "nsz": "NSZ", "arcp": "AllowRecip"}
TAKE_FAST_MATH = (op.G_FADD, op.G_FSUB, op.G_FMUL, op.G_FDIV, op.G_FREM)

# The rest is OpenCL's alone.
_FLOAT_FUNCTIONS = """sqrt exp exp2 exp10 log log2 log10 pow sin cos tan asin acos atan atan2
    sinh cosh tanh floor ceil rint ldexp copysign"""
LIBRARY = {
    **{getattr(op, f"G_F{name.upper()}"): name for name in _FLOAT_FUNCTIONS.split()},
    op.G_FABS: "fabs",
    op.G_FMA: "fma",
    op.G_FMINNUM: "fmin",
    op.G_FMAXNUM: "fmax",
    op.G_FPOWI: "pown",
    op.G_INTRINSIC_TRUNC: "trunc",
    op.G_INTRINSIC_ROUND: "round",
    op.G_ABS: "s_abs",
    op.G_UMIN: "u_min",
    op.G_UMAX: "u_max",
    op.G_SMIN: "s_min",
    op.G_SMAX: "s_max",
    op.G_UMULH: "u_mul_hi",
    op.G_SMULH: "s_mul_hi",
    op.G_UADDSAT: "u_add_sat",
    op.G_SADDSAT: "s_add_sat",
    op.G_USUBSAT: "u_sub_sat",
    op.G_SSUBSAT: "s_sub_sat",
    op.G_CTLZ: "clz",
    op.G_CTLZ_ZERO_UNDEF: "clz",
    op.G_CTTZ: "ctz",
    op.G_CTTZ_ZERO_UNDEF: "ctz",
    op.G_ROTL: "rotate",
}


@shared.rule(*INSTRUCTIONS, when=lambda shape: all(t.element.bits > 1 for t in shape.types))
def one_instruction(b: SelectionBuilder, *operands: Value) -> Value:
    """SPIR-V has this operation under another name."""
    return b.instruction(INSTRUCTIONS[b.shape.opcode], b.shape.type, *operands)


@selector.rule(*TAKE_FAST_MATH)
def allow_fast_math(b: SelectionBuilder, x: Value, y: Value) -> Value:
    """OpenCL's arithmetic is exact unless a decoration says otherwise."""
    result = one_instruction(b, x, y)
    allowed = [bit for flag, bit in FAST_MATH.items() if flag in b.shape.flags]
    if allowed:
        is_fast = b.shape.flags.issuperset(FAST_MATH_FLAGS)
        b.OpDecorate(result, "FPFastMathMode", "|".join(allowed + ["Fast"] * is_fast))
    return result


@shared.rule(*SHIFTS)
def shift(b: SelectionBuilder, x: Value, amount: Value) -> Value:
    """SPIR-V takes an amount of any width, but drivers built on LLVM only one of the value's."""
    if amount.type is not x.type and amount.integer is not None:
        amount = b.constant(x.type, amount.integer)
    return b.instruction(SHIFTS[b.shape.opcode], x.type, x, b.convert(x.type, amount))


@selector.rule(*LIBRARY)
def library_function(b: SelectionBuilder, *operands: Value) -> Value:
    """The OpenCL library has this operation."""
    return b.opencl(LIBRARY[b.shape.opcode], b.shape.type, *operands)
