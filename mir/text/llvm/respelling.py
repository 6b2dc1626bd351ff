"""Rewrites rare spellings of LLVM IR into ones that the reader knows. Every line keeps its number.

This runs only after reading has failed, so ordinary input does not pay for it.
"""

import re
from collections.abc import Iterator

from mir.text.lexer import Lexer
from mir.text.scanner import NAME

_NAMED = re.compile(rf'%?("[^"\n]*"|{NAME}+)(:|\s*=)'.encode())
_TERMINATOR = re.compile(rb"(ret|br|switch|unreachable)\b")
_NO_VALUE = re.compile(rb"store\b|fence\b|[^@%]*\bcall\b[^@%]*\bvoid\b")
_BLOCK_ADDRESS = re.compile(rb"@__[\w.]*_block_invoke(_\d+)?(?=\s+to\b)")
_SYMBOL = rf'@(?:"[^"\n]*"|{NAME}+)'
_ALIAS = re.compile(rf"^({_SYMBOL})\s*=[\w ]*\balias [^@\n]*({_SYMBOL}) *$".encode(), re.MULTILINE)
_SYMBOL_OR_STRING = re.compile(rf'{_SYMBOL}|"[^"\n]*"'.encode())


def resolve_aliases(text: bytes) -> bytes:
    """Write each symbol in place of its other names, which C++ gives to constructors."""
    listed = dict(_ALIAS.findall(text))
    symbols = {alias: symbol for alias, symbol in listed.items() if symbol not in listed}
    text = _ALIAS.sub(lambda found: b"" if found[1] in symbols else found[0], text)
    return _SYMBOL_OR_STRING.sub(lambda found: symbols.get(found[0], found[0]), text)


def respell(lexer: Lexer, first_numbers: dict[int, int]) -> bytes:
    """`first_numbers` gives, by a function's entity, the first number that its body may take."""
    pieces: list[bytes] = []
    copied = 0
    for entity, number in first_numbers.items():
        for position, name in _missing_names(lexer, entity, number):
            pieces += lexer.text[copied:position], name.encode()
            copied = position
    # Clang calls an OpenCL block directly, so nothing reads the address that its literal holds.
    return _BLOCK_ADDRESS.sub(b"null", b"".join([*pieces, lexer.text[copied:]]))


def _missing_names(lexer: Lexer, entity: int, number: int) -> Iterator[tuple[int, str]]:
    """LLVM numbers the blocks and values that have no name, in order."""
    has_ended = False
    for statement in lexer.body(entity):
        start = lexer.start[statement]
        named = _NAMED.match(lexer.text, start)
        if has_ended and not (named and named[2] == b":"):
            yield start, f"{number}: "
            number += 1
        has_ended = not named and bool(_TERMINATOR.match(lexer.text, start))
        if named:
            number = int(named[1]) + 1 if named[1].isdigit() and len(named[1]) < 12 else number
        elif not has_ended and not _NO_VALUE.match(lexer.text, start, lexer.end[statement]):
            yield start, f"%{number} = "
            number += 1
