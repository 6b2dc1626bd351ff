"""Judges lesson 6 by running the selected SPIR-V instructions here, so that it needs no device."""

import operator
from collections.abc import Callable
from functools import partial

from mir.course import Checks, Wrong
from mir.course.judging import function, inputs, listing, loaded_rules
from mir.ir import opcodes as op
from mir.ir.module import Module
from mir.ir.shapes import Instruction
from mir.ir.types import BOOL
from mir.ir.values import Value, to_signed
from mir.pipeline import compile, transform
from mir.run.interpreter import Interpreter

RELATIONS = {
    "LessThan": operator.lt,
    "LessThanEqual": operator.le,
    "GreaterThan": operator.gt,
    "GreaterThanEqual": operator.ge,
}
COMPARISONS = {
    **{f"Op{sign}{name}": test for name, test in RELATIONS.items() for sign in "SU"},
    "OpIEqual": operator.eq,
    "OpINotEqual": operator.ne,
}
ARITHMETIC: dict[str, Callable[..., int]] = {
    "OpIAdd": operator.add,
    "OpISub": operator.sub,
    "OpBitwiseAnd": operator.and_,
    "OpBitwiseOr": operator.or_,
    "OpBitwiseXor": operator.xor,
}


def checks(path: str) -> Checks:
    loaded_rules(path, "selection")
    return {name: partial(_compare, name) for name in ("G_UMIN", "G_UMAX", "G_SMIN", "G_SMAX")}


def _compare(opcode: str) -> None:
    for bits in (32, 64):
        before = function(f"""
            bb.0:
              %x:_(s{bits}) = COPY $arg0
              %y:_(s{bits}) = COPY $arg1
              %z:_(s{bits}) = {opcode} %x, %y
              RET %z""")
        after = transform(before, "spirv64", stop_after="select", optimize=0)
        try:
            for given in inputs(2, bits):
                [wanted], got = Interpreter(before).call("f", given), _run(after, given)
                if wanted != got:
                    x, y = map(hex, given)
                    raise Wrong(f"{opcode} of {x} and {y} is {wanted:#x}, but this gives {got:#x}")
        except Wrong as wrong:
            raise Wrong(f"{wrong}:\n{listing(after)}") from None
        compile(after)


def _run(module: Module, arguments: tuple[int, ...]) -> int:
    [body] = module.bodies()
    values: dict[Value, int] = dict(zip(body.parameters, arguments, strict=True))
    for inst in body:
        operands = [values.get(x, x.integer or 0) for x in inst.operands]
        if inst.opcode.name == "OpReturnValue":
            return operands[0]
        if inst.opcode not in (op.FUNCTION, op.BLOCK):
            values[inst.result] = _execute(inst, operands) % (1 << inst.result.type.bits)
    raise Wrong("this returns nothing")


def _execute(inst: Instruction, operands: list[int]) -> int:
    name, types = inst.opcode.name, [x.type for x in (*inst.results, *inst.operands)]
    if name not in ("OpSelect", *COMPARISONS, *ARITHMETIC):
        raise Wrong(f"use comparisons, OpSelect and {', '.join(ARITHMETIC)}, but not {name}")
    if len(types) != (4 if name == "OpSelect" else 3):
        raise Wrong(f"{name} takes a type and {'three' if name == 'OpSelect' else 'two'} values")
    if name == "OpSelect":
        if types[1].bank != BOOL or len({types[0], *types[2:]}) > 1:
            raise Wrong("OpSelect takes a boolean, and two values of its result's type")
        return operands[1] if operands[0] else operands[2]
    if name in ARITHMETIC:
        if len(set(types)) > 1 or types[0].bank == BOOL:
            raise Wrong(f"{name} takes two integers of its result's type")
        return ARITHMETIC[name](*operands)
    if types[0].bank != BOOL or types[1] is not types[2] or types[1].bank == BOOL:
        raise Wrong(f"{name} takes two integers of one type, and gives a boolean")
    if name.startswith("OpS"):
        operands = [to_signed(x, types[1].bits) for x in operands]
    return int(COMPARISONS[name](*operands))
