"""The stack of constructs around the block being placed, and the ways out of them.

An edge may go to the merge of the innermost scope, of the innermost switch, or of the innermost
loop, or to that loop's latch. To get further it goes as far as it may, and is passed on from there.
"""

from mir.jit import Column, Table, zeros

# The kinds of scope. Edges can break out of those from SWITCH on.
SELECTION = 0
CASE = 1  # ends at the case that it falls into
SWITCH = 2
WRAPPER = 3
LOOP = 4
TRIP = 5  # one trip round a loop, just inside its LOOP; it ends at the latch

SEVERAL = -1


class Scopes(Table):
    """Columns are by depth, from 1. A scope's entries stay readable until the next `push`."""

    top: int
    kind: Column
    merge: Column  # the node at which it ends
    target: Column  # the block that comes next after it
    is_unopened: Column  # whether it is a wrapper that has no header yet
    breakable: Column  # the innermost scope, from this one outwards, that edges can break out of
    trip: Column  # the innermost loop's TRIP
    hidden: Column  # what `depth_of` held for the target before
    is_wanted: Column  # whether some edge ends at its target
    is_awaited: Column  # whether such an edge has to be passed on to get here
    passing: Column  # the target of the edges that its merge passes on: 0, a block, or SEVERAL
    outermost: Column  # the least depth that those are bound for
    depth_of: Column  # by block: the innermost breakable scope that leads to it

    def __init__(self, blocks: int) -> None:
        deepest = 4 * blocks  # a block opens three scopes at most, and is the target of a fourth
        self.top, self.depth_of = 0, zeros(blocks)
        self.kind, self.merge, self.target, self.is_unopened = (zeros(deepest) for _ in range(4))
        self.breakable, self.trip, self.hidden = (zeros(deepest) for _ in range(3))
        self.is_wanted, self.is_awaited = zeros(deepest), zeros(deepest)
        self.passing, self.outermost = zeros(deepest), zeros(deepest)

    def push(self, kind: int, merge: int, target: int) -> None:
        self.top += 1
        top = self.top
        self.kind[top], self.merge[top], self.target[top] = kind, merge, target
        self.is_unopened[top] = kind == WRAPPER
        self.breakable[top] = top if kind >= SWITCH else self.breakable[top - 1]
        self.trip[top] = top + 1 if kind == LOOP else self.trip[top - 1]
        self.is_wanted[top] = self.is_awaited[top] = self.passing[top] = 0
        self.hidden[top], self.outermost[top] = self.depth_of[target], top
        if kind >= SWITCH:
            self.depth_of[target] = top

    def pop(self) -> int:
        self.depth_of[self.target[self.top]] = self.hidden[self.top]
        self.top -= 1
        return self.top + 1

    def is_reached(self, depth: int) -> bool:
        return self.is_wanted[depth] != 0 or self.passing[depth] != 0

    def arrive(self, depth: int, goal: int, target: int) -> int:
        """Note an edge that stops at a scope's merge on its way to `goal`. Returns the merge."""
        if goal < depth:
            is_alike = not self.passing[depth] or self.passing[depth] == target
            self.passing[depth] = target if is_alike else SEVERAL
            self.outermost[depth] = min(self.outermost[depth], goal)
        return self.merge[depth]

    def route(self, target: int) -> int:
        """The node that an edge to a block goes to first."""
        goal = depth = self.top
        if self.target[self.top] != target:
            goal, trip = self.depth_of[target], self.trip[self.top]
            depth = self.breakable[self.top] if goal > trip else max(goal, trip - 1)
        self.is_wanted[goal] = 1
        self.is_awaited[goal] |= goal < depth
        return self.arrive(depth, goal, target)

    def pass_on(self, closed: int) -> int:
        """The node to which the merge of a scope just closed sends the edges that go further."""
        if self.passing[closed] != SEVERAL:
            return self.route(self.passing[closed])
        depth = self.breakable[self.top]
        if self.kind[depth] == TRIP and not self.is_awaited[depth]:
            depth -= 1
        return self.arrive(depth, self.outermost[closed], SEVERAL)
