"""Where a kernel finds its arguments: the kernarg segment of code object version 6."""

from typing import NamedTuple

from mir.ir.layout import Layout, round_up
from mir.ir.module import Function, Parameter
from mir.ir.types import Space

WAVE_SIZE = 32
MAX_GROUP_SIZE = 1024
LDS_BYTES = 65536
HIDDEN_BYTES = 256
# Each hidden argument's offset from the first, and its size.
HIDDEN_ARGUMENTS = {
    **{f"hidden_block_count_{axis}": (4 * n, 4) for n, axis in enumerate("xyz")},
    **{f"hidden_group_size_{axis}": (12 + 2 * n, 2) for n, axis in enumerate("xyz")},
    **{f"hidden_remainder_{axis}": (18 + 2 * n, 2) for n, axis in enumerate("xyz")},
    **{f"hidden_global_offset_{axis}": (40 + 8 * n, 8) for n, axis in enumerate("xyz")},
    "hidden_grid_dims": (64, 2),
}


class Argument(NamedTuple):
    offset: int
    size: int
    align: int
    kind: str  # the metadata's `.value_kind`


class Kernarg(NamedTuple):
    arguments: tuple[Argument, ...]  # one a parameter
    size: int  # of those

    @property
    def hidden_offset(self) -> int:
        return round_up(self.size, 8)


def _measure(layout: Layout, parameter: Parameter) -> tuple[int, int, str]:
    type = parameter.type
    if parameter.byval is not None:
        align = parameter.align or layout.align_of(parameter.byval)
        return layout.size_of(parameter.byval), align, "by_value"
    if type.is_pointer and type.space is Space.LOCAL:
        return 4, 4, "dynamic_shared_pointer"  # however wide the input's local pointers are
    if type.is_pointer and type.space is not Space.PRIVATE:
        return 8, 8, "global_buffer"
    return layout.size_of(type), layout.align_of(type), "by_value"


def kernarg_layout(layout: Layout, function: Function) -> Kernarg:
    """The parameters in order, each at its natural alignment."""
    arguments, end = [], 0
    for parameter in function.parameters:
        size, align, kind = _measure(layout, parameter)
        arguments.append(Argument(round_up(end, align), size, align, kind))
        end = arguments[-1].offset + size
    return Kernarg(tuple(arguments), end)
