"""Integer arithmetic, bit operations, comparisons and changes of width."""

import operator
from typing import TYPE_CHECKING, Any

from mir.ir.integers import (
    check_signed,
    check_unsigned,
    clamp_signed,
    clamp_unsigned,
    compare,
    divide_signed,
    divide_unsigned,
    low_signed,
    no_wrap,
)
from mir.ir.opcode import COMMUTES, Spread, lanewise
from mir.ir.shapes import Shape
from mir.ir.values import POISON

if TYPE_CHECKING:
    from mir.ir.bits import Word

INTEGER_PREDICATES = ("eq", "ne", "ugt", "uge", "ult", "ule", "sgt", "sge", "slt", "sle")


def widens(shape: Shape) -> str | None:
    result, source = shape.types
    fits = result.lanes == source.lanes and result.bits > source.bits
    return None if fits else f"must widen each lane, but goes from {source} to {result}"


def narrows(shape: Shape) -> str | None:
    result, source = shape.types
    fits = result.lanes == source.lanes and result.bits < source.bits
    return None if fits else f"must narrow each lane, but goes from {source} to {result}"


def _field_fits(shape: Shape) -> str | None:
    bits = shape.type.element.bits
    return None if 0 < shape.attributes[0] < bits else f"keeps 1 to {bits - 1} bits"


def _whole_bytes(shape: Shape) -> str | None:
    return "needs whole bytes" if shape.type.element.bits % 8 else None


def _truncate(x: "Word", *, shape: Shape) -> Any:
    bits = shape.type.element.bits
    lost = {"nuw": x >> bits, "nsw": x.signed != low_signed(x, bits)}
    return POISON if any(map(lost.get, shape.flags)) else x


_DROPS_ZEROS = {"exact": lambda x, n: x >> n << min(n, x.bits) == x}
NOT_NEGATIVE = {"nneg": lambda x: x.signed >= 0}

G_ADD = lanewise(
    "G_ADD",
    "I = I, I",
    "The sum, wrapping.",
    COMMUTES,
    meaning=operator.add,
    spread=Spread.CARRIES,
    promises=no_wrap(operator.add),
)
G_SUB = lanewise(
    "G_SUB",
    "I = I, I",
    "The difference, wrapping.",
    meaning=operator.sub,
    spread=Spread.CARRIES,
    promises=no_wrap(operator.sub),
)
G_MUL = lanewise(
    "G_MUL",
    "I = I, I",
    "The low half of the product.",
    COMMUTES,
    meaning=operator.mul,
    spread=Spread.MULTIPLIES,
    promises=no_wrap(operator.mul),
)
G_UMULH = lanewise(
    "G_UMULH",
    "I = I, I",
    "The high half of the unsigned product.",
    COMMUTES,
    meaning=lambda x, y: x * y >> x.bits,
)
G_SMULH = lanewise(
    "G_SMULH",
    "I = I, I",
    "The high half of the signed product.",
    COMMUTES,
    meaning=lambda x, y: x.signed * y.signed >> x.bits,
)
G_UDIV = lanewise(
    "G_UDIV",
    "I = I, I",
    "The unsigned quotient.",
    meaning=lambda x, y: divide_unsigned(x, y)[0],
    spread=Spread.DIVIDES,
    promises={"exact": lambda x, y: x % y == 0},
)
G_SDIV = lanewise(
    "G_SDIV",
    "I = I, I",
    "The signed quotient, rounded toward zero.",
    meaning=lambda x, y: divide_signed(x, y)[0],
    spread=Spread.DIVIDES,
    promises={"exact": lambda x, y: x.signed % y.signed == 0},
)
G_UREM = lanewise(
    "G_UREM",
    "I = I, I",
    "The unsigned remainder.",
    meaning=lambda x, y: divide_unsigned(x, y)[1],
    spread=Spread.DIVIDES,
)
G_SREM = lanewise(
    "G_SREM",
    "I = I, I",
    "The remainder, with the dividend's sign.",
    meaning=lambda x, y: divide_signed(x, y)[1],
    spread=Spread.DIVIDES,
)
G_UDIVREM = lanewise(
    "G_UDIVREM",
    "I, I = I, I",
    "The unsigned quotient and remainder.",
    meaning=divide_unsigned,
    spread=Spread.DIVIDES,
)
G_SDIVREM = lanewise(
    "G_SDIVREM",
    "I, I = I, I",
    "The signed quotient and remainder.",
    meaning=divide_signed,
    spread=Spread.DIVIDES,
)
G_ABS = lanewise(
    "G_ABS",
    "I = I",
    "The magnitude; the least value stays as it is.",
    meaning=lambda x: abs(x.signed),
)
G_ABDU = lanewise(
    "G_ABDU",
    "I = I, I",
    "The distance between unsigned values.",
    COMMUTES,
    meaning=lambda x, y: abs(x - y),
)
G_ABDS = lanewise(
    "G_ABDS",
    "I = I, I",
    "The distance between signed values.",
    COMMUTES,
    meaning=lambda x, y: abs(x.signed - y.signed),
)
G_UMIN = lanewise(
    "G_UMIN", "I = I, I", "The unsigned minimum.", COMMUTES, meaning=min, spread=Spread.COMPARES
)
G_UMAX = lanewise(
    "G_UMAX", "I = I, I", "The unsigned maximum.", COMMUTES, meaning=max, spread=Spread.COMPARES
)
G_SMIN = lanewise(
    "G_SMIN",
    "I = I, I",
    "The signed minimum.",
    COMMUTES,
    meaning=lambda x, y: min(x.signed, y.signed),
    spread=Spread.COMPARES,
)
G_SMAX = lanewise(
    "G_SMAX",
    "I = I, I",
    "The signed maximum.",
    COMMUTES,
    meaning=lambda x, y: max(x.signed, y.signed),
    spread=Spread.COMPARES,
)

G_UADDO = lanewise(
    "G_UADDO",
    "I, B = I, I",
    "The sum and its carry.",
    COMMUTES,
    meaning=lambda x, y: check_unsigned(x + y, x.bits),
)
G_SADDO = lanewise(
    "G_SADDO",
    "I, B = I, I",
    "The sum, and whether it overflows.",
    COMMUTES,
    meaning=lambda x, y: check_signed(x.signed + y.signed, x.bits),
)
G_USUBO = lanewise(
    "G_USUBO",
    "I, B = I, I",
    "The difference and its borrow.",
    meaning=lambda x, y: check_unsigned(x - y, x.bits),
)
G_SSUBO = lanewise(
    "G_SSUBO",
    "I, B = I, I",
    "The difference, and whether it overflows.",
    meaning=lambda x, y: check_signed(x.signed - y.signed, x.bits),
)
G_UMULO = lanewise(
    "G_UMULO",
    "I, B = I, I",
    "The product, and whether it wraps.",
    COMMUTES,
    meaning=lambda x, y: check_unsigned(x * y, x.bits),
)
G_SMULO = lanewise(
    "G_SMULO",
    "I, B = I, I",
    "The product, and whether it overflows.",
    COMMUTES,
    meaning=lambda x, y: check_signed(x.signed * y.signed, x.bits),
)
G_UADDE = lanewise(
    "G_UADDE",
    "I, B = I, I, B",
    "The sum with a carry in, and its carry.",
    meaning=lambda x, y, carry: check_unsigned(x + y + carry, x.bits),
)
G_SADDE = lanewise(
    "G_SADDE",
    "I, B = I, I, B",
    "The sum with a carry in, and its overflow.",
    meaning=lambda x, y, carry: check_signed(x.signed + y.signed + carry, x.bits),
)
G_USUBE = lanewise(
    "G_USUBE",
    "I, B = I, I, B",
    "The difference with a borrow in, and its borrow.",
    meaning=lambda x, y, borrow: check_unsigned(x - y - borrow, x.bits),
)
G_SSUBE = lanewise(
    "G_SSUBE",
    "I, B = I, I, B",
    "The difference less a borrow, and its overflow.",
    meaning=lambda x, y, borrow: check_signed(x.signed - y.signed - borrow, x.bits),
)
G_UADDSAT = lanewise(
    "G_UADDSAT",
    "I = I, I",
    "The unsigned sum, clamped.",
    COMMUTES,
    meaning=lambda x, y: clamp_unsigned(x + y, x.bits),
)
G_SADDSAT = lanewise(
    "G_SADDSAT",
    "I = I, I",
    "The signed sum, clamped.",
    COMMUTES,
    meaning=lambda x, y: clamp_signed(x.signed + y.signed, x.bits),
)
G_USUBSAT = lanewise(
    "G_USUBSAT",
    "I = I, I",
    "The unsigned difference, clamped.",
    meaning=lambda x, y: clamp_unsigned(x - y, x.bits),
)
G_SSUBSAT = lanewise(
    "G_SSUBSAT",
    "I = I, I",
    "The signed difference, clamped.",
    meaning=lambda x, y: clamp_signed(x.signed - y.signed, x.bits),
)
G_USHLSAT = lanewise(
    "G_USHLSAT",
    "I = I, J",
    "The unsigned left shift, clamped.",
    meaning=lambda x, n: clamp_unsigned(x << n, x.bits) if n < x.bits else POISON,
)
G_SSHLSAT = lanewise(
    "G_SSHLSAT",
    "I = I, J",
    "The signed left shift, clamped.",
    meaning=lambda x, n: clamp_signed(x.signed << n, x.bits) if n < x.bits else POISON,
)

G_AND = lanewise(
    "G_AND", "I = I, I", "Bitwise and.", COMMUTES, meaning=operator.and_, spread=Spread.MOVES
)
G_OR = lanewise(
    "G_OR",
    "I = I, I",
    "Bitwise or.",
    COMMUTES,
    meaning=operator.or_,
    spread=Spread.MOVES,
    promises={"disjoint": lambda x, y: not x & y},
)
G_XOR = lanewise(
    "G_XOR",
    "I = I, I",
    "Bitwise exclusive or.",
    COMMUTES,
    meaning=operator.xor,
    spread=Spread.MOVES,
)
G_SHL = lanewise(
    "G_SHL",
    "I = I, J",
    "Shifts left; poison from the width on.",
    meaning=lambda x, n: x << n if n < x.bits else POISON,
    spread=Spread.MOVES,
    promises={
        "nuw": lambda x, n: n < x.bits and not x << n >> x.bits,
        "nsw": lambda x, n: n < x.bits and not check_signed(x.signed << n, x.bits)[1],
    },
)
G_LSHR = lanewise(
    "G_LSHR",
    "I = I, J",
    "Shifts zeros in from the left; poison from the width on.",
    meaning=lambda x, n: x >> n if n < x.bits else POISON,
    spread=Spread.MOVES,
    promises=_DROPS_ZEROS,
)
G_ASHR = lanewise(
    "G_ASHR",
    "I = I, J",
    "Shifts the sign in; poison from the width on.",
    meaning=lambda x, n: x.signed >> n if n < x.bits else POISON,
    spread=Spread.MOVES,
    promises=_DROPS_ZEROS,
)
G_FSHL = lanewise(
    "G_FSHL",
    "I = I, I, J",
    "The high half of the pair, shifted left modulo the width.",
    meaning=lambda x, y, n: (x << x.bits | y) << n % x.bits >> x.bits,
    spread=Spread.MOVES,
)
G_FSHR = lanewise(
    "G_FSHR",
    "I = I, I, J",
    "The low half of the pair, shifted right modulo the width.",
    meaning=lambda x, y, n: (x << x.bits | y) >> n % x.bits,
    spread=Spread.MOVES,
)
G_ROTL = lanewise(
    "G_ROTL",
    "I = I, J",
    "Rotates left.",
    meaning=lambda x, n: (x << x.bits | x) >> -n % x.bits,
    spread=Spread.MOVES,
)
G_ROTR = lanewise(
    "G_ROTR",
    "I = I, J",
    "Rotates right.",
    meaning=lambda x, n: (x << x.bits | x) >> n % x.bits,
    spread=Spread.MOVES,
)
G_UBFX = lanewise(
    "G_UBFX",
    "I = I, J, J",
    "The field at an offset, of a width, zero-extended.",
    meaning=lambda x, at, n: (x >> at) % (1 << n) if at < x.bits >= at + n else POISON,
    spread=Spread.MOVES,
)
G_SBFX = lanewise(
    "G_SBFX",
    "I = I, J, J",
    "The field at an offset, of a width, sign-extended.",
    meaning=lambda x, at, n: low_signed(x >> at, n) if at < x.bits >= at + n else POISON,
    spread=Spread.MOVES,
)
G_CTLZ = lanewise(
    "G_CTLZ",
    "I = J",
    "Counts leading zeros.",
    meaning=lambda x: x.bits - x.bit_length(),
    spread=Spread.COMPARES,
)
G_CTTZ = lanewise(
    "G_CTTZ",
    "I = J",
    "Counts trailing zeros.",
    meaning=lambda x: (x & -x).bit_length() - 1 if x else x.bits,
    spread=Spread.COMPARES,
)
G_CTLZ_ZERO_UNDEF = lanewise(
    "G_CTLZ_ZERO_UNDEF",
    "I = J",
    "Counts leading zeros; poison for 0.",
    meaning=lambda x: x.bits - x.bit_length() if x else POISON,
    spread=Spread.COMPARES,
)
G_CTTZ_ZERO_UNDEF = lanewise(
    "G_CTTZ_ZERO_UNDEF",
    "I = J",
    "Counts trailing zeros; poison for 0.",
    meaning=lambda x: (x & -x).bit_length() - 1 if x else POISON,
    spread=Spread.COMPARES,
)
G_CTPOP = lanewise("G_CTPOP", "I = J", "Counts ones.", meaning=int.bit_count)
G_BSWAP = lanewise(
    "G_BSWAP",
    "I = I",
    "Reverses the bytes.",
    check=_whole_bytes,
    meaning=lambda x: int.from_bytes(x.to_bytes(x.bits // 8, "little"), "big"),
    spread=Spread.MOVES,
)
G_BITREVERSE = lanewise(
    "G_BITREVERSE",
    "I = I",
    "Reverses the bits.",
    meaning=lambda x: int(f"{x:0{x.bits}b}"[::-1], 2),
    spread=Spread.MOVES,
)

G_ICMP = lanewise(
    "G_ICMP",
    "B = N, N",
    "Compares integers or pointers.",
    attributes=("intpred",),
    meaning=compare,
    spread=Spread.COMPARES,
    promises={"samesign": lambda x, y: (x.signed < 0) == (y.signed < 0)},
)
G_UCMP = lanewise(
    "G_UCMP",
    "I = J, J",
    "-1, 0 or 1, as the unsigned operands compare.",
    meaning=lambda x, y: (x > y) - (x < y),
    spread=Spread.COMPARES,
)
G_SCMP = lanewise(
    "G_SCMP",
    "I = J, J",
    "-1, 0 or 1, as the signed operands compare.",
    meaning=lambda x, y: (x.signed > y.signed) - (x.signed < y.signed),
    spread=Spread.COMPARES,
)

G_TRUNC = lanewise(
    "G_TRUNC", "I = J", "Keeps the low bits.", check=narrows, meaning=_truncate, spread=Spread.MOVES
)
G_ZEXT = lanewise(
    "G_ZEXT",
    "I = J",
    "Widens with zeros.",
    check=widens,
    meaning=lambda x: x,
    spread=Spread.MOVES,
    promises=NOT_NEGATIVE,
)
G_SEXT = lanewise(
    "G_SEXT",
    "I = J",
    "Widens with the sign.",
    check=widens,
    meaning=lambda x: x.signed,
    spread=Spread.MOVES,
)
G_ANYEXT = lanewise(
    "G_ANYEXT",
    "I = J",
    "Widens with undefined bits.",
    check=widens,
    meaning=lambda x: x,
    spread=Spread.MOVES,
)
G_SEXT_INREG = lanewise(
    "G_SEXT_INREG",
    "I = I",
    "Sign-extends so many low bits.",
    attributes=("integer",),
    check=_field_fits,
    meaning=low_signed,
    spread=Spread.MOVES,
)
