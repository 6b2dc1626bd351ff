"""The type registry. Types are interned, so `is` compares them.

A register has a low-level type (`s32`, `p1`, `<4 x s16>`), which says nothing of integer or float.
With a bank it does: `s32.on(FLOAT)` is `f32`. Globals and signatures use those, and aggregates.
"""

import enum
import functools
from typing import Any, TypeAlias
from weakref import WeakValueDictionary

import attrs

from mir import limits
from mir.errors import Refusal


class Space(enum.Enum):
    """What an address space means, whatever number the triple gives it."""

    PRIVATE = "private"
    GLOBAL = "global"
    CONSTANT = "constant"
    LOCAL = "local"
    GENERIC = "generic"
    UNKNOWN = "unknown"


# A bank is a name, or for a pointer on a target with typed pointers, the type that it points to.
Bank: TypeAlias = "str | Type | None"
INT, FLOAT, BOOL = "int", "float", "bool"
FLOAT_NAMES = {16: "half", 32: "float", 64: "double"}


@attrs.define(eq=False, repr=False)
class Type:
    kind: str  # scalar, pointer, vector, array, struct, handle, label, symbol or void
    bits: int = 0  # of the whole value; aggregates leave their size to the layout
    count: int = 0  # lanes of a vector, elements of an array
    members: tuple[Any, ...] = ()  # the element, the fields, or a handle's parameters
    detail: Any = None  # a pointer's number and space, a handle's name, a struct's packing
    bank: Bank = None

    is_scalar: bool = attrs.field(init=False)
    is_pointer: bool = attrs.field(init=False)
    is_vector: bool = attrs.field(init=False)
    is_handle: bool = attrs.field(init=False)
    is_aggregate: bool = attrs.field(init=False)
    lanes: int = attrs.field(init=False)  # 1 for all but vectors
    element: "Type" = attrs.field(init=False)  # of a vector or an array; else the type itself
    plain: "Type" = attrs.field(init=False)  # the same type without a bank

    def __attrs_post_init__(self) -> None:
        self.is_scalar, self.is_pointer = self.kind == "scalar", self.kind == "pointer"
        self.is_vector, self.is_handle = self.kind == "vector", self.kind == "handle"
        self.is_aggregate = self.kind in ("array", "struct")
        self.lanes = self.count if self.is_vector else 1
        self.element = self.members[0] if self.kind in ("vector", "array") else self
        self.plain = self if self.bank is None else self.on(None)

    @property
    def address_space(self) -> int:
        return self.element.detail[0]  # type: ignore[no-any-return]

    @property
    def space(self) -> Space:
        return self.element.detail[1]  # type: ignore[no-any-return]

    @property
    def bytes(self) -> int:
        """How many bytes a store of this type writes."""
        return (self.bits + 7) // 8

    def on(self, bank: Bank) -> "Type":
        """The same scalar, pointer or vector on another bank."""
        if bank is self.bank or not (self.is_scalar or self.is_pointer or self.is_vector):
            return self
        members = (self.element.on(bank),) if self.is_vector else ()
        return _intern(self.kind, self.bits, self.count, members, self.detail, bank)

    def with_element(self, element: "Type") -> "Type":
        """As many lanes as this type has, of another element."""
        return vector(self.lanes, element)

    def with_bits(self, bits: int) -> "Type":
        """As many lanes as this type has, of a scalar of another width."""
        return vector(self.lanes, scalar(bits))

    def __repr__(self) -> str:
        """MIR's spelling of a type without a bank, and LLVM IR's of one with a bank."""
        match self.kind:
            case "scalar" if self.bank == FLOAT:
                return FLOAT_NAMES.get(self.bits, f"f{self.bits}")
            case "scalar":
                return f"{'s' if self.bank is None else 'i'}{self.bits}"
            case "pointer":
                return f"p{self.address_space}"
            case "vector":
                return f"<{self.count} x {self.element}>"
            case "array":
                return f"[{self.count} x {self.element}]"
            case "struct":
                fields = f"{{ {', '.join(map(str, self.members))} }}"
                return f"<{fields}>" if self.detail else fields
            case "handle":
                return "target(" + ", ".join([f'"{self.detail}"', *map(str, self.members)]) + ")"
        return self.kind


_registry: WeakValueDictionary[tuple[Any, ...], Type] = WeakValueDictionary()


@functools.lru_cache(maxsize=4096)
def _intern(*fields: Any) -> Type:
    return _registry.get(fields) or _registry.setdefault(fields, Type(*fields))


def scalar(bits: int) -> Type:
    if not 0 < bits <= limits.SCALAR_BITS:
        raise Refusal(f"a scalar has 1 to {limits.SCALAR_BITS} bits, not {bits}")
    return _intern("scalar", bits, 0, (), None, None)


def pointer(address_space: int, space: Space, bits: int) -> Type:
    """Prefer `Layout.pointer`, which knows the space and the width."""
    return _intern("pointer", bits, 0, (), (address_space, space), None)


def vector(lanes: int, element: Type) -> Type:
    """As in GlobalISel, a vector of one lane is its element."""
    if lanes == 1:
        return element
    if not 0 < lanes <= limits.LANES:
        raise Refusal(f"a vector has 1 to {limits.LANES} lanes, not {lanes}")
    if not (element.is_scalar or element.is_pointer):
        raise Refusal(f"a vector holds scalars or pointers, not {element}")
    return _intern("vector", lanes * element.bits, lanes, (element,), None, element.bank)


def array(count: int, element: Type) -> Type:
    return _intern("array", 0, count, (element,), None, None)


def struct(*fields: Type, packed: bool = False) -> Type:
    return _intern("struct", 0, len(fields), fields, packed, None)


def handle(name: str, *parameters: Type | int) -> Type:
    """An opaque value, such as an image or a sampler: LLVM's `target("name", ...)`."""
    return _intern("handle", 0, 0, parameters, name, None)


s1, s8, s16, s32, s64, s128 = map(scalar, (1, 8, 16, 32, 64, 128))
i1, i8, i16, i32, i64 = (each.on(INT) for each in (s1, s8, s16, s32, s64))
f16, f32, f64 = (each.on(FLOAT) for each in (s16, s32, s64))
LABEL, SYMBOL, VOID = Type("label"), Type("symbol"), Type("void")
UNKNOWN = Type("unknown")  # of a register in a fixture, until its definition is read
