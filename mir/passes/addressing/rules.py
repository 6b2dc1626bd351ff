"""What each instruction on pointers becomes, once the objects that they may lead to are known.

A rule gets a `Pointer` for each pointer or handle, and gives one for each that it defines.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from mir.errors import Refusal
from mir.ir import opcodes as op
from mir.ir.opcode import OPCODES, Opcode
from mir.ir.shapes import Memory, Shape
from mir.ir.types import Space, Type, s1, s32, s64
from mir.ir.values import Constant, Value, symbol
from mir.passes.addressing import atomics
from mir.passes.addressing.inventory import NARROW_OFFSET_BITS
from mir.passes.addressing.objects import HOST_KINDS, WORD, Argument, Object
from mir.passes.addressing.origins import BETWEEN_WORDS, DIVERGENT, FROM_HOST, FROM_INTEGER, NULL
from mir.passes.addressing.words import (
    ZERO,
    Place,
    WordBuilder,
    from_words,
    load_texel,
    load_words,
    store_texel,
    store_words,
    to_words,
)

HANDLE_NUMBER_BITS = 12  # a handle in memory is its slot above its object's number
UNKNOWN_POINTERS = {
    FROM_HOST: ("it is loaded from a buffer or a parameter", "store an index there instead"),
    FROM_INTEGER: ("it is made from an integer that no pointer gave", "index a buffer instead"),
}
EXTENSIONS = {op.G_LOAD: op.G_ANYEXT, op.G_ZEXTLOAD: op.G_ZEXT, op.G_SEXTLOAD: op.G_SEXT}
ATOMIC_UPDATES = [opcode for name, opcode in OPCODES.items() if name.startswith("G_ATOMICRMW_")]


class Parts(NamedTuple):
    """The registers that take a pointer's place."""

    number: Value = ZERO  # of the object; 0 for null
    slot: Value = ZERO
    record: Value = ZERO
    words: Value = ZERO
    bytes: Value = ZERO


class Candidate(NamedTuple):
    """An object that a pointer may lead to. Its values are constants that the sweep fills in."""

    object: Object
    is_small: bool  # whether a 32-bit address has room for its number and its offsets
    symbol: Value
    number: Value
    counter: Value


class Pointer(NamedTuple):
    type: Type
    parts: Parts
    candidates: Sequence[Candidate] = ()
    marks: frozenset[int] = frozenset()

    @property
    def number(self) -> Value:
        is_certain = len(self.candidates) == 1 and NULL not in self.marks
        return self.candidates[0].number if is_certain else self.parts.number

    def place(self, candidate: Candidate) -> Place:
        object, parts = candidate.object, self.parts
        return Place(
            object,
            candidate.symbol,
            parts.slot if object.slots != 1 else ZERO,
            parts.record if object.has_records else ZERO,
            parts.words,
            parts.bytes if BETWEEN_WORDS in self.marks else ZERO,
            DIVERGENT in self.marks,
        )

    def check_known(self) -> None:
        for mark, (reason, advice) in UNKNOWN_POINTERS.items():
            if mark in self.marks:
                message = f"this target must know which object a pointer leads to, but {reason}"
                raise Refusal(message, advice)


class AddressBuilder(WordBuilder):
    results: Sequence[Any]  # of the instruction; a pointer knows its candidates
    detail: Any  # what the sweep has found out about the instruction


RULES: dict[Opcode, Callable[..., Any]] = {}


def rule(*opcodes: Opcode) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        RULES.update(dict.fromkeys(opcodes, function))
        return function

    return register


def refuse(b: AddressBuilder, *operands: Any) -> None:
    shape = b.shape
    name = f"@{shape.attributes[0]}" if shape.opcode in op.INTRINSICS else shape.opcode.name
    raise Refusal(f"{name} works on a pointer or an image, which this target does not support")


# Where pointers come from


def _at_offset(pointer: Pointer, offset: int) -> Parts:
    words, bytes = (Constant(s32, each) for each in divmod(offset, WORD))
    return Parts(pointer.number, words=words, bytes=bytes)


@rule(op.G_FRAME_INDEX, op.G_GLOBAL_VALUE)
def start_of_object(b: AddressBuilder, *name: Value) -> list[Parts]:
    """A member of a constant buffer is an offset into it; all else starts its own object."""
    return [_at_offset(b.results[0], b.detail)]


@rule(op.FUNCTION)
def bind_parameters(b: AddressBuilder, name: Value) -> list[Any]:
    """Pointers are the starts of their objects, and scalars are read from the parameter block."""
    b.append(Shape(op.FUNCTION, (), (name.type,)), [], [name])
    return [_parameter(b, *pair) for pair in zip(b.detail, b.results, strict=True)]


def _parameter(b: AddressBuilder, argument: Argument, result: Any) -> Any:
    first, within = divmod(argument.offset, WORD)
    block = Place(Object("parameters"), symbol(argument.symbol), words=Constant(s32, first))
    memory = Memory(s32, 16).piece(s32, WORD * first)
    if argument.kind == "scalar":
        words = load_words(b, block, result.type.bytes, memory)
        return from_words(b, result.type, [b.lshr(words[0], 8 * within)] if within else words)
    (candidate,) = result.candidates
    if argument.kind == "struct" and candidate.object.kind == "private":
        copy = block._replace(object=candidate.object, symbol=candidate.symbol)
        words = load_words(b, block, within + argument.size, memory)
        store_words(b, copy, WORD * len(words), memory, words)
    return _at_offset(result, argument.offset)


@rule(op.G_RESOURCE)
def bind_resource(b: AddressBuilder, *operands: Value) -> list[Parts]:
    """The binding went into the object; only the slot is known no sooner than at run time."""
    return [Parts(b.results[0].number, slot=b.resize(s32, operands[3]))]


# Arithmetic


@rule(op.COPY, op.G_ADDRSPACE_CAST, op.G_RESOURCE_COUNTER)
def same_place(b: AddressBuilder, pointer: Pointer, *binding: Value) -> list[Parts]:
    """Objects know their own address spaces and counters."""
    return [pointer.parts]


@rule(op.G_NON_UNIFORM)
def same_slot(b: AddressBuilder, slot: Value) -> list[Value]:
    """The analysis has marked the accesses that depend on it."""
    return [slot]


@rule(op.G_FREEZE, op.G_SELECT, op.G_PHI)
def each_part(b: AddressBuilder, *operands: Any) -> list[Parts]:
    """Choosing a pointer is choosing each of its parts."""
    columns = [x.parts if isinstance(x, Pointer) else [x] * len(Parts._fields) for x in operands]
    rows = zip(*columns, strict=True)
    return [Parts(*[b.build(b.shape.opcode, [s32], row)[0] for row in rows])]


def _advance(b: AddressBuilder, parts: Parts, index: Value, scale: int) -> Parts:
    index = b.resize(s32, index, op.G_SEXT)
    if scale % WORD:
        return parts._replace(bytes=b.plus(parts.bytes, b.times(index, scale)))
    return parts._replace(words=b.plus(parts.words, b.times(index, scale // WORD)))


@rule(op.G_PTR_ADD, op.G_PTR_INDEX)
def move(b: AddressBuilder, pointer: Pointer, index: Value) -> list[Parts]:
    """An offset within an object needs only the low 32 bits of each step."""
    return [
        _advance(
            b, pointer.parts, index, b.shape.attributes[0] if b.shape.attributes else b.detail or 1
        )
    ]


@rule(op.G_RESOURCE_POINTER)
def find_record(b: AddressBuilder, handle: Pointer, record: Value) -> list[Parts]:
    """A plain buffer has no records, so the index joins the offset."""
    start = Parts(handle.parts.number, handle.parts.slot)
    layouts = {(each.object.kind, each.object.stride) for each in handle.candidates}
    if len(layouts) > 1:
        raise Refusal("this handle may be of resources with different records")
    kind, stride = layouts.pop() if layouts else ("buffer", 0)
    if kind in ("buffer", "uniform"):
        return [_advance(b, start, record, stride or 1)]
    return [start._replace(record=b.resize(s32, record))]


def _offset(b: AddressBuilder, pointer: Pointer) -> Value:
    bytes = pointer.parts.bytes if BETWEEN_WORDS in pointer.marks else ZERO
    return b.plus(b.times(pointer.parts.words, WORD), bytes)


@rule(op.G_PTRMASK)
def mask_offset(b: AddressBuilder, pointer: Pointer, mask: Value) -> list[Parts]:
    """Every object counts as aligned to any power of two."""
    low = b.not_(b.resize(s32, b.not_(mask)))
    return [pointer.parts._replace(words=ZERO, bytes=b.and_(_offset(b, pointer), low))]


@rule(op.G_TRY_ADDRSPACE_CAST)
def cast_if_in_space(b: AddressBuilder, pointer: Pointer) -> list[Parts]:
    """The object tells the space."""
    pointer.check_known()
    spaces = {"local": Space.LOCAL, "private": Space.PRIVATE, "parameters": Space.PRIVATE}
    fits: Value = Constant(s1, 0)
    for each in pointer.candidates:
        if spaces.get(each.object.kind, Space.GLOBAL) is b.shape.type.space:
            fits = b.or_(fits, b.icmp("eq", pointer.number, each.number))
    return [Parts(*[b.select(fits, part, 0) for part in pointer.parts])]


@rule(op.G_ICMP)
def compare(b: AddressBuilder, x: Pointer, y: Pointer) -> list[Value]:
    """Pointers are ordered by their objects, then within them; an offset may be below zero."""
    predicate = b.shape.predicate.replace("u", "s")
    for pointer in (x, y):
        if FROM_HOST in pointer.marks:
            pointer.check_known()
    objects = [each.object for each in (*x.candidates, *y.candidates)]
    has_bytes = BETWEEN_WORDS in x.marks | y.marks
    offsets = [_offset(b, each) if has_bytes else each.parts.words for each in (x, y)]
    result = b.icmp(predicate, *offsets)
    for first, second in (
        *[(x.parts.record, y.parts.record)] * any(each.has_records for each in objects),
        *[(x.parts.slot, y.parts.slot)] * any(each.slots != 1 for each in objects),
        *[(x.number, y.number)] * (not b.detail),
    ):
        result = b.select(b.icmp("eq", first, second), result, b.icmp(predicate, first, second))
    return [result]


@rule(op.G_SUB)
def distance(b: AddressBuilder, x: Pointer, y: Pointer) -> list[Value]:
    """The difference of two addresses in one object is that of their offsets."""
    return [b.resize(b.shape.type, b.sub(_offset(b, x), _offset(b, y)), op.G_SEXT)]


# Addresses: the object's number, shifted, plus the offset


def _address_words(b: AddressBuilder, pointer: Pointer) -> list[Value]:
    if pointer.type.is_handle:
        return [b.or_(b.shl(pointer.parts.slot, HANDLE_NUMBER_BITS), pointer.number)]
    if any(each.object.has_records or each.object.slots != 1 for each in pointer.candidates):
        raise Refusal("a pointer into this resource cannot be stored or made an integer")
    offset = _offset(b, pointer)
    if pointer.type.bits <= 32:
        return [b.add(b.shl(pointer.number, NARROW_OFFSET_BITS), offset)]
    return [offset, b.add(pointer.number, b.ashr(offset, 31))]


def _from_address(b: AddressBuilder, pointer: Pointer, words: Sequence[Value]) -> Parts:
    """`pointer` is the result, which knows what the address may lead to."""
    low = words[0]
    if pointer.type.is_handle:
        number = b.and_(low, (1 << HANDLE_NUMBER_BITS) - 1)
        return Parts(number, slot=b.lshr(low, HANDLE_NUMBER_BITS))
    if len(words) > 1:
        return Parts(b.sub(words[1], b.ashr(low, 31)), bytes=low)
    if len(pointer.candidates) == 1:
        number = b.select(b.icmp("eq", low, 0), 0, pointer.candidates[0].number)
    elif all(each.is_small for each in pointer.candidates):
        number = b.lshr(b.add(low, 1 << NARROW_OFFSET_BITS - 1), NARROW_OFFSET_BITS)
    else:
        message = "this 32-bit address may be in several buffers, and has no room to say which"
        raise Refusal(message, "keep indices rather than pointers, or compile for spirv64")
    return Parts(number, bytes=b.sub(low, b.shl(number, NARROW_OFFSET_BITS)))


def _address_type(type: Type) -> Type:
    return s64 if type.bits > 32 else s32


@rule(op.G_PTRTOINT)
def address(b: AddressBuilder, pointer: Pointer) -> list[Value]:
    """Addresses are made up, but differ and are ordered as the pointers are."""
    if FROM_HOST in pointer.marks:
        pointer.check_known()
    low, *high = _address_words(b, pointer)
    if high and b.shape.type.bits > 32:
        low = b.or_(b.zext(s64, low), b.shl(b.zext(s64, high[0]), 32))
    return [b.resize(b.shape.type, low)]


@rule(op.G_INTTOPTR)
def pointer_at(b: AddressBuilder, x: Value) -> list[Parts]:
    """Undoes `address`."""
    words = to_words(b, b.resize(_address_type(b.shape.type), x))
    return [_from_address(b, b.results[0], words)]


# Accesses


def _at_each(
    b: AddressBuilder,
    pointer: Pointer,
    types: Sequence[Type],
    access: Callable[[Place, Candidate], Sequence[Value] | None],
    writes: bool = False,
) -> Sequence[Value]:
    """Make an access to whichever object the pointer leads to. One to null does nothing."""
    pointer.check_known()
    candidates = [each for each in pointer.candidates if each.object.is_writable or not writes]
    if pointer.candidates and not candidates:
        raise Refusal(
            f"this writes to a {pointer.candidates[0].object.kind} object, which is read-only"
        )
    if len(candidates) < 2:
        undefined = [b.undef(type) for type in types]
        return (
            access(pointer.place(candidates[0]), candidates[0]) or () if candidates else undefined
        )
    join, labels = b.label(), [b.label() for _ in candidates]
    cases = [
        x
        for pair in zip(candidates[1:], labels[1:], strict=True)
        for x in (pair[0].number, pair[1])
    ]
    b.switch(pointer.parts.number, labels[0], *cases)
    incoming = []
    for candidate, label in zip(candidates, labels, strict=True):
        b.start(label)
        incoming.append((access(pointer.place(candidate), candidate) or (), b.block))
        b.br(join)
    b.start(join)
    return [
        b.phi(*[x for values, block in incoming for x in (values[at], block)])
        for at in range(len(types))
    ]


def _in_memory(shape: Shape) -> Type:
    """The type of what a load or a store moves."""
    register, memory = shape.types[0], shape.memory.type
    if register.is_pointer or register.is_handle:
        return _address_type(register)
    return (
        memory if register.lanes == memory.lanes and 0 < memory.bits < register.bits else register
    )


def _needs_atomic(memory: Memory, type: Type, place: Place) -> bool:
    """Whether an atomic load or store is more than a plain access to one word."""
    return bool(memory.ordering) and type.bytes > WORD and place.object.is_writable


@rule(*EXTENSIONS)
def load(b: AddressBuilder, pointer: Pointer) -> list[Any]:
    """A value is put together from the words that it lies in."""
    type, memory, result = _in_memory(b.shape), b.shape.memory, b.results[0]
    if isinstance(result, Pointer):
        types = [s32] * (type.bytes // WORD)
        words = _at_each(b, pointer, types, lambda at, _: load_words(b, at, type.bytes, memory))
        return [_from_address(b, result, words)]

    def read(place: Place, candidate: Candidate) -> list[Value]:
        if place.object.kind == "texels":
            return [load_texel(b, place, type)]
        if _needs_atomic(memory, type, place):
            zero = b.constant(type, 0)
            return [atomics.read_modify_write(b, place, op.G_ATOMICRMW_OR, memory, zero)]
        return [from_words(b, type, load_words(b, place, type.bytes, memory))]

    (value,) = _at_each(b, pointer, [type], read)
    return [b.resize(result.type, value, EXTENSIONS[b.shape.opcode])]


def _check_stays_on_device(pointer: Pointer) -> None:
    if pointer.candidates and all(each.object.kind in HOST_KINDS for each in pointer.candidates):
        message = "this stores a pointer in a buffer, but this target's pointers have no addresses"
        raise Refusal(message, "store an index instead")


@rule(op.G_STORE)
def store(b: AddressBuilder, value: Any, pointer: Pointer) -> list[Value]:
    """Whole words are stored; part of a word is merged in."""
    type, memory = _in_memory(b.shape), b.shape.memory
    if isinstance(value, Pointer):
        if value.candidates:
            _check_stays_on_device(pointer)
        words = _address_words(b, value)
        _at_each(b, pointer, [], lambda at, _: store_words(b, at, type.bytes, memory, words), True)
        return []
    value = b.resize(type, value)

    def write(place: Place, candidate: Candidate) -> None:
        if place.object.kind == "texels":
            store_texel(b, place, value)
        elif _needs_atomic(memory, type, place) or (memory.ordering and type.bytes < WORD):
            atomics.read_modify_write(b, place, op.G_ATOMICRMW_XCHG, memory, value)
        else:
            store_words(b, place, type.bytes, memory, to_words(b, value))

    _at_each(b, pointer, [], write, writes=True)
    return []


@rule(*ATOMIC_UPDATES, op.G_ATOMIC_CMPXCHG, op.G_ATOMIC_CMPXCHG_WITH_SUCCESS)
def update(b: AddressBuilder, pointer: Pointer, *operands: Any) -> list[Value]:
    """An atomic on a pointer is that atomic on its object."""
    shape = b.shape
    if isinstance(operands[0], Pointer):
        raise Refusal("this target has no atomics on pointers", "exchange indices instead")

    def change(place: Place, candidate: Candidate) -> list[Value]:
        if len(operands) == 2:
            return [atomics.compare_and_exchange(b, place, shape.memory, *operands)]
        return [atomics.read_modify_write(b, place, shape.opcode, shape.memory, *operands)]

    (old,) = _at_each(b, pointer, [shape.type], change, writes=True)
    return [old, b.icmp("eq", old, operands[0])] if len(shape.results) == 2 else [old]


@rule(op.G_RESOURCE_MAPPED)
def is_mapped(b: AddressBuilder, pointer: Pointer) -> Sequence[Value]:
    """Only Direct3D's buffers report memory that is missing."""
    if not b.keeps_records:
        return [Constant(s1, 1)]
    return _at_each(
        b, pointer, [s1], lambda at, _: at.access(b, op.G_OBJECT_MAPPED, [s1], [at.word(b)])
    )


@rule(op.G_RESOURCE_SIZE)
def count_records(b: AddressBuilder, handle: Pointer) -> list[Value]:
    """A structured buffer that has become a plain one knows only its bytes."""

    def measure(place: Place, candidate: Candidate) -> list[Value]:
        object = place.object
        size = b.object_size(s32, place.symbol, place.slot, place.attribute)
        return [b.udiv(size, object.stride) if object.stride and not object.has_records else size]

    return [b.resize(b.shape.type, _at_each(b, handle, [s32], measure)[0])]


@rule(op.G_RESOURCE_COUNT)
def count(b: AddressBuilder, handle: Pointer) -> list[Value]:
    """A counter is the first word of its own buffer, unless the target keeps it with its owner."""
    (step,) = b.shape.attributes

    def add(place: Place, candidate: Candidate) -> list[Value]:
        if b.keeps_records:
            return [b.object_count(s32, place.symbol, place.slot, place.attribute, step)]
        object = Object("buffer", slots=place.object.slots)
        counter = place._replace(object=object, symbol=candidate.counter, record=ZERO)
        old = counter.atomic(
            b, ZERO, "add", Memory(s32, WORD, scope="device"), b.constant(s32, step)
        )
        return [b.plus(old, min(step, 0))]

    return [b.resize(b.shape.type, _at_each(b, handle, [s32], add, writes=True)[0])]
