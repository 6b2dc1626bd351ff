"""Reads a module of LLVM IR text."""

import functools
import re

from mir.analysis.verify import accept
from mir.errors import CompileError, Source
from mir.ir import opcodes as op
from mir.ir.context import Context
from mir.ir.module import Module
from mir.ir.shapes import Shape
from mir.ir.types import LABEL, SYMBOL, Type
from mir.ir.values import Register, symbol
from mir.text.builtins import finish_builtins, is_builtin
from mir.text.lexer import Lexer
from mir.text.llvm.declarations import Declarations, Header
from mir.text.llvm.instructions import InstructionParser
from mir.text.scanner import NAME, readable
from mir.text.statements import DEFINES, GIVEN, Grammar, Reader, Recording, vocabulary_of

_LABEL = re.compile(rf'("[^"\n]*"|{NAME}+):'.encode())
_MAY_BE_SPELLING = re.compile(r"undefined \w+ %\d+$|follow|_block_invoke")
DEFINED_FUNCTION = 1  # the meaning of its name; a named type's is above this


def read_llvm(source: Source, context: Context, triple: str | None, default_triple: str) -> Module:
    def declare(source: Source) -> Declarations:
        lexer = Lexer(source.data, vocabulary_of(context), is_mir=False)
        return Declarations(source, lexer, range(len(source.data)), triple, default_triple)

    try:
        declared = declare(source)
    except CompileError as error:
        if "'alias'" not in error.diagnostics[0].message:
            raise
        from mir.text.llvm.respelling import resolve_aliases

        declared = declare(Source(source.path, resolve_aliases(source.data)))
    source, lexer = declared.source, declared.lexer
    declared.check_whole()
    try:
        return _read_bodies(declared, context)
    except CompileError as error:
        if not _MAY_BE_SPELLING.search(error.diagnostics[0].message):
            raise
        from mir.text.llvm.respelling import respell

        numbers = {each.entity: _first_number(lexer, each) for each in declared.headers.values()}
        if (data := respell(lexer, numbers)) == source.data:
            raise
    return read_llvm(Source(source.path, data), context, triple, default_triple)


def _read_bodies(declared: Declarations, context: Context) -> Module:
    source, lexer, layout = declared.source, declared.lexer, declared.layout

    def meaning_of(word: str) -> int:
        if word[0] == "%" and (type := declared.named_type(readable(word[1:]))):
            return DEFINED_FUNCTION + context.types.id(type)
        return DEFINED_FUNCTION * (word[0] == "@" and readable(word[1:]) in declared.headers)

    reader = Reader(
        source,
        lexer,
        context.cache(("llvm", layout), lambda: Grammar(context)),
        layout,
        lambda statement: InstructionParser(
            statement, declared.types, declared.headers
        ).statement(),
        meaning_of,
    )
    for name, header in declared.headers.items():
        _add_function(reader, name, header)
    functions = {
        name: function
        for name, function in declared.functions.items()
        if function.is_defined or not is_builtin(name)
    }
    module = Module(reader.read(), layout, source, functions, declared.globals)
    module.register_name = reader.namer()
    accept(module)
    finish_builtins(module)
    return module


def _has_label(lexer: Lexer, header: Header) -> bool:
    first = lexer.first_statement[header.entity]
    return first < len(lexer.start) and bool(_LABEL.match(lexer.text, lexer.start[first]))


def _first_number(lexer: Lexer, header: Header) -> int:
    """The number that comes after those of the parameters and the first block."""
    return int(_numbered(*header.names, *[""] * (not _has_label(lexer, header)), "")[-1][1:])


def _add_function(reader: Reader, name: str, header: Header) -> None:
    lexer, context = reader.lexer, reader.context
    has_label = _has_label(lexer, header)
    names = _numbered(*header.names, *[""] * (not has_label))
    words = [context.constants.operand(symbol(name)), *map(reader.vocabulary.word, names)]
    key = "header", reader.layout, header.types, not has_label
    template = context.cache(key, lambda: _record_header(reader, header.types, not has_label))
    reader.add_function(header.entity, template, words)


@functools.lru_cache(maxsize=256)
def _numbered(*names: str) -> list[str]:
    """LLVM numbers the parameters that have no name, and then the first block."""
    spelled, number = [], 0
    for name in names:
        spelled.append(name or f"%{number}")
        if spelled[-1][1:].isdecimal() and len(name) < 12:
            number = int(spelled[-1][1:]) + 1
    return spelled


def _record_header(reader: Reader, types: tuple[Type, ...], starts_block: bool) -> int:
    recording = Recording(reader.grammar, reader.layout)
    name = recording.bind(0, GIVEN, SYMBOL, [Register(SYMBOL)])
    parameters = []
    for word, type in enumerate(types, 1):
        leaves = [Register(leaf.plain) for leaf, _ in reader.layout.leaves(type)]
        parameters += recording.bind(word, DEFINES, type, leaves)
    shape = Shape(op.FUNCTION, tuple(each.type for each in parameters), (SYMBOL,))
    recording.b.append(shape, parameters, name)
    if starts_block:
        recording.b.start(recording.bind(len(types) + 1, DEFINES, LABEL, [Register(LABEL)])[0])
    return recording.finish()
