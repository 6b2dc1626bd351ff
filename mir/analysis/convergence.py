"""Finds the blocks in which it matters which work-items run together."""

from mir.analysis.cfg import FlowGraph
from mir.ir.opcode import CONVERGENT, IS_CALL
from mir.jit import Column, column, hot_loop, zeros
from mir.tables import Lists


def convergent_blocks(graph: FlowGraph) -> Column:
    """By block: whether it has a barrier or a wave operation, or calls a function that has.

    Other modules' functions do not count, since no structured target can call them.
    """
    pending, callers, found = column(), Lists(), zeros(graph.count())
    _scan_blocks(graph, zeros(len(graph.code.constants)), column(), column(), callers, pending)
    _spread_to_callers(graph, callers, pending, zeros(graph.count()), found)
    return found


@hot_loop
def _scan_blocks(
    graph: FlowGraph, entry_of: Column, called: Column, calling: Column, callers: Lists, own: Column
) -> None:
    """Lists the blocks with convergent instructions of their `own`, and each entry's `callers`."""
    code = graph.code
    for block in range(1, graph.count()):
        if graph.is_entry(block):
            entry_of[-code.operand(graph.start[block] - 1, 0)] = block
    for block in range(1, graph.count()):
        for inst in graph.contents(block):
            if code.has(inst, IS_CALL):
                called.append(entry_of[-code.operand(inst, 0)])
                calling.append(block)
            elif code.has(inst, CONVERGENT):
                own.append(block)
    callers.group(called, calling, graph.count())


@hot_loop
def _spread_to_callers(
    graph: FlowGraph, callers: Lists, pending: Column, is_spread: Column, found: Column
) -> None:
    while len(pending):
        block = pending.pop()
        found[block], entry = 1, graph.entry[block]
        if not is_spread[entry]:
            is_spread[entry] = 1
            for at in callers.span(entry):
                pending.append(callers.items[at])
