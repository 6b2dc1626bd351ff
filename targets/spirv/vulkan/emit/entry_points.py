"""Entry points, with their interfaces, work-group sizes and float controls."""

import functools
from typing import Any

from mir.analysis.references import references
from mir.errors import Refusal
from targets.spirv.emit.decorations import Named, from_metadata, last_of_each
from targets.spirv.emit.modes import BY_WIDTH, check_local_size
from targets.spirv.vulkan.emit.declarations import ShaderDeclarations
from targets.spirv.vulkan.promises import MODES
from targets.spirv.vulkan.sizes import GROUP_SIZE


def add_entry_points(declarations: ShaderDeclarations) -> None:
    module, b = declarations.module, declarations.b
    edges = references(module)
    # From SPIR-V 1.4 on, the interface lists all variables, and not only the built-in ones.
    listed = declarations.inputs | (declarations.variables if b.version >= (1, 4) else set())
    for name in declarations.parameter_types:
        kernel, id = module.functions[name], declarations.symbol(name)
        interface = [declarations.symbol(each) for each in edges.get(name, ()) if each in listed]
        try:
            b.OpEntryPoint("GLCompute", id, name, *interface)
            if kernel.local_size:
                check_local_size(kernel, kernel.local_size)
                b.OpExecutionMode(id, "LocalSize", *kernel.local_size)
            else:
                declarations.symbol(GROUP_SIZE)
            for mode in float_controls(kernel.metadata.get(MODES, ())):
                b.OpExecutionMode(id, *mode)
        except Refusal as refusal:
            raise module.source.refuse(kernel.line, refusal) from None


@functools.lru_cache(maxsize=64)
def float_controls(nodes: tuple[Any, ...]) -> list[Named]:
    """The other modes that metadata can list are OpenCL's."""
    modes = from_metadata("ExecutionMode", nodes)
    controls = list(last_of_each((mode for mode in modes if mode[0] in BY_WIDTH), BY_WIDTH))
    truncated = [
        ("RoundingModeRTE", *mode[1:]) for mode in controls if mode[0] == "RoundingModeRTZ"
    ]
    return [mode for mode in controls if mode not in truncated]
