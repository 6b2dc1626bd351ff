"""The interpreter's memory: objects in one flat range of addresses, with wide gaps between them.

Each bit has a twin that says whether it is unknown, so poison and undefined bits survive a store.
"""

import bisect
import mmap
from typing import Any

from mir.errors import Refusal, UndefinedBehaviour
from mir.ir.bits import Held, Lane, ones, pack, unpack
from mir.ir.layout import round_up
from mir.ir.types import Space, Type
from mir.ir.values import POISON

LARGEST_OBJECT = 1 << 34
LARGEST_UNDEFINED_OBJECT = 1 << 28
PAGED_FROM = 1 << 20  # zeroed objects of this size cost only the pages that are touched
LOW_MEMORY = 1 << 32  # where objects lie whose pointers are narrower than 64 bits
WIDE_GAP, NARROW_GAP, NARROW_STACK_GAP = 1 << 40, 1 << 22, 1 << 12
USUAL_ALIGNMENT = 256


def _zeros(size: int) -> Any:
    return bytearray(size) if size < PAGED_FROM else mmap.mmap(-1, size)


class Object:
    def __init__(self, name: str, base: int, size: int, space: Space) -> None:
        self.name, self.base, self.size, self.space = name, base, size, space
        self.data, self.unknown = _zeros(size), _zeros(size)
        self.is_constant = False

    def forget(self, offset: int, size: int) -> None:
        """Make some bytes undefined."""
        if size > LARGEST_UNDEFINED_OBJECT:
            raise Refusal(f"{self.name} is too large for the interpreter, at {size} bytes")
        self.write(offset, bytes(size), b"\xff" * size)

    def write(self, offset: int, data: bytes, unknown: bytes) -> None:
        end = offset + len(data)
        self.data[offset:end], self.unknown[offset:end] = data, unknown

    def load(self, offset: int, type: Type, keeps_poison: bool = True) -> Held:
        end = offset + type.bytes
        data = int.from_bytes(self.data[offset:end], "little")
        unknown = int.from_bytes(self.unknown[offset:end], "little")
        if unknown or type.is_vector or type.bits % 8:
            return unpack(type, data if keeps_poison else data & ~unknown, unknown)
        return data

    def store(self, offset: int, type: Type, value: Held) -> None:
        """The bits that fill up the last byte become undefined.

        Lanes that share bytes are stored as one integer, so they share their poison too.
        """
        size = type.bytes
        if isinstance(value, int) and type.bits == 8 * size:
            self.write(offset, value.to_bytes(size, "little"), bytes(size))
            return
        data, unknown = pack(value, type.element.bits)
        unknown |= ones(8 * size) ^ ones(type.bits)
        if type.element.bits % 8 and data & unknown:
            data = unknown = ones(8 * size)
        self.write(offset, data.to_bytes(size, "little"), unknown.to_bytes(size, "little"))


def defined(lane: Lane, what: str) -> int:
    """A value that the program must not leave to chance."""
    if type(lane) is not int:
        cause = "poison" if lane is POISON else "undefined bits"
        raise UndefinedBehaviour(f"{what} depends on {cause}")
    return lane


class AddressSpace:
    def __init__(self, checks_alignment: bool) -> None:
        self.checks_alignment = checks_alignment
        self.keeps_poison = True
        self._bases: list[int] = []
        self._objects: list[Object] = []

    def allocate(self, name: str, size: int, align: int, pointer: Type) -> Object:
        """A zeroed object after the last one that such a pointer can reach."""
        if size > LARGEST_OBJECT:
            raise Refusal(f"{name} is too large for the interpreter, at {size} bytes")
        if pointer.bits >= 64:
            start, limit, gap = LOW_MEMORY, 1 << 64, WIDE_GAP
        else:
            start, limit = 0, min(1 << pointer.bits, LOW_MEMORY)
            gap = NARROW_STACK_GAP if pointer.space is Space.PRIVATE else NARROW_GAP
        index = bisect.bisect_left(self._bases, limit)
        if index:
            start = max(start, self._bases[index - 1] + self._objects[index - 1].size)
        base = round_up(start + gap, max(2 * align, USUAL_ALIGNMENT))
        base += align * self.checks_alignment  # no better aligned than was asked
        if base + size >= limit:
            raise Refusal(f"{name} does not fit in the reach of a {pointer.bits}-bit pointer")
        self._bases.insert(index, base)
        self._objects.insert(index, Object(name, base, size, pointer.space))
        return self._objects[index]

    def free(self, objects: list[Object]) -> None:
        while objects:
            index = bisect.bisect_left(self._bases, objects.pop().base)
            del self._bases[index], self._objects[index]

    def nearest(self, address: int) -> Object | None:
        index = bisect.bisect_right(self._bases, address)
        around = self._objects[max(index - 1, 0) : index + 1]
        return min(
            around,
            key=lambda each: max(each.base - address, address - each.base - each.size),
            default=None,
        )

    def locate(self, pointer: Lane, size: int, align: int, verb: str) -> tuple[Object, int]:
        """The object and the offset that a "load" or a "store" of so many bytes reaches."""
        address = defined(pointer, f"the address of a {verb}")
        index = bisect.bisect_right(self._bases, address) - 1
        if index < 0 or address + size > self._bases[index] + self._objects[index].size:
            raise UndefinedBehaviour(f"a {verb} of {size} bytes {self._describe_miss(address)}")
        found = self._objects[index]
        if found.is_constant and verb == "store":
            raise UndefinedBehaviour(f"a store to {found.name}, which is constant")
        if self.checks_alignment and address % align:
            where = f"offset {address - found.base} of {found.name}"
            raise UndefinedBehaviour(f"a {verb} at {where} is not aligned to {align} bytes")
        return found, address - found.base

    def _describe_miss(self, address: int) -> str:
        near = self.nearest(address)
        if address < USUAL_ALIGNMENT or near is None:
            return "is out of bounds: the pointer is null"
        if abs(address - near.base) > near.size + WIDE_GAP // 2:
            return f"is out of bounds: no live object is near the address {address:#x}"
        where = f"offset {address - near.base} of {near.name}"
        return f"is out of bounds: at {where}, which has {near.size} bytes"

    def load(self, pointer: Lane, type: Type, align: int = 1) -> Held:
        found, offset = self.locate(pointer, type.bytes, align, "load")
        return found.load(offset, type, self.keeps_poison)

    def store(self, pointer: Lane, type: Type, value: Held, align: int = 1) -> None:
        found, offset = self.locate(pointer, type.bytes, align, "store")
        found.store(offset, type, value)
