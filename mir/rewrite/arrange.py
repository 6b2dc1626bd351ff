"""Puts code in the order that all passes rely on.

Unreachable blocks go. Each block comes after its dominators, no branch leads to an entry block,
phis name each predecessor once, and an instruction after AT_ENTRY or AT_END_OF moves there. Code
that is already so keeps its order, so reading printed MIR changes nothing.
"""

from mir.analysis.cfg import FlowGraph
from mir.ir import opcodes as op
from mir.ir.code import Code
from mir.ir.module import Module
from mir.ir.opcode import ALLOCATES, IS_PHI, MOVES_NEXT, TERMINATOR
from mir.ir.shapes import Shape
from mir.ir.types import LABEL
from mir.jit import Column, Table, column, hot_loop, zeros
from mir.tables import Interner, Lists, get, put


class _Arranger(Table):
    graph: FlowGraph
    out: Code
    is_kept: Column  # by block
    at_start: Lists  # by block: the instructions that move there
    at_end: Lists
    last_phi: Column  # by block: the last phi that named it, and with which value
    last_value: Column
    expressions: Interner  # of the instructions that move
    expression: Column  # by register
    jump: int  # the shape of G_BR

    def __init__(self, graph: FlowGraph) -> None:
        self.graph, self.out = graph, graph.code.successor()
        self.is_kept, self.last_phi, self.last_value = (zeros(graph.count()) for _ in range(3))
        self.at_start, self.at_end = Lists(), Lists()
        self.expressions, self.expression = Interner(), column()
        self.jump = graph.code.shapes.id(Shape(op.G_BR, (), (LABEL,)))

    def identity(self, value: int) -> int:
        """A phi spells a constant expression anew for each edge, so equal ones count as one."""
        number = get(self.expression, value) if value > 0 else 0
        return self.graph.code.registers + number if number else value

    def number_expression(self, inst: int) -> None:
        code = self.graph.code
        if len(code.result_span(inst)) == 1 and not code.has(inst, ALLOCATES):
            self.expressions.add(code.shape[inst])
            for at in code.operand_span(inst):
                self.expressions.add(self.identity(code.values[at]))
            put(self.expression, code.result(inst), self.expressions.intern())

    def is_redundant(self, phi: int, at: int) -> bool:
        """Whether a phi's pair repeats an earlier one, as after a switch with shared cases."""
        values = self.graph.code.values
        source = self.graph.block_of[values[at + 1]]
        value = self.identity(values[at])
        repeats = self.last_phi[source] == phi and self.last_value[source] == value
        self.last_phi[source], self.last_value[source] = phi, value
        return repeats

    def copy_phi(self, phi: int) -> None:
        code = self.graph.code
        self.out.add(code.result(phi))
        for at in code.incoming_span(phi):
            source = self.graph.block_of[code.values[at + 1]]
            if self.is_kept[source] and not self.is_redundant(-phi, at):
                self.out.add(code.values[at])
                self.out.add(code.values[at + 1])
        self.out.finish(code.shape[phi], code.origin[phi])

    def copy_moved(self, moved: Lists, block: int) -> None:
        for at in moved.span(block):
            self.graph.code.copy_to(self.out, moved.items[at])

    def copy_head(self, block: int) -> None:
        graph, code, out = self.graph, self.graph.code, self.out
        label = graph.start[block]
        if graph.is_entry(block):
            code.copy_to(out, label - 1)
            if graph.predecessors.size(block):
                out.add(out.new_registers(1))
                out.finish(code.shape[label], code.origin[label])
                self.copy_moved(self.at_start, block)
                out.add(graph.label(block))
                out.finish(self.jump, code.origin[label])
        code.copy_to(out, label)
        if not graph.predecessors.size(block):
            self.copy_moved(self.at_start, block)


def arrange(module: Module) -> FlowGraph:
    """Returns the graph of the arranged code."""
    graph = FlowGraph(module.code)
    arranger = _Arranger(graph)
    in_order = is_in_order(graph)
    if in_order and not _has_work(arranger):
        return graph
    order = column(range(1, graph.count())) if in_order else graph.reverse_postorder()
    _find_moved(arranger, order, column(), column(), column(), column())
    _copy_blocks(arranger, order)
    module.code = arranger.out
    return FlowGraph(module.code)


@hot_loop
def is_in_order(graph: FlowGraph) -> bool:
    """If each block has an earlier predecessor, a path of earlier blocks leads to it."""
    for block in range(1, graph.count()):
        if graph.is_entry(block):
            if graph.predecessors.size(block):
                return False
        elif not graph.predecessors.size(block) or graph.predecessors.item(block, 0) >= block:
            return False
    return True


@hot_loop
def _has_work(arranger: _Arranger) -> bool:
    code = arranger.graph.code
    for inst in range(code.length()):
        if code.has(inst, MOVES_NEXT):
            return True
        if code.has(inst, IS_PHI):
            for at in code.incoming_span(inst):
                if arranger.is_redundant(inst, at):
                    return True
    return False


@hot_loop
def _find_moved(
    arranger: _Arranger,
    order: Column,
    entries: Column,
    early: Column,
    exits: Column,
    late: Column,
) -> None:
    graph, code = arranger.graph, arranger.graph.code
    for block in order:
        arranger.is_kept[block] = 1
        for inst in graph.contents(block):
            if not code.has(inst, MOVES_NEXT):
                continue
            if len(code.span(inst)):
                exits.append(graph.block_of[code.operand(inst, 0)])
                late.append(inst + 1)
            else:
                entries.append(graph.entry[block])
                early.append(inst + 1)
                arranger.number_expression(inst + 1)
    arranger.at_start.group(entries, early, graph.count())
    arranger.at_end.group(exits, late, graph.count())


@hot_loop
def _copy_blocks(arranger: _Arranger, order: Column) -> None:
    graph, code = arranger.graph, arranger.graph.code
    for block in order:
        arranger.copy_head(block)
        for inst in graph.contents(block):
            if code.has(inst, MOVES_NEXT) or code.has(inst - 1, MOVES_NEXT):
                continue
            if code.has(inst, TERMINATOR):
                arranger.copy_moved(arranger.at_end, block)
            if code.has(inst, IS_PHI):
                arranger.copy_phi(inst)
            else:
                code.copy_to(arranger.out, inst)
