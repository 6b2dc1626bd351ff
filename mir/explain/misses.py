"""Says why the lowerings or the selection rules for an opcode did not apply to an instruction."""

import ast
import functools
import linecache
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, NamedTuple

from mir.ir.builder import RuleUse
from mir.ir.shapes import Shape
from mir.rewrite.rewriter import Candidates, Rule

MOST_LISTED = 6


class Miss(NamedTuple):
    rule: Rule
    reason: str

    def __str__(self) -> str:
        return f"{self.rule.name}: {self.reason}  ({self.rule.place})"


def misses(candidates: Candidates, shape: Shape, disabled: Collection[str]) -> list[Miss]:
    """The rules that come before the one that applies, if any does."""
    found: dict[Miss, None] = {}
    for rule, bank, when in candidates(shape):
        if bank is not None and shape.operands[0].bank != bank:
            reason = f"it is for the bank {bank}, not {shape.operands[0].bank}"
        elif when is not None and not when(shape):
            reason = f"`{spell_condition(when)}` is false"
        elif rule.key in disabled:
            reason = "it is disabled"
        else:
            break
        found[Miss(rule, reason)] = None
    return list(found)


def advice_on_failure(
    candidates: Candidates, shape: Shape, disabled: Collection[str], uses: Sequence[RuleUse]
) -> str:
    """For "cannot legalize" and "cannot select": how it came to this shape, and what was tried."""
    lines = [
        f"it comes from {use.shape}, by the rule {use.rule.name}  ({use.rule.place})"
        for use in reversed(uses)
        if use.end is None
    ][:MOST_LISTED]
    if missed := misses(candidates, shape, disabled):
        lines.append("these rules nearly apply:")
        lines += (f"  {each}" for each in missed[:MOST_LISTED])
    return "\n".join([*lines, "a rule of your own can be added with --load FILE.py"])


def spell_condition(condition: Callable[..., Any]) -> str:
    """A function's name, or a lambda's body."""
    code = getattr(condition, "__code__", None)
    if code is not None and code.co_name == "<lambda>":
        for node in syntax_at(code.co_filename, code.co_firstlineno):
            if isinstance(node, ast.Lambda) and node.lineno == code.co_firstlineno:
                return ast.unparse(node.body)
    name = getattr(getattr(condition, "func", condition), "__qualname__", "its condition")
    return name.partition(".<locals>")[0].lstrip("_")


def syntax_at(path: str, line: int) -> Iterator[ast.AST]:
    """The statements and expressions that cover a line, the outermost first."""
    return (node for node in _nodes(path) if node.lineno <= line <= (node.end_lineno or 0))


@functools.cache
def _nodes(path: str) -> list[ast.stmt | ast.expr]:
    tree = ast.parse("".join(linecache.getlines(path)))
    return [node for node in ast.walk(tree) if isinstance(node, ast.stmt | ast.expr)]
