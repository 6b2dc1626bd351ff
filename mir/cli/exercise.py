"""List the course's exercises, write one's starter file, or check an answer."""

import argparse
import json
import os
import signal
import sys
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

from mir.cli import BAD_INPUT, OK
from mir.cli.common import refuse_overwriting, write_output
from mir.course import EXERCISES, Exercise, Result, find_exercise
from mir.errors import UsageError

LONGEST_TIMEOUT = 86_400


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("name", nargs="?", metavar="NAME", help="an exercise, or its lesson's number")
    add("file", nargs="?", metavar="FILE", help="the default is the starter's own name")
    add("--check", action="store_true", help="check the answer, and show a counterexample")
    add("--json", metavar="OUT", help="check, and write the results there; - is standard output")
    add("--timeout", type=int, default=20, metavar="SECONDS", help="stop a check that takes longer")


def run(arguments: argparse.Namespace) -> int:
    is_checking = arguments.check or arguments.json is not None
    if not 1 <= arguments.timeout <= LONGEST_TIMEOUT:
        raise UsageError(f"--timeout needs a number from 1 to {LONGEST_TIMEOUT}")
    if arguments.name is None:
        if is_checking:
            raise UsageError("name the exercise to check; 'gmir exercise' lists them")
        for number, exercise in enumerate(EXERCISES, 1):
            print(f"{number}  {exercise.name:11} {exercise.task}")
        return OK
    exercise = find_exercise(arguments.name)
    path = arguments.file or exercise.file
    command = " ".join(filter(None, ("gmir exercise", exercise.name, arguments.file)))
    if is_checking:
        if not os.path.isfile(path):
            raise UsageError(f"there is no file '{path}'; '{command}' writes the starter")
        return _check(exercise, path, arguments)
    if os.path.lexists(path):
        raise UsageError(f"'{path}' exists; check it with --check, or remove it to start again")
    write_output(path, exercise.starter())
    print(f"wrote {path}: {exercise.task}, then run '{command} --check'")
    return OK


def _check(exercise: Exercise, path: str, arguments: argparse.Namespace) -> int:
    if arguments.json:
        refuse_overwriting(arguments.json, path)
    with redirect_stdout(sys.stderr):  # what the answer prints is no part of the report
        results = exercise.judge(path, lambda: _time_limit(arguments.timeout))
    score = sum(result.passed for result in results) / len(results)
    if arguments.json != "-":
        _print(results)
    if arguments.json:
        report = {"exercise": exercise.name, "file": path, "passed": score == 1, "score": score}
        report["checks"] = [result._asdict() for result in results]
        write_output(arguments.json, f"{json.dumps(report, indent=2)}\n".encode())
    return OK if score == 1 else BAD_INPUT


def _print(results: list[Result]) -> None:
    """One counterexample at a time is enough to work on."""
    for result in results:
        print("ok    " if result.passed else "FAILED", result.name)
    failed = [result for result in results if not result.passed]
    if failed:
        print(f"\n{failed[0].name}:\n{textwrap.indent(failed[0].message, '  ')}\n")
    print(f"{len(results) - len(failed)} of {len(results)} checks pass")


@contextmanager
def _time_limit(seconds: int) -> Iterator[None]:
    def stop(*_: object) -> None:
        raise TimeoutError(f"still running here after {seconds} s")

    if not hasattr(signal, "SIGALRM"):  # Windows
        yield
        return
    outer = signal.signal(signal.SIGALRM, stop)
    signal.alarm(seconds)
    try:
        yield
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, outer)
