"""What is legal in a shader, and the few lowerings that only Vulkan needs.

Each width but 32 is an optional device feature. So bytes are always held in words, and 16-bit
values too, unless the module computes with halves. A 64-bit index is a pair of words.
"""

import functools
from typing import TYPE_CHECKING

from mir.ir import opcodes as op
from mir.ir.module import Module
from mir.ir.opcode import LETTER_BANKS
from mir.ir.shapes import Shape
from mir.ir.types import FLOAT, Type, s1, s16, s32, s64, vector
from mir.ir.values import Value
from mir.passes.legalize import Legality
from mir.passes.legalize.legality import gives_lanes
from mir.passes.legalize.parts import TypeSupport
from mir.passes.legalize.registry import Condition, letters_of
from targets.spirv.legality import has_one_type, shared_legality
from targets.spirv.vulkan.select import selector
from targets.spirv.vulkan.select.arithmetic import APPROXIMATIONS

if TYPE_CHECKING:
    from mir.passes.legalize.builder import LegalizingBuilder as Builder

LANES = (2, 3, 4)
DIMENSIONS = 3
TEXEL_ACCESSES = (op.G_TEXEL_LOAD, op.G_TEXEL_STORE)
BIT_COUNTS = (op.G_CTPOP, op.G_CTLZ, op.G_CTLZ_ZERO_UNDEF, op.G_CTTZ_ZERO_UNDEF)
MAY_ROUND_TWICE = frozenset(("contract", "afn", "reassoc"))
INDEX_ARITHMETIC = frozenset((
    *(op.COPY, op.G_FREEZE, op.G_PHI, op.G_SELECT, op.G_ICMP, op.G_ADD, op.G_SUB, op.G_MUL),
    *(op.G_SEXT, op.G_ZEXT, op.G_ANYEXT, op.G_TRUNC, op.G_SHL, op.G_LSHR, op.G_ASHR),
    *(op.G_AND, op.G_OR, op.G_XOR, op.G_SMIN, op.G_SMAX, op.G_UMIN, op.G_UMAX),
    *(op.G_GLOBAL_ID, op.G_LOCAL_ID, op.G_GROUP_ID, op.G_GLOBAL_OFFSET, *op.SIZE_QUERIES),
    *(op.G_GLOBAL_INDEX, op.G_LOCAL_INDEX),
))  # fmt: skip


def subtract_whole_multiples(b: "Builder", x: Value, y: Value) -> Value:
    """Vulkan leaves OpSRem undefined for negative operands, but not OpSDiv."""
    x, y = b.freeze(x), b.freeze(y)
    return b.sub(x, b.mul(b.sdiv(x, y), y))


def join_by_bitcast(b: "Builder", low: Value, high: Value) -> Value:
    """Unlike shifts, a bitcast needs no 64-bit integers when the value is a double."""
    return b.bitcast(s64, b.vector([low, high]))


def split_by_bitcast(b: "Builder", x: Value) -> list[Value]:
    """Unlike shifts, a bitcast needs no 64-bit integers when the value is a double."""
    return b.lanes(b.bitcast(vector(2, s32), x))


def copy_sign_in_high_word(b: "Builder", x: Value, y: Value) -> Value:
    """A double's sign is the top bit of its high word."""
    (low, high), (_, sign) = split_by_bitcast(b, x), split_by_bitcast(b, y)
    return join_by_bitcast(b, low, b.fcopysign(high, sign))


def clear_sign_in_high_word(b: "Builder", x: Value) -> Value:
    """A double's sign is the top bit of its high word."""
    low, high = split_by_bitcast(b, x)
    return join_by_bitcast(b, low, b.fabs(high))


def no_global_offset(b: "Builder", dimension: Value) -> Value:
    """A dispatch starts at zero."""
    return b.constant(b.shape.type, 0)


def groups_times_their_size(b: "Builder", dimension: Value) -> Value:
    """All work-groups of a dispatch are full."""
    return b.mul(b.num_groups(b.shape.type, dimension), b.local_size(b.shape.type, dimension))


def same_as_in_full_group(b: "Builder", *dimension: Value) -> list[Value]:
    """All work-groups of a dispatch are full."""
    return b.build(op.G_LOCAL_SIZE if dimension else op.G_NUM_SUBGROUPS, b.shape.results, dimension)


def what_is_left_of_the_group(b: "Builder") -> Value:
    """Only the last sub-group of a work-group can be short."""
    full = b.subgroup_max_size(s32)
    total = functools.reduce(b.mul, [b.local_size(s32, axis) for axis in range(DIMENSIONS)])
    return b.resize(b.shape.type, b.umin(full, b.sub(total, b.mul(b.subgroup_id(s32), full))))


def is_approximated(shape: Shape) -> bool:
    """GLSL's functions are far less exact than OpenCL's, and undefined outside their domains."""
    return "afn" in shape.flags and shape.type.element in (s16, s32)


def may_round_twice(shape: Shape) -> bool:
    """GLSL's Fma need not be fused."""
    return not MAY_ROUND_TWICE.isdisjoint(shape.flags)


def may_keep_minus_zero(shape: Shape) -> bool:
    """Mesa drops an FAbs whose operand is not below zero, and -0 is not."""
    return "nsz" in shape.flags


def rounds_once(shape: Shape) -> bool:
    """Drivers take a double to a half by way of a float."""
    return (shape.type.element, shape.operands[0].element) != (s16, s64)


def has_types(*types: Type) -> Condition:
    return lambda shape: shape.types == types


def on_words(shape: Shape) -> bool:
    return has_one_type(shape) and shape.type.element is s32


@functools.cache
def legality(has_halves: bool, has_longs: bool = True) -> Legality:
    support = TypeSupport((1, 32, *[16] * has_halves, *[64] * has_longs), LANES)
    rules = shared_legality(support, 0, selector)
    rules.opcodes(op.G_SREM).custom_if(
        lambda shape: support.has(shape.type) and shape.type.element is not s1,
        subtract_whole_multiples,
    )
    rules.opcodes(op.G_UMULH, op.G_SMULH).legal_if(on_words)
    rules.opcodes(op.G_BITREVERSE).legal_if(on_words).widen_scalar_to([s32]).narrow_scalar_to(s32)
    counts = rules.opcodes(*BIT_COUNTS).legal_if(on_words)
    counts.widen_scalar_to([s32], "J").narrow_scalar_to(s32, "J")

    unmerges = rules.opcodes(op.G_UNMERGE_VALUES).legal_if(gives_lanes)
    if has_longs:
        rules.opcodes(op.G_MERGE_VALUES).custom_if(has_types(s64, s32, s32), join_by_bitcast)
        unmerges.custom_if(has_types(s32, s32, s64), split_by_bitcast)
    signs = rules.opcodes(op.G_FCOPYSIGN).custom_if(
        has_types(s64, s64, s64), copy_sign_in_high_word
    )
    signs.scalarize()
    magnitudes = rules.opcodes(op.G_FABS).legal_if(may_keep_minus_zero)
    magnitudes.custom_if(has_types(s64, s64), clear_sign_in_high_word).scalarize()

    rules.opcodes(op.G_FREM)  # never legal: OpFRem is as rough as x - y * trunc(x / y)
    rules.opcodes(op.G_FMA).legal_if(may_round_twice)
    rules.opcodes(op.G_FPTRUNC).legal_if(rounds_once)
    rules.opcodes(*APPROXIMATIONS).legal_if(is_approximated)

    rules.opcodes(op.G_GLOBAL_OFFSET).custom(no_global_offset)
    rules.opcodes(op.G_GLOBAL_SIZE).custom(groups_times_their_size)
    rules.opcodes(op.G_ENQUEUED_LOCAL_SIZE, op.G_ENQUEUED_NUM_SUBGROUPS).custom(
        same_as_in_full_group
    )
    rules.opcodes(op.G_GLOBAL_INDEX).lower()
    rules.opcodes(op.G_SUBGROUP_SIZE).custom(what_is_left_of_the_group)
    return rules


def float_widths(shape: Shape) -> set[int]:
    pairs = zip(letters_of(shape), shape.types, strict=True)
    return {type.element.bits for letter, type in pairs if LETTER_BANKS.get(letter) == FLOAT}


def computes_with_halves(shape: Shape) -> bool:
    """Halves that are only stored and converted need nothing of the device."""
    if shape.opcode in TEXEL_ACCESSES:
        return s16 in shape.types
    return shape.opcode not in (op.G_FPEXT, op.G_FPTRUNC) and 16 in float_widths(shape)


def needs_longs(shape: Shape) -> bool:
    """`size_t` and widened loop counters are not the source's wish, and are cheap in two words."""
    is_wide = any(type.element.bits > 32 for type in shape.types)
    return is_wide and shape.opcode not in INDEX_ARITHMETIC


def legalize(module: Module) -> None:
    shapes = module.code.used_shapes()
    legality(any(map(computes_with_halves, shapes)), any(map(needs_longs, shapes))).run(module)
