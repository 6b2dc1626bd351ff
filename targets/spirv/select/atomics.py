"""Atomics, fences and barriers, with their scopes and memory semantics."""

from collections.abc import Iterable

from mir.errors import Refusal
from mir.ir import opcodes as op
from mir.ir.shapes import Shape
from mir.ir.types import Space, i32
from mir.ir.values import Value
from targets.spirv.select.builder import SelectionBuilder, selector, shared
from targets.spirv.select.memory import check_pointer_width, load

SCOPES = {
    "invocation": "Invocation",
    "subgroup": "Subgroup",
    "workgroup": "Workgroup",
    "device": "Device",
    "system": "CrossDevice",
}
ORDERINGS = {
    "unordered": "Relaxed",
    "monotonic": "Relaxed",
    "acquire": "Acquire",
    "release": "Release",
    "acq_rel": "AcquireRelease",
    "seq_cst": "SequentiallyConsistent",
}
OF_LOADS = {"release": "monotonic", "acq_rel": "acquire"}
OF_STORES = {"acquire": "monotonic", "acq_rel": "release"}
WITH_ACQUIRE = {"unordered": "acquire", "monotonic": "acquire", "release": "acq_rel"}
FENCES = {"local": "WorkgroupMemory", "global": "CrossWorkgroupMemory", "image": "ImageMemory"}
UPDATES = {
    op.G_ATOMICRMW_XCHG: "OpAtomicExchange",
    op.G_ATOMICRMW_ADD: "OpAtomicIAdd",
    op.G_ATOMICRMW_SUB: "OpAtomicISub",
    op.G_ATOMICRMW_AND: "OpAtomicAnd",
    op.G_ATOMICRMW_OR: "OpAtomicOr",
    op.G_ATOMICRMW_XOR: "OpAtomicXor",
    op.G_ATOMICRMW_MAX: "OpAtomicSMax",
    op.G_ATOMICRMW_MIN: "OpAtomicSMin",
    op.G_ATOMICRMW_UMAX: "OpAtomicUMax",
    op.G_ATOMICRMW_UMIN: "OpAtomicUMin",
}


def scope(b: SelectionBuilder, name: str) -> Value:
    return b.constant(i32, b.enumerant("Scope", SCOPES[name]))


def semantics(
    b: SelectionBuilder, ordering: str, fences: Iterable[str] = ("local", "global")
) -> Value:
    """An ordering, and the kinds of memory that it orders. A relaxed access orders none."""
    names = [FENCES[fence] for fence in fences]
    names = [ORDERINGS[ordering], *names] if names and ORDERINGS[ordering] != "Relaxed" else []
    return b.constant(i32, sum(b.enumerant("MemorySemantics", name) for name in set(names)))


def atomically(
    b: SelectionBuilder, name: str, pointer: Value, orderings: list[str], *values: Value
) -> Value:
    """Atomic instructions take only numbers, so a pointer goes through as its address."""
    type, gives = b.shape.types[0], bool(b.shape.results)
    if pointer.type.is_pointer and pointer.type.space is Space.CONSTANT:
        raise Refusal("constant memory cannot be written")
    if type.is_pointer:
        check_pointer_width(b, type)
        pointer = b.bitcast(pointer.type.on(b.size_type), pointer)
        values = tuple(b.OpConvertPtrToU(b.size_type, value) for value in values)
    ordered = scope(b, b.shape.memory.scope), *(semantics(b, each) for each in orderings)
    result = [b.size_type if type.is_pointer else type] * gives
    old = b.instruction(name, *result, pointer, *ordered, *values)
    return b.OpConvertUToPtr(type, old) if gives and type.is_pointer else old


def is_atomic(shape: Shape) -> bool:
    return bool(shape.memory.ordering)


@selector.rule(op.G_LOAD, when=is_atomic)
def atomic_load(b: SelectionBuilder, pointer: Value) -> Value:
    """A load has nothing to release, and constant memory has no writer to race with."""
    if pointer.type.space is Space.CONSTANT:
        return load(b, pointer)
    ordering = b.shape.memory.ordering
    return atomically(b, "OpAtomicLoad", pointer, [OF_LOADS.get(ordering, ordering)])


@selector.rule(op.G_STORE, when=is_atomic)
def atomic_store(b: SelectionBuilder, value: Value, pointer: Value) -> None:
    """A store has nothing to acquire."""
    ordering = b.shape.memory.ordering
    atomically(b, "OpAtomicStore", pointer, [OF_STORES.get(ordering, ordering)], value)


@selector.rule(*UPDATES)
def atomic_update(b: SelectionBuilder, pointer: Value, value: Value) -> Value:
    """SPIR-V has this update."""
    return atomically(b, UPDATES[b.shape.opcode], pointer, [b.shape.memory.ordering], value)


@selector.rule(op.G_ATOMIC_CMPXCHG)
def compare_and_exchange(b: SelectionBuilder, pointer: Value, expected: Value, new: Value) -> Value:
    """SPIR-V takes the new value first, and success must be ordered as strongly as failure."""
    success = b.shape.memory.ordering
    failure = b.shape.memory.failure_ordering or success
    failure = OF_LOADS.get(failure, failure)
    if failure == "seq_cst":
        success = failure
        failure = "acquire" if ORDERINGS[failure] in b.renamed else failure
    elif failure == "acquire":
        success = WITH_ACQUIRE.get(success, success)
    return atomically(b, "OpAtomicCompareExchange", pointer, [success, failure], new, expected)


@shared.rule(op.G_FENCE)
def fence(b: SelectionBuilder) -> None:
    """A fence is a memory barrier."""
    ordering, name, fences = b.shape.attributes
    b.OpMemoryBarrier(scope(b, name), semantics(b, ordering, fences))


@selector.rule(op.G_BARRIER)
def barrier(b: SelectionBuilder) -> None:
    """OpenCL's barriers are sequentially consistent."""
    execution, memory, fences = b.shape.attributes
    b.OpControlBarrier(scope(b, execution), scope(b, memory), semantics(b, "seq_cst", fences))
