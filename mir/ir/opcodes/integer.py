"""Integer arithmetic, bit operations, comparisons and changes of width."""

from mir.ir.opcode import COMMUTES, lanewise
from mir.ir.shapes import Shape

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


G_ADD = lanewise("G_ADD", "I = I, I", "The sum, wrapping.", COMMUTES)
G_SUB = lanewise("G_SUB", "I = I, I", "The difference, wrapping.")
G_MUL = lanewise("G_MUL", "I = I, I", "The low half of the product.", COMMUTES)
G_UMULH = lanewise("G_UMULH", "I = I, I", "The high half of the unsigned product.", COMMUTES)
G_SMULH = lanewise("G_SMULH", "I = I, I", "The high half of the signed product.", COMMUTES)
G_UDIV = lanewise("G_UDIV", "I = I, I", "The unsigned quotient.")
G_SDIV = lanewise("G_SDIV", "I = I, I", "The signed quotient, rounded toward zero.")
G_UREM = lanewise("G_UREM", "I = I, I", "The unsigned remainder.")
G_SREM = lanewise("G_SREM", "I = I, I", "The remainder, with the dividend's sign.")
G_UDIVREM = lanewise("G_UDIVREM", "I, I = I, I", "The unsigned quotient and remainder.")
G_SDIVREM = lanewise("G_SDIVREM", "I, I = I, I", "The signed quotient and remainder.")
G_ABS = lanewise("G_ABS", "I = I", "The magnitude; the least value stays as it is.")
G_ABDU = lanewise("G_ABDU", "I = I, I", "The distance between unsigned values.", COMMUTES)
G_ABDS = lanewise("G_ABDS", "I = I, I", "The distance between signed values.", COMMUTES)
G_UMIN = lanewise("G_UMIN", "I = I, I", "The unsigned minimum.", COMMUTES)
G_UMAX = lanewise("G_UMAX", "I = I, I", "The unsigned maximum.", COMMUTES)
G_SMIN = lanewise("G_SMIN", "I = I, I", "The signed minimum.", COMMUTES)
G_SMAX = lanewise("G_SMAX", "I = I, I", "The signed maximum.", COMMUTES)

G_UADDO = lanewise("G_UADDO", "I, B = I, I", "The sum and its carry.", COMMUTES)
G_SADDO = lanewise("G_SADDO", "I, B = I, I", "The sum, and whether it overflows.", COMMUTES)
G_USUBO = lanewise("G_USUBO", "I, B = I, I", "The difference and its borrow.")
G_SSUBO = lanewise("G_SSUBO", "I, B = I, I", "The difference, and whether it overflows.")
G_UMULO = lanewise("G_UMULO", "I, B = I, I", "The product, and whether it wraps.", COMMUTES)
G_SMULO = lanewise("G_SMULO", "I, B = I, I", "The product, and whether it overflows.", COMMUTES)
G_UADDE = lanewise("G_UADDE", "I, B = I, I, B", "The sum with a carry in, and its carry.")
G_SADDE = lanewise("G_SADDE", "I, B = I, I, B", "The sum with a carry in, and its overflow.")
G_USUBE = lanewise("G_USUBE", "I, B = I, I, B", "The difference with a borrow in, and its borrow.")
G_SSUBE = lanewise("G_SSUBE", "I, B = I, I, B", "The difference less a borrow, and its overflow.")
G_UADDSAT = lanewise("G_UADDSAT", "I = I, I", "The unsigned sum, clamped.", COMMUTES)
G_SADDSAT = lanewise("G_SADDSAT", "I = I, I", "The signed sum, clamped.", COMMUTES)
G_USUBSAT = lanewise("G_USUBSAT", "I = I, I", "The unsigned difference, clamped.")
G_SSUBSAT = lanewise("G_SSUBSAT", "I = I, I", "The signed difference, clamped.")
G_USHLSAT = lanewise("G_USHLSAT", "I = I, J", "The unsigned left shift, clamped.")
G_SSHLSAT = lanewise("G_SSHLSAT", "I = I, J", "The signed left shift, clamped.")

G_AND = lanewise("G_AND", "I = I, I", "Bitwise and.", COMMUTES)
G_OR = lanewise("G_OR", "I = I, I", "Bitwise or.", COMMUTES)
G_XOR = lanewise("G_XOR", "I = I, I", "Bitwise exclusive or.", COMMUTES)
G_SHL = lanewise("G_SHL", "I = I, J", "Shifts left; poison from the width on.")
G_LSHR = lanewise("G_LSHR", "I = I, J", "Shifts zeros in from the left; poison from the width on.")
G_ASHR = lanewise("G_ASHR", "I = I, J", "Shifts the sign in; poison from the width on.")
G_FSHL = lanewise(
    "G_FSHL", "I = I, I, J", "The high half of the pair, shifted left modulo the width."
)
G_FSHR = lanewise(
    "G_FSHR", "I = I, I, J", "The low half of the pair, shifted right modulo the width."
)
G_ROTL = lanewise("G_ROTL", "I = I, J", "Rotates left.")
G_ROTR = lanewise("G_ROTR", "I = I, J", "Rotates right.")
G_UBFX = lanewise("G_UBFX", "I = I, J, J", "The field at an offset, of a width, zero-extended.")
G_SBFX = lanewise("G_SBFX", "I = I, J, J", "The field at an offset, of a width, sign-extended.")
G_CTLZ = lanewise("G_CTLZ", "I = J", "Counts leading zeros.")
G_CTTZ = lanewise("G_CTTZ", "I = J", "Counts trailing zeros.")
G_CTLZ_ZERO_UNDEF = lanewise("G_CTLZ_ZERO_UNDEF", "I = J", "Counts leading zeros; poison for 0.")
G_CTTZ_ZERO_UNDEF = lanewise("G_CTTZ_ZERO_UNDEF", "I = J", "Counts trailing zeros; poison for 0.")
G_CTPOP = lanewise("G_CTPOP", "I = J", "Counts ones.")
G_BSWAP = lanewise("G_BSWAP", "I = I", "Reverses the bytes.", check=_whole_bytes)
G_BITREVERSE = lanewise("G_BITREVERSE", "I = I", "Reverses the bits.")

G_ICMP = lanewise("G_ICMP", "B = N, N", "Compares integers or pointers.", attributes=("intpred",))
G_UCMP = lanewise("G_UCMP", "I = J, J", "-1, 0 or 1, as the unsigned operands compare.")
G_SCMP = lanewise("G_SCMP", "I = J, J", "-1, 0 or 1, as the signed operands compare.")

G_TRUNC = lanewise("G_TRUNC", "I = J", "Keeps the low bits.", check=narrows)
G_ZEXT = lanewise("G_ZEXT", "I = J", "Widens with zeros.", check=widens)
G_SEXT = lanewise("G_SEXT", "I = J", "Widens with the sign.", check=widens)
G_ANYEXT = lanewise("G_ANYEXT", "I = J", "Widens with undefined bits.", check=widens)
G_SEXT_INREG = lanewise(
    "G_SEXT_INREG",
    "I = I",
    "Sign-extends so many low bits.",
    attributes=("integer",),
    check=_field_fits,
)
