"""Selects whose condition or choices say what they give."""

from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.values import Value
from mir.passes.combine.comparisons import EQUALITIES, mirrored
from mir.passes.combine.registry import combine
from mir.rewrite.matched import Matched
from mir.rewrite.patterns import (
    all_ones,
    anything,
    constant,
    named,
    once,
    one,
    poison,
    undefined,
    variables,
    zero,
)

x, y, c, condition = variables("x y c condition")

EXTREMES = {"ul": op.G_UMIN, "ug": op.G_UMAX, "sl": op.G_SMIN, "sg": op.G_SMAX}


@combine(op.G_SELECT(one, x), op.G_SELECT(zero, anything, x), op.G_SELECT(undefined, anything, x))
def select_by_constant(b: Builder, x: Value) -> Value:
    """The condition is known, or may be chosen."""
    return x


@combine(
    op.G_SELECT(anything, x, x), op.G_SELECT(anything, x, poison), op.G_SELECT(anything, poison, x)
)
def select_only_choice(b: Builder, x: Value) -> Value:
    """The other choice is the same, or is poison, which may become anything."""
    return x


@combine(op.G_SELECT(constant(condition), x, y))
def select_lanes_by_shuffling(b: Builder, condition: Matched, x: Value, y: Value) -> Value | None:
    """It is known which operand each lane comes from."""
    if not condition.type.is_vector:
        return None
    mask = [lane if first else lane + x.type.lanes for lane, first in enumerate(condition.lanes)]
    return b.shuffle_vector(x.type, x, y, tuple(mask))


@combine(op.G_SELECT(op.G_XOR(condition, all_ones), x, y))
def swap_choices(b: Builder, condition: Value, x: Value, y: Value) -> list[Value]:
    """Negating the condition exchanges the choices."""
    return b.insert(b.shape, [condition, y, x])


@combine(
    op.G_SELECT(condition, op.G_SELECT(condition, x), y),
    op.G_SELECT(condition, x, op.G_SELECT(condition, anything, y)),
)
def select_once(b: Builder, condition: Value, x: Value, y: Value) -> list[Value]:
    """The inner select is only chosen where its condition is known."""
    return b.insert(b.shape, [condition, x, y])


@combine(
    op.G_SELECT(condition, named(c, one), zero), op.G_SELECT(condition, named(c, all_ones), zero)
)
def extend_condition(b: Builder, condition: Value, c: Matched) -> Value | None:
    """Extending a boolean gives 0, or else 1 or all ones."""
    if not c.type.element.is_scalar or condition.type.lanes != c.type.lanes:
        return None
    return b.resize(c.type, condition, op.G_ZEXT if c.value == 1 else op.G_SEXT)


@combine(op.G_SELECT(condition, zero, one))
def negate_condition(b: Builder, condition: Value) -> Value | None:
    """False if true and true if false is the negation."""
    return b.not_(condition) if condition.type is b.shape.type else None


@combine(
    op.G_SELECT(named(condition, op.G_ICMP(x, y)), x, y),
    op.G_SELECT(named(condition, op.G_ICMP(y, x)), x, y),
)
def select_among_equals(b: Builder, condition: Matched, x: Value, y: Value) -> Value | None:
    """Where the choices are equal, the other one will do. Equal pointers may differ in origin."""
    if condition.shape.predicate not in EQUALITIES or x.type.element.is_pointer:
        return None
    return y if condition.shape.predicate == "eq" else x


@combine(op.G_SELECT(once(named(condition, op.G_ICMP(x, y))), x, y))
def select_extreme(b: Builder, condition: Matched, x: Matched, y: Value) -> Value | None:
    """Choosing the lesser or the greater of two values is their minimum or maximum."""
    return _extreme(b, condition.shape.predicate, x, y)


@combine(op.G_SELECT(once(named(condition, op.G_ICMP(y, x))), x, y))
def select_other_extreme(b: Builder, condition: Matched, x: Matched, y: Value) -> Value | None:
    """y < x ? x : y is x > y ? x : y, which is a maximum."""
    return _extreme(b, mirrored(condition.shape.predicate), x, y)


def _extreme(b: Builder, predicate: str, x: Matched, y: Value) -> Value | None:
    if predicate in EQUALITIES or x.type.element.is_pointer or x.bits == 1:
        return None
    return b.build(EXTREMES[predicate[:2]], [x.type], [x, y])[0]


@combine(op.G_SELECT(once(named(condition, op.G_ICMP(x, zero))), once(op.G_SUB(zero, x)), x))
def select_magnitude(b: Builder, condition: Matched, x: Matched) -> Value | None:
    """Negating just the negative values gives the magnitude."""
    return b.abs(x) if condition.shape.predicate in ("slt", "sle") and x.bits > 1 else None
