"""Double-word arithmetic: a number as the sum of two floats, for twice the digits.

It follows Dekker, "A floating-point technique for extending the available precision" (1971).
"""

from mir.ir import opcodes as op
from mir.passes.legalize.math.numbers import Real, Truth, where
from mir.passes.legalize.math.tools import pieces


class Pair:
    """`low` is within a few ulps of `high`'s last digit."""

    def __init__(self, high: Real, low: Real) -> None:
        self.high, self.low = high, low

    def __neg__(self) -> "Pair":
        return Pair(-self.high, -self.low)

    def __add__(self, other: "Pair | Real") -> "Pair":
        if isinstance(other, Real):
            total = exact_sum(self.high, other)
            return Pair(total.high, total.low + self.low)
        total = self + other.high
        return Pair(total.high, total.low + other.low)

    def __mul__(self, other: "Pair | Real") -> "Pair":
        if isinstance(other, Real):
            product = exact_product(self.high, other)
            return Pair(product.high, self.low.times_plus(other, product.low))
        product = self * other.high
        return Pair(product.high, self.high.times_plus(other.low, product.low))

    def __truediv__(self, divisor: "Pair") -> "Pair":
        """What a rough quotient leaves over is divided again."""
        inverse = 1 / divisor.high
        quotient = self.high * inverse
        rest = left_over(self.high, quotient, divisor.high) + (self.low - quotient * divisor.low)
        return ordered_sum(quotient, rest * inverse)

    def negated_if(self, condition: Truth) -> "Pair":
        return Pair(self.high.negated_if(condition), self.low.negated_if(condition))


def constant_pair(model: Real, constant: int) -> Pair:
    return Pair(*map(model.like, pieces(constant, model.digits, model.digits)))


def exact_sum(x: Real, y: Real) -> Pair:
    """The rounded sum, and what the rounding lost."""
    total = x + y
    seen = total - x
    return Pair(total, (x - (total - seen)) + (y - seen))


def ordered_sum(larger: Real, smaller: Real) -> Pair:
    """`exact_sum` in half the steps. `larger` may also be zero."""
    total = larger + smaller
    return Pair(total, smaller - (total - larger))


def _halves(x: Real) -> tuple[Real, Real]:
    """Two numbers of half the digits, whose products are therefore exact."""
    spread = x * (2 ** ((x.digits + 1) // 2) + 1)
    high = spread - (spread - x)
    return high, x - high


def exact_product(x: Real, y: Real) -> Pair:
    """The rounded product, and what the rounding lost. Both must be far from the range's ends."""
    product = x * y
    if x.has(op.G_FMA):
        return Pair(product, x.times_plus(y, -product))
    (a, b), (c, d) = _halves(x), _halves(y)
    return Pair(product, a * c - product + a * d + b * c + b * d)


def left_over(whole: Real, x: Real, y: Real) -> Real:
    """whole - x * y with one rounding at most, where the two are close."""
    if x.has(op.G_FMA):
        return (-x).times_plus(y, whole)
    product = exact_product(x, y)
    return whole - product.high - product.low


def fine_quotient(x: Real, y: Real) -> Real:
    """x / y to little over half an ulp, however rough the target's division is."""
    rough = x / y
    correction = left_over(x, rough, y) / y
    return where(abs(correction) > 0, rough + correction, rough)
