"""Selects what OpenCL C's built-ins became: library math, group operations and intrinsics."""

from targets.spirv.select.builtins import groups, intrinsics, library  # noqa: F401
