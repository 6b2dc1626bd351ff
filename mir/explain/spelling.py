"""Spells traced instructions. A register has one name throughout, and constants stand in place."""

import itertools

from mir.explain.trace import Rewrite, Row
from mir.ir import opcodes as op
from mir.ir.module import Module
from mir.ir.shapes import Instruction
from mir.ir.types import FLOAT, INT, LABEL, SYMBOL, Type
from mir.ir.values import Address, Constant, Register, Value, bits_to_float, splat
from mir.text.llvm.printer import spell_constant, spell_name
from mir.text.printer import FunctionPrinter

LONGEST_CONSTANT = 120


class Speller(FunctionPrinter):
    def __init__(self, module: Module) -> None:
        self.context, self.given_name = module.context, module.register_name
        self.by_number: dict[int, str] = {}
        self.spelled: dict[tuple[int, tuple[int, ...]], str] = {}
        self.fresh = (f"%t{n}" for n in itertools.count(1) if not self._is_taken(module, n))

    def _is_taken(self, module: Module, number: int) -> bool:
        return b"%t" in module.source.data and b"%%t%d" % number in module.source.data

    def register(self, number: int) -> str:
        if number not in self.by_number:
            given = self.given_name(number)
            self.by_number[number] = f"%{spell_name(given[1:])}" if given else next(self.fresh)
        return self.by_number[number]

    def name(self, value: Value) -> str:
        assert isinstance(value, Register)
        return self.register(value.number)

    def operand(self, value: Value, is_float: bool = False) -> str:
        if isinstance(value, Register):
            return self.name(value)
        type, data = value
        if type is SYMBOL or isinstance(data, Address):
            return f"@{spell_name(value.symbol)}"
        if value.integer is not None and type.is_vector:
            return f"splat({self.operand(splat(type.element, value.integer), is_float)})"
        is_float = (is_float or type.bank == FLOAT) and type.element.bits in (16, 32, 64)
        if is_float and isinstance(data, int):
            number = f"{bits_to_float(data, type.bits):.{17 if type.bits == 64 else 9}g}"
            return f"{number}.0" if number.lstrip("-").isdigit() else number
        if not type.bits:
            return spell_constant(type, data, {}).rpartition(" ")[2]
        plain = type.with_bits(type.element.bits).on(FLOAT if is_float else INT)
        text = spell_constant(plain, data, {})
        text = text.partition("> " if type.is_vector else " ")[2]
        return text if len(text) < LONGEST_CONSTANT else f"{text[:LONGEST_CONSTANT]}..."

    def items(self, inst: Instruction) -> list[str]:
        if inst.opcode is op.G_FRAME_INDEX:
            return ["size {}, align {}".format(*inst.shape.attributes)]
        return super().items(inst)

    def view(self, value: int, type: Type | None = None) -> Value:
        if value > 0:
            return Register(type or LABEL, value)
        constant = self.context.constants[-value]
        return Constant(type, constant.data) if type and type.bank else constant

    def value(self, value: int) -> str:
        return self.operand(self.view(value))

    def row(self, row: Row) -> str:
        if row[1:] not in self.spelled:
            self.spelled[row.shape, row.values] = self._row(row)
        return self.spelled[row.shape, row.values]

    def _row(self, row: Row) -> str:
        shapes, types = self.context.shapes, self.context.types
        shape = shapes[row.shape]
        values = [
            self.view(value, types[shapes.type_at(row.shape, index)])
            for index, value in enumerate(row.values)
        ]
        results = [each for each in values[: len(shape.results)] if isinstance(each, Register)]
        if shape.opcode is op.BLOCK:
            return f"{self.name(results[0])[1:]}:"
        if shape.opcode is op.FUNCTION:
            parameters = ", ".join(map(self.definition, results))
            return f"function {self.operand(values[-1])}({parameters})"
        return self.spell(Instruction(shape, results, values[len(results) :]))

    def aliases(self, rewrite: Rewrite) -> list[tuple[str, str]]:
        return [(self.value(old), self.value(new)) for old, new in rewrite.aliases]
