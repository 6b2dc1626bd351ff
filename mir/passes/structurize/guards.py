"""Keeps a long row of guards, such as `if (a || b) return;`, from nesting ever deeper.

The `return` is a join, so it follows `a`, and the rest of the function is an arm before it. But the
rest never leads to that join, so it may just as well come last, outside the guard.
"""

from mir.analysis.loops import Loops
from mir.jit import Column, Table, hot_loop, zeros
from mir.passes.structurize.flow import Flow

LONGEST_ROW = 16  # of guards that nest; moving the rest out may cost a selector


class Guards(Table):
    """A block's *trunk* runs from it down the dominator tree, always to the largest child.

    A block that joins follow is *open* as far down its trunk as edges lead to them.
    """

    flow: Flow
    loops: Loops
    trunk: Column  # by block: its largest child
    tip: Column  # by block: the end of its trunk
    last_join: Column  # by block: among its children
    open_until: Column  # by block: the first depth from which no edge leads to its joins
    open_above: Column  # by block: the nearest block above it on its trunk that is still open
    nested: Column  # by block: how many guards it is nested in
    follows: Column  # by block: the guard that it moves out of, if any

    def __init__(self, flow: Flow, loops: Loops, is_join: Column) -> None:
        count = flow.graph.count()
        self.flow, self.loops = flow, loops
        self.trunk, self.tip, self.last_join, self.open_until = (zeros(count) for _ in range(4))
        self.open_above, self.nested, self.follows = (zeros(count) for _ in range(3))
        _find_trunks(self)
        _measure_guards(self, is_join)
        _leave_guards(self)

    def depth_clear_of(self, block: int, tip: int) -> int:
        """The first depth at which the trunk that ends at `tip` no longer dominates a block."""
        ancestry = self.flow.ancestry
        if self.flow.tree.dominates(tip, block):
            return ancestry.depth[tip] + 1
        return ancestry.depth[ancestry.fork(tip, block)]


@hot_loop
def _find_trunks(guards: Guards) -> None:
    tree = guards.flow.tree
    for block in range(len(tree.parent) - 1, 0, -1):
        guards.tip[block] = guards.tip[guards.trunk[block]] or block
        rival = guards.trunk[tree.parent[block]]
        if not rival or tree.size[block] > tree.size[rival]:
            guards.trunk[tree.parent[block]] = block


@hot_loop
def _measure_guards(guards: Guards, is_join: Column) -> None:
    flow, predecessors = guards.flow, guards.flow.graph.predecessors
    for join in flow.order:
        if not is_join[join]:
            continue
        guard = flow.tree.parent[join]
        guards.last_join[guard] = join
        for at in predecessors.span(join):
            if not flow.is_back_edge(predecessors.items[at], join):
                depth = guards.depth_clear_of(predecessors.items[at], guards.tip[guard])
                guards.open_until[guard] = max(guards.open_until[guard], depth)


@hot_loop
def _leave_guards(guards: Guards) -> None:
    flow, loops = guards.flow, guards.loops
    for block in flow.order:
        parent = flow.tree.parent[block]
        guards.nested[block] = guards.nested[parent]
        if not parent or block != guards.trunk[parent] or loops.is_exit(parent, block):
            continue
        if loops.is_header[parent]:
            guards.open_above[parent] = 0  # nothing moves out of a loop
        guard, closed = parent if guards.last_join[parent] else guards.open_above[parent], 0
        while guard and guards.open_until[guard] <= flow.ancestry.depth[block]:
            closed, guard = guard, guards.open_above[guard]
        guards.open_above[block] = guard
        if closed and block != guards.last_join[closed]:
            guards.nested[block] += 1
            if guards.nested[block] > LONGEST_ROW:
                guards.follows[block] = closed
