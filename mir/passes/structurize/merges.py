"""Chooses where the arms of each branch meet, and which followers need a wrapper.

An edge *falls out* if its target is what comes next anyway. Any other edge has to break out of
something: a loop, a switch, or a *wrapper*, which is a one-way switch made for the purpose.
"""

from mir.jit import Column, Table, hot_loop, zeros
from mir.passes.structurize.placement import ARM, FALLEN_INTO, FOLLOWER, Placement

LONGEST_CHAIN = 16  # of `else if`s that nest; a longer one becomes a sequence in a wrapper


class Merges(Table):
    """All columns are by block. A block's subtree is the one in the placement's tree."""

    placement: Placement
    after: Column  # what comes next after its subtree; 0 at the end of a loop or a function
    after_arms: Column  # what comes next after its arms
    breaker: Column  # the innermost loop or switch around its terminator
    break_target: Column  # what comes next after that
    falls_out: Column  # whether an edge of its subtree falls out to `after`
    chain: Column  # how deeply the selections nest that end at `after`
    needs_wrapper: Column
    merge: Column  # where its arms meet; 0 if its branch opens no selection

    def __init__(self, placement: Placement) -> None:
        count = placement.flow.graph.count()
        self.placement = placement
        self.after, self.after_arms, self.breaker = zeros(count), zeros(count), zeros(count)
        self.break_target, self.falls_out, self.chain = zeros(count), zeros(count), zeros(count)
        self.needs_wrapper, self.merge = zeros(count), zeros(count)
        _find_surroundings(self)
        _classify_edges(self)
        _choose_merges(self)

    def inherit(self, child: int, parent: int, after: int) -> None:
        self.after[child] = after
        self.breaker[child] = self.breaker[parent]
        self.break_target[child] = self.break_target[parent]

    def line_up(self, parent: int, last: int, after: int) -> int:
        """Let each follower lead to the next, and the last to `after`. Returns what is first."""
        follower = last
        while follower:
            self.inherit(follower, parent, after)
            after, follower = follower, self.placement.previous[follower]
        return after

    def largest_arm(self, block: int) -> int:
        """Of those that can move out of the branch; 0 if there is none."""
        placement, flow, largest = self.placement, self.placement.flow, 0
        for at in flow.graph.successors.span(block):
            arm = flow.graph.successors.items[at]
            is_free = placement.role[arm] == ARM and not placement.falls_into[arm]
            is_larger = not largest or flow.tree.size[arm] >= flow.tree.size[largest]
            if placement.is_arm(arm, block) and is_free and is_larger:
                largest = arm
        return largest

    def move_out(self, block: int, arm: int, others_fall_out: bool) -> int:
        """Make an arm the branch's merge, as when `if (c) return; else A` loses its `else`."""
        self.placement.role[arm] = FOLLOWER
        if others_fall_out:
            self.needs_wrapper[self.after_arms[block]] = 1
        return arm

    def merge_of_switch(self, block: int) -> int:
        placement, successors = self.placement, self.placement.flow.graph.successors
        if placement.last_follower[block]:
            return self.after_arms[block]
        falls_out = self.falls_out[block] > 0 and self.after_arms[block] > 0
        largest = self.largest_arm(block)
        if largest and (not falls_out or self.chain[block] >= LONGEST_CHAIN):
            return self.move_out(block, largest, falls_out)
        if falls_out:
            return self.after_arms[block]
        at = successors.first[block]
        while placement.is_arm(successors.items[at], block):
            at += 1
        return successors.items[at]

    def merge_of_if(self, block: int) -> int:
        placement, successors = self.placement, self.placement.flow.graph.successors
        after, largest = self.after_arms[block], self.largest_arm(block)
        can_nest = after > 0 and not self.needs_wrapper[after]
        if can_nest and placement.last_follower[block]:
            return after
        if not largest:
            return 0
        other = successors.item(block, int(successors.item(block, 0) == largest))
        if not placement.is_arm(other, block):
            # A branch may skip to a merge without a selection of its own, but not to a case.
            skips_to_case = other == after and placement.role[after] == FALLEN_INTO
            return after if can_nest and skips_to_case else 0
        if can_nest and self.falls_out[other] and self.chain[block] < LONGEST_CHAIN:
            return after
        return self.move_out(block, largest, self.falls_out[other] > 0)


@hot_loop
def _find_surroundings(merges: Merges) -> None:
    placement, successors = merges.placement, merges.placement.flow.graph.successors
    for block in placement.flow.order:
        after = merges.after[block]
        if placement.loops.is_header[block]:
            after_loop = merges.line_up(block, placement.last_after_loop[block], after)
            merges.breaker[block], merges.break_target[block], after = block, after_loop, 0
        after = merges.line_up(block, placement.last_follower[block], after)
        merges.after_arms[block] = after
        if placement.is_switch(block):
            merges.breaker[block], merges.break_target[block] = block, after
        for at in successors.span(block):
            arm = successors.items[at]
            if placement.is_arm(arm, block):
                merges.inherit(arm, block, placement.falls_into[arm] or after)


@hot_loop
def _classify_edges(merges: Merges) -> None:
    placement, flow = merges.placement, merges.placement.flow
    for block in flow.order:
        for at in flow.graph.successors.span(block):
            target = flow.graph.successors.items[at]
            if placement.is_arm(target, block) or flow.is_back_edge(block, target):
                continue
            if target != merges.after_arms[block] and target != merges.break_target[block]:
                merges.needs_wrapper[target] = 1
                continue
            left = block if target == merges.after_arms[block] else merges.breaker[block]
            if target == merges.after[left]:
                merges.falls_out[left] = 1


@hot_loop
def _choose_merges(merges: Merges) -> None:
    placement, flow = merges.placement, merges.placement.flow
    for place in range(len(flow.order) - 1, -1, -1):
        block = flow.order[place]
        if placement.is_switch(block):
            merges.merge[block] = merges.merge_of_switch(block)
        elif flow.graph.successors.size(block) == 2:
            merges.merge[block] = merges.merge_of_if(block)
        after, parent = merges.after[block], placement.parent[block]
        if after and after == merges.after[parent]:
            merges.falls_out[parent] |= merges.falls_out[block]
            chain = merges.chain[block] + int(merges.merge[block] == after)
            merges.chain[parent] = max(merges.chain[parent], chain)
