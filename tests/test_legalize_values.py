"""Every pure opcode keeps its values when legalized, at random types and on three targets."""

import random
import subprocess
import sys

import pytest
from harness import EXAMPLES, ROOT
from legalizing import (
    TARGETS,
    check_shape,
    check_values,
    one_instruction,
    random_shape,
)

import mir
from mir.ir import opcodes as op
from mir.ir.opcode import Opcode
from mir.ir.opcodes import floating, integer
from mir.ir.opcodes import vector as repacking
from mir.ir.shapes import Shape
from mir.ir.types import s1, s16, s32, s64, scalar, vector
from mir.passes.legalize.registry import shared_rules
from mir.passes.legalize.trial import apply_rule

DEFINED = [each for file in (integer, floating, repacking) for each in vars(file).values()]
EXACT = [each for each in DEFINED if isinstance(each, Opcode) and not each.approximate]
OPCODES = [*dict.fromkeys(EXACT), op.G_SELECT, op.G_FREEZE]
NARROW = (1, 2, 4, 7, 8, 16, 24, 32, 33, 64, 65)


@pytest.mark.parametrize("opcode", OPCODES, ids=str)
def test_opcode_keeps_its_values(opcode):
    for name, target in TARGETS.items():
        floats = (16, 32) if name == "words" else (16, 32, 64)
        rng = random.Random(f"{opcode} {name}")
        for _ in range(2):
            check_shape(random_shape(opcode, rng, NARROW, floats), target, rounds=3)


@pytest.mark.parametrize("bits", [128, 1024, 1100])
@pytest.mark.parametrize(
    "opcode", [op.G_MUL, op.G_ASHR, op.G_SHL, op.G_SADDSAT, op.G_SREM], ids=str
)
def test_very_wide_arithmetic(opcode, bits):
    wide = scalar(bits)
    check_shape(Shape(opcode, (wide,), (wide, wide)), TARGETS["spirv"], 4 if bits < 999 else 1)


@pytest.mark.parametrize("float_type", [s16, s32, s64], ids=str)
@pytest.mark.parametrize("bits", [128, 1100])
def test_wide_integers_convert_to_and_from_floats(bits, float_type):
    for opcode in (op.G_SITOFP, op.G_UITOFP):
        check_shape(Shape(opcode, (float_type,), (scalar(bits),)), TARGETS["spirv"], 12)
    for opcode in (op.G_FPTOSI, op.G_FPTOUI_SAT):
        check_shape(Shape(opcode, (scalar(bits),), (float_type,)), TARGETS["spirv"], 6)


@pytest.mark.parametrize(
    "opcode",
    [
        op.G_ADD,
        op.G_SUB,
        op.G_MUL,
        op.G_UMIN,
        op.G_UMAX,
        op.G_SMIN,
        op.G_SMAX,
        op.G_SDIV,
        op.G_SREM,
        op.G_ASHR,
        op.G_SMULH,
        op.G_SADDSAT,
        op.G_SSUBSAT,
        op.G_ABDS,
    ],
    ids=str,
)
def test_every_pair_of_tiny_values(opcode):
    for type in (s1, scalar(4)):
        pairs = [(x, y) for x in range(1 << type.bits) for y in range(1 << type.bits)]
        module = one_instruction(Shape(opcode, (type,), (type, type)))
        check_values(module, TARGETS["spirv"], pairs, f"{opcode} of {type}")


@pytest.mark.parametrize("predicate", op.INTEGER_PREDICATES)
def test_comparisons_at_odd_widths(predicate):
    for type in map(scalar, (1, 4, 24, 65)):
        for target in TARGETS.values():
            check_shape(Shape(op.G_ICMP, (s1,), (type, type), (predicate,)), target, 8)


@pytest.mark.parametrize("lanes", range(1, 18))
def test_phis_and_comparisons_at_every_lane_count(lanes):
    rng, type = random.Random(lanes), vector(lanes, s16)
    b = mir.Builder()
    condition, x, y = b.function("f", [s1, type, type], [type, scalar(lanes)])
    total, below = b.if_else(
        condition,
        lambda: [b.add(x, y), b.icmp("slt", x, y)],
        lambda: [b.sub(x, y), b.fcmp("ogt", x, y)],
    )
    b.ret(total, b.bitcast(scalar(lanes), below))
    numbers = [tuple(rng.getrandbits(16) for _ in range(lanes)) for _ in range(2)]
    operands = [each if lanes > 1 else each[0] for each in numbers]
    for target in TARGETS.values():
        check_values(b.finish(), target, [[0, *operands], [1, *operands]], f"{lanes} lanes")


@pytest.mark.parametrize("bits", [1, 4, 24, 64, 100, 128])
def test_switch_at_any_width(bits):
    b, type = mir.Builder(), scalar(bits)
    (x,) = b.function("f", [type], [s32])
    cases = [*dict.fromkeys(each % (1 << bits) for each in (-1, 1 << bits - 1, 3, 1 << bits // 2))]
    entry, first, join = b.block, b.label(), b.label()
    pairs = [(b.constant(type, case), join if at % 2 else first) for at, case in enumerate(cases)]
    b.build(op.G_SWITCH, [], [x, join, *[each for pair in pairs for each in pair]])
    b.start(first)
    b.br(join)
    b.start(join)
    b.ret(b.phi(b.constant(s32, 7), entry, b.constant(s32, 9), first))
    for target in TARGETS.values():
        check_values(b.finish(), target, [[each] for each in (0, 1, *cases)], f"switch on {type}")


def test_a_rule_can_be_applied_by_itself():
    (rule,) = [each for each in shared_rules() if each.name == "carry_through_limbs"]
    wide = scalar(80)
    module = one_instruction(Shape(op.G_ADD, (wide,), (wide, wide)))
    assert apply_rule(module, rule)
    assert "G_UADDE" in str(module)
    assert mir.Interpreter(module).call("f", [(1 << 64) - 1, 1]) == [1 << 64]
    assert not apply_rule(module, rule)


def test_every_shared_rule_says_why_it_is_right():
    assert all(rule.description.endswith(".") for rule in shared_rules())


def test_a_legal_kernel_does_not_import_the_rules():
    script = (
        f"import sys, mir; mir.compile(mir.read({str(EXAMPLES / 'saxpy.mir')!r}));"
        "print('mir.passes.legalize.rules' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=ROOT)
    assert done.stdout == "False\n", done.stderr
