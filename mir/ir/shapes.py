"""A shape is an instruction without its register names. Python decides things once a shape."""

from typing import Any, NamedTuple

import attrs

from mir.ir.effects import only_reads
from mir.ir.opcode import EFFECTS, Opcode
from mir.ir.types import Type
from mir.ir.values import Register, Value

FAST_MATH_FLAGS = ("nnan", "ninf", "nsz", "arcp", "contract", "afn", "reassoc")
FLAGS = (
    *FAST_MATH_FLAGS,
    "nuw",
    "nsw",
    "exact",
    "nneg",
    "disjoint",
    "nusw",
    "samesign",
    "inbounds",
)
NO_FLAGS: frozenset[str] = frozenset()
ORDERINGS = ("unordered", "monotonic", "acquire", "release", "acq_rel", "seq_cst")
SCOPES = ("invocation", "subgroup", "workgroup", "device", "system")


class Memory(NamedTuple):
    """A memory operand: what is known about one access."""

    type: Type  # what is in memory; extending loads and truncating stores differ from the register
    align: int
    volatile: bool = False
    nontemporal: bool = False
    invariant: bool = False
    ordering: str = ""  # one of ORDERINGS, if the access is atomic
    failure_ordering: str = ""
    scope: str = "system"

    def piece(self, type: Type, offset: int) -> "Memory":
        """The access to a part at `offset` bytes, with only the alignment that follows."""
        return self._replace(type=type, align=min(self.align, offset & -offset or self.align))


class Shape(NamedTuple):
    opcode: Opcode
    results: tuple[Type, ...]
    operands: tuple[Type, ...]  # with one group only, where the opcode repeats a group
    attributes: tuple[Any, ...] = ()  # one for each that the opcode lists
    flags: frozenset[str] = NO_FLAGS

    @property
    def type(self) -> Type:
        return self.results[0]

    @property
    def types(self) -> tuple[Type, ...]:
        return self.results + self.operands

    @property
    def predicate(self) -> str:
        return self.attributes[0]  # type: ignore[no-any-return]

    @property
    def memory(self) -> Memory:
        """The first memory operand: of a copy, the destination's."""
        return self.attributes[self.opcode.attributes.index("memory")]  # type: ignore[no-any-return]

    @property
    def traits(self) -> int:
        traits = self.opcode.traits | EFFECTS * (not self.results)  # why else would it be there?
        if self.results and "intrinsic" in self.opcode.attributes:
            return traits & ~EFFECTS if only_reads(self.attributes[0]) else traits
        for each in self.attributes:
            if isinstance(each, Memory) and (each.volatile or each.ordering):
                traits |= EFFECTS
        return traits

    def __repr__(self) -> str:
        results, operands = (", ".join(map(str, each)) for each in (self.results, self.operands))
        return f"{self.opcode} ({operands})" + (f" -> {results}" if results else "")


@attrs.define(eq=False, repr=False)
class Instruction:
    """An instruction as an object: a step of a template, or a view of a module's code."""

    shape: Shape
    results: list[Register]
    operands: list[Value]
    origin: int = 0  # the source line

    @property
    def opcode(self) -> Opcode:
        return self.shape.opcode

    @property
    def result(self) -> Register:
        return self.results[0]

    def __repr__(self) -> str:
        results = ", ".join(map(str, self.results))
        operands = ", ".join(map(str, (*self.operands, *self.shape.attributes)))
        return f"{results}{' = ' * bool(results)}{self.opcode} {operands}".rstrip()
