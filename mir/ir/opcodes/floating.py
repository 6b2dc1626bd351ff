"""IEEE 754 arithmetic on half, float and double, conversions, and the math library."""

from mir.ir.opcode import COMMUTES, lanewise
from mir.ir.opcodes.integer import narrows, widens

# In LLVM's order: bits 0 to 3 of the index say equal, greater, less and unordered.
FLOAT_PREDICATES = (
    *("false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord"),
    *("uno", "ueq", "ugt", "uge", "ult", "ule", "une", "true"),
)

G_FADD = lanewise("G_FADD", "F = F, F", "The sum.", COMMUTES)
G_FSUB = lanewise("G_FSUB", "F = F, F", "The difference.")
G_FMUL = lanewise("G_FMUL", "F = F, F", "The product.", COMMUTES)
G_FDIV = lanewise("G_FDIV", "F = F, F", "The quotient.")
G_FREM = lanewise("G_FREM", "F = F, F", "The remainder, with the dividend's sign.")
G_FMA = lanewise("G_FMA", "F = F, F, F", "x * y + z, rounded once.", COMMUTES)
G_FMAD = lanewise("G_FMAD", "F = F, F, F", "x * y + z, rounded twice.", COMMUTES)
G_FNEG = lanewise("G_FNEG", "F = F", "Flips the sign bit.")
G_FABS = lanewise("G_FABS", "F = F", "Clears the sign bit.")
G_FCOPYSIGN = lanewise("G_FCOPYSIGN", "F = F, G", "The first operand with the second's sign.")
G_FCANONICALIZE = lanewise("G_FCANONICALIZE", "F = F", "Quiets a signalling NaN.")
G_FMINNUM = lanewise("G_FMINNUM", "F = F, F", "The minimum; a number wins over NaN.", COMMUTES)
G_FMAXNUM = lanewise("G_FMAXNUM", "F = F, F", "The maximum; a number wins over NaN.", COMMUTES)
G_FMINIMUM = lanewise(
    "G_FMINIMUM", "F = F, F", "The minimum; NaN wins, and -0 is below 0.", COMMUTES
)
G_FMAXIMUM = lanewise(
    "G_FMAXIMUM", "F = F, F", "The maximum; NaN wins, and -0 is below 0.", COMMUTES
)
G_FMINIMUMNUM = lanewise("G_FMINIMUMNUM", "F = F, F", "G_FMINNUM, with -0 below 0.", COMMUTES)
G_FMAXIMUMNUM = lanewise("G_FMAXIMUMNUM", "F = F, F", "G_FMAXNUM, with -0 below 0.", COMMUTES)

G_FCMP = lanewise("G_FCMP", "B = F, F", "Compares floats.", attributes=("floatpred",))
G_IS_FPCLASS = lanewise(
    "G_IS_FPCLASS",
    "B = F",
    "Tests for the classes in LLVM's ten-bit mask.",
    attributes=("integer",),
)

G_FPEXT = lanewise("G_FPEXT", "F = G", "Widens exactly.", check=widens)
G_FPTRUNC = lanewise("G_FPTRUNC", "F = G", "Narrows to the nearest.", check=narrows)
G_FPTOSI = lanewise("G_FPTOSI", "I = F", "Truncates to a signed integer; poison out of range.")
G_FPTOUI = lanewise("G_FPTOUI", "I = F", "Truncates to an unsigned integer; poison out of range.")
G_FPTOSI_SAT = lanewise("G_FPTOSI_SAT", "I = F", "G_FPTOSI, clamped; NaN gives 0.")
G_FPTOUI_SAT = lanewise("G_FPTOUI_SAT", "I = F", "G_FPTOUI, clamped; NaN gives 0.")
G_SITOFP = lanewise("G_SITOFP", "F = I", "The float nearest to a signed integer.")
G_UITOFP = lanewise("G_UITOFP", "F = I", "The float nearest to an unsigned integer.")

G_FFLOOR = lanewise("G_FFLOOR", "F = F", "Rounds down.")
G_FCEIL = lanewise("G_FCEIL", "F = F", "Rounds up.")
G_FRINT = lanewise("G_FRINT", "F = F", "Rounds to the nearest integer, ties to even.")
G_INTRINSIC_TRUNC = lanewise("G_INTRINSIC_TRUNC", "F = F", "Rounds toward zero.")
G_INTRINSIC_ROUND = lanewise(
    "G_INTRINSIC_ROUND", "F = F", "Rounds to the nearest, ties away from 0."
)
G_FLDEXP = lanewise("G_FLDEXP", "F = F, I", "Scales by a power of two.")
G_FFREXP = lanewise("G_FFREXP", "F, I = F", "The fraction in [0.5, 1), and the power of two.")
G_FMODF = lanewise("G_FMODF", "F, F = F", "The fractional and the integral part.")

G_FSQRT = lanewise("G_FSQRT", "F = F", "The square root.")
G_FEXP = lanewise("G_FEXP", "F = F", "e to the power.")
G_FEXP2 = lanewise("G_FEXP2", "F = F", "2 to the power.")
G_FEXP10 = lanewise("G_FEXP10", "F = F", "10 to the power.")
G_FLOG = lanewise("G_FLOG", "F = F", "The natural logarithm.")
G_FLOG2 = lanewise("G_FLOG2", "F = F", "The logarithm to base 2.")
G_FLOG10 = lanewise("G_FLOG10", "F = F", "The logarithm to base 10.")
G_FPOW = lanewise("G_FPOW", "F = F, F", "x to the power y.")
G_FPOWI = lanewise("G_FPOWI", "F = F, I", "x to an integer power.")
G_FSIN = lanewise("G_FSIN", "F = F", "The sine.")
G_FCOS = lanewise("G_FCOS", "F = F", "The cosine.")
G_FTAN = lanewise("G_FTAN", "F = F", "The tangent.")
G_FASIN = lanewise("G_FASIN", "F = F", "The inverse sine.")
G_FACOS = lanewise("G_FACOS", "F = F", "The inverse cosine.")
G_FATAN = lanewise("G_FATAN", "F = F", "The inverse tangent.")
G_FATAN2 = lanewise("G_FATAN2", "F = F, F", "The angle of the point (second, first).")
G_FSINH = lanewise("G_FSINH", "F = F", "The hyperbolic sine.")
G_FCOSH = lanewise("G_FCOSH", "F = F", "The hyperbolic cosine.")
G_FTANH = lanewise("G_FTANH", "F = F", "The hyperbolic tangent.")
