"""From selected code to a code object: allocate registers, encode, lay out, and describe."""

import struct
from functools import partial
from typing import Any

import msgpack

from mir.errors import Refusal
from mir.ir.layout import round_up
from mir.ir.module import Module
from mir.ir.shapes import Shape
from mir.jit import zeros
from mir.passes.regalloc import Allocation
from mir.passes.regalloc.machine import Usage
from targets.amdgpu.abi import kernarg_layout
from targets.amdgpu.emit import branches
from targets.amdgpu.emit.descriptor import (
    DESCRIPTOR_BYTES,
    ENTRY_OFFSET_AT,
    TARGET,
    Resources,
    descriptor,
    kernel_metadata,
)
from targets.amdgpu.emit.elf import ElfFile, Symbol
from targets.amdgpu.emit.forms import Form
from targets.amdgpu.emit.lowering import Lowering, lower
from targets.amdgpu.emit.pseudos import PSEUDOS, check_pseudo
from targets.amdgpu.emit.registers import (
    FEWEST_PRELOADED,
    Kernel,
    Wave,
    form_of,
    lane_registers,
)
from targets.amdgpu.isa.encodings import S_CODE_END, SGPR_COUNT

LARGEST_SCRATCH = 262136  # bytes a lane
VCC_REGISTERS = 2
CACHE_LINE, PREFETCHED_BYTES = 128, 384  # the hardware fetches instructions past the last one
WORD = struct.Struct("<I")


def allocate(module: Module) -> Allocation:
    """Of a selected module. It also tells the live ranges."""
    return Allocation(module.code, Wave(module, _find_forms(module)))


def emit(module: Module) -> bytes:
    return _link(module, *encode(module))


def encode(
    module: Module, marks_origins: bool = False
) -> tuple[dict[str, tuple[Kernel, Resources]], branches.Listing]:
    forms = _find_forms(module)
    wave = Wave(module, forms)
    allocation = Allocation(module.code, wave)
    lowering = Lowering(module, allocation.code, forms)
    kernels = {}
    for number, kernel in enumerate(wave.kernels.values()):
        scalars, vectors = allocation.usage(number)
        lowering.lanes_of.append(vectors.registers)
        lowering.spills_of.append(round_up(kernel.stack_bytes, WORD.size))
        kernels[kernel.function.name] = kernel, _resources(module, kernel, scalars, vectors)
    lower(lowering, zeros(allocation.code.registers), marks_origins)
    branches.lay_out(lowering.encoder.listing)
    return kernels, lowering.encoder.listing


def _find_forms(module: Module) -> dict[Shape, Form]:
    code, forms = module.code, {}
    for inst in code.first_uses():
        shape = code.shapes[code.shape[inst]]
        try:
            if shape.opcode.name in PSEUDOS:
                check_pseudo(shape)
            else:
                forms[shape] = module.context.cache((form_of, shape), partial(form_of, shape))
        except Refusal as refusal:
            raise module.source.refuse(code.origin[inst], refusal) from None
    return forms


def _resources(module: Module, kernel: Kernel, scalars: Usage, vectors: Usage) -> Resources:
    scratch = round_up(kernel.stack_bytes, WORD.size) + WORD.size * vectors.slots
    if scratch > LARGEST_SCRATCH:
        name = kernel.function.name
        message = f"@{name} needs {scratch} bytes of stack; a work-item has {LARGEST_SCRATCH}"
        raise module.source.error(kernel.function.line, message, "keep large arrays in a buffer")
    sgprs = max(scalars.registers, FEWEST_PRELOADED) + VCC_REGISTERS
    vgprs = max(vectors.registers + lane_registers(scalars.slots), 1)
    return Resources(sgprs, vgprs, scalars.slots, vectors.slots, scratch)


def _link(
    module: Module, kernels: dict[str, tuple[Kernel, Resources]], listing: branches.Listing
) -> bytes:
    elf, metadata = ElfFile(), []
    text = elf.sections[".text"].data
    text += listing.text.tobytes()
    text += WORD.pack(S_CODE_END) * ((-len(text) % CACHE_LINE + PREFETCHED_BYTES) // WORD.size)
    bounds = zip(listing.marks(branches.ENTRY), listing.marks(branches.END), strict=True)
    for (name, (kernel, resources)), (entry, end) in zip(kernels.items(), bounds, strict=True):
        if any(listing.is_far[entry:end]):
            resources = resources._replace(sgprs=SGPR_COUNT + VCC_REGISTERS)
        start, stop = (WORD.size * listing.address[mark] for mark in (entry, end))
        elf.symbols[name] = Symbol(".text", start, stop - start, True)
        kernarg = kernarg_layout(module.layout, kernel.function)
        described = descriptor(kernel, kernarg, resources)
        elf.define(f"{name}.kd", ".rodata", described, DESCRIPTOR_BYTES, True)
        metadata.append(kernel_metadata(kernel, kernarg, resources))
    note = {"amdhsa.kernels": metadata, "amdhsa.target": TARGET, "amdhsa.version": [1, 2]}
    elf.set_metadata(msgpack.packb(note, unicode_errors="surrogateescape"))
    uses: dict[int, Any] = {
        WORD.size * listing.address[mark]: module.context.constants[-listing.target[mark]].data
        for mark in listing.marks(branches.ADDRESS)
    }
    for name in (address.symbol for address in uses.values()):
        if name not in module.globals:
            message = f"this target has no pointers to functions, such as @{name}"
            raise module.source.error(module.functions[name].line, message)
    if module.globals:
        from targets.amdgpu.emit.data import add_globals

        add_globals(module, elf, (address.symbol for address in uses.values()))
    elf.lay_out()
    for name in kernels:
        distance = elf.address(name) - elf.address(f"{name}.kd")
        place = elf.symbols[f"{name}.kd"].offset + ENTRY_OFFSET_AT
        struct.pack_into("<q", elf.sections[".rodata"].data, place, distance)
    for offset, (name, plus) in uses.items():
        # s_getpc_b64 gave this offset's address. Two additions follow, each with its literal.
        distance = elf.address(name) + plus - elf.sections[".text"].address - offset
        WORD.pack_into(text, offset + WORD.size, distance & 0xFFFFFFFF)
        WORD.pack_into(text, offset + 3 * WORD.size, distance >> 32 & 0xFFFFFFFF)
    return bytes(elf)
