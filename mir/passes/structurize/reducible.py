"""Gives each cycle with several entries a new header, which dispatches to the entry that was meant.

Such a cycle is a strongly connected component among siblings of the dominator tree (Sreedhar, Gao
and Lee, "Identifying Loops Using DJ Graphs", 1996). No block is copied, and none loses a dominator.
"""

from mir.analysis.cfg import FlowGraph
from mir.jit import Column, Table, column, hot_loop, zeros
from mir.passes.structurize.flow import Flow
from mir.passes.structurize.skeleton import DISPATCH, TEST, Skeleton
from mir.passes.structurize.writing import write
from mir.tables import Lists

# A round peels off the outermost cycles, so that those inside become loops of their own, after
# which work-items reconverge. To keep the time linear, the last round flattens all that is left.
NESTED_ROUNDS = 8


class _Cycles(Table):
    flow: Flow
    flattens: int
    leader: Column  # by block: the first block of its component
    is_cycle: Column  # by leader: whether the component has other blocks
    is_entry: Column  # by block: whether the new header leads to it
    entries: Lists  # by leader
    header: Column  # by leader: the new node

    def __init__(self, flow: Flow, flattens: bool) -> None:
        self.flow, self.flattens, self.entries = flow, flattens, Lists()
        self.leader, self.is_cycle, self.is_entry, self.header = (
            zeros(flow.graph.count()) for _ in range(4)
        )

    def comes_from_outside(self, source: int, target: int) -> bool:
        return self.leader[self.flow.sibling(source, target)] != self.leader[target]

    def goes_through_header(self, source: int, target: int) -> bool:
        """Forward edges within a cycle stay, and so do the back edges of natural loops."""
        if not self.is_cycle[self.leader[target]] or self.flow.is_back_edge(source, target):
            return False
        if self.flow.rank[source] > self.flow.rank[target]:
            return self.flattens + self.is_entry[target] > 0
        return self.comes_from_outside(source, target)


def give_cycles_one_entry(graph: FlowGraph) -> Flow:
    flow, rounds = Flow(graph), 0
    while not _is_reducible(flow):
        cycles, skeleton = _Cycles(flow, rounds == NESTED_ROUNDS), Skeleton(flow.graph)
        _find_components(cycles, column())
        _find_entries(cycles, column(), column())
        _add_headers(cycles, skeleton)
        flow, rounds = Flow(FlowGraph(write(skeleton))), rounds + 1
    return flow


@hot_loop
def _is_reducible(flow: Flow) -> bool:
    """Every edge that runs against the order must be a back edge."""
    successors = flow.graph.successors
    for block in flow.order:
        for at in successors.span(block):
            target = successors.items[at]
            if flow.rank[target] < flow.rank[block] and not flow.is_back_edge(block, target):
                return False
    return True


@hot_loop
def _find_components(cycles: _Cycles, pending: Column) -> None:
    """Kosaraju's algorithm: in order, each block claims the free siblings that reach it."""
    flow, predecessors = cycles.flow, cycles.flow.graph.predecessors
    for leader in flow.order:
        if not cycles.leader[leader]:
            cycles.leader[leader] = leader
            pending.append(leader)
        while len(pending):
            block = pending.pop()
            for at in predecessors.span(block):
                sibling = flow.sibling(predecessors.items[at], block)
                if sibling and not cycles.leader[sibling]:
                    cycles.leader[sibling], cycles.is_cycle[leader] = leader, 1
                    pending.append(sibling)


@hot_loop
def _find_entries(cycles: _Cycles, leaders: Column, entries: Column) -> None:
    predecessors = cycles.flow.graph.predecessors
    for block in cycles.flow.order:
        for at in predecessors.span(block):
            if cycles.goes_through_header(predecessors.items[at], block):
                cycles.is_entry[block] = 1
                leaders.append(cycles.leader[block])
                entries.append(block)
                break
    cycles.entries.group(leaders, entries, len(cycles.leader))


@hot_loop
def _add_headers(cycles: _Cycles, skeleton: Skeleton) -> None:
    entries, successors = cycles.entries, cycles.flow.graph.successors
    skeleton.mirror_blocks()
    for block in cycles.flow.order:
        if cycles.is_cycle[block]:
            cycles.header[block] = skeleton.new_node()
    for block in cycles.flow.order:
        if cycles.is_cycle[block]:
            skeleton.start(cycles.header[block])
            skeleton.end(TEST if entries.size(block) == 2 else DISPATCH, block)
            for at in entries.span(block):
                skeleton.connect(entries.items[at], 0, entries.items[at])
        skeleton.start(block)
        for at in successors.span(block):
            head = target = successors.items[at]
            if cycles.goes_through_header(block, target):
                head = cycles.header[cycles.leader[target]]
            skeleton.connect(head, block, target)
