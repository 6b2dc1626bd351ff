"""Lesson 4. Lower G_UADDSAT: x + y, or the greatest unsigned number if that sum would wrap."""

from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.values import Value
from mir.passes.legalize.registry import lowering


@lowering(op.G_UADDSAT)
def add_then_clamp(b: Builder, x: Value, y: Value) -> Value:
    # SOLUTION
    """An unsigned sum has wrapped exactly when it is below an operand."""
    total = b.add(x, y)
    return b.select(b.icmp("ult", total, x), b.all_ones(x.type), total)
    # STARTER """To do: clamp the sum. b.icmp, b.select and b.all_ones(x.type) will help."""
    # STARTER return b.add(x, y)
