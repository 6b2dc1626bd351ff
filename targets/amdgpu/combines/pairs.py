"""A 64-bit integer is a pair of registers. Often one of them is known, or is not needed."""

from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.types import s32, s64
from mir.ir.values import Value
from mir.passes.combine.registry import combine
from mir.rewrite.matched import Matched
from mir.rewrite.patterns import any_of, integer, named, variables, zero
from targets.amdgpu.combines.registry import COMBINES, LEGAL_COMBINES
from targets.amdgpu.lowerings.integers import halves

x, y, c, low, high, inner = variables("x y c low high inner")
shift = any_of(op.G_SHL, op.G_LSHR, op.G_ASHR)


@combine(op.G_MUL(op.G_SEXT(x), op.G_SEXT(y)), op.G_MUL(op.G_SEXT(x), integer(y)), into=COMBINES)
def multiply_signed_words(b: Builder, x: Matched, y: Matched) -> Value | None:
    """The product of two words has a low and a high word, and each is one instruction."""
    if b.shape.type is not s64 or x.type is not s32:
        return None
    if y.type is s64 and y.definition is None and y.constant is not None:
        if y.signed_value >> 31 not in (0, -1) or y.value.bit_count() < 2:
            return None
        factor: Value = b.constant(s32, y.value)
    elif y.type is s32:
        factor = y
    else:
        return None
    return b.merge_values(s64, b.mul(x, factor), b.smulh(x, factor))


@combine(shift(x, integer(c)), into=LEGAL_COMBINES)
def shift_across_words(b: Builder, x: Value, c: Matched) -> Value | None:
    """A shift by 32 or more moves one word into the other."""
    if x.type is not s64 or not 32 <= c.value < 64:
        return None
    (low, high), opcode, nothing = halves(b, x), b.shape.opcode, b.constant(s32, 0)
    if opcode is op.G_SHL:
        return b.merge_values(s64, nothing, b.shl(low, c.value - 32))
    fill = b.ashr(high, 31) if opcode is op.G_ASHR else nothing
    return b.merge_values(s64, b.apply(opcode, high, c.value - 32), fill)


@combine(op.G_SHL(op.G_MERGE_VALUES(low, zero), integer(c)), into=LEGAL_COMBINES)
def shift_low_word_up(b: Builder, low: Value, c: Matched) -> Value | None:
    """The high word gets only what leaves the low one, which is often known to be nothing."""
    if b.shape.type is not s64 or low.type is not s32 or not 0 < c.value < 32:
        return None
    return b.merge_values(s64, b.shl(low, c.value), b.lshr(low, 32 - c.value))


@combine(
    any_of(op.G_LSHR, op.G_ASHR)(op.G_MERGE_VALUES(zero, high), integer(c)), into=LEGAL_COMBINES
)
def shift_high_word_down(b: Builder, high: Value, c: Matched) -> Value | None:
    """The low word gets only what leaves the high one."""
    if b.shape.type is not s64 or high.type is not s32 or not 0 < c.value < 32:
        return None
    return b.merge_values(s64, b.shl(high, 32 - c.value), b.apply(b.shape.opcode, high, c.value))


@combine(op.G_LSHR(op.G_MERGE_VALUES(low, zero), integer(c)), into=LEGAL_COMBINES)
def shift_low_word_down(b: Builder, low: Value, c: Matched) -> Value | None:
    """The high word stays zero."""
    if b.shape.type is not s64 or low.type is not s32 or c.value >= 32:
        return None
    return b.merge_values(s64, b.lshr(low, c.value), b.constant(s32, 0))


@combine(
    any_of(op.G_ADD, op.G_SUB)(x, op.G_MERGE_VALUES(zero, high)),
    into=LEGAL_COMBINES,
)
def add_to_high_word(b: Builder, x: Value, high: Value) -> Value | None:
    """Nothing is added to the low word, so nothing is carried."""
    if x.type is not s64 or high.type is not s32:
        return None
    low, top = halves(b, x)
    return b.merge_values(s64, low, b.apply(b.shape.opcode, top, high))


@combine(any_of(op.G_ADD, op.G_SUB)(op.G_MERGE_VALUES(zero, high), integer(c)), into=LEGAL_COMBINES)
def add_constant_to_high_word(b: Builder, high: Value, c: Matched) -> Value | None:
    """Nothing is carried out of a low word of zero."""
    if c.type is not s64 or high.type is not s32:
        return None
    addend = c.value if b.shape.opcode is op.G_ADD else -c.value
    return b.merge_values(s64, b.constant(s32, addend), b.add(high, addend >> 32))


@combine(op.G_ICMP(op.G_MERGE_VALUES(low, zero), integer(c)), into=LEGAL_COMBINES)
def compare_low_words(b: Builder, low: Value, c: Matched) -> Value | None:
    """Both numbers fit a word, as unsigned numbers."""
    predicate = b.shape.predicate
    if c.type is not s64 or low.type is not s32 or c.value >> 32:
        return None
    return b.icmp("u" + predicate[1:] if predicate[0] == "s" else predicate, low, c.value)


@combine(op.G_UNMERGE_VALUES(named(inner, shift(x, integer(c)))), into=LEGAL_COMBINES)
def shift_each_word(b: Builder, x: Value, c: Matched, inner: Matched) -> list[Value] | None:
    """One word takes bits from the other. Apart, each dies if it is unused."""
    if inner.type is not s64 or b.shape.type is not s32 or not 0 < c.value < 32:
        return None
    low, high = halves(b, x)
    if inner.opcode is op.G_SHL:
        return [b.shl(low, c.value), b.fshr(high, low, 32 - c.value)]
    return [b.fshr(high, low, c.value), b.apply(inner.opcode, high, c.value)]
