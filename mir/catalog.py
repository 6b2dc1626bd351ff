"""Finds every rule that a target uses, and loads the files in which users write their own."""

import functools
import os
import sys
import traceback
from collections.abc import Collection
from pathlib import Path
from types import ModuleType

from mir.errors import Source, UsageError, did_you_mean
from mir.passes.combine import combines_for, intrinsic_combines_for
from mir.passes.legalize.registry import shared_rules
from mir.rewrite.rewriter import Rule
from mir.target import MODULES, Target, find_target


def rules_of(target: Target) -> list[Rule]:
    """In the order of the stages. A function that is registered twice appears twice."""
    combines = [*combines_for(target), *intrinsic_combines_for(target)]
    return [*combines, *shared_rules(), *target.rules()]


def require_known(names: Collection[str], target: str | None) -> None:
    """With no target, a rule of any target will do."""
    if not names:
        return
    targets = map(find_target, [target] if target else MODULES)
    known = {rule.name for each in targets for rule in rules_of(each)}
    for name in names:
        if name not in known:
            advice = did_you_mean(name, known) or "'gmir rules' lists them"
            raise UsageError(f"unknown rule '{name}'; {advice}")


def load(path: str) -> None:
    """Run a Python file, once in each process. Its decorators register its rules."""
    if not os.path.isfile(path):
        raise UsageError(f"cannot load '{path}': there is no such file")
    _load(os.path.realpath(path))


@functools.cache
def _load(path: str) -> None:
    shown, text = os.path.relpath(path), Path(path).read_bytes()
    shown = path if shown.startswith("..") else shown
    module = ModuleType(f"gmir_loaded_{len(sys.modules)}")
    module.__file__, sys.modules[module.__name__] = path, module
    try:
        exec(compile(text, shown, "exec"), vars(module))
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == shown]
        line = lines[-1] if lines else getattr(error, "lineno", 1)
        message = f"{type(error).__name__}: {getattr(error, 'msg', error)}"
        raise Source(shown, text).error(line or 1, message) from None
