"""HLSL's intrinsics and resources, which clang spells both `llvm.spv.*` and `llvm.dx.*`."""

import functools
from collections.abc import Callable
from typing import Any

from mir.errors import Refusal
from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.opcode import Opcode
from mir.ir.opcodes.groups import BALLOT
from mir.ir.shapes import Memory
from mir.ir.types import FLOAT, VOID, Space, Type, s1, s8, s16, s32, s64, vector
from mir.ir.values import Value
from mir.text.builtins.call import Call, Translations
from mir.text.builtins.opencl import floats, vectors

ROW_BYTES = 16  # of a constant buffer
NAN_CLASSES, INFINITE_CLASSES = 0x3, 0x204
PIXEL_ONLY = ("discard", "ddx", "ddy", "fwidth", "load.input", "store.output")

OPCODE_OF: dict[str, Opcode] = {
    "rsqrt": op.G_FRSQRT,
    "saturate": op.G_FSATURATE,
    "frac": op.G_FFRACT,
    "imad": op.G_MAD,
    "umad": op.G_MAD,
    "dot2add": op.G_FDOT2_ADD,
    "firstbitlow": op.G_FIRST_BIT_LOW,
    "normalize": op.G_FNORMALIZE,
    "length": op.G_FLENGTH,
    "resource.nonuniformindex": op.G_NON_UNIFORM,
    "resource.getdimensions.x": op.G_RESOURCE_SIZE,
    "wave.is.first.lane": op.G_SUBGROUP_ELECT,
    "wave.readlane": op.G_SUBGROUP_SHUFFLE,
    "wave.getlaneindex": op.G_SUBGROUP_LOCAL_ID,
    "wave.get.lane.count": op.G_SUBGROUP_MAX_SIZE,
    "subgroup.local.invocation.id": op.G_SUBGROUP_LOCAL_ID,
    "subgroup.size": op.G_SUBGROUP_SIZE,
    "subgroup.max.size": op.G_SUBGROUP_MAX_SIZE,
    "subgroup.id": op.G_SUBGROUP_ID,
    "num.subgroups": op.G_NUM_SUBGROUPS,
}
# For integers, and for floats.
WAVE_COMBINERS = {
    "wave.reduce.sum": ("add", "fadd"),
    "wave.reduce.usum": ("add", "fadd"),
    "wave.reduce.min": ("smin", "fminnum"),
    "wave.reduce.max": ("smax", "fmaxnum"),
    "wave.reduce.umin": ("umin", "fminnum"),
    "wave.reduce.umax": ("umax", "fmaxnum"),
    "wave.all": ("and", "and"),
    "wave.any": ("or", "or"),
}
CLAMPS = {
    "uclamp": (op.G_UMAX, op.G_UMIN),
    "sclamp": (op.G_SMAX, op.G_SMIN),
    "nclamp": (op.G_FMAXNUM, op.G_FMINNUM),
}

translations = Translations()
translations |= {  # these mean what OpenCL's do
    "lerp": floats.blend,
    "step": floats.step,
    "smoothstep": floats.smooth_step,
}


def translate(b: Builder, call: Call, name: str) -> list[Value]:
    """`name` has no `spv.` or `dx.` in front, and no overloads behind."""
    if name in OPCODE_OF:
        return call.as_opcode(b, OPCODE_OF[name])
    if name in translations:
        return call.run(b, translations[name])
    if name.startswith(PIXEL_ONLY):
        raise Refusal(f"@{call.name} is for graphics stages", "gmir compiles compute shaders")
    return call.keep_name(b)


def _which(call: Call, names: Any) -> Any:
    """The one of several names that a call has."""
    return next(name for name in names if f".{name}." in f"{call.name}.")


def _is_float(call: Call) -> bool:
    """A fixture's registers do not say, but the name's overload does."""
    overload = call.name.rpartition(".")[2].lstrip("v0123456789")
    return call.parameters[0].type.bank == FLOAT or overload in ("f16", "f32", "f64")


def _spread(b: Builder, x: Value, like: Value) -> Value:
    return b.vector([x] * like.type.lanes)


# Resources


def _binding_rule(call: Call) -> str:
    return "implicit" if "implicit" in call.name else "explicit"


@translations.of("resource.handlefrombinding", "resource.handlefromimplicitbinding")
def bind(
    b: Builder, call: Call, first: Value, second: Value, slots: Value, slot: Value, *rest: Value
) -> Value:
    """An implicit binding has its place in the source first, and then its space.

    The name comes last. Before LLVM 22, a flag for a non-uniform slot came before it or instead.
    """
    rule = _binding_rule(call)
    if rest and rest[0].type is s1:
        slot, rest = b.non_uniform(slot) if call.immediate(rest[0]) else slot, rest[1:]
    name = rest[0] if rest else b.constant(b.layout.pointer(0), 0)
    space, binding = (second, first) if rule == "implicit" else (first, second)
    return b.resource(call.type, space, binding, slots, slot, name, rule)


@translations.of("resource.counterhandlefrombinding", "resource.counterhandlefromimplicitbinding")
def bind_counter(b: Builder, call: Call, owner: Value, first: Value, second: Value) -> Value:
    rule = _binding_rule(call)
    space, binding = (second, first) if rule == "implicit" else (first, second)
    return b.resource_counter(call.type, owner, space, binding, rule)


@translations.of("resource.updatecounter")
def count(b: Builder, call: Call, handle: Value, step: Value) -> Value:
    if step.signed not in (1, -1):
        raise Refusal("a counter changes by the constant 1 or -1")
    return b.resource_count(call.type, handle, step.signed)


@translations.of("resource.getpointer")
def point_into(b: Builder, call: Call, handle: Value, index: Value) -> Value:
    """In a Vulkan buffer that holds one struct, the index picks a member rather than a record."""
    match (handle.type.detail, *handle.type.members) if handle.type.is_handle else ():
        case "spirv.VulkanBuffer", Type() as block, *_ if block.kind == "struct" or block.is_handle:
            if block.is_handle or call.immediate(index) >= block.count:
                raise Refusal(f"@{call.name} cannot find this member of {block}")
            start = b.resource_pointer(call.type, handle, b.constant(s32, 0))
            return b.offset(start, b.layout.offset_of(block, call.immediate(index)))
    return b.resource_pointer(call.type, handle, index)


def _address(b: Builder, handle: Value, record: Value, offset: Value | None) -> Value:
    """A byte-address buffer has no offset, only a record of one byte."""
    pointer = b.resource_pointer(b.layout.pointer_to(Space.GLOBAL), handle, record)
    is_bytes = any(isinstance(x, Type) and x.plain in (s8, VOID) for x in handle.type.members[:1])
    return pointer if offset is None or is_bytes else b.ptr_add(pointer, offset)


def _element_access(type: Type) -> Memory:
    return Memory(type, type.element.bytes)


@translations.of("resource.load.typedbuffer", "resource.load.rawbuffer")
def load(
    b: Builder, call: Call, handle: Value, record: Value, offset: Value | None = None
) -> list[Value]:
    """DXIL's forms also give the status bit."""
    pointer = _address(b, handle, record, offset)
    value = b.load(call.type, pointer, _element_access(call.type))
    return [value, b.resource_mapped(s1, pointer)] if len(call.results) == 2 else [value]


@translations.of("resource.store.typedbuffer")
def store_texel(b: Builder, call: Call, handle: Value, record: Value, value: Value) -> None:
    b.store(value, _address(b, handle, record, None), _element_access(value.type))


@translations.of("resource.store.rawbuffer")
def store(
    b: Builder, call: Call, handle: Value, record: Value, offset: Value, value: Value
) -> None:
    b.store(value, _address(b, handle, record, offset), _element_access(value.type))


@translations.of(*(f"resource.load.cbufferrow.{lanes}" for lanes in (2, 4, 8)))
def load_row(b: Builder, call: Call, handle: Value, row: Value) -> list[Value]:
    type = vector(len(call.results), call.type)
    start = _address(b, handle, b.constant(s32, 0), b.mul(row, ROW_BYTES, flags=["nsw"]))
    return b.lanes(b.load(type, start, Memory(type, ROW_BYTES)))


# Waves: only the active lanes take part


@translations.of(*WAVE_COMBINERS)
def reduce_wave(b: Builder, call: Call, x: Value) -> Value:
    reduce = b.group_freduce if _is_float(call) else b.group_reduce
    return reduce(
        x, "active", WAVE_COMBINERS[_which(call, WAVE_COMBINERS)][_is_float(call)], "reduce", 0
    )


@translations.of("wave.ballot")
def ballot(b: Builder, call: Call, x: Value) -> list[Value]:
    """DXIL's form gives the four words in a struct."""
    words = b.subgroup_ballot(BALLOT, x)
    return b.lanes(words) if len(call.results) > 1 else [words]


@translations.of("wave.active.countbits")
def count_lanes(b: Builder, call: Call, x: Value) -> Value:
    return b.group_reduce(b.zext(call.type, x), "active", "add", "reduce", 0)


# Integers


@translations.of("all", "any")
def test_lanes(b: Builder, call: Call, x: Value) -> Value:
    if x.type.element is not s1:
        x = b.fcmp("une", x, 0.0) if _is_float(call) else b.icmp("ne", x, 0)
    return functools.reduce(b.and_ if _which(call, ("all", "any")) == "all" else b.or_, b.lanes(x))


@translations.of(*CLAMPS)
def clamp(b: Builder, call: Call, x: Value, low: Value, high: Value) -> Value:
    larger, smaller = CLAMPS[_which(call, CLAMPS)]
    result: Value = b.apply(smaller, b.apply(larger, x, low), high)
    return result


@translations.of("sdot", "udot")
def integer_dot(b: Builder, call: Call, x: Value, y: Value) -> Value:
    return functools.reduce(b.add, b.lanes(b.mul(x, y)))


@translations.of("dot4add", "dot4add.u8packed")  # ".i8packed" is taken for an overload
def dot_of_bytes(b: Builder, call: Call, total: Value, first: Value, second: Value) -> Value:
    dot = b.sdot4_add if ".i8packed" in call.name else b.udot4_add
    return dot(total, first, second)


@translations.of("firstbituhigh", "firstbitshigh")
def highest_bit(b: Builder, call: Call, x: Value) -> Value:
    """SPIR-V's form counts from the bottom, and DXIL's from the top. Both give -1 for none."""
    find = b.first_bit_signed if "shigh" in call.name else b.first_bit_high
    above, top = find(call.type, x), x.type.element.bits - 1
    if ".dx." in call.name:
        return above
    return b.select(b.icmp("slt", above, 0), above, b.sub(top, above))


@translations.of("sign")
def sign(b: Builder, call: Call, x: Value) -> Value:
    compare, above, below = (b.fcmp, "ogt", "olt") if _is_float(call) else (b.icmp, "sgt", "slt")
    return b.sub(*[b.zext(call.type, compare(predicate, x, 0)) for predicate in (above, below)])


# Floats


@translations.of("isnan", "isinf")
def classify(b: Builder, call: Call, x: Value) -> Value:
    return b.is_fpclass(x, NAN_CLASSES if ".isnan" in call.name else INFINITE_CLASSES)


@translations.of(*floats.SCALES)
def change_unit(b: Builder, call: Call, x: Value) -> Value:
    return b.fmul(x, floats.SCALES[_which(call, floats.SCALES)], flags=call.flags)


@translations.of("fdot", "dot2", "dot3", "dot4")
def dot(b: Builder, call: Call, x: Value, y: Value, *others: Value) -> Value:
    """DXIL's forms list the lanes of one vector, and then those of the other."""
    listed, half = [x, y, *others], 1 + len(others) // 2
    return vectors.dot_product(b, b.vector(listed[:half]), b.vector(listed[half:]))


@translations.of("cross")
def cross(b: Builder, call: Call, x: Value, y: Value) -> Value:
    if x.type.lanes != 3:
        raise Refusal(f"type mismatch: @{call.name} needs three lanes")
    product: Callable[..., Value] = vectors.cross
    return product(b, call, x, y)


@translations.of("distance")
def distance(b: Builder, call: Call, x: Value, y: Value) -> Value:
    return b.flength(call.type, b.fsub(x, y))


@translations.of("faceforward")
def face_forward(b: Builder, call: Call, normal: Value, ray: Value, reference: Value) -> Value:
    faces = b.fcmp("olt", vectors.dot_product(b, ray, reference), 0.0)
    return b.select(faces, normal, b.fneg(normal))


@translations.of("reflect")
def reflect(b: Builder, call: Call, ray: Value, normal: Value) -> Value:
    along = b.fmul(vectors.dot_product(b, ray, normal), 2.0)
    return b.fsub(ray, b.fmul(_spread(b, along, ray), normal))


@translations.of("refract")
def refract(b: Builder, call: Call, ray: Value, normal: Value, ratio: Value) -> Value:
    """Snell's law; total reflection gives zeros."""
    cosine = vectors.dot_product(b, ray, normal)
    square = b.fsub(1.0, b.fmul(b.fmul(ratio, ratio), b.fsub(1.0, b.fmul(cosine, cosine))))
    along = _spread(b, b.fadd(b.fmul(ratio, cosine), b.fsqrt(square)), ray)
    bent = b.fsub(b.fmul(_spread(b, ratio, ray), ray), b.fmul(along, normal))
    return b.select(b.fcmp("olt", square, 0.0), 0.0, bent)


@translations.of("asdouble")
def join_double(b: Builder, call: Call, low: Value, high: Value) -> Value:
    pairs = zip(b.lanes(low), b.lanes(high), strict=True)
    return b.vector([b.merge_values(s64, *pair) for pair in pairs])


@translations.of("splitdouble")
def split_double(b: Builder, call: Call, x: Value) -> list[Value]:
    pairs = [b.build(op.G_UNMERGE_VALUES, [s32, s32], [lane]) for lane in b.lanes(x)]
    return [b.vector(half) for half in zip(*pairs, strict=True)]


@translations.of("legacyf16tof32")
def widen_half(b: Builder, call: Call, x: Value) -> Value:
    return b.unpack_half(call.type, b.resize(x.type.with_element(s16), x))


@translations.of("unpackhalf2x16")
def widen_halves(b: Builder, call: Call, x: Value) -> Value:
    return b.unpack_half(call.type, b.bitcast(vector(2, s16), x))
