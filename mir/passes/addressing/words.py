"""Reads and writes any type at any offset of one object, which holds only 32-bit words."""

from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any, NamedTuple

from mir.errors import Refusal
from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.layout import Layout, round_up
from mir.ir.opcode import Opcode
from mir.ir.shapes import Memory
from mir.ir.types import Type, s16, s32, scalar, vector
from mir.ir.values import Constant, Value
from mir.passes.addressing.objects import HALF_WORD, WORD, Object

ZERO, ALL_ONES = Constant(s32, 0), Constant(s32, 0xFFFFFFFF)
ROW = 16  # bytes of a constant buffer that are read together


class WordBuilder(Builder):
    def __init__(self, layout: Layout, keeps_records: bool) -> None:
        super().__init__(layout)
        self.keeps_records = keeps_records

    def plus(self, x: Value, y: Value | int) -> Value:
        return (
            x if y in (0, ZERO) else y if x == ZERO and not isinstance(y, int) else self.add(x, y)
        )

    def times(self, x: Value, factor: int) -> Value:
        if factor == 1:
            return x
        is_power = factor > 0 and factor.bit_count() == 1
        return self.shl(x, factor.bit_length() - 1) if is_power else self.mul(x, factor)


class Place(NamedTuple):
    """An offset in one known object: so many words, and so many bytes more."""

    object: Object
    symbol: Value
    slot: Value = ZERO
    record: Value = ZERO
    words: Value = ZERO
    bytes: Value = ZERO
    is_divergent: bool = False

    @property
    def attribute(self) -> tuple[str, ...]:
        is_array = self.object.slots != 1
        traits = ["array"] * is_array + ["divergent"] * (is_array and self.is_divergent)
        traits += ["short"] * self.object.is_short
        return (self.object.kind, *traits, *filter(None, [self.object.element]))

    def word(self, b: WordBuilder, further: int = 0) -> Value:
        """The index of the word that holds the byte so many further on."""
        if self.bytes is ZERO:
            return b.plus(self.words, further // WORD)
        return b.plus(self.words, b.ashr(b.plus(self.bytes, further), 2))

    def bit(self, b: WordBuilder) -> Value:
        """Where in its word the first byte lies."""
        return ZERO if self.bytes is ZERO else b.shl(b.and_(self.bytes, WORD - 1), 3)

    def access(
        self,
        b: WordBuilder,
        opcode: Opcode,
        results: Sequence[Type],
        operands: Sequence[Value],
        *attributes: Any,
    ) -> list[Value]:
        head = self.symbol, self.slot, self.record
        return b.build(opcode, results, [*head, *operands], (self.attribute, *attributes))

    def load(self, b: WordBuilder, word: Value, memory: Memory, count: int = 1) -> list[Value]:
        return self.access(b, op.G_OBJECT_LOAD, [s32] * count, [word], _of_words(memory, count))

    def store(self, b: WordBuilder, word: Value, memory: Memory, values: Sequence[Value]) -> None:
        self.access(b, op.G_OBJECT_STORE, [], [word, *values], _of_words(memory, len(values)))

    def atomic(self, b: WordBuilder, word: Value, name: str, memory: Memory, x: Value) -> Value:
        return self.access(
            b, op.G_OBJECT_ATOMIC, [x.type], [word, x], name, atomic_on(memory, x.type)
        )[0]


def _of_words(memory: Memory, count: int) -> Memory:
    return memory._replace(type=vector(count, s32), align=max(memory.align, WORD))


def atomic_on(memory: Memory, type: Type) -> Memory:
    return memory._replace(type=type, align=type.bytes, ordering=memory.ordering or "monotonic")


def to_words(b: WordBuilder, value: Value) -> list[Value]:
    """Spare bits are zero."""
    type, bits = value.type, value.type.element.bits
    if type.is_vector and bits % 32 == 0:
        return [word for lane in b.lanes(value) for word in to_words(b, lane)]
    if type.is_vector and 32 % bits == 0:
        words: list[Value] = []
        for index, lane in enumerate(b.lanes(value)):
            lane = b.freeze(b.zext(s32, lane))  # poison must not spread to the other lanes
            shift = index * bits % 32
            words.append(b.or_(words.pop(), b.shl(lane, shift)) if shift else lane)
        return words
    whole = b.bitcast(scalar(type.bits), b.freeze(value)) if type.is_vector else value
    whole = b.resize(scalar(round_up(type.bits, 32)), whole)
    count = whole.type.bits // 32
    return b.build(op.G_UNMERGE_VALUES, [s32] * count, [whole]) if count > 1 else [whole]


def from_words(b: WordBuilder, type: Type, words: Sequence[Value]) -> Value:
    element, bits = type.element, type.element.bits
    if type.is_vector and bits % 32 == 0:
        starts = range(0, len(words), bits // 32)
        return b.vector([from_words(b, element, words[at : at + bits // 32]) for at in starts])
    if type.is_vector and 32 % bits == 0:
        places = [divmod(lane * bits, 32) for lane in range(type.lanes)]
        shifted = [b.lshr(words[at], shift) if shift else words[at] for at, shift in places]
        return b.vector([b.trunc(element, each) for each in shifted])
    whole = b.merge_values(scalar(32 * len(words)), *words) if len(words) > 1 else words[0]
    whole = b.resize(scalar(type.bits), whole)
    return b.bitcast(type, whole) if type.is_vector else whole


def _is_aligned(place: Place, memory: Memory) -> bool:
    return place.bytes is ZERO or memory.align >= WORD


def _runs(b: WordBuilder, place: Place, memory: Memory, count: int) -> list[tuple[int, int]]:
    """The first word and the length of each access that moves so many words."""
    kind = place.object.kind
    is_row = kind in ("uniform", "parameters") and memory.align >= ROW
    most = 4 if b.keeps_records and (is_row or kind in ("buffer", "structured")) else 1
    return [(at, min(most, count - at)) for at in range(0, count, most)]


def _short_runs(
    b: WordBuilder, place: Place, size: int, memory: Memory
) -> list[tuple[Value, Memory]]:
    """The first half-word and the extent of each access that moves so many bytes."""
    if size % HALF_WORD or place.object.stride % HALF_WORD:
        raise Refusal("records that are not whole words cannot be accessed by the byte")
    first, count = b.plus(b.times(place.words, 2), b.ashr(place.bytes, 1)), size // HALF_WORD
    plain = memory._replace(align=HALF_WORD)
    return [
        (b.plus(first, at), plain._replace(type=vector(min(4, count - at), s16)))
        for at in range(0, count, 4)
    ]


def _load_short(b: WordBuilder, place: Place, size: int, memory: Memory) -> list[Value]:
    halves = [
        half
        for first, run in _short_runs(b, place, size, memory)
        for half in place.access(b, op.G_OBJECT_LOAD, [s16] * run.type.lanes, [first], run)
    ]
    return to_words(b, b.vector(halves))


def _store_short(
    b: WordBuilder, place: Place, size: int, memory: Memory, words: Sequence[Value]
) -> None:
    halves = (b.trunc(s16, half) for word in words for half in (word, b.lshr(word, 16)))
    for first, run in _short_runs(b, place, size, memory):
        place.access(b, op.G_OBJECT_STORE, [], [first, *islice(halves, run.type.lanes)], run)


def load_words(b: WordBuilder, place: Place, size: int, memory: Memory) -> list[Value]:
    """The words that `size` bytes fill. What lies past those bytes is arbitrary."""
    if place.object.is_short:
        return _load_short(b, place, size, memory)
    first, count = place.word(b), -(-size // WORD)
    words = [
        word
        for at, length in _runs(b, place, memory, count)
        for word in place.load(b, b.plus(first, at), memory.piece(s32, WORD * at), length)
    ]
    if _is_aligned(place, memory):
        return words
    bit = place.bit(b)
    if size <= memory.align:
        return [b.lshr(words[0], bit)]
    # The word of the last byte exists, even where the bytes spill into no further word.
    above = [*words[1:], *place.load(b, place.word(b, size - 1), memory)]
    return [b.fshr(high, low, bit) for low, high in zip(words, above, strict=True)]


def store_words(
    b: WordBuilder, place: Place, size: int, memory: Memory, words: Sequence[Value]
) -> None:
    if place.object.is_short:
        _store_short(b, place, size, memory, words)
        return
    first, (whole, rest) = place.word(b), divmod(size, WORD)
    masks = [ALL_ONES] * whole + [Constant(s32, (1 << 8 * rest) - 1)] * bool(rest)
    if _is_aligned(place, memory):
        for at, length in _runs(b, place, memory, whole):
            piece = memory.piece(s32, WORD * at)
            place.store(b, b.plus(first, at), piece, words[at : at + length])
        if rest:
            value = b.and_(b.freeze(words[-1]), masks[-1])
            _store_bits(
                b, place, b.plus(first, whole), memory.piece(s32, WORD * whole), value, masks[-1]
            )
        return
    bit = place.bit(b)
    words = [b.freeze(word) for word in words]
    if rest:
        words[-1] = b.and_(words[-1], masks[-1])
    _store_bits(b, place, first, memory, b.shl(words[0], bit), b.shl(masks[0], bit))
    if size <= memory.align:
        return
    for at in range(1, len(words) + 1):
        is_last = at == len(words)
        word = place.word(b, size - 1) if is_last else b.plus(first, at)
        value = b.fshl(ZERO if is_last else words[at], words[at - 1], bit)
        if at < whole:
            place.store(b, word, memory, [value])
        else:
            mask = b.fshl(ZERO if is_last else masks[at], masks[at - 1], bit)
            _store_bits(b, place, word, memory, value, mask)


def _store_bits(
    b: WordBuilder, place: Place, word: Value, memory: Memory, value: Value, mask: Value
) -> None:
    """Other work-items may be writing the rest of the word, unless the object is private."""
    if place.object.kind == "private":
        (old,) = place.load(b, word, memory)
        place.store(b, word, memory, [b.or_(b.and_(b.freeze(old), b.not_(mask)), value)])
        return
    scope = "workgroup" if place.object.kind == "local" else "device"
    relaxed = Memory(s32, WORD, scope=scope)
    place.atomic(b, word, "and", relaxed, b.or_(b.not_(mask), value))
    place.atomic(b, word, "or", relaxed, value)


def _texel_lanes(b: WordBuilder, place: Place, type: Type) -> Callable[[int], Value]:
    """Gives a test of whether the access starts at a lane."""
    object = place.object
    if type.element.bits != object.bits or type.lanes > object.lanes:
        lanes = f"{object.lanes} lanes of {object.bits} bits"
        raise Refusal(f"cannot access a typed buffer's texel, which has {lanes}, as {type}")
    return lambda lane: b.icmp(
        "eq", b.plus(b.times(place.words, WORD), place.bytes), lane * object.bits // 8
    )


def _whole_texel(b: WordBuilder, place: Place) -> list[Value]:
    return place.access(b, op.G_TEXEL_LOAD, [scalar(place.object.bits)] * place.object.lanes, [])


def load_texel(b: WordBuilder, place: Place, type: Type) -> Value:
    starts_at, texel = _texel_lanes(b, place, type), _whole_texel(b, place)
    lanes = texel[: type.lanes]
    for first in range(1, len(texel) - type.lanes + 1):
        is_here = starts_at(first)
        lanes = [b.select(is_here, texel[first + at], lane) for at, lane in enumerate(lanes)]
    return b.vector(lanes)


def store_texel(b: WordBuilder, place: Place, value: Value) -> None:
    """A texel is stored whole, so storing part of one reads the rest first."""
    starts_at, lanes = _texel_lanes(b, place, value.type), b.lanes(value)
    texel = lanes if len(lanes) == place.object.lanes else _whole_texel(b, place)
    for first in range(len(texel) - len(lanes) + 1) if texel is not lanes else ():
        is_here = starts_at(first)
        for at, lane in enumerate(lanes, first):
            texel[at] = b.select(is_here, lane, texel[at])
    place.access(b, op.G_TEXEL_STORE, [], texel)
