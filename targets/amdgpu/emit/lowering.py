"""Feeds allocated code to the encoder, and spells out its moves, spills and pseudo-instructions."""

from mir.errors import Refusal
from mir.ir.code import Code
from mir.ir.module import Module
from mir.ir.shapes import Shape
from mir.ir.types import LABEL
from mir.jit import Column, Table, column, hot, hot_loop, zeros
from mir.passes.regalloc.machine import file_of, index_of, is_slot, location
from targets.amdgpu.abi import WAVE_SIZE
from targets.amdgpu.emit.branches import (
    ADDRESS,
    ALWAYS,
    END,
    ENTRY,
    IF_LANES,
    IF_NO_LANES,
    IF_NOT_SCC,
    IF_SCC,
    ORIGIN,
    ZERO,
)
from targets.amdgpu.emit.encoder import Encoder
from targets.amdgpu.emit.forms import IN_VCC, IS_CMPX, IS_PERMLANE, Form, Forms, Words, make_form
from targets.amdgpu.emit.pseudos import (
    BLOCK,
    BRANCH_IF_SCC,
    BRANCH_UNLESS_SCC,
    FUNCTION,
    GLOBAL_ADDRESS,
    JUMP,
    LOOP_LANES,
    MACHINE,
    MOVE,
    NOTHING,
    PSEUDOS,
    SKIP_TO,
    STOP,
    SWAP,
    WAVE_TO,
)
from targets.amdgpu.emit.registers import SCALARS, VECTORS
from targets.amdgpu.emit.waits import VALU
from targets.amdgpu.isa.encodings import FIRST_VGPR, S_ENDPGM, VCC

# The forms that are written here, numbered from 1.
STOCK: tuple[tuple[str, int, Words], ...] = (
    ("s_mov_b32", 1, (None,)),
    ("v_mov_b32", 1, (None,)),
    ("v_swap_b32", 1, (None,)),
    ("v_readfirstlane_b32", 1, (None,)),
    ("v_readlane_b32", 1, (None, None)),
    ("v_writelane_b32", 1, (None, None)),
    ("scratch_load_b32", 1, ("off", "off", "offset", None)),
    ("scratch_store_b32", 0, ("off", None, "off", "offset", None)),
    ("scratch_load_b32", 1, ("off", None)),
    ("scratch_store_b32", 0, ("off", None, None)),
    ("s_getpc_b64", 1, ()),
    ("s_add_u32", 1, (None, None)),
    ("s_addc_u32", 1, (None, None)),
)
S_MOV, V_MOV, V_SWAP, READ_FIRST_LANE, READ_LANE, WRITE_LANE = range(1, 7)
RELOAD, SPILL, RELOAD_FAR, SPILL_FAR, GET_PC, ADD, ADD_CARRY = range(7, 14)

SPARE = VCC + 1  # waves of 32 lanes leave the upper half of vcc free
LARGEST_SCRATCH_OFFSET = 4095


def stock_forms() -> Forms:
    forms = Forms()
    for row in STOCK:
        forms.id(make_form(*row))
    return forms


def _exec_update(shape: Shape) -> Form:
    name = str(shape.attributes[0][0])
    return make_form(
        name, 0, ("exec_lo", None) if name == "s_mov_b32" else ("exec_lo", "exec_lo", None)
    )


@hot
def code_of(place: int) -> int:
    return index_of(place) + (FIRST_VGPR if file_of(place) == VECTORS else 0)


class Lowering(Table):
    code: Code
    encoder: Encoder
    action: Column  # by shape, like the next two
    form: Column
    offset_form: Column  # of a scalar load, for when its offset is a constant
    is_loop: Column  # by label
    lanes_of: Column  # by function: the first vector register that keeps spilled scalars
    spills_of: Column  # by function: where in scratch the spilled vectors start
    has_cmpx: int
    label_type: int
    function: int  # the rest is about the function at hand
    exit: int  # a label at its end, if something jumps there
    wave_target: int

    def __init__(self, module: Module, code: Code, forms: dict[Shape, Form]) -> None:
        table = module.context.cache(Lowering, stock_forms)
        self.code, self.encoder = code, Encoder(module, table)
        self.action, self.form, self.offset_form = (zeros(len(code.shapes)) for _ in range(3))
        self.is_loop, self.lanes_of, self.spills_of = zeros(code.registers), column(), column()
        self.has_cmpx = any(form.traits & IS_CMPX for form in forms.values())
        self.label_type = module.context.types.id(LABEL)
        self.function, self.exit, self.wave_target = -1, 0, 0
        for inst in code.first_uses():
            number = code.shape[inst]
            shape = code.shapes[number]
            try:
                if shape in forms:
                    self.form[number] = table.id(forms[shape])
                    if shape.opcode.name.startswith("s_load") and len(shape.attributes[0]) == 2:
                        folded = make_form(shape.opcode.name, 1, (None, "null", "offset", None))
                        self.offset_form[number] = table.id(folded)
                else:
                    self.action[number] = PSEUDOS[shape.opcode.name].action
                    if shape.opcode.name in ("WAKE", "LOOP_LANES"):
                        self.form[number] = table.id(_exec_update(shape))
            except Refusal as refusal:
                raise module.source.refuse(code.origin[inst], refusal) from None

    def pair(self, form: int, first: int, second: int) -> None:
        self.encoder.add(first)
        self.encoder.add(second)
        self.encoder.encode(form)

    def move(self, target: int, source: int, part: int) -> None:
        if is_slot(target):
            self.transfer(target, code_of(source), True)
        elif is_slot(source):
            self.transfer(source, code_of(target), False)
        elif source < 0:
            self.encoder.add(code_of(target))
            self.encoder.add_constant(source, part)
            self.encoder.encode(V_MOV if file_of(target) == VECTORS else S_MOV)
        else:
            form = READ_FIRST_LANE if file_of(source) == VECTORS else S_MOV
            self.pair(
                V_MOV if file_of(target) == VECTORS else form, code_of(target), code_of(source)
            )

    def transfer(self, slot: int, register: int, is_spill: bool) -> None:
        """A vector's slot is in each lane's scratch, and a scalar's is one lane of a register."""
        encoder = self.encoder
        if file_of(slot) == VECTORS:
            offset = self.spills_of[self.function] + 4 * index_of(slot)
            if offset <= LARGEST_SCRATCH_OFFSET:
                encoder.add(register)
                encoder.add_number(offset)
                encoder.encode(SPILL if is_spill else RELOAD)
                return
            encoder.add(SPARE)
            encoder.add_number(offset)
            encoder.encode(S_MOV)
            self.pair(SPILL_FAR if is_spill else RELOAD_FAR, register, SPARE)
            return
        lanes = FIRST_VGPR + self.lanes_of[self.function] + index_of(slot) // WAVE_SIZE
        encoder.add(lanes if is_spill else register)
        self.pair(
            WRITE_LANE if is_spill else READ_LANE,
            register if is_spill else lanes,
            ZERO + index_of(slot) % WAVE_SIZE,
        )

    def swap(self, first: int, second: int) -> None:
        if first >= FIRST_VGPR:
            self.encoder.waits.require(VALU, first)  # it reads its destination too
            self.pair(V_SWAP, first, second)
        else:  # three exclusive ors would change the condition code
            self.pair(S_MOV, SPARE, first)
            self.pair(S_MOV, first, second)
            self.pair(S_MOV, second, SPARE)

    def address(self, inst: int) -> None:
        """The two literals are filled in once the file is laid out."""
        encoder, low = self.encoder, code_of(self.code.result(inst))
        encoder.add(low)
        encoder.encode(GET_PC)
        encoder.listing.mark(ADDRESS, self.code.operand(inst, 0))
        for half in range(2):
            encoder.add(low + half)
            encoder.add(low + half)
            encoder.add_number(0)
            encoder.encode(ADD_CARRY if half else ADD)

    def machine(self, inst: int) -> None:
        code, encoder, forms = self.code, self.encoder, self.encoder.forms
        form, first = self.form[code.shape[inst]], code.first[inst]
        if self.offset_form[code.shape[inst]] and code.operand(inst, 1) < 0:
            form = self.offset_form[code.shape[inst]]
        count = forms.kinds.size(form)
        if count and forms.kinds.item(form, count - 1) & IN_VCC:
            if code.values[first + count - 1] != location(SCALARS, VCC):
                self.move(location(SCALARS, VCC), code.values[first + count - 1], 0)
        elif self.has_cmpx and forms.traits[form] & IS_PERMLANE:
            # It would see the old exec just after a v_cmpx. The hardware drops a v_nop.
            self.move(code.operand(inst, 0), code.operand(inst, 0), 0)
        for field in forms.kinds.span(form):
            value = code.values[first + field - forms.kinds.first[form]]
            if forms.kinds.items[field] & IN_VCC:
                encoder.add(VCC)
            elif value < 0:
                encoder.add_constant(value, forms.reading[field])
            else:
                encoder.add(code_of(value) if forms.kinds.items[field] else 0)
        encoder.encode(form)

    def branch(self, condition: int, label: int) -> None:
        self.encoder.branch(
            condition, label, label < len(self.is_loop) and self.is_loop[label] != 0
        )

    def control(self, inst: int, action: int) -> None:
        code = self.code
        if action in (BRANCH_IF_SCC, BRANCH_UNLESS_SCC):
            self.branch(IF_SCC if action == BRANCH_IF_SCC else IF_NOT_SCC, code.operand(inst, 0))
            self.branch(ALWAYS, code.operand(inst, 1))
        elif action == LOOP_LANES:
            self.machine(inst)
            self.branch(IF_LANES, code.operand(inst, 1))
            self.branch(ALWAYS, code.operand(inst, 2))
        elif action == SKIP_TO:
            has_target = len(code.span(inst)) > 0
            if not has_target and not self.exit:
                self.exit = code.new_registers(1)
            self.branch(IF_NO_LANES, code.operand(inst, 0) if has_target else self.exit)
        elif action == WAVE_TO:
            self.wave_target = code.operand(inst, 0)
        elif action == STOP:
            self.encoder.put(S_ENDPGM)
        else:
            self.branch(ALWAYS, code.operand(inst, 0) if action == JUMP else self.wave_target)

    def end_function(self) -> None:
        if self.exit:
            self.encoder.label(self.exit)
            self.encoder.put(S_ENDPGM)
        if self.function >= 0:
            self.encoder.listing.mark(END, 0)
        self.function, self.exit = self.function + 1, 0

    def find_loops(self, seen: Column) -> None:
        """Mark the labels that something jumps back to."""
        code = self.code
        for inst in range(code.length()):
            action = self.action[code.shape[inst]]
            if action == BLOCK:
                seen[code.result(inst)] = 1
            elif action >= JUMP:
                for at in code.span(inst):
                    if code.type_at(inst, at) == self.label_type:
                        self.is_loop[code.values[at]] |= seen[code.values[at]]


@hot_loop
def lower(lowering: Lowering, seen: Column, marks_origins: bool) -> None:
    code, encoder = lowering.code, lowering.encoder
    lowering.find_loops(seen)
    for inst in range(code.length()):
        action, encoder.origin = lowering.action[code.shape[inst]], code.origin[inst]
        if marks_origins:
            encoder.listing.mark(ORIGIN, code.origin[inst])
        if action == MACHINE:
            lowering.machine(inst)
        elif action == MOVE:
            lowering.move(code.result(inst), code.operand(inst, 0), code.operand(inst, 1))
        elif action == SWAP:
            lowering.swap(code_of(code.operand(inst, 0)), code_of(code.operand(inst, 1)))
        elif action == BLOCK:
            encoder.label(code.result(inst))
        elif action == FUNCTION:
            lowering.end_function()
            encoder.listing.mark(ENTRY, 0)
        elif action == GLOBAL_ADDRESS:
            lowering.address(inst)
        elif action != NOTHING:
            lowering.control(inst, action)
    lowering.end_function()
