"""The operations that only compute, by opcode, as DXIL.rst defines them.

A float is a NumPy scalar of its own width. An integer is its bits, as an unsigned `int`. Results
are rounded or cut to their type afterwards.
"""

import math
import struct
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

from mir.ir.values import to_signed

Definition = Callable[..., Any]
NOT_FOUND = -1


def _in_double(function: Definition) -> Definition:
    return lambda x: function(np.float64(x))


def _quiet(choose: Definition) -> Definition:
    """A minimum or maximum passes over any NaN, and takes -0 to be below +0."""

    def extreme(x: Any, y: Any) -> Any:
        if x != x or y != y:
            return y if x != x else x
        return choose(x, y, key=lambda each: (each, math.copysign(1, each)))

    return extreme


float_min, float_max = _quiet(min), _quiet(max)


def _fused_multiply_add(x: Any, y: Any, z: Any) -> Any:
    if not (np.isfinite(x) and np.isfinite(y) and x and y):
        return x * y + z
    if not np.isfinite(z):
        return z
    exact = Fraction(x) * Fraction(y) + Fraction(z)
    try:
        return float(exact)
    except OverflowError:
        return math.inf if exact > 0 else -math.inf


def _dot(*operands: Any) -> Any:
    half = len(operands) // 2
    first, *rest = (x * y for x, y in zip(operands[:half], operands[half:], strict=True))
    return sum(rest, first)


def _dot_of_bytes(type: str) -> Definition:
    def add_products(total: int, x: int, y: int) -> Any:
        return total + _dot(*struct.unpack(f"8{type}", struct.pack("II", x, y)))

    return add_products


def _to_half_bits(x: Any) -> int:
    """Direct3D narrows a float towards zero, so a finite one stays finite."""
    half = np.float16(x)
    return int(half.view(np.uint16)) - bool(abs(np.float32(half)) > abs(x))


def _first_bit_from_top(bits: int, x: int) -> int:
    return bits - x.bit_length() if x else NOT_FOUND


PLAIN: dict[int, Definition] = {
    6: np.abs,  # FAbs
    7: lambda x: min(x, 1) if x > 0 else 0,  # Saturate
    8: np.isnan,
    9: np.isinf,
    10: np.isfinite,
    11: lambda x: np.isfinite(x) and abs(x) >= np.finfo(x.dtype).smallest_normal,  # IsNormal
    12: _in_double(np.cos),
    13: _in_double(np.sin),
    14: _in_double(np.tan),
    15: _in_double(np.arccos),
    16: _in_double(np.arcsin),
    17: _in_double(np.arctan),
    18: _in_double(np.cosh),
    19: _in_double(np.sinh),
    20: _in_double(np.tanh),
    21: _in_double(np.exp2),
    22: lambda x: np.minimum(x - np.floor(x), 1 - np.finfo(x.dtype).epsneg),  # Frc, always below 1
    23: _in_double(np.log2),
    24: np.sqrt,
    25: _in_double(lambda x: 1 / np.sqrt(x)),  # Rsqrt
    26: np.rint,
    27: np.floor,
    28: np.ceil,
    29: np.trunc,
    31: int.bit_count,  # Countbits
    32: lambda x: (x & -x).bit_length() - 1,  # FirstbitLo
    35: float_max,
    36: float_min,
    39: max,  # UMax
    40: min,  # UMin
    46: lambda x, y, z: x * y + z,  # FMad, which need not be fused
    47: _fused_multiply_add,
    48: lambda x, y, z: x * y + z,  # IMad
    49: lambda x, y, z: x * y + z,  # UMad
    54: _dot,
    55: _dot,
    56: _dot,
    101: lambda low, high: np.uint64(high << 32 | low).view(np.float64),  # MakeDouble
    102: lambda x: struct.unpack("<II", x.tobytes()),  # SplitDouble
    130: _to_half_bits,  # LegacyF32ToF16
    131: lambda x: np.uint16(x & 0xFFFF).view(np.float16),  # LegacyF16ToF32
    162: lambda total, *halves: total + _dot(*map(np.float32, halves)),  # Dot2AddHalf
    163: _dot_of_bytes("b"),  # Dot4AddI8Packed
    164: _dot_of_bytes("B"),  # Dot4AddU8Packed
}

# These take the overload's width first.
SIZED: dict[int, Definition] = {
    30: lambda bits, x: int(f"{x:0{bits}b}"[::-1], 2),  # Bfrev
    33: _first_bit_from_top,  # FirstbitHi
    34: lambda bits, x: _first_bit_from_top(bits, min(x, x ^ (1 << bits) - 1)),  # FirstbitSHi
    37: lambda bits, x, y: max(to_signed(x, bits), to_signed(y, bits)),  # IMax
    38: lambda bits, x, y: min(to_signed(x, bits), to_signed(y, bits)),  # IMin
    44: lambda bits, x, y: (x + y, x + y >> bits),  # UAddc
}
