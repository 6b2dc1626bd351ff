"""Encodings, branches, spill code and the file, with LLVM's assembler and linker as the judges."""

import re
import shutil
from pathlib import Path

import amdgpu_judge as judge
import numpy as np
import pytest
from amdgpu_selected import BUFFER, instructions, kernel, run

import mir
from mir.run.running import plan
from targets.amdgpu import isa
from targets.amdgpu.disassembler import disassemble
from targets.amdgpu.emit import allocate, branches
from targets.amdgpu.run import Emulator
from targets.amdgpu.run.loader import CodeObject
from targets.amdgpu.validate import validate

VALUES = """%s:sgpr(s32) = s_mov_b32 #7
%t:sgpr(s32) = s_mov_b32 #9
%v:vgpr(s32) = v_not_b32 %id
%m:mask(s32) = v_cmp_eq_u32 %id, %v
"""
# What only graphics, debuggers and matrix units use, or what takes operands in a way of its own.
NOT_SELECTED = re.compile(
    r".*(dual|wmma|movrel|swap|fma[am]k|dot|sad_|permlane64|pk_fmac"
    r"|addtid|bvh|atc|_reg|sendmsg|etreg|rfe|call|pc_|illegal|csub)"
)
GLOBALS = """target triple = "spirv64"
@"a b" = internal addrspace(1) constant [3 x i32] [i32 5, i32 6, i32 7]
@pointer = addrspace(1) global ptr addrspace(1) getelementptr (i8, ptr addrspace(1) @"a b", i64 4)
@zeros = addrspace(1) global [100000 x i32] zeroinitializer, align 256
define spir_kernel void @k(ptr addrspace(1) %out, i64 %n) {
  %pointer = load ptr addrspace(1), ptr addrspace(1) @pointer
  %six = load i32, ptr addrspace(1) %pointer
  %in.table = getelementptr i32, ptr addrspace(1) @"a b", i64 %n
  %seven = load i32, ptr addrspace(1) %in.table
  %zero = load i32, ptr addrspace(1) getelementptr (i8, ptr addrspace(1) @zeros, i64 300000)
  %product = mul i32 %six, %seven
  %sum = add i32 %product, %zero
  store i32 %sum, ptr addrspace(1) %out
  ret void
}"""


def spelled(entry):
    """The instruction as selected code, on fresh registers."""
    lines, results, operands = [], [], []
    for field, kind, bits in entry.operands:
        type = f"{'sgpr' if kind == 's' else 'vgpr'}(s{max(bits, 32)})"
        name = f"%{entry.name}.{field}"
        is_loaded = field == "data" and entry.name.startswith("buffer_load")
        if kind == "k":
            operands.append("#1")
        elif is_loaded or (field in ("dst", "sdst") and entry.encoding != "SOPK"):
            results.append(f"{name}:{type}")
        else:
            lines.append(f"{name}:{type} = REG_SEQUENCE {', '.join(['#0'] * -(-bits // 32))}")
            operands.append(name)
    operands += ["offen"] * bool(entry.operand("srsrc")) + ["glc"] * ("atomic" in entry.name)
    return [
        *lines,
        f"{', '.join(results)}{' = ' * bool(results)}{entry.name} {', '.join(operands)}",
    ]


def test_every_instruction_of_the_table():
    entries = [
        x for x in dict.fromkeys(isa.entries().values()) if x.encoding not in ("SOPP", "SOPK")
    ]
    entries = [entry for entry in entries if not NOT_SELECTED.match(entry.name)]
    lines = instructions(kernel("\n".join(line for entry in entries for line in spelled(entry))))
    names = {re.sub("_e(32|64)$", "", line.split()[0]) for line in lines}
    assert len(entries) > 800
    assert {entry.name for entry in entries} <= names


@pytest.mark.parametrize(
    ("selected", "machine"),
    [
        ("v_add_f32 %v, %s", "v_add_f32_e32 v0, s0, v1"),
        ("v_sub_nc_u32 %v, #100", "v_subrev_nc_u32_e32 v0, 0x64, v1"),
        ("v_lshlrev_b32 %v, %s", "v_lshlrev_b32_e64 v0, v1, s0"),
        ("v_mul_f32 #0x40800000, %v", "v_mul_f32_e32 v0, 4.0, v1"),
        ("v_mul_f32 #0x3e22f983, %v", "v_mul_f32_e32 v0, 0.15915494, v1"),
        ("v_add_f32 neg, #1, neg, abs, %v, clamp", "v_add_f32_e64 v0, neg(1), -|v1| clamp"),
        ("v_fma_f32 %v, %s, %id", "v_fmac_f32_e32 v0, s0, v1"),
        ("v_cndmask_b32 #-16, %v, %m", "v_cndmask_b32_e32 v0, -16, v1, vcc_lo"),
        ("v_cndmask_b32 %v, #-17, %m", "v_cndmask_b32_e64 v0, v1, 0xffffffef, vcc_lo"),
        ("v_add_f16 #0x3c00, %v", "v_add_f16_e64 v0.l, 1.0, v1.l"),
        ("v_add_nc_u16 #0x3c00, %v", "v_add_nc_u16 v0.l, 0x3c00, v1.l"),
        ("v_cvt_f32_f16 %v, op_sel, #1", "v_cvt_f32_f16_e64 v0, v1.h op_sel:[1,0]"),
        (
            "global_load_b32 %v, %kernarg, offset, #-8, glc",
            "global_load_b32 v0, v1, s[0:1] offset:-8 glc",
        ),
        ("scratch_load_b32 off, %s", "scratch_load_b32 v0, off, s0"),
        (
            "v_mov_b32_dpp %v, %id, dpp_ctrl, #0x111, row_mask, #15, bank_mask, #3, bound_ctrl",
            "v_mov_b32_dpp v0, v1 row_shr:1 row_mask:0xf bank_mask:0x3 bound_ctrl:1",
        ),
    ],
)
def test_the_shortest_encoding(selected, machine):
    assert instructions(kernel(f"{VALUES}%r:vgpr(s32) = {selected}"))[-2] == machine


@pytest.mark.parametrize("name", ["lt_i32", "ge_u32", "nle_f32", "eq_u32", "class_f32"])
def test_a_comparison_is_mirrored(name):
    body = f"""{BUFFER}%m:mask(s32) = v_cmp_{name} %id, #5
    %r:vgpr(s32) = v_cndmask_b32 #0, #1, %m
    global_store_b32 %at, %r, %out"""
    binary = kernel(body)
    wanted = {
        "lt": "111110000",
        "ge": "000001111",
        "nl": "000000111",
        "eq": "000001000",
        "cl": "0" * 9,
    }
    assert "".join(map(str, run(binary)[:9])) == wanted[name[:2]]
    assert any(re.match("v_cmp.*_e32", line) for line in instructions(binary)) == (
        "class" not in name
    )


@pytest.mark.parametrize(
    ("selected", "complaint"),
    [
        ("v_fma_f32 %s, %t, #100", "too many scalar registers"),
        ("v_add_f32 #100, #101", "only one literal"),
        ("ds_load_b32 %s", "cannot take that bank"),
        ("global_load_b32 %v, %kernarg, offset, #4096", "no room for that number"),
        ("v_add_f32 %v", "too few operands"),
        ("v_add_f32 %v, %v, glc", "has no glc"),
        ("v_add_f64 %v, %v", "gives 2 registers"),
        ("v_fly %v", "no instruction v_fly"),
    ],
)
def test_what_the_hardware_cannot_do_is_refused(tier, selected, complaint):
    with pytest.raises(mir.CompileError, match=complaint) as error:
        kernel(f"{VALUES}%r:vgpr(s32) = {selected}")
    assert selected.split()[0] in str(error.value).split("\n")[1]


@pytest.mark.parametrize(
    "selected",
    [
        "KERNEL 0, 0",
        "KERNEL -1, 0, 0",
        "WAKE %m",
        "SKIP_TO %m",
        "%r:sgpr(s32) = PRELOADED workitem_ids",
        "%r:sgpr(s32) = ADDRESS %s",
        "%r:scc(s1) = MOVE %s",
        "%r:sgpr(s32) = EXTRACT %s",
    ],
)
def test_a_malformed_pseudo_instruction_is_refused(selected):
    with pytest.raises(mir.CompileError, match=r"wrong results or operands|does not start with"):
        kernel(VALUES + selected)


def counting_loop(length):
    additions = "".join(f"%x{n + 1}:vgpr(s32) = v_add_nc_u32 %x{n}, #100\n" for n in range(length))
    return f"""{BUFFER}s_branch %bb.1
    bb.1:
    %n:sgpr(s32) = PHI #0, %bb.0, %m, %bb.3
    %x0:vgpr(s32) = PHI #v0, %bb.0, %y, %bb.3
    %skip:scc(s1) = s_cmp_eq_u32 %n, #1
    s_cbranch_scc1 %bb.3, %bb.2, %skip
    bb.2:
    {additions}s_branch %bb.3
    bb.3:
    %y:vgpr(s32) = PHI %x0, %bb.1, %x{length}, %bb.2
    %m:sgpr(s32) = s_add_i32 %n, #1
    %again:scc(s1) = s_cmp_lg_u32 %m, #3
    s_cbranch_scc1 %bb.1, %bb.4, %again
    bb.4:
    global_store_b32 %at, %y, %out"""


def test_only_needed_branches_are_kept(tier):
    lines = instructions(kernel(counting_loop(1)))
    assert [x for x in lines if "branch" in x] == ["s_cbranch_scc1 .L0_1", "s_cbranch_scc1 .L0_0"]


def test_far_branches():
    length = branches.NEAR // 2 + 1
    binary = kernel(counting_loop(length))
    assert sum(line.startswith("s_setpc") for line in instructions(binary)) == 2
    assert run(binary) == [2 * 100 * length] * 32


def test_spills_of_both_files_past_a_large_stack(tier):
    count = 40
    lines = [f"KERNEL 0, 4000, 0\n{BUFFER}%sum0:vgpr(s32) = v_mov_b32 #0"]
    for n in range(count):
        lines += f"%s{n}:sgpr(s32) = s_mov_b32 #{n}", f"%v{n}:vgpr(s32) = v_add_nc_u32 %id, #{n}"
    lines += (f"%sum{n + 1}:vgpr(s32) = v_mad_u32_u24 %s{n}, %v{n}, %sum{n}" for n in range(count))
    binary = kernel(
        "\n".join([*lines, f"global_store_b32 %at, %sum{count}, %out"]), max_registers=8
    )
    assert run(binary) == [sum(n * (id + n) for n in range(count)) for id in range(32)]
    text, metadata = "\n".join(instructions(binary)), CodeObject(binary).kernels["k"].metadata
    assert re.search(r"v_writelane.*v_readlane", text, re.S)
    assert re.search(r"scratch_store_b32 off, v\d+, vcc_hi", text)
    assert metadata[".vgpr_count"] == 8 + 2  # and a lane for each spilled scalar


def test_a_write_to_an_inactive_lane_spares_what_waits_there(tier):
    body = f"""{BUFFER}%kept:vgpr(s32) = v_add_nc_u32 %id, #100
    %first:mask(s32) = v_cmp_eq_u32 %id, #0
    WAVE_TO %bb.1
    LANES_TO %bb.1, %bb.2
    bb.1:
    WAKE s_and_b32, %first
    %written:vgpr(s32) = v_writelane_b32 #7, #1, #0
    global_store_b32 %at, %written, %out
    WAVE_TO %bb.2
    LANES_TO
    bb.2:
    WAKE s_mov_b32, #-2
    global_store_b32 %at, %kept, %out"""
    assert run(kernel(body))[:3] == [0, 101, 102]


def test_phis_that_rotate(tier):
    body = f"""{BUFFER}s_branch %bb.1
    bb.1:
    %a:vgpr(s32) = PHI #v1, %bb.0, %b, %bb.1
    %b:vgpr(s32) = PHI #v2, %bb.0, %a, %bb.1
    %s:sgpr(s32) = PHI #10, %bb.0, %t, %bb.1
    %t:sgpr(s32) = PHI #20, %bb.0, %s, %bb.1
    %r:vgpr(s32) = v_add_nc_u32 %s, %a
    global_store_b32 %at, %r, %out
    %again:scc(s1) = s_cmp_eq_u32 %s, #10
    s_cbranch_scc1 %bb.1, %bb.2, %again
    bb.2:"""
    assert any(line.startswith("v_swap_b32") for line in instructions(kernel(body)))
    assert run(kernel(body)) == run(kernel(body, max_registers=1)) == [22] * 32


@pytest.mark.parametrize("name", judge.NAMES)
def test_llvm_assembles_the_text_to_the_same_code(name):
    module = judge.case(name).module
    for budget in (None, 8):
        assert validate(mir.compile(module, "amdgpu", max_registers=budget)) is None


def test_the_validator_sees_a_wrong_encoding():
    binary = kernel("%r:vgpr(s32) = v_add_nc_u32 #100, %id")
    needless_literal = binary.replace(b"\x4a\x64\0\0\0", b"\x4a\x01\0\0\0")
    assert "other bytes" in validate(needless_literal)


def test_globals_in_our_file_and_in_the_linkers(tier, tmp_path):
    module = mir.parse(GLOBALS)
    ours = mir.compile(module, "amdgpu")
    assert validate(ours) is None and len(ours) < 10_000
    launch = plan(module, [np.zeros(1, np.int32), 2], "k", (1,), (1,))
    for binary in (ours, judge.link(disassemble(ours))):
        assert Emulator().run(binary, launch)[0].tolist() == [42]
    Path(tmp_path, "k.hsaco").write_bytes(ours)
    report = judge.tool("llvm-readelf-22 --all --hash-symbols", tmp_path / "k.hsaco").decode()
    assert "R_AMDGPU_RELATIVE64" in report and "k.kd" in report and "Invalid" not in report


def test_too_much_stack_is_refused():
    with pytest.raises(mir.CompileError, match="needs 300000 bytes of stack"):
        kernel("KERNEL 0, 300000, 0")


def test_live_ranges_of_a_kernel():
    module = mir.transform(judge.case("saxpy").module, "amdgpu", stop_after="select")
    ranges = list(allocate(module).live_ranges())
    assert len(ranges) > 10 and all(each.location for each in ranges)


def test_validating_without_llvm_says_how_to_get_it(monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: None)
    with pytest.raises(mir.errors.UsageError, match="apt install"):
        validate(kernel(""))
