"""Makes a lowering of a function on `Real`s and `Integer`s."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from mir.ir import opcodes as op
from mir.ir.opcode import Opcode
from mir.ir.shapes import Shape
from mir.ir.values import Value
from mir.passes.legalize.builder import LegalizingBuilder as Builder
from mir.passes.legalize.math.numbers import WORD, Integer, Number, Real
from mir.passes.legalize.registry import Condition, all_scalars, lowering
from mir.rewrite.rewriter import within_ulps

Formula = TypeVar("Formula", bound=Callable[..., Any])


def float_bits(shape: Shape) -> int:
    return shape.operands[0].element.bits


def on_doubles(shape: Shape) -> bool:
    return float_bits(shape) > WORD


def formula(
    *opcodes: Opcode, ulps: float = 0, absolute: float = 0, when: Condition | None = None
) -> Callable[[Formula], Formula]:
    """Halves are computed as floats. A vector of doubles is left to be split into its lanes."""

    def applies(shape: Shape) -> object:
        return (all_scalars(shape) or not on_doubles(shape)) and (when is None or when(shape))

    def register(function: Formula) -> Formula:
        @within_ulps(ulps, absolute)
        @functools.wraps(function)
        def rule(b: Builder, *operands: Value) -> list[Value]:
            shape = b.shape
            letters = shape.opcode.operand_letters
            found = function(*[_number(b, *each) for each in zip(letters, operands, strict=True)])
            results = found if isinstance(found, tuple) else (found,)
            return [
                x.resized(type.element.bits).value
                if isinstance(x, Real)
                else b.resize(type, x.value, op.G_SEXT)
                for x, type in zip(results, shape.results, strict=True)
            ]

        lowering(*opcodes, when=applies, first=True)(rule)
        return function

    return register


def _number(b: Builder, letter: str, operand: Value) -> Number:
    # A formula reads an operand many times, and undefined bits could differ each time.
    bits, value = max(operand.type.element.bits, WORD), b.freeze(operand)
    number = (
        Integer(b, b.resize(value.type.with_bits(bits), value, op.G_SEXT))
        if letter == "I"
        else Real(b, value).resized(bits)
    )
    number.operand = operand
    return number
