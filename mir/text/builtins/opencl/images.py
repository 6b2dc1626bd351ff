"""Reading, writing and measuring images. These stay intrinsics, under SPIR-V's names."""

from typing import NamedTuple

from mir.errors import Refusal
from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.types import FLOAT, INT, Type, f32, handle, i32, s32, vector
from mir.ir.values import Constant, Value
from mir.text.builtins.opencl.family import Family, Overload
from mir.text.builtins.opencl.handles import (
    BUFFER,
    SAMPLER,
    as_handle,
    as_result,
    intrinsic,
    type_named,
)

TEXELS = {"f": FLOAT, "h": FLOAT, "i": INT, "ui": INT}
LOD, GRADIENTS, SAMPLE = 0x2, 0x4, 0x40  # SPIR-V's masks for the operands that follow
AXES = {"get_image_width": 0, "get_image_height": 1, "get_image_depth": 2}
QUERIES = {  # the instruction, and what OpenCL's numbers add to SPIR-V's
    "get_image_channel_data_type": ("ImageQueryFormat", 0x10D0),
    "get_image_channel_order": ("ImageQueryOrder", 0x10B0),
    "get_image_num_samples": ("ImageQuerySamples", 0),
    "get_image_num_mip_levels": ("ImageQueryLevels", 0),
}

family = Family()


class Image(NamedTuple):
    value: Value
    dimension: int
    is_depth: bool
    is_array: bool
    has_samples: bool

    @property
    def axes(self) -> int:
        return 1 if self.dimension == BUFFER else self.dimension + 1


def image_of(b: Builder, call: Overload, x: Value) -> Image:
    type = x.type if x.type.is_handle else type_named(call.kind(0).removeprefix("ocl_"))
    if type is None or type.detail != "spirv.Image" or len(type.members) != 8:
        raise call.mismatch(f"needs an image, not {x.type}")
    _, dimension, depth, array, samples, *_ = type.members
    if dimension not in (0, 1, 2, BUFFER):
        raise call.mismatch(f"cannot use {type}")
    return Image(as_handle(b, call, x, type), dimension, depth == 1, bool(array), bool(samples))


def sampled_image(b: Builder, call: Overload, image: Image, sampler: Value) -> Value:
    """SPIR-V wants this in the block that uses it. An instruction with effects stays there."""
    type = handle("spirv.SampledImage", *image.value.type.members)
    return intrinsic(
        b, "SampledImage", [type], [image.value, as_handle(b, call, sampler, SAMPLER)]
    )[0]


def _texel_bank(call: Overload) -> str:
    return TEXELS[call.function.partition("_image")[2]]


def check_access(call: Overload, image: Image, texel: Type, coordinate: Value) -> None:
    if not texel.element.is_scalar or texel.lanes not in ((1, 4) if image.is_depth else (4,)):
        raise call.mismatch(f"has no texels of {texel}")
    if not coordinate.type.element.is_scalar or coordinate.type.lanes < image.axes + image.is_array:
        raise call.mismatch(f"cannot take {coordinate.type} as a coordinate")


def _first_lanes(b: Builder, x: Value, count: int) -> Value:
    """OpenCL C pads a gradient of three lanes to four."""
    return b.vector(b.lanes(x)[:count]) if x.type.lanes > count else x


@family.of("i", "__translate_sampler_initializer")
def literal_sampler(b: Builder, call: Overload, bits: Value) -> Value:
    return as_result(b, call, Constant(SAMPLER, call.immediate(bits)))


@family.of("xx|ttt", *(f"read_image{texel}" for texel in TEXELS))
def read(b: Builder, call: Overload, source: Value, *rest: Value) -> Value:
    image, type = image_of(b, call, source), call.type.on(_texel_bank(call))
    if rest[0].type.element.is_scalar and call.kind(1) != "ocl_sampler":
        check_access(call, image, type, rest[0])
        if len(rest) != 1 + image.has_samples:
            raise call.mismatch(f"does not take {len(call.arguments)} arguments for this image")
        sample = [b.constant(s32, SAMPLE), rest[1]] if image.has_samples else []
        return intrinsic(b, "ImageRead", [type], [image.value, rest[0], *sample])[0]
    if len(rest) == 1:
        raise call.mismatch("needs a coordinate")
    sampler, coordinate, *detail = rest
    check_access(call, image, type, coordinate)
    detail = [_first_lanes(b, x, image.axes) for x in detail] or [b.constant(f32.plain, 0.0)]
    mask = [b.constant(s32, LOD if len(detail) == 1 else GRADIENTS)]
    floats = [coordinate] * call.is_float(2) + detail
    operands = [sampled_image(b, call, image, sampler), coordinate, *mask, *detail]
    four = vector(4, type.element)
    (texel,) = intrinsic(b, "ImageSampleExplicitLod", [four], operands, floats)
    return texel if type.is_vector else b.extract_vector_elt(type.plain, texel, 0)  # a depth


@family.of("xjt|t", *(f"write_image{texel}" for texel in TEXELS))
def write(b: Builder, call: Overload, target: Value, coordinate: Value, *rest: Value) -> None:
    image, (*level, texel) = image_of(b, call, target), rest
    check_access(call, image, texel.type, coordinate)
    if level and level[0].integer != 0:
        raise Refusal(f"the built-in {call.function} is not supported for a mipmap level above 0")
    operands = [image.value, coordinate, texel]
    intrinsic(b, "ImageWrite", [], operands, [texel] * (_texel_bank(call) == FLOAT))


def sizes(b: Builder, image: Image, level: Value | None = None) -> list[Value]:
    """Along each axis, and then the number of layers."""
    has_levels = image.dimension != BUFFER and not image.has_samples
    operands = [image.value, *[level or b.constant(s32, 0)] * has_levels]
    name, type = "ImageQuerySize" + "Lod" * has_levels, vector(image.axes + image.is_array, i32)
    return b.lanes(intrinsic(b, name, [type], operands, opcode=op.G_INTRINSIC)[0])


@family.of("x", *AXES, "get_image_array_size")
def one_size(b: Builder, call: Overload, x: Value) -> Value:
    image = image_of(b, call, x)
    exists = AXES[call.function] < image.axes if call.function in AXES else image.is_array
    if not exists or not call.type.is_scalar:
        raise call.mismatch(f"cannot measure {image.value.type}")
    return b.resize(call.type, sizes(b, image)[AXES.get(call.function, -1)])


@family.of("x", "get_image_dim")
def all_sizes(b: Builder, call: Overload, x: Value) -> Value:
    image = image_of(b, call, x)
    return b.vector([*sizes(b, image)[: image.axes], *[b.constant(s32, 0)] * (image.axes == 3)])


def ask(b: Builder, call: Overload, name: str, x: Value) -> Value:
    image = image_of(b, call, x)
    if image.has_samples != (name == "ImageQuerySamples") and name.endswith(("Samples", "Levels")):
        raise call.mismatch(f"cannot measure {image.value.type}")
    return intrinsic(b, name, [i32], [image.value], opcode=op.G_INTRINSIC)[0]


@family.of("x", *QUERIES)
def query(b: Builder, call: Overload, x: Value) -> Value:
    name, first = QUERIES[call.function]
    number = ask(b, call, name, x)
    return b.add(number, first) if first else number
