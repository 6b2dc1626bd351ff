"""What the explorer shows of a code object: each instruction's words, and the live ranges."""

import bisect
from collections.abc import Iterator

from mir.ir.code import copy_range
from mir.ir.module import Module
from mir.jit import column
from mir.passes.regalloc.machine import file_of, index_of, is_slot
from mir.target import Line, Placed
from targets.amdgpu.disassembler import disassemble
from targets.amdgpu.emit import WORD, allocate, branches, encode
from targets.amdgpu.emit.registers import VECTORS
from targets.amdgpu.spelling import spell

LONGEST = 3  # words in an instruction


def listing(module: Module, binary: bytes) -> list[Line]:
    """Moves and waits belong to the instruction that they come before."""
    encoded, lines = _encoded(module), []
    for number, text in enumerate(disassemble(binary).split("\n")[:-1], 1):
        is_instruction = text.startswith("\t") and not text.startswith(("\t.", "\t\t"))
        words, inst = next(encoded) if is_instruction else ("", None)
        lines.append(Line(text.expandtabs(2), words, inst, f"<stdin>:{number}:"))
    return lines


def _encoded(module: Module) -> Iterator[tuple[str, int]]:
    """Encodes the module again, with each instruction's index as its origin."""
    code, module = module.code, module.copy()
    module.code = code.successor()
    copy_range(code, 0, code.length(), module.code)
    module.code.origin = column(range(code.length()))
    _, laid_out = encode(module, marks_origins=True)
    origins, address = laid_out.marks(branches.ORIGIN), laid_out.address
    for entry, end in zip(*map(laid_out.marks, (branches.ENTRY, branches.END)), strict=True):
        at = address[entry]
        while at < address[end]:
            data = laid_out.text[at : at + LONGEST].tobytes()
            _, size = spell(int.from_bytes(data, "little"))
            words = [f"{word:08x}" for (word,) in WORD.iter_unpack(data)][:size]
            mark = origins[bisect.bisect_right(origins, at, key=address.__getitem__) - 1]
            yield " ".join(words), laid_out.target[mark]
            at += size


def live_ranges(module: Module) -> list[Placed]:
    return [
        Placed(register, _file_name(place), index_of(place), spans)
        for register, _, place, spans in allocate(module).live_ranges()
    ]


def _file_name(place: int) -> str:
    return ("vgpr" if file_of(place) == VECTORS else "sgpr") + " spill" * is_slot(place)
