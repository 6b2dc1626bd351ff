"""Values with Python's operators, so that a formula reads as it would on paper.

Each operator builds one instruction. A Python number beside a value stands for a constant.
"""

import math
from collections.abc import Callable
from typing import Any, Self, TypeVar

from mir.ir import opcodes as op
from mir.ir.opcode import Opcode
from mir.ir.shapes import NO_FLAGS, Shape
from mir.ir.types import s32, s64, vector
from mir.ir.values import Value
from mir.passes.legalize.builder import LegalizingBuilder
from mir.passes.legalize.formats import Format, format_of

ROUGHLY = frozenset({"afn"})  # lets a division or a root be a few ulps off
WORD = 32
TWO_WORDS = vector(2, s32)

Same = TypeVar("Same", bound="Number")


class Number:
    operand: Value  # where this stands for one of the rule's own, which may be a constant

    def __init__(self, b: LegalizingBuilder, value: Value) -> None:
        self.b, self.value = b, value

    def like(self, other: Self | float) -> Self:
        """Make a Python number a constant of this type."""
        if isinstance(other, Number):
            return other
        number = float(other) if isinstance(self, Real) else other
        return type(self)(self.b, self.b.constant(self.value.type, number))

    def apply(
        self, opcode: Opcode, *others: Self | float, flags: frozenset[str] = NO_FLAGS
    ) -> Self:
        operands = [self.like(each).value for each in others]
        return type(self)(self.b, self.b.apply(opcode, self.value, *operands, flags=flags))


def _operator(opcode: Opcode) -> Callable[[Same, Same | float], Same]:
    return lambda x, y: x.apply(opcode, y)


def _reflected(opcode: Opcode) -> Callable[[Same, float], Same]:
    return lambda x, y: x.like(y).apply(opcode, x)


def _comparison(opcode: Opcode, predicate: str) -> Callable[[Same, Same | float], "Truth"]:
    return lambda x, y: Truth(x.b, x.b.apply(opcode, predicate, x.value, x.like(y).value))


class Truth(Number):
    __and__, __or__, __xor__ = _operator(op.G_AND), _operator(op.G_OR), _operator(op.G_XOR)

    def __invert__(self) -> "Truth":
        return self ^ 1

    def __bool__(self) -> bool:
        raise TypeError("this is known only when the kernel runs: use `where`")


class Integer(Number):
    """It is signed, except where a method says otherwise."""

    __add__, __sub__, __mul__ = _operator(op.G_ADD), _operator(op.G_SUB), _operator(op.G_MUL)
    __and__, __or__, __xor__ = _operator(op.G_AND), _operator(op.G_OR), _operator(op.G_XOR)
    __lshift__, __rshift__ = _operator(op.G_SHL), _operator(op.G_ASHR)
    __rsub__ = _reflected(op.G_SUB)
    __lt__, __gt__ = _comparison(op.G_ICMP, "slt"), _comparison(op.G_ICMP, "sgt")
    equals, is_below_unsigned = _comparison(op.G_ICMP, "eq"), _comparison(op.G_ICMP, "ult")
    at_most, at_least = _operator(op.G_SMIN), _operator(op.G_SMAX)

    def has_bit(self, bit: int) -> Truth:
        return (self & bit).equals(bit)

    def to_real(self, model: "Real", conversion: Opcode = op.G_SITOFP) -> "Real":
        return Real(self.b, self.b.apply(conversion, model.value.type, self.value))


class Real(Number):
    """A float, a double, or a vector of floats."""

    __add__, __sub__, __mul__ = _operator(op.G_FADD), _operator(op.G_FSUB), _operator(op.G_FMUL)
    __radd__, __rmul__, __rsub__ = _operator(op.G_FADD), _operator(op.G_FMUL), _reflected(op.G_FSUB)
    __lt__, __gt__ = _comparison(op.G_FCMP, "olt"), _comparison(op.G_FCMP, "ogt")
    __le__, __ge__ = _comparison(op.G_FCMP, "ole"), _comparison(op.G_FCMP, "oge")
    equals, differs = _comparison(op.G_FCMP, "oeq"), _comparison(op.G_FCMP, "une")

    def __neg__(self) -> "Real":
        return self.apply(op.G_FNEG)

    def __abs__(self) -> "Real":
        return self.apply(op.G_FABS)

    def __truediv__(self, divisor: "Real") -> "Real":
        """It may be 2.5 ulps off, as a GPU's division is."""
        return self.apply(op.G_FDIV, divisor, flags=NO_FLAGS if self.is_double else ROUGHLY)

    def __rtruediv__(self, dividend: float) -> "Real":
        return self.like(dividend) / self

    def rough_root(self) -> "Real":
        return self.apply(op.G_FSQRT, flags=NO_FLAGS if self.is_double else ROUGHLY)

    def times_plus(self, factor: "Real | float", addend: "Real | float") -> "Real":
        """Fused where that is free."""
        return (
            self.apply(op.G_FMA, factor, addend) if self.has(op.G_FMA) else self * factor + addend
        )

    def at_most(self, limit: float) -> "Real":
        """NaN stays."""
        return where(self > limit, limit, self)

    def within(self, limit: float) -> "Real":
        return where(self < -limit, -limit, self.at_most(limit))

    def is_nan(self) -> Truth:
        return self.differs(self)

    def is_ordinary(self) -> Truth:
        """Neither zero, infinite nor NaN."""
        return (abs(self) > 0) & (abs(self) < math.inf)

    def negated_if(self, condition: Truth) -> "Real":
        return where(condition, -self, self)

    def without_negative_zero(self) -> "Real":
        """Adding 0 would do, but drivers drop that."""
        return where(self.equals(0), 0, self)

    def resized(self, bits: int) -> "Real":
        if bits == self.form.bits:
            return self
        opcode = op.G_FPEXT if bits > self.form.bits else op.G_FPTRUNC
        return Real(self.b, self.b.apply(opcode, self.value.type.with_bits(bits), self.value))

    # The format, and what the target has for it

    @property
    def form(self) -> Format:
        return format_of(self.value.type)

    @property
    def digits(self) -> int:
        return self.form.fraction_bits + 1

    @property
    def is_double(self) -> bool:
        return self.form.bits > WORD

    def has(self, opcode: Opcode) -> bool:
        type = self.value.type
        types = [type if each == "F" else type.with_bits(WORD) for each in opcode.operand_letters]
        return self.b.legality.is_legal(Shape(opcode, (type,), tuple(types)))

    # The bits, as 32-bit words, since 64-bit integers are an optional feature

    def words(self) -> list[Integer]:
        """The lowest comes first. The last holds the sign and the exponent."""
        b, values = self.b, [self.value]
        if self.is_double and b.support.has(TWO_WORDS):
            values = b.lanes(b.bitcast(TWO_WORDS, self.value))
        elif self.is_double:
            values = b.limbs(self.value, s32)
        return [Integer(b, value) for value in values]

    def with_top_word(self, top: Integer) -> "Real":
        return self.from_words([*self.words()[:-1], top])

    def from_words(self, words: list[Integer]) -> "Real":
        b, values = self.b, [word.value for word in words]
        if self.is_double and b.support.has(TWO_WORDS):
            return Real(b, b.bitcast(s64, b.vector(values)))
        return Real(b, b.from_limbs(s64, values) if self.is_double else values[0])

    @property
    def exponent_place(self) -> int:
        """Where the exponent starts in the top word."""
        return self.form.fraction_bits % WORD

    def has_sign_bit(self) -> Truth:
        return self.words()[-1] < 0

    def times_sign_of(self, other: "Real") -> "Real":
        return self.with_top_word(self.words()[-1] ^ (other.words()[-1] & 1 << WORD - 1))


def where(condition: Truth, x: Same | float, y: Same | float) -> Same:
    """Chooses when the kernel runs. One of the two must be a value, to give the type."""
    model: Any = x if isinstance(x, Number) else y
    b = condition.b
    chosen: Same = type(model)(
        b, b.select(condition.value, model.like(x).value, model.like(y).value)
    )
    return chosen
