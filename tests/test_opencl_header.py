"""Every function that clang's opencl-c.h declares is compiled to valid SPIR-V or refused by name.

One overload in `GMIR_HEADER_STEP` is tried, and at least one of each name. A step of 1 tries all.
"""

import os
import re
import shutil
import subprocess
from collections import defaultdict

import pytest
from harness import assert_valid

import mir

pytestmark = pytest.mark.skipif(not shutil.which("clang-22"), reason="needs clang-22")

STEP = int(os.environ.get("GMIR_HEADER_STEP", "40"))
DECLARATION = re.compile(r"^(\w[\w *]*?) *\b(\w+) *\(([^()]*)\);", re.MULTILINE)
# Enqueueing from the device, clocks, and the vendors' extensions.
REFUSED = re.compile(r"intel_|amd_|arm_|clock_read|.*(_event$|_event_|_queue$|_marker)")
CONSTANT_LAST_ARGUMENT = re.compile("sub_group_clustered")
HALF = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable"


def clang(source, triple, *options):
    command = ["clang-22", "-x", "cl", "-cl-std=CL3.0", f"--target={triple}", "-cl-no-stdinc"]
    command += ["-include", "opencl-c.h", "-w", *options, "-o", "-", "-"]
    done = subprocess.run(command, input=source, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def wrapper(index, result, name, parameters):
    parameters = re.sub(r"size_t\[\d\]", "private size_t *", parameters)
    types = [re.sub(r"\b(\w+)$", drop_name, each.strip()) for each in parameters.split(",")]
    types = [type for type in types if type not in ("void", "")]
    arguments = [f"a{at}" for at in range(len(types))]
    listed = ", ".join(f"{type} {each}" for type, each in zip(types, arguments, strict=True))
    if CONSTANT_LAST_ARGUMENT.match(name):
        arguments[-1] = "4u"
    if name.startswith("write_image") and len(arguments) == 4:
        arguments[2] = "0"  # the only mipmap level that can be written
    return f"{result} try_{name}_{index}({listed}) {{ return {name}({', '.join(arguments)}); }}"


def drop_name(found):
    before = found.string[: found.start()].split()
    qualifiers = {"const", "unsigned", "volatile", "read_only", "write_only", "read_write"}
    is_type = all(word.lstrip("_") in qualifiers for word in before)
    return found[0] if is_type or found[0] in ("int", "long", "short", "char") else ""


def wrappers(triple):
    """Those that must compile, and for each other name one that must be refused."""
    header = clang("", triple, "-E", "-P")
    header = re.sub(r"__attribute__ ?\(\((\w+(\([^)]*\))?)\)\)", "", header)
    overloads = defaultdict(list)
    for result, name, parameters in DECLARATION.findall(header):
        if not result.startswith("typedef") and "..." not in parameters:
            overloads[re.sub(r"\d+|_rt.|_sat", "", name) if "convert" in name else name].append(
                (result, name, parameters)
            )
    assert len(overloads) > 400
    supported = [
        wrapper(index, *each)
        for number, (name, listed) in enumerate(overloads.items())
        if not REFUSED.match(name)
        for index, each in enumerate(listed)
        if index % STEP == number % min(STEP, len(listed))
    ]
    return supported, [name for name in overloads if REFUSED.match(name)]


@pytest.mark.parametrize("triple", ["spirv64", "spirv32"])
def test_each_declaration_is_valid_and_none_is_imported(triple):
    supported, _ = wrappers(triple)
    text = clang("\n".join([HALF, *supported]), triple, "-O1", "-S", "-emit-llvm")
    binary = mir.compile(mir.parse(text), triple)
    assert_valid(binary)
    assert not re.search(rb"_Z\d+\w{4}", binary)


def test_the_others_are_refused_by_name():
    _, refused = wrappers("spirv64")
    assert "enqueue_marker" in refused
    for name in refused:
        callee = f"@_Z{len(name)}{name}v()"
        text = f"declare void {callee}\ndefine void @f() {{\n  call void {callee}\n  ret void\n}}"
        with pytest.raises(mir.CompileError, match=f":3:.*the built-in {name} is not supported"):
            mir.parse(text)
