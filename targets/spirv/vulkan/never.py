"""Tests that never hold, though a driver cannot know that. They keep it from folding code."""

from mir.ir import opcodes as op
from mir.ir.code import Code
from mir.ir.shapes import Shape
from mir.ir.types import s1, s32
from mir.ir.values import splat
from mir.jit import Column, Table, cold, column


class Never(Table):
    """A test compares the group's id with a number near 2^32."""

    group_id: int  # shapes
    equals: int
    axis: int  # constants
    numbers: Column

    def __init__(self, code: Code, axis: int) -> None:
        self.constants, self.numbers = code.constants, column()
        self.group_id = code.shapes.id(Shape(op.G_GROUP_ID, (s32,), (s32,)))
        self.equals = code.shapes.id(Shape(op.G_ICMP, (s1,), (s32, s32), ("eq",)))
        self.axis = self.constants.operand(splat(s32, axis))

    @cold
    def add_number(self) -> None:
        self.numbers.append(self.constants.operand(splat(s32, ~len(self.numbers))))

    def write(self, variant: int, origin: int, out: Code) -> int:
        """Gives the condition. Behind a branch on one, a driver knows only that variant's value."""
        while len(self.numbers) <= variant:
            self.add_number()
        id, condition = out.new_registers(1), out.new_registers(1)
        out.add(id)
        out.add(self.axis)
        out.finish(self.group_id, origin)
        out.add(condition)
        out.add(id)
        out.add(self.numbers[variant])
        out.finish(self.equals, origin)
        return condition
