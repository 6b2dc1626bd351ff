"""Atomics on one object. What a device lacks becomes a loop of compare-and-exchange on the word."""

from collections.abc import Callable

from mir.errors import Refusal
from mir.ir import opcodes as op
from mir.ir.opcode import Opcode
from mir.ir.shapes import Memory
from mir.ir.types import Type, s32, scalar
from mir.ir.values import Value
from mir.passes.addressing.objects import WORD
from mir.passes.addressing.words import (
    Place,
    WordBuilder,
    atomic_on,
    from_words,
    load_words,
    store_words,
    to_words,
)

Update = Callable[[Value], Value]

OPERATIONS = {
    op.G_ATOMICRMW_XCHG: "xchg",
    op.G_ATOMICRMW_ADD: "add",
    op.G_ATOMICRMW_AND: "and",
    op.G_ATOMICRMW_OR: "or",
    op.G_ATOMICRMW_XOR: "xor",
    op.G_ATOMICRMW_MIN: "smin",
    op.G_ATOMICRMW_MAX: "smax",
    op.G_ATOMICRMW_UMIN: "umin",
    op.G_ATOMICRMW_UMAX: "umax",
}


def _updated(b: WordBuilder, opcode: Opcode, old: Value, x: Value) -> Value:
    if isinstance(opcode.meaning, Opcode):
        return b.build(opcode.meaning, [x.type], [old, x])[0]
    from mir.passes.legalize.rules.atomics import OTHER_UPDATES, PREFIX

    update: Callable[..., Value] = OTHER_UPDATES[opcode.name.removeprefix(PREFIX)]
    return update(b, old, x)


def _is_direct(place: Place, type: Type) -> bool:
    return type.is_scalar and type.bits in (32, 64) and place.object.kind != "private"


def read_modify_write(
    b: WordBuilder, place: Place, opcode: Opcode, memory: Memory, x: Value
) -> Value:
    if opcode is op.G_ATOMICRMW_SUB:
        opcode, x = op.G_ATOMICRMW_ADD, b.sub(0, x)
    if opcode in OPERATIONS and _is_direct(place, x.type):
        return place.atomic(b, place.word(b), OPERATIONS[opcode], memory, x)
    return _update(b, place, x.type, memory, lambda old: _updated(b, opcode, old, x))


def compare_and_exchange(
    b: WordBuilder, place: Place, memory: Memory, expected: Value, new: Value
) -> Value:
    if _is_direct(place, new.type):
        return _exchange_word(b, place, place.word(b), memory, expected, new)
    return _update(
        b, place, new.type, memory, lambda old: b.select(b.icmp("eq", old, expected), new, old)
    )


def _exchange_word(
    b: WordBuilder, place: Place, word: Value, memory: Memory, expected: Value, new: Value
) -> Value:
    memory = atomic_on(memory, new.type)
    memory = memory._replace(failure_ordering=memory.failure_ordering or "monotonic")
    return place.access(b, op.G_OBJECT_CMPXCHG, [new.type], [word, expected, new], memory)[0]


def _update(b: WordBuilder, place: Place, type: Type, memory: Memory, update: Update) -> Value:
    """Gives the old value."""
    if place.object.kind == "private":
        plain = Memory(type, memory.align)
        old = from_words(b, type, load_words(b, place, type.bytes, plain))
        store_words(b, place, type.bytes, plain, to_words(b, update(old)))
        return old
    if type.bits not in (8, 16, 32, 64) or memory.align < type.bytes:
        message = f"this target has no atomics on {type} with an alignment of {memory.align}"
        raise Refusal(message, "use an aligned value of 8, 16, 32 or 64 bits")
    word, bit = place.word(b), place.bit(b) if type.bytes < WORD else None
    whole = scalar(max(type.bits, 32))

    def field(held: Value) -> Value:
        part = b.trunc(scalar(type.bits), b.lshr(held, bit)) if bit else held
        return b.bitcast(type, part) if type.is_vector else part

    def attempt(held: Value) -> tuple[Value, list[Value]]:
        new = update(field(held))
        new = b.bitcast(scalar(type.bits), new) if type.is_vector else new
        if bit:
            others = b.and_(held, b.not_(b.shl(b.constant(s32, (1 << type.bits) - 1), bit)))
            new = b.or_(others, b.shl(b.zext(s32, new), bit))
        found = _exchange_word(b, place, word, memory, held, new)
        return b.icmp("ne", found, held), [found]

    return field(b.loop([b.constant(whole, 0)], attempt)[0])  # the first attempt reads the word
