"""Reduces an angle to a number of quarter turns and a rest of at most about pi / 4.

Near a multiple of pi / 2 the leading digits cancel, up to 30 bits for a float and 62 for a
double, so pi is needed to that many more. Huge angles follow Payne and Hanek, "Radian reduction
for trigonometric functions" (1983).
"""

import math

from mir.ir import opcodes as op
from mir.ir.values import Value
from mir.passes.legalize.math.coefficients import PI, TWO_OVER_PI, TWO_OVER_PI_PLACES
from mir.passes.legalize.math.numbers import WORD, Integer, Real, where
from mir.passes.legalize.math.pairs import Pair, constant_pair, ordered_sum
from mir.passes.legalize.math.tools import nearest_integer, pieces

MODERATE_BITS = {32: 10, 64: 20}  # of the number of quarter turns, without the long way
WINDOW_WORDS = {32: 3, 64: 6}  # for the significand, what cancels, and the result
QUADRANT_BITS = 2


def quarter_turns(size: Real) -> tuple[Integer, Pair]:
    """For an angle that is not negative. Only the count's last two bits are right."""

    def the_long_way() -> list[Value]:
        return _values(*_reduce_huge(size))

    b, moderate = size.b, _values(*_reduce_moderate(size))
    is_huge = (size > 2 ** MODERATE_BITS[size.form.bits]) & (size < math.inf)
    count, high, low = b.if_else(is_huge.value, the_long_way, moderate)
    return Integer(b, count), Pair(Real(b, high), Real(b, low))


def _values(count: Integer, rest: Pair) -> list[Value]:
    return [count.value, rest.high.value, rest.low.value]


def _reduce_moderate(size: Real) -> tuple[Integer, Pair]:
    """Takes away the multiple of pi / 2 piece by piece. Infinity leaves NaN."""
    short = size.digits - MODERATE_BITS[size.form.bits]
    first, second, third, last = pieces(PI // 2, short, short, short, size.digits)
    multiple, count = nearest_integer(size * (2 / math.pi))
    coarse = ordered_sum(multiple.times_plus(-first, size), multiple * -second)
    fine = ordered_sum(coarse.high, multiple * -third)
    return count, ordered_sum(fine.high, multiple.times_plus(-last, coarse.low + fine.low))


def _reduce_huge(size: Real) -> tuple[Integer, Pair]:
    """Multiplies by 2 / pi in fixed point, where whole turns overflow and are gone."""
    *lower, top = size.words()
    one = 1 << size.exponent_place
    significand = [*lower, top & one - 1 | one]
    *fraction, whole = _low_product(significand, _window(size, top >> size.exponent_place))
    # Read as signed, the fraction is the distance to the nearest quarter turn.
    signed = whole << QUADRANT_BITS >> QUADRANT_BITS
    count = whole - signed >> WORD - QUADRANT_BITS
    leading = [signed, *reversed(fraction)][: 2 * len(significand)]
    return count, _to_pair(size, leading) * constant_pair(size, PI // 2)


def _window(size: Real, biased_exponent: Integer) -> list[Integer]:
    """The bits of 2 / pi that matter: earlier ones give whole turns, and later ones too little."""
    form, count = size.form, WINDOW_WORDS[size.form.bits]
    places = form.bias - form.fraction_bits + count * WORD - QUADRANT_BITS
    bits = TWO_OVER_PI >> TWO_OVER_PI_PLACES - places  # the window of the largest exponent is last
    shift, step = 2 * form.bias - biased_exponent, (form.bias + 1) // WORD
    words = [shift.like(bits >> WORD * index) for index in range(count + step)]
    while step := step // 2:  # a barrel shifter, as a lowering has no table in memory
        moves = shift.has_bit(step * WORD)
        words = [where(moves, words[index + step], words[index]) for index in range(count + step)]
    return [words[index + 1].apply(op.G_FSHR, words[index], shift) for index in range(count)]


def _low_product(xs: list[Integer], ys: list[Integer]) -> list[Integer]:
    """Long multiplication of unsigned words, the lowest first, to as many words as `ys` has."""
    zero = ys[0].like(0)
    total = [zero] * len(ys)
    for row, x in enumerate(xs):
        carry = zero
        for index, y in enumerate(ys[: len(ys) - row], row):
            low, high = x * y, x.apply(op.G_UMULH, y)
            for addend in (carry, total[index]):
                if addend is not zero:
                    low += addend
                    high = where(low.is_below_unsigned(addend), high + 1, high)
            total[index], carry = low, high
    return total


def _to_pair(model: Real, words: list[Integer]) -> Pair:
    """A fixed-point number, the signed highest word first, in digits that convert exactly."""
    width = WORD if model.is_double else WORD // 2
    high = low = model.like(0)
    for index in range(len(words) * WORD // width):
        word, used = divmod(index * width, WORD)
        digit = words[word] >> WORD - width - used
        if index:
            real = (digit & (1 << width) - 1).to_real(model, op.G_UITOFP)
        else:
            real = digit.to_real(model)
        total = ordered_sum(high, real * 2.0 ** (QUADRANT_BITS - (index + 1) * width))
        high, low = total.high, low + total.low
    return Pair(high, low)
