"""Roots, exponentials and logarithms, from the machine's estimates.

Those instructions are right to one ulp, but treat subnormal floats as zero. So small operands are
scaled into the normal range first.
"""

from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.shapes import Shape
from mir.ir.types import s32, s64
from mir.ir.values import Value
from mir.rewrite.rewriter import within_ulps
from targets.amdgpu.calls import intrinsic
from targets.amdgpu.lowerings.integers import halves

LEAST_NORMAL = 2.0**-126
ZEROS_AND_INFINITY = 0x260  # as classes of G_IS_FPCLASS


def _scaled_if(b: Builder, condition: Value, x: Value, exponent: int) -> Value:
    return b.fldexp(x, b.select(condition, b.constant(s32, exponent), 0))


def correct_float_root(b: Builder, x: Value) -> Value:
    """The estimate or a neighbour is the rounded root, and exact residues tell which."""
    is_small = b.fcmp("olt", x, 2.0**-96)
    x = _scaled_if(b, is_small, x, 32)
    root = estimate = intrinsic(b, "sqrt", s32, x)
    if "afn" not in b.shape.flags:
        below, above = b.sub(estimate, 1), b.add(estimate, 1)
        root = b.select(b.fcmp("ole", b.fma(b.fneg(below), estimate, x), 0.0), below, root)
        root = b.select(b.fcmp("ogt", b.fma(b.fneg(above), estimate, x), 0.0), above, root)
        root = b.select(b.is_fpclass(x, ZEROS_AND_INFINITY), x, root)
    return _scaled_if(b, is_small, root, -16)


def refine_double_root(b: Builder, x: Value) -> Value:
    """Goldschmidt's iteration refines the root and half its reciprocal together."""
    is_small = b.fcmp("olt", x, 2.0**-767)
    x = _scaled_if(b, is_small, x, 256)
    reciprocal = intrinsic(b, "rsq", s64, x)
    root, half = b.fmul(x, reciprocal), b.fmul(reciprocal, 0.5)
    error = b.fma(b.fneg(half), root, 0.5)
    root, half = b.fma(root, error, root), b.fma(half, error, half)
    for _ in range(2):
        root = b.fma(b.fma(b.fneg(root), root, x), half, root)
    return b.select(b.is_fpclass(x, ZEROS_AND_INFINITY), x, _scaled_if(b, is_small, root, -128))


@within_ulps(1)
def scaled_reciprocal_root(b: Builder, x: Value) -> Value:
    """Scaling the operand by 2^24 scales the result by 2^-12."""
    is_small = b.fcmp("olt", x, LEAST_NORMAL)
    return _scaled_if(b, is_small, intrinsic(b, "rsq", s32, _scaled_if(b, is_small, x, 24)), 12)


@within_ulps(1)
def scaled_exponential(b: Builder, x: Value) -> Value:
    """Adding 64 to the operand scales the result by 2^64."""
    is_small = b.fcmp("olt", x, -126.0)
    raised = b.fadd(x, b.select(is_small, b.constant(s32, 64.0), 0))
    return _scaled_if(b, is_small, intrinsic(b, "exp2", s32, raised), -64)


@within_ulps(1)
def scaled_logarithm(b: Builder, x: Value) -> Value:
    """Scaling the operand by 2^32 adds 32 to the result."""
    is_small = b.fcmp("olt", x, LEAST_NORMAL)
    logarithm = intrinsic(b, "log", s32, _scaled_if(b, is_small, x, 32))
    return b.fsub(logarithm, b.select(is_small, b.constant(s32, 32.0), 0))


def split_float(b: Builder, x: Value) -> list[Value]:
    """The machine has one instruction for each part."""
    return [intrinsic(b, "frexp.mant", x.type, x), intrinsic(b, "frexp.exp", s32, x)]


def makes_double_of_pair(shape: Shape) -> bool:
    return shape.types == (s64, s64) and shape.opcode in (op.G_SITOFP, op.G_UITOFP)


def convert_each_word(b: Builder, x: Value) -> Value:
    """Each word converts exactly, so only their sum is rounded."""
    low, high = halves(b, x)
    return b.fma(b.apply(b.shape.opcode, s64, high), 2.0**32, b.uitofp(s64, low))
