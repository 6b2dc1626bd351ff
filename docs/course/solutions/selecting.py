"""Lesson 6. Select minimum and maximum without OpenCL's library: compare, then OpSelect."""

from mir.ir import opcodes as op
from mir.ir.values import Value
from targets.spirv.select import selector
from targets.spirv.select.builder import SelectionBuilder, booleans

# When the first operand is the answer.
FIRST_WINS = {
    op.G_UMIN: "OpULessThan",
    # SOLUTION
    op.G_UMAX: "OpUGreaterThan",
    op.G_SMIN: "OpSLessThan",
    op.G_SMAX: "OpSGreaterThan",
    # STARTER # To do: G_UMAX, G_SMIN and G_SMAX.
}


@selector.rule(*FIRST_WINS)
def compare_then_choose(b: SelectionBuilder, x: Value, y: Value) -> Value:
    """The answer is one of the operands, and a comparison says which."""
    first_wins = b.instruction(FIRST_WINS[b.shape.opcode], booleans(x.type), x, y)
    # SOLUTION
    return b.OpSelect(x.type, first_wins, x, y)
    # STARTER return x  # To do: choose by first_wins.
