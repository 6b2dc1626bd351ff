"""Pointers as the machine holds them, and accesses as whole words."""

from typing import TYPE_CHECKING

from mir.errors import Refusal
from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.layout import natural_alignment
from mir.ir.shapes import Shape
from mir.ir.types import Space, Type, s1, s8, s16, s32, s64, scalar, vector
from mir.ir.values import Value
from targets.amdgpu.abi import address_type, is_offset, null_address
from targets.amdgpu.calls import intrinsic
from targets.amdgpu.lowerings.integers import halves

if TYPE_CHECKING:
    from mir.passes.legalize.builder import LegalizingBuilder

SHARED_SPACES = (Space.GLOBAL, Space.LOCAL, Space.GENERIC)
TUPLE_BYTES, UNROLLED_BYTES = 16, 256


# Pointers


def address_of(b: Builder, pointer: Value) -> Value:
    return b.ptrtoint(address_type(pointer.type), pointer)


def resize_to_address(b: Builder, x: Value, offset: Value | None = None) -> Value:
    """Offsets wrap at the width of the machine's address. Integers extend with zeros."""
    type = b.shape.type
    width = address_type(type if type.is_pointer else x.type)
    if width.bits > s64.bits:
        raise Refusal("the bits of a buffer pointer cannot be computed with")
    if offset is not None:
        return b.ptr_add(x, b.resize(width, offset, op.G_SEXT), flags=b.shape.flags)
    if type.is_pointer:
        return b.inttoptr(type, b.resize(width, x))
    return b.resize(type, address_of(b, x))


def compares_pointers(shape: Shape) -> bool:
    return shape.operands[0].is_pointer


def compare_machine_addresses(b: Builder, x: Value, y: Value) -> Value:
    """Pointers compare as their addresses do."""
    return b.icmp(b.shape.predicate, address_of(b, x), address_of(b, y))


def _aperture(b: Builder, space: Space) -> Value:
    """The high word of all generic addresses in LDS, or on the stack."""
    return halves(b, intrinsic(b, f"gmir.aperture.{space.value}", s64))[1]


def is_in(b: Builder, space: Space, generic: Value) -> Value:
    if space not in (Space.LOCAL, Space.PRIVATE):
        return b.not_(b.or_(is_in(b, Space.LOCAL, generic), is_in(b, Space.PRIVATE, generic)))
    return b.icmp("eq", halves(b, address_of(b, generic))[1], _aperture(b, space))


def cast_through_aperture(b: Builder, x: Value) -> Value:
    """An offset is the low word of its generic address. Null stays null."""
    type, address = b.shape.type, address_of(b, x)
    if Space.UNKNOWN in (type.space, x.type.space):
        raise Refusal(f"gfx1100 cannot cast a {x.type} to a {type}")
    if is_offset(type) == is_offset(x.type):
        return b.inttoptr(type, address)
    if is_offset(type):
        cast = halves(b, address)[0]
    else:
        cast = b.merge_values(s64, address, _aperture(b, x.type.space))
    is_null = b.icmp("eq", address, null_address(x.type))
    return b.inttoptr(type, b.select(is_null, null_address(type), cast))


def allot_on_stack(b: Builder) -> Value:
    """An object is in private memory, even where the input gives it a generic pointer."""
    type = b.shape.type
    if type.space is not Space.GENERIC:
        raise Refusal(f"an object on the stack cannot be behind a {type}", "make it private")
    private = b.layout.pointer_to(Space.PRIVATE)
    return b.addrspace_cast(type, b.frame_index(private, *b.shape.attributes))


def cast_if_in_aperture(b: Builder, x: Value) -> Value:
    """The high word says which memory a generic pointer leads to."""
    type = b.shape.type
    return b.select(is_in(b, type.space, x), b.addrspace_cast(type, x), null_address(type))


# Values as words


def to_words(b: Builder, x: Value) -> list[Value]:
    """The bits of any value, with undefined ones to fill the last word."""
    if x.type.is_pointer:
        return to_words(b, address_of(b, x))
    if x.type.element.bits % 32:
        if x.type.is_vector:  # a poison lane must not spoil the others in its word
            x = b.bitcast(scalar(x.type.bits), b.freeze(x))
        x = b.resize(scalar(-(-x.type.bits // 32) * 32), x, op.G_ANYEXT)
    if x.type.is_vector:
        return [word for lane in b.lanes(x) for word in to_words(b, lane)]
    return [x] if x.type is s32 else b.build(op.G_UNMERGE_VALUES, [s32] * (x.type.bits // 32), [x])


def from_words(b: Builder, type: Type, words: list[Value]) -> Value:
    if type.is_pointer:
        return b.inttoptr(type, from_words(b, address_type(type), words))
    if type.is_vector and type.element.bits % 32 == 0:
        size = len(words) // type.lanes
        starts = range(0, len(words), size)
        return b.vector([from_words(b, type.element, words[at : at + size]) for at in starts])
    whole = b.merge_values(scalar(32 * len(words)), *words) if len(words) > 1 else words[0]
    bits = b.resize(scalar(type.bits), whole)
    return b.bitcast(type, bits) if type.is_vector else bits


def casts_whole_words(shape: Shape) -> bool:
    return all(type.element in (s32, s64) for type in shape.types)


def regroup_words(b: Builder, x: Value) -> Value:
    """The registers stay as they are."""
    return from_words(b, b.shape.type, to_words(b, x))


# Loads and stores


def _pointer(shape: Shape) -> Type:
    return shape.operands[-1]


def _fits_one_access(shape: Shape, type: Type) -> bool:
    """LDS, which a generic pointer may lead to, wants a tuple aligned as a whole."""
    is_strict = shape.memory.ordering or _pointer(shape).space in (Space.LOCAL, Space.GENERIC)
    needed = natural_alignment(type)
    return shape.memory.align >= (needed if is_strict else min(needed, 4))


def is_native(shape: Shape) -> bool:
    type, stored = shape.types[0], shape.memory.type
    if _pointer(shape).space is Space.UNKNOWN:
        raise Refusal(f"gfx1100 has no memory that a {_pointer(shape)} leads to")
    if type is s32 and stored in (s8, s16):
        return shape.memory.align >= stored.bytes
    is_tuple = type.element in (s32, s64) or (type.is_pointer and type.bits == 128)
    return type is stored and is_tuple and _fits_one_access(shape, type)


def is_of_part_word(shape: Shape) -> bool:
    type, memory = shape.types[0], shape.memory
    return type in (s8, s16) and type is memory.type and memory.align >= type.bytes


def access_by_word(b: Builder, *operands: Value) -> Value | None:
    """A register is a word, however few of its bits go to or from memory."""
    memory = b.shape.memory
    if b.shape.opcode is op.G_STORE:
        b.store(b.anyext(s32, operands[0]), operands[1], memory)
        return None
    return b.trunc(memory.type, b.zextload(s32, operands[0], memory))


def _access_as(b: Builder, type: Type, operands: tuple[Value, ...]) -> Value | None:
    """The same bytes, as words of another type. A narrower address gets zeros above it."""
    memory = b.shape.memory._replace(type=type)
    if b.shape.opcode is op.G_STORE:
        words = to_words(b, operands[0])
        words += [b.constant(s32, 0)] * (type.bits // 32 - len(words))
        b.store(from_words(b, type, words), operands[1], memory)
        return None
    wanted, words = b.shape.type, to_words(b, b.load(type, operands[0], memory))
    return from_words(b, wanted, words[:1] if wanted.is_pointer and is_offset(wanted) else words)


def is_of_pointer(shape: Shape) -> bool:
    return shape.types[0].is_pointer and shape.types[0].bits in (32, 64)


def access_address(b: Builder, *operands: Value) -> Value | None:
    """A pointer in memory is its address, at the width that the input's layout gives it."""
    type = b.shape.types[0]
    if type.bits < address_type(type).bits:
        message = f"a {type} cannot be in memory: it has {type.bits} bits in the input, but 64 here"
        raise Refusal(message, "store an offset, or compile the source for a 64-bit target")
    return _access_as(b, scalar(type.bits), operands)


def is_of_words(shape: Shape) -> bool:
    type, memory = shape.types[0], shape.memory
    is_plain = type is memory.type and type.element.is_scalar and not memory.ordering
    is_other = type.element not in (s1, s32) and type.bits % 32 == 0 and type.element.bits % 8 == 0
    return is_plain and is_other and memory.align >= 4


def access_words(b: Builder, *operands: Value) -> Value | None:
    """Memory does not care how its words are grouped into lanes."""
    return _access_as(b, vector(b.shape.types[0].bits // 32, s32), operands)


def is_word_aligned(shape: Shape) -> bool:
    return all(memory.align >= 4 for memory in shape.attributes)


def cover_by_tuples(b: "LegalizingBuilder", to: Value, source: Value, size: Value) -> None:
    """A short copy or fill moves four words at a time. The bytes do not overlap."""
    from mir.passes.legalize.rules import copies, memory

    is_fill, length = b.shape.opcode is op.G_MEMSET, size.integer
    if length is None or length % 4 or length > UNROLLED_BYTES:
        (copies.fill_by_units if is_fill else copies.copy_by_units)(b, to, source, size)
        return
    for offset in range(0, length, TUPLE_BYTES):
        type = vector(min(length - offset, TUPLE_BYTES) // 4, s32)
        if is_fill:
            words = b.vector([b.mul(b.zext(s32, source), 0x01010101)] * type.lanes)
        else:
            words = memory.load_piece(b, type, source, b.shape.attributes[1], offset)
        memory.store_piece(b, words, to, b.shape.memory, offset)
