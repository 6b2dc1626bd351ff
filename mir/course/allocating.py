"""Judges lesson 8: registers for live ranges. Problems are tried from the smallest up."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from random import Random
from string import ascii_lowercase
from typing import Any

from mir.course import Checks, Wrong
from mir.course.judging import definition

Ranges = dict[str, tuple[int, int]]

PROBLEMS_OF_A_SIZE = 30


def checks(path: str) -> Checks:
    allocate = definition(path, "allocate")
    return {
        "live values never share a register": partial(_no_clashes, allocate),
        "no register is wasted": partial(_no_waste, allocate),
    }


def _answers(allocate: Callable[..., Any]) -> Iterator[tuple[Ranges, dict[str, int], str]]:
    random = Random(0)
    for size in range(2, 16):
        for _ in range(PROBLEMS_OF_A_SIZE):
            starts = zip(ascii_lowercase, random.sample(range(size), size), strict=False)
            ranges = {name: (start, random.randint(start + 1, size)) for name, start in starts}
            got = allocate(dict(ranges))
            call = f"allocate({ranges}) gives {got!r}"
            is_complete = isinstance(got, dict) and got.keys() == ranges.keys()
            if not is_complete or not all(isinstance(x, int) and x >= 0 for x in got.values()):
                raise Wrong(f"{call},\nbut each name needs a register's number, from 0 up")
            yield ranges, got, call


def _no_clashes(allocate: Callable[..., Any]) -> None:
    for ranges, got, call in _answers(allocate):
        for x, y in itertools.combinations(ranges, 2):
            starts, ends = zip(ranges[x], ranges[y], strict=True)
            if got[x] == got[y] and max(starts) < min(ends):
                raise Wrong(f"{call},\nbut {x} and {y} are both live after {max(starts)}")


def _no_waste(allocate: Callable[..., Any]) -> None:
    for ranges, got, call in _answers(allocate):
        spans = ranges.values()
        pressure = max(sum(start <= at < end for start, end in spans) for at, _ in spans)
        if max(got.values()) >= pressure:
            raise Wrong(f"{call},\nbut no register above {pressure - 1} is needed")
