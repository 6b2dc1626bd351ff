"""IEEE 754 arithmetic on half, float and double, conversions, and the math library."""

import math
import operator
from collections.abc import Callable
from typing import Any

from mir.ir import ieee
from mir.ir.integers import clamp_signed, clamp_unsigned
from mir.ir.opcode import COMMUTES, Spread, lanewise
from mir.ir.opcodes.integer import NOT_NEGATIVE, narrows, widens
from mir.ir.shapes import Shape
from mir.ir.values import POISON

# In LLVM's order: bits 0 to 3 of the index say equal, greater, less and unordered.
FLOAT_PREDICATES = (
    *("false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord"),
    *("uno", "ueq", "ugt", "uge", "ult", "ule", "une", "true"),
)


def _compare_floats(x: float, y: float, predicate: str) -> int:
    relation = 0 if x == y else 1 if x > y else 2 if x < y else 3
    return FLOAT_PREDICATES.index(predicate) >> relation & 1


def _to_integer(clamp: Callable[[int, int], int]) -> Callable[..., Any]:
    def convert(x: float, *, shape: Shape) -> Any:
        fits = math.isfinite(x) and int(x) == clamp(int(x), shape.type.element.bits)
        return int(x) if fits else POISON

    return convert


G_FADD = lanewise("G_FADD", "F = F, F", "The sum.", COMMUTES, meaning=operator.add)
G_FSUB = lanewise("G_FSUB", "F = F, F", "The difference.", meaning=operator.sub)
G_FMUL = lanewise("G_FMUL", "F = F, F", "The product.", COMMUTES, meaning=operator.mul)
G_FDIV = lanewise("G_FDIV", "F = F, F", "The quotient.", meaning=ieee.divide)
G_FREM = lanewise(
    "G_FREM", "F = F, F", "The remainder, with the dividend's sign.", meaning=math.fmod
)
G_FMA = lanewise(
    "G_FMA",
    "F = F, F, F",
    "x * y + z, rounded once.",
    COMMUTES,
    meaning=lambda x, y, z, *, shape: ieee.fma(x, y, z, shape.type.element.bits),
)
G_FMAD = lanewise(
    "G_FMAD",
    "F = F, F, F",
    "x * y + z, rounded twice.",
    COMMUTES,
    meaning=lambda x, y, z, *, shape: ieee.rounded(x * y, shape.type.element.bits) + z,
)
G_FNEG = lanewise(
    "G_FNEG",
    "F = F",
    "Flips the sign bit.",
    meaning=lambda x: x ^ 1 << x.bits - 1,
    spread=Spread.MOVES,
)
G_FABS = lanewise(
    "G_FABS",
    "F = F",
    "Clears the sign bit.",
    meaning=lambda x: x % (1 << x.bits - 1),
    spread=Spread.MOVES,
)
G_FCOPYSIGN = lanewise(
    "G_FCOPYSIGN",
    "F = F, G",
    "The first operand with the second's sign.",
    meaning=lambda x, y: x % (1 << x.bits - 1) | (y.signed < 0) << x.bits - 1,
    spread=Spread.MOVES,
)
G_FCANONICALIZE = lanewise(
    "G_FCANONICALIZE", "F = F", "Quiets a signalling NaN.", meaning=lambda x: x
)
G_FMINNUM = lanewise(
    "G_FMINNUM",
    "F = F, F",
    "The minimum; a number wins over NaN.",
    COMMUTES,
    meaning=ieee.minimum_number,
)
G_FMAXNUM = lanewise(
    "G_FMAXNUM",
    "F = F, F",
    "The maximum; a number wins over NaN.",
    COMMUTES,
    meaning=ieee.maximum_number,
)
G_FMINIMUM = lanewise(
    "G_FMINIMUM",
    "F = F, F",
    "The minimum; NaN wins, and -0 is below 0.",
    COMMUTES,
    meaning=ieee.minimum,
)
G_FMAXIMUM = lanewise(
    "G_FMAXIMUM",
    "F = F, F",
    "The maximum; NaN wins, and -0 is below 0.",
    COMMUTES,
    meaning=ieee.maximum,
)
G_FMINIMUMNUM = lanewise(
    "G_FMINIMUMNUM",
    "F = F, F",
    "G_FMINNUM, with -0 below 0.",
    COMMUTES,
    meaning=ieee.minimum_number,
)
G_FMAXIMUMNUM = lanewise(
    "G_FMAXIMUMNUM",
    "F = F, F",
    "G_FMAXNUM, with -0 below 0.",
    COMMUTES,
    meaning=ieee.maximum_number,
)

G_FCMP = lanewise(
    "G_FCMP", "B = F, F", "Compares floats.", attributes=("floatpred",), meaning=_compare_floats
)
G_IS_FPCLASS = lanewise(
    "G_IS_FPCLASS",
    "B = F",
    "Tests for the classes in LLVM's ten-bit mask.",
    attributes=("integer",),
    meaning=lambda x, mask: mask >> ieee.class_of(x, x.bits),
    spread=Spread.INSPECTS,
)

G_FPEXT = lanewise("G_FPEXT", "F = G", "Widens exactly.", check=widens, meaning=lambda x: x)
G_FPTRUNC = lanewise(
    "G_FPTRUNC", "F = G", "Narrows to the nearest.", check=narrows, meaning=lambda x: x
)
G_FPTOSI = lanewise(
    "G_FPTOSI",
    "I = F",
    "Truncates to a signed integer; poison out of range.",
    meaning=_to_integer(clamp_signed),
)
G_FPTOUI = lanewise(
    "G_FPTOUI",
    "I = F",
    "Truncates to an unsigned integer; poison out of range.",
    meaning=_to_integer(clamp_unsigned),
)
G_FPTOSI_SAT = lanewise(
    "G_FPTOSI_SAT",
    "I = F",
    "G_FPTOSI, clamped; NaN gives 0.",
    meaning=lambda x, *, shape: clamp_signed(x, shape.type.element.bits) if x == x else 0,
)
G_FPTOUI_SAT = lanewise(
    "G_FPTOUI_SAT",
    "I = F",
    "G_FPTOUI, clamped; NaN gives 0.",
    meaning=lambda x, *, shape: clamp_unsigned(x, shape.type.element.bits) if x == x else 0,
)
G_SITOFP = lanewise(
    "G_SITOFP", "F = I", "The float nearest to a signed integer.", meaning=lambda x: x.signed
)
G_UITOFP = lanewise(
    "G_UITOFP",
    "F = I",
    "The float nearest to an unsigned integer.",
    meaning=lambda x: x,
    promises=NOT_NEGATIVE,
)

G_FFLOOR = lanewise("G_FFLOOR", "F = F", "Rounds down.", meaning=ieee.to_integral(math.floor))
G_FCEIL = lanewise("G_FCEIL", "F = F", "Rounds up.", meaning=ieee.to_integral(math.ceil))
G_FRINT = lanewise(
    "G_FRINT",
    "F = F",
    "Rounds to the nearest integer, ties to even.",
    meaning=ieee.to_integral(round),
)
G_INTRINSIC_TRUNC = lanewise(
    "G_INTRINSIC_TRUNC", "F = F", "Rounds toward zero.", meaning=ieee.to_integral(math.trunc)
)
G_INTRINSIC_ROUND = lanewise(
    "G_INTRINSIC_ROUND",
    "F = F",
    "Rounds to the nearest, ties away from 0.",
    meaning=ieee.to_integral(ieee.away_from_zero),
)
G_FLDEXP = lanewise(
    "G_FLDEXP",
    "F = F, I",
    "Scales by a power of two.",
    meaning=lambda x, n: ieee.scale(x, n.signed),
)
G_FFREXP = lanewise(
    "G_FFREXP", "F, I = F", "The fraction in [0.5, 1), and the power of two.", meaning=math.frexp
)
G_FMODF = lanewise(
    "G_FMODF", "F, F = F", "The fractional and the integral part.", meaning=math.modf
)

G_FSQRT = lanewise("G_FSQRT", "F = F", "The square root.", meaning=math.sqrt)
G_FEXP = lanewise("G_FEXP", "F = F", "e to the power.", meaning=math.exp, approximate=True)
G_FEXP2 = lanewise("G_FEXP2", "F = F", "2 to the power.", meaning=math.exp2, approximate=True)
G_FEXP10 = lanewise(
    "G_FEXP10", "F = F", "10 to the power.", meaning=lambda x: ieee.power(10, x), approximate=True
)
G_FLOG = lanewise(
    "G_FLOG", "F = F", "The natural logarithm.", meaning=ieee.logarithm(math.log), approximate=True
)
G_FLOG2 = lanewise(
    "G_FLOG2",
    "F = F",
    "The logarithm to base 2.",
    meaning=ieee.logarithm(math.log2),
    approximate=True,
)
G_FLOG10 = lanewise(
    "G_FLOG10",
    "F = F",
    "The logarithm to base 10.",
    meaning=ieee.logarithm(math.log10),
    approximate=True,
)
G_FPOW = lanewise("G_FPOW", "F = F, F", "x to the power y.", meaning=ieee.power, approximate=True)
G_FPOWI = lanewise(
    "G_FPOWI",
    "F = F, I",
    "x to an integer power.",
    meaning=lambda x, n: ieee.power(x, n.signed),
    approximate=True,
)
G_FSIN = lanewise("G_FSIN", "F = F", "The sine.", meaning=math.sin, approximate=True)
G_FCOS = lanewise("G_FCOS", "F = F", "The cosine.", meaning=math.cos, approximate=True)
G_FTAN = lanewise("G_FTAN", "F = F", "The tangent.", meaning=math.tan, approximate=True)
G_FASIN = lanewise("G_FASIN", "F = F", "The inverse sine.", meaning=math.asin, approximate=True)
G_FACOS = lanewise("G_FACOS", "F = F", "The inverse cosine.", meaning=math.acos, approximate=True)
G_FATAN = lanewise("G_FATAN", "F = F", "The inverse tangent.", meaning=math.atan, approximate=True)
G_FATAN2 = lanewise(
    "G_FATAN2",
    "F = F, F",
    "The angle of the point (second, first).",
    meaning=math.atan2,
    approximate=True,
)
G_FSINH = lanewise("G_FSINH", "F = F", "The hyperbolic sine.", meaning=ieee.sinh, approximate=True)
G_FCOSH = lanewise(
    "G_FCOSH", "F = F", "The hyperbolic cosine.", meaning=math.cosh, approximate=True
)
G_FTANH = lanewise(
    "G_FTANH", "F = F", "The hyperbolic tangent.", meaning=math.tanh, approximate=True
)
