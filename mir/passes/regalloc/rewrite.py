"""Writes the code again with locations for registers, moves for copies and phis, and spill code."""

from mir.ir.code import Code
from mir.ir.opcode import IS_FUNCTION, IS_LABEL, IS_PHI
from mir.jit import Column, Table, column, hot_loop, truncate, zeros
from mir.passes.regalloc.assign import Assignment
from mir.passes.regalloc.cells import Cells
from mir.passes.regalloc.machine import (
    COPIES,
    IGNORED,
    NEXT,
    SLOT,
    TIED,
    UPDATES,
    WAKES_LANES,
    index_of,
    is_slot,
    location,
)
from mir.passes.regalloc.moves import Mover
from mir.tables import Lists

SHARED_FILES, LANE_FILES, ALL_FILES = 1, 2, 3


class Writer(Table):
    cells: Cells
    assignment: Assignment
    out: Code
    mover: Mover
    copies_at: Lists  # by instruction
    next_temporary: Column  # by file
    places: Column  # of the values of the instruction at hand

    def __init__(self, assignment: Assignment) -> None:
        self.assignment, self.cells = assignment, assignment.cells
        self.out = self.cells.code.successor()
        self.mover, self.copies_at = Mover(self.out), Lists()
        self.next_temporary, self.places = zeros(SLOT), column()
        _write_code(self, column())

    def write_copies(self, inst: int, files: int) -> None:
        cells, copies = self.cells, self.cells.copies
        for at in self.copies_at.span(inst):
            copy = self.copies_at.items[at]
            target, source = copies.target[copy], copies.source[copy]
            is_per_lane = cells.machine.per_lane[cells.file[cells.owner[target]]]
            if target and source and files & (LANE_FILES if is_per_lane else SHARED_FILES):
                place = self.assignment.location_of(source) if source > 0 else source
                self.mover.add(self.assignment.location_of(target), place, copies.part[copy])
        self.mover.flush()

    def home(self, at: int) -> int:
        """Where a value of the code is kept. 0 if it needs no register."""
        variable = self.cells.variable_at(at)
        return self.assignment.location_of(self.cells.cell(variable, 0)) if variable else 0

    def borrow(self, variable: int) -> int:
        """Registers for a spilled value, until the instruction is over."""
        cells, file = self.cells, self.cells.file[variable]
        index = self.next_temporary[file] + -self.next_temporary[file] % cells.align[variable]
        self.next_temporary[file] = index + cells.size(variable)
        return location(file, index_of(self.mover.temporary[file]) + index)

    def first_mention(self, inst: int, at: int) -> int:
        """An operand that is named twice is reloaded once."""
        code = self.cells.code
        is_tied = self.cells.flags(inst) & TIED
        for earlier in range(code.first_operand(inst), at):
            is_result = is_tied and earlier == self.cells.special_operand(inst)
            if code.values[earlier] == code.values[at] and not is_result:
                return earlier
        return at

    def transfer(self, at: int, target: int, source: int) -> None:
        for part in range(self.cells.size(self.cells.variable_at(at))):
            self.mover.move(target + part * NEXT, source + part * NEXT, 0)

    def write_instruction(self, inst: int) -> None:
        cells, code = self.cells, self.cells.code
        flags, first, spills = cells.flags(inst), code.first[inst], False
        special = cells.special_operand(inst) if flags & (TIED | UPDATES) else -1
        truncate(self.places, 0)
        for at in code.span(inst):
            place = 0 if flags & IGNORED else self.home(at)
            if flags & TIED and at == special:
                place = self.places[0]
            elif is_slot(place) and self.first_mention(inst, at) < at:
                place = self.places[self.first_mention(inst, at) - first]
            elif is_slot(place):
                slot, place, spills = place, self.borrow(cells.variable_at(at)), True
                if at >= code.first_operand(inst) or (flags & TIED and at == first):
                    self.transfer(at, place, slot)
            self.places.append(place if place else code.values[at])
        for place in self.places:
            self.out.add(place)
        self.out.finish(code.shape[inst], code.origin[inst])
        if spills:
            for at in code.span(inst):
                is_written = at < code.first_operand(inst) or (flags & UPDATES and at == special)
                if is_written and is_slot(self.home(at)):
                    self.transfer(at, self.home(at), self.places[at - first])
            for file in range(SLOT):
                self.next_temporary[file] = 0


@hot_loop
def _write_code(writer: Writer, keys: Column) -> None:
    cells, code, files = writer.cells, writer.cells.code, writer.cells.machine.files
    cells.copies.group(writer.copies_at, keys, code.length())
    function = label = 0
    for inst in range(code.length()):
        writer.mover.origin = code.origin[inst]
        if code.has(inst, IS_FUNCTION):
            for file in range(1, files + 1):
                first = writer.assignment.temporaries[function * files + file - 1]
                writer.mover.temporary[file] = location(file, first)
            function += 1
        if code.has(inst, IS_LABEL):
            writer.write_instruction(inst)
            writer.write_copies(inst, SHARED_FILES)
            label = inst
        elif not code.has(inst, IS_PHI):
            if label and not cells.flags(inst) & WAKES_LANES:
                writer.write_copies(label, LANE_FILES)
                label = 0
            if writer.copies_at.size(inst):
                writer.write_copies(inst, ALL_FILES)
            if not cells.flags(inst) & COPIES:
                writer.write_instruction(inst)
