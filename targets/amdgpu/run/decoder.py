"""Turns bytes into instructions: an entry of the table, and the values of the encoding's fields."""

import re
from typing import NamedTuple

import numpy as np

from mir.errors import Refusal
from targets.amdgpu.isa import Entry, Operand, entries, find
from targets.amdgpu.isa import encodings as codes
from targets.amdgpu.isa.encodings import ENCODINGS, FIRST_VGPR, LITERAL, NULL
from targets.amdgpu.run.memory import APERTURES

SHORT_VECTOR = ("VOP1", "VOP2", "VOPC", "VOPD")
VECTOR = (*SHORT_VECTOR, "VOP3", "VOP3SD", "VOP3P")
# What only the second half of a dual instruction can be.
SECOND_HALVES = {16: "v_add_nc_u32", 17: "v_lshlrev_b32", 18: "v_and_b32"}
TYPE_SUFFIXES = re.compile(r"(_[biuf]\d+)+$")


class Instruction(NamedTuple):
    entry: Entry
    encoding: str
    fields: dict[str, int]
    size: int
    literal: int = 0
    dpp: dict[str, int] | None = None
    partner: "Instruction | None" = None  # the second half of a dual instruction

    @property
    def name(self) -> str:
        return self.entry.name

    @property
    def stem(self) -> str:
        """The name without its unit and its types: `mul_hi` for `v_mul_hi_u32`."""
        return TYPE_SUFFIXES.sub("", self.name).partition("_")[2].removeprefix("dual_")

    @property
    def types(self) -> list[str]:
        """The types that end the name. The first is the result's, and the last the operands'."""
        found = TYPE_SUFFIXES.search(self.name)
        return found[0].split("_")[1:] if found else ["b32"]

    def code(self, operand: Operand) -> int:
        """An operand's number among the scalar registers, the constants and the vector ones."""
        if operand.field == "literal":
            return LITERAL
        if operand.field not in self.fields:
            return codes.VCC
        number = self.fields[operand.field] << codes.FIELD_SHIFTS.get(operand.field, 0)
        is_narrow_field = operand.field == "src1" and self.encoding in SHORT_VECTOR
        return number + FIRST_VGPR * (operand.kind == "v" or is_narrow_field)

    def registers(self, field: str) -> tuple[int, ...]:
        operand = self.entry.operand(field)
        return span(self.code(operand), operand.registers) if operand else ()

    def constant(self, code: int, bits: int, kind: str) -> int | None:
        """The bits that an operand of this width and kind (f, i, u or b) reads, if constant."""
        mask = (1 << max(bits, 32)) - 1
        if code == LITERAL and bits == 64:
            return self.literal << 32 if kind == "f" else extend(self.literal, 32, kind) & mask
        if code == LITERAL:
            return self.literal
        if code in codes.INLINE_FLOATS:
            return _float_bits(code, bits if kind == "f" else max(bits, 32))
        if code in codes.INLINE_INTEGERS:
            return codes.INLINE_INTEGERS[code] & mask
        aperture = APERTURES.get(codes.REGISTER_NAMES.get(code, ""))
        return None if aperture is None else aperture & mask


def _float_bits(code: int, bits: int) -> int:
    return int(np.array(codes.INLINE_FLOATS[code], f"f{bits // 8}").view(f"u{bits // 8}"))


def extend(value: int, bits: int, kind: str = "i") -> int:
    """The low bits as a number, which is signed if the kind is `i`."""
    value &= (1 << bits) - 1
    return value - (value >> bits - 1 << bits) if kind == "i" else value


def span(first: int, count: int) -> tuple[int, ...]:
    if first == NULL:
        return (NULL,) * count
    if first < FIRST_VGPR and first % min(count, 4):
        raise Refusal(f"{count} scalar registers cannot start at {register_name(first)}")
    if codes.EXEC + 1 < first < FIRST_VGPR and first != codes.SCC:
        raise Refusal(f"the emulator lacks the operand {first} here")
    return tuple(range(first, first + count))


def register_name(code: int) -> str:
    if code >= FIRST_VGPR:
        return f"v{code - FIRST_VGPR}"
    return codes.REGISTER_NAMES.get(code, f"s{code}").removeprefix("src_")


def lacking(what: str = "this instruction") -> Refusal:
    return Refusal(f"the emulator lacks {what}")


def decode(image: bytearray, address: int) -> Instruction:
    bits = int.from_bytes(image[address : address + 12], "little")
    for name, encoding in ENCODINGS.items():
        fields = encoding.unpack(bits)
        if bits & encoding.mask != encoding.match:
            continue
        if entry := entries().get((name, fields["op"])):
            plain = Instruction(entry, name, fields, 4 * encoding.words)
            return _with_last_word(plain, bits >> 32 * encoding.words & 0xFFFFFFFF)
        if name != "VOP3":  # which VOP3SD shares its first bits with
            break
    raise Refusal(f"{bits & 0xFFFFFFFF:#010x} is not an instruction that the emulator knows")


def _with_last_word(inst: Instruction, word: int) -> Instruction:
    """Adds the literal or the DPP word, where one follows."""
    fields = inst.fields
    if inst.encoding in VECTOR and fields["src0"] == codes.DPP16:
        dpp = codes.DPP.unpack(word)
        fields["src0"] = dpp["src0"] + FIRST_VGPR
        if inst.encoding in SHORT_VECTOR:
            fields |= {name: dpp[f"{name}0"] | dpp[f"{name}1"] << 1 for name in ("neg", "abs")}
        return inst._replace(size=inst.size + 4, dpp=dpp)
    partner = _second_half(inst, word) if inst.encoding == "VOPD" else None
    has_literal = any(
        half.code(operand) == LITERAL and operand.field.startswith(("src", "literal"))
        for half in filter(None, (inst, partner))
        for operand in half.entry.operands
    )
    return inst._replace(size=inst.size + 4 * has_literal, literal=word, partner=partner)


def _second_half(inst: Instruction, literal: int) -> Instruction:
    fields = {name: inst.fields[f"{name}_y"] for name in ("op", "dst", "src0", "src1")}
    fields["dst"] = fields["dst"] << 1 | ~inst.fields["dst"] & 1  # one is even, and one is odd
    entry = entries().get(("VOPD", fields["op"])) or find(SECOND_HALVES.get(fields["op"], ""))
    if not entry:
        raise lacking("the second half of this dual instruction")
    return Instruction(entry, "VOPD", fields, inst.size, literal)
