"""The tokens of one statement or entity, for the recursive-descent parsers.

The scanner sees one character a byte, so that its positions are the lexer's.
"""

import re
from collections.abc import Callable, Iterator
from typing import NoReturn

from mir import limits
from mir.errors import Source

NAME = r"[-\w$.\x80-\xff]"
_TOKEN = re.compile(
    rf"""(?:\s+|;.*|/\*.*?\*/)*
    ([%@!$c]?"[^"\n]*" | -?\d[-+\w$.\x80-\xff]* | [%@!\#]?{NAME}+ | :: | \S | )""",
    re.VERBOSE | re.ASCII,
)
_ESCAPE = re.compile(rb"\\([0-9a-fA-F]{2}|\\)")
_CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}


class Scanner:
    def __init__(self, source: Source, start: int, end: int) -> None:
        self.source, self.base = source, start
        self.text = source.data[start:end].decode("latin-1")
        self.token, self.position, self.depth = "", 0, 0
        self.seek(0)

    def seek(self, position: int) -> None:
        found = _TOKEN.match(self.text, position)
        assert found
        self.previous_end = position
        self.token, self.position = found[1], found.start(1)

    def take(self) -> str:
        token = self.token
        self.seek(self.position + len(token))
        return token

    def peek(self) -> str:
        """The token after the current one."""
        found = _TOKEN.match(self.text, self.position + len(self.token))
        return found[1] if found else ""

    def accept(self, token: str) -> bool:
        return self.token == token and bool(self.take())

    def expect(self, *tokens: str) -> None:
        for token in tokens:
            if not self.accept(token):
                self.expected(f"'{token}'")

    def expect_end(self) -> None:
        if self.token:
            self.expected("the end of the line")

    def at_number(self) -> bool:
        return self.token.removeprefix("-")[:1].isdigit()

    def at_word(self) -> bool:
        return self.token[:1].isalpha() or self.token[:1] == "_"

    def integer(self, least: int = 0) -> int:
        digits = self.token.removeprefix("-")
        if not (digits.isascii() and digits.isdigit() and len(digits) <= 20):
            self.expected("a whole number")
        if int(self.token) < least:
            self.fail(f"this number must be at least {least}")
        return int(self.take())

    def alignment(self) -> int:
        position, value = self.position, self.integer(1)
        if value.bit_count() != 1 or value > 1 << 32:
            self.fail("an alignment must be a power of two, up to 2**32", position=position)
        return value

    def name(self, sigil: str) -> str:
        if self.token[:1] != sigil or len(self.token) < 2:
            self.expected(f"a name that starts with '{sigil}'")
        return readable(self.take()[1:])

    def string(self) -> str:
        if len(self.token) < 2 or self.token[0] != '"':
            self.expected("a string in double quotes")
        return readable(self.take())

    def items(self, closer: str) -> Iterator[None]:
        """Yields once for each item of a list with commas, and takes its closing bracket."""
        if not self.accept(closer):
            yield
            while self.accept(","):
                yield
            self.expect(closer)

    def skip_group(self, take: Callable[[], object] | None = None) -> None:
        """Skip a token, or a bracket and all up to its partner."""
        closers: list[str] = []
        while True:
            if not self.token:
                self.expected(f"'{closers[-1]}'" if closers else "more")
            if self.token in _CLOSERS:
                closers.append(_CLOSERS[self.token])
            elif closers and self.token == closers[-1]:
                closers.pop()
            (take or self.take)()
            if not closers:
                return

    def descend(self) -> None:
        """Call on entering a nested construct, and lower `depth` on leaving it."""
        self.depth += 1
        if self.depth > limits.NESTING:
            self.fail(f"types and constants nest at most {limits.NESTING} deep")

    def expected(self, what: str, advice: str = "") -> NoReturn:
        if not self.token:
            self.fail(f"expected {what}, but the line ends", advice, self.previous_end)
        self.fail(f"expected {what}, found '{readable(self.token[:60])}'", advice)

    def fail(self, message: str, advice: str = "", position: int | None = None) -> NoReturn:
        offset = self.base + (self.position if position is None else position)
        raise self.source.error_at(offset, message, advice)


def unescape(quoted: str) -> bytes:
    """The bytes that a name or a string stands for."""
    raw = quoted.replace('"', "").encode("latin-1")
    return _ESCAPE.sub(
        lambda found: b"\\" if found[1] == b"\\" else bytes([int(found[1], 16)]), raw
    )


def readable(token: str) -> str:
    if token.isascii() and '"' not in token and "\\" not in token:
        return token
    return unescape(token).decode(errors="replace")
