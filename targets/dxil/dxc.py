"""Calls the library of the DirectX Shader Compiler, through its COM interfaces.

Broken bitcode can abort the library, so this file also runs as a program of its own:
`python dxc.py LIBRARY < container` prints the validator's complaint and fails, or is silent.
"""

import ctypes
import sys
import uuid
from ctypes import byref, c_size_t, c_uint32, c_void_p
from typing import Any

# A class, and the interface to ask it for.
VALIDATOR = ("8ca3e215-f728-4cf3-8cdd-88af917587a1", "a6e82bd2-1fd7-4826-9811-2857e797f49a")
BLOB_MAKER = ("6245d6af-66e0-48fd-80b4-4d271796748c", "e5204dc7-d18c-4c3c-bdfb-851673980fe7")

# Where each method is in its interface's table.
BUFFER_POINTER, BUFFER_SIZE = 3, 4
STATUS, RESULT, ERRORS = 3, 4, 5
VALIDATE = 3
COPY_TO_BLOB = 7

CANNOT_LOAD = 3  # an exit status


class Failure(Exception):
    """What DXC said when it rejected its input."""


class Instance(c_void_p):
    """A COM object: its first word points to a table of methods."""

    def call(self, method: int, *arguments: Any, returns: Any = c_uint32) -> Any:
        table = ctypes.cast(self, ctypes.POINTER(ctypes.POINTER(c_void_p)))[0]
        return ctypes.CFUNCTYPE(returns)(table[method])(self, *arguments)

    def ask(self, method: int, *arguments: Any) -> "Instance":
        """Call a method whose last parameter receives another object."""
        answer = Instance()
        if status := self.call(method, *arguments, byref(answer)):
            raise Failure(f"DXC gave up with the status {status:#x}")
        return answer

    def contents(self) -> bytes:
        """A blob's bytes."""
        start = self.call(BUFFER_POINTER, returns=c_void_p)
        return ctypes.string_at(start, self.call(BUFFER_SIZE, returns=c_size_t))

    def check(self) -> "Instance":
        """Raise an operation's errors, if it failed."""
        status = c_uint32()
        self.call(STATUS, byref(status))
        if status.value:
            errors = self.ask(ERRORS).contents().decode(errors="replace")
            raise Failure(errors.strip("\0\n") or f"DXC failed with the status {status.value:#x}")
        return self


class Library:
    def __init__(self, path: str) -> None:
        self.create_instance = ctypes.CDLL(path).DxcCreateInstance

    def create(self, ids: tuple[str, str]) -> Instance:
        instance = Instance()
        if self.create_instance(*(uuid.UUID(each).bytes_le for each in ids), byref(instance)):
            raise OSError("it lacks a class that libdxcompiler has")
        return instance

    def blob(self, data: bytes) -> Instance:
        return self.create(BLOB_MAKER).ask(COPY_TO_BLOB, data, c_uint32(len(data)), c_uint32(0))

    def validate(self, container: bytes) -> None:
        self.create(VALIDATOR).ask(VALIDATE, self.blob(container), c_uint32(0)).check()


def main(path: str) -> int:
    try:
        Library(path).validate(sys.stdin.buffer.read())
    except (OSError, AttributeError, Failure) as error:
        print(error, file=sys.stderr)
        return 1 if isinstance(error, Failure) else CANNOT_LOAD
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
