"""The atomics of OpenCL 1.2, which are relaxed, and those of 2.0, which have orders and scopes."""

from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.opcode import Opcode
from mir.ir.shapes import Memory
from mir.ir.types import Space, Type, s32
from mir.ir.values import Value
from mir.text.builtins.opencl.family import Family, Overload
from mir.text.builtins.opencl.relational import truth
from mir.text.builtins.opencl.work_items import fences_of, scope_of

# For signed, unsigned and float memory.
UPDATES: dict[str, tuple[Opcode, ...]] = {
    "add": (op.G_ATOMICRMW_ADD, op.G_ATOMICRMW_ADD, op.G_ATOMICRMW_FADD),
    "sub": (op.G_ATOMICRMW_SUB, op.G_ATOMICRMW_SUB, op.G_ATOMICRMW_FSUB),
    "min": (op.G_ATOMICRMW_MIN, op.G_ATOMICRMW_UMIN, op.G_ATOMICRMW_FMIN),
    "max": (op.G_ATOMICRMW_MAX, op.G_ATOMICRMW_UMAX, op.G_ATOMICRMW_FMAX),
    "and": (op.G_ATOMICRMW_AND,) * 2,
    "or": (op.G_ATOMICRMW_OR,) * 2,
    "xor": (op.G_ATOMICRMW_XOR,) * 2,
    "xchg": (op.G_ATOMICRMW_XCHG,) * 2,
}
# By the values of `memory_order`. Any other, or one that is not constant, gets the strongest.
ORDERINGS: dict[int | None, str] = {0: "monotonic", 2: "acquire", 3: "release", 4: "acq_rel"}
FOR_LOADS = {"release": "monotonic", "acq_rel": "acquire"}
FOR_STORES = {"acquire": "monotonic", "acq_rel": "release"}

family = Family()


def _old(*names: str) -> list[str]:
    return [prefix + name for prefix in ("atomic_", "atom_") for name in names]


def _new(*names: str) -> list[str]:
    return [f"atomic_{name}{suffix}" for name in names for suffix in ("", "_explicit")]


def atomic_access(call: Overload, type: Type, ordering: str, scope: str) -> Memory:
    if call.arguments[0].type.space is Space.CONSTANT:
        raise call.mismatch("cannot use constant memory")
    if type.is_vector or type.bits not in (16, 32, 64):
        raise call.mismatch(f"cannot access {type} atomically")
    return Memory(type, type.bytes, ordering=ordering, scope=scope)


def restrict(memory: Memory, weaker: dict[str, str]) -> Memory:
    """A load releases nothing, and a store acquires nothing."""
    return memory._replace(ordering=weaker.get(memory.ordering, memory.ordering))


def may_fail(memory: Memory, ordering: str) -> Memory:
    return memory._replace(failure_ordering=FOR_LOADS.get(ordering, ordering))


def _relaxed(call: Overload, type: Type) -> Memory:
    is_local = call.arguments[0].type.space is Space.LOCAL
    return atomic_access(call, type, "monotonic", "workgroup" if is_local else "device")


def _ordering(order: Value | None) -> str:
    return "seq_cst" if order is None else ORDERINGS.get(order.integer, "seq_cst")


def _ordered(
    call: Overload, type: Type, order: Value | None = None, scope: Value | None = None
) -> Memory:
    return atomic_access(call, type, _ordering(order), scope_of(scope, "device"))


def _update(b: Builder, call: Overload, name: str, x: Value, memory: Memory) -> Value:
    result: Value = b.apply(call.pick(*UPDATES[name]), call.arguments[0], x, memory)
    return result


@family.of("pt", *_old(*UPDATES))
def relaxed_update(b: Builder, call: Overload, pointer: Value, x: Value) -> Value:
    return _update(b, call, call.function.split("_")[1], x, _relaxed(call, x.type))


@family.of("p", *_old("inc", "dec"))
def count(b: Builder, call: Overload, pointer: Value) -> Value:
    update = b.atomicrmw_add if call.function.endswith("inc") else b.atomicrmw_sub
    memory = _relaxed(call, call.type)
    return update(pointer, b.constant(call.type, 1), memory)


@family.of("pTT", *_old("cmpxchg"))
def relaxed_swap(b: Builder, call: Overload, pointer: Value, expected: Value, new: Value) -> Value:
    return b.atomic_cmpxchg(pointer, expected, new, may_fail(_relaxed(call, new.type), "monotonic"))


@family.of("pt|ii", *_new("exchange", *(f"fetch_{name}" for name in UPDATES if name != "xchg")))
def ordered_update(b: Builder, call: Overload, pointer: Value, x: Value, *how: Value) -> Value:
    name = call.function.split("_")[2] if "fetch" in call.function else "xchg"
    return _update(b, call, name, x, _ordered(call, x.type, *how))


@family.of("pt", "atomic_init")
def initialize(b: Builder, call: Overload, pointer: Value, x: Value) -> None:
    b.store(x, pointer)


@family.of("p|ii", *_new("load"))
def load(b: Builder, call: Overload, pointer: Value, *how: Value) -> Value:
    return b.load(call.type, pointer, restrict(_ordered(call, call.type, *how), FOR_LOADS))


@family.of("pt|ii", *_new("store"))
def store(b: Builder, call: Overload, pointer: Value, x: Value, *how: Value) -> None:
    b.store(x, pointer, restrict(_ordered(call, x.type, *how), FOR_STORES))


@family.of("ppt|iii", *_new("compare_exchange_strong", "compare_exchange_weak"))
def compare_exchange(
    b: Builder, call: Overload, pointer: Value, expected: Value, new: Value, *how: Value
) -> Value:
    """Only a failure writes `expected`: after a success, another work-item may own it."""
    success, failure, scope = (*how, None, None, None)[:3]
    memory = may_fail(_ordered(call, new.type, success, scope), _ordering(failure))
    old, stored = b.atomic_cmpxchg_with_success(pointer, b.load(new.type, expected), new, memory)
    if expected.type.space is Space.PRIVATE:
        b.store(old, expected)
    else:
        b.masked_store(old, expected, b.not_(stored), b.access(old.type))
    return truth(b, call, stored)


def test_and_set(b: Builder, call: Overload, flag: Value, memory: Memory) -> Value:
    return truth(b, call, b.icmp("ne", b.atomicrmw_xchg(flag, b.constant(s32, 1), memory), 0))


@family.of("p|ii", *_new("flag_test_and_set"))
def set_flag(b: Builder, call: Overload, pointer: Value, *how: Value) -> Value:
    return test_and_set(b, call, pointer, _ordered(call, s32, *how))


@family.of("p|ii", *_new("flag_clear"))
def clear_flag(b: Builder, call: Overload, pointer: Value, *how: Value) -> None:
    store(b, call, pointer, b.constant(s32, 0), *how)


@family.of("iii", "atomic_work_item_fence")
def fence(b: Builder, call: Overload, flags: Value, order: Value, scope: Value) -> None:
    if _ordering(order) != "monotonic":
        b.fence(_ordering(order), scope_of(scope, "device"), fences_of(flags))
