"""Judges lesson 7: where a branch's arms meet. Graphs are tried from the smallest up."""

import copy
from collections.abc import Callable, Iterator
from functools import partial
from random import Random
from typing import Any

from mir.course import Checks, Wrong
from mir.course.judging import definition

Graph = dict[int, list[int]]

GRAPHS_OF_A_SIZE = 40
DIAMONDS = 40  # in a row, which have too many paths to list


def checks(path: str) -> Checks:
    find = definition(path, "merge_block")
    return {"small graphs": partial(_small, find), "a graph with many paths": partial(_long, find)}


def _paths(graph: Graph, block: int) -> Iterator[set[int]]:
    if not graph[block]:
        yield {block}
    for successor in graph[block]:
        yield from ({block} | path for path in _paths(graph, successor))


def _small(find: Callable[..., Any]) -> None:
    random = Random(0)
    for size in range(3, 10):
        for _ in range(GRAPHS_OF_A_SIZE):
            graph: Graph = {}
            for block in range(size):
                later = range(block + 1, min(size, block + 5))
                graph[block] = random.sample(later, min(len(later), random.choice((1, 2, 2))))
            for header in (block for block in graph if len(graph[block]) > 1):
                wanted = min(set.intersection(*_paths(graph, header)) - {header})
                _compare(find, graph, header, wanted)


def _long(find: Callable[..., Any]) -> None:
    last = 2 * DIAMONDS + 1
    graph = {block: [block + 1, block + 2][: 1 + block % 2] for block in range(last)}
    _compare(find, {**graph, 0: [1, last], last: []}, 0, last)


def _compare(find: Callable[..., Any], graph: Graph, header: int, wanted: int) -> None:
    if (got := find(copy.deepcopy(graph), header)) != wanted:
        raise Wrong(f"merge_block({graph}, {header}) is {wanted}, but yours gives {got!r}")
