"""Register use tracking: who defines a register, and who reads it."""

from mir.ir.code import Code
from mir.jit import Column, column, hot_loop, zeros
from mir.tables import Lists


def definitions(code: Code) -> Column:
    """By register: the instruction that defines it."""
    found = zeros(code.registers)
    _find_definitions(code, found)
    return found


def users(code: Code) -> Lists:
    """By register: the instructions that read it, in order, once for each operand."""
    lists = Lists()
    _list_users(code, column(), column(), lists)
    return lists


@hot_loop
def _find_definitions(code: Code, found: Column) -> None:
    for inst in range(code.length()):
        for at in code.result_span(inst):
            found[code.values[at]] = inst


@hot_loop
def _list_users(code: Code, registers: Column, readers: Column, lists: Lists) -> None:
    for inst in range(code.length()):
        for at in code.operand_span(inst):
            if code.values[at] > 0:
                registers.append(code.values[at])
                readers.append(inst)
    lists.group(registers, readers, code.registers)
