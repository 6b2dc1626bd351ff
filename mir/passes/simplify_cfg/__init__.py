"""Simplifies control flow: decided branches, phis of one value, straight lines and empty blocks."""

from mir.analysis.cfg import FlowGraph
from mir.ir.module import Module
from mir.passes.simplify_cfg.blocks import remove_blocks
from mir.passes.simplify_cfg.branches import fold_branches

MOST_ROUNDS = 8  # each one can empty another level of nested branches


def simplify_cfg(module: Module) -> None:
    for _ in range(MOST_ROUNDS):
        graph = FlowGraph(module.code)
        folded = fold_branches(module, graph)
        if not remove_blocks(module, FlowGraph(module.code) if folded else graph) and not folded:
            return
