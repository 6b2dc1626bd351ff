"""The quick differential run. scripts/differential.py is the long one."""

import re

import pytest
from fuzz.compare import Disagreement, build, check, random_recipe, shrink
from fuzz.program import STATEMENTS, WEIGHTS
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from mir.ir import opcodes as op
from mir.ir.opcode import OPCODES
from mir.passes.combine import registry
from mir.rewrite.patterns import variables

KINDS = [kind for kind, weight in WEIGHTS.items() for _ in range(round(weight) or 1)]
RECIPES = st.lists(st.tuples(st.sampled_from(KINDS), st.integers(0, 2**32)), min_size=2, max_size=9)

# What only rules make, what differs between devices, and what the interpreter does not run.
NOT_DRAWN = re.compile(
    r"AT_.*|.*_MERGE|G_CONSTANT|.*SUBGROUP.*|G_INTRINSIC(_CONV.*|_W_.*)?|G_(RESOURCE|OBJECT|TEXEL|NON_UNIFORM).*"
)


@settings(max_examples=60)
@given(RECIPES)
def test_every_stage_refines_the_program(recipe):
    assume(check([recipe], last="validate"))  # it raises at a disagreement


def test_every_kind_of_statement_on_the_device():
    statements = [(kind, seed) for seed, kind in enumerate(STATEMENTS)]
    recipes = [statements[start : start + 4] for start in range(0, len(statements), 4)]
    assert check(recipes) > 0.9 * len(recipes)


@pytest.mark.parametrize(("seeds", "max_registers"), [(range(12), None), (range(12, 24), 16)])
def test_random_programs_on_amdgpu(seeds, max_registers):
    recipes = [random_recipe(seed) for seed in seeds]
    assert check(recipes, "amdgpu", max_registers=max_registers) > 0.8 * len(recipes)


def test_programs_use_every_opcode():
    recipes = [
        [(kind, seed)] for kind in STATEMENTS for seed in range(1 if kind in OPCODES else 12)
    ]
    recipes += [
        [(kind, seed)]
        for kind in ("atomic", "masked", "ask_about_the_launch", "load")
        for seed in range(120)
    ]
    module, _ = build(recipes)
    used = {inst.opcode.name for body in module.bodies() for inst in body}
    missing = [name for name in OPCODES if name not in used and not NOT_DRAWN.fullmatch(name)]
    assert missing == []


def test_a_wrong_rule_is_found():
    def disagrees(recipe):
        try:
            check([recipe], last="combine")
        except Disagreement:
            return True
        return False

    @registry.combine(op.G_SMAX(*variables("x y")))
    def forget_the_sign(b, x, y):
        """Wrong on purpose."""
        return b.umax(x, y)

    try:
        failing = next(filter(disagrees, map(random_recipe, range(1000))))
        assert "G_SMAX" in dict(shrink(failing, disagrees))
    finally:
        registry.COMBINES.pop()
    assert not disagrees(failing)
