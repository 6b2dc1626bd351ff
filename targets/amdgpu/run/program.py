"""A kernel's instructions. Each is decoded, checked and made into a step when first reached."""

import functools
from collections import Counter

from mir.errors import Refusal
from targets.amdgpu.isa import find
from targets.amdgpu.isa.encodings import FIRST_VGPR, M0, SGPR_COUNT
from targets.amdgpu.run.accesses import memory_step
from targets.amdgpu.run.decoder import VECTOR, Instruction, decode, register_name
from targets.amdgpu.run.loader import EXECUTABLE, CodeObject, Kernel
from targets.amdgpu.run.scalar import scalar_step
from targets.amdgpu.run.vector import vector_step
from targets.amdgpu.run.wave import Step, Wave

# Moves that add m0 to the numbers of these registers.
INDEXED_MOVES = {"movrels": ["src0"], "movreld": ["dst"], "movrelsd": ["src0", "dst"]}


class Program:
    def __init__(self, code: CodeObject, kernel: Kernel) -> None:
        self.code, self.kernel = code, kernel
        self.steps: dict[int, Step] = {}

    def advance(self, wave: Wave, limit: int) -> int:
        """Runs a wave until it waits or ends, or up to the limit. Gives the instructions run."""
        for count in range(limit):
            if wave.state != "running":
                return count
            step = wave.step = self.steps.get(wave.pc) or self._fetch(wave.pc)
            wave.pc += step.size
            step.runs += 1
            try:
                wave.execute(step)
            except Refusal as fault:
                raise Refusal(f"{step.where}: {fault}") from None
        return limit

    def profile(self) -> Counter[str]:
        """How often each kind of instruction has run."""
        counts = Counter[str]()
        for step in self.steps.values():
            counts[step.where.split()[0]] += step.runs
        return counts

    def _fetch(self, address: int) -> Step:
        where = f"at {address:#x}"
        try:
            if not any(address in span for span in self.code.spans(EXECUTABLE)):
                raise Refusal("the wave has left the code")
            inst = decode(self.code.image, address)
            where = f"{inst.name} {where}"
            self.steps[address] = self._prepare(inst, where)
        except Refusal as fault:
            raise Refusal(f"{where}: {fault}") from None
        return self.steps[address]

    def _prepare(self, inst: Instruction, where: str) -> Step:
        if inst.stem in INDEXED_MOVES:
            step = self._indexed_move(inst, where)
        elif inst.encoding in VECTOR:
            step = vector_step(inst)
        else:
            step = scalar_step(inst) if inst.encoding.startswith("SOP") else memory_step(inst)
        step.where, step.size = where, inst.size
        for register in (*step.reads, *step.writes):
            self._check_count(register)
        return step

    def _check_count(self, register: int) -> None:
        kernel, name = self.kernel, register_name(register)
        if register - FIRST_VGPR >= kernel.vgprs:
            raise Refusal(f"{name} is beyond the descriptor's {kernel.vgprs} vector registers")
        key, number = (".vgpr_count", register - FIRST_VGPR)
        if register < SGPR_COUNT:
            key, number = ".sgpr_count", register
        if number >= kernel.metadata[key]:
            raise Refusal(f"{name} is beyond the metadata's {key} of {kernel.metadata[key]}")

    def _indexed_move(self, inst: Instruction, where: str) -> Step:
        entry = find(inst.name.replace(inst.stem, "mov"))
        assert entry

        @functools.cache
        def plain_move(index: int) -> Step:
            moved = {name: inst.fields[name] + index for name in INDEXED_MOVES[inst.stem]}
            return self._prepare(inst._replace(entry=entry, fields=inst.fields | moved), where)

        def move(wave: Wave) -> None:
            wave.require([M0], "the index")
            wave.execute(plain_move(wave.words[M0]))

        return Step([M0], perform=move)
