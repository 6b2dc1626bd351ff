"""Comparisons of integers, and the negation of any comparison."""

from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.shapes import Shape
from mir.ir.values import Value, to_signed
from mir.passes.combine.registry import combine
from mir.rewrite.matched import Matched
from mir.rewrite.patterns import (
    all_ones,
    any_constant,
    any_of,
    anything,
    constant,
    integer,
    named,
    once,
    one,
    register,
    undefined,
    variables,
    zero,
)

x, y, c, d, limit, inner = variables("x y c d limit inner")

EQUALITIES = ("eq", "ne")
MIRRORED = {"lt": "gt", "gt": "lt", "le": "ge", "ge": "le"}
NEGATED = {"eq": "ne", "ne": "eq", "lt": "ge", "ge": "lt", "gt": "le", "le": "gt"}


def mirrored(predicate: str) -> str:
    """The predicate for swapped operands, of integers or floats."""
    return predicate[:-2] + MIRRORED.get(predicate[-2:], predicate[-2:])


def opposite(comparison: Shape) -> str:
    """The predicate that holds exactly where the comparison's does not."""
    predicate = comparison.predicate
    if comparison.opcode is op.G_ICMP:
        return predicate[:-2] + NEGATED[predicate[-2:]]
    return op.FLOAT_PREDICATES[~op.FLOAT_PREDICATES.index(predicate)]


@combine(any_of(op.G_ICMP, op.G_FCMP)(any_constant(c), register(x)))
def compare_with_constant_right(b: Builder, x: Value, c: Value) -> list[Value]:
    """c < x is x > c, and other rules look for a constant on the right only."""
    return b.insert(b.shape._replace(attributes=(mirrored(b.shape.predicate),)), [x, c])


@combine(op.G_ICMP(x, x), op.G_ICMP(anything, undefined))
def compare_with_itself(b: Builder) -> Value:
    """A value equals itself, and an undefined one may be chosen to."""
    return b.constant(b.shape.type, b.shape.predicate[-2:] in ("eq", "le", "ge"))


@combine(op.G_XOR(once(named(inner, any_of(op.G_ICMP, op.G_FCMP)(x, y))), all_ones))
def negate_comparison(b: Builder, x: Value, y: Value, inner: Matched) -> list[Value]:
    """Every predicate has an opposite. For floats, one of the two is true of NaN."""
    return b.insert(inner.shape._replace(attributes=(opposite(inner.shape),)), [x, y])


@combine(op.G_ICMP(x, named(c, zero)), op.G_ICMP(x, named(c, one)))
def compare_boolean(b: Builder, x: Matched, c: Matched) -> Value | None:
    """A boolean equals true exactly when it is true."""
    if x.bits != 1 or b.shape.predicate not in EQUALITIES:
        return None
    return x if (b.shape.predicate == "eq") == c.value else b.not_(x)


ZERO_TESTS = {("ugt", 0): "ne", ("ule", 0): "eq", ("ult", 1): "eq", ("uge", 1): "ne"}


@combine(op.G_ICMP(x, named(c, zero)), op.G_ICMP(x, named(c, one)))
def compare_with_zero(b: Builder, x: Value, c: Matched) -> Value | None:
    """Zero is the only unsigned value below one."""
    predicate = ZERO_TESTS.get((b.shape.predicate, c.value))
    return b.icmp(predicate, x, 0) if predicate else None


@combine(op.G_ICMP(once(any_of(op.G_SUB, op.G_XOR)(x, y)), zero))
def compare_instead_of_subtracting(b: Builder, x: Value, y: Value) -> Value | None:
    """The difference is zero exactly when the operands are equal."""
    return b.icmp(b.shape.predicate, x, y) if b.shape.predicate in EQUALITIES else None


@combine(op.G_ICMP(once(named(inner, any_of(op.G_ADD, op.G_XOR)(x, constant(c)))), constant(d)))
def solve_equation(b: Builder, x: Value, c: Value, d: Value, inner: Matched) -> Value | None:
    """The operation can be undone on the constant's side."""
    if b.shape.predicate not in EQUALITIES:
        return None
    return b.icmp(b.shape.predicate, x, b.sub(d, c) if inner.opcode is op.G_ADD else b.xor(d, c))


@combine(*[op.G_ICMP(named(inner, each(x)), each(y)) for each in (op.G_ZEXT, op.G_SEXT)])
def compare_before_extending(b: Builder, x: Value, y: Value, inner: Matched) -> Value | None:
    """Extending both sides alike keeps their order."""
    predicate = _before(inner, b.shape.predicate)
    return b.icmp(predicate, x, y) if predicate and x.type is y.type else None


@combine(op.G_ICMP(named(inner, any_of(op.G_ZEXT, op.G_SEXT)(x)), integer(c)))
def compare_with_narrow_constant(
    b: Builder, x: Matched, c: Matched, inner: Matched
) -> Value | None:
    """The constant is the extension of a narrow one, and extending both sides keeps their order."""
    predicate, low = _before(inner, b.shape.predicate), c.value % (1 << x.bits)
    fits = low == c.value if inner.opcode is op.G_ZEXT else to_signed(low, x.bits) == c.signed_value
    return b.icmp(predicate, x, low) if predicate and fits else None


def _before(extension: Matched, predicate: str) -> str | None:
    """The predicate to use before an extension. Targets do not order booleans."""
    if predicate in EQUALITIES:
        return predicate
    if extension.operands[0].type.element.bits == 1:
        return None
    return f"u{predicate[1:]}" if extension.opcode is op.G_ZEXT else predicate


@combine(op.G_ICMP(op.G_SELECT(x, integer(c), integer(d)), integer(limit)))
def compare_each_choice(b: Builder, x: Value, c: Value, d: Value, limit: Value) -> Value:
    """Both comparisons are of constants, so only the condition is left."""
    return b.select(x, *b.insert(b.shape, [c, limit]), *b.insert(b.shape, [d, limit]))
