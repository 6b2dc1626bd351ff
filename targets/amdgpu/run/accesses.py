"""Loads, stores and atomics: scalar, global, flat, scratch, LDS and raw buffers."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mir.errors import Refusal
from targets.amdgpu.abi import WAVE_SIZE
from targets.amdgpu.isa.encodings import NULL
from targets.amdgpu.run import floats, lanes
from targets.amdgpu.run.decoder import Instruction, extend, lacking
from targets.amdgpu.run.floats import Lanes
from targets.amdgpu.run.loader import field
from targets.amdgpu.run.memory import PRIVATE_BASE, SHARED_BASE, Array, Region, Scratch
from targets.amdgpu.run.scalar import LOGIC, Meaning
from targets.amdgpu.run.timing import Access
from targets.amdgpu.run.vector import insert, words_of
from targets.amdgpu.run.wave import ALL, LANES, Step, Wave

# What memory holds afterwards, given what it held and the operands.
ATOMICS: dict[str, Meaning] = {
    **{name: LOGIC[name] for name in ("and", "or", "xor")},
    **dict.fromkeys(("swap", "storexchg"), lambda old, x: x),
    **dict.fromkeys(("cmpswap", "cmpstore"), lambda old, x, seen: np.where(old == seen, x, old)),
    "add": np.add,
    "sub": np.subtract,
    "rsub": lambda old, x: x - old,
    "csub": lambda old, x: old - np.minimum(old, x),
    "min": lambda old, x: floats.minimum(old, x) if x.dtype.kind == "f" else np.minimum(old, x),
    "max": lambda old, x: floats.maximum(old, x) if x.dtype.kind == "f" else np.maximum(old, x),
    "inc": lambda old, x: np.where(old >= x, 0, old + 1),
    "dec": lambda old, x: np.where((old == 0) | (old > x), x, old - 1),
    "mskor": lambda old, mask, x: old & ~mask | x,
}
MODIFIERS = re.compile(r"_(atomic|rtn|2addr|stride64|d16|hi)(?=_|$)")
ACCESS_NAME = re.compile(r"[a-z]+_([a-z]+)_([biuf])(\d+)")
# The queues in which an access waits: if it has a result, and if not.
QUEUES = {
    "DS": (["lds"], ["lds"]),
    "FLAT": (["flat load", "flat lds"], ["store", "flat lds"]),
    **dict.fromkeys(("GLOBAL", "SCRATCH", "MUBUF"), (["load"], ["store"])),
}


class Piece(NamedTuple):
    """Consecutive bytes that some lanes access, and where they are among the instruction's data."""

    addresses: Lanes
    columns: slice
    is_enabled: Lanes = True


class Addressing(NamedTuple):
    registers: Sequence[int]
    pieces: Callable[[Wave], list[Piece]]


def _sum_of(wave: Wave, *operands: Sequence[int]) -> Lanes:
    parts = (words_of(wave, each).astype(np.int64) for each in operands if each)
    return sum(parts, np.zeros(WAVE_SIZE, np.int64))


def _flat_addressing(inst: Instruction, size: int) -> Addressing:
    vector, base = inst.registers("addr"), inst.registers("saddr")
    offset = extend(inst.fields["offset"], 13)
    if inst.encoding == "FLAT" and offset < 0:
        raise Refusal("a flat access cannot have a negative offset")
    if NULL in base:
        base, vector = (), (vector[0], vector[0] + 1)[: len(base)]
    if inst.encoding == "SCRATCH" and not inst.fields["sve"]:
        vector = ()

    def pieces(wave: Wave) -> list[Piece]:
        addresses = _sum_of(wave, vector, base) + offset
        if inst.encoding == "SCRATCH":
            if vector and base:
                _check_no_carry(wave, _sum_of(wave, vector), wave.scalar(base) + offset)
            addresses = PRIVATE_BASE + (addresses & ALL)
        return [Piece(addresses, slice(0, size))]

    return Addressing(vector + base, pieces)


def _check_no_carry(wave: Wave, vector: Lanes, scalar: int) -> None:
    if (vector % 4 + scalar % 4 >= 4)[wave.active].any():
        raise Refusal("hazard: the low two bits of a scratch address's two parts carry")


def _lds_addressing(inst: Instruction, size: int) -> Addressing:
    offsets, vector = [inst.fields["offset"]], inst.registers("addr")
    if inst.fields["gds"]:
        raise lacking("the global data share")
    if "2addr" in inst.name:
        stride = size * (64 if "stride64" in inst.name else 1)
        offsets = [field(offsets[0], low, 8) * stride for low in (0, 8)]
    return Addressing(
        vector,
        lambda wave: [
            Piece(
                SHARED_BASE + (_sum_of(wave, vector) + x & ALL), slice(at * size, at * size + size)
            )
            for at, x in enumerate(offsets)
        ],
    )


def _buffer_addressing(inst: Instruction, size: int) -> Addressing:
    """Each word beyond the resource's size reads as 0, and is not written."""
    if inst.fields["idxen"] or inst.fields["tfe"]:
        raise lacking("buffers with an index")
    vector, resource = inst.registers("addr") * inst.fields["offen"], inst.registers("srsrc")
    constant = inst.constant(inst.fields["soffset"], 32, "u")
    scalar = inst.registers("soffset") if constant is None else ()
    unit = size if "atomic" in inst.name else min(size, 4)

    def pieces(wave: Wave) -> list[Piece]:
        descriptor = wave.scalar(resource)
        base = field(descriptor, 0, 48) + wave.scalar(scalar) + (constant or 0)
        offsets, limit = (
            _sum_of(wave, vector) + inst.fields["offset"] & ALL,
            field(descriptor, 64, 32),
        )
        return [
            Piece(base + offsets + at, slice(at, at + unit), offsets + at + unit <= limit)
            for at in range(0, size, unit)
        ]

    return Addressing(vector + resource + scalar, pieces)


ADDRESSING = {"DS": _lds_addressing, "MUBUF": _buffer_addressing}


def _bytes_of(words: Sequence[Lanes]) -> Array:
    """A row of bytes for each lane."""
    return np.stack(words, axis=1).view(np.uint8)


class Transfer:
    """One vector memory instruction."""

    def __init__(self, inst: Instruction) -> None:
        found = ACCESS_NAME.fullmatch(MODIFIERS.sub("", inst.name))
        if not found or found[1] not in ("load", "store", *ATOMICS) or "xchg_2addr" in inst.name:
            raise lacking()
        self.inst, self.action, self.kind, self.size = inst, found[1], found[2], int(found[3]) // 8
        self.addressing = ADDRESSING.get(inst.encoding, _flat_addressing)(inst, self.size)
        self.data = inst.registers("data") + inst.registers("data1")
        self.results = inst.registers("dst")
        if inst.encoding == "MUBUF" and self.action != "store":
            self.results = self.data[: -(-self.size // 4)]
            self.data = () if self.action == "load" else self.data
        if "atomic" in inst.name and not inst.fields["glc"]:
            self.results = ()
        self.queues = QUEUES[inst.encoding][not self.results]
        self.is_high = "_hi" in inst.name

    def perform(self, wave: Wave) -> None:
        wave.require(self.addressing.registers, "the address")
        wave.hazards.drain()
        if self.action == "load":
            stored = self._load(wave)
        else:
            stored = self._store(wave) if self.action == "store" else self._update(wave)
        shared = np.concatenate(stored) if stored else None
        wave.counters.issue(self.queues, Access(wave.step.where, self.results, shared))

    def _parts(self, wave: Wave) -> Iterator[tuple[Region, Array, Array, slice]]:
        """Each region that is accessed: its lanes, their bytes in it, and those in the data."""
        for addresses, columns, is_enabled in self.addressing.pieces(wave):
            for region, chosen in wave.memory.split(addresses, LANES[wave.active & is_enabled]):
                if self.inst.encoding in ("GLOBAL", "MUBUF") and region.base >= SHARED_BASE:
                    raise Refusal(f"only a flat access can reach {region.name} by its address")
                size = columns.stop - columns.start
                index = region.index(addresses[chosen], chosen, size, self.action != "load")
                yield region, chosen, index, columns

    def _load(self, wave: Wave) -> list[Array]:
        data, unknown = np.zeros((2, WAVE_SIZE, 4 * len(self.results)), np.uint8)
        for region, chosen, index, columns in self._parts(wave):
            data[chosen, columns] = region.data[index]
            if isinstance(region, Scratch):
                unknown[chosen, columns] = region.unknown[index]
            elif wave.unseen:
                self._check_visible(wave, region.base + index)
        self._deliver(wave, data, unknown)
        return []

    def _check_visible(self, wave: Wave, addresses: Array) -> None:
        for missing, where, stored in wave.unseen:
            skips_cache = missing == "buffer_gl0_inv" and self.inst.fields.get("glc")
            if not skips_cache and np.isin(addresses, stored).any():
                raise Refusal(f"another wave wrote this by {where}; the barrier lacks {missing}")

    def _deliver(self, wave: Wave, data: Array, unknown: Array) -> None:
        narrow = f"{'i' if self.kind == 'i' else 'u'}{min(self.size, 4)}"
        words, unknowns = (each.view(narrow).T.astype(np.uint32) for each in (data, unknown))
        width = 16 if "d16" in self.inst.name else 32
        for register, word, bits in zip(self.results, words, unknowns, strict=False):
            word = insert(wave.words[register], word, width, self.is_high)
            if bits.any():
                wave.origins[register] = f"{wave.step.where} reloads what was undefined"
            bits = insert(wave.unknown_bits(register), bits, width, self.is_high)
            wave.write(register, word, bits if bits.any() else None)

    def _store(self, wave: Wave) -> list[Array]:
        skipped = 2 * self.is_high
        data = _bytes_of([wave.words[each] for each in self.data])[:, skipped:]
        unknown = np.zeros_like(data)
        if any(wave.spoiled[each] & wave.exec for each in self.data):
            unknown = _bytes_of([wave.unknown_bits(each) for each in self.data])[:, skipped:]
        stored = []
        for region, chosen, index, columns in self._parts(wave):
            region.data[index], region.stored[index] = data[chosen, columns], True
            if isinstance(region, Scratch):
                region.unknown[index] = unknown[chosen, columns]
                continue
            if unknown[chosen, columns].any():
                wave.require(self.data, "the stored value")
            stored.append(region.base + index.ravel())
            if region.base != SHARED_BASE:
                wave.global_stores.setdefault(wave.step.where, []).append(stored[-1])
        return stored

    def _update(self, wave: Wave) -> list[Array]:
        """The lanes take their turns in order."""
        wave.require(self.data, "the operand")
        dtype = f"{self.kind.replace('b', 'u')}{self.size}"
        operands = _bytes_of([wave.words[each] for each in self.data]).view(dtype)
        before = np.zeros((WAVE_SIZE, self.size), np.uint8)
        for region, chosen, index, _ in self._parts(wave):
            if (index[:, 0] % self.size).any():
                raise Refusal(f"an atomic's address in {region.name} is not aligned")
            region.stored[index] = True
            for lane, start in zip(chosen, index[:, 0], strict=True):
                cell = region.data[start : start + self.size]
                before[lane] = cell
                cell.view(dtype)[:] = ATOMICS[self.action](
                    cell.view(dtype), *operands[lane, :, None]
                )
        self._deliver(wave, before, np.zeros_like(before))
        return []


def _scalar_load(inst: Instruction) -> Step:
    if inst.stem != "load":
        raise lacking()
    base, extra, results = map(inst.registers, ("sbase", "soffset", "dst"))

    def load(wave: Wave) -> None:
        wave.require(base + extra, "the address")
        address = wave.scalar(base) + wave.scalar(extra) + extend(inst.fields["offset"], 21)
        if address % 4:
            raise Refusal(f"the address {address:#x} of a scalar load is not aligned")
        region, size = wave.memory.region_at(address), 4 * len(results)
        start = address - region.base
        if start < region.size and start + size <= region.size + -region.size % min(size, 16):
            size = min(size, region.size - start)  # an aligned load cannot reach another page
        (index,) = region.index(np.array([address]), LANES, size, is_store=False)
        if region.stored[index].any():
            raise Refusal(f"the scalar cache may not have what this launch wrote to {region.name}")
        value = int.from_bytes(region.data[index].tobytes(), "little")
        for at, register in enumerate(results):
            wave.write(register, field(value, 32 * at, 32))
        wave.counters.issue(["scalar"], Access(wave.step.where, results, None))

    return Step(base + extra, results, perform=load, queues=["scalar"])


def _lane_exchange(inst: Instruction) -> Step:
    """These use the wiring of LDS, and so its counter, but none of its memory."""
    address, data, results = map(inst.registers, ("addr", "data", "dst"))
    offset = inst.fields["offset"]

    def exchange(wave: Wave) -> list[Lanes]:
        if inst.stem == "swizzle":
            return [lanes.gather(wave, words_of(wave, address), lanes.swizzle_sources(offset))]
        move = lanes.gather if inst.stem == "bpermute" else lanes.scatter
        return [move(wave, words_of(wave, data), words_of(wave, address) + offset >> 2)]

    def issue(wave: Wave) -> None:
        wave.hazards.drain()
        wave.counters.issue(["lds"], Access(wave.step.where, results, None))

    return Step(address + data, results, exchange, issue, queues=["lds"])


def _invalidate_cache(wave: Wave) -> None:
    wave.hazards.drain()
    wave.unseen = [each for each in wave.unseen if each.missing != "buffer_gl0_inv"]


def memory_step(inst: Instruction) -> Step:
    if inst.stem == "gl0_inv":
        return Step(perform=_invalidate_cache)
    if inst.stem in ("gl1_inv", "dcache_inv"):
        return Step()
    if inst.encoding == "SMEM":
        return _scalar_load(inst)
    if inst.stem in ("swizzle", "bpermute", "permute"):
        return _lane_exchange(inst)
    transfer = Transfer(inst)
    reads = [*transfer.addressing.registers, *transfer.data]
    return Step(reads, transfer.results, perform=transfer.perform, queues=transfer.queues)
