"""Shifts and rotations, alone and in pairs."""

from collections.abc import Iterable

from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.opcode import Opcode
from mir.ir.types import Space
from mir.ir.values import Value
from mir.passes.combine.registry import combine
from mir.rewrite.matched import Matched
from mir.rewrite.patterns import (
    all_ones,
    any_of,
    anything,
    integer,
    named,
    non_negative,
    once,
    past_width,
    undefined,
    variables,
    zero,
)

x, y, c, d, inner = variables("x y c d inner")

SHIFTS = (op.G_SHL, op.G_LSHR, op.G_ASHR)
ROTATIONS = {op.G_FSHL: op.G_ROTL, op.G_FSHR: op.G_ROTR}


@combine(
    any_of(*SHIFTS, op.G_ROTL, op.G_ROTR, op.G_USHLSAT, op.G_SSHLSAT)(x, zero),
    op.G_FSHL(x, anything, zero),
    op.G_FSHR(anything, x, zero),
)
def shift_by_nothing(b: Builder, x: Value) -> Value:
    """No bit moves."""
    return x


@combine(any_of(*SHIFTS, op.G_ROTL, op.G_ROTR)(zero), op.G_ASHR(all_ones))
def shift_equal_bits(b: Builder, operands: list[Value]) -> Value:
    """The bits that come in are like those that go out."""
    return operands[0]


@combine(any_of(*SHIFTS)(x, past_width(c)), any_of(*SHIFTS)(x, named(c, undefined)))
def shift_too_far(b: Builder, x: Matched, c: Matched) -> Value | None:
    """A shift by the width or more is poison, and an undefined amount may be that much."""
    greatest = (1 << c.bits) - 1 if c.integer is None else c.value
    return b.poison(x.type) if greatest >= x.bits else None


@combine(
    op.G_SHL(once(named(inner, op.G_SHL(x, integer(c)))), integer(d)),
    *[each(named(inner, each(x, integer(c))), integer(d)) for each in (op.G_LSHR, op.G_ASHR)],
)
def merge_shifts(b: Builder, x: Matched, c: Matched, d: Matched, inner: Matched) -> Value:
    """Shifts in one direction add up, until only zeros or the sign are left."""
    total = c.value + d.value
    if total < x.bits:
        return _shift(b, b.shape.opcode, x, total, b.shape.flags & inner.flags)
    if b.shape.opcode is op.G_ASHR:
        return _shift(b, op.G_ASHR, x, x.bits - 1)
    return b.constant(x.type, 0)


def _shift(b: Builder, opcode: Opcode, x: Value, by: int, flags: Iterable[str] = ()) -> Value:
    shifted: Value = b.apply(opcode, x, b.constant(x.type, by), flags=flags)
    return shifted


@combine(any_of(op.G_LSHR, op.G_ASHR)(named(inner, op.G_SHL(x, integer(c))), integer(d)))
def shift_left_and_back(
    b: Builder, x: Matched, c: Matched, d: Matched, inner: Matched
) -> Value | None:
    """Where the left shift loses nothing, only the difference of the amounts remains."""
    if b.shape.opcode is op.G_LSHR:
        flag, is_lossless = "nuw", "nuw" in inner.flags or x.known.leading_zeros >= c.value
    else:
        flag, is_lossless = "nsw", "nsw" in inner.flags or x.known.sign_bits > c.value
    if not is_lossless or max(c.value, d.value) >= x.bits:
        return None
    if c.value >= d.value:
        return _shift(b, op.G_SHL, x, c.value - d.value, [flag])
    return _shift(b, b.shape.opcode, x, d.value - c.value, b.shape.flags)


@combine(op.G_LSHR(once(op.G_SHL(x, integer(c))), c))
def clear_high_bits(b: Builder, x: Matched, c: Matched) -> Value | None:
    """Shifting left and back clears the bits that fell out."""
    return b.and_(x, (1 << x.bits - c.value) - 1) if c.value < x.bits else None


@combine(op.G_SHL(named(inner, any_of(op.G_LSHR, op.G_ASHR)(x, integer(c))), c))
def clear_low_bits(b: Builder, x: Matched, c: Matched, inner: Matched) -> Value | None:
    """Shifting right and back clears the bits that fell out."""
    # A value as wide as a pointer may be an index times its scale, which targets want to see.
    if c.value >= x.bits or x.bits == b.layout.pointer_to(Space.GLOBAL).bits:
        return None
    return x if "exact" in inner.flags else b.and_(x, -1 << c.value)


@combine(op.G_ASHR(non_negative(x), y))
def shift_in_zeros(b: Builder, x: Value, y: Value) -> Value:
    """The sign is known to be zero."""
    return b.lshr(x, y, flags=b.shape.flags)


@combine(any_of(*ROTATIONS)(x, x, y))
def rotate(b: Builder, x: Value, y: Value) -> list[Value]:
    """A funnel shift of a value with itself brings back the bits that go out."""
    return b.build(ROTATIONS[b.shape.opcode], [x.type], [x, y])
