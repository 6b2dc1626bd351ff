"""Intrinsics that are generic code in disguise, and those whose types are not the machine's."""

from collections.abc import Callable
from typing import Any

from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.shapes import Shape
from mir.ir.types import INT, Space, Type, s32, s64, vector
from mir.ir.values import Value
from targets.amdgpu.abi import WAVE_SIZE
from targets.amdgpu.calls import immediate, intrinsic, is_named, name_of
from targets.amdgpu.facts import Fact, fact
from targets.amdgpu.lowerings.memory import from_words, is_in, to_words
from targets.amdgpu.lowerings.work_items import hidden_pointer

# LLVM numbers the predicates from these on.
FIRST_INTEGER_PREDICATE = 32
INTEGER_PREDICATES = ("eq", "ne", "ugt", "uge", "ult", "ule", "sgt", "sge", "slt", "sle")
# Those that move bits between lanes, and which operands hold such bits.
MOVED_OPERANDS = {
    **dict.fromkeys(("readlane", "readfirstlane", "permlane64", "mov.dpp"), (0,)),
    **dict.fromkeys(("permlane16", "permlanex16", "update.dpp"), (0, 1)),
    "writelane": (0, 2),
}


def _again(b: Builder, results: list[Type], operands: list[Value]) -> list[Value]:
    attributes = b.shape.attributes[0], (INT,) * (len(results) + len(operands))
    return b.build(b.shape.opcode, results, operands, attributes)


def point_after_arguments(b: Builder) -> Value:
    """The hidden arguments follow the explicit ones."""
    pointer = hidden_pointer(b)
    return pointer if pointer.type is b.shape.type else b.addrspace_cast(b.shape.type, pointer)


def known_size(b: Builder) -> Value:
    """The compiler knows it."""
    is_wave = name_of(b.shape) == "wavefrontsize"
    return b.resize(
        b.shape.type, b.constant(s32, WAVE_SIZE) if is_wave else fact(b, Fact.LDS_BYTES)
    )


def compare_with_aperture(b: Builder, pointer: Value) -> Value:
    """The high word says which memory a generic pointer leads to."""
    return is_in(b, Space.LOCAL if name_of(b.shape) == "is.shared" else Space.PRIVATE, pointer)


def ballot_of_comparison(b: Builder, x: Value, y: Value, predicate: Value) -> Value:
    """It gives a bit for each active lane in which the comparison holds."""
    number, is_float = immediate(b, predicate), name_of(b.shape) == "fcmp"
    names = op.FLOAT_PREDICATES if is_float else INTEGER_PREDICATES
    index = number if is_float else number - FIRST_INTEGER_PREDICATE
    if not 0 <= index < len(names):
        return b.poison(b.shape.type)
    holds = (b.fcmp if is_float else b.icmp)(names[index], x, y)
    return b.resize(b.shape.type, intrinsic(b, "ballot", s32, holds))


def ballot_of_one_word(b: Builder, x: Value) -> Value:
    """No lane past the 32nd is active."""
    return b.resize(b.shape.type, intrinsic(b, "ballot", s32, x))


def extract_wide_field(b: Builder, x: Value, offset: Value, width: Value) -> Value:
    """Offset and width wrap at 64, and a field ends where the value does."""
    offset, width = b.and_(offset, 63), b.and_(width, 63)
    width = b.umin(width, b.sub(64, offset))
    return (b.sbfx if name_of(b.shape) == "sbfe" else b.ubfx)(x, offset, width)


def move_each_word(b: Builder, *operands: Value) -> Value:
    """Lanes exchange one register at a time."""
    moved = {at: to_words(b, operands[at]) for at in MOVED_OPERANDS[name_of(b.shape)]}
    words = [
        _again(b, [s32], [moved[at][n] if at in moved else x for at, x in enumerate(operands)])[0]
        for n in range(len(moved[0]))
    ]
    return from_words(b, b.shape.type, words)


def _is_packed(type: Type) -> bool:
    return type.is_vector and type.element is not s32 and type.bits % 32 == 0


def pass_as_words(b: Builder, *operands: Value) -> list[Value]:
    """An instruction sees registers, however their bits are grouped into lanes."""
    wanted = b.shape.results
    passed = [b.vector(to_words(b, x)) if _is_packed(x.type) else x for x in operands]
    types = [vector(type.bits // 32, s32) if _is_packed(type) else type for type in wanted]
    pairs = zip(wanted, _again(b, types, passed), strict=True)
    return [x if x.type is type else from_words(b, type, b.lanes(x)) for type, x in pairs]


def _gives(test: Callable[[Type], bool], *names: str) -> Callable[[Shape], bool]:
    return lambda shape: name_of(shape) in names and len(shape.results) == 1 and test(shape.type)


RULES: list[tuple[Callable[[Shape], bool], Callable[..., Any]]] = [
    (is_named("implicitarg.ptr"), point_after_arguments),
    (is_named("wavefrontsize", "groupstaticsize"), known_size),
    (is_named("is.shared", "is.private"), compare_with_aperture),
    (is_named("icmp", "fcmp"), ballot_of_comparison),
    (_gives(lambda type: type is not s32, "ballot"), ballot_of_one_word),
    (_gives(lambda type: type is s64, "ubfe", "sbfe"), extract_wide_field),
    (_gives(lambda type: type is not s32, *MOVED_OPERANDS), move_each_word),
    (lambda shape: any(map(_is_packed, shape.types)), pass_as_words),
]
