"""Turns copies that happen at once into moves and swaps, one after another."""

from mir.ir.code import Code
from mir.ir.opcode import Opcode
from mir.ir.shapes import Shape
from mir.ir.types import s32
from mir.jit import Column, Table, column, truncate, zeros
from mir.passes.regalloc.machine import NEXT, SLOT, file_of, is_slot
from mir.tables import get, put

# The last operand says which of a constant's registers. A slot only meets a register of its file.
MOVE = Shape(Opcode("MOVE", "T = T, T", "Copies, spills or reloads."), (s32,), (s32, s32))
SWAP = Shape(Opcode("SWAP", "T, T", "Exchanges two registers."), (), (s32, s32))


class Mover(Table):
    out: Code
    move_shape: int
    swap_shape: int
    origin: int
    temporary: Column  # by file: the first of two free registers, wherever there are slots
    targets: Column  # by copy, like the next two
    sources: Column
    parts: Column
    readers: Column  # by location: how many copies have yet to read it
    writer: Column  # by location: 1 and the copy that has yet to write it

    def __init__(self, out: Code) -> None:
        self.out, self.origin, self.temporary = out, 0, zeros(SLOT)
        self.move_shape, self.swap_shape = out.shapes.id(MOVE), out.shapes.id(SWAP)
        self.targets, self.sources, self.parts = column(), column(), column()
        self.readers, self.writer = column(), column()

    def emit(self, target: int, source: int, part: int) -> None:
        self.out.add(target)
        self.out.add(source)
        self.out.add(part)
        self.out.finish(self.move_shape, self.origin)

    def move(self, target: int, source: int, part: int) -> None:
        """Between any locations, by way of temporaries where need be."""
        if is_slot(source) and (is_slot(target) or file_of(source) != file_of(target)):
            self.emit(self.temporary[file_of(source)], source, 0)
            source = self.temporary[file_of(source)]
        if is_slot(target) and (source < 0 or file_of(source) != file_of(target)):
            self.emit(self.temporary[file_of(target)], source, part)
            source = self.temporary[file_of(target)]
        self.emit(target, source, part)

    def swap(self, first: int, second: int) -> None:
        if is_slot(first) or is_slot(second):
            kept = self.temporary[file_of(first if is_slot(first) else second)] + NEXT
            self.move(kept, first, 0)
            self.move(first, second, 0)
            self.move(second, kept, 0)
        else:
            self.out.add(first)
            self.out.add(second)
            self.out.finish(self.swap_shape, self.origin)

    def add(self, target: int, source: int, part: int) -> None:
        """Add a copy to those that `flush` will make."""
        if target != source and not get(self.writer, target):  # a phi may list an edge twice
            self.targets.append(target)
            self.sources.append(source)
            self.parts.append(part)
            put(self.writer, target, len(self.targets))
            if source > 0:
                put(self.readers, source, get(self.readers, source) + 1)

    def flush(self) -> None:
        """A location is written once nothing waits to read it. What then remains is cycles."""
        for target in self.targets:
            while target > 0 and get(self.writer, target) and not get(self.readers, target):
                copy = self.writer[target] - 1
                self.move(target, self.sources[copy], self.parts[copy])
                target = self.retire(target)
        for start in self.targets:
            target = start
            while self.writer[target]:
                source = self.retire(target)
                if source != start:
                    self.swap(target, source)
                target = source
        truncate(self.targets, 0)
        truncate(self.sources, 0)
        truncate(self.parts, 0)

    def retire(self, target: int) -> int:
        """Forget the copy into a location, and give its source."""
        source = self.sources[self.writer[target] - 1]
        self.writer[target] = 0
        if source > 0:
            self.readers[source] -= 1
        return source
