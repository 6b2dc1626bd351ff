"""What a target tells the register allocator, and the locations that it gets back."""

from typing import NamedTuple

from mir.ir.code import Code
from mir.ir.shapes import Shape
from mir.ir.types import Type
from mir.jit import Column, Table, cold, column, hot, zeros

# A location is a register or a spill slot of a file. Files are numbered from 1 to 7.
SLOT = 8
NEXT = 16  # from a location to its neighbour

# What an instruction asks of the allocator.
COPIES = 1  # its result is its operands' registers, end to end; it becomes moves, or nothing
EARLY_CLOBBER = 2  # its results must not overlap its operands
TIED = 4  # its result starts out as one operand
UPDATES = 8  # it writes one operand in place
IGNORED = 16  # its values need no registers
PARTS_LANES = 32  # a terminator whose lanes wait, while the wave runs the blocks between
WAKES_LANES = 64  # it opens a block, and no move for the block's lanes may come before it
CROSSES_LANES = 128  # it may touch the registers of inactive lanes


@hot
def location(file: int, index: int) -> int:
    return index * NEXT + file


@hot
def file_of(place: int) -> int:
    return place % SLOT


@hot
def index_of(place: int) -> int:
    return place // NEXT


@hot
def is_slot(place: int) -> bool:
    return place > 0 and place & SLOT != 0


class RegisterClass(NamedTuple):
    file: int
    size: int = 1  # consecutive registers
    align: int = 1
    favourite: int = 0  # a location to try first, which may lie past the budget


class Demands(NamedTuple):
    flags: int = 0
    which: int = 0  # the operand for TIED and UPDATES; for COPIES, the registers to skip
    clobbers: int = 0  # a location that no value may stay in across the instruction


class Usage(NamedTuple):
    """What a function takes of one file."""

    registers: int
    slots: int


class Machine:
    """A target subclasses this. Only `register_class` and `budget` have no default."""

    files = 1
    lane_files: tuple[int, ...] = ()  # those whose registers have a value for each lane

    def register_class(self, type: Type) -> RegisterClass | None:
        """None where values of the type need no register, as labels and flags do not."""
        raise NotImplementedError

    def budget(self, function: str, file: int, earlier: list[Usage]) -> int:
        """How many registers there are. The files are allocated in order, so spills of one
        can take registers of the next."""
        raise NotImplementedError

    def demands(self, shape: Shape) -> Demands:
        return Demands()

    def pins(self) -> dict[int, int]:
        """The virtual registers that a function finds in fixed locations, and those."""
        return {}


class Description(Table):
    """A machine's answers about one `Code`, in columns."""

    file: Column  # by type, like the next three
    size: Column
    align: Column
    favourite: Column
    flags: Column  # by shape, like the next two
    which: Column
    clobbers: Column
    pin: Column  # by register
    files: int
    per_lane: Column  # by file
    used_registers: Column  # by function and file, like the next
    used_slots: Column

    def __init__(self, code: Code, machine: Machine) -> None:
        self.code, self.machine, self.files = code, machine, machine.files
        types, shapes = code.context.types, code.shapes
        self.file, self.size, self.align, self.favourite = (zeros(len(types)) for _ in range(4))
        self.flags, self.which, self.clobbers = (zeros(len(shapes)) for _ in range(3))
        used = code.used_shapes()
        for shape in used:
            at = shapes.id(shape)
            self.flags[at], self.which[at], self.clobbers[at] = machine.demands(shape)
        for type in {type for shape in used for type in shape.types}:
            if found := machine.register_class(type):
                at = types.id(type)
                self.file[at], self.size[at], self.align[at], self.favourite[at] = found
        self.pin = zeros(code.registers)
        for register, place in machine.pins().items():
            self.pin[register] = place
        self.per_lane = column(file in machine.lane_files for file in range(self.files + 1))
        self.used_registers, self.used_slots = column(), column()

    @cold
    def budget(self, function: int, file: int) -> int:
        """`function` is its FUNCTION instruction."""
        earlier = self.usage(len(self.used_slots) // self.files)
        return self.machine.budget(self.code.function_name(function), file, earlier)

    def usage(self, number: int) -> list[Usage]:
        """Of the module's n-th function, file by file."""
        own = slice(number * self.files, (number + 1) * self.files)
        return list(map(Usage, self.used_registers[own], self.used_slots[own]))
