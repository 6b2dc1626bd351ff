"""Reads what a host must know from a shader's binary, whichever compiler made it."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from mir.errors import Refusal
from targets.spirv.reading import (
    addressing_model,
    instructions,
    named,
    refusing_damage,
    string_at,
)
from targets.spirv.vulkan.sizes import WORK_DIM

BOUND_STORAGE = ("StorageBuffer", "Uniform", "UniformConstant")
LISTS_ALL_VARIABLES = 0x10400  # the first version whose entry points do
SAMPLED = 1


class Resource(NamedTuple):
    name: str
    set: int
    binding: int
    descriptor: str  # such as "storage_buffer", after VkDescriptorType
    slots: int  # 0 for an unbounded array
    format: str  # of a texel buffer
    size: int  # the least that a uniform buffer must hold
    places: tuple[tuple[int, int], ...]  # each variable's words for the set and the binding


class Kernel(NamedTuple):
    local_size: tuple[int, ...] | None
    resources: list[Resource]  # by set and binding
    pushed_bytes: int


class Shader:
    def __init__(self, binary: bytes) -> None:
        self.capabilities: list[str] = []
        self.extensions: list[str] = []
        self.modes: dict[int, list[tuple[str, Sequence[int]]]] = defaultdict(list)  # by function
        self.has_extended_group_types = False
        self._entries: dict[int, tuple[str, Sequence[int]]] = {}
        self._names: dict[int, str] = {}
        self._decorations: dict[tuple[int, str], tuple[int, int]] = {}  # a value, and its place
        self._last_offsets: dict[int, int] = defaultdict(int)  # by struct
        self._definitions: dict[int, tuple[str, Sequence[int]]] = {}
        self._variables: dict[int, tuple[int, str]] = {}  # the pointee and the storage class
        for instruction in instructions(binary):
            self._read(*instruction)
        self.reads_work_dim = WORK_DIM in self._names.values()
        lists_all = int.from_bytes(binary[4:8], "little") >= LISTS_ALL_VARIABLES
        self.kernels = {
            name: self._kernel(id, sorted(interface) if lists_all else list(self._variables))
            for id, (name, interface) in self._entries.items()
        }

    def _read(self, name: str, words: Sequence[int], end: int) -> None:
        match name:
            case "OpCapability":
                self.capabilities.append(named("Capability", words[0]))
            case "OpExtension":
                self.extensions.append(string_at(words)[0])
            case "OpEntryPoint" if named("ExecutionModel", words[0]) == "GLCompute":
                self._entries[words[1]] = string_at(words[2:])
            case "OpExecutionMode":
                self.modes[words[0]].append((named("ExecutionMode", words[1]), words[2:]))
            case "OpName":
                self._names[words[0]] = string_at(words[1:])[0]
            case "OpDecorate":
                self._decorations[words[0], named("Decoration", words[1])] = words[-1], end - 1
            case "OpMemberDecorate" if named("Decoration", words[2]) == "Offset":
                self._last_offsets[words[0]] = max(self._last_offsets[words[0]], words[3])
            case "OpConstant" | "OpSpecConstant":
                self._definitions[words[1]] = name, words[2:]
            case "OpVariable":
                pointee = self._definitions[words[0]][1][1]
                self._variables[words[1]] = pointee, named("StorageClass", words[2])
            case _ if name.startswith("OpType"):
                self._definitions[words[0]] = name, words[1:]
            case _ if name.startswith("OpGroupNonUniform"):
                self.has_extended_group_types |= self._lane_bits(words[0]) != 32

    def _lane_bits(self, type: int) -> int:
        name, words = self._definitions[type]
        return self._lane_bits(words[0]) if name == "OpTypeVector" else words[0] if words else 32

    def _size_of(self, type: int) -> int:
        match self._definitions[type]:
            case "OpTypeStruct", [*_, last]:
                return self._last_offsets[type] + self._size_of(last)
            case "OpTypeArray", [_, length]:
                return self._decorations[type, "ArrayStride"][0] * self._definitions[length][1][0]
            case "OpTypeVector" | "OpTypeMatrix", [element, count]:
                return count * self._size_of(element)
            case "OpTypeInt" | "OpTypeFloat", [bits, *_]:
                return bits // 8
        return 0

    def _kernel(self, function: int, variables: list[int]) -> Kernel:
        resources: dict[tuple[object, ...], Resource] = {}
        pushed_bytes = 0
        for id in variables:
            type, storage = self._variables[id]
            if storage == "PushConstant":
                pushed_bytes = max(pushed_bytes, self._size_of(type))
            elif storage in BOUND_STORAGE:
                found = self._resource(id, type, storage)
                key = found.name, found.set, found.binding, found.descriptor
                same = resources[key].places if key in resources else ()  # seen as another type
                resources[key] = found._replace(places=same + found.places)
        size = dict(self.modes[function]).get("LocalSize")
        ordered = sorted(resources.values(), key=lambda each: (each.set, each.binding, each.name))
        return Kernel(tuple(size) if size else None, ordered, pushed_bytes)

    def _resource(self, id: int, type: int, storage: str) -> Resource:
        slots, (name, words) = 1, self._definitions[type]
        if name in ("OpTypeArray", "OpTypeRuntimeArray"):
            slots, type = self._definitions[words[1]][1][0] if words[1:] else 0, words[0]
            name, words = self._definitions[type]
        format, size = "", 0
        if name == "OpTypeImage" and named("Dim", words[1]) == "Buffer":
            descriptor = "uniform_texel_buffer" if words[5] == SAMPLED else "storage_texel_buffer"
            format = named("ImageFormat", words[6]) if words[6] else self._widest_format(words[0])
        elif name != "OpTypeStruct":
            raise Refusal("this shader binds an image or a sampler, which gmir cannot pass")
        elif storage == "Uniform" and (type, "BufferBlock") not in self._decorations:
            descriptor, size = "uniform_buffer", self._size_of(type)
        else:
            descriptor = "storage_buffer"
        (set, set_at), (binding, binding_at) = (
            self._decorations[id, each] for each in ("DescriptorSet", "Binding")
        )
        places = ((set_at, binding_at),)
        return Resource(
            self._names.get(id, ""), set, binding, descriptor, slots, format, size, places
        )

    def _widest_format(self, lane: int) -> str:
        name, words = self._definitions[lane]
        return "Rgba32" + ("f" if name == "OpTypeFloat" else "i" if words[1] else "ui")


@functools.lru_cache(maxsize=2)
def reflect(binary: bytes) -> Shader:
    if addressing_model(binary) != "Logical":
        raise Refusal("this is not a Vulkan shader", "compile with -t vulkan")
    with refusing_damage(binary):
        return Shader(binary)
