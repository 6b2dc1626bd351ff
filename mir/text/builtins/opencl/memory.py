"""Vector loads and stores, which need only an element's alignment, and address space tests."""

import re

from mir.ir.builder import Builder
from mir.ir.layout import natural_alignment
from mir.ir.shapes import Memory
from mir.ir.types import FLOAT_NAMES, Space, Type
from mir.ir.values import Value
from mir.text.builtins.opencl.conversions import LANES, MODES, redirect, rounding_mode
from mir.text.builtins.opencl.family import Family, Overload

CASTS = [f"{prefix}to_{space}" for prefix in ("", "__") for space in ("global", "local", "private")]
LOCAL_FENCE, GLOBAL_FENCE = 1, 2

family = Family()


def _place(
    b: Builder, call: Overload, type: Type, pointer: Value, index: Value
) -> tuple[Value, Memory]:
    """The `vloada` and `vstorea` forms are aligned as a whole, so three lanes take up four."""
    named = re.search(r"\d+", call.function)
    if not type.element.is_scalar or type.bits % 8 or (named and int(named[0]) != type.lanes):
        raise call.mismatch(f"cannot access {type}")
    is_aligned = "a_half" in call.function
    align = natural_alignment(type if is_aligned else type.element)
    index = b.resize(index.type.with_bits(pointer.type.bits), index)
    address = b.ptr_index(pointer, index, align if is_aligned else type.bytes, flags=["inbounds"])
    return address, Memory(type, align)


def _halves(call: Overload, type: Type) -> Type:
    if type.element.bits not in FLOAT_NAMES or type.element.bits == 16:
        raise call.mismatch(f"works on float and double, not {type}")
    return type.with_bits(16)


@family.of("ip", *(f"vload{lanes}" for lanes in LANES))
def load_vector(b: Builder, call: Overload, index: Value, pointer: Value) -> Value:
    return b.load(call.type, *_place(b, call, call.type, pointer, index))


@family.of("tip", *(f"vstore{lanes}" for lanes in LANES))
def store_vector(b: Builder, call: Overload, x: Value, index: Value, pointer: Value) -> None:
    b.store(x, *_place(b, call, x.type, pointer, index))


@family.of("ip", *(f"{name}_half{lanes}" for name in ("vload", "vloada") for lanes in LANES))
def load_halves(b: Builder, call: Overload, index: Value, pointer: Value) -> Value:
    halves = _halves(call, call.type)
    return b.unpack_half(call.type, b.load(halves, *_place(b, call, halves, pointer, index)))


@family.of(
    "fip",
    *(
        f"{name}_half{lanes}{mode}"
        for name in ("vstore", "vstorea")
        for lanes in LANES
        for mode in MODES
    ),
)
def store_halves(b: Builder, call: Overload, x: Value, index: Value, pointer: Value) -> None:
    halves, mode = b.pack_half(_halves(call, x.type), x), rounding_mode(call.function)
    if mode not in ("", "rte"):
        halves = redirect(b, halves, b.unpack_half(x.type, halves), x, mode)
    b.store(halves, *_place(b, call, halves.type, pointer, index))


@family.of("pi", "prefetch")
def prefetch(b: Builder, call: Overload, pointer: Value, count: Value) -> None:
    """It is only a hint."""


@family.of("p", *CASTS)
def checked_cast(b: Builder, call: Overload, pointer: Value) -> Value:
    """A pointer that is not generic is known to be in the space, or not to be."""
    if not call.type.is_pointer or call.type.space is Space.CONSTANT:
        raise call.mismatch(f"cannot give {call.type}")
    if pointer.type.space is Space.GENERIC and call.type is not pointer.type:
        return b.try_addrspace_cast(call.type, pointer)
    return pointer if call.type is pointer.type else b.constant(call.type, 0)


@family.of("p", "get_fence")
def fence_for(b: Builder, call: Overload, pointer: Value) -> Value:
    if pointer.type.space is not Space.GENERIC:
        is_local = pointer.type.space is Space.LOCAL
        return b.constant(call.type, LOCAL_FENCE if is_local else GLOBAL_FENCE)
    local = b.try_addrspace_cast(b.layout.pointer_to(Space.LOCAL), pointer)
    return b.select(b.icmp("ne", local, 0), LOCAL_FENCE, b.constant(call.type, GLOBAL_FENCE))
