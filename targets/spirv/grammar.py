"""Khronos' grammar: instructions, enumerants and their needs. Rows are parsed when used."""

import functools
from pathlib import Path
from typing import NamedTuple

Version = tuple[int, int]
VERSIONS = {f"1.{minor}": (1, minor) for minor in range(7)}


class Entry(NamedTuple):
    kind: str  # "Op", an enumeration such as "StorageClass", or an extended instruction set
    name: str
    number: int
    version: Version | None  # None where only an extension has it
    capabilities: tuple[str, ...]  # any one will do; a capability lists those that it implies
    extensions: tuple[str, ...]
    operands: tuple[str, ...]  # kinds, with "?" if optional and "*" if repeated


@functools.cache
def _text() -> str:
    return Path(__file__).with_name("grammar.txt").read_text(encoding="utf-8")


def _parse(row: str) -> Entry:
    kind, name, number, version, *lists = row.split()
    capabilities, extensions, operands = (
        () if each == "-" else tuple(each.split(",")) for each in lists
    )
    return Entry(kind, name, int(number), VERSIONS.get(version), capabilities, extensions, operands)


@functools.lru_cache(maxsize=4096)
def find(kind: str, name: str) -> Entry | None:
    text = _text()
    start = text.find(f"\n{kind} {name} ") + 1
    return _parse(text[start : text.index("\n", start)]) if start and " " not in name else None


@functools.cache
def entries(kind: str) -> dict[int, Entry]:
    """All of one kind, by number."""
    rows = (row for row in _text().splitlines() if row.startswith(f"{kind} "))
    return {entry.number: entry for entry in map(_parse, rows)}


def is_mask(kind: str) -> bool:
    return find("BitEnum", kind) is not None
