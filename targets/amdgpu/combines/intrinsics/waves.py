"""Ballots, and the intrinsics that move values between a wave's lanes."""

from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.meaning import evaluator
from mir.ir.opcode import Opcode
from mir.ir.shapes import Shape
from mir.ir.types import s1, s32, scalar, vector
from mir.ir.values import POISON, Value, splat
from mir.passes.combine.comparisons import mirrored, opposite
from mir.rewrite.matched import Matched
from mir.rewrite.patterns import (
    all_ones,
    any_constant,
    any_of,
    anything,
    integer,
    named,
    once,
    one,
    poison,
    register,
    variables,
    zero,
)
from targets.amdgpu.combines.intrinsics import notes
from targets.amdgpu.combines.intrinsics.registry import Gpu, again, fold, replaced
from targets.amdgpu.intrinsics import operation_of
from targets.amdgpu.intrinsics.others import (
    BALLOT,
    BPERMUTE,
    COMPARISONS,
    FCMP,
    ICMP,
    IDEMPOTENT_REDUCTIONS,
    KILL,
    MBCNT_HI,
    PERMLANE64,
    READFIRSTLANE,
    READLANE,
    WAVEFRONTSIZE,
    WQM_VOTE,
    WRITELANE,
)

x, y, c, code, inner, lane = variables("x y c code inner lane")

EQUAL, NOT_EQUAL = 32, 33  # as predicates of `icmp`
REGISTER_BITS = (16, 32, 64)
compare, extended = any_of(ICMP, FCMP), any_of(op.G_ZEXT, op.G_SEXT)
lane_read, by_index = any_of(READFIRSTLANE, READLANE, PERMLANE64), any_of(READLANE, WRITELANE)
casts = any_of(
    *(op.G_ZEXT, op.G_SEXT, op.G_TRUNC, op.G_FPEXT, op.G_FPTRUNC, op.G_FNEG),
    *(op.G_SITOFP, op.G_UITOFP, op.G_FPTOSI, op.G_FPTOUI),
)
arithmetic = any_of(
    *(op.G_ADD, op.G_SUB, op.G_MUL, op.G_AND, op.G_OR, op.G_XOR, op.G_SHL, op.G_LSHR, op.G_ASHR),
    *(op.G_FADD, op.G_FSUB, op.G_FMUL, op.G_FDIV, op.G_FREM),
)


def _number_of(intrinsic: Opcode, predicate: str) -> int:
    return next(key for key, each in COMPARISONS[intrinsic][1].items() if each == predicate)


@fold(compare(any_constant(x), any_constant(y), integer(code)))
def vote_on_constants(b: Builder, x: Matched, y: Matched, code: Matched) -> Value | None:
    """All lanes agree, so the mask is empty or that of the active lanes."""
    opcode, predicates = COMPARISONS[operation_of(b.shape)]
    if not (predicate := predicates.get(code.value)):
        return None
    if x.integer is not None and y.integer is not None:
        holds = evaluator(Shape(opcode, (s1,), (x.type, y.type), (predicate,)))(x.value, y.value)
    elif POISON in x.lanes + y.lanes:
        holds = predicate != "false"
    elif opcode is op.G_FCMP:  # the undefined one may be NaN
        holds = predicate[0] in "ut"
    else:  # it may equal the other, or differ
        holds = predicate[-1] != "t"
    if not holds:
        return b.constant(b.shape.type, 0)
    type, active = b.shape.type, b.subgroup_ballot(op.BALLOT, b.constant(s1, 1))
    return b.extract_vector_elt(
        type, b.bitcast(vector(op.BALLOT.bits // type.bits, type), active), 0
    )


@fold(compare(any_constant(c), register(x), integer(code)))
def vote_with_constant_right(b: Builder, x: Value, c: Value, code: Matched) -> list[Value] | None:
    """c < x is x > c."""
    intrinsic = operation_of(b.shape)
    if not (predicate := COMPARISONS[intrinsic][1].get(code.value)):
        return None
    return again(b, [x, c, b.constant(s32, _number_of(intrinsic, mirrored(predicate)))])


@fold(ICMP(named(y, op.G_ZEXT(x)), one, EQUAL), ICMP(named(y, op.G_SEXT(x)), all_ones, EQUAL))
def vote_for_not_false(b: Builder, x: Matched, operands: list[Value]) -> list[Value] | None:
    """An extended boolean that is not zero is true."""
    return again(b, replaced(operands, {1: 0, 2: NOT_EQUAL})) if x.bits == 1 else None


_comparison = extended(named(inner, any_of(op.G_ICMP, op.G_FCMP)(x, y)))


@fold(ICMP(_comparison, zero, NOT_EQUAL), ICMP(_comparison, zero, EQUAL))
def vote_on_inner_comparison(
    b: Builder, x: Matched, y: Value, inner: Matched, operands: list[Matched]
) -> list[Value] | None:
    """The intrinsic can make the comparison itself, or its opposite, on whole registers."""
    if not x.type.is_scalar or not 1 < x.bits <= max(REGISTER_BITS):
        return None
    predicate = opposite(inner.shape) if operands[2].value == EQUAL else inner.shape.predicate
    intrinsic = ICMP if inner.opcode is op.G_ICMP else FCMP
    type = scalar(min(bits for bits in REGISTER_BITS if bits >= x.bits))
    extend = op.G_SEXT if predicate[0] == "s" else op.G_ZEXT
    wide = [b.resize(type, each, extend) for each in (x, y)]
    return intrinsic.build(
        b, b.shape.results, *wide, b.constant(s32, _number_of(intrinsic, predicate))
    )


@fold(BALLOT(named(c, zero)), BALLOT(named(c, poison)))
def count_no_votes(b: Builder, c: Matched) -> Value:
    """No lane votes for it; or all bring poison."""
    return splat(b.shape.type, c.lanes[0])


@fold(BALLOT(x))
def narrow_ballot_to_wave(b: Builder, x: Value, gpu: Gpu) -> Value | None:
    """A wave of 32 lanes leaves the high half zero."""
    return b.zext(b.shape.type, *again(b, [x], [s32])) if b.shape.type.bits > gpu.lanes else None


@fold(MBCNT_HI(anything, x))
def count_no_high_lanes(b: Builder, x: Value, gpu: Gpu) -> Value | None:
    """A wave of 32 lanes has none in the high half."""
    return x if gpu.lanes == 32 else None


@fold(WAVEFRONTSIZE())
def use_known_wave_size(b: Builder, gpu: Gpu) -> Value:
    """The processor and the function's features settle it."""
    return b.constant(s32, gpu.lanes)


@fold(WQM_VOTE(any_constant(c)))
def vote_alike_in_quad(b: Builder, c: Value) -> Value:
    """All four lanes bring the same vote."""
    return c


@fold(KILL(one))
def kill_no_lane(b: Builder) -> list[Value]:
    """Only lanes where the operand is false end."""
    return []


@fold(any_of(READFIRSTLANE, READLANE, PERMLANE64, *IDEMPOTENT_REDUCTIONS)(x), BPERMUTE(anything, x))
def read_uniform_value(b: Builder, x: Value, result: Matched) -> Value | None:
    """Every lane has the same value, so it does not matter which are read."""
    is_second = operation_of(b.shape) is BPERMUTE
    return x if result.note & (notes.FIRST_IS_UNIFORM << is_second) else None


@fold(BPERMUTE(lane, x))
def permute_by_reading_one_lane(b: Builder, lane: Value, x: Value, result: Matched) -> Value | None:
    """All lanes ask for the same one, whose index is a quarter of the address."""
    if not result.note & notes.FIRST_IS_UNIFORM:
        return None
    # The copy keeps this result's note from the new call, whose operands are in another order.
    return b.copy(*READLANE.build(b, [x.type], x, b.lshr(lane, 2)))


@fold(by_index(anything, lane))
def wrap_lane_index(
    b: Builder, lane: Matched, operands: list[Value], gpu: Gpu
) -> list[Value] | None:
    """Only the low bits of the index are read, and they are known."""
    known, low = lane.known, gpu.lanes - 1
    if (known.zeros | known.ones) & low != low or lane.integer == known.ones & low:
        return None
    return again(b, replaced(operands, {1: known.ones & low}))


@fold(by_index(anything, named(inner, any_of(op.G_AND, op.G_OR, op.G_XOR, op.G_ADD)(x, y))))
def ignore_high_index_bits(
    b: Builder, x: Value, y: Matched, inner: Matched, operands: list[Value], gpu: Gpu
) -> list[Value] | None:
    """Only the low bits of the index are read, and the operation leaves them as they are."""
    neutral, low = y.known.ones if inner.opcode is op.G_AND else y.known.zeros, gpu.lanes - 1
    return again(b, replaced(operands, {1: x})) if neutral & low == low else None


@fold(
    lane_read(once(named(inner, casts(x)))),
    lane_read(once(named(inner, arithmetic(register(x), y)))),
    lane_read(once(named(inner, arithmetic(y, register(x))))),
)
def read_lane_before_computing(
    b: Builder, x: Matched, inner: Matched, operands: list[Value]
) -> list[Value] | None:
    """What else goes into it is uniform, so the scalar unit can do the work on one lane's value."""
    if not all(type.is_scalar and type.bits in REGISTER_BITS for type in inner.shape.types):
        return None
    others = [each for each in inner.operands if each is not x and isinstance(each, Matched)]
    if not all(each.note & notes.ALWAYS_UNIFORM or each.constant for each in others):
        return None
    (read,) = again(b, [x, *operands[1:]], [x.type])
    return b.insert(inner.shape, [read if each is x else each for each in inner.operands])
