"""Runs a program after each pass, and names the first rewrite that changes its result.

A later run must refine the first: poison may become anything, and undefined bits any bits.
"""

import bisect
import math
from collections.abc import Callable, Iterator
from random import Random
from typing import Any, NamedTuple

from mir.errors import CompileError, Refusal, UndefinedBehaviour, UsageError
from mir.explain.spelling import Speller
from mir.explain.story import describe_rewrite
from mir.explain.trace import Node, Rewrite, Row, Trace, trace
from mir.ir import opcodes as op
from mir.ir.bits import Lane, lanes_of, refines
from mir.ir.module import Module
from mir.ir.shapes import FAST_MATH_FLAGS
from mir.ir.types import FLOAT, Type
from mir.ir.values import Register, bits_to_float
from mir.options import STAGES
from mir.rewrite.rewriter import Rule, Tolerance
from mir.run.arguments import Local, element_type, spell
from mir.run.interpreter import Interpreter, Stopped
from mir.run.launches import Launch, Outcome
from mir.run.running import interpret
from mir.run.wrapper import needs_wrapping, wrap

GARBAGE_TRIALS = 4
ROUNDING = {16: 2e-2, 32: 2e-3, 64: 1e-6}  # how far inexact rules may move a float, at most


class Difference(NamedTuple):
    text: str
    is_rounding: bool = False


def check_stages(
    module: Module,
    planned: Launch,
    report: Callable[[str], object],
    on_device: bool = False,
    **settings: Any,
) -> None:
    """Raises CompileError at the first change. The settings are `max_steps` and compile options."""
    if module.stage not in STAGES[: STAGES.index("legalize")]:
        raise UsageError(f"--check-stages needs generic code, but '{module.stage}' has run")
    _Check(module, planned, on_device, **settings).run(report)


class _Check:
    def __init__(
        self, module: Module, planned: Launch, on_device: bool, max_steps: int, **options: Any
    ) -> None:
        self.unwrap: Callable[[Outcome], Outcome] = lambda outcome: outcome
        self.max_steps, self.on_device = max_steps, on_device
        self.expected = interpret(Interpreter(module, True, max_steps=max_steps), planned)
        if needs_wrapping(planned.function):  # legalizing may change a function's signature
            name = planned.function.name
            module, planned, self.unwrap = wrap(module, planned)
            _name_arguments(module, name)
        local = [each.size for each in planned.arguments if isinstance(each, Local)]
        options["local_arg_bytes"] = options.get("local_arg_bytes") or max(local, default=None)
        options |= {"entry": planned.function.name, "local_size": planned.grid.local_size}
        self.module, self.planned, self.options = module, planned, options
        self.trace = trace(module, **options)
        self.is_interpreted = True  # until the device's turn

    def run(self, report: Callable[[str], object]) -> None:
        steps, first = self.trace.steps, 1  # the first step that is not known to be right
        for index, step in enumerate(steps[1:], 1):
            if step.run.stage == STAGES[-1]:
                break
            if not step.is_runnable:
                continue
            try:
                difference = self._difference(step.module())
            except CompileError as error:  # a target's own intrinsics have no meaning here
                advice = "" if self.on_device else f"; add --on {self.trace.target.name}"
                report(f"after {step.run}: not checked: {error.diagnostics[0].message}{advice}")
                break
            if difference and difference.is_rounding and _may_round(self._rewrites(first, index)):
                self.expected = self._interpret(step.module(), open_choices=True)
                report(f"after {step.run}: the same but for rounding: {difference.text}")
            elif difference:
                raise self._accuse(first, index, difference)
            else:
                report(f"after {step.run}: the same")
            first = index + 1
        if self.trace.error:
            raise self.trace.error
        if self.on_device:
            self.is_interpreted = False
            if difference := self._on_device(self.trace):
                raise self._accuse(first, len(steps) - 1, difference)
            report(f"on {self.trace.target.name}: the same")

    def _interpret(self, module: Module, **settings: Any) -> Outcome:
        launch = self.planned._replace(function=module.functions[self.planned.function.name])
        interpreter = Interpreter(module, max_steps=self.max_steps, **settings)
        return self.unwrap(interpret(interpreter, launch))

    def _difference(self, module: Module) -> Difference | None:
        def attempt(garbage: Random | None) -> Difference | None:
            try:
                return _compare(self.expected, self._interpret(module, garbage=garbage))
            except Stopped as stop:
                where = stop.diagnostics[0]
                return Difference(f"it stops at line {where.line}: {where.message}")

        if (difference := attempt(None)) and any(x in difference.text for x in ("undef", "stops")):
            # Tracking forgets that two undefined bits are the same one. Trials decide.
            trials = (attempt(Random(seed)) for seed in range(GARBAGE_TRIALS))
            return next(filter(None, trials), None)
        return difference

    def _on_device(self, traced: Trace) -> Difference | None:
        assert traced.binary is not None
        try:
            buffers = traced.target.device().run(traced.binary, self.planned)
        except UndefinedBehaviour as stop:
            return Difference(f"it stops: {stop.message}")
        except Refusal as refusal:
            raise self.module.source.refuse(self.planned.function.line, refusal) from None
        outcome = self.unwrap(Outcome(buffers))._replace(printed=self.expected.printed)
        difference = _compare(self.expected, outcome)
        return None if difference and difference.is_rounding else difference

    def _rewrites(self, first: int, last: int) -> list[Rewrite]:
        return [each for step in self.trace.steps[first : last + 1] for each in step.rewrites]

    def _accuse(self, first: int, index: int, difference: Difference) -> CompileError:
        step, source = self.trace.steps[index], self.module.source
        if not self.is_interpreted:
            culprit = f"the device, or a pass from '{self.trace.steps[first].run.name}' on,"
        else:
            culprit = f"the pass '{step.run.name}'"
        found = self._first_wrong_combine(first) or self._wrong_rule(first, index)
        if found is None:
            message = f"{culprit} changes the result: {difference.text}"
            advice = "no single rule is to blame; --print-after-all shows the code around the pass"
            return source.error(self.planned.function.line, message, advice)
        rule, rewrite = found
        message = f"the {rule.kind} '{rule.name}' changes the result: {difference.text}"
        lines = describe_rewrite(rewrite, Speller(self.module), self.trace.module)
        return source.error(rewrite.root.line, message, "\n".join(lines))

    def _first_wrong_combine(self, index: int) -> tuple[Rule, Rewrite] | None:
        """The code is whole after each combine, so a search can run it halfway through the pass."""
        earlier, step = self.trace.steps[index - 1 : index + 1]
        rewrites = step.rewrites
        if not self.is_interpreted or {x.uses[0].rule.kind for x in rewrites} != {"combine"}:
            return None

        def is_wrong(last: int) -> bool:
            done = rewrites[: last + 1]
            difference = self._difference(step.module(_replay(earlier.rows, done)))
            return bool(difference and not (difference.is_rounding and _may_round(done)))

        at = bisect.bisect_left(range(len(rewrites)), True, key=is_wrong)
        return (rewrites[at].uses[0].rule, rewrites[at]) if at < len(rewrites) else None

    def _wrong_rule(self, first: int, index: int) -> tuple[Rule, Rewrite] | None:
        """A loaded rule without which all is well, or else a rule that fails its own check."""
        from mir.check import CHECKED_KINDS, check_rule

        stage = self.trace.steps[index].run.stage
        first_uses: dict[object, tuple[Rule, Rewrite]] = {}
        for rewrite in self._rewrites(first, index):
            for use in rewrite.uses:
                first_uses.setdefault(use.rule.function, (use.rule, rewrite))
        for rule, rewrite in first_uses.values():
            if not rule.is_shipped and self._is_right_without(rule, stage):
                return rule, rewrite
        for rule, rewrite in sorted(first_uses.values(), key=lambda pair: pair[0].is_shipped):
            if rule.kind in CHECKED_KINDS and "It gives" in check_rule(rule).complaint:
                return rule, rewrite
        return None

    def _is_right_without(self, rule: Rule, stage: str) -> bool:
        disabled = (*(self.options.get("disabled_rules") or ()), rule.key)
        options: dict[str, Any] = {**self.options, "disabled_rules": disabled}
        other = trace(self.module, **options)
        if other.error:
            return False
        if not self.is_interpreted:
            return self._on_device(other) is None
        difference = self._difference(other.steps[other.last_step_of(stage)].module())
        return difference is None or difference.is_rounding


def _name_arguments(wrapped: Module, callee: str) -> None:
    """Inlining replaces the parameters by the wrapper's values, so those take their names."""
    *others, wrapper = wrapped.bodies()
    parameters = next(body.parameters for body in others if body.name == callee)
    passed = next(inst.operands[1:] for inst in wrapper if inst.opcode is op.CALL)
    pairs = zip(passed, parameters, strict=True)
    stands_for = {x.number: each.number for x, each in pairs if isinstance(x, Register)}
    given = wrapped.register_name
    wrapped.register_name = lambda register: given(stands_for.get(register, register))


def _replay(rows: list[Row], rewrites: list[Rewrite]) -> Iterator[Row]:
    """The code after some of a pass's combines."""
    replaced: dict[Node, list[Row]] = {each.root: each.after for each in rewrites}
    aliases = dict(pair for each in rewrites for pair in each.aliases)

    def renamed(value: int) -> int:
        while aliases.get(value, value) != value:
            value = aliases[value]
        return value

    pending = rows[::-1]
    while pending:
        row = pending.pop()
        if row.node in replaced:
            pending += reversed(replaced[row.node])
        else:
            yield row._replace(values=tuple(map(renamed, row.values)))


def _may_round(rewrites: list[Rewrite]) -> bool:
    """Whether a rule is declared inexact, or had fast-math flags to go by."""
    return any(
        use.rule.tolerance != Tolerance() or use.shape.flags.intersection(FAST_MATH_FLAGS)
        for rewrite in rewrites
        for use in rewrite.uses
    )


def _lanes(outcome: Outcome) -> Iterator[tuple[str, int, Type, Lane, bool]]:
    """Each buffer's and result's lanes: a name, an index, a type, a value, and if it is signed."""
    for index, buffer in outcome.buffers.items():
        name, type, is_signed = f"arg{index}[{{}}]", element_type(buffer), buffer.dtype.kind == "i"
        yield from ((name, at, type, x, is_signed) for at, x in enumerate(outcome.lanes(index)))
    for name, (type, value) in outcome.named_results().items():
        name += "[{}]" * type.is_vector
        yield from ((name, at, type.element, x, True) for at, x in enumerate(lanes_of(value)))


def _compare(expected: Outcome, outcome: Outcome) -> Difference | None:
    found = None
    pairs = zip(_lanes(expected), _lanes(outcome), strict=True)
    for (name, at, type, old, is_signed), (_, _, _, new, _) in pairs:
        if not refines(old, new):
            now, before = (spell(lane, type, is_signed) for lane in (new, old))
            difference = Difference(f"{name.format(at)} is {now}, not {before}")
            if not _is_close(old, new, type):
                return difference
            found = found or difference._replace(is_rounding=True)
    if outcome.printed != expected.printed:
        return Difference("it prints something else")
    return found


def _is_close(old: Lane, new: Lane, type: Type) -> bool:
    if type.bank != FLOAT or not isinstance(old, int) or not isinstance(new, int):
        return False
    x, y, slack = bits_to_float(old, type.bits), bits_to_float(new, type.bits), ROUNDING[type.bits]
    return math.isclose(x, y, rel_tol=slack, abs_tol=slack) or (math.isnan(x) and math.isnan(y))
