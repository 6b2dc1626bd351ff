"""Importing this file registers the rules of the math library."""

from mir.passes.legalize.math import (  # noqa: F401
    doubles,
    exact,
    exponentials,
    logarithms,
    powers,
    special,
    trigonometry,
)
