"""The banks and opcodes of selected code. `docs/amdgpu.md` describes its form."""

import functools
import re

from mir.ir.opcode import CONVERGENT, EFFECTS, IS_PHI, READS, TERMINATOR, Opcode

SGPR, VGPR, MASK, SCC = "sgpr", "vgpr", "mask", "scc"

_ENDS_BLOCK = TERMINATOR | EFFECTS
_PSEUDO_TRAITS = {
    **dict.fromkeys(("MOVE", "REG_SEQUENCE", "EXTRACT", "PRELOADED", "ADDRESS"), 0),
    **dict.fromkeys(("KERNEL", "WAKE", "SKIP_TO", "WAVE_TO"), EFFECTS),
    **dict.fromkeys(("LANES_TO", "LOOP_LANES"), _ENDS_BLOCK),
}
# The traits of a machine instruction, by the first pattern that its name starts with.
_MACHINE_TRAITS = {
    r"s_(branch|cbranch|endpgm)": _ENDS_BLOCK,
    r"(s|ds|global|scratch|flat|buffer)_load": READS,
    r"ds_(b?permute|swizzle)|v_(read|write|perm)\w*lane|v_\w+_dpp": CONVERGENT,
    r"(ds|global|scratch|flat|buffer)_|s_(wait|barrier|sleep|trap|sethalt)": READS | EFFECTS,
    r"[sv]_": 0,
}


@functools.cache
def amdgpu_opcode(name: str) -> Opcode | None:
    """Its one attribute lists the operands as words, with None for each value."""
    if name == "PHI":
        return Opcode(name, "T = T, L", "", IS_PHI, ("words",), group=2)
    matches = (traits for start, traits in _MACHINE_TRAITS.items() if re.match(start, name))
    traits = _PSEUDO_TRAITS.get(name, next(matches, None))
    return None if traits is None else Opcode(name, "T... = T...", "", traits, ("words",))
