"""The operations that the active lanes of a wave compute together, by opcode.

Each takes the overload's type, the asking lane, the first operand of every active lane in order,
and the asking lane's other operands. It gives that lane's result.
"""

import functools
import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from mir.ir.values import to_signed
from targets.dxil.run.arithmetic import Definition, float_max, float_min

Lanes = dict[int, Any]
Type = np.dtype[Any]

PRODUCT = 1  # the kind of an operation is its place among the combiners
INTEGER_COMBINERS: tuple[Definition, ...] = (operator.add, operator.mul, min, max)
FLOAT_COMBINERS: tuple[Definition, ...] = (operator.add, operator.mul, float_min, float_max)
BIT_COMBINERS = (operator.and_, operator.or_, operator.xor)


def _combine(type: Type, values: Iterable[Any], kind: int, is_unsigned: int) -> Any:
    if type.kind == "f":
        return functools.reduce(FLOAT_COMBINERS[kind], values)
    numbers = (x if is_unsigned else to_signed(x, 8 * type.itemsize) for x in values)
    return functools.reduce(INTEGER_COMBINERS[kind], numbers)


def _before(lane: int, lanes: Lanes) -> list[Any]:
    return [value for other, value in lanes.items() if other < lane]


def _prefix(type: Type, lane: int, lanes: Lanes, kind: int, is_unsigned: int) -> Any:
    earlier = _before(lane, lanes)
    return _combine(type, earlier, kind, is_unsigned) if earlier else int(kind == PRODUCT)


def _mask(lanes: Lanes, counts: Callable[[Any], Any]) -> tuple[int, ...]:
    """A bit a lane, in four words."""
    mask = sum(1 << lane for lane, value in lanes.items() if counts(value))
    return tuple(mask >> shift for shift in range(0, 128, 32))


# What an inactive lane holds is undefined; it reads as 0.
WAVE_OPERATIONS: dict[int, Definition] = {
    110: lambda type, lane, lanes: lane == min(lanes),  # WaveIsFirstLane
    113: lambda type, lane, lanes: any(lanes.values()),  # WaveAnyTrue
    114: lambda type, lane, lanes: all(lanes.values()),  # WaveAllTrue
    115: lambda type, lane, lanes: all(x == lanes[lane] for x in lanes.values()),  # ...AllEqual
    116: lambda type, lane, lanes: _mask(lanes, bool),  # WaveActiveBallot
    117: lambda type, lane, lanes, other: lanes.get(other, 0),  # WaveReadLaneAt
    118: lambda type, lane, lanes: lanes[min(lanes)],  # WaveReadLaneFirst
    119: lambda type, lane, lanes, *how: _combine(type, lanes.values(), *how),  # WaveActiveOp
    120: lambda type, lane, lanes, kind: functools.reduce(BIT_COMBINERS[kind], lanes.values()),
    121: _prefix,  # WavePrefixOp
    135: lambda type, lane, lanes: sum(lanes.values()),  # WaveAllBitCount
    136: lambda type, lane, lanes: sum(_before(lane, lanes)),  # WavePrefixBitCount
    165: lambda type, lane, lanes: _mask(lanes, lambda x: x == lanes[lane]),  # WaveMatch
}
