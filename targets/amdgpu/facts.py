"""Numbers that depend on the kernel: where its objects are, and how large its groups.

A rule serves all kernels, so it asks for such a number with `fact`. This pass fills them in.
"""

from enum import IntEnum

from mir.errors import Refusal
from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.layout import round_up
from mir.ir.module import Global, Module
from mir.ir.shapes import Shape
from mir.ir.types import Space, Type, s32
from mir.ir.values import Constant, Undefined, Value
from mir.jit import zeros
from mir.rewrite.renames import copy_unless_renamed
from targets.amdgpu import abi
from targets.amdgpu.calls import FACT, intrinsic, name_of

STACK_BYTES = 1 << 18  # of one lane; the hardware has no larger size field
LDS_ALIGNMENT = 16  # of what the host adds after the static objects
WAVE_SLOT_BYTES = 8


class Fact(IntEnum):
    FIXED_SIZE_X, FIXED_SIZE_Y, FIXED_SIZE_Z = 0, 1, 2  # 0 where the launch chooses
    HIDDEN_OFFSET = 3
    WAVE_SLOTS = 4  # LDS in which each wave of a group can leave a value for the others
    LDS_BYTES, STACK_BYTES, READS_HIDDEN = 5, 6, 7


def fact(b: Builder, which: int) -> Value:
    return intrinsic(b, FACT, s32, int(which))


class _Area:
    """Objects one after another, in LDS or on the stack."""

    def __init__(self, name: str, limit: int, avoids_zero: bool) -> None:
        self.name, self.limit, self.avoids_zero, self.end = name, limit, avoids_zero, 0
        self.places: dict[object, int] = {}

    def place(self, key: object, size: int, align: int) -> int:
        if key not in self.places:
            self.places[key] = round_up(max(self.end, self.avoids_zero), align)
            self.end = self.places[key] + size
            if self.end > self.limit:
                message = f"the kernel needs {self.end} bytes of {self.name} here"
                raise Refusal(message, f"gfx1100 has {self.limit}")
        return self.places[key]


class _Kernel:
    def __init__(self, module: Module, start: int, sees_null: bool) -> None:
        self.module, self.code = module, module.code
        self.function = module.functions[self.code.function_name(start)]
        self.lds = _Area("local memory", abi.LDS_BYTES, sees_null)
        self.stack = _Area("private memory", STACK_BYTES, sees_null)
        arguments = abi.kernarg_layout(module.layout, self.function)
        self.hidden_offset, self.reads_hidden = arguments.hidden_offset, False
        if sees_null and any(each.kind == "dynamic_shared_pointer" for each in arguments.arguments):
            self.lds.place(None, 0, LDS_ALIGNMENT)

    def is_late(self, inst: int) -> bool:
        """Whether its answer depends on all the others."""
        shape = self.code.shapes[self.code.shape[inst]]
        if shape.opcode is op.G_GLOBAL_VALUE:
            return not self.module.layout.size_of(self.variable(inst).type)
        return shape.opcode is op.G_INTRINSIC and self.question(inst) >= Fact.LDS_BYTES

    def variable(self, inst: int) -> Global:
        return self.module.globals[self.code.function_name(inst)]

    def question(self, inst: int) -> int:
        return self.code.constants.small[-self.code.operand(inst, 0)]

    def answer(self, inst: int, shape: Shape) -> int:
        if shape.opcode is op.G_FRAME_INDEX:
            return self.stack.place(inst, *shape.attributes)
        if shape.opcode is op.G_GLOBAL_VALUE:
            return self.place_global(self.variable(inst))
        match which := self.question(inst):
            case Fact.HIDDEN_OFFSET:
                self.reads_hidden = True
                return self.hidden_offset
            case Fact.WAVE_SLOTS:
                waves = abi.MAX_GROUP_SIZE // abi.WAVE_SIZE
                return self.lds.place(Fact.WAVE_SLOTS, waves * WAVE_SLOT_BYTES, WAVE_SLOT_BYTES)
            case Fact.LDS_BYTES:
                return round_up(self.lds.end, LDS_ALIGNMENT)
            case Fact.STACK_BYTES:
                return round_up(self.stack.end, 4)
            case Fact.READS_HIDDEN:
                return int(self.reads_hidden)
        return (*(self.function.local_size or (0, 0, 0)), 1, 1)[which]

    def place_global(self, variable: Global) -> int:
        layout, name = self.module.layout, variable.name
        if variable.pointer.space is Space.PRIVATE:
            raise Refusal(f"the global @{name} is in private memory", "make it a local variable")
        if not isinstance(variable.initializer, Undefined | None):
            raise Refusal(f"local memory cannot be initialized, but @{name} is", "store to it")
        size = layout.size_of(variable.type)
        align = variable.align or layout.align_of(variable.type)
        return self.lds.place(name, size, align if size else max(align, LDS_ALIGNMENT))


def _asks(shape: Shape) -> bool:
    if shape.opcode is op.G_GLOBAL_VALUE:
        return abi.is_offset(shape.type)
    return shape.opcode in (op.FUNCTION, op.G_FRAME_INDEX) or name_of(shape) == FACT


def _has_null_at_zero(type: Type) -> bool:
    return type.is_pointer and abi.is_offset(type) and not abi.null_address(type)


def fill_in_facts(module: Module) -> None:
    """No object gets the address 0 where the code could mistake that for null."""
    code, kernels = module.code, []
    sees_null = any(
        shape.opcode is op.G_PTRTOINT and _has_null_at_zero(shape.operands[0])
        for shape in code.used_shapes()
    )
    for inst in code.instructions_where(_asks):
        if code.shapes[code.shape[inst]].opcode is op.FUNCTION:
            kernels.append((_Kernel(module, inst, sees_null), list[int]()))
        else:
            kernels[-1][1].append(inst)
    renames = zeros(code.registers)
    for kernel, questions in kernels:
        for inst in sorted(questions, key=kernel.is_late):
            shape = code.shapes[code.shape[inst]]
            try:
                answer = Constant(shape.type, kernel.answer(inst, shape))
            except Refusal as refusal:
                raise module.source.refuse(code.origin[inst], refusal) from None
            renames[code.result(inst)] = code.constants.operand(answer)
    module.code = code.successor()
    copy_unless_renamed(code, renames, module.code)
