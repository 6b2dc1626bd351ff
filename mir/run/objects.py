"""How the interpreter runs a module after logical addressing.

As on a device, an object holds plain bits: what is undefined becomes some value when it is stored.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mir.errors import Refusal, UndefinedBehaviour
from mir.ir import opcodes as op
from mir.ir.bits import Held, Lane, ones, pack, split
from mir.ir.layout import round_up
from mir.ir.meaning import evaluator
from mir.ir.module import Module
from mir.ir.opcode import OPCODES
from mir.ir.shapes import Shape
from mir.passes.addressing.objects import (
    HOST_KINDS,
    WORD,
    Object,
    arguments_of,
    block_size,
    object_of,
)
from mir.run.arguments import Typed
from mir.run.launches import Launch
from mir.run.machine import Machine, handles
from mir.run.memory import defined

Action = Callable[..., Any]
JUNK = b"\xa5"


class Storage:
    """The bytes of each object. The host fills `bound`, by symbol and slot."""

    def __init__(self, machine: Machine, module: Module) -> None:
        self.machine, self.globals = machine, module.globals
        self.objects: dict[str, Object] = {n: object_of(g) for n, g in module.globals.items()}
        self.bound: dict[tuple[str, int], bytearray] = {}
        self.counters: dict[tuple[str, int], int] = {}
        self._made: dict[tuple[str, Any], bytearray] = {}
        self._group: Any = None
        machine.storage = self

    def bytes_of(self, symbol: str, slot: Lane) -> bytearray:
        object, item = self.objects[symbol], self.machine.item
        if object.kind in HOST_KINDS:
            if (key := (symbol, defined(slot, "a slot"))) not in self.bound:
                raise Refusal(f"nothing is bound to slot {slot} of {object.name or symbol}")
            return self.bound[key]
        if item.group_id != self._group:
            self._made, self._group = {}, item.group_id
        owner = symbol, item.local_index if object.kind == "private" else None
        if owner not in self._made:
            words, count = self.globals[symbol].initializer, self.globals[symbol].type.count
            if isinstance(words, tuple):
                self._made[owner] = bytearray(np.array(words, np.uint32).tobytes())
            else:
                self._made[owner] = bytearray((b"\0" if words == 0 else JUNK) * WORD * count)
        return self._made[owner]

    def view(self, size: int, symbol: str, slot: Lane, record: Lane, word: Lane = 0) -> memoryview:
        data, stride = self.bytes_of(symbol, slot), self.objects[symbol].stride
        start = defined(record, "a record") * stride + defined(word, "an index") * WORD
        if start + size > len(data):
            where = f"offset {start} of @{symbol}, which has {len(data)} bytes"
            raise UndefinedBehaviour(f"an access of {size} bytes is out of bounds: at {where}")
        return memoryview(data)[start : start + size]


def bind_arguments(storage: Storage, planned: Launch) -> dict[int, np.ndarray]:
    """Pass the arguments as a host would. Gives views of the buffers."""
    arguments = arguments_of(planned.function)
    block = bytearray(block_size(arguments))
    buffers: dict[int, np.ndarray] = {}
    for index, (argument, given) in enumerate(zip(arguments, planned.arguments, strict=True)):
        if isinstance(given, Typed):
            data = pack(given.value, given.type.element.bits)[0].to_bytes(argument.size, "little")
        else:
            data = given.tobytes() if isinstance(given, np.ndarray) else given  # type: ignore[assignment]
        if argument.kind == "buffer" and isinstance(given, np.ndarray):
            held = bytearray(data.ljust(round_up(len(data), WORD), JUNK))
            storage.bound[argument.symbol, 0] = held
            buffers[index] = np.frombuffer(held, given.dtype, given.size).reshape(given.shape)
        elif argument.type:
            data = data[: argument.size]
            block[argument.offset : argument.offset + len(data)] = data
            storage.bound[argument.symbol, 0] = block
    return buffers


def _read(view: memoryview, size: int) -> Held:
    values = [int.from_bytes(view[at : at + size], "little") for at in range(0, len(view), size)]
    return values[0] if len(values) == 1 else tuple(values)


def _write(view: memoryview, size: int, values: Sequence[Lane]) -> None:
    view[:] = b"".join(split(each, 8 * size)[0].to_bytes(size, "little") for each in values)


@handles(op.G_OBJECT_LOAD, op.G_TEXEL_LOAD)
def load(machine: Machine, shape: Shape) -> Action:
    size, count = shape.type.bytes, len(shape.results)
    return lambda *place: _read(machine.storage.view(size * count, *place), size)


@handles(op.G_OBJECT_STORE, op.G_TEXEL_STORE)
def store(machine: Machine, shape: Shape) -> Action:
    head, size = len(shape.opcode.operand_letters) - 1, shape.operands[-1].bytes
    total = size * (len(shape.operands) - head)
    return lambda *all: _write(machine.storage.view(total, *all[:head]), size, all[head:])


@handles(op.G_OBJECT_ATOMIC, op.G_OBJECT_CMPXCHG)
def update(machine: Machine, shape: Shape) -> Action:
    type, name = shape.type, shape.attributes[1]
    if shape.opcode is op.G_OBJECT_CMPXCHG:
        combine: Action = lambda old, expected, new: new if old == expected else old  # noqa: E731
    elif name == "xchg":
        combine = lambda old, x: x  # noqa: E731
    else:
        combine = evaluator(Shape(OPCODES[f"G_{name.upper()}"], (type,), (type, type)))

    def apply(symbol: str, slot: Lane, record: Lane, word: Lane, *values: Lane) -> Held:
        view = machine.storage.view(type.bytes, symbol, slot, record, word)
        old = _read(view, type.bytes)
        _write(view, type.bytes, [combine(old, *[split(x, type.bits)[0] for x in values])])
        return old

    return apply


@handles(op.G_OBJECT_MAPPED)
def is_mapped(machine: Machine, shape: Shape) -> Action:
    return lambda *place: 1


@handles(op.G_OBJECT_SIZE)
def size_of(machine: Machine, shape: Shape) -> Action:
    def measure(symbol: str, slot: Lane) -> int:
        object = machine.storage.objects[symbol]
        unit = object.stride if object.has_records else 1
        return len(machine.storage.bytes_of(symbol, slot)) // int(unit)

    return measure


@handles(op.G_OBJECT_COUNT)
def count(machine: Machine, shape: Shape) -> Action:
    step = shape.attributes[1]

    def add(*counter: Any) -> int:
        old: int = machine.storage.counters.get(counter, 0)
        machine.storage.counters[counter] = old + step & ones(32)
        return old + min(int(step), 0) & ones(32)

    return add
