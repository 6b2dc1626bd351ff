"""The legalizer: rewrites every instruction into ones that the target has, on types that it has."""

from mir.passes.legalize import structure  # noqa: F401
from mir.passes.legalize.rules import Legality

__all__ = ["Legality"]
