"""Dominator trees, by Semi-NCA (Georgiadis, "Linear-Time Algorithms for Dominators", 2005).

The better-known iterative algorithm is shorter, but quadratic on deep nests and wide joins.
"""

from mir.analysis.cfg import FlowGraph
from mir.jit import Column, Table, column, hot_loop, zeros


class Dominators(Table):
    """Needs arranged code: every block is reachable, and comes after its dominators."""

    parent: Column  # by block: its immediate dominator, 0 for an entry
    first: Column  # by block: its number in a preorder walk of the tree
    size: Column  # by block: how many blocks it dominates, itself included

    def __init__(self, graph: FlowGraph) -> None:
        self.parent, self.first, self.size = (zeros(graph.count()) for _ in range(3))
        search = _Search(graph)
        _search_depth_first(search)
        _find_parents(search, self.parent)
        number_tree(self.parent, self.first, self.size, zeros(graph.count()))

    def dominates(self, above: int, below: int) -> bool:
        return 0 <= self.first[below] - self.first[above] < self.size[above]

    def preorder(self) -> Column:
        """The blocks, each followed by all that it dominates."""
        order = zeros(len(self.first) - 1)
        _list_in_preorder(self, order)
        return order


class _Search(Table):
    """All but `number` are indexed by, and hold, depth-first numbers."""

    graph: FlowGraph
    number: Column
    block: Column
    parent: Column
    semi: Column
    ancestor: Column
    best: Column  # the least semidominator on the compressed path to the ancestor
    stack: Column

    def __init__(self, graph: FlowGraph) -> None:
        self.graph, self.number, self.stack = graph, zeros(graph.count()), column()
        self.block, self.parent = zeros(1), zeros(1)
        self.semi, self.ancestor, self.best = (zeros(graph.count()) for _ in range(3))

    def least_semidominator(self, start: int, linked_above: int) -> int:
        node = start
        while self.ancestor[node] > linked_above:
            self.stack.append(node)
            node = self.ancestor[node]
        while len(self.stack):
            below = self.stack.pop()
            self.best[below] = min(self.best[below], self.best[node])
            self.ancestor[below] = self.ancestor[node]
            node = below
        return self.best[start]


@hot_loop
def _search_depth_first(search: _Search) -> None:
    graph, stack = search.graph, search.stack
    for entry in range(1, graph.count()):
        if graph.is_entry(entry):
            stack.append(0)
            stack.append(entry)
        while len(stack):
            block = stack.pop()
            parent = stack.pop()
            if not search.number[block]:
                search.number[block] = len(search.block)
                search.block.append(block)
                search.parent.append(parent)
                for at in graph.successors.span(block):
                    stack.append(search.number[block])
                    stack.append(graph.successors.items[at])


@hot_loop
def _find_parents(search: _Search, dominator: Column) -> None:
    predecessors = search.graph.predecessors
    for node in range(len(search.block) - 1, 0, -1):
        semi = search.parent[node]
        for at in predecessors.span(search.block[node]):
            source = search.number[predecessors.items[at]]
            semi = min(semi, search.least_semidominator(source, node) if source > node else source)
        search.semi[node] = search.best[node] = semi
        search.ancestor[node] = search.parent[node]
    for node in range(1, len(search.block)):
        while search.parent[node] > search.semi[node]:
            search.parent[node] = search.parent[search.parent[node]]
        dominator[search.block[node]] = search.block[search.parent[node]]


@hot_loop
def _list_in_preorder(tree: Dominators, order: Column) -> None:
    for block in range(1, len(tree.first)):
        order[tree.first[block] - 1] = block


@hot_loop
def number_tree(parents: Column, first: Column, size: Column, taken: Column) -> None:
    """Number any forest in preorder, if each parent comes before its children."""
    for block in range(len(parents) - 1, 0, -1):
        size[block] += 1
        size[parents[block]] += size[block]
    for block in range(1, len(parents)):
        parent = parents[block]
        first[block] = first[parent] + 1 + taken[parent]
        taken[parent] += size[block]
