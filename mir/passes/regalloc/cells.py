"""Splits values into cells, one a machine register, and coalesces copies and tuples.

In SSA a copy can simply share its source's cells. Cells that must be neighbours form a bundle, and
a tuple adopts its operands' bundles. What cannot be shared or adopted is listed as a copy.
"""

from mir.analysis.cfg import FlowGraph
from mir.ir.code import Code
from mir.ir.opcode import IS_PHI
from mir.jit import Column, Table, column, hot, hot_loop, truncate, zeros
from mir.passes.regalloc.machine import (
    COPIES,
    EARLY_CLOBBER,
    IGNORED,
    TIED,
    UPDATES,
    Description,
)
from mir.tables import Lists


@hot
def before(inst: int) -> int:
    """The position at which an instruction reads."""
    return 2 * inst


@hot
def after(inst: int) -> int:
    """The position at which it writes."""
    return 2 * inst + 1


@hot
def instruction_at(position: int) -> int:
    return position // 2


class Copies(Table):
    """Copies of one cell each. Those of one instruction happen at once."""

    target: Column  # 0 once the copy is known to be needless
    source: Column  # a cell, or a constant
    part: Column  # which of a constant's registers
    written: Column  # the position

    def __init__(self) -> None:
        self.target, self.source, self.part, self.written = (zeros(1) for _ in range(4))

    def group(self, lists: Lists, keys: Column, instructions: int) -> None:
        """List the copies of each instruction. `keys` starts out empty."""
        for position in self.written:
            keys.append(instruction_at(position))
        lists.group_indices(keys, instructions)

    def add(self, target: int, source: int, part: int, written: int) -> None:
        self.target.append(target)
        self.source.append(source)
        self.part.append(part)
        self.written.append(written)


class Cells(Table):
    """A variable is a run of cells, and a bundle if it owns them. Both are in code order."""

    code: Code
    graph: FlowGraph
    machine: Description
    copies: Copies
    variable: Column  # by register
    is_updated: Column  # by register
    members: Column  # the cells of all variables
    first: Column  # by variable, like the next four: where its members start
    file: Column
    align: Column
    favourite: Column
    pin: Column
    owner: Column  # by cell, like the next five
    offset: Column  # in its owner
    defined: Column  # the position
    is_phi: Column
    is_private: Column  # it changes, so no other value may share it
    carrier: Column  # of a loop's phi: a cell for its next value, should the two overlap
    function_ends: Column  # one past each function's last variable
    sources: Column  # of the copy at hand, like the next
    parts: Column

    def __init__(self, graph: FlowGraph, machine: Description) -> None:
        self.code, self.graph, self.machine, self.copies = graph.code, graph, machine, Copies()
        self.variable, self.is_updated = zeros(self.code.registers), zeros(self.code.registers)
        self.members, self.sources, self.parts, self.function_ends = (column() for _ in range(4))
        self.first = zeros(2)
        self.file, self.align, self.favourite, self.pin = (zeros(1) for _ in range(4))
        self.owner, self.offset, self.defined = (zeros(1) for _ in range(3))
        self.is_phi, self.is_private, self.carrier = (zeros(1) for _ in range(3))
        _make_cells(self)

    def span(self, variable: int) -> range:
        return range(self.first[variable], self.first[variable + 1])

    def size(self, variable: int) -> int:
        return self.first[variable + 1] - self.first[variable]

    def cell(self, variable: int, index: int) -> int:
        return self.members[self.first[variable] + index]

    def is_bundle(self, variable: int) -> bool:
        return self.owner[self.cell(variable, 0)] == variable

    def variable_at(self, at: int) -> int:
        """Of a place in the code's values. A constant or a label has none."""
        return self.variable[max(self.code.values[at], 0)]

    def flags(self, inst: int) -> int:
        return self.machine.flags[self.code.shape[inst]]

    def special_operand(self, inst: int) -> int:
        """Where the tied or updated operand lies."""
        return self.code.first_operand(inst) + self.machine.which[self.code.shape[inst]]

    def add_cell(self, position: int) -> int:
        """Add a new cell to the variable that `finish` will end."""
        variable = len(self.file)
        self.offset.append(len(self.members) - self.first[variable])
        self.members.append(len(self.owner))
        self.owner.append(variable)
        self.defined.append(position)
        self.is_phi.append(0)
        self.is_private.append(0)
        self.carrier.append(0)
        return len(self.owner) - 1

    def finish(self, type: int, align: int, pin: int) -> int:
        self.first.append(len(self.members))
        self.file.append(self.machine.file[type])
        self.align.append(align)
        self.favourite.append(self.machine.favourite[type])
        self.pin.append(pin)
        return len(self.file) - 1

    def define_results(self, inst: int) -> None:
        machine, flags = self.machine, self.flags(inst)
        for at in self.code.result_span(inst):
            register, type = self.code.values[at], self.code.type_at(inst, at)
            if not machine.file[type] or flags & IGNORED:
                continue
            if flags & COPIES:
                self.define_copy(inst, type, self.is_updated[register] == 0)
            else:
                for _ in range(machine.size[type]):
                    self.add_cell(before(inst) if flags & (EARLY_CLOBBER | TIED) else after(inst))
            variable = self.finish(type, machine.align[type], machine.pin[register])
            self.variable[register] = variable
            if self.is_updated[register]:
                for member in self.span(variable):
                    self.is_private[self.members[member]] = 1
            if flags & TIED and at == self.code.first[inst]:
                self.copy_whole(variable, self.special_operand(inst), before(inst))

    def define_copy(self, inst: int, type: int, may_share: bool) -> None:
        """Add the cells of a copy's result."""
        size, file = self.machine.size[type], self.machine.file[type]
        self.list_sources(inst, size)
        if may_share and self.is_run(0, size, file):
            first = self.sources[0]
            align = self.machine.align[type]
            if self.offset[first] % align == 0 and self.align[self.owner[first]] >= align:
                for index in range(size):
                    self.members.append(self.sources[index])
                return
        index = 0
        while index < size:
            adopted = self.adopt(index, size, file) if may_share else 0
            if not adopted:
                cell = self.add_cell(after(inst))
                self.copies.add(cell, self.sources[index], self.parts[index], after(inst))
            index += max(adopted, 1)

    def list_sources(self, inst: int, size: int) -> None:
        code, skip = self.code, self.machine.which[self.code.shape[inst]]
        truncate(self.sources, 0)
        truncate(self.parts, 0)
        for at in code.operand_span(inst):
            variable = self.variable_at(at)
            count = self.size(variable) if variable else self.machine.size[code.type_at(inst, at)]
            for part in range(skip, count):
                self.sources.append(self.cell(variable, part) if variable else code.values[at])
                self.parts.append(part)
            skip = max(skip - count, 0)
        while len(self.sources) < size:  # what a widening copy adds is undefined
            self.sources.append(0)
            self.parts.append(0)

    def is_run(self, start: int, count: int, file: int) -> bool:
        """Whether so many sources already lie side by side in one bundle of the file."""
        first = self.sources[start]
        if first <= 0 or self.owner[first] == len(self.file):
            return False
        for index in range(count):
            cell = self.sources[start + index]
            if cell <= 0 or self.is_private[cell] or self.owner[cell] != self.owner[first]:
                return False
            if self.offset[cell] != self.offset[first] + index:
                return False
        return self.file[self.owner[first]] == file

    def adopt(self, start: int, size: int, file: int) -> int:
        """Move the whole bundle that the sources have here into the new one. Gives its size."""
        if not self.is_run(start, 1, file):
            return 0
        bundle = self.owner[self.sources[start]]
        count = self.size(bundle)
        if self.pin[bundle] or start % self.align[bundle] or start + count > size:
            return 0
        if not self.is_run(start, count, file):
            return 0
        for index in range(start, start + count):
            cell = self.sources[index]
            self.members.append(cell)
            self.owner[cell], self.offset[cell] = len(self.file), index
        return count

    def copy_whole(self, variable: int, at: int, position: int) -> None:
        source = self.variable_at(at)
        for part in range(self.size(variable)):
            value = self.cell(source, part) if source else self.code.values[at]
            self.copies.add(self.cell(variable, part), value, part, position)

    def define_phi(self, block: int, phi: int) -> None:
        """All phis of a block are written at once, by its label."""
        graph, variable = self.graph, self.variable[self.code.result(phi)]
        preceding = graph.predecessors
        heads_loop = False
        for at in preceding.span(block):
            heads_loop |= preceding.items[at] >= block
        for member in self.span(variable):
            cell = self.members[member]
            self.is_phi[cell], self.defined[cell] = 1, after(graph.start[block])
            if heads_loop:
                carrier = self.add_cell(before(graph.start[block]))
                self.carrier[cell], self.is_phi[carrier] = carrier, 1
                self.finish(self.code.type_at(phi, self.code.first[phi]), 1, 0)

    def copy_incoming(self, phi: int) -> None:
        code, graph = self.code, self.graph
        for at in code.incoming_span(phi):
            position = after(graph.terminator(graph.block_of[code.values[at + 1]]))
            self.copy_whole(self.variable[code.result(phi)], at, position)


@hot_loop
def _make_cells(cells: Cells) -> None:
    code, graph = cells.code, cells.graph
    for inst in range(code.length()):
        if cells.flags(inst) & UPDATES:
            cells.is_updated[max(code.values[cells.special_operand(inst)], 0)] = 1
    for block in range(1, graph.count()):
        if graph.is_entry(block):
            cells.define_results(graph.start[block] - 1)
        for inst in graph.contents(block):
            cells.define_results(inst)
            if code.has(inst, IS_PHI):
                cells.define_phi(block, inst)
        if block + 1 == graph.count() or graph.is_entry(block + 1):
            cells.function_ends.append(len(cells.file))
    for inst in range(code.length()):
        if code.has(inst, IS_PHI):
            cells.copy_incoming(inst)
