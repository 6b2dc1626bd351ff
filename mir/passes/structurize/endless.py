"""Gives each loop that never ends an exit that is never taken, since DXIL wants one."""

from mir.analysis.loops import Loops
from mir.ir.code import Code
from mir.jit import Column, hot_loop, zeros
from mir.passes.structurize.flow import Flow
from mir.passes.structurize.skeleton import FOREVER, UNREACHABLE, Skeleton
from mir.passes.structurize.writing import write


def give_loops_exits(flow: Flow) -> Code:
    graph = flow.graph
    is_endless = zeros(graph.count())
    _find_endless(flow, Loops(graph, flow.tree), zeros(graph.count()), is_endless)
    if 1 not in is_endless:
        return graph.code
    skeleton = Skeleton(graph)
    _add_exits(flow, is_endless, skeleton)
    return write(skeleton)


@hot_loop
def _find_endless(flow: Flow, loops: Loops, outermost: Column, is_endless: Column) -> None:
    """Only an outermost loop can be endless: an inner one leads back to the outer header."""
    successors = flow.graph.successors
    for block in flow.order:
        around = loops.around[block]
        outermost[block] = outermost[around] if around else loops.innermost(block)
        is_endless[block] = outermost[block] == block
    for block in flow.order:
        for at in successors.span(block):
            if outermost[successors.items[at]] != outermost[block]:
                is_endless[outermost[block]] = 0


@hot_loop
def _add_exits(flow: Flow, is_endless: Column, skeleton: Skeleton) -> None:
    successors = flow.graph.successors
    skeleton.mirror_blocks()
    for block in range(1, flow.graph.count()):
        skeleton.start(block)
        for at in successors.span(block):
            target = successors.items[at]
            if is_endless[target] and flow.is_back_edge(block, target):
                latch, beyond = skeleton.detour(target, block, target), skeleton.new_node()
                skeleton.ending[latch], skeleton.ending[beyond] = FOREVER, UNREACHABLE
                skeleton.add_edge(latch, beyond, 0, 0)
                skeleton.layout.append(beyond)
                is_endless[target] = 0
            else:
                skeleton.connect(target, block, target)
