"""The `llvm.amdgcn.*` intrinsics that rules or the interpreter know: their types and meanings.

In code they stay G_INTRINSIC with a name. `operation_of` gives the opcode that describes one.
"""

import functools

from mir.ir import opcodes as op
from mir.ir.opcode import Opcode
from mir.ir.shapes import Shape
from targets.amdgpu.intrinsics import arithmetic, images, others  # noqa: F401 (they define them)
from targets.amdgpu.intrinsics.signatures import INTRINSICS, short_name


@functools.lru_cache(maxsize=4096)
def operation_of(shape: Shape) -> Opcode:
    """A call whose types are not its intrinsic's is left undescribed, so that no rule sees it."""
    if shape.opcode not in op.INTRINSICS:
        return shape.opcode
    if image := images.image_of(shape):
        return images.IMAGE_STORE if image.kind == "store" else images.IMAGE
    described = INTRINSICS.get(short_name(shape))
    return described if described and described.fits(shape) else shape.opcode
