"""Exponents, geometry and stored halves, for targets without OpenCL's library."""

import math

from mir.ir import ieee
from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.types import s32
from mir.ir.values import Value
from mir.passes.legalize.registry import lowering
from mir.rewrite.rewriter import within_ulps


def _is_infinite(b: Builder, x: Value) -> Value:
    return b.fcmp("oeq", b.fabs(x), math.inf)


def _is_ordinary(b: Builder, x: Value) -> Value:
    """Neither zero, infinite nor NaN."""
    return b.and_(b.fcmp("one", x, 0.0), b.fcmp("olt", b.fabs(x), math.inf))


def _split(b: Builder, x: Value) -> list[Value]:
    """A fraction and a power of two."""
    return b.ffrexp(x.type, x.type.with_element(s32), x)


@lowering(op.G_FLOGB)
def exponent_as_float(b: Builder, x: Value) -> Value:
    """G_FFREXP's fraction is below 1, so its exponent is one more."""
    special = b.select(b.fcmp("oeq", x, 0.0), -math.inf, b.fabs(x))
    return b.select(_is_ordinary(b, x), b.sitofp(x.type, b.sub(_split(b, x)[1], 1)), special)


@lowering(op.G_FILOGB)
def exponent_as_integer(b: Builder, x: Value) -> Value:
    """G_FFREXP's fraction is below 1, so its exponent is one more."""
    exponent = b.sub(_split(b, x)[1], 1)
    special = b.select(b.fcmp("oeq", x, 0.0), ~op.INT_MAX, b.constant(exponent.type, op.INT_MAX))
    return b.resize(b.shape.type, b.select(_is_ordinary(b, x), exponent, special), op.G_SEXT)


@lowering(op.G_FNEXTAFTER)
def step_the_bits(b: Builder, x: Value, y: Value) -> Value:
    """A float's bits, as an integer, count the steps from zero."""
    inward = b.xor(b.fcmp("olt", x, y), b.fcmp("ogt", x, 0.0))
    stepped = b.select(inward, b.sub(x, 1), b.add(x, 1))
    moved = b.select(b.fcmp("oeq", x, 0.0), b.fcopysign(b.constant(x.type, 1), y), stepped)
    nan = ieee.quiet_nan(x.type.element.bits)
    return b.select(b.fcmp("one", x, y), moved, b.select(b.fcmp("oeq", x, y), y, nan))


def _sum_of_products(b: Builder, xs: list[Value], ys: list[Value]) -> Value:
    total = b.fmul(xs[0], ys[0])
    for x, y in zip(xs[1:], ys[1:], strict=True):
        total = b.fma(x, y, total, flags=["contract"])  # the target need not fuse it
    return total


@lowering(op.G_FDOT)
def dot_in_order(b: Builder, x: Value, y: Value) -> Value:
    """Any order will do."""
    return _sum_of_products(b, b.lanes(x), b.lanes(y))


def _scaled(b: Builder, values: list[Value]) -> tuple[list[Value], Value, Value]:
    """The values over a power of two that brings the largest near 1; their length; the exponent."""
    largest = b.fabs(values[0])
    for x in values[1:]:
        largest = b.fmaxnum(largest, b.fabs(x))
    exponent = b.select(_is_ordinary(b, largest), _split(b, largest)[1], 0)
    scaled = [b.fldexp(x, b.sub(0, exponent)) for x in values]
    return scaled, b.fsqrt(_sum_of_products(b, scaled, scaled)), exponent


@lowering(op.G_FLENGTH)
@within_ulps(4)
def length_by_scaling(b: Builder, x: Value) -> Value:
    """Scaled squares cannot overflow."""
    _, length, exponent = _scaled(b, b.lanes(x))
    return b.fldexp(length, exponent)


@lowering(op.G_FNORMALIZE)
@within_ulps(4)
def normalize_by_scaling(b: Builder, x: Value) -> Value:
    """Scaling keeps the direction. Beside an infinite lane, a finite one counts as zero."""
    is_infinite = _is_infinite(b, x)
    has_infinite = (
        b.vecreduce_or(is_infinite.type.element, is_infinite) if x.type.is_vector else is_infinite
    )
    limit = b.select(is_infinite, b.fcopysign(b.constant(x.type, 1.0), x), b.fmul(x, 0.0))
    lanes, length, _ = _scaled(b, b.lanes(b.select(has_infinite, limit, x)))
    divisor = b.select(b.fcmp("oeq", length, 0.0), 1.0, length)
    return b.vector([b.fdiv(lane, divisor) for lane in lanes])


@lowering(op.G_UNPACK_HALF)
def unpack_by_extending(b: Builder, x: Value) -> Value:
    """With half arithmetic, the bits are a half like any other."""
    return b.fpext(b.shape.type, x)


@lowering(op.G_PACK_HALF)
def pack_by_truncating(b: Builder, x: Value) -> Value:
    """With half arithmetic, the bits are a half like any other."""
    return b.select(b.fcmp("uno", x, x), op.HALF_NAN, b.fptrunc(b.shape.type, x))
