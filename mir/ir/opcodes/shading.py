"""HLSL's functions that Direct3D has one operation for. Other targets use the shared lowerings."""

import math
from typing import Any

from mir.ir.opcode import COMMUTES, Opcode, lanewise
from mir.ir.opcodes.library import G_FDOT
from mir.ir.shapes import Shape
from mir.ir.values import bits_to_float, to_signed


def _on_words(shape: Shape) -> str | None:
    return None if all(type.bits == 32 for type in shape.types) else "needs s32"


def _adds_halves_to_float(shape: Shape) -> str | None:
    return None if (shape.type.bits, shape.operands[1].bits) == (32, 16) else "needs s32 and s16"


def _fraction(x: float) -> float:
    return x - math.floor(x) + 0.0 if math.isfinite(x) else math.nan


def _zeros_above(x: int, bits: int) -> int:
    return bits - x.bit_length() if x else -1


def _dot_of_bytes(name: str, kind: str) -> Opcode:
    def byte(word: int, at: int) -> int:
        return to_signed(word >> at & 0xFF, 8) if kind == "signed" else word >> at & 0xFF

    def meaning(total: int, x: int, y: int) -> int:
        return total + sum(byte(x, at) * byte(y, at) for at in range(0, 32, 8))

    description = f"The first operand plus the products of the others' {kind} bytes."
    return lanewise(name, "i = i, i, i", description, check=_on_words, meaning=meaning)


def _dot_of_scalars(lanes: int) -> Opcode:
    def meaning(*operands: float, shape: Shape) -> Any:
        assert G_FDOT.meaning
        return G_FDOT.meaning(operands[:lanes], operands[lanes:], shape=shape)

    form, description = "f = " + ", ".join("ff" * lanes), "G_FDOT, with each lane an operand."
    return lanewise(f"G_FDOT{lanes}", form, description, meaning=meaning, approximate=True)


def _first_bit(name: str, description: str, meaning: Any) -> Opcode:
    return lanewise(name, "I = J", f"{description}; -1 if there is none.", meaning=meaning)


G_FSATURATE = lanewise(
    "G_FSATURATE",
    "F = F",
    "Clamps to the range from +0 to 1; NaN gives 0.",
    meaning=lambda x: min(x, 1.0) if x > 0 else 0.0,
)
G_FFRACT = lanewise("G_FFRACT", "F = F", "x - floor(x).", meaning=_fraction, approximate=True)
G_MAD = lanewise(
    "G_MAD",
    "I = I, I, I",
    "x * y + z.",
    COMMUTES,
    meaning=lambda x, y, z: x * y + z,
)
G_SDOT4_ADD = _dot_of_bytes("G_SDOT4_ADD", "signed")
G_UDOT4_ADD = _dot_of_bytes("G_UDOT4_ADD", "unsigned")
DOTS = {lanes: _dot_of_scalars(lanes) for lanes in (2, 3, 4)}
G_FDOT2, G_FDOT3, G_FDOT4 = DOTS.values()
G_UNPACK_LOW_HALF = lanewise(
    "G_UNPACK_LOW_HALF",
    "f = i",
    "Widens the half in a word's low bits.",
    check=_on_words,
    meaning=lambda x: bits_to_float(x & 0xFFFF, 16),
)
G_FDOT2_ADD = lanewise(
    "G_FDOT2_ADD",
    "f = f, g, g, g, g",
    "A float plus the dot product of two pairs of halves.",
    check=_adds_halves_to_float,
    meaning=lambda total, x0, x1, y0, y1: total + (x0 * y0 + x1 * y1),
    approximate=True,
)
G_FIRST_BIT_LOW = _first_bit(
    "G_FIRST_BIT_LOW", "Counts the zeros below the lowest one", lambda x: (x & -x).bit_length() - 1
)
G_FIRST_BIT_HIGH = _first_bit(
    "G_FIRST_BIT_HIGH", "Counts the zeros above the highest one", lambda x: _zeros_above(x, x.bits)
)
G_FIRST_BIT_SIGNED = _first_bit(
    "G_FIRST_BIT_SIGNED",
    "Counts the bits above the highest that differs from the sign",
    lambda x: _zeros_above(max(x.signed, ~x.signed), x.bits),
)
