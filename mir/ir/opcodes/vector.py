"""Taking values apart and putting them together: lanes, bit ranges and reductions."""

from typing import Any

from mir.ir.opcode import Opcode, Spread, define
from mir.ir.opcodes import floating, integer
from mir.ir.shapes import Shape
from mir.ir.types import Type, vector
from mir.ir.values import POISON


def _same_size(shape: Shape) -> str | None:
    result, source = shape.types
    if {result.kind, source.kind} == {"scalar", "pointer"}:
        return "cannot turn a pointer into an integer or back; G_PTRTOINT and G_INTTOPTR do"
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


def _join(*pieces: Any) -> int:
    return sum(piece << index * piece.bits for index, piece in enumerate(pieces))


def _join_low_bits(*pieces: int, shape: Shape) -> int:
    bits = shape.type.element.bits
    return sum(piece % (1 << bits) << index * bits for index, piece in enumerate(pieces))


def _chain(*vectors: tuple[Any, ...]) -> list[Any]:
    return [lane for lanes in vectors for lane in lanes]


def _is_inside(index: Any, lanes: tuple[Any, ...]) -> bool:
    return isinstance(index, int) and index < len(lanes)


def _insert_lane(lanes: tuple[Any, ...], new: tuple[Any], index: tuple[Any]) -> tuple[Any, ...]:
    (at,) = index
    return lanes[:at] + new + lanes[at + 1 :] if _is_inside(at, lanes) else (POISON,) * len(lanes)


G_BITCAST = define(
    "G_BITCAST",
    "T = U",
    "The same bits, lane 0 lowest.",
    check=_same_size,
    meaning=lambda x: x,
    spread=Spread.REPACKS,
)
G_MERGE_VALUES = define(
    "G_MERGE_VALUES",
    "N = U, U...",
    "Joins bits, the first lowest.",
    check=_merges,
    meaning=_join,
    spread=Spread.REPACKS,
)
G_UNMERGE_VALUES = define(
    "G_UNMERGE_VALUES",
    "T... = U",
    "Splits into equal pieces, the lowest first.",
    check=_unmerges,
    meaning=lambda x: x,
    spread=Spread.REPACKS,
)
G_EXTRACT = define(
    "G_EXTRACT",
    "T = U",
    "The bits from an offset on.",
    attributes=("integer",),
    check=_field_inside,
    meaning=lambda x, offset: x >> offset,
    spread=Spread.REPACKS,
)
G_INSERT = define(
    "G_INSERT",
    "T = T, U",
    "Replaces the bits from an offset on.",
    attributes=("integer",),
    check=_field_inside,
    meaning=lambda x, field, offset: x ^ ((x >> offset) % (1 << field.bits) ^ field) << offset,
    spread=Spread.REPACKS,
)

G_BUILD_VECTOR = define(
    "G_BUILD_VECTOR",
    "T = U, U...",
    "A vector of these lanes.",
    check=_builds,
    meaning=_chain,
    spread=Spread.PICKS,
)
G_BUILD_VECTOR_TRUNC = define(
    "G_BUILD_VECTOR_TRUNC",
    "I = J, J...",
    "A vector of these lanes' low bits.",
    check=_builds_narrower,
    meaning=_join_low_bits,
    spread=Spread.REPACKS,
)
G_CONCAT_VECTORS = define(
    "G_CONCAT_VECTORS",
    "T = U, U...",
    "Joins vectors.",
    check=_joins_lanes,
    meaning=_chain,
    spread=Spread.PICKS,
)
G_EXTRACT_VECTOR_ELT = define(
    "G_EXTRACT_VECTOR_ELT",
    "T = U, i",
    "One lane; poison past the end.",
    check=_gives_lane,
    meaning=lambda lanes, index: [lanes[index[0]] if _is_inside(index[0], lanes) else POISON],
    spread=Spread.PICKS,
)
G_INSERT_VECTOR_ELT = define(
    "G_INSERT_VECTOR_ELT",
    "T = T, U, i",
    "Replaces one lane; poison past the end.",
    check=_takes_lane,
    meaning=_insert_lane,
    spread=Spread.PICKS,
)
G_SHUFFLE_VECTOR = define(
    "G_SHUFFLE_VECTOR",
    "T = U, U",
    "Picks lanes of both operands; -1 gives poison.",
    attributes=("shufflemask",),
    check=_shuffles,
    meaning=lambda x, y, mask: map((*x, *y, POISON).__getitem__, mask),
    spread=Spread.PICKS,
)


def _reduction(name: str, form: str, description: str, step: Opcode) -> Opcode:
    """Its meaning is the opcode that it applies from lane to lane."""
    return define(f"G_VECREDUCE_{name}", form, description, check=_gives_lane, meaning=step)


G_VECREDUCE_ADD = _reduction("ADD", "i = I", "The sum of the lanes.", integer.G_ADD)
G_VECREDUCE_MUL = _reduction("MUL", "i = I", "The product of the lanes.", integer.G_MUL)
G_VECREDUCE_AND = _reduction("AND", "i = I", "The and of the lanes.", integer.G_AND)
G_VECREDUCE_OR = _reduction("OR", "i = I", "The or of the lanes.", integer.G_OR)
G_VECREDUCE_XOR = _reduction("XOR", "i = I", "The exclusive or of the lanes.", integer.G_XOR)
G_VECREDUCE_UMIN = _reduction("UMIN", "i = I", "The least unsigned lane.", integer.G_UMIN)
G_VECREDUCE_UMAX = _reduction("UMAX", "i = I", "The greatest unsigned lane.", integer.G_UMAX)
G_VECREDUCE_SMIN = _reduction("SMIN", "i = I", "The least signed lane.", integer.G_SMIN)
G_VECREDUCE_SMAX = _reduction("SMAX", "i = I", "The greatest signed lane.", integer.G_SMAX)
G_VECREDUCE_FADD = _reduction("FADD", "f = F", "The lanes' sum, in any order.", floating.G_FADD)
G_VECREDUCE_FMUL = _reduction("FMUL", "f = F", "Their product, in any order.", floating.G_FMUL)
G_VECREDUCE_FMIN = _reduction("FMIN", "f = F", "G_FMINNUM of the lanes.", floating.G_FMINNUM)
G_VECREDUCE_FMAX = _reduction("FMAX", "f = F", "G_FMAXNUM of the lanes.", floating.G_FMAXNUM)
G_VECREDUCE_FMINIMUM = _reduction(
    "FMINIMUM", "f = F", "G_FMINIMUM of the lanes.", floating.G_FMINIMUM
)
G_VECREDUCE_FMAXIMUM = _reduction(
    "FMAXIMUM", "f = F", "G_FMAXIMUM of the lanes.", floating.G_FMAXIMUM
)
G_VECREDUCE_SEQ_FADD = _reduction(
    "SEQ_FADD", "f = f, F", "Adds the lanes to a start, in order.", floating.G_FADD
)
G_VECREDUCE_SEQ_FMUL = _reduction(
    "SEQ_FMUL", "f = f, F", "Multiplies a start by the lanes, in order.", floating.G_FMUL
)
