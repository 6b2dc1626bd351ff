"""Dead code elimination: keep what has effects, and whatever that depends on."""

from mir.analysis.uses import definitions
from mir.ir.code import Code
from mir.ir.module import Module
from mir.ir.opcode import EFFECTS
from mir.jit import Column, column, hot_loop, zeros


def remove_dead_code(module: Module) -> None:
    code = module.code
    is_live = zeros(code.length())
    if _mark(code, definitions(code), is_live, column()) < code.length():
        module.code = code.successor()
        copy_marked(code, is_live, module.code)


@hot_loop
def _mark(code: Code, definition: Column, is_live: Column, pending: Column) -> int:
    """Returns how many are live. Marking, unlike counting uses, also finds dead cycles of phis."""
    count = 0
    for root in range(code.length()):
        if code.has(root, EFFECTS) and not is_live[root]:
            is_live[root] = 1
            pending.append(root)
        while len(pending):
            count += 1
            for at in code.operand_span(pending.pop()):
                value = code.values[at]
                if value > 0 and not is_live[definition[value]]:
                    is_live[definition[value]] = 1
                    pending.append(definition[value])
    return count


@hot_loop
def copy_marked(code: Code, is_marked: Column, out: Code) -> None:
    for inst in range(code.length()):
        if is_marked[inst]:
            code.copy_to(out, inst)
