"""Loads, stores, atomics and fences. The orderings follow the memory model in AMDGPUUsage."""

from typing import NamedTuple

from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.shapes import Memory, Shape
from mir.ir.types import Space, scalar
from mir.ir.values import Value
from mir.rewrite.matched import Matched
from mir.rewrite.patterns import Node, anything, integer, named, variables, zero
from mir.rewrite.rewriter import as_values
from targets.amdgpu.opcodes import SGPR, VGPR
from targets.amdgpu.select.builder import SelectionBuilder, machine, pattern, selector

LOADS = (op.G_LOAD, op.G_ZEXTLOAD, op.G_SEXTLOAD)
# Each update's name for global memory and for LDS, and the kind of its operand.
ATOMICS = {
    op.G_ATOMICRMW_XCHG: ("swap", "storexchg", "b"),
    op.G_ATOMIC_CMPXCHG: ("cmpswap", "cmpstore", "b"),
    op.G_ATOMICRMW_ADD: ("add", "add", "u"),
    op.G_ATOMICRMW_SUB: ("sub", "sub", "u"),
    op.G_ATOMICRMW_AND: ("and", "and", "b"),
    op.G_ATOMICRMW_OR: ("or", "or", "b"),
    op.G_ATOMICRMW_XOR: ("xor", "xor", "b"),
    op.G_ATOMICRMW_MIN: ("min", "min", "i"),
    op.G_ATOMICRMW_MAX: ("max", "max", "i"),
    op.G_ATOMICRMW_UMIN: ("min", "min", "u"),
    op.G_ATOMICRMW_UMAX: ("max", "max", "u"),
    op.G_ATOMICRMW_UINC_WRAP: ("inc", "inc", "u"),
    op.G_ATOMICRMW_UDEC_WRAP: ("dec", "dec", "u"),
    op.G_ATOMICRMW_FADD: ("add", "add", "f"),
}
FAMILIES = {
    **dict.fromkeys((Space.GLOBAL, Space.CONSTANT), "global"),
    Space.LOCAL: "ds",
    Space.PRIVATE: "scratch",
    Space.GENERIC: "flat",
}
# The constant offsets that each family's encoding holds.
OFFSETS = {
    "s": range(0, 1 << 20, 4),
    "global": range(-4096, 4096),
    "ds": range(1 << 16),
    "scratch": range(4096),
    "flat": range(4096),
}
RELEASING, ACQUIRING = ("release", "acq_rel", "seq_cst"), ("acquire", "acq_rel", "seq_cst")
WITHIN_WAVE = ("invocation", "subgroup")

base, index, offset, step = variables("base index offset step")


class Place(NamedTuple):
    """An address as a sum."""

    base: Value | None
    offset: int = 0
    vector_offset: Value | None = None  # an unsigned word, beside a scalar base


# Ordering


def _wait_for_accesses(b: SelectionBuilder, includes_global: bool = True) -> None:
    b.s_waitcnt(0)
    if includes_global:
        b.s_waitcnt_vscnt("null", 0)


def _drop_stale_lines(b: SelectionBuilder, scope: str) -> None:
    """A group may run on two compute units, each with its own first-level cache."""
    if scope != "workgroup":
        b.buffer_gl1_inv()
    b.buffer_gl0_inv()


@selector.rule(op.G_FENCE)
def wait_then_invalidate(b: SelectionBuilder) -> None:
    """Earlier accesses are complete, and later loads miss the caches that others cannot write."""
    ordering, scope, fenced = b.shape.attributes
    if scope not in WITHIN_WAVE:
        is_global = bool(set(fenced) - {"local"})
        _wait_for_accesses(b, is_global)
        if is_global and ordering in ACQUIRING:
            _drop_stale_lines(b, scope)


@selector.rule(op.G_BARRIER)
def fence_around_barrier(b: SelectionBuilder) -> None:
    """The barrier itself orders nothing, and a wave's lanes need none."""
    waiting, scope, fenced = b.shape.attributes
    is_fenced = bool(fenced) and scope not in WITHIN_WAVE
    is_global = is_fenced and bool(set(fenced) - {"local"})
    if is_fenced:
        _wait_for_accesses(b, is_global)
    if waiting not in WITHIN_WAVE:
        b.s_barrier()
    if is_global:
        _drop_stale_lines(b, scope)


def _cache_bits(memory: Memory, is_load: bool) -> list[str]:
    if memory.volatile:
        return ["glc", "dlc"] if is_load else ["dlc"]
    if memory.ordering:
        return ["glc"] * (is_load and memory.scope not in WITHIN_WAVE)
    return ["slc", "dlc"] * memory.nontemporal


# Accesses


def _family(shape: Shape) -> str:
    if shape.opcode in LOADS and shape.type.bank == SGPR:
        return "s"
    return FAMILIES[shape.operands[shape.opcode is op.G_STORE].space]


def _mnemonic(shape: Shape, family: str) -> str:
    bits = shape.memory.type.bits
    if shape.opcode is op.G_STORE:
        return f"{family}_store_b{bits}"
    if shape.opcode in LOADS:
        kind = "b" if bits >= 32 else "i" if shape.opcode is op.G_SEXTLOAD else "u"
        return f"{family}_load_{kind}{bits}"
    name, name_in_lds, kind = ATOMICS[shape.opcode]
    if family == "ds":
        return f"ds_{name_in_lds}_rtn_{kind}{bits}"
    return f"{family}_atomic_{name}_{kind}{bits}"


def _address_operands(family: str, place: Place) -> tuple[Value | str | int, list[Value | str]]:
    """The vector address, and the scalar one if the family has such an operand."""
    base = place.base
    if family in ("ds", "flat"):
        return 0 if base is None else base, []
    if base is None:
        return "off", ["off"]
    if base.type.bank == VGPR:
        return base, ["off"]
    return "off" if family == "scratch" else place.vector_offset or 0, [base]


def _access(b: SelectionBuilder, place: Place, data: list[Value]) -> list[Value]:
    shape, family, memory = b.shape, _family(b.shape), b.shape.memory
    name = _mnemonic(shape, family)
    if family == "s":
        return [b.instruction(name, b.type, place.base, place.offset)]
    if shape.opcode is op.G_ATOMIC_CMPXCHG:  # the new value comes first
        data = data[::-1]
        if family != "ds":
            words = [word for each in data for word in b.words(each)]
            data = [b.join(scalar(2 * b.type.bits).on(VGPR), words)]
    address, scalar_base = _address_operands(family, place)
    modifiers: list[str | int] = ["offset", place.offset] if place.offset else []
    if family != "ds":
        modifiers += (
            ["glc"] if shape.opcode in ATOMICS else _cache_bits(memory, bool(shape.results))
        )
    is_shared = memory.scope not in WITHIN_WAVE
    if is_shared and memory.ordering in RELEASING:
        _wait_for_accesses(b)
    result = b.instruction(name, *shape.results, address, *data, *scalar_base, *modifiers)
    if is_shared and memory.ordering in ACQUIRING and shape.results:
        _wait_for_accesses(b, includes_global=False)
        _drop_stale_lines(b, memory.scope)
    return as_values(result)


def _data(shape: Shape, operands: list[Value]) -> list[Value]:
    return operands[:1] if shape.opcode is op.G_STORE else operands[1:]


@selector.rule(*LOADS, op.G_STORE, *ATOMICS)
def access_at_pointer(b: SelectionBuilder, *operands: Value) -> list[Value]:
    """Each address space has its family of instructions."""
    pointer = operands[b.shape.opcode is op.G_STORE]
    return _access(b, Place(pointer), _data(b.shape, list(operands)))


@selector.rule(op.G_GLOBAL_VALUE)
def address_from_program_counter(b: SelectionBuilder, name: Value) -> Value:
    """A global lies at a fixed distance from the code."""
    return b.ADDRESS(b.type, name)


# Addressing modes


def _at(*addresses: object) -> list[Node]:
    """The patterns for any access whose address matches one of these."""
    others = (*LOADS, *ATOMICS)
    return [
        node
        for address in addresses
        for node in (Node(others, (address,)), Node((op.G_STORE,), (anything, address)))
    ]


_INDEXED = op.G_PTR_ADD(base, op.G_MERGE_VALUES(index, zero))


def _indexed(b: Builder, place: Place, operands: list[Value]) -> list[Value] | None:
    assert place.base
    is_global = _family(b.shape) == "global" and place.offset in OFFSETS["global"]
    if not is_global or place.base.type.bank != SGPR:
        return None
    return _access(machine(b), place, _data(b.shape, operands))


@pattern(*_at(op.G_PTR_ADD(_INDEXED, integer(offset))))
def access_base_index_offset(
    b: Builder, base: Value, index: Value, offset: Matched, operands: list[Value]
) -> list[Value] | None:
    """A global access adds a scalar pair, a vector word and a constant."""
    return _indexed(b, Place(base, offset.signed_value, index), operands)


@pattern(*_at(_INDEXED))
def access_base_index(
    b: Builder, base: Value, index: Value, operands: list[Value]
) -> list[Value] | None:
    """A global access adds a scalar pair and a vector word."""
    return _indexed(b, Place(base, 0, index), operands)


@pattern(*_at(named(step, op.G_PTR_ADD(base, integer(offset)))))
def access_base_offset(
    b: Builder, base: Value, offset: Matched, step: Matched, operands: list[Value]
) -> list[Value] | None:
    """The stack and generic pointers are checked before the offset is added."""
    family = _family(b.shape)
    is_safe = family not in ("scratch", "flat") or "inbounds" in step.flags
    if offset.signed_value not in OFFSETS[family] or not is_safe:
        return None
    return _access(machine(b), Place(base, offset.signed_value), _data(b.shape, operands))


@pattern(*_at(integer(offset)))
def access_fixed_place(b: Builder, offset: Matched, operands: list[Value]) -> list[Value] | None:
    """An object in LDS or on the stack has a constant address."""
    family = _family(b.shape)
    if family not in ("ds", "scratch") or offset.value not in OFFSETS[family]:
        return None
    return _access(machine(b), Place(None, offset.value), _data(b.shape, operands))
