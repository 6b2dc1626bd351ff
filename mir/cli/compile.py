"""Compile .mir, .ll or .bc files. With several, -o names a folder."""

import argparse
import functools
import os
import sys
from collections.abc import Iterable
from pathlib import Path

from mir.cli import BUG, OK, describe
from mir.cli.common import (
    add_compile_options,
    add_report_options,
    compile_options,
    refuse_overwriting,
    reporting,
    write_output,
)
from mir.cli.workers import map_in_processes
from mir.errors import UsageError
from mir.ir.module import Module
from mir.jit import WORTH_LOADING, tier
from mir.options import STAGES
from mir.pipeline import compile, transform
from mir.target import target_of

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # glibc's


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", metavar="INPUT", help="a file, or - for standard input")
    add("-o", "--output", metavar="OUT", help="a file, a folder, or - for standard output")
    add("-S", dest="assembly", action="store_true", help="write assembly text")
    add("--validate", action="store_true", help="check the result with the target's validator")
    add("--describe", action="store_true", help="also write a .json file for a Vulkan host")
    add("-j", "--jobs", type=int, default=1, metavar="N", help="compile N files at a time")
    add_compile_options(parser)
    add_report_options(parser)


def run(arguments: argparse.Namespace) -> int:
    inputs, jobs = arguments.inputs, min(arguments.jobs, len(arguments.inputs))
    compile_options(arguments)
    if jobs < 1:
        raise UsageError("-j needs a number from 1 up")
    _check_names(arguments)
    size = sum(os.path.getsize(name) for name in inputs if os.path.isfile(name))
    if size >= WORTH_LOADING:
        _keep_freed_memory()
    work = functools.partial(_compile_one, arguments, size // jobs)
    return _report(map_in_processes(work, inputs, jobs))


def _keep_freed_memory() -> None:
    """Each pass frees columns as large as the next one needs, and fresh pages are slow to get."""
    import ctypes

    if sys.platform == "linux" and (tune := getattr(ctypes.CDLL(None), "mallopt", None)):
        tune(M_MMAP_THRESHOLD, 1 << 25)
        tune(M_TRIM_THRESHOLD, 1 << 30)


def _is_folder(arguments: argparse.Namespace) -> bool:
    output = arguments.output
    return (
        len(arguments.inputs) > 1
        or output is None
        or output.endswith(("/", os.sep))
        or os.path.isdir(output)
    )


def _check_names(arguments: argparse.Namespace) -> None:
    inputs = arguments.inputs
    if len(inputs) > 1 and (arguments.output == "-" or "-" in inputs):
        raise UsageError("standard input and output take one file only")
    if inputs == ["-"] and arguments.output and _is_folder(arguments):
        raise UsageError("standard input has no name, so -o must name a file")
    stems: dict[str, str] = {}
    for name in inputs:
        if (stem := Path(name).stem) in stems:
            raise UsageError(f"'{stems[stem]}' and '{name}' would have the same output name")
        stems[stem] = name


def _output_for(name: str, suffix: str, arguments: argparse.Namespace) -> str:
    if name == "-" or not _is_folder(arguments):
        return arguments.output or "-"
    folder = Path(arguments.output or "")
    folder.mkdir(parents=True, exist_ok=True)
    return str(folder / (Path(name).stem + suffix))


def _compile_one(arguments: argparse.Namespace, batch_size: int, name: str) -> tuple[int, str]:
    """Returns the exit status and the message."""
    tier.expect(batch_size - tier.bytes_read)
    try:
        options = compile_options(arguments)
        with reporting(name, arguments) as original:
            module = transform(original, stop_after=STAGES[-1], **options)
            data, target = compile(module), target_of(module)
        if arguments.validate and (complaint := target.validate(data)):
            return BUG, _describe_invalid(original, complaint, arguments)
        output = _output_for(
            name, target.assembly_suffix if arguments.assembly else target.suffix, arguments
        )
        refuse_overwriting(output, name)
        if arguments.describe:
            _write_description(module, data, output, name)
        write_output(output, target.disassemble(data).encode() if arguments.assembly else data)
    except BrokenPipeError:
        raise
    except Exception as error:
        status, message = describe(error)
        return status, message.replace("gmir", name, 1) if status == BUG else message
    return OK, ""


def _describe_invalid(module: Module, complaint: str, arguments: argparse.Namespace) -> str:
    from mir.explain.story import blame
    from mir.explain.trace import trace

    culprit = "gmir or in a loaded rule" if arguments.load else "gmir"
    heading = f"{module.source.path}: internal error: invalid output, which is a bug in {culprit}"
    origin = blame(trace(module, **compile_options(arguments)), complaint)
    return "\n".join(filter(None, (heading, complaint, origin)))


def _write_description(module: Module, binary: bytes, output: str, name: str) -> None:
    import json

    target = target_of(module)
    if target.describe is None:
        raise UsageError(f"--describe is not for the target {target.name}")
    if output == "-" or output.endswith(".json"):
        raise UsageError("--describe writes beside the output, so -o must name a file, not .json")
    path = str(Path(output).with_suffix(".json"))
    refuse_overwriting(path, name)
    write_output(path, f"{json.dumps(target.describe(module, binary), indent=2)}\n".encode())


def _report(outcomes: Iterable[tuple[int, str]]) -> int:
    worst = OK
    for status, message in outcomes:
        worst = max(worst, status)
        if message:
            print(message, file=sys.stderr)
    return worst
