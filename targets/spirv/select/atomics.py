"""Atomics, fences and barriers, with their scopes and memory semantics."""

from collections.abc import Iterable

from mir.ir import opcodes as op
from mir.ir.types import i32
from mir.ir.values import Value
from targets.spirv.encoding import lookup
from targets.spirv.select.builder import SelectionBuilder, selector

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
    return b.constant(i32, lookup("Scope", SCOPES[name]).number)


def semantics(
    b: SelectionBuilder, ordering: str, fences: Iterable[str] = ("local", "global")
) -> Value:
    """An ordering, and the kinds of memory that it orders. A relaxed access orders none."""
    names = [FENCES[fence] for fence in fences]
    names = [ORDERINGS[ordering], *names] if names and ORDERINGS[ordering] != "Relaxed" else []
    return b.constant(i32, sum(lookup("MemorySemantics", name).number for name in set(names)))


@selector.rule(*UPDATES)
def atomic_update(b: SelectionBuilder, pointer: Value, value: Value) -> Value:
    """SPIR-V has this update."""
    memory = b.shape.memory
    ordered = scope(b, memory.scope), semantics(b, memory.ordering)
    return b.instruction(UPDATES[b.shape.opcode], value.type, pointer, *ordered, value)


@selector.rule(op.G_ATOMIC_CMPXCHG)
def compare_and_exchange(b: SelectionBuilder, pointer: Value, expected: Value, new: Value) -> Value:
    """SPIR-V takes the new value first."""
    memory = b.shape.memory
    orderings = semantics(b, memory.ordering), semantics(b, memory.failure_ordering or "monotonic")
    return b.OpAtomicCompareExchange(
        new.type, pointer, scope(b, memory.scope), *orderings, new, expected
    )


@selector.rule(op.G_FENCE)
def fence(b: SelectionBuilder) -> None:
    """A fence is a memory barrier."""
    ordering, name, fences = b.shape.attributes
    b.OpMemoryBarrier(scope(b, name), semantics(b, ordering, fences))


@selector.rule(op.G_BARRIER)
def barrier(b: SelectionBuilder) -> None:
    """OpenCL's barriers are sequentially consistent."""
    execution, memory, fences = b.shape.attributes
    b.OpControlBarrier(scope(b, execution), scope(b, memory), semantics(b, "seq_cst", fences))
