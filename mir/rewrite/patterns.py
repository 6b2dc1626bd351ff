"""Patterns over several instructions, such as `G_MUL(x, power_of_two(c))`.

A pattern is data. It compiles to a list of checks that a hot loop walks, with one more list for
each way to swap the operands of commutative opcodes. Whatever a pattern says costs no Python.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

from mir.ir import context
from mir.ir.opcode import COMMUTES, Opcode
from mir.ir.shapes import FLAGS, NO_FLAGS

# The kinds of check. The first four need only a glance at an operand.
HAS_FACTS, HAS_TRAITS, IS_REGISTER, DEFINED_BY = range(4)
HAS_FLAGS, EXISTS, EQUALS, SAME_AS, COVERS = range(4, 9)
USED_ONCE, IS_NEARBY, NON_NEGATIVE, ALL_RESULTS, SOURCES, OPERAND_COUNT = range(9, 15)
GLANCED_OPERANDS = 2

# Facts about the root as a whole.
ALL_CONSTANT, SOME_POISON, RESULT_KNOWN, EQUAL_OPERANDS, ONE_INCOMING = 1, 2, 4, 8, 16


class Variable(NamedTuple):
    """Matches any value, or a constant with some traits. A name that recurs needs equal values."""

    name: str = ""
    traits: int = 0
    tests: tuple[int, ...] = ()
    covers: str = ""


class Node(NamedTuple):
    """Matches a value that one of the opcodes defines. Operands past the listed ones are free."""

    opcodes: tuple[Opcode, ...]
    operands: tuple[Any, ...]  # variables, nodes, and integers for just those constants
    name: str = ""
    tests: tuple[int, ...] = ()
    facts: int = 0
    flags: frozenset[str] = NO_FLAGS
    sources: tuple[Opcode, ...] = ()
    is_whole: bool = False


Pattern = TypeVar("Pattern", Variable, Node)


def variables(names: str) -> list[Variable]:
    return [Variable(name) for name in names.split()]


def any_of(*opcodes: Opcode) -> Callable[..., Node]:
    return lambda *operands: Node(opcodes, operands)


def named(variable: Variable, pattern: Pattern) -> Pattern:
    """Also give the rule the value itself, whose `shape` and `operands` are its instruction's."""
    return pattern._replace(name=variable.name)


def with_flags(flags: str, node: Node) -> Node:
    """The instruction has at least these flags, as in `with_flags("nnan nsz", ...)`."""
    return node._replace(flags=frozenset(flags.split()))


def flag_bits(flags: frozenset[str]) -> int:
    return sum([1 << FLAGS.index(flag) for flag in flags])


def with_sources(node: Node, *opcodes: Opcode) -> Node:
    """For a root: each operand that one of the opcodes defines has a `definition`. None need."""
    return node._replace(sources=opcodes)


def all_results(node: Node) -> Node:
    """The instruction's results, in order, are all of its user's operands."""
    return node._replace(tests=(*node.tests, ALL_RESULTS))


def exactly(node: Node) -> Node:
    """The instruction has no operands past the listed ones."""
    return node._replace(is_whole=True)


def once(node: Node) -> Node:
    """Nothing else uses the value, so its instruction dies with the root."""
    return node._replace(tests=(*node.tests, USED_ONCE))


def nearby(node: Node) -> Node:
    """Defined shortly before the root. This bounds a rule that walks up a chain step by step."""
    return node._replace(tests=(*node.tests, IS_NEARBY))


def register(variable: Variable) -> Variable:
    """Not a constant."""
    return Variable(variable.name, tests=(IS_REGISTER,))


def non_negative(pattern: Pattern) -> Pattern:
    """The sign bit is known to be clear."""
    return pattern._replace(tests=(*pattern.tests, NON_NEGATIVE))


def covering(variable: Variable, other: Variable) -> Variable:
    """Known to have a one wherever `other` may have one."""
    return variable._replace(covers=other.name)


def _root_with(facts: int) -> Callable[..., Node]:
    return lambda *opcodes: Node(opcodes, (), facts=facts)


all_constant = _root_with(ALL_CONSTANT)
some_poison = _root_with(SOME_POISON)
result_known = _root_with(RESULT_KNOWN)  # every bit of it
one_incoming = _root_with(ONE_INCOMING)  # a phi whose values are all its first, or itself


def _constant_with(traits: int) -> Callable[[Variable], Variable]:
    return lambda variable: Variable(variable.name, traits)


constant = _constant_with(context.IS_DEFINED)  # the lanes may differ
integer = _constant_with(context.IS_INTEGER)  # the same defined value in every lane
power_of_two = _constant_with(context.IS_POWER_OF_TWO)
float_power_of_two = _constant_with(context.IS_FLOAT_POWER_OF_TWO)  # of either sign, and normal
past_width = _constant_with(context.IS_PAST_WIDTH)  # at least its own number of bits
any_constant = _constant_with(context.IS_CONSTANT)  # some lanes may be undefined

anything = Variable()
zero = Variable(traits=context.IS_ZERO)
one = Variable(traits=context.IS_ONE)
all_ones = Variable(traits=context.IS_ALL_ONES)
least_signed = minus_zero = Variable(traits=context.IS_SIGN_BIT)
greatest_signed = Variable(traits=context.IS_SIGNED_MAX)
float_one = Variable(traits=context.IS_FLOAT_ONE)
float_minus_one = Variable(traits=context.IS_FLOAT_MINUS_ONE)
not_a_number = Variable(traits=context.IS_NAN)
undefined = Variable(traits=context.IS_UNDEFINED)  # undef or poison
poison = Variable(traits=context.IS_POISON)


class Check(NamedTuple):
    kind: int
    inst: int  # which matched instruction; the root is 0
    operand: int
    argument: int = 0
    second_argument: int = 0


CHECK_SIZE = len(Check._fields)


class Alternative(NamedTuple):
    checks: list[Check]
    places: dict[str, tuple[int, int]]  # each variable's matched instruction and operand


def alternatives(
    pattern: Node, root: Opcode, opcode_set: Callable[[tuple[Opcode, ...]], int]
) -> Iterator[Alternative]:
    """The lists of checks for a pattern at one root opcode."""
    for node in _orders(Node((root,), *pattern[1:])):
        yield _compile(node, opcode_set)


def _orders(pattern: Any) -> list[Any]:
    """The pattern with commutative operands in either order. Constants are always second."""
    if not isinstance(pattern, Node) or not pattern.operands:
        return [pattern]
    forms = []
    commuting = tuple([each for each in pattern.opcodes if each.traits & COMMUTES])
    for operands in itertools.product(*map(_orders, pattern.operands)):
        forms.append(Node(pattern.opcodes, operands, *pattern[2:]))
        if commuting and len(operands) > 1 and _may_swap(*operands[:2]):
            forms.append(Node(commuting, (operands[1], operands[0], *operands[2:]), *pattern[2:]))
    return forms


def _may_swap(first: Any, second: Any) -> bool:
    if isinstance(second, Variable):
        return first != second and not second.traits and IS_REGISTER not in second.tests
    return isinstance(second, Node)


def _compile(root: Node, opcode_set: Callable[[tuple[Opcode, ...]], int]) -> Alternative:
    checks = [Check(HAS_FACTS, 0, 0, root.facts)] if root.facts else []
    places: dict[str, tuple[int, int]] = {}
    covers = []
    nodes = [root]
    for number, node in enumerate(nodes):  # the list grows, in the order that the loop matches
        if node.flags:
            checks.append(Check(HAS_FLAGS, number, 0, flag_bits(node.flags)))
        if node.is_whole:
            checks.append(Check(OPERAND_COUNT, number, 0, len(node.operands)))
        for index, operand in enumerate(node.operands):
            if isinstance(operand, int):
                checks.append(Check(HAS_TRAITS, number, index, context.IS_INTEGER))
                checks.append(Check(EQUALS, number, index, operand))
                continue
            if isinstance(operand, Node):
                checks.append(Check(DEFINED_BY, number, index, opcode_set(operand.opcodes)))
                nodes.append(operand)
            elif operand.traits:
                checks.append(Check(HAS_TRAITS, number, index, operand.traits))
            elif operand.covers:
                covers.append((number, index, operand.covers))
            elif any("..." in opcode.form for opcode in node.opcodes):
                checks.append(Check(EXISTS, number, index))
            checks += [Check(test, number, index) for test in operand.tests]
            if (number, index) == (0, 1) and operand.name in places:
                checks.append(Check(HAS_FACTS, 0, 0, EQUAL_OPERANDS))
            elif operand.name in places:
                checks.append(Check(SAME_AS, number, index, *places[operand.name]))
            elif operand.name:
                places[operand.name] = number, index
    checks += [Check(COVERS, number, index, *places[name]) for number, index, name in covers]
    if root.sources:
        checks.append(Check(SOURCES, 0, 0, opcode_set(root.sources)))
    return Alternative(checks, places)
