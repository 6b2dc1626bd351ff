"""The SPIR-V selector. Importing a file of rules registers them."""

from targets.spirv.select import arithmetic, atomics, control, logic, memory, vectors, work_items  # noqa: F401
from targets.spirv.select.builder import selector, spirv_opcode

__all__ = ["selector", "spirv_opcode"]
