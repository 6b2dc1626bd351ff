"""The built-in variables of OpenCL. Selected code names one as `@__spirv_BuiltIn` and its name."""

from mir.ir.types import Type, i32, vector
from targets.spirv.storage import size_type

PREFIX = "__spirv_BuiltIn"
BY_DIMENSION = (
    "GlobalInvocationId",
    "LocalInvocationId",
    "WorkgroupId",
    "GlobalOffset",
    "GlobalSize",
    "WorkgroupSize",
    "EnqueuedWorkgroupSize",
    "NumWorkgroups",
)
SIZED = ("GlobalLinearId", "LocalInvocationIndex")
SINCE_OPENCL_2 = (*SIZED, "EnqueuedWorkgroupSize")


def built_in_type(name: str, pointer_bits: int) -> Type:
    if name in BY_DIMENSION:
        return vector(3, size_type(pointer_bits))
    if name in SIZED:
        return size_type(pointer_bits)
    return vector(4, i32) if name.endswith("Mask") else i32
