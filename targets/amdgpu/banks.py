"""Puts each register on the scalar, the vector or the lane-mask bank.

A value is scalar if it is uniform, and the scalar unit can compute it from scalar operands. Vector
instructions read scalar registers as they are, so only phis, branches and loop exits need copies.
"""

from mir.analysis.roles import GLOBAL, regions_of
from mir.analysis.uniformity import Uniformity
from mir.ir import opcodes as op
from mir.ir.code import Code
from mir.ir.context import Context
from mir.ir.module import Module
from mir.ir.opcode import EFFECTS, IS_FUNCTION, IS_LABEL, IS_MARKER, IS_PHI, TERMINATOR
from mir.ir.shapes import Shape
from mir.ir.types import Space, Type, s1
from mir.jit import Column, Table, cold, column, hot_loop, zeros
from mir.tables import Lists, Memo, get, put
from targets.amdgpu.calls import GIVE_SCALARS, KERNEL, behaviour, name_of
from targets.amdgpu.opcodes import MASK, SGPR, VGPR
from targets.amdgpu.select.integers import has_scalar_form

BANKS = (SGPR, VGPR, MASK)
IN_SGPR, IN_VGPR, IN_MASK = range(len(BANKS))

# What the scalar unit can do about an instruction.
CANNOT, CAN, ALWAYS, READS_BACK, IF_UNWRITTEN, WRITES = range(1, 7)
_MOVE_BITS = (
    *(op.FUNCTION, op.COPY, op.G_PHI, op.G_FREEZE, op.G_SELECT, op.G_TRUNC, op.G_ANYEXT),
    *(op.G_MERGE_VALUES, op.G_UNMERGE_VALUES, op.G_BUILD_VECTOR, op.G_FNEG, op.G_FABS),
    *(op.G_PTR_ADD, op.G_PTRTOINT, op.G_INTTOPTR, op.G_GLOBAL_VALUE),
)
_MAKE_INTEGERS = (op.G_FPTOSI, op.G_FPTOUI, op.G_FPTOSI_SAT, op.G_FPTOUI_SAT)


def _ability_to_load(shape: Shape) -> int:
    """The scalar cache is not kept coherent with vector stores, and reads only whole words."""
    memory, space = shape.memory, shape.operands[0].space
    is_plain = not memory.volatile and not memory.ordering and memory.align >= 4
    if not is_plain or memory.type.bits not in (32, 64, 128):
        return WRITES if memory.ordering else CANNOT
    if space is Space.GLOBAL:
        return CAN if memory.invariant else IF_UNWRITTEN
    return CAN if space is Space.CONSTANT else CANNOT


def _ability(shape: Shape) -> int:
    opcode, name = shape.opcode, name_of(shape)
    if opcode in (op.G_LOAD, op.G_ZEXTLOAD, op.G_SEXTLOAD):
        return _ability_to_load(shape)
    if name in GIVE_SCALARS:
        return ALWAYS
    if opcode in _MOVE_BITS or has_scalar_form(shape) or name in (KERNEL, "make.buffer.rsrc"):
        return CAN
    if opcode is op.G_BARRIER:  # the stores that it waits for come earlier in the code
        return CANNOT
    if opcode.traits & EFFECTS and not opcode.traits & (TERMINATOR | IS_LABEL | IS_MARKER):
        pointer = shape.operands[opcode is op.G_STORE] if "memory" in opcode.attributes else None
        return WRITES if pointer is None or regions_of(pointer) & GLOBAL else CANNOT
    return READS_BACK if opcode in _MAKE_INTEGERS else CANNOT


def _uniform_operands(shape: Shape) -> int:
    """As bits: the operands that the machine reads once for the wave. These are a buffer's."""
    if not name_of(shape).startswith(("raw.buffer.", "raw.ptr.buffer.")):
        return 0
    return 0b101 << max(len(shape.operands) - 4, 0)


class _Shapes(Table):
    """What is kept from module to module."""

    ability: Column  # by shape
    uniform_operands: Column
    banked: Memo  # by a shape and the bank of each of its values
    copies: Memo  # by a type and two banks
    boolean: int  # the type

    def __init__(self, context: Context) -> None:
        self.context, self.ability, self.uniform_operands = context, column(), column()
        self.banked, self.copies, self.boolean = Memo(), Memo(), context.types.id(s1)

    @cold
    def describe(self, number: int) -> None:
        put(self.ability, number, _ability(self.context.shapes[number]))
        put(self.uniform_operands, number, _uniform_operands(self.context.shapes[number]))

    @cold
    def make_banked(self, key: int) -> int:
        number, *banks = self.banked[key]
        shape = self.context.shapes[number]
        types = tuple(type.on(BANKS[bank]) for type, bank in zip(shape.types, banks, strict=True))
        count = len(shape.results)
        return self.context.shapes.id(shape._replace(results=types[:count], operands=types[count:]))

    @cold
    def make_copy(self, key: int) -> int:
        number, to, source = self.copies[key]
        type: Type = self.context.types[number]
        return self.context.shapes.id(
            Shape(op.COPY, (type.on(BANKS[to]),), (type.on(BANKS[source]),))
        )

    def ability_of(self, shape: int) -> int:
        if not get(self.ability, shape):
            self.describe(shape)
        return self.ability[shape]


class _Assignment(Table):
    code: Code
    out: Code
    shapes: _Shapes
    uniformity: Uniformity
    is_vector: Column  # by instruction
    bank: Column  # by register
    kept: Column  # by register: its copy in a vector register, for users after its loop
    values: Column  # those of the code, with copies in place of the operands that need them
    edges: Lists  # by block: the places in phis that it supplies
    phi_at: Column  # by place
    pending: Column

    def __init__(self, module: Module) -> None:
        self.module, self.code, self.out = module, module.code, module.code.successor()
        self.shapes = module.context.cache(_Shapes, lambda: _Shapes(module.context))
        self.uniformity = Uniformity(module, behaviour)
        self.is_vector, self.pending = zeros(self.code.length()), column()
        self.bank, self.kept = zeros(self.code.registers), zeros(self.code.registers)
        self.values, self.phi_at = self.code.values[:], zeros(len(self.code.values))
        self.edges = Lists()

    @cold
    def refuse_divergent_buffer(self, inst: int) -> None:
        message = "a buffer's descriptor and scalar offset must be the same in all lanes"
        raise self.module.error(inst, message, "pass them through llvm.amdgcn.readfirstlane")

    # Choosing

    def make_vector(self, inst: int) -> None:
        if not self.is_vector[inst]:
            self.is_vector[inst] = 1
            self.pending.append(inst)

    def choose_in_block(self, block: int, is_written: bool) -> bool:
        """Returns whether global memory may have been written by the block's end."""
        for inst in self.uniformity.graph.contents(block):
            ability = self.shapes.ability_of(self.code.shape[inst])
            is_written = is_written or ability == WRITES
            is_able = ability != CANNOT and ability != WRITES
            if (
                self.uniformity.diverges[inst]
                or not is_able
                or (ability == IF_UNWRITTEN and is_written)
            ):
                self.make_vector(inst)
        return is_written

    def loop_writes(self, header: int) -> bool:
        graph = self.uniformity.graph
        for inst in range(graph.start[header], graph.end[self.uniformity.funnels.last[header]]):
            if self.shapes.ability_of(self.code.shape[inst]) == WRITES:
                return True
        return False

    def settle(self, inst: int) -> None:
        """Its results are vectors, and so are those of their users."""
        code, users = self.code, self.uniformity.users
        for at in code.result_span(inst):
            is_boolean = code.type_at(inst, at) == self.shapes.boolean
            self.bank[code.values[at]] = IN_MASK if is_boolean else IN_VGPR
            for place in users.span(code.values[at]):
                ability = self.shapes.ability_of(code.shape[users.items[place]])
                if ability != ALWAYS and ability != READS_BACK:
                    self.make_vector(users.items[place])

    def note_uses(self, inst: int, blocks: Column, places: Column) -> None:
        code, uniformity = self.code, self.uniformity
        is_phi, must_agree = code.has(inst, IS_PHI), self.shapes.uniform_operands[code.shape[inst]]
        for at in code.operand_span(inst):
            value, block = code.values[at], uniformity.block_of[inst]
            if value < 0 or uniformity.graph.block_of[value]:
                continue
            if is_phi:
                block, self.phi_at[at] = uniformity.graph.block_of[code.values[at + 1]], inst
                blocks.append(block)
                places.append(at)
            elif must_agree >> at - code.first_operand(inst) & uniformity.is_divergent(value, inst):
                self.refuse_divergent_buffer(inst)
            if self.needs_keeping(value, block) and not self.kept[value]:
                self.kept[value] = self.out.new_registers(1)
                put(self.bank, self.kept[value], IN_VGPR)

    def needs_keeping(self, value: int, block: int) -> bool:
        """A scalar register has only the last round's value, and a mask only its lanes' bits."""
        return self.bank[value] != IN_VGPR and self.uniformity.is_late(value, block)

    # Writing

    def bank_of(self, value: int) -> int:
        return self.bank[value] if value > 0 else IN_SGPR

    def copy(self, result: int, value: int, type: int, origin: int) -> None:
        copies = self.shapes.copies
        copies.add(type)
        key = copies.pair_key(self.bank[result], self.bank[value])
        if not copies.values[key]:
            copies.values[key] = self.shapes.make_copy(key)
        self.out.add(result)
        self.out.add(value)
        self.out.finish(copies.values[key], origin)

    def copy_operand(self, bank: int, inst: int, at: int) -> None:
        result = self.out.new_registers(1)
        put(self.bank, result, bank)
        self.copy(result, self.values[at], self.code.type_at(inst, at), self.code.origin[inst])
        self.values[at] = result

    def move_to(self, bank: int, inst: int, at: int) -> None:
        if self.values[at] > 0 and self.bank[self.values[at]] != bank:
            self.copy_operand(bank, inst, at)

    def use_kept_value(self, inst: int, at: int, block: int) -> None:
        """A vector is copied too, so that no pattern reaches its scalar operands in the loop."""
        value, uniformity = self.values[at], self.uniformity
        if value < 0 or uniformity.graph.block_of[value] or not uniformity.is_late(value, block):
            return
        if self.kept[value]:
            self.values[at] = self.kept[value]
            if self.code.type_at(inst, at) == self.shapes.boolean:
                self.move_to(IN_MASK, inst, at)
        elif not self.code.has(inst, IS_PHI):
            self.copy_operand(IN_VGPR, inst, at)

    def keep_results(self, inst: int) -> None:
        code = self.code
        for at in code.result_span(inst):
            value = code.values[at]
            if self.kept[value]:
                self.copy(self.kept[value], value, code.type_at(inst, at), code.origin[inst])

    def prepare_exit(self, block: int) -> None:
        """A uniform branch tests a scalar, and a phi takes values on its own bank."""
        for place in self.edges.span(block):
            at = self.edges.items[place]
            self.use_kept_value(self.phi_at[at], at, block)
            self.move_to(self.bank[self.code.result(self.phi_at[at])], self.phi_at[at], at)
        branch = self.uniformity.graph.terminator(block)
        if self.uniformity.graph.successors.size(block) > 1:
            at = self.code.first_operand(branch)
            self.use_kept_value(branch, at, block)
            self.move_to(IN_MASK if self.uniformity.diverges[branch] else IN_SGPR, branch, at)

    def write(self, inst: int) -> None:
        code, banked, is_phi = self.code, self.shapes.banked, self.code.has(inst, IS_PHI)
        banked.add(code.shape[inst])
        for at in range(
            code.first[inst], code.first[inst] + code.shapes.types.size(code.shape[inst])
        ):
            banked.add(self.bank_of(code.result(inst) if is_phi else self.values[at]))
        key = banked.key()
        if not banked.values[key]:
            banked.values[key] = self.shapes.make_banked(key)
        for at in code.span(inst):
            self.out.add(self.values[at])
        self.out.finish(banked.values[key], code.origin[inst])


def select_banks(module: Module) -> None:
    assignment = _Assignment(module)
    _choose_banks(assignment, column(), column())
    _write_banked(assignment, column(), column())
    module.code = assignment.out


@hot_loop
def _choose_banks(assignment: _Assignment, blocks: Column, places: Column) -> None:
    graph, loops, is_written = assignment.uniformity.graph, assignment.uniformity.loops, False
    for block in range(1, graph.count()):
        is_written = is_written and not graph.is_entry(block)
        if not is_written and loops.is_header[block] and not loops.around[block]:
            is_written = assignment.loop_writes(block)
        is_written = assignment.choose_in_block(block, is_written)
    while len(assignment.pending):
        assignment.settle(assignment.pending.pop())
    for block in range(1, graph.count()):
        for inst in graph.contents(block):
            assignment.note_uses(inst, blocks, places)
    assignment.edges.group(blocks, places, graph.count())


@hot_loop
def _write_banked(assignment: _Assignment, phis: Column, written_at: Column) -> None:
    code, out, block, unkept = assignment.code, assignment.out, 0, 0
    for inst in range(code.length()):
        block += code.has(inst, IS_LABEL)
        if code.has(inst, IS_PHI):
            phis.append(inst)
            written_at.append(len(out.values))
        elif not code.has(inst, IS_FUNCTION | IS_LABEL):
            for earlier in range(unkept, inst):  # the copies of phis follow the last phi
                assignment.keep_results(earlier)
            unkept = inst
            if code.has(inst, TERMINATOR | IS_MARKER):
                if not code.has(inst - 1, IS_MARKER):
                    assignment.prepare_exit(block)
            else:
                for at in code.operand_span(inst):
                    assignment.use_kept_value(inst, at, block)
        assignment.write(inst)
    for index in range(len(phis)):  # a back edge's copies were made after the phi was written
        for at in code.incoming_span(phis[index]):
            out.values[written_at[index] + at - code.first[phis[index]]] = assignment.values[at]


def check_banks(module: Module) -> None:
    """Banks that were written by hand must be ones that the machine can work on."""
    code = module.code
    for inst in code.first_uses():
        shape = code.shapes[code.shape[inst]]
        banks = {type.bank for type in shape.operands if type.bits}
        if not all(type.bank in BANKS for type in shape.types if type.bits):
            raise module.error(inst, f"{shape.opcode} needs the banks {', '.join(BANKS)}")
        if any(type.bank == MASK and type.plain is not s1 for type in shape.types):
            raise module.error(inst, "only an s1 can be a mask")
        if shape.opcode is not op.COPY and shape.results and shape.type.bank == SGPR:
            ability = _ability(shape._replace(operands=tuple(t.plain for t in shape.operands)))
            needs_scalars = ability not in (ALWAYS, READS_BACK)
            if ability in (CANNOT, WRITES) or (needs_scalars and banks - {SGPR}):
                raise module.error(inst, f"the scalar unit cannot compute this {shape.opcode}")
