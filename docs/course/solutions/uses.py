"""Lesson 2. Erase every instruction that has no effect, and whose results nothing uses."""

from collections import Counter

from mir.ir.opcode import EFFECTS
from mir.ir.shapes import Instruction
from mir.ir.views import Body
from mir.plugins import add_pass


def has_effects(inst: Instruction) -> bool:
    """True of stores, branches, labels and volatile loads, among others."""
    return bool(inst.shape.traits & EFFECTS)


@add_pass("erase-unused")
def erase_unused(body: Body) -> None:
    """Erases what nothing needs."""
    uses = Counter(operand for inst in body for operand in inst.operands)
    # SOLUTION
    definitions = {result: inst for inst in body for result in inst.results}
    pending, erased = list(body), set()
    while pending:
        inst = pending.pop()
        if inst in erased or has_effects(inst) or any(uses[x] for x in inst.results):
            continue
        erased.add(inst)
        body.erase(inst)
        uses.subtract(inst.operands)
        pending += [definitions[x] for x in inst.operands if x in definitions]
    # STARTER for inst in body:
    # STARTER     pass  # To do: look at uses[x] for each x in inst.results, and body.erase(inst).
