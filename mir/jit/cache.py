"""The per-user folder of machine code: one checksummed file a hot loop."""

import contextlib
import functools
import os
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from mir.files import write_atomically
from mir.jit import HELPERS, LOOPS, TABLES

CHECKSUM_BYTES = 4


def folder() -> Path:
    if chosen := os.environ.get("GMIR_CACHE"):
        return Path(chosen)
    base = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA")
    return Path(base or os.path.expanduser("~/.cache"), "gmir")


def load(loop: Callable[..., Any], machine: str) -> bytes | None:
    try:
        if not _is_private(folder()):
            return None
        stored = _path(loop, machine).read_bytes()
    except OSError:
        return None
    code = stored[CHECKSUM_BYTES:]
    return code if code and stored[:CHECKSUM_BYTES] == _checksum(code) else None


def store(loop: Callable[..., Any], machine: str, code: bytes) -> None:
    with contextlib.suppress(OSError):  # without a cache the next run is only slower
        folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        if _is_private(folder()):
            write_atomically(_path(loop, machine), _checksum(code) + code)


def _is_private(path: Path) -> bool:
    """The files are executed, so nobody else may be able to write them."""
    if not hasattr(os, "getuid"):
        return True
    status = path.stat()
    return status.st_uid == os.getuid() and not status.st_mode & 0o022


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(CHECKSUM_BYTES)


def _path(loop: Callable[..., Any], machine: str) -> Path:
    modules = sorted(_hot_modules(loop.__module__))
    sources = b"".join(map(_source_digest, modules))
    key = _digest(f"{machine} {sys.implementation.cache_tag}".encode() + sources)
    return folder() / f"{loop.__module__}.{loop.__name__}-{key.hex()}.o"


def _digest(data: bytes) -> bytes:
    return _checksum(data) + zlib.adler32(data).to_bytes(CHECKSUM_BYTES)


@functools.cache
def _source_digest(module: str) -> bytes:
    if module == "mir.jit":
        return _digest(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py")))))
    return _digest(Path(sys.modules[module].__file__ or "").read_bytes())


@functools.cache
def _hot_modules(start: str) -> set[str]:
    """The modules with hot code that `start` imports names from, directly or not."""
    hot = {each.__module__ for each in (*HELPERS, *LOOPS, *TABLES)}
    found, pending = {start, "mir.jit"}, [start]
    while pending:
        for value in vars(sys.modules[pending.pop()]).values():
            module = value.__module__ if callable(value) and hasattr(value, "__module__") else None
            if module in hot and module not in found:
                found.add(module)
                pending.append(module)
    return found
