"""Encodes one machine instruction after another, with the waits that each needs before it."""

from mir.errors import Refusal
from mir.ir.module import Module
from mir.jit import Column, Table, cold, column, hot, truncate
from targets.amdgpu.emit.branches import LABEL, Listing
from targets.amdgpu.emit.forms import (
    ANY_CONSTANT,
    COUNTS_LGKM,
    DST_IS_VCC,
    INLINE,
    IS_TRANSCENDENTAL,
    IS_UNORDERED,
    IS_VALU,
    IS_WAIT,
    LOADS_VECTOR,
    NO_DST,
    NO_SRC1,
    SCALAR,
    SDST_IS_VCC,
    SIGNED,
    SRC2_IS_DST,
    SRC2_IS_VCC,
    UNSIGNED,
    VECTOR,
    WRITTEN,
    Forms,
    signed_word,
)
from targets.amdgpu.emit.immediates import UNENCODABLE, Immediates
from targets.amdgpu.emit.waits import LGKM, NO_WAIT, UNORDERED, VALU, VM, Waits
from targets.amdgpu.isa.encodings import (
    FIRST_VGPR,
    LGKMCNT_SHIFT,
    LITERAL,
    NO_EXPORTS,
    S_WAIT_FOR_VALU,
    S_WAITCNT,
    VCC,
    VMCNT_SHIFT,
)

WRONG_KIND, OUT_OF_RANGE, TWO_LITERALS, BUS_IS_FULL = range(4)
COMPLAINTS = {
    WRONG_KIND: "cannot take that bank or constant as an operand",
    OUT_OF_RANGE: "has no room for that number",
    TWO_LITERALS: "takes only one literal",
    BUS_IS_FULL: "reads too many scalar registers and literals",
}


@hot
def is_register(code: int) -> bool:
    return code <= VCC + 1 or code >= FIRST_VGPR


class Encoder(Table):
    """`add` an operand code for each field of a form, and then `encode` it."""

    forms: Forms
    immediates: Immediates
    listing: Listing
    waits: Waits
    codes: Column
    literals: Column  # beside `codes`: the word, where the code is LITERAL
    origin: int

    def __init__(self, module: Module, forms: Forms) -> None:
        self.source, self.forms, self.origin = module.source, forms, 0
        self.immediates = Immediates(module.context.constants)
        self.listing, self.waits, self.codes, self.literals = Listing(), Waits(), column(), column()

    @cold
    def refuse(self, form: int, complaint: int, origin: int) -> int:
        raise self.source.refuse(
            origin, Refusal(f"{self.forms[form].name} {COMPLAINTS[complaint]}")
        )

    def add(self, code: int) -> None:
        self.codes.append(code)
        self.literals.append(0)

    def add_number(self, number: int) -> None:
        """A literal, or what a numeric field holds."""
        self.codes.append(LITERAL)
        self.literals.append(number)

    def add_constant(self, operand: int, reading: int) -> None:
        immediate = self.immediates.find(operand, reading)
        self.codes.append(self.immediates.code[immediate])
        self.literals.append(self.immediates.word[immediate])

    def put(self, word: int) -> None:
        self.listing.words.append(signed_word(word))

    def encode(self, form: int) -> None:
        forms, first = self.forms, self.forms.kinds.first[form]
        if len(self.waits.pending):
            self.wait_for_operands(form)
        low, high, literal = forms.low_word[form], forms.high_word[form], self.check(form)
        for index in range(len(self.codes)):
            field = first + index
            is_number = forms.kinds.items[field] & (SIGNED | UNSIGNED)
            value = self.literals[index] if is_number else self.codes[index] >> forms.shift[field]
            value &= (1 << forms.width[field]) - 1
            if forms.low[field] < 32:
                low |= value << forms.low[field]
            else:
                high |= value << forms.low[field] - 32
        twin = self.shrink(form, low, high) if forms.twin[form] else 0
        self.put(twin if twin else low)
        if forms.words[form] == 2 and not twin:
            self.put(high)
        if literal >= 0:
            self.put(self.literals[literal])
        self.note_effects(form)
        truncate(self.codes, 0)
        truncate(self.literals, 0)

    def check(self, form: int) -> int:
        """Refuse what the hardware cannot do. Gives the literal's index, or -1."""
        forms, literal, scalars = self.forms, -1, 0
        for index in range(len(self.codes)):
            field, code = forms.kinds.first[form] + index, self.codes[index]
            kind = forms.kinds.items[field]
            if kind & (SIGNED | UNSIGNED):
                self.check_number(form, field, index)
            elif kind:
                needs = VECTOR if code >= FIRST_VGPR else SCALAR if code <= VCC + 1 else INLINE
                if code == UNENCODABLE or not kind & (ANY_CONSTANT if code == LITERAL else needs):
                    self.refuse(form, WRONG_KIND, self.origin)
                if code == LITERAL:
                    if literal >= 0 and self.literals[literal] != self.literals[index]:
                        self.refuse(form, TWO_LITERALS, self.origin)
                    literal = index
                if (needs == SCALAR or code == LITERAL) and not kind & WRITTEN:
                    scalars += not self.is_repeated(form, index)
        if forms.traits[form] & IS_VALU and scalars > forms.bus[form]:
            self.refuse(form, BUS_IS_FULL, self.origin)
        return literal

    def check_number(self, form: int, field: int, index: int) -> None:
        kind, half = self.forms.kinds.items[field], 1 << self.forms.width[field] - 1
        least, limit = -half if kind & SIGNED else 0, 2 * half if kind & UNSIGNED else half
        code = self.codes[index]
        if code == UNENCODABLE or is_register(code) or not least <= self.literals[index] < limit:
            self.refuse(form, OUT_OF_RANGE, self.origin)

    def is_repeated(self, form: int, index: int) -> bool:
        for earlier in range(index):
            is_read = not self.forms.kinds.item(form, earlier) & WRITTEN
            if is_read and self.codes[earlier] == self.codes[index]:
                return True
        return False

    def shrink(self, form: int, low: int, high: int) -> int:
        """The one word that does the same as two of VOP3, or 0."""
        needs, twin = self.forms.traits[form], self.forms.twin[form]
        dst, sdst = low & 0xFF, low >> 8 & 0x7F
        src0, src1, src2 = high & 0x1FF, high >> 9 & 0x1FF, high >> 18 & 0x1FF
        if (needs & DST_IS_VCC and dst != VCC) or (needs & SDST_IS_VCC and sdst != VCC):
            return 0
        if (needs & SRC2_IS_VCC and src2 != VCC) or (
            needs & SRC2_IS_DST and src2 != FIRST_VGPR + dst
        ):
            return 0
        if src1 < FIRST_VGPR and not needs & NO_SRC1:
            src0, src1, twin = src1, src0, self.forms.swapped_twin[form]
            if src1 < FIRST_VGPR or not twin:
                return 0
        return twin | (0 if needs & NO_DST else dst << 17) | (src1 & 0xFF) << 9 | src0

    def wait_for_operands(self, form: int) -> None:
        """A load that is under way must end before its register is read, or written again."""
        forms = self.forms
        for index in range(len(self.codes)):
            field, first = forms.kinds.first[form] + index, self.codes[index]
            is_valu_source = forms.traits[form] & IS_VALU and (
                not forms.kinds.items[field] & WRITTEN or not forms.width[field]
            )
            if first >= 0 and is_register(first):
                for code in range(first, first + forms.registers[field]):
                    self.waits.require(VM, code)
                    self.waits.require(LGKM, code)
                    if is_valu_source:
                        self.waits.require(VALU, code)
        self.write_waits()

    def write_waits(self) -> None:
        waits = self.waits
        vm, lgkm = waits.wanted[VM], waits.wanted[LGKM]
        if min(vm, lgkm) < NO_WAIT:
            self.put(S_WAITCNT | vm << VMCNT_SHIFT | lgkm << LGKMCNT_SHIFT | NO_EXPORTS)
            waits.waited(VM, vm)
            waits.waited(LGKM, lgkm)
        if waits.wanted[VALU] < NO_WAIT:
            self.put(S_WAIT_FOR_VALU)
            waits.waited(VALU, 0)

    def note_effects(self, form: int) -> None:
        traits = self.forms.traits[form]
        if traits & IS_VALU:
            self.waits.issue(VALU)
        if traits & IS_TRANSCENDENTAL:
            self.note_results(form, VALU)
        if traits & LOADS_VECTOR:
            self.waits.issue(VM)
            self.note_results(form, VM)
        if traits & COUNTS_LGKM:
            self.waits.issue(LGKM)
            self.note_results(form, LGKM)
        if traits & IS_WAIT and len(self.literals):
            self.waits.waited(VM, self.literals[0] >> VMCNT_SHIFT & NO_WAIT)
            self.waits.waited(LGKM, self.literals[0] >> LGKMCNT_SHIFT & NO_WAIT)

    def note_results(self, form: int, counter: int) -> None:
        forms = self.forms
        if forms.traits[form] & IS_UNORDERED:
            self.waits.will_write(counter, UNORDERED, 0)
        for index in range(len(self.codes)):
            field, first = forms.kinds.first[form] + index, self.codes[index]
            if forms.kinds.items[field] & WRITTEN:
                for code in range(first, first + forms.registers[field]):
                    self.waits.will_write(counter, code, 0)

    def branch(self, condition: int, label: int, is_loop: bool) -> None:
        if is_loop:
            self.waits.require_all()
            self.write_waits()
        self.waits.leave_for(label)
        self.listing.mark(condition, label)

    def label(self, label: int) -> None:
        self.listing.mark(LABEL, label)
        self.waits.enter(label)
