"""The reference interpreter: what GMIR means, at any stage before selection.

Groups run one after the other. The work-items of a group take turns, each until it ends or waits
for the others. Whatever is undefined behaviour stops the run at its line.
"""

import itertools
import math
from collections.abc import Generator, Iterator, Sequence
from random import Random
from typing import Any, NamedTuple

from mir.errors import CompileError, Refusal, UndefinedBehaviour
from mir.ir.bits import Held
from mir.ir.module import Module
from mir.ir.shapes import Instruction
from mir.ir.views import Body
from mir.options import STAGES
from mir.run.decode import Call, Decoded, Return, Wait
from mir.run.machine import Grid, Machine, WorkItem

MAX_STEPS = 10_000_000  # for each work-group
MAX_CALL_DEPTH = 10_000


class Waiting(NamedTuple):
    inst: Instruction
    wait: Wait
    progress: tuple[int, int]  # less for a work-item that is deeper in calls, or further up


Thread = Generator[Waiting, Held, Sequence[Held]]


class Stopped(CompileError):
    """The program's behaviour is undefined, or it ran out of steps."""


class Interpreter:
    """Values are those of `mir.ir.bits`. Globals keep their contents from one call to the next.

    To check a rewrite, run the original with `open_choices`: it then leaves undefined whatever a
    device may choose. `checks_alignment` also stops at an access that overstates its alignment.
    With `garbage`, undefined bits get random values instead of being tracked, as on a device.
    """

    def __init__(
        self,
        module: Module,
        open_choices: bool = False,
        checks_alignment: bool = False,
        max_steps: int = MAX_STEPS,
        garbage: Random | None = None,
    ) -> None:
        if module.stage == STAGES[-1]:
            message = f"the interpreter runs generic code, but '{module.stage}' has run"
            raise module.source.error(1, message, "stop at an earlier stage, or use --on")
        self.module, self.max_steps = module, max_steps
        self.machine = Machine(module, open_choices, checks_alignment, garbage)
        self._decoded: dict[str, Decoded] = {}
        self._actions: dict[Any, Any] = {}
        self._steps_left = 0
        with module.context.lock:
            starts = list(module.code.function_starts())
        self._spans = {
            module.code.function_name(s): (s, end) for s, end in itertools.pairwise(starts)
        }

    @property
    def steps_taken(self) -> int:
        """By the last work-group, after its entry block."""
        return self.max_steps - self._steps_left

    def call(self, name: str, arguments: Sequence[Held] = ()) -> list[Held]:
        """A function's results."""
        return self.run_group(name, arguments, Grid(), (0,))

    def run_group(
        self, name: str, arguments: Sequence[Held], grid: Grid, group_id: tuple[int, ...]
    ) -> list[Held]:
        """Gives the results of the first work-item."""
        if name not in self._spans:
            raise self.module.source.error(1, f"the module defines no function '{name}'")
        self._steps_left = self.max_steps
        self.machine.start_group()
        width = self.machine.sub_group_size
        items = [WorkItem(grid, group_id, place, width) for place in places(grid.local_size)]
        threads = [self._thread(item, Call(name, arguments, [])) for item in items]
        ready: dict[int, Held] = dict.fromkeys(range(len(items)))  # with what each waited for
        waiting: dict[int, Waiting] = {}
        results = {}
        while ready:
            for index, value in ready.items():
                self.machine.item = items[index]
                try:
                    waiting[index] = threads[index].send(value)
                except StopIteration as end:
                    results[index] = end.value
            ready = self._meet(waiting, items)
        return list(results[0])

    def _meet(self, waiting: dict[int, Waiting], items: list[WorkItem]) -> dict[int, Held]:
        """Let those go on who wait at one instruction with all that it needs."""
        parties: dict[tuple[Instruction, range], list[int]] = {}
        sizes = dict.fromkeys(("subgroup", "active"), items[0].sub_group_size) | {"invocation": 1}
        for index in sorted(waiting, key=lambda index: (waiting[index].progress, index)):
            scope = waiting[index].wait.meeting.scope
            size = sizes.get(scope, len(items))
            invited = range(len(items))[index - index % size :][:size]
            parties.setdefault((waiting[index].inst, invited), []).append(index)
        ready: dict[int, Held] = {}
        seen = set()
        for (inst, invited), present in parties.items():
            meeting = waiting[present[0]].wait.meeting
            # Of a sub-group that has split, the part that is behind goes first, so that it rejoins.
            if len(present) == len(invited) or (meeting.scope == "active" and invited not in seen):
                operands = {
                    items[each]: waiting.pop(each).wait.operands for each in sorted(present)
                }
                try:
                    ready.update(zip(sorted(present), meeting.outcome(operands), strict=True))
                except Refusal as refusal:
                    raise self._located(refusal, inst.origin, items[present[0]]) from None
                seen.add(invited)
        if parties and not ready:
            (inst, invited), present = next(iter(parties.items()))
            missing = items[min(set(invited) - set(present))]
            what = "group operation" if inst.results else "barrier"
            reason = UndefinedBehaviour(f"not all work-items reach this {what}: {missing} does not")
            raise self._located(reason, inst.origin, items[present[0]])
        return dict(sorted(ready.items()))

    def _thread(self, item: WorkItem, call: Call) -> Thread:
        """One work-item. It keeps its own stack of calls, so Python's depth does not limit it."""
        callers: list[Any] = []
        line = self.module.functions[call.callee].line
        inst: Any = None
        try:
            values, block = self._enter(item, call)
            steps = iter(block)
            while True:
                for inst, step in steps:  # noqa: B007
                    if (signal := step(values)) is not None:
                        break
                if isinstance(signal, Wait):
                    value = yield Waiting(inst, signal, (-len(callers), signal.position))
                    several = value if len(signal.results) > 1 else [value]  # they come as lanes
                    for slot, result in zip(signal.results, several, strict=False):
                        values[slot] = result
                elif isinstance(signal, Return):
                    self.machine.memory.free(item.stack)
                    if not callers:
                        return signal.values
                    values, steps, item.stack, slots = callers.pop()
                    for slot, value in zip(slots, signal.values, strict=True):
                        values[slot] = value
                else:
                    if isinstance(signal, Call):
                        callers.append((values, steps, item.stack, signal.results))
                        values, signal = self._enter(item, signal, len(callers))
                    steps = iter(signal)
                    self._steps_left -= len(signal)
                    if self._steps_left < 0:
                        message = f"the step limit of {self.max_steps} for a work-group is reached"
                        raise UndefinedBehaviour(message, "if it would end, raise --max-steps")
        except Refusal as refusal:
            for stack in (item.stack, *[caller[2] for caller in callers]):
                self.machine.memory.free(stack)
            raise self._located(refusal, inst.origin if inst else line, item) from None

    def _enter(self, item: WorkItem, call: Call, depth: int = 0) -> tuple[list[Held], Any]:
        item.stack = []
        if depth > MAX_CALL_DEPTH:
            raise UndefinedBehaviour(f"calls are nested more than {MAX_CALL_DEPTH} deep")
        function = self._function(call.callee)
        values = function.initial_values.copy()
        if len(call.arguments) < len(function.parameters):
            raise Refusal(f"@{call.callee} takes {len(function.parameters)} arguments")
        for slot, argument in zip(function.parameters, call.arguments, strict=False):
            values[slot] = argument
        memory, layout = self.machine.memory, self.module.layout
        parameters = self.module.functions[call.callee].parameters
        for slot, parameter in zip(function.parameters, parameters, strict=False):
            if parameter.byval:
                size = layout.size_of(parameter.byval)
                align = parameter.align or layout.align_of(parameter.byval)
                source, start = memory.locate(values[slot], size, 1, "load")
                copy = memory.allocate("a byval copy", size, align, parameter.type)
                span = slice(start, start + size)
                copy.write(0, source.data[span], source.unknown[span])
                item.stack.append(copy)
                values[slot] = copy.base
        return values, function.entry

    def _function(self, name: str) -> Decoded:
        if name not in self._decoded:
            if name not in self._spans:
                raise Refusal(f"@{name} is defined in another module, so it cannot be run")
            with self.module.context.lock:
                body = Body(self.module, *self._spans[name])
            self._decoded[name] = Decoded(self.machine, body, self._actions)
        return self._decoded[name]

    def _located(self, refusal: Refusal, line: int, item: WorkItem) -> CompileError:
        who = f" (in {item})" * (math.prod(item.grid.global_size) > 1)
        error = self.module.source.error(line, refusal.message + who, refusal.advice)
        return Stopped(*error.diagnostics) if isinstance(refusal, UndefinedBehaviour) else error


def places(sizes: Sequence[int]) -> Iterator[tuple[int, ...]]:
    """Every id within the sizes, x fastest."""
    for index in range(math.prod(sizes)):
        yield tuple(index // math.prod(sizes[:axis]) % size for axis, size in enumerate(sizes))
