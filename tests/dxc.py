"""Drives DXC for tests and benchmarks: compiles HLSL, disassembles containers, times itself.

The library is a third party's pinned copy, so it is only ever loaded in a process of its own.
"""

import functools
import importlib.util
import pickle
import subprocess
import sys
import time
from ctypes import c_uint32, c_wchar_p
from pathlib import Path

from targets.dxil.dxc import RESULT, Failure, Library

COMPILER = ("73e22d93-e6ce-47f3-b5bf-f0664f39c1b0", "8c210bf3-011f-4422-8d70-6f9acb8db617")
COMPILE, DISASSEMBLE = 3, 5


def library_path():
    package = Path(importlib.util.find_spec("compushady").origin).parent
    return str(next(package.rglob("libdxcompiler*")))


def compile_hlsl(source, model="6.6", *flags, entry="main"):
    """A compute shader's container, validated but with no digest. Raises `Failure`."""
    return _ask("compile", source, model, flags, entry)


def disassemble(container):
    return _ask("disassemble", container)


def seconds_to_compile(source, model, *flags):
    """CPU time inside the library."""
    return _ask("time", source, model, flags, "main")


@functools.cache
def _server():
    command, root = [sys.executable, "-m", "tests.dxc"], Path(__file__).parent.parent
    return subprocess.Popen(command, cwd=root, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def _ask(*request):
    server = _server()
    pickle.dump(request, server.stdin)
    server.stdin.flush()
    try:
        answer = pickle.load(server.stdout)
    except EOFError:
        _server.cache_clear()
        raise Failure(f"DXC stopped with the status {server.wait()}") from None
    if isinstance(answer, Failure):
        raise answer
    return answer


class _Server(Library):
    def compile(self, source, model, flags, entry):
        arguments = (c_wchar_p * len(flags))(*flags), c_uint32(len(flags))
        names = "shader.hlsl", entry, "cs_" + model.replace(".", "_")
        blob, no_defines = self.blob(source.encode()), (None, c_uint32(0))
        outcome = self.create(COMPILER).ask(COMPILE, blob, *names, *arguments, *no_defines, None)
        return outcome.check().ask(RESULT).contents()

    def disassemble(self, container):
        text = self.create(COMPILER).ask(DISASSEMBLE, self.blob(container)).contents()
        return text.decode(errors="replace").rstrip("\0")

    def time(self, *job):
        began = time.process_time()
        self.compile(*job)
        return time.process_time() - began

    def serve(self):
        while sys.stdin.buffer.peek(1):
            name, *arguments = pickle.load(sys.stdin.buffer)
            try:
                answer = getattr(self, name)(*arguments)
            except Failure as failure:
                answer = failure
            pickle.dump(answer, sys.stdout.buffer)
            sys.stdout.flush()


if __name__ == "__main__":
    _Server(library_path()).serve()
