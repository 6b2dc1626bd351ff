"""The fields of IEEE 754's binary formats, for rules that take floats apart as integers."""

from typing import NamedTuple

from mir.ir.types import Type


class Format(NamedTuple):
    bits: int
    fraction_bits: int

    @property
    def sign(self) -> int:
        return 1 << self.bits - 1

    @property
    def hidden_one(self) -> int:
        """The leading bit of a significand. It is also the least normal number."""
        return 1 << self.fraction_bits

    @property
    def infinity(self) -> int:
        return self.sign - self.hidden_one

    @property
    def quiet_nan(self) -> int:
        return self.infinity | self.hidden_one >> 1

    @property
    def exponent_bits(self) -> int:
        return self.bits - 1 - self.fraction_bits

    @property
    def bias(self) -> int:
        """It is also the greatest exponent."""
        return (1 << self.exponent_bits - 1) - 1

    def power_of_two(self, exponent: int) -> int:
        """The bits of a normal power of two, or of infinity if that is too large."""
        return min(self.bias + exponent << self.fraction_bits, self.infinity)


FORMATS = {16: Format(16, 10), 32: Format(32, 23), 64: Format(64, 52)}


def format_of(type: Type) -> Format:
    return FORMATS[type.element.bits]
