"""What is legal in SPIR-V, and what happens to the rest.

Whatever no step below settles goes to the shared rules: missing types are split, widened or
narrowed, and missing operations lowered.
"""

import functools

from mir.ir import opcodes as op
from mir.ir.shapes import Shape
from mir.ir.types import Space, s1, s32, s64
from mir.passes.legalize import Legality
from mir.passes.legalize.parts import TypeSupport
from mir.passes.select import Selector
from targets.spirv.select import selector
from targets.spirv.storage import SUPPORT

WORDS = (s32, s64)
INTEGER_UPDATES = (
    *(op.G_ATOMICRMW_XCHG, op.G_ATOMICRMW_ADD, op.G_ATOMICRMW_SUB, op.G_ATOMIC_CMPXCHG),
    *(op.G_ATOMICRMW_AND, op.G_ATOMICRMW_OR, op.G_ATOMICRMW_XOR),
    *(op.G_ATOMICRMW_MAX, op.G_ATOMICRMW_MIN, op.G_ATOMICRMW_UMAX, op.G_ATOMICRMW_UMIN),
)
GROUP_OPERATIONS = (
    op.G_GROUP_REDUCE,
    op.G_GROUP_BROADCAST,
    op.G_SUBGROUP_SHUFFLE,
    op.G_SUBGROUP_FIRST,
)
ONE_TYPE_ONLY = (
    *(op.G_CTLZ, op.G_CTTZ, op.G_CTLZ_ZERO_UNDEF, op.G_CTTZ_ZERO_UNDEF, op.G_CTPOP),
    *(op.G_ROTL, op.G_FCOPYSIGN),
)


def no_booleans(shape: Shape) -> bool:
    return all(type.element is not s1 for type in shape.types)


def is_selectable(selector: Selector, shape: Shape) -> bool:
    """A boolean has no bits in SPIR-V, so it only fits where the opcode itself asks for one."""
    letters = shape.opcode.letters(len(shape.results), len(shape.operands))
    pairs = zip(letters, shape.types, strict=True)
    fits = all(type.element is not s1 or letter in "Bb" for letter, type in pairs)
    return fits and bool(selector.rules_for(shape.opcode))


def is_native_access(shape: Shape) -> bool:
    """No access converts, and OpenCL's atomics are aligned words."""
    type, memory = shape.types[0], shape.memory
    if memory.ordering or shape.opcode in INTEGER_UPDATES:
        address = shape.operands[shape.opcode is op.G_STORE]
        is_word = (type in WORDS or type.is_pointer) and memory.align >= type.bytes
        return is_word and type is memory.type and address.space is not Space.PRIVATE
    return type is memory.type and type.element is not s1


def has_one_type(shape: Shape) -> bool:
    return len(set(shape.types)) == 1 and no_booleans(shape)


def indexes_vector(shape: Shape) -> bool:
    return shape.operands[0].is_vector and shape.operands[-1] is not s1


def joins_vectors(shape: Shape) -> bool:
    return shape.type.is_vector and shape.operands[0].is_vector


def compares_natively(shape: Shape) -> bool:
    return shape.operands[0].element is not s1 or shape.predicate in ("eq", "ne")


def shared_legality(support: TypeSupport, pointer_bits: int, selector: Selector) -> Legality:
    """What holds for kernels and shaders alike."""
    rules = Legality(support, pointer_bits, functools.partial(is_selectable, selector))
    rules.opcodes(op.CALL, *op.INTRINSICS, op.G_FREEZE, op.G_SELECT).legal()
    rules.opcodes(*GROUP_OPERATIONS).legal()
    rules.opcodes(op.G_AND, op.G_OR, op.G_XOR).legal()
    rules.opcodes(op.G_TRUNC, op.G_ZEXT, op.G_SEXT, op.G_ANYEXT, op.G_UITOFP, op.G_SITOFP).legal()
    rules.opcodes(op.G_ICMP).legal_if(compares_natively)
    rules.opcodes(op.G_BITCAST).legal_if(no_booleans)
    rules.opcodes(op.G_CONCAT_VECTORS, op.G_SHUFFLE_VECTOR).legal_if(joins_vectors)
    rules.opcodes(op.G_EXTRACT_VECTOR_ELT, op.G_INSERT_VECTOR_ELT).legal_if(indexes_vector)
    return rules


@functools.cache
def legality(pointer_bits: int) -> Legality:
    rules = shared_legality(SUPPORT, pointer_bits, selector)
    rules.opcodes(*ONE_TYPE_ONLY).legal_if(has_one_type)
    powers = rules.opcodes(op.G_FLDEXP, op.G_FPOWI, op.G_FROOTN).legal_for([s32], "I")
    powers.widen_scalar_to([s32], "I").narrow_scalar_to(s32, "I")
    rules.opcodes(op.G_LOAD, op.G_STORE, *INTEGER_UPDATES).legal_if(is_native_access)
    rules.opcodes(op.G_FDOT).legal_if(lambda shape: 2 <= shape.operands[0].lanes <= 4)
    rules.opcodes(op.G_MEMCPY).legal_for(WORDS, "i").widen_scalar_to(WORDS, "i")
    return rules
