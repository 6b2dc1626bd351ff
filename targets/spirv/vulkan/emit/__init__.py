"""From selected code to a shader. The instructions are written as they are for OpenCL."""

from mir.errors import Refusal
from mir.ir.module import Module
from targets.spirv.emit.instructions import emit_functions
from targets.spirv.vulkan.emit.declarations import ShaderDeclarations
from targets.spirv.vulkan.emit.entry_points import add_entry_points


def emit(module: Module) -> bytes:
    try:
        declarations = ShaderDeclarations(module)
        emit_functions(declarations)
        declarations.allow_divergent_slots()
        add_entry_points(declarations)
        return declarations.b.finish()
    except Refusal as refusal:
        raise module.source.refuse(1, refusal) from None
