"""Walks the tree of blocks in order, opening and closing scopes, and builds the skeleton."""

from mir.jit import Column, Table, column, hot_loop, zeros
from mir.passes.structurize.merges import Merges
from mir.passes.structurize.placement import ARM, Placement
from mir.passes.structurize.scopes import CASE, LOOP, SELECTION, SWITCH, TRIP, WRAPPER, Scopes
from mir.passes.structurize.skeleton import FOREVER, ONCE, ORIGINAL, TEST, UNREACHABLE, Skeleton

# A task is a block to place, or the closing of the innermost scope.
CLOSE = 0  # the scope's target is placed elsewhere, so an edge leads on to it
CLOSE_AND_PLACE = -1  # the target comes right after the scope


class _Nester(Table):
    merges: Merges
    placement: Placement
    skeleton: Skeleton
    scopes: Scopes
    node_of: Column  # by block
    tasks: Column

    def __init__(self, merges: Merges) -> None:
        graph = merges.placement.flow.graph
        self.merges, self.placement = merges, merges.placement
        self.skeleton, self.scopes = Skeleton(graph), Scopes(graph.count())
        self.node_of, self.tasks = zeros(graph.count()), column()

    def push(self, kind: int, target: int, task: int) -> int:
        merge = self.node_of[target] if kind == CASE else self.skeleton.new_node()
        self.scopes.push(kind, merge, target)
        self.tasks.append(task)
        return merge

    def push_wrappers(self, last: int, unwrapped: int) -> None:
        """One for each follower, down to the one that the loop or the branch itself ends at."""
        follower = last
        while follower and follower != unwrapped:
            self.push(WRAPPER, follower, CLOSE_AND_PLACE)
            follower = self.placement.previous[follower]

    def mark_selection(self) -> None:
        """Let the current node head the innermost scope. A node can head only one."""
        skeleton = self.skeleton
        if skeleton.merge[skeleton.current]:
            skeleton.move_on()
        skeleton.merge[skeleton.current] = self.scopes.merge[self.scopes.top]

    def open_wrapper(self) -> None:
        """A wrapper starts only when edges could break out of it, so a row of them stays flat."""
        if self.scopes.is_unopened[self.scopes.top]:
            self.scopes.is_unopened[self.scopes.top] = 0
            self.mark_selection()
            self.skeleton.end(ONCE, 0)
            self.skeleton.move_on()

    def open_case(self, next_case: int) -> None:
        self.push(CASE, next_case, CLOSE_AND_PLACE)
        if self.merges.needs_wrapper[next_case]:
            self.push(WRAPPER, next_case, CLOSE)
            self.open_wrapper()

    def open_loop(self, header: int) -> None:
        """The header keeps only its phis, so that no later pass has a reason to split it."""
        last = first = self.placement.last_after_loop[header]
        while self.placement.previous[first]:
            first = self.placement.previous[first]
        self.push_wrappers(last, first)
        node, task = self.skeleton.current, CLOSE_AND_PLACE if first else CLOSE
        self.skeleton.merge[node] = self.push(LOOP, first or self.merges.after[header], task)
        self.skeleton.latch[node] = self.push(TRIP, header, CLOSE)
        self.skeleton.move_on()

    def open_branch(self, block: int) -> None:
        merge, is_switch = self.merges.merge[block], self.placement.is_switch(block)
        self.push_wrappers(self.placement.last_follower[block], merge)
        if not is_switch:
            self.open_wrapper()
        if merge:
            task = CLOSE_AND_PLACE if self.placement.follows(merge, block) else CLOSE
            self.push(SWITCH if is_switch else SELECTION, merge, task)
            self.mark_selection()

    def connect_arms(self, block: int, first: int) -> None:
        """SPIR-V wants cases listed in the order in which they fall into each other."""
        arm = first
        while arm:
            self.node_of[arm] = self.skeleton.new_node()
            self.skeleton.connect(self.node_of[arm], block, arm)
            arm = self.placement.falls_into[arm]

    def connect_exit(self, block: int, target: int) -> None:
        """A switch may name only its own cases and its own merge."""
        head = self.scopes.route(target)
        if self.placement.is_switch(block) and head != self.scopes.merge[self.scopes.top]:
            self.skeleton.detour(head, block, target)
        else:
            self.skeleton.connect(head, block, target)

    def connect_successors(self, block: int) -> None:
        placement, successors = self.placement, self.skeleton.graph.successors
        for at in successors.span(block):
            target = successors.items[at]
            if not placement.is_arm(target, block):
                self.connect_exit(block, target)
            elif placement.role[target] == ARM:
                self.connect_arms(block, target)
        for index in range(successors.size(block) - 1, -1, -1):
            arm = successors.item(block, index)
            if placement.is_arm(arm, block) and placement.role[arm] == ARM:
                self.tasks.append(arm)

    def place(self, block: int) -> None:
        skeleton = self.skeleton
        if self.node_of[block] != skeleton.current:
            skeleton.start(self.node_of[block])
        if self.placement.falls_into[block]:
            self.open_case(self.placement.falls_into[block])
        self.node_of[block], skeleton.phis_of[skeleton.current] = skeleton.current, block
        if self.placement.loops.is_header[block]:
            self.open_loop(block)
        skeleton.body[skeleton.current] = block
        self.open_branch(block)
        skeleton.end(ORIGINAL, block)
        self.connect_successors(block)

    def lead_on(self, closed: int, task: int) -> None:
        """Go from a scope's merge to its target."""
        skeleton, target = self.skeleton, self.scopes.target[closed]
        if task == CLOSE_AND_PLACE:
            self.node_of[target] = skeleton.current
            self.tasks.append(target)
            if self.scopes.passing[closed]:
                self.node_of[target] = skeleton.new_node()
                skeleton.connect(self.node_of[target], 0, target)
        elif self.scopes.kind[closed] == TRIP:
            skeleton.connect(self.node_of[target], 0, target)
        else:
            skeleton.connect(self.scopes.route(target), 0, target)

    def close(self, task: int) -> None:
        skeleton, scopes = self.skeleton, self.scopes
        closed = scopes.pop()
        skeleton.start(scopes.merge[closed])
        self.open_wrapper()
        if scopes.is_wanted[closed]:
            self.lead_on(closed, task)
        if scopes.passing[closed]:
            skeleton.connect(scopes.pass_on(closed), 0, 0)
            if scopes.is_wanted[closed]:
                skeleton.end(TEST, scopes.target[closed])
        if not scopes.is_reached(closed):
            skeleton.end(UNREACHABLE, 0)
        elif scopes.kind[closed] == TRIP and not scopes.is_reached(scopes.top):
            skeleton.end(FOREVER, 0)  # so that the loop's merge stays in the graph
            skeleton.connect(scopes.merge[scopes.top], 0, 0)


def nest(merges: Merges) -> Skeleton:
    nester = _Nester(merges)
    _walk(nester)
    return nester.skeleton


@hot_loop
def _walk(nester: _Nester) -> None:
    graph = nester.skeleton.graph
    for entry in range(1, graph.count()):
        if graph.is_entry(entry):
            nester.node_of[entry] = nester.skeleton.new_node()
            nester.tasks.append(entry)
        while len(nester.tasks):
            task = nester.tasks.pop()
            if task > CLOSE:
                nester.place(task)
            else:
                nester.close(task)
