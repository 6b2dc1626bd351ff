"""Spells one instruction's bytes as LLVM's assembler reads them."""

import functools

from mir.ir.values import to_signed
from targets.amdgpu.isa import Entry, Operand, entries
from targets.amdgpu.isa import encodings as codes
from targets.amdgpu.isa.encodings import ENCODINGS, FIRST_VGPR, LITERAL, NULL, VOP3_BASE

Fields = dict[str, int]

FLAGS = ("offen", "idxen", "offset", "glc", "slc", "dlc", "clamp")
OFFSET_BITS = {"GLOBAL": 13, "SCRATCH": 13, "SMEM": 21}  # where it is signed
# The patterns of DPP from each first control on. Those that end in a colon count from it.
DPP_PATTERNS = {
    0x100: "row_shl:",
    0x110: "row_shr:",
    0x120: "row_ror:",
    0x140: "row_mirror",
    0x141: "row_half_mirror",
    0x150: "row_share:",
    0x160: "row_xmask:",
}


def decode(bits: int) -> tuple[Entry, str, Fields, int]:
    """The entry, the encoding, the fields and the number of words. `bits` may hold more."""
    name, encoding = next(
        (name, each)
        for name, each in ENCODINGS.items()
        if bits & each.mask == each.match and (name, each.unpack(bits)["op"]) in entries()
    )
    fields, words = encoding.unpack(bits), encoding.words
    entry, last = entries()[name, fields["op"]], bits >> 32 * words & 0xFFFFFFFF
    if name == "VOP1" and fields["src0"] == codes.DPP16:
        fields |= codes.DPP.unpack(last)
        fields["src0"] += FIRST_VGPR
        return entry, name, fields, words + 1
    if any(_code(name, fields, operand) == LITERAL for operand in entry.operands):
        return entry, name, fields | {"literal": last}, words + 1
    return entry, name, fields, words


def _code(encoding: str, fields: Fields, operand: Operand) -> int:
    if operand.field not in fields:
        return codes.VCC
    if operand.kind == "k":
        return 0
    is_vector = operand.kind == "v" or (encoding in VOP3_BASE and operand.field == "src1")
    return (
        fields[operand.field] << codes.FIELD_SHIFTS.get(operand.field, 0)
    ) + FIRST_VGPR * is_vector


def _register(code: int, count: int) -> str:
    if code in codes.REGISTER_NAMES:
        return codes.REGISTER_NAMES[code].removesuffix("_lo" * (count > 1))
    file, first = ("v", code - FIRST_VGPR) if code >= FIRST_VGPR else ("s", code)
    return f"{file}{first}" if count == 1 else f"{file}[{first}:{first + count - 1}]"


def _value(code: int, operand: Operand, fields: Fields) -> str:
    if code == LITERAL:
        return hex(fields["literal"])
    if code in codes.INLINE_INTEGERS:
        return str(codes.INLINE_INTEGERS[code])
    if code in codes.INLINE_FLOATS:
        return f"{codes.INLINE_FLOATS[code]:.{17 if operand.bits == 64 else 8}}"
    if code >= FIRST_VGPR and operand.bits == 16:
        is_high = fields.get("opsel", 0) >> _selector(operand) & 1
        return _register(code, 1) + (".h" if is_high else ".l")
    return _register(code, operand.registers)


def _selector(operand: Operand) -> int:
    """The operand's bit in `opsel`, `neg` and `abs`."""
    return int(operand.field[-1]) if operand.field.startswith("src") else 3


def _operand(entry: Entry, encoding: str, fields: Fields, operand: Operand) -> str:
    code, field = _code(encoding, fields, operand), operand.field
    if field == "imm":
        return _immediate(entry.name, fields["imm"])
    if field == "saddr" and code == NULL:
        return "off"
    if field == "addr":
        if encoding in ("SCRATCH", "MUBUF") and not any(map(fields.get, ("sve", "offen", "idxen"))):
            return "off"
        if fields.get("saddr") == NULL and encoding == "GLOBAL":
            return _register(code, 2)
    if field == "soffset" and encoding == "SMEM" and code == NULL:
        return hex(to_signed(fields.pop("offset"), OFFSET_BITS[encoding]))
    text = _value(code, operand, fields)
    if operand.kind == "f":
        if fields.get("abs", 0) >> _selector(operand) & 1:
            text = f"|{text}|"
        if fields.get("neg", 0) >> _selector(operand) & 1:
            text = f"-{text}" if text[0] in "sv|" else f"neg({text})"
    return text


def _immediate(name: str, number: int) -> str:
    if name == "s_waitcnt" and number & 0xF == codes.NO_EXPORTS:
        counts = {
            "vmcnt": number >> codes.VMCNT_SHIFT,
            "lgkmcnt": number >> codes.LGKMCNT_SHIFT & 63,
        }
        return " ".join(f"{key}({n})" for key, n in counts.items() if n < 63) or hex(number)
    if name == "s_waitcnt_depctr" and number == codes.S_WAIT_FOR_VALU & 0xFFFF:
        return "depctr_va_vdst(0)"
    return "" if name == "s_endpgm" and not number else hex(number)


def _modifiers(entry: Entry, encoding: str, fields: Fields) -> list[str]:
    words = []
    sources = sum(operand.field.startswith("src") for operand in entry.operands)
    if fields.get("opsel"):
        count = 2 if "permlane" in entry.name else sources
        bits = (*range(count), *[3] * (encoding == "VOP3" and "permlane" not in entry.name))
        words.append(f"op_sel:[{','.join(str(fields['opsel'] >> bit & 1) for bit in bits)}]")
    for flag in filter(fields.get, FLAGS):
        if flag != "offset":
            words.append(flag)
        elif "2addr" in entry.name:
            words += f"offset0:{fields[flag] & 0xFF}", f"offset1:{fields[flag] >> 8}"
        else:
            words.append(f"offset:{to_signed(fields[flag], OFFSET_BITS.get(encoding, 0))}")
    if "control" in fields:
        words += (
            _dpp_pattern(fields["control"]),
            *(f"{x}:{fields[x]:#x}" for x in ("row_mask", "bank_mask")),
        )
        words += (f"{flag}:1" for flag in ("bound_ctrl", "fi") if fields[flag])
    return words


def _dpp_pattern(control: int) -> str:
    if control < min(DPP_PATTERNS):
        return f"quad_perm:[{','.join(str(control >> 2 * lane & 3) for lane in range(4))}]"
    first = max(first for first in DPP_PATTERNS if first <= control)
    return DPP_PATTERNS[first] + str(control - first) * DPP_PATTERNS[first].endswith(":")


@functools.lru_cache(maxsize=1 << 16)
def spell(bits: int) -> tuple[str, int]:
    """The text, and the number of words that it takes of `bits`."""
    entry, encoding, fields, words = decode(bits)
    operands = entry.operands
    if "atomic" in entry.name and operands[0].field == "dst" and not fields["glc"]:
        operands = operands[1:]
    suffix = "_e32" if encoding in VOP3_BASE else "_e64"
    suffix = "_dpp" if "control" in fields else suffix * (entry.has_vop3 and bool(operands))
    texts = ", ".join([_operand(entry, encoding, fields, operand) for operand in operands])
    return " ".join(
        [entry.name + suffix, texts, *_modifiers(entry, encoding, fields)]
    ).strip(), words
