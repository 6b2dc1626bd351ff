"""Climbs a dominator tree in logarithmic time, with one jump pointer a block.

Follows Myers, "An Applicative Random-Access Stack", 1983.
"""

from mir.analysis.dominators import Dominators
from mir.jit import Column, Table, hot_loop, zeros


class Ancestry(Table):
    tree: Dominators
    depth: Column  # by block: 0 for an entry
    jump: Column  # by block: a dominator, 2**k - 1 levels up

    def __init__(self, tree: Dominators) -> None:
        self.tree, self.depth, self.jump = tree, zeros(len(tree.parent)), zeros(len(tree.parent))
        _choose_jumps(self)

    def fork(self, block: int, other: int) -> int:
        """The highest dominator of `block` that, like `block`, does not dominate `other`."""
        while not self.tree.dominates(self.tree.parent[block], other):
            overshoots = self.tree.dominates(self.jump[block], other)
            block = self.tree.parent[block] if overshoots else self.jump[block]
        return block


@hot_loop
def _choose_jumps(ancestry: Ancestry) -> None:
    depth, jump = ancestry.depth, ancestry.jump
    for block in range(1, len(depth)):
        parent = ancestry.tree.parent[block]
        if not parent:
            jump[block] = block
            continue
        near, far = jump[parent], jump[jump[parent]]
        depth[block] = depth[parent] + 1
        jump[block] = far if depth[parent] - depth[near] == depth[near] - depth[far] else parent
