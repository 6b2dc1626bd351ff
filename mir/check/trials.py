"""Runs an instance before and after a rewrite, on all inputs if they are few, and compares."""

import itertools
from collections.abc import Iterator, Sequence
from random import Random
from typing import NamedTuple

from mir.check import numbers
from mir.check.instances import BUFFER, NAME, OFFSET, Instance, Use
from mir.errors import CompileError
from mir.ir.bits import (
    Held,
    Lane,
    Partial,
    from_lanes,
    lanes_of,
    ones,
    refines,
    split,
    undefined,
    unpack,
)
from mir.ir.context import FRACTION_BITS
from mir.ir.ieee import infinity
from mir.ir.module import Module
from mir.ir.types import Type, s8, vector
from mir.ir.values import POISON, bits_to_float, to_signed
from mir.rewrite.rewriter import Tolerance
from mir.run.interpreter import Interpreter, Stopped
from mir.run.machine import Grid

BUFFER_BYTES, BUFFER_ALIGNMENT, FARTHEST_OFFSET = 256, 64, 64
MOST_STEPS = 200_000
LAUNCH, GROUP = Grid((4, 6, 2), (2, 3, 1)), (1, 0, 1)

Inputs = Sequence[Held]  # a buffer is its bytes


class Outcome(NamedTuple):
    results: list[Held]
    buffers: list[tuple[bytes, bytes]]  # the bits of each, and which are unknown


class Mismatch(NamedTuple):
    inputs: Inputs
    expected: Outcome
    got: Outcome | str  # or why it stopped


def input_bits(instance: Instance) -> int:
    return sum(use.type.bits for use in instance.parameters)


def every_input(instance: Instance) -> Iterator[Inputs]:
    """All values, and then poison and undefined bits in each parameter."""
    types = [use.type for use in instance.parameters]
    values = [[unpack(type, bits, 0) for bits in range(1 << type.bits)] for type in types]
    yield from itertools.product(*values)
    for index, type in enumerate(types):
        for lane, at in itertools.product((POISON, undefined(type.element.bits)), (0, 1, -1)):
            inputs = [each[at] for each in values]
            inputs[index] = from_lanes([lane] * type.lanes)
            yield inputs


def draw_input(random: Random, instance: Instance) -> Inputs:
    others, spoiled = list(instance.constants), random.choice((0, 0, 0, 0, 0, 0.3))
    return [_draw(random, use, others, spoiled) for use in instance.parameters]


def _draw(random: Random, use: Use, others: list[int], spoiled: float) -> Held:
    if use.role == BUFFER:  # zeros make a compare-and-exchange succeed now and then
        is_random = use.limit and random.random() < 0.8
        return random.randbytes(BUFFER_BYTES) if is_random else bytes(BUFFER_BYTES)
    if use.role == OFFSET:
        return random.randrange(0, random.choice((8, FARTHEST_OFFSET)), use.limit)
    bits, lanes = use.type.element.bits, []
    for _ in range(use.type.lanes):
        others.append(numbers.draw_lane(random, bits, use.role, others, use.limit))
        is_spoiled = spoiled and random.random() < spoiled
        lanes.append(random.choice((POISON, undefined(bits))) if is_spoiled else others[-1])
    return from_lanes(lanes)


class _Runner:
    def __init__(self, instance: Instance, module: Module, open_choices: bool) -> None:
        self.interpreter = Interpreter(module, open_choices, True, MOST_STEPS)
        self.launch = (LAUNCH, GROUP) if instance.is_launched else (Grid(), (0,))
        allocate = self.interpreter.machine.memory.allocate
        self.buffers = {
            index: allocate(f"arg{index}", BUFFER_BYTES, BUFFER_ALIGNMENT, use.type)
            for index, use in enumerate(instance.parameters)
            if use.role == BUFFER
        }
        self.length, self.steps = module.code.length(), 0

    def run(self, inputs: Inputs) -> Outcome:
        values = list(inputs)
        for index, buffer in self.buffers.items():
            buffer.write(0, inputs[index], bytes(BUFFER_BYTES))
            values[index] = buffer.base
        try:
            results = self.interpreter.run_group(NAME, values, *self.launch)
        finally:
            self.steps += self.length + self.interpreter.steps_taken
        return Outcome(results, [(bytes(b.data), bytes(b.unknown)) for b in self.buffers.values()])


class Trial:
    def __init__(self, instance: Instance, rewritten: Module, tolerance: Tolerance) -> None:
        self.before = _Runner(instance, instance.module, open_choices=True)
        self.after = _Runner(instance, rewritten, open_choices=False)
        self.types, self.operands = instance.module.functions[NAME].results, instance.operands
        self.tolerance = tolerance
        self.compared = 0

    def mismatch(self, inputs: Inputs) -> Mismatch | None:
        try:
            expected = self.before.run(inputs)
        except Stopped:  # the behaviour is undefined, so anything is right
            return None
        self.compared += 1
        found = self._compare(inputs, expected)
        if found and (pinned := list(map(_pin, inputs))) != list(inputs):
            # The interpreter lets each use of undefined bits differ. A register holds one value.
            return self._compare(pinned, expected)
        return found

    def _compare(self, inputs: Inputs, expected: Outcome) -> Mismatch | None:
        try:
            got = self.after.run(inputs)
        except CompileError as error:
            return Mismatch(inputs, expected, error.diagnostics[0].message)
        is_right = got == expected or (
            self._is_close(expected.results, got.results)
            and all(map(_holds_the_same, expected.buffers, got.buffers))
        )
        return None if is_right else Mismatch(inputs, expected, got)

    def _is_close(self, expected: list[Held], got: list[Held]) -> bool:
        for olds, news, type in zip(expected, got, self.types, strict=True):
            for lane, (old, new) in enumerate(zip(lanes_of(olds), lanes_of(news), strict=True)):
                if not (refines(old, new) or self._tolerates(old, new, type, expected, lane)):
                    return False
        return True

    def _tolerates(self, old: Lane, new: Lane, type: Type, results: list[Held], lane: int) -> bool:
        (ulps, absolute, where), bits = self.tolerance, type.element.bits
        if not (ulps or absolute) or bits not in FRACTION_BITS or not isinstance(new, int):
            return False
        if where:
            operands = zip(self.operands, results[-len(self.operands) :], strict=True)
            if not where(*[_number(use, lanes_of(value), lane) for use, value in operands]):
                return True
        if old == Partial(0, 1 << bits - 1):  # a zero of either sign
            old = 0
        return isinstance(old, int) and _are_near(old, new, bits, ulps, absolute)


def _number(use: Use, lanes: tuple[Lane, ...], lane: int) -> float:
    bits = use.type.element.bits
    known = split(lanes[min(lane, len(lanes) - 1)], bits)[0]
    return bits_to_float(known, bits) if use.role == numbers.FLOAT else to_signed(known, bits)


def _pin(value: Held) -> Held:
    return from_lanes(lane.known if isinstance(lane, Partial) else lane for lane in lanes_of(value))


def bytes_of(buffer: tuple[bytes, bytes]) -> Held:
    return unpack(vector(BUFFER_BYTES, s8), *[int.from_bytes(half, "little") for half in buffer])


def _holds_the_same(expected: tuple[bytes, bytes], got: tuple[bytes, bytes]) -> bool:
    return expected == got or refines(bytes_of(expected), bytes_of(got))


def _are_near(x: int, y: int, bits: int, ulps: float, absolute: float) -> bool:
    """Floats of one sign are in the order of their bits."""
    sizes = [each & ones(bits - 1) for each in (x, y)]
    steps = sum(sizes) if (x ^ y) >> bits - 1 else abs(sizes[0] - sizes[1])
    difference = abs(bits_to_float(x, bits) - bits_to_float(y, bits))
    return max(sizes) <= infinity(bits) and (steps <= ulps or difference <= absolute)
