"""Number literals, as LLVM IR and MIR write them."""

import math
import re

from mir.errors import Refusal
from mir.ir.types import FLOAT, Type
from mir.ir.values import bits_to_float, float_to_bits

_INTEGER = re.compile(r"-?\d{1,4000}|[us]?0x[0-9a-fA-F]+", re.ASCII)
_DOUBLE_BITS = re.compile(r"0x[0-9a-fA-F]{1,16}")
_DECIMAL = re.compile(r"-?\d+\.?\d*([eE][-+]?\d{1,4})?", re.ASCII)
_MANTISSA_BITS = {16: 10, 32: 23, 64: 52}


def parse_number(text: str, type: Type) -> int:
    """The bits of a literal of a scalar type. The type's bank says integer or float."""
    if not type.is_scalar:
        raise Refusal(f"a number cannot have the type {type}")
    if type.bank == FLOAT:
        return _parse_float(text, type.bits)
    if type.bits == 16 and re.fullmatch(r"0xR[0-9a-fA-F]{4}", text):  # a bfloat
        return int(text[3:], 16)
    if not _INTEGER.fullmatch(text):
        raise Refusal(f"'{text[:60]}' is not an integer")
    value = int(text.lstrip("us"), 16) if "x" in text else int(text)
    if not -(1 << type.bits - 1) <= value < 1 << type.bits:
        raise Refusal(f"{text[:60]} does not fit in {type.bits} bits")
    return value % (1 << type.bits)


def _parse_float(text: str, bits: int) -> int:
    if bits == 16 and re.fullmatch(r"0xH[0-9a-fA-F]{1,4}", text):
        return int(text[3:], 16)
    if _DOUBLE_BITS.fullmatch(text):  # always the bits of a double
        return convert_float(int(text, 16), 64, bits)
    if not _DECIMAL.fullmatch(text):
        raise Refusal(f"'{text[:60]}' is not a floating-point number")
    value = float(text)
    if bits < 64 and _is_tie(value, bits):
        from decimal import Decimal

        # It may look like one only because it was rounded to a double first.
        if error := Decimal(text).compare(Decimal(value)):
            value = math.nextafter(value, math.copysign(math.inf, error))
    return float_to_bits(value, bits)


def _is_tie(value: float, bits: int) -> bool:
    below, above = (math.nextafter(value, toward) for toward in (-math.inf, math.inf))
    return value != 0 and float_to_bits(below, bits) != float_to_bits(above, bits)


def convert_float(value: int, bits: int, new_bits: int) -> int:
    """Change a float's width. A NaN keeps its payload, which Python's floats would not."""
    number = bits_to_float(value, bits)
    if not math.isnan(number):
        return float_to_bits(number, new_bits)
    old, new = _MANTISSA_BITS[bits], _MANTISSA_BITS[new_bits]
    payload = (value % (1 << old) << new >> old) or 1 << new - 1
    return value >> bits - 1 << new_bits - 1 | float_to_bits(math.inf, new_bits) | payload


def spell_float(value: int, bits: int) -> str:
    number = bits_to_float(value, bits)
    for text in (f"{number:e}", f"{number:.8e}", f"{number:.16e}") if math.isfinite(number) else ():
        if _parse_float(text, bits) == value:
            return text
    return f"0xH{value:04X}" if bits == 16 else f"0x{convert_float(value, bits, 64):016X}"
