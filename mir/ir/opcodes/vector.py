"""Taking values apart and putting them together: lanes, bit ranges and reductions."""

from mir.ir.opcode import define
from mir.ir.shapes import Shape
from mir.ir.types import Type, vector


def _same_size(shape: Shape) -> str | None:
    result, source = shape.types
    if result.element.is_pointer != source.element.is_pointer:
        return "cannot turn pointers into integers or back; G_PTRTOINT and G_INTTOPTR do"
    if result.element.is_pointer and result.element.plain is not source.element.plain:
        return "cannot change an address space; G_ADDRSPACE_CAST does"
    return None if result.bits == source.bits > 0 else f"changes the size, {source} to {result}"


def _tiles(whole: Type, pieces: tuple[Type, ...]) -> str | None:
    if len({piece.plain for piece in pieces}) != 1:
        return "needs pieces of one type"
    fits = pieces[0].bits * len(pieces) == whole.bits > 0
    return None if fits else f"has {len(pieces)} of {pieces[0]}, which do not make {whole}"


def _merges(shape: Shape) -> str | None:
    return _tiles(shape.type, shape.operands)


def _unmerges(shape: Shape) -> str | None:
    return _tiles(shape.operands[0], shape.results)


def _joins_lanes(shape: Shape) -> str | None:
    return _merges(shape) or _is_lane(shape.operands[0].element, shape.type)


def _builds(shape: Shape) -> str | None:
    return _merges(shape) or _is_lane(shape.operands[0], shape.type)


def _builds_narrower(shape: Shape) -> str | None:
    source = shape.operands[0]
    if source.is_vector or source.bits <= shape.type.element.bits:
        return "needs scalars wider than the lanes"
    return _tiles(vector(shape.type.lanes, source), shape.operands)


def _is_lane(lane: Type, whole: Type) -> str | None:
    fits = lane.plain is whole.element.plain and lane.bits
    return None if fits else f"needs a lane of {whole.plain}, not {lane.plain}"


def _gives_lane(shape: Shape) -> str | None:
    return _is_lane(shape.type, shape.operands[-1 if shape.opcode.name.startswith("G_VEC") else 0])


def _takes_lane(shape: Shape) -> str | None:
    return _is_lane(shape.operands[1], shape.type)


def _field_inside(shape: Shape) -> str | None:
    whole, field = shape.operands if len(shape.operands) == 2 else reversed(shape.types)
    fits = field.bits and 0 <= shape.attributes[0] <= whole.bits - field.bits
    return None if fits else f"reaches outside {whole}"


def _shuffles(shape: Shape) -> str | None:
    mask, source = shape.attributes[0], shape.operands[0]
    if len(mask) != shape.type.lanes or not all(-1 <= lane < 2 * source.lanes for lane in mask):
        return f"needs {shape.type.lanes} lane numbers below {2 * source.lanes}"
    return _is_lane(shape.type.element, source)


G_BITCAST = define("G_BITCAST", "T = U", "The same bits, lane 0 lowest.", check=_same_size)
G_MERGE_VALUES = define(
    "G_MERGE_VALUES", "N = N, N...", "Joins bits, the first lowest.", check=_merges
)
G_UNMERGE_VALUES = define(
    "G_UNMERGE_VALUES", "T... = U", "Splits into equal pieces, the lowest first.", check=_unmerges
)
G_EXTRACT = define(
    "G_EXTRACT",
    "T = U",
    "The bits from an offset on.",
    attributes=("integer",),
    check=_field_inside,
)
G_INSERT = define(
    "G_INSERT",
    "T = T, U",
    "Replaces the bits from an offset on.",
    attributes=("integer",),
    check=_field_inside,
)

G_BUILD_VECTOR = define("G_BUILD_VECTOR", "T = U, U...", "A vector of these lanes.", check=_builds)
G_BUILD_VECTOR_TRUNC = define(
    "G_BUILD_VECTOR_TRUNC",
    "I = J, J...",
    "A vector of these lanes' low bits.",
    check=_builds_narrower,
)
G_CONCAT_VECTORS = define("G_CONCAT_VECTORS", "T = U, U...", "Joins vectors.", check=_joins_lanes)
G_EXTRACT_VECTOR_ELT = define(
    "G_EXTRACT_VECTOR_ELT", "T = U, i", "One lane; poison past the end.", check=_gives_lane
)
G_INSERT_VECTOR_ELT = define(
    "G_INSERT_VECTOR_ELT",
    "T = T, U, i",
    "Replaces one lane; poison past the end.",
    check=_takes_lane,
)
G_SHUFFLE_VECTOR = define(
    "G_SHUFFLE_VECTOR",
    "T = U, U",
    "Picks lanes of both operands; -1 gives poison.",
    attributes=("shufflemask",),
    check=_shuffles,
)

_REDUCES = {"check": _gives_lane}
G_VECREDUCE_ADD = define("G_VECREDUCE_ADD", "i = I", "The sum of the lanes.", 0, **_REDUCES)
G_VECREDUCE_MUL = define("G_VECREDUCE_MUL", "i = I", "The product of the lanes.", 0, **_REDUCES)
G_VECREDUCE_AND = define("G_VECREDUCE_AND", "i = I", "The and of the lanes.", 0, **_REDUCES)
G_VECREDUCE_OR = define("G_VECREDUCE_OR", "i = I", "The or of the lanes.", 0, **_REDUCES)
G_VECREDUCE_XOR = define(
    "G_VECREDUCE_XOR", "i = I", "The exclusive or of the lanes.", 0, **_REDUCES
)
G_VECREDUCE_UMIN = define("G_VECREDUCE_UMIN", "i = I", "The least unsigned lane.", 0, **_REDUCES)
G_VECREDUCE_UMAX = define("G_VECREDUCE_UMAX", "i = I", "The greatest unsigned lane.", 0, **_REDUCES)
G_VECREDUCE_SMIN = define("G_VECREDUCE_SMIN", "i = I", "The least signed lane.", 0, **_REDUCES)
G_VECREDUCE_SMAX = define("G_VECREDUCE_SMAX", "i = I", "The greatest signed lane.", 0, **_REDUCES)
G_VECREDUCE_FADD = define(
    "G_VECREDUCE_FADD", "f = F", "The lanes' sum, in any order.", 0, **_REDUCES
)
G_VECREDUCE_FMUL = define(
    "G_VECREDUCE_FMUL", "f = F", "Their product, in any order.", 0, **_REDUCES
)
G_VECREDUCE_FMIN = define("G_VECREDUCE_FMIN", "f = F", "G_FMINNUM of the lanes.", 0, **_REDUCES)
G_VECREDUCE_FMAX = define("G_VECREDUCE_FMAX", "f = F", "G_FMAXNUM of the lanes.", 0, **_REDUCES)
G_VECREDUCE_FMINIMUM = define(
    "G_VECREDUCE_FMINIMUM", "f = F", "G_FMINIMUM of the lanes.", 0, **_REDUCES
)
G_VECREDUCE_FMAXIMUM = define(
    "G_VECREDUCE_FMAXIMUM", "f = F", "G_FMAXIMUM of the lanes.", 0, **_REDUCES
)
G_VECREDUCE_SEQ_FADD = define(
    "G_VECREDUCE_SEQ_FADD", "f = f, F", "Adds the lanes to a start, in order.", 0, **_REDUCES
)
G_VECREDUCE_SEQ_FMUL = define(
    "G_VECREDUCE_SEQ_FMUL", "f = f, F", "Multiplies a start by the lanes, in order.", 0, **_REDUCES
)
