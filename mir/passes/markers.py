"""Looks after the merge markers that `structurize` leaves, while other passes change the code."""

from mir.ir import opcodes as op
from mir.ir.code import Code, find_instructions
from mir.ir.module import Module
from mir.ir.opcode import IS_MARKER, TERMINATOR
from mir.jit import Column, column, hot_loop


def drop_markers(module: Module) -> None:
    """For passes that add or fold blocks, after which the markers would be wrong."""
    code = module.code
    if any(marker in code.shapes.opcodes.ids for marker in op.MERGE_MARKERS) and _markers(code):
        module.code = code.successor()
        _copy_without_markers(code, module.code)


def settle_markers(module: Module) -> None:
    """Move each marker back to its terminator, past what later passes have put between them."""
    code = module.code
    if not _are_settled(code, _markers(code)):
        module.code = code.successor()
        _sink_markers(code, module.code)


def _markers(code: Code) -> Column:
    found = column()
    find_instructions(code, IS_MARKER, found)
    return found


@hot_loop
def _copy_without_markers(code: Code, out: Code) -> None:
    for inst in range(code.length()):
        if not code.has(inst, IS_MARKER):
            code.copy_to(out, inst)


@hot_loop
def _are_settled(code: Code, markers: Column) -> bool:
    for marker in markers:
        if not code.has(marker + 1, TERMINATOR):
            return False
    return True


@hot_loop
def _sink_markers(code: Code, out: Code) -> None:
    marker = 0
    for inst in range(code.length()):
        if code.has(inst, IS_MARKER):
            marker = inst
            continue
        if marker and code.has(inst, TERMINATOR):
            code.copy_to(out, marker)
            marker = 0
        code.copy_to(out, inst)
