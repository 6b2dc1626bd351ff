"""Sums, products, comparisons and their carries."""

from functools import reduce

from mir.ir import opcodes as op
from mir.ir.opcode import Opcode
from mir.ir.shapes import Shape
from mir.ir.values import Value
from mir.passes.legalize.bits import bits_of
from mir.passes.legalize.builder import LegalizingBuilder as Builder
from mir.passes.legalize.builder import known
from mir.passes.legalize.registry import (
    lowering,
    narrowing,
    widening,
)

ORDER_OF = {op.G_UMIN: "ult", op.G_UMAX: "ugt", op.G_SMIN: "slt", op.G_SMAX: "sgt"}


def is_signed(shape: Shape) -> bool:
    """For the opcodes that come in pairs, such as G_SDIV and G_UDIV."""
    return shape.opcode.name.startswith("G_S")


def extension(is_signed: bool) -> Opcode:
    return op.G_SEXT if is_signed else op.G_ZEXT


@narrowing(op.G_AND, op.G_OR, op.G_XOR)
def combine_limb_by_limb(b: Builder, x: Value, y: Value) -> Value:
    """No bit depends on its neighbours."""
    pairs = zip(b.limbs(x, b.goal), b.limbs(y, b.goal), strict=True)
    return b.from_limbs(x.type, [b.again(*pair, results=[b.goal])[0] for pair in pairs])


@narrowing(op.G_ADD, op.G_SUB)
def carry_through_limbs(b: Builder, x: Value, y: Value) -> Value:
    """Each limb takes the carry, or the borrow, of the one below."""
    first, later = (b.uaddo, b.uadde) if b.shape.opcode is op.G_ADD else (b.usubo, b.usube)
    limbs, carry = [], None
    pairs = list(zip(b.limbs(x, b.goal), b.limbs(y, b.goal), strict=True))
    for pair in pairs[: x.type.bits // b.goal.bits]:
        limb, carry = first(*pair) if carry is None else later(*pair, carry)
        limbs.append(limb)
    if x.type.bits % b.goal.bits:  # no carry can come out of a limb with undefined bits
        opcode = b.shape.opcode
        limbs.append(b.apply(opcode, b.apply(opcode, *pairs[-1]), b.zext(b.goal, carry)))
    return b.from_limbs(x.type, limbs)


def _product(b: Builder, xs: list[Value], ys: list[Value], count: int) -> list[Value]:
    """The low limbs of a product. Two limbs always hold x * y + total + carry."""
    zero = b.constant(b.goal, 0)
    totals: list[Value] = [zero] * (count + 1)
    for row, y in enumerate(ys):
        carry: Value = zero
        for column, x in enumerate(xs[: count - row], row):
            low = b.mul(x, y)
            if column == count - 1:
                totals[column] = b.add(b.add(low, totals[column]), carry)
                break
            high = b.umulh(x, y)
            for addend in (totals[column], carry):
                low, wrapped = b.uaddo(low, addend)
                high = b.add(high, b.zext(b.goal, wrapped))
            totals[column], carry = low, high
        else:
            totals[row + len(xs)] = carry
    return totals[:count]


@narrowing(op.G_MUL)
def long_multiplication(b: Builder, x: Value, y: Value) -> Value:
    """Each limb of one factor multiplies each of the other, as on paper."""
    xs, ys = b.limbs(x, b.goal), b.limbs(known(y), b.goal)
    return b.from_limbs(x.type, _product(b, xs, ys, len(xs)))


@narrowing(op.G_UMULH)
def high_half_of_long_product(b: Builder, x: Value, y: Value) -> Value:
    """The whole product has twice the limbs."""
    xs, ys = b.limbs(x, b.goal, op.G_ZEXT), b.limbs(y, b.goal, op.G_ZEXT)
    return bits_of(b, *_product(b, xs, ys, 2 * len(xs))).read(x.type, x.type.bits)


@widening(op.G_UMULH, op.G_SMULH)
def high_half_of_wider_product(b: Builder, x: Value, y: Value) -> Value:
    """The whole product fits, or else scaling a factor lines the two high halves up."""
    type, bits = x.type, x.type.element.bits
    wide, extend = type.with_element(b.goal), extension(is_signed(b.shape))
    x, y = b.resize(wide, x, extend), b.resize(wide, y, extend)
    if b.goal.bits >= 2 * bits:
        return b.trunc(type, b.lshr(b.mul(x, y), bits))
    return b.trunc(type, *b.again(b.shl(x, b.goal.bits - bits), y, results=[wide]))


@lowering(op.G_UMULH, when=lambda shape: shape.type.element.bits % 2 == 0)
def multiply_by_halves(b: Builder, x: Value, y: Value) -> Value:
    """A product of two halves fits the type, even with another half added."""
    half = x.type.element.bits // 2
    mask = (1 << half) - 1
    x_low, x_high, y_low, y_high = (
        b.and_(x, mask),
        b.lshr(x, half),
        b.and_(y, mask),
        b.lshr(y, half),
    )
    first = b.add(b.mul(x_high, y_low), b.lshr(b.mul(x_low, y_low), half))
    second = b.add(b.mul(x_low, y_high), b.and_(first, mask))
    return b.add(b.add(b.mul(x_high, y_high), b.lshr(first, half)), b.lshr(second, half))


@lowering(op.G_SMULH)
def correct_unsigned_high_half(b: Builder, x: Value, y: Value) -> Value:
    """Read as unsigned, a negative factor adds the other factor to the high half."""
    excess = b.add(b.and_(b.sign_mask(x), y), b.and_(b.sign_mask(y), x))
    return b.sub(b.umulh(x, y), excess)


@lowering(op.G_UADDO)
def add_and_compare(b: Builder, x: Value, y: Value) -> list[Value]:
    """An unsigned sum has wrapped exactly when it is below an operand."""
    total = b.add(x, y)
    return [total, b.icmp("ult", total, x)]


@lowering(op.G_USUBO)
def subtract_and_compare(b: Builder, x: Value, y: Value) -> list[Value]:
    """Taking away a greater number borrows."""
    return [b.sub(x, y), b.icmp("ult", x, y)]


@lowering(op.G_UADDE, op.G_USUBE)
def carry_in_two_steps(b: Builder, x: Value, y: Value, carry: Value) -> list[Value]:
    """At most one of the two steps wraps."""
    step = b.uaddo if b.shape.opcode is op.G_UADDE else b.usubo
    partial, first = step(x, y)
    total, second = step(partial, b.resize(x.type, carry))
    return [total, b.or_(first, second)]


@lowering(op.G_SADDO, op.G_SADDE)
def add_and_compare_signs(b: Builder, x: Value, y: Value, *carry: Value) -> list[Value]:
    """A signed sum has overflowed when its sign differs from both operands'."""
    total = reduce(b.add, [y, *[b.resize(x.type, each) for each in carry]], x)
    return [total, b.is_negative(b.and_(b.xor(total, x), b.xor(total, y)))]


@lowering(op.G_SSUBO, op.G_SSUBE)
def subtract_and_compare_signs(b: Builder, x: Value, y: Value, *borrow: Value) -> list[Value]:
    """A difference has overflowed when the first operand's sign is the odd one out."""
    total = reduce(b.sub, [y, *[b.resize(x.type, each) for each in borrow]], x)
    return [total, b.is_negative(b.and_(b.xor(x, y), b.xor(x, total)))]


@lowering(op.G_UMULO, op.G_SMULO)
def check_high_half(b: Builder, x: Value, y: Value) -> list[Value]:
    """A product fits when its high half only extends the low one."""
    low = b.mul(x, y)
    if is_signed(b.shape):
        return [low, b.icmp("ne", b.smulh(x, y), b.sign_mask(low))]
    return [low, b.icmp("ne", b.umulh(x, y), 0)]


@narrowing(op.G_ICMP, letters="N")
def compare_limbs(b: Builder, x: Value, y: Value) -> Value:
    """The highest limbs that differ decide, and only the top one has a sign."""
    predicate, y = b.shape.predicate, known(y)
    extend = extension(predicate[0] == "s")
    pairs = list(zip(b.limbs(x, b.goal, extend), b.limbs(y, b.goal, extend), strict=True))
    if predicate in ("eq", "ne"):
        return b.icmp(predicate, reduce(b.or_, [b.xor(*pair) for pair in pairs]), 0)
    if predicate in ("slt", "sge") and y.integer == 0:
        return b.icmp(predicate, *pairs[-1])
    holds = b.icmp(f"u{predicate[1:]}", *pairs[0])
    for count, pair in enumerate(pairs[1:], 2):
        here = b.icmp(predicate if count == len(pairs) else f"u{predicate[1:]}", *pair)
        holds = b.select(b.icmp("eq", *pair), holds, here)
    return holds


@lowering(op.G_UCMP, op.G_SCMP)
def subtract_comparisons(b: Builder, x: Value, y: Value) -> Value:
    """At most one of "greater" and "less" holds."""
    sign, type = "s" if is_signed(b.shape) else "u", b.shape.type
    return b.sub(*[b.resize(type, b.icmp(sign + order, x, y)) for order in ("gt", "lt")])


@lowering(*ORDER_OF)
def compare_and_select(b: Builder, x: Value, y: Value) -> Value:
    """A comparison says which operand it is."""
    return b.select(b.icmp(ORDER_OF[b.shape.opcode], x, y), x, y)


@lowering(op.G_ABS)
def negate_if_negative(b: Builder, x: Value) -> Value:
    """Flipping all bits and adding one negates, and the sign mask does both or neither."""
    return apply_sign(b, x, b.sign_mask(x))


def apply_sign(b: Builder, x: Value, sign_mask: Value) -> Value:
    return b.sub(b.xor(x, sign_mask), sign_mask)


@lowering(op.G_ABDU, op.G_ABDS)
def subtract_the_lesser(b: Builder, x: Value, y: Value) -> Value:
    """The distance is the greater operand less the other."""
    is_less = b.icmp("slt" if b.shape.opcode is op.G_ABDS else "ult", x, y)
    return b.select(is_less, b.sub(y, x), b.sub(x, y))
