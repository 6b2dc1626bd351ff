"""From a file or a string to a verified module."""

import io
import os
import re
from pathlib import Path

from mir import limits
from mir.errors import Source
from mir.ir.context import shared_context
from mir.ir.module import Module
from mir.jit import tier

ADVICE = "save the file as UTF-8"
_BITCODE_MAGIC = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")
_FIRST_WORD_OF_MIR = re.compile(rb"(?:\s|[#;].*)*+(?:---|%YAML|\w+:)")


def read(
    path: str | os.PathLike[str], input_triple: str | None = None, target: str | None = None
) -> Module:
    """Read a `.mir`, `.ll` or `.bc` file.

    `input_triple` overrides the module's triple. Where there is neither, pointers are as wide as
    those of `target`.
    """
    with Path(path).open("rb") as file:
        size = os.fstat(file.fileno()).st_size  # 0 for a pipe
        _check_size(str(path), size)
        return parse(file.read(size or limits.FILE_BYTES + 1), str(path), input_triple, target)


def parse(
    text: str | bytes,
    path: str = "<string>",
    input_triple: str | None = None,
    target: str | None = None,
) -> Module:
    """Read MIR, LLVM IR or bitcode from memory. `path` names it in errors."""
    data = text.encode(errors="replace") if isinstance(text, str) else text
    _check_size(path, len(data))
    if data.startswith(_BITCODE_MAGIC) or path.endswith(".bc"):
        from mir.text.bitcode import disassemble

        data = disassemble(Source(path), data)
    source = _as_utf8(path, data)
    if path.endswith(".cl"):
        advice = f"run: clang --target=spirv64 -O2 -S -emit-llvm {path}"
        raise source.error(1, "gmir reads MIR and LLVM IR, not OpenCL C", advice)
    tier.count(len(source.data))
    if is_fixture(source):
        from mir.text.fixture.reader import read_fixture as read_text
    else:
        from mir.text.llvm.reader import read_llvm as read_text
    context = shared_context()
    with context.lock:
        return read_text(source, context, input_triple, "spirv32" if target == "spirv32" else "")


def is_fixture(source: Source) -> bool:
    """Whether the text is MIR, and not LLVM IR."""
    if source.path.endswith((".mir", ".ll")):
        return source.path.endswith(".mir")
    return bool(_FIRST_WORD_OF_MIR.match(source.data))


def _check_size(path: str, size: int) -> None:
    if size > limits.FILE_BYTES:
        raise Source(path).error(1, f"an input has at most {limits.FILE_BYTES} bytes")


def _as_utf8(path: str, data: bytes) -> Source:
    if not data.isascii() or b"\r" in data:
        try:
            data = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").read().encode()
        except UnicodeDecodeError as problem:
            source = Source(path, problem.object)
            raise source.error_at(problem.start, "this is not UTF-8 text", ADVICE) from None
    if b"\0" in data:
        raise Source(path, data).error_at(data.index(0), "this is not UTF-8 text", ADVICE)
    return Source(path, data if data.endswith(b"\n") else data + b"\n")
