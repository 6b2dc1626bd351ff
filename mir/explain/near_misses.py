"""Finds the combines that nearly matched: all of the pattern but one condition holds.

It walks the combined code with the real matcher, but goes on past a failed check.
"""

import ast
import sys
from collections.abc import Callable, Container
from types import FrameType
from typing import Any

from mir.errors import CompileError
from mir.explain.misses import Miss, syntax_at
from mir.explain.spelling import Speller
from mir.explain.trace import Node, Trace
from mir.ir import context
from mir.ir.shapes import FLAGS
from mir.passes.combine import combines_for
from mir.rewrite import patterns
from mir.rewrite.decisions import Decisions
from mir.rewrite.matcher import DECLINED, MatchTable, Sweep
from mir.rewrite.patterns import CHECK_SIZE, Check
from mir.rewrite.rewriter import Rule
from mir.tables import get

MOST_MISSES = 4  # for one instruction
WANTED_CONSTANTS = {
    context.IS_ZERO: "0",
    context.IS_ONE: "1",
    context.IS_ALL_ONES: "all ones",
    context.IS_POWER_OF_TWO: "a power of two",
    context.IS_FLOAT_POWER_OF_TWO: "a power of two",
    context.IS_FLOAT_ONE: "1.0",
    context.IS_FLOAT_MINUS_ONE: "-1.0",
    context.IS_SIGN_BIT: "the sign bit alone, or -0.0,",
    context.IS_SIGNED_MAX: "the greatest signed number",
    context.IS_INTEGER: "a constant with equal lanes",
    context.IS_DEFINED: "a constant",
    context.IS_CONSTANT: "a constant",
}
FAILURES = {
    patterns.EQUALS: "it needs {argument} where the {opcode} has {value}",
    patterns.SAME_AS: "it needs {other} again where the {opcode} has {value}",
    patterns.COVERS: "{value} is not known to have a one wherever {other} may",
    patterns.USED_ONCE: "{value} has other uses",
    patterns.IS_NEARBY: "{value} is defined too far above",
    patterns.NON_NEGATIVE: "{value} is not known to be non-negative",
    patterns.ALL_RESULTS: "it does not read all results of {value}'s instruction, in order",
}


def near_misses(
    trace: Trace, speller: Speller, wanted: Container[Node] | None = None
) -> dict[Node, list[Miss]]:
    """For the instructions that are left after the combine stage, or for the wanted ones."""
    step = trace.steps[trace.last_step_of("combine")]
    if not trace.module.options.optimize or step.run.stage not in ("read", "prepare", "combine"):
        return {}
    module, found = step.module(), {}
    with module.context.lock:
        prober = _Prober(trace, Sweep(MatchTable(module.context, []), module), speller)
        for inst, (node, _, _) in enumerate(step.rows):
            prober.sweep.take(module.code, inst)
            if (wanted is None or node in wanted) and (missed := prober.misses(inst)):
                found[node] = missed
    return found


class _Prober:
    def __init__(self, trace: Trace, sweep: Sweep, speller: Speller) -> None:
        self.sweep, self.speller, self.out = sweep, speller, sweep.out
        self.table = MatchTable(trace.module.context, combines_for(trace.target))
        self.disabled = trace.module.options.disabled_rules or ()
        sweep.leftovers.count(sweep.code)

    def misses(self, inst: int) -> list[Miss]:
        sweep, table, opcode = self.sweep, self.table, self.out.opcode(inst)
        if not get(table.first_alternative, opcode):
            table.compile(opcode)
        empty, sweep.table = sweep.table, table
        sweep.glance(inst, opcode)
        numbers = range(table.first_alternative[opcode], table.last_alternative[opcode])
        ranked = sorted(filter(None, (self._try(inst, n) for n in numbers)), key=lambda x: -x[0])
        sweep.table = empty
        best: dict[str, Miss] = {}
        for _, miss in ranked:
            best.setdefault(miss.rule.name, miss)
        return list(best.values())[:MOST_MISSES]

    def _try(self, inst: int, number: int) -> tuple[int, Miss] | None:
        """How near an alternative is, and why it does not fire."""
        sweep, (rule, alternative) = self.sweep, self.table.alternatives[number]
        sweep.start_matching(inst)
        failed: Check | None = None
        for index, check in enumerate(alternative.checks):
            if not sweep.passes(self.table.checks.first[number] + index * CHECK_SIZE):
                if failed or check.kind == patterns.DEFINED_BY or not self._is_telling(check):
                    return None
                failed = check
        nearness = len(alternative.checks) + 4 * len(sweep.matched)
        if failed:
            is_special = failed.argument in (context.IS_ZERO, context.IS_ONE, context.IS_ALL_ONES)
            return nearness - is_special, Miss(rule, self._describe(failed))
        self.table.decisions = Decisions()  # so that the rule runs again
        try:
            outcome, lines = _with_lines(rule, lambda: sweep.decide(number))
        except CompileError:
            return None
        if outcome == DECLINED:
            reason = f"the pattern matches, but {_why_declined(rule, lines)}"
            return nearness + 1, Miss(rule, reason)
        return (sys.maxsize, Miss(rule, "it is disabled")) if rule.key in self.disabled else None

    def _operand(self, which: int, index: int) -> int | None:
        inst = self.sweep.matched[which]
        return self.out.operand(inst, index) if index < len(self.out.operand_span(inst)) else None

    def _is_telling(self, check: Check) -> bool:
        """That `x + y` is not `x + 0` is not worth saying."""
        value, is_deep = self._operand(check.inst, check.operand), len(self.sweep.matched) > 1
        if check.kind == patterns.HAS_TRAITS:
            return check.argument in WANTED_CONSTANTS and bool(value and (value < 0 or is_deep))
        if check.kind == patterns.SAME_AS and not is_deep:
            return False
        return check.kind == patterns.HAS_FLAGS or (check.kind in FAILURES and value is not None)

    def _describe(self, check: Check) -> str:
        inst = self.sweep.matched[check.inst]
        shape = self.out.shapes[self.out.shape[inst]]
        if check.kind == patterns.HAS_FLAGS:
            flags = [flag for bit, flag in enumerate(FLAGS) if check.argument >> bit & 1]
            lacking = [flag for flag in flags if flag not in shape.flags]
            return f"the {shape.opcode} is not marked {' '.join(lacking)}"
        speller, is_float = self.speller, "F" in shape.opcode.operand_letters
        value = speller.operand(speller.view(self.out.operand(inst, check.operand)), is_float)
        if check.kind == patterns.HAS_TRAITS:
            return (
                f"it needs {WANTED_CONSTANTS[check.argument]} where the {shape.opcode} has {value}"
            )
        other = None
        if check.kind in (patterns.SAME_AS, patterns.COVERS):
            other = self._operand(check.argument, check.second_argument)
        return FAILURES[check.kind].format(
            value=value,
            argument=check.argument,
            other=other and speller.value(other),
            opcode=shape.opcode,
        )


def _with_lines(rule: Rule, run: Callable[[], int]) -> tuple[int, list[int]]:
    """What `run` gives, and the lines of the rule that it went through."""
    lines: list[int] = []

    def watch(frame: FrameType, event: str, argument: Any) -> Any:
        if frame.f_code is not rule.function.__code__:
            return None
        lines.append(frame.f_lineno)
        return watch

    outer = sys.gettrace()
    sys.settrace(watch)
    try:
        return run(), lines
    finally:
        sys.settrace(outer)


def _why_declined(rule: Rule, lines: list[int]) -> str:
    """The last condition that the rule tested, and which way it went."""
    for line in reversed(lines):
        covering = syntax_at(rule.function.__code__.co_filename, line)
        for node in reversed([each for each in covering if isinstance(each, ast.If | ast.IfExp)]):
            if isinstance(node, ast.If):
                holds = node.body[0].lineno in lines and node.body[0].lineno != node.lineno
            else:
                holds = isinstance(node.body, ast.Constant) and node.body.value is None
            return f"`{ast.unparse(node.test)}` is {str(holds).lower()}"
    return "the rule declines"
