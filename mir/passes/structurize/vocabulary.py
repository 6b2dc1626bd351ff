"""The few shapes and constants that structurizing adds to the code."""

from mir.ir import opcodes as op
from mir.ir.code import Code
from mir.ir.shapes import Shape
from mir.ir.types import LABEL, s1, s32
from mir.ir.values import UNDEF, Undefined, splat
from mir.jit import Column, Table, cold, column
from mir.tables import get, put


class Vocabulary(Table):
    jump: int
    branch: int
    switch: int
    unreachable: int
    label: int
    equals: int
    selection_merge: int
    loop_merge: int
    selector_type: int
    true: int
    numbers: Column  # by value: the s32 constant
    undefineds: Column  # by type
    phis: Column  # by type: the shape

    def __init__(self, code: Code, filler: int | Undefined = UNDEF) -> None:
        """`filler` is what phis get on the edges where their value does not matter."""
        self.filler = filler
        self.context, shape = code.context, code.shapes.id
        self.jump = shape(Shape(op.G_BR, (), (LABEL,)))
        self.branch = shape(Shape(op.G_BRCOND, (), (s1, LABEL, LABEL)))
        self.switch = shape(Shape(op.G_SWITCH, (), (s32, LABEL, s32, LABEL)))
        self.unreachable = shape(Shape(op.G_UNREACHABLE, (), ()))
        self.label = shape(Shape(op.BLOCK, (LABEL,), ()))
        self.equals = shape(Shape(op.G_ICMP, (s1,), (s32, s32), ("eq",)))
        self.selection_merge = shape(Shape(op.G_SELECTION_MERGE, (), (LABEL,)))
        self.loop_merge = shape(Shape(op.G_LOOP_MERGE, (), (LABEL, LABEL)))
        self.selector_type = self.context.types.id(s32)
        self.true = code.constants.operand(splat(s1, 1))
        self.numbers, self.undefineds, self.phis = column(), column(), column()

    @cold
    def learn_number(self, value: int) -> None:
        put(self.numbers, value, self.context.constants.operand(splat(s32, value)))

    @cold
    def learn_type(self, number: int) -> None:
        type = self.context.types[number]
        put(self.undefineds, number, self.context.constants.operand(splat(type, self.filler)))
        put(self.phis, number, self.context.shapes.id(Shape(op.G_PHI, (type,), (type, LABEL))))

    def number(self, value: int) -> int:
        if not get(self.numbers, value):
            self.learn_number(value)
        return self.numbers[value]

    def phi(self, type: int) -> int:
        if not get(self.phis, type):
            self.learn_type(type)
        return self.phis[type]

    def undefined(self, type: int) -> int:
        self.phi(type)
        return self.undefineds[type]
