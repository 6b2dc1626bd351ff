"""Runs the VALUES lines of the files under fixtures/.

    # VALUES: --entry f --arg 7 --arg f32[]=1,2 => result = 5; arg1 = 2.0, 4.0

Left of `=>` are the arguments of `gmir run`. Right of it are some of the lines that it prints,
joined by `;`: `result`, or `result0`, `result1`..., and `arg0`... A lone result needs no name. An
element is a number (hexadecimal gives a float's bits), `nan` for any NaN, `~1.5` for a float within
a math library's error, or `?` for anything. A closing `...` skips the rest of a buffer.

The values must hold in the interpreter as the file is read and after each stage before selection,
and on OpenCL, at -O0 and at -O1. With `-t vulkan`, Vulkan takes OpenCL's place.
`VALUES-INTERPRETER:` leaves out the device.
"""

import argparse
import math
import re
import shlex

import pytest
from harness import FIXTURES
from values import LEVELS, interpret_after, stages_of

import mir
from mir.cli import run as command
from mir.cli.common import compile_options, read_input
from mir.ir.bits import AnyNaN, lanes_of, refines
from mir.ir.values import bits_to_float
from mir.run.arguments import element_type, parse_lane
from mir.run.launches import Outcome
from mir.run.running import plan
from mir.run.wrapper import needs_wrapping, wrap
from mir.target import find_target

VALUES = re.compile(r"[#;] *VALUES(-INTERPRETER)?: *(.*?) *=> *(.*)")
TOLERANCES = {16: 4e-3, 32: 4e-6, 64: 1e-14}


def lines():
    for path in sorted(path for path in FIXTURES.rglob("*") if path.suffix in (".mir", ".ll")):
        for index, found in enumerate(VALUES.findall(path.read_text(encoding="utf-8"))):
            yield pytest.param(path, *found, id=f"{path.relative_to(FIXTURES)}:{index}")


def matches(word, lane, type):
    if word in ("?", "undef", "poison"):
        return True
    if word == "nan":
        return refines(AnyNaN(type.bits), lane)
    if word.startswith("~") and isinstance(lane, int):
        slack = TOLERANCES[type.bits]
        number = bits_to_float(lane, type.bits)
        return math.isclose(float(word[1:]), number, rel_tol=slack, abs_tol=slack / 16)
    return lane == parse_lane(word.lstrip("~"), type)


def check(outcome, expected, where):
    for line in expected.split(";"):
        name, _, listed = (part.strip() for part in line.rpartition("="))
        if name.startswith("arg"):
            index = int(name[3:])
            lanes, type = outcome.lanes(index), element_type(outcome.buffers[index])
        else:
            result = outcome.named_results()[name or "result"]
            lanes, type = lanes_of(result.value), result.type.element
        words = [word.strip() for word in listed.split(",")]
        if words[-1] == "...":
            words[-1:] = ["?"] * (len(lanes) - len(words) + 1)
        same = len(words) == len(lanes) and all(map(matches, words, lanes, [type] * len(lanes)))
        assert same, f"{where}: expected {line.strip()}, but:\n{outcome}"


@pytest.mark.parametrize(("path", "no_device", "given", "expected"), list(lines()))
def test_values(path, no_device, given, expected):
    parser = argparse.ArgumentParser()
    command.add_arguments(parser)
    arguments = parser.parse_args([str(path), *shlex.split(given)])
    module, options = read_input(str(path), arguments), compile_options(arguments)
    sizes = [command.sizes("size", each) for each in (arguments.global_size, arguments.local_size)]
    launch = plan(module, arguments.arg, arguments.entry, *sizes)
    check(interpret_after(module, launch), expected, "as read")

    unwrap = lambda outcome: outcome  # noqa: E731
    if needs_wrapping(launch.function):
        module, launch, unwrap = wrap(module, launch)
    target = options.pop("target") or "spirv64"
    for level in LEVELS:
        options |= {"optimize": level, "entry": launch.function.name}
        for stage, staged in stages_of(module, target, **options):
            check(unwrap(interpret_after(staged, launch)), expected, f"-O{level}, after {stage}")
        binary = mir.compile(staged)
        assert find_target(target).validate(binary) is None
        if target in ("spirv64", "vulkan", "amdgpu") and not no_device:
            buffers = find_target(target).device().run(binary, launch)
            check(unwrap(Outcome(buffers)), expected, f"-O{level}, on {target}")
