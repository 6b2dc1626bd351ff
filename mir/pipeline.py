"""The whole back end: the stages in order, each a list of passes that the target chooses."""

import importlib
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from mir import plugins
from mir.analysis.verify import verify
from mir.errors import CompileError, UsageError, did_you_mean
from mir.ir.module import Module
from mir.ir.opcode import ALLOCATES, IS_CALL
from mir.ir.shapes import Shape
from mir.observing import run_pass
from mir.options import STAGES, Options
from mir.passes.entry import choose_entry
from mir.passes.markers import drop_markers
from mir.passes.select import is_selected
from mir.target import Pass, target_of

# The passes that `gmir opt --passes` can name, and where each is.
PASSES = {
    "address-records": "mir.passes.addressing:address_records",
    "address-words": "mir.passes.addressing:address_words",
    "combine": "mir.passes.combine:run_combines",
    "copy-propagate-arrays": "mir.passes.copy_propagation:propagate_array_copies",
    "scalarize-masked-memory": "mir.passes.masked:scalarize_masked_memory",
    "structurize": "mir.passes.structurize:structurize",
    "inline": "mir.passes.inline:inline_calls",
    "inline-all": "mir.passes.inline:inline_everything",
    "promote-stack": "mir.passes.promote_stack:promote_stack",
    "promote-pointer-arrays": "mir.passes.pointer_arrays:promote_pointer_arrays",
    "simplify": "mir.passes.simplify:simplify",
    "simplify-cfg": "mir.passes.simplify_cfg:simplify_cfg",
    "cse": "mir.passes.cse:remove_common_subexpressions",
    "dce": "mir.passes.dce:remove_dead_code",
    "remove-unused": "mir.passes.entry:remove_unused_symbols",
}


def find_pass(name: str) -> Pass:
    if name in plugins.PASSES:
        return plugins.PASSES[name].run
    if name not in PASSES:
        known = [*PASSES, *plugins.PASSES]
        advice = did_you_mean(name, known) or f"choose from {', '.join(known)}"
        raise UsageError(f"unknown pass '{name}'; {advice}")
    module, _, function = PASSES[name].partition(":")
    found: Pass = getattr(importlib.import_module(module), function)
    return found


def shared_stages(module: Module, can_call: bool = True) -> dict[str, list[Pass]]:
    """The stages before legalization, which targets start their pipelines from.

    A target that cannot call gets every call inlined and its stack promoted, even at -O0.
    """
    remove_unused = find_pass("remove-unused")
    promote = _where(ALLOCATES, "promote-stack")
    inline = _where(IS_CALL, "inline") if can_call else find_pass("inline-all")
    prepare = [remove_unused, promote, inline, promote]
    if not can_call:
        prepare.append(_where(ALLOCATES, "promote-pointer-arrays"))
    if not module.options.optimize:
        needed = [remove_unused] if can_call else [*prepare, find_pass("dce")]
        return {"prepare": needed, "combine": []}
    prepare.append(_where(ALLOCATES, "copy-propagate-arrays"))
    return {"prepare": prepare, "combine": [find_pass("simplify"), remove_unused]}


def _where(traits: int, name: str) -> Pass:
    """A pass that is imported and run only if some instruction has one of the traits."""

    def run(module: Module) -> None:
        if module.code.has_any(traits):
            find_pass(name)(module)
            _check_pass(module, name)

    run.__name__ = name
    return run


def compile(module: Module, target: str | None = None, **options: Any) -> bytes:
    """The target's binary. The options are those of `Options`. The module is left unchanged."""
    with _working_copy(module, target, options) as copy:
        _run_stages(copy, STAGES[-1])
        return target_of(copy).emit(copy)


def transform(
    module: Module,
    target: str | None = None,
    *,
    passes: Sequence[str] = (),
    stop_after: str = "read",
    **options: Any,
) -> Module:
    """A new module, after the stages up to `stop_after` and then the named passes."""
    if stop_after not in STAGES:
        raise UsageError(f"unknown stage '{stop_after}'; choose from {', '.join(STAGES)}")
    found = list(map(find_pass, passes))
    with _working_copy(module, target, options) as copy:
        _run_stages(copy, stop_after)
        if found and copy.stage not in STAGES[:3]:
            raise copy.source.error(1, f"passes need generic code, but '{copy.stage}' has run")
        for name, run in zip(passes, found, strict=True):
            if name != "dce":
                drop_markers(copy)
            run_pass(run, copy)
            _check_pass(copy, name)
        return copy


@contextmanager
def _working_copy(module: Module, target: str | None, options: dict[str, Any]) -> Iterator[Module]:
    copy = module.copy()
    copy.options = Options.checked(target=target, **options).over(module.options)
    copy.options = copy.options.over(Options(target_of(copy).name, optimize=1))
    if module.stage != "read" and copy.options.target != module.options.target:
        message = f"this module has been through '{module.stage}' for {module.options.target}"
        raise module.source.error(1, message, f"compile the original for {copy.options.target}")
    with module.context.lock:
        check_postcondition(copy)
        choose_entry(copy)
        yield copy


def _run_stages(module: Module, last: str) -> None:
    stages = STAGES[STAGES.index(module.stage) + 1 : STAGES.index(last) + 1]
    pipeline = target_of(module).pipeline(module) if stages else {}
    if stages and module.stage in STAGES[:3]:
        drop_markers(module)
    for stage in stages:
        for run in plugins.with_added_passes(stage, pipeline.get(stage, ())):
            run_pass(run, module)
            _check_pass(module, run.__qualname__)
        module.stage = stage
        _check_pass(module, stage, check_postcondition)


def _check_pass(module: Module, name: str, check: Pass = verify) -> None:
    if os.environ.get("GMIR_VERIFY") == "1":
        try:
            check(module)
        except CompileError as error:
            raise AssertionError(f"after {name}: {error}") from error


def check_postcondition(module: Module) -> None:
    """What the module's last stage promises of every instruction."""
    if module.stage in POSTCONDITIONS:
        holds, complaint = POSTCONDITIONS[module.stage]
        for inst in module.code.first_uses():
            shape = module.code.shapes[module.code.shape[inst]]
            if not holds(module, shape):
                raise module.error(inst, f"{shape} {complaint}, but '{module.stage}' has run")
    if module.stage == "regbankselect" and (check_banks := target_of(module).check_banks):
        check_banks(module)


def _is_legal(module: Module, shape: Shape) -> bool:
    plain = shape._replace(
        results=tuple(type.plain for type in shape.results),
        operands=tuple(type.plain for type in shape.operands),
    )
    return target_of(module).is_legal(plain)


def _has_banks(module: Module, shape: Shape) -> bool:
    is_banked = all(type.bank for type in shape.types if type.bits)
    return (is_banked or not target_of(module).check_banks) and _is_legal(module, shape)


def _is_selected(module: Module, shape: Shape) -> bool:
    return is_selected(shape) or "select" not in target_of(module).pipeline(module)


POSTCONDITIONS = {
    "legalize": (_is_legal, "is not legal"),
    "regbankselect": (_has_banks, "is not legal or lacks a bank"),
    "select": (_is_selected, "is generic"),
}
