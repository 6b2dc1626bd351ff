"""Exact operations on doubles that need no 64-bit integers, which a device may lack."""

from mir.ir import opcodes as op
from mir.ir.shapes import Shape
from mir.passes.legalize.math.formula import formula, on_doubles
from mir.passes.legalize.math.numbers import WORD, Integer, Real, where
from mir.passes.legalize.math.tools import scaled_by_any, split_exponent
from mir.passes.legalize.registry import has_vectors, lowering
from mir.passes.legalize.rules.vectors import lane_by_lane

BY_WORDS = (
    op.G_FCOPYSIGN,
    op.G_FRINT,
    op.G_INTRINSIC_TRUNC,
    op.G_FLDEXP,
    op.G_FFREXP,
    op.G_FNEXTAFTER,
)

# Else a vector would get the general rules, which work on all 64 bits.
lowering(*BY_WORDS, when=lambda shape: on_doubles(shape) and has_vectors(shape), first=True)(
    lane_by_lane
)


def _has_word_exponent(shape: Shape) -> bool:
    return on_doubles(shape) and shape.operands[1].element.bits <= WORD


def _nearest_whole(size: Real) -> Real:
    large = 2.0**size.form.fraction_bits
    return where(size < large, size + large - large, size)


@formula(op.G_FCOPYSIGN, when=lambda shape: on_doubles(shape) and len(set(shape.operands)) == 1)
def copy_sign_in_top_word(x: Real, y: Real) -> Real:
    """The sign is the top bit of the top word."""
    return x.with_top_word(x.words()[-1] & (1 << WORD - 1) - 1).times_sign_of(y)


@formula(op.G_FRINT, when=on_doubles)
def round_by_adding(x: Real) -> Real:
    """From 2 ** 52 up a double has no fraction, so adding that much rounds to an integer."""
    return _nearest_whole(abs(x)).times_sign_of(x)


@formula(op.G_INTRINSIC_TRUNC, when=on_doubles)
def round_then_step_back(x: Real) -> Real:
    """The nearest integer is right, or else one too far from zero."""
    whole = _nearest_whole(abs(x))
    return where(whole > abs(x), whole - 1, whole).times_sign_of(x)


@formula(op.G_FLDEXP, when=_has_word_exponent)
def scale_the_significand(x: Real, power: Integer) -> Real:
    """Products with powers of two are exact, but for the last one if it is subnormal."""
    significand, exponent = split_exponent(abs(x))
    limit = 4 * x.form.bias  # so that the sum cannot wrap
    size = scaled_by_any(significand, exponent + power.at_most(limit).at_least(-limit))
    return where(x.is_ordinary(), size.times_sign_of(x), x)


@formula(op.G_FFREXP, when=on_doubles)
def split_top_word(x: Real) -> tuple[Real, Integer]:
    """The top word has the exponent, once a subnormal number is scaled up."""
    fraction, exponent = split_exponent(abs(x), 0.5)
    return where(x.is_ordinary(), fraction.times_sign_of(x), x), where(x.is_ordinary(), exponent, 0)


@formula(op.G_FNEXTAFTER, when=on_doubles)
def step_both_words(x: Real, y: Real) -> Real:
    """A double's bits count the steps from zero. The low word carries where it wraps."""
    low, top = x.words()
    is_inward = (x < y) ^ (x > 0)
    step, wraps = where(is_inward, -1, low.like(1)), low.equals(where(is_inward, 0, low.like(-1)))
    stepped = x.from_words([low + step, where(wraps, top + step, top)])
    least = x.from_words([low.like(1), low.like(0)]).times_sign_of(y)
    return where((x < y) | (x > y), where(x.equals(0), least, stepped), where(x.is_nan(), x, y))
