"""Instructions that only move bits: casts, merges, extracts and inserts."""

from mir.ir import opcodes as op
from mir.ir.values import Value
from mir.passes.legalize.bits import Bits, bits_of, fields_of
from mir.passes.legalize.builder import LegalizingBuilder as Builder
from mir.passes.legalize.registry import (
    lowering,
    on_parts,
)
from mir.passes.legalize.shortcuts import JOINS


@on_parts(op.COPY)
@lowering(op.COPY)
def copy_is_its_operand(b: Builder, x: Value) -> Value:
    """Before banks are assigned, a copy changes nothing."""
    return x


@on_parts(op.G_BITCAST, *JOINS, op.G_UNMERGE_VALUES)
@lowering(op.G_BITCAST, *JOINS, op.G_UNMERGE_VALUES)
def regroup_bits(b: Builder, *operands: Value) -> list[Value]:
    """The results, one after another, have the bits of the operands."""
    bits, type = bits_of(b, *operands), b.shape.type
    return [bits.read(type, index * type.bits) for index in range(len(b.shape.results))]


@lowering(op.G_EXTRACT)
def read_bit_range(b: Builder, x: Value) -> Value:
    """The result starts at the offset."""
    return bits_of(b, x).read(b.shape.type, b.shape.attributes[0])


@lowering(op.G_INSERT)
def replace_bit_range(b: Builder, whole: Value, field: Value) -> Value:
    """The result is the bits below the field, the field, and the bits above it."""
    start, old = b.shape.attributes[0], bits_of(b, whole)
    above = old.between(start + field.type.bits, whole.type.bits)
    return Bits(b, [*old.between(0, start), *fields_of(b, field), *above]).read(whole.type)


@lowering(op.G_BUILD_VECTOR_TRUNC)
def truncate_then_build(b: Builder, *lanes: Value) -> Value:
    """Each lane is truncated by itself."""
    return b.vector([b.trunc(b.shape.type.element, lane) for lane in lanes])
