"""Turns any control flow into nested selections and loops. `docs/control-flow.md` has the rules.

reducible   gives each cycle one entry
placement   arranges the blocks in a tree: arms inside a branch, followers after it
guards      keeps a row of early exits from nesting
merges      chooses the block at which each branch's arms meet
nesting     walks the tree, and routes each edge through the `scopes` that it leaves
writing     turns the resulting `skeleton` into code, with phis that `carry` values along
repair      adds phis where a definition no longer dominates its uses
"""

from mir.analysis.cfg import FlowGraph
from mir.analysis.convergence import convergent_blocks
from mir.ir.module import Module
from mir.passes.structurize.endless import give_loops_exits
from mir.passes.structurize.merges import Merges
from mir.passes.structurize.nesting import nest
from mir.passes.structurize.placement import Placement
from mir.passes.structurize.reducible import give_cycles_one_entry
from mir.passes.structurize.repair import repair_dominance
from mir.passes.structurize.skeleton import TEST
from mir.passes.structurize.writing import write


def structurize(module: Module) -> None:
    """Markers that are already there are not trusted: the structure is worked out afresh."""
    graph = FlowGraph(module.code)
    if not graph.successors.items:
        return
    flow = give_cycles_one_entry(graph)
    skeleton = nest(Merges(Placement(flow, convergent_blocks(flow.graph))))
    module.code = write(skeleton)
    if TEST in skeleton.ending:
        module.code = repair_dominance(module.code)


def make_reducible(module: Module) -> None:
    """Afterwards each cycle is a natural loop, and each loop has an edge that leaves it."""
    module.code = give_loops_exits(give_cycles_one_entry(FlowGraph(module.code)))
