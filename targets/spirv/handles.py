"""SPIR-V's opaque types (images, samplers, events, pipes) and the constants that only they have."""

from typing import TYPE_CHECKING

from mir.errors import Refusal
from mir.ir.types import VOID, Type, handle, scalar
from targets.spirv import grammar
from targets.spirv.encoding import Id

if TYPE_CHECKING:
    from targets.spirv.emit.declarations import Declarations

SPEC_CONSTANT = "__spirv_SpecConstant"  # then its number, bank, width and default, after dots
WITHOUT_PARAMETERS = ("Sampler", "Event", "DeviceEvent", "Queue", "ReserveId")
HAVE_NULL = ("spirv.Event", "spirv.DeviceEvent", "spirv.Queue", "spirv.ReserveId")
# An enumeration, or the bound of a number.
IMAGE_PARAMETERS: tuple[str | int, ...] = ("Dim", 3, 2, 2, 3, "ImageFormat", "AccessQualifier")

# The fields of an OpenCL C sampler's bits.
NORMALIZED, ADDRESSING, LINEAR = 0x1, 0xE, 0x20


def _enumerant(type: Type, kind: str | int, number: object) -> str | int:
    if isinstance(number, int):
        if isinstance(kind, int) and 0 <= number < kind:
            return number
        if isinstance(kind, str) and number in grammar.entries(kind):
            return grammar.entries(kind)[number].name
    raise Refusal(f"SPIR-V has no type for {type}")


def declare_type(declarations: "Declarations", type: Type) -> Id:
    b, name, parameters = declarations.b, type.detail.removeprefix("spirv."), type.members
    if name in WITHOUT_PARAMETERS and not parameters:
        return b.add(f"OpType{name}")
    if name == "Pipe" and len(parameters) == 1:
        return b.OpTypePipe(_enumerant(type, "AccessQualifier", parameters[0]))
    if name == "SampledImage":
        return b.OpTypeSampledImage(declarations.type(handle("spirv.Image", *parameters)))
    if name != "Image" or len(parameters) != 1 + len(IMAGE_PARAMETERS):
        raise Refusal(f"SPIR-V has no type for {type}")
    words = [_enumerant(type, *each) for each in zip(IMAGE_PARAMETERS, parameters[1:], strict=True)]
    b.require_capability("ImageReadWrite" if words[-1] == "ReadWrite" else "ImageBasic")
    # An OpenCL image gets its texel type from each access, whatever the input's type says.
    texel = declarations.type(VOID)
    return b.OpTypeImage(texel, *words)


def declare_constant(declarations: "Declarations", type: Type, data: int) -> Id:
    b, type_id = declarations.b, declarations.type(type)
    if type.detail == "spirv.Sampler":
        addressing = _enumerant(type, "SamplerAddressingMode", (data & ADDRESSING) >> 1)
        filter = "Linear" if data & LINEAR else "Nearest"
        return b.OpConstantSampler(type_id, addressing, data & NORMALIZED, filter)
    return b.OpConstantNull(type_id) if type.detail in HAVE_NULL else b.OpUndef(type_id)


def declare_spec_constant(declarations: "Declarations", name: str) -> Id:
    _, number, bank, bits, default = name.split(".")
    b, type = declarations.b, declarations.value_type(scalar(int(bits)).on(bank))
    if bits == "1":
        id = b.add("OpSpecConstantTrue" if int(default) else "OpSpecConstantFalse", type)
    else:
        id = b.OpSpecConstant(type, int(default))
    b.OpDecorate(id, "SpecId", int(number))
    return id
