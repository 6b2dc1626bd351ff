"""Arranges the blocks of a reducible graph in a tree, as in Ramsey's "Beyond Relooper", 2022.

A block that one edge leads to is an *arm* of that edge's branch. A block where edges join is a
*follower* of its immediate dominator: it comes after all arms, so work-items reconverge there.
A loop's exits follow the whole loop, but for ones like `if (x) { ...; break; }`, which stay inside.
"""

from mir.analysis.loops import Loops
from mir.ir import opcodes as op
from mir.jit import Column, Table, hot_loop, zeros
from mir.passes.structurize.flow import Flow
from mir.passes.structurize.guards import Guards

# The roles of a block.
ARM = 0
FALLEN_INTO = 1  # a case of a switch that the case before it runs into
FOLLOWER = 2
AFTER_LOOP = 3

SMALL = 16  # blocks; more than these are taken for the rest of the function, and are not nested


class Placement(Table):
    flow: Flow
    loops: Loops
    switch: int  # the opcode

    # By block, about the blocks that it dominates.
    is_convergent: Column  # whether they hold a barrier or a wave operation
    escape: Column  # the least depth in the dominator tree that their edges lead up to

    # By block.
    is_join: Column
    is_shared: Column  # whether some edge to it comes from another loop than its dominator's
    guard: Column  # the block that it follows last of all, to get out of a row of guards
    role: Column
    parent: Column
    last_join: Column  # among those that it immediately dominates
    falls_into: Column  # of a case: the next case
    last_follower: Column  # followers are linked from the last to the first
    last_after_loop: Column
    previous: Column

    # By loop.
    ways_out: Column  # the exits after which the function goes on
    largest_exit: Column

    def __init__(self, flow: Flow, is_convergent: Column) -> None:
        count = flow.graph.count()
        self.flow, self.loops = flow, Loops(flow.graph, flow.tree)
        self.switch = flow.graph.code.shapes.opcodes.id(op.G_SWITCH)
        self.is_convergent = is_convergent
        self.escape, self.is_join, self.is_shared = zeros(count), zeros(count), zeros(count)
        self.role, self.parent, self.last_join, self.falls_into = (zeros(count) for _ in range(4))
        self.last_follower, self.last_after_loop, self.previous = (zeros(count) for _ in range(3))
        self.guard, self.ways_out, self.largest_exit = zeros(count), zeros(count), zeros(count)
        _survey_subtrees(self)
        _survey_exits(self)
        self.guard = Guards(flow, self.loops, self.is_join).follows
        _choose_roles(self)
        _link_followers(self, zeros(count))

    def is_switch(self, block: int) -> bool:
        graph = self.flow.graph
        is_branch = graph.successors.size(block) > 1
        return is_branch and graph.code.opcode(graph.terminator(block)) == self.switch

    def is_arm(self, block: int, branch: int) -> bool:
        return self.role[block] <= FALLEN_INTO and self.parent[block] == branch

    def follows(self, block: int, branch: int) -> bool:
        return self.role[block] == FOLLOWER and self.parent[block] == branch

    def goes_on(self, block: int) -> bool:
        """Whether some edge leaves the blocks that this one dominates."""
        return self.escape[block] < self.flow.ancestry.depth[block]

    def must_follow(self, block: int, loop: int) -> bool:
        """Whether an exit goes after the loop, where work-items from all trips run it together."""
        if self.is_shared[block] or self.is_convergent[block]:
            return True
        is_only_way = self.ways_out[loop] == int(self.goes_on(block))
        is_large = self.flow.tree.size[block] > SMALL
        return block == self.largest_exit[loop] and (is_only_way or is_large)

    def link(self, block: int) -> None:
        last = self.last_follower if self.role[block] == FOLLOWER else self.last_after_loop
        self.previous[block], last[self.parent[block]] = last[self.parent[block]], block

    def case_before(self, block: int) -> int:
        """The one case that runs into this case of a switch, or 0."""
        predecessors = self.flow.graph.predecessors
        is_case, before = False, 0
        for at in predecessors.span(block):
            sibling = self.flow.sibling(predecessors.items[at], block)
            if sibling and before and sibling != before:
                return 0
            is_case, before = is_case or not sibling, max(before, sibling)
        is_free = self.is_arm(before, self.parent[block]) and not self.falls_into[before]
        return before if is_case and is_free else 0

    def may_fall_through(self, block: int, has_exit: Column) -> bool:
        """Work-items need not reconverge in a case, and the switch still needs a place to end."""
        switch = self.parent[block]
        if not self.is_switch(switch) or self.is_convergent[block]:
            return False
        is_small = self.flow.tree.size[block] <= SMALL
        return block != self.last_join[switch] or (has_exit[switch] > 0 and is_small)


@hot_loop
def _survey_subtrees(placement: Placement) -> None:
    flow, graph, escape = placement.flow, placement.flow.graph, placement.escape
    depth, loops = flow.ancestry.depth, placement.loops
    for block in flow.order:
        escape[block] = depth[block]
        for at in graph.successors.span(block):
            target = graph.successors.items[at]
            if flow.is_back_edge(block, target):
                escape[block] = min(escape[block], depth[target])
            elif flow.tree.parent[target] != block:
                escape[block] = min(escape[block], depth[target] - 1)
                placement.is_join[target] = 1
                if loops.innermost(block) != loops.innermost(flow.tree.parent[target]):
                    placement.is_shared[target] = 1
    for block in range(graph.count() - 1, 0, -1):
        parent = flow.tree.parent[block]
        escape[parent] = min(escape[parent], escape[block])
        placement.is_convergent[parent] |= placement.is_convergent[block]


@hot_loop
def _survey_exits(placement: Placement) -> None:
    flow, loops, predecessors = placement.flow, placement.loops, placement.flow.graph.predecessors
    for block in flow.order:
        for at in predecessors.span(block):
            source = predecessors.items[at]
            is_foreign = placement.is_shared[block] > 0 or flow.is_back_edge(source, block)
            if is_foreign and loops.is_exit(source, block):
                placement.ways_out[loops.innermost(source)] += 1
        if not placement.is_shared[block] and loops.is_exit(flow.tree.parent[block], block):
            loop = loops.innermost(flow.tree.parent[block])
            placement.ways_out[loop] += int(placement.goes_on(block))
            largest = placement.largest_exit[loop]
            if not largest or flow.tree.size[block] >= flow.tree.size[largest]:
                placement.largest_exit[loop] = block


@hot_loop
def _choose_roles(placement: Placement) -> None:
    loops = placement.loops
    for block in placement.flow.order:
        parent = placement.flow.tree.parent[block]
        loop = loops.innermost(parent)
        if loop != loops.around[block] and placement.must_follow(block, loop):
            while loops.around[loop] != loops.around[block]:
                loop = loops.around[loop]
            placement.role[block], parent = AFTER_LOOP, loop
        elif placement.guard[block]:
            placement.role[block], parent = FOLLOWER, placement.guard[block]
        elif placement.is_join[block]:
            placement.role[block], placement.last_join[parent] = FOLLOWER, block
        placement.parent[block] = parent


@hot_loop
def _link_followers(placement: Placement, has_exit: Column) -> None:
    successors = placement.flow.graph.successors
    for block in placement.flow.order:
        role = placement.role[block]
        for at in successors.span(block):
            target = successors.items[at]
            if placement.parent[target] != block or placement.role[target] == AFTER_LOOP:
                has_exit[block] = 1
        if placement.guard[block]:
            continue
        before = 0
        if role == FOLLOWER and placement.may_fall_through(block, has_exit):
            before = placement.case_before(block)
        if before:
            placement.role[block], placement.falls_into[before] = FALLEN_INTO, block
        elif role != ARM:
            placement.link(block)
    for block in placement.flow.order:
        if placement.guard[block]:
            placement.link(block)
