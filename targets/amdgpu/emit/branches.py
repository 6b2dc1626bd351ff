"""Holds the code with its branches apart, simplifies them, and then puts them in: one word where
the target is near, and a computed jump where it is not.
"""

from mir.jit import Column, Table, column, hot, hot_loop, zeros
from mir.tables import put
from targets.amdgpu.emit.forms import signed_word
from targets.amdgpu.isa.encodings import LITERAL, S_ADD, S_ADDC, S_GETPC, S_NOP, S_SETPC, SGPR_COUNT

# The kinds of mark. A branch's is its opcode.
DROPPED, LABEL, ENTRY, END, ADDRESS, ORIGIN = range(6)
ALWAYS, IF_NOT_SCC, IF_SCC, IF_NO_LANES, IF_LANES = 32, 33, 34, 37, 38

ENTRY_ALIGNMENT = 64  # words
NEAR = 32767
FAR_JUMP_WORDS = 5
FAR_REGISTER = SGPR_COUNT - 2  # this pair is never allocated
ZERO, MINUS_ONE = 128, 193


@hot
def opposite(condition: int) -> int:
    return condition + 1 if condition % 2 else condition - 1


@hot
def branch_word(condition: int, distance: int) -> int:
    return signed_word(S_NOP | condition << 16 | distance & 0xFFFF)


class Listing(Table):
    words: Column  # all but the branches
    kind: Column  # by mark, like the next five
    position: Column  # in `words`
    target: Column  # a branch's label, or the constant that an address is of
    next_branch: Column  # the first that is kept, after this mark; or 0
    is_far: Column
    address: Column  # in words, once it is laid out
    mark_of: Column  # by label
    text: Column  # the result

    def __init__(self) -> None:
        self.words, self.mark_of, self.text = column(), column(), column()
        self.kind, self.position, self.target = zeros(1), zeros(1), zeros(1)
        self.next_branch, self.is_far, self.address = zeros(1), zeros(1), zeros(1)

    def mark(self, kind: int, target: int) -> None:
        if kind == LABEL:
            put(self.mark_of, target, len(self.kind))
        self.kind.append(kind)
        self.position.append(len(self.words))
        self.target.append(target)
        self.next_branch.append(0)
        self.is_far.append(0)
        self.address.append(0)

    def marks(self, kind: int) -> list[int]:
        return [mark for mark, each in enumerate(self.kind) if each == kind]

    def destination(self, branch: int) -> int:
        return self.mark_of[self.target[branch]]

    def jump_at(self, mark: int) -> int:
        """The unconditional branch that is the next instruction, if there is one."""
        branch = self.next_branch[mark]
        return (
            branch
            if self.kind[branch] == ALWAYS and self.position[branch] == self.position[mark]
            else 0
        )

    def falls_into(self, mark: int, label: int) -> bool:
        """Whether no instruction lies between a mark and a later one."""
        is_same_place = self.position[mark] == self.position[label]
        return mark < label and is_same_place and self.next_branch[mark] == self.next_branch[label]

    def simplify(self, branch: int) -> None:
        """Those after it are already simple."""
        jump = self.jump_at(branch)
        if (
            jump == branch + 1
            and self.kind[branch] != ALWAYS
            and self.falls_into(jump, self.destination(branch))
        ):
            self.kind[branch], self.target[branch] = opposite(self.kind[branch]), self.target[jump]
            self.kind[jump], self.next_branch[branch] = DROPPED, self.next_branch[jump]
            return
        label = self.destination(branch)
        if self.falls_into(branch, label):
            self.kind[branch] = DROPPED
            return
        if label > branch and self.jump_at(label):
            self.target[branch] = self.target[self.jump_at(label)]
        if jump and self.target[jump] == self.target[branch]:
            self.kind[branch] = DROPPED

    def size(self, mark: int) -> int:
        if self.kind[mark] < ALWAYS:
            return 0
        return FAR_JUMP_WORDS + (self.kind[mark] != ALWAYS) if self.is_far[mark] else 1

    def find_addresses(self) -> None:
        added = 0
        for mark in range(1, len(self.kind)):
            if self.kind[mark] == ENTRY:
                added += -(self.position[mark] + added) % ENTRY_ALIGNMENT
            self.address[mark] = self.position[mark] + added
            added += self.size(mark)

    def distance(self, branch: int) -> int:
        return self.address[self.destination(branch)] - self.address[branch] - 1

    def write_branch(self, branch: int) -> None:
        """The condition code is never live between blocks, so a far jump may add."""
        kind, text = self.kind[branch], self.text
        if not self.is_far[branch]:
            text.append(branch_word(kind, self.distance(branch)))
            return
        if kind != ALWAYS:
            text.append(branch_word(opposite(kind), FAR_JUMP_WORDS))
        low, high = FAR_REGISTER, FAR_REGISTER + 1
        offset = 4 * (self.address[self.destination(branch)] - len(text) - 1)
        text.append(signed_word(S_GETPC | low << 16))
        text.append(signed_word(S_ADD | low << 16 | LITERAL << 8 | low))
        text.append(offset)
        text.append(
            signed_word(S_ADDC | high << 16 | (MINUS_ONE if offset < 0 else ZERO) << 8 | high)
        )
        text.append(signed_word(S_SETPC | low))


@hot_loop
def lay_out(listing: Listing) -> None:
    """A branch that would be near even if all others were far is near. So one pass decides."""
    upcoming = 0
    for mark in range(len(listing.kind) - 1, 0, -1):
        listing.next_branch[mark] = upcoming
        listing.is_far[mark] = 1
        if listing.kind[mark] >= ALWAYS:
            listing.simplify(mark)
            upcoming = listing.next_branch[mark] if listing.kind[mark] == DROPPED else mark
    listing.find_addresses()
    for mark in range(1, len(listing.kind)):
        is_far = listing.kind[mark] >= ALWAYS and abs(listing.distance(mark)) > NEAR
        listing.is_far[mark] = 1 if is_far else 0
    listing.find_addresses()
    for mark in range(1, len(listing.kind)):
        for at in range(listing.position[mark - 1], listing.position[mark]):
            listing.text.append(listing.words[at])
        while len(listing.text) < listing.address[mark]:
            listing.text.append(signed_word(S_NOP))
        if listing.kind[mark] >= ALWAYS:
            listing.write_branch(mark)
