"""The control-flow graphs of all functions at once. Blocks are numbered from 1, in code order."""

from collections.abc import Iterable

from mir.ir.code import Code
from mir.ir.opcode import IS_FUNCTION, IS_LABEL, TERMINATOR
from mir.jit import Column, Table, column, hot_loop, zeros
from mir.tables import Lists


class FlowGraph(Table):
    code: Code
    start: Column  # by block: its BLOCK instruction
    end: Column  # by block: one past its terminator
    entry: Column  # by block: the first block of its function
    block_of: Column  # by label
    successors: Lists  # each one once
    predecessors: Lists

    def __init__(self, code: Code) -> None:
        self.code = code
        self.start, self.end, self.entry = zeros(1), zeros(1), zeros(1)
        self.block_of = zeros(code.registers)
        self.successors, self.predecessors = Lists(), Lists()
        _find_blocks(self)
        _find_edges(self, zeros(self.count()), column())

    def count(self) -> int:
        """One more than the last block's number."""
        return len(self.start)

    def label(self, block: int) -> int:
        return self.code.result(self.start[block])

    def contents(self, block: int) -> range:
        """The block's instructions, after its label."""
        return range(self.start[block] + 1, self.end[block])

    def terminator(self, block: int) -> int:
        return self.end[block] - 1

    def is_entry(self, block: int) -> bool:
        return self.entry[block] == block

    def function_names(self, blocks: Iterable[int]) -> set[str]:
        """Of the functions that these blocks are in."""
        entries = {self.entry[block] for block in blocks}
        return {self.code.function_name(self.start[entry] - 1) for entry in entries}

    def reverse_postorder(self) -> Column:
        """The reachable blocks, function by function. Each comes after its dominators."""
        order = column()
        _order_blocks(self, zeros(self.count()), column(), column(), order)
        return order


@hot_loop
def _find_blocks(graph: FlowGraph) -> None:
    code, entry = graph.code, 0
    for inst in range(code.length()):
        if code.has(inst, IS_FUNCTION | IS_LABEL):
            if len(graph.end) < graph.count():
                graph.end.append(inst)
            if code.has(inst, IS_FUNCTION):
                entry = graph.count()
            else:
                graph.block_of[code.result(inst)] = graph.count()
                graph.start.append(inst)
                graph.entry.append(entry)
    if len(graph.end) < graph.count():
        graph.end.append(code.length())


@hot_loop
def _find_edges(graph: FlowGraph, last_source: Column, sources: Column) -> None:
    code = graph.code
    for block in range(1, graph.count()):
        if code.has(graph.terminator(block), TERMINATOR):
            for at in code.operand_span(graph.terminator(block)):
                target = graph.block_of[max(code.values[at], 0)]
                if target and last_source[target] != block:
                    last_source[target] = block
                    graph.successors.add(target)
                    sources.append(block)
        graph.successors.close()
    graph.predecessors.group(graph.successors.items, sources, graph.count())


@hot_loop
def _order_blocks(
    graph: FlowGraph, tried: Column, path: Column, done: Column, order: Column
) -> None:
    """A depth-first search. `tried` is 1 and the number of successors looked at."""
    for entry in range(1, graph.count()):
        if graph.is_entry(entry):
            path.append(entry)
            tried[entry] = 1
        while len(path):
            block = path[len(path) - 1]
            left = graph.successors.size(block) - tried[block]
            if left < 0:
                done.append(path.pop())
                continue
            tried[block] += 1
            successor = graph.successors.item(block, left)  # last first, so "then" stays first
            if not tried[successor]:
                tried[successor] = 1
                path.append(successor)
        while len(done):
            order.append(done.pop())
