"""Turns reads and writes of variables into SSA form.

It follows Cytron et al., "Efficiently Computing Static Single Assignment Form" (1991): phis go on
the iterated dominance frontier of the writes, and a walk of the dominator tree names the values.
Phis that no read needs are pruned.
"""

from mir.analysis.cfg import FlowGraph
from mir.analysis.dominators import Dominators
from mir.analysis.frontiers import Frontiers
from mir.ir.code import Code
from mir.jit import Column, Table, column, hot_loop, zeros
from mir.rewrite.renames import renamed
from mir.tables import Lists


class Variables(Table):
    """List the events in code order with `read` and `write`, then call `solve`."""

    graph: FlowGraph
    tree: Dominators
    out: Code  # gives the new registers
    undefined: Column  # by variable: its value before any write
    renames: Column  # by register: the value that a read finds

    variable: Column  # by event, numbered from 1
    value: Column
    block: Column
    is_write: Column
    first_event: Column  # by block

    phi_variable: Column  # by phi, numbered from 1
    phi_block: Column
    phi_end: Column  # where its next pair goes in `incoming`
    is_needed: Column
    first_phi_register: int
    phis: Lists  # by block
    incoming: Lists  # by phi: pairs of a value and a label

    latest: Column  # by variable: the top of its stack of definitions
    defined_in: Column  # by definition
    defined_as: Column
    earlier: Column

    def __init__(self, graph: FlowGraph, out: Code, count: int) -> None:
        self.graph, self.tree, self.out = graph, Dominators(graph), out
        self.undefined, self.latest, self.renames = zeros(count), zeros(count), column()
        self.variable, self.value, self.block, self.is_write = (zeros(1) for _ in range(4))
        self.phi_variable, self.phi_block, self.phi_end = (zeros(1) for _ in range(3))
        self.defined_in, self.defined_as, self.earlier = (zeros(1) for _ in range(3))
        self.first_event, self.is_needed, self.first_phi_register = column(), zeros(1), 0
        self.phis, self.incoming = Lists(), Lists()

    def read(self, block: int, variable: int, register: int) -> None:
        self.note(block, variable, register, 0)

    def write(self, block: int, variable: int, value: int) -> None:
        self.note(block, variable, value, 1)

    def note(self, block: int, variable: int, value: int, is_write: int) -> None:
        while len(self.first_event) <= block:
            self.first_event.append(len(self.variable))
        self.variable.append(variable)
        self.value.append(value)
        self.block.append(block)
        self.is_write.append(is_write)

    def solve(self) -> None:
        """Fills in `renames`, and the phis."""
        blocks = self.graph.count()
        self.first_event.extend([len(self.variable)] * (blocks + 1 - len(self.first_event)))
        frontiers = Frontiers(self.graph, self.tree)
        _place_phis(self, frontiers, Lists(), zeros(blocks), zeros(blocks), column())
        self.first_phi_register = self.out.new_registers(len(self.phi_block))
        self.renames = zeros(self.out.registers)
        _name_values(self, self.tree.preorder(), column())

    def scope(self, events: Lists, variable: int) -> int:
        """The block of a write that dominates all other events, else 0. No phi is needed above."""
        first = events.item(variable, 0)
        if not self.is_write[first]:
            return 0
        for at in events.span(variable):
            if not self.tree.dominates(self.block[first], self.block[events.items[at]]):
                return 0
        return self.block[first]

    def add_phi(self, variable: int, block: int) -> None:
        self.phi_variable.append(variable)
        self.phi_block.append(block)
        self.phi_end.append(len(self.incoming.items))
        self.is_needed.append(0)
        for _ in range(2 * self.graph.predecessors.size(block)):
            self.incoming.add(0)
        self.incoming.close()

    def phi_register(self, phi: int) -> int:
        return self.first_phi_register + phi

    def current(self, variable: int, block: int) -> int:
        """Blocks come in preorder, so a definition that does not dominate one never will again."""
        top = self.latest[variable]
        while top and not self.tree.dominates(self.defined_in[top], block):
            top = self.earlier[top]
        self.latest[variable] = top
        return self.defined_as[top] if top else self.undefined[variable]

    def define(self, variable: int, block: int, value: int) -> None:
        self.earlier.append(self.latest[variable])
        self.latest[variable] = len(self.defined_in)
        self.defined_in.append(block)
        self.defined_as.append(value)

    def need(self, value: int, pending: Column) -> None:
        phi = value - self.first_phi_register
        if phi > 0 and not self.is_needed[phi]:
            self.is_needed[phi] = 1
            pending.append(phi)

    def feed_phis(self, block: int, successor: int) -> None:
        for at in self.phis.span(successor):
            phi = self.phis.items[at]
            end = self.phi_end[phi]
            self.incoming.items[end] = self.current(self.phi_variable[phi], block)
            self.incoming.items[end + 1] = self.graph.label(block)
            self.phi_end[phi] = end + 2


@hot_loop
def _place_phis(
    ssa: Variables,
    frontiers: Frontiers,
    events: Lists,
    has_phi: Column,
    seen: Column,
    pending: Column,
) -> None:
    events.group_indices(ssa.variable, len(ssa.latest))
    for variable in range(1, len(ssa.latest)):
        if not events.size(variable):
            continue
        scope, last_read = ssa.scope(events, variable), 0
        seen[scope] = has_phi[scope] = variable
        for at in events.span(variable):
            event = events.items[at]
            if not ssa.is_write[event]:
                last_read = ssa.block[event]
            elif seen[ssa.block[event]] != variable:
                seen[ssa.block[event]] = variable
                pending.append(ssa.block[event])
        while len(pending):
            for at in frontiers.joins.span(pending.pop()):
                join = frontiers.joins.items[at]
                if has_phi[join] == variable or frontiers.earliest[join] > last_read:
                    continue
                if not scope or ssa.tree.dominates(scope, join):
                    has_phi[join] = variable
                    ssa.add_phi(variable, join)
                    if seen[join] != variable:
                        seen[join] = variable
                        pending.append(join)
    ssa.phis.group_indices(ssa.phi_block, ssa.graph.count())


@hot_loop
def _name_values(ssa: Variables, preorder: Column, pending: Column) -> None:
    successors = ssa.graph.successors
    for block in preorder:
        for at in ssa.phis.span(block):
            phi = ssa.phis.items[at]
            ssa.define(ssa.phi_variable[phi], block, ssa.phi_register(phi))
        for event in range(ssa.first_event[block], ssa.first_event[block + 1]):
            variable, value = ssa.variable[event], ssa.value[event]
            if ssa.is_write[event]:
                ssa.define(variable, block, renamed(ssa.renames, value))
            else:
                ssa.renames[value] = ssa.current(variable, block)
                ssa.need(ssa.renames[value], pending)
        for at in successors.span(block):
            ssa.feed_phis(block, successors.items[at])
    while len(pending):
        for at in ssa.incoming.span(pending.pop()):
            ssa.need(ssa.incoming.items[at], pending)
