"""Accesses, copies, atomics and masked memory leave the same bytes after the legalizer.

The buffer has no byte to spare where a test says so, and the interpreter checks each alignment.
"""

import random

import pytest
from legalizing import TARGETS, call_in_parts, legalized, random_lane

import mir
from mir.ir import opcodes as op
from mir.ir.bits import from_lanes, refines
from mir.ir.opcode import OPCODES
from mir.ir.shapes import Memory
from mir.ir.types import s1, s8, s16, s32, s64, scalar, vector
from mir.ir.values import Constant

ATOMIC_UPDATES = [each for name, each in OPCODES.items() if name.startswith("G_ATOMICRMW")]
SCALARS = [scalar(bits) for bits in (1, 4, 8, 16, 20, 24, 32, 56, 64, 100, 128)]
VECTORS = [
    vector(n, scalar(bits))
    for n, bits in [(5, 1), (16, 1), (3, 8), (7, 16), (3, 24), (3, 12), (2, 128), (19, 32)]
]
each_target = pytest.mark.parametrize("target", TARGETS)


def random_value(type, rng):
    return from_lanes(random_lane(type.element.bits, False, rng) for _ in range(type.lanes))


def check_memory(target, parameters, results, body, size, align, argument_lists):
    """`body(b, pointer, *parameters)` builds a function on a buffer of random bytes."""
    b = mir.Builder("spirv32" if target == "words" else "spirv64")
    pointer = b.pointer()
    b.build(op.RET, [], body(b, *b.function("f", [pointer, *parameters], results)) or [])
    module, support = b.finish(), TARGETS[target].support
    before = mir.Interpreter(module, open_choices=True, checks_alignment=True)
    after = mir.Interpreter(legalized(module, TARGETS[target]), checks_alignment=True)
    old, new = (
        each.machine.memory.allocate("it", size, align, pointer) for each in (before, after)
    )
    for arguments in argument_lists:
        contents = random.Random(repr(arguments)).randbytes(size)
        for buffer in (old, new):
            buffer.write(0, contents, bytes(size))
        wanted = before.call("f", [old.base, *arguments])
        found = call_in_parts(after, support, module.functions["f"], [new.base, *arguments])
        assert refines(wanted, found), (parameters, results, arguments)
        wanted, found = ([each.load(at, s8) for at in range(size)] for each in (old, new))
        assert refines(wanted, found), (parameters, results, arguments)


@each_target
@pytest.mark.parametrize("type", SCALARS + VECTORS, ids=str)
def test_access_touches_only_its_bytes(target, type):
    rng = random.Random(0)
    for align, more_bits in ((1, 9), (2, 1), (16, 9)):  # one more bit may need no more bytes
        memory, wide = Memory(type, align), type.with_bits(type.element.bits + more_bits)

        def body(b, pointer, x, y, memory=memory, wide=wide):
            loaded = [b.load(type, pointer, memory), b.load(wide, pointer, memory)]
            loaded += [b.zextload(wide, pointer, memory), b.sextload(wide, pointer, memory)]
            b.store(x, pointer, memory)
            loaded.append(b.load(type, pointer, memory))
            b.store(y, pointer, memory)
            return loaded

        arguments = [[random_value(type, rng), random_value(wide, rng)]]
        results = [type, wide, wide, wide, type]
        check_memory(target, [type, wide], results, body, type.bytes, align, arguments)


@each_target
@pytest.mark.parametrize("align", [1, 4, 8])
@pytest.mark.parametrize("length", [0, 1, 7, 24, 67, None])
def test_copies_and_fills(target, align, length):
    def body(b, pointer, to, source, size, byte):
        size = size if length is None else b.constant(s16, length)
        memory, far = Memory(s8, align), b.offset(pointer, 96)
        b.memmove(b.ptr_add(pointer, to), b.ptr_add(pointer, source), size, memory, memory)
        b.memcpy(far, pointer, size, memory, memory)
        b.memset(b.offset(pointer, 192), byte, size, memory)

    sizes = (0, 3, 8, 29) if length is None else (0,)
    arguments = [[*ends, size, 0xA7] for ends in ((0, align), (align, 0)) for size in sizes]
    check_memory(target, [s32, s32, s16, s8], [], body, 272, align, arguments)


def test_a_long_copy_is_a_short_loop():
    b = mir.Builder()
    to, source = b.function("f", [b.pointer()] * 2)
    b.memmove(to, source, b.constant(s64, 10**9 + 7), *[Memory(s8, 8)] * 2)
    b.ret()
    module = legalized(b.finish(), TARGETS["spirv"])
    assert module.code.length() < 70
    assert "(s64) = G_LOAD" in str(module)


@each_target
@pytest.mark.parametrize("opcode", ATOMIC_UPDATES, ids=str)
def test_atomic_update(target, opcode):
    rng = random.Random(str(opcode))
    types = [s16, s32] if "_F" in opcode.name else [s8, s16, s32]
    for type in types + [s64] * (target != "words"):
        memory = Memory(type, type.bytes, ordering="acq_rel")

        def body(b, pointer, offset, x, memory=memory):
            return [b.apply(opcode, b.ptr_add(pointer, offset), x, memory)]

        arguments = [[at, random_value(type, rng)] for at in range(0, 8, type.bytes)]
        check_memory(target, [s32, type], [type], body, 8, 8, arguments)


@each_target
@pytest.mark.parametrize("type", [s8, s16, s32], ids=str)
def test_atomic_exchange_load_and_store(target, type):
    memory = Memory(type, type.bytes, ordering="seq_cst")

    def body(b, pointer, x, y):
        pointer, exchange = (
            b.offset(pointer, type.bytes),
            memory._replace(failure_ordering="acquire"),
        )
        first = b.load(type, pointer, memory)
        b.store(x, pointer, memory)
        return [first, *b.atomic_cmpxchg_with_success(pointer, y, b.not_(x), exchange)]

    check_memory(target, [type, type], [type, type, s1], body, 8, 8, [[5, 5], [5, 6]])


@each_target
@pytest.mark.parametrize("bits", [1, 8, 12, 24, 32, 128])
@pytest.mark.parametrize("mask", [None, (1,) * 5, (0,) * 5, (1, 0, 1, 1, 0)], ids=str)
def test_masked_memory(target, bits, mask):
    lane, rng = scalar(bits), random.Random(bits)
    type, masks = vector(5, lane), vector(5, s1)

    def body(b, pointer, x, enabled):
        enabled = Constant(masks, mask) if mask else enabled
        first, each = Memory(lane, 16), Memory(lane, 4)
        places = b.vector([b.offset(pointer, at) for at in (100, 140, 100, 120, 160)])
        loaded = [
            b.masked_load(pointer, enabled, x, first),
            b.masked_gather(places, enabled, x, each),
        ]
        loaded.append(b.masked_expandload(pointer, enabled, x, first))
        b.masked_store(x, pointer, enabled, first)
        b.masked_scatter(x, places, enabled, each)
        b.masked_histogram(places, b.constant(lane, 3), enabled, "uaddsat", each)
        b.masked_compressstore(x, b.offset(pointer, 176), enabled, first)
        return loaded

    arguments = [[random_value(type, rng), random_value(masks, rng)] for _ in range(3)]
    check_memory(target, [type, masks], [type] * 3, body, 256, 16, arguments)
