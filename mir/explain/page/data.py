"""Turns traces into what the page's script reads. Texts and rules are numbered, and sent once."""

import inspect
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

from mir.explain.misses import Miss
from mir.explain.near_misses import near_misses
from mir.explain.page.graphs import graphs
from mir.explain.page.registers import registers
from mir.explain.spelling import Speller
from mir.explain.story import distinct_uses, passed_over
from mir.explain.trace import Rewrite, Row, Trace
from mir.ir.builder import RuleUse
from mir.options import STAGES
from mir.rewrite.rewriter import Rule

Json = dict[str, Any]


def describe(traces: Sequence[Trace]) -> Json:
    source, shared = traces[0].module.source, _Shared()
    targets = [_Target(each, shared).describe() for each in traces]
    return {
        "path": source.path,
        "source": [line.rstrip() for line in source.lines[:-1]],
        "targets": targets,
        "texts": list(shared.texts),
        "rules": list(map(_describe_rule, shared.rules)),
    }


def _describe_rule(rule: Rule) -> Json:
    try:
        source = textwrap.dedent(inspect.getsource(rule.function))
    except (OSError, TypeError):  # it was typed in, or made by other code
        source = ""
    fields = "name", "kind", "description", "place"
    return {field: getattr(rule, field) for field in fields} | {"source": source}


class _Shared:
    def __init__(self) -> None:
        self.texts: dict[str, int] = {}
        self.rules: dict[Rule, int] = {}

    def text(self, text: str) -> int:
        return self.texts.setdefault(text, len(self.texts))

    def rule(self, rule: Rule) -> int:
        return self.rules.setdefault(rule, len(self.rules))


class _Target:
    def __init__(self, trace: Trace, shared: _Shared) -> None:
        self.trace, self.shared, self.speller = trace, shared, Speller(trace.module)
        self.templates: dict[RuleUse, tuple[int, Json]] = {}  # by the outermost use

    def describe(self) -> Json:
        trace, nodes = self.trace, self.trace.nodes
        steps = [
            step.run._asdict()
            | {"rows": self._rows(step.rows), "rewrites": list(map(self._rewrite, step.rewrites))}
            for step in trace.steps
        ]
        done = STAGES[STAGES.index(trace.steps[0].run.stage) : STAGES.index(trace.module.stage) + 1]
        near = near_misses(trace, self.speller)
        return {
            "name": trace.target.name,
            "error": trace.error and str(trace.error),
            "errorLine": trace.error and trace.error.diagnostics[0].line,
            "steps": steps,
            "stages": [(stage, trace.last_step_of(stage)) for stage in done],
            "line": [node.line for node in nodes],
            "parents": [[parent.number for parent in node.parents] for node in nodes],
            "madeIn": [node.step for node in nodes],
            "endedIn": [node.last_step for node in nodes],
            "rule": [self.shared.rule(node.uses[-1].rule) if node.uses else None for node in nodes],
            "templates": [described for _, described in self.templates.values()],
            "nearMisses": {node.number: self._misses(missed) for node, missed in near.items()},
            "remarks": list(trace.module.remarks),
            "listing": [
                (node and node.number, line.text, line.words) for line, node in trace.listing()
            ],
            "graphs": graphs(trace, self.speller),
            "registers": registers(trace, self.speller),
        }

    def _rows(self, rows: Iterable[Row]) -> list[int]:
        """A node and a text, in turn."""
        text, spell = self.shared.text, self.speller.row
        return [number for row in rows for number in (row.node.number, text(spell(row)))]

    def _misses(self, missed: Iterable[Miss]) -> list[tuple[int, int]]:
        return [(self.shared.rule(rule), self.shared.text(reason)) for rule, reason in missed]

    def _rewrite(self, rewrite: Rewrite) -> list[Any]:
        outermost = rewrite.uses[0]
        if outermost not in self.templates:
            uses = [
                (depth, self.shared.rule(use.rule), str(use.shape))
                for depth, use in distinct_uses(rewrite.uses)
            ]
            missed = self._misses(passed_over(outermost, self.trace.module))
            self.templates[outermost] = len(self.templates), {"uses": uses, "misses": missed}
        before, after = self._rows(rewrite.before), self._rows(rewrite.after)
        return [self.templates[outermost][0], before, after, self.speller.aliases(rewrite)]
