"""What the page shows of the selected code's registers: banks, divergence and live ranges."""

import heapq
from collections.abc import Iterator
from typing import Any

from mir.analysis.cfg import FlowGraph
from mir.analysis.uniformity import Uniformity
from mir.explain.spelling import Speller
from mir.explain.trace import Trace, family
from mir.ir.opcode import IS_PHI
from mir.ir.types import Type


def registers(trace: Trace, speller: Speller) -> dict[str, Any] | None:
    if trace.module.stage != "select":
        return None
    index = trace.last_step_of("select")
    graph = FlowGraph(trace.steps[index].module().code)
    code, types, banks = graph.code, trace.module.context.types, {}
    for inst in range(code.length()):
        for at in code.result_span(inst):
            if (type := types[code.type_at(inst, at)]).bank:
                banks[code.values[at]] = "pointer" if isinstance(type.bank, Type) else type.bank
    spans = {register: each for register, each in live_ranges(graph).items() if register in banks}
    lanes = _lanes(spans, banks)
    ranges = [(speller.register(r), banks[r], lanes[r], each) for r, each in spans.items()]
    return {"step": index, "ranges": ranges, "divergent": _divergent(trace)}


def _divergent(trace: Trace) -> list[int]:
    """The nodes that differ between work-items in legal code, and what is made of them."""
    step = trace.steps[trace.last_step_of("legalize")]
    if step.run.stage == "select":
        return []
    uniformity = Uniformity(step.module())
    found = [row.node for inst, row in enumerate(step.rows) if uniformity.diverges[inst]]
    return sorted(node.number for node in family(found, "children"))


def live_ranges(graph: FlowGraph) -> dict[int, list[tuple[int, int]]]:
    """By register: the stretches of instructions over which some path still needs its value."""
    code = graph.code
    defined_at = {code.values[at]: i for i in range(code.length()) for at in code.result_span(i)}
    reach: dict[int, dict[int, int]] = {register: {} for register in defined_at}
    for register, block, inst in _uses(graph):
        last, pending = reach[register], [(block, inst)]  # by block: how far it is live
        while pending:
            block, inst = pending.pop()
            is_new, last[block] = block not in last, max(last.get(block, 0), inst)
            if is_new and defined_at[register] < graph.start[block]:
                pending += ((each, graph.terminator(each)) for each in graph.predecessors[block])
    ranges: dict[int, list[tuple[int, int]]] = {}
    for register, last in reach.items():
        spans = [(defined_at[register], defined_at[register])]
        for block in sorted(last):
            start = max(graph.start[block], defined_at[register])
            if start <= spans[-1][1] + 1:
                start = spans.pop()[0]
            spans.append((start, last[block]))
        ranges[register] = spans
    return ranges


def _uses(graph: FlowGraph) -> Iterator[tuple[int, int, int]]:
    """A register, a block and an instruction. A phi reads at the end of the block it names."""
    code, labels = graph.code, set(map(graph.label, range(1, graph.count())))
    for block in range(1, graph.count()):
        for inst in graph.contents(block):
            for at in code.operand_span(inst):
                if (value := code.values[at]) < 0 or value in labels:
                    continue
                if code.has(inst, IS_PHI):
                    source = graph.block_of[code.values[at + 1]]
                    yield value, source, graph.terminator(source)
                else:
                    yield value, block, inst


def _lanes(spans: dict[int, list[tuple[int, int]]], banks: dict[int, str]) -> dict[int, int]:
    """Where each range is drawn: the first lane of its bank that is free, as in a linear scan."""
    lanes: dict[int, int] = {}
    for bank in set(banks.values()):
        free: list[int] = []
        busy: list[tuple[int, int]] = []
        for register in (each for each in spans if banks[each] == bank):
            while busy and busy[0][0] < spans[register][0][0]:
                heapq.heappush(free, heapq.heappop(busy)[1])
            lanes[register] = heapq.heappop(free) if free else len(busy)
            heapq.heappush(busy, (spans[register][-1][1], lanes[register]))
    return lanes
