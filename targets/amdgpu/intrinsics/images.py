"""The table of the image intrinsics' operands. A name's parts say which it has.

`image.sample.c.b.2d` is of the kind `sample`, with the modifiers `c` and `b`, in two dimensions.
"""

import functools
import re
from typing import NamedTuple

from mir.ir.shapes import Shape
from targets.amdgpu.intrinsics.signatures import Intrinsic, short_name

IMAGE = Intrinsic("image.load", "", "Any image intrinsic but a store.")
IMAGE_STORE = Intrinsic("image.store", "", "Any store to an image.")

# How many coordinates and how many gradients each has.
DIMENSIONS = {
    "1d": (1, 2),
    "2d": (2, 4),
    "3d": (3, 6),
    "cube": (3, 4),
    "1darray": (2, 2),
    "2darray": (3, 4),
    "2dmsaa": (3, 4),
    "2darraymsaa": (4, 4),
}
# The operands that modifiers add, in the order that they come in.
BEFORE_COORDINATES = {"o": "offset", "b": "bias", "c": "compare"}
AFTER_COORDINATES = {"l": "lod", "cl": "clamp", "mip": "mip"}
WITH_GRADIENTS = ("d", "cd")
SAMPLING = ("sample", "gather4", "getlod")
# In these, `dmask` lists the channels that fill the lanes. In others it picks one for all lanes.
WITH_CHANNEL_MASK = ("sample", "load", "store", "getlod", "getresinfo")
WITH_HALF_RESULTS = ("sample", "gather4", "load", "msaa.load", "msaa.load.x")
CHANNELS = 4

_NAME = re.compile(
    r"image\.(sample|gather4|getlod|getresinfo|load|store|msaa\.load(?:\.x)?|atomic\.[\w.]+)"
    rf"((?:\.(?:c|b|l|lz|d|cd|cl|o|mip))*)\.({'|'.join(DIMENSIONS)})(\.nortn)?"
)


class Image(NamedTuple):
    kind: str
    modifiers: tuple[str, ...]
    dimension: str
    ending: str  # `.nortn`, where it only fills the cache

    @property
    def name(self) -> str:
        return ".".join(("image", self.kind, *self.modifiers, self.dimension)) + self.ending

    @property
    def is_sampled(self) -> bool:
        """Then its coordinates are floats; else they are unsigned."""
        return self.kind in SAMPLING

    @property
    def roles(self) -> list[str]:
        """What each operand is."""
        coordinates, gradients = DIMENSIONS[self.dimension]
        if self.kind.startswith("atomic"):
            roles = ["data"] * (2 if self.kind == "atomic.cmpswap" else 1)
        else:
            roles = ["data"] * (self.kind == "store") + ["dmask"]
        roles += [role for each, role in BEFORE_COORDINATES.items() if each in self.modifiers]
        roles += ["gradient"] * gradients * any(each in self.modifiers for each in WITH_GRADIENTS)
        roles += ["mip"] if self.kind == "getresinfo" else ["coordinate"] * coordinates
        roles += [role for each, role in AFTER_COORDINATES.items() if each in self.modifiers]
        return [*roles, "image", *["sampler", "unorm"] * self.is_sampled, "fail", "cache"]

    def places(self, *roles: str) -> list[int]:
        return [at for at, role in enumerate(self.roles) if role in roles]


@functools.lru_cache(maxsize=4096)
def image_named(name: str) -> Image | None:
    found = _NAME.fullmatch(name)
    return found and Image(found[1], tuple(found[2].split(".")[1:]), found[3], found[4] or "")


def image_of(shape: Shape) -> Image | None:
    image = image_named(short_name(shape))
    if not image or len(image.roles) != len(shape.operands):
        return None
    numbers = [
        at for at, role in enumerate(image.roles) if role not in ("data", "image", "sampler")
    ]
    floats = image.places("bias", "gradient", "coordinate", "lod", "clamp") * image.is_sampled
    is_well_typed = all(shape.operands[at].is_scalar for at in numbers)
    return (
        image if is_well_typed and {shape.operands[at].bits for at in floats} <= {16, 32} else None
    )


def channels_in(dmask: int) -> list[int]:
    return [channel for channel in range(CHANNELS) if dmask >> channel & 1]
