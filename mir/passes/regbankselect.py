"""Puts every register on a bank, and copies between banks where an instruction needs another."""

from mir.analysis.banks import ACCESSED, DECLARED, FREE, TIED, BankModel, Banks
from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.code import Code, find_instructions
from mir.ir.context import Context
from mir.ir.module import Module
from mir.ir.opcode import IS_CALL, IS_FUNCTION, IS_RETURN
from mir.ir.shapes import Shape
from mir.ir.types import INT, Bank, Type
from mir.ir.values import Register, Value
from mir.jit import Table, cold, column, hot_loop
from mir.rewrite.templates import Stamper, Templates
from mir.tables import Memo

IS_CONSTANT = -1  # in place of a bank: a constant is on whichever is wanted


class BankSelector(BankModel):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.templates = Templates(context)
        self.known = Memo()  # by shape, and each value's bank and declared bank

    def place(self, type: Type, bank: Bank) -> Type:
        """The type on a bank. None leaves the choice to the target."""
        return type.on(bank or INT)

    def run(self, module: Module) -> None:
        banks = Banks(module, self)
        sweep = _Sweep(self, module, banks)
        _assign_all(sweep)
        sweep.stamper.finish_into(module)

    def check(self, module: Module) -> None:
        """Banks that were written by hand must need no further copy."""
        code, signatures = module.code, {}
        for inst in code.function_starts()[:-1]:
            signatures[code.function_name(inst)] = code.shapes[code.shape[inst]].results
        linked, function = column(), ""
        find_instructions(code, IS_FUNCTION | IS_CALL | IS_RETURN, linked)
        for inst in sorted({*linked, *code.first_uses()}):
            shape = code.shapes[code.shape[inst]]
            banks = [type.bank for type in shape.types]
            declared = list(banks)
            if shape.opcode is op.FUNCTION:
                function = code.function_name(inst)
            elif shape.opcode is op.G_GLOBAL_VALUE:
                declared[:1] = self.declared(module, code.function_name(inst))
            elif shape.opcode is op.CALL:
                callee, count = code.function_name(inst), len(shape.results)
                listed = self.declared(module, callee)
                own = [type.bank for type in signatures.get(callee, ())] or listed[count:]
                declared[: len(listed) + 1] = [*listed[:count], None, *own]
            elif shape.opcode is op.RET:
                declared = list(self.declared(module, function))[: len(banks)]
            wanted = self.wanted(shape, banks, declared)
            if shape.opcode is not op.COPY and tuple(wanted) != shape.types:
                needed = ", ".join(str(type.bank) for type in wanted if type.bank)
                raise module.error(inst, f"{shape.opcode} needs the banks {needed}")

    def wanted(self, shape: Shape, banks: list[Bank], declared: list[Bank]) -> list[Type]:
        """The instruction's types, on the banks that it needs."""
        needs = self.needs_for(shape)
        tied = next(
            (bank for bank, need in zip(banks, needs, strict=True) if bank and need == TIED), None
        )
        wanted: list[Type] = []
        for index, (type, need) in enumerate(zip(shape.types, needs, strict=True)):
            if need == ACCESSED:
                need = self.pointee(shape, wanted[0].bank)
            elif isinstance(need, int):
                need = {FREE: banks[index], TIED: tied, DECLARED: declared[index]}[need]
            wanted.append(self.place(type, need))
        return wanted

    def record(self, b: Builder, shape: Shape, found: list[int], declared: list[int]) -> int:
        """A template with copies, or if none is needed just the shape on its banks, negated."""
        needs = self.needs_for(shape)
        banks = [None if number == IS_CONSTANT else self.banks[number] for number in found]
        if ACCESSED in needs and found[0] == IS_CONSTANT:
            banks[0] = self.accessed(shape, banks[needs.index(ACCESSED)])
        wanted = self.wanted(shape, banks, [self.banks[number] for number in declared])
        if all(
            number == IS_CONSTANT or type.bank == bank or type is self.place(type, bank)
            for type, number, bank in zip(wanted, found, banks, strict=True)
        ):
            count = len(shape.results)
            banked = shape._replace(results=tuple(wanted[:count]), operands=tuple(wanted[count:]))
            return -self.templates.context.shapes.id(banked)
        bound = [
            Register(type if number == IS_CONSTANT else self.place(type, bank))
            for type, number, bank in zip(wanted, found, banks, strict=True)
        ]
        count = len(shape.results)

        def moved(value: Value, type: Type) -> Value:
            return value if value.type is type else b.build(op.COPY, [type], [value])[0]

        operands = list(map(moved, bound[count:], wanted[count:]))
        results = b.insert(
            shape._replace(results=tuple(wanted[:count]), operands=tuple(wanted[count:])), operands
        )
        pairs = [
            (register, moved(value, register.type))
            for register, value in zip(bound, results, strict=False)
        ]
        return self.templates.record(b, bound, pairs, shape.opcode.group)


class _Sweep(Table):
    code: Code
    banks: Banks
    known: Memo
    stamper: Stamper

    def __init__(self, selector: BankSelector, module: Module, banks: Banks) -> None:
        self.selector, self.layout, self.code, self.banks = (
            selector,
            module.layout,
            module.code,
            banks,
        )
        self.known, self.stamper = (
            selector.known,
            Stamper(selector.templates, self.code.successor()),
        )

    @cold
    def record(self, key: int) -> int:
        shape, *banks = self.known[key]
        return self.selector.record(
            Builder(self.layout), self.code.shapes[shape], banks[::2], banks[1::2]
        )

    def find_template(self, inst: int, function: int) -> int:
        code, banks, known = self.code, self.banks, self.known
        known.add(code.shape[inst])
        for at in range(
            code.first[inst], code.first[inst] + code.shapes.types.size(code.shape[inst])
        ):
            known.add(banks.of(code.values[at]) if code.values[at] > 0 else IS_CONSTANT)
            slot = banks.slot(inst, at, function) if banks.need(inst, at) == DECLARED else -1
            known.add(banks.of_slot(slot) if slot >= 0 else 0)
        key = known.key()
        if not known.values[key]:
            known.values[key] = self.record(key)
        return known.values[key]


@hot_loop
def _assign_all(sweep: _Sweep) -> None:
    code, function = sweep.code, 0
    for inst in range(code.length()):
        if code.has(inst, IS_FUNCTION):
            function = code.operand(inst, 0)
        template = sweep.find_template(inst, function)
        if template < 0:
            sweep.stamper.keep_as(-template, code, inst)
        else:
            sweep.stamper.bind(code, inst)
            sweep.stamper.stamp(template, code.origin[inst])
