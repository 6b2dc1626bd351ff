"""Replaces each G_CONSTANT by the constant that it names, once its uses are verified."""

from mir.ir import opcodes as op
from mir.ir.code import Code
from mir.ir.module import Module
from mir.jit import Column, hot_loop, zeros


def pool_constants(module: Module) -> None:
    code = module.code
    opcode = code.shapes.opcodes.id(op.G_CONSTANT)
    if any(code.opcode(inst) == opcode for inst in code.first_uses()):
        module.code = code.successor()
        _substitute(code, opcode, zeros(code.registers), module.code)


@hot_loop
def _substitute(code: Code, opcode: int, named: Column, out: Code) -> None:
    for inst in range(code.length()):
        if code.opcode(inst) == opcode:
            named[code.result(inst)] = code.operand(inst, 0)
    for inst in range(code.length()):
        if code.opcode(inst) != opcode:
            for at in code.span(inst):
                value = code.values[at]
                out.add(named[value] if value > 0 and named[value] else value)
            out.finish(code.shape[inst], code.origin[inst])
