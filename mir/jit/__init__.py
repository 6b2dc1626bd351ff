"""Two tiers from one source: a hot loop runs as plain Python or as cached machine code.

Writing a hot loop takes only the names in this file. `docs/hot-loops.md` lists what compiles.
"""

import functools
import os
from array import array
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, ParamSpec, TypeAlias, TypeVar

if TYPE_CHECKING:
    Column: TypeAlias = array[int]
else:
    Column = array

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
AnyFunction = TypeVar("AnyFunction", bound=Callable[..., Any])

# Bytes of input from which machine code repays loading it, and compiling it.
WORTH_LOADING = 40_000
WORTH_COMPILING = 6_000_000

HELPERS: list[Callable[..., Any]] = []
LOOPS: list[Callable[..., Any]] = []
TABLES: list[type["Table"]] = []
HOT_MODULES: set[str] = set()  # where any of those is defined


def column(values: Iterable[int] = ()) -> Column:
    """A growable array of 32-bit integers."""
    return array("i", values)


def zeros(length: int) -> Column:
    return array("i", (0,)) * length


def grow(values: Column, length: int) -> None:
    """Pad with zeros up to `length`."""
    values.extend(zeros(length - len(values)))


def truncate(values: Column, length: int) -> None:
    """Drop all but the first `length` values. Hot loops may call this."""
    del values[length:]


class Table:
    """An object that hot loops can use: its methods, and the attributes that the class annotates
    as `Column`, `bytes`, `int` or another table. Other attributes are for Python alone."""

    def __init_subclass__(cls) -> None:
        TABLES.append(cls)
        HOT_MODULES.add(cls.__module__)


def cold(method: AnyFunction) -> AnyFunction:
    """Mark a table's method that stays Python: it takes integers, and may do or raise anything."""
    method.is_cold = True  # type: ignore[attr-defined]
    return method


def hot(function: AnyFunction) -> AnyFunction:
    """Mark a function that hot loops call."""
    HELPERS.append(function)
    HOT_MODULES.add(function.__module__)
    return function


def hot_loop(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Mark a function that Python calls, and that runs in the current tier."""
    LOOPS.append(function)
    HOT_MODULES.add(function.__module__)

    @functools.wraps(function)
    def run(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        if tier.native:
            from mir.jit import native

            if machine_code := native.find(function, tier.may_compile):
                return machine_code(*arguments)  # type: ignore[no-any-return]
        return function(*arguments, **keywords)

    return run


class Tier:
    """Which tier runs. Once a process has met enough input, it stays with machine code."""

    def __init__(self) -> None:
        self.forced = {"0": False, "1": True}.get(os.environ.get("GMIR_JIT", ""))
        self.native = self.may_compile = bool(self.forced)
        self.bytes_read = 0

    def expect(self, size: int) -> None:
        """Announce that `size` bytes of input are coming."""
        if self.forced is None:
            self.native |= self.bytes_read + size >= WORTH_LOADING
            self.may_compile |= self.bytes_read + size >= WORTH_COMPILING

    def count(self, size: int) -> None:
        self.expect(size)
        self.bytes_read += size


tier = Tier()
