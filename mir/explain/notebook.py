"""A module as coloured MIR, for Jupyter."""

import html
import re

from mir.ir.module import Module

MOST_LINES = 2000
# These read well on both light and dark themes.
COLOURS = {"opcode": "#9a5fe0", "type": "#7d8796", "number": "#c06a18"}
_TOKEN = re.compile(
    r"(?P<opcode>(?<![%@\w.])(?:G_\w+|Op\w+|[A-Z]{3,})\b)|(?P<type>:\w+(?:<.*?>)?\(.*?\)| :: .*)"
    r"|(?P<number>(?<![%\w.])-?\d[\w.+-]*)|[%@]?\w+|."
)


def as_html(module: Module) -> str:
    lines = str(module).splitlines()
    if len(lines) > MOST_LINES:
        lines[MOST_LINES:] = [f"# and {len(lines) - MOST_LINES} more lines"]
    text = "\n".join(_TOKEN.sub(_coloured, line) for line in lines)
    heading = html.escape(repr(module).strip("<>"))
    return f'<b>{heading}</b><pre style="max-height: 32em; overflow: auto">{text}</pre>'


def _coloured(token: re.Match[str]) -> str:
    text, kind = html.escape(token[0]), token.lastgroup
    return f'<span style="color: {COLOURS[kind]}">{text}</span>' if kind else text
