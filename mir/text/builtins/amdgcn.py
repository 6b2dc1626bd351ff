"""The `llvm.amdgcn.*` intrinsics keep their names. Their effects choose the opcode."""

from mir.ir import opcodes as op
from mir.ir.effects import amdgcn_traits
from mir.ir.opcode import CONVERGENT, Opcode

_OPCODES = {0: op.G_INTRINSIC, CONVERGENT: op.G_INTRINSIC_CONVERGENT}


def opcode_for(name: str) -> Opcode:
    """The name is without `llvm.amdgcn.`."""
    return _OPCODES.get(amdgcn_traits(name), op.G_INTRINSIC_CONVERGENT_W_SIDE_EFFECTS)
