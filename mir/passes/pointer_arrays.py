"""Gives constant places to the accesses of small arrays of pointers, so that they can be promoted.

Shader targets cannot keep a pointer in memory. `array[i]` becomes a choice among all the elements.
"""

from bisect import bisect_right

from mir.analysis.pointers import IS_INDEXED, Pointers
from mir.analysis.roles import LOAD, STORE
from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.module import Module
from mir.ir.shapes import Instruction
from mir.ir.types import s32
from mir.ir.values import Register, Value
from mir.ir.views import edit
from mir.jit import Column, column, hot_loop
from mir.passes.promote_stack import promote_stack

MOST_ELEMENTS = 64


def promote_pointer_arrays(module: Module) -> None:
    code, pointers, accesses, objects = module.code, Pointers(module), column(), column()
    _find_indexed_accesses(pointers, accesses, objects)
    pairs = list(zip(accesses, objects, strict=True))
    unsuitable = {object for access, object in pairs if not _is_element(pointers, access, object)}
    chosen = [access for access, object in pairs if object not in unsuitable]
    if not chosen:
        return
    starts = code.function_starts()
    start_of = {access: starts[bisect_right(starts, access) - 1] for access in chosen}
    with edit(module, set(map(code.function_name, start_of.values()))) as bodies:
        body_of = {body.name: body for body in bodies}
        for access, start in start_of.items():
            body = body_of[code.function_name(start)]
            inst = body.instructions[access - start]
            body.replace(inst, *_access_every_element(body.insert_before(inst), inst))
    promote_stack(module)


def _is_element(pointers: Pointers, access: int, object: int) -> bool:
    """Whether the access moves one pointer, whose alignment shows that it is a whole element."""
    shapes, code = pointers.code.shapes, pointers.code
    shape = shapes[code.shape[access]]
    if pointers.role(access) not in (LOAD, STORE) or not shape.types[0].is_pointer:
        return False
    size, align = shapes[code.shape[pointers.made_by[object]]].attributes
    step = shape.types[0].bytes
    return bool(min(align, shape.memory.align) >= step and step <= size <= MOST_ELEMENTS * step)


def _split_address(b: Builder, pointer: Value) -> tuple[Register, Value]:
    """The stack object, and the offset into it."""
    offset: Value = b.constant(s32, 0)
    while True:
        assert isinstance(pointer, Register) and pointer.definition
        inst = pointer.definition
        if inst.opcode is op.G_FRAME_INDEX:
            return pointer, offset
        pointer, *steps = inst.operands
        for count in steps:
            stride = (*inst.shape.attributes, 1)[0]
            offset = b.add(offset, b.mul(b.resize(s32, count, op.G_SEXT), stride))


def _access_every_element(b: Builder, access: Instruction) -> list[Value]:
    array, offset = _split_address(b, access.operands[-1])
    assert array.definition
    type, size = access.shape.types[0], array.definition.shape.attributes[0]
    loaded: Value | None = None
    for place in range(0, size - type.bytes + 1, type.bytes):
        address, is_meant = b.offset(array, place), b.icmp("eq", offset, place)
        element = b.load(type, address)
        if access.results:
            loaded = element if loaded is None else b.select(is_meant, element, loaded)
        else:
            b.store(b.select(is_meant, access.operands[0], element), address)
    return [] if loaded is None else [loaded]


@hot_loop
def _find_indexed_accesses(pointers: Pointers, accesses: Column, objects: Column) -> None:
    """Of the objects that nothing else keeps in memory."""
    for access in pointers.accesses:
        for side in range(2):
            pointer = pointers.destination(access) if side else pointers.source(access)
            is_candidate = pointers.facts[pointers.object_of(pointer)] == IS_INDEXED
            if is_candidate and not pointers.is_fixed(pointer, pointers.length(access)):
                accesses.append(access)
                objects.append(pointers.object[pointer])
