"""Values as a running program holds them, with poison and undefined bits.

A lane is an unsigned `int`, `POISON`, or a `Partial`. A vector is a tuple of lanes.
"""

import functools
from typing import Any, TypeAlias

from mir.ir import ieee
from mir.ir.types import Type
from mir.ir.values import POISON, UNDEF, Constant


class Partial:
    """A lane with undefined bits. They are 0 in `known`."""

    __slots__ = ("known", "undefined")

    def __init__(self, known: int, undefined: int) -> None:
        self.known, self.undefined = known & ~undefined, undefined

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Partial) and split(self, 0) == split(other, 0)

    def __hash__(self) -> int:
        return hash((self.known, self.undefined))

    def __repr__(self) -> str:
        return f"{self.known:#x} (undefined bits {self.undefined:#x})"


class AnyNaN(Partial):
    """A NaN whose sign and payload are the device's choice."""

    __slots__ = ()

    def __init__(self, bits: int) -> None:
        super().__init__(ieee.infinity(bits), ones(bits) ^ ieee.infinity(bits))


Lane: TypeAlias = Any
Held: TypeAlias = Any  # a lane, or a tuple of them


class Word(int):
    """An unsigned integer that knows its width. Meanings get their integers as these."""

    __slots__ = ()
    bits = 0

    @property
    def signed(self) -> int:
        return self - (self >> self.bits - 1 << self.bits)


@functools.cache
def word_class(bits: int) -> type[Word]:
    return type(f"Word{bits}", (Word,), {"bits": bits, "__slots__": ()})


def ones(bits: int) -> int:
    return (1 << bits) - 1


def partly(known: int, undefined: int) -> Lane:
    return Partial(known, undefined) if undefined else known


def undefined(bits: int) -> Lane:
    return partly(0, ones(bits))


def lanes_of(value: Held) -> tuple[Lane, ...]:
    return value if type(value) is tuple else (value,)


def from_lanes(lanes: Any) -> Held:
    whole = tuple(lanes)
    return whole if len(whole) > 1 else whole[0]


def held(constant: Constant) -> Held:
    bits = constant.type.element.bits
    return from_lanes(undefined(bits) if lane is UNDEF else lane for lane in constant.lanes)


def split(lane: Lane, bits: int) -> tuple[int, int]:
    """A lane's bits, and which of them are unknown. An unknown 0 is undefined; a 1 is poison."""
    if lane is POISON:
        return ones(bits), ones(bits)
    return (lane.known, lane.undefined) if isinstance(lane, Partial) else (lane, 0)


def pack(value: Held, bits: int) -> tuple[int, int]:
    """`split` for a whole value with lanes of so many bits, lane 0 lowest."""
    data = unknown = 0
    mask = ones(bits)
    for lane in reversed(lanes_of(value)):
        lane_data, lane_unknown = split(lane, bits)
        data, unknown = data << bits | lane_data & mask, unknown << bits | lane_unknown & mask
    return data, unknown


def unpack(type: Type, data: int, unknown: int) -> Held:
    """The value in the low bits. One poison bit poisons its lane."""
    bits = type.element.bits
    mask, lanes = ones(bits), []
    for _ in range(type.lanes):
        lanes.append(POISON if data & unknown & mask else partly(data & mask, unknown & mask))
        data, unknown = data >> bits, unknown >> bits
    return from_lanes(lanes)


def refines(before: Held, after: Held) -> bool:
    """Whether `after` is among the values that `before` allows. Lists are compared by item."""
    if isinstance(before, tuple | list):
        return len(before) == len(after) and all(map(refines, before, after))
    if before is POISON or after is POISON:
        return before is POISON
    (old, free), (new, unknown) = split(before, 0), split(after, 0)
    if isinstance(before, AnyNaN) and not isinstance(after, AnyNaN):
        return not unknown & ~free and new & ones(free.bit_length() - 1) > old
    return not (old ^ new | unknown) & ~free
