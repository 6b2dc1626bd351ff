"""Logical addressing: every pointer becomes an object and an offset, and every parameter a binding.

`docs/addressing.md` is the contract for the targets that select from the result.
"""

import attrs

from mir.analysis.references import references
from mir.ir import opcodes as op
from mir.ir.module import Module
from mir.ir.shapes import Shape
from mir.passes.addressing.inventory import Inventory
from mir.passes.addressing.narrow import narrow
from mir.passes.addressing.objects import (
    ARGUMENTS,
    Argument,
    Object,
    arguments_of,
    describe,
    object_of,
)
from mir.passes.addressing.origins import Origins, find_origins
from mir.passes.addressing.resources import Resources
from mir.passes.addressing.sweep import Sweep, rewrite_pointers
from mir.passes.dce import remove_dead_code
from mir.passes.entry import remove_unused_symbols

__all__ = [
    "Argument",
    "Object",
    "address_records",
    "address_words",
    "arguments_of",
    "describe",
    "object_of",
]


def address_words(module: Module) -> None:
    """For Vulkan: each access moves one word of a flat buffer."""
    _address(module, keeps_records=False)


def address_records(module: Module) -> None:
    """For DXIL: an access moves up to four words, and structured buffers keep their records."""
    _address(module, keeps_records=True)


def _address(module: Module, keeps_records: bool) -> None:
    if any(ARGUMENTS in function.metadata for function in module.functions.values()):
        return
    _keep_kernels(module)
    if any(
        _is_compound(module.code.shapes[module.code.shape[inst]])
        for inst in module.code.first_uses()
    ):
        from mir.passes.addressing.simplify import PLAIN_ACCESSES

        PLAIN_ACCESSES.run(module)
    inventory = Inventory(module)
    origins = Origins(inventory, Resources(inventory, keeps_records))
    find_origins(origins, module.code.function_starts())
    _copy_written_structs(origins)
    sweep = Sweep(origins, keeps_records)
    rewrite_pointers(sweep)
    sweep.stamper.finish_into(module)
    narrow(module)
    remove_dead_code(module)
    edges = references(module)
    used = dict.fromkeys(name for kernel in module.functions for name in edges.get(kernel, ()))
    entries = {entry.symbol: entry for entry in inventory.entries.values()}
    module.globals = {name: inventory.as_global(entries[name]) for name in used}


def _is_compound(shape: Shape) -> bool:
    has_pointer_lanes = any(type.is_vector and type.element.is_pointer for type in shape.types)
    has_pointer_lanes |= "VECTOR" in shape.opcode.name and shape.type.is_pointer  # just one
    return has_pointer_lanes or shape.opcode.name.startswith(("G_MEM", "G_MASKED_"))


def _keep_kernels(module: Module) -> None:
    """These targets have no linkage, so other functions go."""
    if not any(each.is_kernel and each.is_defined for each in module.functions.values()):
        raise module.source.error(1, "the module has no kernel", "name a function with --entry")
    for name, function in module.functions.items():
        if function.results and function.is_kernel:
            message = f"the kernel @{name} returns a value, which this target cannot pass on"
            raise module.source.error(function.line, message, "store it in a buffer")
        if not function.is_kernel:
            module.functions[name] = attrs.evolve(function, linkage="internal")
    if not all(function.is_kernel for function in module.functions.values()):
        remove_unused_symbols(module)
    code = module.code
    for inst in code.first_uses():
        if code.shapes[code.shape[inst]].opcode is op.CALL:
            message = f"this target cannot call @{code.function_name(inst)}"
            raise module.error(inst, message, "define it in this module, and inline it")


def _copy_written_structs(origins: Origins) -> None:
    """The parameter block is read-only, but each work-item may change its own `byval` structs."""
    for facts, is_written in enumerate(origins.is_written):
        for entry in origins.entries(facts) if is_written else ():
            if entry.object.kind == "parameters" and not entry.source:
                origins.inventory.add(entry.symbol, entry.object, entry.size)  # the copy's source
                entry.symbol, entry.object = f"{entry.symbol}.copy", Object("private")
