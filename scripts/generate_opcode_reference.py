"""Writes docs/opcodes.md from the definitions of the opcodes."""

import importlib
import pkgutil
from pathlib import Path

from mir.ir import opcodes
from mir.ir.opcode import Opcode
from mir.text.fixture.instructions import INTERNAL

OUTPUT = Path(__file__).parent.parent / "docs" / "opcodes.md"
HEADING = """# Generic opcodes

`scripts/generate_opcode_reference.py` writes this page from `mir/ir/opcodes/`.

A form lists the results, then the operands, then any attributes. One letter stands for one type,
and `...` repeats. [fixtures.md](fixtures.md#spellings) shows how attributes are written.

| letters | type, or in upper case also a vector of it |
| --- | --- |
| I, J, K | an integer |
| F, G | a float of 16, 32 or 64 bits |
| P, Q | a pointer |
| B | a boolean, `s1` |
| N | an integer or a pointer |
| T, U | any value |
| L, S | a block; a function or a global |
"""


def reference() -> str:
    lines = [HEADING]
    for found in pkgutil.iter_modules(opcodes.__path__):
        module = importlib.import_module(f"{opcodes.__name__}.{found.name}")
        listed = [each for each in vars(module).values() if isinstance(each, Opcode)]
        rows = [row(each) for each in dict.fromkeys(listed) if each not in INTERNAL]
        if rows:
            lines += f"## {found.name.capitalize()}\n", "| opcode | form | meaning |"
            lines += "| --- | --- | --- |", *rows, ""
    return "\n".join(lines)


def row(opcode: Opcode) -> str:
    form = "; ".join(
        filter(None, (opcode.form + " ..." * bool(opcode.group), ", ".join(opcode.attributes)))
    )
    return f"| `{opcode.name}` | {form} | {opcode.description} |"


if __name__ == "__main__":
    OUTPUT.write_text(reference(), encoding="utf-8")
