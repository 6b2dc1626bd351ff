"""Brings copies, fills, masked accesses and vectors of pointers down to plain accesses.

The legalizer's rules do the work, for a target that has every other type and opcode.
"""

from mir.ir import opcodes as op
from mir.ir import types
from mir.ir.builder import Builder
from mir.ir.shapes import Shape
from mir.ir.types import Type, s8, s16, s32
from mir.ir.values import Value
from mir.passes.legalize import Legality
from mir.passes.legalize.parts import EveryType
from mir.passes.legalize.registry import Action, lowering

MOST_UNROLLED_BYTES = 256


class _LonePointers(EveryType):
    def __init__(self) -> None:
        super().__init__()
        self.widest = s32  # so that copies move words

    def _pieces(self, type: Type) -> tuple[Type, ...]:
        return (type.element,) * type.lanes if type.element.is_pointer else (type,)

    def _parts(self, type: Type) -> tuple[Type, ...]:
        return self._pieces(type)


def _pieces(size: int) -> list[tuple[Type, int]]:
    """Up to four words at a time and then the rest, each with its offset."""
    words, rest = divmod(size, s32.bytes)
    pieces = [(types.vector(min(4, words - at), s32), s32.bytes * at) for at in range(0, words, 4)]
    return pieces + [(s16, size - rest)] * (rest // 2) + [(s8, size - 1)] * (rest % 2)


def move_words(b: Builder, to: Value, source: Value, size: Value) -> None:
    """Accesses may have any alignment here, and often turn out better aligned than they say."""
    written, *read = b.shape.attributes
    if size.integer is None or size.integer > MOST_UNROLLED_BYTES:
        # No object is larger than 32 bits can count, and the loop counts as wide as its pointers.
        shared = next(Action(lowering).rules(b.shape))
        shared.function(b, _narrow(b, to), _narrow(b, source), size)
        return
    pieces = _pieces(size.integer)
    if read:  # all loads come first, so the two may overlap
        values = [b.load(t, b.offset(source, at), read[0].piece(t, at)) for t, at in pieces]
    else:
        word = b.mul(b.zext(s32, source), 0x01010101)
        values = [b.vector([b.resize(type.element, word)] * type.lanes) for type, _ in pieces]
    for value, (type, at) in zip(values, pieces, strict=True):
        b.store(value, b.offset(to, at), written.piece(type, at))


def _narrow(b: Builder, x: Value) -> Value:
    if not x.type.is_pointer or x.type.bits <= 32:
        return x
    return b.addrspace_cast(types.pointer(x.type.address_space, x.type.space, 32), x)


def _is_plain(shape: Shape) -> bool:
    name = shape.opcode.name
    return "MASKED" not in name and not ("VECTOR" in name and shape.type.is_pointer)


PLAIN_ACCESSES = Legality(_LonePointers(), otherwise=_is_plain)
PLAIN_ACCESSES.opcodes(op.G_BUILD_VECTOR, op.G_UNMERGE_VALUES).legal()
PLAIN_ACCESSES.opcodes(op.G_MEMCPY, op.G_MEMMOVE, op.G_MEMSET).custom(move_words)
