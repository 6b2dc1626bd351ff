"""A control-flow graph together with the analyses that every step of structurizing reads."""

from mir.analysis.ancestry import Ancestry
from mir.analysis.cfg import FlowGraph
from mir.analysis.dominators import Dominators
from mir.jit import Column, Table, hot_loop, zeros


class Flow(Table):
    graph: FlowGraph
    tree: Dominators
    ancestry: Ancestry
    order: Column  # the blocks in reverse postorder
    rank: Column  # by block: its place in that order

    def __init__(self, graph: FlowGraph) -> None:
        self.graph, self.tree = graph, Dominators(graph)
        self.ancestry = Ancestry(self.tree)
        self.order, self.rank = graph.reverse_postorder(), zeros(graph.count())
        _rank_blocks(self.order, self.rank)

    def is_back_edge(self, source: int, target: int) -> bool:
        return self.tree.dominates(target, source)

    def sibling(self, source: int, target: int) -> int:
        """The sibling of `target` in the dominator tree that an edge comes from under, or 0."""
        parent = self.tree.parent[target]
        return 0 if source == parent else self.ancestry.fork(source, parent)


@hot_loop
def _rank_blocks(order: Column, rank: Column) -> None:
    for place in range(len(order)):
        rank[order[place]] = place
