"""Operand emission: one hot loop numbers the values, and another fills in each shape's record."""

from mir.errors import Refusal
from mir.ir.code import Code
from mir.ir.opcode import IS_LABEL, IS_PHI, TERMINATOR
from mir.ir.types import SYMBOL
from mir.jit import Column, Table, cold, column, hot_loop, zeros
from mir.tables import Lists, Memo
from targets.dxil.emit.bitstream import Bitstream
from targets.dxil.emit.declarations import Declarations
from targets.dxil.emit.records import (
    BLOCK,
    CASE,
    DECLARED,
    INCOMING,
    NUMBER,
    OPERAND,
    record_of,
)
from targets.dxil.instructions import CALL_PREFIX, NAMES_RESOURCE, name_of

FUNCTION_BLOCK, ATTACHMENT_BLOCK = 12, 16
BLOCK_COUNT, ATTACHMENT = 1, 11
# What an instruction's last operand is for. The validator rejects a constant divisor of zero and a
# constant index out of bounds, though they only make a result undefined.
PLAIN, DIVISOR, INDEX, UNWRITTEN = range(4)
LAST_OPERANDS = {
    **dict.fromkeys(("udiv", "sdiv", "urem", "srem"), DIVISOR),
    **dict.fromkeys((CALL_PREFIX + name for name in NAMES_RESOURCE), UNWRITTEN),
    "getelementptr": INDEX,
}


class Body(Table):
    code: Code
    records: Lists  # each is a code, then pairs of a field's kind and its argument
    record_of: Column  # by shape
    is_precise: Column  # by shape
    last_operand: Column  # by shape
    constants: Memo
    declared: Column  # by place in the code's values: a constant's declaration
    array_types: Column  # by constant, for those that name an array
    number_of: Column  # by register: its place among the results, or among the blocks
    edges: Memo  # how many lead from one block to another, if there may be several
    precise: Column  # the instructions to mark so
    blocks: int
    numbers: Column  # by declaration
    first_result: int  # the number after the declarations'
    out: Column

    def __init__(self, declarations: Declarations) -> None:
        self.declarations, self.module = declarations, declarations.module
        code = self.code = self.module.code
        self.records, self.constants, self.edges = Lists(), Memo(), Memo()
        self.record_of, self.is_precise, self.last_operand = (
            zeros(len(code.shapes)) for _ in range(3)
        )
        self.declared, self.array_types = zeros(len(code.values)), zeros(len(code.constants))
        self.number_of, self.precise = zeros(code.registers), column()
        self.numbers, self.out, self.blocks, self.first_result = column(), column(), 0, 0
        _number_values(self)

    def write(self, stream: Bitstream, numbers: Column, precise_mark: tuple[int, int]) -> None:
        self.numbers, self.first_result, self.out = numbers, len(numbers) - 1, stream.waiting
        with stream.block(FUNCTION_BLOCK):
            stream.record(BLOCK_COUNT, [self.blocks])
            _write_instructions(self)
            if self.precise:
                with stream.block(ATTACHMENT_BLOCK):
                    _attach(self.precise, *precise_mark, stream.waiting)

    @cold
    def meet_shape(self, inst: int) -> None:
        number = self.code.shape[inst]
        shape = self.code.shapes[number]
        try:
            code, fields, self.is_precise[number] = record_of(shape, self.declarations)
        except Refusal as refusal:
            raise self.module.source.refuse(self.code.origin[inst], refusal) from None
        self.record_of[number] = self.records.append([code, *[x for pair in fields for x in pair]])
        self.last_operand[number] = LAST_OPERANDS.get(shape.opcode.name, PLAIN)

    @cold
    def declare(self, inst: int, value: int, type: int, role: int) -> int:
        """An undefined operand becomes zero, since DXIL allows it almost nowhere."""
        code, declarations = self.code, self.declarations
        constant = code.constants[-value]
        try:
            if constant.type is SYMBOL:
                variable = declarations.variable(constant.symbol)
                self.array_types[-value] = declarations.type_of(variable)
                return variable
            bits = constant.data if isinstance(constant.data, int) else 0
            if role == DIVISOR:
                bits = bits or 1
            elif role == INDEX:
                bits %= self.module.globals[code.function_name(inst)].type.count
            return declarations.number(name_of(code.context.types[type]), bits)
        except Refusal as refusal:
            raise self.module.source.refuse(code.origin[inst], refusal) from None

    def declare_constants(self, inst: int) -> None:
        code, constants = self.code, self.constants
        for at in code.operand_span(inst):
            role = self.last_operand[code.shape[inst]] if at + 1 == code.first[inst + 1] else PLAIN
            if code.values[at] > 0 or role == UNWRITTEN:
                continue
            constants.add(code.operand(inst, 0) if role == INDEX else role)
            type = code.type_at(inst, at)
            key = constants.pair_key(code.values[at], type)
            if not constants.values[key]:
                constants.values[key] = self.declare(inst, code.values[at], type, role)
            self.declared[at] = constants.values[key]

    def count_edges(self, inst: int, label: int) -> None:
        """Branches to two different blocks are common, and need no count."""
        code, count = self.code, len(self.code.span(inst))
        if count > 3 or (count == 3 and code.operand(inst, 1) == code.operand(inst, 2)):
            for at in code.span(inst):
                self.edges.values[self.edges.pair_key(label, code.values[at])] += 1

    def repeats(self, at: int, label: int) -> int:
        """LLVM's phi names a block once for each edge from it."""
        if self.edges.count() == 1:
            return 1
        key = self.edges.pair_key(self.code.values[at + 1], label)
        return max(self.edges.values[key], 1)

    def field(self, kind: int, argument: int, operands: int, own: int) -> int:
        if kind == NUMBER:
            return argument
        if kind == DECLARED:
            return own - self.numbers[argument]
        value = self.code.values[operands + argument]
        if kind == BLOCK:
            return self.number_of[value]
        number = self.numbers[self.declared[operands + argument]]
        if value > 0:
            number = self.first_result + self.number_of[value]
        if kind == OPERAND:
            return own - number
        if kind == INCOMING:
            return 2 * (own - number) if number <= own else 2 * (number - own) + 1
        return number if kind == CASE else self.array_types[-value]

    def write_fields(self, start: int, end: int, operands: int, own: int) -> None:
        items = self.records.items
        for at in range(start, end, 2):
            self.out.append(self.field(items[at], items[at + 1], operands, own))

    def write_instruction(self, inst: int, label: int, own: int) -> None:
        code, out, shape = self.code, self.out, self.code.shape[inst]
        record, group = self.record_of[shape], code.shapes.group[shape]
        start, end = self.records.first[record], self.records.first[record + 1]
        out.append(self.records.items[start])
        out.append(0)
        head, operands = len(out), code.first_operand(inst)
        self.write_fields(start + 1, end - 2 * group, operands, own)
        if group:
            spare = len(code.span(inst)) - code.shapes.types.size(shape)
            for at in range(operands, operands + spare + 1, group):
                for _ in range(self.repeats(at, label) if code.has(inst, IS_PHI) else 1):
                    self.write_fields(end - 2 * group, end, at, own)
        out[head - 1] = len(out) - head


@hot_loop
def _number_values(body: Body) -> None:
    code, results, label = body.code, 0, 0
    for inst in range(1, code.length()):
        if code.has(inst, IS_LABEL):
            label = code.result(inst)
            body.number_of[label] = body.blocks
            body.blocks += 1
            continue
        if not body.record_of[code.shape[inst]]:
            body.meet_shape(inst)
        body.declare_constants(inst)
        if body.is_precise[code.shape[inst]]:
            body.precise.append(inst - 1 - body.blocks)
        if code.has(inst, TERMINATOR):
            body.count_edges(inst, label)
        for at in code.result_span(inst):
            body.number_of[code.values[at]] = results
            results += 1


@hot_loop
def _write_instructions(body: Body) -> None:
    code, own, label = body.code, body.first_result, 0
    for inst in range(1, code.length()):
        if code.has(inst, IS_LABEL):
            label = code.result(inst)
        else:
            body.write_instruction(inst, label, own)
            own += len(code.result_span(inst))


@hot_loop
def _attach(instructions: Column, kind: int, node: int, out: Column) -> None:
    for inst in instructions:
        out.append(ATTACHMENT)
        out.append(3)
        out.append(inst)
        out.append(kind)
        out.append(node)
