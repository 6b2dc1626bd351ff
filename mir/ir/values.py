"""What an operand can be: a virtual register or a constant.

Constants are not instructions. They are interned, so they dominate everything and equal constants
are the same operand. Only the text form spells them as `G_CONSTANT` lines.
"""

import enum
import math
import struct
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import attrs

from mir.errors import Refusal
from mir.ir.types import SYMBOL, Type

if TYPE_CHECKING:
    from mir.ir.shapes import Instruction


class Undefined(enum.Enum):
    UNDEF = "undef"
    POISON = "poison"


UNDEF, POISON = Undefined.UNDEF, Undefined.POISON
FLOAT_FORMATS = {16: "<e", 32: "<f", 64: "<d"}


class Address(NamedTuple):
    """Where a global or a function is, plus some bytes."""

    symbol: str
    offset: int = 0


# A scalar's bits, unsigned; a tuple of lanes or members; bytes for a string; 0 for a zeroed
# aggregate of any size. An Address is a tuple too, so test for it first.
Data: TypeAlias = int | Undefined | Address | bytes | tuple[Any, ...]


class Constant(NamedTuple):
    type: Type
    data: Data

    @property
    def constant(self) -> "Constant":
        return self

    @property
    def integer(self) -> int | None:
        """The unsigned value of a scalar, or the one that all lanes share."""
        if isinstance(self.data, int):
            return self.data
        first, *others = self.lanes
        return first if isinstance(first, int) and all(lane == first for lane in others) else None

    @property
    def signed(self) -> int | None:
        value = self.integer
        return None if value is None else to_signed(value, self.type.element.bits)

    @property
    def lanes(self) -> tuple[Any, ...]:
        return self.data if self.type.is_vector else (self.data,)  # type: ignore[return-value]

    @property
    def is_undefined(self) -> bool:
        return all(isinstance(lane, Undefined) for lane in self.lanes)

    @property
    def symbol(self) -> str:
        assert isinstance(self.data, Address)
        return self.data.symbol

    def __repr__(self) -> str:
        return f"@{self.symbol}" if self.type is SYMBOL else f"{self.type} {self.data!r}"


@attrs.define(eq=False, repr=False)
class Register:
    """A virtual register. A block's label is one too, of type `LABEL`."""

    type: Type
    number: int = 0  # 0 until it is part of a module's code
    definition: "Instruction | None" = None
    replacement: "Value | None" = None  # its uses will read this instead

    @property
    def constant(self) -> Constant | None:
        """The constant that this value is known to be."""
        return None

    @property
    def integer(self) -> int | None:
        constant = self.constant
        return None if constant is None else constant.integer

    @property
    def signed(self) -> int | None:
        constant = self.constant
        return None if constant is None else constant.signed

    def __repr__(self) -> str:
        return f"%{self.number or '?'}:_({self.type})"


Value: TypeAlias = Register | Constant


def current(value: Value) -> Value:
    """What stands in a value's place after all replacements."""
    while isinstance(value, Register) and value.replacement is not None:
        value = value.replacement
    return value


def splat(type: Type, lane: int | Undefined) -> Constant:
    """A constant with one value in every lane. An integer wraps to the lane's width."""
    if isinstance(lane, int) and type.bits:
        lane &= (1 << type.element.bits) - 1
    return Constant(type, (lane,) * type.lanes if type.is_vector else lane)


def symbol(name: str) -> Constant:
    return Constant(SYMBOL, Address(name))


def to_signed(value: int, bits: int) -> int:
    return value - (1 << bits) if bits and value >> (bits - 1) else value


def float_to_bits(value: float, bits: int) -> int:
    """Round to the nearest IEEE 754 number of that width."""
    if bits not in FLOAT_FORMATS:
        raise Refusal(f"there is no {bits}-bit floating-point type")
    try:
        return int.from_bytes(struct.pack(FLOAT_FORMATS[bits], value), "little")
    except OverflowError:
        return float_to_bits(math.copysign(math.inf, value), bits)


def bits_to_float(value: int, bits: int) -> float:
    number: float = struct.unpack(FLOAT_FORMATS[bits], value.to_bytes(bits // 8, "little"))[0]
    return number
