"""Diagnostics: what is wrong with the input, where, and what to do about it."""

import functools
from collections.abc import Iterable

import attrs

LONGEST_EXCERPT = 200


@attrs.frozen
class Diagnostic:
    path: str
    line: int
    column: int
    message: str
    source_line: str = ""
    advice: str = ""

    def __str__(self) -> str:
        lines = [f"{self.path}:{self.line}:{self.column}: error: {self.message}"]
        if self.source_line:
            start = max(0, self.column - LONGEST_EXCERPT // 2)
            excerpt = self.source_line[start : start + LONGEST_EXCERPT]
            lines.append("".join(c if c.isprintable() else " " for c in excerpt))
            lines.append(" " * (self.column - 1 - start) + "^")
        return "\n".join([*lines, self.advice] if self.advice else lines)


class CompileError(Exception):
    """A fault or an unsupported feature in the input."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.diagnostics = diagnostics

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


class Refusal(Exception):
    """Raised by a rule or a check that does not know the line. Its caller adds that."""

    def __init__(self, message: str, advice: str = "") -> None:
        super().__init__(message)
        self.message, self.advice = message, advice


class UndefinedBehaviour(Refusal):
    """A running program did something that has no meaning, such as dividing by zero."""


class UsageError(ValueError):
    """An option that makes no sense, whatever the input."""


class Source:
    """The text that a module was read from, as UTF-8."""

    def __init__(self, path: str, data: bytes = b"") -> None:
        self.path, self.data = path, data

    def error(self, line: int, message: str, advice: str = "", near: str = "") -> CompileError:
        """An error at the word `near` in a line, or else at the line's first word."""
        line = max(line, 1)
        text = self.line(line)
        column = len(text) - len(text.lstrip())
        if near:
            import re

            if found := re.search(re.escape(near) + r"(?![\w$-])", text):
                column = found.start()
        return CompileError(Diagnostic(self.path, line, column + 1, message, text, advice))

    def error_at(self, offset: int, message: str, advice: str = "") -> CompileError:
        line = self.line_of(offset)
        before = self.data[self.data.rfind(b"\n", 0, offset) + 1 : offset]
        column = len(before.decode(errors="replace")) + 1
        return CompileError(Diagnostic(self.path, line, column, message, self.line(line), advice))

    def refuse(self, line: int, refusal: Refusal) -> CompileError:
        return self.error(line, refusal.message, refusal.advice)

    def line_of(self, offset: int) -> int:
        return self.data.count(b"\n", 0, offset) + 1

    @functools.cached_property
    def lines(self) -> list[str]:
        """For those who need many. Line 1 is at index 0."""
        return self.data.decode(errors="replace").split("\n")

    def line(self, number: int) -> str:
        lines = self.data.split(b"\n", number)
        return lines[number - 1].decode(errors="replace").rstrip() if number <= len(lines) else ""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    import difflib

    nearest = difflib.get_close_matches(word[:100], list(known))
    nearest.sort(key=lambda each: each[:-1] != word)  # a lost last letter is the likeliest
    return f"did you mean '{nearest[0]}'?" if nearest else ""
