"""The builder that a shader's selection rules get."""

import functools
from collections.abc import Callable
from typing import Any, ClassVar

from mir.ir.builder import Builder
from mir.ir.layout import Layout
from mir.ir.module import Module
from mir.ir.types import Type, i32, vector
from mir.ir.values import Value, symbol
from mir.passes.addressing import Object, object_of
from mir.passes.select import Selector
from targets.spirv.select.builder import SelectionBuilder, shared
from targets.spirv.vulkan.sizes import GROUP_SIZE

ID_BITS = 32
TexelBuffers = tuple[tuple[str, Object], ...]


class ShaderBuilder(SelectionBuilder):
    # Vulkan has no scope beyond the device, orders nothing within an invocation, and has no
    # sequential consistency.
    renamed: ClassVar[dict[str, str]] = {
        "CrossDevice": "Device",
        "Invocation": "Workgroup",
        "SequentiallyConsistent": "AcquireRelease",
        "CrossWorkgroupMemory": "UniformMemory",
        "SubgroupMaxSize": "SubgroupSize",
    }

    def __init__(self, layout: Layout, texel_buffers: TexelBuffers) -> None:
        super().__init__(layout, ID_BITS)
        self.texel_buffers = dict(texel_buffers)

    def glsl(self, name: str, type: Type, *operands: Any) -> Value:
        """An instruction of the GLSL.std.450 library."""
        return self.OpExtInst(type, "GLSL.std.450", name, *operands)

    def built_in(self, name: str) -> Value:
        if name == "WorkgroupSize":  # a constant, and not a variable
            return self.OpCopyObject(vector(3, i32), symbol(GROUP_SIZE))
        return super().built_in(name)


def _texel_buffers(module: Module) -> TexelBuffers:
    """An image's type holds more than an access's shape does."""
    objects = ((name, object_of(variable)) for name, variable in module.globals.items())
    return tuple((name, object) for name, object in objects if object.kind == "texels")


def _builder_for(module: Module) -> Callable[[], Builder]:
    return functools.partial(ShaderBuilder, module.layout, _texel_buffers(module))


selector = Selector(_builder_for, shared, depends_on=_texel_buffers)
