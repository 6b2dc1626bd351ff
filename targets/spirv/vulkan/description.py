"""The description that `gmir compile --describe` writes, for hosts to read."""

from typing import Any

import attrs

from mir.analysis.references import references
from mir.ir.module import Module
from mir.passes import addressing
from mir.passes.addressing import Object, object_of
from targets.spirv.vulkan import objects
from targets.spirv.vulkan.features import needs_of
from targets.spirv.vulkan.reflection import reflect
from targets.spirv.vulkan.sizes import SIZE_IDS, WORK_DIM_ID

DESCRIPTORS = {
    "StorageBuffer": "storage_buffer",
    "UniformBuffer": "uniform_buffer",
    "StorageTexelBuffer": "storage_texel_buffer",
    "UniformTexelBuffer": "uniform_texel_buffer",
}


def _resource(object: Object) -> dict[str, Any]:
    shown = {
        "name": object.name,
        "set": object.space,
        "binding": object.binding,
        "descriptor": DESCRIPTORS[objects.descriptor_of(object)],
        "count": object.slots,
        "writable": object.is_writable,
    }
    if object.kind == "texels":
        return shown | {"format": objects.texel_format(object)}
    return shown | ({"stride": object.stride} if object.stride else {})


def describe(module: Module, binary: bytes) -> dict[str, Any]:
    """Of a selected module, and of its binary."""
    shader, used, kernels = reflect(binary), references(module), {}
    signatures = attrs.evolve(module, code=module.code.successor())
    work_dim_id = WORK_DIM_ID if shader.reads_work_dim else None
    for name, kernel in addressing.describe(signatures).items():
        symbols = dict.fromkeys(each.removeprefix(objects.WIDE) for each in used.get(name, ()))
        found = [object_of(module.globals[each]) for each in symbols if each in module.globals]
        found.sort(key=lambda each: (each.space, each.binding, each.name))
        kernels[name] = {
            "local_size": kernel["local_size"],
            "local_size_ids": None if kernel["local_size"] else list(SIZE_IDS),
            "work_dim_id": work_dim_id,
            "arguments": kernel["arguments"],
            "push_constant_bytes": kernel["parameter_bytes"] or shader.kernels[name].pushed_bytes,
            "resources": [_resource(each) for each in found if each.kind in objects.BOUND_KINDS],
        }
    return {"vulkan": "1.2", **needs_of(shader)._asdict(), "kernels": kernels}
