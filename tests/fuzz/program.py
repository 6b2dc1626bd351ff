"""Turns a recipe into a kernel. A recipe is a list of statements, each a kind and a seed.

Any list is a valid recipe, so a failing one shrinks by dropping statements. Each work-item has its
own row of two buffers: one with its inputs, and one where it stores what it has worked out.
"""

import contextlib
import random
from typing import NamedTuple

import numpy as np

from fuzz import samples
from mir.ir import opcodes as op
from mir.ir.bits import from_lanes, pack
from mir.ir.layout import round_up
from mir.ir.shapes import Memory
from mir.ir.types import s32, s64, vector
from mir.ir.values import Constant
from mir.run.machine import Grid

GRID = Grid((2,), (2,))
ITEMS = GRID.global_size[0]
ROW = 1 << 13  # bytes
SLOT_ALIGNMENT = 16
END = "end"  # closes the innermost block

STATEMENTS = {}  # by kind: a function of the program
WEIGHTS = {END: 30}


def statement(weight, kind=None):
    def register(function):
        name = kind or function.__name__
        STATEMENTS[name], WEIGHTS[name] = function, weight
        return function

    return register


class Slot(NamedTuple):
    """A place in the output row."""

    offset: int
    type: object
    is_approximate: bool = False


class Program:
    def __init__(self, builder, name, recipe):
        self.first_instruction = len(builder.instructions)
        self.b, self.name = builder, name
        self.chance = random.Random(0)
        self.inputs = [bytearray() for _ in range(ITEMS)]
        self.slots, self.written = [], 0
        self.values, self.objects = [], []  # those in scope
        self.used = set()
        self.depth = 0
        self.reuse, self.constants = 0.65, 0.3  # the chances of an earlier value and of a constant
        self.callees = []  # their instructions
        self._recipe = iter(recipe)

        b, pointer = builder, builder.pointer()
        buffers = b.function(name, [pointer, pointer], kernel=True)
        row = b.mul(b.global_id(s64, 0), ROW)
        self.source, self.sink = (b.ptr_add(buffer, row) for buffer in buffers)
        with self.scope():
            while self.run_statements():
                pass
        b.ret()
        b.instructions += self.callees

    def arguments(self):
        rows = b"".join(row.ljust(ROW, b"\0") for row in self.inputs)
        return [np.frombuffer(rows, np.uint8), np.zeros(ITEMS * ROW, np.uint8)]

    def run_statements(self):
        """Up to an END, which gives true, or to the recipe's end."""
        for kind, seed in self._recipe:
            if kind == END:
                return True
            if max(self.written, len(self.inputs[0])) < ROW // 2:
                self.chance = random.Random(seed)
                STATEMENTS[kind](self)
        return False

    @contextlib.contextmanager
    def scope(self):
        """What is defined inside is observed at the end, and then forgotten."""
        values, objects = len(self.values), len(self.objects)
        self.depth += 1
        yield
        self.depth -= 1
        for value in self.values[values:]:
            if value not in self.used or self.chance.random() < 0.25:
                self.observe(value)
        for each in self.objects[objects:]:
            each.observe(self)
        del self.values[values:], self.objects[objects:]

    def body(self, types):
        """The statements up to the next END. Gives values of the types."""
        with self.scope():
            self.run_statements()
            return [self.value(type) for type in types]

    def may_synchronize(self):
        """All work-items must pass. And across a barrier, Intel's runtime mixes up negations."""
        built = self.b.instructions[self.first_instruction :]
        return self.depth == 1 and not any(inst.opcode.name == "G_FNEG" for inst in built)

    def define(self, *values):
        self.values += values

    def reserve(self, size):
        """The offset of so many new bytes in the output row."""
        offset = round_up(self.written, SLOT_ALIGNMENT)
        self.written = offset + size
        return offset

    def observe(self, value, is_approximate=False):
        offset = self.reserve(value.type.bytes)
        self.slots.append(Slot(offset, value.type, is_approximate))
        self.b.store(value, self.b.offset(self.sink, offset), Memory(value.type, SLOT_ALIGNMENT))

    def type(self, lanes=None):
        """Often a recent value's, so that statements feed each other."""
        recent = [x.type for x in self.values[-3:] if lanes in (None, x.type.lanes)]
        if recent and self.chance.random() < self.reuse:
            return self.chance.choice(recent)
        return samples.of_lanes(self.chance, lanes or samples.lane_count(self.chance))

    def value(self, type, draw=samples.integer):
        """An earlier value if one fits, perhaps resized; else a new one."""
        fitting = [x for x in self.values if x.type is type][-3:]
        resizable = [x for x in self.values[-2:] if x.type.lanes == type.lanes]
        if fitting and self.chance.random() < self.reuse:
            found = self.chance.choice(fitting)
        elif resizable and draw is samples.integer and self.chance.random() < 0.25:
            found = resizable[-1]
        else:
            return self.fresh(type, draw)
        self.used.add(found)
        return self.b.resize(type, found, self.chance.choice((op.G_ZEXT, op.G_SEXT)))

    def fresh(self, type, draw=samples.integer):
        """A constant or an input, with lanes that `draw` gives."""
        return (
            self.constant(type, draw)
            if self.chance.random() < self.constants
            else self.input(type, draw)
        )

    def constant(self, type, draw=samples.integer):
        lanes = [draw(self.chance, type.element.bits) for _ in range(type.lanes)]
        return Constant(
            type, from_lanes(lanes if self.chance.random() < 0.5 else lanes[:1] * type.lanes)
        )

    def input(self, type, draw=samples.integer):
        bits = type.element.bits
        rows = [tuple(draw(self.chance, bits) for _ in range(type.lanes)) for _ in range(ITEMS)]
        pointer = self.input_bytes(
            [pack(row, bits)[0].to_bytes(type.bytes, "little") for row in rows]
        )
        return self.b.load(type, pointer, Memory(type, SLOT_ALIGNMENT))

    def input_bytes(self, rows):
        offset = round_up(len(self.inputs[0]), SLOT_ALIGNMENT)
        for inputs, row in zip(self.inputs, rows, strict=True):
            inputs[:] = inputs.ljust(offset, b"\0") + row
        return self.b.offset(self.source, offset)

    def condition(self, lanes=1):
        """Never poison, so it may steer a branch or mask an access."""
        type = vector(lanes, self.chance.choice((s32, s32.with_bits(1))))
        if type.element.bits == 1:
            return self.fresh(type)
        x, y = (make(type, samples.below(4)) for make in (self.input, self.fresh))
        return self.b.icmp(self.chance.choice(op.INTEGER_PREDICATES), x, y)
