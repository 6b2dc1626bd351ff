"""Runs a shader's groups, one after another.

Where threads wait for each other, each gets a thread of the host. Only one of those runs at a time,
and it names the next when it has to wait, so a run always gives the same result.
"""

import functools
import math
import queue
import threading
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from mir.errors import Refusal, UndefinedBehaviour
from targets.dxil.run.arithmetic import PLAIN, SIZED, Definition
from targets.dxil.run.convergence import Rank
from targets.dxil.run.program import Program
from targets.dxil.run.resources import BUFFER_OPERATIONS, MAPPED, Bindings, Buffer
from targets.dxil.run.retarget import BARRIERS, NEXT_TURN, OUT_OF_BOUNDS, UNREACHABLE
from targets.dxil.run.waves import WAVE_OPERATIONS, Type

FAULTS = {
    OUT_OF_BOUNDS: "an index is outside its groupshared or private array",
    UNREACHABLE: "it reached 'unreachable'",
}
UNDEFINED_BYTE = 0xCD  # fills groupshared memory, so that no shader can count on zeros
SYNC_THREADS = 1  # a barrier's flag; without it, a barrier only orders memory
WATCH_SECONDS = 0.1

_program = functools.lru_cache(maxsize=1)(Program)


class Meeting(NamedTuple):
    """What a thread waits at: a barrier, a wave operation, or a loop's next turn."""

    rank: Rank
    is_barrier: bool = False
    operation: Definition | None = None
    operands: tuple[Any, ...] = ()


class Thread:
    def __init__(self, index: int, local_id: tuple[int, ...]) -> None:
        self.index, self.local_id = index, local_id
        self.meeting: Meeting | None = None
        self.result: Any = None
        self.may_run = threading.Lock()
        self.may_run.acquire()


def dispatch(
    container: bytes, buffers: list[Buffer], groups: tuple[int, ...], seconds: float
) -> list[Buffer]:
    """The buffers afterwards. After an error, threads are left behind and the process must end."""
    Dispatch(_program(container), Bindings(buffers), groups).run(seconds)
    return buffers


def _places(sizes: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
    """x varies fastest."""
    width, height, _ = sizes
    return (
        (at % width, at // width % height, at // width // height) for at in range(math.prod(sizes))
    )


class Dispatch:
    def __init__(self, program: Program, bindings: Bindings, groups: tuple[int, ...]) -> None:
        self.program, self.bindings, self.groups = program, bindings, groups
        self.threads = [Thread(*each) for each in enumerate(_places(program.shader.local_size))]
        self.running = self.threads[0]
        self.group: tuple[int, ...] = (0, 0, 0)
        self.group_began = time.process_time()
        self.turns = self._schedule()
        self.outcome: queue.SimpleQueue[Exception | None] = queue.SimpleQueue()
        self.has_ended = False
        self.definitions = {
            opcode: self._define(opcode, name) for opcode, name in program.operations.items()
        }
        self.has_meetings = any(x in WAVE_OPERATIONS or x in BARRIERS for x in program.operations)
        program.call_back(self._serve)

    def _define(self, opcode: int, name: str) -> Definition:
        """The operation, as a function of the overload's type and the operands."""
        size, wave_size = self.program.shader.local_size, self.program.shader.wave_size
        of_this_dispatch: dict[int, Definition] = {
            57: self.bindings.create_handle,
            71: lambda status: status == MAPPED,  # CheckAccessFullyMapped
            80: self._barrier,
            93: lambda axis: (
                self.group[axis] * size[axis] + self.running.local_id[axis]
            ),  # ThreadId
            94: lambda axis: self.group[axis],  # GroupId
            95: lambda axis: self.running.local_id[axis],  # ThreadIdInGroup
            96: lambda: self.running.index,  # FlattenedThreadIdInGroup
            111: lambda: self.running.index % wave_size,  # WaveGetLaneIndex
            112: lambda: wave_size,  # WaveGetLaneCount
            216: lambda handle, *properties: handle,  # AnnotateHandle
            217: self.bindings.create_handle_from_binding,
            244: lambda memory, flags: self._barrier(flags),  # BarrierByMemoryType
        }
        plain, buffers = PLAIN | of_this_dispatch, self.bindings.buffers
        if opcode in plain:
            return lambda type, *rest: plain[opcode](*rest)
        if opcode in SIZED:
            return lambda type, *rest: SIZED[opcode](8 * type.itemsize, *rest)
        if opcode in BUFFER_OPERATIONS:
            return lambda type, at, *rest: BUFFER_OPERATIONS[opcode](buffers[at], type, *rest)
        if function := WAVE_OPERATIONS.get(opcode):
            return functools.partial(self._wave_operation, function)
        raise Refusal(f"gmir cannot run the operation {opcode}, of @{name}")

    def run(self, seconds: float) -> None:
        """Starts the threads, and watches that no group takes more than so much CPU time."""
        hosts = [
            threading.Thread(target=self._host, args=(thread,), daemon=True)
            for thread in (self.threads if self.has_meetings else self.threads[:1])
        ]
        for host in hosts:
            host.start()
        self._pass_on()
        while True:
            try:
                error = self.outcome.get(timeout=WATCH_SECONDS)
                break
            except queue.Empty:
                if time.process_time() - self.group_began > seconds:
                    message = f"{self._who()} has not ended after {seconds:g} s"
                    raise Refusal(message, "look for an endless loop") from None
        if error:
            raise error
        for host in hosts:
            host.join()

    def _who(self) -> str:
        return f"thread {self.running.local_id} of group {self.group}"

    def _host(self, thread: Thread) -> None:
        """Runs one thread of each group, or all of them if none ever waits."""
        np.seterr(all="ignore")
        while thread.may_run.acquire() and not self.has_ended:
            self.program.restore_statics(self.program.initial_statics)
            self.program.start()
            self._pass_on()

    def _pass_on(self) -> None:
        try:
            self.running = next(self.turns)
        except StopIteration:
            self.has_ended = True
            for thread in self.threads:
                thread.may_run.release()
            self.outcome.put(None)
        except Exception as error:
            self._fail(error)
        else:
            self.threads[self.running.index if self.has_meetings else 0].may_run.release()

    def _serve(self, reason: int) -> None:
        """The shader's machine code calls this."""
        try:
            if reason >= 0:
                mail = self.program.mail[reason]
                opcode, *operands = mail.read()
                mail.answer(self.definitions[opcode](mail.type, *operands))
            elif reason == NEXT_TURN:
                self._wait(Meeting(self.program.rank()))
            else:
                raise UndefinedBehaviour(FAULTS[reason])
        except Exception as error:
            self._fail(error)

    def _fail(self, error: Exception) -> None:
        """Never returns, since no exception can pass through the shader's frames."""
        if isinstance(error, Refusal):
            self.outcome.put(Refusal(f"{self._who()}: {error.message}"))
        else:
            message = f"{self._who()}: an operation has invalid operands ({error!r})"
            self.outcome.put(Refusal(message, "see what the validator says of the container"))
        threading.Event().wait()

    def _barrier(self, flags: int) -> None:
        if flags & SYNC_THREADS:
            self._wait(Meeting(self.program.rank(), is_barrier=True))

    def _wave_operation(self, function: Definition, type: Type, *operands: Any) -> Any:
        operation = functools.partial(function, type)
        return self._wait(Meeting(self.program.rank(), False, operation, operands or (None,)))

    def _wait(self, meeting: Meeting) -> Any:
        thread, statics = self.running, self.program.save_statics()
        thread.meeting = meeting
        self._pass_on()
        thread.may_run.acquire()
        thread.meeting = None
        self.program.restore_statics(statics)
        return thread.result

    def _schedule(self) -> Iterator[Thread]:
        """Whose turn it is, each time that the running thread waits or ends."""
        size = self.program.shader.wave_size
        for group in _places(self.groups):
            self.group, self.group_began = group, time.process_time()
            for variable in self.program.groupshared:
                variable[:] = UNDEFINED_BYTE
            alive = self.threads
            while alive:
                yield from alive
                for start in range(0, len(self.threads) if self.has_meetings else 0, size):
                    yield from _until_barrier(self.threads[start : start + size])
                alive = [thread for thread in alive if thread.meeting]
                if len({thread.meeting for thread in alive}) > 1:
                    raise UndefinedBehaviour("the threads of its group wait at different barriers")


def _until_barrier(wave: list[Thread]) -> Iterator[Thread]:
    """Lets the lanes of the lowest rank go on together, until all have ended or met a barrier."""
    while waiting := {
        lane: thread.meeting
        for lane, thread in enumerate(wave)
        if thread.meeting and not thread.meeting.is_barrier
    }:
        lowest = min(meeting.rank for meeting in waiting.values())
        active = {lane: meeting for lane, meeting in waiting.items() if meeting.rank == lowest}
        values = {lane: meeting.operands[0] for lane, meeting in active.items() if meeting.operands}
        for lane, meeting in active.items():
            if meeting.operation:
                wave[lane].result = meeting.operation(lane, values, *meeting.operands[1:])
            yield wave[lane]
