"""Replacing registers by other values. A `renames` column holds each one's replacement, or 0."""

from mir.ir.code import Code
from mir.jit import Column, hot, hot_loop


@hot
def renamed(renames: Column, value: int) -> int:
    """The end of the chain of replacements, which is shortened for the next caller."""
    end = value
    while 0 < end < len(renames) and renames[end]:
        end = renames[end]
    while value != end:
        following = renames[value]
        renames[value] = end
        value = following
    return end


@hot
def copy_renamed(code: Code, inst: int, renames: Column, out: Code) -> None:
    for at in code.span(inst):
        out.add(renamed(renames, code.values[at]))
    out.finish(code.shape[inst], code.origin[inst])


@hot_loop
def copy_unless_renamed(code: Code, renames: Column, out: Code) -> None:
    """Copy all but the instructions whose results have replacements."""
    for inst in range(code.length()):
        if not len(code.result_span(inst)) or not renames[code.result(inst)]:
            copy_renamed(code, inst, renames, out)
