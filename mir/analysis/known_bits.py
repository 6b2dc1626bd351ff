"""Known bits: which bits of a value are 0 or 1 in every lane, whenever it is not poison.

Each instruction's follow from its operands', so the combiner works them out as it goes. A mask is
kept sign-extended from its value's width, which fits 64 bits; of wider values nothing is known.
"""

from typing import NamedTuple

from mir.ir import opcodes as op
from mir.ir.code import Code
from mir.ir.context import IS_SMALL, Constants, Context
from mir.ir.shapes import Shape
from mir.ir.values import to_signed
from mir.jit import Column, Table, cold, hot, zeros
from mir.tables import get, put

WIDEST = 64
TOP_BIT = -1 << WIDEST - 1
RECORD_SIZE = 5  # two halves of each mask, and the number of copies of the sign

AND, OR, XOR, SHL, LSHR, ASHR, ADD, SUB, MUL, UDIV, UREM, UMIN = range(1, 13)
ZEXT, RESIZE, SEXT_INREG, ONE_OF, SELECT, LANE, LOW_BITS, SIGNED_BITS, COMPARE = range(13, 22)
UNTRACKED = -1
_TRANSFERS = {
    op.G_AND: AND,
    op.G_OR: OR,
    op.G_XOR: XOR,
    op.G_SHL: SHL,
    op.G_LSHR: LSHR,
    op.G_ASHR: ASHR,
    op.G_ADD: ADD,
    op.G_SUB: SUB,
    op.G_MUL: MUL,
    op.G_UDIV: UDIV,
    op.G_UREM: UREM,
    op.G_UMIN: UMIN,
    op.G_ZEXT: ZEXT,
    op.G_SEXT: RESIZE,
    op.G_TRUNC: RESIZE,
    op.G_SELECT: SELECT,
    op.G_SEXT_INREG: SEXT_INREG,
    op.G_EXTRACT_VECTOR_ELT: LANE,
    op.G_ZEXTLOAD: LOW_BITS,
    op.G_SEXTLOAD: SIGNED_BITS,
    op.G_ICMP: COMPARE,
    **dict.fromkeys((op.G_CTPOP, op.G_CTLZ, op.G_CTTZ), LOW_BITS),
    **dict.fromkeys((op.G_CTLZ_ZERO_UNDEF, op.G_CTTZ_ZERO_UNDEF), LOW_BITS),
    **dict.fromkeys((op.G_PHI, op.G_BUILD_VECTOR, op.G_SHUFFLE_VECTOR), ONE_OF),
    **dict.fromkeys((op.G_UMAX, op.G_SMIN, op.G_SMAX), ONE_OF),
}
TRACKED_OPCODES = tuple(_TRANSFERS)

# A predicate is the set of orders that make it true.
LESS, EQUAL, GREATER, SIGNED = 1, 2, 4, 8
ORDERS = {"eq": 2, "ne": 5, "lt": 1, "le": 3, "gt": 4, "ge": 6}


class Known(NamedTuple):
    """What a rule is told about a value."""

    bits: int
    zeros: int
    ones: int
    sign_bits: int  # how many of the top bits are equal; at least 1

    @property
    def greatest(self) -> int:
        """An unsigned bound on the value."""
        return ~self.zeros & (1 << self.bits) - 1

    @property
    def leading_zeros(self) -> int:
        return self.bits - self.greatest.bit_length()

    @property
    def trailing_zeros(self) -> int:
        return (~self.zeros & self.zeros + 1).bit_length() - 1


@hot
def sign_extend(mask: int, bits: int) -> int:
    high = -1 << bits - 1
    return mask | high if mask >> bits - 1 & 1 else mask & ~high


@hot
def leading_ones(mask: int, width: int) -> int:
    if mask >= 0:
        return 0
    rest, step = ~mask, WIDEST // 2
    while step:
        if rest >> step:
            rest, width = rest >> step, width - step
        step >>= 1
    return width - rest


@hot
def trailing_ones(mask: int, width: int) -> int:
    count = 0
    while count < width and mask >> count & 1:
        count += 1
    return count


@hot
def high_mask(count: int, width: int) -> int:
    return -1 << max(width - count, 0) if count > 0 else 0


@hot
def low_mask(count: int, width: int) -> int:
    return ~(-1 << count) if count < width else -1


class Records(Table):
    """The bits of numbered values. Most have no record, as nothing is known of them."""

    start: Column
    items: Column

    def __init__(self, count: int = 0) -> None:
        self.start, self.items = zeros(count), zeros(RECORD_SIZE)

    def keep(self, number: int, zeros: int, ones: int, sign_bits: int) -> None:
        put(self.start, number, len(self.items))
        self.items.append(zeros >> 32)
        self.items.append(sign_extend(zeros, 32))
        self.items.append(ones >> 32)
        self.items.append(sign_extend(ones, 32))
        self.items.append(sign_bits - 1)

    def span(self, number: int) -> range:
        return range(get(self.start, number), get(self.start, number) + RECORD_SIZE)

    def mask(self, number: int, field: int) -> int:
        at = get(self.start, number) + 2 * field
        return self.items[at] << 32 | self.items[at + 1] & 0xFFFFFFFF

    def sign_bits(self, number: int) -> int:
        return self.items[get(self.start, number) + RECORD_SIZE - 1] + 1


class Transfers(Table):
    """What the analysis needs of each shape and constant. It is kept between modules."""

    kind: Column  # by shape, or 0 until it is met
    width: Column
    detail: Column  # a number of bits, a set of orders, or whether a sum keeps its sign
    constants: Constants
    of_constants: Records

    def __init__(self, context: Context) -> None:
        self.shapes, self.constants = context.shapes, context.constants
        self.kind, self.width, self.detail = zeros(1), zeros(1), zeros(1)
        self.of_constants = Records()

    @cold
    def describe_shape(self, number: int) -> None:
        shape = self.shapes[number]
        kind = _TRANSFERS.get(shape.opcode, UNTRACKED)
        if kind != UNTRACKED:
            width = (shape.operands[0] if kind == COMPARE else shape.type).element.bits
            put(self.width, number, width)
            put(self.detail, number, _detail(kind, shape))
            kind = kind if 0 < width <= WIDEST else UNTRACKED
        put(self.kind, number, kind)

    @cold
    def describe_constant(self, number: int) -> None:
        constant = self.constants[number]
        width, zeros, ones = constant.type.element.bits, -1, -1
        for lane in constant.lanes:
            is_known = isinstance(lane, int) and 0 < width <= WIDEST
            zeros &= ~to_signed(lane, width) if is_known else 0
            ones &= to_signed(lane, width) if is_known else 0
        self.of_constants.keep(number, zeros, ones, 1)


def _detail(kind: int, shape: Shape) -> int:
    if kind == COMPARE:
        return ORDERS[shape.predicate[-2:]] | SIGNED * (shape.predicate[0] == "s")
    if kind == SEXT_INREG:
        return int(shape.attributes[0])
    if shape.opcode in (op.G_ZEXTLOAD, op.G_SEXTLOAD):
        return shape.memory.type.element.bits
    if kind in (ADD, MUL):
        return "nsw" in shape.flags
    source = shape.operands[0].element.bits
    return source.bit_length() if kind == LOW_BITS else source


class KnownBits(Table):
    code: Code
    transfers: Transfers
    records: Records  # by register
    is_exact: int  # whether all bits of the last instruction's result are known

    def __init__(self, code: Code, transfers: Transfers) -> None:
        self.code, self.transfers, self.records = code, transfers, Records(code.registers)
        self.is_exact = 0

    def of(self, value: int, bits: int) -> Known:
        if not 0 < bits <= WIDEST:
            return Known(bits, 0, 0, 1)
        full = (1 << bits) - 1
        masks = self.zeros(value) & full, self.ones(value) & full
        return Known(bits, *masks, self.sign_bits(value, bits))

    def zeros(self, value: int) -> int:
        return self.records.mask(value, 0) if value > 0 else self.constant_mask(-value, 0)

    def ones(self, value: int) -> int:
        return self.records.mask(value, 1) if value > 0 else self.constant_mask(-value, 1)

    def constant_mask(self, number: int, field: int) -> int:
        constants = self.transfers.constants
        if constants.traits[number] & IS_SMALL:
            return constants.small[number] if field else ~constants.small[number]
        if not get(self.transfers.of_constants.start, number):
            self.transfers.describe_constant(number)
        return self.transfers.of_constants.mask(number, field)

    def copies_of_sign(self, value: int) -> int:
        return self.records.sign_bits(value) if value > 0 else 1

    def sign_bits(self, value: int, width: int) -> int:
        known = leading_ones(min(self.zeros(value), self.ones(value)), width)
        return max(known, self.copies_of_sign(value))

    def leading_zeros(self, value: int, width: int) -> int:
        return leading_ones(self.zeros(value), width)

    def learn(self, result: int, zeros: int, ones: int, sign_bits: int) -> None:
        if zeros or ones or sign_bits > 1:
            self.records.keep(result, zeros, ones, max(sign_bits, 1))
            self.is_exact = zeros | ones == -1

    def forget(self, register: int) -> None:
        if get(self.records.start, register):
            self.records.start[register] = 0

    def visit(self, inst: int) -> None:
        """Work out the bits of an instruction's result from those of its operands."""
        code, transfers, shape = self.code, self.transfers, self.code.shape[inst]
        if not get(transfers.kind, shape):
            transfers.describe_shape(shape)
        self.is_exact, kind = 0, transfers.kind[shape]
        if kind == UNTRACKED:
            return
        width, detail, at = transfers.width[shape], transfers.detail[shape], code.first[inst]
        result, x = code.values[at], code.values[at + 1]
        if kind <= XOR:
            self.bitwise(kind, result, x, code.values[at + 2], width)
        elif kind <= ASHR:
            self.shift(kind, result, x, code.values[at + 2], width)
        elif kind <= UMIN:
            self.arithmetic(kind, result, x, code.values[at + 2], width, detail)
        elif kind <= SEXT_INREG:
            self.resize(kind, result, x, width, detail)
        elif kind <= SELECT:
            self.choice(inst, at + 2 if kind == SELECT else at + 1, width)
        elif kind == LANE:
            self.learn(result, self.zeros(x), self.ones(x), self.copies_of_sign(x))
        elif kind == LOW_BITS:
            self.learn(result, high_mask(width - detail, width), 0, 1)
        elif kind == SIGNED_BITS:
            self.learn(result, 0, 0, width - detail + 1)
        else:
            possible = self.possible_orders(x, code.values[at + 2], width, detail & SIGNED)
            self.learn(result, -int(not possible & detail), -int(not possible & ~detail), 1)

    def bitwise(self, kind: int, result: int, x: int, y: int, width: int) -> None:
        x0, x1, y0, y1 = self.zeros(x), self.ones(x), self.zeros(y), self.ones(y)
        sign_bits = min(self.sign_bits(x, width), self.sign_bits(y, width))
        if kind == AND:
            self.learn(result, x0 | y0, x1 & y1, sign_bits)
        elif kind == OR:
            self.learn(result, x0 & y0, x1 | y1, sign_bits)
        else:
            self.learn(result, x0 & y0 | x1 & y1, x0 & y1 | x1 & y0, sign_bits)

    def shift(self, kind: int, result: int, x: int, by: int, width: int) -> None:
        zeros, ones, amount = self.zeros(x), self.ones(x), self.ones(by)
        if self.zeros(by) | amount != -1 or not 0 <= amount < width:
            if kind == SHL:
                self.learn(result, low_mask(trailing_ones(zeros, width), width), 0, 1)
            else:
                high = high_mask(leading_ones(zeros, width), width)
                self.learn(result, high, 0, self.sign_bits(x, width) if kind == ASHR else 1)
        elif kind == SHL:
            zeros, ones = sign_extend(zeros, width - amount), sign_extend(ones, width - amount)
            zeros = zeros << amount | low_mask(amount, width)
            self.learn(result, zeros, ones << amount, self.copies_of_sign(x) - amount)
        elif kind == LSHR:
            high = high_mask(amount, width)
            self.learn(result, zeros >> amount | high, ones >> amount & ~high, 1)
        else:
            sign_bits = min(self.copies_of_sign(x) + amount, width)
            self.learn(result, zeros >> amount, ones >> amount, sign_bits)

    def arithmetic(self, kind: int, result: int, x: int, y: int, width: int, nsw: int) -> None:
        """Only the zeros at both ends are followed through a carry."""
        x0, y0 = self.zeros(x), self.zeros(y)
        if not x0 and self.copies_of_sign(x) == 1 and kind <= SUB:
            return
        x_high, y_high = leading_ones(x0, width), leading_ones(y0, width)
        high, low, sign_bits = 0, 0, 1
        if kind <= SUB:
            high = min(x_high, y_high) - 1 if kind == ADD else 0
            low = trailing_ones(x0 & y0, width)
            sign_bits = min(self.sign_bits(x, width), self.sign_bits(y, width)) - 1
        elif kind == MUL:
            high = x_high + y_high - width
            low = trailing_ones(x0, width) + trailing_ones(y0, width)
            sign_bits = self.sign_bits(x, width) + self.sign_bits(y, width) - width - 1
        else:
            high = x_high if kind == UDIV else max(x_high, y_high)
        if kind in (ADD, MUL) and nsw and x_high and y_high:
            high = max(high, 1)
        self.learn(result, high_mask(high, width) | low_mask(low, width), 0, sign_bits)

    def resize(self, kind: int, result: int, x: int, width: int, source: int) -> None:
        zeros, ones, sign_bits = self.zeros(x), self.ones(x), self.copies_of_sign(x)
        if kind == ZEXT:
            self.learn(result, zeros | -1 << source, ones & ~(-1 << source), 1)
        elif kind == SEXT_INREG:
            zeros, ones = sign_extend(zeros, source), sign_extend(ones, source)
            self.learn(result, zeros, ones, width - source + 1)
        else:
            zeros, ones = sign_extend(zeros, width), sign_extend(ones, width)
            self.learn(result, zeros, ones, sign_bits + width - source)

    def choice(self, inst: int, start: int, width: int) -> None:
        """The result is made of the operands from `start` on, so it has what they share."""
        code, zeros, ones, sign_bits = self.code, -1, -1, width
        for at in range(start, code.first[inst + 1], max(code.shapes.group[code.shape[inst]], 1)):
            value = code.values[at]
            if value > 0 and not get(self.records.start, value):
                return
            zeros, ones = zeros & self.zeros(value), ones & self.ones(value)
            sign_bits = min(sign_bits, self.sign_bits(value, width))
        self.learn(code.result(inst), zeros, ones, sign_bits)

    def possible_orders(self, x: int, y: int, width: int, signed: int) -> int:
        x_least, x_greatest = self.least(x, width, signed), self.greatest(x, width, signed)
        y_least, y_greatest = self.least(y, width, signed), self.greatest(y, width, signed)
        differ = self.zeros(x) & self.ones(y) | self.ones(x) & self.zeros(y)
        overlap = x_least <= y_greatest and y_least <= x_greatest and not differ
        return LESS * (x_least < y_greatest) | EQUAL * overlap | GREATER * (x_greatest > y_least)

    def least(self, x: int, width: int, signed: int) -> int:
        """Flipping the top bit makes unsigned bounds compare as signed ones do."""
        if not signed:
            return self.ones(x) ^ TOP_BIT
        sign = 0 if self.zeros(x) < 0 else high_mask(self.copies_of_sign(x), width)
        return self.ones(x) | sign

    def greatest(self, x: int, width: int, signed: int) -> int:
        if not signed:
            return ~self.zeros(x) ^ TOP_BIT
        sign = 0 if self.ones(x) < 0 else high_mask(self.copies_of_sign(x), width)
        return ~(self.zeros(x) | sign)
