"""A wave's registers, and how one instruction changes them.

Registers that nothing has written have undefined bits. Compilers copy such values and compute with
them, so that is no fault until they reach an address, a branch, `exec` or memory that others see.
To tell which bits of a result are undefined, its instruction is tried with other values for them.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np

from mir.errors import Refusal
from targets.amdgpu.abi import WAVE_SIZE
from targets.amdgpu.isa.encodings import EXEC, FIRST_VGPR, NULL
from targets.amdgpu.run.decoder import register_name
from targets.amdgpu.run.loader import Kernel
from targets.amdgpu.run.memory import Array, Memory
from targets.amdgpu.run.timing import Counters, Hazards

ALL = 0xFFFFFFFF
LANES = np.arange(WAVE_SIZE)
UNWRITTEN = 0x5EADBEEF
TRIALS = (0, ALL, ALL ^ UNWRITTEN, 1)  # values for undefined bits
Word = Any  # a scalar register's int, or a vector register's array of uint32


def to_lanes(mask: int) -> Array:
    flags: Array = (mask >> LANES & 1).astype(bool)
    return flags


def to_mask(flags: Array) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


class Unseen(NamedTuple):
    """Bytes that another wave wrote before a barrier, which hardware may not show to this one."""

    missing: str  # what would make sure of it
    where: str
    addresses: Any


@attrs.define
class Step:
    """An instruction, ready to run. Registers are named by their operand codes."""

    reads: Sequence[int] = ()
    writes: Sequence[int] = ()
    compute: Callable[["Wave"], Sequence[Word]] | None = None  # what to write; it has no effects
    perform: Callable[["Wave"], None] | None = None  # for all other instructions
    keeps: Sequence[int] = ()  # destinations of which a part keeps its old value
    crosses_lanes: bool = False
    ignores_exec: bool = False
    queues: Sequence[str] = ()  # in which a memory access waits
    valu_stem: str = ""
    where: str = ""
    size: int = 0
    runs: int = 0


class Wave:
    def __init__(self, kernel: Kernel, memory: Memory) -> None:
        self.kernel, self.memory, self.pc = kernel, memory, kernel.entry
        self.state = "running"  # or "waiting" at a barrier, or "ended"
        self.step = Step()
        self.denormal_mode = kernel.denormal_mode
        self.counters, self.hazards = Counters(), Hazards()
        self.unseen: list[Unseen] = []
        self.global_stores: dict[str, list[Array]] = {}  # since the last barrier
        self.active = to_lanes(0)
        # Words are replaced and never changed, so registers can share them.
        vector, unknown = (np.full(WAVE_SIZE, bits, np.uint32) for bits in (UNWRITTEN, ALL))
        self.words: list[Word] = [UNWRITTEN] * FIRST_VGPR + [vector] * kernel.vgprs
        self.unknown: list[Word] = [ALL] * FIRST_VGPR + [unknown] * kernel.vgprs
        self.spoiled = [ALL] * len(self.words)  # the lanes that see an undefined bit
        self.origins: dict[int, str] = {}  # why, for a register that has been written
        self.words[NULL] = self.unknown[NULL] = self.spoiled[NULL] = 0
        self.write(EXEC + 1, 0)

    @property
    def exec(self) -> int:
        mask: int = self.words[EXEC]
        return mask

    def scalar(self, registers: Sequence[int]) -> int:
        return sum(self.words[register] << 32 * at for at, register in enumerate(registers))

    def write(self, register: int, word: Word, unknown: Word = None, masked: bool = True) -> None:
        if register < FIRST_VGPR:
            if register == NULL:
                return
            self.words[register], self.unknown[register] = word, unknown or 0
            self.spoiled[register] = ALL if unknown else 0
            if register == EXEC:
                self.require([EXEC], "the mask of active lanes")
                self.active = to_lanes(word)
            return
        lanes = self.exec if masked else ALL
        if lanes != ALL:
            word = np.where(self.active, word, self.words[register])
        self.words[register] = word
        if unknown is None:
            self.spoiled[register] &= ~lanes
        else:
            unknown = np.where(to_lanes(lanes), unknown, self.unknown_bits(register))
            self.unknown[register], self.spoiled[register] = unknown, to_mask(unknown != 0)

    def forget(self, register: int, reason: str) -> None:
        self.write(register, self.words[register], np.uint32(ALL))
        self.origins[register] = reason

    def unknown_bits(self, register: int) -> Word:
        """`unknown` is out of date in the lanes that are not spoiled."""
        if register < FIRST_VGPR:
            return self.unknown[register]
        return self.unknown[register] * to_lanes(self.spoiled[register])

    def origin(self, register: int) -> str:
        return self.origins.get(register) or f"{register_name(register)} is unwritten"

    def require(self, registers: Sequence[int], use: str) -> None:
        for register in registers:
            if self.spoiled[register] & (ALL if register < FIRST_VGPR else self.exec):
                raise Refusal(f"{use} is undefined: {self.origin(register)}")

    def execute(self, step: Step) -> None:
        awaited = self.counters.awaited
        if awaited and not (awaited.isdisjoint(step.reads) and awaited.isdisjoint(step.writes)):
            self.counters.check(step.reads, step.writes, step.queues)
        if step.valu_stem:
            self.hazards.check(step.valu_stem, step.where, step.reads, step.writes)
        if step.perform:
            step.perform(self)
        if not step.compute:
            return
        results = step.compute(self)
        lanes = self.exec if step.valu_stem and not step.crosses_lanes else ALL
        doubtful = [each for each in (*step.reads, *step.keeps) if self.spoiled[each] & lanes]
        unknowns = self._try(step, results, doubtful) if doubtful else [None] * len(results)
        for register, word, unknown in zip(step.writes, results, unknowns, strict=True):
            self.write(register, word, unknown, not step.ignores_exec)

    def _try(self, step: Step, results: Sequence[Word], doubtful: list[int]) -> list[Word]:
        """The bits of each result that change with the undefined bits of the operands."""
        assert step.compute
        before = {each: (self.words[each], self.unknown_bits(each)) for each in doubtful}
        unknowns = [word & 0 for word in results]
        for trial in TRIALS:
            for register, (word, unknown) in before.items():
                self.words[register] = word & ~unknown | trial & unknown
            tried = zip(unknowns, results, step.compute(self), strict=True)
            unknowns = [unknown | first ^ other for unknown, first, other in tried]
        for register, (word, _) in before.items():
            self.words[register] = word
        origin = self.origins.get(doubtful[0]) or f"{self.origin(doubtful[0])} at {step.where}"
        self.origins |= {r: origin for r, x in zip(step.writes, unknowns, strict=True) if np.any(x)}
        return unknowns
