"""Remembers what Python decided, as a tree of the questions that it asked on the way.

A rule that never looks at an operand's value is recorded once for its shape. One that does is
recorded once for each answer. Hot loops walk the tree and call Python only where it ends early.
"""

from collections.abc import Iterable

from mir.ir.types import Type
from mir.ir.values import Constant, Register
from mir.jit import Column, column
from mir.tables import Memo, get, put


class Decisions(Memo):
    """A node's value is 0 if undecided, a positive outcome, or a question `q` as `-q - 1`."""

    roots: Column  # a shortcut past the hash table for the first step

    def __init__(self) -> None:
        super().__init__()
        self.roots = column()

    def root(self, subject: int) -> int:
        if not get(self.roots, subject):
            put(self.roots, subject, self.pair_key(0, subject))
        return self.roots[subject]

    def asks(self, node: int) -> bool:
        return self.values[node] < 0

    def question(self, node: int) -> int:
        return -self.values[node] - 1

    def follow(self, node: int, answer: int) -> int:
        return self.pair_key(node, answer)

    def learn(self, node: int, answers: Iterable[tuple[int, int]], outcome: int) -> int:
        """Grow the tree from `node`. The same answers must always lead to the same questions."""
        for question, answer in answers:
            assert self.values[node] in (0, -question - 1), "a rule is not deterministic"
            self.values[node] = -question - 1
            node = self.follow(node, answer)
        self.values[node] = outcome
        return outcome


class Operand(Register):
    """An operand as a rule sees it. Reading `constant` makes its value part of the shape."""

    def __init__(
        self, type: Type, index: int, known: Constant | None, asked: dict[int, None]
    ) -> None:
        super().__init__(type)
        self._index, self._known, self._asked = index, known, asked

    @property
    def constant(self) -> Constant | None:
        self._asked[self._index] = None
        return self._known
