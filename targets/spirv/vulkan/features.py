"""What a shader needs of the device beyond Vulkan 1.2's minimum, by Vulkan's own names."""

from typing import NamedTuple

from targets.spirv.vulkan.reflection import Shader

# Most features are "shader" and the name of a capability.
_SAME_NAME = ("Int8", "Int16", "Int64", "Float16", "Float64", "StorageImageExtendedFormats")
FEATURES = {
    **{name: f"shader{name}" for name in _SAME_NAME},
    **{
        name: f"shader{name}"
        for buffer in ("UniformBuffer", "StorageBuffer", "UniformTexelBuffer", "StorageTexelBuffer")
        for name in (f"{buffer}ArrayDynamicIndexing", f"{buffer}ArrayNonUniformIndexing")
    },
    "Int64Atomics": "shaderBufferInt64Atomics",
    "RuntimeDescriptorArray": "runtimeDescriptorArray",
}
FLOAT_CONTROLS = (
    *("SignedZeroInfNanPreserve", "DenormPreserve", "DenormFlushToZero"),
    *("RoundingModeRTE", "RoundingModeRTZ"),
)
GROUP = "GroupNonUniform"


class Needs(NamedTuple):
    features: list[str]  # to enable
    properties: list[str]  # to check
    subgroup_operations: list[str]  # after VkSubgroupFeatureFlagBits


def needs_of(shader: Shader) -> Needs:
    features = [FEATURES[each] for each in shader.capabilities if each in FEATURES]
    features += ["shaderSubgroupExtendedTypes"] * shader.has_extended_group_types
    modes = (mode for listed in shader.modes.values() for mode in listed)
    properties = {f"shader{name}Float{bits[0]}" for name, bits in modes if name in FLOAT_CONTROLS}
    groups = [each.removeprefix(GROUP) for each in shader.capabilities if each.startswith(GROUP)]
    return Needs(sorted(features), sorted(properties), sorted(x.lower() or "basic" for x in groups))
