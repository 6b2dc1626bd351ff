"""Ids and sizes. DXIL has only the ids, in 32 bits and for a constant dimension.

The work-group size is a constant. The host passes the number of groups in a constant buffer.
"""

from collections.abc import Sequence
from math import prod

from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.module import Global, Module
from mir.ir.shapes import Shape
from mir.ir.types import Space, array, i32, s32
from mir.ir.values import Value
from mir.passes.addressing.objects import OBJECT, WORD, Object
from mir.rewrite.rewriter import Rewriter

LAUNCH = "gmir.launch"  # the groups along x, y and z, then the number of dimensions
DIMENSIONS = 3
BY_DIMENSION = (op.G_GLOBAL_ID, op.G_LOCAL_ID, op.G_GROUP_ID, op.G_GLOBAL_OFFSET, *op.SIZE_QUERIES)
OF_WAVES = (op.G_SUBGROUP_ID, op.G_SUBGROUP_SIZE, op.G_NUM_SUBGROUPS, op.G_ENQUEUED_NUM_SUBGROUPS)
AS_THEY_ARE = (op.G_WORK_DIM, op.G_LOCAL_INDEX, op.G_SUBGROUP_LOCAL_ID, op.G_SUBGROUP_MAX_SIZE)
QUERIES = frozenset((*BY_DIMENSION, *OF_WAVES, *AS_THEY_ARE, op.G_GLOBAL_INDEX))


def simplify_queries(module: Module) -> None:
    size = next(each.local_size for each in module.functions.values() if each.is_kernel)
    assert size
    key = _Queries, module.layout, size
    module.context.cache(key, lambda: _Queries(module, size)).run(module)


def declare_launch_buffer(module: Module) -> None:
    """Like any other object, it goes again if nothing reads it."""
    object = Object("uniform", binding=1, is_writable=False, name=LAUNCH)
    module.globals[LAUNCH] = Global(
        LAUNCH,
        array(DIMENSIONS + 1, i32),
        module.layout.pointer_to(Space.GLOBAL),
        align=WORD,
        metadata={OBJECT: object.as_metadata()},
    )


class _Queries(Rewriter):
    def __init__(self, module: Module, size: Sequence[int]) -> None:
        super().__init__(module.context)
        self.layout, self.size = module.layout, size

    def keeps(self, shape: Shape) -> bool:
        return shape.opcode not in QUERIES

    def builder(self) -> Builder:
        return Builder(self.layout)

    def rewrite(self, b: Builder, shape: Shape, operands: list[Value]) -> Sequence[Value]:
        if shape.opcode is op.G_GLOBAL_INDEX:
            return [self.global_index(b)]
        if shape.opcode in BY_DIMENSION:
            value = self.by_dimension(b, operands[0])
        elif shape.opcode in OF_WAVES:
            value = self.of_waves(b)
        else:
            value = b.apply(shape.opcode, s32)
        return [b.resize(shape.type, value)]

    def by_dimension(self, b: Builder, dimension: Value) -> Value:
        value: Value = b.constant(s32, b.shape.opcode in op.SIZE_QUERIES)
        if dimension.integer is not None:
            return self.along(b, dimension.integer) if dimension.integer < DIMENSIONS else value
        for axis in range(min(DIMENSIONS, 1 << dimension.type.bits)):
            value = b.select(b.icmp("eq", dimension, axis), self.along(b, axis), value)
        return value

    def along(self, b: Builder, axis: int) -> Value:
        """A dispatch starts at zero, and all of its groups are full."""
        opcode, size = b.shape.opcode, b.constant(s32, self.size[axis])
        if opcode is op.G_GLOBAL_OFFSET:
            return b.constant(s32, 0)
        if opcode in (op.G_LOCAL_SIZE, op.G_ENQUEUED_LOCAL_SIZE):
            return size
        if opcode is op.G_GLOBAL_SIZE:
            return b.mul(b.num_groups(s32, axis), size)
        return b.build(opcode, [s32], [b.constant(s32, axis)])[0]

    def global_index(self, b: Builder) -> Value:
        type = b.shape.type
        index = b.resize(type, b.global_id(s32, DIMENSIONS - 1))
        for axis in reversed(range(DIMENSIONS - 1)):
            row = b.resize(type, b.mul(b.num_groups(s32, axis), self.size[axis]))
            index = b.add(b.mul(index, row), b.resize(type, b.global_id(s32, axis)))
        return index

    def of_waves(self, b: Builder) -> Value:
        """Waves are taken to hold consecutive work-items, so that only the last is short."""
        lanes, total = b.subgroup_max_size(s32), prod(self.size)
        if b.shape.opcode not in (op.G_SUBGROUP_ID, op.G_SUBGROUP_SIZE):
            return b.udiv(b.add(lanes, total - 1), lanes)
        wave = b.udiv(b.local_index(s32), lanes)
        if b.shape.opcode is op.G_SUBGROUP_ID:
            return wave
        return b.umin(lanes, b.sub(total, b.mul(wave, lanes)))
