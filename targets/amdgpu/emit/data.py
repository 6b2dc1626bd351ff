"""Puts the globals of global and constant memory into the file."""

from collections.abc import Iterable

from mir.analysis.references import addresses, reachable
from mir.errors import Refusal
from mir.ir.image import Image
from mir.ir.module import Global, Module, is_internal
from mir.ir.types import Space
from mir.ir.values import Undefined
from targets.amdgpu.emit.elf import ElfFile

LARGEST_INITIALIZER = 1 << 28


def add_globals(module: Module, elf: ElfFile, used: Iterable[str]) -> None:
    """Those that the code or the host can name, and those that they point to."""
    variables = module.globals
    exported = [
        name
        for name, variable in variables.items()
        if variable.initializer is not None and not is_internal(variable)
        if variable.pointer.space not in (Space.LOCAL, Space.PRIVATE)
        and not name.startswith("llvm.")
    ]
    edges = {name: list(addresses(variable.initializer)) for name, variable in variables.items()}
    needed = set(reachable(edges, [*used, *exported]))
    for name, variable in variables.items():
        if name in needed:
            try:
                _add_global(module, elf, variable)
            except Refusal as refusal:
                raise module.source.refuse(variable.line, refusal) from None


def _add_global(module: Module, elf: ElfFile, variable: Global) -> None:
    name, data, layout = variable.name, variable.initializer, module.layout
    if data is None:
        raise Refusal(f"@{name} has no definition, and a code object is already linked")
    if name in elf.symbols:
        raise Refusal(f"@{name} has the name of a kernel's descriptor", "rename it")
    size, align = layout.size_of(variable.type), variable.align or layout.align_of(variable.type)
    align, is_exported = max(align, 4), not is_internal(variable)  # scalar loads take whole words
    if not data or isinstance(data, Undefined):
        elf.define(name, ".bss", size, align, is_exported)
        return
    if size > LARGEST_INITIALIZER:
        raise Refusal(f"an initializer has at most {LARGEST_INITIALIZER} bytes")
    image = Image(layout, size)
    image.write(0, variable.type, data)
    section = ".rodata" if variable.is_constant and not image.addresses else ".data"
    start = elf.define(name, section, bytes(image.data), align, is_exported)
    for offset, type, address in image.addresses:
        target = module.globals.get(address.symbol)
        if type.bits != 64 or target is None or target.pointer.space is Space.LOCAL:
            message = f"the address of @{address.symbol} cannot be part of an initializer here"
            raise Refusal(message, "only 64-bit addresses of global or constant memory can")
        elf.pointers.append((start + offset, *address))
