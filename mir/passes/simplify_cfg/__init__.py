"""Simplifies control flow: decided branches, phis of one value, straight lines and empty blocks."""

from mir.analysis.cfg import FlowGraph
from mir.ir.module import Module
from mir.passes.dce import remove_dead_code
from mir.passes.simplify_cfg.blocks import remove_blocks
from mir.passes.simplify_cfg.branches import fold_branches

__all__ = ["MOST_ROUNDS", "fold_branches", "remove_blocks", "simplify_cfg"]

MOST_ROUNDS = 8  # each one can empty another level of nested branches


def simplify_cfg(module: Module) -> None:
    for _ in range(MOST_ROUNDS):
        graph = FlowGraph(module.code)
        fold_branches(module, graph)
        has_folded = module.code is not graph.code
        if has_folded:
            remove_dead_code(module)  # a condition that is gone may leave its block empty
        has_more = remove_blocks(module, FlowGraph(module.code) if has_folded else graph)
        if not has_folded and not has_more:
            return
