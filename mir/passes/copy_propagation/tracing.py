"""Traces written bytes back to the loads that they came from, and compares their addresses."""

from collections import Counter
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from mir.analysis.pointers import UNKNOWN, Pointers
from mir.analysis.roles import COPY_BYTES, LOAD, MOVE_POINTER, SAME_VALUE, STORE
from mir.analysis.uses import definitions
from mir.ir import opcodes as op
from mir.ir.opcode import ALLOCATES, CONVERGENT, EFFECTS, IS_PHI, READS
from mir.ir.shapes import Shape

DEEPEST_EXPRESSION = 6
STEPS_A_BYTE = 32  # in tracing one stored value

_JOINS = (op.COPY, op.G_BITCAST, op.G_MERGE_VALUES, op.G_BUILD_VECTOR, op.G_CONCAT_VECTORS)
_EXTRACTS = (op.G_UNMERGE_VALUES, op.G_EXTRACT, op.G_EXTRACT_VECTOR_ELT)
_INSERTS = (op.G_INSERT, op.G_INSERT_VECTOR_ELT)
MOVES = (*_JOINS, *_EXTRACTS, *_INSERTS, op.G_SHUFFLE_VECTOR)  # they only rearrange bytes


class Stretch(NamedTuple):
    """Bytes from `start` on are those of `source` from `offset` on."""

    start: int
    length: int
    source: int  # a value; once traced, the instruction that read them
    offset: int


class Tracer:
    def __init__(self, pointers: Pointers) -> None:
        self.pointers, self.code = pointers, pointers.code
        self.definition = definitions(self.code)

    def shape(self, inst: int) -> Shape:
        return self.code.shapes[self.code.shape[inst]]

    def operands(self, inst: int) -> list[int]:
        return [self.code.values[at] for at in self.code.operand_span(inst)]

    def trace(self, write: int) -> list[Stretch] | None:
        """The reads that a write's bytes come from, or None if some byte is computed."""
        pointers = self.pointers
        start, length = pointers.offset[pointers.destination(write)], pointers.length(write)
        if pointers.role(write) == COPY_BYTES:
            return [Stretch(start, length, write, 0)]
        if pointers.role(write) != STORE or not pointers.roles.is_whole[self.code.shape[write]]:
            return None
        pending, traced = [Stretch(start, length, self.code.operand(write, 0), 0)], []
        for _ in range(STEPS_A_BYTE * length):
            wanted = pending.pop()
            inst = self.definition[wanted.source] if wanted.source > 0 else 0
            shape = self.shape(inst)
            if any(type.element.bits % 8 for type in shape.types[: len(shape.results) + 1]):
                return None
            if pointers.role(inst) == LOAD:
                if shape.type.bytes > pointers.length(inst):  # it extends
                    return None
                traced.append(wanted._replace(source=inst))
            else:
                parts = [*_overlaps(wanted, self._parts(inst, shape, wanted.source))]
                if sum(part.length for part in parts) != wanted.length:
                    return None
                pending += parts
            if not pending:
                return traced
        return None

    def _parts(self, inst: int, shape: Shape, result: int) -> Iterator[Stretch]:
        """Where the bytes of a result come from, as far as that is known."""
        opcode, operands = shape.opcode, self.operands(inst)
        if opcode not in MOVES or any(type.element.bits % 8 for type in shape.operands[:2]):
            return
        size, lane = shape.type.bytes, shape.operands[0].element.bytes
        if opcode in _JOINS:
            each = size // len(operands)
            yield from (Stretch(at * each, each, x, 0) for at, x in enumerate(operands))
        elif opcode is op.G_SHUFFLE_VECTOR:
            for at, picked in enumerate(shape.attributes[0]):
                which, index = divmod(picked, shape.operands[0].lanes)
                if picked >= 0:
                    yield Stretch(at * lane, lane, operands[which], index * lane)
        elif opcode is op.G_UNMERGE_VALUES:
            index = self.code.values.index(result, self.code.first[inst]) - self.code.first[inst]
            yield Stretch(0, size, operands[0], index * size)
        else:
            bit = shape.attributes[0] if shape.attributes else None
            offset = self.pointers.number(operands[-1]) * lane if bit is None else bit // 8
            if (bit or 0) % 8 or not 0 <= offset < shape.operands[0].bytes:
                return
            if opcode in _EXTRACTS:
                yield Stretch(0, size, operands[0], offset)
            else:
                end = offset + shape.operands[1].bytes
                yield Stretch(0, offset, operands[0], 0)
                yield Stretch(offset, end - offset, operands[1], 0)
                yield Stretch(end, size - end, operands[0], end)

    def distance(self, first: int, second: int) -> int | None:
        """How many bytes one pointer lies after another, if that is always the same."""
        pointers = self.pointers
        if pointers.anchor_of(first) == pointers.anchor_of(second):
            return pointers.offset_of(second) - pointers.offset_of(first)
        if pointers.root_of(first) != pointers.root_of(second):
            return None
        terms = Counter[Hashable]()
        self._add_terms(terms, second, 1, 2 * DEEPEST_EXPRESSION)
        self._add_terms(terms, first, -1, 2 * DEEPEST_EXPRESSION)
        constant = terms.pop(None, 0)
        return None if any(terms.values()) else constant

    def _add_terms(self, terms: Counter[Hashable], value: int, factor: int, depth: int) -> None:
        """Add a multiple of an address or a signed integer. The key None stands for 1."""
        pointers = self.pointers
        if pointers.number(value) != UNKNOWN:
            terms[None] += factor * pointers.number(value)
        elif depth and value > 0 and (summands := self._summands(self.definition[value])):
            for summand, scale in summands:
                self._add_terms(terms, summand, factor * scale, depth - 1)
        else:
            terms[self._expression(value, DEEPEST_EXPRESSION)] += factor

    def _summands(self, inst: int) -> list[tuple[int, int]]:
        """The operands and their factors, if the result is their sum and has not wrapped."""
        shape, role, operands = self.shape(inst), self.pointers.role(inst), self.operands(inst)
        opcode = shape.opcode
        if role == MOVE_POINTER:
            return [(operands[0], 1), (operands[1], (*shape.attributes, 1)[0])]
        if opcode is op.G_SEXT or (role == SAME_VALUE and opcode is not op.G_FREEZE):
            return [(operands[0], 1)]
        is_exact = "nsw" in shape.flags or shape.type.bits >= 64  # addresses wrap alike
        if (opcode in (op.G_ADD, op.G_SUB) and is_exact) or "disjoint" in shape.flags:
            return [(operands[0], 1), (operands[1], -1 if opcode is op.G_SUB else 1)]
        if opcode in (op.G_MUL, op.G_SHL) and is_exact:
            x, y = map(self.pointers.number, operands)
            if opcode is op.G_SHL:
                return [(operands[0], 1 << y)] if 0 <= y < shape.type.bits - 1 else []
            if y != UNKNOWN:
                return [(operands[0], y)]
            return [] if x == UNKNOWN else [(operands[1], x)]
        return []

    def _expression(self, value: int, depth: int) -> Hashable:
        """Equal for values that are worked out alike from the same registers."""
        if value < 0 or not depth:
            return value
        inst = self.definition[value]
        shape = self.shape(inst)
        is_unique = shape.traits & (READS | EFFECTS | CONVERGENT | IS_PHI | ALLOCATES)
        if is_unique or shape.opcode is op.G_FREEZE or len(shape.types) > 3 or shape.results[1:]:
            return value
        return shape, *(self._expression(each, depth - 1) for each in self.operands(inst))


def _overlaps(wanted: Stretch, parts: Iterator[Stretch]) -> Iterator[Stretch]:
    """`wanted` in terms of the values that its own source is made of."""
    for part in parts:
        start = max(wanted.offset, part.start)
        end = min(wanted.offset + wanted.length, part.start + part.length)
        if start < end:
            place = wanted.start + start - wanted.offset
            yield Stretch(place, end - start, part.source, part.offset + start - part.start)
