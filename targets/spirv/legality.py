"""What is legal in SPIR-V, and what happens to the rest."""

import functools

from mir.ir.shapes import Shape
from mir.passes.legalize import Legality
from targets.spirv.select import selector
from targets.spirv.storage import SUPPORT


def no_booleans(shape: Shape) -> bool:
    return all(type.element.bits != 1 for type in shape.types)


@functools.cache
def legality(pointer_bits: int) -> Legality:
    rules = Legality(SUPPORT)
    rules.opcodes(*selector.rules).legal()
    return rules
