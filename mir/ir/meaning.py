"""Turns an opcode's `meaning` into a function on held values, once a shape.

The meaning only speaks of defined numbers (see `Opcode`). Poison, undefined bits, flags, lanes and
rounding are added here, for the interpreter and the constant folder alike.
"""

import functools
import itertools
import math
import operator
import struct
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from mir.ir import ieee
from mir.ir import opcodes as op
from mir.ir.bits import (
    AnyNaN,
    Held,
    Lane,
    Partial,
    from_lanes,
    lanes_of,
    ones,
    pack,
    partly,
    split,
    undefined,
    unpack,
    word_class,
)
from mir.ir.opcode import LANEWISE, Opcode, Spread
from mir.ir.shapes import Shape
from mir.ir.values import FLOAT_FORMATS, POISON, float_to_bits

Evaluator = Callable[..., Any]  # gives the one result, or a sequence of several

FEW_BITS = 4  # so many undefined bits are tried in every combination
NON_FINITE_FLAGS = {"nnan": math.isnan, "ninf": math.isinf}

# LLVM leaves these open for zeros of both signs, and for a signalling NaN.
_OPEN_MINIMA = (op.G_FMINNUM, op.G_FMAXNUM)


@functools.lru_cache(maxsize=1 << 14)
def evaluator(shape: Shape, open_choices: bool = False) -> Evaluator:
    """What a pure instruction computes. It raises `UndefinedBehaviour`.

    Where a device may choose (a frozen value, a NaN's payload), this makes one choice. With
    `open_choices` it leaves those bits undefined, so that every right result refines its own.
    """
    opcode = shape.opcode
    if isinstance(opcode.meaning, Opcode):
        return _reduction(shape, opcode.meaning, open_choices)
    if opcode.spread is Spread.REPACKS:
        return _on_packed_bits(shape)
    if opcode.spread is Spread.PICKS:
        return _on_lanes(shape)
    if opcode.traits & LANEWISE or opcode.form.islower():
        return _in_each_lane(shape, _on_one_lane(shape, open_choices))
    return _on_lists(shape, open_choices)


def _bound(shape: Shape) -> Evaluator:
    """The meaning, with the attributes and the shape filled in."""
    meaning, attributes = shape.opcode.meaning, shape.attributes
    assert meaning is not None
    if getattr(getattr(meaning, "__code__", None), "co_kwonlyargcount", 0):
        meaning = functools.partial(meaning, shape=shape)
    return (lambda *operands: meaning(*operands, *attributes)) if attributes else meaning


def _reduction(shape: Shape, step: Opcode, open_choices: bool) -> Evaluator:
    lane = shape.type
    combine = evaluator(Shape(step, (lane,), (lane, lane), (), shape.flags), open_choices)
    return lambda *operands: functools.reduce(combine, itertools.chain(*map(lanes_of, operands)))


def _on_packed_bits(shape: Shape) -> Evaluator:
    meaning, widths = _bound(shape), [type.element.bits for type in shape.operands]
    words = [word_class(type.bits) for type in shape.operands]

    def evaluate(*operands: Held) -> Any:
        data, unknown = (
            meaning(*map(operator.call, words, halves))
            for halves in zip(*map(pack, operands, widths), strict=True)
        )
        size = shape.type.bits
        results = [
            unpack(type, data >> index * size, unknown >> index * size)
            for index, type in enumerate(shape.results)
        ]
        return results[0] if len(results) == 1 else results

    return evaluate


def _on_lanes(shape: Shape) -> Evaluator:
    meaning = _bound(shape)
    return lambda *operands: from_lanes(meaning(*map(lanes_of, operands)))


def _in_each_lane(shape: Shape, one_lane: Evaluator) -> Evaluator:
    lanes = shape.type.lanes
    if lanes == 1:
        return one_lane

    def evaluate(*operands: Held) -> Any:
        results = map(one_lane, *[x if type(x) is tuple else (x,) * lanes for x in operands])
        return tuple(results if len(shape.results) == 1 else zip(*results, strict=True))

    return evaluate


def _on_lists(shape: Shape, open_choices: bool) -> Evaluator:
    """An operation across lanes, such as a dot product. One unknown lane spoils it all."""
    meaning, (readers, writers) = _bound(shape), _converters(shape, open_choices)
    letters = shape.opcode.letters(1, len(readers))[1:]
    (write,), result = writers, shape.type

    def evaluate(*operands: Held) -> Any:
        lanes = [lane for x in operands for lane in lanes_of(x)]
        if any(type(lane) is not int for lane in lanes):
            spoiled = POISON if POISON in lanes else undefined(result.element.bits)
            return from_lanes([spoiled] * result.lanes)
        numbers = [
            list(map(read, lanes_of(x))) if letter[0].isupper() else read(x)
            for read, letter, x in zip(readers, letters, operands, strict=True)
        ]
        given = meaning(*numbers)
        return from_lanes(map(write, given if isinstance(given, list | tuple) else [given]))

    return evaluate


def _on_one_lane(shape: Shape, open_choices: bool) -> Evaluator:
    opcode, bits = shape.opcode, shape.type.element.bits
    if opcode is op.G_FREEZE:
        if open_choices:
            return lambda x: undefined(bits) if x is POISON else x
        return lambda x: 0 if x is POISON else split(x, bits)[0]
    if opcode is op.G_SELECT:
        return _select
    if opcode is op.G_ANYEXT:
        above = ones(bits) ^ ones(shape.operands[0].element.bits)
        return lambda x: x if x is POISON else Partial(split(x, 0)[0], split(x, 0)[1] | above)
    defined = _on_defined(shape, open_choices)
    unknown = _on_unknown(shape, defined)

    def evaluate(*operands: Lane) -> Any:
        for x in operands:
            if type(x) is not int:
                return unknown(*operands)
        return defined(*operands)

    if open_choices and ("nsz" in shape.flags or opcode in _OPEN_MINIMA):
        return _with_open_zeros(shape, evaluate)
    if opcode.form in ("I = I, I", "I = I, J", "B = N, N", "P = P, I") and not shape.flags:
        return _on_two_integers(shape, unknown)
    return evaluate


def _on_two_integers(shape: Shape, unknown: Evaluator) -> Evaluator:
    """The commonest case, in half the time."""
    meaning, ((first, second), (wrap,)) = _bound(shape), _converters(shape, False)

    def evaluate(x: Lane, y: Lane) -> Lane:
        if type(x) is not int or type(y) is not int:
            return unknown(x, y)
        result = meaning(first(x), second(y))
        return result if result is POISON else wrap(result)

    return evaluate


def _select(condition: Lane, x: Lane, y: Lane) -> Lane:
    if type(condition) is int:
        return x if condition else y
    return POISON if condition is POISON else _either([x, y])


def _either(choices: Sequence[Lane]) -> Lane:
    """The lane that allows each of the choices."""
    if POISON in choices:
        return POISON
    if all(isinstance(choice, AnyNaN) for choice in choices):
        return choices[0]
    first, differing = split(choices[0], 0)
    for known, unknown in (split(choice, 0) for choice in choices):
        differing |= known ^ first | unknown
    return partly(first, differing)


def _with_open_zeros(shape: Shape, evaluate: Evaluator) -> Evaluator:
    letters = shape.opcode.letters(len(shape.results), len(shape.operands))
    signs = [
        (letter in "FGfg") << type.element.bits - 1
        for letter, type in zip(letters, shape.types, strict=True)
    ]

    def loosen(x: Lane, sign: int) -> Lane:
        return partly(0, sign) if type(x) is int and x in (0, sign) else x

    def evaluate_loosely(*operands: Lane) -> Any:
        bits = shape.type.element.bits
        if shape.opcode in _OPEN_MINIMA and evaluate(*operands) is not POISON:
            if any(type(x) is int and ieee.class_of(x, bits) == 0 for x in operands):
                return undefined(bits)
            if set(operands) == {0, signs[0]}:
                return Partial(0, signs[0])
        if "nsz" not in shape.flags:
            return evaluate(*operands)
        return loosen(evaluate(*map(loosen, operands, signs[len(shape.results) :])), signs[0])

    return evaluate_loosely


def _on_defined(shape: Shape, open_choices: bool) -> Evaluator:
    """One lane's results, from operands that are plain integers."""
    meaning, (readers, writers) = _bound(shape), _converters(shape, open_choices)
    promises = [holds for flag, holds in shape.opcode.promises.items() if flag in shape.flags]
    letters = shape.opcode.letters(len(writers), len(readers))[len(writers) :]
    banned = [test for flag, test in NON_FINITE_FLAGS.items() if flag in shape.flags]
    if banned and _reads_floats(shape.opcode):
        floats = [letter in "FGfg" for letter in letters]
        promises.append(
            lambda *xs: not any(test(x) for x in itertools.compress(xs, floats) for test in banned)
        )
    write, several = writers[0], len(writers) > 1

    def evaluate(*operands: int) -> Any:
        numbers = list(map(operator.call, readers, operands))
        try:
            result = meaning(*numbers)
        except ValueError:  # how Python's math functions say NaN
            result = [math.nan] * len(writers) if several else math.nan
        except OverflowError:
            result = math.inf
        for holds in promises:
            if not holds(*numbers):
                result = POISON
        if result is POISON:
            return [POISON] * len(writers) if several else POISON
        return list(map(operator.call, writers, result)) if several else write(result)

    return evaluate


def _reads_floats(opcode: Opcode) -> bool:
    return opcode.spread not in (Spread.MOVES, Spread.INSPECTS)


def _converters(shape: Shape, open_choices: bool) -> tuple[list[Evaluator], list[Evaluator]]:
    """For each operand, from bits to a meaning's number; and for each result, back."""
    count, as_floats = len(shape.results), _reads_floats(shape.opcode)
    letters = shape.opcode.letters(count, len(shape.operands))
    converters: list[Evaluator] = []
    for index, (letter, type) in enumerate(zip(letters, shape.types, strict=True)):
        bits, is_float = type.element.bits, as_floats and letter[0] in "FGfg"
        if index >= count:
            converters.append(_float_reader(bits) if is_float else word_class(bits))
        elif is_float:
            converters.append(_float_writer(bits, shape.flags, open_choices))
        elif open_choices and letter == "F" and shape.opcode.spread is Spread.INSPECTS:
            converters.append(functools.partial(_open_nan, bits))
        else:
            converters.append(ones(bits).__and__)
    return converters[count:], converters[:count]


def _open_nan(bits: int, pattern: int) -> Lane:
    return AnyNaN(bits) if pattern == ieee.quiet_nan(bits) else pattern


def _float_reader(bits: int) -> Evaluator:
    read, size = struct.Struct(FLOAT_FORMATS[bits]).unpack, bits // 8
    return lambda x: read(x.to_bytes(size, "little"))[0]


def _float_writer(bits: int, flags: frozenset[str], open_choices: bool) -> Evaluator:
    nan = AnyNaN(bits) if open_choices else ieee.quiet_nan(bits)
    infinities = (ieee.infinity(bits), ieee.infinity(bits) | 1 << bits - 1) * ("ninf" in flags)

    def write(x: Any) -> Lane:
        if x != x:
            return POISON if "nnan" in flags else nan
        if type(x) is not float:
            x = ieee.round_ratio(*x.as_integer_ratio(), bits)  # type: ignore[call-arg]
        pattern = float_to_bits(x, bits)
        return POISON if pattern in infinities else pattern

    return write


def _on_unknown(shape: Shape, defined: Evaluator) -> Evaluator:
    """One lane's results, where some operand is poison or has undefined bits."""
    opcode, several = shape.opcode, len(shape.results) > 1
    widths = [type.element.bits for type in shape.operands]
    letters = opcode.letters(len(shape.results), len(widths))[len(shape.results) :]
    floats = [letter in "FGfg" and _reads_floats(opcode) for letter in letters]
    needs_few_trials = opcode.spread in (Spread.MOVES, Spread.CARRIES) and not shape.flags

    def halves(x: Lane, bits: int, is_float: bool) -> tuple[int, int]:
        return (ieee.quiet_nan(bits), 0) if is_float and isinstance(x, AnyNaN) else split(x, bits)

    def evaluate(*operands: Lane) -> Any:
        if any(x is POISON for x in operands):
            if opcode.spread is Spread.DIVIDES:  # poison might be 0, or the least value
                defined(
                    1 << widths[0] - 1, 0 if operands[1] is POISON else split(operands[1], 0)[0]
                )
            return [POISON] * len(shape.results) if several else POISON
        pairs = list(map(halves, operands, widths, floats))
        is_exhaustive = sum([unknown.bit_count() for _, unknown in pairs]) <= FEW_BITS
        trials: list[Iterable[int]] = []
        for (known, unknown), bits, is_float in zip(pairs, widths, floats, strict=True):
            guesses = _subsets(unknown) if is_exhaustive else [0, -1]
            if not (is_exhaustive or needs_few_trials):  # signed extremes, and equal operands
                guesses += [1 << bits - 1, ones(bits - 1), *[other for other, _ in pairs]]
                guesses += [float_to_bits(math.inf, bits)] if is_float else []
            trials.append({known | guess & unknown for guess in guesses})
        outcomes = list(itertools.starmap(defined, itertools.product(*trials)))
        results = list(map(_either, zip(*outcomes, strict=True) if several else [outcomes]))
        for index, result in enumerate(() if is_exhaustive else results):
            if result is not POISON:
                known, unknown = split(result, 0)
                spread = Spread.EVERYWHERE if index else opcode.spread
                unknown |= _untried(spread, pairs, letters, unknown)
                results[index] = partly(known, unknown & ones(shape.results[index].element.bits))
        return results if several else results[0]

    return evaluate


def _subsets(bits: int) -> list[int]:
    subsets = [bits]
    while subsets[-1]:
        subsets.append(subsets[-1] - 1 & bits)
    return subsets


def _untried(spread: Spread, pairs: list[tuple[int, int]], letters: list[str], seen: int) -> int:
    """The result's bits that may vary, besides those that were seen to."""
    unknown = functools.reduce(int.__or__, [unknown for _, unknown in pairs])
    if spread is Spread.MOVES:
        amounts = [each for (_, each), kind in zip(pairs, letters, strict=True) if kind == "J"]
        return -1 if len(pairs) > 1 and any(amounts) else 0
    if spread is Spread.CARRIES:
        return unknown
    if spread is Spread.MULTIPLIES:
        (x, x_unknown), (y, y_unknown) = pairs
        reached = _lowest(x_unknown) * _lowest(y | y_unknown) | _lowest(y_unknown) * _lowest(
            x | x_unknown
        )
        return -_lowest(reached)
    return 0 if spread is Spread.COMPARES and not seen else -1


def _lowest(x: int) -> int:
    return x & -x
