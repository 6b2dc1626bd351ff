"""Turns switches into chains of branches, for a target that has no switch.

This cannot be a rule: it gives each successor another predecessor, which their phis must learn.
"""

import functools

from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.module import Module
from mir.ir.opcode import IS_FUNCTION
from mir.ir.values import Value
from mir.ir.views import edit


def expand_switches(module: Module) -> None:
    code, names = module.code, set()
    for inst in code.instructions_where(lambda shape: shape.opcode in (op.FUNCTION, op.G_SWITCH)):
        if code.has(inst, IS_FUNCTION):
            name = code.function_name(inst)
        else:
            names.add(name)
    with edit(module, names) as bodies:
        for body in bodies:
            entered_from: dict[tuple[Value, Value], Value] = {}  # by edge
            blocks = body.blocks()
            for label, (*_, last) in blocks.items():
                if last.opcode is op.G_SWITCH:
                    chain = _branch_chain(body.insert_before(last), *last.operands)
                    entered_from.update({(label, to): link for to, link in chain.items()})
                    body.erase(last)
            for label, instructions in blocks.items():
                for phi in (inst for inst in instructions if inst.opcode is op.G_PHI):
                    sources = phi.operands[1::2]
                    phi.operands[1::2] = [entered_from.get((each, label), each) for each in sources]


def _branch_chain(b: Builder, x: Value, default: Value, *cases: Value) -> dict[Value, Value]:
    """One link tests all cases that lead to one successor. Gives each successor's link."""
    tests: dict[Value, list[Value]] = {}
    for case, successor in zip(cases[::2], cases[1::2], strict=True):
        if successor is not default:
            tests.setdefault(successor, []).append(case)
    links = {successor: b.label() for successor in (*tests, default)}
    labels = list(links.values())
    b.br(labels[0])
    for (successor, values), link, following in zip(
        tests.items(), labels, labels[1:], strict=False
    ):
        b.start(link)
        matches = functools.reduce(b.or_, [b.icmp("eq", x, value) for value in values])
        b.brcond(matches, successor, following)
    b.start(labels[-1])
    b.br(default)
    return dict(links)
