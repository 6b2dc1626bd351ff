"""What users add: files given to `--load`, their passes and their targets (docs/plug-ins.md).

Their code is not trusted to be right, so a mistake in it becomes an error at one of its lines.
"""

import functools
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple

import attrs

from mir.errors import CompileError, Refusal, Source, UsageError
from mir.options import STAGES

if TYPE_CHECKING:
    from mir.ir.module import Module
    from mir.ir.views import Body
    from mir.target import Pass, Target

BodyPass = Callable[["Body"], None]

ENTRY_POINTS = "gmir.targets"


class Placement(NamedTuple):
    run: "Pass"
    stage: str | None
    first: bool


FILES: dict[str, Source] = {}  # by the name that their code objects have
PASSES: dict[str, Placement] = {}
TARGETS: dict[str, "Target"] = {}


def load(path: str) -> ModuleType:
    """Run a Python file, once in each process. Its decorators register what it adds."""
    if not os.path.isfile(path):
        raise UsageError(f"cannot load '{path}': there is no such file")
    return _load(os.path.realpath(path))


@functools.cache
def _load(path: str) -> ModuleType:
    shown, text = os.path.relpath(path), Path(path).read_bytes()
    shown = path if shown.startswith("..") else shown
    FILES[shown] = Source(shown, text)
    module = ModuleType(f"gmir_loaded_{len(sys.modules)}")
    module.__file__, sys.modules[module.__name__] = path, module
    try:
        exec(compile(text, shown, "exec"), vars(module))
    except Exception as error:
        line = getattr(error, "lineno", None) or 1
        raise locate(error) or FILES[shown].error(line, _spell(error)) from None
    return module


def _spell(error: BaseException) -> str:
    return f"{type(error).__name__}: {error.msg if isinstance(error, SyntaxError) else error}"


def locate(error: BaseException, message: str = "", advice: str = "") -> CompileError | None:
    """An exception as an error at the last line of a loaded file that it passed through."""
    found, level = None, error.__traceback__
    while level:
        if source := FILES.get(level.tb_frame.f_code.co_filename):
            found = source, level.tb_lineno
        level = level.tb_next
    return found[0].error(found[1], message or _spell(error), advice) if found else None


def blame(function: Callable[..., object], message: str, advice: str = "") -> CompileError:
    """An error at the first line of a user's function."""
    while isinstance(function, functools.partial):
        function = function.func
    code = getattr(function, "__wrapped__", function).__code__
    source = FILES.get(code.co_filename) or Source(code.co_filename)
    return source.error(code.co_firstlineno, message, advice)


def call(function: Callable[..., Any], *arguments: Any) -> Any:
    """A function with the wrong parameters fails before any of its lines is in the traceback."""
    try:
        return function(*arguments)
    except TypeError as error:
        if error.__traceback__ and error.__traceback__.tb_next:
            raise
        raise blame(function, _spell(error)) from None


def add_target(target: "Target") -> "Target":
    from mir.target import MODULES

    if target.name in MODULES:
        raise ValueError(f"gmir has a target called '{target.name}' already")
    TARGETS[target.name] = attrs.evolve(target, emit=functools.partial(_emit_checked, target.emit))
    return target


def _emit_checked(emit: Callable[["Module"], object], module: "Module") -> bytes:
    if not isinstance(binary := call(emit, module), bytes):
        raise blame(emit, f"a target must emit bytes, not {type(binary).__name__}")
    return binary


def installed_targets() -> dict[str, Callable[[], "Target"]]:
    """What loads each target that a package offers. Looking takes longer than a small compile."""
    from importlib.metadata import entry_points

    return {entry.name: entry.load for entry in entry_points(group=ENTRY_POINTS)}


def add_pass(
    name: str, stage: str | None = None, first: bool = False
) -> Callable[[BodyPass], BodyPass]:
    """Declare a pass over one function's `Body`. With a stage, it runs at its end, or `first`."""
    if not isinstance(name, str):
        raise TypeError('@add_pass takes a name, as in @add_pass("my-pass")')
    if stage not in (None, *STAGES[1:]):
        raise ValueError(f"a pass cannot go in '{stage}'; choose from {', '.join(STAGES[1:])}")

    def register(function: BodyPass) -> BodyPass:
        @functools.wraps(function)
        def run(module: "Module") -> None:
            _run_checked(function, name, module, None if first else stage)

        run.__name__ = name
        PASSES[name] = Placement(run, stage, first)
        return function

    return register


def with_added_passes(stage: str, own: Sequence["Pass"]) -> list["Pass"]:
    added = [each for each in PASSES.values() if each.stage == stage]
    before = [each.run for each in added if each.first]
    return [*before, *own, *(each.run for each in added if not each.first)]


def _run_checked(function: BodyPass, name: str, module: "Module", ends: str | None) -> None:
    from mir.analysis.verify import verify
    from mir.ir.views import edit
    from mir.pipeline import check_postcondition

    is_writing = False
    try:
        with edit(module) as bodies:
            for body in bodies:
                call(function, body)
            is_writing = True
        verify(module)
        after = module.copy()
        if ends and STAGES.index(ends) == STAGES.index(module.stage) + 1:
            after.stage = ends
        check_postcondition(after)
    except Refusal as refusal:
        raise blame(function, refusal.message, refusal.advice) from None
    except Exception as error:
        if not is_writing:
            raise
        detail = str(error) if isinstance(error, CompileError) else _spell(error)
        raise blame(function, f"the pass '{name}' leaves faulty code", detail) from None
