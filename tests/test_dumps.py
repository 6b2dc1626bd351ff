"""llc's dumps after its IR translator: AArch64's give the right values, others that or an error."""

import re
import subprocess

import pytest
from harness import FIXTURES, assert_resumes, assert_valid

import mir

CALLS = FIXTURES / "dumps" / "calls.c"
ENTRIES = re.findall(r"^long (entry_\w+)", CALLS.read_text(encoding="utf-8"), re.MULTILINE)
LEAVES = """
long entry_leaf(int x) { return x < 3 ? x * 5L : -x; }
float scale(signed char a, float b, long c) { return a * b + c; }
long ten(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j) {
  return a - j;
}
"""


def tool(*command, text):
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


def llvm_ir(source, triple, *flags):
    command = ["clang-22", f"--target={triple}", "-nogpulib", "-S", "-emit-llvm", *flags]
    return tool(*command, "-x", "c", "-", "-o", "-", text=source)


def dump(ir, *flags):
    return tool("llc-22", "-global-isel", "-stop-after=irtranslator", *flags, text=ir)


def result(module, entry, *arguments, on="interpreter"):
    return mir.launch(module, *arguments, entry=entry, on=on).results


@pytest.mark.parametrize(
    ("triple", "flags"),
    [
        ("aarch64-linux-gnu", "-O0"),
        ("aarch64-linux-gnu", "-O0 -g"),
        ("aarch64-linux-gnu", "-O2"),
        ("aarch64-linux-gnu", "-O2 -g"),
        ("arm64-apple-macos", "-O1 -fno-stack-protector"),
    ],
)
def test_aarch64_gives_the_values_of_its_ir(triple, flags):
    ir = llvm_ir(CALLS.read_text(encoding="utf-8"), triple, *flags.split())
    text = dump(ir, flags.split()[0])
    assert "-O0" in flags or ("G_BRJT" in text and "TCRETURNdi" in text)
    module, reference = mir.parse(text), mir.parse(ir)
    for entry in ENTRIES:
        for x in (*range(-1, 7), *range(9, 16)) if "switch" in entry else (-3, 6):
            assert result(module, entry, x) == result(reference, entry, x), (entry, x)
    assert_valid(assert_resumes(module) if flags == "-O2" else mir.compile(module))
    if flags == "-O2 -g":
        for entry in ENTRIES:
            assert result(module, entry, 6, on="spirv64") == result(reference, entry, 6), entry


@pytest.mark.parametrize("triple", ["x86_64-linux-gnu", "riscv64-linux-gnu", "amdgcn-amd-amdhsa"])
@pytest.mark.parametrize(
    ("index", "entry", "arguments"),
    [(0, "entry_leaf", [2]), (1, "scale", [-3, 1.5, 7]), (2, "ten", range(1, 11))],
)
def test_other_targets_are_right_or_refused(triple, index, entry, arguments):
    ir = llvm_ir(re.split(r"(?<=})\n", LEAVES)[index], triple, "-O2")
    try:
        module, complaint = mir.parse(dump(ir)), ""
    except mir.CompileError as error:
        complaint = str(error)
    if complaint:
        assert "compile the .ll instead" in complaint
    else:
        assert result(module, entry, *arguments) == result(mir.parse(ir), entry, *arguments)


@pytest.mark.parametrize(
    ("triple", "body", "line"),
    [
        ("riscv64", "void @f() { call void @f() ret void }", "ADJCALLSTACKDOWN"),
        ("amdgcn", "amdgpu_kernel void @f(ptr %p) { store i8 1, ptr %p ret void }", "COPY $sgpr"),
        ("aarch64", "void @f(ptr %g) { call void %g() ret void }", "BLR"),
        ("aarch64", "void @f(ptr byval(i64) %p) { store i8 1, ptr %p ret void }", "COPY"),
        ("spirv64", "i32 @f(i32 %x) { ret i32 %x }", "Op"),
    ],
)
def test_what_cannot_be_undone_is_refused_at_its_line(triple, body, line):
    with pytest.raises(mir.CompileError, match=r"compile the \.ll instead") as raised:
        mir.parse(dump(f'target triple = "{triple}"\ndefine {body}'))
    assert line in raised.value.diagnostics[0].source_line
