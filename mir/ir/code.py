"""A whole module's instructions, as flat columns. A pass reads one `Code` and writes the next.

A function is a FUNCTION instruction and its blocks. A block is a BLOCK instruction, which defines
its label, and what follows up to a terminator. Definitions come before their uses, but in phis.
"""

from collections.abc import Callable

from mir.ir.context import Constants, Context, Shapes
from mir.ir.opcode import IS_FUNCTION
from mir.ir.shapes import Shape
from mir.jit import Column, Table, column, hot_loop, truncate, zeros


class Code(Table):
    shape: Column
    origin: Column  # the source line
    first: Column  # where each instruction's results and operands start in `values`
    values: Column  # above zero a register, below zero a constant
    registers: int  # the next unused register
    shapes: Shapes
    constants: Constants

    def __init__(self, context: Context, registers: int = 1) -> None:
        self.shape, self.origin, self.first, self.values = column(), column(), zeros(1), column()
        self.registers = registers
        self.context, self.shapes, self.constants = context, context.shapes, context.constants

    def successor(self) -> "Code":
        """An empty `Code` in which this one's registers keep their numbers."""
        return Code(self.context, self.registers)

    def length(self) -> int:
        return len(self.shape)

    def has(self, inst: int, traits: int) -> bool:
        """Whether the instruction has any of the traits."""
        return self.shapes.traits[self.shape[inst]] & traits != 0

    def opcode(self, inst: int) -> int:
        return self.shapes.opcode[self.shape[inst]]

    def span(self, inst: int) -> range:
        """Where in `values` the results and operands lie."""
        return range(self.first[inst], self.first[inst + 1])

    def first_operand(self, inst: int) -> int:
        return self.first[inst] + self.shapes.result_count[self.shape[inst]]

    def result_span(self, inst: int) -> range:
        return range(self.first[inst], self.first_operand(inst))

    def operand_span(self, inst: int) -> range:
        return range(self.first_operand(inst), self.first[inst + 1])

    def incoming_span(self, phi: int) -> range:
        """Where a phi's values lie. Each one's block is next to it."""
        return range(self.first[phi] + 1, self.first[phi + 1], 2)

    def result(self, inst: int) -> int:
        return self.values[self.first[inst]]

    def operand(self, inst: int, index: int) -> int:
        return self.values[self.first_operand(inst) + index]

    def type_at(self, inst: int, at: int) -> int:
        """The type that the instruction gives or expects at a place in its span."""
        return self.shapes.type_at(self.shape[inst], at - self.first[inst])

    def new_registers(self, count: int) -> int:
        self.registers += count
        return self.registers - count

    def add(self, value: int) -> None:
        """Add a result or an operand to the instruction that `finish` will end."""
        self.values.append(value)

    def finish(self, shape: int, origin: int) -> None:
        self.shape.append(shape)
        self.origin.append(origin)
        self.first.append(len(self.values))

    def drop_last(self) -> None:
        self.shape.pop()
        self.origin.pop()
        self.first.pop()
        truncate(self.values, self.first[len(self.shape)])

    def move_label_up(self, position: int) -> None:
        """Move the last instruction, a BLOCK, in front of the one at `position`."""
        last = self.length() - 1
        label, shape, origin = self.result(last), self.shape[last], self.origin[last]
        for at in range(self.first[last], self.first[position], -1):
            self.values[at] = self.values[at - 1]
        for inst in range(last, position, -1):
            self.shape[inst], self.origin[inst] = self.shape[inst - 1], self.origin[inst - 1]
            self.first[inst] = self.first[inst - 1] + 1
        self.values[self.first[position]] = label
        self.shape[position], self.origin[position] = shape, origin

    def copy_to(self, out: "Code", inst: int) -> None:
        for at in self.span(inst):
            out.add(self.values[at])
        out.finish(self.shape[inst], self.origin[inst])

    def function_starts(self) -> Column:
        """Where each function starts, and at the end the code's length."""
        starts = column()
        find_instructions(self, IS_FUNCTION, starts)
        starts.append(self.length())
        return starts

    def function_name(self, inst: int) -> str:
        """The name in a FUNCTION, a CALL or a G_GLOBAL_VALUE."""
        return self.constants[-self.operand(inst, 0)].symbol

    def has_any(self, traits: int) -> bool:
        """Whether some instruction has any of the traits."""
        return any(self.has(inst, traits) for inst in self.first_uses())

    def first_uses(self) -> list[int]:
        """The first instruction of each shape, which is all that Python has to look at."""
        found = column()
        _find_first_uses(self, zeros(len(self.shapes)), found)
        return list(found)

    def instructions_where(self, test: Callable[[Shape], object]) -> Column:
        """All instructions whose shapes pass a test, in order."""
        is_wanted, found = zeros(len(self.shapes)), column()
        for inst in self.first_uses():
            is_wanted[self.shape[inst]] = bool(test(self.shapes[self.shape[inst]]))
        if any(is_wanted):
            _find_shapes(self, is_wanted, found)
        return found

    def used_shapes(self) -> list[Shape]:
        return [self.shapes[self.shape[inst]] for inst in self.first_uses()]


@hot_loop
def find_instructions(code: Code, traits: int, found: Column) -> None:
    for inst in range(code.length()):
        if code.has(inst, traits):
            found.append(inst)


@hot_loop
def _find_shapes(code: Code, is_wanted: Column, found: Column) -> None:
    for inst in range(code.length()):
        if is_wanted[code.shape[inst]]:
            found.append(inst)


@hot_loop
def copy_range(code: Code, start: int, end: int, out: Code) -> None:
    for inst in range(start, end):
        code.copy_to(out, inst)


@hot_loop
def _find_first_uses(code: Code, seen: Column, found: Column) -> None:
    for inst in range(code.length()):
        if not seen[code.shape[inst]]:
            seen[code.shape[inst]] = 1
            found.append(inst)
