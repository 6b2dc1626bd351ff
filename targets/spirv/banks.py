"""SPIR-V's banks: int, float and bool, and for a pointer the type that it points to."""

from collections.abc import Sequence

from mir.analysis.banks import ACCESSED, FREE, TIED, Need
from mir.ir import opcodes as op
from mir.ir import types
from mir.ir.context import Context
from mir.ir.module import Module, Parameter, is_internal
from mir.ir.shapes import Shape
from mir.ir.types import BOOL, FLOAT, INT, Bank, Type, i8
from mir.passes.regbankselect import BankSelector
from targets.spirv.storage import storage_type, variable_type

SAME_POINTEE = (
    op.COPY,
    op.G_FREEZE,
    op.G_PHI,
    op.G_SELECT,
    op.G_PTR_ADD,
    op.G_PTR_INDEX,
    op.G_ADDRSPACE_CAST,
)


def place(type: Type, bank: Bank = None) -> Type:
    """With no better idea, a scalar is an integer and a pointer points to bytes."""
    if type.is_pointer:
        return type.on(bank if isinstance(bank, Type) else i8)
    return type.on(BOOL if type.element.bits == 1 else FLOAT if bank == FLOAT else INT)


class SpirvBanks(BankSelector):
    def __init__(self, context: Context, pointer_bits: int) -> None:
        super().__init__(context)
        self.pointer_bits = pointer_bits

    def place(self, type: Type, bank: Bank) -> Type:
        return place(type, bank)

    def needs_for(self, shape: Shape) -> list[Need]:
        needs = super().needs_for(shape)
        if shape.opcode in (op.G_LOAD, op.G_STORE) or shape.opcode.name.startswith("G_ATOMIC"):
            value = (
                i8 if shape.types[0].is_pointer else needs[0]
            )  # in memory, pointers are to bytes
            needs = [
                value if type is shape.types[0] else need
                for type, need in zip(shape.types, needs, strict=True)
            ]
            needs[1 if shape.opcode is op.G_STORE else len(shape.results)] = ACCESSED
        return needs

    def need(self, shape: Shape, letter: str, type: Type) -> Need:
        if type.is_pointer:
            return TIED if shape.opcode in SAME_POINTEE else FREE
        return super().need(shape, letter, type)

    def pointee(self, shape: Shape, value: Bank) -> Bank:
        type = shape.types[0]
        return type.plain if type.is_pointer else place(type, value)

    def accessed(self, shape: Shape, pointer: Bank) -> Bank:
        type = shape.types[0]
        if type.is_pointer:
            return i8
        return FLOAT if pointer is type.on(FLOAT) else INT

    def declared(self, module: Module, name: str) -> Sequence[Bank]:
        if name in module.globals:
            return [variable_type(module.globals[name], module.layout, self.pointer_bits)]
        function = module.functions[name]
        # Another module cannot know what this one inferred.
        is_linked = not (function.is_defined and (function.is_kernel or is_internal(function)))
        results = [i8 if type.is_pointer else type.bank for type in function.results]
        return results + [self.parameter(module, each, is_linked) for each in function.parameters]

    def parameter(self, module: Module, parameter: Parameter, is_linked: bool) -> Bank:
        if parameter.byval:
            stored = storage_type(parameter.byval, module.layout, self.pointer_bits)
            return stored if stored is parameter.byval else types.struct(stored)
        return i8 if parameter.type.is_pointer and is_linked else parameter.type.bank


def bank_selector(module: Module, pointer_bits: int) -> SpirvBanks:
    context = module.context
    return context.cache((SpirvBanks, pointer_bits), lambda: SpirvBanks(context, pointer_bits))
