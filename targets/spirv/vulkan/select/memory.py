"""Accesses to objects. Each is an access chain to one word, or an instruction on an image."""

from collections.abc import Sequence

from mir.errors import Refusal
from mir.ir import opcodes as op
from mir.ir.shapes import Shape
from mir.ir.types import Type, f32, i32, vector
from mir.ir.values import Value, symbol
from mir.passes.addressing import Object
from mir.passes.addressing.atomics import OPERATIONS
from mir.passes.addressing.objects import WORD
from targets.spirv.select.atomics import UPDATES, atomically, compare_and_exchange
from targets.spirv.select.builder import booleans
from targets.spirv.vulkan.objects import (
    BLOCK,
    ROW_WORDS,
    STORAGE_CLASSES,
    TEXEL_LANES,
    WIDE,
    image_type,
    pointer_to,
    texel_type,
)
from targets.spirv.vulkan.select.builder import ShaderBuilder, selector

INSTRUCTIONS = {name: UPDATES[opcode] for opcode, name in OPERATIONS.items()}
IN_BLOCKS = ("buffer", "uniform", "parameters")  # their array is a struct's one member
PLACE = 4  # operands: the object, the slot, the record and the word
STRONGEST = ("acq_rel", "seq_cst")


def _name(object: Value) -> str:
    assert object.constant
    return object.constant.symbol


def _marked(b: ShaderBuilder, value: Value) -> Value:
    """A driver assumes that all work-items pick the same resource, unless it is told."""
    if "divergent" in b.shape.attributes[0]:
        b.OpDecorate(value, "NonUniform")
    return value


def _chain(b: ShaderBuilder, pointee: Type, object: Value, slot: Value, *indices: Value) -> Value:
    kind, *traits = b.shape.attributes[0]
    indices = (slot, *indices) if "array" in traits else indices
    if not indices:
        return object
    return _marked(b, b.OpAccessChain(pointer_to(pointee, STORAGE_CLASSES[kind]), object, *indices))


def _divided(b: ShaderBuilder, word: Value, by: int) -> Value:
    if word.integer is not None:
        return b.constant(i32, word.integer // by)
    return b.OpShiftRightLogical(i32, word, b.constant(i32, by.bit_length() - 1))


def _remainder(b: ShaderBuilder, word: Value, by: int) -> Value:
    if word.integer is not None:
        return b.constant(i32, word.integer % by)
    return b.OpBitwiseAnd(i32, word, b.constant(i32, by - 1))


def word_pointer(b: ShaderBuilder, place: Sequence[Value], type: Type = i32) -> Value:
    (object, slot, record, word), kind = place, b.shape.attributes[0][0]
    if type is not i32 and kind != "buffer":
        raise Refusal("Vulkan has 64-bit atomics only on buffers", "use 32 bits, or a buffer")
    if kind == "texels":
        return _texel_pointer(b, object, slot, record)
    indices = [word]
    if kind == "uniform":
        indices = [_divided(b, word, ROW_WORDS), _remainder(b, word, ROW_WORDS)]
    elif type is not i32:
        object, indices = symbol(WIDE + _name(object)), [_divided(b, word, type.bytes // WORD)]
    return _chain(b, type, object, slot, *[b.constant(i32, 0)] * (kind in IN_BLOCKS), *indices)


def _access(b: ShaderBuilder) -> list[str]:
    return ["Volatile"] * b.shape.memory.volatile


def _is_atomic(shape: Shape) -> bool:
    """Nothing races on the other kinds of object."""
    return bool(shape.memory.ordering) and shape.attributes[0][0] in ("buffer", "local")


def _one_way(b: ShaderBuilder, ordering: str) -> list[str]:
    """A load can only acquire, and a store only release."""
    return [ordering if b.shape.memory.ordering in (ordering, *STRONGEST) else "monotonic"]


@selector.rule(op.G_OBJECT_LOAD, when=lambda shape: shape.attributes[0][0] == "parameters")
def load_push_constant(
    b: ShaderBuilder, block: Value, slot: Value, record: Value, word: Value
) -> Value:
    """All work-items must index push constants alike, so a variable index chooses among loads."""
    if word.integer is not None:
        return load_word(b, block, slot, record, word)
    chosen: Value = b.constant(i32, 0)
    for index in range(int(_name(block).rpartition(".")[2]) // WORD):  # the name ends in the size
        here = b.constant(i32, index)
        loaded = load_word(b, block, slot, record, here)
        chosen = b.OpSelect(i32, b.OpIEqual(booleans(i32), word, here), loaded, chosen)
    return chosen


@selector.rule(op.G_OBJECT_LOAD)
def load_word(b: ShaderBuilder, *place: Value) -> Value:
    """An object is an array of words."""
    if _is_atomic(b.shape):
        return atomically(b, "OpAtomicLoad", word_pointer(b, place), _one_way(b, "acquire"))
    return b.OpLoad(i32, word_pointer(b, place), *_access(b))


@selector.rule(op.G_OBJECT_STORE)
def store_word(b: ShaderBuilder, *operands: Value) -> None:
    """An object is an array of words."""
    *place, value = operands
    if b.shape.attributes[0][0] in ("uniform", "parameters"):
        raise Refusal("constant memory cannot be written")
    if _is_atomic(b.shape):
        atomically(b, "OpAtomicStore", word_pointer(b, place), _one_way(b, "release"), value)
    else:
        b.OpStore(word_pointer(b, place), value, *_access(b))


@selector.rule(op.G_OBJECT_ATOMIC, op.G_OBJECT_CMPXCHG)
def update_word(b: ShaderBuilder, *operands: Value) -> Value:
    """An atomic's values have exactly the type that is pointed to, which in a texel has a sign."""
    shape, pointer = b.shape, word_pointer(b, operands[:PLACE], b.shape.type)
    held = texel_type("signed", 1) if "signed" in shape.attributes[0] else shape.type
    values = [b.bitcast(held, each) for each in operands[PLACE:]]
    b.shape = shape._replace(results=(held,))
    if shape.opcode is op.G_OBJECT_CMPXCHG:
        return b.bitcast(shape.type, compare_and_exchange(b, pointer, *values))
    name = INSTRUCTIONS[shape.attributes[1]]
    return b.bitcast(shape.type, atomically(b, name, pointer, [shape.memory.ordering], *values))


@selector.rule(op.G_OBJECT_SIZE)
def size_of_object(b: ShaderBuilder, object: Value, slot: Value) -> Value:
    """An image counts its texels, and a buffer's array its words."""
    if b.shape.attributes[0][0] == "texels":
        return b.OpImageQuerySize(i32, _image(b, object, slot))
    words = b.OpArrayLength(i32, _chain(b, BLOCK, object, slot), 0)
    return b.OpIMul(i32, words, b.constant(i32, WORD))


def _texels(b: ShaderBuilder, object: Value) -> Object:
    return b.texel_buffers[_name(object)]


def _image(b: ShaderBuilder, object: Value, slot: Value) -> Value:
    type = image_type(_texels(b, object))
    return _marked(b, b.OpLoad(type, _chain(b, type, object, slot)))


def _texel_pointer(b: ShaderBuilder, object: Value, slot: Value, texel: Value) -> Value:
    texels = _texels(b, object)
    if texels.lanes != 1 or texels.bits != 32 or texels.element == "float":
        raise Refusal("Vulkan's atomics need a typed buffer of single 32-bit integers")
    image, type = _chain(b, image_type(texels), object, slot), texel_type(texels.element, 1)
    sample = b.constant(i32, 0)
    return _marked(b, b.OpImageTexelPointer(pointer_to(type, "Image"), image, texel, sample))


def _resized(b: ShaderBuilder, type: Type, lane: Value) -> Value:
    """Images hand over 32 bits a lane, whatever their format."""
    traits = b.shape.attributes[0]
    if "float" in traits and lane.type is not type:
        return b.OpFConvert(type, lane)
    return b.convert(type, lane, signed="signed" in traits)


@selector.rule(op.G_TEXEL_LOAD)
def load_texel(b: ShaderBuilder, object: Value, slot: Value, texel: Value) -> list[Value]:
    """A read always gives four lanes."""
    texels = _texels(b, object)
    name, lane = "OpImageRead" if texels.is_writable else "OpImageFetch", _lane_type(texels)
    read = b.instruction(name, texel_type(texels.element), _image(b, object, slot), texel)
    read = b.bitcast(vector(TEXEL_LANES, lane), read)
    lanes = enumerate(b.shape.results)
    return [_resized(b, type, b.OpCompositeExtract(lane, read, at)) for at, type in lanes]


@selector.rule(op.G_TEXEL_STORE)
def store_texel(b: ShaderBuilder, object: Value, slot: Value, texel: Value, *lanes: Value) -> None:
    """A write ignores the lanes that the format lacks."""
    texels = _texels(b, object)
    if not texels.is_writable:
        raise Refusal("this typed buffer is read-only")
    lane = _lane_type(texels)
    filled = [*(_resized(b, lane, x) for x in lanes), *[b.constant(lane, 0)] * TEXEL_LANES]
    whole = b.OpCompositeConstruct(vector(TEXEL_LANES, lane), *filled[:TEXEL_LANES])
    b.OpImageWrite(_image(b, object, slot), texel, b.bitcast(texel_type(texels.element), whole))


def _lane_type(texels: Object) -> Type:
    return f32 if texels.element == "float" else i32
