"""The exercises of docs/course/. Each has a starter file, and a module here that judges answers.

That module's `checks(path)` gives named functions, which raise `Wrong` with a counterexample.
"""

import importlib
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import NamedTuple

from mir import plugins
from mir.errors import CompileError, UsageError, did_you_mean

Checks = dict[str, Callable[[], None]]
Limit = Callable[[], AbstractContextManager[None]]


class Wrong(Exception):
    """What is wrong with an answer, and an input that shows it."""


class Result(NamedTuple):
    name: str
    passed: bool
    message: str = ""


class Exercise(NamedTuple):
    file: str
    task: str

    @property
    def name(self) -> str:
        return Path(self.file).stem

    def starter(self) -> bytes:
        return (Path(__file__).parent / "starters" / f"{self.file}.txt").read_bytes()

    def judge(self, path: str, limit: Limit = nullcontext) -> list[Result]:
        """Each check runs inside a `limit()`, which may stop it with an exception."""
        judge = importlib.import_module(f"mir.course.{self.name}")
        checks: Checks = {}
        loading = _attempt("the file loads", lambda: checks.update(judge.checks(path)), limit)
        return (
            [_attempt(name, check, limit) for name, check in checks.items()]
            if loading.passed
            else [loading]
        )


EXERCISES = (
    Exercise("reading.mir", "write a loop in GMIR by hand"),
    Exercise("uses.py", "erase the instructions that nothing uses"),
    Exercise("combining.py", "multiply by shifting"),
    Exercise("legalizing.py", "lower a saturating addition"),
    Exercise("divergence.py", "find the values that differ between lanes"),
    Exercise("selecting.py", "select minimum and maximum for SPIR-V"),
    Exercise("merging.py", "find where a branch's arms meet"),
    Exercise("allocating.py", "give registers to live ranges"),
    Exercise("pebble.py", "finish a target for a small register machine"),
)


def find_exercise(name: str) -> Exercise:
    """By its name, its file's name or its lesson's number."""
    for number, exercise in enumerate(EXERCISES, 1):
        if name in (exercise.name, exercise.file, str(number)):
            return exercise
    advice = did_you_mean(name, [each.name for each in EXERCISES]) or "'gmir exercise' lists them"
    raise UsageError(f"unknown exercise '{name}'; {advice}")


def _attempt(name: str, check: Callable[[], None], limit: Limit) -> Result:
    try:
        with limit():
            check()
    except (Wrong, CompileError, UsageError) as error:
        return Result(name, False, str(error).rstrip())
    except (Exception, SystemExit) as error:
        return Result(name, False, str(plugins.locate(error) or f"{type(error).__name__}: {error}"))
    return Result(name, True)
