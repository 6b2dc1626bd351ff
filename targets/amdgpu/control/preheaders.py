"""Gives each loop a block of its own to enter it from, in which code runs once before the loop.

The new block takes the header's label, so the edges from outside need no change.
"""

from mir.analysis.cfg import FlowGraph
from mir.ir import opcodes as op
from mir.ir.code import Code
from mir.ir.module import Module
from mir.ir.opcode import IS_PHI, TERMINATOR
from mir.ir.shapes import Shape
from mir.ir.types import LABEL
from mir.jit import Column, Table, column, hot_loop, truncate, zeros


class _Splitter(Table):
    graph: FlowGraph
    code: Code
    out: Code
    inner_label: Column  # by block: a header's new label
    entering: Column  # for each phi of the current header: its value from outside
    jump: int  # the shape of G_BR

    def __init__(self, code: Code) -> None:
        self.graph, self.code, self.out = FlowGraph(code), code, code.successor()
        self.inner_label, self.entering = zeros(self.graph.count()), column()
        self.jump = code.shapes.id(Shape(op.G_BR, (), (LABEL,)))

    def add_incoming(self, at: int) -> None:
        label = self.code.values[at + 1]
        self.out.add(self.code.values[at])
        self.out.add(self.inner_label[self.graph.block_of[label]] or label)

    def copy_phi(self, phi: int, result: int, first: int, end: int) -> None:
        """Add the result, and the values that come from a range of blocks."""
        self.out.add(result)
        for at in self.code.incoming_span(phi):
            if first <= self.graph.block_of[self.code.values[at + 1]] < end:
                self.add_incoming(at)

    def value_from_outside(self, phi: int, header: int) -> int:
        code = self.code
        if self.graph.predecessors.size(header) > 2:
            result = self.out.new_registers(1)
            self.copy_phi(phi, result, 0, header)
            self.out.finish(code.shape[phi], code.origin[phi])
            return result
        is_second = self.graph.block_of[code.operand(phi, 1)] >= header
        return code.operand(phi, 2 * is_second)

    def split(self, header: int) -> None:
        code, out, start = self.code, self.out, self.graph.start[header]
        truncate(self.entering, 0)
        while code.has(start + 1 + len(self.entering), IS_PHI):
            self.entering.append(self.value_from_outside(start + 1 + len(self.entering), header))
        self.inner_label[header] = out.new_registers(1)
        out.add(self.inner_label[header])
        out.finish(self.jump, code.origin[start])
        out.add(self.inner_label[header])
        out.finish(code.shape[start], code.origin[start])

    def copy(self, inst: int, block: int) -> None:
        code, out, graph = self.code, self.out, self.graph
        if code.has(inst, IS_PHI) and self.inner_label[block]:
            self.copy_phi(inst, code.result(inst), block, graph.count())
            out.add(self.entering[inst - graph.start[block] - 1])
            out.add(graph.label(block))
        elif code.has(inst, IS_PHI):
            self.copy_phi(inst, code.result(inst), 0, block)
        else:
            for at in code.span(inst):
                target = graph.block_of[max(code.values[at], 0)] * code.has(inst, TERMINATOR)
                out.add(self.inner_label[target] or code.values[at])
        out.finish(code.shape[inst], code.origin[inst])


def add_preheaders(module: Module) -> None:
    """Needs structured code, in which a header has one back edge."""
    if any(shape.opcode is op.G_LOOP_MERGE for shape in module.code.used_shapes()):
        splitter = _Splitter(module.code)
        _split_headers(splitter)
        module.code = splitter.out


@hot_loop
def _split_headers(splitter: _Splitter) -> None:
    graph, code = splitter.graph, splitter.code
    for block in range(1, graph.count()):
        if graph.is_entry(block):
            code.copy_to(splitter.out, graph.start[block] - 1)
        code.copy_to(splitter.out, graph.start[block])
        count = graph.predecessors.size(block)
        if count and graph.predecessors.item(block, count - 1) >= block:
            splitter.split(block)
        for inst in graph.contents(block):
            splitter.copy(inst, block)
