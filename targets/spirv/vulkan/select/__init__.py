"""The rules that differ from OpenCL's. The selector falls back on the shared ones."""

from targets.spirv.vulkan.select import arithmetic, control, memory, work_items  # noqa: F401
from targets.spirv.vulkan.select.builder import selector

__all__ = ["selector"]
