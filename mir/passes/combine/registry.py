"""How a combine is declared.

The rule's parameters are the builder and any of the pattern's variables, by name; `operands` is the
list of all of the root's. It returns the root's new results, or None to decline. It adds no blocks.
"""

from collections.abc import Callable
from typing import Any, TypeVar

from mir.rewrite.patterns import Node
from mir.rewrite.rewriter import Rule

RuleFunction = TypeVar("RuleFunction", bound=Callable[..., Any])

COMBINES: list[Rule] = []


def combine(*patterns: Node, into: list[Rule] = COMBINES) -> Callable[[RuleFunction], RuleFunction]:
    def register(function: RuleFunction) -> RuleFunction:
        into.append(Rule(function, "combine", patterns))
        return function

    return register
