"""The rules that all targets share. A target's rule sets choose among them.

A rule takes the builder and the operands, and returns the results. `b.shape` has the rest.
"""

from collections.abc import Callable
from typing import Any, TypeVar

from mir.ir.opcode import Opcode
from mir.rewrite.rewriter import Rule

RuleFunction = TypeVar("RuleFunction", bound=Callable[..., Any])


class SharedRules(dict[Opcode, Rule]):
    def __init__(self, kind: str) -> None:
        self.kind = kind

    def __call__(self, *opcodes: Opcode) -> Callable[[RuleFunction], RuleFunction]:
        def register(function: RuleFunction) -> RuleFunction:
            self.update(dict.fromkeys(opcodes, Rule(function, self.kind, opcodes)))
            return function

        return register


lowering = SharedRules("lowering")  # in terms of other opcodes, at any type
on_parts = SharedRules("parts")  # for a type that the target lacks, on the registers that hold it
