"""DXIL's banks: int, float and bool."""

from mir.analysis.banks import FREE, TIED, Need
from mir.ir import opcodes as op
from mir.ir.module import Module
from mir.ir.shapes import Shape
from mir.ir.types import BOOL, FLOAT, INT, Bank, Type
from mir.passes.regbankselect import BankSelector

OVERLOADED = ("buffer", "structured", "uniform", "parameters")  # their words can move as floats


class DxilBanks(BankSelector):
    def place(self, type: Type, bank: Bank) -> Type:
        return type.on(BOOL if type.bits == 1 else bank or INT)

    def need(self, shape: Shape, letter: str, type: Type) -> Need:
        opcode = shape.opcode
        if opcode in (op.G_TEXEL_LOAD, op.G_TEXEL_STORE) and letter == "t":
            return FLOAT if "float" in shape.attributes[0] else INT
        if opcode in (op.G_OBJECT_LOAD, op.G_OBJECT_STORE) and letter == "i":
            is_overloaded = shape.attributes[0][0] in OVERLOADED and not shape.memory.ordering
            return TIED if is_overloaded else INT
        if opcode in (op.G_MERGE_VALUES, op.G_UNMERGE_VALUES):
            return FREE if type.bits == 64 else INT
        return super().need(shape, letter, type)


def bank_selector(module: Module) -> DxilBanks:
    return module.context.cache(DxilBanks, lambda: DxilBanks(module.context))
