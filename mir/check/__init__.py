"""The rule checker. It tests a combine or a lowering against the interpreter, with no test written.

From the rule's patterns or opcodes it draws small functions, lets the real engine apply that one
rule, and checks that what comes out refines what went in. The rule's name seeds the draws.
"""

import itertools
import math
from collections.abc import Callable
from random import Random
from typing import NamedTuple

from mir import plugins
from mir.analysis.verify import verify
from mir.check import report, trials
from mir.check.instances import Instance, InstanceBuilder
from mir.check.shapes import NoInstance
from mir.errors import CompileError
from mir.ir.context import Context
from mir.ir.module import Module
from mir.ir.opcode import Opcode
from mir.ir.shapes import Shape
from mir.passes.legalize import trial as lowerings
from mir.rewrite.matcher import MatchTable
from mir.rewrite.patterns import Node
from mir.rewrite.rewriter import Rule

CHECKED_KINDS = ("combine", "lowering")

# Work is counted, not timed, so that every machine checks the same. The unit is about one
# interpreted instruction.
WORK_FOR_A_RULE = 16_000
WORK_OF_DRAWING, WORK_OF_REWRITING, WORK_OF_A_RUN = 25, 25, 10
PATIENCE = 25  # times as much work, while a rule has hardly fired
FEWEST_INSTANCES = 8
EXHAUSTED_BITS = 8
DRAWN_INPUTS = 12
SIMPLER = 40  # how many more instances to try once one has failed


class Verdict(NamedTuple):
    instances: int  # in which the rule fired
    runs: int
    complaint: str = ""  # a fixture, where it has a counterexample


def check_rule(rule: Rule, effort: int = 1) -> Verdict:
    """A rule about a target's intrinsics brings a subclass that can draw those."""
    return getattr(rule.function, "checker", RuleCheck)(rule, effort).run()


class RuleCheck:
    def __init__(self, rule: Rule, effort: int) -> None:
        self.rule, self.effort = rule, effort
        self.random, self.context = Random(rule.name), Context()
        self.instances = self.runs = self.work = 0
        self.seen: set[tuple[bytes, bytes]] = set()
        self.refusal = ""
        self.is_combine = rule.kind == "combine"
        self.rewrite: Callable[[Module], object]
        if self.is_combine:
            self.rewrite = MatchTable(self.context, [rule]).run
            self.roots = [(each, opcode) for each in rule.applies_to for opcode in each.opcodes]
        else:
            self.rewrite = lambda module: lowerings.apply_rule(module, rule)
            self.roots = [(Node((opcode,), ()), opcode) for opcode in rule.applies_to]

    def run(self) -> Verdict:
        usual = WORK_FOR_A_RULE * math.sqrt(len(self.roots))
        for round in itertools.count():
            for pattern, opcode in self.roots:
                instance = self.draw(pattern, opcode, is_narrow=round % 4 == 0)
                if instance and (complaint := self.try_out(instance)):
                    complaint = self.simplest(complaint, pattern, opcode)
                    return Verdict(self.instances, self.runs, complaint)
            patience = PATIENCE if self.instances < FEWEST_INSTANCES else 1
            if self.work > usual * max(self.effort, patience):
                break
        if not self.instances:
            never = report.heading(self.rule, f"never fired, so it is unchecked{self.refusal}")
            return Verdict(0, 0, never)
        return Verdict(self.instances, self.runs)

    def simplest(self, complaint: str, pattern: Node, opcode: Opcode) -> str:
        """Look on for a while, since the first counterexample is seldom the shortest."""
        if report.WRONG not in complaint:
            return complaint
        drawn = (self.draw(pattern, opcode, is_narrow=turn % 2 == 0) for turn in range(SIMPLER))
        return min([complaint, *filter(None, map(self.try_out, filter(None, drawn)))], key=len)

    def builder(self, is_narrow: bool) -> InstanceBuilder:
        return InstanceBuilder(self.random, is_narrow, self.is_combine)

    def draw(self, pattern: Node, opcode: Opcode, is_narrow: bool) -> Instance | None:
        self.work += WORK_OF_DRAWING
        builder = self.builder(is_narrow)
        try:
            results = builder.build(pattern, opcode)
        except NoInstance:
            return None
        shapes = (each.shape for each in builder.b.instructions)
        if not self.is_combine and not any(map(self.fits, shapes)):
            return None
        instance = builder.finish(results, self.context, bool(self.rule.tolerance.where))
        key = instance.module.code.shape.tobytes(), instance.module.code.values.tobytes()
        if key in self.seen and trials.input_bits(instance) <= EXHAUSTED_BITS:
            return None
        self.seen.add(key)
        return instance

    def fits(self, shape: Shape) -> bool:
        return lowerings.fitting_action(self.rule, shape) is not None

    def try_out(self, instance: Instance) -> str:
        """Gives the complaint, if there is one."""
        rewritten = instance.module.copy()
        try:
            has_fired = self.rewrite(rewritten)
        except CompileError as error:
            message = error.diagnostics[0].message
            if self.is_combine or error.diagnostics[0].path in plugins.FILES:
                return self.failure(instance, f"does not work: {message}")
            self.refusal, has_fired = f"; it said: {message}", False
        except Exception as error:
            located = plugins.locate(error)
            where = f" (line {located.diagnostics[0].line})" if located else ""
            return self.failure(instance, f"raises {type(error).__name__}: {error}{where}")
        self.work += WORK_OF_REWRITING * rewritten.code.length() // 2
        if not has_fired:
            return ""
        try:
            verify(rewritten)
        except CompileError as error:
            return self.failure(instance, f"builds faulty code: {error.diagnostics[0].message}")
        return self.compare(instance, rewritten)

    def compare(self, instance: Instance, rewritten: Module) -> str:
        trial = trials.Trial(instance, rewritten, self.rule.tolerance)
        if trials.input_bits(instance) <= EXHAUSTED_BITS:
            inputs = trials.every_input(instance)
        else:
            inputs = (trials.draw_input(self.random, instance) for _ in range(DRAWN_INPUTS))
        try:
            found = next(filter(None, map(trial.mismatch, inputs)), None)
        except CompileError as error:  # the interpreter cannot run even the original
            self.refusal = f"; {error.diagnostics[0].message}"
            return ""
        lanes = max([use.type.lanes for use in instance.parameters], default=1)
        self.work += (trial.before.steps + trial.after.steps) * lanes // 2
        self.work += WORK_OF_A_RUN * trial.compared
        self.instances, self.runs = self.instances + 1, self.runs + trial.compared
        return report.counterexample(self.rule, instance, rewritten, found) if found else ""

    def failure(self, instance: Instance, complaint: str) -> str:
        return report.heading(self.rule, complaint) + str(instance.module)
