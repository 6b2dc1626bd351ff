"""What need not be built: operations on constants, identities, and undoing a split or a join.

Only what a rule has made, or has asked about, is a `Constant` here, so no template depends on more
than it did before.
"""

from collections.abc import Sequence

from mir.ir import opcodes as op
from mir.ir.folding import fold
from mir.ir.opcode import COMMUTES
from mir.ir.shapes import Shape
from mir.ir.values import Constant, Register, Value, splat

# The right operand that leaves the left one as it is, and the one that is itself the result.
NEUTRAL = {
    **dict.fromkeys((op.G_ADD, op.G_SUB, op.G_OR, op.G_XOR, op.G_PTR_ADD), 0),
    **dict.fromkeys((op.G_SHL, op.G_LSHR, op.G_ASHR), 0),
    op.G_MUL: 1,
    op.G_AND: -1,
}
ABSORBING = {op.G_AND: 0, op.G_MUL: 0, op.G_UMULH: 0, op.G_OR: -1}
JOINS = (op.G_MERGE_VALUES, op.G_BUILD_VECTOR, op.G_CONCAT_VECTORS)
EXTENSIONS = (op.G_ANYEXT, op.G_ZEXT, op.G_SEXT)


def shortcut(shape: Shape, operands: Sequence[Value]) -> list[Value] | None:
    """The results, if they are at hand."""
    constants = [x for x in operands if isinstance(x, Constant)]
    if constants and len(constants) == len(operands) and (folded := fold(shape, constants)):
        return list(folded)
    return (_identity(shape, operands) if constants else None) or _undone(shape, operands)


def _is(x: Value, number: int | None) -> bool:
    if number is None or not isinstance(x, Constant):
        return False
    return x.integer == number & (1 << x.type.element.bits) - 1


def _identity(shape: Shape, operands: Sequence[Value]) -> list[Value] | None:
    opcode = shape.opcode
    if opcode is op.G_SELECT:
        condition, x, y = operands
        return [x] if _is(condition, 1) or x == y else [y] if _is(condition, 0) else None
    if len(operands) == 2:
        for x, y in (operands, operands[::-1])[: 2 if opcode.traits & COMMUTES else 1]:
            if _is(y, NEUTRAL.get(opcode)):
                return [x]
            if _is(y, ABSORBING.get(opcode)):
                return [y]
            if opcode in (op.G_UADDO, op.G_USUBO) and _is(y, 0):
                return [x, splat(shape.results[1], 0)]
    return None


def _undone(shape: Shape, operands: Sequence[Value]) -> list[Value] | None:
    source = operands[0].definition if operands and isinstance(operands[0], Register) else None
    if source is None:
        return None
    opcode = shape.opcode
    undoes = (
        (opcode is op.G_UNMERGE_VALUES and source.opcode in JOINS)
        or (opcode in JOINS and source.opcode is op.G_UNMERGE_VALUES)
        or (opcode is op.G_TRUNC and source.opcode in EXTENSIONS)
        or (opcode is op.G_ANYEXT and source.opcode is op.G_TRUNC)
        or (opcode is source.opcode is op.G_BITCAST)
    )
    if undoes and source.results == list(operands) and source.shape.operands == shape.results:
        return list(source.operands)
    return None
