"""A container's module as text, with each instruction tied to the selected one that it encodes."""

import re

from mir.ir import opcodes as op
from mir.ir.module import Module
from mir.target import Line
from targets.dxil.disassembler import disassemble

_INSTRUCTION = re.compile(r"  (%\S+ = )?[a-z]")
_TAIL = re.compile(r"(, !|  ;).*")  # metadata and comments, which the validator spells otherwise


def listing(module: Module, binary: bytes) -> list[Line]:
    """The function has one instruction for each selected one, in the same order."""
    code, texts = module.code, disassemble(binary).splitlines()
    is_label = [code.shapes[shape].opcode is op.BLOCK for shape in code.shape]
    labels = (inst for inst in range(2, code.length()) if is_label[inst])
    others = (inst for inst in range(1, code.length()) if not is_label[inst])
    lines = []
    for text in texts:
        if found := _INSTRUCTION.match(text):
            citation = f"at '{found[1] or _TAIL.sub('', text).strip()}"
            lines.append(Line(text, "", next(others, None), citation))
        elif text.startswith("; <label>:"):
            lines.append(Line(text, "", next(labels, None)))
        else:
            lines.append(Line(text, "", 0 if text.startswith("define") else None))
    return lines
