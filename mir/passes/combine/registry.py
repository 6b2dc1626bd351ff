"""How a combine is declared. `docs/rules.md` has the details.

The rule's parameters are the builder and any of the pattern's variables, by name; `operands` and
`result` are the root's. It returns the root's new results, or None to decline. It adds no blocks.
"""

from collections.abc import Callable

from mir.rewrite.patterns import Node
from mir.rewrite.rewriter import Rule, RuleFunction

COMBINES: list[Rule] = []


def combine(*patterns: Node, into: list[Rule] = COMBINES) -> Callable[[RuleFunction], RuleFunction]:
    if not patterns or not all(isinstance(pattern, Node) for pattern in patterns):
        raise TypeError("@combine takes patterns, such as op.G_ADD(x, zero)")

    def register(function: RuleFunction) -> RuleFunction:
        into.append(Rule(function, "combine", patterns))
        return function

    return register
