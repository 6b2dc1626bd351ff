"""LLVM bitcode, which llvmlite turns into text.

That happens in a process of its own, because LLVM's reader may abort on a damaged file.
"""

import subprocess
import sys

from mir.errors import Source

_PROGRAM = """
import sys
from llvmlite import binding
try:
    module = binding.parse_bitcode(sys.stdin.buffer.read())
except RuntimeError as problem:
    sys.exit(str(problem))
sys.stdout.buffer.write(str(module).encode())
"""


def disassemble(source: Source, data: bytes) -> bytes:
    command = [sys.executable, "-P", "-c", _PROGRAM]
    done = subprocess.run(command, input=data, capture_output=True, check=False)
    if done.returncode:
        reason = done.stderr.decode(errors="replace").strip().rpartition("\n")[2] or "it is damaged"
        raise source.error(1, f"cannot read the bitcode: {reason}", "write text with -S -emit-llvm")
    return done.stdout
