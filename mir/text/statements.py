"""Turns lexed statements into code. Python parses each form once, and a hot loop repeats it.

The parser claims the words that are values: registers, constants and symbols. Any other word that
it reads, such as the 4 of `align 4`, is structure: a statement that differs there is parsed anew.
"""

from collections.abc import Callable, Sequence

from mir.errors import Refusal, Source, did_you_mean
from mir.ir.builder import Builder
from mir.ir.code import Code
from mir.ir.context import Context
from mir.ir.layout import Layout
from mir.ir.types import LABEL, SYMBOL, UNKNOWN, Type
from mir.ir.values import Constant, Register, Value, symbol
from mir.jit import Column, Table, cold, column, hot_loop, truncate, zeros
from mir.rewrite.decisions import Decisions, Operand
from mir.rewrite.templates import Stamper, Templates
from mir.tables import Lists, Memo, get, put
from mir.text.lexer import Lexer, Vocabulary
from mir.text.numbers import parse_number
from mir.text.scanner import Scanner, readable

# A role is four numbers: which word it is, what it does, its type, and how many registers it takes.
USES, DEFINES, LITERAL, GIVEN = range(4)
ROLE_SIZE = 4


class Grammar(Table):
    """What the parser has decided so far, for one language and one layout."""

    templates: Templates
    decisions: Decisions
    roles: Lists  # by template
    literals: Memo  # the constant for a word and a type

    def __init__(self, context: Context) -> None:
        self.context = context
        self.templates, self.decisions = Templates(context), Decisions()
        self.roles, self.literals = Lists(), Memo()


class Recording:
    """A template in the making, and the roles of the words that it binds."""

    def __init__(self, grammar: Grammar, layout: Layout) -> None:
        self.grammar, self.b = grammar, Builder(layout)
        self.roles: list[int] = []
        self.bound: list[Register] = []
        self.results: list[tuple[Register, Value]] = []

    def bind(self, word: int, role: int, type: Type, values: list[Register]) -> list[Register]:
        type_id = 0 if type is UNKNOWN else self.grammar.context.types.id(type)
        self.roles += word, role, type_id, len(values)
        self.bound += values
        return values

    def finish(self) -> int:
        self.grammar.roles.append(self.roles)
        return self.grammar.templates.record(self.b, self.bound, self.results)


class Statement(Scanner):
    """A scanner that keeps track of which words were claimed."""

    def __init__(self, reader: "Reader", number: int) -> None:
        lexer = reader.lexer
        span = lexer.statement_words.span(number)
        start = lexer.start[number]
        self.word_at = {lexer.word_start[at] - start: at - span.start for at in span}
        self.asked: dict[int, None] = {}
        self.recording = Recording(reader.grammar, reader.layout)
        self.b = self.recording.b
        super().__init__(reader.source, start, lexer.end[number])

    def take(self) -> str:
        if self.position in self.word_at:
            self.asked[self.word_at[self.position]] = None
        return super().take()

    def ignore(self) -> str:
        """Take a token that has no bearing on the result."""
        return super().take()

    def ignore_rest(self) -> None:
        self.seek(len(self.text))

    def claim(self, sigil: str = "") -> int:
        """Take a word as a value, and return its index."""
        if (
            self.position not in self.word_at
            or not self.token.startswith(sigil)
            or self.token == sigil
        ):
            self.expected(f"a name that starts with '{sigil}'")
        index = self.word_at[self.position]
        self.ignore()
        return index

    def registers(self, word: int, role: int, type: Type, parts: Sequence[Type]) -> list[Register]:
        return self.recording.bind(word, role, type, [Register(part) for part in parts])

    def define(self, word: int, type: Type, values: Sequence[Value]) -> None:
        results = self.registers(word, DEFINES, type, [value.type for value in values])
        self.recording.results += zip(results, values, strict=True)

    def literal(self, type: Type) -> Value:
        """A number, or for SYMBOL a name. Its value stays out of the template unless it is read."""
        try:
            known = make_literal(self.token, type)
        except Refusal as refusal:
            self.fail(refusal.message)
        word = self.claim("@" if type is SYMBOL else "")
        operand = Operand(type.plain, word, known, self.asked)
        return self.recording.bind(word, LITERAL, type, [operand])[0]


def make_literal(text: str, type: Type) -> Constant:
    if type is SYMBOL:
        return symbol(readable(text[1:]))
    return Constant(type.plain, parse_number(text, type))


class Reader(Table):
    lexer: Lexer
    grammar: Grammar
    stamper: Stamper
    meaning: Column  # by word: what its being the same means in this module
    register: Column  # by word: its first register, if that is in the current function
    function_start: int  # the current function's first register
    name: Column  # by register: its word
    type: Column
    first_line: Column  # of its first use; 0 once it is defined
    # By function: its template, the list of its words, its line, and its statements.
    headers: Lists

    def __init__(
        self,
        source: Source,
        lexer: Lexer,
        grammar: Grammar,
        layout: Layout,
        parse: Callable[[Statement], None],
        meaning_of: Callable[[str], int],
    ) -> None:
        self.source, self.lexer, self.grammar, self.layout = source, lexer, grammar, layout
        self.parse, self.meaning_of, self.context = parse, meaning_of, grammar.context
        self.vocabulary = vocabulary_of(self.context)
        self.stamper = Stamper(grammar.templates, Code(self.context), is_lenient=True)
        self.meaning, self.register, self.function_start = column(), column(), 0
        self.name, self.type, self.first_line = zeros(1), zeros(1), zeros(1)
        self.headers = Lists()

    def add_function(self, entity: int, template: int, words: Sequence[int]) -> None:
        lexer, body = self.lexer, self.lexer.body(entity)
        listed = lexer.statement_words.append(words)
        self.headers.append((template, listed, lexer.entity_line[entity], body.start, body.stop))

    def read(self) -> Code:
        self.register = zeros(self.vocabulary.words.count())
        try:
            _read_functions(self)
        finally:
            self.context.vocabulary_size = len(self.register) + self.vocabulary.forms.count()
        return self.stamper.finish()

    def namer(self) -> Callable[[int], str | None]:
        """A function that gives a register's name, and keeps no more of the reader alive."""
        names, spelling = self.name, self.vocabulary.spelling
        return lambda register: readable(spelling(get(names, register))) or None

    @cold
    def record(self, number: int) -> int:
        statement = Statement(self, number)
        try:
            self.parse(statement)
        except Refusal as refusal:
            statement.fail(refusal.message, refusal.advice, 0)
        words, decisions = self.lexer.statement_words[number], self.grammar.decisions
        answers = [(index, self.answer(words[index])) for index in statement.asked]
        root = decisions.root(self.lexer.form[number])
        return decisions.learn(root, answers, statement.recording.finish())

    @cold
    def find_meaning(self, word: int) -> int:
        """Words stand for themselves, unless the module gives them a meaning that others share."""
        return -self.meaning_of(self.vocabulary.spelling(word)) or word

    @cold
    def make_literal(self, word: int, type: int, line: int) -> int:
        text, kind = self.vocabulary.spelling(word), self.context.types[type]
        try:
            return self.context.constants.operand(
                make_literal(text if kind is SYMBOL else text[1:], kind)
            )
        except Refusal as refusal:
            raise self.source.error(line, refusal.message, near=text[1:]) from None

    @cold
    def report_type(self, register: int, type: int, line: int) -> None:
        name, types = self.namer()(register) or "", self.context.types
        message = (
            f"type mismatch: {name} is {types[type]} here, but {types[self.type[register]]} before"
        )
        raise self.source.error(line, message, near=name)

    @cold
    def report_redefined(self, register: int, line: int) -> None:
        name = self.namer()(register) or ""
        advice = "SSA form needs a new name for each definition"
        raise self.source.error(line, f"{name} is defined twice", advice, name)

    @cold
    def report_undefined(self, register: int) -> None:
        namer = self.namer()
        name = namer(register) or ""
        others = range(self.function_start, min(len(self.name), self.function_start + 2000))
        defined = [namer(each) or "" for each in others if not self.first_line[each]]
        if name.startswith("%stack."):
            message, advice = (
                f"undefined stack object {name}",
                "list its id and size under 'stack:'",
            )
            raise self.source.error(self.first_line[register], message, advice, name)
        is_block = self.type[register] == self.context.types.id(LABEL) or name.startswith("%bb.")
        message = f"undefined {'block' if is_block else 'register'} {name}"
        raise self.source.error(
            self.first_line[register], message, did_you_mean(name, defined), name
        )

    def answer(self, word: int) -> int:
        if not get(self.meaning, word):
            put(self.meaning, word, self.find_meaning(word))
        return self.meaning[word]

    def find_template(self, number: int) -> int:
        decisions = self.grammar.decisions
        node = decisions.root(self.lexer.form[number])
        while decisions.asks(node):
            word = self.lexer.statement_words.item(number, decisions.question(node))
            node = decisions.follow(node, self.answer(word))
        return decisions.values[node] or self.record(number)

    def find_literal(self, word: int, type: int, line: int) -> int:
        literals = self.grammar.literals
        key = literals.pair_key(word, type)
        if not literals.values[key]:
            literals.values[key] = self.make_literal(word, type, line)
        return literals.values[key]

    def find_register(self, word: int, type: int, parts: int, line: int) -> int:
        register = self.register[word]
        if register < self.function_start:
            register = self.register[word] = self.stamper.out.new_registers(max(parts, 1))
            put(self.name, register, word)
            put(self.type, register, type)
            put(self.first_line, register, line)
        elif type and type != self.type[register]:
            if self.type[register]:
                self.report_type(register, type, line)
            self.type[register] = type
        return register

    def stamp(self, template: int, words: int, line: int) -> None:
        roles, bound = self.grammar.roles, self.stamper.bound
        truncate(bound, 0)
        for at in range(roles.first[template], roles.first[template + 1], ROLE_SIZE):
            word = self.lexer.statement_words.item(words, roles.items[at])
            role, type, parts = roles.items[at + 1], roles.items[at + 2], roles.items[at + 3]
            if role >= LITERAL:
                bound.append(word if role == GIVEN else self.find_literal(word, type, line))
                continue
            register = self.find_register(word, type, parts, line)
            if role == DEFINES:
                if not self.first_line[register]:
                    self.report_redefined(register, line)
                self.first_line[register] = 0
            for part in range(parts):
                bound.append(register + part)
        self.stamper.stamp(template, line)


def vocabulary_of(context: Context) -> Vocabulary:
    return context.cache("vocabulary", Vocabulary)


@hot_loop
def _read_functions(reader: Reader) -> None:
    headers = reader.headers
    for function in range(1, headers.count()):
        reader.function_start = reader.stamper.out.registers
        reader.stamp(
            headers.item(function, 0), headers.item(function, 1), headers.item(function, 2)
        )
        if reader.lexer.is_mir:  # its first label may be missing, so the next one must not move up
            reader.stamper.function_end = 0
        for number in range(headers.item(function, 3), headers.item(function, 4)):
            reader.stamp(reader.find_template(number), number, reader.lexer.first_line[number])
        for register in range(reader.function_start, len(reader.first_line)):
            if reader.first_line[register]:
                reader.report_undefined(register)
