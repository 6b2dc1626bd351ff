"""Prepares a function for the interpreter: each instruction becomes a closure over its slots.

A step takes the list of the function's values. It gives None to go on, or says where control goes.
"""

import importlib
import itertools
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

from mir.errors import Refusal, UndefinedBehaviour
from mir.ir import opcodes as op
from mir.ir.bits import Held
from mir.ir.meaning import evaluator
from mir.ir.opcode import IS_MARKER, IS_PHI
from mir.ir.shapes import Instruction, Shape
from mir.ir.values import Constant, Value
from mir.ir.views import Body
from mir.run import accesses, printf, work_items  # noqa: F401 (they register handlers)
from mir.run.machine import HANDLERS, Machine, Meeting
from mir.run.memory import defined

Step = Callable[[list[Held]], Any]
Block = list[tuple[Instruction, Step]]

# The modules whose `action` runs a target's intrinsics, by the start of their names.
INTRINSIC_MODULES = {"llvm.amdgcn.": "targets.amdgpu.intrinsics.running"}
DEAD_ENDS = {op.G_UNREACHABLE: "control reaches 'unreachable'", op.G_TRAP: "the program traps"}


class Call(NamedTuple):
    callee: str
    arguments: Sequence[Held]
    results: list[int]


class Return(NamedTuple):
    values: Sequence[Held]


class Wait(NamedTuple):
    meeting: Meeting
    operands: tuple[Held, ...]
    results: list[int]
    position: int  # in the function


def _getter(slots: list[int]) -> Callable[[list[Held]], tuple[Held, ...]]:
    if len(slots) > 1:
        return itemgetter(*slots)
    return (lambda values: (values[slots[0]],)) if slots else lambda values: ()


def _then(first: Callable[..., Any], second: Callable[[Any], Any]) -> Callable[..., Any]:
    return lambda *operands: second(first(*operands))


def _failing(error: Refusal) -> Step:
    def fail(values: list[Held]) -> None:
        raise error

    return fail


class Decoded:
    def __init__(self, machine: Machine, body: Body, actions: dict[Shape, Any]) -> None:
        self._machine, self._actions = machine, actions
        self._slots: dict[Value, int] = {}
        self._meetings = itertools.count()
        self.initial_values: list[Held] = []
        self.parameters = self._slots_of(body.parameters)
        listed = body.blocks()
        self._blocks: dict[Value, Block] = {label: [] for label in listed}
        self._moves: dict[tuple[Value, Value], dict[Value, Value]] = {}  # the phis, on each edge
        for label, instructions in listed.items():
            for phi in instructions:
                if phi.opcode.traits & IS_PHI:
                    for value, source in zip(phi.operands[::2], phi.operands[1::2], strict=True):
                        self._moves.setdefault((source, label), {})[phi.result] = value
        for label, instructions in listed.items():
            self._blocks[label] += [
                (inst, self._step(inst, label))
                for inst in instructions
                if not inst.opcode.traits & (IS_PHI | IS_MARKER)
            ]
        self.entry = next(iter(self._blocks.values()))

    def _slots_of(self, values: Sequence[Value]) -> list[int]:
        for value in values:
            if value not in self._slots:
                self._slots[value] = len(self.initial_values)
                is_constant = isinstance(value, Constant)
                self.initial_values.append(is_constant and self._machine.value_of(value))  # type: ignore[arg-type]
        return [self._slots[value] for value in values]

    def _edge(self, source: Value, target: Value) -> Step:
        block, moves = self._blocks[target], self._moves.get((source, target))
        if not moves:
            return lambda values: block
        phis, incoming = self._slots_of(list(moves)), _getter(self._slots_of(list(moves.values())))

        def take(values: list[Held]) -> Block:
            for slot, value in zip(phis, incoming(values), strict=True):  # all read, then written
                values[slot] = value
            return block

        return take

    def _branch(self, inst: Instruction, label: Value) -> Step:
        (tested,), first = self._slots_of(inst.operands[:1]), self._edge(label, inst.operands[1])
        if inst.opcode is op.G_BRCOND:
            cases = {0: self._edge(label, inst.operands[2])}
        else:
            pairs = zip(inst.operands[2::2], inst.operands[3::2], strict=True)
            cases = {case.integer or 0: self._edge(label, target) for case, target in pairs}
        return lambda values: cases.get(defined(values[tested], "a branch"), first)(values)

    def _step(self, inst: Instruction, label: Value) -> Step:
        opcode = inst.opcode
        if opcode is op.G_BR:
            return self._edge(label, inst.operands[0])
        if opcode in (op.G_BRCOND, op.G_SWITCH):
            return self._branch(inst, label)
        if opcode in DEAD_ENDS:
            return _failing(UndefinedBehaviour(DEAD_ENDS[opcode]))
        results, slots = self._slots_of(inst.results), self._slots_of(inst.operands)
        operands = _getter(slots)
        if opcode is op.RET:
            return lambda values: Return(operands(values))
        if opcode is op.CALL:
            return lambda values: Call(values[slots[0]], operands(values)[1:], results)
        if inst.shape not in self._actions:
            self._actions[inst.shape] = self._action(inst.shape)
        action = self._actions[inst.shape]
        if isinstance(action, Refusal):  # which only matters if the instruction runs
            return _failing(action)
        if isinstance(action, Meeting):
            position = next(self._meetings)
            return lambda values: Wait(action, operands(values), results, position)
        if self._machine.garbage:
            action = _then(action, self._machine.settle)

        def compute_one(values: list[Held], result: int = results[0] if results else 0) -> None:
            values[result] = action(*operands(values))

        def compute_any(values: list[Held]) -> None:
            for slot, value in zip(results, action(*operands(values)) or (), strict=True):
                values[slot] = value

        return compute_one if len(results) == 1 else compute_any

    def _action(self, shape: Shape) -> Any:
        key = shape.attributes[0] if shape.opcode in op.INTRINSICS else shape.opcode
        if key in HANDLERS:
            return HANDLERS[key](self._machine, shape)
        for start, module in INTRINSIC_MODULES.items():
            if str(key).startswith(start) and (
                action := importlib.import_module(module).action(self._machine, shape)
            ):
                return action
        if shape.opcode.meaning:
            return evaluator(shape, self._machine.open_choices)
        return Refusal(f"the interpreter cannot run {key}", "run it on a device, with --on")
