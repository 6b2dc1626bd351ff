"""Building vectors, and getting at their lanes."""

from mir.ir import opcodes as op
from mir.ir.values import Value
from targets.spirv.select.builder import SelectionBuilder, shared

UNDEFINED_LANE = 0xFFFFFFFF


@shared.rule(op.G_BUILD_VECTOR)
def construct(b: SelectionBuilder, *lanes: Value) -> Value:
    """The lanes are in the same order."""
    return b.OpCompositeConstruct(b.shape.type, *lanes)


@shared.rule(op.G_CONCAT_VECTORS)
def concatenate(b: SelectionBuilder, *pieces: Value) -> Value:
    """OpCompositeConstruct may take vectors too, but Intel's driver cannot build that."""
    type, lanes = b.shape.type, range(pieces[0].type.lanes)
    if len(pieces) == 2:
        return b.OpVectorShuffle(type, *pieces, *range(type.lanes))
    return construct(b, *[b.OpCompositeExtract(type.element, x, n) for x in pieces for n in lanes])


@shared.rule(op.G_UNMERGE_VALUES)
def extract_each_lane(b: SelectionBuilder, vector: Value) -> list[Value]:
    """Only unmerging into lanes is legal."""
    return [b.OpCompositeExtract(b.shape.type, vector, lane) for lane in range(vector.type.lanes)]


@shared.rule(op.G_EXTRACT_VECTOR_ELT)
def extract_lane(b: SelectionBuilder, vector: Value, index: Value) -> Value:
    """A constant index is a literal, which must be in range."""
    if index.integer is None:
        return b.OpVectorExtractDynamic(b.shape.type, vector, index)
    if index.integer >= vector.type.lanes:
        return b.poison(b.shape.type)
    return b.OpCompositeExtract(b.shape.type, vector, index.integer)


@shared.rule(op.G_INSERT_VECTOR_ELT)
def insert_lane(b: SelectionBuilder, vector: Value, lane: Value, index: Value) -> Value:
    """A constant index is a literal, which must be in range."""
    if index.integer is None:
        return b.OpVectorInsertDynamic(vector.type, vector, lane, index)
    if index.integer >= vector.type.lanes:
        return b.poison(vector.type)
    return b.OpCompositeInsert(vector.type, lane, vector, index.integer)


@shared.rule(op.G_SHUFFLE_VECTOR)
def shuffle(b: SelectionBuilder, x: Value, y: Value) -> Value:
    """The lanes are numbered as in GMIR."""
    lanes = (UNDEFINED_LANE if lane < 0 else lane for lane in b.shape.attributes[0])
    return b.OpVectorShuffle(b.shape.type, x, y, *lanes)
