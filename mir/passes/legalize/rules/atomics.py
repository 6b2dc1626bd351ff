"""Atomics that a target lacks, as loops around the compare-exchange of a whole word."""

from collections.abc import Callable

from mir.errors import Refusal
from mir.ir import opcodes as op
from mir.ir.opcode import OPCODES
from mir.ir.shapes import Memory, Shape
from mir.ir.types import Space, Type, s32, scalar
from mir.ir.values import Value
from mir.passes.legalize.bits import bits_of
from mir.passes.legalize.builder import LegalizingBuilder as Builder
from mir.passes.legalize.registry import (
    lowering,
)

Update = Callable[[Builder, Value, Value], Value]  # from the old value and the operand

SAME_AS_OPCODE = {
    **{name: name for name in ("ADD", "SUB", "AND", "OR", "XOR", "UMAX", "UMIN")},
    **{name: name for name in ("FADD", "FSUB", "FMAXIMUM", "FMINIMUM")},
    "MAX": "SMAX",
    "MIN": "SMIN",
    "FMAX": "FMAXNUM",
    "FMIN": "FMINNUM",
    "USUB_SAT": "USUBSAT",
}
OTHER_UPDATES: dict[str, Update] = {
    "XCHG": lambda b, old, x: x,
    "NAND": lambda b, old, x: b.not_(b.and_(old, x)),
    "UINC_WRAP": lambda b, old, x: b.select(b.icmp("uge", old, x), 0, b.add(old, 1)),
    "UDEC_WRAP": lambda b, old, x: b.select(b.icmp("uge", b.sub(old, 1), x), x, b.sub(old, 1)),
    "USUB_COND": lambda b, old, x: b.select(b.icmp("uge", old, x), b.sub(old, x), old),
}
PREFIX = "G_ATOMICRMW_"
UPDATES = [OPCODES[PREFIX + name] for name in (*SAME_AS_OPCODE, *OTHER_UPDATES)]
WORD = s32


def _is_atomic(shape: Shape) -> bool:
    return bool(shape.memory.ordering)


def _moves_a_non_integer(shape: Shape) -> bool:
    type = shape.types[0]
    return _is_atomic(shape) and not type.is_scalar and type.bits == shape.memory.type.bits > 0


def _update(b: Builder, pointer: Value, type: Type, change: Callable[[Value], Value]) -> Value:
    """Replace the value in memory by what `change` makes of it, atomically. Gives the old one."""
    memory = b.shape.memory
    if pointer.type.space is Space.PRIVATE:  # no other work-item can see it
        plain = Memory(type, memory.align, memory.volatile)
        old = b.load(type, pointer, plain)
        b.store(change(old), pointer, plain)
        return old
    word, pointer, shift = _containing_word(b, pointer, type)
    ordering = "monotonic" if memory.ordering in ("", "unordered") else memory.ordering
    exchange = memory._replace(
        type=word,
        align=word.bytes,
        ordering=ordering,
        failure_ordering=memory.failure_ordering or "monotonic",
    )
    if word is type and b.shape.opcode is op.G_ATOMIC_CMPXCHG:
        raise Refusal(f"this target has no atomic operations on {type} in this memory")

    def attempt(guess: Value) -> tuple[Value, list[Value]]:
        old = b.resize(scalar(type.bits), b.lshr(guess, shift))
        # Poison must not spread to the rest of the word.
        new = bits_of(b, b.freeze(change(bits_of(b, old).read(type)))).read(old.type)
        replaced = b.xor(guess, b.shl(b.resize(word, b.xor(old, new)), shift))
        found = b.atomic_cmpxchg(pointer, guess, replaced, exchange)
        return b.icmp("ne", found, guess), [found]

    # The first guess needs no atomic load: the exchange fails if it is stale.
    (found,) = b.loop([b.freeze(b.load(word, pointer, Memory(word, word.bytes)))], attempt)
    return bits_of(b, b.lshr(found, shift)).read(type)


def _containing_word(b: Builder, pointer: Value, type: Type) -> tuple[Type, Value, Value]:
    """The integer that holds the value, its address, and the bit at which the value starts."""
    align = b.shape.memory.align
    if type.bits % 8 or type.bytes.bit_count() != 1 or align < type.bytes:
        raise Refusal(f"an atomic {type} must be 1, 2, 4 or 8 bytes, and aligned to its size")
    word = scalar(max(type.bits, WORD.bits))
    if align >= word.bytes:
        return word, pointer, b.constant(word, 0)
    offset = b.and_(b.ptrtoint(word, pointer), word.bytes - 1)
    return word, b.ptr_add(pointer, b.negate(offset)), b.shl(offset, 3)


@lowering(
    op.G_LOAD, op.G_STORE, op.G_ATOMICRMW_XCHG, op.G_ATOMIC_CMPXCHG, when=_moves_a_non_integer
)
def move_atomically_as_integer(b: Builder, *operands: Value) -> list[Value]:
    """These only move and compare bits."""
    shape = b.shape
    integer, address = scalar(shape.types[0].bits), int(shape.opcode is op.G_STORE)
    converted = [
        x if at == address else bits_of(b, b.freeze(x)).read(integer)
        for at, x in enumerate(operands)
    ]
    memory = shape.memory._replace(type=integer)
    results = b.build(shape.opcode, [integer] * len(shape.results), converted, (memory,))
    return [bits_of(b, x).read(shape.type) for x in results]


@lowering(*UPDATES)
def update_by_compare_exchange(b: Builder, pointer: Value, x: Value) -> Value:
    """The new value is stored only if memory still holds the one that it was computed from."""
    name = b.shape.opcode.name.removeprefix(PREFIX)
    if name in OTHER_UPDATES:
        return _update(b, pointer, x.type, lambda old: OTHER_UPDATES[name](b, old, x))
    opcode = OPCODES[f"G_{SAME_AS_OPCODE[name]}"]
    return _update(b, pointer, x.type, lambda old: b.apply(opcode, old, x))


@lowering(op.G_ATOMIC_CMPXCHG)
def exchange_within_word(b: Builder, pointer: Value, expected: Value, new: Value) -> Value:
    """A compare-exchange is an update that changes nothing unless the values are equal."""
    return _update(
        b, pointer, new.type, lambda old: b.select(b.icmp("eq", old, expected), new, old)
    )


@lowering(op.G_ATOMIC_CMPXCHG_WITH_SUCCESS)
def exchange_then_compare(b: Builder, pointer: Value, expected: Value, new: Value) -> list[Value]:
    """It has stored exactly when it found the expected value."""
    old = b.atomic_cmpxchg(pointer, expected, new, b.shape.memory)
    return [old, b.icmp("eq", old, expected)]


def _moves_an_integer(shape: Shape) -> bool:
    return _is_atomic(shape) and shape.types[0].is_scalar


@lowering(op.G_LOAD, when=_moves_an_integer)
def load_through_word(b: Builder, pointer: Value) -> Value:
    """A narrow value is read with its word, and a word by an update that changes nothing."""
    memory, stored = b.shape.memory, scalar(8 * b.shape.memory.type.bytes)
    word, address, shift = _containing_word(b, pointer, stored)
    if word is stored or pointer.type.space is Space.PRIVATE:
        return b.resize(b.shape.type, _update(b, pointer, stored, lambda old: old))
    whole = b.load(word, address, memory._replace(type=word, align=word.bytes))
    return b.resize(b.shape.type, b.lshr(whole, shift))


@lowering(op.G_STORE, when=_moves_an_integer)
def store_by_exchange(b: Builder, x: Value, pointer: Value) -> None:
    """An exchange is a store that also tells the old value."""
    memory, stored = b.shape.memory, scalar(8 * b.shape.memory.type.bytes)
    ordering = memory.ordering.replace("unordered", "monotonic")
    b.atomicrmw_xchg(pointer, b.resize(stored, x), memory._replace(type=stored, ordering=ordering))
