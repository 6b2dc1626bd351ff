"""Scalarizes masked memory by itself. In a compilation, the legalizer uses the same rules."""

from mir.ir.module import Module
from mir.passes.legalize import Legality
from mir.passes.legalize.parts import EveryType

# A target that has everything but masked memory.
UNMASKED = Legality(EveryType(), otherwise=lambda shape: "MASKED" not in shape.opcode.name)


def scalarize_masked_memory(module: Module) -> None:
    UNMASKED.run(module)
