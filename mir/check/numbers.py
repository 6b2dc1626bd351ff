"""Draws the numbers that rules get wrong: edges, neighbours of other numbers, and random bits."""

import functools
import math
from random import Random

from mir.ir.bits import ones
from mir.ir.context import FRACTION_BITS
from mir.ir.values import float_to_bits

# What an operand is used as.
INTEGER, FLOAT, ANY, AMOUNT = "integer", "float", "any", "amount"


@functools.cache
def integer_edges(bits: int) -> list[int]:
    sign, half = 1 << bits - 1, 1 << bits // 2
    edges = (0, 1, 2, 3, -1, -2, sign, sign - 1, sign + 1, sign >> 1, half, half - 1, bits, 7)
    return sorted({edge & ones(bits) for edge in edges})


@functools.cache
def float_edges(bits: int) -> list[int]:
    infinity, normal = float_to_bits(math.inf, bits), 1 << FRACTION_BITS[bits]
    patterns = [1, normal - 1, normal, infinity - 1, infinity, infinity + 1, infinity | normal >> 1]
    patterns += [float_to_bits(each, bits) for each in (0.0, 0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0)]
    return [pattern | sign << bits - 1 for pattern in patterns for sign in (0, 1)]


def draw_lane(random: Random, bits: int, role: str, others: list[int], limit: int = 0) -> int:
    """`others` are numbers that the program has already. An amount is often up to `limit`."""
    chance = random.random()
    if role == AMOUNT and random.random() < 0.8:
        lane = random.randint(0, limit)
    elif others and chance < 0.2:
        factor = random.choice((1, 1, 1, -1, random.getrandbits(random.randint(1, bits))))
        lane = random.choice(others) * factor + random.choice((0, 0, 1, -1))
    elif bits in FRACTION_BITS and (role == FLOAT or (role == ANY and random.random() < 0.3)):
        lane = _draw_float(random, bits)
    elif chance < 0.5:
        lane = random.choice(integer_edges(bits))
    elif chance < 0.62:  # a power of two or a sum of two, where conversions to float tie
        lane = 1 << random.randrange(bits) | random.getrandbits(1) << random.randrange(bits)
        lane = lane * random.choice((1, -1)) + random.choice((0, 0, 1, -1))
    elif chance < 0.85:
        lane = random.getrandbits(random.randint(1, bits)) * random.choice((1, 1, -1))
    else:
        lane = random.getrandbits(bits)
    return lane & ones(bits)


def _draw_float(random: Random, bits: int) -> int:
    chance, sign = random.random(), random.choice((1, -1))
    if chance < 0.35:
        return random.choice(float_edges(bits))
    if chance < 0.5:
        return random.getrandbits(bits)
    if chance < 0.7:  # where integers of some width end, or the fraction does
        power = random.choice((-1, 7, 8, 15, 16, 31, 32, 63, 64, random.randint(-30, 70)))
        return float_to_bits(sign * 2.0**power, bits) + random.choice((0, 0, 1, -1))
    if chance < 0.8:
        return float_to_bits(sign * random.getrandbits(random.randint(1, 26)) / 2, bits)
    return float_to_bits(sign * random.random() * 2.0 ** random.randint(-8, 12), bits)
