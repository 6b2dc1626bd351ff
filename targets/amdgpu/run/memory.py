"""The address space. Buffers, LDS and scratch are regions far apart, and each access is checked."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from mir.errors import Refusal

Array = np.ndarray[Any, Any]
REGION_SHIFT = 36  # an address's higher bits tell its region
SHARED_BASE, PRIVATE_BASE = 1 << 60, 2 << 60
APERTURES = {
    "src_shared_base": SHARED_BASE,
    "src_shared_limit": SHARED_BASE + 0xFFFFFFFF,
    "src_private_base": PRIVATE_BASE,
    "src_private_limit": PRIVATE_BASE + 0xFFFFFFFF,
}
GARBAGE = 0xA5  # what LDS and scratch hold at first


class Region:
    def __init__(self, name: str, base: int, data: Array, writable: list[range]) -> None:
        self.name, self.base, self.data, self.writable = name, base, data, writable
        self.size = data.size
        self.stored = np.zeros(data.size, bool)  # by this launch

    def index(self, addresses: Array, lanes: Array, size: int, is_store: bool) -> Array:
        """Where in `data` each lane's bytes are."""
        offsets = addresses - self.base
        allowed = np.zeros(len(offsets), bool)
        for part in self.writable if is_store else [range(self.size)]:
            allowed |= (offsets >= part.start) & (offsets <= part.stop - size)
        if not allowed.all():
            at = allowed.argmin()
            access = f"lane {lanes[at]} {'writes' if is_store else 'reads'} {size} bytes"
            is_inside = 0 <= offsets[at] <= self.size - size
            reason = "is read-only" if is_inside else f"has {self.size} bytes"
            raise Refusal(f"{access} at offset {offsets[at]} of {self.name}, which {reason}")
        index: Array = offsets[:, None] + np.arange(size)
        return index


class Scratch(Region):
    """Each lane has bytes of its own at the same addresses. Spills keep their undefined bits."""

    def __init__(self, size: int, lanes: int) -> None:
        data = np.full(size * lanes, GARBAGE, np.uint8)
        super().__init__("scratch", PRIVATE_BASE, data, [range(size)])
        self.size, self.unknown = size, np.zeros_like(data)

    def index(self, addresses: Array, lanes: Array, size: int, is_store: bool) -> Array:
        index = super().index(addresses, lanes, size, is_store)
        index += lanes[:, None] * self.size
        return index


def new_lds(size: int) -> Region:
    return Region("LDS", SHARED_BASE, np.full(size, GARBAGE, np.uint8), [range(size)])


class Memory:
    """What one wave can reach."""

    def __init__(self, *regions: Region) -> None:
        self.regions = {region.base >> REGION_SHIFT: region for region in regions}

    def region_at(self, address: int) -> Region:
        if region := self.regions.get(address >> REGION_SHIFT):
            return region
        raise Refusal(f"the address {address % (1 << 64):#x} is in no buffer")

    def split(self, addresses: Array, lanes: Array) -> Iterator[tuple[Region, Array]]:
        """The regions that these lanes' addresses are in, each with its lanes."""
        while len(lanes):
            keys = addresses[lanes] >> REGION_SHIFT
            yield self.region_at(int(addresses[lanes[0]])), lanes[keys == keys[0]]
            lanes = lanes[keys != keys[0]]
