"""Changes the types of math functions. Their lowerings are in the package `math`."""

from mir.ir import opcodes as op
from mir.ir.opcode import LANEWISE, OPCODES
from mir.ir.values import Value
from mir.passes.legalize.builder import LegalizingBuilder as Builder
from mir.passes.legalize.registry import narrowing, widening
from mir.rewrite.rewriter import within_ulps

APPROXIMATED = [each for each in OPCODES.values() if each.approximate and each.traits & LANEWISE]


@widening(*APPROXIMATED, letters="F")
@within_ulps(1)
def approximate_in_wider_float(b: Builder, *operands: Value) -> Value:
    """The wider result's error all but vanishes in rounding it."""
    return b.fptrunc(b.shape.type, *b.again_at_goal(operands, op.G_FPEXT))


@narrowing(op.G_FROOTN)
@within_ulps(4)
def root_in_two_steps(b: Builder, x: Value, degree: Value) -> Value:
    """A root of a degree that fits has the right sign, and a power of it the right size."""
    limit, type = 1 << b.goal.bits - 2, x.type
    clamped = b.trunc(b.goal, b.smax(b.smin(degree, limit), -limit))
    clamped = b.or_(clamped, b.and_(b.trunc(b.goal, degree), 1))
    root = b.frootn(x, clamped)
    if type.bits == 16:  # a half cannot tell such degrees apart
        return root
    share = b.fmaxnum(b.fdiv(b.sitofp(type, clamped), b.sitofp(type, degree)), 2.0**-64)
    return b.fcopysign(b.fpow(b.fabs(root), share), root)
