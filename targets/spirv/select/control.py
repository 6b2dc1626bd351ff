"""Branches, phis, calls and returns. The OpenCL flavour takes any control flow as it is."""

from mir.ir import opcodes as op
from mir.ir.types import VOID, Type, struct
from mir.ir.values import Value
from targets.spirv.select.builder import SelectionBuilder, shared

INSTRUCTIONS = {
    op.G_BR: "OpBranch",
    op.G_BRCOND: "OpBranchConditional",
    op.G_SWITCH: "OpSwitch",
    op.G_UNREACHABLE: "OpUnreachable",
    op.G_PHI: "OpPhi",
}


def return_type(results: tuple[Type, ...]) -> Type:
    """Several results form a struct."""
    return struct(*results) if len(results) > 1 else results[0] if results else VOID


@shared.rule(*INSTRUCTIONS)
def same_control_flow(b: SelectionBuilder, *operands: Value) -> Value:
    """The operands are in the same order."""
    return b.instruction(INSTRUCTIONS[b.shape.opcode], *b.shape.results, *operands)


@shared.rule(op.RET)
def return_results(b: SelectionBuilder, *results: Value) -> None:
    """A function returns nothing, one value, or a struct of several."""
    if len(results) > 1:
        b.OpReturnValue(b.OpCompositeConstruct(return_type(b.shape.operands), *results))
    elif results:
        b.OpReturnValue(*results)
    else:
        b.OpReturn()


@shared.rule(op.CALL)
def call(b: SelectionBuilder, callee: Value, *arguments: Value) -> Value | list[Value]:
    """Several results come back as a struct."""
    results = b.shape.results
    returned = b.OpFunctionCall(return_type(results), callee, *arguments)
    if len(results) < 2:
        return returned
    return [b.OpCompositeExtract(type, returned, index) for index, type in enumerate(results)]
