"""The instructions of selected code that are not simply encoded, and the form that each must have.

A form has a letter for each result, `=`, and one for each operand: `s`, `v` and `c` for a value on
a scalar bank, the vector bank and `scc`, `L` for a label, `G` a global, `n` a number, `w` a word.
"""

import re
from typing import NamedTuple

from mir.errors import Refusal
from mir.ir.shapes import Shape
from mir.ir.types import LABEL, SYMBOL, Type
from mir.passes.regalloc.machine import COPIES, IGNORED, PARTS_LANES, WAKES_LANES
from targets.amdgpu.opcodes import MASK, SCC, SGPR, VGPR

# What the lowering does for a shape. Those from JUMP on concern control.
MACHINE, NOTHING, FUNCTION, BLOCK, MOVE, SWAP, GLOBAL_ADDRESS = range(7)
JUMP, BRANCH_IF_SCC, BRANCH_UNLESS_SCC, SKIP_TO, WAVE_TO, LANES_TO, LOOP_LANES, STOP = range(7, 15)


class Pseudo(NamedTuple):
    form: str  # a regular expression
    action: int = NOTHING
    demands: int = 0  # of the allocator


PSEUDOS = {
    "FUNCTION": Pseudo("", FUNCTION, IGNORED),
    "BLOCK": Pseudo("", BLOCK),
    "PHI": Pseudo("s=sL|v=[sv]L"),
    "MOVE": Pseudo("s=s|v=[sv]", MOVE, COPIES),
    "SWAP": Pseudo("", SWAP),  # only the allocator writes it
    "REG_SEQUENCE": Pseudo("s=s+|v=[sv]+", NOTHING, COPIES),
    "EXTRACT": Pseudo("s=sn|v=[sv]n", NOTHING, COPIES),
    "PRELOADED": Pseudo("[sv]=w"),
    "KERNEL": Pseudo("=nnn"),
    "ADDRESS": Pseudo("s=G", GLOBAL_ADDRESS),
    "WAKE": Pseudo("=ws", MACHINE, WAKES_LANES),
    "SKIP_TO": Pseudo("=L?", SKIP_TO, WAKES_LANES),
    "WAVE_TO": Pseudo("=L", WAVE_TO),
    "LANES_TO": Pseudo("=L*", LANES_TO, PARTS_LANES),
    "LOOP_LANES": Pseudo("=wsLL", LOOP_LANES, PARTS_LANES),
    "s_branch": Pseudo("=L", JUMP),
    "s_cbranch_scc1": Pseudo("=LLc", BRANCH_IF_SCC),
    "s_cbranch_scc0": Pseudo("=LLc", BRANCH_UNLESS_SCC),
    "s_endpgm": Pseudo("=", STOP),
}
_LETTERS: dict[object, str] = {SGPR: "s", MASK: "s", VGPR: "v", SCC: "c", LABEL: "L", SYMBOL: "G"}


def _letter(item: Type | str | int | None) -> str:
    if isinstance(item, Type):
        return _LETTERS.get(item.bank or item, "?")
    return "n" if str(item).isdecimal() else "w"


def check_pseudo(shape: Shape) -> None:
    """Selected code may have been written by hand."""
    if shape.attributes:
        types = iter(shape.operands)
        words = shape.attributes[0][: shape.opcode.group or None]
        operands = [next(types, None) if word is None else word for word in words]
        form = "".join([*map(_letter, shape.results), "=", *map(_letter, operands)])
        if not re.fullmatch(PSEUDOS[shape.opcode.name].form, form):
            raise Refusal(f"{shape.opcode} has the wrong results or operands", "see docs/amdgpu.md")
