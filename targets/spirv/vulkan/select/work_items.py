"""Group operations, and what a shader cannot read from a built-in variable."""

from mir.errors import Refusal
from mir.ir import opcodes as op
from mir.ir.types import i32, vector
from mir.ir.values import Value, symbol
from targets.spirv.handles import SPEC_CONSTANT
from targets.spirv.select.builder import booleans
from targets.spirv.select.builtins.groups import broadcast, group_reduction
from targets.spirv.vulkan.select.builder import ShaderBuilder, selector
from targets.spirv.vulkan.sizes import WORK_DIM


@selector.rule(op.G_WORK_DIM)
def dimensions_as_given_or_used(b: ShaderBuilder) -> Value:
    """A dispatch has three. Unless the host says, count up to the last with several work-items."""
    test, one = booleans(i32), b.constant(i32, 1)
    sizes = b.OpIMul(vector(3, i32), b.built_in("NumWorkgroups"), b.built_in("WorkgroupSize"))
    used: Value = one
    for axis in (1, 2):
        has_several = b.OpUGreaterThan(test, b.OpCompositeExtract(i32, sizes, axis), one)
        used = b.OpSelect(i32, has_several, b.constant(i32, axis + 1), used)
    given = b.OpCopyObject(i32, symbol(WORK_DIM))
    is_given = b.OpUGreaterThanEqual(test, given, one)
    return b.convert(b.shape.type, b.OpSelect(i32, is_given, given, used))


@selector.rule(op.G_GROUP_REDUCE, op.G_GROUP_FREDUCE, op.G_GROUP_BROADCAST)
def among_the_active(b: ShaderBuilder, *operands: Value) -> Value:
    """Where a whole sub-group runs an instruction, those are the active work-items."""
    among, *others = b.shape.attributes
    if among == "workgroup":
        raise Refusal("'prepare' lowers this for a work-group", "compile the original")
    b.shape = b.shape._replace(attributes=("active", *others))
    rule = broadcast if b.shape.opcode is op.G_GROUP_BROADCAST else group_reduction
    return rule(b, *operands)


@selector.rule(*op.INTRINSICS, when=lambda shape: shape.attributes[0] == SPEC_CONSTANT)
def own_specialization_constant(b: ShaderBuilder, number: Value, default: Value) -> Value:
    """It is the one built-in that a shader names just as OpenCL does."""
    from targets.spirv.select.builtins.intrinsics import specialization_constant

    value: Value = specialization_constant(b, number, default)
    return value
