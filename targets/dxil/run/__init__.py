"""Runs a DXIL container on the CPU: matches the arguments with its resources, and dispatches it.

The shader's machine code runs in a worker process. `docs/dxil-running.md` describes the whole.
"""

import math
import os

import numpy as np

from mir.errors import UsageError
from mir.ir.module import Function
from mir.run.launches import Launch
from mir.run.parameters import buffer_indices, parameter_block
from targets.dxil.launch import LAUNCH
from targets.dxil.run.dispatch import dispatch
from targets.dxil.run.resources import WORD, Buffer
from targets.dxil.run.shader import CBV, RAW, UAV, UNBOUNDED, Resource, reflect
from targets.dxil.worker import Worker

TIME_LIMIT_VARIABLE, SECONDS_A_GROUP = "GMIR_DXIL_SECONDS", 30.0

_worker = Worker("the shader, or LLVM in reading it,")


class Executor:
    def kernels(self, binary: bytes) -> dict[str, Function]:
        """A container does not record its parameters, so the arguments say what they are."""
        shader = _worker.call(reflect, binary)
        size = {"reqd_work_group_size": shader.local_size}
        return {shader.name: Function(shader.name, is_kernel=True, is_variadic=True, metadata=size)}

    def run(self, binary: bytes, launch: Launch) -> dict[int, np.ndarray]:
        resources = _worker.call(reflect, binary).resources
        groups = (*launch.grid.groups, 1, 1)[:3]
        filled = _constant_buffers(resources, launch, groups)
        arrays = {
            index: x if isinstance(x := launch.arguments[index], np.ndarray) else np.zeros(0, "u4")
            for index in buffer_indices(launch)
        }
        places = _match([each for each in resources if each not in filled], list(arrays))
        buffers = [Buffer(*place, arrays[index]) for index, place in places.items()]
        counters = _match_counters(buffers, {i: x for i, x in arrays.items() if i not in places})
        for at, index in counters.items():
            buffers[at].counter = int.from_bytes(arrays[index].tobytes(), "little")
        buffers += [Buffer(each, each.register, array) for each, array in filled.items()]

        buffers = _worker.call(dispatch, binary, buffers, groups, _time_limit())

        after = {index: buffer.data for index, buffer in zip(places, buffers, strict=False)}
        for at, index in counters.items():
            after[index] = bytearray((buffers[at].counter % 2**32).to_bytes(WORD, "little"))
        return {
            index: np.frombuffer(after[index], x.dtype, x.size).reshape(x.shape)
            if index in after
            else x.copy()
            for index, x in enumerate(launch.arguments)
            if isinstance(x, np.ndarray)
        }


def _constant_buffers(
    resources: list[Resource], launch: Launch, groups: tuple[int, ...]
) -> dict[Resource, np.ndarray]:
    """Those that the kernel ABI has the host fill: with the scalars, or the launch's sizes."""
    filled, block = {}, parameter_block(launch)
    for each in resources:
        if each.name == LAUNCH:
            filled[each] = np.array([*groups, len(launch.grid.global_size)], "u4")
        elif block and (each.group, each.space, each.register) == (CBV, 0, 0):
            if len(block) < each.size:
                counts = f"{each.size} bytes of scalars, not {len(block)}"
                raise UsageError(f"@{launch.function.name} takes {counts}; give one --arg each")
            filled[each] = np.frombuffer(block, np.uint8)
    return filled


def _match(resources: list[Resource], indices: list[int]) -> dict[int, tuple[Resource, int]]:
    """Each argument's resource and register: by number, as in the kernel ABI, or else in order."""
    if all(
        (each.group, each.kind, each.space, each.slots) == (UAV, RAW, 0, 1)
        and each.register < len(indices)
        for each in resources
    ):
        return {indices[each.register]: (each, each.register) for each in resources}
    spare = len(indices) - sum(each.slots for each in resources if each.slots != UNBOUNDED)
    unbounded = sum(each.slots == UNBOUNDED for each in resources)
    counters = sum(each.slots for each in resources if each.has_counter)
    if not (spare >= unbounded if unbounded else spare in (0, counters)):
        names = ", ".join(map(str, resources))
        raise UsageError(f"the shader binds {names}; give one --arg each, not {len(indices)}")
    places = [
        (each, each.register + slot)
        for each in resources
        for slot in range(spare // unbounded if each.slots == UNBOUNDED else each.slots)
    ]
    return dict(zip(indices, places, strict=False))


def _match_counters(buffers: list[Buffer], spare: dict[int, np.ndarray]) -> dict[int, int]:
    """The arguments that follow the resources are their counters. Gives them by buffer."""
    counted = [at for at, buffer in enumerate(buffers) if buffer.resource.has_counter]
    counters = dict(zip(counted, spare, strict=False))
    for at, index in counters.items():
        if spare[index].nbytes != WORD:
            raise UsageError(f"argument {index} is the counter of {buffers[at]}; write u32[]=0")
    return counters


def _time_limit() -> float:
    text = os.environ.get(TIME_LIMIT_VARIABLE)
    try:
        seconds = float(text or SECONDS_A_GROUP)
    except ValueError:
        seconds = math.nan
    if not seconds > 0:
        raise UsageError(f"{TIME_LIMIT_VARIABLE} must be a positive number, not '{text}'")
    return seconds
