"""Constant folding, from the opcodes' own meanings."""

from collections.abc import Sequence

from mir.errors import UndefinedBehaviour
from mir.ir.bits import Partial, from_lanes, held, lanes_of, undefined
from mir.ir.meaning import evaluator
from mir.ir.opcode import CONVERGENT, EFFECTS, READS, Spread
from mir.ir.shapes import Shape
from mir.ir.values import UNDEF, Address, Constant


def can_fold(shape: Shape) -> bool:
    opcode = shape.opcode
    if opcode.meaning is None or opcode.approximate:
        return False
    is_pure = not shape.traits & (READS | EFFECTS | CONVERGENT)
    return is_pure and all(type.bits for type in shape.types)


def fold(shape: Shape, operands: Sequence[Constant]) -> list[Constant] | None:
    """The results of an instruction on constants.

    None if it has effects or undefined behaviour, if a lane would be partly undefined, or if the
    last bits are the device's to choose.
    """
    if not can_fold(shape) or any(isinstance(x.data, Address) for x in operands):
        return None
    try:
        values = evaluator(shape)(*map(held, operands))
    except UndefinedBehaviour:
        return None
    # Elsewhere "undefined" only means that the bits were not worked out: undef / 2 is not undef.
    keeps_undef = shape.opcode.spread in (Spread.PICKS, Spread.REPACKS)
    results = []
    for type, value in zip(shape.results, values if shape.results[1:] else [values], strict=True):
        undef = undefined(type.element.bits)
        lanes = [UNDEF if keeps_undef and lane == undef else lane for lane in lanes_of(value)]
        if any(isinstance(lane, Partial) for lane in lanes):
            return None
        results.append(Constant(type, from_lanes(lanes)))
    return results
