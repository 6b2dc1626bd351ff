"""Natural loops and how they nest (Tarjan, "Testing Flow Graph Reducibility", 1974).

An edge to a dominator is a back edge, and its target a header. A loop is named by its header.
"""

from mir.analysis.cfg import FlowGraph
from mir.analysis.dominators import Dominators
from mir.jit import Column, Table, column, hot_loop, zeros
from mir.tables import find_root


class Loops(Table):
    """A cycle with several entries is no natural loop, and is not found."""

    around: Column  # by block: the innermost loop that holds it, other than its own
    is_header: Column

    def __init__(self, graph: FlowGraph, tree: Dominators) -> None:
        self.around, self.is_header = zeros(graph.count()), zeros(graph.count())
        _find_loops(self, graph, tree, zeros(graph.count()), column())

    def innermost(self, block: int) -> int:
        return block if self.is_header[block] else self.around[block]

    def is_exit(self, source: int, target: int) -> bool:
        """Whether an edge leaves its source's innermost loop."""
        loop = self.innermost(source)
        return loop != target and loop != self.around[target]


@hot_loop
def _find_loops(
    loops: Loops, graph: FlowGraph, tree: Dominators, collapsed: Column, pending: Column
) -> None:
    """Walk back from the back edges. Inner loops come first, and collapse into their headers."""
    predecessors = graph.predecessors
    for header in range(graph.count() - 1, 0, -1):
        for at in predecessors.span(header):
            if tree.dominates(header, predecessors.items[at]):
                loops.is_header[header] = 1
                pending.append(predecessors.items[at])
        while len(pending):
            block = find_root(collapsed, pending.pop())
            if block != header:
                loops.around[block] = collapsed[block] = header
                for at in predecessors.span(block):
                    pending.append(predecessors.items[at])
