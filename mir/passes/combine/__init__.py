"""The combiner: rules that replace a pattern of instructions by something cheaper.

Of the rules that match, the first that does not decline fires: loaded ones, the target's, then
those of the modules below, in order.
"""

import importlib
from collections.abc import Callable, Hashable, Sequence

from mir.ir.module import Module
from mir.ir.opcode import Opcode
from mir.ir.opcodes import INTRINSICS
from mir.ir.shapes import Shape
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

__all__ = [
    "basics",
    "combine",
    "combines_for",
    "intrinsic_combines_for",
    "run_combines",
    "table_for",
]


def combines_for(target: Target) -> list[Rule]:
    return sorted([*target.combines(), *COMBINES], key=lambda rule: rule.is_shipped)


def intrinsic_combines_for(target: Target) -> list[Rule]:
    name = target.intrinsic_combines
    return importlib.import_module(name).RULES if name else []


def run_combines(module: Module) -> None:
    name = target_of(module).intrinsic_combines
    if name and any(map(_is_llvm_intrinsic, module.code.used_shapes())):
        importlib.import_module(name).run(module)
    else:
        table_for(module).run(module)


def _is_llvm_intrinsic(shape: Shape) -> bool:
    return shape.opcode in INTRINSICS and shape.attributes[0].startswith("llvm.")


def table_for(
    module: Module,
    more: Sequence[Rule] = (),
    operation_of: Callable[[Shape], Opcode] | None = None,
    **given: Hashable,
) -> MatchTable:
    """The target's combines and `more`. The other arguments are those of `MatchTable`."""
    context, disabled = module.context, module.options.disabled_rules or ()
    rules = [*combines_for(target_of(module)), *more]

    def make_table() -> MatchTable:
        enabled = [rule for rule in rules if rule.key not in disabled]
        return MatchTable(context, enabled, operation_of, **given)

    loaded = tuple([rule.function for rule in rules])
    return context.cache((MatchTable, module.layout, loaded, disabled, *given.items()), make_table)
