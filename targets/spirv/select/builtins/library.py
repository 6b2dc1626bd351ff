"""Library math. OpenCL.std has each of these functions."""

from mir.ir import opcodes as op
from mir.ir.opcode import OPCODES
from mir.ir.shapes import Shape
from mir.ir.types import VOID, Space, Type, f16, f32, i16, i32
from mir.ir.values import Value
from targets.spirv.select.builder import SelectionBuilder, booleans, integers, selector
from targets.spirv.storage import storage_class

_SAME_NAME = """rsqrt cbrt powr hypot expm1 log1p asinh acosh atanh sinpi cospi tanpi asinpi acospi
    atanpi atan2pi erf erfc tgamma lgamma remainder logb nextafter length normalize"""
_NATIVE = "cos exp exp2 exp10 log log2 log10 powr rsqrt sin sqrt tan"
FUNCTIONS = {OPCODES[f"G_F{name.upper()}"]: name for name in _SAME_NAME.split()}
NATIVE = {OPCODES[f"G_F{name.upper()}"]: f"native_{name}" for name in _NATIVE.split()}


def _is_native(shape: Shape) -> bool:
    """clang's fast math sets other flags as well, and promises more than a native function."""
    return shape.flags == {"afn"} and shape.type.element is f32


def _private(b: SelectionBuilder, pointee: Type) -> Type:
    return b.layout.pointer_to(Space.PRIVATE).on(pointee)


def _temporary(b: SelectionBuilder, type: Type) -> Value:
    with b.at_entry():
        return b.OpVariable(_private(b, type), "Function")


@selector.rule(*NATIVE, when=_is_native, first=True)
def native_function(b: SelectionBuilder, *operands: Value) -> Value:
    """An approximation is allowed, so the device's fastest will do."""
    return b.opencl(NATIVE[b.shape.opcode], b.shape.type, *operands)


@selector.rule(*FUNCTIONS)
def opencl_function(b: SelectionBuilder, *operands: Value) -> Value:
    """The opcode is defined as this function."""
    return b.opencl(FUNCTIONS[b.shape.opcode], b.shape.type, *operands)


@selector.rule(op.G_FROOTN)
def root(b: SelectionBuilder, x: Value, degree: Value) -> Value:
    """The library takes a degree of 32 bits."""
    return b.opencl("rootn", x.type, x, b.convert(integers(x.type, 32), degree, signed=True))


@selector.rule(op.G_FILOGB)
def integer_exponent(b: SelectionBuilder, x: Value) -> Value:
    """The library gives 32 bits."""
    return b.convert(b.shape.type, b.opencl("ilogb", integers(x.type, 32), x), signed=True)


@selector.rule(op.G_FREMQUO)
def remainder_and_quotient(b: SelectionBuilder, x: Value, y: Value) -> list[Value]:
    """The library stores the quotient through a pointer, perhaps with more of its bits."""
    type = x.type.with_element(i32)
    quotient = _temporary(b, type)
    remainder = b.opencl("remquo", x.type, x, y, quotient)
    low = b.OpSRem(type, b.OpLoad(type, quotient), b.constant(type, 1 << op.QUOTIENT_BITS))
    return [remainder, b.convert(b.shape.results[1], low, signed=True)]


@selector.rule(op.G_FDOT)
def dot_product(b: SelectionBuilder, x: Value, y: Value) -> Value:
    """OpDot also leaves the order and the roundings open."""
    return b.OpDot(b.shape.type, x, y)


@selector.rule(op.G_UNPACK_HALF)
def unpack_through_memory(b: SelectionBuilder, bits: Value) -> Value:
    """Every device can load a half from memory, though not all can hold one in a register."""
    slot, type = _temporary(b, bits.type), bits.type.with_element(f32)
    b.OpStore(slot, bits)
    place = b.constant(b.size_type, 0), b.OpBitcast(_private(b, f16), slot)
    if type.is_vector:
        single = b.opencl("vload_halfn", type, *place, type.lanes)
    else:
        single = b.opencl("vload_half", type, *place)
    return single if type is b.shape.type else b.OpFConvert(b.shape.type, single)


@selector.rule(op.G_PACK_HALF)
def pack_through_memory(b: SelectionBuilder, x: Value) -> Value:
    """Every device can store a half, though not all can hold one in a register."""
    slot = _temporary(b, x.type.with_element(i16))
    place = b.constant(b.size_type, 0), b.OpBitcast(_private(b, f16), slot)
    b.opencl("vstore_halfn" if x.type.is_vector else "vstore_half", VOID, x, *place)
    type, is_nan = b.shape.type, b.OpIsNan(booleans(x.type), x)
    return b.OpSelect(type, is_nan, b.constant(type, op.HALF_NAN), b.OpLoad(type, slot))


@selector.rule(op.G_TRY_ADDRSPACE_CAST)
def explicit_cast(b: SelectionBuilder, pointer: Value) -> Value:
    """This cast gives null where the pointer is to another space. It keeps the pointee."""
    type = b.shape.type
    cast = b.OpGenericCastToPtrExplicit(type.on(pointer.type.bank), pointer, storage_class(type))
    return b.bitcast(type, cast)
