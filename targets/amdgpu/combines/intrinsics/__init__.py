"""Combines of `llvm.amdgcn.*` calls. Only code that has such calls imports them."""

from mir.ir.module import Module
from mir.ir.subsets import narrowed_to
from mir.passes.combine import table_for
from mir.rewrite.matcher import MatchTable

# isort: split
from targets.amdgpu.combines.intrinsics import (  # noqa: F401
    fields,
    floats,
    images,
    lanes,
    operands,
    waves,
)
from targets.amdgpu.combines.intrinsics.notes import take_notes
from targets.amdgpu.combines.intrinsics.registry import RULES, Gpu, gpu_of
from targets.amdgpu.intrinsics import operation_of

__all__ = ["RULES", "run"]

MOST_ROUNDS = 6


def run(module: Module) -> None:
    """Functions whose modes differ are combined apart, since a rule's outcome is remembered."""
    groups: dict[Gpu, set[str]] = {}
    for name, function in module.functions.items():
        if function.is_defined:
            groups.setdefault(gpu_of(module.options.cpu, function.attributes), set()).add(name)
    for gpu, names in groups.items():
        with narrowed_to(module, names):
            run_with_notes(module, table_for(module, RULES, operation_of, gpu=gpu))


def run_with_notes(module: Module, table: MatchTable) -> None:
    """What one round builds has no notes, so it takes another to finish."""
    for _ in range(MOST_ROUNDS):
        notes = take_notes(module)
        if not table.run(module, notes) or not (len(notes) or len(take_notes(module))):
            break
