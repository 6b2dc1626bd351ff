"""Lesson 5. Find the registers whose values may differ between the lanes of a wave."""

from mir.ir import opcodes as op
from mir.ir.shapes import Instruction
from mir.ir.values import Value
from mir.ir.views import Body


def divergent(body: Body, deciders: dict[Instruction, Value]) -> set[Value]:
    """For each phi where a branch's arms meet, `deciders` has that branch's condition."""
    found: set[Value] = {inst.result for inst in body if inst.opcode is op.G_LOCAL_ID}
    # SOLUTION
    known = 0
    while known < len(found):
        known = len(found)
        for inst in body:
            if found.intersection(inst.operands) or deciders.get(inst) in found:
                found.update(inst.results)
    # STARTER # To do: spread it, through inst.operands and through deciders, to inst.results.
    return found
