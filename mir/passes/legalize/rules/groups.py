"""Group operations on types that the target lacks."""

from mir.ir import opcodes as op
from mir.ir.values import Value
from mir.passes.legalize.builder import LegalizingBuilder as Builder
from mir.passes.legalize.registry import has_vectors, on_parts, splitting, widening

MOVES = (op.G_GROUP_BROADCAST, op.G_SUBGROUP_SHUFFLE, op.G_SUBGROUP_FIRST)
EXTREMA = ("smin", "smax", "umin", "umax")


@on_parts(*MOVES)
def pass_each_part(b: Builder, x: Value, *source: Value) -> Value:
    """The bits only move, so the parts can go one by one."""
    places = [place if b.support.has(place.type) else _as_word(b, place) for place in source]
    parts = [b.again(part, *places, results=[part.type])[0] for part in b.parts(x)]
    return b.from_parts(x.type, parts)


def _as_word(b: Builder, place: Value) -> Value:
    return b.resize(place.type.with_bits(32), place)


@splitting(op.G_GROUP_REDUCE, op.G_GROUP_FREDUCE, when=has_vectors)
def reduce_each_piece(b: Builder, x: Value) -> Value:
    """No lane depends on another."""
    return b.from_pieces(x.type, [b.again(each, results=[each.type])[0] for each in b.pieces(x)])


@widening(op.G_GROUP_REDUCE)
def reduce_in_wider_type(b: Builder, x: Value) -> Value:
    """Low bits depend only on low bits. An order, and its ends, are kept in the top bits."""
    wide = x.type.with_element(b.goal)
    spare = b.goal.bits - x.type.element.bits if b.shape.attributes[1] in EXTREMA else 0
    (result,) = b.again(b.shl(b.zext(wide, x), spare), results=[wide])
    return b.trunc(x.type, b.lshr(result, spare))
