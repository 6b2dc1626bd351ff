"""Describes the registers of a wave to the allocator, and what the kernels start with."""

import math
from typing import NamedTuple

from mir.errors import Refusal
from mir.ir.code import Code
from mir.ir.module import Function, Module
from mir.ir.opcode import CONVERGENT, IS_FUNCTION, TERMINATOR
from mir.ir.shapes import Shape
from mir.ir.types import Bank, Type
from mir.jit import Column, column, hot_loop, zeros
from mir.passes.regalloc import machine as allocator
from mir.passes.regalloc.machine import Demands, Machine, RegisterClass, Usage, location
from targets.amdgpu.abi import MAX_GROUP_SIZE, WAVE_SIZE
from targets.amdgpu.emit.branches import FAR_REGISTER
from targets.amdgpu.emit.forms import Form, make_form
from targets.amdgpu.emit.pseudos import PSEUDOS
from targets.amdgpu.isa.encodings import VCC, VGPR_COUNT
from targets.amdgpu.opcodes import MASK, SCC, SGPR, VGPR

SCALARS, VECTORS = 1, 2
FILES: dict[Bank, int] = {SGPR: SCALARS, MASK: SCALARS, VGPR: VECTORS}

# What the hardware can load for a wave, in its order. The first take two registers each.
USER_REGISTERS = ("dispatch_ptr", "queue_ptr", "kernarg_segment_ptr", "dispatch_id")
SYSTEM_REGISTERS = ("workgroup_id_x", "workgroup_id_y", "workgroup_id_z")
WORKITEM_IDS = "workitem_ids"
PRELOADED = {  # each one's file and size
    **dict.fromkeys(USER_REGISTERS, (SCALARS, 2)),
    **dict.fromkeys(SYSTEM_REGISTERS, (SCALARS, 1)),
    WORKITEM_IDS: (VECTORS, 1),
}
FEWEST_PRELOADED = 16  # gfx1100 loads the system registers wrongly after fewer

SIMDS, VGPRS_A_SIMD, VGPR_GRANULE = 4, 1536, 24  # of a work-group processor
FEWEST_VGPRS = 16  # that spilled scalars must leave


class Kernel(NamedTuple):
    function: Function
    preloaded: dict[str, int]  # each one's virtual register
    lds_bytes: int = 0
    stack_bytes: int = 0
    reads_hidden_arguments: int = 0

    @property
    def system_registers(self) -> list[str]:
        return [name for name in SYSTEM_REGISTERS if name in self.preloaded]

    @property
    def user_register_count(self) -> int:
        return FEWEST_PRELOADED - len(self.system_registers)

    @property
    def largest_group(self) -> int:
        return math.prod(self.function.local_size or (MAX_GROUP_SIZE,))

    def locations(self) -> dict[str, int]:
        user = [name for name in USER_REGISTERS if name in self.preloaded]
        numbers = {name: 2 * index for index, name in enumerate(user)}
        numbers |= {
            name: n for n, name in enumerate(self.system_registers, self.user_register_count)
        }
        scalars = {name: location(SCALARS, number) for name, number in numbers.items()}
        return {**scalars, WORKITEM_IDS: location(VECTORS, 0)}


def form_of(shape: Shape) -> Form:
    """Of a machine instruction."""
    if shape.opcode.traits & TERMINATOR:
        raise Refusal(f"{shape.opcode} cannot end a block of selected code")
    flags_out = sum(type.bank == SCC for type in shape.results)
    flags_in = sum(type.bank == SCC for type in shape.operands)
    words = list(shape.attributes[0])
    if words.count(None) != len(shape.operands):
        raise Refusal(f"{shape.opcode} has the wrong operands")
    for _ in range(flags_in):
        del words[len(words) - 1 - words[::-1].index(None)]
    results = len(shape.results) - flags_out
    form = make_form(shape.opcode.name, results, tuple(words), flags_in, flags_out)
    for type, field in zip(shape.results[:results], form.fields, strict=False):
        if type.bank not in FILES or _size(type) != field.registers:
            raise Refusal(f"{shape.opcode} gives {field.registers} registers, not {type}")
    return form


def _size(type: Type) -> int:
    return -(-type.bits // 32)


def lane_registers(slots: int) -> int:
    """How many vector registers keep so many spilled scalars, one a lane."""
    return -(-slots // WAVE_SIZE)


class Wave(Machine):
    files = 2
    lane_files = (VECTORS,)

    def __init__(self, module: Module, forms: dict[Shape, Form]) -> None:
        self.module, self.forms, self.kernels = module, forms, _find_kernels(module)

    def register_class(self, type: Type) -> RegisterClass | None:
        size = _size(type)
        if type.bank not in FILES:
            return RegisterClass(0, size)
        if type.bank == VGPR:
            return RegisterClass(VECTORS, size)
        # The one-word encodings can only have their masks in vcc.
        favourite = location(SCALARS, VCC) if type.bank == MASK else 0
        return RegisterClass(SCALARS, size, size if size <= 2 else 4, favourite)

    def budget(self, function: str, file: int, earlier: list[Usage]) -> int:
        squeezed = self.module.options.max_registers or VGPR_COUNT
        if file == SCALARS:
            return min(FAR_REGISTER, squeezed)
        # All the waves of a work-group must fit on one processor.
        kernel = self.kernels[function]
        waves = -(-kernel.largest_group // (SIMDS * WAVE_SIZE))
        available = min(VGPRS_A_SIMD // waves // VGPR_GRANULE * VGPR_GRANULE, VGPR_COUNT)
        available -= lane_registers(earlier[0].slots)
        if available < FEWEST_VGPRS:
            message = f"@{function} has more scalar values at once than the registers can hold"
            raise self.module.source.error(kernel.function.line, message, "split the kernel")
        return min(available, squeezed)

    def demands(self, shape: Shape) -> Demands:
        name = shape.opcode.name
        if name == "EXTRACT":
            return Demands(allocator.COPIES, int(shape.attributes[0][-1]))
        if shape not in self.forms:
            return Demands(PSEUDOS[name].demands)
        form = self.forms[shape]
        flags = allocator.TIED * (form.tied is not None) | allocator.UPDATES * form.updates
        # The hardware writes the low half of these before it has read all their sources.
        flags |= allocator.EARLY_CLOBBER * (name in ("v_mad_u64_u32", "v_mad_i64_i32"))
        is_convergent = shape.opcode.traits & CONVERGENT and name != "v_readfirstlane_b32"
        flags |= allocator.CROSSES_LANES * bool(is_convergent)
        clobbers = location(SCALARS, VCC) if name.startswith("v_div_fmas") else 0
        return Demands(flags, form.tied or 0, clobbers)

    def pins(self) -> dict[int, int]:
        return {
            kernel.preloaded[name]: place
            for kernel in self.kernels.values()
            for name, place in kernel.locations().items()
            if name in kernel.preloaded
        }


def _find_kernels(module: Module) -> dict[str, Kernel]:
    code = module.code
    wanted, found = zeros(len(code.shapes)), column()
    for shape in code.used_shapes():
        wanted[code.shapes.id(shape)] = shape.opcode.name in ("FUNCTION", "PRELOADED", "KERNEL")
    _find_shapes(code, wanted, found)
    kernels: dict[str, Kernel] = {}
    for inst in found:
        shape = code.shapes[code.shape[inst]]
        if code.has(inst, IS_FUNCTION):
            name = code.function_name(inst)
            kernels[name] = Kernel(module.functions[name], {})
        elif shape.opcode.name == "KERNEL":
            kernels[name] = Kernel(*kernels[name][:2], *map(int, shape.attributes[0]))
        else:
            word, preloaded = shape.attributes[0][0], kernels[name].preloaded
            if (
                PRELOADED.get(word) != (FILES[shape.type.bank], _size(shape.type))
                or word in preloaded
            ):
                raise module.error(inst, f"a wave does not start with this {word}")
            preloaded[word] = code.result(inst)
    return kernels


@hot_loop
def _find_shapes(code: Code, wanted: Column, found: Column) -> None:
    for inst in range(code.length()):
        if wanted[code.shape[inst]]:
            found.append(inst)
