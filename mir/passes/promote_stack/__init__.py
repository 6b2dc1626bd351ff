"""Moves stack objects into registers, where every access has a constant place inside them.

Each object is cut into pieces, each piece is a variable, and each access reads or writes some.
"""

from mir.analysis.cfg import FlowGraph
from mir.analysis.pointers import Pointers
from mir.analysis.roles import FILL_BYTES, LOAD, OTHER
from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.code import Code
from mir.ir.module import Module
from mir.ir.opcode import ALLOCATES, IS_LABEL
from mir.ir.shapes import Shape
from mir.ir.types import LABEL
from mir.ir.values import UNDEF, Register, Value, splat
from mir.jit import Column, Table, cold, column, hot_loop, zeros
from mir.passes.promote_stack.pieces import Pieces, cut_objects
from mir.rewrite.renames import copy_renamed
from mir.rewrite.ssa import Variables
from mir.rewrite.templates import Stamper, Templates
from mir.tables import Memo

MOST_ROUNDS = 16  # each one uncovers a level of pointers to pointers
ERASED = -1  # in place of a template


def promote_stack(module: Module) -> None:
    for _ in range(MOST_ROUNDS):
        if not promote_objects(module) or not module.code.has_any(ALLOCATES):
            return


def promote_objects(module: Module) -> set[str]:
    """One round. Returns the functions that changed."""
    pieces = cut_objects(module, Pointers(module))
    if pieces is None:
        return set()
    promoter = _Promoter(module, pieces)
    _list_events(promoter)
    promoter.variables.solve()
    promoter.stamper.renames = promoter.variables.renames
    _rewrite(promoter)
    module.code = promoter.stamper.finish() if promoter.has_stamped else promoter.out
    return promoter.variables.graph.function_names(promoter.changed)


class _Promoter(Table):
    code: Code
    out: Code
    pointers: Pointers
    pieces: Pieces
    variables: Variables
    stamper: Stamper
    recorded: Memo  # templates, by an access's shape, its fill, and its pieces' types
    template: Column  # by instruction
    first_register: Column  # by instruction: its pieces' values are in this one and the next
    register_count: Column
    undefined: Column  # by kind
    phi_shape: Column
    has_stamped: int
    changed: Column  # the entry blocks that lost an object

    def __init__(self, module: Module, pieces: Pieces) -> None:
        self.module, self.pieces, self.pointers = module, pieces, pieces.pointers
        code, context = module.code, module.context
        self.code, self.out = code, code.successor()
        self.variables = Variables(FlowGraph(code), self.out, len(pieces.kind))
        templates, self.recorded = context.cache(
            ("promote-stack", module.layout), lambda: (Templates(context), Memo())
        )
        self.stamper, self.has_stamped = Stamper(templates, self.out), 0
        self.template, self.first_register, self.register_count = (
            zeros(code.length()) for _ in range(3)
        )
        self.changed = column()
        self.undefined, self.phi_shape = column((0,)), column((0,))
        for type in pieces.types:
            self.undefined.append(code.constants.operand(splat(type, UNDEF)))
            self.phi_shape.append(code.shapes.id(Shape(op.G_PHI, (type,), (type, LABEL))))

    def list_pieces(self, access: int, block: int, first: int, is_write: bool) -> None:
        """The pieces that an access covers are read into, or written from, its new registers."""
        piece, register = first, self.first_register[access]
        while piece < first + self.pointers.length(access):
            self.variables.undefined[piece] = self.undefined[self.pieces.kind[piece]]
            if is_write:
                self.variables.write(block, piece, register)
            else:
                self.variables.read(block, piece, register)
            piece, register = self.pieces.following(piece), register + 1

    def find_template(self, access: int, first: int, is_write: bool) -> int:
        code, pieces, recorded = self.code, self.pieces, self.recorded
        recorded.add(code.shape[access] if is_write else -code.shape[access])
        is_fill = self.pointers.role(access) == FILL_BYTES
        recorded.add(min(code.operand(access, 1), 0) if is_fill else 0)
        piece = first
        while piece < first + self.pointers.length(access):
            recorded.add(pieces.type[pieces.kind[piece]])
            piece = pieces.following(piece)
        key = recorded.key()
        if not recorded.values[key]:
            recorded.values[key] = self.record(key)
        return recorded.values[key]

    @cold
    def record(self, key: int) -> int:
        """The template is bound to the access's own values, and then to its pieces."""
        from mir.passes.promote_stack import conversions

        signed_shape, fill, *type_ids = self.recorded[key]
        shape = self.code.shapes[abs(signed_shape)]
        types = [self.module.context.types[each] for each in type_ids]
        b = Builder(self.module.layout)
        own, pieces = list(map(Register, shape.types)), list(map(Register, types))
        defined = pieces
        values: list[Value]
        if shape.results:
            defined, values = own[:1], [conversions.load_pieces(b, shape, pieces)]
        elif shape.opcode is op.G_STORE:
            values = conversions.store_pieces(b, shape, own[0], types)
        elif shape.opcode is op.G_MEMSET:
            byte = self.code.constants[-fill] if fill else own[1]
            values = [conversions.fill_piece(b, byte, type) for type in types]
        elif signed_shape > 0:
            values = conversions.copy_in(b, shape, own[1], types)
        else:
            conversions.copy_out(b, shape, own[0], pieces)
            defined, values = [], []
        results = list(zip(defined, values, strict=True))
        return self.stamper.templates.record(b, [*own, *pieces], results)

    def list_access(self, access: int, block: int) -> None:
        code, pointers, pieces = self.code, self.pointers, self.pieces
        read, written = (
            pieces.byte(pointers.source(access)),
            pieces.byte(pointers.destination(access)),
        )
        first, shape = read or written, code.shape[access]
        if not first:
            return
        self.template[access] = ERASED
        kind = pieces.kind[first]
        if pointers.roles.is_whole[shape] and pointers.roles.type[shape] == pieces.type[kind]:
            self.variables.undefined[first] = self.undefined[kind]
            self.variables.note(block, first, code.result(access), int(written != 0))
            return
        piece = first
        while piece < first + pointers.length(access):
            self.register_count[access] += 1
            piece = pieces.following(piece)
        self.first_register[access] = self.out.new_registers(self.register_count[access])
        if read:
            self.list_pieces(access, block, read, False)
        if written:
            self.list_pieces(access, block, written, True)
        if not (read and written):
            self.template[access] = self.find_template(access, first, written != 0)

    def emit_phis(self, block: int, origin: int) -> None:
        ssa, out = self.variables, self.out
        for at in ssa.phis.span(block):
            phi = ssa.phis.items[at]
            if ssa.is_needed[phi]:
                out.add(ssa.phi_register(phi))
                for pair in ssa.incoming.span(phi):
                    out.add(ssa.incoming.items[pair])
                out.finish(self.phi_shape[self.pieces.kind[ssa.phi_variable[phi]]], origin)

    def is_promoted_address(self, inst: int) -> bool:
        if not OTHER < self.pointers.role(inst) < LOAD:
            return False
        return self.pieces.start[self.pointers.object[self.code.result(inst)]] != 0


@hot_loop
def _list_events(promoter: _Promoter) -> None:
    block = 1
    for access in promoter.pointers.accesses:
        while promoter.variables.graph.end[block] <= access:
            block += 1
        promoter.list_access(access, block)


@hot_loop
def _rewrite(promoter: _Promoter) -> None:
    code, stamper, block = promoter.code, promoter.stamper, 0
    for inst in range(code.length()):
        template = promoter.template[inst]
        if template > 0:
            stamper.bind(code, inst)
            for piece in range(promoter.register_count[inst]):
                stamper.bound.append(promoter.first_register[inst] + piece)
            stamper.stamp(template, code.origin[inst])
            promoter.has_stamped = 1
        elif promoter.is_promoted_address(inst):
            if code.has(inst, ALLOCATES):
                promoter.changed.append(block)
        elif template != ERASED:
            copy_renamed(code, inst, stamper.renames, promoter.out)
            if code.has(inst, IS_LABEL):
                block += 1
                promoter.emit_phis(block, code.origin[inst + 1])
