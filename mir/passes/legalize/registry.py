"""The rules that all targets share, by kind. A target's rule sets choose among the kinds.

A rule takes the builder and the operands, and returns the results. `b.shape` has the rest.
"""

import importlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

from mir.ir.opcode import Opcode
from mir.ir.shapes import Shape
from mir.ir.types import Type
from mir.rewrite.rewriter import Rule

RuleFunction = TypeVar("RuleFunction", bound=Callable[..., Any])
Condition = Callable[[Shape], object]

LOADED: list[Rule] = []  # what was recorded before one of these came is stale


class Entry(NamedTuple):
    rule: Rule
    letters: str  # the type letters of the opcode's form that it can widen or narrow
    when: Condition | None


class Kind:
    """A decorator that registers rules. For one opcode, the first that applies is used.

    A rule that a user loads comes before the shipped ones, and of those, one marked `first`.
    """

    def __init__(self) -> None:
        self.entries: dict[Opcode, list[Entry]] = {}

    def __call__(
        self,
        *opcodes: Opcode,
        letters: str = "I",
        when: Condition | None = None,
        first: bool = False,
    ) -> Callable[[RuleFunction], RuleFunction]:
        def register(function: RuleFunction) -> RuleFunction:
            entry = Entry(Rule(function, "lowering", opcodes), letters, when)
            if not entry.rule.is_shipped:
                LOADED.append(entry.rule)
            for opcode in opcodes:
                listed = self.entries.setdefault(opcode, [])
                loaded = sum(not each.rule.is_shipped for each in listed)
                place = loaded if first else len(listed)
                listed.insert(place if entry.rule.is_shipped else 0, entry)
            return function

        return register


on_parts = Kind()  # moves bits to, from or between the registers that hold a missing type
splitting = Kind()  # does the same to fewer lanes at a time
scalarizing = Kind()  # does the same to each lane
on_booleans = Kind()  # turns arithmetic on s1 into logic
widening = Kind()  # does the same with `b.goal` in the place of `b.letter`'s type
narrowing = Kind()  # works on limbs of the type `b.goal`
lowering = Kind()  # uses other opcodes, at any type
KINDS = (on_parts, splitting, scalarizing, on_booleans, widening, narrowing, lowering)


class Action(NamedTuple):
    """What to do about an instruction that is not legal."""

    kind: Kind
    letter: str = ""
    goal: Type | None = None

    def entries(self, shape: Shape) -> list[Entry]:
        _load_rules(with_math=self.kind is lowering and "F" in shape.opcode.operand_letters)
        listed = self.kind.entries.get(shape.opcode, [])
        if LOADED and self.kind not in KINDS and all(each.rule.is_shipped for each in listed):
            shared = lowering.entries.get(shape.opcode, ())  # a user's goes before a target's own
            listed = [each for each in shared if not each.rule.is_shipped] + listed
        return [entry for entry in listed if self.letter in entry.letters]

    def rules(self, shape: Shape) -> Iterator[Rule]:
        for rule, _, when in self.entries(shape):
            if when is None or when(shape):
                yield rule


def _load_rules(with_math: bool) -> None:
    """A kernel that is legal as it stands never pays for this import."""
    importlib.import_module("mir.passes.legalize.rules")
    if with_math:
        importlib.import_module("mir.passes.legalize.math.rules")


def shared_rules() -> list[Rule]:
    """Every shared rule, once for each time that it was registered."""
    _load_rules(with_math=True)
    entries = (entry for kind in KINDS for listed in kind.entries.values() for entry in listed)
    return list(dict.fromkeys(entry.rule for entry in entries))


def letters_of(shape: Shape) -> list[str]:
    """The type letter of each result and operand."""
    return [letter[0] for letter in shape.opcode.letters(len(shape.results), len(shape.operands))]


def has_vectors(shape: Shape) -> bool:
    return any(type.is_vector for type in shape.types)


def all_scalars(shape: Shape) -> bool:
    return not has_vectors(shape)
