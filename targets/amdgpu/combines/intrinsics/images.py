"""Image intrinsics: shorter forms, and 16-bit operands and results."""

from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.types import s16, s32
from mir.ir.values import Value, splat
from mir.rewrite.matched import Matched
from mir.rewrite.patterns import any_of, variables, with_sources
from targets.amdgpu.combines.intrinsics.notes import ONLY_AS_HALF
from targets.amdgpu.combines.intrinsics.registry import Gpu, again, as_half, fold, replaced
from targets.amdgpu.intrinsics.images import IMAGE, IMAGE_STORE, WITH_HALF_RESULTS, Image, image_of

x, index = variables("x index")

ADDRESS = ("bias", "gradient", "coordinate", "lod", "clamp", "mip")
any_image = any_of(IMAGE, IMAGE_STORE)


def root_image(b: Builder) -> Image:
    image = image_of(b.shape)
    assert image
    return image


def _operand(b: Builder, operands: list[Matched], role: str) -> Matched | None:
    """The operand with that role, if there is one and it is a number."""
    found = [operands[at] for at in root_image(b).places(role)]
    return found[0] if found and found[0].integer is not None else None


def _without(b: Builder, operands: list[Matched], role: str, old: str, *new: str) -> list[Value]:
    """The call with other modifiers in place of `old`, and without the operand of that."""
    image = root_image(b)
    at = image.modifiers.index(old)
    shorter = image._replace(modifiers=(*image.modifiers[:at], *new, *image.modifiers[at + 1 :]))
    return again(b, replaced(operands, dict.fromkeys(image.places(role))), name=shorter.name)


@fold(IMAGE())
def sample_level_zero(b: Builder, operands: list[Matched]) -> list[Value] | None:
    """A level of detail is clamped to zero from below."""
    lod = _operand(b, operands, "lod")
    return _without(b, operands, "lod", "l", "lz") if lod and lod.signed_value <= 0 else None


@fold(any_image())
def drop_zero_mip(b: Builder, operands: list[Matched]) -> list[Value] | None:
    """The form without a mip level uses level zero."""
    mip = _operand(b, operands, "mip") if "mip" in root_image(b).modifiers else None
    return _without(b, operands, "mip", "mip") if mip and not mip.value else None


@fold(IMAGE())
def drop_zero_bias(b: Builder, operands: list[Matched]) -> list[Value] | None:
    """A zero of either sign adds nothing to the level of detail."""
    bias = _operand(b, operands, "bias")
    is_zero = bias and bias.value in (0, 1 << bias.bits - 1)
    return _without(b, operands, "bias", "b") if is_zero else None


@fold(IMAGE())
def drop_zero_texel_offset(b: Builder, operands: list[Matched]) -> list[Value] | None:
    """An offset of zero moves no coordinate."""
    offset = _operand(b, operands, "offset")
    return _without(b, operands, "offset", "o") if offset and not offset.value else None


@fold(IMAGE())
def load_halves_from_image(
    b: Builder, operands: list[Value], results: list[Matched], gpu: Gpu
) -> Value | None:
    """Every user rounds the texel to a half, which the texture unit can do since GFX8."""
    if gpu.generation < 8 or root_image(b).kind not in WITH_HALF_RESULTS or len(results) != 1:
        return None
    type = b.shape.type
    if type.element is not s32 or not results[0].note & ONLY_AS_HALF:
        return None
    return b.fpext(type, *again(b, operands, [type.with_element(s16)]))


@fold(op.G_FPTRUNC(op.G_EXTRACT_VECTOR_ELT(op.G_FPEXT(x), index)))
def take_lane_before_widening(b: Builder, x: Value, index: Value) -> Value | None:
    """Rounding undoes the widening exactly."""
    type = b.shape.type
    return b.extract_vector_elt(type, x, index) if x.type.element is type else None


def _as_short(x: Matched, is_float: bool) -> Value | None:
    if is_float:
        return None if x.definition and x.opcode is not op.G_FPEXT else as_half(x)
    if x.definition:
        return x.operands[0] if x.opcode is op.G_ZEXT and x.operands[0].type is s16 else None
    fits = x.integer is not None and x.bits > 16 and x.value < 1 << 16
    return splat(s16, x.value) if fits else None


def _narrowed(b: Builder, operands: list[Matched], *roles: str) -> list[Value] | None:
    """All operands with these roles have one width, so all are narrowed or none."""
    image = root_image(b)
    changes = {at: _as_short(operands[at], image.is_sampled) for at in image.places(*roles)}
    return again(b, replaced(operands, changes)) if changes and all(changes.values()) else None


@fold(with_sources(any_image(), op.G_FPEXT, op.G_ZEXT))
def narrow_image_address(b: Builder, operands: list[Matched], gpu: Gpu) -> list[Value] | None:
    """The whole address fits in 16 bits a part, which GFX9 and later take."""
    return _narrowed(b, operands, *ADDRESS) if gpu.generation >= 9 else None


@fold(with_sources(IMAGE(), op.G_FPEXT))
def narrow_image_gradients(b: Builder, operands: list[Matched], gpu: Gpu) -> list[Value] | None:
    """The gradients are halves, which GFX10 and later take beside wider coordinates."""
    return _narrowed(b, operands, "gradient") if gpu.generation >= 10 else None
