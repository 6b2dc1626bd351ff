"""Operands for the math library, what it should give for them, and its error in ulps."""

import itertools
import math

import numpy as np
from math_machines import floats, signed
from mpmath import mp

from mir.ir import ieee
from mir.ir import opcodes as op
from mir.ir.opcode import OPCODES
from mir.ir.shapes import Shape
from mir.ir.types import s32, scalar, vector

PRECISION = 100  # bits of the reference for doubles


def _real_root(x, n):
    return mp.sign(x) * mp.exp(mp.log(abs(x)) / n)


# For each function, OpenCL's bound in ulps and the reference. OpenCL has no bound for lgamma.
APPROXIMATE = {
    **{name: (3, getattr(mp, name)) for name in ("exp", "expm1", "log", "log10")},
    "exp2": (3, lambda x: mp.power(2, x)),
    "exp10": (3, lambda x: mp.power(10, x)),
    "log2": (3, lambda x: mp.log(x, 2)),
    "log1p": (2, mp.log1p),
    **dict.fromkeys(("pow", "powr", "powi"), (16, mp.power)),
    "rootn": (16, _real_root),
    "cbrt": (2, lambda x: _real_root(x, 3)),
    "rsqrt": (2, lambda x: 1 / mp.sqrt(x)),
    **{name: (4, getattr(mp, name)) for name in ("hypot", "sin", "cos", "sinpi", "cospi")},
    **{name: (4, getattr(mp, name)) for name in ("asin", "acos", "sinh", "cosh", "asinh", "acosh")},
    **{name: (5, getattr(mp, name)) for name in ("tan", "atan", "tanh", "atanh")},
    "tanpi": (6, lambda x: mp.sinpi(x) / mp.cospi(x)),
    "atan2": (6, lambda y, x: mp.atan2(y, x) * (math.copysign(1, y) if not y else 1)),
    "asinpi": (5, lambda x: mp.asin(x) / mp.pi),
    "acospi": (5, lambda x: mp.acos(x) / mp.pi),
    "atanpi": (5, lambda x: mp.atan(x) / mp.pi),
    "atan2pi": (6, lambda y, x: mp.atan2(y, x) / mp.pi),
    "erf": (16, mp.erf),
    "erfc": (16, lambda x: mp.erfc(max(x, -10))),
    "tgamma": (16, mp.gamma),
    "lgamma": (16, lambda x: mp.loggamma(x).real),
}
EXACT = ("div", "sqrt", "fma", "rem", "remainder", "remquo", "ldexp", "frexp", "modf", "nextafter")
EXACT += ("rint", "floor", "ceil", "trunc", "round", "logb", "ilogb")


def shape_of(name, bits, lanes=1):
    spellings = [prefix + name.upper() for prefix in ("G_F", "G_INTRINSIC_", "G_")]
    opcode = next(OPCODES[each] for each in spellings if each in OPCODES)
    results, operands = (
        tuple(vector(lanes, s32 if letter == "I" else scalar(bits)) for letter in letters)
        for letters in (opcode.result_letters, opcode.operand_letters)
    )
    return Shape(opcode, results, operands)


def _edges(info):
    sizes = [0, math.inf, math.nan, 0.5, 1, 1.5, 2, 3, 10, 1 - info.epsneg, 1 + info.eps]
    sizes += [info.smallest_subnormal, info.tiny, info.max, 1 / info.eps + 1]
    return np.array([sign * float(size) for size in sizes for sign in (1, -1)], info.dtype)


def _random_floats(info, count, rng):
    """Any bits; every moderate scale; near where something cancels; and with few digits."""

    def near(centres):
        return centres * (
            1 + rng.uniform(-1, 1, count) * 2.0 ** -rng.integers(1, info.nmant + 4, count)
        )

    sign, whole = rng.choice((-1, 1), count), np.rint(2 ** rng.uniform(0, 24, count))
    kinds = [
        np.frombuffer(rng.bytes(count * info.bits // 8), info.dtype),
        sign * 2 ** rng.uniform(-30, 30, count),
        *(rng.uniform(-limit, limit, count) for limit in (1, 4, 30, 0.75 * info.maxexp)),
        near(rng.integers(-4, 5, count) / 2),
        sign * whole * (math.pi / 2),
        sign * whole * 2.0 ** rng.integers(-30, 4, count),
    ]
    return np.choose(rng.integers(len(kinds), size=count), kinds).astype(info.dtype)


def arguments_for(shape, count, seed=0):
    """Every combination of edge values, and then so many random ones."""
    info, rng = np.finfo(f"f{shape.operands[0].element.bytes}"), np.random.default_rng(seed)
    opcode, letters = shape.opcode, shape.opcode.operand_letters
    whole_edges = np.array([0, 1, -1, 2, -2, 3, -3, 2**24 + 1, 2**31 - 1, -(2**31)], "i4")
    edges = [whole_edges if letter == "I" else _edges(info) for letter in letters]
    if opcode is op.G_FMA:
        edges = [each[[0, 1, 2, 4, 9, 20, 22, 27]] for each in edges]
    with np.errstate(all="ignore"):
        drawn = [_random_floats(info, count, rng) for _ in letters]
        if letters[-1] == "I":
            drawn[1] = (rng.uniform(-1, 1, count) * 2 ** rng.uniform(1, 12, count)).astype("i4")
        half = slice(count // 2)
        if opcode in (op.G_FPOW, op.G_FPOWR, op.G_FPOWI):  # results across the whole range
            drawn[1][half] = (rng.uniform(-1, 1, count) * info.maxexp / np.log2(abs(drawn[0])))[
                half
            ]
        if opcode in (op.G_FMA, op.G_FDIV):  # results that are just subnormal, and round twice
            some = slice(count // 4, count * 5 // 8)
            drawn[0][some] = (rng.uniform(-2, 2, count) * info.tiny)[some]
            drawn[1][some] = rng.uniform(-4, 4, count)[some]
        if opcode is op.G_FMA:  # sums that cancel, or are ties but for the product's last digits
            factors = rng.choice((-1, -1, 2.0**info.nmant, 2.0 ** -(info.nmant + 1)), count)
            drawn[2][half] = (drawn[0] * drawn[1] * factors)[half]
    combined = zip(*itertools.product(*edges), strict=True)
    return [np.concatenate([np.array(a, x.dtype), x]) for a, x in zip(combined, drawn, strict=True)]


class Whole(int):
    signed = property(int)


def meaning(shape, *operands):
    """What the opcode's definition gives, in doubles. Most of those call the C library."""
    opcode = shape.opcode
    if opcode is op.G_FMA:
        return ieee.fma(*operands, shape.type.element.bits)
    if opcode is op.G_FNEXTAFTER:
        with np.errstate(all="ignore"):
            return np.nextafter(*np.array(operands, f"f{shape.type.element.bytes}"))
    try:
        return opcode.meaning(*[Whole(x) if isinstance(x, int) else x for x in operands])
    except ValueError:
        return math.nan
    except OverflowError:
        return math.inf


def rows(arguments):
    return list(zip(*[each.tolist() for each in arguments], strict=True))


def references(name, shape, arguments):
    """A double is precise enough for narrower types, and it has the special cases."""
    found = []
    with mp.workprec(PRECISION):
        for operands in rows(arguments):
            wanted = meaning(shape, *operands)
            is_ordinary = all(operands) and all(map(math.isfinite, (*operands, wanted)))
            is_ordinary &= bool(wanted) or name == "lgamma"  # Python's is rough near its zeros
            if is_ordinary and (shape.type.element.bits == 64 or name == "lgamma"):
                wanted = APPROXIMATE[name][1](*map(mp.mpf, operands))
                found.append((float(wanted), float(wanted - float(wanted))))
            else:
                found.append((wanted, 0.0))
    return np.array(found).T


def errors(name, arguments, result, reference):
    """In ulps of the true value. A wrong NaN, infinity or sign of zero counts as infinite."""
    (high, low), got, info = reference, floats(result), np.finfo(floats(result).dtype)
    with np.errstate(all="ignore"):
        nearest, size = high.astype(info.dtype), abs(high)
        if name == "lgamma":  # near its negative zeros, two logarithms cancel
            size = np.where(arguments[0] < 0, np.maximum(size, 8), size)
        place = np.frexp(np.maximum(size, float(info.tiny)))[1] - 1 - info.nmant
        found = np.ldexp(abs(got - high - low), -place)
    is_special = ~np.isfinite(nearest) | ~np.isfinite(got) | (high == 0)
    return np.where(is_special, np.where(are_same(got, nearest), 0, np.inf), found)


def are_same(x, y):
    return (signed(x) == signed(y)) | (np.isnan(x) & np.isnan(y))


def wrong_rows(shape, arguments, results):
    """The operands for which an exact operation's results are not its meaning."""
    wanted = np.array([meaning(shape, *operands) for operands in rows(arguments)], float)
    columns, is_right = wanted.reshape(len(wanted), -1).T, True
    for letter, got, column in zip(shape.opcode.result_letters, results, columns, strict=True):
        with np.errstate(all="ignore"):
            got = floats(got) if letter == "F" else signed(got)
            is_right &= are_same(got, column.astype(got.dtype))
    return rows([each[~is_right] for each in arguments])
