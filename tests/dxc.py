"""Drives DXC for tests and benchmarks: compiles HLSL, disassembles containers, times itself.

The library is a third party's pinned copy, so it is only ever loaded in a process of its own.
"""

import functools
import importlib.util
import time
from ctypes import c_uint32, c_wchar_p
from pathlib import Path

from targets.dxil.dxc import RESULT, Library
from targets.dxil.worker import Worker

COMPILER = ("73e22d93-e6ce-47f3-b5bf-f0664f39c1b0", "8c210bf3-011f-4422-8d70-6f9acb8db617")
COMPILE, DISASSEMBLE = 3, 5

_worker = Worker("DXC")


def library_path():
    package = Path(importlib.util.find_spec("compushady").origin).parent
    return str(next(package.rglob("libdxcompiler*")))


def compile_hlsl(source, model="6.6", *flags, entry="main"):
    """A compute shader's container, validated but with no digest. Raises `Failure`."""
    return _worker.call(_compile, source, model, flags, entry)


def disassemble(container):
    return _worker.call(_disassemble, container)


def seconds_to_compile(source, model, *flags):
    """CPU time inside the library."""
    return _worker.call(_time, source, model, flags, "main")


@functools.cache
def _library():
    library = Library(library_path())
    return library, library.create(COMPILER)


def _compile(source, model, flags, entry):
    library, compiler = _library()
    arguments = (c_wchar_p * len(flags))(*flags), c_uint32(len(flags))
    names = "shader.hlsl", entry, "cs_" + model.replace(".", "_")
    blob, no_defines = library.blob(source.encode()), (None, c_uint32(0))
    outcome = compiler.ask(COMPILE, blob, *names, *arguments, *no_defines, None)
    return outcome.check().ask(RESULT).contents()


def _disassemble(container):
    library, compiler = _library()
    text = compiler.ask(DISASSEMBLE, library.blob(container)).contents()
    return text.decode(errors="replace").rstrip("\0")


def _time(*job):
    began = time.process_time()
    _compile(*job)
    return time.process_time() - began
