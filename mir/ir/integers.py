"""Integer arithmetic where Python's differs: it has no widths, and its division rounds down."""

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from mir.errors import UndefinedBehaviour
from mir.ir.values import to_signed

if TYPE_CHECKING:
    from mir.ir.bits import Word


def clamp_unsigned(exact: Any, bits: int) -> int:
    return int(max(0, min(exact, (1 << bits) - 1)))


def clamp_signed(exact: Any, bits: int) -> int:
    return int(max(-1 << bits - 1, min(exact, (1 << bits - 1) - 1)))


def check_unsigned(exact: int, bits: int) -> tuple[int, bool]:
    """A result, and whether it overflows."""
    return exact, exact != clamp_unsigned(exact, bits)


def check_signed(exact: int, bits: int) -> tuple[int, bool]:
    return exact, exact != clamp_signed(exact, bits)


def low_signed(x: int, bits: int) -> int:
    return to_signed(x % (1 << bits), bits)


def no_wrap(exact: Callable[[int, int], int]) -> dict[str, Callable[..., bool]]:
    return {
        "nuw": lambda x, y: not exact(x, y) >> x.bits,
        "nsw": lambda x, y: exact(x.signed, y.signed) >> x.bits - 1 in (0, -1),
    }


def divide_unsigned(x: int, y: int) -> tuple[int, int]:
    if y == 0:
        raise UndefinedBehaviour("division by zero")
    return divmod(x, y)


def divide_signed(x: "Word", y: "Word") -> tuple[int, int]:
    size, _ = divide_unsigned(abs(x.signed), abs(y.signed))
    quotient = size if (x.signed < 0) == (y.signed < 0) else -size
    if check_signed(quotient, x.bits)[1]:
        raise UndefinedBehaviour(f"signed division overflows: {x.signed} / -1")
    return quotient, x.signed - quotient * y.signed


def compare(x: "Word", y: "Word", predicate: str) -> Any:
    relation = getattr(operator, predicate[-2:])
    return relation(x.signed, y.signed) if predicate[0] == "s" else relation(x, y)
