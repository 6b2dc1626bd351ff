"""Tells in text what became of one source line, and which source line a validator complains of."""

from collections.abc import Iterable, Iterator, Sequence

from mir.explain.misses import Miss, misses
from mir.explain.near_misses import near_misses
from mir.explain.spelling import Speller
from mir.explain.trace import Node, Rewrite, Row, Step, Trace, family, nesting
from mir.ir.builder import RuleUse
from mir.ir.module import Module

MOST_ROWS = 40  # of one rewrite
MOST_INNER_RULES = 12
NO_INSTRUCTION = """No instruction comes from this line. A constant is an operand of its users,
and declarations, comments and code that nothing reaches make none."""


def passed_over(use: RuleUse, module: Module) -> list[Miss]:
    return misses(use.rivals, use.shape, module.options.disabled_rules or ()) if use.rivals else []


def tell(trace: Trace, line: int) -> str:
    return "".join(f"{text}\n" for text in _Story(trace, line).lines())


class _Story:
    def __init__(self, trace: Trace, line: int) -> None:
        self.trace, self.line, self.speller = trace, line, Speller(trace.module)
        self.first = [row for row in trace.steps[0].rows if row.node.line == line]
        self.nodes = family([row.node for row in self.first], "children")
        self.near = near_misses(trace, self.speller, self.nodes)

    def lines(self) -> Iterator[str]:
        trace, source = self.trace, self.trace.module.source
        text = "".join(c if c.isprintable() else " " for c in source.line(self.line).strip())
        yield f"{source.path}:{self.line}: {text}"
        if not self.first:
            yield from ("", NO_INSTRUCTION, *self._neighbours())
            return
        for index, step in enumerate(trace.steps):
            told = list(self._step(index, step) if index else self._rows(" ", self.first))
            yield from ("", str(step.run), *told) if told else ()
            if self.near and index == trace.last_step_of("combine"):
                yield from ("", "combines that nearly matched", *self._near_misses(step))
        for remark in trace.module.remarks:
            if remark.line == self.line:
                yield from ("", f"{remark.pass_name} remarks", f"    {remark.text}")
        emitted = [each for each, node in trace.listing() if node in self.nodes]
        width = max((len(each.text.strip()) for each in emitted), default=0)
        yield from ("", f"emit: {trace.target.name}") if emitted else ()
        yield from (f"    {each.text.strip():{width}}  {each.words}".rstrip() for each in emitted)

    def _neighbours(self) -> Iterator[str]:
        lines = {row.node.line for row in self.trace.steps[0].rows}
        if lines:
            nearest = min(sorted(lines), key=lambda line: abs(line - self.line))
            yield f"The nearest line that makes one is {nearest}."

    def _rows(self, sign: str, rows: Sequence[Row]) -> Iterator[str]:
        yield from (f"  {sign} {self.speller.row(row)}" for row in rows[:MOST_ROWS])
        if len(rows) > MOST_ROWS:
            yield f"  {sign} ... and {len(rows) - MOST_ROWS} more"

    def _step(self, index: int, step: Step) -> Iterator[str]:
        own = [each for each in step.rewrites if self.nodes & {row.node for row in each.before}]
        for rewrite in own:
            yield from describe_rewrite(rewrite, self.speller, self.trace.module)
        earlier = [*self.trace.steps[index - 1].rows, *(row for each in own for row in each.after)]
        gone = [row for row in earlier if row.node.last_step == index and not row.node.replaced_by]
        made = [row for row in step.rows if row.node.step == index and not row.node.made_by]
        gone, made = ([row for row in rows if row.node in self.nodes] for rows in (gone, made))
        if step.rewrites and gone and not made:
            yield "  nothing uses this any more:"
        yield from (*self._rows("-", gone), *self._rows("+", made))

    def _near_misses(self, step: Step) -> Iterator[str]:
        for row in step.rows:
            if row.node in self.near:
                yield from self._rows(" ", [row])
                yield from (f"      {miss}" for miss in self.near[row.node])


def describe_rewrite(rewrite: Rewrite, speller: Speller, module: Module) -> Iterator[str]:
    (root, *others), after = rewrite.before, rewrite.after
    yield from _describe_uses(rewrite.uses, module)
    yield from (f"    {speller.row(row)}" for row in reversed(others))
    yield f"  - {speller.row(root)}"
    yield from (f"  + {speller.row(row)}" for row in after[:MOST_ROWS])
    if len(after) > MOST_ROWS:
        yield f"  + ... and {len(after) - MOST_ROWS} more"
    yield from (f"  = {old} is now {new}" for old, new in speller.aliases(rewrite))


def distinct_uses(uses: Sequence[RuleUse]) -> Iterable[tuple[int, RuleUse]]:
    """With their depths. A rule that runs again for the same shape is listed once."""
    found: dict[object, tuple[int, RuleUse]] = {}
    for depth, use in nesting(uses):
        found.setdefault((use.rule.function, use.shape), (depth, use))
    return found.values()


def _describe_uses(uses: Sequence[RuleUse], module: Module) -> Iterator[str]:
    listed = list(distinct_uses(uses))
    for depth, use in listed[:MOST_INNER_RULES]:
        indent, rule = "  " * (depth + 1), use.rule
        yield f"{indent}{rule.name}{f' for {use.shape}' * bool(depth)}  ({rule.place})"
        yield from [f"{indent}  {rule.description}"] if rule.description else ()
        yield from (f"{indent}  not {miss}" for miss in passed_over(use, module) if not depth)
    if len(listed) > MOST_INNER_RULES:
        yield f"    ... and {len(listed) - MOST_INNER_RULES} more rules"


def blame(trace: Trace, complaint: str) -> str:
    """Where the instruction that a validator names came from, or "" if it names none of ours."""
    for line, node in trace.listing():
        if node and line.citation and line.citation in complaint:
            message = f"the validator rejects `{line.text.strip()}`"
            advice = "\n".join(_ancestry(trace, node))
            return str(trace.module.source.error(node.line, message, advice))
    return ""


def _ancestry(trace: Trace, node: Node) -> Iterator[str]:
    while node.parents:
        if node.uses:
            rule = node.uses[-1].rule
            yield f"made by the {rule.kind} rule {rule.name}  ({rule.place})"
        else:
            yield f"made by the pass {trace.steps[node.step].run.name}"
        node = node.parents[0]
