"""Joins blocks that always run one after the other, and branches past those that only jump.

A run is a chain of blocks that are joined. It is known by its first block.
"""

from mir.analysis.cfg import FlowGraph
from mir.ir.code import Code
from mir.ir.module import Module
from mir.ir.opcode import IS_PHI
from mir.jit import Column, Table, column, hot_loop, zeros


def remove_blocks(module: Module, graph: FlowGraph) -> set[str]:
    """Returns the functions in which a branch is left with only one place to go."""
    runs = _Runs(graph)
    if _find_runs(runs) + _find_detours(runs, zeros(graph.count())):
        module.code = graph.code.successor()
        _copy_runs(runs, module.code)
    return graph.function_names(runs.undecided)


class _Runs(Table):
    graph: FlowGraph
    code: Code
    run: Column  # by block
    following: Column  # by block: the next of its run
    jumps_to: Column  # by run: where it goes, if it does nothing else
    skip_to: Column  # by run: where branches to it go instead
    undecided: Column  # the blocks whose branches now go one way, but still test a condition

    def __init__(self, graph: FlowGraph) -> None:
        self.graph, self.code = graph, graph.code
        self.undecided = column()
        self.run, self.following, self.jumps_to, self.skip_to = (
            zeros(graph.count()) for _ in range(4)
        )

    def jump_target(self, block: int) -> int:
        """0 unless the block ends in a plain jump."""
        graph = self.graph
        is_jump = len(self.code.span(graph.terminator(block))) == 1
        return graph.successors.item(block, 0) if is_jump and graph.successors.size(block) else 0

    def has_phis(self, block: int) -> bool:
        return self.code.has(self.graph.start[block] + 1, IS_PHI)

    def source(self, run: int) -> int:
        """The run that a run's first predecessor is part of."""
        return self.run[self.graph.predecessors.item(run, 0)]

    def skip_before_phis(self, join: int, enters: Column) -> int:
        """A phi tells its values apart by block, so no block may come to it in two ways."""
        predecessors, count = self.graph.predecessors, 0
        for at in predecessors.span(join):
            enters[self.run[predecessors.items[at]]] = join
        for at in predecessors.span(join):
            run = self.run[predecessors.items[at]]
            is_detour = self.jumps_to[run] != 0 and predecessors.size(run) == 1
            if is_detour and enters[self.source(run)] != join:
                enters[self.source(run)] = self.skip_to[run] = join
                count += 1
        return count

    def copy_phi(self, phi: int, out: Code) -> None:
        code = self.code
        out.add(code.result(phi))
        for at in code.incoming_span(phi):
            run = self.run[self.graph.block_of[code.values[at + 1]]]
            out.add(code.values[at])
            out.add(self.graph.label(self.source(run) if self.skip_to[run] else run))
        out.finish(code.shape[phi], code.origin[phi])

    def copy_terminator(self, block: int, out: Code) -> None:
        inst = self.graph.terminator(block)
        first = labels = agreeing = 0
        for at in self.code.span(inst):
            value = self.code.values[at]
            target = self.graph.block_of[max(value, 0)]
            if target:
                value = self.graph.label(self.skip_to[target] or target)
                first = first or value
                labels, agreeing = labels + 1, agreeing + (value == first)
            out.add(value)
        if 1 < labels == agreeing:
            self.undecided.append(block)
        out.finish(self.code.shape[inst], self.code.origin[inst])


@hot_loop
def _find_runs(runs: _Runs) -> int:
    graph, count = runs.graph, 0
    for block in range(1, graph.count()):
        run, is_empty = block, len(graph.contents(block)) == 1 and not graph.is_entry(block)
        if graph.predecessors.size(block) == 1 and not runs.has_phis(block):
            before = graph.predecessors.item(block, 0)
            if runs.jump_target(before):
                runs.following[before], run = block, runs.run[before]
                is_empty = is_empty and runs.jumps_to[run] != 0
                count += 1
        runs.run[block] = run
        runs.jumps_to[run] = runs.jump_target(block) if is_empty else 0
    return count


@hot_loop
def _find_detours(runs: _Runs, enters: Column) -> int:
    count = 0
    for block in range(runs.graph.count() - 1, 0, -1):
        target = runs.jumps_to[block]
        if runs.has_phis(block):
            count += runs.skip_before_phis(block, enters)
        elif target and not runs.has_phis(target) and (target > block or not runs.jumps_to[target]):
            runs.skip_to[block] = runs.skip_to[target] or target
            count += 1
    return count


@hot_loop
def _copy_runs(runs: _Runs, out: Code) -> None:
    graph, code = runs.graph, runs.code
    for run in range(1, graph.count()):
        if runs.run[run] != run or runs.skip_to[run]:
            continue
        for inst in range(graph.start[run] - graph.is_entry(run), graph.start[run] + 1):
            code.copy_to(out, inst)
        block = run
        while block:
            for inst in range(graph.start[block] + 1, graph.terminator(block)):
                if code.has(inst, IS_PHI):
                    runs.copy_phi(inst, out)
                else:
                    code.copy_to(out, inst)
            if not runs.following[block]:
                runs.copy_terminator(block, out)
            block = runs.following[block]
