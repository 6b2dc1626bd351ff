"""Where each pointer comes from, and what the code does with each stack object.

A pointer's root is where its arithmetic starts: a stack object, a global's symbol, a parameter, or
something unknown such as a load or a phi. Its anchor is the earliest pointer a constant distance
away. Small integers are worked out on the way, so the code need not have been combined.
"""

from mir.analysis.roles import (
    ADD,
    COPY_BYTES,
    GLOBAL_OBJECT,
    LOAD,
    MOVE_POINTER,
    MULTIPLY,
    OTHER,
    SAME_VALUE,
    SHIFT,
    STACK_OBJECT,
    STORE,
    SUBTRACT,
    ZERO_EXTEND,
    Roles,
    roles_of,
)
from mir.ir.code import Code
from mir.ir.context import IS_SMALL, SMALL_LIMIT
from mir.ir.module import Module
from mir.ir.opcode import IS_PHI
from mir.jit import Column, Table, column, hot_loop, zeros

UNKNOWN = SMALL_LIMIT  # in place of a number

# Facts about a stack object.
ESCAPES = 1  # its address is used for more than arithmetic and accesses
IS_INDEXED = 2  # an access has no constant place inside it
IS_VOLATILE = 4  # or atomic


class Pointers(Table):
    code: Code
    roles: Roles
    root: Column  # by register; 0 for itself
    anchor: Column  # likewise
    offset: Column  # by register: from the anchor, or the value of a known integer
    is_number: Column  # by register
    object: Column  # by register: the stack object that it points into, numbered from 1
    made_by: Column  # by object: its G_FRAME_INDEX
    facts: Column  # by object
    accesses: Column  # the instructions that load, store, copy or fill a stack object

    def __init__(self, module: Module) -> None:
        self.code, self.roles = module.code, roles_of(module)
        self.root, self.anchor, self.offset, self.is_number, self.object = (
            zeros(self.code.registers) for _ in range(5)
        )
        self.made_by, self.facts, self.accesses = zeros(1), zeros(1), column()
        _follow_pointers(self, column())

    def role(self, inst: int) -> int:
        return self.roles.role[self.code.shape[inst]]

    def root_of(self, value: int) -> int:
        return self.root[value] if value > 0 and self.root[value] else value

    def anchor_of(self, value: int) -> int:
        return self.anchor[value] if value > 0 and self.anchor[value] else value

    def offset_of(self, value: int) -> int:
        return self.offset[value] if value > 0 else 0

    def object_of(self, value: int) -> int:
        return self.object[value] if value > 0 else 0

    def size_of(self, object: int) -> int:
        return self.roles.size[self.code.shape[self.made_by[object]]]

    def number(self, value: int) -> int:
        """The signed value of an integer, or UNKNOWN."""
        if value > 0:
            return self.offset[value] if self.is_number[value] else UNKNOWN
        constants = self.code.constants
        return constants.small[-value] if constants.has(value, IS_SMALL) else UNKNOWN

    def source(self, access: int) -> int:
        """The pointer that a load or a copy reads through, else 0."""
        role = self.role(access)
        if role == LOAD:
            return self.code.operand(access, 0)
        return self.code.operand(access, 1) if role == COPY_BYTES else 0

    def destination(self, inst: int) -> int:
        """The pointer that a store, a copy or a fill writes through, else 0."""
        role = self.role(inst)
        if role <= LOAD:
            return 0
        return self.code.operand(inst, 1 if role == STORE else 0)

    def length(self, access: int) -> int:
        """How many bytes it covers, or UNKNOWN."""
        if self.role(access) < COPY_BYTES:
            return self.roles.size[self.code.shape[access]]
        length = self.number(self.code.operand(access, 2))
        return length if length >= 0 else UNKNOWN

    def is_fixed(self, pointer: int, length: int) -> bool:
        """Whether so many bytes at a stack pointer have a constant place inside its object."""
        if self.anchor_of(pointer) != self.root_of(pointer) or length == UNKNOWN:
            return False
        return 0 <= self.offset[pointer] <= self.size_of(self.object[pointer]) - length

    def derive(self, result: int, pointer: int, distance: int) -> None:
        self.root[result], self.object[result] = self.root_of(pointer), self.object_of(pointer)
        offset = self.offset_of(pointer) + distance
        if abs(distance) < UNKNOWN and abs(offset) < UNKNOWN:
            self.anchor[result], self.offset[result] = self.anchor_of(pointer), offset

    def evaluate(self, inst: int, role: int) -> None:
        code = self.code
        x = self.number(code.operand(inst, 0))
        if x == UNKNOWN or (role == ZERO_EXTEND and x < 0):
            return
        if ADD <= role <= SHIFT:
            y = self.number(code.operand(inst, 1))
            if y == UNKNOWN or (role == SHIFT and not 0 <= y < 31):
                return
            if role == ADD:
                x += y
            elif role == SUBTRACT:
                x -= y
            else:
                x *= y if role == MULTIPLY else 1 << y
        if abs(x) < 1 << min(self.roles.size[code.shape[inst]], 31) - 1:  # so it has not wrapped
            self.is_number[code.result(inst)], self.offset[code.result(inst)] = 1, x

    def note_access(self, inst: int, pointer: int) -> int:
        object = self.object_of(pointer)
        if object and not self.is_fixed(pointer, self.length(inst)):
            self.facts[object] |= IS_INDEXED
        if object and not self.roles.is_plain[self.code.shape[inst]]:
            self.facts[object] |= IS_VOLATILE
        return object

    def note_escapes(self, inst: int) -> None:
        for at in self.code.operand_span(inst):
            self.facts[self.object_of(self.code.values[at])] |= ESCAPES

    def follow(self, inst: int, role: int) -> None:
        """Work out what an instruction that is no access gives."""
        code = self.code
        result, size = code.result(inst), self.roles.size[code.shape[inst]]
        if role == STACK_OBJECT:
            self.object[result] = len(self.made_by)
            self.made_by.append(inst)
            self.facts.append(0)
        elif role == GLOBAL_OBJECT:
            self.root[result] = self.anchor[result] = code.operand(inst, 0)
        elif role == MOVE_POINTER:
            steps = self.number(code.operand(inst, 1))
            self.derive(result, code.operand(inst, 0), steps * size)
        else:
            if role == SAME_VALUE:
                self.derive(result, code.operand(inst, 0), 0)
            if size:
                self.evaluate(inst, role)


@hot_loop
def _follow_pointers(pointers: Pointers, phis: Column) -> None:
    code = pointers.code
    for inst in range(code.length()):
        role = pointers.role(inst)
        if role >= LOAD:
            read = pointers.note_access(inst, pointers.source(inst))
            if pointers.note_access(inst, pointers.destination(inst)) or read:
                pointers.accesses.append(inst)
            if role == STORE:
                pointers.facts[pointers.object_of(code.operand(inst, 0))] |= ESCAPES
        elif role != OTHER:
            pointers.follow(inst, role)
        elif code.has(inst, IS_PHI):
            phis.append(inst)  # its operands may come later
        else:
            pointers.note_escapes(inst)
    for phi in phis:
        pointers.note_escapes(phi)
