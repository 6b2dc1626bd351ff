"""The SPIR-V builder by itself, the assembly text, large initializers, and edited selected MIR."""

import random
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from harness import EXAMPLES, FIXTURES, ROOT, assert_resumes, assert_valid, gmir

import mir
from targets.spirv.builder import SpirvBuilder
from targets.spirv.disassembler import disassemble
from targets.spirv.encoding import SpirvError

ASSEMBLERS = sorted({shutil.which("spirv-as"), shutil.which("spirv-as", path="/usr/bin")} - {None})
HEADER_BYTES = 20


def test_the_manuals_kernel_is_valid_and_runs(tmp_path, monkeypatch):
    manual = (ROOT / "docs" / "spirv.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], {})
    assert_valid(Path("double.spv").read_bytes())
    outcome = gmir("run", "double.spv", "--global-size", 3, "--arg", "f32[]=1,2,3.5")
    assert outcome.text.strip() == "arg0 = 2.0, 4.0, 7.0", outcome.errors


def test_builder_interns_types_and_constants():
    b = SpirvBuilder()
    byte, single = b.OpTypeInt(8, 0), b.OpTypeFloat(32)
    assert b.OpTypeInt(8, 0) == byte
    assert b.OpConstant(byte, -1) == b.OpConstant(byte, 255)
    assert b.OpConstant(single, 0.0) != b.OpConstant(single, -0.0)
    assert b.OpTypeStruct(byte) != b.OpTypeStruct(byte, result=b.new_id())
    assert "Int8" in b.capabilities


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda b: b.OpTypeInt(32), "lacks an operand"),
        (lambda b: b.OpTypeVoid(1), "too many operands"),
        (lambda b: b.OpTypeVector(4, 4), "needs an id"),
        (lambda b: b.OpCapability("Kernal"), "no Capability 'Kernal'"),
        (lambda b: b.OpCapability("GroupNonUniform"), "needs SPIR-V 1.3"),
        (lambda b: (b.OpLabel(), b.finish()), "lacks its OpFunctionEnd"),
    ],
)
def test_builder_says_what_is_wrong(misuse, message):
    with pytest.raises(SpirvError, match=message):
        misuse(SpirvBuilder((1, 2)))


def awkward_numbers_and_names():
    b, draw = SpirvBuilder(), random.Random(1)
    for bits, mantissa in ((16, 10), (32, 23), (64, 52)):
        infinity = (1 << bits - 1) - (1 << mantissa)
        edges = [0, 1, 3, (1 << mantissa) - 1, 1 << mantissa, infinity - 1, infinity, infinity + 1]
        edges += infinity | 1 << mantissa - 1, *(draw.getrandbits(bits - 1) for _ in range(300))
        for value in (sign << bits - 1 | edge for edge in edges for sign in (0, 1)):
            for type in (b.OpTypeFloat(bits), b.OpTypeInt(bits, 0)):
                b.OpConstant(type, value)
        b.OpConstant(b.OpTypeInt(bits, 1), -5)
    for name in ("", "four", 'a "b" \\ c', "new\nline; tab\t", "größe", "%1"):
        b.OpName(b.OpTypeVoid(), name)
    return b.finish()


@pytest.mark.parametrize("assembler", ASSEMBLERS)
def test_text_assembles_to_the_same_words(assembler):
    paths = [*EXAMPLES.glob("*.mir"), *(FIXTURES / "spirv").iterdir()]
    modules = [mir.read(path) for path in paths if b"ERROR:" not in path.read_bytes()]
    for binary in (awkward_numbers_and_names(), *(mir.compile(m, debug=True) for m in modules)):
        command = [assembler, "--preserve-numeric-ids", "-o", "-", "-"]
        done = subprocess.run(command, input=disassemble(binary).encode(), capture_output=True)
        assert done.returncode == 0, done.stderr
        assert disassemble(binary[:HEADER_BYTES] + done.stdout[HEADER_BYTES:]) == disassemble(
            binary
        )
        assert done.stdout[HEADER_BYTES:] == binary[HEADER_BYTES:]


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.mir")), ids=lambda path: path.name)
def test_lines_survive_printing(path):
    assert "OpLine" in disassemble(assert_resumes(mir.read(path), debug=True))


def test_a_constant_array_of_a_million_elements():
    numbers = np.arange(1_000_000) * 7919 % 10_007
    module = mir.parse(f"""
@table = addrspace(2) constant [1000000 x i32] [{", ".join(f"i32 {n}" for n in numbers.tolist())}]
define spir_kernel void @look_up(ptr addrspace(1) %out, i32 %i) {{
  %p = getelementptr i32, ptr addrspace(2) @table, i32 %i
  %x = load i32, ptr addrspace(2) %p
  store i32 %x, ptr addrspace(1) %out
  ret void
}}""")
    assert_valid(binary := mir.compile(module))
    outcome = mir.launch(binary, "i32[1]", "i32=999999", on="spirv64")
    assert outcome.buffers[0][0] == numbers[-1]


def test_a_long_chain_of_initializers():
    count = 2 * sys.getrecursionlimit()
    lines = [f"@g{n} = addrspace(1) global ptr addrspace(1) @g{n + 1}" for n in range(count)]
    assert_valid(
        mir.compile(mir.parse("\n".join([*lines, f"@g{count} = addrspace(1) global i8 0"])))
    )


SELECTED = """--- |
  define i32 @f(i32) { unreachable }
...
---
format: 1
stage: select
target: spirv64
...
---
name: f
body: |
  bb.0:
    %x:int(s32) = COPY $arg0
    EDITED
    OpReturnValue %x
...
"""


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("%y:int(s32) = OpIAdd %x", "lacks an operand"),
        ("%y:int(s32) = OpIAdd %x, %x, %x", "too many operands"),
        ("%y:int(s32) = OpIAdd %x, 1", "needs an id"),
        ("%y:int(s32) = OpIAd %x, %x", "unknown opcode"),
        ("OpIAdd %x, %x", "needs a result"),
        ("%y:int(s32) = OpStore %x, %x", "too many results"),
        ("%y:int(s7) = OpUConvert %x", "no type for"),
        ("%y:int(<5 x s32>) = OpCompositeConstruct %x", "no type for"),
        ("%y:int(s32) = OpLoad @nowhere", "undefined symbol"),
        ("%y:int(s32) = OpLoad @__spirv_BuiltInNothing", "no BuiltIn"),
        ("%y:int(s32) = OpExtInst OpenCL.std, nothing, %x", "'nothing'"),
        ("%y:int(s32) = OpCompositeExtract %x, %x", "must be a constant"),
        ("%y:int(s32) = OpTypeInt 32, 0", "cannot stand in a function"),
        ("OpFunctionEnd", "cannot stand in a function"),
        ("%y:int(s32) = G_ADD %x, %x", "is generic"),
    ],
)
def test_edited_selected_code_gets_a_located_error(line, message):
    with pytest.raises(mir.CompileError, match=message) as raised:
        mir.compile(mir.parse(SELECTED.replace("EDITED", line)))
    assert raised.value.diagnostics[0].source_line.strip() == line
