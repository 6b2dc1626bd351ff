"""gmir's generic back end. `docs/python.md` describes this interface.

module = mir.read("saxpy.mir")
binary = mir.compile(module, target="spirv64")
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mir.errors import CompileError, Diagnostic, UsageError
    from mir.explain.page import explore
    from mir.ir import opcodes, types
    from mir.ir.module import Module
    from mir.ir.module_builder import ModuleBuilder as Builder
    from mir.ir.views import edit
    from mir.pipeline import compile, transform
    from mir.run.interpreter import Interpreter, Stopped
    from mir.run.running import launch
    from mir.text.reading import parse, read

__all__ = [
    "Builder", "CompileError", "Diagnostic", "Interpreter", "Module", "Stopped", "UsageError",
    "compile", "edit", "explore", "launch", "opcodes", "parse", "read", "transform", "types",
]  # fmt: skip
__version__ = "0.1.0"

# Nothing is imported until it is used, so that small jobs start quickly.
_HOMES = {
    **dict.fromkeys(("CompileError", "Diagnostic", "UsageError"), "mir.errors"),
    **dict.fromkeys(("compile", "transform"), "mir.pipeline"),
    **dict.fromkeys(("parse", "read"), "mir.text.reading"),
    **dict.fromkeys(("Interpreter", "Stopped"), "mir.run.interpreter"),
    "launch": "mir.run.running",
    "Builder": "mir.ir.module_builder",
    "Module": "mir.ir.module",
    "explore": "mir.explain.page",
    "edit": "mir.ir.views",
}


def __getattr__(name: str) -> Any:
    if name in ("opcodes", "types"):
        return importlib.import_module(f"mir.ir.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'mir' has no attribute '{name}'")
    return getattr(
        importlib.import_module(_HOMES[name]), "ModuleBuilder" if name == "Builder" else name
    )
