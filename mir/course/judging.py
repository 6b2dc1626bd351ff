"""What several exercises need: small functions, inputs for them, and the student's definitions."""

import itertools
import textwrap
from collections.abc import Callable, Iterator
from random import Random
from typing import Any

from mir import plugins
from mir.catalog import rules_of
from mir.check import check_rule
from mir.course import Wrong
from mir.ir.module import Module
from mir.rewrite.rewriter import Rule
from mir.target import find_target
from mir.text.reading import parse

EFFORT = 3
DRAWN_INPUTS = 20


def function(body: str) -> Module:
    """A module with one function, @f, from the lines of its body."""
    lines = textwrap.indent(textwrap.dedent(body).strip("\n"), "  ")
    return parse(f"---\nname: f\nbody: |\n{lines}\n...\n", "sample.mir")


def listing(module: Module) -> str:
    return str(module).rpartition("body: |\n")[2].removesuffix("...\n").rstrip()


def inputs(count: int, bits: int = 32) -> Iterator[tuple[int, ...]]:
    """Small numbers first, so that a counterexample is easy to follow."""
    top, random = 1 << bits, Random(count)
    yield from itertools.product((0, 1, 2, 7, top // 2, top - 1), repeat=count)
    for _ in range(DRAWN_INPUTS):
        yield tuple(random.randrange(top) for _ in range(count))


def definition(path: str, name: str) -> Callable[..., Any]:
    found: Callable[..., Any] | None = getattr(plugins.load(path), name, None)
    if not callable(found):
        raise Wrong(f"{path} must define the function {name}")
    return found


def loaded_rules(path: str, kind: str) -> list[Rule]:
    home = plugins.load(path).__name__
    rules = [rule for rule in rules_of(find_target("spirv64")) if rule.function.__module__ == home]
    if not any(rule.kind == kind for rule in rules):
        raise Wrong(f"{path} declares no {kind} rule")
    return [rule for rule in rules if rule.kind == kind]


def require_right(rules: list[Rule]) -> None:
    for rule in rules:
        if complaint := check_rule(rule, EFFORT).complaint:
            raise Wrong(complaint)


def opcode_names(module: Module) -> set[str]:
    return {shape.opcode.name for shape in module.code.used_shapes()}
