"""Hides a constant zero from the driver, where it is an operand of exact float arithmetic.

Lavapipe (Mesa 22) takes `x * 0` and `x / 0` for 0 and `x + 0` for `x`, whatever the shader asks
for. So the zero is chosen at run time, by a test that never holds.
"""

from mir.ir import opcodes as op
from mir.ir.code import Code
from mir.ir.module import Module
from mir.ir.shapes import Shape
from mir.ir.types import s1
from mir.ir.values import float_to_bits, splat
from mir.jit import Column, Table, cold, column, hot_loop, truncate, zeros
from targets.spirv.vulkan.never import Never
from targets.spirv.vulkan.promises import WITHOUT_SPECIAL_VALUES

ARITHMETIC = (op.G_FADD, op.G_FSUB, op.G_FMUL, op.G_FDIV, op.G_FMA)
# These pass lanes on, so the driver sees a zero through them. Each ends in so many indices.
CARRIERS = {
    **dict.fromkeys((op.COPY, op.G_FREEZE, op.G_FNEG, op.G_UNMERGE_VALUES), 0),
    **dict.fromkeys((op.G_BUILD_VECTOR, op.G_CONCAT_VECTORS, op.G_SHUFFLE_VECTOR), 0),
    **dict.fromkeys((op.G_INSERT_VECTOR_ELT, op.G_EXTRACT_VECTOR_ELT), 1),
}
NOT_ZERO, ZERO = 1, 2


class _Hider(Table):
    code: Code
    select: Column  # by the shape of exact arithmetic: that of a select of its type
    other: Column  # likewise: what the select never gives
    carried: Column  # by the shape of a carrier: how many operands it passes on
    verdicts: Column  # by constant
    carries_zero: Column  # by register
    operands: Column
    never: Never

    def __init__(self, code: Code) -> None:
        self.code, shapes, constant = code, code.shapes, code.constants.operand
        self.select, self.other = zeros(len(shapes)), zeros(len(shapes))
        self.verdicts, self.operands = zeros(len(code.constants)), column()
        self.carried, self.carries_zero = zeros(len(shapes)), zeros(code.registers)
        for shape in code.used_shapes():
            if shape.opcode in CARRIERS:
                self.carried[shapes.id(shape)] = len(shape.operands) - CARRIERS[shape.opcode]
            if shape.opcode in ARITHMETIC and not shape.flags >= WITHOUT_SPECIAL_VALUES:
                number, type = shapes.id(shape), shape.type
                self.select[number] = shapes.id(Shape(op.G_SELECT, (type,), (s1, type, type)))
                self.other[number] = constant(splat(type, float_to_bits(3.0, type.element.bits)))
        self.never = Never(code, axis=1)  # loops use the first

    @cold
    def judge(self, number: int) -> None:
        constant = self.code.constants[number]
        either_zero = {0, 1 << constant.type.element.bits - 1}
        self.verdicts[number] = NOT_ZERO if either_zero.isdisjoint(constant.lanes) else ZERO

    def has_zero(self, value: int) -> bool:
        if value > 0:
            return self.carries_zero[value] != 0
        if not self.verdicts[-value]:
            self.judge(-value)
        return self.verdicts[-value] == ZERO

    def is_exposed(self, inst: int, value: int) -> bool:
        return self.select[self.code.shape[inst]] != 0 and self.has_zero(value)

    def follow(self, inst: int) -> None:
        code = self.code
        for index in range(self.carried[code.shape[inst]]):
            if self.has_zero(code.operand(inst, index)):
                for at in code.result_span(inst):
                    self.carries_zero[code.values[at]] = 1
                return

    def hidden(self, inst: int, zero: int, out: Code) -> int:
        shape, origin = self.code.shape[inst], self.code.origin[inst]
        never = self.never.write(0, origin, out)
        result = out.new_registers(1)
        out.add(result)
        out.add(never)
        out.add(self.other[shape])
        out.add(zero)
        out.finish(self.select[shape], origin)
        return result


def hide_zeros(module: Module) -> None:
    hider = _Hider(module.code)
    if any(hider.select) and _has_exposed_zero(hider):
        module.code = hider.code.successor()
        _hide_all(hider, module.code)


@hot_loop
def _has_exposed_zero(hider: _Hider) -> bool:
    """Also finds the registers that carry one."""
    found = False
    for inst in range(hider.code.length()):
        hider.follow(inst)
        for at in hider.code.operand_span(inst):
            found = found or hider.is_exposed(inst, hider.code.values[at])
    return found


@hot_loop
def _hide_all(hider: _Hider, out: Code) -> None:
    code, operands = hider.code, hider.operands
    for inst in range(code.length()):
        for at in code.span(inst):
            value = code.values[at]
            is_exposed = hider.is_exposed(inst, value)
            operands.append(hider.hidden(inst, value, out) if is_exposed else value)
        for value in operands:
            out.add(value)
        out.finish(code.shape[inst], code.origin[inst])
        truncate(operands, 0)
