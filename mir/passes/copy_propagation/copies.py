"""Decides whether a stack object is a copy that its source can stand in for, and if not, why."""

from bisect import bisect_right
from typing import NamedTuple

from mir.analysis.aliases import GAVE_UP, Aliases, Place
from mir.analysis.cfg import FlowGraph
from mir.analysis.dominators import Dominators
from mir.analysis.pointers import ESCAPES, IS_VOLATILE
from mir.analysis.roles import CONSTANT, COPY_BYTES, regions_of
from mir.ir import opcodes as op
from mir.ir.module import Module
from mir.ir.shapes import Memory
from mir.ir.types import Type
from mir.jit import column
from mir.passes.copy_propagation.tracing import Stretch, Tracer


class Kept(Exception):
    """Says why a copy has to stay."""


class Source(NamedTuple):
    """A copy's bytes start `shift` bytes after `pointer`."""

    pointer: int
    shift: int
    type: Type  # of the pointer, once earlier copies are gone
    align: int
    place: Place


class Judge:
    def __init__(self, module: Module, tracer: Tracer) -> None:
        self.module, self.code, self.tracer = module, module.code, tracer
        self.pointers, self.graph = tracer.pointers, FlowGraph(module.code)
        self.tree, self.aliases = Dominators(self.graph), Aliases(self.pointers, self.graph)
        self.sources: dict[int, Source] = {}  # by object, of the copies that go
        self.declared: set[int] = set()

    def judge(self, object: int, writes: list[int], reads: list[int]) -> None:
        """Enter the object in `sources`, or raise `Kept`. Judge a chain from its start."""
        facts = self.pointers.facts[object]
        if facts & ESCAPES:
            raise Kept("its address escapes")
        if facts & IS_VOLATILE:
            raise Kept("it is accessed as volatile or atomic")
        stretches = self.trace(object, writes)
        source = self.find_source(object, stretches)
        self.check_whole(object, stretches, source)
        if not all(self.dominates(write, writes[-1]) for write in writes[:-1]):
            raise Kept("on some paths it is written only in part")
        for read in reads:
            if not self.dominates(writes[-1], read):
                raise Kept(f"line {self.code.origin[read]} may read it before it is written")
        if not all(self.memory_read(each.source).invariant for each in stretches):
            self.check_unchanged(source.place, min(each.source for each in stretches), reads)
        self.sources[object] = source

    def block(self, inst: int) -> int:
        return bisect_right(self.graph.start, inst) - 1

    def dominates(self, first: int, second: int) -> bool:
        return first < second and self.tree.dominates(self.block(first), self.block(second))

    def memory_read(self, read: int) -> Memory:
        return self.tracer.shape(read).attributes[-1]  # type: ignore[no-any-return]

    def trace(self, object: int, writes: list[int]) -> list[Stretch]:
        """What the writes put where, in the order of the object's bytes."""
        pointers, spans = self.pointers, []
        for write in writes:
            pointer, length = pointers.destination(write), pointers.length(write)
            if not pointers.is_fixed(pointer, length):
                raise Kept(f"line {self.code.origin[write]} writes a part of it that varies")
            spans.append((pointers.offset[pointer], length))
        end, stretches = 0, []
        for start, length in sorted(spans):
            if start < end:
                raise Kept("it is written twice")
            end = start + length
        for write in writes:
            if (traced := self.tracer.trace(write)) is None:
                raise Kept(f"what line {self.code.origin[write]} writes is not a copy of memory")
            stretches += traced
        return sorted(stretches)

    def find_source(self, object: int, stretches: list[Stretch]) -> Source:
        pointers, first = self.pointers, stretches[0]
        pointer, shift, align = pointers.source(first.source), first.offset - first.start, 1
        for start, _, read, offset in stretches:
            if not pointers.roles.is_plain[self.code.shape[read]]:
                raise Kept("its source is read as volatile or atomic")
            distance = self.tracer.distance(pointer, pointers.source(read))
            if distance is None:
                raise Kept("it mixes two sources")
            if distance + offset - start != shift:
                raise Kept("it reorders the elements of its source")
            memory = self.memory_read(read)
            align = max(align, memory.piece(memory.type, offset - start).align)
        if earlier := self.sources.get(pointers.object_of(pointer)):
            place = Place(earlier.place.root, earlier.place.regions)
            inherited = min(earlier.align, self.alignment(pointers.object_of(pointer)))
            return Source(pointer, shift, earlier.type, min(align, inherited), place)
        type = self.tracer.shape(first.source).operands[pointers.role(first.source) == COPY_BYTES]
        root, offset = pointers.root_of(pointer), pointers.offset_of(pointer) + shift
        regions, size = self.regions(root, type), pointers.size_of(object)
        place = Place(root, regions, pointers.anchor_of(pointer), offset, size)
        return Source(pointer, shift, type, align, place)

    def alignment(self, object: int) -> int:
        return self.tracer.shape(self.pointers.made_by[object]).attributes[1]  # type: ignore[no-any-return]

    def regions(self, root: int, type: Type) -> int:
        """A root knows more than a generic pointer into it. What never changes is CONSTANT."""
        code = self.code
        if root < 0:
            if not isinstance(code.constants[-root].data, tuple):
                return regions_of(type)
            variable = self.module.globals[code.constants[-root].symbol]
            return CONSTANT if variable.is_constant else regions_of(variable.pointer)
        inst = self.tracer.definition[root]
        shape, index = self.tracer.shape(inst), code.values.index(root, code.first[inst])
        index -= code.first[inst]
        if shape.opcode is op.FUNCTION:
            function = self.module.functions[code.function_name(inst)]
            attributes = function.parameters[index].attributes
            if function.is_kernel and "noalias" in attributes and "readonly" in attributes:
                return CONSTANT  # no work-item writes it, by this name or by another
        return regions_of(shape.results[index])

    def check_whole(self, object: int, stretches: list[Stretch], source: Source) -> None:
        """Only padding may be left out: what aligns the next member, or the next struct."""
        end = 0
        for each in stretches:
            unit = min(each.length & -each.length, self.alignment(object)) or 1
            if each.start not in (end, end + -end % unit):
                raise Kept("it is written only in part")
            end = each.start + each.length
        members = [each for each in stretches if self.pointers.role(each.source) != COPY_BYTES]
        unit = min(max((each.length for each in members), default=1), source.align)
        is_padded = len(members) > 1 and self.pointers.size_of(object) == end + -end % unit
        if end != self.pointers.size_of(object) and not is_padded:
            raise Kept("it is written only in part")

    def check_unchanged(self, place: Place, first: int, reads: list[int]) -> None:
        if place.regions == CONSTANT:
            return
        code, graph = self.code, self.graph
        start = graph.start[graph.entry[self.block(first)]] - 1
        if start not in self.declared:
            self.declared.add(start)
            parameters = code.values[code.first[start] : code.first_operand(start)]
            self.aliases.declare(self.module.functions[code.function_name(start)], parameters)
        writer = self.aliases.find_writer(place, first, column(reads))
        if writer == GAVE_UP:
            raise Kept("too much code lies between the copies and their reads to check it all")
        if writer:
            shape, line = self.tracer.shape(writer), code.origin[writer]
            who = f"line {line}"
            if shape.opcode is op.CALL:
                who = f"the call at line {line}"
            elif shape.opcode in (op.G_BARRIER, op.G_FENCE):
                who = f"another work-item, across the barrier at line {line},"
            raise Kept(f"{who} may write its source while it is in use")
