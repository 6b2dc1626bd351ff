"""The same module, however its file was saved, and whatever was read before it."""

import re
import struct
import subprocess

import numpy as np
import pytest
from harness import EXAMPLES, assert_resumes, assert_valid
from samples import LLVM_SAMPLE

import mir
from mir.text.numbers import parse_number

pytestmark = pytest.mark.usefixtures("tier")

TEXTS = {"reduce.mir": (EXAMPLES / "reduce.mir").read_text(), "sample.ll": LLVM_SAMPLE}
VARIANTS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "no final newline": str.rstrip,
    "trailing spaces": lambda text: text.replace("\n", " \t\n"),
    "wide spaces": lambda text: re.sub(r"(?<=[,=]) |(?<=define) ", "  \t", text),
    "no spaces": lambda text: text.replace(", ", ",").replace(" = ", "="),
    "empty lines": lambda text: text.replace("\n", "\n\n"),
    "comments": lambda text: re.sub(r"(?m)^( +%.*)$", r'\1 ; 5% of "%x" [é', text),
    "non-ASCII names": lambda text: text.replace("%out", "%résultat"),
    "quoted names": lambda text: re.sub(r"%out\b", '%"the result; 1"', text),
}


@pytest.mark.parametrize("name", TEXTS)
@pytest.mark.parametrize("variant", VARIANTS)
def test_variant_gives_the_same_bytes(name, variant):
    text = TEXTS[name]
    assert assert_resumes(mir.parse(VARIANTS[variant](text), name)) == mir.compile(mir.parse(text))


def test_other_encodings_are_named():
    with pytest.raises(mir.CompileError, match="not UTF-8"):
        mir.parse(LLVM_SAMPLE.encode("utf-16"))


def test_opencl_c_is_sent_to_clang():
    with pytest.raises(mir.CompileError, match=r"clang .* -emit-llvm"):
        mir.read(EXAMPLES / "matmul.cl")


def test_named_types_are_not_shared_between_modules():
    offsets = []
    for first in ("i8", "i64", "i8"):
        text = str(mir.parse(LLVM_SAMPLE.replace("{ i8, i32 }", f"{{ {first}, i32 }}")))
        offset = re.search(r"%field:_\(p0\) = inbounds G_PTR_ADD %slot, (%\d+)", text)[1]
        offsets += re.findall(
            rf"{offset}:_\(s64\) = G_CONSTANT i64 (\d+)", text.partition("name: sample")[2]
        )
    assert offsets == ["4", "8", "4"]


def test_a_defined_function_is_not_a_built_in():
    call = "define i64 @f() {\n %x = call i64 @_Z13get_global_idj(i32 0)\n ret i64 %x\n}\n"
    own = "define i64 @_Z13get_global_idj(i32 %d) { ret i64 7 }"
    assert "G_GLOBAL_ID" in str(mir.parse(call))
    assert "G_GLOBAL_ID" not in str(mir.parse(call + own))


@pytest.mark.parametrize(
    "flags", ["-O0", "-O2", "-O2 -g", "-O0 -g", "-O2 -fno-discard-value-names"]
)
def test_clang_output(flags, tmp_path):
    command = ["clang-22", "-cl-std=CL1.2", "--target=spirv64", "-emit-llvm", *flags.split()]
    for kind, name in (("-S", "out.ll"), ("-c", "out.bc")):
        subprocess.run([*command, kind, EXAMPLES / "matmul.cl", "-o", tmp_path / name], check=True)
    binary = assert_resumes(mir.read(tmp_path / "out.ll"))
    assert_valid(binary)
    assert mir.compile(mir.read(tmp_path / "out.bc")) == binary


def test_damaged_bitcode_is_refused():
    with pytest.raises(mir.CompileError, match="cannot read the bitcode"):
        mir.parse(b"BC\xc0\xde" + bytes(range(60)))


@pytest.mark.parametrize(
    ("text", "bits"),
    [
        ("0.1", 0x3DCCCCCD),
        ("-0.0", 0x80000000),
        ("1e39", 0x7F800000),
        ("16777217.0", 0x4B800000),
        ("16777217.00000000001", 0x4B800001),  # rounding to a double first would give a tie
        ("0x7FF4000000000000", 0x7FA00000),
        ("0x" + struct.pack(">d", 2.0**-149).hex(), 1),
    ],
)
def test_floats_round_once(text, bits):
    assert parse_number(text, mir.types.f32) == bits


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("@g = global " + "[1 x " * 500 + "i8" + "]" * 500 + " undef", "nest at most"),
        ("%t = type { %t }\n@g = global %t undef", "contains itself"),
        ("define void @f(i99999 %x) { ret void }", "a scalar has 1 to"),
        ("define void @f(<99999 x i8> %x) { ret void }", "a vector has 1 to"),
        ("define void @f([999999999 x i8] %x) { ret void }", "at most 16384 members"),
        ("@g = global [99999999999 x [99999999999 x i8]] undef", "an object has at most"),
    ],
)
def test_limits_are_stated(text, message):
    with pytest.raises(mir.CompileError, match=message):
        mir.parse(text)


def test_a_zeroed_array_is_not_expanded():
    module = mir.parse("@g = addrspace(1) global [1000000000 x i32] zeroinitializer")
    binary = assert_resumes(module)
    assert_valid(binary)
    assert len(binary) < 400


def test_opencl_blocks_need_no_function_pointers():
    source = b"""kernel void k(global int *out, int n) {
        int (^captures)(int) = ^(int x) { return x + n; };
        int (^alone)(int) = ^(int x) { return x * 2; };
        *out = captures(alone(3));
    }"""
    command = "clang-22 -x cl -cl-std=CL2.0 --target=spirv64 -O0 -S -emit-llvm - -o -"
    module = mir.parse(subprocess.check_output(command.split(), input=source))
    assert_valid(assert_resumes(module))
    assert mir.launch(module, np.zeros(1, "i4"), 4).buffers[0].tolist() == [10]
