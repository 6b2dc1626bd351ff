"""Where a kernel finds its arguments: the kernarg segment of code object version 6."""

import functools
from typing import NamedTuple

from mir.ir.layout import Layout, round_up
from mir.ir.module import Function, Parameter
from mir.ir.types import Space, Type, s32, s64, scalar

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
    if type.is_pointer and type.space not in (Space.PRIVATE, Space.UNKNOWN):
        return 8, 8, "global_buffer"
    return layout.size_of(type), layout.align_of(type), "by_value"


def kernarg_layout(layout: Layout, function: Function) -> Kernarg:
    """The parameters in order, each at its natural alignment."""
    return _place_all(layout, function.parameters)


@functools.lru_cache(maxsize=1024)
def _place_all(layout: Layout, parameters: tuple[Parameter, ...]) -> Kernarg:
    arguments, end = [], 0
    for parameter in parameters:
        size, align, kind = _measure(layout, parameter)
        arguments.append(Argument(round_up(end, align), size, align, kind))
        end = arguments[-1].offset + size
    return Kernarg(tuple(arguments), end)


def is_offset(pointer: Type) -> bool:
    """Whether a pointer is an offset into LDS or into the lane's own stack."""
    return pointer.space in (Space.LOCAL, Space.PRIVATE)


def address_type(pointer: Type) -> Type:
    """The integer that the machine holds a pointer as, whatever its width in the input."""
    if pointer.space is Space.UNKNOWN:
        return scalar(pointer.bits)
    return s32 if is_offset(pointer) else s64


def null_address(pointer: Type) -> int:
    """What a generic null becomes in this space. LLVM's AMDGPU layout has objects at 0."""
    return -1 if is_offset(pointer) and pointer.bits == s32.bits else 0
