"""Records a compilation: the code after each pass, each rewrite, and every instruction's parents.

Passes copy each instruction's origin, which is normally its source line. In a traced run it is the
number of a node instead, so what a pass writes tells what it was made from.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import attrs

from mir.errors import CompileError
from mir.explain.passes import PassObserver, PassRun, whole_stage
from mir.ir.builder import RuleUse
from mir.ir.code import Code, copy_range
from mir.ir.module import Module
from mir.ir.opcode import IS_FUNCTION
from mir.observing import observed
from mir.options import STAGES
from mir.pipeline import compile, transform
from mir.rewrite.templates import ALIAS, Stamper
from mir.target import Line, Target, target_of


class Row(NamedTuple):
    """An instruction at one moment. A node keeps its identity while its operands are renamed."""

    node: "Node"
    shape: int
    values: tuple[int, ...]


@attrs.define(eq=False, repr=False)
class Node:
    number: int
    line: int
    function: str
    parents: list["Node"]
    step: int  # the one that made it
    row: Row = attrs.field(init=False)  # as it was last seen
    children: list["Node"] = attrs.Factory(list)
    made_by: "Rewrite | None" = None
    uses: Sequence[RuleUse] = ()  # the rules that built it, the outermost first
    replaced_by: "Rewrite | None" = None
    last_step: int | None = None  # the one that replaced or erased it


@attrs.define(eq=False, repr=False)
class Rewrite:
    uses: Sequence[RuleUse]  # the rule, then those that ran within it
    before: list[Row]  # the replaced instruction, then the others that a pattern matched
    after: list[Row]
    aliases: list[tuple[int, int]]  # a result, and the value that stands for it

    @property
    def root(self) -> Node:
        return self.before[0].node


@attrs.define(eq=False, repr=False)
class Step:
    """A pass, or one sweep of it, that changed the code."""

    run: PassRun
    rows: list[Row]
    rewrites: list[Rewrite]
    around: Module  # for its functions and globals
    is_runnable: bool = False  # a pass with several sweeps has steps that need not be

    def module(self, rows: Iterable[Row] | None = None) -> Module:
        """The module after the pass, or with other rows."""
        module = self.around.copy()
        code = module.code = module.code.successor()
        for node, shape, values in self.rows if rows is None else rows:
            code.values.extend(values)
            code.finish(shape, node.line)
        return module


@attrs.define(eq=False, repr=False)
class Trace:
    module: Module  # after the last stage that succeeded
    nodes: list[Node]
    steps: list[Step]
    binary: bytes | None
    error: CompileError | None

    @property
    def target(self) -> Target:
        return target_of(self.module)

    def last_step_of(self, stage: str) -> int:
        """The step whose code is that after the stage."""
        limit = STAGES.index(stage)
        stages = [STAGES.index(step.run.stage) for step in self.steps]
        return max(sum(each <= limit for each in stages) - 1, 0)

    def listing(self) -> list[tuple[Line, Node | None]]:
        """The binary as text, and the selected instruction that each line comes from."""
        if self.binary is None:
            return []
        target, rows = self.target, self.steps[-1].rows
        if target.listing is None:
            return [(Line(text), None) for text in target.disassemble(self.binary).splitlines()]
        lines = target.listing(self.module, self.binary)
        return [(line, None if line.inst is None else rows[line.inst].node) for line in lines]


def trace(module: Module, target: str | None = None, **options: Any) -> Trace:
    """Compile, and record how. If the module cannot be compiled, the record ends there."""
    start = done = transform(module, target, stop_after=module.stage, **options)
    binary = error = None
    try:  # errors and remarks name lines, so they come from an ordinary run
        for stage in STAGES[STAGES.index(start.stage) + 1 :]:
            done = transform(done, stop_after=stage)
        binary = compile(done)
    except CompileError as failure:
        error = failure
    tracer = _Tracer(start)
    with observed(start, tracer), suppress(CompileError):
        transform(start, stop_after=STAGES[-1])
    return Trace(done, tracer.nodes, tracer.steps, binary, error)


def family(nodes: Iterable[Node], direction: str) -> set[Node]:
    """The nodes, and all their "parents" or "children" in turn."""
    found = set(pending := list(nodes))
    while pending:
        fresh = set(getattr(pending.pop(), direction)) - found
        found |= fresh
        pending += fresh
    return found


def nesting(uses: Sequence[RuleUse]) -> Iterator[tuple[int, RuleUse]]:
    """Each use with its depth."""
    ends: list[int] = []
    for index, use in enumerate(uses):
        ends = [end for end in ends if end >= index]
        yield len(ends), use
        ends.append(index + use.inner)


class _Tracer(PassObserver):
    wants_rewrites = True

    def __init__(self, module: Module) -> None:
        super().__init__()
        self.shapes = module.context.shapes
        self.nodes: list[Node] = []
        self.steps: list[Step] = []
        self.rewrites: list[Rewrite] = []
        self.functions: dict[str, list[Row]] = {}
        self.definitions: dict[int, Node] = {}
        self.code = module.code.successor()
        with module.context.lock:
            copy_range(module.code, 0, module.code.length(), self.code)
            module.code = self.code
            self._add_step(module, whole_stage(module.stage), self._identify(self.code))
        self.steps[0].is_runnable = True

    def _new_node(self, line: int, function: str, parents: list[Node]) -> Node:
        node = Node(len(self.nodes), line, function, parents, len(self.steps))
        self.nodes.append(node)
        for parent in parents:
            parent.children.append(node)
        return node

    def _results(self, shape: int, values: Sequence[int]) -> Sequence[int]:
        return values[: self.shapes.result_count[shape]]

    def _place(self, node: Node, code: Code, inst: int, values: tuple[int, ...]) -> Row:
        code.origin[inst], node.row = node.number, Row(node, code.shape[inst], values)
        self.definitions.update(dict.fromkeys(self._results(code.shape[inst], values), node))
        return node.row

    def _identify(self, code: Code) -> dict[str, list[Row]]:
        """Give each instruction its node: the one that it came from, unless it has changed."""
        functions: dict[str, list[Row]] = {}
        taken, name = set(), ""
        for inst in range(code.length()):
            if code.has(inst, IS_FUNCTION):
                functions[name := code.function_name(inst)] = []
            shape, values = code.shape[inst], tuple(map(code.values.__getitem__, code.span(inst)))
            if not self.steps:
                node = self._new_node(code.origin[inst], name, [])
            else:
                node = self.nodes[code.origin[inst]]
                is_same = (node.function, node.row.shape) == (name, shape) and node not in taken
                is_same &= self._results(shape, node.row.values) == self._results(shape, values)
                if not is_same or node.last_step is not None:
                    node = self._new_node(node.line, name, [node])
            taken.add(node)
            functions[name].append(self._place(node, code, inst, values))
        return functions

    def rewriting(self) -> None:
        if self.running:
            self.stretch_ended(self.module, self.running[-1], False)

    def stretch_ended(self, module: Module, run: PassRun | None, is_last: bool) -> None:
        if module.code is not self.code:
            self._take_in(module, run)
        if is_last and not self.steps[-1].is_runnable:
            self.steps[-1].around, self.steps[-1].is_runnable = module.copy(), True

    def _take_in(self, module: Module, run: PassRun | None) -> None:
        self.code, functions = module.code, self._identify(module.code)
        if self.running:  # an inner pass may be given only some of the functions
            functions = {
                name: rows
                for name, rows in (self.functions | functions).items()
                if name in module.functions
            }
        if functions != self.functions or self.rewrites:
            stage = STAGES[STAGES.index(module.stage) + 1]
            self._add_step(module, run or whole_stage(stage), functions)

    def _add_step(self, module: Module, run: PassRun, functions: dict[str, list[Row]]) -> None:
        rows = [row for listed in functions.values() for row in listed]
        earlier = [*self.functions.values(), *(each.after for each in self.rewrites)]
        for node in {row.node for each in earlier for row in each} - {row.node for row in rows}:
            node.last_step = len(self.steps)
        self.steps.append(Step(run, rows, self.rewrites, module.copy()))
        self.functions, self.rewrites = functions, []

    def stamped(self, stamper: Stamper, template: int, origin: int, base: int, at: int) -> None:
        templates, out = stamper.templates, stamper.out
        if not (uses := templates.rule_uses[template]):
            return
        root, steps = self.nodes[origin], templates.steps(template)
        is_combine = uses[0].rule.kind == "combine"
        before = self._matched(root, stamper.bound) if is_combine else [root.row]
        results = [templates.slots.item(s, 0) for s in steps if templates.shape[s] == ALIAS]
        aliased = [stamper.value(slot, base) for slot in results]
        rewrite = Rewrite(uses, before, [], [(each, stamper.renamed(each)) for each in aliased])
        root.replaced_by = root.replaced_by or rewrite
        index = 0
        for inst in range(at, out.length()):
            # Stamping may have left out a step that only says where the next one goes.
            while index < len(steps) - 1 and templates.shape[steps[index]] != out.shape[inst]:
                index += 1
            node = self._new_node(root.line, root.function, [row.node for row in before])
            node.made_by = rewrite
            node.uses = [use for use in uses if use.start <= index < (use.end or 0)]
            values = tuple(stamper.renamed(out.values[each]) for each in out.span(inst))
            rewrite.after.append(self._place(node, out, inst, values))
            index = min(index + 1, len(steps) - 1)
        self.rewrites.append(rewrite)

    def _matched(self, root: Node, bound: Sequence[int]) -> list[Row]:
        """A pattern binds the values of one instruction after the other, each from its result."""
        rows: list[Row] = []
        at = 0
        while node := (at < len(bound) and self.definitions.get(bound[at])) if rows else root:
            size, (_, shape, values) = self.shapes.types.size(node.row.shape), node.row
            rows.append(Row(node, shape, (*bound[at : at + size], *values[size:])))
            at += size
        return rows
