"""Where an instruction came from, for `-g`. It is read from the instruction's line, when asked for.

That is its `!dbg` location in a file with debug information, its comment `; at "file":3:7` in MIR
that was printed with `-g`, and else the line itself.
"""

import functools
import re
from typing import NamedTuple

from mir.errors import Source
from mir.text.llvm.printer import spell_string
from mir.text.scanner import readable

_COMMENT = re.compile(r'; at ("[^"]*"):(\d{1,9}):(\d{1,9})\s*$')
_ATTACHMENT = re.compile(r"(?:!dbg|debug-location) (!\d+|!DILocation\(.*)")
_NODE = re.compile(rb"^[ \t]*(!\d+) = (.*)", re.MULTILINE)
_FIELD = re.compile(r'(\w+): ("[^"]*"|!?\d{1,9})')
_HEADER = re.compile(r"\s*(define\s|body:)")


class Location(NamedTuple):
    path: str
    line: int
    column: int

    @property
    def comment(self) -> str:
        return f"; at {spell_string(self.path.encode(errors='replace'))}:{self.line}:{self.column}"


class Locations:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.is_printed = b"\ndebug: true" in source.data
        self.has_debug_information = b"!DILocation(" in source.data
        self._fields = functools.cache(self._read_fields)

    def of(self, origin: int) -> Location | None:
        lines = self.source.lines
        if not 0 < origin <= len(lines) or _HEADER.match(text := lines[origin - 1]):
            return None
        if self.is_printed:
            found = _COMMENT.search(text)
            return Location(_text(found[1]), int(found[2]), int(found[3])) if found else None
        if self.has_debug_information:
            found = _ATTACHMENT.search(text)
            return self._from_node(found[1]) if found else None
        return Location(self.source.path, origin, len(text) - len(text.lstrip()) + 1)

    def _from_node(self, node: str) -> Location | None:
        fields = self._fields(node)
        file = self._fields(self._fields(fields.get("scope", "")).get("file", ""))
        line, column = fields.get("line", "0"), fields.get("column", "0")
        if "filename" not in file or line == "0" or not (line + column).isdecimal():
            return None
        return Location(_text(file["filename"]), int(line), int(column))

    @functools.cached_property
    def _nodes(self) -> dict[bytes, bytes]:
        return dict(_NODE.findall(self.source.data))

    def _read_fields(self, node: str) -> dict[str, str]:
        """Of a node given by its number, or written out."""
        text = self._nodes.get(node.encode(), node.encode())
        return dict(_FIELD.findall(text.decode(errors="replace")))


def _text(quoted: str) -> str:
    return readable(quoted.encode().decode("latin-1")).replace("\0", "")
