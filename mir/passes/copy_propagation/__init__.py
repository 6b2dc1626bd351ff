"""Array copy propagation: a stack object that only mirrors other memory gives way to that memory.

A hot loop picks the objects that are written from memory at all. Python then looks only at their
uses: `copies` judges each object, and this module points its reads at the source.
"""

from mir.analysis.pointers import Pointers
from mir.analysis.roles import COPY_BYTES, LOAD, MOVE_POINTER, OTHER, STACK_OBJECT, STORE
from mir.ir import opcodes as op
from mir.ir.code import Code
from mir.ir.module import Module, Remark
from mir.ir.shapes import Shape
from mir.ir.types import scalar
from mir.ir.values import splat
from mir.jit import Column, column, hot, hot_loop, zeros
from mir.passes.copy_propagation.copies import Judge, Kept, Source
from mir.passes.copy_propagation.tracing import MOVES, Tracer
from mir.passes.dce import remove_dead_code
from mir.tables import Lists, get, put

PASS_NAME = "copy-propagate-arrays"
USE_KINDS = 3
ADDRESS, WRITE, READ = range(USE_KINDS)


def propagate_array_copies(module: Module) -> None:
    code, pointers = module.code, Pointers(module)
    tracer, is_move, copied_by = Tracer(pointers), column(), zeros(len(pointers.made_by))
    for opcode in MOVES:
        put(is_move, code.shapes.opcodes.id(opcode), 1)
    if not _find_copies(pointers, tracer.definition, is_move, copied_by):
        return
    uses = Lists()
    _list_uses(pointers, column(), column(), uses)
    judge, patch, remarks = Judge(module, tracer), _Patch(pointers), []
    for write, object in sorted((write, object) for object, write in enumerate(copied_by) if write):
        addresses, writes, reads = (
            list(uses[USE_KINDS * object + kind]) for kind in (ADDRESS, WRITE, READ)
        )
        try:
            judge.judge(object, writes, reads)
        except Kept as reason:
            text = f"the copy stays, because {reason}"
        else:
            text = "the copy is gone, and its source is read instead"
            source = judge.sources[object]
            patch.move_addresses(addresses, writes, source)
            patch.retype_reads(reads, source, min(source.align, judge.alignment(object)))
        remarks.append(Remark(code.origin[write], PASS_NAME, text))
    module.remarks += tuple(remarks)
    if judge.sources:
        module.code = patch.apply()
        remove_dead_code(module)


class _Patch:
    """Registers keep their numbers, so most instructions only change their shapes."""

    def __init__(self, pointers: Pointers) -> None:
        self.pointers, self.code = pointers, pointers.code
        self.shapes = self.code.shape[:]  # 0 erases
        self.inserted, self.places = self.code.successor(), column()

    def insert(self, place: int, shape: Shape, values: list[int]) -> None:
        self.inserted.values.extend(values)
        self.inserted.finish(self.code.shapes.id(shape), self.code.origin[place])
        self.places.append(place)

    def move_addresses(self, addresses: list[int], writes: list[int], source: Source) -> None:
        """The source may not be known before the last write, so earlier addresses move there."""
        code, type = self.code, source.type
        for inst in addresses:
            shape = Shape(op.COPY, (type,), (type,))
            values = [code.values[at] for at in code.span(inst)]
            if self.pointers.role(inst) == MOVE_POINTER:
                shape = code.shapes[code.shape[inst]]
                shape = shape._replace(results=(type,), operands=(type, shape.operands[1]))
            elif self.pointers.role(inst) == STACK_OBJECT:
                values.append(source.pointer)
                if source.shift:
                    shift = splat(scalar(type.bits), source.shift)
                    shape = Shape(op.G_PTR_ADD, (type,), (type, shift.type))
                    values.append(code.constants.operand(shift))
            if inst < writes[-1]:
                self.insert(writes[-1], shape, values)
            self.shapes[inst] = code.shapes.id(shape) if inst > writes[-1] else 0
        for write in writes:
            self.shapes[write] = 0

    def retype_reads(self, reads: list[int], source: Source, align: int) -> None:
        """What was read is the last pointer and the last memory operand, of a load or a copy."""
        for read in reads:
            shape = self.code.shapes[self.shapes[read]]
            operands, (*others, memory) = list(shape.operands), shape.attributes
            operands[len(others)] = source.type
            memory = memory._replace(align=min(memory.align, align))
            shape = shape._replace(operands=tuple(operands), attributes=(*others, memory))
            self.shapes[read] = self.code.shapes.id(shape)

    def apply(self) -> Code:
        out, before = self.code.successor(), Lists()
        _splice(self.code, self.shapes, self.inserted, self.places, before, out)
        return out


@hot_loop
def _find_copies(pointers: Pointers, definition: Column, is_move: Column, copied_by: Column) -> int:
    """Notes each object's last write whose bytes may come straight from memory."""
    code, count = pointers.code, 0
    for access in pointers.accesses:
        pointer, role = pointers.destination(access), pointers.role(access)
        is_copy = role == COPY_BYTES
        if role == STORE and code.operand(access, 0) > 0 and pointers.object_of(pointer):
            maker = definition[code.operand(access, 0)]
            is_copy = pointers.role(maker) == LOAD or get(is_move, code.opcode(maker)) != 0
            is_copy = is_copy and pointers.is_fixed(pointer, pointers.length(access))
        if is_copy and pointers.object_of(pointer):
            copied_by[pointers.object[pointer]] = access
            count += 1
    return count


@hot
def _note_use(inst: int, object: int, kind: int, keys: Column, users: Column) -> None:
    if object:
        keys.append(USE_KINDS * object + kind)
        users.append(inst)


@hot_loop
def _list_uses(pointers: Pointers, keys: Column, users: Column, uses: Lists) -> None:
    """A list for each object and each kind of use, in code order."""
    code = pointers.code
    for inst in range(code.length()):
        if pointers.role(inst) >= LOAD:
            _note_use(inst, pointers.object_of(pointers.destination(inst)), WRITE, keys, users)
            _note_use(inst, pointers.object_of(pointers.source(inst)), READ, keys, users)
        elif pointers.role(inst) != OTHER:
            _note_use(inst, pointers.object[code.result(inst)], ADDRESS, keys, users)
    uses.group(keys, users, USE_KINDS * len(pointers.made_by))


@hot_loop
def _splice(
    code: Code, shapes: Column, inserted: Code, places: Column, before: Lists, out: Code
) -> None:
    before.group_indices(places, code.length())
    for inst in range(code.length()):
        for at in before.span(inst):
            inserted.copy_to(out, before.items[at])
        if shapes[inst]:
            code.copy_to(out, inst)
            out.shape[out.length() - 1] = shapes[inst]
