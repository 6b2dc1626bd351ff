"""Writes targets/amdgpu/isa/gfx1100.txt, by asking `llvm-mc-22` to disassemble every opcode.

Each operand field gets a register of its own, so the text shows which fields an instruction has,
in which order and how wide. The disassembler refuses a word that sets a field it does not have.
"""

import itertools
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from targets.amdgpu import isa
from targets.amdgpu.isa.encodings import (
    ENCODINGS,
    FIELD_SHIFTS,
    FIRST_VGPR,
    NULL,
    VOP3_BASE,
)

NUMBERS = {"dst": 16, "sdst": 32, "src0": 40, "src1": 48, "src2": 56, "addr": 64, "data": 72}
NUMBERS |= {"data1": 80, "sbase": 88, "srsrc": 88, "soffset": 96, "saddr": 96}
NOP, SEPARATOR = 0xBF800000, 0xBF807777  # the first is also the literal of what takes one
REGISTER = re.compile(r"(-?)([sv])\[?(\d+)(?::(\d+)\])?(\.l)?")


def probes(name: str, op: int) -> Iterator[int]:
    """Words for one opcode, those that set more fields first."""
    encoding = ENCODINGS[name]
    choices: dict[str, list[int]] = {}
    for field, (_, width) in encoding.fields.items():
        if field in NUMBERS:
            number = NUMBERS[field] >> FIELD_SHIFTS.get(field, 0)
            choices[field] = [FIRST_VGPR + number] * (width == 9) + [number, 0]
    if name == "VOPD":
        choices |= {"op_y": [8], "src0_y": [128]}
    if name in ("VOP3", "VOP3SD"):
        choices["neg"] = [7, 3, 1, 0]
    if name in ("FLAT", "SCRATCH", "GLOBAL"):
        choices |= {"saddr": [NULL if name == "FLAT" else 96], "glc": [1]}
        choices["sve"] = [int(name == "SCRATCH")]
    if name == "MUBUF":
        choices["offen"] = [1, 0]
    if name == "VOP3":
        choices["dst"].append(126)  # v_cmpx names exec
    if "imm" in encoding.fields:
        choices["imm"] = [1, 0]
    for values in itertools.product(*choices.values()):
        yield encoding.pack(op=op, **dict(zip(choices, values, strict=True)))


def disassemble(words: list[int], size: int) -> list[str]:
    """The text of each, or nothing where it is not an instruction."""
    lines = []
    for word in words:
        data = word.to_bytes(4 * size, "little") + NOP.to_bytes(4, "little")
        for group in (data, SEPARATOR.to_bytes(4, "little")):
            lines.append("[" + " ".join(map(hex, group)) + "]")
    command = ["llvm-mc-22", "-triple=amdgcn-amd-amdhsa", "-mcpu=gfx1100", "--disassemble"]
    done = subprocess.run(command, input="\n".join(lines), capture_output=True, text=True)
    texts = done.stdout.replace(".text", "").split("s_nop 0x7777")[:-1]
    assert len(texts) == len(words)
    return [text.strip().partition("\n")[0].partition("::")[0] for text in texts]


def describe(name: str, text: str) -> list[str] | None:
    """The operands that a line of assembly shows."""
    if not text or "/*" in text:
        return None
    fields, operands = ENCODINGS[name].fields, []
    for token in re.split(r"[ ,]+", text.strip())[1:]:
        if found := REGISTER.fullmatch(token):
            negated, file, first, last, half = found.groups()
            field = next((f for f in fields if NUMBERS.get(f) == int(first)), None)
            if field is None:
                return None
            bits = 16 if half else 32 * (int(last or first) - int(first) + 1)
            is_any = fields[field][1] == 9 and file == "v"
            operands.append(f"{field}:{'f' if negated else 'x' if is_any else file}{bits}")
        elif token in (hex(NOP), hex(NOP & 0xFFFF)) and "imm" not in fields:
            operands.append(f"literal:k{32 if token == hex(NOP) else 16}")
    return operands + ["imm:k16"] * ("imm" in fields and " " in text.strip())


def survey(name: str) -> dict[int, tuple[str, list[str]]]:
    """The mnemonic and operands of each opcode of one encoding."""
    encoding = ENCODINGS[name]
    earlier = list(itertools.takewhile(lambda other: other is not encoding, ENCODINGS.values()))
    asked = [
        (op, word)
        for op in range(1 << encoding.fields["op"][1])
        for word in probes(name, op)
        if name == "VOP3SD" or not any(word & other.mask == other.match for other in earlier)
        if name != "VOP3SD" or op in (288, 289, 290) or 764 <= op <= 770
    ]
    found: dict[int, tuple[str, list[str]]] = {}
    texts = disassemble([word for _, word in asked], encoding.words)
    for (op, _), text in zip(asked, texts, strict=True):
        operands = describe(name, text)
        if op not in found and operands is not None:
            found[op] = re.sub(r"_e(32|64)$", "", text.split()[0]), operands
    return found


def main() -> None:
    surveys = {name: survey(name) for name in ENCODINGS}
    for op in surveys["VOP3SD"]:
        surveys["VOP3"].pop(op, None)
    rows = ["# Written by scripts/generate_amdgpu_table.py. A + marks what also has a VOP3 form."]
    for name, found in surveys.items():
        for op, (mnemonic, operands) in found.items():
            encoding = name
            for long in ("VOP3", "VOP3SD") if name in VOP3_BASE else ():
                if op + VOP3_BASE[name] in surveys[long]:
                    encoding, operands = f"{name}+", surveys[long].pop(op + VOP3_BASE[name])[1]
            if name == "VOP2" or "cndmask" in mnemonic:  # the disassembler lets a mask be a vector
                operands = [each.replace("src2:x", "src2:s") for each in operands]
            rows.append(" ".join([mnemonic, encoding, str(op), *operands]))
    Path(isa.__file__).with_name("gfx1100.txt").write_text("\n".join(rows) + "\n")


if __name__ == "__main__":
    main()
