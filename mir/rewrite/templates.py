"""A template is what a rule built, with slots where the registers go. Stamping fills them in.

A slot is a constant (below zero), the block that the template starts in, a temporary, or an index
into the values that the stamping loop has bound: an instruction's results and operands, or a
pattern's variables.
"""

from collections.abc import Sequence

from mir.ir import opcodes as op
from mir.ir.builder import Builder, RuleUse
from mir.ir.code import Code
from mir.ir.context import Context
from mir.ir.module import Module
from mir.ir.opcode import ALLOCATES, IS_FUNCTION, IS_LABEL, IS_PHI, MOVES_NEXT
from mir.ir.shapes import Shape
from mir.ir.values import Constant, Register, Value, current
from mir.jit import Column, Table, cold, column, hot_loop, truncate, zeros
from mir.rewrite.arrange import arrange
from mir.tables import Lists, get, put

CURRENT_BLOCK = 0
FIRST_BOUND = 1 << 29
ALIAS = 0  # in place of a step's shape: the first slot is another name for the second


class Templates(Table):
    """Templates and their steps are numbered from 1."""

    first_step: Column
    temporaries: Column
    group_size: Column  # how many bound values one repeat of a phi or a switch takes
    group_end: Column  # and where the first repeat ends
    shape: Column  # by step
    repeated: Column  # by step: how many of its last slots are stamped for every group
    slots: Lists  # by step

    def __init__(self, context: Context) -> None:
        self.context = context
        self.first_step, self.slots = column((1, 1)), Lists()
        self.temporaries, self.group_size, self.group_end = zeros(1), zeros(1), zeros(1)
        self.shape, self.repeated = zeros(1), zeros(1)
        self.rule_uses: list[Sequence[RuleUse]] = [()]  # by template

    def record(
        self,
        builder: Builder,
        bound: Sequence[Value],
        results: Sequence[tuple[Register, Value]] = (),
        group_size: int = 0,
    ) -> int:
        """Keep what `builder` holds. Each result pairs one of `bound` with its new value."""
        slots: dict[Value, int] = {value: FIRST_BOUND + at for at, value in enumerate(bound)}
        slots[builder.first_block] = CURRENT_BLOCK
        first_group = FIRST_BOUND + len(bound) - group_size
        temporaries = 0

        def slot(value: Value) -> int:
            nonlocal temporaries
            value = current(value)
            if isinstance(value, Constant):
                return self.context.constants.operand(value)
            if value not in slots:
                temporaries = slots[value] = temporaries + 1
            return slots[value]

        aliases = []
        for result, value in results:
            value = current(value)
            if isinstance(value, Register) and value not in slots:
                slots[value] = slots[result]  # the step defines the result directly
            elif value is not result:
                aliases.append((result, value))
        for inst in builder.instructions:
            step = [*map(slot, inst.results), *map(slot, inst.operands)]
            repeats = group_size and inst.opcode.group and step[-1] >= first_group
            self._add_step(self.context.shapes.id(inst.shape), step, inst.opcode.group * repeats)
        for result, value in aliases:
            self._add_step(ALIAS, [slot(result), slot(value)], 0)
        self.first_step.append(len(self.shape))
        self.temporaries.append(temporaries)
        self.group_size.append(group_size)
        self.group_end.append(len(bound))
        self.rule_uses.append(builder.rule_uses)
        self.context.other_entries += 1 + len(builder.instructions) // 8
        return len(self.temporaries) - 1

    def _add_step(self, shape: int, slots: list[int], repeated: int) -> None:
        self.shape.append(shape)
        self.repeated.append(repeated)
        self.slots.append(slots)

    def steps(self, template: int) -> range:
        return range(self.first_step[template], self.first_step[template + 1])


class Stamper(Table):
    """Writes templates into new code."""

    templates: Templates
    out: Code
    bound: Column
    renames: Column  # by register: the value that it is another name for
    block: int  # the label of the block being written
    source_block: int  # and of its first piece, if templates have split it
    starting_block: int  # and of the piece in which the current template began
    entry_block: int
    function_end: int  # until its first block starts
    last_piece: Column  # by label
    is_piece: Column  # by label
    needs_arranging: int
    at_entry: int  # the shape of AT_ENTRY
    is_lenient: int  # whether anywhere in the entry block will do for AT_ENTRY, to save a copy
    is_observed: int

    def __init__(self, templates: Templates, out: Code, is_lenient: bool = False) -> None:
        self.templates, self.out, self.is_lenient = templates, out, is_lenient
        self.bound, self.renames, self.last_piece, self.is_piece = (column() for _ in range(4))
        self.block = self.source_block = self.starting_block = self.entry_block = 0
        self.function_end = self.needs_arranging = 0
        self.at_entry = out.shapes.id(Shape(op.AT_ENTRY, (), ()))
        self.observer = out.context.observer
        self.is_observed = bool(self.observer and self.observer.wants_rewrites)
        if self.observer:
            self.observer.rewriting()

    @cold
    def report(self, template: int, origin: int, base: int, start: int) -> None:
        assert self.observer
        self.observer.stamped(self, template, origin, base, start)

    def bind(self, code: Code, inst: int) -> None:
        """Bind an instruction's results and operands, in order."""
        truncate(self.bound, 0)
        for at in code.span(inst):
            self.bound.append(code.values[at])

    def value(self, slot: int, base: int) -> int:
        if slot >= FIRST_BOUND:
            return self.bound[slot - FIRST_BOUND]
        if slot > 0:
            return base + slot
        return slot if slot else self.starting_block

    def renamed(self, value: int) -> int:
        while 0 < value < len(self.renames) and self.renames[value]:
            value = self.renames[value]
        return value

    def rename(self, register: int, value: int) -> None:
        value = self.renamed(value)
        if value != register:  # only a faulty input defines a value by itself
            put(self.renames, register, value)

    def stamp(self, template: int, origin: int) -> None:
        templates, slots, out = self.templates, self.templates.slots, self.out
        base = out.new_registers(templates.temporaries[template]) - 1
        self.starting_block, start = self.block, out.length()
        for step in templates.steps(template):
            shape = templates.shape[step]
            if shape == ALIAS:
                self.rename(
                    self.value(slots.item(step, 0), base), self.value(slots.item(step, 1), base)
                )
                continue
            if self.is_lenient and self.block == self.entry_block and self.moves_to_entry(step):
                continue
            for at in slots.span(step):
                out.add(self.value(slots.items[at], base))
            if templates.repeated[step]:
                self.repeat_group(template, step)
            out.finish(shape, origin)
            if out.shapes.traits[shape] & IS_LABEL:
                self.enter_block(out.result(out.length() - 1), slots.item(step, 0) < FIRST_BOUND)
            elif out.shapes.traits[shape] & MOVES_NEXT:
                self.needs_arranging = 1
            elif out.shapes.traits[shape] & IS_FUNCTION:
                self.function_end = self.out.length()
        if self.is_observed:
            self.report(template, origin, base, start)

    def moves_to_entry(self, step: int) -> bool:
        moves = self.out.shapes.traits[self.templates.shape[step]] & MOVES_NEXT
        return moves != 0 and self.templates.slots.size(step) == 0

    def repeat_group(self, template: int, step: int) -> None:
        slots, size = self.templates.slots, self.templates.group_size[template]
        end = slots.first[step + 1]
        for shift in range(size, len(self.bound) - self.templates.group_end[template] + 1, size):
            for at in range(end - self.templates.repeated[step], end):
                self.out.add(self.value(slots.items[at] + shift, 0))

    def enter_block(self, label: int, is_piece: bool) -> None:
        self.block = label
        if self.function_end:  # what a FUNCTION's template added belongs in its first block
            self.out.move_label_up(self.function_end)
            self.entry_block, self.function_end = label, 0
        if is_piece:
            put(self.is_piece, label, 1)
            put(self.last_piece, self.source_block, label)
        else:
            self.source_block = label

    def keep(self, code: Code, inst: int) -> None:
        """Copy an instruction that no rule changes."""
        if self.block != self.entry_block and code.has(inst, ALLOCATES):
            self.out.finish(self.at_entry, code.origin[inst])  # a template has split the block
            self.needs_arranging = 1
        code.copy_to(self.out, inst)
        if code.has(inst, IS_LABEL):
            self.enter_block(code.result(inst), False)
        elif code.has(inst, IS_FUNCTION):
            self.function_end = self.out.length()

    def keep_as(self, shape: int, code: Code, inst: int) -> None:
        """Copy an instruction, and change only its shape."""
        self.keep(code, inst)
        if shape != code.shape[inst]:
            self.out.shape[self.out.length() - 1] = shape

    def finish(self) -> Code:
        if self.renames:
            _apply_renames(self)
        if self.last_piece:
            _follow_last_pieces(self)
        return self.out

    def finish_into(self, module: Module) -> None:
        module.code = self.finish()
        if self.needs_arranging:
            arrange(module)


@hot_loop
def _apply_renames(stamper: Stamper) -> None:
    values = stamper.out.values
    for at in range(len(values)):
        values[at] = stamper.renamed(values[at])


@hot_loop
def _follow_last_pieces(stamper: Stamper) -> None:
    """Where a block was split, its successors are now entered from its last piece."""
    code, in_piece = stamper.out, 0
    for inst in range(code.length()):
        if code.has(inst, IS_LABEL):
            in_piece = get(stamper.is_piece, code.result(inst))
        elif code.has(inst, IS_PHI) and not in_piece:
            for at in code.incoming_span(inst):
                if get(stamper.last_piece, code.values[at + 1]):
                    code.values[at + 1] = stamper.last_piece[code.values[at + 1]]
