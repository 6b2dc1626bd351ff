"""Bank inference, for targets whose registers are typed: which hold integers, and which floats.

A load, a phi or a select takes either. Such an instruction ties its registers into one class, each
instruction that needs a bank votes for it, and the whole class takes the majority's.
"""

from collections.abc import Sequence

import attrs

from mir.ir import opcodes as op
from mir.ir.code import Code
from mir.ir.context import Context
from mir.ir.module import Function, Module
from mir.ir.opcode import IS_FUNCTION, IS_RETURN, LETTER_BANKS
from mir.ir.shapes import Shape
from mir.ir.types import FLOAT, INT, Bank, Type
from mir.ir.values import symbol
from mir.jit import Column, Table, cold, column, hot_loop, zeros
from mir.tables import Lists, Memo, Registry, find_root, get, put

# What an instruction asks of a result or operand, if not one bank.
FREE = 0
TIED = -1  # the bank of the instruction's other tied values
ACCESSED = -2  # a pointer, whose bank follows from the instruction's first value
DECLARED = -3  # what the signature or the global says, else what the other side has

Need = str | Type | int | None


class BankModel:
    """Integers and floats, as the opcodes' forms say. A target's model can add pointers."""

    def __init__(self, context: Context) -> None:
        self.banks = Registry[Bank]()
        self.needs = Lists()
        self.needs_of = column()  # by shape
        self.derived = Memo()

    def needs_for(self, shape: Shape) -> list[Need]:
        opcode = shape.opcode
        if opcode in (op.FUNCTION, op.CALL, op.RET, op.G_GLOBAL_VALUE):
            return [DECLARED if type.kind != "symbol" else FREE for type in shape.types]
        if opcode in op.INTRINSICS:
            banks = (*shape.attributes[1], *[INT] * len(shape.types))
            return [
                bank if type.element.is_scalar else FREE
                for type, bank in zip(shape.types, banks, strict=False)
            ]
        letters = opcode.letters(len(shape.results), len(shape.operands))
        return [
            self.need(shape, letter[0], type)
            for letter, type in zip(letters, shape.types, strict=True)
        ]

    def need(self, shape: Shape, letter: str, type: Type) -> Need:
        if not type.element.is_scalar:
            return FREE
        if letter not in "TUt":
            return LETTER_BANKS[letter]
        return (
            TIED
            if len({each.element.bits for each in shape.types if each.bits}) == 1
            or shape.opcode in _ALWAYS_TIED
            else FREE
        )

    def declared(self, module: Module, name: str) -> Sequence[Bank]:
        """The banks of a function's results and parameters, or of a global's address."""
        if name not in module.functions:
            return [None]
        function = module.functions[name]
        return [type.bank for type in (*function.results, *(p.type for p in function.parameters))]

    def pointee(self, shape: Shape, value: Bank) -> Bank:
        """The pointer's bank in an access of a value on this bank."""
        raise NotImplementedError

    def accessed(self, shape: Shape, pointer: Bank) -> Bank:
        """The bank that a value had best be on, to be accessed through such a pointer."""
        raise NotImplementedError

    def number(self, bank: Need) -> int:
        return bank if isinstance(bank, int) else 0 if bank is None else self.banks.id(bank)


_ALWAYS_TIED = (
    op.G_ATOMICRMW_XCHG,
    *(op.G_SELECT, op.G_EXTRACT_VECTOR_ELT, op.G_INSERT_VECTOR_ELT),
    *(op.G_GROUP_BROADCAST, op.G_SUBGROUP_SHUFFLE),
)


class Banks(Table):
    """A node is a register, or after those a result or parameter in a signature."""

    code: Code
    needs: Lists
    needs_of: Column
    derived: Memo
    declared: Lists  # a function's or a global's banks
    declared_of: Column  # by symbol
    result_count: Column  # by list
    parent: Column  # by node: union-find
    bank: Column  # by root: the leading candidate
    lead: Column  # and by how many votes
    votes: Column  # pairs of a node and a bank
    accesses: Column  # pairs of an instruction and its pointer
    is_named: Column  # by bank: whether it is a name, and not a pointee

    def __init__(self, module: Module, model: BankModel) -> None:
        self.code = code = module.code
        self.model, self.needs, self.needs_of, self.derived = (
            model,
            model.needs,
            model.needs_of,
            model.derived,
        )
        for inst in code.first_uses():
            if not get(self.needs_of, code.shape[inst]):
                needs = model.needs_for(code.shapes[code.shape[inst]])
                put(self.needs_of, code.shape[inst], self.needs.append(map(model.number, needs)))
        names = [*module.functions, *module.globals]
        symbols = [-code.constants.operand(symbol(name)) for name in names]
        self.declared, self.declared_of, self.result_count = (
            Lists(),
            zeros(len(code.constants)),
            zeros(1),
        )
        for name, number in zip(names, symbols, strict=True):
            self.declared_of[number] = self.declared.append(
                map(model.number, model.declared(module, name))
            )
            self.result_count.append(
                len(module.functions[name].results) if name in module.functions else 1
            )
        nodes = code.registers + len(self.declared.items)
        self.parent, self.bank, self.lead = zeros(nodes), zeros(nodes), zeros(nodes)
        self.votes, self.accesses = column(), column()
        self.is_named = column(isinstance(bank, str) for bank in model.banks.items)
        _tie(self)
        _count_votes(self)

    def of(self, value: int) -> int:
        return self.bank[find_root(self.parent, value)] if value > 0 else 0

    def need(self, inst: int, at: int) -> int:
        shape = self.code.shape[inst]
        index = self.code.shapes.position(shape, at - self.code.first[inst])
        return self.needs.item(self.needs_of[shape], index)

    def slot(self, inst: int, at: int, function: int) -> int:
        """Where in `declared.items` a DECLARED value's counterpart is; -1 for a variadic."""
        code, index = self.code, at - self.code.first[inst]
        listed = self.declared_of[
            -(function if code.has(inst, IS_RETURN) else code.operand(inst, 0))
        ]
        if code.has(inst, IS_FUNCTION):
            index += self.result_count[listed]
        elif not code.has(inst, IS_RETURN) and at > code.first_operand(inst):
            index -= 1
        return self.declared.first[listed] + index if index < self.declared.size(listed) else -1

    def of_slot(self, slot: int) -> int:
        return self.declared.items[slot] or self.of(self.code.registers + slot)

    def tie(self, first: int, second: int) -> None:
        first, second = find_root(self.parent, first), find_root(self.parent, second)
        if first != second:
            self.parent[max(first, second)] = min(first, second)

    def vote(self, node: int, bank: int) -> None:
        """Boyer and Moore's majority vote."""
        root = find_root(self.parent, node)
        if not self.lead[root]:
            self.bank[root] = bank
        self.lead[root] += 1 if self.bank[root] == bank else -1

    def derive(self, shape: int, bank: int, gives_pointer: bool) -> int:
        key = self.derived.pair_key(shape if gives_pointer else -shape, bank)
        if not self.derived.values[key]:
            self.derived.values[key] = self.ask_model(shape, bank, int(gives_pointer))
        return self.derived.values[key]

    @cold
    def ask_model(self, shape: int, bank: int, gives_pointer: int) -> int:
        question = self.model.pointee if gives_pointer else self.model.accessed
        return self.model.number(question(self.code.shapes[shape], self.model.banks[bank]))

    def signature(self, function: Function) -> Function:
        """The function, with the inferred bank on each scalar type that had none."""
        listed = self.declared_of[-self.code.constants.operand(symbol(function.name))]
        slots = iter(self.declared.span(listed))

        def banked(type: Type) -> Type:
            is_float = self.model.banks[self.of_slot(next(slots))] == FLOAT
            return type.on(FLOAT if is_float else INT) if type.element.is_scalar else type.plain

        results = tuple(map(banked, function.results))
        parameters = tuple(each._replace(type=banked(each.type)) for each in function.parameters)
        return attrs.evolve(function, results=results, parameters=parameters)


def infer_signatures(module: Module) -> None:
    """Where a signature does not say integer or float, the values' uses do."""
    context = module.context
    if module.stage in ("regbankselect", "select"):
        return
    banks = Banks(module, context.cache("plain banks", lambda: BankModel(context)))
    module.functions = {name: banks.signature(each) for name, each in module.functions.items()}


@hot_loop
def _tie(banks: Banks) -> None:
    code, function = banks.code, 0
    for inst in range(code.length()):
        if code.has(inst, IS_FUNCTION):
            function = code.operand(inst, 0)
        tied = 0
        for at in code.span(inst):
            value = code.values[at]
            need = banks.need(inst, at) if value > 0 else FREE
            if need == DECLARED:
                slot = banks.slot(inst, at, function)
                need = banks.declared.items[slot] if slot >= 0 else FREE
                if slot >= 0 and not need:
                    banks.tie(value, code.registers + slot)
                need *= banks.is_named[need]  # a pointer's own accesses know better
            if need > 0:
                banks.votes.append(value)
                banks.votes.append(need)
            elif need == TIED:
                tied = tied or value
                banks.tie(tied, value)
            elif need == ACCESSED:
                banks.accesses.append(inst)
                banks.accesses.append(value)


@hot_loop
def _count_votes(banks: Banks) -> None:
    code = banks.code
    for at in range(0, len(banks.votes), 2):
        banks.vote(banks.votes[at], banks.votes[at + 1])
    for at in range(0, len(banks.accesses), 2):
        inst, pointer = banks.accesses[at], banks.accesses[at + 1]
        bank = banks.of(code.result(inst))
        if bank:
            banks.vote(pointer, banks.derive(code.shape[inst], bank, True))
    for at in range(0, len(banks.accesses), 2):  # values that are only moved follow their pointer
        inst, pointer = banks.accesses[at], banks.accesses[at + 1]
        if not banks.of(code.result(inst)):
            bank = banks.derive(code.shape[inst], banks.of(pointer), False)
            banks.vote(pointer, banks.derive(code.shape[inst], bank, True))
            if code.result(inst) > 0:
                banks.vote(code.result(inst), bank)
