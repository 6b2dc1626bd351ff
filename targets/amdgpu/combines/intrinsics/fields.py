"""Bit fields, and the other intrinsics on one lane's integers and pointers."""

from mir.ir.builder import Builder
from mir.ir.values import Value, splat
from mir.rewrite.matched import Matched
from mir.rewrite.patterns import (
    any_of,
    anything,
    integer,
    named,
    poison,
    undefined,
    variables,
    zero,
)
from targets.amdgpu.combines.intrinsics.registry import again, fold, replaced
from targets.amdgpu.intrinsics import operation_of
from targets.amdgpu.intrinsics.arithmetic import PRNG, SBFE, UBFE
from targets.amdgpu.intrinsics.others import IS_PRIVATE, IS_SHARED, MAKE_BUFFER

x, offset, width = variables("x offset width")

field, space_test = any_of(UBFE, SBFE), any_of(IS_SHARED, IS_PRIVATE)


@fold(
    any_of(UBFE, SBFE, PRNG, IS_SHARED, IS_PRIVATE)(named(x, undefined)),
    MAKE_BUFFER(named(x, poison)),
)
def keep_undefined(b: Builder, x: Matched) -> Value:
    """What is made of undef is undef, and what is made of poison is poison."""
    return splat(b.shape.type, x.lanes[0])


@fold(field(x, anything, integer(width)))
def extract_empty_field(b: Builder, x: Matched, width: Matched) -> Value | None:
    """The width wraps, and a field of no bits is zero."""
    return None if width.value % x.bits else b.constant(x.type, 0)


@fold(field(x, integer(offset), integer(width)))
def extract_field_by_shifting(
    b: Builder, x: Matched, offset: Matched, width: Matched
) -> Value | None:
    """One shift drops the bits above the field, and another those below."""
    start, count = offset.value % x.bits, width.value % x.bits
    if not count:
        return None
    above = max(x.bits - start - count, 0)
    shift = b.ashr if operation_of(b.shape) is SBFE else b.lshr
    return shift(b.shl(x, above), start + above)


@fold(field(x, integer(offset)), field(x, anything, integer(width)))
def wrap_field_operands(b: Builder, x: Matched, operands: list[Matched]) -> list[Value] | None:
    """The instruction reads only the low bits of the offset and the width."""
    wrapped = {
        at: operands[at].value % x.bits for at in (1, 2) if (operands[at].integer or 0) >= x.bits
    }
    return again(b, replaced(operands, wrapped)) if wrapped else None


@fold(space_test(zero))
def place_null_nowhere(b: Builder) -> Value:
    """The flat null pointer lies outside both apertures."""
    return b.constant(b.shape.type, 0)
