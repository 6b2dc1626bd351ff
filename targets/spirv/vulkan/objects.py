"""The SPIR-V types of objects, and of the pointers into them that selected code holds.

GMIR has none of these, so they are spelled as handles, such as `target("spirv.Pointer", i32, 12)`.
"""

from mir.errors import Refusal
from mir.ir.types import Type, f32, handle, i32, vector
from mir.passes.addressing import Object
from targets.spirv import grammar
from targets.spirv.encoding import lookup

POINTER, SIGNED, TEXELS = "spirv.Pointer", "spirv.Signed", "spirv.TexelBuffer"
BLOCK = handle("spirv.VulkanBuffer", i32)  # a struct of as many words as the host binds
WIDE = "__spirv_Wide."  # before a buffer's name: the same memory as 64-bit integers
ROW_WORDS = 4  # an array in a uniform buffer has rows of 16 bytes
TEXEL_LANES = 4
STORAGE_CLASSES = {
    "buffer": "StorageBuffer",
    "texels": "UniformConstant",
    "uniform": "Uniform",
    "parameters": "PushConstant",
    "local": "Workgroup",
    "private": "Private",
    "constant": "Private",
}
BOUND_KINDS = ("buffer", "texels", "uniform")  # these have descriptors
CHANNELS = {1: "R", 2: "Rg", 3: "Rgba", 4: "Rgba"}
FORMAT_SUFFIXES = {"float": "f", "signed": "i", "unsigned": "ui"}


def pointer_to(pointee: Type, storage: str) -> Type:
    return handle(POINTER, pointee, lookup("StorageClass", storage).number)


def texel_type(element: str, lanes: int = TEXEL_LANES) -> Type:
    """Images are the one place where SPIR-V minds an integer's sign."""
    type = vector(lanes, f32 if element == "float" else i32)
    return handle(SIGNED, type) if element == "signed" else type


def texel_format(object: Object) -> str:
    """The input's, else that of the texel's own lanes."""
    if object.bits not in (16, 32):
        raise Refusal(f"a texel buffer's lanes have 16 or 32 bits, not {object.bits}")
    if object.format in grammar.entries("ImageFormat") and object.format:
        return grammar.entries("ImageFormat")[object.format].name
    return f"{CHANNELS[object.lanes]}{object.bits}{FORMAT_SUFFIXES[object.element]}"


def image_type(object: Object) -> Type:
    """A buffer that is only read takes any format, which SPIR-V calls Unknown."""
    format = lookup("ImageFormat", texel_format(object)).number
    return handle(TEXELS, texel_type(object.element, 1), format if object.is_writable else 0)


def descriptor_of(object: Object) -> str:
    """As SPIR-V's capabilities spell it."""
    access = "Storage" if object.is_writable or object.kind == "buffer" else "Uniform"
    return access + ("TexelBuffer" if object.kind == "texels" else "Buffer")
