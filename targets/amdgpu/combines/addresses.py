"""An access adds a constant to its address for free, so constants move to the outside of a sum."""

from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.types import s32
from mir.ir.values import Value
from mir.passes.combine.registry import combine
from mir.rewrite.matched import Matched
from mir.rewrite.patterns import integer, once, register, variables
from targets.amdgpu.abi import address_type, is_offset
from targets.amdgpu.combines.registry import LEGAL_COMBINES

pointer, x, c, d = variables("pointer x c d")


@combine(op.G_PTR_ADD(integer(pointer), register(x)), into=LEGAL_COMBINES)
def add_object_last(b: Builder, pointer: Matched, x: Value) -> Value | None:
    """An object in LDS is at a constant offset, and addition commutes."""
    if not is_offset(pointer.type) or x.type is not s32:
        return None
    return b.ptr_add(b.inttoptr(pointer.type, x), b.constant(s32, pointer.value))


@combine(
    op.G_PTR_ADD(pointer, op.G_ADD(x, integer(c))),
    op.G_PTR_ADD(op.G_PTR_ADD(pointer, integer(c)), register(x)),
    into=LEGAL_COMBINES,
)
def add_constant_last(b: Builder, pointer: Value, x: Value, c: Value) -> Value | None:
    """Addresses wrap, so the order of the steps does not matter."""
    wraps_alike = x.type is c.type is address_type(pointer.type)
    return b.ptr_add(b.ptr_add(pointer, x), c) if wraps_alike else None


@combine(op.G_INTTOPTR(op.G_ADD(x, integer(c))), into=LEGAL_COMBINES)
def add_constant_to_pointer(b: Builder, x: Value, c: Value) -> Value | None:
    """The pointer is the integer."""
    type = b.shape.type
    return b.ptr_add(b.inttoptr(type, x), c) if is_offset(type) and x.type is s32 else None


@combine(op.G_SHL(once(op.G_ADD(x, integer(c))), integer(d)), into=LEGAL_COMBINES)
def scale_before_adding(b: Builder, x: Value, c: Matched, d: Matched) -> Value | None:
    """A shift distributes over a sum, which leaves the constant where an access can take it."""
    return b.add(b.shl(x, d), c.value << d.value) if d.value < 32 else None
