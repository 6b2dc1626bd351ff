"""Merge instructions, and the barriers that Vulkan does not take as they are."""

from mir.errors import Refusal
from mir.ir import opcodes as op
from mir.ir.shapes import Shape
from mir.ir.values import Value
from targets.spirv.select.atomics import ORDERINGS, barrier, scope, semantics
from targets.spirv.vulkan.select.builder import ShaderBuilder, selector

MERGES = {op.G_SELECTION_MERGE: "OpSelectionMerge", op.G_LOOP_MERGE: "OpLoopMerge"}


@selector.rule(*MERGES)
def merge_instruction(b: ShaderBuilder, *blocks: Value) -> None:
    """The structurizer's markers are SPIR-V's own."""
    b.instruction(MERGES[b.shape.opcode], *blocks, "None")


def orders_nothing(shape: Shape) -> bool:
    ordering, name, fences = shape.attributes
    return ORDERINGS[ordering] == "Relaxed" or name == "invocation" or not fences


@selector.rule(op.G_FENCE, when=orders_nothing)
def drop_idle_fence(b: ShaderBuilder) -> None:
    """A memory barrier must order some memory between some work-items."""


@selector.rule(op.G_BARRIER)
def barrier_within_group(b: ShaderBuilder) -> None:
    """Only a work-group or a sub-group can wait, and a lone work-item need not."""
    execution, memory, fences = b.shape.attributes
    if execution in ("device", "system"):
        raise Refusal("in Vulkan, only a work-group or a sub-group can wait at a barrier")
    if execution != "invocation":
        barrier(b)
    elif fences:
        b.OpMemoryBarrier(scope(b, memory), semantics(b, "acq_rel", fences))
