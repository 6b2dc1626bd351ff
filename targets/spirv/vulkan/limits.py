"""What a shader cannot do, refused at the line that does it."""

from mir.ir.code import Code
from mir.ir.module import Module
from mir.ir.opcode import IS_LABEL, IS_MARKER
from mir.jit import Column, column, hot_loop

DEEPEST_NESTING = 1023


def check_nesting(module: Module) -> None:
    if (inst := _first_too_deep(module.code, column())) >= 0:
        message = f"control flow is nested deeper than SPIR-V's {DEEPEST_NESTING} levels here"
        raise module.error(inst, message, "flatten the loops and branches around this line")


@hot_loop
def _first_too_deep(code: Code, open_merges: Column) -> int:
    """A construct's blocks run from its header to its merge."""
    for inst in range(code.length()):
        if code.has(inst, IS_MARKER):
            open_merges.append(code.operand(inst, 0))
            if len(open_merges) > DEEPEST_NESTING:
                return inst
        elif code.has(inst, IS_LABEL) and len(open_merges):
            merge = open_merges.pop()
            if merge != code.result(inst):
                open_merges.append(merge)
    return -1
