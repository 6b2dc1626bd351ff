"""What is legal in DXIL, and the few lowerings that only DXIL needs.

There are no vectors and no bytes. 16-bit values are an optional feature from shader model 6.2 on,
so they are held in words unless the module computes with halves.
"""

import functools
import math
from typing import TYPE_CHECKING

from mir.ir import opcodes as op
from mir.ir.module import Module
from mir.ir.opcode import LETTER_BANKS
from mir.ir.opcodes.groups import BALLOT, identity_of
from mir.ir.shapes import Shape
from mir.ir.types import FLOAT, INT, s1, s16, s32, s64
from mir.ir.values import Value
from mir.passes.legalize import Legality
from mir.passes.legalize.parts import TypeSupport
from mir.passes.legalize.registry import letters_of
from mir.rewrite.rewriter import within_ulps
from targets.dxil import models
from targets.dxil.operations import NATIVE_HALVES, OPERATIONS, WIDE_ATOMICS
from targets.dxil.select import selector
from targets.dxil.select.arithmetic import (
    APPROXIMATIONS,
    BIT_SEARCHES,
    FLOAT_CLASSES,
    FOR_SHORT_FLOATS,
    PACKED_DOTS,
)
from targets.dxil.select.waves import is_one_operation

if TYPE_CHECKING:
    from mir.passes.legalize.builder import LegalizingBuilder as Builder

SHORT_FLOATS = (s16, s32)
SHIFTS = (op.G_SHL, op.G_LSHR, op.G_ASHR)
ZERO_COUNTS = (op.G_CTLZ, op.G_CTTZ, op.G_CTLZ_ZERO_UNDEF, op.G_CTTZ_ZERO_UNDEF)
TEXEL_ACCESSES = (op.G_TEXEL_LOAD, op.G_TEXEL_STORE)
MAY_ROUND_TWICE = frozenset(("contract", "afn", "reassoc"))
LOG2_OF_BASE = {
    **dict.fromkeys((op.G_FEXP, op.G_FLOG), math.log2(math.e)),
    **dict.fromkeys((op.G_FEXP10, op.G_FLOG10), math.log2(10)),
}
PROMISES = frozenset(("nnan", "ninf"))  # what holds of a result need not hold on the way to it
SIGN_BIT = 1 << 31


def match_shift_amount(b: "Builder", x: Value, amount: Value) -> list[Value]:
    """An amount that does not fit the value's type is past its width anyway."""
    return b.again(x, b.resize(x.type, amount.constant or amount))


def count_into_word(b: "Builder", x: Value) -> Value:
    """A count fits any type that may ask for it."""
    return b.resize(b.shape.type, b.again(x, results=[s32])[0])


def larger_of_both_signs(b: "Builder", x: Value) -> Value:
    """The lowest number is its own negation, as G_ABS wants."""
    x = b.freeze(x)
    return b.smax(x, b.negate(x))


def flip_sign_in_high_word(b: "Builder", x: Value) -> Value:
    """Working on the words spares a shader with doubles from needing 64-bit integers."""
    low, high = b.limbs(x, s32)
    return b.from_limbs(s64, [low, b.xor(high, SIGN_BIT)])


@within_ulps(256)
def scale_to_base_two(b: "Builder", x: Value) -> Value:
    """A constant factor changes the base of a power or a logarithm."""
    factor, flags = LOG2_OF_BASE[b.shape.opcode], b.shape.flags - PROMISES
    if b.shape.opcode in (op.G_FEXP, op.G_FEXP10):
        return b.fexp2(b.fmul(x, factor, flags=flags), flags=flags)
    return b.fmul(b.flog2(x, flags=flags), 1 / factor, flags=flags)


@within_ulps(256)
def power_by_logarithm(b: "Builder", x: Value, y: Value) -> Value:
    """The base is not negative."""
    flags = b.shape.flags - PROMISES
    return b.fexp2(b.fmul(b.flog2(x, flags=flags), y, flags=flags), flags=flags)


def dot_of_lanes(b: "Builder", x: Value, y: Value) -> Value:
    """The operation takes the lanes of one vector, and then those of the other."""
    dot: Value = b.apply(op.DOTS[x.type.lanes], *b.lanes(x), *b.lanes(y))
    return dot


def widen_half_in_word(b: "Builder", x: Value) -> Value:
    """Every shader model can read a half from the low bits of a word."""
    return b.unpack_low_half(s32, b.zext(s32, x))


def ballot_as_words(b: "Builder", x: Value) -> Value:
    """The operation gives the four lanes in a struct."""
    return b.vector(b.build(op.G_SUBGROUP_BALLOT_WORDS, [s32] * BALLOT.lanes, [x]))


def visit_each_lane(b: "Builder", x: Value) -> Value:
    """Every lane reads all the others in order, and takes in the active ones that count for it."""
    _, combiner, scan, cluster = b.shape.attributes
    own, active = b.subgroup_local_id(s32), b.subgroup_ballot(BALLOT, b.constant(s1, 1))

    def visit(lane: Value, total: Value, has_begun: Value) -> tuple[Value, list[Value]]:
        word = b.extract_vector_elt(s32, active, b.lshr(lane, 5))
        counts = b.trunc(s1, b.lshr(word, b.and_(lane, 31)))
        if scan != "reduce":
            counts = b.and_(counts, b.icmp("ule" if scan == "inclusive" else "ult", lane, own))
        elif cluster:
            counts = b.and_(counts, b.icmp("ult", b.xor(lane, own), cluster))
        other = b.subgroup_shuffle(x, lane)
        combined = b.select(has_begun, getattr(b, combiner)(total, other), other)
        following = b.add(lane, 1)
        goes_on = b.icmp("ult", following, b.subgroup_max_size(s32))
        return goes_on, [following, b.select(counts, combined, total), b.or_(has_begun, counts)]

    start = b.constant(x.type, identity_of(combiner, x.type.bits))
    return b.loop([b.constant(s32, 0), start, b.constant(s1, 0)], visit)[1]


def is_selectable(shape: Shape) -> bool:
    """Booleans only fit where the opcode itself asks for one."""
    pairs = zip(letters_of(shape), shape.types, strict=True)
    fits = all(type is not s1 or letter in "Bb" for letter, type in pairs)
    return fits and bool(selector.rules_for(shape.opcode))


def has_one_type(shape: Shape) -> bool:
    return len(set(shape.types)) == 1 and shape.type is not s1


def is_approximated(shape: Shape) -> bool:
    """Direct3D's functions are far less exact than OpenCL's."""
    return "afn" in shape.flags and shape.type in SHORT_FLOATS


def fuses_as_needed(shape: Shape) -> bool:
    """Only doubles have a multiply-add that is certain to be fused."""
    return shape.type is s64 or not MAY_ROUND_TWICE.isdisjoint(shape.flags)


def is_special_class(shape: Shape) -> bool:
    return shape.operands[0] in SHORT_FLOATS and shape.attributes[0] in FLOAT_CLASSES


def needs_visits(shape: Shape, support: TypeSupport) -> bool:
    """The shared rules split vectors and widen narrow integers, but not floats or wide integers."""
    is_widened = shape.opcode is op.G_GROUP_REDUCE and shape.type.bits < support.widest.bits
    is_for_wave = shape.attributes[0] != "workgroup" and not shape.type.is_vector
    return is_for_wave and (support.has(shape.type) or not is_widened)


def is_word_pair(shape: Shape) -> bool:
    return shape.types in ((s64, s32, s32), (s32, s32, s64))


@functools.cache
def legality(has_halves: bool = True, has_packed_dots: bool = True) -> Legality:
    support = TypeSupport((1, 16, 32, 64) if has_halves else (1, 32, 64))
    rules = Legality(support, otherwise=is_selectable)
    rules.opcodes(*op.INTRINSICS, op.G_FREEZE, op.G_SELECT, op.G_AND, op.G_OR, op.G_XOR).legal()
    rules.opcodes(op.G_ZEXT, op.G_SEXT, op.G_ANYEXT, op.G_UITOFP, op.G_SITOFP).legal()
    rules.opcodes(op.G_MERGE_VALUES, op.G_UNMERGE_VALUES).legal_if(is_word_pair)
    rules.opcodes(op.G_SWITCH).legal_for([s32]).widen_scalar_to([s32]).narrow_scalar_to(s32)
    rules.opcodes(*PACKED_DOTS).legal_if(lambda shape: has_packed_dots).lower()
    _integer_rules(rules)
    _float_rules(rules)

    rules.opcodes(op.G_SUBGROUP_BALLOT).custom(ballot_as_words)
    rules.opcodes(op.G_SUBGROUP_FIRST, op.G_SUBGROUP_SHUFFLE, op.G_GROUP_BROADCAST).legal()
    reductions = rules.opcodes(op.G_GROUP_REDUCE, op.G_GROUP_FREDUCE).legal_if(is_one_operation)
    reductions.custom_if(lambda shape: needs_visits(shape, support), visit_each_lane)
    return rules


def _integer_rules(rules: Legality) -> None:
    has = rules.support.has

    def on_a_number(shape: Shape) -> bool:
        return has(shape.operands[0]) and shape.operands[0] is not s1

    rules.opcodes(*SHIFTS).legal_if(has_one_type).custom_if(on_a_number, match_shift_amount)
    rules.opcodes(op.G_ABS).custom_if(on_a_number, larger_of_both_signs)
    searches = rules.opcodes(*BIT_SEARCHES)
    searches.legal_if(lambda shape: shape.types in ((s32, s32), (s32, s64)))
    ones, zeros = rules.opcodes(op.G_CTPOP), rules.opcodes(*ZERO_COUNTS)
    zeros.widen_scalar_to([s32, s64], "J")
    for counts in (ones, zeros):
        counts.legal_if(lambda shape: shape.type is s32 and on_a_number(shape))
        counts.custom_if(on_a_number, count_into_word)


def _float_rules(rules: Legality) -> None:
    has = rules.support.has

    def is_native_approximation(shape: Shape) -> bool:
        return is_approximated(shape) and has(shape.type)

    def is_short_dot(shape: Shape) -> bool:
        return shape.type in SHORT_FLOATS and has(shape.type) and 2 <= shape.operands[0].lanes <= 4

    rules.opcodes(*FOR_SHORT_FLOATS).legal_for(SHORT_FLOATS)
    rules.opcodes(*APPROXIMATIONS).legal_if(is_approximated)
    rules.opcodes(*LOG2_OF_BASE).custom_if(is_native_approximation, scale_to_base_two)
    rules.opcodes(op.G_FPOWR).custom_if(is_native_approximation, power_by_logarithm)
    rules.opcodes(op.G_FDOT).custom_if(is_short_dot, dot_of_lanes)
    rules.opcodes(op.G_FMA).legal_if(fuses_as_needed)
    rules.opcodes(op.G_IS_FPCLASS).legal_if(is_special_class)
    negation = rules.opcodes(op.G_FNEG).legal_if(lambda shape: "nnan" in shape.flags)
    negation.custom_if(lambda shape: shape.type is s64, flip_sign_in_high_word)
    # Drivers take a double to a half by way of a float, which rounds twice.
    rules.opcodes(op.G_FPTRUNC).legal_if(lambda shape: shape.types != (s16, s64))
    rules.opcodes(op.G_FPEXT).legal().custom_if(
        lambda shape: shape.types == (s32, s16), widen_half_in_word
    )


def _moves_short_records(shape: Shape) -> bool:
    return shape.opcode in op.OBJECT_OPCODES and "short" in shape.attributes[0]


def computes_with_halves(shape: Shape) -> bool:
    """Halves that are only stored and converted need nothing of the device."""
    if _moves_short_records(shape):
        return True
    if shape.opcode in (*TEXEL_ACCESSES, *op.INTRINSICS):
        return s16 in shape.types
    pairs = zip(letters_of(shape), shape.types, strict=True)
    has_half = any(t.element is s16 and LETTER_BANKS.get(x, INT) == FLOAT for x, t in pairs)
    return has_half and shape.opcode not in (op.G_FPEXT, op.G_FPTRUNC)


def lowest_model(shape: Shape) -> models.Model:
    if shape.opcode in (op.G_OBJECT_ATOMIC, op.G_OBJECT_CMPXCHG) and shape.type is s64:
        return WIDE_ATOMICS
    return NATIVE_HALVES if computes_with_halves(shape) else models.LOWEST


def _check_lanes(module: Module, model: models.Model) -> None:
    """A word cannot stand in for a lane that a format converts, or that ends a record."""
    code = module.code
    for inst in code.first_uses():
        shape = code.shapes[code.shape[inst]]
        if _moves_short_records(shape) and model < NATIVE_HALVES:
            message = "records that are not whole words need shader model 6.2"
            raise module.error(inst, message, "allow it with --shader-model 6.2")
        if shape.opcode not in TEXEL_ACCESSES:
            continue
        if not {s16, s32, s64}.issuperset(shape.results or shape.operands[1:]):
            raise module.error(inst, "a typed buffer's lanes have 16, 32 or 64 bits in DXIL")
        if s16 in shape.types and model < NATIVE_HALVES:
            message = "a typed buffer of 16-bit lanes needs shader model 6.2"
            raise module.error(inst, message, "allow it with --shader-model 6.2")


def legalize(module: Module) -> None:
    """Also settles the shader model. The options record it, so that printed MIR resumes alike."""
    shapes = module.code.used_shapes()
    model = models.asked_for(module) or max(map(lowest_model, shapes))
    module.options = module.options._replace(shader_model=models.spell(model))
    _check_lanes(module, model)
    has_halves = model >= NATIVE_HALVES and any(map(computes_with_halves, shapes))
    legality(has_halves, model >= OPERATIONS["Dot2AddHalf"].model).run(module)
