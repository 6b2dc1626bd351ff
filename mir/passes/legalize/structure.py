"""Instructions that only pass values on. They do the same to each part."""

from mir.ir import opcodes as op
from mir.ir.values import Value
from mir.passes.legalize.builder import LegalizingBuilder
from mir.passes.legalize.registry import on_parts


@on_parts(op.FUNCTION, op.CALL, op.RET)
def pass_as_parts(b: LegalizingBuilder, *operands: Value) -> list[Value]:
    """A parameter or a result is passed as its parts."""
    types = b.shape.results
    part_types = [part for type in types for part in b.support.parts(type)]
    parts = iter(
        b.build(b.shape.opcode, part_types, [part for x in operands for part in b.parts(x)])
    )
    return [b.from_parts(type, [next(parts) for _ in b.support.parts(type)]) for type in types]


@on_parts(op.COPY)
def copy_parts(b: LegalizingBuilder, x: Value) -> Value:
    """A copy is its operand."""
    return x


@on_parts(op.G_PHI)
def phi_for_each_part(b: LegalizingBuilder, *operands: Value) -> Value:
    """Each part takes the same path."""
    values, blocks = map(b.parts, operands[::2]), operands[1::2]
    phis = [
        b.phi(*[each for pair in zip(parts, blocks, strict=True) for each in pair])
        for parts in zip(*values, strict=True)
    ]
    return b.from_parts(b.shape.type, phis)
