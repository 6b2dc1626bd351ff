"""The two tiers, the machine-code cache, and the tables and analyses that hot loops share."""

import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

import mir
from mir.analysis.cfg import FlowGraph
from mir.analysis.dominators import Dominators
from mir.jit import Column, Table, cache, cold, column, hot_loop, native
from mir.tables import Interner


class Squares(Table):
    total: int
    seen: Column

    def __init__(self):
        self.total, self.seen = 0, column()

    @cold
    def square(self, value: int) -> int:
        if value < 0:
            raise KeyError(self.total)
        self.total += 1000
        return value * value


@hot_loop
def sum_squares(squares: Squares, values: Column, count: int) -> int:
    for index in range(count):
        squares.seen.append(squares.square(values[index]))
        squares.total += squares.seen[index]
    return len(squares.seen)


@hot_loop
def intern_pairs(interner: Interner, values: Column, numbers: Column) -> None:
    for index in range(1, len(values)):
        numbers.append(interner.pair(values[index - 1], values[index]))


def test_columns_grow_and_integers_pass_both_ways(tier):
    squares = Squares()
    assert sum_squares(squares, column(range(500)), 500) == 500
    assert list(squares.seen) == [n * n for n in range(500)]
    assert squares.total == 500_000 + sum(squares.seen)


def test_errors_surface(tier):
    with pytest.raises(KeyError, match="1009"):
        sum_squares(Squares(), column([3, -1]), 2)
    with pytest.raises(IndexError):
        sum_squares(Squares(), column([3]), 2)
    with pytest.raises((OverflowError, IndexError)):
        sum_squares(Squares(), column([1, 1 << 20]), 2)


@given(st.lists(st.integers(-20, 20) | st.integers(-(2**31), 2**31 - 1), max_size=200))
def test_interner_numbers_like_a_dictionary(tier, values):
    numbers, expected = column(), {}
    intern_pairs(Interner(), column(values), numbers)
    pairs = zip(values, values[1:], strict=False)  # noqa: RUF007
    assert list(numbers) == [expected.setdefault(pair, len(expected) + 1) for pair in pairs]


@given(
    st.integers(2, 12).flatmap(
        lambda n: st.lists(st.tuples(*[st.integers(1, n - 1)] * 2), min_size=n, max_size=n)
    )
)
def test_dominators_match_their_definition(tier, edges):
    blocks = (
        f"  bb.{n}:\n    G_BRCOND %c, %bb.{a}\n    G_BR %bb.{b}\n" for n, (a, b) in enumerate(edges)
    )
    text = "name: f\nbody: |\n" + "".join(blocks).replace(
        ":\n", ":\n    %c:_(s1) = COPY $arg0\n", 1
    )
    graph = FlowGraph(mir.parse(text).code)
    tree, every = Dominators(graph), set(range(1, graph.count()))
    for removed in every:
        reached = [1] if removed != 1 else []
        for block in reached:
            reached += set(graph.successors[block]) - {removed, *reached}
        assert {block for block in every if tree.dominates(removed, block)} == every - set(reached)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("GMIR_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(native, "_loaded", {})
    monkeypatch.setattr(native, "_not_cached", set())
    return tmp_path / "cache"


def test_a_damaged_cache_is_ignored_and_mended(folder):
    loop = sum_squares.__wrapped__
    assert native.find(loop, may_compile=False) is None
    assert native.find(loop, may_compile=True)(Squares(), column([2]), 1) == 1
    [path] = folder.iterdir()
    path.write_bytes(path.read_bytes()[:-1] + b"\xff")
    assert not native.is_cached(loop)
    native._loaded.clear()
    assert native.find(loop, may_compile=True)(Squares(), column([2]), 1) == 1
    assert native.is_cached(loop)


def test_a_cache_that_others_can_write_is_not_used(folder):
    loop = sum_squares.__wrapped__
    cache.store(loop, "machine", b"code")
    assert cache.load(loop, "machine") == b"code" and cache.load(loop, "another") is None
    os.chmod(folder, 0o777)
    assert cache.load(loop, "machine") is None


def test_an_unusable_cache_only_costs_time(folder):
    folder.write_text("a file where the folder should be")
    assert native.find(sum_squares.__wrapped__, may_compile=True)(Squares(), column([2]), 1) == 1
