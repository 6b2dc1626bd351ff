"""The description that `gmir compile --describe` writes, for hosts to read."""

from typing import Any

from mir.ir.module import Module
from mir.passes import addressing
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


def _resource(object: addressing.Object) -> dict[str, Any]:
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
    """Of a module that has been through `legalize`, and of its binary."""
    shader, kernels = reflect(binary), {}
    work_dim_id = WORK_DIM_ID if WORK_DIM_ID in shader.specialization_ids else None
    for name, kernel in addressing.describe(module).items():
        kernels[name] = {
            "local_size": kernel["local_size"],
            "local_size_ids": None if kernel["local_size"] else list(SIZE_IDS),
            "work_dim_id": work_dim_id,
            "arguments": kernel["arguments"],
            "push_constant_bytes": kernel["parameter_bytes"],
            "resources": [_resource(addressing.Object(**each)) for each in kernel["resources"]],
        }
    return {"vulkan": "1.2", **needs_of(shader)._asdict(), "kernels": kernels}
