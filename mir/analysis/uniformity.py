"""Which values are the same in all active lanes of a wave (Coutinho et al., "Divergence Analysis
and Optimizations", 2011). Divergence spreads in three ways:

by data      from an operand to the result;
by branches  to the phis where lanes that went different ways meet again;
by time      out of a loop that lanes leave in different rounds, to the users of its values.
"""

from collections.abc import Callable

from mir.analysis.cfg import FlowGraph
from mir.analysis.dominators import Dominators, number_tree
from mir.analysis.loops import Loops
from mir.analysis.uses import definitions, users
from mir.ir import opcodes as op
from mir.ir.code import Code
from mir.ir.module import Module
from mir.ir.opcode import CONVERGENT, IS_PHI, READS, TERMINATOR
from mir.ir.shapes import Shape
from mir.ir.types import Space
from mir.jit import Column, Table, column, hot_loop, zeros
from mir.tables import Lists, find_root

FOLLOWS, VARIES, UNIFORM = range(3)  # a result follows its operands, or differs, or never does

_VARYING = (
    *(op.G_GLOBAL_ID, op.G_LOCAL_ID, op.G_GLOBAL_INDEX, op.G_LOCAL_INDEX, op.CALL, *op.INTRINSICS),
    *(op.G_SUBGROUP_LOCAL_ID, op.G_SUBGROUP_ELECT, op.G_GROUP_REDUCE, op.G_GROUP_FREDUCE),
)
_UNIFORM = (op.G_SUBGROUP_FIRST, op.G_SUBGROUP_BALLOT, op.G_GROUP_BROADCAST)


def generic_behaviour(shape: Shape) -> int:
    """A target that knows its intrinsics can say more about them."""
    if shape.opcode in _UNIFORM:
        return UNIFORM
    if shape.opcode in _VARYING or "ATOMIC" in shape.opcode.name:
        return VARIES
    spaces = {type.space for type in shape.operands if type.element.is_pointer}
    reads_own_memory = shape.opcode.traits & READS and spaces & {Space.PRIVATE, Space.GENERIC}
    return VARIES if reads_own_memory else FOLLOWS


class Funnels(Table):
    """A block's funnel is the first later block that no path from it can jump over.

    Lanes that part at a branch are together again there. On structured code it is the merge.
    """

    graph: FlowGraph
    tree: Dominators
    funnel: Column
    lowest: Column  # by block: the first header that an edge before its funnel goes back to
    past_loop: Column  # the same two for a header with its whole loop
    lowest_past_loop: Column
    last: Column  # by header: its last latch
    latches: Column  # and how many it has
    is_tangled: Column  # by entry: whether an edge goes back to a block that is no header

    def __init__(self, graph: FlowGraph, tree: Dominators) -> None:
        self.graph, self.tree, count = graph, tree, graph.count()
        self.funnel, self.lowest, self.past_loop = zeros(count), zeros(count), zeros(count)
        self.lowest_past_loop, self.last = zeros(count), zeros(count)
        self.latches, self.is_tangled = zeros(count), zeros(count)
        _find_funnels(self)

    def extend(self, block: int, goal: int) -> None:
        """Take in whole regions, until none of them leads further."""
        at = self.past_loop[block]
        while at < goal:
            goal = max(goal, self.past_loop[at])
            lowest = min(self.lowest_past_loop[block], self.lowest_past_loop[at])
            self.lowest_past_loop[block], at = lowest, self.past_loop[at]
        self.past_loop[block] = at


@hot_loop
def _find_funnels(funnels: Funnels) -> None:
    graph = funnels.graph
    for block in range(graph.count() - 1, 0, -1):
        funnels.past_loop[block] = funnels.lowest_past_loop[block] = block + 1
        for at in graph.successors.span(block):
            target = graph.successors.items[at]
            if target <= block:
                funnels.lowest_past_loop[block] = min(funnels.lowest_past_loop[block], target)
                funnels.last[target] = max(funnels.last[target], block)
                funnels.latches[target] += 1
                if not funnels.tree.dominates(target, block):
                    funnels.is_tangled[graph.entry[block]] = 1
            funnels.extend(block, target)
        funnels.funnel[block] = funnels.past_loop[block]
        funnels.lowest[block] = funnels.lowest_past_loop[block]
        funnels.extend(block, funnels.last[block] + 1)


class Uniformity(Table):
    code: Code
    graph: FlowGraph
    tree: Dominators
    loops: Loops
    funnels: Funnels
    nest_order: Column  # by block: its number in a preorder walk of the loops
    nest_size: Column
    far_users: Lists  # by block: the instructions in other blocks that use its values
    definition: Column
    users: Lists
    behaviour: Column  # by shape
    block_of: Column  # by instruction
    diverges: Column  # by instruction: its results differ between lanes, or its branch does
    ragged_loop: Column  # by block: the innermost loop around it that lanes leave at several times
    next_join: Column  # a union-find that skips the blocks whose phis are known to diverge
    pending: Column

    def __init__(
        self, module: Module, behaviour: Callable[[Shape], int] = generic_behaviour
    ) -> None:
        code = self.code = module.code
        self.graph = FlowGraph(code)
        self.tree = Dominators(self.graph)
        self.loops, self.funnels = Loops(self.graph, self.tree), Funnels(self.graph, self.tree)
        self.nest_order, self.nest_size, taken = (zeros(self.graph.count()) for _ in range(3))
        number_tree(self.loops.around, self.nest_order, self.nest_size, taken)
        self.far_users = Lists()
        self.definition, self.users = definitions(code), users(code)
        self.behaviour, self.pending = zeros(len(code.shapes)), column()
        for inst in code.first_uses():
            self.behaviour[code.shape[inst]] = behaviour(code.shapes[code.shape[inst]])
        self.block_of, self.diverges = zeros(code.length()), zeros(code.length())
        self.ragged_loop, self.next_join = zeros(self.graph.count()), zeros(self.graph.count() + 2)
        for start in code.function_starts()[:-1]:  # only a kernel's lanes share their arguments
            if not module.functions[code.function_name(start)].is_kernel:
                self.mark(start)
        _spread(self)

    def is_divergent(self, value: int, user: int) -> bool:
        """Whether the lanes may see different values for an operand of this instruction."""
        if value < 0:
            return False
        return self.diverges[self.definition[value]] != 0 or self.is_late(
            value, self.block_of[user]
        )

    def is_late(self, value: int, block: int) -> bool:
        """Whether lanes that are in this block may have got the value in different rounds."""
        source = self.block_of[self.definition[value]]
        loop = self.ragged_loop[source]
        return loop != 0 and source != block and not self.is_inside(block, loop)

    def is_inside(self, block: int, loop: int) -> bool:
        return 0 <= self.nest_order[block] - self.nest_order[loop] < self.nest_size[loop]

    def mark(self, inst: int) -> None:
        if not self.diverges[inst] and self.behaviour[self.code.shape[inst]] != UNIFORM:
            self.diverges[inst] = 1
            self.pending.append(inst)

    def mark_phis(self, block: int) -> None:
        inst = self.graph.start[block] + 1
        while self.code.has(inst, IS_PHI):
            self.mark(inst)
            inst += 1

    def mark_joins(self, branch: int, funnel: int) -> None:
        """A join that lies wholly on one side of the branch is not affected by it."""
        block = find_root(self.next_join, branch + 1)
        while block <= funnel and block < self.graph.count():
            preceded_by = self.graph.predecessors.size(block) - self.funnels.latches[block]
            if preceded_by < 2:
                self.next_join[block] = block + 1
            elif self.tree.parent[block] <= branch:
                self.next_join[block] = block + 1
                self.mark_phis(block)
            block = find_root(self.next_join, block + 1)

    def mark_loop(self, loop: int) -> None:
        """Some lanes may go round again while others wait outside."""
        if self.funnels.latches[loop] > 1:
            self.mark_phis(loop)
        self.mark_joins(self.funnels.last[loop], self.funnels.past_loop[loop])
        block = loop
        while block <= self.funnels.last[loop]:
            if self.ragged_loop[block] > loop:  # what leaves this loop has left that one too
                block = self.funnels.last[self.ragged_loop[block]]
            else:
                self.ragged_loop[block] = loop
                for at in self.far_users.span(block):
                    if not self.is_inside(self.block_of[self.far_users.items[at]], loop):
                        self.mark(self.far_users.items[at])
            block += 1

    def mark_users(self, inst: int) -> None:
        for result in self.code.result_span(inst):
            for at in self.users.span(self.code.values[result]):
                self.mark(self.users.items[at])

    def list_far_users(self, inst: int, block: int) -> None:
        for result in self.code.result_span(inst):
            for at in self.users.span(self.code.values[result]):
                if not self.graph.start[block] < self.users.items[at] < self.graph.end[block]:
                    self.far_users.add(self.users.items[at])

    def mark_branch(self, block: int) -> None:
        if self.graph.successors.size(block) < 2:
            return
        self.mark_joins(block, self.funnels.funnel[block])
        loop = self.loops.innermost(block)
        while loop >= self.funnels.lowest[block]:
            if self.ragged_loop[loop] != loop:
                self.mark_loop(loop)
            loop = self.loops.around[loop]


@hot_loop
def _spread(uniformity: Uniformity) -> None:
    code, graph = uniformity.code, uniformity.graph
    for block in range(1, graph.count()):
        is_tangled = uniformity.funnels.is_tangled[graph.entry[block]]
        for inst in graph.contents(block):
            uniformity.block_of[inst] = block
            uniformity.list_far_users(inst, block)
            if is_tangled and code.has(inst, IS_PHI | READS | CONVERGENT):  # its loops are unknown
                uniformity.diverges[inst] = 1
                uniformity.pending.append(inst)
            elif uniformity.behaviour[code.shape[inst]] == VARIES:
                uniformity.mark(inst)
        uniformity.far_users.close()
    while len(uniformity.pending):
        inst = uniformity.pending.pop()
        if code.has(inst, TERMINATOR):
            uniformity.mark_branch(uniformity.block_of[inst])
        else:
            uniformity.mark_users(inst)
