"""Shifts of wide values, funnel shifts, rotations and bit fields."""

from itertools import pairwise

from mir.ir import opcodes as op
from mir.ir.types import Type
from mir.ir.values import Constant, Value
from mir.passes.legalize.builder import LegalizingBuilder as Builder
from mir.passes.legalize.builder import known
from mir.passes.legalize.registry import (
    lowering,
    narrowing,
)


@narrowing(op.G_SHL, op.G_LSHR, op.G_ASHR)
def shift_limbs(b: Builder, x: Value, amount: Value) -> Value:
    """Whole limbs move first, a power of two at a time. Then each takes bits from its neighbour."""
    opcode, limb = b.shape.opcode, b.goal
    extend = {op.G_SHL: op.G_ANYEXT, op.G_LSHR: op.G_ZEXT, op.G_ASHR: op.G_SEXT}[opcode]
    limbs, amount = b.limbs(x, limb, extend), b.resize(limb, known(amount))
    fill = b.sign_mask(limbs[-1]) if opcode is op.G_ASHR else b.constant(limb, 0)
    direction = -1 if opcode is op.G_SHL else 1
    limbs = limbs[::direction]  # now bits move toward the first limb
    for power in range((len(limbs) - 1).bit_length()):
        moves = b.icmp("ne", b.and_(amount, limb.bits << power), 0)
        moved = limbs[1 << power :] + [fill] * (1 << power)
        limbs = [b.select(moves, new, old) for new, old in zip(moved, limbs, strict=True)]
    rest = b.and_(amount, limb.bits - 1)
    if not (isinstance(rest, Constant) and rest.integer == 0):
        limbs = [
            b.fshl(near, far, rest) if opcode is op.G_SHL else b.fshr(far, near, rest)
            for near, far in pairwise(limbs)
        ] + b.again(limbs[-1], rest, results=[limb])
    return b.from_limbs(x.type, limbs[::direction])


def _modulo_width(b: Builder, amount: Value, type: Type) -> Value:
    """The amount modulo the type's width, as a value of that type."""
    bits, amount = type.element.bits, known(amount)
    if bits.bit_count() == 1:
        return b.and_(b.resize(type, amount), bits - 1)
    if amount.type.element.bits < bits.bit_length():
        return b.resize(type, amount)
    return b.resize(type, b.urem(amount, bits))


@lowering(op.G_FSHL, op.G_FSHR)
def shift_both_halves(b: Builder, high: Value, low: Value, amount: Value) -> Value:
    """One half shifts by the amount and the other by the rest, in two steps lest that be all."""
    bits, is_left = high.type.element.bits, b.shape.opcode is op.G_FSHL
    near, far = (high, low) if is_left else (low, high)
    along, against = (b.shl, b.lshr) if is_left else (b.lshr, b.shl)
    amount = _modulo_width(b, amount, high.type)
    if bits == 1 or amount.integer == 0:
        return near
    if amount.integer is not None:
        return b.or_(along(near, amount), against(far, bits - amount.integer))
    return b.or_(along(near, amount), against(against(far, 1), b.sub(bits - 1, amount)))


@lowering(op.G_ROTL, op.G_ROTR)
def rotate_by_other_means(b: Builder, x: Value, amount: Value) -> Value:
    """A rotation is the opposite one by the rest of the width, or a funnel shift of two copies."""
    is_left = b.shape.opcode is op.G_ROTL
    for opcode in (op.G_ROTL, op.G_ROTR):
        if b.has(opcode, x.type):
            amount = _modulo_width(b, amount, x.type)
            rest = amount if opcode is b.shape.opcode else b.sub(x.type.element.bits, amount)
            return b.build(opcode, [x.type], [x, rest])[0]
    return b.fshl(x, x, amount) if is_left else b.fshr(x, x, amount)


@lowering(op.G_UBFX, op.G_SBFX)
def shift_field_up_and_down(b: Builder, x: Value, offset: Value, width: Value) -> Value:
    """Shifting left drops the bits above the field, and shifting right those below."""
    offset, width = b.resize(x.type, known(offset)), b.resize(x.type, known(width))
    spare = b.sub(b.constant(x.type, x.type.element.bits), width)
    on_top = b.shl(x, b.sub(spare, offset))
    field = b.ashr(on_top, spare) if b.shape.opcode is op.G_SBFX else b.lshr(on_top, spare)
    return b.select(b.icmp("eq", width, 0), b.constant(x.type, 0), field)
