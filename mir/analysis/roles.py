"""What each shape does with pointers and memory, as columns for the optimizer's hot loops."""

from mir.ir import opcodes as op
from mir.ir.code import Code
from mir.ir.context import SMALL_LIMIT
from mir.ir.layout import Layout
from mir.ir.module import Module
from mir.ir.opcode import EFFECTS, IS_FUNCTION, IS_LABEL, READS, TERMINATOR
from mir.ir.shapes import Memory, Shape
from mir.ir.types import Space, Type
from mir.jit import Column, Table, column
from mir.tables import get, put

OTHER, STACK_OBJECT, GLOBAL_OBJECT = 1, 2, 3
SAME_VALUE, MOVE_POINTER, ADD, SUBTRACT, MULTIPLY, SHIFT, SIGNED_RESIZE, ZERO_EXTEND = range(4, 12)
LOAD, STORE, COPY_BYTES, FILL_BYTES = range(12, 16)  # the accesses come last

_SCALAR_ROLES = {
    op.G_FRAME_INDEX: STACK_OBJECT,
    op.G_GLOBAL_VALUE: GLOBAL_OBJECT,
    **dict.fromkeys((op.COPY, op.G_FREEZE, op.G_ADDRSPACE_CAST), SAME_VALUE),
    **dict.fromkeys((op.G_PTR_ADD, op.G_PTR_INDEX), MOVE_POINTER),
    op.G_ADD: ADD,
    op.G_SUB: SUBTRACT,
    op.G_MUL: MULTIPLY,
    op.G_SHL: SHIFT,
    **dict.fromkeys((op.G_SEXT, op.G_TRUNC), SIGNED_RESIZE),
    op.G_ZEXT: ZERO_EXTEND,
}
_ACCESS_ROLES = {
    **dict.fromkeys((op.G_LOAD, op.G_ZEXTLOAD, op.G_SEXTLOAD), LOAD),
    op.G_STORE: STORE,
    **dict.fromkeys((op.G_MEMCPY, op.G_MEMMOVE), COPY_BYTES),
    op.G_MEMSET: FILL_BYTES,
}

# Sets of regions, as bits. Accesses to different regions never overlap.
REGION_COUNT = 4
PRIVATE, GLOBAL, LOCAL, CONSTANT = (1 << bit for bit in range(REGION_COUNT))
WRITABLE = PRIVATE | GLOBAL | LOCAL
_REGIONS = {
    Space.PRIVATE: PRIVATE,
    Space.GLOBAL: GLOBAL,
    Space.LOCAL: LOCAL,
    Space.CONSTANT: CONSTANT,
}


def regions_of(pointer: Type) -> int:
    return _REGIONS.get(pointer.space, WRITABLE)


def stored_type(shape: Shape) -> Type:
    """What a load or a store moves: the register's type, unless it extends or truncates."""
    register, memory = shape.types[0], shape.memory.type
    is_narrower = register.lanes == memory.lanes and memory.bits < register.bits
    return register.with_bits(memory.element.bits) if is_narrower else register


class Roles(Table):
    """Each column is by shape. Get one from `roles_of`."""

    role: Column
    size: Column  # the bytes of an object, an access or a step; the bits of an integer result
    type: Column  # that a load or a store moves
    is_plain: Column  # neither volatile nor atomic
    is_whole: Column  # a plain load or store that neither extends nor truncates
    reads: Column  # regions
    writes: Column  # regions that may differ afterwards, also through other work-items
    target: Column  # one more than the operand that it writes through; 0 if that is not all

    def __init__(self) -> None:
        self.role, self.size, self.type, self.is_plain = (column() for _ in range(4))
        self.is_whole, self.reads, self.writes, self.target = (column() for _ in range(4))

    def describe(self, code: Code, number: int, layout: Layout) -> None:
        shape = code.shapes[number]
        role = _ACCESS_ROLES.get(shape.opcode, OTHER)
        if shape.opcode in _SCALAR_ROLES and not shape.type.is_vector:
            role = _SCALAR_ROLES[shape.opcode]
        accesses = [each for each in shape.attributes if isinstance(each, Memory)]
        is_plain = not any(each.volatile or each.ordering for each in accesses)
        size, type, is_whole = 0, 0, False
        if role in (LOAD, STORE):
            moved = stored_type(shape)
            size, type = moved.bytes or layout.size_of(moved), code.context.types.id(moved)
            is_whole = is_plain and moved is shape.types[0]
        elif role in (STACK_OBJECT, MOVE_POINTER):
            size = max(-SMALL_LIMIT, min((*shape.attributes, 1)[0], SMALL_LIMIT))
        elif role != OTHER and shape.results and shape.type.is_scalar:
            size = shape.type.bits
        put(self.role, number, role)
        put(self.size, number, size)
        put(self.type, number, type)
        put(self.is_plain, number, is_plain)
        put(self.is_whole, number, is_whole)
        put(self.reads, number, _regions_read(shape, accesses))
        writes, target = _regions_written(shape, accesses)
        put(self.writes, number, writes)
        put(self.target, number, target)


def _regions_read(shape: Shape, accesses: list[Memory]) -> int:
    if not shape.traits & READS:
        return 0
    if len(accesses) == 1 and shape.operands and shape.operands[0].element.is_pointer:
        return regions_of(shape.operands[0])
    return WRITABLE


def _regions_written(shape: Shape, accesses: list[Memory]) -> tuple[int, int]:
    """And the `target`. Calls, barriers and ordered atomics may change anything."""
    if any(each.ordering for each in accesses):
        return WRITABLE, 0
    traits = shape.opcode.traits
    if not traits & EFFECTS or traits & (TERMINATOR | IS_LABEL | IS_FUNCTION):
        return 0, 0
    if shape.opcode not in _ACCESS_ROLES and shape.opcode is not op.G_MASKED_STORE:
        return WRITABLE, 0
    index = int(shape.opcode in (op.G_STORE, op.G_MASKED_STORE))
    return regions_of(shape.operands[index]), index + 1


def roles_of(module: Module) -> Roles:
    code = module.code
    roles = module.context.cache(("roles", module.layout), Roles)
    for inst in code.first_uses():
        if not get(roles.role, code.shape[inst]):
            roles.describe(code, code.shape[inst], module.layout)
    return roles
