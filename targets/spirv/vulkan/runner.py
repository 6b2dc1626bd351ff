"""Matches a launch's arguments with what a shader binds, and hands them to the driver."""

import re
from array import array

import numpy as np

from mir.errors import Refusal, UsageError
from mir.ir.module import Function
from mir.run import arguments
from mir.run.launches import Launch
from mir.run.parameters import buffer_indices, parameter_block
from targets.spirv.vulkan.driver import Binding, Dispatch, driver
from targets.spirv.vulkan.features import needs_of
from targets.spirv.vulkan.reflection import Resource, reflect
from targets.spirv.vulkan.sizes import SIZE_IDS, WORK_DIM_ID

NUMERIC_FORMATS = {"f": "SFLOAT", "i": "SINT", "ui": "UINT", "": "UNORM", "Snorm": "SNORM"}


class Vulkan:
    def kernels(self, binary: bytes) -> dict[str, Function]:
        """A shader does not record its parameters, so the arguments say what they are."""
        return {
            name: Function(
                name,
                is_kernel=True,
                is_variadic=True,
                metadata={"reqd_work_group_size": kernel.local_size} if kernel.local_size else {},
            )
            for name, kernel in reflect(binary).kernels.items()
        }

    def run(self, binary: bytes, launch: Launch) -> dict[int, np.ndarray]:
        shader, given, grid = reflect(binary), launch.arguments, launch.grid
        kernel = shader.kernels[launch.function.name]
        buffers, pushed = buffer_indices(launch), parameter_block(launch)
        if len(pushed) < kernel.pushed_bytes:
            counts = f"{kernel.pushed_bytes} bytes of scalars, not {len(pushed)}"
            raise UsageError(f"@{launch.function.name} takes {counts}; give one --arg each")
        chosen = _choose_buffers(kernel.resources, buffers)
        bindings = [
            _binding(resource, [given[index] for index in indices])
            for resource, indices in zip(kernel.resources, chosen, strict=True)
        ]
        constants = {} if kernel.local_size else dict(zip(SIZE_IDS, grid.local_size, strict=False))
        constants |= {WORK_DIM_ID: len(grid.global_size)} if shader.reads_work_dim else {}
        driver().require(needs_of(shader))
        driver().run(
            Dispatch(
                _renumbered(binary, kernel.resources),
                launch.function.name,
                bindings,
                pushed[: kernel.pushed_bytes],
                constants,
                grid,
            )
        )
        after = {
            index: data
            for indices, binding in zip(chosen, bindings, strict=True)
            for index, data in zip(indices, binding.buffers, strict=True)
        }
        return {
            index: np.frombuffer(after[index], x.dtype, x.size).reshape(x.shape)
            if index in after
            else x.copy()
            for index, x in enumerate(given)
            if isinstance(x, np.ndarray)
        }


def _choose_buffers(resources: list[Resource], buffers: list[int]) -> list[list[int]]:
    """The arguments for each resource: by its binding, as in the kernel ABI, or else in order."""
    numbers = {
        each.binding
        for each in resources
        if (each.set, each.descriptor, each.slots) == (0, "storage_buffer", 1)
    }
    if len(numbers) == len(resources) and all(number < len(buffers) for number in numbers):
        return [[buffers[each.binding]] for each in resources]
    spare = len(buffers) - sum(each.slots for each in resources)
    chosen, left = [], list(buffers)
    for each in resources:
        count = each.slots or max(spare, 1)
        chosen.append(left[:count])
        del left[:count]
    if left or spare < 0 or not all(chosen):
        names = ", ".join(map(_spell, resources))
        raise UsageError(f"the shader binds {names}; give one --arg each, not {len(buffers)}")
    return chosen


def _spell(resource: Resource) -> str:
    name = resource.name or f"binding {resource.binding}"
    return name if resource.slots == 1 else f"{name}[{resource.slots or ''}]"


def _binding(resource: Resource, given: list[arguments.Argument]) -> Binding:
    """Buffers hold whole words, and a null pointer gets one too."""
    contents = [each.tobytes() if isinstance(each, np.ndarray) else b"" for each in given]
    least, format = max(resource.size, 4), ""
    if resource.format:
        format, least = _texel_format(resource, given[0])
    padded = [bytearray((data + bytes(-len(data) % 4)).ljust(least, b"\0")) for data in contents]
    return Binding(resource.descriptor, format, padded)


def _texel_format(resource: Resource, given: arguments.Argument) -> tuple[str, int]:
    """Its name in Vulkan, and a texel's bytes."""
    found = re.fullmatch(r"(R|Rg|Rgba)(8|16|32)(f|i|ui|Snorm|)", resource.format)
    if not found:
        raise Refusal(f"gmir cannot pass a texel buffer of the format {resource.format}")
    channels, bits, kind = found[1].upper(), found[2], NUMERIC_FORMATS[found[3]]
    if resource.descriptor == "uniform_texel_buffer" and isinstance(given, np.ndarray):
        # The shader takes any format, so an array of rows gives its own.
        channels = channels[: given.shape[1]] if given.ndim == 2 else channels
    name = "".join(channel + bits for channel in channels)
    return f"{name}_{kind}", len(channels) * int(bits) // 8


def _renumbered(binary: bytes, resources: list[Resource]) -> bytes:
    """With the n-th resource at set 0, binding n. HLSL's t0, u0 and b0 all get binding 0."""
    words = array("I", binary)
    for number, resource in enumerate(resources):
        for set_at, binding_at in resource.places:
            words[set_at], words[binding_at] = 0, number
    return words.tobytes()
