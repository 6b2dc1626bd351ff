"""Which objects each value may lead to: a points-to analysis, in the manner of Andersen's.

A value's facts are a set of object numbers and marks. They flow through integers and through
memory too. Python works on each distinct set once; a hot loop takes their numbers to a fixed point.
"""

from collections.abc import Iterable

import attrs

from mir.analysis.uses import definitions
from mir.errors import Refusal
from mir.ir import opcodes as op
from mir.ir.code import Code
from mir.ir.context import IS_SMALL
from mir.ir.module import Parameter
from mir.ir.shapes import Shape
from mir.ir.types import Type
from mir.jit import Column, Table, cold, hot_loop, zeros
from mir.passes.addressing.inventory import Entry, Inventory
from mir.passes.addressing.objects import (
    ARGUMENTS,
    HOST_KINDS,
    WORD,
    Argument,
    block_size,
    place_arguments,
)
from mir.passes.addressing.resources import Resources
from mir.tables import Lists, Memo, Registry, get, put

# Marks: it may be null, or between words; its slot may differ between work-items; it is unknown.
NULL, BETWEEN_WORDS, DIVERGENT, FROM_HOST, FROM_INTEGER = range(-1, -6, -1)

# How facts pass through an instruction.
MIXES, STOPS, MOVES, MOVES_BY_WORDS, MOVES_BY_BYTES = range(5)
LOADS, STORES, UPDATES, STACK, GLOBAL, ENTERS, RARE = range(5, 12)
ROLES = {
    **dict.fromkeys((op.G_ICMP, op.G_FCMP, op.G_RESOURCE_SIZE, op.G_RESOURCE_MAPPED), STOPS),
    **dict.fromkeys((op.G_LOAD, op.G_ZEXTLOAD, op.G_SEXTLOAD), LOADS),
    **dict.fromkeys((op.G_INTTOPTR, op.G_NON_UNIFORM), RARE),
    **dict.fromkeys((op.G_RESOURCE, op.G_RESOURCE_COUNTER, op.G_RESOURCE_COUNT), RARE),
    op.G_TRY_ADDRSPACE_CAST: RARE,
    op.G_RESOURCE_POINTER: ENTERS,
    op.G_PTR_ADD: MOVES,
    op.G_PTRMASK: MOVES_BY_BYTES,
    op.G_STORE: STORES,
    op.G_FRAME_INDEX: STACK,
    op.G_GLOBAL_VALUE: GLOBAL,
}
MULTIPLIES, SHIFTS = 1, 2


def is_reference(type: Type) -> bool:
    return type.element.is_pointer or type.is_handle


def _role(shape: Shape) -> int:
    if shape.opcode is op.G_PTR_INDEX:
        return MOVES_BY_BYTES if shape.attributes[0] % WORD else MOVES_BY_WORDS
    return UPDATES if shape.opcode.name.startswith("G_ATOMIC") else ROLES.get(shape.opcode, MIXES)


def _scaling(shape: Shape) -> int:
    """Whether the product is exact, so that a quarter of it is a product too."""
    kind = {op.G_MUL: MULTIPLIES, op.G_SHL: SHIFTS}.get(shape.opcode, 0)
    return kind if kind and (shape.type.bits >= 64 or "nsw" in shape.flags) else 0


class Origins(Table):
    code: Code
    definition: Column  # by register
    facts: Column  # by register: the number of a set; 0 is the empty one
    constant_facts: Column  # by constant, plus one
    role: Column  # by shape
    scaling: Column  # by shape
    is_reference: Column  # by type
    unions: Memo
    reads: Memo  # by the address's facts, the type and the version
    entered: Column  # by a handle's facts: those of a pointer into it, plus one
    stack_objects: Memo
    is_written: Column  # by set
    signature: Column  # by a function's symbol: the list of its parameters' facts
    parameter_facts: Lists
    member_offset: Column  # by a global's symbol
    between_words: int  # the set of that mark alone
    version: int  # of what memory holds
    stack_count: int
    has_changed: int
    has_conversions: int  # from integers or memory to pointers
    is_settled: int  # so a conversion that has no object by now has none

    def __init__(self, inventory: Inventory, resources: Resources) -> None:
        self.inventory, self.resources, self.module = inventory, resources, inventory.module
        code = self.code = inventory.module.code
        self.definition, self.facts = definitions(code), zeros(code.registers)
        self.role, self.scaling = zeros(len(code.shapes)), zeros(len(code.shapes))
        self.is_reference = zeros(len(code.context.types))
        self.constant_facts, self.is_written, self.signature, self.member_offset = (
            zeros(1) for _ in range(4)
        )
        self.unions, self.reads, self.stack_objects = Memo(), Memo(), Memo()
        self.parameter_facts, self.entered = Lists(), zeros(1)
        self.sets = Registry[frozenset[int]]()
        self.sets.items[0], self.sets.ids[frozenset()] = frozenset(), 0
        self.between_words = self.set_of([BETWEEN_WORDS])
        self.version = self.stack_count = self.has_changed = 0
        self.has_conversions = self.is_settled = 0
        self.arguments: dict[int, tuple[Argument, ...]] = {}  # by signature
        self.read_sets: set[int] = set()
        self._signatures: dict[tuple[Parameter, ...], int] = {}
        self._stored: dict[int, frozenset[int]] = {}  # by object, in this function
        self._initial: dict[int, frozenset[int]] = {}
        for inst in code.first_uses():
            number = code.shape[inst]
            shape = code.shapes[number]
            self.role[number], self.scaling[number] = _role(shape), _scaling(shape)
            for type in filter(is_reference, shape.types):
                self.is_reference[code.context.types.id(type)] = 1

    def set_of(self, members: Iterable[int]) -> int:
        return self.sets.id(frozenset(members))

    def entries(self, facts: int) -> list[Entry]:
        return [self.inventory.entries[each] for each in sorted(self.sets[facts]) if each > 0]

    def refuse(self, inst: int, refusal: Refusal) -> Exception:
        return self.module.source.refuse(self.code.origin[inst], refusal)

    # Sources

    @cold
    def enter(self, inst: int) -> None:
        module, function = self.module, self.module.functions[self.code.function_name(inst)]
        if function.parameters not in self._signatures:
            try:
                local_bytes = module.options.local_arg_bytes
                arguments = place_arguments(function.parameters, module.layout, local_bytes)
            except Refusal as refusal:
                raise module.source.refuse(function.line, refusal) from None
            size = block_size(arguments)
            number = self.parameter_facts.append([self._passed(each, size) for each in arguments])
            self._signatures[function.parameters], self.arguments[number] = number, arguments
        number = self._signatures[function.parameters]
        put(self.signature, -self.code.operand(inst, 0), number)
        metadata = function.metadata | {ARGUMENTS: self.arguments[number]}
        module.functions[function.name] = attrs.evolve(function, parameters=(), metadata=metadata)
        self.version += bool(self._stored)
        self._stored = {}

    def _passed(self, argument: Argument, block_size: int) -> int:
        number = self.inventory.for_argument(argument, block_size).number
        marks = [BETWEEN_WORDS] * bool(argument.offset % WORD)
        return 0 if argument.kind == "scalar" else self.set_of([number, *marks])

    @cold
    def new_stack_object(self, inst: int, index: int) -> int:
        size, _ = self.code.shapes[self.code.shape[inst]].attributes
        return self.set_of([self.inventory.for_stack_object(index, size).number])

    @cold
    def meet_global(self, inst: int) -> None:
        name, symbol = self.code.function_name(inst), -self.code.operand(inst, 0)
        try:
            entry, offset = self.resources.member(name) or (self.inventory.for_global(name), 0)
            pending = [entry]
            for each in pending:  # the list grows
                if each.number not in self._initial:
                    pointed = self.inventory.addresses_in(each)
                    self._initial[each.number] = frozenset(other.number for other in pointed)
                    pending += pointed
        except Refusal as refusal:
            raise self.refuse(inst, refusal) from None
        marks = [BETWEEN_WORDS] * bool(offset % WORD)
        put(self.member_offset, symbol, offset)
        put(self.constant_facts, symbol, self.set_of([entry.number, *marks]) + 1)

    @cold
    def meet_constant(self, number: int) -> None:
        constant = self.code.constants[number]
        marks = [NULL, *[FROM_INTEGER, BETWEEN_WORDS] * bool(constant.integer)]
        put(self.constant_facts, number, self.set_of([] if constant.is_undefined else marks) + 1)

    @cold
    def follow_rare(self, inst: int) -> int:
        code, shape = self.code, self.code.shapes[self.code.shape[inst]]
        operands = [self.facts_of(inst, at) for at in code.operand_span(inst)]
        if shape.opcode is op.G_RESOURCE:
            slot = self.sets[operands[3]]
            return self.set_of({self.resources.entry_at[inst].number} | slot & {DIVERGENT})
        members, entries = self.sets[operands[0]], self.entries(operands[0])
        match shape.opcode:
            case op.G_INTTOPTR:
                members = self._converted(members)
            case op.G_NON_UNIFORM:
                members |= {DIVERGENT}
            case op.G_TRY_ADDRSPACE_CAST:
                members |= {NULL}
            case op.G_RESOURCE_POINTER:
                flat = [each.object for each in entries if not each.object.has_records]
                if any((each.stride or 1) % WORD for each in flat):
                    members |= {BETWEEN_WORDS}
            case op.G_RESOURCE_COUNTER | op.G_RESOURCE_COUNT:
                try:
                    for entry in entries:
                        self.resources.add_counter(entry, inst)
                except Refusal as refusal:
                    raise self.refuse(inst, refusal) from None
                members = members if shape.type.is_handle else frozenset()
        return self.set_of(members)

    def _converted(self, members: frozenset[int]) -> frozenset[int]:
        self.has_conversions = 1
        is_lost = self.is_settled and max(members, default=0) <= 0
        return members | {NULL, BETWEEN_WORDS, *[FROM_INTEGER] * is_lost}

    # Memory

    @cold
    def read(self, address: int, is_reference: int) -> int:
        members: frozenset[int] = frozenset()
        self.read_sets.add(address)
        for entry in self.entries(address):
            members = members.union(
                self._initial.get(entry.number, ()),
                self._stored.get(entry.number, ()),
                [FROM_HOST] * (is_reference and entry.object.kind in HOST_KINDS),
            )
        return self.set_of(self._converted(members) if is_reference else members)

    @cold
    def note_written(self, inst: int, address: int) -> None:
        put(self.is_written, address, 1)
        for entry in self.entries(address):
            if entry.is_shared_variable:
                message = f"@{entry.symbol} is a variable in global memory, which this target"
                refusal = Refusal(f"{message} can only read", "pass a buffer instead")
                raise self.refuse(inst, refusal)

    @cold
    def write(self, address: int, value: int) -> None:
        for entry in self.entries(address):
            held = self._stored.get(entry.number, frozenset())
            if not self.sets[value] <= held:
                self._stored[entry.number] = held | self.sets[value]
                self.version += 1
                self.has_changed = 1

    @cold
    def new_union(self, first: int, second: int) -> int:
        return self.set_of(self.sets[first] | self.sets[second])

    # What runs for each instruction

    def union(self, first: int, second: int) -> int:
        if first == second or first == 0 or second == 0:
            return max(first, second)
        key = self.unions.pair_key(first, second)
        if not self.unions.values[key]:
            self.unions.values[key] = self.new_union(first, second)
        return self.unions.values[key]

    def facts_of(self, inst: int, at: int) -> int:
        value = self.code.values[at]
        if value > 0:
            return self.facts[value]
        if not self.is_reference[self.code.type_at(inst, at)]:
            return 0
        if not get(self.constant_facts, -value):
            self.meet_constant(-value)
        return self.constant_facts[-value] - 1

    def learn(self, register: int, facts: int) -> None:
        joined = self.union(self.facts[register], facts)
        if joined != self.facts[register]:
            self.facts[register], self.has_changed = joined, 1

    def word_scale(self, offset: int) -> int:
        """If an offset is a multiple of words, the bytes that one step of its index takes."""
        code, constants = self.code, self.code.constants
        if offset < 0:
            return (
                WORD if constants.has(offset, IS_SMALL) and constants.small[-offset] & 3 == 0 else 0
            )
        product = self.definition[offset]
        scaling = self.scaling[code.shape[product]]
        if not scaling or not constants.has(code.operand(product, 1), IS_SMALL):
            return 0
        scale = constants.small[-code.operand(product, 1)]
        if scaling == SHIFTS:
            scale = 1 << scale if 0 <= scale < 30 else 0
        return scale if scale & 3 == 0 else 0

    def load(self, inst: int) -> None:
        code = self.code
        address = self.facts_of(inst, code.first_operand(inst))
        is_reference = self.is_reference[code.type_at(inst, code.first[inst])]
        self.has_conversions |= is_reference
        self.reads.add(is_reference * (1 + self.is_settled))
        key = self.reads.pair_key(address, self.version)
        if not self.reads.values[key]:
            self.reads.values[key] = self.read(address, is_reference) + 1
        self.learn(code.result(inst), self.reads.values[key] - 1)

    def store(self, inst: int, address_at: int, value_at: int) -> None:
        address, value = self.facts_of(inst, address_at), self.facts_of(inst, value_at)
        if not get(self.is_written, address):
            self.note_written(inst, address)
        if value:
            self.write(address, value)

    def visit(self, inst: int) -> None:
        code, role = self.code, self.role[self.code.shape[inst]]
        first = code.first_operand(inst)
        if role <= STOPS:
            facts = 0
            for at in code.operand_span(inst):
                facts = self.union(facts, self.facts_of(inst, at))
            if facts and role == MIXES:
                for at in code.result_span(inst):
                    self.learn(code.values[at], facts)
        elif role <= MOVES_BY_BYTES:
            marks = 0 if role == MOVES_BY_WORDS else self.between_words
            if role == MOVES and self.word_scale(code.values[first + 1]):
                marks = 0
            self.learn(code.result(inst), self.union(self.facts_of(inst, first), marks))
        elif role == LOADS:
            self.load(inst)
        elif role == STORES:
            self.store(inst, first + 1, first)
        elif role == UPDATES:
            self.load(inst)
            for at in range(first + 1, code.first[inst + 1]):
                self.store(inst, first, at)
        elif role == ENTERS:
            handle = self.facts_of(inst, first)
            if not get(self.entered, handle):
                put(self.entered, handle, self.follow_rare(inst) + 1)
            self.learn(code.result(inst), self.entered[handle] - 1)
        elif role == RARE:
            self.learn(code.result(inst), self.follow_rare(inst))
        elif not self.facts[code.result(inst)]:
            self.learn(code.result(inst), self.source_facts(inst, role))

    def source_facts(self, inst: int, role: int) -> int:
        if role == GLOBAL:
            symbol = -self.code.operand(inst, 0)
            if not get(self.constant_facts, symbol):
                self.meet_global(inst)
            return self.constant_facts[symbol] - 1
        self.stack_count += 1
        key = self.stack_objects.pair_key(self.code.shape[inst], self.stack_count)
        if not self.stack_objects.values[key]:
            self.stack_objects.values[key] = self.new_stack_object(inst, self.stack_count)
        return self.stack_objects.values[key]

    def settle(self, start: int, end: int) -> None:
        self.has_changed = 1
        while self.has_changed:
            self.has_changed = 0
            for inst in range(start + 1, end):
                self.visit(inst)


@hot_loop
def find_origins(origins: Origins, starts: Column) -> None:
    code = origins.code
    for index in range(len(starts) - 1):
        start = starts[index]
        origins.enter(start)
        signature = origins.signature[-code.operand(start, 0)]
        for at in code.result_span(start):
            origins.facts[code.values[at]] = origins.parameter_facts.item(
                signature, at - code.first[start]
            )
        origins.stack_count = origins.has_conversions = origins.is_settled = 0
        origins.settle(start, starts[index + 1])
        if origins.has_conversions:
            origins.is_settled = 1
            origins.settle(start, starts[index + 1])
