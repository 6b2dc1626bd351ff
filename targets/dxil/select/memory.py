"""Accesses to objects. Resources take operations on a handle; arrays take LLVM's own accesses."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from mir.errors import Refusal
from mir.ir import opcodes as op
from mir.ir.shapes import Shape
from mir.ir.types import Type, f32, i16, i32
from mir.ir.values import Value
from mir.passes.addressing.objects import HALF_WORD, HOST_KINDS, WORD
from targets.dxil.instructions import EXCHANGED, POINTER, UNDEF, i1
from targets.dxil.select.arithmetic import join_words, split_into_words
from targets.dxil.select.builder import DxilBuilder, selector
from targets.dxil.select.control import fence
from targets.dxil.select.handles import handle_of, row_of

LANES = 4  # of a load, a store and a row
STATUS = LANES  # the member after them
CONSTANT_BUFFERS = ("uniform", "parameters")
UPDATES = ("add", "and", "or", "xor", "smin", "smax", "umin", "umax", "xchg")  # as DXIL counts


def _kind(shape: Shape) -> str:
    return shape.attributes[0][0]  # type: ignore[no-any-return]


def _is_array(shape: Shape) -> bool:
    return _kind(shape) not in HOST_KINDS


def _is_atomic(shape: Shape) -> bool:
    """Nothing races on the other kinds of object."""
    return bool(shape.memory.ordering) and _kind(shape) in ("buffer", "structured", "local")


def _unit(shape: Shape) -> int:
    """The bytes that an access counts in."""
    return HALF_WORD if "short" in shape.attributes[0] else WORD


def _mask(count: int) -> int:
    return (1 << count) - 1


def _coordinates(b: DxilBuilder, record: Value, word: Value) -> tuple[Any, Any]:
    """A raw buffer takes bytes, a structured one a record and bytes, and a typed one a texel."""
    if _kind(b.shape) == "texels":
        return record, UNDEF
    shift = _unit(b.shape).bit_length() - 1
    offset: Any = (
        b.with_number("shl", word, shift) if word.integer is None else word.integer << shift
    )
    return (offset, UNDEF) if _kind(b.shape) == "buffer" else (record, offset)


def _element(b: DxilBuilder, object: Value, word: Value) -> Value:
    return b.instruction("getelementptr", POINTER, object, word)


# Atomics


@contextmanager
def _ordered(b: DxilBuilder) -> Iterator[None]:
    """DXIL's atomics order nothing else, so a release has a fence before and an acquire after."""
    memory = b.shape.memory
    orderings = {memory.ordering, memory.failure_ordering}
    if orderings & {"release", "acq_rel", "seq_cst"}:
        fence(b, memory.scope)
    yield
    if orderings & {"acquire", "acq_rel", "seq_cst"}:
        fence(b, memory.scope)


def _shared_word(b: DxilBuilder, object: Value, word: Value, type: Type) -> Value:
    if type is not i32:
        message = "the target dxil has 64-bit atomics only on buffers"
        raise Refusal(message, "use 32 bits, or a buffer")
    return _element(b, object, word)


def _update(b: DxilBuilder, place: Sequence[Value], name: str, x: Value) -> Value:
    object, slot, record, word = place
    with _ordered(b):
        if _is_array(b.shape):
            return b.instruction("atomicrmw", i32, name, _shared_word(b, object, word, x.type), x)
        handle, where = handle_of(b, object, slot, True), _coordinates(b, record, word)
        return b.operation("AtomicBinOp", x.type, handle, UPDATES.index(name), *where, UNDEF, x)


@selector.rule(op.G_OBJECT_ATOMIC)
def update_atomically(b: DxilBuilder, *operands: Value) -> Value:
    """DXIL has this update."""
    return _update(b, operands[:-1], b.shape.attributes[1], operands[-1])


@selector.rule(op.G_OBJECT_CMPXCHG)
def compare_and_exchange(b: DxilBuilder, *operands: Value) -> Value:
    """LLVM's instruction also says whether it succeeded, which is dropped."""
    object, slot, record, word, expected, new = operands
    with _ordered(b):
        if _is_array(b.shape):
            pointer = _shared_word(b, object, word, new.type)
            outcome = b.instruction("cmpxchg", EXCHANGED, pointer, expected, new)
            return b.instruction("extractvalue", i32, outcome, 0)
        handle, where = handle_of(b, object, slot, True), _coordinates(b, record, word)
        return b.operation("AtomicCompareExchange", new.type, handle, *where, UNDEF, expected, new)


@selector.rule(op.G_OBJECT_LOAD, when=_is_atomic)
def load_by_update(b: DxilBuilder, *place: Value) -> Value:
    """There is no atomic load, but "or" with zero changes nothing."""
    return _update(b, place, "or", b.constant(i32, 0))


@selector.rule(op.G_OBJECT_STORE, when=_is_atomic)
def store_by_update(b: DxilBuilder, *operands: Value) -> None:
    """There is no atomic store, but an exchange does as much."""
    _update(b, operands[:-1], "xchg", operands[-1])


# Arrays: groupshared, static and constant


def _volatility(b: DxilBuilder) -> list[str]:
    return ["volatile"] * b.shape.memory.volatile


@selector.rule(op.G_OBJECT_LOAD, when=_is_array)
def load_element(b: DxilBuilder, object: Value, slot: Value, record: Value, word: Value) -> Value:
    """An object is a flat array of words."""
    return b.instruction("load", i32, _element(b, object, word), *_volatility(b))


@selector.rule(op.G_OBJECT_STORE, when=_is_array)
def store_element(b: DxilBuilder, *operands: Value) -> None:
    """An object is a flat array of words."""
    object, _, _, word, x = operands
    if _kind(b.shape) == "constant":
        raise Refusal("constant memory cannot be written")
    b.instruction("store", None, _element(b, object, word), x, *_volatility(b))


# Resources


@selector.rule(op.G_OBJECT_LOAD, when=lambda shape: _kind(shape) in CONSTANT_BUFFERS)
def load_from_row(
    b: DxilBuilder, object: Value, slot: Value, record: Value, word: Value
) -> list[Value]:
    """A constant buffer is read a row at a time. Only a constant can pick a struct's member."""
    type, count = b.shape.type, len(b.shape.results)
    if word.integer is not None:
        index, first = divmod(word.integer, LANES)
        row = row_of(b, type, object, slot, b.constant(i32, index))
        return [b.member(row, (first + at) % LANES) for at in range(count)]
    row = row_of(b, type, object, slot, b.with_number("lshr", word, 2))
    if count > 1:
        return [b.member(row, at) for at in range(count)]
    lane, chosen = b.with_number("and", word, LANES - 1), b.member(row, 0)
    for at in range(1, LANES):
        is_here = b.instruction("icmp", i1, "eq", lane, b.constant(i32, at))
        chosen = b.instruction("select", type, is_here, b.member(row, at), chosen)
    return [chosen]


def _load(b: DxilBuilder, type: Type, place: Sequence[Value], count: int, align: int) -> Value:
    object, slot, record, word = place
    handle, where = handle_of(b, object, slot), _coordinates(b, record, word)
    if b.has("RawBufferLoad") and _kind(b.shape) != "texels":
        return b.operation("RawBufferLoad", type, handle, *where, _mask(count), align)
    return b.operation("BufferLoad", type, handle, *where)


def _alignment(b: DxilBuilder) -> int:
    return min(max(b.shape.memory.align, _unit(b.shape)), LANES * WORD)


@selector.rule(op.G_OBJECT_LOAD)
def load_words(b: DxilBuilder, *place: Value) -> list[Value]:
    """From shader model 6.2 on, the load says which words it wants and how they are aligned."""
    count = len(b.shape.results)
    loaded = _load(b, b.shape.type, place, count, _alignment(b))
    return [b.member(loaded, at) for at in range(count)]


@selector.rule(op.G_OBJECT_STORE)
def store_words(b: DxilBuilder, *operands: Value) -> None:
    """The mask leaves out just the lanes that are undefined."""
    object, slot, record, word, *words = operands
    handle, where = handle_of(b, object, slot, True), _coordinates(b, record, word)
    arguments = handle, *where, *words, *[UNDEF] * (LANES - len(words)), _mask(len(words))
    if b.has("RawBufferStore"):
        b.operation("RawBufferStore", words[0].type, *arguments, _alignment(b))
    else:
        b.operation("BufferStore", words[0].type, *arguments)


@selector.rule(op.G_TEXEL_LOAD)
def load_texel(b: DxilBuilder, object: Value, slot: Value, texel: Value) -> list[Value]:
    """A load always gives four lanes. Formats have none of 64 bits, so that is a pair of words."""
    type, count = b.shape.type, len(b.shape.results)
    handle, is_wide = handle_of(b, object, slot), type.bits == 64
    loaded = b.operation("BufferLoad", i32 if is_wide else type, handle, texel, UNDEF)
    lanes = [b.member(loaded, at % LANES) for at in range(count << is_wide)]
    return [join_words(b, *lanes[2 * at :][:2]) for at in range(count)] if is_wide else lanes


@selector.rule(op.G_TEXEL_STORE)
def store_texel(b: DxilBuilder, object: Value, slot: Value, texel: Value, *lanes: Value) -> None:
    """A typed store must write four lanes. The format ignores those that it lacks."""
    if lanes[0].type.bits == 64:
        lanes = tuple(word for lane in lanes for word in split_into_words(b, lane))
    handle, filled = handle_of(b, object, slot, True), (*lanes, *lanes[:1] * LANES)[:LANES]
    b.operation("BufferStore", lanes[0].type, handle, texel, UNDEF, *filled, _mask(LANES))


@selector.rule(op.G_OBJECT_MAPPED)
def check_status(b: DxilBuilder, *place: Value) -> Value:
    """A load's status is opaque. Only buffers can be tiled."""
    if _is_array(b.shape) or _kind(b.shape) in CONSTANT_BUFFERS:
        return b.constant(i1, 1)
    traits = b.shape.attributes[0]
    type = f32 if "float" in traits else i16 if "short" in traits else i32
    loaded = _load(b, type, place, 1, type.bytes)
    return b.operation("CheckAccessFullyMapped", i32, b.member(loaded, STATUS))


@selector.rule(op.G_OBJECT_SIZE)
def first_dimension(b: DxilBuilder, object: Value, slot: Value) -> Value:
    """A buffer has one dimension, and no mip levels."""
    return b.member(b.operation("GetDimensions", None, handle_of(b, object, slot), UNDEF), 0)


@selector.rule(op.G_OBJECT_COUNT)
def update_counter(b: DxilBuilder, object: Value, slot: Value) -> Value:
    """An increment gives the count before it, and a decrement the count after."""
    handle = handle_of(b, object, slot, True)
    return b.operation("BufferUpdateCounter", None, handle, b.shape.attributes[1])
