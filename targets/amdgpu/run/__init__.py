"""A strict emulator of gfx1100. It runs code objects, and faults where hardware might go wrong."""

import functools
from collections import Counter
from typing import Any

import numpy as np

from mir.errors import Refusal
from mir.ir import types
from mir.ir.layout import layout_of
from mir.ir.module import Function, Parameter
from mir.ir.types import FLOAT, Space
from mir.run.interpreter import MAX_STEPS
from mir.run.launches import Launch
from targets.amdgpu.run.dispatch import Dispatch, explicit_arguments
from targets.amdgpu.run.loader import CodeObject, Kernel

POINTER_KINDS = {"global_buffer": Space.GLOBAL, "dynamic_shared_pointer": Space.LOCAL}

load = functools.lru_cache(maxsize=2)(CodeObject)


def _parameter(argument: dict[str, Any]) -> Parameter:
    """The metadata gives the size of a value, and at most the name of its type."""
    if space := POINTER_KINDS.get(argument[".value_kind"]):
        return Parameter(layout_of("amdgcn").pointer_to(space))
    bank = FLOAT if argument.get(".type_name") in ("half", "float", "double") else None
    return Parameter(types.scalar(8 * argument[".size"]).on(bank))


def _signature(kernel: Kernel) -> Function:
    function = Function(kernel.name, is_kernel=True)
    function.parameters = tuple(map(_parameter, explicit_arguments(kernel)))
    if required := kernel.metadata.get(".reqd_workgroup_size"):
        function.metadata["reqd_work_group_size"] = tuple(required)
    return function


class Emulator:
    def __init__(self) -> None:
        self.profile = Counter[str]()  # of the last launch: each instruction's runs, by all waves

    @property
    def executed(self) -> int:
        return self.profile.total()

    def kernels(self, binary: bytes) -> dict[str, Function]:
        return {name: _signature(kernel) for name, kernel in load(binary).kernels.items()}

    def run(self, binary: bytes, launch: Launch) -> dict[int, np.ndarray]:
        code, name = load(binary), launch.function.name
        kernel = code.kernels.get(name)
        if not kernel or len(explicit_arguments(kernel)) != len(launch.arguments):
            raise Refusal(f"the code object has no @{name} with {len(launch.arguments)} arguments")
        dispatch = Dispatch(code, kernel, launch)
        dispatch.run(launch.max_steps or MAX_STEPS)
        self.profile = dispatch.program.profile()
        return {
            index: dispatch.buffers[index].data.view(given.dtype).reshape(given.shape)
            for index, given in enumerate(launch.arguments)
            if isinstance(given, np.ndarray)
        }
