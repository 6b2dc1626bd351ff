"""Floating point. Only the vector unit has it, and it negates operands for free."""

import itertools

from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.types import Type
from mir.ir.values import Register, Value, bits_to_float
from mir.rewrite.matched import Matched
from mir.rewrite.patterns import Node, Variable, anything, integer, variables
from targets.amdgpu.opcodes import SGPR
from targets.amdgpu.select.builder import (
    LANES,
    PEEPHOLES,
    V32,
    SelectionBuilder,
    machine,
    pattern,
    selector,
)
from targets.amdgpu.select.tuples import of, selected

SIGN = 1 << 31
ARITHMETIC = {
    op.G_FADD: "add",
    op.G_FMUL: "mul",
    op.G_FMA: "fma",
    op.G_FLDEXP: "ldexp",
    op.G_FFLOOR: "floor",
    op.G_FCEIL: "ceil",
    op.G_FRINT: "rndne",
    op.G_INTRINSIC_TRUNC: "trunc",
}
EXTREMA = {
    **dict.fromkeys((op.G_FMINNUM, op.G_FMINIMUMNUM), "min"),
    **dict.fromkeys((op.G_FMAXNUM, op.G_FMAXIMUMNUM), "max"),
}
# The kinds of the result and of the operand. Conversions to integers saturate.
CONVERSIONS = {
    **dict.fromkeys((op.G_FPEXT, op.G_FPTRUNC), "ff"),
    **dict.fromkeys((op.G_FPTOSI, op.G_FPTOSI_SAT), "if"),
    **dict.fromkeys((op.G_FPTOUI, op.G_FPTOUI_SAT), "uf"),
    op.G_SITOFP: "fi",
    op.G_UITOFP: "fu",
}
_RELATIONS = "f eq gt ge lt le lg o u nlg nle nlt nge ngt neq t"
RELATIONS = dict(zip(op.FLOAT_PREDICATES, _RELATIONS.split(), strict=True))
MODIFIERS = {op.G_FNEG: "neg", op.G_FABS: "abs"}

(x,) = variables("x")


def _modified(x: Value, negate: bool = False) -> list[Value | str]:
    """An operand, with the modifier for the instruction that a pattern has matched in it."""
    source = x.definition if isinstance(x, Register) else None
    if source is None or source.opcode not in MODIFIERS:
        return ["neg", x] if negate else [x]
    words = ["neg"] * (negate != (source.opcode is op.G_FNEG))
    return [*words, *["abs"] * (source.opcode is op.G_FABS), source.operands[0]]


def _float(b: SelectionBuilder, name: str, *operands: Value | str | int) -> Value:
    return b.instruction(f"v_{name}_f{b.type.bits}", b.type, *operands)


@selector.rule(*ARITHMETIC, op.G_FSUB, op.G_FCMP)
def same_float_operation(b: SelectionBuilder, *operands: Value) -> Value:
    """The machine has it. It has no subtraction of doubles, but can negate an operand."""
    opcode, bits = b.shape.opcode, operands[0].type.bits
    if opcode is op.G_FSUB and bits == 64:
        return _float(b, "add", *_modified(operands[0]), *_modified(operands[1], negate=True))
    words = [word for each in operands for word in _modified(each)]
    if opcode is op.G_FCMP:
        return b.instruction(f"v_cmp_{RELATIONS[b.shape.predicate]}_f{bits}", b.type, *words)
    return _float(b, ARITHMETIC.get(opcode, "sub"), *words)


@selector.rule(op.G_FCANONICALIZE)
def quiet(b: SelectionBuilder, x: Value) -> Value:
    """The maximum of a number and itself changes only a signalling NaN."""
    return _float(b, "max", x, x)


@selector.rule(*EXTREMA)
def extremum_of_quiet_operands(b: SelectionBuilder, x: Value, y: Value) -> Value:
    """The machine lets a number win over a quiet NaN, but not over a signalling one."""
    if "nnan" not in b.shape.flags:
        x, y = quiet(b, x), quiet(b, y)
    return _float(b, EXTREMA[b.shape.opcode], x, y)


@selector.rule(*MODIFIERS)
def change_sign_bit(b: SelectionBuilder, x: Value) -> Value:
    """The sign is the last word's top bit."""
    *rest, top = b.words(x)
    name, mask = ("xor", SIGN) if b.shape.opcode is op.G_FNEG else ("and", ~SIGN)
    changed = b.instruction(
        f"{'s' if b.is_scalar else 'v'}_{name}_b32", V32.on(b.type.bank), mask, top
    )
    return b.join(b.type, [*rest, changed])


@selector.rule(op.G_IS_FPCLASS)
def test_class(b: SelectionBuilder, x: Value) -> Value:
    """The machine numbers the classes as LLVM does."""
    return b.instruction(f"v_cmp_class_f{x.type.bits}", b.type, x, b.shape.attributes[0])


@selector.rule(*CONVERSIONS)
def convert(b: SelectionBuilder, x: Value) -> Value:
    """A uniform integer goes back to the scalar unit."""
    to, source = tuple(CONVERSIONS[b.shape.opcode])
    type: Type = b.type.on(V32.bank)
    converted = b.instruction(f"v_cvt_{to}{type.bits}_{source}{x.type.bits}", type, x)
    return b.on(SGPR, converted) if b.is_scalar else converted


@selector.rule(op.G_FDIV)
def divide_by_newton(b: SelectionBuilder, x: Value, y: Value) -> Value:
    """Operands scaled to where nothing underflows give a rounded quotient after a few steps."""
    type, one = b.type, b.constant(b.type.plain, 1.0)
    if type.bits == 32 and {"afn", "arcp"} <= b.shape.flags:
        return _float(b, "mul", x, _float(b, "rcp", y))
    scale = f"v_div_scale_f{type.bits}"
    divisor = b.instruction(scale, type, "null", y, y, x)
    inverse = _float(b, "rcp", divisor)
    dividend, was_scaled = b.several(scale, type, LANES, x, y, x)

    def residue(estimate: Value, goal: Value) -> Value:
        return _float(b, "fma", "neg", divisor, estimate, goal)

    for _ in range(type.bits // 32):
        inverse = _float(b, "fma", residue(inverse, one), inverse, inverse)
    if type.bits == 64:
        # Where the divisor's bits are all ones, a step ends on a tie. Overshooting breaks it.
        left = residue(inverse, one)
        left = _float(b, "fma", left, b.constant(type.plain, 2.0**-52), left)
        inverse = _float(b, "fma", left, inverse, inverse)
    quotient = _float(b, "mul", dividend, inverse)
    if type.bits == 32:
        quotient = _float(b, "fma", residue(quotient, dividend), inverse, quotient)
    quotient = _float(b, "div_fmas", residue(quotient, dividend), inverse, quotient, was_scaled)
    return _float(b, "div_fixup", quotient, y, x)


# Patterns


def _with_modifiers(count: int) -> list[tuple[Node | Variable, ...]]:
    """Each way to modify some of the operands, with the fullest first."""
    choices: list[Node | Variable] = [Node(tuple(MODIFIERS), ()), anything]
    ways = itertools.product(choices, repeat=count)
    return sorted(ways, key=lambda way: way.count(anything))[:-1]


@pattern(
    *(Node((op.G_FADD, op.G_FSUB, op.G_FMUL, op.G_FCMP), way) for way in _with_modifiers(2)),
    *(Node((op.G_FMA,), way) for way in _with_modifiers(3)),
)
def modify_operands(b: Builder, operands: list[Value]) -> Value:
    """An instruction can negate an operand, or take its magnitude, as it reads it."""
    return same_float_operation(machine(b), *operands)


_GIVE_QUIET_RESULTS = (*ARITHMETIC.values(), "sub", "min", "max", "div_fixup", "rcp", "rsq", "sqrt")
_MAXIMUM = selected("v_max_f32", "v_max_f64")
_COMPUTED = selected(*(f"v_{name}_f{bits}" for name in _GIVE_QUIET_RESULTS for bits in (32, 64)))


@pattern(
    of(_MAXIMUM, _COMPUTED._replace(name=x.name), x), of(_MAXIMUM, integer(x), x), into=PEEPHOLES
)
def drop_quieting(b: Builder, x: Matched) -> Value | None:
    """Arithmetic never gives a signalling NaN, and a constant can be looked at."""
    if x.definition is not None:
        return x
    number = bits_to_float(x.value, b.shape.type.bits)
    return b.constant(b.shape.type, x.value) if number == number else None
