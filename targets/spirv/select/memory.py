"""Stack objects, globals, pointer arithmetic, loads, stores and copies."""

from mir.errors import Refusal
from mir.ir import opcodes as op
from mir.ir.shapes import Memory
from mir.ir.types import Space, Type, array, i8
from mir.ir.values import Value
from targets.spirv.select.builder import SelectionBuilder, selector
from targets.spirv.storage import size_of, storage_class


def pointee(pointer: Type) -> Type:
    assert isinstance(pointer.bank, Type)
    return pointer.bank


def memory_operands(memory: Memory, natural: int) -> list[str | int]:
    flags = {
        "Volatile": memory.volatile,
        "Aligned": memory.align != natural,
        "Nontemporal": memory.nontemporal,
    }
    mask = "|".join(flag for flag, is_set in flags.items() if is_set)
    return [*[mask] * bool(mask), *[min(memory.align, 1 << 30)] * flags["Aligned"]]


def check_pointer_width(b: SelectionBuilder, type: Type) -> None:
    if type.is_pointer and type.bits != b.pointer_bits:
        message = f"a {type.plain} has {type.bits} bits in memory, but {b.pointer_bits} here"
        raise Refusal(message, "keep it in a register, or store an offset")


def access(b: SelectionBuilder, type: Type) -> list[str | int]:
    check_pointer_width(b, type)
    return memory_operands(b.shape.memory, size_of(type, b.pointer_bits))


@selector.rule(op.G_LOAD, when=lambda shape: not shape.memory.ordering)
def load(b: SelectionBuilder, pointer: Value) -> Value:
    """The alignment is only stated where it is not the type's own."""
    return b.OpLoad(b.shape.type, pointer, *access(b, b.shape.type))


@selector.rule(op.G_STORE, when=lambda shape: not shape.memory.ordering)
def store(b: SelectionBuilder, value: Value, pointer: Value) -> None:
    """Constant memory is read-only."""
    if pointer.type.space is Space.CONSTANT:
        raise Refusal("constant memory cannot be written")
    b.OpStore(pointer, value, *access(b, value.type))


@selector.rule(op.G_MEMCPY)
def copy_memory(b: SelectionBuilder, to: Value, source: Value, size: Value) -> None:
    """One alignment serves both pointers, and a constant size may not be zero."""
    if size.integer != 0:
        written, read = b.shape.attributes
        memory = written._replace(
            align=min(written.align, read.align), volatile=written.volatile or read.volatile
        )
        b.OpCopyMemorySized(to, source, size, *memory_operands(memory, 0))


@selector.rule(op.G_FRAME_INDEX)
def stack_object(b: SelectionBuilder) -> Value:
    """A stack object is an array of whatever it is mostly accessed as."""
    (size, align), type = b.shape.attributes, b.shape.type
    if type.space not in (Space.PRIVATE, Space.GENERIC):
        raise Refusal(f"a stack object cannot be in {type.space.value} memory")
    element, private = pointee(type), b.layout.pointer_to(Space.PRIVATE)
    natural = size_of(element, b.pointer_bits)
    with b.at_entry():
        variable = b.OpVariable(
            private.on(element if size <= natural else array(-(-size // natural), element)),
            "Function",
        )
    if align > natural:
        b.OpDecorate(variable, "Alignment", min(align, 1 << 30))
    if type.space is Space.GENERIC:
        return b.OpPtrCastToGeneric(type, b.bitcast(private.on(element), variable))
    return b.bitcast(type, variable)


@selector.rule(op.G_GLOBAL_VALUE)
def global_address(b: SelectionBuilder, variable: Value) -> Value:
    """A variable's id is its address. One with a generic address lives in global memory."""
    return (
        b.OpPtrCastToGeneric(b.shape.type, variable)
        if b.shape.type.space is Space.GENERIC
        else variable
    )


def step(b: SelectionBuilder, pointer: Value, index: Value, stride: int) -> Value:
    """Move by `index * stride` bytes: in elements where that is whole, else in bytes."""
    size = size_of(pointee(pointer.type), b.pointer_bits)
    base, size = (
        (pointer, size) if stride % size == 0 else (b.bitcast(pointer.type.on(i8), pointer), 1)
    )
    if stride != size:
        index = b.convert(b.size_type, index, signed=True)
        index = b.OpIMul(index.type, index, b.constant(index.type, stride // size))
    name = "OpInBoundsPtrAccessChain" if "inbounds" in b.shape.flags else "OpPtrAccessChain"
    return b.bitcast(pointer.type, b.instruction(name, base.type, base, index))


@selector.rule(op.G_PTR_ADD)
def add_bytes(b: SelectionBuilder, pointer: Value, offset: Value) -> Value:
    """A constant offset is often a whole number of elements."""
    size = size_of(pointee(pointer.type), b.pointer_bits)
    if size > 1 and offset.signed is not None and offset.signed % size == 0:
        return step(b, pointer, b.constant(offset.type, offset.signed // size), size)
    return step(b, pointer, offset, 1)


@selector.rule(op.G_PTR_INDEX)
def add_elements(b: SelectionBuilder, pointer: Value, index: Value) -> Value:
    """A scaled index is an access chain."""
    return step(b, pointer, index, b.shape.attributes[0])


@selector.rule(op.G_PTRTOINT)
def pointer_to_integer(b: SelectionBuilder, pointer: Value) -> Value:
    """It truncates or zero-extends, as GMIR does."""
    return b.OpConvertPtrToU(b.shape.type, pointer)


@selector.rule(op.G_INTTOPTR)
def integer_to_pointer(b: SelectionBuilder, address: Value) -> Value:
    """It truncates or zero-extends, as GMIR does."""
    return b.OpConvertUToPtr(b.shape.type, address)


@selector.rule(op.G_ADDRSPACE_CAST)
def cast_address_space(b: SelectionBuilder, pointer: Value) -> Value:
    """Casts go through the generic space, which lacks constant memory. Null stays null."""
    type, source = b.shape.type, pointer.type
    if pointer.integer == 0:
        return b.constant(type, 0)
    if storage_class(type) == storage_class(source):
        return b.OpCopyObject(type, pointer)
    if Space.CONSTANT in (type.space, source.space):
        return b.OpConvertUToPtr(type, b.OpConvertPtrToU(b.size_type, pointer))
    if source.space is not Space.GENERIC:
        generic = (
            type
            if type.space is Space.GENERIC
            else b.layout.pointer_to(Space.GENERIC).on(type.bank)
        )
        pointer = b.OpPtrCastToGeneric(generic, pointer)
    return pointer if type.space is Space.GENERIC else b.OpGenericCastToPtr(type, pointer)
