"""Every generic opcode, defined once. Import this package as `op`, and write `op.G_ADD`."""

# ruff: noqa: F403
from mir.ir.opcodes.control import *
from mir.ir.opcodes.floating import *
from mir.ir.opcodes.gpu import *
from mir.ir.opcodes.groups import *
from mir.ir.opcodes.integer import *
from mir.ir.opcodes.library import *
from mir.ir.opcodes.memory import *
from mir.ir.opcodes.resources import *
from mir.ir.opcodes.shading import *
from mir.ir.opcodes.structure import *
from mir.ir.opcodes.vector import *
