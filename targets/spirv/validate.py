"""Asks Khronos' validator about a binary."""

import shutil
import subprocess

from mir.errors import UsageError

HOW_TO_INSTALL = """--validate needs spirv-val, which is not on PATH. Install it with one of:
  sudo apt install spirv-tools
  brew install spirv-tools
  conda install -c conda-forge spirv-tools"""


def validate(binary: bytes, environment: str = "") -> str | None:
    program = shutil.which("spirv-val")
    if program is None:
        raise UsageError(HOW_TO_INSTALL)
    flags = ["--target-env", environment] if environment else []
    done = subprocess.run([program, *flags, "-"], input=binary, capture_output=True, check=False)
    return (
        (done.stderr.decode(errors="replace").strip() or "spirv-val failed")
        if done.returncode
        else None
    )
