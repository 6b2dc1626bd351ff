"""Loads a hot loop's machine code, without Numba, and calls it."""

import ctypes
import functools
import itertools
import sys
import threading
from array import array
from collections.abc import Callable
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from mir.jit import Table, abi, cache

Function = Callable[..., Any]

_PYTHON_API = {
    name: ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value
    for name in abi.PYTHON_API
}
_loaded: dict[Function, Function | None] = {}
_not_cached: set[Function] = set()
_library_numbers = itertools.count()
_lock = threading.Lock()


def find(loop: Function, may_compile: bool, quietly: bool = False) -> Function | None:
    """The machine code of `loop`, or None where plain Python has to do."""
    if loop in _loaded:
        return _loaded[loop]
    with _lock:
        if loop not in _loaded and (may_compile or loop not in _not_cached):
            code = cache.load(loop, _machine())
            if code is None and not may_compile:
                _not_cached.add(loop)
            else:
                _loaded[loop] = _link(loop, code or _compile(loop, quietly))
    return _loaded.get(loop)


def is_cached(loop: Function) -> bool:
    return cache.load(loop, _machine()) is not None


@functools.cache
def _machine() -> str:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return f"{llvm.get_process_triple()} {llvm.get_host_cpu_name()} {llvmlite.__version__}"


@functools.cache
def _announce() -> None:
    print("gmir: compiling hot loops to machine code; later runs reuse it", file=sys.stderr)


def _compile(loop: Function, quietly: bool) -> bytes:
    if not quietly:
        _announce()
    from mir.jit.compiler import compile_to_object

    code = compile_to_object(loop)
    cache.store(loop, _machine(), code)
    return code


@functools.cache
def _linker() -> Any:
    """None on a Python whose arrays are laid out otherwise than `abi` says."""
    probe = array("i", range(5))
    offsets = (abi.ITEMS_OFFSET, abi.SIZE_OFFSET, abi.CAPACITY_OFFSET)
    items, size, capacity = (ctypes.c_ssize_t.from_address(id(probe) + at).value for at in offsets)
    spare = (probe.__sizeof__() - array.__basicsize__) // probe.itemsize
    if (items, size) != probe.buffer_info() or capacity != spare:
        return None
    return llvm.create_lljit_compiler(suppress_errors=True)


def _link(loop: Function, code: bytes) -> Function | None:
    library = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
    for name, address in _PYTHON_API.items():
        library.import_symbol(name, address)
    try:
        if _linker() is None:
            return None
        linked = library.export_symbol("entry").link(_linker(), f"loop{next(_library_numbers)}")
    except RuntimeError:
        return None
    words = [ctypes.c_int64] * (2 + loop.__code__.co_argcount)
    entry = ctypes.PYFUNCTYPE(ctypes.c_int32, *words)(linked["entry"])
    returns = loop.__annotations__["return"]

    def run(*arguments: Any, _keep_alive: object = linked) -> Any:
        call, outcome = Call(), array("q", (0, 0))  # Numba's result and error record
        words = [call.word(argument) for argument in arguments]
        address = outcome.buffer_info()[0]
        status = entry(address, address + abi.WORD, *words)
        call.fetch_integers()
        if status not in (0, -2):  # Numba's codes for "returned a value" and "returned None"
            raise IndexError(f"{loop.__name__} left a column's range; GMIR_JIT=0 shows where")
        return returns and returns(outcome[0])

    return run


class Call:
    """The frames of one call. Only integer fields are copies, so only they go back and forth."""

    def __init__(self) -> None:
        self.tables: list[Table] = []
        self.frames: dict[int, array[int]] = {}
        self.integers: list[tuple[dict[str, int], str, array[int], int]] = []

    def word(self, value: Any) -> int:
        if isinstance(value, int):
            return value
        if not isinstance(value, Table):
            return id(value)
        if id(value) not in self.frames:
            frame = self.frames[id(value)] = array("q", (id(self), len(self.tables)))
            self.tables.append(value)
            for name, kind in abi.fields(type(value)).items():  # type: ignore[arg-type]
                if kind is int:
                    self.integers.append((vars(value), name, frame, len(frame)))
                field = getattr(value, name)
                frame.append(id(field) if kind is array else self.word(field))
        return self.frames[id(value)].buffer_info()[0]

    def fetch_integers(self) -> None:
        for attributes, name, frame, index in self.integers:
            attributes[name] = frame[index]

    def run_cold(self, number: int, method: str, *arguments: int) -> int:
        """Machine code calls this for a `cold` method."""
        self.fetch_integers()
        result = getattr(self.tables[number], method)(*arguments)
        for attributes, name, frame, index in self.integers:
            frame[index] = attributes[name]
        return result or 0
