"""The combiner's engine: one forward pass that matches patterns against the output so far.

What a rule builds is matched in turn before the pass moves on, so no second sweep is needed.
"""

from collections.abc import Sequence

from mir.errors import Refusal
from mir.ir.builder import Builder
from mir.ir.code import Code
from mir.ir.context import Context
from mir.ir.module import Module
from mir.ir.shapes import Instruction
from mir.ir.values import Constant, Register, Value
from mir.jit import Column, Table, cold, column, hot_loop, truncate, zeros
from mir.rewrite.decisions import Decisions, Operand
from mir.rewrite.patterns import (
    ALL_HAVE_TRAITS,
    CHECK_SIZE,
    DEFINED_BY,
    HAS_TRAITS,
    SAME_AS,
    Alternative,
    alternatives,
)
from mir.rewrite.rewriter import Rule, as_values
from mir.rewrite.templates import Stamper, Templates
from mir.tables import Interner, Lists, get, put

DECLINED = (1 << 31) - 1
MOST_REWRITES = 100_000  # of one instruction and what it becomes; more means that rules loop


class MatchTable(Table):
    """The alternatives are numbered from 1, and compiled when their root opcode first appears."""

    checks: Lists  # by alternative
    first_alternative: Column  # by opcode
    last_alternative: Column
    matches: Interner  # an alternative, and the shapes that it matched
    decisions: Decisions
    templates: Templates

    def __init__(self, context: Context, rules: Sequence[Rule]) -> None:
        self.context, self.rules = context, rules
        self.checks, self.matches, self.decisions = Lists(), Interner(), Decisions()
        self.first_alternative, self.last_alternative = column(), column()
        self.templates = Templates(context)
        self.alternatives: dict[int, tuple[Rule, Alternative]] = {}

    @cold
    def compile(self, opcode: int) -> None:
        opcodes = self.context.shapes.opcodes
        put(self.first_alternative, opcode, self.checks.count())
        for rule in self.rules:
            for pattern in rule.applies_to:
                if opcodes[opcode] in pattern.opcodes:
                    for alternative in alternatives(pattern, opcodes[opcode], opcodes.id):
                        self.alternatives[self.checks.append(alternative.checks)] = (
                            rule,
                            alternative,
                        )
        put(self.last_alternative, opcode, self.checks.count())

    def run(self, module: Module) -> None:
        sweep = _Sweep(self, module)
        _combine_all(sweep)
        sweep.out.registers = sweep.stamper.out.registers
        sweep.stamper.out = sweep.out
        module.code = sweep.stamper.finish()  # phis may still name replaced registers


class _Sweep(Table):
    table: MatchTable
    code: Code
    out: Code
    stamper: Stamper  # writes each replacement into code of its own
    waiting: Code  # a stack of the instructions still to be matched
    definition: Column  # by register: the instruction in `out`, plus one
    matched: Column  # instructions in `out`, the root first
    used_result: Column  # and which of its results led to each
    last_alternative: int

    def __init__(self, table: MatchTable, module: Module) -> None:
        self.table, self.module, self.code = table, module, module.code
        self.out, self.waiting = self.code.successor(), self.code.successor()
        self.stamper = Stamper(table.templates, self.code.successor())
        self.definition, self.matched, self.used_result = (
            zeros(self.code.registers),
            column(),
            column(),
        )
        self.last_alternative = 0

    @cold
    def record(self, alternative: int, root: int) -> int:
        rule, (checks, places) = self.table.alternatives[alternative]
        asked: dict[int, None] = {}
        bound: list[Register] = []
        views = [self._view(inst, bound, asked) for inst in self.matched]
        links = [at for at in range(0, len(checks), CHECK_SIZE) if checks[at] == DEFINED_BY]
        for at, view, used in zip(links, views[1:], self.used_result[1:], strict=True):
            operand = views[checks[at + 1]].operands[checks[at + 2]]
            assert isinstance(operand, Register)
            operand.definition, view.results[used] = view, operand
        arguments: dict[str, object] = {
            name: views[n].operands[i] for name, (n, i) in places.items()
        }
        arguments["operands"] = views[0].operands
        code = rule.function.__code__
        b = Builder(self.module.layout)
        b.shape = views[0].shape
        try:
            returned = rule.function(
                b, *[arguments[name] for name in code.co_varnames[1 : code.co_argcount]]
            )
        except Refusal as refusal:
            raise self.module.source.refuse(self.out.origin[self.matched[0]], refusal) from None
        outcome = DECLINED
        if returned is not None:
            results = list(zip(views[0].results, as_values(returned), strict=True))
            assert all(old.type is new.type for old, new in results), f"{rule.name} changes a type"
            outcome = self.table.templates.record(b, bound, results)
        answers = [(index, min(self.stamper.bound[index], 0)) for index in asked]
        return self.table.decisions.learn(root, answers, outcome)

    def _view(self, inst: int, bound: list[Register], asked: dict[int, None]) -> Instruction:
        out, shape = self.out, self.out.shapes[self.out.shape[inst]]
        results = [Register(type) for type in shape.results]
        bound += results
        operands: list[Value] = []
        for type in shape.operands:
            value = self.stamper.bound[len(bound)]
            known: Constant | None = out.constants[-value] if value < 0 else None
            bound.append(Operand(type, len(bound), known, asked))
            operands.append(bound[-1])
        return Instruction(shape, results, operands)

    @cold
    def report_loop(self, origin: int) -> None:
        rule, _ = self.table.alternatives[self.last_alternative]
        raise self.module.source.error(origin, f"the combine '{rule.name}' never stops firing")

    def passes(self, check: int) -> bool:
        checks, out = self.table.checks.items, self.out
        kind, inst, argument = checks[check], self.matched[checks[check + 1]], checks[check + 3]
        if kind == ALL_HAVE_TRAITS:
            for at in out.operand_span(inst):
                if not out.constants.has(out.values[at], argument):
                    return False
            return True
        at = out.first_operand(inst) + checks[check + 2]
        if at >= out.first[inst + 1]:
            return False
        value = out.values[at]
        if kind == HAS_TRAITS:
            return out.constants.has(value, argument)
        if kind == SAME_AS:
            return value == out.operand(self.matched[argument], checks[check + 4])
        if kind == DEFINED_BY:
            return value > 0 and self.descends(value, argument)
        return True

    def descends(self, register: int, opcode: int) -> bool:
        inst = get(self.definition, register) - 1
        if inst < 0 or self.out.opcode(inst) != opcode:
            return False
        used = 0
        while self.out.values[self.out.first[inst] + used] != register:
            used += 1
        self.matched.append(inst)
        self.used_result.append(used)
        return True

    def decide(self, alternative: int) -> int:
        """The template for what has just matched."""
        table, out, bound = self.table, self.out, self.stamper.bound
        truncate(bound, 0)
        table.matches.add(alternative)
        for index in range(len(self.matched)):
            inst = self.matched[index]
            table.matches.add(out.shape[inst])
            table.matches.add(self.used_result[index])
            for at in range(
                out.first[inst], out.first[inst] + out.shapes.types.size(out.shape[inst])
            ):
                bound.append(out.values[at])
        node = root = table.decisions.root(table.matches.intern())
        while table.decisions.asks(node):
            node = table.decisions.follow(node, min(bound[table.decisions.question(node)], 0))
        return table.decisions.values[node] or self.record(alternative, root)

    def find_template(self, inst: int) -> int:
        table, opcode = self.table, self.out.opcode(inst)
        if not get(table.first_alternative, opcode):
            table.compile(opcode)
        truncate(self.matched, 0)
        truncate(self.used_result, 0)
        self.matched.append(inst)
        self.used_result.append(0)
        for alternative in range(table.first_alternative[opcode], table.last_alternative[opcode]):
            truncate(self.matched, 1)
            truncate(self.used_result, 1)
            check, end = table.checks.first[alternative], table.checks.first[alternative + 1]
            while check < end and self.passes(check):
                check += CHECK_SIZE
            if check == end:
                template = self.decide(alternative)
                if template != DECLINED:
                    self.last_alternative = alternative
                    return template
        return 0

    def take(self, code: Code, inst: int) -> None:
        """Append an instruction to the output."""
        for at in code.span(inst):
            self.out.add(self.stamper.renamed(code.values[at]))
        self.out.finish(code.shape[inst], code.origin[inst])

    def combine_last(self) -> None:
        out, replacement = self.out, self.stamper.out
        last = out.length() - 1
        template = self.find_template(last)
        if not template:
            for at in out.result_span(last):
                put(self.definition, out.values[at], last + 1)
            return
        self.stamper.stamp(template, out.origin[last])
        out.drop_last()
        while replacement.length():
            replacement.copy_to(self.waiting, replacement.length() - 1)
            replacement.drop_last()


@hot_loop
def _combine_all(sweep: _Sweep) -> None:
    code, waiting = sweep.code, sweep.waiting
    for inst in range(code.length()):
        sweep.take(code, inst)
        sweep.combine_last()
        rewrites = 0
        while waiting.length():
            rewrites += 1
            if rewrites > MOST_REWRITES:
                sweep.report_loop(code.origin[inst])
            sweep.take(waiting, waiting.length() - 1)
            waiting.drop_last()
            sweep.combine_last()
