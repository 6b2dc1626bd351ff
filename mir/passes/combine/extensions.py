"""Chains of extensions and truncations."""

from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.values import Value
from mir.passes.combine.registry import combine
from mir.rewrite.matched import Matched
from mir.rewrite.patterns import any_constant, any_of, constant, named, once, variables

x, y, c, inner = variables("x y c inner")

extended = any_of(op.G_ZEXT, op.G_SEXT, op.G_ANYEXT)
low_bits_first = any_of(op.G_ADD, op.G_SUB, op.G_MUL, op.G_AND, op.G_OR, op.G_XOR)


@combine(op.G_ANYEXT(any_constant(c)))
def extend_constant_with_zeros(b: Builder, c: Value) -> Value:
    """The new bits may be anything."""
    return b.zext(b.shape.type, c)


@combine(
    extended(named(inner, op.G_ZEXT(x))),
    any_of(op.G_SEXT, op.G_ANYEXT)(named(inner, op.G_SEXT(x))),
    op.G_ANYEXT(named(inner, op.G_ANYEXT(x))),
)
def extend_once(b: Builder, x: Value, inner: Matched) -> list[Value]:
    """The second extension only continues the first."""
    return b.build(inner.opcode, [b.shape.type], [x], flags=inner.flags)


@combine(op.G_TRUNC(named(inner, op.G_TRUNC(x))))
def truncate_once(b: Builder, x: Value, inner: Matched) -> Value:
    """The low bits of the low bits are the low bits."""
    return b.trunc(b.shape.type, x, flags=b.shape.flags & inner.flags)


@combine(op.G_TRUNC(named(inner, extended(x))))
def truncate_extension(b: Builder, x: Value, inner: Matched) -> Value:
    """Bits that are cut off need not be added."""
    return b.resize(b.shape.type, x, inner.opcode)


@combine(extended(named(inner, op.G_TRUNC(x))))
def extend_truncation(b: Builder, x: Matched, inner: Matched) -> Value | None:
    """The extension puts back the very bits that were cut off, or ones that may be anything."""
    lost, opcode = x.bits - inner.bits, b.shape.opcode
    if opcode is op.G_ZEXT and "nuw" not in inner.flags and x.known.leading_zeros < lost:
        return None
    if opcode is op.G_SEXT and "nsw" not in inner.flags and x.known.sign_bits <= lost:
        return None
    return b.resize(b.shape.type, x, opcode)


@combine(op.G_ZEXT(once(named(inner, op.G_TRUNC(x)))))
def mask_instead_of_truncating(b: Builder, x: Value, inner: Matched) -> Value | None:
    """Truncating and extending back with zeros clears the high bits."""
    return b.and_(x, (1 << inner.bits) - 1) if x.type is b.shape.type else None


@combine(op.G_SEXT_INREG(x))
def drop_sign_extension(b: Builder, x: Matched) -> Value | None:
    """The high bits are known to be copies of the sign already."""
    return x if x.known.sign_bits > x.bits - b.shape.attributes[0] else None


@combine(
    op.G_TRUNC(once(named(inner, low_bits_first(extended(x), extended(y))))),
    op.G_TRUNC(once(named(inner, low_bits_first(extended(x), constant(y))))),
)
def compute_narrow(b: Builder, x: Matched, y: Matched, inner: Matched) -> list[Value] | None:
    """The low bits of the result depend only on the low bits of the operands."""
    type = b.shape.type
    if x.type is not type or x.bits == 1 or y.type not in (type, inner.type):
        return None
    return b.build(inner.opcode, [type], [x, b.resize(type, y)])
