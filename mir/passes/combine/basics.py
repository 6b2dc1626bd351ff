"""What holds for many opcodes: folding, poison and undef, known results, and operand order."""

from mir.analysis.known_bits import TRACKED_OPCODES
from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.opcode import COMMUTES, CONVERGENT, EFFECTS, LANEWISE, OPCODES, READS
from mir.ir.values import UNDEF, Address, Constant, Value
from mir.passes.combine.registry import combine
from mir.rewrite.matched import Matched
from mir.rewrite.patterns import (
    all_constant,
    any_constant,
    any_of,
    anything,
    named,
    one_incoming,
    register,
    result_known,
    some_poison,
    undefined,
    variables,
)

x, y, c = variables("x y c")

# What null is in another address space is the target's business.
PURE = [
    opcode
    for opcode in OPCODES.values()
    if opcode.meaning and not opcode.traits & (READS | EFFECTS | CONVERGENT)
    if opcode not in (op.COPY, op.G_CONSTANT, op.G_ADDRSPACE_CAST)
]
STRICT = [
    each for each in PURE if each.traits & LANEWISE and each not in (op.G_SELECT, op.G_FREEZE)
]


@combine(op.COPY(x))
def propagate_copy(b: Builder, x: Value) -> Value:
    """A copy is its operand."""
    return x


@combine(one_incoming(op.G_PHI))
def drop_needless_phi(b: Builder, operands: list[Value]) -> Value:
    """Every path brings the same value."""
    return operands[0]


@combine(some_poison(*STRICT))
def propagate_poison(b: Builder) -> list[Constant]:
    """Whatever is computed from poison is poison."""
    return [b.poison(type) for type in b.shape.results]


@combine(all_constant(*[opcode for opcode in PURE if not opcode.approximate]))
def fold_constants(b: Builder, operands: list[Matched]) -> list[Constant] | None:
    """The opcode's definition gives the result."""
    from mir.ir.folding import fold

    constants = [each.constant for each in operands if each.constant]
    if any(isinstance(lane, Address) for each in constants for lane in each.lanes):
        return None
    results = fold(b.shape, constants) or fold(b.shape, [*map(_with_zeros_for_undef, constants)])
    return None if any(map(_is_made_up_address, results or ())) else results


def _with_zeros_for_undef(constant: Constant) -> Constant:
    lanes = tuple([0 if lane is UNDEF else lane for lane in constant.lanes])
    return Constant(constant.type, lanes if constant.type.is_vector else lanes[0])


def _is_made_up_address(constant: Constant) -> bool:
    """Targets have no such constants."""
    is_pointer = constant.type.element.is_pointer
    return is_pointer and any(isinstance(lane, int) and lane for lane in constant.lanes)


@combine(result_known(*TRACKED_OPCODES))
def use_known_bits(b: Builder, result: Matched) -> Value | None:
    """Every bit of the result is known."""
    if result.type.element.is_pointer and result.known.ones:
        return None
    return b.constant(result.type, result.known.ones)


@combine(any_of(*[each for each in PURE if each.traits & COMMUTES])(any_constant(c), register(x)))
def move_constant_right(b: Builder, operands: list[Value]) -> list[Value]:
    """The operands commute, and other rules look for a constant on the right only."""
    first, second, *others = operands
    return b.insert(b.shape, [second, first, *others])


@combine(
    any_of(op.G_ADD, op.G_SUB, op.G_XOR)(anything, undefined),
    any_of(op.G_SUB, op.G_TRUNC, op.G_ANYEXT, op.G_FNEG, op.G_BSWAP, op.G_BITREVERSE)(undefined),
)
def propagate_undef(b: Builder) -> Value:
    """Some choice of the undefined operand gives any result at all."""
    return b.undef(b.shape.type)


@combine(
    any_of(op.G_AND, op.G_MUL, op.G_UMIN, op.G_UMULH, op.G_SMULH)(anything, undefined),
    any_of(op.G_ZEXT, op.G_SEXT, op.G_SHL, op.G_LSHR, op.G_ASHR, op.G_ABS)(undefined),
    any_of(op.G_UDIV, op.G_SDIV, op.G_UREM, op.G_SREM, op.G_SITOFP, op.G_UITOFP)(undefined),
)
def choose_zero_for_undef(b: Builder) -> Value:
    """The undefined operand may be zero, and then so is the result."""
    return b.constant(b.shape.type, 0)


@combine(any_of(op.G_OR, op.G_UMAX, op.G_UADDSAT)(anything, undefined))
def choose_ones_for_undef(b: Builder) -> Value:
    """The undefined operand may be all ones, and then so is the result."""
    return b.all_ones(b.shape.type)


@combine(op.G_FREEZE(named(x, op.G_FREEZE(y))))
def freeze_once(b: Builder, x: Value) -> Value:
    """A frozen value has no undefined bits left."""
    return x
