"""How globals are laid out. SPIR-V's types have OpenCL C's layout, which the input's may not share.

A type that is laid out alike is kept. Any other becomes an array of integers with the same bytes.
"""

import functools
import struct

from mir.analysis.references import addresses
from mir.errors import Refusal
from mir.ir import types
from mir.ir.image import Image
from mir.ir.layout import Layout, layout_of, natural_alignment
from mir.ir.module import Global
from mir.ir.types import INT, Space, Type, i8, i32
from mir.ir.values import Data
from mir.passes.legalize.parts import TypeSupport

SUPPORT = TypeSupport(widths=(1, 8, 16, 32, 64), lanes=(2, 3, 4, 8, 16))
MOST_MEMBERS = 16383  # of a struct; constant arrays are cut into rows of ROW so as to fit as well
ROW = 4096
LARGEST_INITIALIZER = 1 << 28
UNIT_FORMATS = {1: "B", 4: "I", 8: "Q"}
STORAGE_CLASSES = {
    Space.PRIVATE: "Function",
    Space.GLOBAL: "CrossWorkgroup",
    Space.CONSTANT: "UniformConstant",
    Space.LOCAL: "Workgroup",
    Space.GENERIC: "Generic",
}


def storage_class(pointer: Type) -> str:
    if pointer.space not in STORAGE_CLASSES:
        advice = "if the input follows another target's numbers, name it with --input-triple"
        raise Refusal(f"address space {pointer.address_space} has no meaning in SPIR-V", advice)
    return STORAGE_CLASSES[pointer.space]


def size_of(type: Type, pointer_bits: int) -> int:
    """Of a scalar, vector, pointer or handle, as an element of an array."""
    return pointer_bits // 8 if type.is_pointer or type.is_handle else natural_alignment(type)


@functools.lru_cache(maxsize=1024)
def _is_native(type: Type, layout: Layout, pointer_bits: int, has_values: bool) -> bool:
    own = layout_of(f"spirv{pointer_bits}")
    if not type.is_aggregate:
        is_stored = SUPPORT.has(type) and type.element.bits != 1
        return is_stored and layout.size_of(type) == size_of(type, pointer_bits)
    if not type.count or (type.count > MOST_MEMBERS and (has_values or type.kind == "struct")):
        return False
    if not all(_is_native(member, layout, pointer_bits, has_values) for member in type.members):
        return False
    offsets = range(type.count if type.kind == "struct" else 0)
    same = all(layout.offset_of(type, index) == own.offset_of(type, index) for index in offsets)
    return same and layout.size_of(type) == own.size_of(type)


def storage_type(
    type: Type,
    layout: Layout,
    pointer_bits: int,
    has_values: bool = False,
    unit: Type | None = None,
) -> Type:
    if _is_native(type, layout, pointer_bits, has_values):
        return type
    size = max(layout.size_of(type), 1)
    unit = unit or (i8 if size % 4 or layout.align_of(type) < 4 else i32)
    count = -(-size // unit.bytes)
    if has_values and count > MOST_MEMBERS:
        return types.array(-(-count // ROW), types.array(ROW, unit))
    return types.array(count, unit)


def _has_values(variable: Global) -> bool:
    return isinstance(variable.initializer, tuple | bytes) or (
        bool(variable.initializer) and isinstance(variable.initializer, int)
    )


def variable_type(variable: Global, layout: Layout, pointer_bits: int) -> Type:
    """Only an integer as wide as a pointer can stand for an address."""
    unit = size_type(pointer_bits) if any(addresses(variable.initializer)) else None
    return storage_type(variable.type, layout, pointer_bits, _has_values(variable), unit)


def stored_data(variable: Global, stored: Type, layout: Layout) -> Data | None:
    """The initializer, as a value of the type that `variable_type` gave."""
    if stored is variable.type or not _has_values(variable):
        return variable.initializer
    if layout.size_of(stored) > LARGEST_INITIALIZER:
        raise Refusal(f"an initializer like this has at most {LARGEST_INITIALIZER} bytes")
    image, unit = Image(layout, layout.size_of(stored)), stored.element.element
    image.write(0, variable.type, variable.initializer)
    count = len(image.data) // unit.bytes
    units: list[Data] = list(struct.unpack(f"<{count}{UNIT_FORMATS[unit.bytes]}", image.data))
    for offset, type, address in image.addresses:
        if offset % unit.bytes or type.bits != unit.bits:
            raise Refusal(f"an address here must be aligned, and have {unit.bits} bits")
        units[offset // unit.bytes] = address
    if stored.element is unit:
        return tuple(units)
    return tuple(tuple(units[start : start + ROW]) for start in range(0, count, ROW))


def size_type(pointer_bits: int) -> Type:
    return types.scalar(pointer_bits).on(INT)
