"""Judges lesson 5: which values differ between lanes. The answer is `Uniformity`'s."""

from collections.abc import Callable
from functools import partial
from typing import Any

from mir.analysis.uniformity import Uniformity
from mir.course import Checks, Wrong
from mir.course.judging import definition, function
from mir.ir import opcodes as op
from mir.ir.values import Register
from mir.pipeline import transform

START = "bb.0:\n  %n:_(s32) = COPY $arg0\n  %id:_(s32) = G_LOCAL_ID i32 0\n"
DIAMOND = """
  %test:_(s1) = G_ICMP intpred(ult), {}, %n
  %twice:_(s32) = G_ADD %n, %n
  G_BRCOND %test, %bb.2
bb.1:
  %square:_(s32) = G_MUL %n, %n
bb.2:
  %either:_(s32) = G_PHI %twice, %bb.0, %square, %bb.1
  %after:_(s32) = G_ADD %either, %n"""
SAMPLES = {
    "by data": """
  %twice:_(s32) = G_ADD %n, %n
  %own:_(s32) = G_ADD %twice, %id
  %square:_(s32) = G_MUL %own, %own""",
    "around a loop": """
bb.1:
  %i:_(s32) = G_PHI %n, %bb.0, %next, %bb.1
  %sum:_(s32) = G_PHI %n, %bb.0, %more, %bb.1
  %early:_(s32) = G_MUL %sum, %n
  %more:_(s32) = G_ADD %sum, %id
  %next:_(s32) = G_ADD %i, %n
  %again:_(s1) = G_ICMP intpred(ult), %n, %next
  G_BRCOND %again, %bb.1
bb.2:""",
    "after a uniform branch": DIAMOND.format("%n"),
    "after a divergent branch": DIAMOND.format("%id"),
}


def checks(path: str) -> Checks:
    find = definition(path, "divergent")
    texts = {name: START + text.lstrip("\n") for name, text in SAMPLES.items()}
    return {name: partial(_compare, find, text) for name, text in texts.items()}


def _compare(find: Callable[..., Any], text: str) -> None:
    module = transform(function(text), entry="f")
    uniformity, [body] = Uniformity(module), module.bodies()
    instructions, graph = body.instructions, uniformity.graph
    deciders = {}
    for at, inst in enumerate(instructions):
        branch = instructions[graph.terminator(uniformity.tree.parent[uniformity.block_of[at]])]
        if inst.opcode is op.G_PHI and branch.opcode is op.G_BRCOND:
            deciders[inst] = branch.operands[0]
    found = find(body, deciders)
    if not isinstance(found, set) or not all(isinstance(each, Register) for each in found):
        raise Wrong(f"divergent must return a set of registers, not {found!r}")
    for at, inst in enumerate(instructions):
        for result in inst.results:
            if (result in found) != bool(uniformity.diverges[at]):
                said, truth = ("uniform", "divergent")[:: -1 if result in found else 1]
                name = module.register_name(result.number) or result
                raise Wrong(f"in the kernel\n{text}\n{name} is {truth}, but you call it {said}")
