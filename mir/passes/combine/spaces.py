"""An access through a generic pointer uses the global or local pointer that it was cast from.

OpenCL C 2.0 casts the pointer of every atomic, and some runtimes lack generic atomics by default.
"""

from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.opcode import OPCODES
from mir.ir.types import Space
from mir.ir.values import Value
from mir.passes.combine.registry import combine
from mir.rewrite.patterns import any_of, anything, named, variables, with_flags

pointer, generic, offset = variables("pointer generic offset")
CAST = named(generic, op.G_ADDRSPACE_CAST(pointer))
ATOMICS = [opcode for name, opcode in OPCODES.items() if name.startswith("G_ATOMIC")]


def _only_widens(pointer: Value, generic: Value) -> bool:
    is_shared = pointer.type.space in (Space.GLOBAL, Space.LOCAL)
    return is_shared and generic.type.space is Space.GENERIC and not pointer.type.is_vector


@combine(any_of(op.G_LOAD, *ATOMICS)(CAST), op.G_STORE(anything, CAST))
def access_in_own_space(
    b: Builder, pointer: Value, generic: Value, operands: list[Value]
) -> list[Value] | None:
    """The cast names the same memory."""
    if not _only_widens(pointer, generic):
        return None
    shape, listed = b.shape, list(operands)
    listed[shape.opcode is op.G_STORE] = pointer
    return b.build(shape.opcode, shape.results, listed, shape.attributes, shape.flags)


@combine(with_flags("inbounds", any_of(op.G_PTR_ADD, op.G_PTR_INDEX)(CAST, offset)))
def move_before_casting(b: Builder, pointer: Value, generic: Value, offset: Value) -> Value | None:
    """A step in an object is the same in either space; the cast moves next to its users."""
    if not _only_widens(pointer, generic) or pointer.type.bits != generic.type.bits:
        return None
    shape = b.shape
    (moved,) = b.build(
        shape.opcode, [pointer.type], [pointer, offset], shape.attributes, shape.flags
    )
    return b.addrspace_cast(generic.type, moved)
