"""Structurizes random and extreme control flow. GMIR_FLOW_GRAPHS says how many random graphs."""

import os

import pytest
from harness import EXAMPLES, FIXTURES, assert_valid
from structured import (
    assert_laid_out_in_nests,
    assert_structured,
    count,
    marked_depths,
    natural_depths,
    skeleton_binary,
    traces,
)

import mir
from mir.analysis.cfg import FlowGraph
from mir.analysis.verify import verify
from mir.ir import opcodes as op
from mir.ir.types import s32
from mir.ir.values import splat
from mir.ir.views import edit
from mir.passes.markers import settle_markers
from mir.passes.structurize import make_reducible
from mir.passes.structurize.flow import Flow
from scripts.flow_graphs import FAMILIES, family_module, random_module

BATCH = 25
BATCHES = int(os.environ.get("GMIR_FLOW_GRAPHS", 100)) // BATCH
NEED_A_SELECTOR = ("loops-with-returns", "two-entry-loops", "switches-with-returns", "guards")


def structurized(module, *more_passes):
    return mir.transform(module, passes=["structurize", *more_passes])


def reducible(module):
    copy = module.copy()
    make_reducible(copy)
    verify(copy)
    return copy


@pytest.mark.parametrize("seed", range(BATCHES))
def test_random_graphs(seed, tier):
    before = mir.parse(random_module(seed, BATCH))
    after = structurized(before)
    assert_structured(after)
    assert traces(after) == traces(before)
    assert count(after, op.G_STORE, op.CALL) == count(before, op.G_STORE, op.CALL)
    assert marked_depths(after) == natural_depths(reducible(before))


@pytest.mark.parametrize("seed", range(BATCHES // 4))
def test_random_graphs_flattened_at_once(seed, monkeypatch):
    """Only very long rows and chains are flattened, so let the plain tier take all for such."""
    monkeypatch.setattr(mir.jit.tier, "native", False)
    monkeypatch.setattr(mir.jit.tier, "forced", False)
    for limit in ("guards.LONGEST_ROW", "merges.LONGEST_CHAIN", "reducible.NESTED_ROUNDS"):
        monkeypatch.setattr(f"mir.passes.structurize.{limit}", 0)
    before = mir.parse(random_module(-100 - seed, BATCH))
    after = structurized(before)
    assert_structured(after)
    assert traces(after) == traces(before)


def test_twice_is_harmless(tier):
    before = mir.parse(random_module(-1, BATCH))
    after = structurized(before, "dce", "structurize", "dce")
    assert_structured(after)
    assert traces(after) == traces(before)


def test_printed_result_reads_back(tier):
    after = structurized(mir.parse(random_module(-2, 10)))
    again = mir.parse(str(after))
    assert skeleton_binary(again) == skeleton_binary(after)
    assert traces(again) == traces(after)


def test_result_compiles_onward(tier):
    text = str(structurized(mir.read(EXAMPLES / "collatz.mir")))
    assert_valid(mir.compile(mir.parse(text), "spirv64"))


def test_markers_settle_before_their_terminators(tier):
    module = structurized(mir.parse(random_module(-4)))
    with edit(module) as bodies:
        for body in bodies:
            for *_, terminator in body.blocks().values():
                body.insert_before(terminator).freeze(splat(s32, 1))
    with pytest.raises(AssertionError):
        assert_structured(module)
    settle_markers(module)
    verify(module)
    assert_structured(module)


def test_make_reducible(tier):
    before = mir.parse(random_module(-3, BATCH))
    after = reducible(before)
    assert traces(after) == traces(before)
    assert reducible(after).code is after.code
    flow = Flow(FlowGraph(after.code))
    ends = set()  # the blocks from which a return or an `unreachable` can be reached
    pending = [block for block in flow.order if not flow.graph.successors[block]]
    while pending:
        ends.add(block := pending.pop())
        pending += [each for each in flow.graph.predecessors[block] if each not in ends]
    assert ends == set(flow.order)
    for block in flow.order:
        for target in flow.graph.successors[block]:
            assert flow.rank[target] > flow.rank[block] or flow.is_back_edge(block, target)


@pytest.mark.parametrize("family", FAMILIES)
def test_families_stay_small_and_flat(family, tier):
    before = mir.parse(family_module(family, 150))
    after = structurized(before)
    assert_structured(after)
    assert traces(after) == traces(before)
    assert after.code.length() < 1.6 * before.code.length()
    if family not in NEED_A_SELECTOR:
        assert count(after, op.G_ICMP) == count(before, op.G_ICMP)
    if not family.startswith("nested"):
        assert max(map(assert_laid_out_in_nests, after.bodies())) <= 20


@pytest.mark.parametrize("path", sorted((FIXTURES / "structurize").iterdir()), ids=lambda p: p.name)
def test_fixtures_are_structured(path, tier):
    assert_structured(structurized(mir.read(path)))
