"""Combines that only SPIR-V wants. Most find the index in a byte offset, for an access chain."""

from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.shapes import NO_FLAGS
from mir.ir.types import s64
from mir.ir.values import Value
from mir.passes.combine.registry import combine
from mir.rewrite.matched import Matched
from mir.rewrite.patterns import any_of, integer, named, once, variables
from mir.rewrite.rewriter import Rule

COMBINES: list[Rule] = []
STRIDE_BITS = 30
HALF = 32  # of a 64-bit offset

pointer, offset, index, scale, x, c = variables("pointer offset index scale x c")


@combine(
    op.G_PTR_ADD(pointer, named(offset, any_of(op.G_MUL, op.G_SHL)(index, integer(scale)))),
    into=COMBINES,
)
def index_by_elements(
    b: Builder, pointer: Value, offset: Matched, index: Value, scale: Matched
) -> Value | None:
    """An access chain scales its index by itself.

    The index keeps its width: with a 32-bit one, Intel's CPU runtime runs saxpy 7 times as slowly.
    """
    stride = scale.value if offset.opcode is op.G_MUL else 1 << min(scale.value, STRIDE_BITS)
    never_wraps = "nsw" in offset.flags and stride < 1 << offset.bits - 1
    if pointer.type.is_vector or not 0 < stride < 1 << STRIDE_BITS:
        return None
    if not (never_wraps or index.type is s64):
        return None
    return b.ptr_index(pointer, index, stride, flags=b.shape.flags if never_wraps else NO_FLAGS)


@combine(op.G_PTR_ADD(pointer, op.G_ASHR(x, integer(c))), into=COMBINES)
def index_by_high_half(b: Builder, pointer: Value, x: Matched, c: Matched) -> Value | None:
    """LLVM extends and scales an `int` by two shifts. The index is the high half in between."""
    if (
        x.type is not s64
        or not HALF - STRIDE_BITS < c.value < HALF
        or x.known.trailing_zeros < HALF
    ):
        return None
    return b.ptr_index(pointer, b.ashr(x, HALF), 1 << HALF - c.value, flags=b.shape.flags)


@combine(
    op.G_PTR_ADD(pointer, once(op.G_AND(op.G_SHL(x, integer(scale)), integer(c)))), into=COMBINES
)
def index_by_masked_value(
    b: Builder, pointer: Value, x: Value, scale: Matched, c: Matched
) -> Value | None:
    """LLVM moves a mask from an index to its byte offset. This moves it back."""
    if x.type is not s64 or not 0 < scale.value < STRIDE_BITS or c.signed_value < 0:
        return None
    index = b.and_(x, c.value >> scale.value)
    return b.ptr_index(pointer, index, 1 << scale.value, flags=b.shape.flags)


@combine(op.G_SMULH(x, integer(c)), into=COMBINES)
def multiply_long_without_signs(b: Builder, x: Value, c: Matched) -> Value | None:
    """Read as unsigned, a negative factor is 2^64 too large, which adds the other to the high half.

    Division by a constant takes twice as long on Intel's CPU runtime with the signed product.
    """
    if c.bits != s64.bits:
        return None
    high = b.sub(b.umulh(x, c), b.and_(b.ashr(x, c.bits - 1), c))
    return b.sub(high, x) if c.signed_value < 0 else high
