"""SPIR-V as the text that `spirv-as` reads."""

import math
import struct
from collections.abc import Iterator

from mir.ir.types import FLOAT_NAMES
from mir.ir.values import bits_to_float, to_signed
from targets.spirv import grammar
from targets.spirv.encoding import PAIRS

HEADER_WORDS = 5
MANTISSA_BITS = {16: 10, 32: 23, 64: 52}


class _Disassembler:
    def __init__(self) -> None:
        self.numbers: dict[int, tuple[str, int]] = {}  # by scalar type: its kind and width
        self.type_of: dict[int, int] = {}
        self.libraries: dict[int, str] = {}

    def instruction(self, opcode: int, words: tuple[int, ...]) -> str:
        entry = grammar.entries("Op")[opcode]
        items = list(self.operands(entry, words))
        if entry.name == "OpTypeInt":
            self.numbers[words[0]] = "signed" if words[2] else "unsigned", words[1]
        elif entry.name == "OpTypeFloat":
            self.numbers[words[0]] = "float", words[1]
        elif entry.name == "OpExtInstImport":
            self.libraries[words[0]] = items[1].strip('"')
        if "IdResult" not in entry.operands:
            return " ".join([" " * 10, entry.name, *items])
        index = entry.operands.index("IdResult")
        self.type_of[words[index]] = words[0]
        return " ".join([f"{items.pop(index):>8} =", entry.name, *items])

    def operands(self, entry: grammar.Entry, words: tuple[int, ...]) -> Iterator[str]:
        kinds, at = list(reversed(entry.operands)), 0
        while at < len(words):
            kind = (kinds[-1] if kinds[-1][-1] == "*" else kinds.pop()).rstrip("?*")
            if kind in PAIRS:
                kind, second = PAIRS[kind]
                kinds.append(second)
            word, size = words[at], 1
            if kind.startswith("Id"):
                yield f"%{word}"
            elif kind == "LiteralString":
                data = struct.pack(f"<{len(words) - at}I", *words[at:]).partition(b"\0")[0]
                size = len(data) // 4 + 1
                yield '"' + data.decode().replace("\\", "\\\\").replace('"', '\\"') + '"'
            elif kind == "LiteralContextDependentNumber":
                style, bits = self.numbers[
                    self.type_of[words[0]] if entry.name == "OpSwitch" else words[0]
                ]
                size = (bits + 31) // 32
                value = sum(each << 32 * index for index, each in enumerate(words[at : at + size]))
                yield _spell_number(style, bits, value % (1 << bits))
            elif kind in ("LiteralExtInstInteger", "LiteralSpecConstantOpInteger"):
                inner = grammar.entries(self.libraries[words[2]] if "Ext" in kind else "Op")[word]
                kinds = [
                    each for each in reversed(inner.operands) if not each.startswith("IdResult")
                ]
                yield inner.name.removeprefix("Op")
            elif kind.startswith("Literal"):
                yield str(word)
            else:
                known = grammar.entries(kind)
                is_mask = grammar.is_mask(kind) and word
                names = (
                    [known[bit] for bit in sorted(known) if bit & word]
                    if is_mask
                    else [known[word]]
                )
                kinds += reversed([parameter for each in names for parameter in each.operands])
                yield "|".join(each.name for each in names)
            at += size


def _spell_number(style: str, bits: int, value: int) -> str:
    if style != "float" or bits not in FLOAT_NAMES:
        return str(to_signed(value, bits) if style == "signed" else value)
    number = bits_to_float(value, bits)
    if math.isfinite(number):  # spirv-as reads denormals exactly only in hexadecimal
        return repr(number) if number == 0 or abs(number) > 1e-4 else number.hex()
    mantissa = MANTISSA_BITS[bits]
    digits, exponent = -(-mantissa // 4), 1 << bits - mantissa - 2
    fraction = value % (1 << mantissa) << 4 * digits - mantissa
    return f"{'-' * (value >> bits - 1)}0x1.{fraction:0{digits}x}p+{exponent}"


def disassemble(binary: bytes) -> str:
    words = struct.unpack(f"<{len(binary) // 4}I", binary)
    lines = [
        "; SPIR-V",
        f"; Version: {words[1] >> 16}.{words[1] >> 8 & 0xFF}",
        f"; Bound: {words[3]}",
    ]
    disassembler, at = _Disassembler(), HEADER_WORDS
    while at < len(words):
        count, opcode = divmod(words[at], 1 << 16)
        lines.append(disassembler.instruction(opcode, words[at + 1 : at + count]))
        at += count
    return "\n".join(lines) + "\n"
