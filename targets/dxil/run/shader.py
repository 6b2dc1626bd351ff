"""Reads a container: its bitcode as today's LLVM prints it, and what its metadata says to bind."""

import functools
import re
import struct
from typing import Any, NamedTuple

from mir.errors import Refusal
from mir.run.machine import SUB_GROUP_SIZE
from targets.dxil.container import MAGIC, bitcode_of, parts_of
from targets.dxil.run.texels import count_channels

SRV, UAV, CBV, SAMPLER = range(4)  # the classes of resources
REGISTER_LETTERS = "tubs"
TYPED, RAW, STRUCTURED, CONSTANTS = range(10, 14)  # their kinds
UNBOUNDED = -1

COMPONENT_TAG, STRIDE_TAG = 0, 1
NUM_THREADS_TAG, WAVE_SIZE_TAG, WAVE_RANGE_TAG = 4, 11, 23
MOST_THREADS = 1024
MINIMUM_PRECISION = 0x10  # a feature in the part SFI0

NAME = r'(?:"[^"]*"|[-\w.$]+)'
_OPERAND = re.compile(rf'!"([^"]*)"|!(\d+)|i\d+ (-?\w+)|ptr[^,@]*(@{NAME})|[^, ][^,]*')
DAMAGED = "the container is damaged"


class Resource(NamedTuple):
    name: str
    group: int  # its class
    id: int
    space: int
    register: int
    slots: int
    kind: int
    size: int = 0  # of a constant buffer, or of a structured buffer's record
    component: int = 0  # of a typed buffer
    has_counter: bool = False
    channels: int = 0  # of a typed buffer

    def __str__(self) -> str:
        length = {1: "", UNBOUNDED: "[]"}.get(self.slots, f"[{self.slots}]")
        space = f" in space{self.space}" if self.space else ""
        return f"{REGISTER_LETTERS[self.group]}{self.register}{length}{space}"


class Shader(NamedTuple):
    name: str
    symbol: str  # of the entry point, as the text spells it
    local_size: tuple[int, ...]
    wave_size: int
    resources: list[Resource]  # in the order b, t, u, and then by space and register


@functools.lru_cache(maxsize=1)
def module_text(container: bytes) -> str:
    import llvmlite.binding as llvm

    if not container.startswith(MAGIC):
        raise Refusal("this is not a DXIL container")
    try:
        bitcode = bitcode_of(container)
        (features,) = struct.unpack_from("<Q", parts_of(container)["SFI0"])
    except (struct.error, KeyError):
        raise Refusal(f"{DAMAGED}, or holds no DXIL") from None
    if features & MINIMUM_PRECISION:
        advice = "compile it with -enable-16bit-types"
        raise Refusal("gmir does not run shaders with minimum-precision types", advice)
    try:
        module = llvm.parse_bitcode(_align_bytes(bitcode))
        module.verify()
        return str(module)
    except (RuntimeError, UnicodeError) as error:
        raise Refusal(f"{DAMAGED}: {' '.join(str(error).split())[:200]}") from None


def _align_bytes(bitcode: bytes) -> bytes:
    """LLVM now rejects DXC's data layout for its `i8:32`. As `i8:08` it keeps its length."""

    def spelled(text: str) -> str:
        """Each character is two chunks of six bits, and the stream's first bit is the lowest."""
        return "".join(f"{ord(each) >> 5:06b}1{ord(each) & 31:05b}" for each in reversed(text))

    bits = f"{int.from_bytes(bitcode, 'little'):b}".replace(spelled("-i8:32"), spelled("-i8:08"))
    return int(bits, 2).to_bytes(len(bitcode), "little")


@functools.lru_cache(maxsize=1)
def reflect(container: bytes) -> Shader:
    text = module_text(container)
    try:
        if _metadata(text, "dx.shaderModel")[0] != "cs":
            raise Refusal("gmir runs compute shaders only")
        symbol, name, _, lists, tags = _metadata(text, "dx.entryPoints")
        properties = _tagged(tags)
        x, y, z = properties[NUM_THREADS_TAG]
        if min(x, y, z) < 1 or x * y * z > MOST_THREADS:
            raise Refusal(f"a group has 1 to {MOST_THREADS} threads, not {x},{y},{z}")
        waves = properties.get(WAVE_SIZE_TAG) or properties.get(WAVE_RANGE_TAG) or [SUB_GROUP_SIZE]
        resources = [
            _with_channels(container, position, _resource(group, *fields))
            for group, listed in enumerate(lists or ())
            for position, fields in enumerate(listed or ())
        ]
        resources.sort(key=lambda each: (each.group != CBV, each.group, each.space, each.register))
        return Shader(str(name), str(symbol), (x, y, z), max(waves[0], 1), resources)
    except (LookupError, TypeError, ValueError, RecursionError):
        raise Refusal(f"{DAMAGED}: its metadata does not describe a compute shader") from None


def _with_channels(container: bytes, position: int, resource: Resource) -> Resource:
    if resource.kind != TYPED:
        return resource
    channels = count_channels(bitcode_of(container), resource.group, position)
    return resource._replace(channels=channels)


def _metadata(text: str, name: str) -> Any:
    """The first node under a name, as nested lists."""
    nodes = dict(re.findall(r"^!([\w.]+) = (?:distinct )?!\{(.*)\}$", text, re.MULTILINE))

    def operand(string: str, node: str, number: str, symbol: str) -> Any:
        if node:
            return [operand(*each) for each in _OPERAND.findall(nodes[node])]
        if number:
            return int({"true": "1", "false": "0"}.get(number, number))
        escaped = re.sub(rb"\\(\w\w)", lambda hex: bytes([int(hex[1], 16)]), string.encode())
        return escaped.decode() or symbol or None

    return operand(*_OPERAND.findall(nodes[name])[0])


def _tagged(items: list[Any] | None) -> dict[int, Any]:
    return dict(zip(items[::2], items[1::2], strict=True)) if items else {}


def _resource(group: int, id: int, _: Any, name: str, *fields: Any) -> Resource:
    space, register, slots, kind = map(int, fields[:4])
    place = str(name or ""), group, int(id), space & 0xFFFFFFFF, register & 0xFFFFFFFF, slots
    if group == CBV:
        return Resource(*place, CONSTANTS, size=kind)
    if group == SAMPLER or kind not in (TYPED, RAW, STRUCTURED):
        what = Resource(*place, kind)
        raise Refusal(f"{what} is not a buffer, and gmir binds no textures or samplers")
    tags, has_counter = _tagged(fields[-1]), group == UAV and bool(fields[5])
    stride = int(tags[STRIDE_TAG]) if kind == STRUCTURED else 0
    return Resource(*place, kind, stride, int(tags.get(COMPONENT_TAG, 0)), has_counter)
