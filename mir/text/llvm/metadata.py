"""The metadata that gmir keeps, as tuples of numbers, strings and other tuples."""

import functools
import re
from typing import Any

from mir.errors import Refusal, Source
from mir.ir.module import Function, Global
from mir.ir.types import INT, Type
from mir.ir.values import to_signed
from mir.text.lexer import Lexer
from mir.text.llvm.types import TypeParser
from mir.text.numbers import parse_number
from mir.text.scanner import Scanner, readable

MODES = "spirv.ExecutionMode"
KEPT = (
    *("reqd_work_group_size", "work_group_size_hint", "vec_type_hint", "intel_reqd_sub_group_size"),
    *("spirv.Decorations", "spirv.ParameterDecorations", MODES),
    *("gmir.object", "gmir.arguments", "gmir.member", "gmir.uses"),
)
_ATTACHMENT = re.compile(rf"!({'|'.join(map(re.escape, KEPT))})\s+!(\d+)")


class Metadata:
    def __init__(self, source: Source, lexer: Lexer, types: TypeParser) -> None:
        self.source, self.lexer, self.types = source, lexer, types
        self._nodes: dict[str, tuple[Any, ...]] = {}

    def attachments(self, text: str) -> dict[str, tuple[Any, ...]]:
        """Those of a function or a global, by kind."""
        return {kind: self.node(number) for kind, number in _ATTACHMENT.findall(text)}

    def attach_modes(self, s: Scanner, functions: dict[str, Function]) -> None:
        """The module lists them, each after its kernel. gmir keeps them with the kernel."""
        s.take()
        for mode in self._contents(s):
            name = mode[0] if isinstance(mode, tuple) and mode else None
            if name not in functions:
                s.fail("each execution mode must start with a function", position=0)
            metadata = functions[name].metadata
            metadata[MODES] = (*metadata.get(MODES, ()), mode[1:])

    def attach_members(self, s: Scanner, globals: dict[str, Global]) -> None:
        """Each constant buffer is the global for its handle, and then its members in order."""
        s.take()
        for buffer in self._contents(s):
            if not isinstance(buffer, tuple) or not buffer or buffer[0] not in globals:
                s.fail("each constant buffer must start with a global", position=0)
            for place, name in enumerate(buffer[1:]):
                if name in globals:
                    globals[name].metadata["gmir.member"] = buffer[0], place

    def type_in_line(self, line: int) -> Type | None:
        """The type that a metadata operand names, as `!{float poison}` does."""
        found = re.search(r"!(\d+)", self.source.lines[line - 1])
        if not found:
            return None
        s = self._scanner(found[1])
        s.expect("=", "!", "{")
        return self.types.parse(s)

    def node(self, number: str, depth: int = 0) -> tuple[Any, ...]:
        if number not in self._nodes:
            s = self._scanner(number)
            s.depth = depth
            self._nodes[number] = self._contents(s)
        return self._nodes[number]

    @functools.cached_property
    def _starts(self) -> dict[bytes, int]:
        data = self.source.data
        return {data[at + 1 : data.find(b"=", at)].strip(): at for at in self.lexer.metadata_start}

    def _scanner(self, number: str) -> Scanner:
        """It stands after the node's name."""
        start = self._starts.get(number.encode())
        if start is None:
            at = self.source.data.find(f"!{number}".encode())
            raise self.source.error_at(at, f"undefined metadata !{number}", "is the file cut off?")
        s = Scanner(self.source, start, self.source.data.index(b"\n", start))
        s.take()
        return s

    def _contents(self, s: Scanner) -> tuple[Any, ...]:
        s.descend()
        s.accept("=")
        s.accept("distinct")
        s.expect("!", "{")
        try:
            items = tuple(self._item(s) for _ in s.items("}"))
        except Refusal as refusal:
            s.fail(refusal.message, refusal.advice)
        s.depth -= 1
        return items

    def _item(self, s: Scanner) -> Any:
        """A symbol is kept as its name, and a value that only carries a type as that type's."""
        if s.token[:2] == '!"':
            return readable(s.take()[1:])
        if s.token == "!":
            return self._contents(s)
        if s.token[:1] == "!":
            return self.node(s.take()[1:], s.depth)
        if s.accept("null"):
            return ""
        type = self.types.parse(s)
        if s.token[:1] == "@":
            return s.name("@")
        if not s.at_number():
            return {"true": 1, "false": 0}.get(s.take(), str(type))
        value = parse_number(s.take(), type)
        return to_signed(value, type.bits) if type.bank == INT else value
