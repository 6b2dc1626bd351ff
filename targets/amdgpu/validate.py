"""Asks LLVM's assembler about a code object: it must accept the text, and give the same code.

Disassembling would prove less, as only the assembler checks the constant bus, literals and tuples.
"""

import shutil
import subprocess

from mir.errors import UsageError
from targets.amdgpu.disassembler import disassemble
from targets.amdgpu.emit import elf
from targets.amdgpu.emit.descriptor import DESCRIPTOR_BYTES

PROGRAMS = ("llvm-mc-22", "llvm-mc")
HOW_TO_INSTALL = """--validate needs llvm-mc of LLVM 22, which is not on PATH. Install it with:
  sudo apt install llvm-22
  conda install -c conda-forge llvm-tools=22"""
WORD = 4


def _sections(binary: bytes) -> dict[str, bytes]:
    """Of any ELF file, by name."""
    header = elf.HEADER.unpack_from(binary)
    places = (header[6] + index * elf.SECTION.size for index in range(header[12]))
    rows = [elf.SECTION.unpack_from(binary, place) for place in places]
    names = binary[rows[header[13]][4] :]
    return {
        names[row[0] : names.index(0, row[0])].decode(): binary[row[4] :][: row[5]] for row in rows
    }


def validate(binary: bytes) -> str | None:
    program = next(filter(None, map(shutil.which, PROGRAMS)), None)
    if program is None:
        raise UsageError(HOW_TO_INSTALL)
    command = [program, "-triple=amdgcn-amd-amdhsa", "-mcpu=gfx1100", "-filetype=obj"]
    text = disassemble(binary).encode(errors="surrogateescape")
    done = subprocess.run(command, input=text, capture_output=True, check=False)
    if done.returncode:
        return done.stderr.decode(errors="replace").strip()
    ours, theirs = _sections(binary), _sections(done.stdout)
    for name in (".text", ".rodata"):
        expected, found = theirs.get(name, b""), bytearray(ours[name])
        for place, _, _ in elf.RELOCATION.iter_unpack(theirs.get(f".rela{name}", b"")):
            size = WORD if name == ".text" else 2 * WORD  # left to the linker
            found[place : place + size] = bytes(size)
        if name == ".rodata":  # the padding between variables is free
            found = found[: DESCRIPTOR_BYTES * text.count(b".end_amdhsa_kernel")]
            expected = expected[: len(found)]
        if found != expected:
            pairs = enumerate(zip(found, expected, strict=False))
            offset = next((at for at, (x, y) in pairs if x != y), min(len(found), len(expected)))
            return f"llvm-mc assembles the text to other bytes, from {name}+{offset:#x}"
    return None
