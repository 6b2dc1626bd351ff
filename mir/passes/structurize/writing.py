"""Writes a skeleton out as code: each node's label, phis, instructions, marker and terminator."""

from mir.analysis.cfg import FlowGraph
from mir.ir.code import Code
from mir.ir.opcode import IS_MARKER, IS_PHI, TERMINATOR
from mir.jit import Column, Table, hot_loop, zeros
from mir.passes.structurize.carry import Carriers
from mir.passes.structurize.skeleton import DISPATCH, ONCE, ORIGINAL, TEST, UNREACHABLE, Skeleton
from mir.passes.structurize.vocabulary import Vocabulary
from mir.tables import Lists, places_by_key, put


class _Writer(Table):
    skeleton: Skeleton
    graph: FlowGraph
    out: Code
    words: Vocabulary
    carriers: Carriers
    outgoing: Lists  # by node: the edges
    label: Column  # by node
    new_label: Column  # by block: where the terminator being written goes instead
    first_case: Column  # by block: where the switch being written first names it
    next_case: Column  # by place in that switch: where it next names the same block
    origin: int  # new instructions belong to the line of the last old one

    def __init__(self, skeleton: Skeleton) -> None:
        self.skeleton, self.graph = skeleton, skeleton.graph
        self.out, self.words = self.graph.code.successor(), Vocabulary(self.graph.code)
        self.carriers = Carriers(skeleton, self.out, self.words)
        self.label, self.origin = zeros(len(skeleton.body)), 0
        self.outgoing = places_by_key(skeleton.tail, len(skeleton.body))
        self.new_label, self.first_case = zeros(self.graph.count()), zeros(self.graph.count())
        self.next_case = zeros(1)

    def finish(self, shape: int) -> None:
        self.out.finish(shape, self.origin)

    def add_successor(self, node: int, index: int) -> None:
        self.out.add(self.label[self.skeleton.head[self.outgoing.item(node, index)]])

    def copy(self, inst: int) -> None:
        code = self.graph.code
        for at in code.span(inst):
            self.out.add(self.carriers.resolve(code.values[at]))
        self.out.finish(code.shape[inst], code.origin[inst])

    def write_label(self, node: int) -> None:
        block = self.skeleton.phis_of[node]
        if block:
            self.origin = self.graph.code.origin[self.graph.start[block]]
            if self.graph.is_entry(block):
                self.copy(self.graph.start[block] - 1)
        self.out.add(self.label[node])
        self.finish(self.words.label)

    def write_phi(self, node: int, phi: int) -> None:
        carriers = self.carriers
        if carriers.resolve(carriers.register[phi]) != carriers.register[phi]:
            return
        self.out.add(carriers.register[phi])
        for index in range(carriers.incoming.size(node)):
            self.out.add(carriers.resolve(carriers.operands.item(phi, index)))
            self.out.add(self.label[self.skeleton.tail[carriers.incoming.item(node, index)]])
        self.out.finish(self.words.phi(carriers.type_of(carriers.slot[phi])), carriers.origin[phi])

    def write_body(self, block: int) -> None:
        code = self.graph.code
        for inst in self.graph.contents(block):
            if not code.has(inst, IS_PHI | IS_MARKER | TERMINATOR):
                self.copy(inst)
        self.origin = code.origin[self.graph.terminator(block)]

    def write_marker(self, node: int) -> None:
        merge, latch = self.skeleton.merge[node], self.skeleton.latch[node]
        if merge:
            self.out.add(self.label[merge])
            if latch:
                self.out.add(self.label[latch])
            self.finish(self.words.loop_merge if latch else self.words.selection_merge)

    def write_cases(self, node: int, switch: int) -> None:
        """List the cases in the order of the node's edges."""
        code = self.graph.code
        start = code.first[switch]
        for at in range(code.first[switch + 1] - 2, start, -2):
            target = self.graph.block_of[code.values[at + 1]]
            put(self.next_case, at - start, self.first_case[target])
            self.first_case[target] = at
        for edge in self.outgoing.span(node):
            target = self.skeleton.target[self.outgoing.items[edge]]
            while self.first_case[target]:
                self.out.add(code.values[self.first_case[target]])
                self.out.add(self.new_label[target])
                self.first_case[target] = self.next_case[self.first_case[target] - start]

    def write_original(self, node: int, block: int) -> None:
        code, inst = self.graph.code, self.graph.terminator(block)
        if not self.outgoing.size(node):
            self.copy(inst)
            return
        for at in self.outgoing.span(node):
            edge = self.outgoing.items[at]
            self.new_label[self.skeleton.target[edge]] = self.label[self.skeleton.head[edge]]
        self.out.add(self.carriers.resolve(code.operand(inst, 0)))
        self.out.add(self.new_label[self.graph.block_of[code.operand(inst, 1)]])
        if code.shapes.group[code.shape[inst]]:
            self.write_cases(node, inst)
        else:
            self.out.add(self.new_label[self.graph.block_of[code.operand(inst, 2)]])
        self.finish(code.shape[inst])

    def write_once(self, node: int) -> None:
        for _ in range(2):
            self.out.add(self.words.number(0))
            self.add_successor(node, 0)
        self.finish(self.words.switch)

    def write_dispatch(self, node: int) -> None:
        self.out.add(self.carriers.selector(node))
        self.add_successor(node, 0)
        for index in range(1, self.outgoing.size(node)):
            target = self.skeleton.target[self.outgoing.item(node, index)]
            self.out.add(self.carriers.selector_value(target))
            self.add_successor(node, index)
        self.finish(self.words.switch)

    def write_test(self, node: int) -> int:
        result = self.out.new_registers(1)
        self.out.add(result)
        self.out.add(self.carriers.selector(node))
        self.out.add(self.carriers.selector_value(self.skeleton.subject[node]))
        self.finish(self.words.equals)
        return result

    def write_ending(self, node: int) -> None:
        ending = self.skeleton.ending[node]
        if ending == ONCE:
            self.write_once(node)
        elif ending == DISPATCH:
            self.write_dispatch(node)
        elif self.outgoing.size(node) == 1:
            self.add_successor(node, 0)
            self.finish(self.words.jump)
        elif ending == ORIGINAL:
            self.write_original(node, self.skeleton.subject[node])
        elif ending == UNREACHABLE:
            self.finish(self.words.unreachable)
        else:
            self.out.add(self.write_test(node) if ending == TEST else self.words.true)
            self.add_successor(node, 0)
            self.add_successor(node, 1)
            self.finish(self.words.branch)


def write(skeleton: Skeleton) -> Code:
    writer = _Writer(skeleton)
    _write_nodes(writer)
    return writer.out


@hot_loop
def _write_nodes(writer: _Writer) -> None:
    skeleton, phis = writer.skeleton, writer.carriers.phis
    for node in skeleton.layout:
        block = skeleton.phis_of[node]
        writer.label[node] = writer.graph.label(block) if block else writer.out.new_registers(1)
    for node in skeleton.layout:
        writer.write_label(node)
        for at in phis.span(node):
            writer.write_phi(node, phis.items[at])
        if skeleton.body[node]:
            writer.write_body(skeleton.body[node])
        writer.write_marker(node)
        writer.write_ending(node)
