"""What is legal on gfx1100, and what happens to the rest.

The machine computes on 32-bit words. Narrower values sit in a word's low bits, and vectors exist
only as tuples of words, for memory.
"""

import functools
from collections.abc import Callable

import attrs

from mir.ir import opcodes as op
from mir.ir.module import Function
from mir.ir.opcode import Opcode
from mir.ir.shapes import Shape
from mir.ir.types import Space, Type, s1, s8, s16, s32, s64
from mir.passes.legalize import Legality
from mir.passes.legalize.parts import TypeSupport
from mir.passes.legalize.rule_sets import RuleSet
from mir.rewrite.rewriter import Rule
from targets.amdgpu.abi import address_type
from targets.amdgpu.lowerings import floats, groups, integers, intrinsics, memory, work_items
from targets.amdgpu.select.floats import ARITHMETIC, EXTREMA
from targets.amdgpu.select.memory import ATOMICS

WORDS = (s32, s64)
BITWISE = (op.G_AND, op.G_OR, op.G_XOR)
SHIFTS = (op.G_SHL, op.G_LSHR, op.G_ASHR)
COUNTS = (op.G_CTPOP, op.G_CTLZ, op.G_CTTZ, op.G_CTLZ_ZERO_UNDEF, op.G_CTTZ_ZERO_UNDEF)
_NEED_NO_MACHINE = (
    *(integers.funnel_left_by_right, integers.truncate_low_word, floats.convert_each_word),
    *(memory.regroup_words, memory.access_by_word, memory.access_words, memory.access_address),
    *(memory.compare_machine_addresses, memory.cover_by_tuples),
)
Test = Callable[[Shape], object]


class _TuplesOfWords(TypeSupport):
    def _pieces(self, type: Type) -> tuple[Type, ...]:
        is_words = type.element.plain is s32
        return super()._pieces(type) if is_words else (type.element,) * type.lanes


class _KernelLegality(Legality):
    """A kernel's signature describes its kernarg segment, so it keeps the types that it has."""

    def is_legal(self, shape: Shape) -> bool:
        return shape.opcode is op.FUNCTION or super().is_legal(shape)

    def own_rules(self) -> list[Rule]:
        """The interpreter cannot judge a rule that relies on the machine, so the emulator does."""
        return [
            rule if rule.function in _NEED_NO_MACHINE else attrs.evolve(rule, kind="expansion")
            for rule in super().own_rules()
        ]

    def _signature(self, function: Function) -> Function:
        return function


def _types_are(*choices: tuple[Type, ...]) -> Test:
    return lambda shape: shape.types in choices


def _all_of(*types: Type) -> Test:
    return lambda shape: all(type in types for type in shape.types)


def _integer_rules(rules: Legality) -> None:
    def start(*opcodes: Opcode) -> RuleSet:
        return rules.opcodes(*opcodes).scalarize()

    start(op.G_UMULH, op.G_SMULH, op.G_SMIN, op.G_SMAX, op.G_UMIN, op.G_UMAX).legal_if(
        _all_of(s32)
    ).widen_scalar_to([s32])
    start(op.G_ADD, op.G_SUB).legal_for(WORDS).widen_scalar_to([s32])
    start(op.G_MUL).legal_for([s32]).widen_scalar_to([s32]).narrow_scalar_to(s32)
    start(*BITWISE).legal_for([s1, s32]).widen_scalar_to([s32]).narrow_scalar_to(s32)
    shifts = start(*SHIFTS).widen_scalar_to([s32], "J").narrow_scalar_to(s32, "J")
    shifts.legal_for(WORDS).widen_scalar_to([s32])
    start(op.G_SEXT_INREG).legal_for([s32]).widen_scalar_to([s32]).narrow_scalar_to(s32)
    start(op.G_BSWAP, op.G_BITREVERSE).legal_for([s32]).widen_scalar_to([s32]).narrow_scalar_to(s32)
    start(op.G_FSHR).legal_if(_all_of(s32))
    start(op.G_FSHL).custom_if(_all_of(s32), integers.funnel_left_by_right)
    counts = start(*COUNTS).legal_if(_all_of(s32)).widen_scalar_to([s32], "J")
    counts.narrow_scalar_to(s32, "J")
    start(op.G_UDIV, op.G_UREM).widen_scalar_to([s32]).custom_if(
        _all_of(*WORDS), integers.divide_by_reciprocal
    )
    start(op.G_SDIV, op.G_SREM).widen_scalar_to([s32])
    compare = start(op.G_ICMP).custom_if(memory.compares_pointers, memory.compare_machine_addresses)
    compare.legal_for(WORDS).widen_scalar_to([s32])
    selects = start(op.G_SELECT).legal_if(lambda shape: shape.type is not s64)
    selects.narrow_scalar_to(s32, "T")
    rules.opcodes(op.G_FREEZE).legal()
    narrow = _all_of(s8, s16, s32)
    start(op.G_TRUNC).legal_if(narrow).custom_if(integers.cuts_pair, integers.truncate_low_word)
    start(op.G_ANYEXT).legal_if(narrow).narrow_scalar_to(s32)
    start(op.G_ZEXT, op.G_SEXT).narrow_scalar_to(s32)
    rules.opcodes(op.G_MERGE_VALUES).legal_if(_types_are((s64, s32, s32)))
    rules.opcodes(op.G_UNMERGE_VALUES).legal_if(lambda shape: shape.type is s32)
    rules.opcodes(op.G_BUILD_VECTOR).legal_if(lambda shape: shape.type.is_vector)
    rules.opcodes(op.G_BITCAST).custom_if(memory.casts_whole_words, memory.regroup_words)


def _float_rules(rules: Legality) -> None:
    def start(*opcodes: Opcode) -> RuleSet:
        return rules.opcodes(*opcodes).scalarize().widen_scalar_to([s32], "F")

    native = rules.opcodes(*ARITHMETIC, *EXTREMA, op.G_FSUB, op.G_FCMP, op.G_FCANONICALIZE)
    native.scalarize().legal()
    start(op.G_FDIV).legal()
    rules.opcodes(op.G_FNEG, op.G_FABS, op.G_IS_FPCLASS).scalarize().legal_for(WORDS, "F")
    ldexp = start(op.G_FLDEXP).widen_scalar_to([s32], "I").narrow_scalar_to(s32, "I")
    ldexp.legal_for(WORDS, "F")
    start(op.G_FFREXP).custom_if(_types_are((s32, s32, s32), (s64, s32, s64)), floats.split_float)
    roots = start(op.G_FSQRT).custom_if(_all_of(s32), floats.correct_float_root)
    roots.custom_if(_all_of(s64), floats.refine_double_root)
    start(op.G_FRSQRT).custom_if(_all_of(s32), floats.scaled_reciprocal_root)
    start(op.G_FEXP2).custom_if(_all_of(s32), floats.scaled_exponential)
    start(op.G_FLOG2).custom_if(_all_of(s32), floats.scaled_logarithm)
    rules.opcodes(op.G_FPEXT).scalarize().legal_if(_types_are((s32, s16), (s64, s32)))
    rules.opcodes(op.G_FPTRUNC).scalarize().legal_if(_types_are((s16, s32), (s32, s64)))
    conversions = start(op.G_SITOFP, op.G_UITOFP, op.G_FPTOSI, op.G_FPTOUI)
    conversions.widen_scalar_to([s32], "I").legal_for([s32], "I")
    conversions.custom_if(floats.makes_double_of_pair, floats.convert_each_word)
    start(op.G_FPTOSI_SAT, op.G_FPTOUI_SAT).legal_for([s32], "I")


def _has_address_width(shape: Shape) -> bool:
    pointer = next(type for type in shape.types if type.is_pointer)
    return address_type(pointer) in shape.types


def _is_native_update(shape: Shape) -> bool:
    is_word = shape.type in WORDS and shape.memory.align >= shape.type.bytes
    return is_word and shape.operands[0].space in memory.SHARED_SPACES


def _memory_rules(rules: Legality) -> None:
    rules.opcodes(op.G_GLOBAL_VALUE, op.G_FENCE, op.G_BARRIER).legal()
    objects = rules.opcodes(op.G_FRAME_INDEX)
    objects.legal_if(lambda shape: shape.type.space is Space.PRIVATE).custom(memory.allot_on_stack)
    arithmetic = rules.opcodes(op.G_PTR_ADD, op.G_PTRTOINT, op.G_INTTOPTR).scalarize()
    arithmetic.legal_if(_has_address_width).custom(memory.resize_to_address)
    rules.opcodes(op.G_ADDRSPACE_CAST).scalarize().custom(memory.cast_through_aperture)
    rules.opcodes(op.G_TRY_ADDRSPACE_CAST).custom(memory.cast_if_in_aperture)
    accesses = rules.opcodes(op.G_LOAD, op.G_ZEXTLOAD, op.G_SEXTLOAD, op.G_STORE)
    accesses.legal_if(memory.is_native).custom_if(memory.is_of_part_word, memory.access_by_word)
    accesses.custom_if(memory.is_of_pointer, memory.access_address)
    accesses.custom_if(memory.is_of_words, memory.access_words)
    bulk = rules.opcodes(op.G_MEMCPY, op.G_MEMSET)
    bulk.custom_if(memory.is_word_aligned, memory.cover_by_tuples)
    rules.opcodes(*ATOMICS).legal_if(_is_native_update)
    rules.opcodes(op.G_ATOMICRMW_FADD).legal_if(
        lambda shape: shape.type is s32 and shape.operands[0].space is Space.LOCAL
    )


def _launch_rules(rules: Legality) -> None:
    for opcodes, rule in work_items.RULES.items():
        rules.opcodes(*opcodes).custom(rule)
    for opcodes, rule in groups.RULES.items():
        rules.opcodes(*opcodes).custom(rule)
    calls = rules.opcodes(*op.INTRINSICS)
    for test, rule in intrinsics.RULES:
        calls.custom_if(test, rule)
    calls.legal()


@functools.cache
def legality() -> Legality:
    rules = _KernelLegality(_TuplesOfWords((1, 8, 16, 32, 64), (2, 3, 4)))
    rules.opcodes(op.G_UNREACHABLE, op.G_TRAP, op.G_SELECTION_MERGE, op.G_LOOP_MERGE).legal()
    for add in (_integer_rules, _float_rules, _memory_rules, _launch_rules):
        add(rules)
    return rules
