"""The combiner: rules that replace a pattern of instructions by something cheaper.

Of the rules that match, the first that does not decline fires: loaded ones, the target's, then
those of the modules below, in order.
"""

from mir.ir.module import Module
from mir.passes.combine import basics

# isort: split
from mir.passes.combine import (  # noqa: F401
    arithmetic,
    bitwise,
    comparisons,
    division,
    extensions,
    floating,
    pieces,
    pointers,
    selects,
    shifts,
    spaces,
    vectors,
)
from mir.passes.combine.registry import COMBINES, combine
from mir.rewrite.matcher import MatchTable
from mir.rewrite.rewriter import Rule
from mir.target import Target, target_of

__all__ = ["basics", "combine", "combines_for", "run_combines"]


def combines_for(target: Target) -> list[Rule]:
    return sorted([*target.combines(), *COMBINES], key=lambda rule: rule.is_shipped)


def run_combines(module: Module) -> None:
    context, target = module.context, target_of(module)
    disabled = module.options.disabled_rules or ()

    def make_table() -> MatchTable:
        return MatchTable(context, [r for r in combines_for(target) if r.name not in disabled])

    loaded = tuple([rule.function for rule in (*target.combines(), *COMBINES)])
    context.cache((MatchTable, module.layout, loaded, disabled), make_table).run(module)
