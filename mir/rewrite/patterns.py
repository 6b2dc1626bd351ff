"""Patterns over several instructions, such as `G_MUL(x, power_of_two(c))`, and their match table.

A pattern is data. It compiles to a list of checks that a hot loop walks, with one more list for
each way to swap the operands of commutative opcodes.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from mir.ir import context
from mir.ir.opcode import COMMUTES, Opcode

# A check is a kind, which matched instruction and which of its operands, and two arguments.
DEFINED_BY, HAS_TRAITS, SAME_AS, EXISTS, ALL_HAVE_TRAITS = range(5)
CHECK_SIZE = 5


class Variable(NamedTuple):
    """Matches any value, or a constant with some traits. A name that recurs needs equal values."""

    name: str = ""
    traits: int = 0


class Node(NamedTuple):
    """Matches a value that one of the opcodes defines. Operands past the listed ones are free."""

    opcodes: tuple[Opcode, ...]
    operands: tuple[Any, ...]
    name: str = ""
    all_traits: int = 0  # that every operand must have


def variables(names: str) -> list[Variable]:
    return [Variable(name) for name in names.split()]


def any_of(*opcodes: Opcode) -> Callable[..., Node]:
    return lambda *operands: Node(opcodes, operands)


def named(variable: Variable, node: Node) -> Node:
    """Also give the rule the value itself. Its `definition` is the matched instruction."""
    return node._replace(name=variable.name)


def all_constant(*opcodes: Opcode) -> Node:
    return Node(opcodes, (), all_traits=context.IS_CONSTANT)


def _constant_with(traits: int) -> Callable[[Variable], Variable]:
    return lambda variable: variable._replace(traits=traits)


constant = _constant_with(context.IS_CONSTANT)
integer = _constant_with(context.IS_INTEGER)  # the same defined value in every lane
power_of_two = _constant_with(context.IS_POWER_OF_TWO)
anything = Variable()
zero = Variable(traits=context.IS_ZERO)
one = Variable(traits=context.IS_ONE)
all_ones = Variable(traits=context.IS_ALL_ONES)
undefined = Variable(traits=context.IS_UNDEFINED)


class Alternative(NamedTuple):
    checks: list[int]
    places: dict[str, tuple[int, int]]  # each variable's matched instruction and operand


def alternatives(
    pattern: Node, root: Opcode, opcode_id: Callable[[Opcode], int]
) -> Iterator[Alternative]:
    """The lists of checks for a pattern at one root opcode."""
    seen = []
    for node in _spelled_out(pattern._replace(opcodes=(root,))):
        alternative = _compile(node, opcode_id)
        if alternative not in seen:
            seen.append(alternative)
            yield alternative


def _spelled_out(pattern: Node | Variable) -> Iterator[Any]:
    """Every form with one opcode a node, and commutative operands in either order."""
    if isinstance(pattern, Variable):
        yield pattern
        return
    for opcode in pattern.opcodes:
        for operands in itertools.product(*map(_spelled_out, pattern.operands)):
            yield pattern._replace(opcodes=(opcode,), operands=operands)
            if opcode.traits & COMMUTES and len(operands) > 1:
                swapped = (operands[1], operands[0], *operands[2:])
                yield pattern._replace(opcodes=(opcode,), operands=swapped)


def _compile(root: Node, opcode_id: Callable[[Opcode], int]) -> Alternative:
    checks: list[int] = []
    places: dict[str, tuple[int, int]] = {}
    nodes = [root]
    for number, node in enumerate(nodes):  # the list grows, in the order that the loop matches
        if node.all_traits:
            checks += ALL_HAVE_TRAITS, number, 0, node.all_traits, 0
        for index, operand in enumerate(node.operands):
            if isinstance(operand, Node):
                checks += DEFINED_BY, number, index, opcode_id(operand.opcodes[0]), 0
                nodes.append(operand)
            elif operand.traits:
                checks += HAS_TRAITS, number, index, operand.traits, 0
            elif (
                index >= len(node.opcodes[0].operand_letters) - 1 and "..." in node.opcodes[0].form
            ):
                checks += EXISTS, number, index, 0, 0
            if operand.name in places:
                checks += SAME_AS, number, index, *places[operand.name]
            elif operand.name:
                places[operand.name] = number, index
    return Alternative(checks, places)
