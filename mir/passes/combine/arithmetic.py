"""Identities and cheaper forms of integer arithmetic."""

from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.values import Value
from mir.passes.combine.registry import combine
from mir.rewrite.patterns import any_of, one, power_of_two, variables, zero

x, c = variables("x c")


@combine(op.COPY(x))
def propagate_copy(b: Builder, x: Value) -> Value:
    """A copy is its operand."""
    return x


@combine(any_of(op.G_ADD, op.G_SUB, op.G_OR, op.G_XOR, op.G_PTR_ADD)(x, zero), op.G_MUL(x, one))
def drop_identity(b: Builder, x: Value) -> Value:
    """The other operand changes nothing."""
    return x


@combine(op.G_MUL(x, power_of_two(c)))
def multiply_by_shifting(b: Builder, x: Value, c: Value) -> Value:
    """Each doubling moves the bits one place."""
    assert c.integer and c.signed
    kept = {"nuw", "nsw"} if c.signed > 0 else {"nuw"}
    return b.shl(x, c.integer.bit_length() - 1, flags=b.shape.flags & kept)
