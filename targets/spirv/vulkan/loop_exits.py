"""Makes each value leave a divergent loop through a phi that a driver cannot remove.

Lavapipe (Mesa 22) runs a loop for all lanes until the last one leaves, and protects only phis from
the later rounds. It also removes a phi whose operands agree. So such a loop gets one more exit, at
its header and never taken, and what is used after the loop then needs a real phi.
"""

from mir.analysis.uses import users
from mir.ir import opcodes as op
from mir.ir.code import Code
from mir.ir.module import Module
from mir.ir.opcode import CONVERGENT, EFFECTS, IS_LABEL, IS_MARKER, IS_PHI, TERMINATOR
from mir.ir.shapes import Shape
from mir.jit import Column, Table, column, hot_loop, zeros
from mir.passes.structurize.repair import repair_dominance
from mir.passes.structurize.vocabulary import Vocabulary
from mir.tables import Lists
from targets.spirv.vulkan.never import Never

OWN_IDS = (op.G_GLOBAL_ID, op.G_LOCAL_ID, op.G_LOCAL_INDEX, op.G_SUBGROUP_LOCAL_ID)
FILLER = 0  # on the new edges. A driver would drop an undefined value, and then the phi.


def _varies(shape: Shape) -> bool:
    """Whether the result can differ between work-items that agree on the operands."""
    is_private = shape.opcode is op.G_OBJECT_LOAD and "private" in shape.attributes[0]
    is_own = is_private or shape.opcode in OWN_IDS or shape.opcode.traits & (EFFECTS | CONVERGENT)
    return bool(is_own and shape.results and shape.opcode not in (op.FUNCTION, op.BLOCK))


class _Loops(Table):
    """In structured code, a loop is a run of instructions. It is named by its header's label."""

    code: Code
    words: Vocabulary
    shape_varies: Column
    loop_of: Column  # by instruction: the innermost, or 0
    place: Column  # by register: its instruction
    parent: Column  # these five by loop
    depth: Column
    merge: Column
    last_use: Column  # of anything that it defines
    diverges: Column
    headers: Column  # in order
    varies: Column  # by instruction
    pending: Column  # those that vary, and whose users are not yet known to
    second_half: Column  # by loop that gets an exit: the label of the rest of its header
    header_of: Column  # by the merge of such a loop
    stand_in: Column  # by the result of a phi in its header
    copy_shape: Column  # by a phi's shape
    never: Never

    def __init__(self, code: Code) -> None:
        self.code, self.words = code, Vocabulary(code, FILLER)
        self.shape_varies = zeros(len(code.shapes))
        self.copy_shape = zeros(len(code.shapes))
        for inst in code.first_uses():
            number, shape = code.shape[inst], code.shapes[code.shape[inst]]
            self.shape_varies[number] = _varies(shape)
            if shape.opcode is op.G_PHI:
                self.copy_shape[number] = code.shapes.id(
                    Shape(op.COPY, shape.results, shape.results)
                )
        self.second_half, self.header_of, self.stand_in = (zeros(code.registers) for _ in range(3))
        self.loop_of, self.varies = zeros(code.length()), zeros(code.length())
        self.place, self.parent, self.merge, self.last_use, self.diverges = (
            zeros(code.registers) for _ in range(5)
        )
        self.depth, self.headers, self.pending = zeros(code.registers), column(), column()
        self.never = Never(code, axis=0)

    def is_after(self, inst: int, loop: int) -> bool:
        return loop != 0 and inst > self.place[self.merge[loop]]

    def needs_exit(self, loop: int) -> bool:
        return self.diverges[loop] != 0 and self.is_after(self.last_use[loop], loop)

    def mark_varying(self, inst: int) -> None:
        if not self.varies[inst]:
            self.varies[inst] = 1
            self.pending.append(inst)

    def note_use(self, value: int, user: int, where: int) -> None:
        loop = self.loop_of[self.place[value]]
        self.last_use[loop] = max(self.last_use[loop], where)
        if self.is_after(where, loop):  # work-items may have left in different rounds
            self.mark_varying(user)

    def write_phi(self, phi: int, block: int, out: Code) -> None:
        code, result = self.code, self.code.result(phi)
        if self.second_half[block]:
            self.stand_in[result] = out.new_registers(1)
        out.add(self.stand_in[result] or result)
        for at in code.incoming_span(phi):
            out.add(code.values[at])
            out.add(self.second_half[code.values[at + 1]] or code.values[at + 1])
        if self.header_of[block]:
            out.add(self.words.undefined(code.type_at(phi, code.first[phi])))
            out.add(self.header_of[block])
        out.finish(code.shape[phi], code.origin[phi])

    def write_exit(self, marker: int, loop: int, out: Code) -> None:
        """Splits the header. Its phis' values are defined anew past the exit, like all others."""
        code, origin = self.code, self.code.origin[marker]
        never = self.never.write(self.depth[loop], origin, out)
        code.copy_to(out, marker)
        out.add(never)
        out.add(code.operand(marker, 0))
        out.add(self.second_half[loop])
        out.finish(self.words.branch, origin)
        out.add(self.second_half[loop])
        out.finish(self.words.label, origin)
        for phi in range(self.place[loop] + 1, marker):
            if code.has(phi, IS_PHI):
                out.add(code.result(phi))
                out.add(self.stand_in[code.result(phi)])
                out.finish(self.copy_shape[code.shape[phi]], origin)


def close_divergent_loops(module: Module) -> None:
    code = module.code
    if not any(shape.opcode is op.G_LOOP_MERGE for shape in code.used_shapes()):
        return
    loops = _Loops(code)
    _find_loops(loops)
    _note_uses(loops)
    if _find_divergence(loops, users(code)):
        out = code.successor()
        _add_exits(loops, out)
        module.code = repair_dominance(out, FILLER)


@hot_loop
def _find_loops(loops: _Loops) -> None:
    code, loop, block = loops.code, 0, 0
    for inst in range(code.length()):
        if code.has(inst, IS_LABEL):
            block = code.result(inst)
            if block == loops.merge[loop]:
                loop = loops.parent[loop]
        elif code.shape[inst] == loops.words.loop_merge:
            loops.parent[block], loops.merge[block], loop = loop, code.operand(inst, 0), block
            loops.headers.append(loop)
            loops.depth[loop] = loops.depth[loops.parent[loop]] + 1
            for earlier in range(loops.place[block], inst):
                loops.loop_of[earlier] = loop
        loops.loop_of[inst] = loop
        for at in code.result_span(inst):
            loops.place[code.values[at]] = inst


@hot_loop
def _note_uses(loops: _Loops) -> None:
    """A phi outside a header is taken to vary, whichever way the work-items came."""
    code, block = loops.code, 0
    for inst in range(code.length()):
        if code.has(inst, IS_LABEL):
            block = code.result(inst)
        elif code.has(inst, IS_PHI):
            if block != loops.loop_of[inst]:
                loops.mark_varying(inst)
            for at in code.incoming_span(inst):
                if code.values[at] > 0:
                    source_end = loops.place[code.values[at + 1]] + 1
                    loops.note_use(code.values[at], inst, max(inst, source_end))
        elif not code.has(inst, IS_MARKER):
            if loops.shape_varies[code.shape[inst]]:
                loops.mark_varying(inst)
            for at in code.operand_span(inst):
                value = code.values[at]
                if value > 0 and not code.has(loops.place[value], IS_LABEL):
                    loops.note_use(value, inst, inst)


@hot_loop
def _find_divergence(loops: _Loops, readers: Lists) -> bool:
    """A loop diverges if any branch in it may. Gives whether some loop needs an exit."""
    code, is_needed = loops.code, False
    while len(loops.pending):
        inst = loops.pending.pop()
        if code.has(inst, TERMINATOR):
            loops.diverges[loops.loop_of[inst]] = 1
        for result in code.result_span(inst):
            for at in readers.span(code.values[result]):
                loops.mark_varying(readers.items[at])
    for index in range(len(loops.headers) - 1, -1, -1):
        loop = loops.headers[index]
        parent = loops.parent[loop]
        loops.last_use[parent] = max(loops.last_use[parent], loops.last_use[loop])
        loops.diverges[parent] |= loops.diverges[loop]
        is_needed = is_needed or loops.needs_exit(loop)
    return is_needed


@hot_loop
def _add_exits(loops: _Loops, out: Code) -> None:
    code, block = loops.code, 0
    for loop in loops.headers:
        if loops.needs_exit(loop):
            loops.header_of[loops.merge[loop]], loops.second_half[loop] = loop, out.new_registers(1)
    for inst in range(code.length()):
        if code.has(inst, IS_LABEL):
            block = code.result(inst)
        if code.has(inst, IS_PHI):
            loops.write_phi(inst, block, out)
        elif code.has(inst, IS_MARKER) and loops.second_half[block]:
            loops.write_exit(inst, block, out)
        else:
            code.copy_to(out, inst)
