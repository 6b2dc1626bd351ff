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
from mir.jit import HOT_MODULES

CHECKSUM_BYTES = 4


def folder() -> Path:
    get = os.environ.get
    return _folder(get("GMIR_CACHE"), get("XDG_CACHE_HOME") or get("LOCALAPPDATA"))


@functools.cache
def _folder(chosen: str | None, base: str | None) -> Path:
    return Path(chosen) if chosen else Path(base or os.path.expanduser("~/.cache"), "gmir")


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
    return folder() / f"{loop.__module__}.{loop.__name__}-{_key(loop.__module__, machine)}.o"


@functools.cache
def _key(module: str, machine: str) -> str:
    """Of the module's source, and that of the hot code that it imports, directly or not."""
    modules = [module, "mir.jit"]
    for each in modules:  # the list grows
        modules += _hot_imports(each).difference(modules)
    sources = b"".join(map(_source_digest, sorted(modules)))
    return _digest(f"{machine} {sys.implementation.cache_tag}".encode() + sources).hex()


def _digest(data: bytes) -> bytes:
    return _checksum(data) + zlib.adler32(data).to_bytes(CHECKSUM_BYTES)


@functools.cache
def _source_digest(module: str) -> bytes:
    if module == "mir.jit":
        return _digest(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py")))))
    names = vars(sys.modules[module])
    numbers = [value for value in names.values() if type(value) is int]  # imported ones too
    return _digest(Path(names["__file__"]).read_bytes() + repr(numbers).encode())


@functools.cache
def _hot_imports(module: str) -> set[str]:
    values = vars(sys.modules[module]).values()
    return HOT_MODULES.intersection([getattr(value, "__module__", "") for value in values])
