"""Compile every hot loop to machine code and cache it, so that large inputs compile quickly."""

import argparse
import importlib
import pkgutil
import sys
import time
from pathlib import Path

from mir.cli import BAD_INPUT, OK
from mir.jit import LOOPS, cache, native


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def import_hot_loops() -> None:
    for name in ("mir", "targets"):
        package = importlib.import_module(name)
        for found in pkgutil.walk_packages(package.__path__, f"{name}."):
            spec = found.module_finder.find_spec(found.name, None)
            if spec and spec.origin and b"\n@hot_loop" in Path(spec.origin).read_bytes():
                importlib.import_module(found.name)


def run(arguments: argparse.Namespace) -> int:
    began = time.perf_counter()
    import_hot_loops()
    if not all(native.find(loop, may_compile=True) for loop in LOOPS):
        print(
            "gmir: error: machine code does not load here; plain Python will run",
            file=sys.stderr,
        )
        return BAD_INPUT
    if not all(map(native.is_cached, LOOPS)):
        advice = "set GMIR_CACHE to a folder that you own and that others cannot write"
        print(f"gmir: error: cannot use the cache {cache.folder()}\n{advice}", file=sys.stderr)
        return BAD_INPUT
    print(f"{len(LOOPS)} hot loops are in {cache.folder()} ({time.perf_counter() - began:.0f} s)")
    return OK
