"""The combiner's engine: one forward pass that matches patterns against the output so far.

What a rule builds is matched in turn before the pass moves on, so no second sweep is needed. A
glance at an instruction's first operands rules out most patterns, and is remembered.
"""

from collections.abc import Callable, Sequence
from typing import Any

from mir.analysis.known_bits import Known, KnownBits, Transfers
from mir.errors import CompileError, Refusal
from mir.ir.builder import Builder
from mir.ir.code import Code
from mir.ir.context import IS_CONSTANT, IS_POISON, IS_SMALL, Context
from mir.ir.module import Module
from mir.ir.opcode import IS_PHI, Opcode
from mir.ir.shapes import Instruction, Shape
from mir.ir.values import Register
from mir.jit import Column, Table, cold, column, hot_loop, truncate, zeros
from mir.plugins import blame, locate
from mir.rewrite import matched
from mir.rewrite.decisions import Decisions
from mir.rewrite.leftovers import Leftovers
from mir.rewrite.matched import ABOUT_BITS, ABOUT_NOTE, QUESTIONS, Matched
from mir.rewrite.patterns import (
    ALL_CONSTANT,
    ALL_RESULTS,
    CHECK_SIZE,
    COVERS,
    DEFINED_BY,
    EQUAL_OPERANDS,
    EQUALS,
    GLANCED_OPERANDS,
    HAS_FACTS,
    HAS_FLAGS,
    HAS_TRAITS,
    IS_NEARBY,
    IS_REGISTER,
    NON_NEGATIVE,
    ONE_INCOMING,
    OPERAND_COUNT,
    RESULT_KNOWN,
    SAME_AS,
    SOME_POISON,
    SOURCES,
    USED_ONCE,
    Alternative,
    Node,
    alternatives,
    flag_bits,
)
from mir.rewrite.rewriter import Rule
from mir.rewrite.templates import Stamper, Templates
from mir.tables import HASH_MASK, Interner, Lists, get, put, scramble

DECLINED = (1 << 31) - 1
MOST_REWRITES = 20_000  # of one instruction and what it becomes; more means that rules loop
NEARBY = 128  # instructions
ABSENT = 1 << 30  # the kind of an operand that an instruction lacks
GLANCES = 4096
FACT_BITS = 8
DESCRIBED = 1 << 30  # sets a shape without flags apart from one not yet looked at


class _Glances(Table):
    """A direct-mapped cache from three numbers to one. What it forgets is worked out again."""

    items: Column

    def __init__(self) -> None:
        self.items = zeros(4 * GLANCES)

    def slot(self, first: int, second: int, third: int) -> int:
        """Where in `items` the value is. It is 0 for a new key."""
        items = self.items
        at = 4 * (scramble(first * 961 + second * 31 + third & HASH_MASK) % GLANCES)
        if items[at + 1] != first or items[at + 2] != second or items[at + 3] != third:
            items[at], items[at + 1], items[at + 2], items[at + 3] = 0, first, second, third
        return at


class MatchTable(Table):
    """The alternatives are numbered from 1, and compiled when their root opcode first appears."""

    checks: Lists  # by alternative
    opcode_sets: Lists
    first_alternative: Column  # by opcode
    last_alternative: Column
    flags: Column  # by shape
    operations: Column  # by shape: the opcode that patterns know it by
    knows_names: int  # whether that may differ from its own
    glances: _Glances  # an opcode and the kinds of its first operands: a list in `candidates`
    candidates: Interner  # lists of alternatives
    matches: Interner  # an alternative, and the shapes that it matched
    answers: Interner  # numbers the sets of known bits that rules have read
    decisions: Decisions
    templates: Templates

    def __init__(
        self,
        context: Context,
        rules: Sequence[Rule],
        operation_of: Callable[[Shape], Opcode] | None = None,
        **given: Any,
    ) -> None:
        """`operation_of` tells intrinsics apart. A rule may ask for what is `given`, by name."""
        self.context, self.operation_of, self.given = context, operation_of, given
        self.operations, self.knows_names = column(), operation_of is not None
        self.checks, self.opcode_sets, self.candidates = Lists(), Lists(), Interner()
        self.glances, self.decisions = _Glances(), Decisions()
        self.matches, self.answers = Interner(), Interner()
        self.first_alternative, self.last_alternative, self.flags = column(), column(), column()
        self.templates = Templates(context)
        self.alternatives: dict[int, tuple[Rule, Alternative]] = {}
        self.patterns: dict[Opcode, list[tuple[Rule, Node]]] = {}
        for rule in rules:
            for pattern in rule.applies_to:
                for opcode in pattern.opcodes:
                    self.patterns.setdefault(opcode, []).append((rule, pattern))

    @cold
    def compile(self, opcode: int) -> None:
        root = self.context.shapes.opcodes[opcode]
        put(self.first_alternative, opcode, self.checks.count())
        for rule, pattern in self.patterns.get(root, ()):
            for each in alternatives(pattern, root, self._opcode_set):
                number = self.checks.append([field for check in each.checks for field in check])
                self.alternatives[number] = rule, each
        put(self.last_alternative, opcode, self.checks.count())

    @cold
    def describe_flags(self, shape: int) -> None:
        put(self.flags, shape, flag_bits(self.context.shapes[shape].flags) | DESCRIBED)

    def flags_of(self, shape: int) -> int:
        if not get(self.flags, shape):
            self.describe_flags(shape)
        return self.flags[shape]

    @cold
    def name_operation(self, shape: int) -> None:
        shapes = self.context.shapes
        assert self.operation_of
        put(self.operations, shape, shapes.opcodes.id(self.operation_of(shapes[shape])))

    def operation(self, code: Code, inst: int) -> int:
        if not self.knows_names:
            return code.opcode(inst)
        if not get(self.operations, code.shape[inst]):
            self.name_operation(code.shape[inst])
        return self.operations[code.shape[inst]]

    def _opcode_set(self, opcodes: tuple[Opcode, ...]) -> int:
        return self.opcode_sets.append(map(self.context.shapes.opcodes.id, opcodes))

    def run(self, module: Module, notes: Column | None = None) -> int:
        """Returns how many times a rule fired. The notes are by register."""
        sweep = Sweep(self, module, notes)
        _combine_all(sweep)
        if sweep.fired:
            sweep.out.registers = sweep.stamper.out.registers
            module.code = sweep.out
        return sweep.fired


class Sweep(Table):
    table: MatchTable
    code: Code
    out: Code
    stamper: Stamper  # writes each replacement into code of its own
    waiting: Code  # a stack of the instructions still to be matched
    known: KnownBits
    definition: Column  # by register: the instruction in `out`, plus one
    leftovers: Leftovers
    phis: Column  # in `out`
    matched: Column  # instructions in `out`, the root first
    used_result: Column  # and which of its results led to each
    sources: Column  # the root's operands that led to the last of them, by `with_sources`
    notes: Column
    facts: int  # about the root
    fired: int
    recent: Column  # the alternatives that fired for one instruction of the input

    def __init__(self, table: MatchTable, module: Module, notes: Column | None = None) -> None:
        self.table, self.module, self.code = table, module, module.code
        self.notes, self.sources = notes or column(), column()
        self.out, self.waiting = self.code.successor(), self.code.successor()
        self.stamper = Stamper(table.templates, self.code.successor())
        context = module.context
        self.known = KnownBits(self.out, context.cache(Transfers, lambda: Transfers(context)))
        self.definition = zeros(self.code.registers)
        self.leftovers = Leftovers(self.out, self.definition)
        self.phis, self.matched, self.used_result, self.recent = (column() for _ in range(4))
        self.facts = self.fired = 0

    # Python's part: running a rule, once for each different match

    @cold
    def record(self, number: int, root: int) -> int:
        rule, alternative = self.table.alternatives[number]
        asked: dict[int, None] = {}
        bound: list[Register] = []
        views = [self._view(inst, bound, asked) for inst in self.matched]
        matched.link(views, list(self.used_result), alternative, list(self.sources))
        b, line = Builder(self.module.layout), self.out.origin[self.matched[0]]
        try:
            results = matched.apply(rule, b, views, alternative, self.table.given)
        except Refusal as refusal:
            raise self.module.source.refuse(line, refusal) from None
        except Exception as error:
            if rule.is_shipped or isinstance(error, CompileError):
                raise
            message = f"the combine '{rule.name}' failed: {type(error).__name__}: {error}"
            advice = f"it was rewriting {views[0].shape}, from {self.module.source.path}:{line}"
            raise locate(error, message, advice) or blame(rule.function, message, advice) from None
        outcome = DECLINED if results is None else self.table.templates.record(b, bound, results)
        answers = [(question, self.answer(question)) for question in asked]
        return self.table.decisions.learn(root, answers, outcome)

    def _view(self, inst: int, bound: list[Register], asked: dict[int, None]) -> Instruction:
        shape, start, values = self.out.shapes[self.out.shape[inst]], len(bound), self.stamper.bound
        for index, type in enumerate(shape.types, start):
            constant = self.out.constants[-values[index]] if values[index] < 0 else None
            note = self.answer(index * QUESTIONS + ABOUT_NOTE)
            bound.append(Matched(type, index, constant, asked, self._known_bits, note))
        split = start + len(shape.results)
        return Instruction(shape, bound[start:split], [*bound[split:]])

    def _known_bits(self, index: int, bits: int) -> Known:
        return self.known.of(self.stamper.bound[index], bits)

    @cold
    def report_loop(self, origin: int) -> None:
        names = sorted({self.table.alternatives[each][0].name for each in self.recent[-100:]})
        listed = " and ".join(f"'{name}'" for name in names)
        raise self.module.source.error(
            origin,
            f"combining never stops: it keeps firing {listed}",
            "a combine must make progress, and none may undo another",
        )

    # Matching

    def passes(self, check: int) -> bool:
        checks, out = self.table.checks.items, self.out
        kind, inst, argument = checks[check], self.matched[checks[check + 1]], checks[check + 3]
        if kind == HAS_FACTS:
            return self.facts & argument == argument
        if kind == HAS_FLAGS:
            return self.table.flags_of(out.shape[inst]) & argument == argument
        if kind == OPERAND_COUNT:
            return len(out.operand_span(inst)) == argument
        if kind == SOURCES:
            for at in out.operand_span(inst):
                if out.values[at] > 0 and self.descends(out.values[at], argument):
                    self.sources.append(at - out.first_operand(inst))
            return True
        at = out.first_operand(inst) + checks[check + 2]
        if at >= out.first[inst + 1]:
            return False
        value = out.values[at]
        if kind == HAS_TRAITS:
            return out.constants.has(value, argument)
        if kind == IS_REGISTER:
            return value > 0
        if kind == DEFINED_BY:
            return value > 0 and self.descends(value, argument)
        if kind == EQUALS:
            return out.constants.has(value, IS_SMALL) and out.constants.small[-value] == argument
        if kind == USED_ONCE:
            return self.leftovers.uses(value) == 1
        if kind == IS_NEARBY:
            return out.length() - self.definition[value] < NEARBY
        if kind == NON_NEGATIVE:
            return self.known.zeros(value) < 0
        if kind == ALL_RESULTS:
            return self.reads_all_results(inst, self.definition[value] - 1)
        if kind == SAME_AS:
            return value == out.operand(self.matched[argument], checks[check + 4])
        if kind == COVERS:
            other = out.operand(self.matched[argument], checks[check + 4])
            return self.known.ones(value) | self.known.zeros(other) == -1
        return True

    def reads_all_results(self, user: int, source: int) -> bool:
        out = self.out
        if len(out.operand_span(user)) != len(out.result_span(source)):
            return False
        for index in range(len(out.result_span(source))):
            if out.operand(user, index) != out.values[out.first[source] + index]:
                return False
        return True

    def descends(self, register: int, opcode_set: int) -> bool:
        inst, sets = get(self.definition, register) - 1, self.table.opcode_sets
        if inst < 0:
            return False
        operation = self.table.operation(self.out, inst)
        for at in sets.span(opcode_set):
            if sets.items[at] == operation:
                used = 0
                while self.out.values[self.out.first[inst] + used] != register:
                    used += 1
                self.matched.append(inst)
                self.used_result.append(used)
                return True
        return False

    def start_matching(self, inst: int) -> None:
        truncate(self.matched, 0)
        truncate(self.used_result, 0)
        truncate(self.sources, 0)
        self.matched.append(inst)
        self.used_result.append(0)

    def kind_of(self, value: int) -> int:
        """A constant's traits, or the negated opcode that defines a register."""
        if value < 0:
            return self.out.constants.traits[-value]
        source = get(self.definition, value)
        return -self.table.operation(self.out, source - 1) if source else 0

    def glance(self, inst: int, opcode: int) -> int:
        """Find the root's facts, and the list of the alternatives that may match it."""
        out, table = self.out, self.table
        start, end = out.first_operand(inst), out.first[inst + 1]
        facts, first, second = ALL_CONSTANT | RESULT_KNOWN * self.known.is_exact, ABSENT, ABSENT
        for at in range(start, end):
            kind = self.kind_of(out.values[at])
            if kind <= 0 or not kind & IS_CONSTANT:
                facts &= ~ALL_CONSTANT
            elif kind & IS_POISON:
                facts |= SOME_POISON
            if at == start:
                first = kind
            elif at == start + 1:
                second = kind
                facts |= EQUAL_OPERANDS * (out.values[start] == out.values[at])
        if out.has(inst, IS_PHI) and self.has_one_incoming(inst):
            facts |= ONE_INCOMING
        self.facts = facts
        slot = table.glances.slot(opcode << FACT_BITS | facts, first, second)
        if not table.glances.items[slot]:
            for each in range(table.first_alternative[opcode], table.last_alternative[opcode]):
                if self.survives_glance(inst, each):
                    table.candidates.add(each)
            table.glances.items[slot] = table.candidates.intern()
        return table.glances.items[slot]

    def has_one_incoming(self, phi: int) -> bool:
        out = self.out
        for at in out.incoming_span(phi):
            if out.values[at] != out.operand(phi, 0) and out.values[at] != out.result(phi):
                return False
        return out.operand(phi, 0) != out.result(phi)

    def survives_glance(self, inst: int, alternative: int) -> bool:
        checks = self.table.checks
        self.start_matching(inst)
        for check in range(checks.first[alternative], checks.first[alternative + 1], CHECK_SIZE):
            kind, which = checks.items[check], checks.items[check + 1]
            at_a_glance = kind <= DEFINED_BY and checks.items[check + 2] < GLANCED_OPERANDS
            if which == 0 and at_a_glance and not self.passes(check):
                return False
        return True

    def find_template(self, inst: int) -> int:
        table, opcode = self.table, self.table.operation(self.out, inst)
        if not get(table.first_alternative, opcode):
            table.compile(opcode)
        if table.first_alternative[opcode] == table.last_alternative[opcode]:
            return 0
        for at in table.candidates.span(self.glance(inst, opcode)):
            alternative = table.candidates.items[at]
            self.start_matching(inst)
            check, end = table.checks.first[alternative], table.checks.first[alternative + 1]
            while check < end and self.passes(check):
                check += CHECK_SIZE
            if check == end:
                template = self.decide(alternative)
                if template != DECLINED:
                    self.recent.append(alternative)
                    return template
        return 0

    def decide(self, alternative: int) -> int:
        """The template for what has just matched."""
        table, out, bound = self.table, self.out, self.stamper.bound
        truncate(bound, 0)
        table.matches.add(alternative)
        for index in range(len(self.matched)):
            inst = self.matched[index]
            table.matches.add(out.shape[inst])
            table.matches.add(self.used_result[index])
            for at in range(out.shapes.types.size(out.shape[inst])):
                bound.append(out.values[out.first[inst] + at])
        for index in self.sources:
            table.matches.add(index)
        node = root = table.decisions.root(table.matches.intern())
        while table.decisions.asks(node):
            node = table.decisions.follow(node, self.answer(table.decisions.question(node)))
        return table.decisions.values[node] or self.record(alternative, root)

    def answer(self, question: int) -> int:
        value, answers = self.stamper.bound[question // QUESTIONS], self.table.answers
        if question % QUESTIONS == ABOUT_NOTE:
            return get(self.notes, max(value, 0))
        if value < 0 or question % QUESTIONS != ABOUT_BITS:
            return min(value, 0)
        for at in self.known.records.span(value):
            answers.add(self.known.records.items[at])
        return answers.intern()

    # Rewriting

    def take(self, code: Code, inst: int) -> None:
        """Append an instruction to the output, and replace it if a rule fires."""
        out, last = self.out, self.out.length()
        for at in code.span(inst):
            out.add(self.stamper.renamed(code.values[at]))
        out.finish(code.shape[inst], code.origin[inst])
        self.known.visit(last)
        template = self.find_template(last)
        if template:
            self.replace(last, template)
            return
        for at in out.result_span(last):
            put(self.definition, out.values[at], last + 1)
        if out.has(last, IS_PHI):
            self.phis.append(last)

    def replace(self, last: int, template: int) -> None:
        out, stamper = self.out, self.stamper
        stamper.stamp(template, out.origin[last])
        self.leftovers.count(stamper.out)
        for at in out.result_span(last):
            self.known.forget(out.values[at])
            self.leftovers.move_uses(out.values[at], stamper.renamed(out.values[at]))
        self.leftovers.release(last)
        out.drop_last()
        self.fired += 1


@hot_loop
def _combine_all(sweep: Sweep) -> None:
    code, out, waiting, built = sweep.code, sweep.out, sweep.waiting, sweep.stamper.out
    sweep.leftovers.count(code)
    for inst in range(code.length()):
        sweep.take(code, inst)
        while built.length() or waiting.length():
            if len(sweep.recent) > MOST_REWRITES:
                sweep.report_loop(code.origin[inst])
            while built.length():
                built.copy_to(waiting, built.length() - 1)
                built.drop_last()
            sweep.take(waiting, waiting.length() - 1)
            waiting.drop_last()
        truncate(sweep.recent, 0)
    for phi in sweep.phis:  # only they can name a register before it is replaced
        for at in out.incoming_span(phi):
            out.values[at] = sweep.stamper.renamed(out.values[at])
    if sweep.fired:
        sweep.leftovers.erase()
