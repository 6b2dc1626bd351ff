"""Combines that only SPIR-V wants."""

from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.shapes import NO_FLAGS
from mir.ir.values import Register, Value
from mir.passes.combine.registry import combine
from mir.rewrite.patterns import any_of, integer, named, variables
from mir.rewrite.rewriter import Rule

COMBINES: list[Rule] = []
LONGEST_STRIDE = 1 << 30

pointer, offset, index, scale = variables("pointer offset index scale")


@combine(
    op.G_PTR_ADD(pointer, named(offset, any_of(op.G_MUL, op.G_SHL)(index, integer(scale)))),
    into=COMBINES,
)
def index_by_elements(
    b: Builder, pointer: Value, offset: Register, index: Value, scale: Value
) -> Value | None:
    """An access chain scales its index by itself."""
    assert offset.definition and scale.integer is not None
    scaling = offset.definition.shape
    stride = scale.integer if scaling.opcode is op.G_MUL else 1 << min(scale.integer, 31)
    never_wraps = "nsw" in scaling.flags and stride < 1 << index.type.bits - 1
    if (
        pointer.type.is_vector
        or not 0 < stride < LONGEST_STRIDE
        or not (never_wraps or index.type.bits == 64)
    ):
        return None
    return b.build(
        op.G_PTR_INDEX,
        [pointer.type],
        [pointer, index],
        (stride,),
        b.shape.flags if never_wraps else NO_FLAGS,
    )[0]
