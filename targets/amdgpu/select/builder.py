"""The builder that selection rules get. Each machine instruction is a method, by its mnemonic.

The arguments are the results' types, then the operands and words in the assembler's order. A rule
may use any register or constant anywhere: `operands.py` adds the copies that the encodings need.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from mir.errors import Refusal
from mir.ir.builder import Builder
from mir.ir.opcode import IS_PHI
from mir.ir.shapes import Shape
from mir.ir.types import Bank, Type, s1, s32, s64, scalar
from mir.ir.values import Register, Value
from mir.passes.combine.registry import combine
from mir.passes.select import Selector
from mir.rewrite.patterns import Node
from mir.rewrite.rewriter import NOTHING, Rule, RuleFunction
from targets.amdgpu import isa
from targets.amdgpu.abi import address_type
from targets.amdgpu.opcodes import MASK, SCC, SGPR, VGPR, amdgpu_opcode

EXEC = "exec_lo"
S32, S64, V32, V64 = (type.on(bank) for bank in (SGPR, VGPR) for type in (s32, s64))
LANES, CONDITION = s1.on(MASK), s1.on(SCC)

PATTERNS: list[Rule] = []  # over generic instructions, before each is selected by itself
PEEPHOLES: list[Rule] = []  # over selected ones


class Number(int):
    """A number that is a word of the instruction, where a plain one is a constant operand."""


def word_count(type: Type) -> int:
    return -(-(address_type(type) if type.is_pointer else type).bits // 32)


def machine_type(type: Type) -> Type:
    """All that is left of a type after selection: its bank, and its registers."""
    if not type.bits or type.bank == SCC:
        return type
    return scalar(32 * word_count(type)).on(type.bank or SGPR)


def machine_shape(name: str, results: Sequence[Type], operands: Sequence[Any]) -> Shape:
    """Each operand is a type, or a word."""
    opcode = amdgpu_opcode(name)
    assert opcode, name
    words = tuple([None if isinstance(each, Type) else each for each in operands])
    types = tuple([machine_type(each) for each in operands if isinstance(each, Type)])
    if opcode.traits & IS_PHI:
        words, types = words[: opcode.group], types[: opcode.group]
    return Shape(opcode, tuple(map(machine_type, results)), types, (words,))


class SelectionBuilder(Builder):
    def __getattr__(self, name: str) -> Callable[..., Value]:
        if amdgpu_opcode(name) is None:
            raise AttributeError(f"gfx1100 has no instruction {name}")
        return functools.partial(self.instruction, name)

    def instruction(self, name: str, *arguments: Any) -> Value:
        """Gives the result, or NOTHING."""
        return (*self.several(name, *arguments), NOTHING)[0]

    def several(self, name: str, *arguments: Any) -> list[Value]:
        """Gives all results. An integer stands for a constant of 32 bits."""
        if name.islower() and not isa.find(name.removesuffix("_dpp")):
            raise Refusal(f"gfx1100 has no instruction {name} for this")
        types = [each for each in arguments if isinstance(each, Type)]
        given = [self.constant(s32, x) if type(x) is int else x for x in arguments[len(types) :]]
        words = [int(x) if isinstance(x, Number) else getattr(x, "type", x) for x in given]
        shape = machine_shape(name, types, words)
        values = [each for each in given if not isinstance(each, str | Number)]
        return self.append(shape, [Register(type) for type in types], values)

    @property
    def type(self) -> Type:
        """Of the result that the rule is to give."""
        return self.shape.type

    @property
    def is_scalar(self) -> bool:
        return self.type.bank == SGPR

    def on(self, bank: Bank, x: Value) -> Value:
        """The same bits on a bank. A scalar takes the first lane's."""
        if x.type.bank == bank:
            return x
        if x.type.bank == VGPR:
            words = [self.v_readfirstlane_b32(S32, word) for word in self.words(x)]
            return self.join(x.type.on(bank), words)
        return self.MOVE(x.type.on(bank), x)

    def words(self, x: Value) -> list[Value]:
        if word_count(x.type) == 1:
            return [x]
        type = s32.on(x.type.bank)
        return [self.EXTRACT(type, x, Number(index)) for index in range(word_count(x.type))]

    def join(self, type: Type, words: Sequence[Value]) -> Value:
        return self.REG_SEQUENCE(type, *words) if len(words) > 1 else words[0]

    def boolean(self, condition: Value) -> Value:
        """The condition code as 0 or -1, which is also a mask of no lane or of all."""
        return self.s_cselect_b32(s1.on(SGPR), -1, 0, condition)

    def condition(self, x: Value) -> Value:
        """A uniform boolean in the condition code."""
        return self.s_cmp_lg_u32(CONDITION, x, 0)


selector = Selector(lambda module: functools.partial(SelectionBuilder, module.layout))


def pattern(*nodes: Node, into: list[Rule] = PATTERNS) -> Callable[[RuleFunction], RuleFunction]:
    """A rule for several instructions at once. It is written as a combine is."""

    def register(function: RuleFunction) -> RuleFunction:
        combine(*nodes, into=into)(function)
        return function

    return register


def machine(b: Builder) -> SelectionBuilder:
    """A pattern's builder, with the machine's instructions as methods."""
    own = SelectionBuilder(b.layout)
    own.instructions, own.shape = b.instructions, b.shape
    return own
