"""Dominance frontiers: the joins where a block's dominance ends, and its writes need phis."""

from mir.analysis.cfg import FlowGraph
from mir.analysis.dominators import Dominators
from mir.jit import Column, Table, column, hot_loop, zeros
from mir.tables import Lists


class Frontiers(Table):
    """For iterating. A block in a loop leaves to the loop's header what is on both their frontiers,
    which keeps deep nests from taking quadratic space."""

    graph: FlowGraph
    tree: Dominators
    joins: Lists  # by block
    header: Column  # by block: the nearest block on its frontier that dominates it
    earliest: Column  # by block: the first block in the code that it can reach, or itself

    def __init__(self, graph: FlowGraph, tree: Dominators) -> None:
        self.graph, self.tree, self.joins = graph, tree, Lists()
        self.header, self.earliest = zeros(graph.count()), zeros(graph.count())
        _find_frontiers(self, zeros(graph.count()), column(), column())

    def find_earliest(self, pending: Column) -> None:
        predecessors = self.graph.predecessors
        for target in range(1, self.graph.count()):
            pending.append(target)
            while len(pending):
                block = pending.pop()
                if not self.earliest[block]:
                    self.earliest[block] = target
                    for at in predecessors.span(block):
                        pending.append(predecessors.items[at])


@hot_loop
def _find_frontiers(frontiers: Frontiers, last: Column, blocks: Column, joins: Column) -> None:
    """A join is on the frontier of each block between a predecessor and its own dominator."""
    graph, tree, header = frontiers.graph, frontiers.tree, frontiers.header
    frontiers.find_earliest(blocks)
    for join in range(graph.count() - 1, 0, -1):  # inner loops first
        for at in graph.predecessors.span(join):
            block = graph.predecessors.items[at]
            while block != tree.parent[join] and last[block] != join:
                last[block] = join
                if tree.parent[join] < header[block] < block:
                    block = header[block]
                    continue
                blocks.append(block)
                joins.append(join)
                if not header[block] and tree.dominates(join, block):
                    header[block] = join
                block = tree.parent[block]
    frontiers.joins.group(blocks, joins, graph.count())
