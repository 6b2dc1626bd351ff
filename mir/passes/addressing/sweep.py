"""Rewrites every instruction on pointers. A rule runs once for each shape and kinds of object."""

from typing import Any

from mir.errors import Refusal
from mir.ir import opcodes as op
from mir.ir.code import Code
from mir.ir.context import IS_ZERO, Context
from mir.ir.shapes import Shape
from mir.ir.types import SYMBOL, Type, s32
from mir.ir.values import Register, Value, splat, symbol
from mir.jit import Column, Table, cold, hot_loop, truncate, zeros
from mir.passes.addressing.inventory import NARROW_OFFSET_BITS, Entry
from mir.passes.addressing.objects import WORD, Object
from mir.passes.addressing.origins import NULL, Origins, is_reference
from mir.passes.addressing.rules import RULES, AddressBuilder, Candidate, Parts, Pointer, refuse
from mir.passes.addressing.words import ZERO
from mir.rewrite.rewriter import Rule
from mir.rewrite.templates import Stamper, Templates
from mir.tables import Lists, Memo, Registry, get, put

PART_COUNT = len(Parts._fields)
BASE_WORDS = PART_COUNT + Parts._fields.index("words")  # among the values of a G_PTR_ADD

# What the sweep does with a shape. Those from ACCESS on need to know their pointers' objects.
KEEP, SUBTRACT, PASS_ON, MOVE, ACCESS, COMPARE, STORE, GLOBAL, ENTER = range(9)
TREATMENTS = {
    **dict.fromkeys((op.COPY, op.G_ADDRSPACE_CAST, op.G_FREEZE, op.G_SELECT, op.G_PHI), PASS_ON),
    op.G_PTR_ADD: MOVE,
    op.G_ICMP: COMPARE,
    op.G_STORE: STORE,
    op.G_GLOBAL_VALUE: GLOBAL,
    op.FUNCTION: ENTER,
}

# All that a rule may know of a pointer: each candidate's object and whether it is small, and marks.
Profile = tuple[tuple[tuple[Object, bool], ...], frozenset[int]]


class _Cache:
    def __init__(self, context: Context) -> None:
        self.templates, self.by_key = Templates(context), Memo()
        self.profiles, self.signatures = Registry[Profile](), Registry[Any]()


def _treatment(shape: Shape) -> int:
    if shape.opcode in (op.FUNCTION, op.G_NON_UNIFORM) or any(map(is_reference, shape.types)):
        return TREATMENTS.get(shape.opcode, ACCESS)
    return SUBTRACT if shape.opcode is op.G_SUB else KEEP


def _outline(entry: Entry) -> tuple[Object, bool]:
    fits = (
        0 < entry.size < 1 << NARROW_OFFSET_BITS - 1 and entry.number < 1 << 32 - NARROW_OFFSET_BITS
    )
    return entry.object._replace(space=0, binding=0, name=""), fits


class Sweep(Table):
    code: Code
    origins: Origins
    stamper: Stamper
    by_key: Memo  # the template for a shape, a detail and the pointers' profiles
    treatment: Column  # by shape
    first_part: Column  # by register
    profile: Column  # by set of facts
    only_object: Column  # by set: its one object, if it is never null
    is_ignored: Column  # by set: whether stores to it are never read
    constants: Lists  # by set: those of its candidates
    signature: Column  # by the analysis's number for it: the cache's
    quarter: Column  # by constant
    zero: int
    pointer_to_integer: int  # the opcode

    def __init__(self, origins: Origins, keeps_records: bool) -> None:
        self.origins, self.module, self.keeps_records = origins, origins.module, keeps_records
        code, context = origins.code, origins.module.context
        self.cache = context.cache(
            (_Cache, self.module.layout, keeps_records), lambda: _Cache(context)
        )
        self.code, self.by_key = code, self.cache.by_key
        self.stamper = Stamper(self.cache.templates, code.successor())
        self.treatment, self.first_part = zeros(len(code.shapes)), zeros(code.registers)
        for inst in code.first_uses():
            self.treatment[code.shape[inst]] = _treatment(code.shapes[code.shape[inst]])
        self.signature, self.quarter = zeros(1), zeros(1)
        for number, arguments in origins.arguments.items():
            put(self.signature, number, self.cache.signatures.id(arguments))
        self.zero = self.number(0)
        self.pointer_to_integer = code.shapes.opcodes.id(op.G_PTRTOINT)
        self.profile, self.only_object, self.is_ignored = (
            zeros(len(origins.sets)) for _ in range(3)
        )
        self.constants = Lists()
        self._describe_sets()

    def _describe_sets(self) -> None:
        origins, operand = self.origins, self.code.constants.operand
        read = {entry.symbol for facts in origins.read_sets for entry in origins.entries(facts)}
        for facts, members in enumerate(origins.sets.items):
            entries, marks = origins.entries(facts), frozenset(each for each in members if each < 0)
            self.profile[facts] = self.cache.profiles.id((tuple(map(_outline, entries)), marks))
            if len(entries) == 1 and NULL not in marks:
                object = entries[0].object
                is_flat = object.slots == 1 and not object.has_records
                self.only_object[facts] = entries[0].number * is_flat
                self.is_ignored[facts] = object.kind == "private" and entries[0].symbol not in read
            for entry in entries:
                own = operand(symbol(entry.symbol))
                counter = operand(symbol(entry.counter.symbol)) if entry.counter else own
                self.constants.items.extend((own, self.number(entry.number), counter))
            if facts:
                self.constants.close()

    def number(self, value: int) -> int:
        return self.code.constants.operand(splat(s32, value))

    @cold
    def find_quarter(self, constant: int) -> None:
        type, value = self.code.constants[constant].type, self.code.constants.small[constant]
        put(self.quarter, constant, self.code.constants.operand(splat(type, value // WORD)))

    @cold
    def low_bits(self, constant: int) -> int:
        return self.number(self.code.constants[constant].integer or 0)

    @cold
    def record(self, inst: int, key: int) -> int:
        number, detail, *profiles = self.by_key[key]
        shape, treatment = self.code.shapes[number], self.treatment[number]
        types = list(shape.types)
        if treatment == SUBTRACT:
            types[1:] = [self.module.layout.stack_pointer] * 2
        bound: list[Value] = []
        described = iter(profiles)
        values = [self._stand_in(type, treatment, described, bound) for type in types]
        if treatment == MOVE and next(described):
            values[1] = values[1]._replace(parts=values[1].parts._replace(words=ZERO))
        b = AddressBuilder(self.module.layout, self.keeps_records)
        b.shape, b.results = shape, values[: len(shape.results)]
        b.detail = self.cache.signatures[detail] if treatment == ENTER else detail
        try:
            rule = Rule(RULES.get(shape.opcode, refuse), "addressing", (shape.opcode,))
            made = b.follow(rule, values[len(shape.results) :])
        except Refusal as refusal:
            raise self.origins.refuse(inst, refusal) from None
        results: list[Any] = []
        for result, value in zip(b.results, made, strict=True):
            is_pointer = isinstance(result, Pointer)
            results += zip(result.parts, value, strict=True) if is_pointer else [(result, value)]
        group_size = (PART_COUNT + 1) * bool(shape.opcode.group)
        return self.cache.templates.record(b, bound, results, group_size)

    def _stand_in(self, type: Type, treatment: int, profiles: Any, bound: list[Value]) -> Any:
        """What a rule sees of a value. It adds registers to `bound` as `bind` adds values."""

        def register(type: Type) -> Value:
            bound.append(Register(type))
            return bound[-1]

        if not is_reference(type):
            return register(type)
        parts = Parts(*[register(s32) for _ in range(PART_COUNT)])
        if treatment in (PASS_ON, MOVE):
            return Pointer(type, parts)
        outlines, marks = self.cache.profiles[next(profiles)]
        candidates = [Candidate(*each, *map(register, (SYMBOL, s32, SYMBOL))) for each in outlines]
        return Pointer(type, parts, candidates, marks)

    def bind_parts(self, value: int) -> None:
        bound = self.stamper.bound
        if value < 0:
            for _ in range(PART_COUNT - 1):
                bound.append(self.zero)
            bound.append(
                self.zero if self.code.constants.has(value, IS_ZERO) else self.low_bits(-value)
            )
            return
        if not self.first_part[value]:
            self.first_part[value] = self.stamper.out.new_registers(PART_COUNT)
        for part in range(PART_COUNT):
            bound.append(self.first_part[value] + part)

    def bind(self, inst: int, at: int, with_objects: bool) -> None:
        if not self.origins.is_reference[self.code.type_at(inst, at)]:
            self.stamper.bound.append(self.code.values[at])
            return
        self.bind_parts(self.code.values[at])
        if with_objects:
            facts = self.origins.facts_of(inst, at)
            self.by_key.add(self.profile[facts])
            for index in self.constants.span(facts):
                self.stamper.bound.append(self.constants.items[index])

    def object_at(self, inst: int, index: int) -> int:
        """The one object that an operand is known to lead to, else 0."""
        return self.only_object[self.origins.facts_of(inst, self.code.first_operand(inst) + index)]

    def conversion(self, inst: int, index: int) -> int:
        """The G_PTRTOINT that gives an operand, else 0."""
        value = self.code.operand(inst, index)
        source = self.origins.definition[value] if value > 0 else 0
        return source if self.code.opcode(source) == self.pointer_to_integer else 0

    def is_distance(self, inst: int) -> bool:
        first, second = self.conversion(inst, 0), self.conversion(inst, 1)
        if not first or not second:
            return False
        return self.object_at(first, 0) != 0 and self.object_at(first, 0) == self.object_at(
            second, 0
        )

    def detail(self, inst: int, treatment: int) -> int:
        code, origins = self.code, self.origins
        if treatment == MOVE:
            return origins.word_scale(code.operand(inst, 1))
        if treatment == GLOBAL:
            return origins.member_offset[-code.operand(inst, 0)]
        if treatment == ENTER:
            return self.signature[origins.signature[-code.operand(inst, 0)]]
        if treatment == COMPARE and self.object_at(inst, 0) == self.object_at(inst, 1):
            return min(self.object_at(inst, 0), 1)
        return 0

    def index_of(self, offset: int) -> int:
        """What `word_scale` multiplies."""
        if offset > 0:
            return self.code.operand(self.origins.definition[offset], 0)
        if not get(self.quarter, -offset):
            self.find_quarter(-offset)
        return self.quarter[-offset]

    def rewrite(self, inst: int, treatment: int) -> None:
        code, bound = self.code, self.stamper.bound
        detail = self.detail(inst, treatment)
        truncate(bound, 0)
        self.by_key.add(code.shape[inst])
        self.by_key.add(detail)
        if treatment == SUBTRACT:
            bound.append(code.result(inst))
            for index in range(2):
                source = self.conversion(inst, index)
                self.bind(source, code.first_operand(source), True)
        else:
            for at in code.span(inst):
                self.bind(inst, at, treatment >= ACCESS)
        if treatment == MOVE:  # most steps are from an object's start, and so need no addition
            self.by_key.add(1 if self.stamper.renamed(bound[BASE_WORDS]) == self.zero else 0)
        key = self.by_key.key()
        if treatment == MOVE and detail:
            bound.append(self.index_of(bound.pop()))
        if not self.by_key.values[key]:
            self.by_key.values[key] = self.record(inst, key)
        self.stamper.stamp(self.by_key.values[key], code.origin[inst])


@hot_loop
def rewrite_pointers(sweep: Sweep) -> None:
    code = sweep.code
    for inst in range(code.length()):
        treatment = sweep.treatment[code.shape[inst]]
        if treatment == KEEP or (treatment == SUBTRACT and not sweep.is_distance(inst)):
            sweep.stamper.keep(code, inst)
        elif (
            treatment != STORE
            or not sweep.is_ignored[sweep.origins.facts_of(inst, code.first[inst] + 1)]
        ):
            sweep.rewrite(inst, treatment)
