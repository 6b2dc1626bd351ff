"""Functions as lists of objects, for passes that touch few instructions and for students' own.

with edit(module) as bodies:
    for body in bodies:
        for inst in body:
            if inst.opcode is op.G_SUB and inst.operands[0] is inst.operands[1]:
                body.replace(inst, splat(inst.result.type, 0))
"""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager

from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.code import Code, copy_range
from mir.ir.module import Function, Module
from mir.ir.opcode import IS_PHI
from mir.ir.shapes import Instruction
from mir.ir.types import Type
from mir.ir.values import Constant, Register, Value, current
from mir.rewrite.arrange import arrange


class Body:
    """One function's instructions in order: its FUNCTION, then each BLOCK and its contents."""

    def __init__(self, module: Module, start: int, end: int) -> None:
        self.module, code = module, module.code
        self.name = code.function_name(start)
        self.instructions: list[Instruction] = []
        self._inserted: dict[Instruction, Builder] = {}
        self._erased: set[Instruction] = set()
        self._registers: dict[int, Register] = {}
        types = module.context.types
        for inst in range(start, end):
            shape = code.shapes[code.shape[inst]]
            values = [
                self._view(code.values[at], types[code.type_at(inst, at)]) for at in code.span(inst)
            ]
            results = [self._registers[code.values[at]] for at in code.result_span(inst)]
            view = Instruction(shape, results, values[len(results) :], code.origin[inst])
            for result, type in zip(results, shape.results, strict=True):
                result.definition, result.type = view, type
            self.instructions.append(view)

    def _view(self, value: int, type: Type) -> Value:
        if value < 0:
            constant = self.module.context.constants[-value]
            return Constant(type, constant.data) if type.bank else constant
        if value not in self._registers:
            self._registers[value] = Register(type, value)
        return self._registers[value]

    @property
    def function(self) -> Function:
        return self.module.functions[self.name]

    @property
    def parameters(self) -> list[Register]:
        return self.instructions[0].results

    def __iter__(self) -> Iterator[Instruction]:
        """The instructions as they were before this edit, less the erased ones."""
        for inst in self.instructions:
            if inst not in self._erased:
                inst.operands[:] = map(current, inst.operands)
                yield inst

    def blocks(self) -> dict[Register, list[Instruction]]:
        """Each label, and the instructions that follow it."""
        blocks: dict[Register, list[Instruction]] = {}
        block: list[Instruction] = []
        for inst in self:
            if inst.opcode is op.BLOCK:
                block = blocks[inst.result] = []
            else:
                block.append(inst)
        return blocks

    def insert_before(self, inst: Instruction) -> Builder:
        """A builder whose instructions, new blocks included, go before `inst`."""
        if inst not in self._inserted:
            builder = self._inserted[inst] = Builder(self.module.layout)
            builder.origin, builder.shape = inst.origin, inst.shape
        return self._inserted[inst]

    def erase(self, inst: Instruction) -> None:
        self._erased.add(inst)

    def replace(self, inst: Instruction, *values: Value) -> None:
        """Erase `inst`. What used its results uses `values` instead."""
        for result, value in zip(inst.results, values, strict=True):
            result.replacement = value
        self.erase(inst)

    def edited(self) -> list[Instruction]:
        """The instructions with all edits made. Phis follow the last piece of a split block."""
        instructions: list[Instruction] = []
        last_piece: dict[Value, Register] = {}
        label = piece = None
        for inst in self.instructions:
            if builder := self._inserted.get(inst):
                builder.first_block.replacement = piece
                instructions += builder.instructions
                if label and builder.block is not builder.first_block:
                    piece = last_piece[label] = builder.block
            if inst not in self._erased:
                instructions.append(inst)
                if inst.opcode is op.BLOCK:
                    label = piece = inst.result
        for inst in self.instructions if last_piece else ():
            if inst.opcode.traits & IS_PHI:
                inst.operands[1::2] = [last_piece.get(each, each) for each in inst.operands[1::2]]
        return instructions


def view_bodies(module: Module) -> Iterator[Body]:
    starts = module.code.function_starts()
    return (Body(module, starts[index], starts[index + 1]) for index in range(len(starts) - 1))


@contextmanager
def edit(
    module: Module, names: Collection[str] | None = None, tidy: bool = True
) -> Iterator[list[Body]]:
    """View all functions, or the named ones, and write the edits back to the module."""
    code = module.code
    starts = code.function_starts()
    spans = [
        (starts[index], starts[index + 1])
        for index in range(len(starts) - 1)
        if names is None or code.function_name(starts[index]) in names
    ]
    bodies = [Body(module, *span) for span in spans]
    yield bodies
    out, done = code.successor(), 0
    for body, (start, end) in zip(bodies, spans, strict=True):
        copy_range(code, done, start, out)
        pack(body.edited(), out)
        done = end
    copy_range(code, done, code.length(), out)
    module.code = out
    if tidy:
        arrange(module)


def pack(instructions: Iterable[Instruction], out: Code) -> None:
    """Append objects to columns, numbering the new registers."""
    for inst in instructions:
        for value in (*inst.results, *map(current, inst.operands)):
            if isinstance(value, Constant):
                out.add(out.constants.operand(value))
            else:
                value.number = value.number or out.new_registers(1)
                out.add(value.number)
        out.finish(out.shapes.id(inst.shape), inst.origin)
