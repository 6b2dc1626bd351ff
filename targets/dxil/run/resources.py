"""Bound buffers, and the operations on them, by opcode.

As in Direct3D, what lies past a buffer's end reads as zero, and a write to it is dropped. What
Direct3D leaves undefined, such as a misaligned address, stops the run.
"""

import operator
from typing import Any

import numpy as np

from mir.errors import Refusal, UndefinedBehaviour
from mir.ir.values import to_signed
from targets.dxil.run.arithmetic import Definition
from targets.dxil.run.shader import RAW, STRUCTURED, TYPED, Resource
from targets.dxil.run.waves import Type

WORD, ROW = 4, 16  # bytes
MAPPED = 1  # the status of every load, since no buffer is tiled
MISSING_CHANNELS = (0, 0, 0, 1)
# NumPy's kind for a typed buffer's component type. The others are normalized floats.
COMPONENT_KINDS = {1: "u", 2: "i", 3: "u", 4: "i", 5: "u", 6: "i", 7: "u", 8: "f", 9: "f", 10: "f"}
ATOMICS: tuple[Definition, ...] = (
    *(operator.add, operator.and_, operator.or_, operator.xor),
    *(min, max, min, max, lambda old, new: new),
)
SIGNED_ATOMICS = (4, 5)


class Buffer:
    """One descriptor. A typed buffer's array gives its format; if it has rows, each is a texel."""

    def __init__(self, resource: Resource, register: int, array: np.ndarray) -> None:
        self.resource, self.register, self.counter = resource, register, 0
        self.data = bytearray(array.tobytes())
        self.stride = resource.size if resource.kind == STRUCTURED else 0
        if resource.kind == TYPED:
            size, kind = min(array.itemsize, WORD), COMPONENT_KINDS.get(resource.component)
            has_rows = array.ndim > 1
            self.stride = array.itemsize * array.shape[-1] if has_rows else size * resource.channels
            is_known = size == WORD or (kind and (kind, size) != ("f", 1))
            if not is_known or self.stride not in range(size, 4 * size + 1, size):
                advice = "give an array with rows of one to four 32-bit channels"
                raise Refusal(f"this array is no format for the typed buffer {self}", advice)
            self.channel = np.dtype(f"{kind or 'f'}{size}")
        elif not self.stride:
            self.data += bytes(-len(self.data) % WORD)

    def __str__(self) -> str:
        return str(self.resource._replace(register=self.register, slots=1))

    def length(self) -> int:
        return len(self.data) // (self.stride or 1)

    def element(self, type: Type, index: int, offset: int, component: int = 0) -> Any:
        """An array of that one element, or None past the end."""
        start, size, skipped = index, type.itemsize, component * type.itemsize
        if self.stride:
            offset = offset if self.resource.kind == STRUCTURED else 0
            if index >= self.length():
                return None
            if offset + skipped + size > self.stride:
                raise UndefinedBehaviour(f"the offset {offset} leaves a record of {self}")
            start = index * self.stride + offset
        if start % min(size, WORD):
            raise UndefinedBehaviour(f"the address {start} in {self} is misaligned")
        if start + skipped + size > len(self.data):
            return None
        return np.frombuffer(self.data, type, 1, start + skipped)

    def read(self, type: Type, index: int, offset: int, component: int) -> Any:
        element = self.element(type, index, offset, component)
        return 0 if element is None else element[0]

    def channels(self) -> int:
        return self.stride // self.channel.itemsize


class Bindings:
    """A handle is a buffer's place in the list."""

    def __init__(self, buffers: list[Buffer]) -> None:
        self.buffers = buffers
        self.by_id = {(x.resource.group, x.resource.id): x.resource for x in buffers}
        self.by_place = {(x.group, x.space, x.register): x for x in self.by_id.values()}
        self.handles = {(x.resource, x.register): at for at, x in enumerate(buffers)}

    def create_handle(self, group: int, id: int, register: int, _varies: int) -> int:
        return self._handle(self.by_id[group, id], register)

    def create_handle_from_binding(self, *operands: int) -> int:
        first, _last, space, group, register, _varies = operands
        return self._handle(self.by_place[group, space, first], register)

    def _handle(self, resource: Resource, register: int) -> int:
        if (resource, register) not in self.handles:
            index = to_signed(register, 32) - resource.register
            raise UndefinedBehaviour(f"the index {index} is outside the resource array {resource}")
        return self.handles[resource, register]


def _load_row(buffer: Buffer, type: Type, row: int) -> tuple[Any, ...]:
    return tuple(buffer.read(type, ROW * row, 0, at) for at in range(ROW // type.itemsize))


def _raw_load(buffer: Buffer, type: Type, index: int, offset: int, mask: int, _: int = 0) -> Any:
    values = (buffer.read(type, index, offset, at) if mask >> at & 1 else 0 for at in range(4))
    return (*values, MAPPED)


def _load(buffer: Buffer, type: Type, index: int, offset: int) -> Any:
    """It has no mask, so it reads as many of four components as there are."""
    if buffer.resource.kind == TYPED:
        texel = [buffer.read(buffer.channel, index, 0, at) for at in range(buffer.channels())]
        return (*texel, *MISSING_CHANNELS[len(texel) :], MAPPED)
    count = 4 if buffer.resource.kind == RAW else (buffer.stride - offset) // type.itemsize
    return _raw_load(buffer, type, index, offset, (1 << max(count, 1)) - 1)


def _store(buffer: Buffer, type: Type, index: int, offset: int, *operands: Any) -> None:
    *values, mask = operands[:5]
    if buffer.resource.kind == TYPED:
        values = [_to_channel(x, type, buffer.channel) for x in values[: buffer.channels()]]
        type = buffer.channel
    for at, value in enumerate(values):
        if mask >> at & 1 and (element := buffer.element(type, index, offset, at)) is not None:
            element[0] = value


def _to_channel(value: Any, type: Type, channel: Type) -> Any:
    """An integer is clamped to what the channel holds."""
    if type.kind == "f":
        return value
    number = to_signed(value, 8 * type.itemsize) if channel.kind == "i" else value
    return min(max(number, np.iinfo(channel).min), np.iinfo(channel).max)


def _update(buffer: Buffer, type: Type, index: int, offset: int, change: Definition) -> int:
    """Only one thread runs at a time, so this is atomic as it stands."""
    element = buffer.element(type, index, offset)
    if element is None:
        return 0
    old = int(element[0])
    element[0] = change(old) % (1 << 8 * type.itemsize)
    return old


def _atomic(buffer: Buffer, type: Type, kind: int, index: int, offset: int, _: int, x: int) -> int:
    def read(bits: int) -> int:
        return to_signed(bits, 8 * type.itemsize) if kind in SIGNED_ATOMICS else bits

    return _update(buffer, type, index, offset, lambda old: ATOMICS[kind](read(old), read(x)))


def _compare_exchange(buffer: Buffer, type: Type, index: int, offset: int, *operands: int) -> int:
    _, expected, new = operands
    return _update(buffer, type, index, offset, lambda old: new if old == expected else old)


def _update_counter(buffer: Buffer, _: Type, step: int) -> int:
    """An increment gives the count before it, and a decrement the count after it."""
    before = buffer.counter
    buffer.counter += to_signed(step, 8)
    return min(before, buffer.counter)


# Each takes the handle's buffer and the overload's type, and then the other operands.
BUFFER_OPERATIONS: dict[int, Definition] = {
    59: _load_row,  # CBufferLoadLegacy
    68: _load,  # BufferLoad
    69: _store,  # BufferStore
    70: _update_counter,
    72: lambda buffer, type, level: (buffer.length(), 0, 0, 0),  # GetDimensions
    78: _atomic,
    79: _compare_exchange,
    139: _raw_load,
    140: _store,  # RawBufferStore
}
