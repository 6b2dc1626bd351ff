"""Simplifies control flow: decided branches, phis of one value, straight lines and empty blocks."""

from mir.analysis.cfg import FlowGraph
from mir.ir.module import Module
from mir.passes.simplify_cfg.blocks import remove_blocks
from mir.passes.simplify_cfg.branches import fold_branches

MOST_ROUNDS = 8  # each one can empty another level of nested branches


def simplify_cfg(module: Module) -> None:
    for _ in range(MOST_ROUNDS):
        graph = FlowGraph(module.code)
        fold_branches(module, graph)
        remove_blocks(module, graph if module.code is graph.code else FlowGraph(module.code))
        if module.code is graph.code:
            return
