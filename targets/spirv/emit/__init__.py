"""From selected code to a binary. Ids are numbered by first use, so no cache can change them."""

from mir.errors import Refusal
from mir.ir.module import Module
from targets.spirv.emit.declarations import KernelDeclarations
from targets.spirv.emit.entry_points import add_entry_points
from targets.spirv.emit.instructions import emit_functions


def emit(module: Module, pointer_bits: int) -> bytes:
    try:
        declarations = KernelDeclarations(module, pointer_bits)
        emit_functions(declarations)
        declarations.add_exported_globals()
        add_entry_points(declarations)
        return declarations.b.finish()
    except Refusal as refusal:
        raise module.source.refuse(1, refusal) from None
