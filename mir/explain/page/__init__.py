"""The explorer: one HTML file with the traces as JSON, and the script that draws them."""

import html
import json
import re
from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from typing import Any

from mir.explain.page.data import describe
from mir.explain.trace import Trace, trace
from mir.ir.module import Module

SCRIPTS = ("lines.js", "details.js", "views.js", "explorer.js")
FRAME_HEIGHT = 720


class Page(str):
    """The page's HTML. Jupyter shows it in a frame."""

    def _repr_html_(self) -> str:
        size = f'width="100%" height="{FRAME_HEIGHT}" style="border: 0"'
        return f'<iframe sandbox="allow-scripts" {size} srcdoc="{html.escape(self)}"></iframe>'

    def __repr__(self) -> str:
        return f"<gmir explorer page, {len(self)} characters>"


def explore(module: Module, *targets: str, **options: Any) -> Page:
    """The explorer's page for some targets. The options are those of `mir.compile`."""
    return page([trace(module, target, **options) for target in targets or [None]])


def page(traces: Sequence[Trace]) -> Page:
    parts = {
        "TITLE": html.escape(Path(traces[0].module.source.path).name),
        "STYLE": _asset("explorer.css"),
        # With no "<" in it, no name from the input can end the element that holds it.
        "DATA": json.dumps(describe(traces), separators=(",", ":")).replace("<", "\\u003c"),
        "SCRIPT": "\n".join(map(_asset, SCRIPTS)),
    }
    text = re.sub(r"\{\{(\w+)\}\}", lambda found: parts[found[1]], _asset("explorer.html"))
    return Page(text.encode(errors="replace").decode())


def _asset(name: str) -> str:
    return resources.files(__name__).joinpath(name).read_text(encoding="utf-8")
