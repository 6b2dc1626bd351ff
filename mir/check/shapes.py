"""Draws shapes for an opcode from its form alone: guesses, which its own type check sifts."""

from collections.abc import Callable, Sequence
from random import Random
from typing import Any

from mir.errors import Refusal
from mir.ir import opcodes as op
from mir.ir.context import FRACTION_BITS
from mir.ir.layout import Layout
from mir.ir.opcode import LANEWISE, LETTERS, Opcode
from mir.ir.shapes import FAST_MATH_FLAGS, Memory, Shape
from mir.ir.types import LABEL, Space, Type, s1, s8, scalar, vector

NARROW_WIDTHS = (1, 2, 2, 3, 3, 3, 4, 4, 4, 6, 8)
WIDE_WIDTHS = (8, 16, 16, 32, 32, 32, 32, 64, 64, 64, 64, 13, 24, 33, 48, 96, 128)
LANE_COUNTS = (2, 2, 2, 3, 4, 4, 5, 8)
SPACES = (Space.GLOBAL, Space.GLOBAL, Space.GLOBAL, Space.GENERIC, Space.PRIVATE)
MOST_BITS, MOST_PIECES, TRIES = 512, 8, 12
POINTER_STEPS = (op.G_PTR_ADD, op.G_PTR_INDEX)


class NoInstance(Exception):
    """The choices so far do not fit together."""


class Shapes:
    """Draws the shapes of one program, whose types tend to resemble each other."""

    def __init__(self, random: Random, layout: Layout, is_narrow: bool) -> None:
        self.random, self.layout = random, layout
        self.widths = NARROW_WIDTHS if is_narrow else WIDE_WIDTHS
        self.lanes = random.choice(LANE_COUNTS) if random.random() < 0.25 else 1
        self.seen: list[Type] = []

    def draw(
        self,
        opcode: Opcode,
        result: Type | None,
        operands: Sequence[Type | None],
        flags: frozenset[str],
    ) -> Shape:
        """The types that are not None are fixed. There may be more operands than are listed."""
        for _ in range(TRIES):
            try:
                shape = self._with_attributes(self._with_types(opcode, result, operands))
                opcode.verify(shape)
            except (Refusal, NoInstance):
                continue
            self.seen += [type for type in shape.types if type.bits]
            return shape._replace(flags=flags | self._flags(opcode))
        raise NoInstance

    def _with_types(
        self, opcode: Opcode, result: Type | None, operands: Sequence[Type | None]
    ) -> Shape:
        letters = [letter[0] for letter in (*opcode.result_letters, *opcode.operand_letters)]
        count = len(opcode.result_letters)
        given = [result, *[None] * count][:count] + list(operands)
        chosen = {letter: type for letter, type in zip(letters, given, strict=False) if type}
        for letter in letters:
            if letter not in chosen:
                chosen[letter] = self._type(opcode, letter, [*chosen.values()])
        types = [chosen[letter] for letter in letters]
        if any(wanted not in (None, type) for wanted, type in zip(given, types, strict=False)):
            raise NoInstance
        results, listed = types[:count], types[count:]
        if "..." in opcode.form and results and listed:  # the repeated pieces make up the whole
            if opcode.result_letters[-1].endswith("..."):
                results = results[:1] * (listed[0].bits // max(results[0].bits, 1))
            elif opcode is op.G_BUILD_VECTOR_TRUNC:
                listed = listed[:1] * results[0].lanes
            elif opcode is op.G_MERGE_VALUES:
                piece = self._piece_of(results[0]) if not any(operands) else listed[0]
                listed = [piece] * (results[0].bits // piece.bits)
            else:
                listed = listed[:1] * (results[0].bits // max(listed[0].bits, 1))
            if not 1 < max(len(results), len(listed)) <= MOST_PIECES:
                raise NoInstance
        if len(listed) < len(operands):
            raise NoInstance
        return Shape(opcode, tuple(results), tuple(listed))

    def _piece_of(self, whole: Type) -> Type:
        return scalar(whole.bits // self.random.choice((2, 2, 3, 4)))

    def _type(self, opcode: Opcode, letter: str, others: list[Type]) -> Type:
        if letter == "L":
            return LABEL
        random, fits = self.random, LETTERS[letter.upper()][1]
        like = next((type for type in others if type.bits), None)
        lanes = like.lanes if like else self.lanes
        related = [type for type in (*others, *others, *self.seen) if type.bits]
        for _ in range(TRIES):
            if related and random.random() < 0.7:
                type = self._relative(random.choice(related), opcode)
            else:
                type = self._lane(letter.upper())
                if not opcode.traits & LANEWISE:
                    lanes = random.choice((1, lanes, random.choice(LANE_COUNTS)))
                type = vector(lanes, type)
            if letter.islower():
                type = type.element
            elif letter == "B":
                type = vector(1 if opcode is op.G_SELECT and random.random() < 0.3 else lanes, s1)
            elif opcode.traits & LANEWISE:
                type = vector(lanes, type.element)
            if fits(type) and type.bits <= MOST_BITS:
                return type
        raise NoInstance

    def _lane(self, letter: str) -> Type:
        if letter in "PQ" or (letter in "TUN" and self.random.random() < 0.1):
            return self.layout.pointer_to(self.random.choice(SPACES))
        if letter in "FG":
            return scalar(self.random.choice(tuple(FRACTION_BITS)))
        return scalar(1 if letter == "B" else self.random.choice(self.widths))

    def _relative(self, type: Type, opcode: Opcode) -> Type:
        choice, count = self.random.choice, self.random.choice((2, 2, 2, 4))
        lane_bits = type.element.bits
        if opcode.traits & LANEWISE:
            bits = choice((lane_bits, lane_bits, lane_bits * 2, lane_bits // 2 or 1))
            return type if bits == lane_bits and choice((0, 1)) else type.with_bits(bits)
        lanes = choice((1, 1, type.lanes, count, type.lanes * 2, type.lanes // 2 or 1))
        if choice((0, 1)):
            return vector(lanes, type.element)
        return vector(
            lanes, scalar(choice((type.bits, type.bits, type.bits // count)) // lanes or 1)
        )

    def _flags(self, opcode: Opcode) -> frozenset[str]:
        allowed = list(opcode.promises)
        if "F" in opcode.form.upper():
            allowed += FAST_MATH_FLAGS
        elif opcode in POINTER_STEPS:
            allowed.append("inbounds")
        share = self.random.choice((0, 0, 0.5, 0.8))
        return frozenset([flag for flag in allowed if self.random.random() < share])

    def _with_attributes(self, shape: Shape) -> Shape:
        if not all(kind in ATTRIBUTES for kind in shape.opcode.attributes):
            raise NoInstance
        drawn = [ATTRIBUTES[kind](self.random, shape) for kind in shape.opcode.attributes]
        return shape._replace(attributes=tuple(drawn))


def _integer(random: Random, shape: Shape) -> int:
    if shape.opcode is op.G_IS_FPCLASS:
        return random.getrandbits(10)
    if "scan" in shape.opcode.attributes:  # a cluster's size
        return random.choice((0, 0, 0, 2))
    return random.choice((0, 1, 4, 8, random.randrange(max(type.bits for type in shape.types))))


def _shuffle_mask(random: Random, shape: Shape) -> tuple[int, ...]:
    lanes, sources = shape.type.lanes, shape.operands[0].lanes
    if random.random() < 0.3:
        start = random.choice((0, sources))
        return tuple([random.choice((-1, *[start + lane] * 4)) for lane in range(lanes)])
    limit = random.choice((sources, 2 * sources))
    return tuple([random.randrange(-1, limit) for _ in range(lanes)])


def _memory(random: Random, shape: Shape) -> Memory:
    opcode, type = shape.opcode, shape.types[0]
    is_plain = opcode in (op.G_LOAD, op.G_STORE, op.G_ZEXTLOAD, op.G_SEXTLOAD)
    if opcode in (op.G_MEMCPY, op.G_MEMMOVE, op.G_MEMSET):
        type = s8
    elif opcode is op.G_MASKED_HISTOGRAM:
        type = shape.operands[1]
    elif is_plain and type.element.is_scalar and random.random() < 0.4:
        type = type.with_bits(random.choice((1, 8, 8, 16, 24, 32, type.element.bits // 2)))
    if opcode.name.startswith("G_ATOMIC") or (is_plain and random.random() < 0.3):
        if type.bits not in (8, 16, 32, 64):
            raise NoInstance
        failure = "monotonic" * opcode.name.startswith("G_ATOMIC_CMPXCHG")
        return Memory(type, type.bytes, ordering="monotonic", failure_ordering=failure)
    return Memory(type, random.choice((1, 2, 4, 8, 16)))


def _one_of(choices: Sequence[Any]) -> Callable[[Random, Shape], Any]:
    return lambda random, shape: random.choice(choices)


# How to draw each kind of attribute. An opcode with another kind cannot be checked.
ATTRIBUTES: dict[str, Callable[[Random, Shape], Any]] = {
    "intpred": _one_of(op.INTEGER_PREDICATES + ("eq", "ne")),
    "floatpred": _one_of(op.FLOAT_PREDICATES),
    "integer": _integer,
    "shufflemask": _shuffle_mask,
    "memory": _memory,
    "among": _one_of(op.AMONG),
    "combiner": _one_of(op.INTEGER_COMBINERS + op.FLOAT_COMBINERS),
    "scan": _one_of(op.SCANS),
    "update": _one_of(("add", "uaddsat", "umax", "umin")),
}
