"""Common subexpressions: an instruction that repeats one that dominates it is replaced by it.

Two are the same if their shapes, flags included, and their operands are. A load also needs the same
version of its memory, and each write starts a new one. Later loads know what a store wrote.
"""

from mir.analysis.cfg import FlowGraph
from mir.analysis.dominators import Dominators
from mir.analysis.roles import REGION_COUNT, STORE, WRITABLE, Roles, roles_of
from mir.ir.code import Code
from mir.ir.module import Module
from mir.ir.opcode import ALLOCATES, COMMUTES, CONVERGENT, EFFECTS, IS_PHI
from mir.jit import Column, Table, hot_loop, zeros
from mir.rewrite.renames import copy_unless_renamed, renamed
from mir.tables import HASH_MASK, scramble


def remove_common_subexpressions(module: Module) -> None:
    code = module.code
    known = _Known(module)
    if _number_values(known, known.tree.preorder()):
        module.code = code.successor()
        copy_unless_renamed(code, known.renames, module.code)


class _Known(Table):
    """A hash table of instructions. Blocks come in the dominator tree's preorder, so an entry that
    does not dominate the current block never will again, and can be overwritten."""

    code: Code
    roles: Roles
    graph: FlowGraph
    tree: Dominators
    renames: Column
    buckets: Column  # each function uses as many as it needs, and ignores older entries
    mask: int
    function_start: int
    block: Column  # by instruction
    context: Column  # by instruction: what else must agree, a version or a block
    versions: Column  # by block and region, at the block's end: the instruction that started it

    def __init__(self, module: Module) -> None:
        self.code, self.roles = module.code, roles_of(module)
        self.graph = FlowGraph(self.code)
        self.tree = Dominators(self.graph)
        self.renames, self.buckets = zeros(self.code.registers), zeros(2)
        self.block, self.context = zeros(self.code.length()), zeros(self.code.length())
        self.versions = zeros(REGION_COUNT * self.graph.count())
        self.mask = self.function_start = 0

    def enter_function(self, entry: int) -> None:
        self.function_start = self.graph.start[entry]
        length = self.graph.end[entry + self.tree.size[entry] - 1] - self.function_start
        self.mask = 1
        while self.mask < 2 * length:
            self.mask += self.mask + 1
        while len(self.buckets) <= self.mask:
            self.buckets.append(0)

    def enter_block(self, block: int) -> None:
        """Memory is as its dominator left it, unless paths join here."""
        above = self.tree.parent[block]
        for region in range(REGION_COUNT):
            inherited = self.versions[REGION_COUNT * above + region]
            self.versions[REGION_COUNT * block + region] = inherited
        if self.graph.predecessors.size(block) != 1:
            self.overwrite(block, WRITABLE, self.graph.start[block])

    def overwrite(self, block: int, regions: int, inst: int) -> None:
        for region in range(REGION_COUNT):
            if regions >> region & 1:
                self.versions[REGION_COUNT * block + region] = inst

    def version(self, block: int, regions: int) -> int:
        newest = 0
        for region in range(REGION_COUNT):
            if regions >> region & 1:
                newest = max(newest, self.versions[REGION_COUNT * block + region])
        return newest

    def operation(self, inst: int) -> int:
        """A shape. Whole loads and stores go by their type instead, so that they match."""
        shape = self.code.shape[inst]
        return -self.roles.type[shape] if self.roles.is_whole[shape] else shape

    def first_key(self, inst: int) -> int:
        """Where its operands start, but for a store's value."""
        is_store = self.roles.role[self.code.shape[inst]] == STORE
        return self.code.first_operand(inst) + is_store

    def value(self, at: int) -> int:
        return renamed(self.renames, self.code.values[at])

    def hash(self, inst: int) -> int:
        """A sum of squares, so that the operands' order does not matter but their values do."""
        total = 31 * self.operation(inst) + self.context[inst]
        for at in range(self.first_key(inst), self.code.first[inst + 1]):
            part = scramble(self.value(at) & HASH_MASK)
            total += part * part >> 16 & HASH_MASK
        return scramble(total & HASH_MASK)

    def are_same(self, old: int, new: int) -> bool:
        if self.operation(old) != self.operation(new) or self.context[old] != self.context[new]:
            return False
        x, y = self.first_key(old), self.first_key(new)
        count = self.code.first[old + 1] - x
        if count != self.code.first[new + 1] - y:
            return False
        agreed = 0
        if self.code.has(new, COMMUTES):
            swapped = self.value(x) == self.value(y + 1) and self.value(x + 1) == self.value(y)
            agreed = 2 * swapped
        while agreed < count and self.value(x + agreed) == self.value(y + agreed):
            agreed += 1
        return agreed == count

    def look_up(self, inst: int, block: int, context: int) -> int:
        """An equal instruction that dominates this one. If none does, this one is entered."""
        self.block[inst], self.context[inst] = block, context
        bucket = self.hash(inst) & self.mask
        while self.buckets[bucket] > self.function_start:
            old = self.buckets[bucket]
            if self.are_same(old, inst):
                if self.tree.dominates(self.block[old], block):
                    return old
                break
            bucket = (bucket + 1) & self.mask
        self.buckets[bucket] = inst
        return 0

    def replace(self, inst: int, old: int) -> None:
        """A store's value lies where a load's result does."""
        code = self.code
        for at in code.result_span(inst):
            self.renames[code.values[at]] = self.value(at - code.first[inst] + code.first[old])


@hot_loop
def _number_values(known: _Known, preorder: Column) -> int:
    """Returns how many instructions were replaced."""
    code, roles, count = known.code, known.roles, 0
    for block in preorder:
        if known.graph.is_entry(block):
            known.enter_function(block)
        known.enter_block(block)
        for inst in known.graph.contents(block):
            shape = code.shape[inst]
            if roles.writes[shape]:
                known.overwrite(block, roles.writes[shape], inst)
                if roles.is_whole[shape]:
                    known.look_up(inst, block, inst)
            elif not code.has(inst, EFFECTS | ALLOCATES):
                context = known.version(block, roles.reads[shape]) if roles.reads[shape] else 0
                if code.has(inst, IS_PHI | CONVERGENT):  # these mean something else elsewhere
                    context = max(context, known.graph.start[block])
                old = known.look_up(inst, block, context)
                if old:
                    known.replace(inst, old)
                    count += 1
    return count
