"""Works out, once a shape, how an instruction is encoded: its fixed bits, a field for each value,
its one-word twin, and what waits and hazards must know of it.
"""

import re
from typing import NamedTuple

from mir.errors import Refusal
from mir.jit import Column, Table, hot, zeros
from mir.tables import Lists, Registry
from targets.amdgpu import isa
from targets.amdgpu.emit.immediates import DOUBLE, HALF, NUMBER, SHORT
from targets.amdgpu.isa import encodings as codes
from targets.amdgpu.isa.encodings import DPP, ENCODINGS, FIELD_SHIFTS, VOP3_BASE

Words = tuple[str | int | None, ...]

# What a field takes, and what happens to it.
SCALAR, VECTOR, INLINE, ANY_CONSTANT, UNSIGNED, SIGNED, WRITTEN, IN_VCC = (
    1 << bit for bit in range(8)
)
# Traits of a form.
(
    IS_VALU,
    IS_TRANSCENDENTAL,
    LOADS_VECTOR,
    COUNTS_LGKM,
    IS_UNORDERED,
    IS_WAIT,
    IS_PERMLANE,
    IS_CMPX,
) = (1 << bit for bit in range(8))
# What the one-word twin leaves out, and so needs to be so.
DST_IS_VCC, SDST_IS_VCC, SRC2_IS_VCC, SRC2_IS_DST, NO_SRC1, NO_DST = (
    1 << bit for bit in range(8, 14)
)

VECTOR_ALU = ("VOP1", "VOP2", "VOPC", "VOP3", "VOP3SD", "VOP3P")
ADDRESSED = ("FLAT", "GLOBAL", "SCRATCH")
NAMED_OPERANDS = {name: code for code, name in codes.REGISTER_NAMES.items()} | {"off": codes.NULL}
BIT_WORDS = ("clamp", "glc", "slc", "dlc", "offen", "idxen", "bound_ctrl", "fi")
NUMBER_WORDS = {"op_sel": "opsel", "dpp_ctrl": "control"} | {
    name: name for name in ("offset", "row_mask", "bank_mask")
}
TRAITS = {
    r"v_(rcp|rsq|sqrt|exp|log|sin|cos)_": IS_TRANSCENDENTAL,
    r"ds_": COUNTS_LGKM,
    r"flat_|s_(buffer_)?load|s_sendmsg": COUNTS_LGKM | IS_UNORDERED,
    r"s_waitcnt$": IS_WAIT,
    r"v_permlane": IS_PERMLANE,
    r"v_cmpx": IS_CMPX,
}
COMMUTATIVE = r"v_(add|mul|min|max|and|or|xor|xnor|fmac)_|v_cmp_(eq|ne|lg|neq|nlg|o|u)_"
MIRRORS = {"_sub_": "_subrev_", "lt_": "gt_", "le_": "ge_"}
ACCUMULATING_TWINS = {"v_fma_f32": "v_fmac_f32", "v_fma_dx9_zero_f32": "v_fmac_dx9_zero_f32"}


@hot
def signed_word(word: int) -> int:
    """How a column holds the low 32 bits."""
    return ((word & 0xFFFFFFFF) ^ 0x80000000) - 0x80000000


class Field(NamedTuple):
    kind: int = 0
    low: int = 0
    width: int = 0  # 0 where the value is not encoded
    shift: int = 0
    registers: int = 0
    reading: int = 0  # how a constant is read here, as `Immediates` says


class Form(NamedTuple):
    name: str
    bits: int
    words: int
    fields: tuple[Field, ...]  # one for each result and operand
    traits: int
    bus: int  # how many scalars and literals the values may be
    twin: int = 0  # its one word, without operands; 0 if there is none
    swapped_twin: int = 0  # likewise, for the sources in the other order
    tied: int | None = None  # the operand that is the result's old value
    updates: bool = False  # its first operand is its destination


class _Maker:
    """Matches an instruction's values and words with the operands that the table lists."""

    def __init__(self, name: str, results: int) -> None:
        entry = isa.find(name.removesuffix("_dpp"))
        self.is_dpp = name.endswith("_dpp")
        if entry is None or entry.encoding == "VOPD" or (self.is_dpp and entry.encoding != "VOP1"):
            raise Refusal(f"gfx1100 has no instruction {name}")
        self.name, self.entry = name, entry
        self.kind, number = (entry.encoding, entry.number) if self.is_dpp else entry.long_form
        self.encoding = ENCODINGS[self.kind]
        self.layout = dict(self.encoding.fields)
        self.bits = self.encoding.pack(op=number)
        self.is_valu = self.kind in VECTOR_ALU
        self.bus = 1 if re.fullmatch(r"v_\w+rev_[bi]64", name) else 2
        self.is_plain = not self.is_dpp
        self.expected = list(entry.operands)
        if self.kind in ADDRESSED and not results and "atomic" in name:
            del self.expected[0]
        self._set_defaults()

    def _set_defaults(self) -> None:
        if self.is_dpp:
            self.set("src0", codes.DPP16)
            self.layout |= {name: (32 + low, width) for name, (low, width) in DPP.fields.items()}
        elif self.kind == "FLAT":
            self.set("saddr", codes.NULL)
        elif self.kind == "VOP3P" and "mix" not in self.name:
            self.set("opsel_hi", 3)
            self.set("opsel_hi2", 1)
        elif self.name.startswith("v_cmpx"):
            self.set("dst", codes.EXEC)

    def place(self, field: str) -> tuple[int, int]:
        if field not in self.layout:
            raise Refusal(f"{self.name} has no {field}")
        return self.layout[field]

    def set(self, field: str, value: int) -> None:
        low, width = self.place(field)
        self.bits |= (value & (1 << width) - 1) << low

    def next_operand(self) -> isa.Operand:
        if not self.expected:
            raise Refusal(f"{self.name} has too many operands")
        return self.expected.pop(0)

    def number(self, field: str) -> Field:
        is_signed = field == "offset" and self.kind in ("SMEM", "GLOBAL", "SCRATCH")
        low, width = self.place(field)
        kind = SIGNED if is_signed else UNSIGNED | SIGNED * (field == "imm")
        return Field(kind, low, width - (self.kind == "FLAT"), reading=NUMBER)

    def value(self, words: Words, is_written: bool = False) -> Field:
        field, kind, bits = operand = self.next_operand()
        if kind == "k":
            return self.number(field)
        low, width = self.place(field)
        takes = VECTOR if kind == "v" or self.is_dpp else SCALAR | VECTOR * (kind != "s")
        if field.startswith("src") and kind != "v" and not self.is_dpp:
            takes |= INLINE | ANY_CONSTANT
        elif field == "soffset":
            takes |= INLINE * (self.kind == "MUBUF")
        elif field == "addr" and self.kind == "GLOBAL" and "off" in words:
            operand = operand._replace(bits=64)
        elif field == "addr" and self.kind == "SCRATCH":
            self.set("sve", 1)
        reading = {64: DOUBLE, 16: HALF if kind == "f" else SHORT}.get(bits, 0)
        shift = FIELD_SHIFTS.get(field, 0)
        return Field(takes | WRITTEN * is_written, low, width, shift, operand.registers, reading)

    def word(self, word: str | int) -> None:
        if word in NAMED_OPERANDS:
            field = self.next_operand().field
            if field != "addr":
                self.set(field, NAMED_OPERANDS[word])
            self.bus -= field.startswith("src") and word != "null"
            return
        self.is_plain = False
        if word in ("neg", "abs") and self.expected and self.expected[0].kind == "f":
            self.set(word, 1 << int(self.expected[0].field[-1]))
        elif word in BIT_WORDS:
            self.set(word, 1)
        else:
            raise Refusal(f"{self.name} cannot have '{word}' there")

    def twins(self) -> tuple[int, int, int]:
        """The one-word forms for both orders of the sources, and the traits that say when."""
        name = ACCUMULATING_TWINS.get(self.name, self.name)
        entry = isa.find(name)
        if not (entry and entry.has_vop3 and self.is_plain):
            return 0, 0, 0
        if any(operand.bits == 16 for operand in entry.operands):
            return 0, 0, 0  # one word can only name the lower half of the registers
        needs = SRC2_IS_DST * (name != self.name) | NO_SRC1 * (entry.encoding == "VOP1")
        needs |= NO_DST * (entry.encoding == "VOPC")
        needs |= DST_IS_VCC * (entry.encoding == "VOPC" and bool(entry.operand("dst")))
        needs |= SDST_IS_VCC * bool(entry.operand("sdst")) | SRC2_IS_VCC * bool(
            entry.operand("src2")
        )
        return _one_word(name), _one_word(_mirrored(name)), needs


def _mirrored(name: str) -> str:
    """The instruction that gives the same for the sources in the other order."""
    for pair in MIRRORS.items():
        for old, new in (pair, pair[::-1]):
            if old in name:
                return name.replace(old, new)
    return name if re.match(COMMUTATIVE, name) else ""


def _one_word(name: str) -> int:
    entry = isa.find(name)
    if entry is None or entry.encoding not in VOP3_BASE:
        return 0
    return ENCODINGS[entry.encoding].pack(op=entry.number)


def make_form(name: str, results: int, words: Words, flags_in: int = 0, flags_out: int = 0) -> Form:
    """`results` and `words` leave out the values on `scc`, which are last and counted apart."""
    maker = _Maker(name, results)
    fields = [maker.value(words, is_written=True) for _ in range(results)] + [Field()] * flags_out
    first_operand, tied, numbered = len(fields), None, ""
    updates = not results and words[:1] == (None,) and maker.expected[:1] != []
    updates = updates and maker.expected[0].field == "dst"
    for word in words:
        if numbered:
            fields.append(maker.number(numbered))
            numbered = ""
        elif word in NUMBER_WORDS:
            numbered, maker.is_plain = NUMBER_WORDS[word], False
        elif word is not None:
            maker.word(word)
        elif maker.expected:
            fields.append(maker.value(words, updates and len(fields) == first_operand))
        elif name.startswith("v_div_fmas"):
            fields.append(Field(SCALAR | INLINE | ANY_CONSTANT | IN_VCC, registers=1))
        elif results and tied is None:
            tied = len(fields) - first_operand
            fields.append(fields[0]._replace(width=0))
        else:
            raise Refusal(f"{name} has too many operands")
    if numbered or any(operand.kind != "k" for operand in maker.expected):
        raise Refusal(f"{name} has too few operands")
    twin, swapped_twin, traits = maker.twins()
    traits |= sum(bit for pattern, bit in TRAITS.items() if re.match(pattern, name))
    traits |= IS_VALU * maker.is_valu | LOADS_VECTOR * (
        results > 0 and maker.kind in (*ADDRESSED, "MUBUF")
    )
    size, all_fields = maker.encoding.words + maker.is_dpp, (*fields, *[Field()] * flags_in)
    return Form(
        name, maker.bits, size, all_fields, traits, maker.bus, twin, swapped_twin, tied, updates
    )


class Forms(Table, Registry[Form]):
    """The forms, in columns."""

    low_word: Column
    high_word: Column
    words: Column
    traits: Column
    bus: Column
    twin: Column
    swapped_twin: Column
    kinds: Lists  # of each form's fields. The other columns are beside its items.
    low: Column
    width: Column
    shift: Column
    registers: Column
    reading: Column

    def __init__(self) -> None:
        super().__init__()
        self.low_word, self.high_word, self.words, self.traits = (zeros(1) for _ in range(4))
        self.bus, self.twin, self.swapped_twin = (zeros(1) for _ in range(3))
        self.kinds = Lists()
        self.low, self.width, self.shift, self.registers, self.reading = (
            zeros(0) for _ in range(5)
        )

    def added(self, item: Form) -> None:
        self.low_word.append(signed_word(item.bits))
        self.high_word.append(signed_word(item.bits >> 32))
        for name in ("words", "traits", "bus", "twin", "swapped_twin"):
            getattr(self, name).append(getattr(item, name))
        self.kinds.append(field.kind for field in item.fields)
        for name in Field._fields[1:]:
            getattr(self, name).extend(getattr(field, name) for field in item.fields)
