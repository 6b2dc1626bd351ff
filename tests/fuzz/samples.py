"""Random types and numbers, with the weight on those that back ends get wrong."""

import math

from mir.ir import ieee
from mir.ir.bits import ones
from mir.ir.types import scalar, vector
from mir.ir.values import float_to_bits

USUAL_WIDTHS = (8, 16, 32, 32, 32, 64, 64)
ODD_WIDTHS = (1, 1, 1, 2, 3, 4, 7, 9, 17, 24, 31, 33, 48, 63, 65, 96, 127, 128, 128, 129)
HUGE_WIDTHS = (192, 200, 256, 257, 512, 1024, 1031)
FLOAT_WIDTHS = (16, 32, 32, 64)
MOST_BITS = 1100  # of a vector, which keeps programs quick to compile
FLOATS = (0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 0.1, 127.5, 255.5, 65504.0, 2.0**31, 2.0**63, 2.0**64)


def width(chance):
    roll = chance.random()
    if roll < 0.02:
        return chance.choice(HUGE_WIDTHS)
    if roll < 0.12:
        return chance.randint(1, 140)
    return chance.choice(ODD_WIDTHS if roll < 0.45 else USUAL_WIDTHS)


def lane_count(chance):
    return chance.choice((1, 1, 1, 1, 1, 1, 2, 3, 4, chance.randint(2, 17)))


def of_lanes(chance, lanes):
    while (bits := width(chance)) * lanes > MOST_BITS:
        pass
    return vector(lanes, scalar(bits))


def integer(chance, bits):
    power = 1 << chance.randrange(bits)
    edges = (0, 1, -1, 1 << bits - 1, ones(bits - 1), power, power - 1, -power)
    noise = chance.getrandbits(bits)
    others = (noise, noise, noise, noise % power, chance.randint(-9, 40))
    return chance.choice(chance.choice((edges, others))) & ones(bits)


def floating(chance, bits):
    """The bits of a float. NaNs are quiet, since devices differ on the others."""
    edges = (0, 1, 1 << ieee.FRACTION_BITS[bits], ieee.infinity(bits) - 1, ieee.infinity(bits))
    size = chance.choice(
        (
            chance.choice((*edges, ieee.quiet_nan(bits))),
            float_to_bits(chance.choice(FLOATS), bits),
            float_to_bits(chance.choice(FLOATS[1:]), bits) + chance.choice((-1, 1)),
            float_to_bits(math.ldexp(chance.random(), chance.randint(-4, 12)), bits),
            chance.randrange(ieee.infinity(bits)),
        )
    )
    if ieee.class_of(size, bits) == 0:
        size = ieee.quiet_nan(bits)
    return size | chance.getrandbits(1) << bits - 1


def modest(chance, bits):
    """A float at which library functions are accurate."""
    return float_to_bits(chance.choice((1, 1, 1, -1)) * chance.uniform(0.1, 2.9), bits)


def below(limit):
    """Draws numbers under a limit, often the first and the last."""
    return lambda chance, bits: (
        chance.choice((0, 1, -1, chance.randrange(limit), chance.randrange(limit)))
        % min(limit, 1 << bits)
    )


def divisor(chance, bits):
    return integer(chance, bits) or 1
