"""A binary's instructions with their words, each tied to the selected one that it encodes."""

import struct
from collections import defaultdict, deque

from mir.ir import opcodes as op
from mir.ir.module import Module
from mir.target import Line
from targets.spirv import grammar
from targets.spirv.disassembler import HEADER_WORDS, disassemble

INDENT = " " * 4  # of ids below 1000
_SPELLED = {op.FUNCTION: "OpFunction", op.BLOCK: "OpLabel"}


def listing(module: Module, binary: bytes) -> list[Line]:
    """Emitting moves variables up, but keeps the instructions of one opcode in their order."""
    code = module.code
    waiting: dict[str, deque[int]] = defaultdict(deque)
    for inst in range(code.length()):
        opcode = code.shapes[code.shape[inst]].opcode
        waiting[_SPELLED.get(opcode, opcode.name)].append(inst)
    words = [f"{word:08x}" for (word,) in struct.iter_unpack("<I", binary)]
    texts = iter(disassemble(binary).split("\n", 3)[3].split("\n"))
    lines = [Line("; magic, version, generator, bound, 0", " ".join(words[:HEADER_WORDS]))]
    at, function = HEADER_WORDS, None
    while at < len(words):
        count, number = divmod(int(words[at], 16), 1 << 16)
        name, text = grammar.entries("Op")[number].name, next(texts)
        while (text.count('"') - text.replace("\\\\", "").count('\\"')) % 2:
            text += f"\\n{next(texts)}"  # a string has a line break
        source = None
        if name == "OpFunctionParameter":
            source = function
        elif waiting[name] and (function is not None or name == "OpFunction"):
            source = waiting[name].popleft()
        function = source if name == "OpFunction" else function
        lines.append(
            Line(
                text.removeprefix(INDENT),
                " ".join(words[at : at + count]),
                source,
                f"line {len(lines)}:",
            )
        )
        at += count
    return lines
