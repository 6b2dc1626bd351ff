"""One launch: lays out the arguments as a runtime does, starts the waves, and runs each group."""

import math
import struct
from typing import Any

import numpy as np

from mir.errors import Refusal
from mir.ir.bits import pack
from mir.ir.layout import round_up
from mir.run.arguments import Argument, Local, Typed
from mir.run.interpreter import places
from mir.run.launches import BUFFER_ALIGNMENT, Launch
from targets.amdgpu.abi import LDS_BYTES, MAX_GROUP_SIZE, WAVE_SIZE
from targets.amdgpu.isa.encodings import EXEC, FIRST_VGPR
from targets.amdgpu.run.loader import IMAGE_BASE, USER_SGPRS, WRITABLE, CodeObject, Kernel, field
from targets.amdgpu.run.memory import REGION_SHIFT, Memory, Region, Scratch, new_lds
from targets.amdgpu.run.program import Program
from targets.amdgpu.run.wave import LANES, Unseen, Wave, to_mask

TURN = 1000  # instructions, so that a wave that spins on a lock lets the others run
LARGEST_SCRATCH = 1 << 18  # bytes a lane
# A buffer starts just below a multiple of 2**32, so that a lost carry in an address shows.
BUFFER_START = (1 << 32) - BUFFER_ALIGNMENT


def explicit_arguments(kernel: Kernel) -> list[dict[str, Any]]:
    arguments = kernel.metadata.get(".args", ())
    return [each for each in arguments if not each[".value_kind"].startswith("hidden_")]


class Dispatch:
    def __init__(self, code: CodeObject, kernel: Kernel, launch: Launch) -> None:
        self.kernel, self.launch, self.program = kernel, launch, Program(code, kernel)
        self.global_size, self.local_size = ((*sizes, 1, 1)[:3] for sizes in launch.grid)
        self.lds_bytes = kernel.lds_bytes
        image = np.array(code.image, np.uint8)
        self.regions = [Region("the code object", IMAGE_BASE, image, code.spans(WRITABLE))]
        self.buffers: dict[int, Region] = {}
        kernarg = self._allocate("the kernarg segment", self._kernarg()).base
        self.user_values = {
            "kernarg_segment_ptr": kernarg,
            "dispatch_ptr": self._allocate("the dispatch packet", self._packet(kernarg)).base,
            "queue_ptr": self._allocate("the queue", b"").base,
            "private_segment_size": kernel.scratch_bytes,
        }
        largest_group = min(kernel.metadata[".max_flat_workgroup_size"], MAX_GROUP_SIZE)
        for what, size, limit in (
            ("work-items in a group", math.prod(self.local_size), largest_group),
            ("bytes of LDS", self.lds_bytes, LDS_BYTES),
            ("bytes of scratch", kernel.scratch_bytes, LARGEST_SCRATCH),
        ):
            if size > limit:
                raise Refusal(f"@{kernel.name} can have {limit} {what}, not {size}")

    def _allocate(self, name: str, data: bytes, is_buffer: bool = False) -> Region:
        base = IMAGE_BASE + (len(self.regions) << REGION_SHIFT) + BUFFER_START * is_buffer
        contents = np.frombuffer(data, np.uint8).copy()
        self.regions.append(Region(name, base, contents, [range(len(data))] * is_buffer))
        return self.regions[-1]

    def _argument(self, index: int, given: Argument, alignment: int) -> int:
        if isinstance(given, Typed):
            bits, unknown = pack(given.value, given.type.element.bits)
            return bits & ~unknown
        if isinstance(given, Local):
            start = round_up(self.lds_bytes, alignment)
            self.lds_bytes = start + given.size
            return start
        if isinstance(given, bytes):
            return int.from_bytes(given, "little")
        self.buffers[index] = self._allocate(f"arg{index}", given.tobytes(), is_buffer=True)
        return self.buffers[index].base

    def _kernarg(self) -> bytes:
        metadata, given = self.kernel.metadata, enumerate(self.launch.arguments)
        hidden = {"hidden_grid_dims": len(self.launch.grid.global_size)}
        for axis, whole, local in zip("xyz", self.global_size, self.local_size, strict=True):
            hidden[f"hidden_block_count_{axis}"] = whole // local
            hidden[f"hidden_group_size_{axis}"] = local
        segment = bytearray(round_up(metadata[".kernarg_segment_size"], 16))
        for each in metadata.get(".args", ()):
            kind, offset, size = each[".value_kind"], each[".offset"], each[".size"]
            if kind.startswith("hidden_"):
                value = hidden.get(kind, 0)
            else:
                value = self._argument(*next(given), each.get(".pointee_align", BUFFER_ALIGNMENT))
            segment[offset : offset + size] = field(value, 0, 8 * size).to_bytes(size, "little")
        return bytes(segment)

    def _packet(self, kernarg: int) -> bytes:
        if max(self.global_size) >> 32 or max(self.local_size) >> 16:
            raise Refusal("the launch is larger than a dispatch packet can say")
        sizes = (*self.local_size, *self.global_size, self.kernel.scratch_bytes, self.lds_bytes)
        return struct.pack("<2xH3H2x5I8xQ16x", len(self.launch.grid.global_size), *sizes, kernarg)

    def _start_wave(self, group: tuple[int, ...], first: int, lds: Region) -> Wave:
        kernel, items = self.kernel, first + LANES
        wave = Wave(kernel, Memory(*self.regions, lds, Scratch(kernel.scratch_bytes, WAVE_SIZE)))
        words = [
            field(self.user_values.get(name, 0), 32 * at, 32)
            for name in kernel.user_sgprs
            for at in range(USER_SGPRS[name])
        ]
        for register, word in enumerate(words):
            wave.write(register, word)
        for register, axis in enumerate(kernel.group_id_axes, kernel.user_sgpr_count):
            wave.write(register, (*group, 0, 0)[axis])
        wave.write(EXEC, to_mask(items < math.prod(self.local_size)))
        width, height, _ = self.local_size
        ids = (items % width, items // width % height, items // (width * height))
        packed = sum(ids[axis] << 10 * axis for axis in range(min(kernel.item_id_axes, 3)))
        wave.write(FIRST_VGPR, np.array(packed, np.uint32))
        return wave

    def _run_group(self, group: tuple[int, ...], max_steps: int) -> None:
        lds, steps = new_lds(self.lds_bytes), 0
        firsts = range(0, math.prod(self.local_size), WAVE_SIZE)
        waves = [self._start_wave(group, first, lds) for first in firsts]
        while any(wave.state != "ended" for wave in waves):
            for number, wave in enumerate(waves):
                try:
                    steps += self.program.advance(wave, min(TURN, max_steps + 1 - steps))
                    if steps > max_steps:
                        raise Refusal(f"{wave.step.where}: no end after {max_steps} instructions")
                except Refusal as fault:
                    who = f"wave {number} of group {','.join(map(str, group))}"
                    raise Refusal(f"@{self.kernel.name}, {who}, {fault}") from None
            if all(wave.state != "running" for wave in waves):
                self._pass_barrier([wave for wave in waves if wave.state == "waiting"])

    def _pass_barrier(self, waves: list[Wave]) -> None:
        """A wave sees another's store only if that one waited, and its own cache is fresh."""
        news = {wave: self._doubtful_stores(wave) for wave in waves}
        for wave in waves:
            wave.state = "running"
            wave.unseen = [each for other in waves if other is not wave for each in news[other]]

    def _doubtful_stores(self, wave: Wave) -> list[Unseen]:
        is_split = self.kernel.spans_two_caches
        doubts = [
            Unseen(f"a wait on {counter}", access.where, access.stored)
            for counter, access in wave.counters.unfinished_stores()
            if is_split or counter == "lgkmcnt"
        ]
        for where, parts in wave.global_stores.items() if is_split else ():
            doubts.append(Unseen("buffer_gl0_inv", where, np.concatenate(parts)))
        wave.global_stores = {}
        return doubts

    def run(self, max_steps: int) -> None:
        with np.errstate(all="ignore"):
            for group in places(self.launch.grid.groups):
                self._run_group(group, max_steps)
