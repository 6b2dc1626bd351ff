"""The data layout: what the address spaces mean, and the sizes and alignments of types."""

import functools
import re
from collections.abc import Iterator

from mir import limits
from mir.errors import Refusal
from mir.ir import types
from mir.ir.types import FLOAT, Space, Type

SPIR_SPACES = {
    0: Space.PRIVATE,
    1: Space.GLOBAL,
    2: Space.CONSTANT,
    3: Space.LOCAL,
    4: Space.GENERIC,
    5: Space.GLOBAL,  # SYCL's device and host memory
    6: Space.GLOBAL,
}
CPU_SPACES = SPIR_SPACES | {0: Space.GENERIC, 5: Space.PRIVATE}
AMDGPU_SPACES = {
    0: Space.GENERIC,
    1: Space.GLOBAL,
    3: Space.LOCAL,
    4: Space.CONSTANT,
    5: Space.PRIVATE,
    6: Space.CONSTANT,
}
AMDGPU_LAYOUT = "e-p2:32:32-p3:32:32-p5:32:32-p6:32:32-p7:160:256-p8:128:128-p9:192:256-i64:64-A5"
PADDINGS = ("dx.Padding", "spirv.Padding")  # so many unused bytes of a constant buffer
NARROW_ARCHITECTURE = re.compile(r"spir$|spirv32|dxil|i\d86|arm(?!64)|thumb|\w*32$|nvptx$")
BIG_ENDIAN_ARCHITECTURE = re.compile(r"\w*(_be|eb)$|(mips|ppc|powerpc)(64)?$|s390x|sparc(v9)?$")


class Layout:
    """Get one from `layout_of`: caches are keyed on the object."""

    def __init__(self, triple: str, description: str) -> None:
        self.triple, self.description = triple, description
        architecture = triple.partition("-")[0]
        self.spaces = SPIR_SPACES if architecture.startswith(("spir", "dxil")) else CPU_SPACES
        default_bits = 32 if NARROW_ARCHITECTURE.match(architecture) else 64
        self.pointers = {0: (default_bits, default_bits // 8)}  # bits, and alignment in bytes
        self.alignments = {"i": {8: 1, 16: 2, 32: 4, 64: 8}, "f": {}, "v": {}}
        self.stack_space = 0
        if architecture in ("amdgcn", "amdgpu"):
            self.spaces = AMDGPU_SPACES
            description = description or AMDGPU_LAYOUT
        elif not architecture:
            self.spaces = SPIR_SPACES
        if "G0" in description.split("-") and self.spaces is SPIR_SPACES:
            self.spaces = CPU_SPACES
        if BIG_ENDIAN_ARCHITECTURE.match(architecture):
            description = "E"
        if description:
            self.alignments["i"][64] = 4  # LLVM's default, where a layout does not say
            for entry in description.split("-"):
                self._read(entry)
        self._measures: dict[Type, tuple[int, int, tuple[int, ...]]] = {}

    def _read(self, entry: str) -> None:
        if entry == "E":
            raise Refusal("big-endian layouts are not supported")
        if found := re.fullmatch(r"p[une]*(\d{0,8}):([1-9]\d{0,2}):(\d{1,4})[:\d]*", entry):
            self.pointers[int(found[1] or 0)] = int(found[2]), max(1, int(found[3]) // 8)
        elif found := re.fullmatch(r"([ifv])(\d{1,8}):(\d{1,8})[:\d]*", entry):
            self.alignments[found[1]][int(found[2])] = max(1, int(found[3]) // 8)
        elif found := re.fullmatch(r"A(\d{1,8})", entry):
            self.stack_space = int(found[1])
        elif not re.fullmatch(r"e|[aFGmnPSs].*", entry):
            raise Refusal(f"cannot read '{entry}' in the data layout")

    def with_default_space_globals(self) -> "Layout":
        """Where `ptr` may point to a global as well as to the stack, it is generic.

        The description records that as LLVM's `G0`. Shaders do have globals in private memory.
        """
        if self.spaces is not SPIR_SPACES or re.match(r"dxil|.*vulkan", self.triple):
            return self
        return layout_of(self.triple, f"{self.description or 'e-i64:64'}-G0")

    def pointer(self, address_space: int) -> Type:
        bits, _ = self.pointers.get(address_space, self.pointers[0])
        return types.pointer(address_space, self.spaces.get(address_space, Space.UNKNOWN), bits)

    def pointer_to(self, space: Space) -> Type:
        return self.pointer(next(number for number, each in self.spaces.items() if each is space))

    @property
    def stack_pointer(self) -> Type:
        return self.pointer(self.stack_space)

    def size_of(self, type: Type) -> int:
        """The distance between neighbours in an array, in bytes."""
        return self._measure(type)[0]

    def align_of(self, type: Type) -> int:
        return self._measure(type)[1]

    def offset_of(self, aggregate: Type, index: int) -> int:
        if aggregate.kind == "struct":
            return self._measure(aggregate)[2][index]
        return index * self.size_of(aggregate.element)

    def leaves(self, type: Type, offset: int = 0) -> Iterator[tuple[Type, int]]:
        """The register-sized members of a type, with their offsets."""
        if not type.is_aggregate:
            yield type, offset
        elif leaf_count(type):
            for index in range(type.count):
                member = type.members[index if type.kind == "struct" else 0]
                yield from self.leaves(member, offset + self.offset_of(type, index))

    def _measure(self, type: Type) -> tuple[int, int, tuple[int, ...]]:
        if type not in self._measures:
            offsets = []
            if type.kind == "struct":
                size, align = 0, 1
                for field in type.members:
                    field_align = 1 if type.detail else self.align_of(field)
                    offsets.append(round_up(size, field_align))
                    size, align = offsets[-1] + self.size_of(field), max(align, field_align)
            elif type.kind == "array":
                size, align = type.count * self.size_of(type.element), self.align_of(type.element)
            elif type.is_handle and type.detail in PADDINGS and type.members:
                size, align = type.members[0] if isinstance(type.members[0], int) else 0, 1
            elif type.is_handle:
                size = align = self.pointers[0][0] // 8
            elif type.bits:
                size, align = type.bytes, self._leaf_alignment(type)
            else:
                raise Refusal(f"{type} has no size")
            if size > limits.OBJECT_BYTES:
                raise Refusal(f"an object has at most {limits.OBJECT_BYTES} bytes")
            self._measures[type] = round_up(size, align), align, tuple(offsets)
        return self._measures[type]

    def _leaf_alignment(self, type: Type) -> int:
        if type.is_pointer:
            return self.pointers.get(type.address_space, self.pointers[0])[1]
        if type.is_vector or type.bank == FLOAT:
            listed = self.alignments["v" if type.is_vector else "f"]
            return listed.get(type.bits) or natural_alignment(type)
        listed = self.alignments["i"]
        return listed[min((bits for bits in listed if bits >= type.bits), default=max(listed))]


@functools.lru_cache(maxsize=64)
def layout_of(triple: str = "", description: str = "") -> Layout:
    return Layout(triple, description)


@functools.lru_cache(maxsize=1024)
def leaf_count(type: Type) -> int:
    """How many registers hold a value of this type."""
    if type.kind == "array":
        count = type.count * leaf_count(type.element)
    else:
        count = sum(map(leaf_count, type.members)) if type.kind == "struct" else 1
    if count > limits.VALUE_MEMBERS:
        message = f"a struct or array value has at most {limits.VALUE_MEMBERS} members"
        raise Refusal(message, "copy it with llvm.memcpy")
    return count


def natural_alignment(type: Type) -> int:
    return 1 << max(type.bytes - 1, 0).bit_length()


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple
