"""The optional features that a shader uses. The validator works them out too, and compares."""

from collections.abc import Iterator, Sequence

from mir.ir.module import Module
from mir.ir.shapes import Shape
from mir.ir.types import f16, f64, i16, i64
from mir.passes.addressing.objects import ARGUMENTS
from targets.dxil.instructions import called_by
from targets.dxil.models import Model, model_of, require
from targets.dxil.operations import NATIVE_HALVES, OPERATIONS
from targets.dxil.resources import READ_TEXELS, UAV, WIDE_ATOMIC, Resource

# Each feature's bits in the shader flags, and in the part SFI0.
FEATURES = {
    "doubles": (1 << 2, 1 << 0),
    "raw and structured buffers": (1 << 4, 0),
    "native 16-bit types": (1 << 5 | 1 << 23, 1 << 18),
    "double extensions": (1 << 6, 1 << 5),
    "tiled resources": (1 << 12, 1 << 8),
    "typed UAV loads of several lanes": (1 << 13, 1 << 11),
    "64 UAVs": (1 << 15, 1 << 3),
    "wave operations": (1 << 19, 1 << 14),
    "64-bit integers": (1 << 20, 1 << 15),
    "64-bit atomics on typed resources": (1 << 27, 1 << 22),
    "resources that do not alias": (1 << 33, 0),
}
OF_TYPE = {
    f64: "doubles",
    i64: "64-bit integers",
    **dict.fromkeys((f16, i16), "native 16-bit types"),
}
DOUBLE_EXTENSIONS = ("fdiv", "uitofp", "sitofp", "fptoui", "fptosi", "dx.Fma")
FEW_UAVS = 8
ALIASING_FLAG: Model = (6, 7)


def features_of(module: Module, resources: Sequence[Resource]) -> set[str]:
    found = {each for shape in module.code.used_shapes() for each in _of_instruction(shape)}
    if OF_TYPE[f16] in found:
        require(NATIVE_HALVES, model_of(module), "a 16-bit value")
    found.update(each for resource in resources for each in _of_resource(resource))
    lengths = [each.object.slots for each in resources if each.register_class == UAV]
    if sum(length or FEW_UAVS + 1 for length in lengths) > FEW_UAVS:
        found.add("64 UAVs")
    # HLSL promises this of its resources. A kernel's pointer parameters do not.
    if lengths and model_of(module) >= ALIASING_FLAG and not _takes_arguments(module):
        found.add("resources that do not alias")
    return found


def _takes_arguments(module: Module) -> bool:
    return any(each.metadata.get(ARGUMENTS) for each in module.functions.values())


def shader_flags(features: set[str]) -> int:
    return sum(FEATURES[name][0] for name in features)


def feature_info(features: set[str]) -> int:
    return sum(FEATURES[name][1] for name in features)


def _of_instruction(shape: Shape) -> Iterator[str]:
    yield from (OF_TYPE[type] for type in shape.types if type in OF_TYPE)
    if f64 in shape.types and shape.opcode.name in DOUBLE_EXTENSIONS:
        yield "double extensions"
    if (name := called_by(shape.opcode.name)) and OPERATIONS[name].is_wave:
        yield "wave operations"
    if name == "CheckAccessFullyMapped":
        yield "tiled resources"


def _of_resource(resource: Resource) -> Iterator[str]:
    if resource.object.kind in ("buffer", "structured"):
        yield "raw and structured buffers"
    if READ_TEXELS in resource.uses and resource.texel_lanes > 1:
        yield "typed UAV loads of several lanes"
    if WIDE_ATOMIC in resource.uses and resource.object.kind == "texels":
        yield "64-bit atomics on typed resources"
