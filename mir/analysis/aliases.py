"""Whether some memory may change between one instruction and others that it dominates."""

from typing import NamedTuple

from mir.analysis.cfg import FlowGraph
from mir.analysis.pointers import ESCAPES, UNKNOWN, Pointers
from mir.analysis.roles import Roles
from mir.ir import opcodes as op
from mir.ir.code import Code
from mir.ir.context import IS_SYMBOL
from mir.ir.module import Function, Parameter
from mir.ir.opcode import IS_LABEL
from mir.jit import Column, Table, hot_loop, truncate, zeros

MOST_STEPS = 1 << 24  # for all searches of one module, so that they cannot take quadratic time
GAVE_UP = -1

# What a root is. Those from GLOBAL on are objects that no other root of theirs overlaps.
ANYTHING, PARAMETER, GLOBAL, RESTRICTED, OWN, HIDDEN = range(6)


class Place(NamedTuple):
    """Some bytes of memory."""

    root: int
    regions: int
    anchor: int = 0  # 0 if they may be anywhere in the root's object
    offset: int = 0
    length: int = 0


def is_own_copy(parameter: Parameter) -> bool:
    return parameter.byval is not None and "byref" not in parameter.attributes


class Aliases(Table):
    code: Code
    roles: Roles
    pointers: Pointers
    graph: FlowGraph
    parameter_kind: Column  # by register
    seen: Column  # by instruction: the last search that met it
    search: int
    steps_left: int
    barrier: int  # its opcode
    root: int  # the place that is being asked about
    regions: int
    anchor: int
    offset: int
    length: int

    def __init__(self, pointers: Pointers, graph: FlowGraph) -> None:
        self.code, self.roles, self.pointers = pointers.code, pointers.roles, pointers
        self.graph, self.search, self.steps_left = graph, 0, MOST_STEPS
        self.parameter_kind, self.seen = zeros(self.code.registers), zeros(self.code.length())
        self.barrier = self.code.shapes.opcodes.id(op.G_BARRIER)

    def declare(self, function: Function, registers: Column) -> None:
        """Say what a function's parameters are, before asking about its code."""
        for parameter, register in zip(function.parameters, registers, strict=True):
            kind = RESTRICTED if "noalias" in parameter.attributes else PARAMETER
            self.parameter_kind[register] = OWN if is_own_copy(parameter) else kind

    def find_writer(self, place: Place, first: int, lasts: Column) -> int:
        """An instruction after `first`, up to one of `lasts`, that may change the place.

        Gives 0 if there is none, or GAVE_UP. It empties `lasts`.
        """
        self.root, self.regions, self.anchor, self.offset, self.length = place
        self.search += 1
        return _search_backward(self, first, lasts)

    def kind(self, root: int) -> int:
        if root < 0:
            return GLOBAL if self.code.constants.has(root, IS_SYMBOL) else ANYTHING
        object = self.pointers.object[root]
        if object:
            return OWN if self.pointers.facts[object] & ESCAPES else HIDDEN
        return self.parameter_kind[root]

    def may_overlap(self, inst: int, pointer: int) -> bool:
        pointers = self.pointers
        if pointers.root_of(pointer) == self.root:
            if pointers.anchor_of(pointer) != self.anchor or not pointers.destination(inst):
                return True
            start, length = pointers.offset_of(pointer), pointers.length(inst)
            is_before = length != UNKNOWN and start + length <= self.offset
            return not is_before and start < self.offset + self.length
        x, y = self.kind(self.root), self.kind(pointers.root_of(pointer))
        vaguer, clearer = min(x, y), max(x, y)
        if vaguer == ANYTHING:
            return clearer != HIDDEN
        return vaguer == PARAMETER and clearer <= GLOBAL

    def may_write(self, inst: int) -> bool:
        shape = self.code.shape[inst]
        if not self.roles.writes[shape] & self.regions:
            return False
        if self.roles.target[shape]:
            return self.may_overlap(inst, self.code.operand(inst, self.roles.target[shape] - 1))
        return self.kind(self.root) < (OWN if self.code.opcode(inst) == self.barrier else HIDDEN)


@hot_loop
def _search_backward(aliases: Aliases, first: int, pending: Column) -> int:
    code, graph = aliases.code, aliases.graph
    while len(pending):
        inst = pending.pop()
        while inst != first and aliases.seen[inst] != aliases.search:
            aliases.seen[inst] = aliases.search
            aliases.steps_left -= 1
            if aliases.steps_left < 0 or aliases.may_write(inst):
                truncate(pending, 0)
                return GAVE_UP if aliases.steps_left < 0 else inst
            if code.has(inst, IS_LABEL):
                for at in graph.predecessors.span(graph.block_of[code.result(inst)]):
                    pending.append(graph.terminator(graph.predecessors.items[at]))
            else:
                inst -= 1
    return 0
