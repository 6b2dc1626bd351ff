"""Writes the instructions that park lanes at a meeting, and wake them when the wave gets there.

Each meeting has a scalar register for its waiting lanes. So has each of its boolean phis, since
the lanes bring their bits at different times. Uniform branches stay generic, for the selector.
"""

from mir.ir import opcodes as op
from mir.ir.code import Code
from mir.ir.context import IS_ALL_ONES, IS_UNDEFINED, IS_ZERO
from mir.ir.module import Module
from mir.ir.opcode import IS_MARKER, IS_PHI
from mir.ir.shapes import Shape
from mir.ir.types import LABEL, Type, s1
from mir.ir.values import Constant
from mir.jit import Column, Table, column, hot_loop, zeros
from mir.tables import Lists
from targets.amdgpu.control.meetings import (
    ALL_MEET,
    ENDING,
    NARROWED,
    SOME_MEET,
    SPLIT_OFF,
    Meetings,
)
from targets.amdgpu.opcodes import MASK
from targets.amdgpu.select.builder import EXEC, machine_shape

_M = s1.on(MASK)


def _form(name: str, results: int, *operands: Type | str) -> Shape:
    return machine_shape(name, (_M,) * results, operands)


# What this pass writes. A form with a condition is followed by the one for its negation.
_FORMS = (
    _form("s_mov_b32", 1, _M),
    _form("s_mov_b32", 1, EXEC),
    _form("s_and_b32", 1, EXEC, _M),
    _form("s_and_not1_b32", 1, EXEC, _M),
    _form("s_or_b32", 0, _M, _M, _M),
    _form("s_or_b32", 0, _M, _M, EXEC),
    _form("s_and_not1_b32", 0, _M, _M, EXEC),
    _form("WAKE", 0, "s_mov_b32", _M),
    _form("WAKE", 0, "s_and_b32", _M),
    _form("WAKE", 0, "s_and_not1_b32", _M),
    _form("LOOP_LANES", 0, "s_and_b32", _M, LABEL, LABEL),
    _form("WAVE_TO", 0, LABEL),
    _form("SKIP_TO", 0),
    _form("SKIP_TO", 0, LABEL),
    *(_form("LANES_TO", 0, *[LABEL] * count) for count in range(3)),
)
COPY, SAVE_ACTIVE, ACTIVE_WHERE, _, ADD, ADD_ACTIVE, DROP_ACTIVE, WAKE, WAKE_WHERE = range(9)
LOOP_LANES, WAVE_TO, END_IF_EMPTY, SKIP_TO, LANES_TO = range(10, 15)


class _Writer(Table):
    meetings: Meetings
    code: Code
    out: Code
    forms: Column  # their shapes
    jump: int  # the shape of G_BR
    no_lanes: int  # the constant
    origin: int
    waiting: Column  # by meeting: the register with its lanes
    collected: Column  # by boolean phi's result: the register that collects its bits
    hosted: Lists  # by block: the meetings whose home it is
    supplied: Lists  # by block: the places in boolean phis that it supplies
    phi_at: Column  # by place
    detours: Column  # by block, two each: the label of the block that parks the lanes of an edge

    def __init__(self, module: Module) -> None:
        self.meetings, self.code, self.out = Meetings(module), module.code, module.code.successor()
        shapes, count = self.code.shapes, self.meetings.graph.count()
        self.forms, self.jump = (
            column(map(shapes.id, _FORMS)),
            shapes.id(Shape(op.G_BR, (), (LABEL,))),
        )
        self.no_lanes, self.origin = self.code.constants.operand(Constant(s1, 0)), 0
        self.waiting, self.detours = zeros(count), zeros(2 * count)
        self.collected, self.phi_at = zeros(self.code.registers), zeros(len(self.code.values))
        self.hosted, self.supplied = Lists(), Lists()

    def emit(self, form: int, first: int, second: int, third: int) -> None:
        """The values are its results and operands, and 0 for those that it lacks."""
        if first:
            self.out.add(first)
        if second:
            self.out.add(second)
        if third:
            self.out.add(third)
        self.out.finish(self.forms[form], self.origin)

    def label(self, block: int) -> int:
        return self.meetings.graph.label(block)

    def condition(self, block: int) -> int:
        return self.code.operand(self.meetings.graph.terminator(block), 0)

    def side(self, source: int, target: int) -> int:
        """0 for the edge that a true condition takes, and 1 for the other."""
        return 0 if self.meetings.graph.successors.item(source, 0) == target else 1

    def is_collected(self, phi: int, block: int) -> bool:
        is_mask = self.code.type_at(phi, self.code.first[phi]) == self.meetings.mask
        return is_mask and self.meetings.is_meeting(block)

    # A block's start

    def copy_phi(self, phi: int, block: int) -> None:
        code, graph = self.code, self.meetings.graph
        self.out.add(code.result(phi))
        for at in code.incoming_span(phi):
            source = graph.block_of[code.values[at + 1]]
            self.out.add(code.values[at])
            self.out.add(self.detours[2 * source + self.side(source, block)] or code.values[at + 1])
        self.out.finish(code.shape[phi], code.origin[phi])

    def wake(self, block: int) -> None:
        kind, later = self.meetings.kind[block], self.meetings.skips_to[block]
        if kind == NARROWED:
            self.emit(WAKE_WHERE + self.side(block - 1, block), self.condition(block - 1), 0, 0)
        else:
            self.emit(WAKE, self.waiting[block], 0, 0)
        if kind != ALL_MEET:
            self.emit(SKIP_TO if later else END_IF_EMPTY, self.label(later) if later else 0, 0, 0)

    def write_start(self, block: int) -> int:
        """Returns the first instruction after the phis."""
        code, first = self.code, self.meetings.graph.start[block] + 1
        code.copy_to(self.out, first - 1)
        body, self.origin = first, code.origin[first]
        while code.has(body, IS_PHI):
            if not self.is_collected(body, block):
                self.copy_phi(body, block)
            body += 1
        if self.meetings.kind[block] and self.meetings.kind[block] != ENDING:
            self.wake(block)
        for phi in range(first, body):
            if self.is_collected(phi, block):
                self.emit(COPY, code.result(phi), self.collected[code.result(phi)], 0)
        return body

    # A block's end

    def open_meeting(self, block: int, meeting: int) -> None:
        code, kind, lanes = self.code, self.meetings.kind[meeting], self.out.new_registers(1)
        self.waiting[meeting] = lanes
        if kind == ALL_MEET:
            self.emit(SAVE_ACTIVE, lanes, 0, 0)
        elif kind == SOME_MEET:
            self.emit(COPY, lanes, self.no_lanes, 0)
        elif kind == SPLIT_OFF:
            self.emit(ACTIVE_WHERE + self.side(block, meeting), lanes, self.condition(block), 0)
        phi = self.meetings.graph.start[meeting] + 1
        while code.has(phi, IS_PHI):
            if self.is_collected(phi, meeting):
                self.collected[code.result(phi)] = self.out.new_registers(1)
                self.emit(COPY, self.collected[code.result(phi)], self.no_lanes, 0)
            phi += 1

    def add_where(self, lanes: int, condition: int, side: int) -> None:
        chosen = self.out.new_registers(1)
        self.emit(ACTIVE_WHERE + side, chosen, condition, 0)
        self.emit(ADD, lanes, lanes, chosen)

    def supply(self, at: int) -> None:
        """Replace the active lanes' bits of a boolean phi."""
        bits, value = self.collected[self.code.result(self.phi_at[at])], self.code.values[at]
        constants = self.code.constants
        if constants.has(value, IS_ALL_ONES):
            self.emit(ADD_ACTIVE, bits, bits, 0)
        elif not constants.has(value, IS_UNDEFINED):
            self.emit(DROP_ACTIVE, bits, bits, 0)
            if not constants.has(value, IS_ZERO):
                self.add_where(bits, value, 0)

    def leave(self, block: int, target: int) -> None:
        """All active lanes go to one block, or return if that is 0."""
        following = self.meetings.goes_on_to[block]
        if self.meetings.kind[target] == SOME_MEET:
            self.emit(ADD_ACTIVE, self.waiting[target], self.waiting[target], 0)
        if target and (
            target <= block or not self.meetings.is_meeting(target) or target == following
        ):
            self.out.add(self.label(target))
            self.out.finish(self.jump, self.origin)
        else:
            self.emit(WAVE_TO, self.label(following), 0, 0)
            self.emit(LANES_TO + (target != 0), self.label(target) if target else 0, 0, 0)

    def branch_apart(self, block: int) -> None:
        meetings, successors = self.meetings, self.meetings.graph.successors
        following = (
            block + 1 if meetings.kind[block + 1] == NARROWED else meetings.goes_on_to[block]
        )
        for side in range(2):
            target = successors.item(block, side)
            if meetings.kind[target] == SOME_MEET:
                self.add_where(self.waiting[target], self.condition(block), side)
        first, second = self.label(successors.item(block, 0)), self.label(successors.item(block, 1))
        if meetings.goes_back(block):
            self.emit(LOOP_LANES, self.condition(block), first, second)
        else:
            self.emit(WAVE_TO, self.label(following), 0, 0)
            self.emit(LANES_TO + 2, first, second, 0)

    def branch_together(self, block: int) -> None:
        """An edge that has lanes to park gets a block for that."""
        meetings, graph, out = self.meetings, self.meetings.graph, self.out
        out.add(self.condition(block))
        for side in range(2):
            target = graph.successors.item(block, side)
            is_passing = meetings.is_meeting(target) and target != meetings.goes_on_to[block]
            if is_passing or meetings.kind[target] == SOME_MEET:
                self.detours[2 * block + side] = out.new_registers(1)
            out.add(self.detours[2 * block + side] or self.label(target))
        out.finish(self.code.shape[graph.terminator(block)], self.origin)
        for side in range(2):
            if self.detours[2 * block + side]:
                out.add(self.detours[2 * block + side])
                out.finish(self.code.shape[graph.start[block]], self.origin)
                self.leave(block, graph.successors.item(block, side))

    def write_end(self, block: int) -> None:
        graph = self.meetings.graph
        self.origin = self.code.origin[graph.terminator(block)]
        for at in self.hosted.span(block):
            self.open_meeting(block, self.hosted.items[at])
        for at in self.supplied.span(block):
            self.supply(self.supplied.items[at])
        if self.meetings.is_divergent(block):
            self.branch_apart(block)
        elif graph.successors.size(block) == 2:
            self.branch_together(block)
        elif graph.successors.size(block):
            self.leave(block, graph.successors.item(block, 0))
        elif self.meetings.goes_on_to[block]:
            self.leave(block, 0)
        else:
            self.code.copy_to(self.out, graph.terminator(block))


def mask_lanes(module: Module) -> None:
    writer = _Writer(module)
    _list_work(writer, column(), column(), column(), column())
    _write_blocks(writer)
    module.code = writer.out


@hot_loop
def _list_work(
    writer: _Writer, homes: Column, hosted: Column, sources: Column, places: Column
) -> None:
    code, graph = writer.code, writer.meetings.graph
    for block in range(1, graph.count()):
        if not writer.meetings.is_meeting(block):
            continue
        homes.append(writer.meetings.home[block])
        hosted.append(block)
        phi = graph.start[block] + 1
        while code.has(phi, IS_PHI):
            for at in code.incoming_span(phi):
                if writer.is_collected(phi, block):
                    writer.phi_at[at] = phi
                    sources.append(graph.block_of[code.values[at + 1]])
                    places.append(at)
            phi += 1
    writer.hosted.group(homes, hosted, graph.count())
    writer.supplied.group(sources, places, graph.count())


@hot_loop
def _write_blocks(writer: _Writer) -> None:
    code, graph = writer.code, writer.meetings.graph
    for block in range(1, graph.count()):
        if graph.is_entry(block):
            code.copy_to(writer.out, graph.start[block] - 1)
        for inst in range(writer.write_start(block), graph.terminator(block)):
            if not code.has(inst, IS_MARKER):
                code.copy_to(writer.out, inst)
        writer.write_end(block)
