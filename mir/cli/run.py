"""Run a kernel or a function, in the reference interpreter or on a device."""

import argparse
import contextlib
import io
import re
import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from mir.cli import OK
from mir.cli.common import (
    add_compile_options,
    compile_options,
    read_input,
    refuse_overwriting,
    write_output,
)
from mir.errors import Refusal, Source, UsageError
from mir.ir.bits import lanes_of, split
from mir.ir.module import Module
from mir.ir.types import FLOAT
from mir.run.arguments import Typed
from mir.run.interpreter import MAX_STEPS
from mir.run.launches import Outcome
from mir.run.running import INTERPRETER, launch, launch_binary, plan
from mir.target import MODULES, find_target, target_names

ARGUMENT_HELP = """one for each parameter: a number (7, f32=2.5, or 1,2,3,4 for a vector), a buffer
(data.npy, i32[64] for zeros, f32[]=1,2,3) or local memory (local[256])"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("input", metavar="INPUT", help="a module, a compiled binary, or - for standard input")
    add("--arg", action="append", default=[], metavar="VALUE", help=ARGUMENT_HELP)
    add("--global-size", metavar="X[,Y[,Z]]", help="how many work-items; the default is one group")
    add("--on", metavar="TARGET", help=f"{INTERPRETER} (the default), {', '.join(MODULES)}")
    add("-o", "--output", metavar="RESULT.npz", help="save the buffers instead of printing them")
    add(
        "--max-steps",
        type=int,
        default=MAX_STEPS,
        metavar="N",
        help="the limit for each work-group, in the interpreter and the emulator",
    )
    add("--check-stages", action="store_true", help="name the rewrite that changes the result")
    add_compile_options(parser)
    # So that `--arg -1e9`, `--arg -inf` and `--arg -1,2` are values, not options.
    parser._negative_number_matcher = re.compile(r"-([\d.]|inf|nan)")


def sizes(option: str, text: str | None) -> tuple[int, ...] | None:
    if text is not None and not re.fullmatch(
        r"[1-9]\d{0,11}(, *[1-9]\d{0,11}){0,2}", text, re.ASCII
    ):
        raise UsageError(f"{option} must be X[,Y[,Z]], each at least 1, not '{text}'")
    return None if text is None else tuple(map(int, text.split(",")))


def run(arguments: argparse.Namespace) -> int:
    for name in (arguments.input, *arguments.arg) if arguments.output else ():
        if name == arguments.input or name.endswith(".npy"):
            refuse_overwriting(arguments.output, name)
    outcome = _outcome(arguments)
    sys.stdout.write(outcome.printed)
    if arguments.output:
        arrays = {f"arg{index}": buffer for index, buffer in outcome.buffers.items()}
        arrays |= {name: _as_array(each) for name, each in outcome.named_results().items()}
        archive = io.BytesIO()
        np.savez(archive, allow_pickle=False, **arrays)
        write_output(arguments.output, archive.getvalue())
        for index in outcome.unknown or ():
            print(
                f"gmir: note: arg{index} has undefined or poison bits, saved as 0", file=sys.stderr
            )
    elif text := str(outcome):
        print(text)
    return OK


def _outcome(arguments: argparse.Namespace) -> Outcome:
    options, on, path = compile_options(arguments), arguments.on, Path(arguments.input)
    is_on_device = on not in (None, INTERPRETER)
    if is_on_device:
        find_target(on)
    if arguments.target and on not in (None, INTERPRETER, arguments.target):
        raise UsageError(f"--on {on} cannot run what -t {arguments.target} gives")
    if arguments.max_steps < 1:
        raise UsageError("--max-steps must be at least 1")
    options.pop("target")
    options["global_size"] = sizes("--global-size", arguments.global_size)
    options["local_size"] = sizes("--local-size", arguments.local_size)
    is_text = path.suffix in ("", ".mir", ".ll", ".bc")
    owners = [
        name for name in target_names() if not is_text and find_target(name).suffix == path.suffix
    ]
    if not owners:
        arguments.target = on if is_on_device else arguments.target
        module = read_input(arguments.input, arguments)
        if arguments.check_stages:
            _check_stages(module, arguments, options)
        return launch(
            module, *arguments.arg, on=on or INTERPRETER, max_steps=arguments.max_steps, **options
        )
    if arguments.check_stages:
        raise UsageError("--check-stages needs a module, not a compiled binary")
    if on not in (None, *owners):
        raise UsageError(f"a {path.suffix} file runs with --on {owners[0]}, not --on {on}")
    binary, chosen = (
        Source(arguments.input, path.read_bytes()),
        ("entry", "global_size", "local_size"),
    )
    entry, whole, local = map(options.get, chosen)
    on = on or _owner_of(binary, owners)
    return launch_binary(binary, on, arguments.arg, entry, whole, local, arguments.max_steps)


def _check_stages(module: Module, arguments: argparse.Namespace, options: dict[str, Any]) -> None:
    from mir.explain.stage_check import check_stages

    options = dict(options, target=arguments.target, max_steps=arguments.max_steps)
    launched = map(options.pop, ("entry", "global_size", "local_size"))
    planned, report = plan(module, arguments.arg, *launched), partial(print, file=sys.stderr)
    check_stages(module, planned, report, arguments.on in target_names(), **options)


def _owner_of(binary: Source, owners: list[str]) -> str:
    """Targets can share a suffix. If none reads the binary, the first says why."""
    for name in owners if owners[1:] else ():
        with contextlib.suppress(Refusal):
            find_target(name).device().kernels(binary.data)
            return name
    return owners[0]


def _as_array(result: Typed) -> np.ndarray:
    """An integer is widened to a size that NumPy has, or else given as its bytes."""
    bits = result.type.element.bits
    size = next((size for size in (1, 2, 4, 8) if bits <= 8 * size), result.type.element.bytes)
    known = (data & ~unknown for data, unknown in (split(x, bits) for x in lanes_of(result.value)))
    data = b"".join(lane.to_bytes(size, "little") for lane in known)
    kind = "f" if result.type.bank == FLOAT else "i" if bits == 8 * size else "u"
    array = np.frombuffer(data, f"{kind}{size}" if size <= 8 else f"{size}u1")
    return array if result.type.is_vector else array.reshape(array.shape[1:])
