"""Operand emission. Python encodes each shape once, with holes; a hot loop fills in the ids."""

from typing import Any

from mir.errors import Refusal
from mir.ir.code import Code
from mir.ir.opcode import ALLOCATES, IS_FUNCTION, IS_LABEL, IS_PHI, TERMINATOR
from mir.ir.shapes import Shape
from mir.ir.types import VOID, Type
from mir.ir.values import Address
from mir.jit import Column, Table, cold, column, hot, hot_loop, zeros
from mir.tables import Lists, Memo, get, put
from targets.spirv.builder import Ids, section_of
from targets.spirv.emit.declarations import Declarations
from targets.spirv.encoding import MOST_WORDS, Id, Later, SpirvError, encode, lookup, number_words
from targets.spirv.grammar import Entry

# A program is a shape's opcode and section, then pairs of one of these and its argument.
WORD, VALUE, NUMBER, UNUSED_RESULT = range(4)
MOST_CASES = 16383
STRUCTURE = ("OpFunction", "OpFunctionParameter", "OpFunctionEnd", "OpLabel")
MAY_BE_VOID = ("OpFunctionCall", "OpExtInst")


@hot
def signed(word: int) -> int:
    """Columns hold signed numbers."""
    return word - (word >> 31 << 32)


class _Emitter(Table):
    code: Code
    ids: Ids
    id_of: Column  # by register
    type_ids: Column  # by type, for parameters
    constants: Memo  # the id for a constant and a type
    programs: Lists
    program_of: Column  # by shape
    words: Column
    annotations: Column
    label: int  # opcodes
    parameter: int
    function_end: int
    has_lines: int
    origin: int  # of the last instruction in this block that was asked for its line

    def __init__(self, declarations: Declarations) -> None:
        self.declarations, self.module, self.b = declarations, declarations.module, declarations.b
        self.code, self.ids = self.module.code, self.b.ids
        self.id_of, self.constants = zeros(self.code.registers), Memo()
        self.programs, self.program_of = Lists(), zeros(len(self.code.shapes))
        self.words, self.annotations, self.type_ids = column(), column(), column()
        self.label, self.parameter, self.function_end, self.function = (
            lookup("Op", name).number
            for name in ("OpLabel", "OpFunctionParameter", "OpFunctionEnd", "OpFunction")
        )
        self.has_lines, self.origin = bool(self.module.options.debug), 0
        if self.has_lines:
            from targets.spirv.emit.lines import Lines

            self.lines = Lines(self.b, self.module.source)
        self.encodings: dict[int, tuple[list[Any], list[Entry]]] = self.code.context.cache(
            "spirv words", dict
        )

    def fail(self, inst: int, refusal: Refusal) -> Exception:
        return self.module.source.refuse(self.code.origin[inst], refusal)

    @cold
    def make_program(self, inst: int) -> int:
        number, declarations = self.code.shape[inst], self.declarations
        shape = self.code.shapes[number]
        try:
            if number not in self.encodings:
                self.encodings[number] = encode_shape(shape)
            words, used = self.encodings[number]
            self.b.require(used)
            program = [used[0].number, section_of(used[0].name) == "annotations"]
            for word in words:
                what = word.what if isinstance(word, Later) else None
                if isinstance(what, Type):
                    program += WORD, declarations.value_type(what)
                elif isinstance(what, str):
                    program += (WORD, self.b.OpExtInstImport(what)) if what else (UNUSED_RESULT, 0)
                elif what is None:
                    program += WORD, signed(word)
                else:
                    program += VALUE if word.is_id else NUMBER, what
            if used[0].name.startswith("OpAtomic") and any(
                t.is_scalar and t.bits == 64 for t in shape.types
            ):
                self.b.require_capability("Int64Atomics")
        except Refusal as refusal:
            raise self.fail(inst, refusal) from None
        return self.programs.append(program)

    @cold
    def make_constant(self, inst: int, constant: int, type: int) -> int:
        data = self.code.constants[constant].data
        try:
            if isinstance(data, Address):
                return self.declarations.symbol(data.symbol)
            return self.declarations.constant(self.code.context.types[type], data)
        except Refusal as refusal:
            raise self.fail(inst, refusal) from None

    @cold
    def write_number(self, inst: int, value: int) -> None:
        constant = self.code.constants[-value] if value < 0 else None
        if constant is None or constant.integer is None:
            raise self.fail(inst, SpirvError("this operand must be a constant integer"))
        self.words.extend(map(signed, number_words(constant.integer, constant.type.bits)))

    @cold
    def begin_function(self, inst: int) -> None:
        code, declarations = self.code, self.declarations
        function = self.module.functions[code.function_name(inst)]
        types = declarations.parameter_types[function.name] = code.shapes[code.shape[inst]].results
        try:
            result, function_type = declarations.function_type(function, types)
        except Refusal as refusal:
            raise self.fail(inst, refusal) from None
        id, control = (
            declarations.symbol(function.name),
            lookup("FunctionControl", declarations.control(function)),
        )
        self.words.extend((5 << 16 | self.function, result, id, control.number, function_type))
        if not function.metadata and not any(p.attributes or p.byval for p in function.parameters):
            return
        ids = [Id(self.register_id(code.values[at])) for at in code.result_span(inst)]
        try:
            declarations.decorate_parameters(ids, function)
        except Refusal as refusal:
            raise self.fail(inst, refusal) from None

    @cold
    def make_type(self, type: int) -> int:
        return self.declarations.type(self.code.context.types[type])

    def write_parameters(self, inst: int) -> None:
        for at in self.code.result_span(inst):
            type = self.code.type_at(inst, at)
            if not get(self.type_ids, type):
                put(self.type_ids, type, self.make_type(type))
            self.words.append(3 << 16 | self.parameter)
            self.words.append(self.type_ids[type])
            self.words.append(self.register_id(self.code.values[at]))

    @cold
    def write_line(self, inst: int) -> None:
        self.words.extend(self.lines.words(self.code.origin[inst], not self.origin))
        self.origin = self.code.origin[inst]

    @cold
    def report_length(self, inst: int) -> None:
        message = (
            f"a SPIR-V instruction has at most {MOST_WORDS} words, and a switch {MOST_CASES} cases"
        )
        raise self.fail(inst, SpirvError(message))

    def register_id(self, register: int) -> int:
        if not self.id_of[register]:
            self.id_of[register] = self.ids.take()
        return self.id_of[register]

    def value_id(self, inst: int, at: int) -> int:
        value = self.code.values[at]
        if value > 0:
            return self.register_id(value)
        type = self.code.type_at(inst, at)
        key = self.constants.pair_key(value, type)
        if not self.constants.values[key]:
            self.constants.values[key] = self.make_constant(inst, -value, type)
        return self.constants.values[key]

    def run(self, inst: int, start: int, end: int, shift: int, out: Column) -> None:
        items, first = self.programs.items, self.code.first[inst] + shift
        for at in range(start, end, 2):
            if items[at] == WORD:
                out.append(items[at + 1])
            elif items[at] == VALUE:
                out.append(self.value_id(inst, first + items[at + 1]))
            elif items[at] == NUMBER:
                self.write_number(inst, self.code.values[first + items[at + 1]])
            else:
                out.append(self.ids.take())

    def write(self, inst: int) -> None:
        code, shape = self.code, self.code.shape[inst]
        if not self.program_of[shape]:
            self.program_of[shape] = self.make_program(inst)
        program = self.program_of[shape]
        start, end = self.programs.first[program], self.programs.first[program + 1]
        out = self.annotations if self.programs.item(program, 1) else self.words
        head = len(out)
        out.append(0)
        self.run(inst, start + 2, end, 0, out)
        group = code.shapes.group[shape]
        if group:
            repeats = (len(code.span(inst)) - code.shapes.types.size(shape)) // group
            for repeat in range(1, repeats + 1):
                self.run(inst, end - 2 * group, end, repeat * group, out)
            if repeats >= MOST_CASES and code.has(inst, TERMINATOR):
                self.report_length(inst)
        if len(out) - head > MOST_WORDS:
            self.report_length(inst)
        out[head] = signed((len(out) - head) << 16 | self.programs.item(program, 0))

    def write_variables(self, inst: int) -> None:
        """They must open the entry block, which starts at `inst`."""
        while not self.code.has(inst, TERMINATOR):
            if self.code.has(inst, ALLOCATES):
                self.write(inst)
            inst += 1


def encode_shape(shape: Shape) -> tuple[list[Any], list[Entry]]:
    """A hole holds a type, a value's index, a library's name, or "" for an id that nothing uses."""
    entry, listed = lookup("Op", shape.opcode.name), shape.attributes[0]
    indices = iter(range(len(shape.results), len(shape.types)))
    operands = [Later(next(indices)) if each is None else each for each in listed]
    library = str(listed[0]) if entry.name == "OpExtInst" and listed else ""
    if library:
        operands[0] = Later(library)
    _check_written(entry, shape)
    if "IdResult" in entry.operands:
        operands.insert(0, Later(0 if shape.results else ""))
    if "IdResultType" in entry.operands:
        operands.insert(0, Later(shape.type if shape.results else VOID))
    return encode(entry, operands, library=library)


def _check_written(entry: Entry, shape: Shape) -> None:
    """What no rule would select, but someone may write."""
    if entry.name in STRUCTURE or section_of(entry.name) not in ("functions", "annotations"):
        raise SpirvError(f"{entry.name} cannot stand in a function", "gmir writes these itself")
    has_result = "IdResult" in entry.operands
    if len(shape.results) > has_result:
        raise SpirvError(f"{entry.name} has too many results")
    if has_result and not shape.results and entry.name not in MAY_BE_VOID:
        raise SpirvError(f"{entry.name} needs a result")


def emit_functions(declarations: Declarations) -> None:
    emitter, sections = _Emitter(declarations), declarations.b.sections
    _emit_all(emitter)
    declarations.b.encoded_functions = emitter.words
    sections["annotations"].frombytes(emitter.annotations.tobytes())


@hot_loop
def _emit_all(emitter: _Emitter) -> None:
    code, words = emitter.code, emitter.words
    for inst in range(code.length()):
        if code.has(inst, IS_FUNCTION):
            emitter.begin_function(inst)
            emitter.write_parameters(inst)
        elif code.has(inst, IS_LABEL):
            words.append(2 << 16 | emitter.label)
            words.append(emitter.register_id(code.result(inst)))
            emitter.origin = 0
            if code.has(inst - 1, IS_FUNCTION):
                emitter.write_variables(inst)
        elif not code.has(inst, ALLOCATES):
            is_elsewhere = emitter.has_lines and code.origin[inst] != emitter.origin
            if is_elsewhere and not code.has(inst, IS_PHI):
                emitter.write_line(inst)
            emitter.write(inst)
        if inst + 1 == code.length() or code.has(inst + 1, IS_FUNCTION):
            words.append(1 << 16 | emitter.function_end)
