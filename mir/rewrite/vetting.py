"""Checks what a user's rule has built and returned, while it is still known whose fault it is."""

from collections.abc import Iterable, Sequence
from typing import Any

from mir.errors import Refusal
from mir.ir.builder import Builder
from mir.ir.opcode import MOVES_NEXT
from mir.ir.shapes import Shape
from mir.ir.values import Constant, Register
from mir.passes.select import is_selected
from mir.plugins import blame, call
from mir.rewrite.rewriter import Rule, as_values


def run_vetted(rule: Rule, b: Builder, arguments: Sequence[Any]) -> Any:
    shape, start = b.shape, len(b.instructions)
    returned = call(rule.function, b, *arguments)
    complaint = _of_instructions(rule, b, start) or _of_results(rule, shape, returned)
    if complaint:
        message = f"the {rule.kind} '{rule.name}' {complaint}"
        raise blame(rule.function, message, f"it was rewriting {shape}")
    return returned


def _of_instructions(rule: Rule, b: Builder, start: int) -> str:
    for inst in b.instructions[start:]:
        is_generic = not is_selected(inst.shape) and not inst.opcode.traits & MOVES_NEXT
        if is_generic and rule.kind == "selection":
            return f"builds the generic {inst.opcode}, where only the target's opcodes may be left"
        try:
            b.check(inst.shape)
        except Refusal as refusal:
            return f"builds faulty code: {refusal.message}"
    return ""


def _of_results(rule: Rule, shape: Shape, returned: Any) -> str:
    if returned is None and rule.kind == "combine":
        return ""
    values = as_values(returned) if isinstance(returned, Iterable | Register | None) else [returned]
    if not all(isinstance(value, Register | Constant) for value in values):
        return f"returns {returned!r}, which is no value; b.constant(type, number) makes one"
    given, wanted = [value.type for value in values], list(shape.results)
    keeps_types = [type.plain for type in given] == [type.plain for type in wanted]
    # A selected value may be held in another type, such as a wider register.
    if len(given) != len(wanted) or not (keeps_types or rule.kind == "selection"):
        return f"returns {_listed(given)} in place of {_listed(wanted)}"
    return ""


def _listed(types: Sequence[object]) -> str:
    return ", ".join(map(str, types)) or "nothing"
