"""Brings copies, fills, masked accesses and vectors of pointers down to plain accesses.

The legalizer's rules do the work, for a target that has every other type and opcode.
"""

from mir.ir import opcodes as op
from mir.ir import types
from mir.ir.builder import Builder
from mir.ir.shapes import Shape
from mir.ir.types import Type, s32
from mir.ir.values import Value
from mir.passes.legalize import Legality
from mir.passes.legalize.parts import EveryType

BULK = (op.G_MEMCPY, op.G_MEMMOVE, op.G_MEMSET)


class _LonePointers(EveryType):
    def __init__(self) -> None:
        super().__init__()
        self.widest = s32  # so that copies move words

    def _pieces(self, type: Type) -> tuple[Type, ...]:
        return (type.element,) * type.lanes if type.element.is_pointer else (type,)

    def _parts(self, type: Type) -> tuple[Type, ...]:
        return self._pieces(type)


def count_in_32_bits(b: Builder, *operands: Value) -> None:
    """No object is larger, and the loop's counter is as wide as the pointers that it moves."""
    narrow = [
        b.addrspace_cast(types.pointer(x.type.address_space, x.type.space, 32), x)
        if x.type.is_pointer
        else x
        for x in operands
    ]
    b.build(b.shape.opcode, [], narrow, b.shape.attributes)


def _is_plain(shape: Shape) -> bool:
    return "MASKED" not in shape.opcode.name


PLAIN_ACCESSES = Legality(_LonePointers(), otherwise=_is_plain)
PLAIN_ACCESSES.opcodes(op.G_BUILD_VECTOR, op.G_UNMERGE_VALUES).legal()
PLAIN_ACCESSES.opcodes(*BULK).custom_if(
    lambda shape: any(type.is_pointer and type.bits > 32 for type in shape.operands),
    count_in_32_bits,
).lower()
