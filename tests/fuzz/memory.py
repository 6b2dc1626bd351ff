"""Statements that touch memory: objects in every space, aliasing pointers, copies and atomics."""

import attrs

from fuzz import samples
from fuzz.program import ITEMS, SLOT_ALIGNMENT, Slot, statement
from mir.ir import opcodes as op
from mir.ir.layout import natural_alignment, round_up
from mir.ir.shapes import Memory
from mir.ir.types import Space, array, i8, i32, s8, s32, s64, scalar, vector
from mir.run.accesses import ATOMIC_UPDATES, HISTOGRAM_UPDATES

WRITABLE = ("private", "private", "private", "global", "local")
SHARED = ("global", "local")


@attrs.define(eq=False)
class Object:
    pointer: object
    size: int
    type: object  # most accesses use it, as in a real program

    @property
    def space(self):
        return self.pointer.type.space.value

    def observe(self, p):
        if self.space in ("private", "local") and p.chance.random() < 0.6:
            if self.size == self.type.bytes:
                p.observe(p.b.load(self.type, self.pointer, Memory(self.type, SLOT_ALIGNMENT)))
            else:
                copy_whole(p, in_output(p, self.size), self.pointer, self.size)


def in_output(p, size):
    offset = p.reserve(size)
    p.slots += [Slot(offset + at, vector(min(size - at, 64), s8)) for at in range(0, size, 64)]
    return p.b.offset(p.sink, offset)


def copy_whole(p, to, source, size):
    access = Memory(s8, SLOT_ALIGNMENT)
    p.b.memcpy(to, source, size, access, access)


def new_object(p, space, type, least):
    b, chance, name = p.b, p.chance, f"{p.name}.{len(p.b.globals)}"
    count = chance.choice((1, 1, 2, 4, 7)) if type.bytes <= 32 else 1
    size = max(least, type.bytes if count == 1 else count * natural_alignment(type))
    padded = round_up(size, SLOT_ALIGNMENT)
    if space == "private":
        pointer = b.stack_object(size, SLOT_ALIGNMENT)
    elif space == "global":
        pointer = in_output(p, size)
    else:
        if space == "constant":
            words = tuple(samples.integer(chance, 32) for _ in range(padded // 4))
            b.variable(name, array(len(words), i32), space, words)
        else:
            b.variable(name, array(ITEMS * padded, i8), space)
        b.globals[name].align, pointer = SLOT_ALIGNMENT, b.address_of(name)
        if space == "local":
            pointer = b.ptr_index(pointer, b.local_index(s64), padded)
    if space != "constant":
        initialize(p, pointer, size, type)
    p.objects.append(Object(pointer, size, type))
    return p.objects[-1]


def initialize(p, pointer, size, type):
    roll, earlier = p.chance.random(), [each for each in p.objects if each.size >= size]
    if size == type.bytes and roll < 0.6:
        p.b.store(p.value(type), pointer, Memory(type, SLOT_ALIGNMENT))
    elif earlier and roll < 0.5:
        copy_whole(p, pointer, p.chance.choice(earlier).pointer, size)
    elif roll < 0.8:
        copy_whole(
            p, pointer, p.input_bytes([p.chance.randbytes(size) for _ in range(ITEMS)]), size
        )
    elif roll < 0.95:
        p.b.memset(pointer, p.fresh(s8), size, Memory(s8, SLOT_ALIGNMENT))


def some_object(p, spaces, type=None, least=1):
    """One that exists, if it has room for the type."""
    least = max(least, type.bytes if type else 1)
    fitting = [each for each in p.objects if each.space in spaces and each.size >= least]
    if fitting and p.chance.random() < 0.75:
        return p.chance.choice(fitting[-3:])
    return new_object(p, p.chance.choice(spaces), type or p.type(), least)


def place_in(p, target, size, align=None):
    """A pointer to so many bytes of an object, and its alignment."""
    b, chance = p.b, p.chance
    natural = min(1 << (size - 1).bit_length(), SLOT_ALIGNMENT)
    step = align or chance.choice((natural, natural, natural, 1, 2, 4))
    index = samples.below((target.size - size) // step + 1)
    roll, pointer = chance.random(), target.pointer
    if roll < 0.6:
        pointer = b.offset(pointer, step * index(chance, 32))
    elif roll < 0.75:
        pointer = b.ptr_index(pointer, p.input(chance.choice((s32, s64)), index), step)
    elif roll < 0.9:
        pointer = b.ptr_add(pointer, b.mul(p.input(s64, index), step))
    else:  # there and back again, through a negative offset
        back = p.fresh(s32, lambda chance, bits: (step * index(chance, bits) - target.size) % 2**32)
        pointer = b.ptr_add(b.offset(pointer, target.size), back)
    return disguise(p, target, pointer, size), step


def disguise(p, target, pointer, size):
    """The same or another valid pointer, by a way that is harder to follow."""
    b, roll, type = p.b, p.chance.random(), pointer.type
    rivals = [x.pointer for x in p.objects if x.space == target.space and x.size >= size]
    if roll < 0.07:
        return b.select(p.condition(), pointer, p.chance.choice(rivals))
    if roll < 0.12:
        return b.if_else(p.condition(), lambda: [p.chance.choice(rivals)], [pointer])[0]
    if roll < 0.17:
        slot = b.stack_object(type.bytes, type.bytes)
        b.store(pointer, slot)
        return b.load(type, slot)
    if roll < 0.22 and type.space is not Space.CONSTANT:
        generic = b.addrspace_cast(b.pointer("generic"), pointer)
        back = p.chance.choice((b.addrspace_cast, b.try_addrspace_cast))
        return generic if roll < 0.2 else back(type, generic)
    if roll < 0.24:
        return b.inttoptr(type, b.ptrtoint(scalar(type.bits), pointer))
    if roll < 0.26:
        return b.ptrmask(pointer, -SLOT_ALIGNMENT)
    return pointer


def access(p, spaces):
    """A register's type, a pointer and a memory operand, which may be narrower."""
    target = some_object(p, spaces)
    stored = target.type if p.chance.random() < 0.6 else p.type()
    if stored.bytes > target.size:
        target = some_object(p, spaces, stored)
    pointer, align = place_in(p, target, stored.bytes)
    wider = stored.with_bits(stored.element.bits + p.chance.choice((1, 8, 16, 24, 32, 64)))
    is_streamed = "constant" not in spaces and p.chance.random() < 0.05  # such loads crash Intel's
    memory = Memory(stored, align, p.chance.random() < 0.05, is_streamed)
    return wider if p.chance.random() < 0.2 else stored, pointer, memory


@statement(18)
def load(p):
    type, pointer, memory = access(p, (*WRITABLE, "constant"))
    opcodes = (op.G_LOAD,) if type is memory.type else (op.G_LOAD, op.G_ZEXTLOAD, op.G_SEXTLOAD)
    p.define(*p.b.build(p.chance.choice(opcodes), [type], [pointer], (memory,)))


@statement(14)
def store(p):
    type, pointer, memory = access(p, WRITABLE)
    p.b.store(p.value(type), pointer, memory)


def length(p, most):
    type = p.chance.choice((s32, s64))
    return (
        p.b.constant(type, most)
        if p.chance.random() < 0.6
        else p.fresh(type, samples.below(most + 1))
    )


@statement(8)
def copy(p):
    to, source = some_object(p, WRITABLE), some_object(p, (*WRITABLE, "constant"))
    most = min(to.size, source.size)
    most = p.chance.choice((most, p.chance.randint(1, most)))
    (first, first_align), (second, second_align) = place_in(p, to, most), place_in(p, source, most)
    may_overlap = to.space == source.space or p.chance.random() < 0.2
    if to is not source and first is to.pointer and second is source.pointer:
        may_overlap = False
    move = p.b.memmove if may_overlap else p.b.memcpy
    move(first, second, length(p, most), Memory(s8, first_align), Memory(s8, second_align))


@statement(3)
def fill(p):
    target = some_object(p, WRITABLE)
    most = p.chance.randint(1, target.size)
    pointer, align = place_in(p, target, most)
    p.b.memset(pointer, p.value(s8), length(p, most), Memory(s8, align))


def pointers_into(p, target, lanes, element):
    base = p.b.vector([target.pointer] * lanes)
    index = p.fresh(vector(lanes, s64), samples.below(target.size // element.bytes))
    return p.b.ptr_add(base, p.b.mul(index, element.bytes))


@statement(7)
def masked(p):
    b, chance = p.b, p.chance
    lanes, element = (
        chance.choice((2, 3, 4, 8, chance.randint(1, 17))),
        scalar(chance.choice(samples.USUAL_WIDTHS)),
    )
    type, opcode = vector(lanes, element), chance.choice(MASKED)
    target, memory = some_object(p, WRITABLE, type), Memory(type, element.bytes)
    if opcode in (op.G_MASKED_GATHER, op.G_MASKED_SCATTER, op.G_MASKED_HISTOGRAM):
        pointer = pointers_into(p, target, lanes, element)
    else:
        pointer, _ = place_in(p, target, type.bytes, element.bytes)
    if opcode is op.G_MASKED_HISTOGRAM:
        update = chance.choice(list(HISTOGRAM_UPDATES))
        b.masked_histogram(
            pointer, p.value(element), p.condition(lanes), update, memory._replace(type=element)
        )
    elif opcode.result_letters:
        p.define(b.apply(opcode, pointer, p.condition(lanes), p.value(type), memory))
    else:
        b.apply(opcode, p.value(type), pointer, p.condition(lanes), memory)


MASKED = [each for name, each in vars(op).items() if name.startswith("G_MASKED_")]


@statement(3)
def pointer_lanes(p):
    b, lanes = p.b, samples.lane_count(p.chance)
    target = some_object(p, WRITABLE)
    x, y = (pointers_into(p, target, lanes, s8) for _ in range(2))
    p.define(b.icmp(p.chance.choice(op.INTEGER_PREDICATES[:6]), x, y))
    chosen, type = b.select(p.condition(lanes), x, y), vector(lanes, p.chance.choice((s32, s64)))
    p.define(b.sub(b.ptrtoint(type, chosen), b.ptrtoint(type, y)))
    if lanes > 1:
        index = p.fresh(s32, samples.below(lanes))
        p.define(b.load(s8, b.extract_vector_elt(target.pointer.type, chosen, index)))


@statement(5)
def atomic(p):
    b, chance, type = p.b, p.chance, p.chance.choice((s32, s32, s64))
    target = some_object(p, SHARED, type)
    pointer, _ = place_in(p, target, type.bytes, type.bytes)
    ordering, scope = (
        chance.choice(("monotonic", "seq_cst")),
        chance.choice(("workgroup", "device")),
    )
    memory, roll = Memory(type, type.bytes, ordering=ordering, scope=scope), chance.random()
    b.store(p.fresh(type, samples.floating), pointer)  # a retry loop needs defined contents
    if roll < 0.7:
        opcode = chance.choice(ATOMIC_UPDATES)
        draw = samples.floating if opcode.result_letters == ["F"] else samples.integer
        p.define(b.apply(opcode, pointer, p.value(type, draw), memory))
    elif roll < 0.9:
        expected = b.select(p.condition(), b.load(type, pointer, memory), p.value(type))
        opcode = chance.choice((op.G_ATOMIC_CMPXCHG, op.G_ATOMIC_CMPXCHG_WITH_SUCCESS))
        results = [type, type.with_bits(1)][: len(opcode.result_letters)]
        operands = [pointer, expected, p.fresh(type)]
        p.define(*b.build(opcode, results, operands, (memory._replace(failure_ordering=ordering),)))
    else:
        b.store(p.value(type), pointer, memory)
        b.fence("seq_cst", scope, op.FENCES[:2])


@statement(1)
def exchange_through_local_memory(p):
    b, type, name = p.b, p.type(), f"{p.name}.{len(p.b.globals)}"
    if p.may_synchronize():
        step, memory = round_up(type.bytes, SLOT_ALIGNMENT), Memory(type, SLOT_ALIGNMENT)
        b.variable(name, array(ITEMS * step, i8), "local")
        b.globals[name].align, me = SLOT_ALIGNMENT, b.local_id(s64, 0)
        b.store(p.value(type), b.ptr_index(b.address_of(name), me, step), memory)
        b.barrier("workgroup", "workgroup", ("local",))
        p.define(b.load(type, b.ptr_index(b.address_of(name), b.xor(me, 1), step), memory))
