"""How the interpreter runs the opcodes that touch memory."""

from collections.abc import Callable, Iterator
from typing import Any

from mir.errors import UndefinedBehaviour
from mir.ir import opcodes as op
from mir.ir.bits import Held, Lane, from_lanes, lanes_of, ones, pack, split, unpack
from mir.ir.meaning import evaluator
from mir.ir.opcode import OPCODES, Opcode
from mir.ir.shapes import Shape
from mir.ir.types import Type, s1
from mir.run.machine import Machine, handles
from mir.run.memory import defined

Action = Callable[..., Any]

EXTENSIONS = {op.G_LOAD: op.G_ANYEXT, op.G_ZEXTLOAD: op.G_ZEXT, op.G_SEXTLOAD: op.G_SEXT}
HISTOGRAM_UPDATES = {"add": op.G_ADD, "uaddsat": op.G_UADDSAT, "umax": op.G_UMAX, "umin": op.G_UMIN}
ATOMIC_UPDATES = [opcode for name, opcode in OPCODES.items() if name.startswith("G_ATOMICRMW_")]


@handles(op.G_FRAME_INDEX)
def stack_object(machine: Machine, shape: Shape) -> Action:
    size, align = shape.attributes

    def allocate() -> int:
        made = machine.memory.allocate("a stack object", size, align, shape.type)
        made.forget(0, size)
        machine.item.stack.append(made)
        return made.base

    return allocate


@handles(op.G_GLOBAL_VALUE)
def global_address(machine: Machine, shape: Shape) -> Action:
    return machine.address_of


@handles(op.G_TRY_ADDRSPACE_CAST)
def checked_cast(machine: Machine, shape: Shape) -> Action:
    def cast(pointer: Lane) -> int:
        address = defined(pointer, "a checked cast")
        found = machine.memory.nearest(address)
        return address if found and found.space is shape.type.space else 0

    return cast


def _in_memory(machine: Machine, shape: Shape) -> tuple[Type, Type]:
    """The register's type, and the same with the width that each lane has in memory."""
    register, memory = machine.stored_as(shape.types[0]), shape.memory.type
    is_narrower = register.lanes == memory.lanes and 0 < memory.bits < register.bits
    return register, memory if is_narrower else register


@handles(*EXTENSIONS)
def load(machine: Machine, shape: Shape) -> Action:
    (register, stored), align = _in_memory(machine, shape), shape.memory.align
    read = machine.memory.load
    if stored is register:
        return lambda pointer: read(pointer, stored, align)
    extend = evaluator(Shape(EXTENSIONS[shape.opcode], (register,), (stored,)))
    return lambda pointer: extend(read(pointer, stored, align))


@handles(op.G_STORE)
def store(machine: Machine, shape: Shape) -> Action:
    (register, stored), align = _in_memory(machine, shape), shape.memory.align
    write = machine.memory.store
    if stored is register:
        return lambda value, pointer: write(pointer, stored, value, align)
    truncate = evaluator(Shape(op.G_TRUNC, (stored,), (register,)))
    return lambda value, pointer: write(pointer, stored, truncate(value), align)


@handles(op.G_MEMCPY, op.G_MEMMOVE)
def copy(machine: Machine, shape: Shape) -> Action:
    written, read = shape.attributes

    def copy_bytes(to: Lane, source: Lane, length: Lane) -> None:
        if size := defined(length, "the length of a copy"):
            origin, start = machine.memory.locate(source, size, read.align, "load")
            target, offset = machine.memory.locate(to, size, written.align, "store")
            if shape.opcode is op.G_MEMCPY and 0 < abs(to - source) < size:
                raise UndefinedBehaviour("the two ranges of a memcpy overlap", "use memmove")
            span = slice(start, start + size)
            target.write(offset, origin.data[span], origin.unknown[span])

    return copy_bytes


@handles(op.G_MEMSET)
def fill(machine: Machine, shape: Shape) -> Action:
    def fill_bytes(to: Lane, byte: Lane, length: Lane) -> None:
        if size := defined(length, "the length of a fill"):
            target, offset = machine.memory.locate(to, size, shape.memory.align, "store")
            target.write(offset, *[bytes([half]) * size for half in split(byte, 8)])

    return fill_bytes


def _enabled(machine: Machine, shape: Shape, pointers: Held, mask: Held) -> Iterator[Any]:
    """Each enabled lane of a masked access: its number, address, first bit there, and alignment."""
    lanes = [at for at, bit in enumerate(lanes_of(mask)) if defined(bit, "the mask of an access")]
    memory, element = shape.memory, shape.types[0].element
    for count, lane in enumerate(lanes):
        if shape.opcode in (op.G_MASKED_LOAD, op.G_MASKED_STORE):
            offset, bit = divmod(lane * element.bits, 8)
        elif shape.opcode in (op.G_MASKED_EXPANDLOAD, op.G_MASKED_COMPRESSSTORE):
            offset, bit = count * machine.layout.size_of(element), 0
        else:
            yield lane, lanes_of(pointers)[lane], 0, memory.align
            continue
        address = defined(pointers, "the address of an access") + offset
        yield lane, address, bit, memory.piece(element, offset).align


@handles(op.G_MASKED_LOAD, op.G_MASKED_GATHER, op.G_MASKED_EXPANDLOAD)
def masked_load(machine: Machine, shape: Shape) -> Action:
    element = shape.type.element

    def load_lanes(pointers: Held, mask: Held, others: Held) -> Held:
        lanes = list(lanes_of(others))
        for lane, address, bit, align in _enabled(machine, shape, pointers, mask):
            span = element.with_bits(bit + element.bits)
            data, unknown = split(machine.memory.load(address, span, align), span.bits)
            lanes[lane] = unpack(element, data >> bit, unknown >> bit)
        return from_lanes(lanes)

    return load_lanes


@handles(op.G_MASKED_STORE, op.G_MASKED_SCATTER, op.G_MASKED_COMPRESSSTORE)
def masked_store(machine: Machine, shape: Shape) -> Action:
    element = shape.types[0].element
    shares_bytes = shape.opcode is op.G_MASKED_STORE and element.bits % 8

    def store_lanes(values: Held, pointers: Held, mask: Held) -> None:
        for lane, address, bit, align in _enabled(machine, shape, pointers, mask):
            span, value = element, lanes_of(values)[lane]
            if shares_bytes:
                span = element.with_bits((bit + element.bits + 7) // 8 * 8)
                old = pack(machine.memory.load(address, span), span.bits)
                halves = zip(old, split(value, element.bits), strict=True)
                value = unpack(
                    span, *[x & ~(ones(element.bits) << bit) | y << bit for x, y in halves]
                )
            machine.memory.store(address, span, value, align)

    return store_lanes


def _updater(machine: Machine, type: Type, update: Any) -> Action:
    """Applies an opcode, or a function of two numbers, to memory. Gives the old value."""
    if not isinstance(update, Opcode):
        update = Opcode("update", "i = i, i", "", meaning=update)
    combine = evaluator(Shape(update, (type,), (type, type)), machine.open_choices)

    def apply(pointer: Lane, x: Held, align: int) -> Held:
        old = machine.memory.load(pointer, type, align)
        machine.memory.store(pointer, type, combine(old, x))
        return old

    return apply


@handles(op.G_MASKED_HISTOGRAM)
def histogram(machine: Machine, shape: Shape) -> Action:
    update = _updater(machine, shape.operands[1], HISTOGRAM_UPDATES[shape.attributes[0]])

    def count(pointers: Held, x: Lane, mask: Held) -> None:
        for _, address, _, align in _enabled(machine, shape, pointers, mask):
            update(address, x, align)

    return count


@handles(*ATOMIC_UPDATES)
def atomic_update(machine: Machine, shape: Shape) -> Action:
    """Work-items take turns, so every access is atomic."""
    type, align = machine.stored_as(shape.type), shape.memory.align
    update = _updater(machine, type, shape.opcode.meaning)

    def exchange(pointer: Lane, x: Held) -> Held:
        old = machine.memory.load(pointer, type, align)
        machine.memory.store(pointer, type, x)
        return old

    if shape.opcode is op.G_ATOMICRMW_XCHG:  # even poison can be replaced
        return exchange
    return lambda pointer, x: update(pointer, x, align)


@handles(op.G_ATOMIC_CMPXCHG, op.G_ATOMIC_CMPXCHG_WITH_SUCCESS)
def compare_and_exchange(machine: Machine, shape: Shape) -> Action:
    type = shape.type
    equals = evaluator(Shape(op.G_ICMP, (s1,), (type, type), ("eq",)))
    select = evaluator(Shape(op.G_SELECT, (type,), (s1, type, type)))

    def exchange(pointer: Lane, expected: Lane, new: Lane) -> Any:
        old = machine.memory.load(pointer, type, shape.memory.align)
        success = equals(old, expected)
        machine.memory.store(pointer, type, select(success, new, old))
        return old if len(shape.results) == 1 else (old, success)

    return exchange


@handles(op.G_FENCE)
def fence(machine: Machine, shape: Shape) -> Action:
    return lambda: None
