"""The instructions of gfx1100: names, encodings, opcodes and operands. Rows are parsed when used.

A VOP1, VOP2 or VOPC instruction has one row for both its forms, with the operands of the VOP3 one.
The one-word form uses `vcc_lo` for each lane mask, and `dst` for an accumulator.
"""

import functools
from pathlib import Path
from typing import NamedTuple

from targets.amdgpu.isa.encodings import VOP3_BASE


class Operand(NamedTuple):
    field: str  # of the encoding, or "literal" for the word after the instruction
    kind: str  # "s" scalar, "v" vector, "x" either or a constant, "f" likewise with neg, "k" number
    bits: int

    @property
    def registers(self) -> int:
        return -(-self.bits // 32)


class Entry(NamedTuple):
    name: str
    encoding: str  # a key of ENCODINGS
    number: int
    has_vop3: bool  # it is a one-word vector instruction that also has a two-word form
    operands: tuple[Operand, ...]  # in the assembler's order

    def operand(self, field: str) -> Operand | None:
        return next((each for each in self.operands if each.field == field), None)

    @property
    def long_form(self) -> tuple[str, int]:
        """The encoding and the opcode that can hold any operands."""
        if not self.has_vop3:
            return self.encoding, self.number
        return "VOP3SD" if self.operand("sdst") else "VOP3", self.number + VOP3_BASE[self.encoding]


@functools.cache
def _text() -> str:
    return Path(__file__).with_name("gfx1100.txt").read_text(encoding="utf-8")


def _parse(row: str) -> Entry:
    name, encoding, number, *operands = row.split()
    parts = (operand.split(":") for operand in operands)
    parsed = tuple(Operand(field, kind[0], int(kind[1:])) for field, kind in parts)
    return Entry(name, encoding.rstrip("+"), int(number), encoding.endswith("+"), parsed)


@functools.lru_cache(maxsize=4096)
def find(name: str) -> Entry | None:
    text = _text()
    start = text.find(f"\n{name} ") + 1
    return _parse(text[start : text.index("\n", start)]) if start and " " not in name else None


@functools.cache
def entries() -> dict[tuple[str, int], Entry]:
    """Every instruction, under the encoding and opcode of each of its forms."""
    rows = [_parse(row) for row in _text().splitlines() if not row.startswith("#")]
    return {key: row for row in rows for key in ((row.encoding, row.number), row.long_form)}
