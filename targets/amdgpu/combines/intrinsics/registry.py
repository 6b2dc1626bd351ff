"""How a rule about intrinsics is declared, and what it may know of the processor."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from mir.errors import UsageError
from mir.ir.builder import Builder
from mir.ir.module import NOT_IEEE, STRICT_FLOATS, WAVE64
from mir.ir.types import INT, Type, vector
from mir.ir.values import Constant, Value, splat
from mir.passes.combine.registry import combine
from mir.rewrite.matched import Matched
from mir.rewrite.patterns import Node
from mir.rewrite.rewriter import Rule, RuleFunction
from mir.text.numbers import convert_float
from targets.amdgpu.intrinsics.signatures import build_call, short_name

RULES: list[Rule] = []
DEFAULT_CPU = "gfx1100"


class Gpu(NamedTuple):
    """What a rule gets for a parameter `gpu`: the processor, in the mode of the function."""

    generation: int
    lanes: int
    is_ieee: bool  # minima and maxima tell signalling NaNs from quiet ones
    is_strict: bool  # floating-point exceptions can be seen


def gpu_of(cpu: str | None, attributes: Sequence[str] = ()) -> Gpu:
    generation = _generation(cpu or DEFAULT_CPU)
    lanes = 64 if generation < 10 or WAVE64 in attributes else 32
    return Gpu(generation, lanes, NOT_IEEE not in attributes, STRICT_FLOATS in attributes)


def _generation(cpu: str) -> int:
    if found := re.fullmatch(r"gfx([6-9]|1[0-2])(\d[\da-f]|(-\d)?-generic)", cpu):
        return int(found[1])
    raise UsageError(f"unknown processor '{cpu}'; use a name such as {DEFAULT_CPU} or gfx900")


def _checker(rule: Rule, effort: int) -> Any:
    from targets.amdgpu.combines.intrinsics.checking import IntrinsicCheck

    return IntrinsicCheck(rule, effort)


def fold(*patterns: Node) -> Callable[[RuleFunction], RuleFunction]:
    def register(function: RuleFunction) -> RuleFunction:
        function.checker = _checker  # type: ignore[attr-defined]
        return combine(*patterns, into=RULES)(function)

    return register


def again(
    b: Builder,
    operands: Sequence[Value | None],
    results: Sequence[Type] | None = None,
    name: str = "",
) -> list[Value]:
    """The root's call with other operands, less those that are None."""
    shape = b.shape
    results = shape.results if results is None else results
    banks = [*shape.attributes[1], *[INT] * len(shape.types)]
    kept = [bank for bank, each in zip(banks, [*results, *operands], strict=False) if each]
    given = [each for each in operands if each]
    return build_call(b, name or short_name(shape), results, given, kept, shape.flags)


def replaced(operands: Sequence[Value], changes: dict[int, Any]) -> list[Any]:
    """A Python number stands for a constant of the old operand's type."""
    values = [changes.get(at, old) for at, old in enumerate(operands)]
    pairs = zip(values, operands, strict=True)
    return [splat(old.type, new) if isinstance(new, int) else new for new, old in pairs]


def as_half(x: Matched) -> Value | None:
    """The half that a matched G_FPEXT widens, or that a constant equals."""
    if x.definition:
        return x.operands[0] if x.operands[0].type.bits == 16 else None
    if x.integer is None or x.bits == 16:
        return None
    half = convert_float(x.value, x.bits, 16)
    is_exact = convert_float(half, 16, x.bits) == x.value
    return Constant(x.type.with_bits(16), half) if is_exact else None


def picked(b: Builder, x: Value, lanes: Sequence[int]) -> Value:
    """A value of these lanes of `x`, where -1 is poison."""
    if not x.type.is_vector:
        return b.vector([x if lane == 0 else b.poison(x.type) for lane in lanes])
    if len(lanes) == 1:
        return b.extract_vector_elt(x.type.element, x, lanes[0])
    type = vector(len(lanes), x.type.element)
    return b.shuffle_vector(type, x, b.poison(x.type), tuple(lanes))
