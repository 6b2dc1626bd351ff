"""AMDGPU's intrinsics in compiled kernels."""

import subprocess
import sys

import numpy
import pytest
from harness import gmir

TRIPLE = 'target triple = "amdgcn-amd-amdhsa"\n'
IN_A_WAVE = {
    "i32": [
        *(
            "ubfe(i32 %x, i32 3, i32 40)",
            "sbfe(i32 %x, i32 %id, i32 37)",
            "sbfe(i32 %x, i32 28, i32 9)",
        ),
        *("readlane(i32 %x, i32 52)", "readfirstlane(i32 %sum)", "readlane(i32 %wide, i32 3)"),
        *(
            "writelane(i32 7, i32 41, i32 %x)",
            "ds.bpermute(i32 84, i32 %x)",
            "ds.bpermute(i32 %x, i32 %id)",
        ),
        *(
            "icmp(i32 %vote, i32 1, i32 32)",
            "icmp(i32 9, i32 %id, i32 36)",
            "icmp(i32 1, i32 2, i32 33)",
        ),
        *("fcmp(float 0.5, float %f, i32 4)", "ballot(i1 %odd)", "wavefrontsize()"),
        *("mbcnt.lo(i32 %x, i32 %id)", "mbcnt.hi(i32 %x, i32 %id)", "frexp.exp(float %f)"),
        *[
            f"update.dpp(i32 %id, i32 %x, i32 {control}, i32 15, i32 {banks}, i1 {zero})"
            for control in (0x1B, 0x103, 0x112, 0x125, 0x140, 0x141, 0x156, 0x169)
            for banks, zero in ((15, 1), (13, 0))
        ],
        *[
            f"{name}(i32 %id, i32 %x, i32 305419896, i32 -19088744, i1 0, i1 1)"
            for name in ("permlane16", "permlanex16")
        ],
    ],
    "float": [
        *("fmul.legacy(float %f, float -3.0)", "fma.legacy(float %f, float -3.0, float -0.0)"),
        *("fmed3(float 4.0, float %f, float -2.0)", "fract(float %f)", "frexp.mant(float %f)"),
    ],
}


@pytest.mark.parametrize("level", ["-O0", "-O1"])
def test_compiled_waves_agree_with_the_interpreter(level, tmp_path):
    listed = [(type, call) for type in IN_A_WAVE for call in IN_A_WAVE[type]]
    steps = "".join(
        f"%r{n} = call {type} @llvm.amdgcn.{call}\n"
        f"%p{n} = getelementptr [32 x i32], ptr addrspace(1) %out, i32 {n}, i32 %id\n"
        f"store {type} %r{n}, ptr addrspace(1) %p{n}\n"
        for n, (type, call) in enumerate(listed)
    )
    path = tmp_path / "wave.ll"
    path.write_text(f"""{TRIPLE}define amdgpu_kernel void @k(ptr addrspace(1) %out) {{
        %id = call i32 @llvm.amdgcn.workitem.id.x()
        %x = mul i32 %id, -1640531535
        %sum = add i32 %x, 5
        %short = trunc i32 %x to i16
        %wide = sext i16 %short to i32
        %odd = icmp slt i16 %short, 0
        %vote = zext i1 %odd to i32
        %whole = sitofp i16 %short to float
        %f = fmul float %whole, 0x3F30000000000000
        {steps}ret void
    }}""")
    launch = ["--global-size", "32", "--local-size", "32", "--arg", f"u32[{32 * len(listed)}]"]
    for device in ("interpreter", "amdgpu"):
        outcome = gmir(
            "run", path, level, "--on", device, *launch, "-o", tmp_path / f"{device}.npz"
        )
        assert outcome.status == 0, outcome.errors
    wanted, got = (
        numpy.load(tmp_path / f"{each}.npz")["arg0"].reshape(-1, 32)
        for each in ("interpreter", "amdgpu")
    )
    assert [call for (_, call), x, y in zip(listed, wanted, got, strict=True) if any(x != y)] == []


def test_kernels_without_intrinsics_import_none_of_their_rules():
    kernel = "define amdgpu_kernel void @k(ptr %p) {\n store i32 1, ptr %p\n ret void\n}"
    script = (
        f"import sys, mir; mir.transform(mir.parse({TRIPLE + kernel!r}), stop_after='select')\n"
        "print([name for name in sys.modules if 'combines.intrinsics' in name])"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "[]\n", done.stderr
