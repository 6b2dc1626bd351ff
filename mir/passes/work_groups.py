"""What a whole work-group does together, for targets that have only barriers and local memory.

Reductions and scans follow Hillis and Steele, "Data Parallel Algorithms" (1986).
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

from mir.errors import Refusal
from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.module import Global, Module
from mir.ir.opcode import OPCODES
from mir.ir.opcodes.groups import identity_of
from mir.ir.shapes import Shape
from mir.ir.types import Space, Type, array, handle, i8, s32, scalar
from mir.ir.values import UNDEF, Value, symbol

SCRATCH = "gmir.scratch"  # one place for each work-item
LARGEST_OPEN_GROUP = 1024  # assumed where the host chooses the size
WORKGROUP_SCOPE = 2  # SPIR-V's number, which the built-ins take
EVENT = handle("spirv.Event")
Lowering = Callable[..., Sequence[Value]]


def _wait(b: Builder) -> None:
    b.barrier("workgroup", "workgroup", ("local",))


def _group_size(b: Builder) -> Value:
    return b.mul(b.mul(b.local_size(s32, 0), b.local_size(s32, 1)), b.local_size(s32, 2))


def _slot_type(type: Type) -> Type:
    """A whole number of words, so that storing one needs no atomics."""
    return scalar(-(-type.element.bits // 32) * 32)


def _element(b: Builder, base: Value, index: Value, size: int) -> Value:
    return b.ptr_add(base, b.resize(scalar(base.type.bits), b.mul(index, size)))


def _slot(b: Builder, type: Type, index: Value) -> Value:
    scratch = b.global_value(b.layout.pointer_to(Space.LOCAL), symbol(SCRATCH))
    return _element(b, scratch, index, _slot_type(type).bytes)


def _exchange(b: Builder, x: Value, source: Value) -> Value:
    """The `x` of the work-item with this local index."""
    whole = _slot_type(x.type)
    b.store(b.resize(whole, x), _slot(b, x.type, b.local_index(s32)))
    _wait(b)
    found = b.load(whole, _slot(b, x.type, source))
    _wait(b)
    return b.resize(x.type, found)


def _reduce_lane(b: Builder, x: Value) -> Value:
    _, combiner, scan, _ = b.shape.attributes
    index, size = b.local_index(s32), _group_size(b)

    def from_before(total: Value, distance: Value | int) -> tuple[Value, Value]:
        exists = b.icmp("uge", index, distance)
        return exists, _exchange(b, total, b.select(exists, b.sub(index, distance), index))

    def double_the_reach(total: Value, reach: Value) -> tuple[Value, list[Value]]:
        exists, earlier = from_before(total, reach)
        total = b.select(exists, b.apply(OPCODES[f"G_{combiner.upper()}"], earlier, total), total)
        reach = b.shl(reach, 1)
        return b.icmp("ult", reach, size), [total, reach]

    total = b.loop([x, b.constant(s32, 1)], double_the_reach)[0]
    if scan == "exclusive":
        return b.select(*from_before(total, 1), identity_of(combiner, x.type.bits))
    return total if scan == "inclusive" else _exchange(b, total, b.sub(size, 1))


def reduce_through_memory(b: Builder, x: Value) -> list[Value]:
    return [b.vector([_reduce_lane(b, lane) for lane in b.lanes(x)])]


def broadcast_through_memory(b: Builder, x: Value, place: Value) -> list[Value]:
    if not x.type.element.is_scalar:
        raise Refusal("this target can broadcast only numbers across a work-group")
    source: Value = b.constant(s32, 0)
    for axis, id in reversed(list(enumerate(b.lanes(place)))):
        source = b.add(b.mul(source, b.local_size(s32, axis)), b.resize(s32, id))
    return [b.vector([_exchange(b, lane, source) for lane in b.lanes(x)])]


def copy_at_once(b: Builder, element: Value, scope: Value, *operands: Value) -> list[Value]:
    """The work-items take turns at the elements. The stride is for the global side."""
    if scope.integer != WORKGROUP_SCOPE:
        raise Refusal("this target can copy only as a whole work-group")
    to, source, count, stride, event = operands
    count, stride, type = b.resize(s32, count), b.resize(s32, stride), element.type

    def at(base: Value, index: Value) -> Value:
        is_local = base.type.space is Space.LOCAL
        return _element(b, base, index if is_local else b.mul(index, stride), type.bytes)

    def copy_one(index: Value) -> tuple[Value, list[Value]]:
        b.store(b.load(type, at(source, index)), at(to, index))
        index = b.add(index, _group_size(b))
        return b.icmp("ult", index, count), [index]

    first = b.local_index(s32)
    b.if_else(b.icmp("ult", first, count), lambda: b.loop([first], copy_one)[:0])
    return [event]


def wait_at_barrier(b: Builder, *operands: Value) -> list[Value]:
    b.barrier("workgroup", "workgroup", ("local", "global"))
    return []


def forget_event(b: Builder, *operands: Value) -> list[Value]:
    """A wait is for all copies, so an event says nothing and needs no place in memory."""
    return [] if b.shape.opcode is op.G_STORE else [b.constant(b.shape.type, 0)]


EXCHANGES: dict[Any, Lowering] = {
    (op.G_GROUP_REDUCE, "workgroup"): reduce_through_memory,
    (op.G_GROUP_FREDUCE, "workgroup"): reduce_through_memory,
    (op.G_GROUP_BROADCAST, "workgroup"): broadcast_through_memory,
}
COPIES: dict[Any, Lowering] = {
    "__spirv_GroupAsyncCopy": copy_at_once,
    "__spirv_GroupWaitEvents": wait_at_barrier,
}


def _exchange_lowering(shape: Shape) -> Lowering | None:
    return EXCHANGES.get((shape.opcode, *shape.attributes[:1]))


def _copy_lowering(shape: Shape) -> Lowering | None:
    if shape.opcode in (op.G_LOAD, op.G_STORE):
        return forget_event if shape.types[0] is EVENT else None
    return COPIES.get(shape.attributes[0]) if shape.opcode in op.INTRINSICS else None


def lower_asynchronous_copies(module: Module) -> None:
    if any(map(_copy_lowering, module.code.used_shapes())):
        _lower(module, _copy_lowering)


def lower_work_group_functions(module: Module) -> None:
    lower_asynchronous_copies(module)
    shapes = module.code.used_shapes()
    if exchanged := [shape.type for shape in shapes if _exchange_lowering(shape)]:
        sizes = (each.local_size for each in module.functions.values() if each.is_kernel)
        items = max([math.prod(size) if size else LARGEST_OPEN_GROUP for size in sizes], default=1)
        type = array(items * max(_slot_type(each).bytes for each in exchanged), i8)
        pointer = module.layout.pointer_to(Space.LOCAL)
        module.globals[SCRATCH] = Global(SCRATCH, type, pointer, UNDEF, False, "internal", 8)
        _lower(module, _exchange_lowering)


def _lower(module: Module, lowering_for: Callable[[Shape], Lowering | None]) -> None:
    from mir.ir.views import edit

    with edit(module) as bodies:
        for body in bodies:
            for inst in body:
                try:
                    if lowering := lowering_for(inst.shape):
                        body.replace(inst, *lowering(body.insert_before(inst), *inst.operands))
                except Refusal as refusal:
                    raise module.source.refuse(inst.origin, refusal) from None
