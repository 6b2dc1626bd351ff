"""The SPIR-V selector. Importing a file of rules registers them."""

from targets.spirv.select import (  # noqa: F401
    arithmetic,
    atomics,
    builtins,
    control,
    logic,
    memory,
    vectors,
    work_items,
)
from targets.spirv.select.builder import selector, spirv_opcode

__all__ = ["selector", "spirv_opcode"]
