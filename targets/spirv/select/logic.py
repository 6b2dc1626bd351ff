"""Booleans, comparisons and selects."""

from mir.ir import opcodes as op
from mir.ir.types import BOOL, i32
from mir.ir.values import Value
from targets.spirv.select.builder import SelectionBuilder, shared

LOGICAL = {op.G_AND: "OpLogicalAnd", op.G_OR: "OpLogicalOr", op.G_XOR: "OpLogicalNotEqual"}
RELATIONS = {
    "eq": "Equal",
    "ne": "NotEqual",
    "gt": "GreaterThan",
    "ge": "GreaterThanEqual",
    "lt": "LessThan",
    "le": "LessThanEqual",
}
TRUE_AS = {op.G_ZEXT: 1, op.G_ANYEXT: 1, op.G_SEXT: -1, op.G_UITOFP: 1.0, op.G_SITOFP: -1.0}


@shared.rule(*LOGICAL, bank=BOOL)
def logical_operation(b: SelectionBuilder, x: Value, y: Value) -> Value:
    """SPIR-V's bitwise instructions do not take booleans."""
    return b.instruction(LOGICAL[b.shape.opcode], x.type, x, y)


@shared.rule(*TRUE_AS, bank=BOOL)
def boolean_to_number(b: SelectionBuilder, x: Value) -> Value:
    """A boolean has no bits, so it chooses between two numbers."""
    type = b.shape.type
    return b.OpSelect(type, x, b.constant(type, TRUE_AS[b.shape.opcode]), b.constant(type, 0))


@shared.rule(op.G_TRUNC, when=lambda shape: shape.type.bank == BOOL)
def low_bit_to_boolean(b: SelectionBuilder, x: Value) -> Value:
    """Truncating to one bit tests the lowest."""
    low = b.OpBitwiseAnd(x.type, x, b.constant(x.type, 1))
    return b.OpINotEqual(b.shape.type, low, b.constant(x.type, 0))


@shared.rule(op.G_ICMP)
def compare_integers(b: SelectionBuilder, x: Value, y: Value) -> Value:
    """Only numbers have an order, and even OpPtrEqual needs SPIR-V 1.4, so compare numbers."""
    if x.type.is_pointer:
        x, y = (b.OpConvertPtrToU(b.size_type, each) for each in (x, y))
    predicate = b.shape.predicate
    if x.type.bank == BOOL and predicate not in ("eq", "ne"):
        numbers, true = x.type.with_element(i32), -1 if predicate[0] == "s" else 1
        choices = b.constant(numbers, true), b.constant(numbers, 0)
        x, y = (b.OpSelect(numbers, each, *choices) for each in (x, y))
    family = "Logical" if x.type.bank == BOOL else predicate[:-2].upper() or "I"
    return b.instruction(f"Op{family}{RELATIONS[predicate[-2:]]}", b.shape.type, x, y)


@shared.rule(op.G_FCMP)
def compare_floats(b: SelectionBuilder, x: Value, y: Value) -> Value:
    """An ordered comparison is false for NaN, and an unordered one is true."""
    predicate, type = b.shape.predicate, b.shape.type
    if predicate in ("true", "false"):
        return b.constant(type, predicate == "true")
    if predicate in ("ord", "uno"):
        return b.instruction("OpOrdered" if predicate == "ord" else "OpUnordered", type, x, y)
    family = "FOrd" if predicate[0] == "o" else "FUnord"
    return b.instruction(f"Op{family}{RELATIONS[predicate[1:]]}", type, x, y)


@shared.rule(op.G_SELECT)
def select(b: SelectionBuilder, condition: Value, x: Value, y: Value) -> Value:
    """Before SPIR-V 1.4, each lane needs a condition of its own."""
    if condition.type.lanes != x.type.lanes:
        condition = b.OpCompositeConstruct(
            x.type.with_element(condition.type), *[condition] * x.type.lanes
        )
    return b.OpSelect(x.type, condition, x, y)


@shared.rule(op.G_FREEZE)
def freeze(b: SelectionBuilder, x: Value) -> Value:
    """A register already holds one value. Each use of OpUndef may see another, so pick zero."""
    if x.constant is None:
        return x
    lanes = tuple(lane if isinstance(lane, int) else 0 for lane in x.constant.lanes)
    return x.constant._replace(data=lanes if x.type.is_vector else lanes[0])


@shared.rule(op.COPY, op.G_BITCAST)
def reinterpret(b: SelectionBuilder, x: Value) -> Value:
    """A copy to another bank keeps the bits."""
    return b.bitcast(b.shape.type, x)
