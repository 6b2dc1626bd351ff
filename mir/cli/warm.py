"""Compile the hot loops to machine code and cache it, so that large inputs compile quickly."""

import argparse
import importlib
import os
import pkgutil
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from mir.cli import BAD_INPUT, OK
from mir.cli.workers import map_in_processes
from mir.jit import LOOPS, cache, native
from mir.target import MODULES, find_target

LOOPS_A_PROCESS = 12  # each process has to import Numba, and compile the shared tables again


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-t", "--target", help="leave out the loops of other targets")


def hot_loops(target: str | None) -> list[Callable[..., Any]]:
    names = ["mir", ".".join(MODULES[target].split(".")[:2]) if target else "targets"]
    for name in names:
        for found in pkgutil.walk_packages(importlib.import_module(name).__path__, f"{name}."):
            spec = found.module_finder.find_spec(found.name, None)
            if spec and spec.origin and b"\n@hot_loop" in Path(spec.origin).read_bytes():
                importlib.import_module(found.name)
    return [loop for loop in LOOPS if loop.__module__.startswith(tuple(names))]


def _compile(names: list[tuple[str, str]]) -> bool:
    loops = (getattr(importlib.import_module(module), name).__wrapped__ for module, name in names)
    return all(native.find(loop, may_compile=True, quietly=True) for loop in loops)


def run(arguments: argparse.Namespace) -> int:
    began = time.perf_counter()
    if arguments.target:
        find_target(arguments.target)
    loops = hot_loops(arguments.target)
    missing = [(loop.__module__, loop.__name__) for loop in loops if not native.is_cached(loop)]
    jobs = max(1, min(os.cpu_count() or 1, len(missing) // LOOPS_A_PROCESS))
    if missing:
        print(f"gmir: compiling {len(missing)} hot loops", file=sys.stderr)
    shares = [missing[start : start + 4] for start in range(0, len(missing), 4)]
    if not all(list(map_in_processes(_compile, shares, jobs))):
        print(
            "gmir: error: machine code does not load here; plain Python will run", file=sys.stderr
        )
        return BAD_INPUT
    if not all(map(native.is_cached, loops)):
        advice = "set GMIR_CACHE to a folder that you own and that others cannot write"
        print(f"gmir: error: cannot use the cache {cache.folder()}\n{advice}", file=sys.stderr)
        return BAD_INPUT
    print(f"{len(loops)} hot loops are in {cache.folder()} ({time.perf_counter() - began:.0f} s)")
    return OK
