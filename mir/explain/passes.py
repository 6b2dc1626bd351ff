"""Knows which pass is running, and what users call it."""

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from mir import plugins
from mir.ir.module import Module
from mir.observing import Observer
from mir.options import STAGES
from mir.pipeline import PASSES, find_pass

_NAMES = {place.partition(":")[2]: name for name, place in PASSES.items()}
_NAMES["promote_objects"] = "promote-stack"
_STAGE_JOBS = {
    "read": "Parses the input, and translates it to generic instructions.",
    "legalize": "Removes the types and operations that the target lacks.",
    "regbankselect": "Puts each register on a bank, and copies between banks where needed.",
    "select": "Replaces generic instructions by the target's.",
}


class PassRun(NamedTuple):
    stage: str
    name: str
    description: str

    def __str__(self) -> str:
        return self.name if self.name == self.stage else f"{self.stage}: {self.name}"


def whole_stage(stage: str) -> PassRun:
    return PassRun(stage, stage, _STAGE_JOBS.get(stage, ""))


def _pass_run(module: Module, function: Callable[..., Any]) -> PassRun:
    stage = STAGES[min(STAGES.index(module.stage) + 1, len(STAGES) - 1)]
    name = getattr(function, "__name__", "run")
    if name in plugins.PASSES:
        return _described(stage, name, function)
    name = _NAMES.get(name, name.strip("_").replace("_", "-"))
    if name in ("run", "<lambda>", stage):
        return whole_stage(stage) if name != "combine" else _described(stage, name, function)
    return _described(stage, name, find_pass(name) if name in PASSES else function)


def _described(stage: str, name: str, function: Callable[..., Any]) -> PassRun:
    """A module's opening says what its pass does, unless it is the list of a target's passes."""
    home = sys.modules.get(function.__module__)
    is_own_text = hasattr(home, "TARGETS") or name in plugins.PASSES
    text = (function if is_own_text else home).__doc__ or ""
    return PassRun(stage, name, " ".join(text.partition("\n\n")[0].split()))


class PassObserver(Observer):
    """Cuts a compilation into stretches, each of which belongs to the innermost running pass."""

    module: Module

    def __init__(self) -> None:
        self.running: list[PassRun] = []

    def entering(self, module: Module, function: Callable[..., Any]) -> None:
        self.stretch_ended(module, self.running[-1] if self.running else None, False)
        self.module = module
        self.running.append(_pass_run(module, function))

    def leaving(self, module: Module) -> None:
        self.stretch_ended(module, self.running.pop(), True)

    def stretch_ended(self, module: Module, run: PassRun | None, is_last: bool) -> None:
        """`run` is None for what happens between passes."""
        raise NotImplementedError
