"""How a constant becomes an operand: one of the inline codes, or else a literal word."""

from mir.ir.context import Constants
from mir.ir.values import float_to_bits, to_signed
from mir.jit import Column, Table, cold, zeros
from mir.tables import Memo
from targets.amdgpu.isa.encodings import INLINE_FLOATS, INLINE_INTEGERS, LITERAL

# Ways to read a constant. From 0 up, it is the n-th word.
DOUBLE, HALF, SHORT, NUMBER = -1, -2, -3, -4
WIDTHS = {DOUBLE: 64, HALF: 16, SHORT: 16}
UNENCODABLE = -1

_INTEGER_CODES = {number: code for code, number in INLINE_INTEGERS.items()}
_FLOAT_CODES = {
    (bits, float_to_bits(number, bits)): code
    for bits in (16, 32, 64)
    for code, number in INLINE_FLOATS.items()
}


def inline_code(value: int, bits: int, is_float: bool = True) -> int | None:
    """Only 16-bit integer operands do not take the floats of their own width."""
    value &= (1 << bits) - 1
    code = _INTEGER_CODES.get(to_signed(value, bits))
    return code or (_FLOAT_CODES.get((bits, value)) if is_float else None)


class Immediates(Table):
    """An immediate is a constant that is read in one way."""

    known: Memo
    code: Column  # by immediate: the operand code
    word: Column  # by immediate: the literal, or the number

    def __init__(self, constants: Constants) -> None:
        self.constants, self.known, self.code, self.word = constants, Memo(), zeros(1), zeros(1)

    def find(self, operand: int, reading: int) -> int:
        immediate = self.known.pair_key(operand, reading)
        if immediate == len(self.code):
            self.add(operand, reading)
        return immediate

    @cold
    def add(self, operand: int, reading: int) -> int:
        constant = self.constants[-operand]
        value = (constant.signed or 0) >> 32 * max(reading, 0)
        bits = WIDTHS.get(reading, 32)
        code = inline_code(value, bits, reading != SHORT) or LITERAL
        is_wide = value != to_signed(value & 0xFFFFFFFF, 32)
        if (reading == DOUBLE and code == LITERAL) or (reading == NUMBER and is_wide):
            code = UNENCODABLE
        self.code.append(code)
        self.word.append(to_signed(value & (1 << min(bits, 32)) - 1, 32))
        return 0
