"""What hardware and driver must know to launch a kernel: its descriptor and its metadata."""

import functools
from typing import Any, NamedTuple

from mir.ir.layout import round_up
from mir.ir.module import Parameter
from mir.ir.types import FLOAT, Space
from targets.amdgpu import abi
from targets.amdgpu.emit.registers import SYSTEM_REGISTERS, USER_REGISTERS, WORKITEM_IDS, Kernel

DESCRIPTOR_BYTES = 64
ENTRY_OFFSET_AT = 16
VGPR_BLOCK = 8
TARGET = "amdgcn-amd-amdhsa--gfx1100"

# The lowest bit and the width of each field, under the name of its `.amdhsa_` directive.
_RSRC1, _RSRC2, _PROPERTIES = 8 * 48, 8 * 52, 8 * 56
FIELDS = {
    "group_segment_fixed_size": (0, 32),
    "private_segment_fixed_size": (32, 32),
    "kernarg_size": (64, 32),
    "next_free_vgpr": (_RSRC1, 6),  # in blocks, less one
    "float_denorm_mode_32": (_RSRC1 + 16, 2),
    "float_denorm_mode_16_64": (_RSRC1 + 18, 2),
    "dx10_clamp": (_RSRC1 + 21, 1),
    "ieee_mode": (_RSRC1 + 23, 1),
    "workgroup_processor_mode": (_RSRC1 + 29, 1),
    "memory_ordered": (_RSRC1 + 30, 1),
    "forward_progress": (_RSRC1 + 31, 1),
    "enable_private_segment": (_RSRC2, 1),
    "user_sgpr_count": (_RSRC2 + 1, 5),
    **{f"system_sgpr_{name}": (_RSRC2 + 7 + n, 1) for n, name in enumerate(SYSTEM_REGISTERS)},
    "system_vgpr_workitem_id": (_RSRC2 + 11, 2),
    **{f"user_sgpr_{name}": (_PROPERTIES + 1 + n, 1) for n, name in enumerate(USER_REGISTERS)},
    "wavefront_size32": (_PROPERTIES + 10, 1),
}
ALWAYS_SET = (
    *("float_denorm_mode_32", "float_denorm_mode_16_64", "dx10_clamp", "ieee_mode"),
    *("workgroup_processor_mode", "memory_ordered", "forward_progress", "wavefront_size32"),
)
ADDRESS_SPACES = {Space.CONSTANT: "constant", Space.LOCAL: "local", Space.GENERIC: "generic"}
LOCAL_ARGUMENT_ALIGNMENT = 16  # enough for the widest access to LDS


class Resources(NamedTuple):
    sgprs: int
    vgprs: int
    sgpr_spills: int
    vgpr_spills: int
    scratch_bytes: int


def _kernarg_size(kernel: Kernel, kernarg: abi.Kernarg) -> int:
    if kernel.reads_hidden_arguments:
        return kernarg.hidden_offset + abi.HIDDEN_BYTES
    return round_up(kernarg.size, 4)


def descriptor(kernel: Kernel, kernarg: abi.Kernarg, resources: Resources) -> bytes:
    """All but the offset of the entry."""
    values = dict.fromkeys(ALWAYS_SET, -1) | {
        "group_segment_fixed_size": kernel.lds_bytes,
        "private_segment_fixed_size": resources.scratch_bytes,
        "kernarg_size": _kernarg_size(kernel, kernarg),
        "next_free_vgpr": (resources.vgprs - 1) // VGPR_BLOCK,
        "enable_private_segment": resources.scratch_bytes > 0,
        "user_sgpr_count": kernel.user_register_count,
        "system_vgpr_workitem_id": 2 * (WORKITEM_IDS in kernel.preloaded),
        **{f"user_sgpr_{name}": name in kernel.preloaded for name in USER_REGISTERS},
        **{f"system_sgpr_{name}": name in kernel.preloaded for name in SYSTEM_REGISTERS},
    }
    bits = sum((values[name] & (1 << width) - 1) << low for name, (low, width) in FIELDS.items())
    return bits.to_bytes(DESCRIPTOR_BYTES, "little")


@functools.lru_cache(maxsize=1024)
def _argument(parameter: Parameter, argument: abi.Argument) -> dict[str, Any]:
    described: dict[str, Any] = {}
    if argument.kind != "by_value":
        described[".address_space"] = ADDRESS_SPACES.get(parameter.type.space, "global")
    elif parameter.type.is_scalar and parameter.type.bank == FLOAT:
        described[".type_name"] = str(parameter.type)
    if argument.kind == "dynamic_shared_pointer":
        described[".pointee_align"] = max(parameter.align, LOCAL_ARGUMENT_ALIGNMENT)
    return described | {
        ".offset": argument.offset,
        ".size": argument.size,
        ".value_kind": argument.kind,
    }


def kernel_metadata(kernel: Kernel, kernarg: abi.Kernarg, resources: Resources) -> dict[str, Any]:
    function = kernel.function
    arguments = list(map(_argument, function.parameters, kernarg.arguments))
    if kernel.reads_hidden_arguments:
        arguments += (
            {".offset": kernarg.hidden_offset + offset, ".size": size, ".value_kind": kind}
            for kind, (offset, size) in abi.HIDDEN_ARGUMENTS.items()
        )
    required = {".reqd_workgroup_size": list(function.local_size)} if function.local_size else {}
    return {
        ".args": arguments,
        ".group_segment_fixed_size": kernel.lds_bytes,
        ".kernarg_segment_align": max([8, *(each.align for each in kernarg.arguments)]),
        ".kernarg_segment_size": _kernarg_size(kernel, kernarg),
        ".max_flat_workgroup_size": kernel.largest_group,
        ".name": function.name,
        ".private_segment_fixed_size": resources.scratch_bytes,
        **required,
        ".sgpr_count": resources.sgprs,
        ".sgpr_spill_count": resources.sgpr_spills,
        ".symbol": f"{function.name}.kd",
        ".uniform_work_group_size": 1,
        ".vgpr_count": resources.vgprs,
        ".vgpr_spill_count": resources.vgpr_spills,
        ".wavefront_size": abi.WAVE_SIZE,
    }
