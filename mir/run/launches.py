"""A launch is a function with its arguments and sizes. An outcome is what it left behind."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from mir.errors import Source, UsageError, did_you_mean
from mir.ir.bits import Lane, unpack
from mir.ir.module import Function, is_internal
from mir.options import spell_option
from mir.run.arguments import Argument, Typed, element_type, spell
from mir.run.machine import Grid

LARGEST_GROUP = 1 << 16
BUFFER_ALIGNMENT = 128  # what OpenCL promises


class Launch(NamedTuple):
    function: Function
    arguments: list[Argument]
    grid: Grid
    max_steps: int | None = None  # for each group, on a device that counts them


class Outcome(NamedTuple):
    """Undefined and poison bits are 0 in `buffers`. Only the interpreter knows which they are."""

    buffers: dict[int, np.ndarray]  # by the parameter's index
    results: Sequence[Typed] = ()
    unknown: dict[int, tuple[bytes, bytes]] | None = None  # the two halves of `bits.split`
    printed: str = ""

    def lanes(self, index: int) -> list[Lane]:
        """A buffer's elements, with their poison and undefined bits."""
        type = element_type(self.buffers[index])
        halves = (self.unknown or {}).get(index) or [self.buffers[index].tobytes()]
        data, *unknown = (np.frombuffer(half, f"u{type.bytes}").tolist() for half in halves)
        return (
            [unpack(type, *pair) for pair in zip(data, *unknown, strict=True)] if unknown else data
        )

    def named_results(self) -> dict[str, Typed]:
        if len(self.results) == 1:
            return {"result": self.results[0]}
        return {f"result{index}": result for index, result in enumerate(self.results)}

    def __str__(self) -> str:
        lines = []
        for index, buffer in self.buffers.items():
            type, signed = element_type(buffer), buffer.dtype.kind == "i"
            elements = ", ".join(spell(lane, type, signed) for lane in self.lanes(index))
            lines.append(f"arg{index} = {elements}")
        for name, result in self.named_results().items():
            text = str(result)
            if text.startswith("-") and text[1:].isdigit():  # GMIR does not say which is meant
                text += f" (unsigned {result.value})"
            lines.append(f"{name} = {text}")
        return "\n".join(lines)


class Device(Protocol):
    """What a target gives to run its binaries. Faults are raised as `Refusal`."""

    def kernels(self, binary: bytes) -> dict[str, Function]:
        """The signatures of the entry points."""

    def run(self, binary: bytes, launch: Launch) -> dict[int, np.ndarray]:
        """The buffers afterwards, by the parameter's index."""


def choose_function(functions: dict[str, Function], entry: str | None, source: Source) -> Function:
    """The named function, else the only kernel, else the only one that is exported."""
    defined = {name: each for name, each in functions.items() if each.is_defined}
    if entry is None:
        kernels = [name for name, each in defined.items() if each.is_kernel]
        exported = [name for name, each in defined.items() if not is_internal(each)]
        names = kernels or exported or list(defined)
        if not names:
            raise source.error(1, "the module defines no function to run")
        if len(names) > 1:
            raise source.error(
                1, "there are several to run", f"choose with --entry: {', '.join(names[:20])}"
            )
        entry = names[0]
    if entry not in defined:
        advice = did_you_mean(entry, defined) or f"it defines: {', '.join(list(defined)[:20])}"
        raise source.error(1, f"the module defines no function '{entry}'", advice)
    return defined[entry]


def choose_grid(
    function: Function,
    global_size: Sequence[int] | None,
    local_size: Sequence[int] | None,
    source: Source,
) -> Grid:
    """A group has the size that the kernel requires, else 1. By default there is one group."""
    required = function.local_size
    for sizes in (global_size, local_size):
        if sizes is not None and not (1 <= len(sizes) <= 3 and min(sizes) >= 1):
            raise UsageError(f"a size is X[,Y[,Z]], each at least 1, not {spell_option(sizes)}")
    if required and local_size and (*local_size, 1, 1)[:3] != required:
        message = f"@{function.name} requires the work-group size {spell_option(required)}"
        raise source.error(function.line, message, "drop --local-size, or give that size")
    local = list(local_size or required or (1,))
    while len(local) > 1 and local[-1] == 1:
        local.pop()
    whole = list(global_size or local)
    rank = max(len(whole), len(local))
    grid = Grid(*[(*sizes, 1, 1)[:rank] for sizes in (whole, local)])
    if any(map(int.__mod__, *grid)):
        complaint = f"{spell_option(grid.global_size)} is not a multiple of the local size"
        raise UsageError(f"the global size {complaint} {spell_option(grid.local_size)}")
    if math.prod(local) > LARGEST_GROUP:
        raise UsageError(f"a work-group has at most {LARGEST_GROUP} work-items")
    return grid
