"""Asks Microsoft's validator about a container: the `dxv` program, or the library behind it."""

import ctypes.util
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from mir.errors import UsageError
from targets.dxil import dxc
from targets.dxil.digest import sign

LIBRARY_VARIABLE = "GMIR_DXCOMPILER"
HOW_TO_INSTALL = f"""--validate needs Microsoft's validator. It comes with the Windows SDK, and from
  https://github.com/microsoft/DirectXShaderCompiler/releases
Put dxv on PATH, or set {LIBRARY_VARIABLE} to the path of libdxcompiler.so or dxcompiler.dll."""


def validate(binary: bytes) -> str | None:
    done = _run_validator(binary)
    if done.returncode:
        said = (done.stderr or done.stdout).decode(errors="replace").strip()
        return said or f"the validator stopped with the status {done.returncode}"
    # The validator is also what signs, so it does not look at the digest.
    return None if sign(binary) == binary else "the container's digest is wrong"


def _run_validator(binary: bytes) -> subprocess.CompletedProcess[bytes]:
    library = os.environ.get(LIBRARY_VARIABLE)
    if not library and (program := shutil.which("dxv")):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "shader.dxil")
            path.write_bytes(binary)
            return subprocess.run([program, path], capture_output=True, check=False)
    library = library or ctypes.util.find_library("dxcompiler")
    if not library:
        raise UsageError(HOW_TO_INSTALL)
    command = [sys.executable, "-I", "-S", dxc.__file__, library]
    done = subprocess.run(command, input=binary, capture_output=True, check=False)
    if done.returncode == dxc.CANNOT_LOAD:
        reason = done.stderr.decode(errors="replace").strip()
        raise UsageError(f"cannot use {library}: {reason}\n{HOW_TO_INSTALL}")
    return done
