"""Cuts stack objects into pieces that each fit one register.

The objects' bytes are laid end to end, and a piece is known by its first byte. Every access cuts at
both of its ends, so it covers whole pieces. Cuts and types spread through copies between objects,
so both sides of a copy have the same pieces, and a pointer in a struct stays a pointer.
"""

from mir.analysis.pointers import Pointers
from mir.analysis.roles import COPY_BYTES, FILL_BYTES
from mir.ir.module import Module
from mir.ir.types import Type, s8, s16, s32, scalar
from mir.jit import Column, Table, column, hot_loop, zeros
from mir.tables import Lists

LARGEST_OBJECT = 1024  # bytes
MOST_BLIND_STORES = 8  # that replace one copy, of bytes that nothing gave a type
FILLERS = (s8, s16, s32)


class Pieces(Table):
    """A kind is a piece's type, numbered so that the lower one wins where two meet."""

    pointers: Pointers
    start: Column  # by object: its first byte; 0 if it stays in memory
    copies: Lists  # by object: the copies that join it to an object that is cut
    is_cut: Column  # by byte
    kind: Column  # by byte
    is_filler: Column  # by byte
    changed: Column  # pairs of an object and a byte, yet to spread
    kind_of: Column  # by type
    type: Column  # by kind
    size: Column
    is_pointer: Column  # or a handle
    is_handle: Column
    padded: Column  # of a kind that does not fill its bytes: the integer that does
    filler: Column  # by size: the kind for bytes that are only copied

    def __init__(self, module: Module, pointers: Pointers, total: int, start: Column) -> None:
        self.pointers, self.start, self.copies, self.changed = pointers, start, Lists(), column()
        self.is_cut, self.kind, self.is_filler = (zeros(total) for _ in range(3))
        code, registry = module.code, module.context.types
        moved = {registry[pointers.roles.type[code.shape[inst]]] for inst in code.first_uses()}

        def size(type: Type) -> int:
            return type.bytes or module.layout.size_of(type)

        padded = {type: scalar(8 * type.bytes) for type in moved if type and type.bits % 8}
        self.types = sorted(
            {*FILLERS, *filter(None, moved), *padded.values()},
            key=lambda type: (size(type), type in padded, type.element.is_scalar, str(type)),
        )
        self.type = column((0, *map(registry.id, self.types)))
        self.size = column((0, *map(size, self.types)))
        self.is_pointer = column((0, *(not type.element.is_scalar for type in self.types)))
        self.is_handle = column((0, *(type.is_handle for type in self.types)))
        self.kind_of = zeros(len(registry))
        for kind, type in enumerate(self.type):
            self.kind_of[type] = kind
        self.padded = zeros(len(self.type))
        for odd, whole in padded.items():
            self.padded[self.kind_of[registry.id(odd)]] = self.kind_of[registry.id(whole)]
        self.filler = zeros(FILLERS[-1].bytes + 1)
        for filler in FILLERS:
            self.filler[filler.bytes] = self.kind_of[registry.id(filler)]
        _cut_at_accesses(self, column(), column())
        if padded:
            _keep_spare_bits(self)
        _fill_gaps(self)
        _keep_awkward_objects(self)

    def byte(self, pointer: int) -> int:
        """Where a pointer leads, or 0 if not into an object that is cut."""
        start = self.start[self.pointers.object_of(pointer)]
        return start + self.pointers.offset[pointer] if start else 0

    def kind_moved(self, access: int) -> int:
        """0 for a copy or a fill."""
        return self.kind_of[self.pointers.roles.type[self.pointers.code.shape[access]]]

    def following(self, piece: int) -> int:
        return piece + self.size[self.kind[piece]]

    def cut(self, object: int, byte: int, kind: int) -> None:
        wins = kind != 0 and (kind < self.kind[byte] or not self.kind[byte])
        if wins:
            self.kind[byte] = kind
        if wins or not self.is_cut[byte]:
            self.is_cut[byte] = 1
            self.changed.append(object)
            self.changed.append(byte)

    def cut_around(self, access: int, pointer: int) -> None:
        pointers, byte = self.pointers, self.byte(pointer)
        if byte:
            self.cut(pointers.object[pointer], byte, self.kind_moved(access))
            self.cut(pointers.object[pointer], byte + pointers.length(access), 0)

    def pad_under(self, access: int, pointer: int) -> None:
        first = self.byte(pointer)
        for byte in range(first, first + self.pointers.length(access) if first else 0):
            kind = self.kind[byte]
            if self.padded[kind] and (byte != first or kind != self.kind_moved(access)):
                self.cut(self.pointers.object[pointer], byte, self.padded[kind])

    def mirror(self, byte: int, near: int, far: int, length: int) -> None:
        """Repeat a cut on the far side of a copy, if it lies in the near side."""
        distance = byte - self.byte(near)
        if 0 <= distance < length:
            self.cut(self.pointers.object[far], self.byte(far) + distance, self.kind[byte])
            self.is_filler[self.byte(far) + distance] |= self.is_filler[byte]

    def spread(self) -> None:
        pointers = self.pointers
        while len(self.changed):
            byte = self.changed.pop()
            for at in self.copies.span(self.changed.pop()):
                copy = self.copies.items[at]
                source, destination = pointers.source(copy), pointers.destination(copy)
                self.mirror(byte, source, destination, pointers.length(copy))
                self.mirror(byte, destination, source, pointers.length(copy))

    def is_awkward(self, access: int, first: int) -> bool:
        """Whether an access needs a handle's bits, or would become many stores for no gain."""
        pointers = self.pointers
        role, end = pointers.role(access), first + pointers.length(access)
        kind = self.kind_moved(access)
        if role < COPY_BYTES and kind == self.kind[first]:
            return False
        piece, fillers, has_pointer, has_handle = first, 0, 0, self.is_handle[kind]
        while piece < end:
            fillers += self.is_filler[piece]
            has_pointer |= self.is_pointer[self.kind[piece]]
            has_handle |= self.is_handle[self.kind[piece]]
            piece = self.following(piece)
        if role == FILL_BYTES or role < COPY_BYTES:
            return has_handle != 0
        leaves = not self.byte(pointers.destination(access))
        return leaves and fillers > MOST_BLIND_STORES and not has_pointer


def cut_objects(module: Module, pointers: Pointers) -> Pieces | None:
    """None if every object stays in memory."""
    start = zeros(len(pointers.made_by))
    total = _lay_out(pointers, start)
    pieces = Pieces(module, pointers, total, start) if total > 1 else None
    return pieces if any(start) else None


@hot_loop
def _lay_out(pointers: Pointers, start: Column) -> int:
    total = 1
    for object in range(1, len(start)):
        if not pointers.facts[object] and pointers.size_of(object) <= LARGEST_OBJECT:
            start[object] = total
            total += pointers.size_of(object) + 1
    return total


@hot_loop
def _cut_at_accesses(pieces: Pieces, objects: Column, copies: Column) -> None:
    pointers = pieces.pointers
    for access in pointers.accesses:
        source, destination = pointers.source(access), pointers.destination(access)
        pieces.cut_around(access, source)
        pieces.cut_around(access, destination)
        if pieces.byte(source) and pieces.byte(destination):
            objects.append(pointers.object[source])
            objects.append(pointers.object[destination])
            copies.append(access)
            copies.append(access)
    pieces.copies.group(objects, copies, len(pieces.start))
    pieces.spread()


@hot_loop
def _keep_spare_bits(pieces: Pieces) -> None:
    """An s1 cannot hold the rest of its byte, which any other kind of access may see."""
    for access in pieces.pointers.accesses:
        pieces.pad_under(access, pieces.pointers.source(access))
        pieces.pad_under(access, pieces.pointers.destination(access))
    pieces.spread()


@hot_loop
def _fill_gaps(pieces: Pieces) -> None:
    """Where no access fits a piece exactly, cut it into aligned integers."""
    for object in range(1, len(pieces.start)):
        start = pieces.start[object]
        if not start:
            continue
        piece, end = start, start + pieces.pointers.size_of(object)
        while piece < end:
            stop = piece + 1
            while stop < end and not pieces.is_cut[stop]:
                stop += 1
            while pieces.following(piece) != stop:
                size = len(pieces.filler) - 1
                while piece + size > stop or (piece - start) % size:
                    size //= 2
                pieces.is_filler[piece] = 1
                pieces.cut(object, piece, pieces.filler[size])
                pieces.cut(object, piece + size, 0)
                if piece + size < stop:
                    piece += size
            pieces.spread()
            piece = stop


@hot_loop
def _keep_awkward_objects(pieces: Pieces) -> None:
    """Later accesses go first: an object that stays turns the copies into it into stores."""
    pointers = pieces.pointers
    for at in range(len(pointers.accesses) - 1, -1, -1):
        access = pointers.accesses[at]
        pointer = pointers.source(access) or pointers.destination(access)
        if pieces.byte(pointer) and pieces.is_awkward(access, pieces.byte(pointer)):
            pieces.start[pointers.object[pointer]] = 0
