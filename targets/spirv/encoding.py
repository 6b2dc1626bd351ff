"""Turns one instruction's operands into words, as the grammar says."""

import functools
import struct
from collections.abc import Sequence
from typing import Any

from mir.errors import Refusal, did_you_mean
from targets.spirv import grammar
from targets.spirv.grammar import Entry

MOST_WORDS = 0xFFFF
WORD_MASK = 0xFFFFFFFF
_PLAIN_IDS = frozenset(("IdResultType", "IdResult", "IdRef", "IdRef*"))
PAIRS = {
    "PairLiteralIntegerIdRef": ["LiteralContextDependentNumber", "IdRef"],
    "PairIdRefLiteralInteger": ["IdRef", "LiteralInteger"],
    "PairIdRefIdRef": ["IdRef", "IdRef"],
}


class SpirvError(Refusal):
    """An instruction that the grammar, or one of SPIR-V's limits, does not allow."""


class Id(int):
    """The result of an instruction."""

    def __repr__(self) -> str:
        return f"%{int(self)}"


class Later:
    """An id or a number that the caller of `encode` fills in afterwards."""

    def __init__(self, what: Any, is_id: bool = True) -> None:
        self.what, self.is_id = what, is_id


def lookup(kind: str, name: object) -> Entry:
    if entry := grammar.find(kind, str(name)):
        return entry
    known = (entry.name for entry in grammar.entries(kind).values())
    what = "instruction" if kind == "Op" else kind
    raise SpirvError(f"SPIR-V has no {what} '{name}'", did_you_mean(str(name), known))


@functools.lru_cache(maxsize=1024)
def _enumerants(kind: str, spelled: str) -> tuple[int, list[Entry], list[str]]:
    """The word, its entries, and the kinds of the operands that they add, last first."""
    names = sorted((lookup(kind, name) for name in spelled.split("|")), key=lambda e: e.number)
    parameters = [parameter for each in names for parameter in each.operands]
    return sum(each.number for each in names), names, parameters[::-1]


def string_words(text: str) -> tuple[int, ...]:
    data = text.encode(errors="replace")
    count = len(data) // 4 + 1
    return struct.unpack(f"<{count}I", data.ljust(4 * count, b"\0"))


def number_words(value: int, bits: int) -> list[int]:
    return [value >> shift & WORD_MASK for shift in range(0, bits, 32)]


def header(entry: Entry, operand_words: int) -> int:
    if operand_words >= MOST_WORDS:
        raise SpirvError(
            f"a SPIR-V instruction has at most {MOST_WORDS} words, and {entry.name} needs more"
        )
    return (operand_words + 1) << 16 | entry.number


def encode(
    entry: Entry, operands: Sequence[Any], bits: int = 32, library: str = ""
) -> tuple[list[Any], list[Entry]]:
    """The operands' words, and the entries of the grammar that they use.

    An enumerant is its name, and a mask is names joined by "|". `bits` is the width of numbers
    that depend on a type, and `library` is the instruction set of an OpExtInst.
    """
    words: list[Any] = []
    used = [entry]
    kinds = list(reversed(entry.operands))
    for operand in operands:
        if not kinds:
            raise SpirvError(f"{entry.name} has too many operands")
        if type(operand) is Id and kinds[-1] in _PLAIN_IDS:  # by far the most common
            words.append(operand)
            if kinds[-1] != "IdRef*":
                kinds.pop()
            continue
        kind = (kinds[-1] if kinds[-1][-1] == "*" else kinds.pop()).rstrip("?*")
        if kind in PAIRS:
            kind, second = PAIRS[kind]
            kinds.append(second)
        if kind.startswith("Id") or isinstance(operand, Later):
            if not isinstance(operand, Id | Later):
                raise SpirvError(f"{entry.name} needs an id, not {operand!r}")
            if isinstance(operand, Later):
                operand.is_id = kind.startswith("Id")
            words.append(operand)
        elif kind == "LiteralString":
            words += string_words(str(operand))
        elif kind in ("LiteralExtInstInteger", "LiteralSpecConstantOpInteger"):
            used.append(lookup(library or "Op", operand))
            words.append(used[-1].number)
            kinds = [
                each for each in reversed(used[-1].operands) if not each.startswith("IdResult")
            ]
        elif kind.startswith("Literal"):
            if not isinstance(operand, int) or isinstance(operand, Id):
                raise SpirvError(f"{entry.name} needs a number, not {operand!r}")
            words += number_words(operand, bits if kind == "LiteralContextDependentNumber" else 32)
        else:
            word, names, parameters = _enumerants(kind, str(operand))
            words.append(word)
            used += names
            kinds += parameters
    if kinds and kinds[-1][-1] not in "?*":
        raise SpirvError(f"{entry.name} lacks an operand of the kind {kinds[-1]}")
    return words, used
