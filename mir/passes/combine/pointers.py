"""Pointer arithmetic and chains of pointer casts."""

from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.types import Space
from mir.ir.values import Value
from mir.passes.combine.registry import combine
from mir.rewrite.matched import Matched
from mir.rewrite.patterns import any_of, integer, named, variables, zero

x, pointer, c, d, inner = variables("x pointer c d inner")


@combine(any_of(op.G_PTR_ADD, op.G_PTR_INDEX)(pointer, zero))
def drop_zero_offset(b: Builder, pointer: Value) -> Value:
    """The pointer does not move."""
    return pointer


@combine(op.G_PTR_ADD(named(inner, op.G_PTR_ADD(pointer, integer(c))), integer(d)))
def merge_offsets(
    b: Builder, pointer: Matched, c: Matched, d: Matched, inner: Matched
) -> Value | None:
    """Two moves are one move by their sum. If both stay inside the object, so does that."""
    total, type = c.signed_value + d.signed_value, max(c, d, key=lambda each: each.bits).type
    if total >> min(type.element.bits, pointer.bits) - 1 not in (0, -1):
        return None
    flags = b.shape.flags & inner.flags & {"inbounds"}
    return b.ptr_add(pointer, b.constant(type, total), flags=flags)


@combine(op.G_PTRTOINT(named(pointer, op.G_INTTOPTR(x))))
def keep_address(b: Builder, x: Matched, pointer: Matched) -> Value | None:
    """The pointer is wide enough to hold all of the integer."""
    return b.resize(b.shape.type, x) if x.bits <= pointer.bits else None


@combine(op.G_INTTOPTR(named(x, op.G_PTRTOINT(pointer))))
def keep_pointer(b: Builder, x: Matched, pointer: Matched) -> Value | None:
    """The integer is wide enough to hold all of the address."""
    return pointer if pointer.type is b.shape.type and x.bits >= pointer.bits else None


@combine(op.G_ADDRSPACE_CAST(named(inner, op.G_ADDRSPACE_CAST(pointer))))
def cast_to_generic_and_back(b: Builder, pointer: Value, inner: Value) -> Value | None:
    """The generic address space includes the others, so nothing is lost on the way."""
    return pointer if pointer.type is b.shape.type and inner.type.space is Space.GENERIC else None
