"""Restores SSA form where a definition no longer dominates its uses.

That happens where a loop's exits share one merge. The paths that miss the definition are never
taken to the use, so phis give them an undefined value. Phis are made on demand, as in Braun et al.,
"Simple and Efficient Construction of Static Single Assignment Form", 2013.
"""

from mir.analysis.ancestry import Ancestry
from mir.analysis.cfg import FlowGraph
from mir.analysis.dominators import Dominators
from mir.ir.code import Code
from mir.ir.opcode import IS_PHI
from mir.ir.values import UNDEF, Undefined
from mir.jit import Column, Table, hot_loop, zeros
from mir.passes.structurize.vocabulary import Vocabulary
from mir.tables import Lists, Memo, places_by_key


class _Repairer(Table):
    graph: FlowGraph
    ancestry: Ancestry
    words: Vocabulary
    out: Code
    home: Column  # by register: the block that defines it; 0 for labels and parameters
    type: Column  # by register
    phis: Memo  # by register and block: the result of the new phi
    operands: Lists  # by phi: one for each predecessor
    phis_in: Lists  # by block

    def __init__(self, code: Code, filler: int | Undefined) -> None:
        self.graph, self.out = FlowGraph(code), code.successor()
        self.words = Vocabulary(code, filler)
        self.ancestry = Ancestry(Dominators(self.graph))
        self.home, self.type = zeros(code.registers), zeros(code.registers)
        self.phis, self.operands, self.phis_in = Memo(), Lists(), Lists()

    def value_in(self, block: int, value: int) -> int:
        """What stands for a value at the end of a block."""
        tree, home = self.ancestry.tree, self.home[max(value, 0)]
        if not home or tree.dominates(home, block):
            return value
        join = block if block < home else self.ancestry.fork(block, home)
        if join < home or self.graph.predecessors.size(join) == 1:
            return self.words.undefined(self.type[value])
        phi = self.phis.pair_key(value, join)
        if not self.phis.values[phi]:
            self.phis.values[phi] = self.out.new_registers(1)
        return self.phis.values[phi]

    def write_phi(self, block: int, phi: int) -> None:
        graph = self.graph
        self.out.add(self.phis.values[phi])
        for index in range(graph.predecessors.size(block)):
            self.out.add(self.operands.item(phi, index))
            self.out.add(graph.label(graph.predecessors.item(block, index)))
        shape = self.words.phi(self.type[self.phis.item(phi, 0)])
        self.out.finish(shape, graph.code.origin[graph.start[block]])


def repair_dominance(code: Code, filler: int | Undefined = UNDEF) -> Code:
    """Changes the operands of `code` in place, so it must be no module's yet."""
    repairer = _Repairer(code, filler)
    _rename_uses(repairer)
    if not repairer.phis.items:
        return code
    blocks = zeros(1)
    _fill_phis(repairer, blocks)
    repairer.phis_in = places_by_key(blocks, repairer.graph.count())
    _insert_phis(repairer)
    return repairer.out


@hot_loop
def _rename_uses(repairer: _Repairer) -> None:
    graph, code = repairer.graph, repairer.graph.code
    for block in range(1, graph.count()):
        for inst in graph.contents(block):
            for at in code.result_span(inst):
                repairer.home[code.values[at]] = block
                repairer.type[code.values[at]] = code.type_at(inst, at)
    for block in range(1, graph.count()):
        for inst in graph.contents(block):
            if code.has(inst, IS_PHI):
                for at in code.incoming_span(inst):
                    source = graph.block_of[code.values[at + 1]]
                    code.values[at] = repairer.value_in(source, code.values[at])
            else:
                for at in code.operand_span(inst):
                    code.values[at] = repairer.value_in(block, code.values[at])


@hot_loop
def _fill_phis(repairer: _Repairer, blocks: Column) -> None:
    """Filling one phi may ask for more, nearer to the definition."""
    phis, predecessors = repairer.phis, repairer.graph.predecessors
    while len(blocks) < phis.count():
        value, block = phis.item(len(blocks), 0), phis.item(len(blocks), 1)
        for at in predecessors.span(block):
            repairer.operands.add(repairer.value_in(predecessors.items[at], value))
        repairer.operands.close()
        blocks.append(block)


@hot_loop
def _insert_phis(repairer: _Repairer) -> None:
    graph, code = repairer.graph, repairer.graph.code
    for block in range(1, graph.count()):
        if graph.is_entry(block):
            code.copy_to(repairer.out, graph.start[block] - 1)
        code.copy_to(repairer.out, graph.start[block])
        for at in repairer.phis_in.span(block):
            repairer.write_phi(block, repairer.phis_in.items[at])
        for inst in graph.contents(block):
            code.copy_to(repairer.out, inst)
