"""The emulator runs LLVM's code rightly, and faults where it lacks what hardware needs."""

import functools
import random
import re

import numpy as np
import pytest
from amdgpu_judge import NAMES, assembly, case, link, llc

import mir
from mir.errors import Refusal
from mir.run.launches import Launch
from mir.run.machine import Grid
from targets.amdgpu.isa import entries
from targets.amdgpu.isa.encodings import ENCODINGS
from targets.amdgpu.run import Emulator, load

LANES = np.arange(32)


def run(name, text):
    return Emulator().run(link(text), case(name).launch)


@pytest.mark.parametrize("name", NAMES)
def test_llvm_code_gives_the_interpreters_values(name):
    case(name).check(run(name, assembly(name)))


@pytest.mark.parametrize("name", NAMES)
def test_our_code_gives_them_too(name):
    for max_registers in (None, 16):
        binary = mir.compile(case(name).module, "amdgpu", max_registers=max_registers)
        case(name).check(Emulator().run(binary, case(name).launch))


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("halves", "-mattr=-real-true16"),
        ("halves", "-mattr=+real-true16"),
        ("fields", "-global-isel"),
        ("atomics", "-amdgpu-atomic-optimizer-strategy=DPP"),
        ("machine", "-vgpr-regalloc=fast -sgpr-regalloc=fast -wwm-regalloc=fast"),
    ],
)
def test_other_ways_of_compiling(name, flags):
    case(name).check(run(name, assembly(name, flags)))


# A kernel, a change to its assembly, and the fault that follows.
DAMAGE = [
    ("saxpy", r"s_waitcnt vmcnt.*", "", r"v\d+ is read before a wait on vmcnt for global_load"),
    ("saxpy", r"vmcnt\(0\)", "vmcnt(1)", "before a wait on vmcnt"),
    ("saxpy", r"s_waitcnt lgkmcnt\(0\)", "", r"s\d+ is read before a wait on lgkmcnt for s_load"),
    ("saxpy", r"lgkmcnt\(0\)", "lgkmcnt(1)", "before a wait on lgkmcnt"),
    ("spaces", r"(ds_load.*)\s+s_waitcnt .*", r"\1", "before a wait on lgkmcnt for ds_load"),
    (
        "spaces",
        r"s_waitcnt lgkmcnt\(0\)(\s+s_waitcnt_vs)",
        r"\1",
        "barrier lacks a wait on lgkmcnt",
    ),
    ("spaces", r"s_waitcnt_vscnt.*", "", "barrier lacks a wait on vscnt"),
    ("spaces", r"buffer_gl0_inv", "", "barrier lacks buffer_gl0_inv"),
    ("nbody", r"s_waitcnt_depctr.*", "", r"hazard: v\d+ is read too soon after v_(sqrt|rcp|rsq)"),
    ("integers", r"s_waitcnt_depctr.*", "", "too soon after v_rcp"),
    ("saxpy", r"(user_sgpr_count) \d+", r"\1 2", "fewer than 16 user and system SGPRs"),
    ("vectors", r"(next_free_vgpr) \d+", r"\1 8", "beyond the descriptor's 8 vector registers"),
    ("saxpy", r"(\.vgpr_count:) +\d+", r"\1 2", "beyond the metadata's .vgpr_count"),
    ("saxpy", r"(\.sgpr_count:) +\d+", r"\1 4", "beyond the metadata's .sgpr_count"),
    ("saxpy", r"(kernarg_segment_ptr) 1", r"\1 0", "address is undefined: s0 is unwritten"),
    ("reduce", r"(group_segment_fixed_size:?) +\d+", r"\1 128", "of LDS, which has 128 bytes"),
    ("spaces", r"(private_segment_fixed_size:?) +\d+", r"\1 64", "of scratch, which has 64 bytes"),
    ("spaces", r"(enable_private_segment) 1", r"\1 0", "does not enable it"),
    ("saxpy", r"(global_store_b32.*)", r"\1 offset:1000", "of arg0, which has 1024 bytes"),
    ("saxpy", r"v_add_co_ci_u32_e64 (v\d+), null, (.*), vcc_lo", r"v_add_nc_u32 \1, \2", "of arg"),
    ("saxpy", r"s_endpgm", "s_code_end", "past the end of its code"),
]


@pytest.mark.parametrize(("name", "old", "new", "fault"), DAMAGE)
def test_damaged_code_faults(name, old, new, fault):
    text, changes = re.subn(old, new, assembly(name))
    assert changes
    with pytest.raises(Refusal, match=fault):
        run(name, text)


@functools.cache
def frame():
    """LLVM's descriptor and metadata for a kernel of one buffer, with BODY for its code."""
    text = llc(b"""
        @lds = addrspace(3) global [256 x i8] poison
        define amdgpu_kernel void @k(ptr addrspace(1) %p) {
          %stack = alloca [64 x i8], addrspace(5)
          call void asm sideeffect "", "s,v,v,~{v15},~{s31}"(ptr addrspace(1) %p,
            ptr addrspace(3) @lds, ptr addrspace(5) %stack)
          ret void
        }""")
    text = re.sub(r"(dispatch_ptr|queue_ptr|dispatch_id) 1", r"\1 0", text)
    return re.sub(r"; %bb.0:.*?s_endpgm", "BODY", text, count=1, flags=re.DOTALL)


def snippet(code):
    """v0 is the lane, v2 four times that, and s[2:3] the buffer, to which v1 goes in the end."""
    start = "s_load_b64 s[2:3], s[0:1], 0; v_lshlrev_b32 v2, 2, v0; s_waitcnt 0"
    end = "s_mov_b32 exec_lo, -1; global_store_b32 v2, v1, s[2:3]; s_endpgm"
    return link(frame().replace("BODY", f"{start}; {code}; {end}".replace(";", "\n")))


def run_wave(binary):
    buffer, grid = 100 + LANES.astype("i4"), Grid((32,), (32,))
    return Emulator().run(binary, Launch(Emulator().kernels(binary)["k"], [buffer], grid, 200))[0]


def lanes_after(code):
    return run_wave(snippet(code))


OLD = "v_mov_b32 v1, -1; "
RESOURCE = "s_mov_b64 s[4:5], s[2:3]; s_mov_b32 s6, 40; s_mov_b32 s7, 0x31004000; "
FLAT = "s_mov_b64 s[4:5], src_{}_base; v_mov_b32 v3, s5; "
SELECTORS = "s_mov_b32 s4, 0x89abcdef; s_mov_b32 s5, 0x01234567; "
VALUES = {
    OLD + "v_mov_b32_dpp v1, v0 row_shr:2": np.where(LANES % 16 < 2, -1, LANES - 2),
    OLD + "v_mov_b32_dpp v1, v0 row_shl:1 bound_ctrl:1": np.where(LANES % 16 == 15, 0, LANES + 1),
    OLD + "v_mov_b32_dpp v1, v0 row_mirror row_mask:2": np.where(LANES < 16, -1, LANES ^ 15),
    "v_add_nc_u32_dpp v1, v0, v0 quad_perm:[1,0,3,2]": LANES + (LANES ^ 1),
    SELECTORS + "v_permlane16_b32 v1, v0, s4, s5": LANES ^ 15,
    SELECTORS + "v_permlanex16_b32 v1, v0, s4, s5": LANES ^ 31,
    "ds_bpermute_b32 v1, v2, v0 offset:12; s_waitcnt 0": (LANES + 3) % 32,
    "ds_permute_b32 v1, v2, v0 offset:12; s_waitcnt 0": (LANES - 3) % 32,
    "ds_swizzle_b32 v1, v0 offset:swizzle(SWAP,4); s_waitcnt 0": LANES ^ 4,
    "v_mbcnt_lo_u32_b32 v1, 0x55555555, 1": (LANES + 1) // 2 + 1,
    "v_writelane_b32 v5, 7, 3; v_readlane_b32 s4, v5, 3; v_mov_b32 v1, s4": 7,
    "v_mov_b32 v1, 3; v_dual_mov_b32 v2, v2 :: v_dual_add_nc_u32 v1, v0, v1": LANES + 3,
    "s_mov_b32 m0, 2; v_movrels_b32 v1, v0": 4 * LANES,
    RESOURCE + "buffer_load_b32 v1, v2, s[4:7], 0 offen; s_waitcnt 0": (LANES + 100) * (LANES < 10),
    FLAT.format("shared")
    + "flat_store_b32 v[2:3], v0; s_waitcnt 0; ds_load_b32 v1, v2; s_waitcnt 0": LANES,
    "v_mov_b32 v3, 0; global_atomic_add_u32 v1, v3, v0, s[2:3] glc; s_waitcnt 0": 100
    + LANES.cumsum()
    - LANES,
    "v_mov_b32 v4, 0x7f000000; v_cvt_pk_rtz_f16_f32 v1, 0x3f801fff, v4": 0x7BFF3C00,
    "v_mul_dx9_zero_f32 v1, 0, 0xff800000": 0,
    "v_add_f32_e64 v1, 0x7fc00000, 1.0 clamp": 0,
    "v_min_f32_e64 v1, 0, -0.0": -(2**31),
    "v_med3_f32 v1, 2.0, 0x7fc00000, 1.0": 0x3F800000,
    "v_sqrt_f32 v1, 1": 0,
    "v_cvt_i32_f32 v1, 0x7f800000": 2**31 - 1,
    "v_mov_b32 v1, 0x50000; v_add_nc_u16 v1, v0, 1": 0x50001 + LANES,
    # Undefined values may be copied, spilled and masked away.
    "v_mov_b32 v4, v9; v_cndmask_b32 v1, v4, v0, exec_lo": LANES,
    "v_add_nc_u16 v4, v0, 1; scratch_store_b32 off, v4, off; "
    "scratch_load_u16 v1, off, off; s_waitcnt 0": LANES + 1,
}


@pytest.mark.parametrize("code", VALUES)
def test_instruction(code):
    np.testing.assert_array_equal(lanes_after(code), VALUES[code])


FILLER = "v_mov_b32 v5, 0; "
FAULTS = {
    "v_add_nc_u32 v1, v9, v0": "stored value is undefined: v9 is unwritten at v_add_nc_u32 at 0x",
    "s_mov_b32 exec_lo, 0xffff; v_mov_b32 v1, 0": "v1 is unwritten",
    "v_add_nc_u16 v1, v0, 1": "v1 is unwritten",
    "scratch_store_b32 off, v9, off; scratch_load_b32 v1, off, off; s_waitcnt 0": "is undefined",
    "s_cmp_eq_u32 s20, 0; s_cbranch_scc1 0": "condition is undefined: s20 is unwritten",
    "v_cmpx_lt_u32 v9, v0": "mask of active lanes is undefined",
    "global_load_b32 v1, v2, s[2:3]; v_mov_b32 v1, 0": "v1 is written before a wait on vmcnt",
    "v_cmpx_lt_u32 3, v0; v_nop; v_permlane16_b32 v1, v0, 0, 0": "hazard: no vector instruction",
    "v_rcp_f32 v4, v0; " + 5 * FILLER + "v_mov_b32 v1, v4": "hazard: v4 is read too soon",
    "v_mad_u64_u32 v[0:1], null, v0, 3, 0": "hazard: v0 is both a source and the destination",
    "s_mov_b32 s4, 3; v_mov_b32 v3, 1; scratch_load_u8 v1, v3, s4": "hazard: the low two bits",
    "global_store_b32 v2, v0, s[2:3]; s_load_b32 s4, s[2:3], 0": "the scalar cache may not have",
    "global_store_b32 v2, v0, s[0:1]": "kernarg segment, which is read-only",
    "v_mov_b32 v3, 0; global_load_b32 v1, v[2:3], off": "the address 0x0 is in no buffer",
    "ds_add_u32 v2, v0 offset:2": "not aligned",
    "s_branch -1": "no end after 200 instructions",
    "s_trap 2": "the kernel traps",
    "v_cubeid_f32 v1, v0, v0, v0": "v_cubeid_f32 at 0x[0-9a-f]+: the emulator lacks",
}


@pytest.mark.parametrize("code", FAULTS)
def test_fault(code):
    with pytest.raises(Refusal, match=FAULTS[code]):
        lanes_after(code)


def test_a_transcendental_is_safe_after_six_instructions():
    assert (
        lanes_after("v_rcp_f32 v4, 1.0; " + 6 * FILLER + "v_mov_b32 v1, v4") == 0x3F800000
    ).all()


def test_every_instruction_runs_or_is_refused():
    """With random operands and modifiers, none may raise anything else."""
    binary, chance, ran = snippet("s_nop 7; s_nop 7; s_nop 7"), random.Random(0), 0
    start = binary.index(bytes.fromhex("070080bf") * 3)
    for name, number in entries():
        fields = {each: chance.choice((0, 0, 0, 1, 2, 256, 257)) for each in ENCODINGS[name].fields}
        bits = ENCODINGS[name].pack(**fields | {"op": number})
        word = bits.to_bytes(4 * ENCODINGS[name].words, "little")
        try:
            run_wave(binary[:start] + word + binary[start + len(word) :])
        except Refusal as fault:
            ran += "lacks" not in str(fault)
    assert ran > len(entries()) // 2


def test_a_damaged_file_is_refused():
    binary = link(assembly("saxpy"))
    for size in (0, 10, 100, 700, len(binary) // 2):
        with pytest.raises(Refusal, match="code object"):
            load(binary[:size])
    with pytest.raises(Refusal, match="damaged"):
        load(binary.replace(b".value_kind", b".valve_kind"))


def test_a_binary_takes_vectors_and_structs_by_size():
    binary = link(
        llc(b"""
        define amdgpu_kernel void @k(ptr addrspace(1) %p, <3 x i32> %v, {i32, i32} %s) {
          %x = extractelement <3 x i32> %v, i32 2
          %y = extractvalue {i32, i32} %s, 1
          %z = add i32 %x, %y
          store i32 %z, ptr addrspace(1) %p
          ret void
        }""")
    )
    assert mir.launch(binary, "i32[1]", "i32=1,2,3", "i32[]=10,20", on="amdgpu").buffers[0] == 23
