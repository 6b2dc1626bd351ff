"""Where each cell is live, found by walking up from its uses to its definition (Brandner et al.,
"Computing Liveness Sets for SSA-Form Programs", 2011). A long walk gives way to one interval.
"""

from mir.analysis.cfg import FlowGraph
from mir.ir.opcode import IS_PHI, TERMINATOR
from mir.jit import Column, Table, column, hot_loop, truncate, zeros
from mir.passes.regalloc.cells import Cells, after, before, instruction_at
from mir.passes.regalloc.machine import COPIES, CROSSES_LANES, IGNORED, PARTS_LANES, TIED
from mir.tables import Lists

LONGEST_WALK = 200  # edges


class Nesting(Table):
    """Loops as runs of blocks, from a back edge's target to its source, widened until they nest."""

    last: Column  # by header
    innermost: Column  # by block: the header of its loop
    outer: Column  # by header
    depth: Column  # by block

    def __init__(self, graph: FlowGraph) -> None:
        self.last, self.innermost, self.outer, self.depth = (zeros(graph.count()) for _ in range(4))

    def find(self, graph: FlowGraph) -> None:
        for header in range(graph.count() - 1, 0, -1):
            last = 0
            for at in graph.predecessors.span(header):
                last = max(last, graph.predecessors.items[at])
            if last >= header:
                block = header + 1
                while block <= last:
                    block = max(block, self.last[block]) + 1
                self.last[header] = block - 1
        loop = 0
        for block in range(1, graph.count()):
            while loop and self.last[loop] < block:
                loop = self.outer[loop]
            self.depth[block] = self.depth[loop]
            if self.last[block]:
                self.outer[block], loop = loop, block
                self.depth[block] += 1
            self.innermost[block] = loop

    def widest_without(self, block: int, other: int) -> int:
        """The outermost loop that holds one block but not the other."""
        found, loop = 0, self.innermost[block]
        while loop and not loop <= other <= self.last[loop]:
            found, loop = loop, self.outer[loop]
        return found


class Liveness(Table):
    """A cell's segments are in no order and may overlap. They include both their ends."""

    cells: Cells
    graph: FlowGraph
    loops: Nesting
    block_at: Column  # by instruction
    crosses_lanes: Column  # by entry block
    uses: Lists  # by cell: positions
    writes: Lists  # by cell: the copies into it
    starts: Lists  # by cell
    ends: Column  # beside the items of `starts`
    carried: Column  # by carrier that is needed: the phi's cell
    live_in: Column  # by block, like the next: the last cell that was found to be
    live_out: Column
    pending: Column

    def __init__(self, cells: Cells) -> None:
        graph = self.graph = cells.graph
        self.cells, self.loops, self.block_at = cells, Nesting(graph), zeros(cells.code.length())
        self.uses, self.writes, self.starts = Lists(), Lists(), Lists()
        self.ends, self.pending, self.carried = column(), column(), zeros(len(cells.owner))
        self.crosses_lanes, self.live_in, self.live_out = (zeros(graph.count()) for _ in range(3))
        _find_uses(self, Lists(), column(), column())
        _find_segments(self)

    def add(self, start: int, end: int) -> None:
        self.starts.add(start)
        self.ends.append(end)

    def covers(self, cell: int, position: int) -> bool:
        """It may be the cell whose segments are being added."""
        first = self.starts.first
        for at in range(first[cell], first[cell + 1] if cell + 1 < len(first) else len(self.ends)):
            if self.starts.items[at] <= position <= self.ends[at]:
                return True
        return False

    def outlives_copy(self, copy: int) -> bool:
        """Whether a copy's source still has its value where the target is written."""
        copies = self.cells.copies
        source, position = copies.source[copy], copies.written[copy]
        for at in self.writes.span(source):
            other = self.writes.items[at]
            if copies.target[other] == source and copies.written[other] == position:
                return False
        return self.covers(source, position)

    def block_of(self, position: int) -> int:
        return self.block_at[instruction_at(position)]

    def top(self, block: int) -> int:
        return before(self.graph.start[block])

    def bottom(self, block: int) -> int:
        return after(self.graph.terminator(block))

    def is_shared(self, cell: int) -> bool:
        """Whether one lane's write can destroy what a waiting lane keeps in the cell."""
        cells = self.cells
        entry = self.graph.entry[self.block_of(cells.defined[cell])]
        is_per_lane = cells.machine.per_lane[cells.file[cells.owner[cell]]]
        return not is_per_lane or self.crosses_lanes[entry] != 0

    def add_waiting(self, source: int, target: int) -> None:
        """Lanes that take this edge wait for the blocks between, and for the loops they leave."""
        if source < target and self.cells.flags(self.graph.terminator(source)) & PARTS_LANES:
            loop = self.loops.widest_without(source, target)
            self.add(self.top(loop) if loop else self.bottom(source), self.top(target))

    def walk(self, cell: int, defined: int) -> bool:
        """Add the exact segments, unless that takes too long."""
        preceding, home, steps, seen = self.graph.predecessors, self.block_of(defined), 0, 0
        for index in range(self.uses.size(cell) - 1, -1, -1):
            position = self.uses.item(cell, index)
            block = self.block_of(position)
            if block != seen and self.live_out[block] != cell:
                self.reach(cell, defined, block, position)
            seen = block
            while len(self.pending):
                block = self.pending.pop()
                steps += preceding.size(block)
                if steps > LONGEST_WALK:
                    return False
                for at in preceding.span(block):
                    source = preceding.items[at]
                    if self.is_shared(cell):
                        self.add_waiting(source, block)
                    if self.live_out[source] != cell and source >= home:
                        self.live_out[source] = cell
                        self.reach(cell, defined, source, self.bottom(source))
        return True

    def reach(self, cell: int, defined: int, block: int, position: int) -> None:
        """The cell is live in a block up to a position."""
        if block == self.block_of(defined):
            self.add(defined, position)
            return
        self.add(self.top(block), position)
        if self.live_in[block] != cell:
            self.live_in[block] = cell
            self.pending.append(block)

    def add_hull(self, cell: int, defined: int) -> None:
        """Replace the segments by one: up to the last use, and around the loops that hold it."""
        truncate(self.pending, 0)
        truncate(self.starts.items, self.starts.first[cell])
        truncate(self.ends, self.starts.first[cell])
        end = self.uses.item(cell, self.uses.size(cell) - 1)
        entered = self.loops.widest_without(self.block_of(end), self.block_of(defined))
        left = self.loops.widest_without(self.block_of(defined), self.block_of(end))
        self.add(
            self.top(left) if left and self.is_shared(cell) else defined,
            self.bottom(self.loops.last[entered]) if entered else end,
        )

    def add_edges(self, cell: int, phi: int) -> None:
        """A phi's value is in the cell from each predecessor's end to its own block's start."""
        block = self.block_of(self.cells.defined[phi])
        self.add(self.top(block), self.top(block))
        for at in self.writes.span(phi):
            written = self.cells.copies.written[self.writes.items[at]]
            self.add(written, written)
            if self.is_shared(phi):
                self.add_waiting(self.block_of(written), block)

    def place_phi(self, cell: int) -> None:
        """Where the old value outlives a back edge's copy, the copies go to the carrier instead."""
        copies, carrier = self.cells.copies, self.cells.carrier[cell]
        overlaps = False
        if carrier:
            for at in self.writes.span(cell):
                overlaps |= self.covers(cell, copies.written[self.writes.items[at]])
        if not overlaps:
            self.add_edges(cell, cell)
            return
        self.carried[carrier] = cell
        for at in self.writes.span(cell):
            copies.target[self.writes.items[at]] = carrier
        copies.add(cell, carrier, 0, self.cells.defined[cell])


@hot_loop
def _find_uses(live: Liveness, copies_at: Lists, used: Column, positions: Column) -> None:
    cells, graph = live.cells, live.graph
    code, copies = cells.code, cells.copies
    live.loops.find(graph)
    live.writes.group_indices(copies.target, len(cells.owner))
    copies.group(copies_at, used, code.length())
    truncate(used, 0)
    for block in range(1, graph.count()):
        for inst in range(graph.start[block] - graph.is_entry(block), graph.end[block]):
            live.block_at[inst] = block
            flags = cells.flags(inst)
            live.crosses_lanes[graph.entry[block]] |= flags & CROSSES_LANES
            for at in copies_at.span(inst):
                used.append(max(copies.source[copies_at.items[at]], 0))
                positions.append(before(inst))
            if flags & (COPIES | IGNORED) or code.has(inst, IS_PHI):
                continue
            for at in code.operand_span(inst):
                if flags & TIED and at == cells.special_operand(inst):
                    continue
                for member in cells.span(cells.variable_at(at)):
                    used.append(cells.members[member])
                    # A terminator reads after the copies for its successors' phis.
                    positions.append(after(inst) if code.has(inst, TERMINATOR) else before(inst))
    live.uses.group(used, positions, len(cells.owner))


@hot_loop
def _find_segments(live: Liveness) -> None:
    cells, graph = live.cells, live.graph
    for cell in range(1, len(cells.owner)):
        defined = cells.defined[cell]
        if live.carried[cell]:
            live.add_edges(cell, live.carried[cell])
        elif live.uses.size(cell):
            if not live.walk(cell, defined):
                live.add_hull(cell, defined)
            if cells.is_phi[cell]:
                live.place_phi(cell)
        elif live.writes.size(cell) and not cells.flags(instruction_at(defined)) & TIED:
            for at in live.writes.span(cell):  # only copies write it, and nothing reads it
                cells.copies.target[live.writes.items[at]] = 0
        elif defined != live.top(live.block_of(defined)):  # or else it is an idle carrier
            live.add(defined, after(instruction_at(defined)))
        if cells.pin[cells.owner[cell]]:
            live.add(after(graph.start[graph.entry[live.block_of(defined)]] - 1), defined)
        live.starts.close()
