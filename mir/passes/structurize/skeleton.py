"""The new control-flow graph, before it is code. Its nodes are the old blocks and empty ones.

An edge of the old graph becomes a path. The path's first edge remembers the old source and target;
the others pass on whatever arrived. Where paths to several targets share a node, the node tells
them apart by the *selector*: a phi that holds the number of the target.
"""

from mir.analysis.cfg import FlowGraph
from mir.jit import Column, Table, column, zeros

# How a node ends.
JUMP = 0  # along its only edge
ORIGINAL = 1  # with the terminator of the block `subject`
TEST = 2  # along its first edge if the selector names the block `subject`, else its second
DISPATCH = 3  # along the edge whose target the selector names
ONCE = 4  # with a switch whose only case is its default, so that what follows can break out
FOREVER = 5  # along its first edge, though it has a second
UNREACHABLE = 6


class Skeleton(Table):
    graph: FlowGraph
    layout: Column  # the nodes in their final order
    current: int  # the last of those, from which edges now start

    # By node.
    phis_of: Column  # the block whose label and phis it holds, if any
    body: Column  # the block whose other instructions it holds, if any
    ending: Column
    subject: Column
    merge: Column  # of a header: the node after its construct
    latch: Column  # of a loop's header: the node with the back edge
    last_tail: Column  # the node from which the latest edge came

    # By edge.
    tail: Column  # nodes
    head: Column
    source: Column  # blocks; the source is 0 on all but a path's first edge
    target: Column

    def __init__(self, graph: FlowGraph) -> None:
        self.graph, self.layout, self.current = graph, column(), 0
        self.phis_of, self.body, self.ending, self.subject = (zeros(1) for _ in range(4))
        self.merge, self.latch, self.last_tail = zeros(1), zeros(1), zeros(1)
        self.tail, self.head, self.source, self.target = (column() for _ in range(4))

    def new_node(self) -> int:
        self.phis_of.append(0)
        self.body.append(0)
        self.ending.append(JUMP)
        self.subject.append(0)
        self.merge.append(0)
        self.latch.append(0)
        self.last_tail.append(0)
        return len(self.body) - 1

    def start(self, node: int) -> None:
        self.layout.append(node)
        self.current = node

    def end(self, ending: int, subject: int) -> None:
        self.ending[self.current], self.subject[self.current] = ending, subject

    def add_edge(self, tail: int, head: int, source: int, target: int) -> None:
        self.tail.append(tail)
        self.head.append(head)
        self.source.append(source)
        self.target.append(target)

    def connect(self, head: int, source: int, target: int) -> None:
        """A phi tells edges apart by their tails, so a second edge to one node takes a detour."""
        if self.last_tail[head] == self.current:
            self.detour(head, source, target)
        else:
            self.add_edge(self.current, head, source, target)
            self.last_tail[head] = self.current

    def detour(self, head: int, source: int, target: int) -> int:
        """Connect by way of a new node, and return it."""
        middle = self.new_node()
        self.layout.append(middle)
        self.add_edge(self.current, middle, source, target)
        self.add_edge(middle, head, 0, target)
        return middle

    def move_on(self) -> None:
        """Lead the current node into a new one."""
        node = self.new_node()
        self.connect(node, 0, 0)
        self.start(node)

    def mirror_blocks(self) -> None:
        """Give each block the node of the same number, with its instructions and terminator."""
        for block in range(1, self.graph.count()):
            self.new_node()
            self.phis_of[block] = self.body[block] = self.subject[block] = block
            self.ending[block] = ORIGINAL
