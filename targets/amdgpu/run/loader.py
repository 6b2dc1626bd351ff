"""Reads an HSA code object as a driver does: its segments, symbols, note and descriptors."""

import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgpack

from mir.errors import Refusal

IDENTITY = b"\x7fELF\x02\x01\x01\x40"  # 64 bits, little-endian, for HSA
SHARED_OBJECT, AMDGPU, GFX1100 = 3, 224, 0x41
LOAD, DYNAMIC, NOTE = 1, 2, 4
EXECUTABLE, WRITABLE = 1, 2
HASH, STRINGS, SYMBOLS, RELOCATIONS, RELOCATION_BYTES = 4, 5, 6, 7, 8
ABSOLUTE, RELATIVE = 3, 13
METADATA_NOTE = 32
LARGEST_IMAGE = 1 << 30
IMAGE_BASE = 1 << 36
DAMAGE = (struct.error, ValueError, LookupError, TypeError, OverflowError, StopIteration)
SYMBOL = struct.Struct("<I4xQ8x")
# What a wave may ask to start with, in the order of the properties' bits, and its registers.
USER_SGPRS = {
    "private_segment_buffer": 4,
    "dispatch_ptr": 2,
    "queue_ptr": 2,
    "kernarg_segment_ptr": 2,
    "dispatch_id": 2,
    "flat_scratch_init": 2,
    "private_segment_size": 1,
}


def field(word: int, low: int, width: int = 1) -> int:
    return word >> low & (1 << width) - 1


class Segment(NamedTuple):
    kind: int
    flags: int
    offset: int
    address: int
    file_size: int
    size: int


class Kernel(NamedTuple):
    name: str
    metadata: dict[str, Any]
    lds_bytes: int
    scratch_bytes: int
    entry: int
    vgprs: int
    user_sgprs: list[str]
    user_sgpr_count: int
    group_id_axes: list[int]
    item_id_axes: int
    denormal_mode: int
    is_ieee: bool
    spans_two_caches: bool  # a group's waves may run on either half of a work-group processor


def _check_metadata(kernel: dict[str, Any]) -> None:
    arguments = kernel.get(".args", ())
    numbers = [kernel[key] for key in (".vgpr_count", ".sgpr_count", ".max_flat_workgroup_size")]
    numbers += [kernel[".kernarg_segment_size"], *kernel.get(".reqd_workgroup_size", ())]
    numbers += [n for each in arguments for n in (each[".offset"], each[".size"] - 1)]
    numbers += [each.get(".pointee_align", 1) - 1 for each in arguments]
    names = [kernel[".name"], *(each[".value_kind"] for each in arguments)]
    are_numbers = all(isinstance(n, int) and 0 <= n <= LARGEST_IMAGE for n in numbers)
    if not are_numbers or not all(isinstance(name, str) for name in names):
        raise Refusal("the code object's metadata has a value of the wrong kind")


class CodeObject:
    def __init__(self, binary: bytes) -> None:
        if not binary.startswith(IDENTITY):
            raise Refusal("this is not an HSA code object")
        try:
            self._load(binary)
        except DAMAGE as error:
            raise Refusal(f"the code object is damaged: {error!r}") from None

    def _load(self, binary: bytes) -> None:
        kind, machine, headers, flags, count = struct.unpack_from("<HH12xQ8xI4xH", binary, 16)
        if (kind, machine, flags & 0xFF) != (SHARED_OBJECT, AMDGPU, GFX1100):
            raise Refusal("this is not a linked code object for gfx1100")
        header = struct.Struct("<IIQQ8xQQ8x")
        self.segments = [
            Segment(*header.unpack_from(binary, headers + at * header.size)) for at in range(count)
        ]
        size = max(each.address + each.size for each in self._segments(LOAD))
        if size > LARGEST_IMAGE:
            raise Refusal(f"the code object takes {size} bytes; the emulator has {LARGEST_IMAGE}")
        self.image = bytearray(size)
        for each in self._segments(LOAD):
            data = binary[each.offset : each.offset + each.file_size]
            memoryview(self.image)[each.address : each.address + each.file_size] = data
        symbols = self._link()
        kernels = self._metadata(binary)["amdhsa.kernels"]
        self.kernels = {x[".name"]: self._kernel(x, symbols[x[".symbol"]]) for x in kernels}

    def _segments(self, kind: int) -> Iterator[Segment]:
        return (each for each in self.segments if each.kind == kind)

    def spans(self, flag: int) -> list[range]:
        found = (each for each in self._segments(LOAD) if each.flags & flag)
        return [range(each.address, each.address + each.size) for each in found]

    def _link(self) -> dict[str, int]:
        """Applies the relocations, and gives each dynamic symbol's address."""
        image, dynamic = self.image, next(self._segments(DYNAMIC))
        tags = dict(struct.iter_unpack("<QQ", image[dynamic.address :][: dynamic.size]))
        (count,) = struct.unpack_from("<4xI", image, tags[HASH])
        symbols = list(SYMBOL.iter_unpack(image[tags[SYMBOLS] :][: count * SYMBOL.size]))
        relocations = image[tags.get(RELOCATIONS, 0) :][: tags.get(RELOCATION_BYTES, 0)]
        for place, kind, symbol, addend in struct.iter_unpack("<QIIq", relocations):
            if kind not in (ABSOLUTE, RELATIVE):
                raise Refusal(f"the emulator lacks relocations of type {kind}")
            struct.pack_into("<Q", image, place, IMAGE_BASE + symbols[symbol][1] + addend)
        starts = ((tags[STRINGS] + name, address) for name, address in symbols)
        return {image[at : image.index(0, at)].decode(): address for at, address in starts}

    def _metadata(self, binary: bytes) -> Any:
        for segment in self._segments(NOTE):
            at = segment.offset
            while at < segment.offset + segment.file_size:
                owner_size, size, kind = struct.unpack_from("<III", binary, at)
                start = at + 12 + owner_size + -owner_size % 4
                if kind == METADATA_NOTE and binary.startswith(b"AMDGPU\0", at + 12):
                    return msgpack.unpackb(binary[start : start + size])
                at = start + size + -size % 4
        raise Refusal("the code object has no metadata note")

    def _kernel(self, metadata: dict[str, Any], address: int) -> Kernel:
        _check_metadata(metadata)
        descriptor = struct.unpack_from("<II8xq24xIIH", self.image, address)
        lds, scratch, entry, rsrc1, rsrc2, properties = descriptor
        user_sgprs = [name for bit, name in enumerate(USER_SGPRS) if field(properties, bit)]
        user_count, axes = field(rsrc2, 1, 5), [n for n in range(3) if field(rsrc2, 7 + n)]
        ends = (each[".offset"] + each[".size"] for each in metadata.get(".args", ()))
        complaints = {
            "is not aligned to 64 bytes": address % 64,
            "has an entry that is not aligned to 256 bytes": (address + entry) % 256,
            "asks for waves of 64 lanes": not field(properties, 10),
            "asks for a rounding mode that the emulator lacks": field(rsrc1, 12, 4),
            "enables more user SGPRs than it counts": (
                sum(USER_SGPRS[name] for name in user_sgprs) > user_count
            ),
            "has fewer than 16 user and system SGPRs, which gfx1100 fails to set up": (
                user_count + len(axes) + field(rsrc2, 10) < 16
            ),
            "has scratch memory but does not enable it": scratch and not field(rsrc2, 0),
            "disagrees with the metadata on the size of LDS or scratch": (
                lds != metadata[".group_segment_fixed_size"]
                or scratch != metadata[".private_segment_fixed_size"]
            ),
            "has arguments beyond its kernarg segment": (
                max(ends, default=0) > metadata[".kernarg_segment_size"]
            ),
        }
        for complaint in filter(complaints.get, complaints):
            raise Refusal(f"the descriptor of @{metadata['.name']} {complaint}")
        return Kernel(
            metadata[".name"],
            metadata,
            lds,
            scratch,
            address + entry,
            vgprs=8 * (field(rsrc1, 0, 6) + 1),
            user_sgprs=user_sgprs,
            user_sgpr_count=user_count,
            group_id_axes=axes,
            item_id_axes=field(rsrc2, 11, 2) + 1,
            denormal_mode=field(rsrc1, 16, 4),
            is_ieee=bool(field(rsrc1, 23)),
            spans_two_caches=bool(field(rsrc1, 29)),
        )
