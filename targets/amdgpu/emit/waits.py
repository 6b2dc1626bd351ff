"""Knows which registers are still being written, and how long an instruction has to wait for them.

Each counter numbers the operations that it counts, and they end in that order, so a wait says how
many later ones may go on. A transcendental's result is a third such queue, of vector instructions.
Edges carry the state forward. Edges into a loop's header wait for everything, so one pass will do.
"""

from mir.jit import Column, Table, column, truncate, zeros
from mir.tables import get, put

VM, LGKM, VALU = 0, 1, 2
COUNTERS = 3
NO_WAIT = 63
TRANSCENDENTAL_WINDOW = 5  # vector instructions between it and a use, at most, for a hazard
CODES = 513
UNORDERED = 512  # stands for a register, while something that ends out of order is under way


class Waits(Table):
    """A key is a counter and a register's operand code."""

    issued: Column  # by counter, like the next two
    ended: Column
    wanted: Column  # what the instruction at hand needs the counter to be
    number: Column  # by key: of the operation that writes it; 0 if it is not in `pending`
    pending: Column  # keys
    first_note: Column  # by label: what is pending on the edges to it, as a linked list
    next_note: Column
    note_key: Column
    note_age: Column

    def __init__(self) -> None:
        self.issued, self.ended = zeros(COUNTERS), zeros(COUNTERS)
        self.wanted = column([NO_WAIT] * COUNTERS)
        self.number, self.pending, self.first_note = zeros(COUNTERS * CODES), column(), column()
        self.next_note, self.note_key, self.note_age = zeros(1), zeros(1), zeros(1)

    def age(self, key: int) -> int:
        """How many operations have followed the one that writes the register."""
        return min(self.issued[key // CODES] - self.number[key], NO_WAIT - 1)

    def is_pending(self, key: int) -> bool:
        return self.number[key] > self.ended[key // CODES]

    def is_unordered(self, counter: int) -> bool:
        return self.is_pending(counter * CODES + UNORDERED)

    def require(self, counter: int, code: int) -> None:
        key = counter * CODES + code
        if self.is_pending(key):
            age = 0 if counter == VALU or self.is_unordered(counter) else self.age(key)
            self.wanted[counter] = min(self.wanted[counter], age)

    def require_all(self) -> None:
        for key in self.pending:
            self.require(key // CODES, key % CODES)

    def waited(self, counter: int, count: int) -> None:
        self.wanted[counter] = NO_WAIT
        if count == 0 or (count < NO_WAIT and not self.is_unordered(counter)):
            self.ended[counter] = max(self.ended[counter], self.issued[counter] - count)
            self.prune()

    def prune(self) -> None:
        kept = 0
        for key in self.pending:
            if self.is_pending(key):
                self.pending[kept] = key
                kept += 1
            else:
                self.number[key] = 0
        truncate(self.pending, kept)

    def issue(self, counter: int) -> None:
        self.issued[counter] += 1
        if counter == VALU:
            self.ended[VALU] = max(self.ended[VALU], self.issued[VALU] - TRANSCENDENTAL_WINDOW - 1)

    def will_write(self, counter: int, code: int, age: int) -> None:
        key = counter * CODES + code
        if not self.number[key]:
            self.pending.append(key)
        self.number[key] = max(self.number[key], self.issued[counter] - age)

    def leave_for(self, label: int) -> None:
        self.prune()
        for key in self.pending:
            self.next_note.append(get(self.first_note, label))
            put(self.first_note, label, len(self.note_key))
            self.note_key.append(key)
            self.note_age.append(self.age(key))

    def enter(self, label: int) -> None:
        """Start from the worst of the edges to a label."""
        for counter in range(COUNTERS):
            self.ended[counter] = self.issued[counter]
            self.issued[counter] += NO_WAIT
        self.prune()
        note = get(self.first_note, label)
        while note:
            key = self.note_key[note]
            self.will_write(key // CODES, key % CODES, self.note_age[note])
            note = self.next_note[note]
