"""Instruction selection for gfx1100. Importing the modules registers their rules."""

from mir.ir.module import Module
from mir.passes.dce import remove_dead_code
from mir.rewrite.matcher import MatchTable
from mir.rewrite.rewriter import Rule
from targets.amdgpu.select import control, floats, integers, intrinsics, memory, tuples  # noqa: F401
from targets.amdgpu.select.builder import PATTERNS, PEEPHOLES, selector
from targets.amdgpu.select.operands import fit_operands


def apply_patterns(module: Module, rules: list[Rule]) -> None:
    context, disabled = module.context, module.options.disabled_rules or ()
    enabled = [rule for rule in rules if rule.key not in disabled]
    key = MatchTable, module.layout, tuple([rule.function for rule in enabled])
    context.cache(key, lambda: MatchTable(context, enabled)).run(module)


def select_instructions(module: Module) -> None:
    """Constants have their generic types until the last step, so only the whole verifies."""
    if module.options.optimize:
        apply_patterns(module, PATTERNS)
    selector.run(module)
    apply_patterns(module, PEEPHOLES)
    remove_dead_code(module)
    fit_operands(module)
