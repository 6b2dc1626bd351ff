"""Waits and hazards: all that are needed, and no others."""

import pytest
from amdgpu_selected import BUFFER, instructions, kernel, run

LOADS = f"""{BUFFER}
%a:vgpr(s32) = global_load_b32 %at, %out
%b:vgpr(s32) = global_load_b32 %at, %out, offset, #4
"""
LDS_LOADS = "%a:vgpr(s32) = ds_load_b32 %id\n%b:vgpr(s32) = ds_load_b32 %id, offset, #4\n"
USES = "%c:vgpr(s32) = v_not_b32 %a\n%d:vgpr(s32) = v_xor_b32 %b, %c\n"
CONDITION = "%if:scc(s1) = s_cmp_lg_u64 %kernarg, %kernarg\n"
RECIPROCAL = "%r:vgpr(s32) = v_rcp_f32 %id\n"
WAIT_FOR_VALU = "depctr_va_vdst(0)"


def waits(body):
    lines = instructions(kernel(body))
    return [line.split(" ", 1)[1] for line in lines if line.startswith("s_waitcnt")]


def test_later_loads_stay_under_way(tier):
    assert waits(LOADS + USES) == ["lgkmcnt(0)", "vmcnt(1)", "vmcnt(0)"]
    assert waits(LDS_LOADS + USES) == ["lgkmcnt(1)", "lgkmcnt(0)"]


def test_stores_count_only_in_lds(tier):
    assert waits(f"{LOADS}global_store_b32 %at, %id, %out\n{USES}")[1] == "vmcnt(1)"
    assert waits(f"{LDS_LOADS}ds_store_b32 %id, %id\n{USES}") == ["lgkmcnt(2)", "lgkmcnt(1)"]


def test_scalar_and_flat_loads_end_in_any_order(tier):
    assert waits(f"{LDS_LOADS}%s:sgpr(s32) = s_load_b32 %kernarg, #0\n{USES}") == ["lgkmcnt(0)"]
    flat = "%p:vgpr(s64) = MOVE %kernarg\n%a:vgpr(s32) = flat_load_b32 %p\n"
    flat += "%b:vgpr(s32) = flat_load_b32 %p\n"
    assert waits(flat + USES) == ["vmcnt(0) lgkmcnt(0)"]


def test_an_unused_load_ends_before_its_register_is_reused(tier):
    body = f"{LOADS}%c:vgpr(s32) = v_not_b32 %id\nglobal_store_b32 %at, %c, %out"
    assert run(kernel(body), 33)[:2] == [2**32 - 1, 2**32 - 2]


def test_a_written_wait_is_not_repeated(tier):
    assert waits(f"{LDS_LOADS}s_waitcnt #0xfc07\n{USES}") == ["lgkmcnt(0)"]


def test_a_join_takes_the_worse_of_its_edges(tier):
    body = f"""{LDS_LOADS}{CONDITION}s_cbranch_scc1 %bb.1, %bb.2, %if
    bb.1:
    ds_store_b32 %id, %id
    s_branch %bb.2
    bb.2:
    {USES}"""
    assert waits(body) == ["lgkmcnt(1)", "lgkmcnt(0)"]


def test_a_loop_does_not_wait_for_what_came_before_it(tier):
    body = f"""{LDS_LOADS}s_branch %bb.1
    bb.1:
    {USES}{CONDITION}s_cbranch_scc1 %bb.1, %bb.2, %if
    bb.2:"""
    lines = instructions(kernel(body))
    assert lines[lines.index(".L0_0:") - 1] == "s_waitcnt lgkmcnt(0)"
    assert len(waits(body)) == 1


def test_a_load_for_the_next_iteration(tier):
    body = f"""{BUFFER}s_branch %bb.1
    bb.1:
    %n:sgpr(s32) = PHI #0, %bb.0, %m, %bb.1
    %old:vgpr(s32) = PHI #v0, %bb.0, %new, %bb.1
    %more:vgpr(s32) = v_add_nc_u32 %old, #1
    global_store_b32 %at, %more, %out
    %new:vgpr(s32) = global_load_b32 %at, %out
    %m:sgpr(s32) = s_add_i32 %n, #1
    %if:scc(s1) = s_cmp_lg_u32 %m, #3
    s_cbranch_scc1 %bb.1, %bb.2, %if
    bb.2:"""
    assert run(kernel(body)) == [3] * 32


@pytest.mark.parametrize("between", range(8))
def test_a_transcendental_result_within_five_instructions(tier, between):
    others = "".join(f"%o{n}:vgpr(s32) = v_not_b32 %id\n" for n in range(between))
    body = f"{RECIPROCAL}{others}s_branch %bb.1\nbb.1:\n%u:vgpr(s32) = v_add_f32 %r, %r"
    assert waits(body) == [WAIT_FOR_VALU] * (between <= 5)


def test_memory_waits_for_a_transcendental_by_itself(tier):
    assert waits(f"{RECIPROCAL}ds_store_b32 %id, %r") == []


def test_a_permlane_never_follows_a_cmpx(tier):
    body = "v_cmpx_lt_u32 %id, #5\n%p:vgpr(s32) = v_permlane16_b32 %id, #0, #0, %id"
    names = [line.split()[0] for line in instructions(kernel(body))]
    assert names[-3:-1] == ["v_mov_b32_e32", "v_permlane16_b32"]


def test_a_wide_multiply_keeps_clear_of_its_sources(tier):
    body = "%p:vgpr(s64) = v_mad_u64_u32 null, %id, %id, #0"
    assert instructions(kernel(body))[0] == "v_mad_u64_u32 v[1:2], null, v0, v0, 0"
