"""Arithmetic that a shader spells in its own way, mostly through GLSL.std.450."""

import math

from mir.ir import opcodes as op
from mir.ir.types import struct
from mir.ir.values import Value
from targets.spirv.select.arithmetic import one_instruction
from targets.spirv.select.builder import booleans
from targets.spirv.vulkan.select.builder import ShaderBuilder, selector

EXACT = {
    op.G_FABS: "FAbs",
    op.G_FFLOOR: "Floor",
    op.G_FCEIL: "Ceil",
    op.G_FRINT: "RoundEven",
    op.G_INTRINSIC_TRUNC: "Trunc",
    op.G_FMINNUM: "NMin",
    op.G_FMAXNUM: "NMax",
    op.G_FMA: "Fma",
    op.G_ABS: "SAbs",
    op.G_UMIN: "UMin",
    op.G_UMAX: "UMax",
    op.G_SMIN: "SMin",
    op.G_SMAX: "SMax",
    op.G_CTTZ_ZERO_UNDEF: "FindILsb",
}
APPROXIMATIONS = {
    op.G_FEXP: "Exp",
    op.G_FEXP2: "Exp2",
    op.G_FLOG: "Log",
    op.G_FLOG2: "Log2",
    op.G_FPOWR: "Pow",
    op.G_FRSQRT: "InverseSqrt",
    op.G_FSIN: "Sin",
    op.G_FCOS: "Cos",
    op.G_FTAN: "Tan",
}
LIBRARY = EXACT | APPROXIMATIONS
WIDE_PRODUCTS = {op.G_UMULH: "OpUMulExtended", op.G_SMULH: "OpSMulExtended"}


@selector.rule(*LIBRARY)
def glsl_function(b: ShaderBuilder, *operands: Value) -> Value:
    """GLSL.std.450 has this operation."""
    return b.glsl(LIBRARY[b.shape.opcode], b.shape.type, *operands)


@selector.rule(op.G_FADD, op.G_FSUB, op.G_FMUL, op.G_FDIV)
def forbid_contraction(b: ShaderBuilder, x: Value, y: Value) -> Value:
    """A driver fuses and reorders whatever is not marked."""
    result = one_instruction(b, x, y)
    if not b.shape.flags >= {"contract", "reassoc"}:
        b.OpDecorate(result, "NoContraction")
    return result


@selector.rule(op.G_FSQRT)
def guard_square_root(b: ShaderBuilder, x: Value) -> Value:
    """GLSL leaves the root of a negative number undefined."""
    root = b.glsl("Sqrt", x.type, x)
    if "nnan" in b.shape.flags:
        return root
    is_negative = b.OpFOrdLessThan(booleans(x.type), x, b.constant(x.type, 0))
    return b.OpSelect(x.type, is_negative, b.constant(x.type, math.nan), root)


@selector.rule(op.G_FCMP, when=lambda shape: shape.predicate in ("ord", "uno"))
def test_for_nan(b: ShaderBuilder, x: Value, y: Value) -> Value:
    """OpOrdered and OpUnordered are for OpenCL alone."""
    type = b.shape.type
    either = b.OpLogicalOr(type, b.OpIsNan(type, x), b.OpIsNan(type, y))
    return either if b.shape.predicate == "uno" else b.OpLogicalNot(type, either)


@selector.rule(*WIDE_PRODUCTS)
def high_half_of_product(b: ShaderBuilder, x: Value, y: Value) -> Value:
    """The extended product is a struct of its two halves."""
    halves = b.instruction(WIDE_PRODUCTS[b.shape.opcode], struct(x.type, x.type), x, y)
    return b.OpCompositeExtract(x.type, halves, 1)


@selector.rule(op.G_CTLZ, op.G_CTLZ_ZERO_UNDEF)
def count_down_from_highest_bit(b: ShaderBuilder, x: Value) -> Value:
    """FindUMsb numbers the highest one, and gives -1 if there is none."""
    return b.OpISub(x.type, b.constant(x.type, 31), b.glsl("FindUMsb", x.type, x))


@selector.rule(op.G_BITREVERSE)
def reverse_word(b: ShaderBuilder, x: Value) -> Value:
    """Shaders have this instruction, for words."""
    return b.OpBitReverse(x.type, x)
