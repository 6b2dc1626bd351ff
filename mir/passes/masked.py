"""Scalarizes masked memory by itself. In a compilation, the legalizer uses the same rules."""

from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.module import Module
from mir.ir.types import s1
from mir.ir.values import Value
from mir.passes.combine.registry import combine
from mir.passes.dce import remove_dead_code
from mir.passes.legalize import Legality
from mir.passes.legalize.parts import EveryType
from mir.rewrite.matcher import MatchTable
from mir.rewrite.patterns import integer, variables
from mir.rewrite.rewriter import Rule

# A target that has everything but masked memory.
UNMASKED = Legality(EveryType(), otherwise=lambda shape: "MASKED" not in shape.opcode.name)
UNMASKED.opcodes(op.G_BUILD_VECTOR, op.G_UNMERGE_VALUES).legal()

BIT_TESTS: list[Rule] = []
bits, lane = variables("bits lane")


@combine(op.G_EXTRACT_VECTOR_ELT(op.G_BITCAST(bits), integer(lane)), into=BIT_TESTS)
def read_lane_from_bits(b: Builder, bits: Value, lane: Value) -> Value | None:
    """A mask that was an integer need not become a vector: lane n is bit n."""
    assert lane.integer is not None
    if b.shape.type is not s1 or not bits.type.is_scalar or lane.integer >= bits.type.bits:
        return None
    return b.icmp("ne", b.and_(bits, 1 << lane.integer), 0)


def scalarize_masked_memory(module: Module) -> None:
    context, before = module.context, module.code
    UNMASKED.run(module)
    if module.code is not before:
        key = "bit tests", module.layout
        context.cache(key, lambda: MatchTable(context, tuple(BIT_TESTS))).run(module)
        remove_dead_code(module)
