"""Gives each bundle the lowest registers that are free while its cells live, and offers those at
once to the bundles that it is copied to or from. If a function does not fit, it starts over by
priority, and spills what is left (Chow and Hennessy, "Priority-Based Coloring", 1990).
"""

from mir.ir.opcode import IS_PHI
from mir.jit import Column, Table, column, hot_loop, truncate, zeros
from mir.passes.regalloc.cells import Cells, after, before
from mir.passes.regalloc.liveness import Liveness
from mir.passes.regalloc.machine import (
    COPIES,
    IGNORED,
    NEXT,
    SLOT,
    file_of,
    index_of,
    location,
)
from mir.tables import Lists, get, put

BITS = 30  # positions in a word
MOST_OFFERS = 4  # that a bundle tries, so that a phi with many operands takes linear time
RANKS = 48
SLOTS_TRIED = 32


class Occupancy(Table):
    """For each register of one file, a bit for each position of one function."""

    words: Column
    origin: int  # the function's first position
    stride: int  # words a register
    rows: int

    def __init__(self) -> None:
        self.words, self.origin, self.stride, self.rows = column(), 0, 0, 0

    def reset(self, start: int, end: int) -> None:
        truncate(self.words, 0)
        self.origin, self.stride, self.rows = start, (end - start) // BITS + 1, 0

    def mask(self, word: int, start: int, end: int) -> int:
        """The bits of a register's n-th word that lie between two positions."""
        first = self.origin + word * BITS
        return (2 << min(end - first, BITS - 1)) - (1 << max(start - first, 0))

    def is_free(self, register: int, start: int, end: int) -> bool:
        if register < self.rows:
            for word in range((start - self.origin) // BITS, (end - self.origin) // BITS + 1):
                if self.words[register * self.stride + word] & self.mask(word, start, end):
                    return False
        return True

    def mark(self, register: int, start: int, end: int, is_taken: bool) -> None:
        while self.rows <= register:
            self.rows += 1
            for _ in range(self.stride):
                self.words.append(0)
        for word in range((start - self.origin) // BITS, (end - self.origin) // BITS + 1):
            at, mask = register * self.stride + word, self.mask(word, start, end)
            self.words[at] = self.words[at] | mask if is_taken else self.words[at] & ~mask

    def first_free(self, register: int, step: int, position: int) -> int:
        word, bit = divmod(position - self.origin, BITS)
        while register < self.rows and self.words[register * self.stride + word] >> bit & 1:
            register += step
        return register


class Assignment(Table):
    cells: Cells
    live: Liveness
    taken: Occupancy
    base: Column  # by bundle: the location of its first cell
    offers: Column  # by bundle: how many it has tried
    related: Lists  # by cell: the copies into and out of it
    temporaries: Column  # by function and file: the first register that is kept for spilled values
    # The rest is about the function and the file at hand.
    start: int  # its instructions
    end: int
    file: int
    limit: int
    used: int
    bundles: Column
    ranks: Column  # beside `bundles`
    queue: Column
    shared: Column  # positions
    slot_ends: Column  # by slot: where its last value dies
    next_slot: int

    def __init__(self, live: Liveness) -> None:
        self.cells, self.live, self.taken, self.related = live.cells, live, Occupancy(), Lists()
        self.base, self.offers = zeros(len(live.cells.file)), zeros(len(live.cells.file))
        self.temporaries, self.bundles, self.ranks = column(), column(), column()
        self.queue, self.shared, self.slot_ends = column(), column(), column()
        self.start = self.end = self.file = self.limit = self.used = self.next_slot = 0
        _relate_copies(self, column(), column())
        _assign_functions(self, live.cells.code.function_starts())

    def location_of(self, cell: int) -> int:
        base = self.base[self.cells.owner[cell]]
        return base + NEXT * self.cells.offset[cell] if base else 0

    def partner(self, copy: int, cell: int) -> int:
        copies = self.cells.copies
        return copies.target[copy] + copies.source[copy] - cell

    def is_free(self, cell: int, register: int) -> bool:
        live = self.live
        for at in live.starts.span(cell):
            if not self.taken.is_free(register, live.starts.items[at], live.ends[at]):
                return False
        return True

    def can_share(self, cell: int, register: int) -> bool:
        """Like `is_free`, but where a copy is written, its two ends hold the same value."""
        for at in self.related.span(cell):
            copy = self.related.items[at]
            is_there = self.location_of(self.partner(copy, cell)) == location(self.file, register)
            if is_there and self.live.outlives_copy(copy):
                position = self.cells.copies.written[copy]
                self.shared.append(position)
                self.taken.mark(register, position, position, False)
        is_free = self.is_free(cell, register)
        while len(self.shared):
            position = self.shared.pop()
            self.taken.mark(register, position, position, True)
        return is_free

    def fits(self, bundle: int, register: int, is_offer: bool) -> bool:
        for index in range(self.cells.size(bundle)):
            cell, own = self.cells.cell(bundle, index), register + index
            if not (self.can_share(cell, own) if is_offer else self.is_free(cell, own)):
                return False
        return True

    def take(self, bundle: int, register: int) -> None:
        live, size = self.live, self.cells.size(bundle)
        self.base[bundle] = location(self.file, register)
        if self.base[bundle] != self.cells.favourite[bundle]:
            self.used = max(self.used, register + size)
        for index in range(size):
            for at in live.starts.span(self.cells.cell(bundle, index)):
                self.taken.mark(register + index, live.starts.items[at], live.ends[at], True)
        self.queue.append(bundle)

    def make_offers(self) -> None:
        """Put the other ends of copies in the same registers, where they fit."""
        cells = self.cells
        while len(self.queue):
            for member in cells.span(self.queue.pop()):
                cell = cells.members[member]
                for at in self.related.span(cell):
                    other = self.partner(self.related.items[at], cell)
                    register = index_of(self.location_of(cell)) - cells.offset[other]
                    self.offer(cells.owner[other], register)

    def offer(self, bundle: int, register: int) -> None:
        cells = self.cells
        if self.base[bundle] or self.offers[bundle] == MOST_OFFERS or register < 0:
            return
        self.offers[bundle] += 1
        is_allowed = register % cells.align[bundle] == 0
        is_allowed &= register + cells.size(bundle) <= self.limit
        if is_allowed and self.fits(bundle, register, True):
            self.take(bundle, register)

    def place(self, bundle: int) -> bool:
        cells, live = self.cells, self.live
        first, favourite = cells.cell(bundle, 0), cells.favourite[bundle]
        is_local = live.starts.size(first) == 1
        if favourite and is_local and self.fits(bundle, index_of(favourite), False):
            self.take(bundle, index_of(favourite))
            return True
        register, align = 0, cells.align[bundle]
        while True:
            if live.starts.size(first):
                register = self.taken.first_free(register, align, live.starts.item(first, 0))
            if register + cells.size(bundle) > self.limit:
                return False
            if self.fits(bundle, register, False):
                self.take(bundle, register)
                return True
            register += align

    def start_over(self, limit: int) -> None:
        """Nothing has registers but what the machine fixes."""
        cells = self.cells
        self.taken.reset(before(self.start), after(self.end))
        self.limit, self.used = limit, 0
        truncate(self.queue, 0)
        for inst in range(self.start, self.end):
            clobbered = cells.machine.clobbers[cells.code.shape[inst]]
            if file_of(clobbered) == self.file:
                self.taken.mark(index_of(clobbered), after(inst), after(inst), True)
        for bundle in self.bundles:
            self.base[bundle] = self.offers[bundle] = 0
            if cells.pin[bundle]:
                self.take(bundle, index_of(cells.pin[bundle]))

    def place_all(self, ranks: int) -> bool:
        """Lower ranks go first. Tells whether everything fitted."""
        fitted = True
        for rank in range(ranks):
            for at in range(len(self.bundles)):
                if self.ranks[at] == rank:
                    self.make_offers()
                    if not self.base[self.bundles[at]]:
                        fitted &= self.place(self.bundles[at])
        return fitted

    def list_bundles(self, start: int, end: int) -> None:
        """Phis rank first, as they have the most copies to lose."""
        cells = self.cells
        truncate(self.bundles, 0)
        truncate(self.ranks, 0)
        for bundle in range(start, end):
            if cells.file[bundle] == self.file and cells.is_bundle(bundle):
                segments, rank = 0, 1
                for member in cells.span(bundle):
                    segments += self.live.starts.size(cells.members[member])
                    if cells.is_phi[cells.members[member]]:
                        rank = 0
                if segments:
                    self.bundles.append(bundle)
                    self.ranks.append(rank)

    def spill_rank(self, bundle: int) -> int:
        """The logarithm of the positions that it takes for each use. Uses in loops count more."""
        live, length, weight = self.live, 0, 1
        for member in self.cells.span(bundle):
            cell = self.cells.members[member]
            for at in live.starts.span(cell):
                length += live.ends[at] - live.starts.items[at] + 1
            for at in live.uses.span(cell):
                weight += 8 ** min(live.loops.depth[live.block_of(live.uses.items[at])], 4)
        rank, ratio = 0, length * 4096 // weight
        while ratio and rank < RANKS - 1:
            rank, ratio = rank + 1, ratio >> 1
        return rank

    def keep_temporaries(self, budget: int) -> int:
        """Set aside registers for any one instruction's values, and give the first."""
        cells, needed, align = self.cells, 2, 1  # two are enough for any move
        for inst in range(self.start, self.end):
            count = 0
            if not cells.flags(inst) & (COPIES | IGNORED) and not cells.code.has(inst, IS_PHI):
                for at in cells.code.span(inst):
                    variable = cells.variable_at(at)
                    if cells.file[variable] == self.file:
                        count += -count % cells.align[variable] + cells.size(variable)
                        align = max(align, cells.align[variable])
            needed = max(needed, count)
        self.start_over(max(budget - needed, 0) // align * align)
        first = max(self.limit, self.used + -self.used % align)
        self.used = first + needed
        return first

    def give_slot(self, bundle: int) -> None:
        """Look at a few slots in turn for some whose values have died, or else add new ones."""
        live, size, ends = self.live, self.cells.size(bundle), self.slot_ends
        start, end = after(self.end), 0
        for member in self.cells.span(bundle):
            for at in live.starts.span(self.cells.members[member]):
                start, end = min(start, live.starts.items[at]), max(end, live.ends[at])
        slot, free = len(ends), 0
        for _ in range(min(len(ends), SLOTS_TRIED)):
            if self.next_slot >= len(ends):
                self.next_slot = free = 0
            free = free + 1 if get(ends, self.next_slot) < start else 0
            self.next_slot += 1
            if free == size:
                slot = self.next_slot - size
                break
        for index in range(slot, slot + size):
            put(ends, index, end)
        self.base[bundle] = location(self.file, slot) + SLOT

    def assign_file(self) -> None:
        machine = self.cells.machine
        budget, temporaries = machine.budget(self.start, self.file), 0
        truncate(self.slot_ends, 0)
        self.next_slot = 0
        self.start_over(budget)
        if not self.place_all(2):
            for at in range(len(self.bundles)):
                self.ranks[at] = self.spill_rank(self.bundles[at])
            temporaries = self.keep_temporaries(budget)
            self.place_all(RANKS)
            for bundle in self.bundles:
                if not self.base[bundle]:
                    self.give_slot(bundle)
        self.temporaries.append(temporaries)
        machine.used_registers.append(self.used)
        machine.used_slots.append(len(self.slot_ends))


@hot_loop
def _relate_copies(assignment: Assignment, ends: Column, numbers: Column) -> None:
    cells = assignment.cells
    for copy in range(1, len(cells.copies.target)):
        target, source = cells.copies.target[copy], cells.copies.source[copy]
        if (
            target
            and source > 0
            and cells.file[cells.owner[source]] == cells.file[cells.owner[target]]
        ):
            for cell in (target, source):
                ends.append(cell)
                numbers.append(copy)
    assignment.related.group(ends, numbers, len(cells.owner))


@hot_loop
def _assign_functions(assignment: Assignment, starts: Column) -> None:
    cells, first = assignment.cells, 1
    for function in range(len(starts) - 1):
        assignment.start, assignment.end = starts[function], starts[function + 1]
        for file in range(1, cells.machine.files + 1):
            assignment.file = file
            assignment.list_bundles(first, cells.function_ends[function])
            assignment.assign_file()
        first = cells.function_ends[function]
