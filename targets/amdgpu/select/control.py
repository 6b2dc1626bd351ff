"""Branches that the whole wave takes. `control/masks.py` has replaced the divergent ones."""

from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.values import Value
from mir.rewrite.matched import Matched
from mir.rewrite.patterns import named, variables
from targets.amdgpu.opcodes import MASK
from targets.amdgpu.select.builder import SelectionBuilder, machine, pattern, selector
from targets.amdgpu.select.integers import compare_scalars
from targets.amdgpu.select.tuples import test_lanes

TRAP_ID = 2  # what the HSA runtime knows as llvm.trap

x, y, compare, then, otherwise = variables("x y compare then otherwise")


@selector.rule(op.G_PHI)
def same_phi(b: SelectionBuilder, *operands: Value) -> Value:
    """The register allocator removes it."""
    return b.PHI(b.type, *operands)


@selector.rule(op.G_BR)
def jump(b: SelectionBuilder, target: Value) -> None:
    """The encoder leaves out a jump to the next block."""
    b.s_branch(target)


@selector.rule(op.G_BRCOND)
def branch_on_scalar(b: SelectionBuilder, condition: Value, then: Value, otherwise: Value) -> None:
    """A branch tests the condition code."""
    b.s_cbranch_scc1(then, otherwise, b.condition(condition))


@selector.rule(op.RET, op.G_UNREACHABLE)
def end_wave(b: SelectionBuilder) -> None:
    """No other lanes are waiting."""
    b.s_endpgm()


@selector.rule(op.G_TRAP)
def trap(b: SelectionBuilder) -> None:
    """The runtime's handler ends the launch."""
    b.s_trap(TRAP_ID)


@pattern(op.G_BRCOND(named(compare, op.G_ICMP(x, y)), then, otherwise))
def branch_on_comparison(
    b: Builder, compare: Matched, x: Value, y: Value, then: Value, otherwise: Value
) -> list[Value]:
    """The comparison itself sets the condition code."""
    m = machine(b)
    m.s_cbranch_scc1(then, otherwise, compare_scalars(m, compare.shape, x, y))
    return []


@pattern(op.G_BRCOND(op.COPY(x), then, otherwise))
def branch_on_mask(b: Builder, x: Value, then: Value, otherwise: Value) -> list[Value] | None:
    """The active lanes agree, so it is enough to know whether any has its bit set."""
    if x.type.bank != MASK:
        return None
    m = machine(b)
    m.s_cbranch_scc1(then, otherwise, test_lanes(m, x))
    return []
