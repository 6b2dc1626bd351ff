"""Vectors that are too long, operations on single lanes, shuffles and reductions."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import accumulate, repeat

from mir.ir import opcodes as op
from mir.ir.opcode import LANEWISE, OPCODES
from mir.ir.types import Type, s32, vector
from mir.ir.values import Value
from mir.passes.legalize.builder import LegalizingBuilder as Builder
from mir.passes.legalize.builder import known
from mir.passes.legalize.registry import (
    has_vectors,
    lowering,
    scalarizing,
    splitting,
)

LANEWISE_OPCODES = [opcode for opcode in OPCODES.values() if opcode.traits & LANEWISE]
REDUCES_WITH = {
    **{
        OPCODES[f"G_VECREDUCE_{name}"]: OPCODES[f"G_{name}"]
        for name in "ADD MUL AND OR XOR UMIN UMAX SMIN SMAX FADD FMUL FMINIMUM FMAXIMUM".split()  # noqa: SIM905
    },
    op.G_VECREDUCE_FMIN: op.G_FMINNUM,
    op.G_VECREDUCE_FMAX: op.G_FMAXNUM,
}
IN_ORDER_WITH = {op.G_VECREDUCE_SEQ_FADD: op.G_FADD, op.G_VECREDUCE_SEQ_FMUL: op.G_FMUL}


def _piece_by_piece(
    b: Builder, operands: Sequence[Value], cut: Callable[[Value], list[Value]]
) -> list[Sequence[Value]]:
    """For each result, its pieces. A scalar operand, such as a select's, serves all of them."""
    shape = b.shape
    columns = [cut(x) if x.type.is_vector else repeat(x) for x in operands]
    rows = []
    for row in zip(*columns, strict=False):
        lanes = max(x.type.lanes for x in row)
        types = [vector(lanes, type.element) for type in shape.results]
        rows.append(b.build(shape.opcode, types, row, shape.attributes, shape.flags))
    return list(zip(*rows, strict=True))


@scalarizing(*LANEWISE_OPCODES, when=has_vectors)
def lane_by_lane(b: Builder, *operands: Value) -> list[Value]:
    """No lane depends on another."""
    return [b.vector(lanes) for lanes in _piece_by_piece(b, operands, b.lanes)]


@splitting(*LANEWISE_OPCODES, when=has_vectors)
def piece_by_piece(b: Builder, *operands: Value) -> list[Value]:
    """No lane depends on another, so vectors that are cut alike are worked on piece by piece."""
    types = [type for type in b.shape.types if type.is_vector]
    if len({tuple(piece.lanes for piece in b.support.pieces(type)) for type in types}) > 1:
        return lane_by_lane(b, *operands)
    results = _piece_by_piece(b, operands, b.pieces)
    return list(map(b.from_pieces, b.shape.results, results))


def _is_index(b: Builder, index: Value, lane: int) -> Value:
    return b.icmp("eq", b.resize(s32, known(index)), lane)


def _piece_with_lane(b: Builder, type: Type, lane: int) -> tuple[int, int]:
    """Which of a vector's pieces has a lane, and at which index."""
    starts = [0, *accumulate(piece.lanes for piece in b.support.pieces(type))]
    piece = bisect_right(starts, lane) - 1
    return piece, lane - starts[piece]


@lowering(op.G_EXTRACT_VECTOR_ELT)
def select_lane(b: Builder, whole: Value, index: Value) -> Value:
    """The index equals one lane's number, or else the result is poison and any lane will do."""
    if index.integer is None:
        chosen, *others = b.lanes(whole)
        for number, lane in enumerate(others, 1):
            chosen = b.select(_is_index(b, index, number), lane, chosen)
        return chosen
    if index.integer >= whole.type.lanes:
        return b.poison(b.shape.type)
    if b.support.has(whole.type) or not whole.type.is_vector:
        return b.lanes(whole)[index.integer]
    piece, lane_index = _piece_with_lane(b, whole.type, index.integer)
    return b.extract_vector_elt(b.shape.type, b.pieces(whole)[piece], lane_index)


@lowering(op.G_INSERT_VECTOR_ELT)
def select_in_each_lane(b: Builder, whole: Value, new: Value, index: Value) -> Value:
    """Each lane keeps its value unless the index is its number."""
    if index.integer is not None and index.integer >= whole.type.lanes:
        return b.poison(whole.type)
    if index.integer is None or b.support.has(whole.type) or not whole.type.is_vector:
        lanes = enumerate(b.lanes(whole))
        return b.vector([b.select(_is_index(b, index, at), new, old) for at, old in lanes])
    pieces, (piece, lane) = b.pieces(whole), _piece_with_lane(b, whole.type, index.integer)
    pieces[piece] = b.insert_vector_elt(pieces[piece], new, lane)
    return b.from_pieces(whole.type, pieces)


@lowering(op.G_SHUFFLE_VECTOR)
def build_from_chosen_lanes(b: Builder, x: Value, y: Value) -> Value:
    """The mask numbers the lanes of both operands, and -1 is poison."""
    lanes = [*b.lanes(x), *b.lanes(y), b.poison(x.type.element)]
    return b.vector([lanes[number] for number in b.shape.attributes[0]])


@lowering(*REDUCES_WITH)
def reduce_in_pairs(b: Builder, x: Value) -> Value:
    """The order is free, and a balanced tree is the shallowest."""
    opcode, flags, values = REDUCES_WITH[b.shape.opcode], b.shape.flags, b.lanes(x)
    while len(values) > 1:
        pairs = zip(values[::2], values[1::2], strict=False)
        left_over = values[len(values) // 2 * 2 :]
        values = [b.apply(opcode, *pair, flags=flags) for pair in pairs] + left_over
    return values[0]


@lowering(*IN_ORDER_WITH)
def reduce_in_order(b: Builder, start: Value, x: Value) -> Value:
    """Rounding depends on the order, so it is kept."""
    opcode, flags = IN_ORDER_WITH[b.shape.opcode], b.shape.flags
    return reduce(lambda total, lane: b.apply(opcode, total, lane, flags=flags), b.lanes(x), start)
