"""The legalizer: rewrites every instruction into ones that the target has, on types that it has."""

from mir.passes.legalize.legality import Legality
from mir.passes.legalize.parts import TypeSupport

__all__ = ["Legality", "TypeSupport"]
