"""Building vectors, and following a lane through inserts, extracts and shuffles."""

from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.values import Value
from mir.passes.combine.registry import combine
from mir.rewrite.matched import Matched
from mir.rewrite.patterns import (
    any_constant,
    any_of,
    anything,
    integer,
    named,
    nearby,
    once,
    poison,
    register,
    variables,
)

v, w, x, index, other = variables("v w x index other")

extract, insert, shuffle = op.G_EXTRACT_VECTOR_ELT, op.G_INSERT_VECTOR_ELT, op.G_SHUFFLE_VECTOR
MOST_REBUILT_LANES = 16  # beyond these, listing every lane costs more than it saves


def _lanes(b: Builder, vector: Matched) -> list[Value]:
    """The lanes of a G_BUILD_VECTOR or of a constant."""
    if vector.definition:
        return list(vector.operands)
    assert vector.constant
    return b.lanes(vector.constant)


def _lane(b: Builder, vector: Value, lane: int) -> Value:
    return b.extract_vector_elt(b.shape.type, vector, lane) if vector.type.is_vector else vector


@combine(extract(v, integer(index)), insert(v, anything, integer(index)))
def reach_past_last_lane(b: Builder, v: Value, index: Matched) -> Value | None:
    """A lane that does not exist is poison."""
    return b.poison(b.shape.type) if index.value >= v.type.lanes else None


@combine(extract(named(v, any_of(op.G_BUILD_VECTOR, op.G_CONCAT_VECTORS)()), integer(index)))
def extract_from_piece(b: Builder, v: Matched, index: Matched) -> Value | None:
    """The lane is in one of the pieces that the vector was built from."""
    piece, lane = divmod(index.value, v.operands[0].type.lanes)
    return _lane(b, v.operands[piece], lane) if piece < len(v.operands) else None


@combine(extract(insert(anything, x, index), index))
def extract_inserted_lane(b: Builder, x: Value) -> Value:
    """The lane that is read is the one that was just written."""
    return x


@combine(extract(nearby(insert(v, x, integer(other))), integer(index)))
def extract_past_insert(b: Builder, v: Value, x: Value, index: Matched, other: Matched) -> Value:
    """An insert changes only its own lane."""
    return x if index.value == other.value else b.extract_vector_elt(x.type, v, index)


@combine(extract(nearby(named(v, shuffle())), integer(index)))
def extract_past_shuffle(b: Builder, v: Matched, index: Matched) -> Value:
    """The mask says where the lane came from."""
    mask = v.shape.attributes[0]
    if index.value >= len(mask) or mask[index.value] < 0:
        return b.poison(b.shape.type)
    source, lane = divmod(mask[index.value], v.operands[0].type.lanes)
    return _lane(b, v.operands[source], lane)


@combine(insert(v, extract(v, index), index), insert(v, poison))
def insert_nothing_new(b: Builder, v: Value) -> Value:
    """The lane gets the value that it has, or poison, which may become that."""
    return v


@combine(insert(insert(v, anything, index), x, index))
def drop_overwritten_lane(b: Builder, v: Value, x: Value, index: Value) -> list[Value]:
    """The second insert replaces what the first one wrote."""
    return b.insert(b.shape, [v, x, index])


@combine(
    insert(once(named(v, op.G_BUILD_VECTOR())), x, integer(index)),
    insert(any_constant(v), x, integer(index)),
)
def build_instead_of_inserting(b: Builder, v: Matched, x: Value, index: Matched) -> Value | None:
    """All lanes are at hand, so a chain of inserts becomes one instruction."""
    if not index.value < v.type.lanes <= MOST_REBUILT_LANES:
        return None
    lanes = _lanes(b, v)
    lanes[index.value] = x
    return b.vector(lanes)


@combine(*[op.G_BUILD_VECTOR(*[extract(v, integer(anything))] * count) for count in (4, 3, 2)])
def shuffle_instead_of_rebuilding(b: Builder, v: Value, operands: list[Matched]) -> Value | None:
    """Every lane comes from one vector."""
    if not all(each.definition for each in operands):
        return None
    mask = [each.operands[1].integer or 0 for each in operands]
    mask = [lane if lane < v.type.lanes else -1 for lane in mask]
    return b.shuffle_vector(b.shape.type, v, b.poison(v.type), tuple(mask))


@combine(shuffle(v, w))
def drop_identity_shuffle(b: Builder, v: Value, w: Value) -> Value | None:
    """Every lane that matters stays in its place in one operand."""
    mask = b.shape.attributes[0]
    moves = {source - lane for lane, source in enumerate(mask) if source >= 0}
    if not moves:
        return b.poison(b.shape.type)
    if v.type is not b.shape.type or len(moves) > 1:
        return None
    return {0: v, len(mask): w}.get(moves.pop())


@combine(shuffle(register(v), v))
def shuffle_one_operand(b: Builder, v: Value) -> Value:
    """The second operand's lanes are the first's."""
    mask = [lane % v.type.lanes if lane >= 0 else -1 for lane in b.shape.attributes[0]]
    return b.shuffle_vector(b.shape.type, v, b.poison(v.type), tuple(mask))


@combine(
    shuffle(once(named(v, op.G_BUILD_VECTOR())), once(named(w, op.G_BUILD_VECTOR()))),
    shuffle(once(named(v, op.G_BUILD_VECTOR())), any_constant(w)),
)
def build_instead_of_shuffling(b: Builder, v: Matched, w: Matched) -> Value:
    """All lanes are at hand."""
    lanes = [*_lanes(b, v), *_lanes(b, w), b.poison(v.type.element)]  # lane -1 is the last
    return b.vector([lanes[lane] for lane in b.shape.attributes[0]])


@combine(shuffle(once(named(x, shuffle(v, w)))))
def shuffle_once(b: Builder, x: Matched, v: Value, w: Value) -> Value | None:
    """Picking among picked lanes is picking among the original ones."""
    inner, outer = x.shape.attributes[0], b.shape.attributes[0]
    if max(outer) >= len(inner):
        return None
    mask = [inner[lane] if lane >= 0 else -1 for lane in outer]
    return b.shuffle_vector(b.shape.type, v, w, tuple(mask))
