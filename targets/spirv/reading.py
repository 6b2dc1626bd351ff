"""Walks the instructions of a binary, for the runners, which must know how to call it."""

import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from mir.errors import Refusal
from targets.spirv import grammar
from targets.spirv.disassembler import HEADER_WORDS

MAGIC = b"\x03\x02\x23\x07"


@contextmanager
def refusing_damage(binary: bytes) -> Iterator[None]:
    if not binary.startswith(MAGIC) or len(binary) % 4:
        raise Refusal("this is not a SPIR-V binary")
    try:
        yield
    except (LookupError, ValueError, TypeError, struct.error):
        raise Refusal("this SPIR-V binary is damaged", "spirv-val says where") from None


def instructions(binary: bytes) -> Iterator[tuple[str, tuple[int, ...], int]]:
    """Each one's name, its operands, and the index of the word after it."""
    words, at, name = struct.unpack(f"<{len(binary) // 4}I", binary), HEADER_WORDS, ""
    while at < len(words):
        count, opcode = divmod(words[at], 1 << 16)
        if not 0 < count <= len(words) - at:
            raise ValueError(at)
        name, at = named("Op", opcode), at + count
        yield name, words[at - count + 1 : at], at
    if name != "OpFunctionEnd":  # a driver may crash on a binary that is cut off
        raise ValueError(name)


def named(kind: str, number: int) -> str:
    entry = grammar.entries(kind).get(number)
    return entry.name if entry else ""


def string_at(words: Sequence[int]) -> tuple[str, Sequence[int]]:
    """The string that the words start with, and the words after it."""
    data = struct.pack(f"<{len(words)}I", *words).partition(b"\0")[0]
    return data.decode(), words[len(data) // 4 + 1 :]


def addressing_model(binary: bytes) -> str:
    """`Logical` in a shader, and `Physical32` or `Physical64` in an OpenCL module."""
    with refusing_damage(binary):
        models = (words[0] for name, words, _ in instructions(binary) if name == "OpMemoryModel")
        return named("AddressingModel", next(models, -1))
