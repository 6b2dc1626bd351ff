"""Lesson 3. Replace a multiplication by a power of two with a shift."""

from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.values import Value
from mir.passes.combine import combine
from mir.rewrite.matched import Matched
from mir.rewrite.patterns import power_of_two, variables

x, c = variables("x c")


@combine(op.G_MUL(x, power_of_two(c)))
def multiply_by_shifting(b: Builder, x: Value, c: Matched) -> Value:
    # SOLUTION
    """A factor of 2^n moves the bits n places."""
    return b.shl(x, c.log2)
    # STARTER """To do: say why the rule is right, once it is."""
    # STARTER return b.shl(x, c.value, flags=b.shape.flags)
