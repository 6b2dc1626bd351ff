"""What hardware leaves to the compiler: waiting for memory, and keeping hazardous pairs apart.

The emulator does each access at once, and keeps a record of what hardware might not have done yet.
"""

from collections.abc import Sequence
from typing import NamedTuple

from mir.errors import Refusal
from targets.amdgpu.run.decoder import register_name
from targets.amdgpu.run.memory import Array

# The counter of each queue of accesses. A flat load is in two queues.
COUNTERS = {
    "load": "vmcnt",
    "store": "vscnt",
    "lds": "lgkmcnt",
    "scalar": "lgkmcnt",
    "flat load": "vmcnt",
    "flat lds": "lgkmcnt",
}
IN_ORDER = ("load", "store", "lds")
TRANSCENDENTALS = ("exp", "log", "rcp", "rcp_iflag", "rsq", "sqrt", "sin", "cos")
# A transcendental's result is safe once more than so many of these have followed it.
VALU_DISTANCE, TRANSCENDENTAL_DISTANCE = 5, 1


class Access(NamedTuple):
    where: str
    registers: Sequence[int]
    stored: Array | None  # the addresses of the bytes that other waves could read


class Counters:
    def __init__(self) -> None:
        self.queues: dict[str, list[Access]] = {name: [] for name in COUNTERS}
        self.awaited: set[int] = set()

    def issue(self, queues: Sequence[str], access: Access) -> None:
        self.awaited.update(access.registers)
        for name in queues:
            self.queues[name].append(access)

    def wait(self, counter: str, count: int) -> None:
        """Where accesses finish in any order, only a count of 0 says that a given one has."""
        for name, queue in self.queues.items():
            if COUNTERS[name] == counter and (count == 0 or name in IN_ORDER):
                del queue[: max(len(queue) - count, 0)]
        loads = (queue for name, queue in self.queues.items() if name != "store")
        self.awaited = {each for queue in loads for access in queue for each in access.registers}

    def check(self, reads: Sequence[int], writes: Sequence[int], own: Sequence[str]) -> None:
        """A load may overwrite the result of an earlier one in the same ordered queue."""
        for name, queue in self.queues.items():
            used = {*reads, *(() if name in own and name in IN_ORDER else writes)}
            for access in queue:
                for register in used.intersection(access.registers):
                    use = (
                        f"{register_name(register)} is {'read' if register in reads else 'written'}"
                    )
                    raise Refusal(f"{use} before a wait on {COUNTERS[name]} for {access.where}")

    def unfinished_stores(self) -> list[tuple[str, Access]]:
        pairs = ((COUNTERS[name], x) for name, queue in self.queues.items() for x in queue)
        return [(counter, access) for counter, access in pairs if access.stored is not None]


class Hazards:
    """Watches the vector ALU's instructions. The rules are those of LLVM's hazard recognizer."""

    def __init__(self) -> None:
        self.count = 0
        self.transcendentals: list[tuple[int, str, Sequence[int]]] = []
        self.last_was_cmpx = False

    def drain(self) -> None:
        """`s_waitcnt_depctr` and each vector memory instruction wait for the ALU's results."""
        self.transcendentals = []

    def check(self, stem: str, where: str, reads: Sequence[int], writes: Sequence[int]) -> None:
        self.count += 1
        for count, producer, results in self.transcendentals:
            if self.count - count - 1 <= VALU_DISTANCE and (early := set(results) & set(reads)):
                use = f"{register_name(min(early))} is read too soon after {producer}"
                raise Refusal(f"hazard: {use}, with no s_waitcnt_depctr between them")
        if stem in TRANSCENDENTALS:
            recent = self.transcendentals[-TRANSCENDENTAL_DISTANCE:]
            self.transcendentals = [*recent, (self.count, where, writes)]
        if self.last_was_cmpx and stem.startswith("permlane"):
            raise Refusal("hazard: no vector instruction lies between v_cmpx and this one")
        if stem != "nop":
            self.last_was_cmpx = stem.startswith("cmpx")
