"""What generic code takes for granted, and a driver gives only when asked.

That is IEEE's special values, and buffers that other work-items can see. Selected code no longer
shows the need for either, so it is noted in metadata, in the form that LLVM uses for SPIR-V.
"""

from collections.abc import Sequence
from typing import TypeVar

import attrs

from mir.ir import opcodes as op
from mir.ir.module import Function, Global, Module
from mir.ir.shapes import Memory, Shape
from mir.passes.addressing import object_of
from targets.spirv.encoding import lookup
from targets.spirv.select.atomics import ORDERINGS
from targets.spirv.vulkan.legality import float_widths

Symbol = TypeVar("Symbol", Function, Global)

MODES, DECORATIONS = "spirv.ExecutionMode", "spirv.Decorations"
WITHOUT_SPECIAL_VALUES = frozenset(("nnan", "ninf", "nsz"))
HALF = 16  # the one width that drivers are known to round toward zero


def shares_buffers(shape: Shape) -> bool:
    """Whether the instruction makes plain accesses to buffers visible to other work-items."""
    if shape.opcode in (op.G_BARRIER, op.G_FENCE):
        return bool(set(shape.attributes[-1]) - {"local"})
    memory = shape.attributes[-1] if shape.opcode in op.OBJECT_OPCODES else None
    if not isinstance(memory, Memory):
        return False
    is_ordered = ORDERINGS.get(memory.ordering, "Relaxed") != "Relaxed"
    return is_ordered or (
        memory.volatile and not memory.ordering and "buffer" in shape.attributes[0]
    )


def _with(symbol: Symbol, key: str, nodes: Sequence[tuple[int, ...]]) -> Symbol:
    return attrs.evolve(
        symbol, metadata=symbol.metadata | {key: (*symbol.metadata.get(key, ()), *nodes)}
    )


def state_promises(module: Module) -> None:
    shapes = module.code.used_shapes()
    strict = [shape for shape in shapes if not shape.flags >= WITHOUT_SPECIAL_VALUES]
    widths = sorted({bits for shape in strict for bits in float_widths(shape)})
    wanted = [("SignedZeroInfNanPreserve", bits) for bits in widths]
    wanted += [("RoundingModeRTE", HALF)] * (HALF in widths)
    if modes := [(lookup("ExecutionMode", name).number, bits) for name, bits in wanted]:
        for name, kernel in module.functions.items():
            module.functions[name] = _with(kernel, MODES, modes)
    if any(map(shares_buffers, shapes)):
        coherent = lookup("Decoration", "Coherent").number
        for name, variable in module.globals.items():
            object = object_of(variable)
            if object.kind in ("buffer", "texels") and object.is_writable:
                module.globals[name] = _with(variable, DECORATIONS, [(coherent,)])
