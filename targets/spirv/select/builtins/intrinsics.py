"""Intrinsics that name a SPIR-V instruction, as `@__spirv_ImageRead` names OpImageRead."""

from typing import Any

from mir.errors import Refusal
from mir.ir import opcodes as op
from mir.ir.shapes import Shape
from mir.ir.types import VOID, Type, handle, i8
from mir.ir.values import Value, symbol
from targets.spirv import grammar
from targets.spirv.handles import SPEC_CONSTANT
from targets.spirv.select.builder import SelectionBuilder, selector

PREFIX = "__spirv_"


def _named(*names: str) -> Any:
    return lambda shape: shape.attributes[0].removeprefix(PREFIX) in names


def _instruction_of(shape: Shape) -> grammar.Entry | None:
    name = shape.attributes[0]
    return grammar.find("Op", name.replace(PREFIX, "Op")) if name.startswith(PREFIX) else None


def _pointing_to(b: SelectionBuilder, pointee: Type, pointer: Value) -> Value:
    return b.bitcast(pointer.type.on(pointee), pointer)


@selector.rule(*op.INTRINSICS, when=_named("ocl_printf"))
def print_formatted(b: SelectionBuilder, format: Value, *arguments: Value) -> Value:
    """The format and any strings are pointers to bytes."""
    operands = [_pointing_to(b, i8, x) if x.type.is_pointer else x for x in (format, *arguments)]
    return b.opencl("printf", b.shape.type, *operands)


@selector.rule(*op.INTRINSICS, when=_named("GroupAsyncCopy"))
def copy_asynchronously(
    b: SelectionBuilder, element: Value, group: Value, to: Value, source: Value, *rest: Value
) -> Value:
    """The pointers' type gives an element's size, so the first operand stands for an element."""
    pointers = [_pointing_to(b, element.type, each) for each in (to, source)]
    count, stride, event = rest
    sizes = [b.convert(b.size_type, each) for each in (count, stride)]
    return b.OpGroupAsyncCopy(b.shape.type, group, *pointers, *sizes, event)


@selector.rule(*op.INTRINSICS, when=_named("GroupWaitEvents"))
def wait_for_events(b: SelectionBuilder, group: Value, count: Value, events: Value) -> None:
    """The list must be a pointer to events."""
    b.OpGroupWaitEvents(group, count, _pointing_to(b, handle("spirv.Event"), events))


@selector.rule(*op.INTRINSICS, when=_named("SpecConstant"))
def specialization_constant(b: SelectionBuilder, number: Value, default: Value) -> Value:
    """It is declared outside functions, so the code only names it."""
    name = f"{SPEC_CONSTANT}.{number.integer}.{default.type.bank}.{default.type.bits}"
    return b.OpCopyObject(b.shape.type, symbol(f"{name}.{default.integer}"))


@selector.rule(*op.INTRINSICS, when=lambda shape: _instruction_of(shape) is not None)
def named_instruction(b: SelectionBuilder, *operands: Value) -> list[Value]:
    """The operands are the instruction's. A mask of image operands is a constant among them."""
    entry = _instruction_of(b.shape)
    assert entry
    if entry.name.startswith("OpImage") and not (operands and operands[0].type.is_handle):
        raise Refusal(f"type mismatch: {entry.name} needs an image")
    listed: list[Any] = list(operands)
    kinds = [kind.rstrip("?") for kind in entry.operands if not kind.startswith("IdResult")]
    for index, (kind, x) in enumerate(zip(kinds, operands, strict=False)):
        if kind == "ImageOperands":
            listed[index] = _mask(kind, x)
    results = b.shape.results or [VOID] * ("IdResultType" in entry.operands)
    return [b.instruction(entry.name, *results, *listed)][: len(b.shape.results)]


def _mask(kind: str, x: Value) -> str:
    if x.integer is None:
        raise Refusal(f"the {kind} must be a constant")
    names = [entry.name for bit, entry in grammar.entries(kind).items() if x.integer & bit]
    return "|".join(names) or "None"
