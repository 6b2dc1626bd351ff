"""Pointer arithmetic, masks, comparisons and casts to and from integers."""

from mir.errors import Refusal
from mir.ir import opcodes as op
from mir.ir.types import Type, scalar
from mir.ir.values import Value
from mir.passes.legalize.builder import LegalizingBuilder as Builder
from mir.passes.legalize.builder import known
from mir.passes.legalize.registry import (
    lowering,
    narrowing,
)
from mir.passes.legalize.rules.resizing import at_goal


def offset_type(pointer: Value) -> Type:
    return pointer.type.with_bits(pointer.type.element.bits)


@narrowing(op.G_PTR_ADD, op.G_PTR_INDEX, op.G_INTTOPTR, op.G_PTRTOINT, letters="Ii")
def drop_bits_beyond_address(b: Builder, *operands: Value) -> list[Value]:
    """Addresses wrap at the pointer's width, so higher bits do not count."""
    pointer = next(type for type in b.shape.types if type.is_pointer)
    if pointer.bits > b.goal.bits:
        if not b.support.has(scalar(pointer.bits)) or scalar(pointer.bits) in b.shape.types:
            raise Refusal(f"this target cannot compute with the {pointer.bits} bits of a {pointer}")
        b.goal = scalar(pointer.bits)
    return at_goal(b, operands, op.G_ZEXT)


@lowering(op.G_PTR_INDEX)
def scale_index(b: Builder, pointer: Value, index: Value) -> Value:
    """The offset in bytes is the index times the stride."""
    stride, index = b.shape.attributes[0], b.resize(offset_type(pointer), index, op.G_SEXT)
    is_shift = stride.bit_count() == 1 and 0 < stride < 1 << pointer.type.bits
    offset = b.shl(index, stride.bit_length() - 1) if is_shift else b.mul(index, stride)
    return b.ptr_add(pointer, offset, flags=b.shape.flags)


@lowering(op.G_PTRMASK)
def step_back_by_cleared_bits(b: Builder, pointer: Value, mask: Value) -> Value:
    """Clearing bits subtracts their value, and a step keeps the pointer on its object."""
    type = offset_type(pointer)
    cleared = b.and_(b.ptrtoint(type, pointer), b.resize(type, b.not_(known(mask))))
    return b.ptr_add(pointer, b.negate(cleared))


@lowering(op.G_ICMP, when=lambda shape: shape.operands[0].element.is_pointer)
def compare_addresses(b: Builder, x: Value, y: Value) -> list[Value]:
    """Pointers compare as their addresses do."""
    return b.again(b.ptrtoint(offset_type(x), x), b.ptrtoint(offset_type(y), y))
