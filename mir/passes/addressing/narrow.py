"""Computes 64-bit values in 32 bits where nothing reads more than one half of them.

Indices are `size_t` in the source, but offsets have 32 bits, and many devices lack wider integers.
"""

from mir.analysis.uses import definitions
from mir.ir import opcodes as op
from mir.ir.code import Code
from mir.ir.context import IS_SMALL
from mir.ir.module import Module
from mir.ir.opcode import IS_FUNCTION, IS_LABEL, IS_PHI, TERMINATOR
from mir.ir.shapes import NO_FLAGS, Shape
from mir.ir.types import s32, s64
from mir.ir.values import splat
from mir.jit import Column, Table, cold, column, hot_loop, truncate, zeros
from mir.rewrite.templates import Stamper, Templates
from mir.tables import get, put

# What is known of a 64-bit value: it is its low half, extended; or its low half is zero.
SIGNED, UNSIGNED, UPPER, KNOWN = 1, 2, 4, 8
EITHER = SIGNED | UNSIGNED

# How an instruction narrows. Up to TRUNCATES, that does not depend on its operands.
NEVER, PLAIN, EXTENDS, TRUNCATES, ADDS, MULTIPLIES, MASKS, IF_FITS = range(8)
SHIFTS_LEFT, SHIFTS_RIGHT = 8, 9
_IDS = (
    *(op.G_GLOBAL_ID, op.G_LOCAL_ID, op.G_GROUP_ID, op.G_GLOBAL_OFFSET, *op.SIZE_QUERIES),
    op.G_LOCAL_INDEX,
)
# The role, and the extension that the result has, or that the operands must have.
ROLES = {
    **dict.fromkeys((op.G_OR, op.G_XOR, op.G_PHI, op.G_SELECT, op.COPY, op.G_FREEZE), (PLAIN, 0)),
    **dict.fromkeys((op.G_ADD, op.G_SUB), (ADDS, 0)),
    **dict.fromkeys(_IDS, (PLAIN, EITHER)),
    **dict.fromkeys((op.G_UDIV, op.G_UREM, op.G_UMIN, op.G_UMAX, op.G_UITOFP), (IF_FITS, UNSIGNED)),
    **dict.fromkeys((op.G_SMIN, op.G_SMAX, op.G_SITOFP), (IF_FITS, SIGNED)),
    op.G_ICMP: (IF_FITS, EITHER),
    op.G_MUL: (MULTIPLIES, 0),
    op.G_AND: (MASKS, 0),
    op.G_SEXT: (EXTENDS, SIGNED),
    op.G_ZEXT: (EXTENDS, UNSIGNED),
    op.G_ANYEXT: (EXTENDS, 0),
    op.G_TRUNC: (TRUNCATES, 0),
    op.G_SHL: (SHIFTS_LEFT, 0),
    op.G_ASHR: (SHIFTS_RIGHT, SIGNED),
    op.G_LSHR: (SHIFTS_RIGHT, UNSIGNED),
}
# How a loop may test its counter.
BELOW, LESS, DIFFERS, EQUALS = 1, 2, 3, 4
TESTS = {"ult": BELOW, "slt": LESS, "ne": DIFFERS, "eq": EQUALS}
RENAMES = -1  # in place of a narrow shape


def _role(shape: Shape) -> tuple[int, int]:
    role, extension = ROLES.get(shape.opcode, (NEVER, 0))
    source = shape.operands[0] if shape.operands else s32
    if shape.opcode in (op.G_UITOFP, op.G_SITOFP) and shape.type is s64:
        return NEVER, 0
    if role == NEVER or (source if role in (TRUNCATES, IF_FITS) else shape.type) is not s64:
        return NEVER, 0
    if (role == EXTENDS and source.bits > 32) or (role == TRUNCATES and shape.type.bits > 32):
        return NEVER, 0
    if shape.opcode is op.G_ZEXT and (source.bits < 32 or "nneg" in shape.flags):
        return role, EITHER
    if shape.opcode is op.G_ICMP and shape.predicate[0] == "s":
        return role, SIGNED
    return role, extension


def _narrowed(shape: Shape) -> Shape:
    results, operands = (
        tuple(s32 if type is s64 else type for type in types)
        for types in (shape.results, shape.operands)
    )
    if shape.opcode in (op.G_SHL, op.G_ASHR, op.G_LSHR):
        operands = s32, s32
    return shape._replace(results=results, operands=operands, flags=NO_FLAGS)


class _Narrower(Table):
    code: Code
    stamper: Stamper
    role: Column  # by shape
    extension: Column  # by shape
    narrow_shape: Column  # by shape
    test: Column  # by shape
    definition: Column  # by register
    last: Column  # by label: the block's terminator
    known: Column  # by register
    can_narrow: Column  # by instruction
    is_wide: Column  # by register: whether something reads all of it
    half: Column  # by register: the one that holds its low half, or the high half of an UPPER
    constant_known: Column
    constant_low: Column
    constant_high: Column
    amounts: Column  # the constants 0 to 31
    wide: int  # the type
    add: int  # opcodes
    branch: int
    shift_left: int  # shapes
    cut: int

    def __init__(self, code: Code) -> None:
        self.code, context, shapes = code, code.context, code.shapes
        self.stamper = Stamper(Templates(context), code.successor())
        self.role, self.extension, self.narrow_shape = (zeros(len(shapes)) for _ in range(3))
        self.known, self.is_wide, self.half = (zeros(code.registers) for _ in range(3))
        self.test, self.last = zeros(len(shapes)), zeros(code.registers)
        self.definition = definitions(code)
        self.add, self.branch = shapes.opcodes.id(op.G_ADD), shapes.opcodes.id(op.G_BRCOND)
        self.can_narrow = zeros(code.length())
        self.constant_known, self.constant_low, self.constant_high = (column() for _ in range(3))
        self.amounts = column(code.constants.operand(splat(s32, each)) for each in range(32))
        self.wide = context.types.id(s64)
        self.shift_left = shapes.id(Shape(op.G_SHL, (s32,), (s32, s32)))
        self.cut = shapes.id(Shape(op.G_TRUNC, (s32,), (s64,)))
        for inst in code.first_uses():
            number = code.shape[inst]
            self.role[number], self.extension[number] = role, _ = _role(shapes[number])
            if role and shapes[number].opcode is op.G_ICMP:
                self.test[number] = TESTS.get(shapes[number].predicate, 0)
            if role:
                narrow = _narrowed(shapes[number])
                is_copy = role in (EXTENDS, TRUNCATES) and narrow.results == narrow.operands
                self.narrow_shape[number] = RENAMES if is_copy else shapes.id(narrow)

    @cold
    def meet_constant(self, number: int) -> None:
        constants = self.code.constants
        value = constants[number].signed or 0
        known = SIGNED * (-(1 << 31) <= value < 1 << 31) | UNSIGNED * (0 <= value < 1 << 32)
        put(self.constant_known, number, KNOWN | known | UPPER * (value % (1 << 32) == 0))
        put(self.constant_low, number, constants.operand(splat(s32, value)))
        put(self.constant_high, number, constants.operand(splat(s32, value >> 32)))

    def known_of(self, value: int) -> int:
        if value > 0:
            return self.known[value]
        if not get(self.constant_known, -value):
            self.meet_constant(-value)
        return self.constant_known[-value] - KNOWN

    def amount(self, shift: int) -> int:
        """A shift's constant amount, else -1."""
        value, constants = self.code.operand(shift, 1), self.code.constants
        is_usable = constants.has(value, IS_SMALL) and 0 <= constants.small[-value] < 64
        return constants.small[-value] if is_usable else -1

    def study_counter(self, phi: int, header: int) -> int:
        """What the loop's test says of a phi whose second value is itself plus a constant.

        LLVM widens `int` counters that index memory. Counting by 1 from a small constant towards a
        bound that it has already passed would take a billion trips to tell the difference.
        """
        code, constants = self.code, self.code.constants
        counter, following = code.result(phi), code.operand(phi, 2)
        start, latch = code.operand(phi, 0), code.operand(phi, 3)
        if following < 0 or (start > 0 and self.definition[start] > phi):
            start, following, latch = following, start, code.operand(phi, 1)
        add, branch = self.definition[max(following, 0)], self.last[latch]
        if code.opcode(add) != self.add or code.operand(add, 0) != counter:
            return 0
        if code.opcode(branch) != self.branch or code.operand(branch, 0) < 0:
            return 0
        compare = self.definition[code.operand(branch, 0)]
        test = self.test[code.shape[compare]]
        if not test or not constants.has(code.operand(add, 1), IS_SMALL):
            return 0
        if code.operand(branch, 1 if test == EQUALS else 2) == header:
            return 0
        step, tested = constants.small[-code.operand(add, 1)], code.operand(compare, 0)
        bound, is_small = self.known_of(code.operand(compare, 1)), constants.has(start, IS_SMALL)
        if test >= DIFFERS and is_small and step * step == 1 and tested in (counter, following):
            counts_up = step == 1 and constants.small[-start] >= 0
            known = bound & (EITHER if counts_up else SIGNED)
            self.known[following] = known if tested == following else 0
            return known
        needed = SIGNED if test == LESS else EITHER
        if test > LESS or tested != following or step < 1 or bound & needed != needed:
            return 0
        if self.known_of(start) & EITHER != EITHER:
            return 0
        self.known[following] = EITHER if is_small and step == 1 else UNSIGNED
        return EITHER

    def study(self, inst: int, block: int) -> int:
        """What is known of the result, or -1 if the instruction cannot be narrowed."""
        code = self.code
        role, extension = self.role[code.shape[inst]], self.extension[code.shape[inst]]
        if code.has(inst, IS_PHI) and len(code.incoming_span(inst)) == 2:
            return self.study_counter(inst, block)
        if role <= TRUNCATES:
            return extension
        x, y = (
            self.known_of(code.operand(inst, 0)),
            self.known_of(code.values[code.first[inst + 1] - 1]),
        )
        if role == ADDS:
            return x & y & UPPER | self.known[code.result(inst)]  # a counter's is known already
        if role == MULTIPLIES:
            return (x | y) & UPPER
        if role == MASKS:
            is_small = x & EITHER == EITHER or y & EITHER == EITHER
            return EITHER if is_small else (x | y) & UNSIGNED | x & y & SIGNED
        if role == IF_FITS:
            return x & y & EITHER if x & y & extension else -1
        amount = self.amount(inst)
        if amount < 0:
            return -1
        if role == SHIFTS_LEFT:
            return UPPER if amount >= 32 else 0
        if x & UPPER:
            return extension if amount >= 32 else 0
        return x & EITHER if x & extension and amount < 32 else -1

    def half_of(self, register: int) -> int:
        if not self.half[register]:
            self.half[register] = self.stamper.out.new_registers(1)
        return self.half[register]

    def part(self, value: int, is_high: bool) -> int:
        """The low half, or the high half of an UPPER value."""
        is_upper = self.known_of(value) & UPPER != 0
        if value < 0:
            return self.constant_high[-value] if is_high else self.constant_low[-value]
        return self.half_of(value) if is_upper == is_high else self.amounts[0]

    def emit_shift(self, inst: int) -> None:
        code, out = self.code, self.stamper.out
        shape, amount = self.narrow_shape[code.shape[inst]], self.amount(inst)
        is_right = self.role[code.shape[inst]] == SHIFTS_RIGHT
        is_high = is_right and self.known_of(code.operand(inst, 0)) & UPPER != 0
        source = self.part(code.operand(inst, 0), is_high)
        if is_high and amount < 32:
            shape = self.shift_left
            source, amount = source if amount else self.amounts[0], 32 - amount
        if amount & 31 == 0:
            self.stamper.rename(self.half_of(code.result(inst)), source)
            return
        out.add(self.half_of(code.result(inst)))
        out.add(source)
        out.add(self.amounts[amount & 31])
        out.finish(shape, code.origin[inst])

    def emit(self, inst: int) -> None:
        code, out, result = self.code, self.stamper.out, self.code.result(inst)
        role, shape = self.role[code.shape[inst]], self.narrow_shape[code.shape[inst]]
        if role >= SHIFTS_LEFT:
            self.emit_shift(inst)
            return
        wants_high = self.known[result] & UPPER != 0
        out.add(
            self.half_of(result) if code.type_at(inst, code.first[inst]) == self.wide else result
        )
        for at in code.operand_span(inst):
            value = code.values[at]
            if code.type_at(inst, at) == self.wide:
                is_high = wants_high and self.known_of(value) & UPPER != 0
                wants_high = wants_high and not (is_high and role == MULTIPLIES)
                value = self.part(value, is_high)
            out.add(value)
        if shape == RENAMES:
            source = out.values.pop()
            self.stamper.rename(out.values.pop(), source)
        else:
            out.finish(shape, code.origin[inst])


def narrow(module: Module) -> None:
    """Leaves dead code behind."""
    code = module.code
    narrower = _Narrower(code)
    if any(narrower.role):
        _find_terminators(code, narrower.last)
        _find_wide(narrower, column())
        _narrow_all(narrower, column())
        module.code = narrower.stamper.finish()


@hot_loop
def _find_terminators(code: Code, last: Column) -> None:
    block = 0
    for inst in range(code.length()):
        if code.has(inst, IS_LABEL):
            block = code.result(inst)
        elif code.has(inst, TERMINATOR):
            last[block] = inst


@hot_loop
def _find_wide(narrower: _Narrower, pending: Column) -> None:
    code, block = narrower.code, 0
    for inst in range(code.length()):
        block = code.result(inst) if code.has(inst, IS_LABEL) else block
        known = narrower.study(inst, block) if narrower.role[code.shape[inst]] else -1
        if known >= 0:
            narrower.can_narrow[inst], narrower.known[code.result(inst)] = 1, known
            continue
        pending.append(inst)
        while len(pending):
            reader = pending.pop()
            for at in code.operand_span(reader):
                value = code.values[at]
                if (
                    value > 0
                    and code.type_at(reader, at) == narrower.wide
                    and not narrower.is_wide[value]
                ):
                    narrower.is_wide[value] = 1
                    pending.append(narrower.definition[value])


@hot_loop
def _narrow_all(narrower: _Narrower, uncut: Column) -> None:
    """A value that stays wide gets its low half right after its definition, or after the phis."""
    code, out = narrower.code, narrower.stamper.out
    for inst in range(code.length()):
        if not code.has(inst, IS_PHI | IS_LABEL | IS_FUNCTION):
            for register in uncut:
                out.add(narrower.half_of(register))
                out.add(register)
                out.finish(narrower.cut, code.origin[inst - 1])
            truncate(uncut, 0)
        is_narrowed = narrower.can_narrow[inst] != 0
        if is_narrowed and narrower.is_wide[code.result(inst)]:
            code.copy_to(out, inst)
            is_narrowed = narrower.known[code.result(inst)] & UPPER != 0
        elif not is_narrowed:
            code.copy_to(out, inst)
        if is_narrowed:
            narrower.emit(inst)
            continue
        for at in code.result_span(inst):
            if code.type_at(inst, at) == narrower.wide:
                uncut.append(code.values[at])
