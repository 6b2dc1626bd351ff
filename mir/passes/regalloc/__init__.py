"""Register allocation for any target that describes itself as a `Machine`.

docs/register-allocation.md walks through the steps: cells, liveness, assignment and rewriting.
"""

from collections.abc import Iterator
from typing import NamedTuple

from mir.analysis.cfg import FlowGraph
from mir.ir.code import Code
from mir.passes.regalloc.assign import Assignment
from mir.passes.regalloc.cells import Cells, instruction_at
from mir.passes.regalloc.liveness import Liveness
from mir.passes.regalloc.machine import Description, Machine, Usage
from mir.passes.regalloc.rewrite import Writer


class LiveRange(NamedTuple):
    register: int  # virtual
    part: int  # which of its machine registers
    location: int
    spans: tuple[tuple[int, int], ...]  # the first and last instruction of each, in the input


class Allocation:
    """`code` has a location for each register that needs one, and no phis or copies, but MOVE and
    SWAP. It is not SSA, so it is for an emitter and not for other passes."""

    def __init__(self, code: Code, machine: Machine) -> None:
        self._cells = Cells(FlowGraph(code), Description(code, machine))
        self._live = Liveness(self._cells)
        self._assignment = Assignment(self._live)
        self.code = Writer(self._assignment).out

    def usage(self, function: int) -> list[Usage]:
        """What the code's n-th function takes of each file."""
        return self._cells.machine.usage(function)

    def live_ranges(self) -> Iterator[LiveRange]:
        """In the order of the definitions. Coalesced registers have the same range."""
        cells = self._cells
        named = sorted((variable, n) for n, variable in enumerate(cells.variable) if variable)
        for variable, register in named:
            for part, member in enumerate(cells.span(variable)):
                cell = cells.members[member]
                if spans := self._spans(cell):
                    yield LiveRange(register, part, self._assignment.location_of(cell), spans)

    def _spans(self, cell: int) -> tuple[tuple[int, int], ...]:
        live = self._live
        merged: list[list[int]] = []
        for start, end in sorted(
            (live.starts.items[at], live.ends[at]) for at in live.starts.span(cell)
        ):
            if merged and start <= merged[-1][1] + 1:
                merged[-1][1] = max(merged[-1][1], end)
            else:
                merged.append([start, end])
        return tuple((instruction_at(start), instruction_at(end)) for start, end in merged)
