"""The DXIL selector. Importing a file of rules registers them."""

from targets.dxil.select import arithmetic, control, memory, waves  # noqa: F401
from targets.dxil.select.builder import selector
from targets.dxil.select.handles import binder

__all__ = ["binder", "selector"]
