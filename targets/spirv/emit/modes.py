"""An OpenCL kernel's execution modes, from its metadata."""

import re
from collections.abc import Iterable
from typing import Any

from mir.errors import Refusal
from mir.ir.module import Function
from targets.spirv.emit.decorations import Named, from_metadata, last_of_each

SIZES = {"reqd_work_group_size": "LocalSize", "work_group_size_hint": "LocalSizeHint"}
HINTED_TYPES = ("i8", "i16", "i32", "i64", "half", "float", "double")  # in SPIR-V's order
BY_WIDTH = (
    *("DenormPreserve", "DenormFlushToZero", "SignedZeroInfNanPreserve"),
    *("RoundingModeRTE", "RoundingModeRTZ"),
)
OF_KERNELS = (
    *(*SIZES.values(), "VecTypeHint", "ContractionOff", "Initializer", "Finalizer"),
    *("SubgroupSize", "SubgroupsPerWorkgroup", *BY_WIDTH),
)


def execution_modes(kernel: Function) -> Iterable[Named]:
    metadata = kernel.metadata
    modes: list[Named] = [("ContractionOff",)]  # GMIR says where to fuse, with G_FMA
    for mode in from_metadata("ExecutionMode", metadata.get("spirv.ExecutionMode", ())):
        if mode[0] not in OF_KERNELS:
            what = f"the execution mode {mode[0]}" if mode[0] else "a vendor's execution mode"
            raise Refusal(f"@{kernel.name} has {what}, which is not supported in OpenCL")
        modes.append(mode)
    modes += (
        (mode, *(*metadata[key], 1, 1, 1)[:3]) for key, mode in SIZES.items() if key in metadata
    )
    if "intel_reqd_sub_group_size" in metadata:
        modes.append(("SubgroupSize", *metadata["intel_reqd_sub_group_size"]))
    if hint := metadata.get("vec_type_hint"):
        modes += _vector_hint(hint[0])
    for name, *sizes in modes:
        if name == "LocalSize":
            check_local_size(kernel, sizes)
    return last_of_each(modes, BY_WIDTH)


def check_local_size(kernel: Function, sizes: Iterable[Any]) -> None:
    if not all(isinstance(size, int) and size > 0 for size in sizes):
        raise Refusal(f"the work-group size of @{kernel.name} must be at least 1 each way")


def _vector_hint(type: Any) -> list[Named]:
    """The lanes go in the high half of the word. A type that SPIR-V cannot name gives no hint."""
    found = re.fullmatch(r"(?:<(\d{1,2}) x )?(\w+)>?", str(type))
    if not found or found[2] not in HINTED_TYPES:
        return []
    return [("VecTypeHint", int(found[1] or 0) << 16 | HINTED_TYPES.index(found[2]))]
