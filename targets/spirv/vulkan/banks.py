"""A shader's banks: int, float and bool. It has no pointers."""

from mir.analysis.banks import Need
from mir.ir import opcodes as op
from mir.ir.module import Module
from mir.ir.shapes import Shape
from mir.ir.types import FLOAT, INT, Bank, Type
from mir.passes.regbankselect import BankSelector
from targets.spirv.banks import place


class ShaderBanks(BankSelector):
    def place(self, type: Type, bank: Bank) -> Type:
        return place(type, bank)

    def need(self, shape: Shape, letter: str, type: Type) -> Need:
        if shape.opcode in (op.G_TEXEL_LOAD, op.G_TEXEL_STORE) and letter == "t":
            return FLOAT if "float" in shape.attributes[0] else INT
        return super().need(shape, letter, type)


def bank_selector(module: Module) -> ShaderBanks:
    return module.context.cache(ShaderBanks, lambda: ShaderBanks(module.context))
