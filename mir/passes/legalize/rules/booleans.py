"""Arithmetic on one bit, whose values are 0 and 1, or with a sign 0 and -1."""

from mir.ir import opcodes as op
from mir.ir.shapes import Shape
from mir.ir.types import s1
from mir.ir.values import Value
from mir.passes.legalize.builder import LegalizingBuilder as Builder
from mir.passes.legalize.registry import (
    on_booleans,
)

LOGIC = {
    **dict.fromkeys((op.G_ADD, op.G_SUB, op.G_ABDU, op.G_ABDS), op.G_XOR),
    **dict.fromkeys((op.G_MUL, op.G_UMIN, op.G_SMAX), op.G_AND),
    **dict.fromkeys((op.G_UMAX, op.G_SMIN, op.G_UADDSAT, op.G_SADDSAT), op.G_OR),
}
UNCHANGED = (
    *(op.G_SHL, op.G_LSHR, op.G_ASHR, op.G_USHLSAT, op.G_SSHLSAT, op.G_ROTL, op.G_ROTR, op.G_FSHL),
    *(op.G_UDIV, op.G_SDIV, op.G_ABS, op.G_BITREVERSE),
)


def _takes_booleans(shape: Shape) -> bool:
    return shape.operands[0].element is s1


@on_booleans(*LOGIC, when=_takes_booleans)
def arithmetic_as_logic(b: Builder, x: Value, y: Value) -> list[Value]:
    """The truth tables are the same."""
    return b.build(LOGIC[b.shape.opcode], [x.type], [x, y])


@on_booleans(*UNCHANGED, when=_takes_booleans)
def keep_the_only_bit(b: Builder, x: Value, *others: Value) -> Value:
    """One bit can only be shifted by nothing and divided by one."""
    return x


@on_booleans(op.G_ICMP, when=_takes_booleans)
def compare_booleans(b: Builder, x: Value, y: Value) -> Value:
    """False is below true, unless true is -1."""
    predicate = b.shape.predicate
    if predicate in ("eq", "ne"):
        return b.xor(x, y if predicate == "ne" else b.not_(y))
    if predicate[:2] in ("ug", "sl"):
        x, y = y, x
    return b.and_(b.not_(x), y) if predicate[2] == "t" else b.or_(b.not_(x), y)
