"""The combiner: rules that replace a pattern of instructions by something cheaper."""

from mir.ir.module import Module
from mir.passes.combine import arithmetic  # noqa: F401
from mir.passes.combine.registry import COMBINES
from mir.rewrite.matcher import MatchTable
from mir.target import target_of


def run_combines(module: Module) -> None:
    context, disabled = module.context, module.options.disabled_rules or ()
    # The target's rules come first, and so win.
    rules = tuple(
        rule for rule in (*target_of(module).combines(), *COMBINES) if rule.name not in disabled
    )
    context.cache(("combine", module.layout, rules), lambda: MatchTable(context, rules)).run(module)
