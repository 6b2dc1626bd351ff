"""What checking each combine alone cannot show: that they work together, and stay linear."""

import itertools
from random import Random

import pytest

import mir
from mir.analysis.known_bits import TRACKED_OPCODES, KnownBits, Transfers
from mir.check import RuleCheck, trials
from mir.check.instances import InstanceBuilder
from mir.check.shapes import NoInstance
from mir.ir import opcodes as op
from mir.ir.bits import lanes_of
from mir.ir.context import Context
from mir.ir.types import scalar
from mir.ir.values import to_signed
from mir.passes.combine import combines_for
from mir.rewrite.matcher import MatchTable
from mir.rewrite.patterns import Node, anything, integer
from mir.rewrite.rewriter import Rule
from mir.run.interpreter import Interpreter, Stopped
from mir.target import find_target

RULES = combines_for(find_target("spirv64"))
EXACT_RULES = [rule for rule in RULES if not rule.tolerance.ulps]
INTEGER_OPCODES = tuple(
    each for each in TRACKED_OPCODES if each.meaning and each is not op.G_BUILD_VECTOR
)


def tree(random, depth, opcodes):
    if depth == 0:
        return random.choice((anything, anything, integer(anything)))
    opcode = random.choice(opcodes)
    operands = [tree(random, random.randrange(depth), opcodes) for _ in opcode.operand_letters]
    return Node((opcode,), tuple(operands))


def test_all_combines_together_end_and_keep_the_values():
    def together():
        """Only its name is used."""

    random = Random(1)
    opcodes = (*INTEGER_OPCODES, op.G_SDIV, op.G_SREM, op.G_INSERT_VECTOR_ELT, op.G_BITCAST)
    patterns = [each for rule in RULES for each in rule.applies_to if not each.facts]
    patterns += [tree(random, 4, opcodes) for _ in range(300)]
    check = RuleCheck(Rule(together, "combine", tuple(patterns)), effort=1)
    check.rewrite = MatchTable(check.context, EXACT_RULES).run
    verdict = check.run()
    assert not verdict.complaint and verdict.instances > 500, verdict.complaint


def test_known_bits_hold_whenever_the_value_is_defined():
    random, context, informative = Random(2), Context(), 0
    transfers = Transfers(context)
    for round in range(1000):
        builder = InstanceBuilder(random, is_narrow=round % 2, hints_bits=True)
        pattern = tree(random, 3, INTEGER_OPCODES)
        try:
            (result,) = builder.build(pattern, pattern.opcodes[0])
        except NoInstance:
            continue
        instance = builder.finish([result], context, False)
        if any(use.type.is_pointer for use in instance.parameters):
            continue
        code, bits = instance.module.code, result.type.element.bits
        analysis = KnownBits(code, transfers)
        for inst in range(code.length()):
            analysis.visit(inst)
        known, interpreter = analysis.of(result.number, bits), Interpreter(instance.module)
        informative += known[1:] != (0, 0, 1)
        for _ in range(8):
            inputs = trials.draw_input(random, instance)
            try:
                (value,) = interpreter.call("f", inputs)
            except Stopped:
                continue
            for lane in filter(lambda lane: isinstance(lane, int), lanes_of(value)):
                assert not lane & known.zeros and not ~lane & known.ones, instance.module
                assert to_signed(lane, bits) >> bits - known.sign_bits in (0, -1), instance.module
    assert informative > 250


@pytest.mark.parametrize("name", ["udiv", "sdiv", "urem", "srem"])
def test_every_division_of_six_bits(name):
    b = mir.Builder()
    (x,) = b.function("f", [scalar(6)], [scalar(6)] * 62)
    b.ret(*[getattr(b, name)(x, divisor) for divisor in range(1, 63)])
    before = b.finish()
    after = mir.transform(before, passes=["combine"])
    assert name.upper() not in str(after)
    old, new = Interpreter(before), Interpreter(after)
    assert all(old.call("f", [value]) == new.call("f", [value]) for value in range(64))


def test_a_long_chain_of_inserts_takes_linear_work(tier):
    def rewrites(count):
        lines = ["define void @f(<4 x i32> %v0, i32 %x, ptr %p) {"]
        for at, lane in zip(range(count), itertools.cycle((0, 1))):
            lines += [
                f"%v{at + 1} = insertelement <4 x i32> %v{at}, i32 %x, i32 {lane}",
                f"%e{at} = extractelement <4 x i32> %v{at + 1}, i32 2",
                f"store i32 %e{at}, ptr %p",
            ]
        module = mir.parse("\n".join([*lines, "ret void", "}"]))
        return MatchTable(module.context, RULES).run(module)

    assert 0 < rewrites(240) < 2.5 * rewrites(120)
