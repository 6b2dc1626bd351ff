"""Turns a branch that can only go one way into a jump, and a phi of one value into that value.

One pass in block order does both, so that an edge that dies can decide a later phi and its branch.
"""

from mir.analysis.cfg import FlowGraph
from mir.ir import opcodes as op
from mir.ir.code import Code
from mir.ir.context import IS_INTEGER, IS_UNDEFINED, IS_ZERO
from mir.ir.module import Module
from mir.ir.opcode import IS_PHI
from mir.ir.shapes import Shape
from mir.ir.types import LABEL
from mir.jit import Column, Table, column, hot_loop, zeros
from mir.rewrite.arrange import arrange
from mir.rewrite.renames import copy_renamed, renamed


def fold_branches(module: Module, graph: FlowGraph) -> set[str]:
    """Returns the functions in which a phi became a constant, which may decide more."""
    folder = _Folder(graph)
    _decide(folder)
    if folder.branches or folder.phis:
        module.code = folder.out
        _copy_folded(folder)
        if folder.is_in_doubt:
            arrange(module)
    return graph.function_names(folder.with_constants)


class _Folder(Table):
    graph: FlowGraph
    code: Code
    out: Code
    renames: Column  # of copies and of phis
    is_reached: Column  # by block
    only_target: Column  # by block: the label that its branch is known to take
    branches: int  # how many were folded
    phis: int
    with_constants: Column  # the blocks in which a phi became a constant
    is_in_doubt: int  # whether some block is now entered only from later ones, if at all
    jump_shape: int
    copy: int  # opcodes
    branch: int
    switch: int

    def __init__(self, graph: FlowGraph) -> None:
        self.graph, self.code, self.out = graph, graph.code, graph.code.successor()
        self.renames = zeros(self.code.registers)
        self.is_reached, self.only_target = zeros(graph.count()), zeros(graph.count())
        self.branches = self.phis = self.is_in_doubt = 0
        self.with_constants = column()
        self.jump_shape = self.code.shapes.id(Shape(op.G_BR, (), (LABEL,)))
        opcodes = (op.COPY, op.G_BRCOND, op.G_SWITCH)
        self.copy, self.branch, self.switch = map(self.code.shapes.opcodes.id, opcodes)

    def may_go(self, source: int, block: int) -> bool:
        """A source that comes later is taken to be reached until it is decided."""
        target = self.only_target[source]
        return self.is_reached[source] != 0 and (not target or target == self.graph.label(block))

    def first_source(self, block: int) -> int:
        predecessors = self.graph.predecessors
        for at in predecessors.span(block):
            if self.may_go(predecessors.items[at], block):
                return predecessors.items[at]
        return 0

    def fold_phi(self, phi: int, block: int) -> None:
        code, only = self.code, 0
        for at in code.incoming_span(phi):
            value = renamed(self.renames, code.values[at])
            if value != code.result(phi) and self.may_go(
                self.graph.block_of[code.values[at + 1]], block
            ):
                if only and value != only:
                    return
                only = value
        self.renames[code.result(phi)] = only
        self.phis += only != 0
        if only < 0:
            self.with_constants.append(block)

    def decide(self, branch: int) -> int:
        """The one label that a G_BRCOND or a G_SWITCH can go to, else 0."""
        code = self.code
        value, first = renamed(self.renames, code.operand(branch, 0)), code.operand(branch, 1)
        if code.constants.has(value, IS_UNDEFINED):
            return first
        if code.opcode(branch) == self.branch:
            if code.constants.has(value, IS_ZERO):
                return code.operand(branch, 2)
            is_decided = code.constants.has(value, IS_INTEGER)
            return first if is_decided or first == code.operand(branch, 2) else 0
        is_decided, agree = code.constants.has(value, IS_INTEGER), True
        for at in range(code.first[branch] + 2, code.first[branch + 1], 2):
            if code.values[at] == value:
                return code.values[at + 1]
            agree = agree and code.values[at + 1] == first
        return first if is_decided or agree else 0

    def copy_phi(self, phi: int, block: int) -> None:
        code = self.code
        self.out.add(code.result(phi))
        for at in code.incoming_span(phi):
            if self.may_go(self.graph.block_of[code.values[at + 1]], block):
                self.out.add(renamed(self.renames, code.values[at]))
                self.out.add(code.values[at + 1])
        self.out.finish(code.shape[phi], code.origin[phi])


@hot_loop
def _decide(folder: _Folder) -> None:
    graph, code = folder.graph, folder.code
    for block in range(1, graph.count()):
        folder.is_reached[block] = 1
    for block in range(1, graph.count()):
        if not graph.is_entry(block):
            source = folder.first_source(block)
            folder.is_in_doubt |= source >= block
            if not source:
                folder.is_reached[block] = 0
                continue
        for inst in graph.contents(block):
            opcode = code.opcode(inst)
            if code.has(inst, IS_PHI):
                folder.fold_phi(inst, block)
            elif opcode == folder.copy:
                source = renamed(folder.renames, code.operand(inst, 0))
                folder.renames[code.result(inst)] = source if source != code.result(inst) else 0
            elif opcode == folder.branch or opcode == folder.switch:
                folder.only_target[block] = folder.decide(inst)
                folder.branches += folder.only_target[block] != 0


@hot_loop
def _copy_folded(folder: _Folder) -> None:
    graph, code, out = folder.graph, folder.code, folder.out
    for block in range(1, graph.count()):
        if not folder.is_reached[block]:
            continue
        for inst in range(graph.start[block] - graph.is_entry(block), graph.end[block]):
            if len(code.result_span(inst)) and folder.renames[code.result(inst)]:
                continue
            if code.has(inst, IS_PHI):
                folder.copy_phi(inst, block)
            elif inst == graph.terminator(block) and folder.only_target[block]:
                out.add(folder.only_target[block])
                out.finish(folder.jump_shape, code.origin[inst])
            else:
                copy_renamed(code, inst, folder.renames, out)
