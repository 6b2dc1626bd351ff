"""The passes of the combine stage, which each make work for the others.

All functions get one round. Only those in which it uncovered something get more.
"""

from mir.analysis.cfg import FlowGraph
from mir.ir.module import Module
from mir.ir.opcode import ALLOCATES
from mir.ir.subsets import narrowed_to
from mir.observing import run_pass
from mir.passes.combine import run_combines
from mir.passes.cse import remove_common_subexpressions
from mir.passes.dce import remove_dead_code
from mir.passes.simplify_cfg import MOST_ROUNDS, fold_branches, remove_blocks


def simplify(module: Module) -> None:
    if unfinished := _run_round(module):
        with narrowed_to(module, unfinished):
            for _ in range(MOST_ROUNDS):
                if not _run_round(module):
                    break


def _run_round(module: Module) -> set[str]:
    """Returns the functions that another round may improve."""
    run_pass(run_combines, module)
    run_pass(remove_common_subexpressions, module)
    unfinished = run_pass(fold_branches, module, FlowGraph(module.code))
    run_pass(remove_dead_code, module)
    if module.code.has_any(ALLOCATES):  # an address may have become constant
        from mir.passes.promote_stack import promote_objects

        unfinished |= run_pass(promote_objects, module)
    return unfinished | run_pass(remove_blocks, module, FlowGraph(module.code))
