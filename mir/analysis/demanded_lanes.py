"""Demanded lanes: which lanes of a vector can matter to anything. The others may be poison.

One backward pass takes each instruction's demand to its operands. A mask has a bit for each lane.
"""

from mir.ir import opcodes as op
from mir.ir.code import Code
from mir.ir.context import IS_SMALL
from mir.ir.opcode import IS_PHI, LANEWISE, Spread
from mir.ir.shapes import Shape
from mir.jit import Column, Table, hot_loop, zeros
from mir.tables import Lists

MOST_LANES = 16  # of a longer vector, all are demanded
ALL = (1 << MOST_LANES) - 1

EVERY_LANE, SAME_LANES, EXTRACT, INSERT, SHUFFLE, UNMERGE = range(6)
_TRANSFERS = {
    op.G_EXTRACT_VECTOR_ELT: EXTRACT,
    op.G_INSERT_VECTOR_ELT: INSERT,
    op.G_SHUFFLE_VECTOR: SHUFFLE,
    op.G_UNMERGE_VALUES: UNMERGE,
}


def _transfer(shape: Shape) -> int:
    opcode, lanes = shape.opcode, {type.lanes for type in shape.types}
    if not 1 < max(lanes, default=0) <= MOST_LANES:
        return EVERY_LANE
    if opcode is op.G_UNMERGE_VALUES and shape.type is not shape.operands[0].element:
        return EVERY_LANE
    may_trap = opcode.spread is Spread.DIVIDES  # on a poison divisor, even in an unused lane
    if opcode.traits & LANEWISE and len(lanes) == len(shape.results) == 1 and not may_trap:
        return SAME_LANES
    return _TRANSFERS.get(opcode, EVERY_LANE)


class DemandedLanes(Table):
    code: Code
    masks: Column  # by register
    transfer: Column  # by shape
    shuffle: Column  # by shape: its list in `sources`
    sources: Lists  # for each lane, the first operand's lane, or the second's plus MOST_LANES

    def __init__(self, code: Code) -> None:
        self.code, self.masks, self.sources = code, zeros(code.registers), Lists()
        self.transfer, self.shuffle = zeros(len(code.shapes)), zeros(len(code.shapes))
        for inst in code.first_uses():
            number = code.shape[inst]
            shape = code.shapes[number]
            self.transfer[number] = _transfer(shape)
            if self.transfer[number] == SHUFFLE:
                places = (divmod(each, shape.operands[0].lanes) for each in shape.attributes[0])
                self.shuffle[number] = self.sources.append(
                    [operand * MOST_LANES + lane for operand, lane in places]
                )
        _propagate(self)

    def demand(self, value: int, mask: int) -> None:
        if value > 0:
            self.masks[value] |= mask

    def lane_at(self, index: int) -> int:
        """The bit of a constant index, or 0."""
        constants = self.code.constants
        if constants.has(index, IS_SMALL) and 0 <= constants.small[-index] < MOST_LANES:
            return 1 << constants.small[-index]
        return 0

    def visit(self, inst: int) -> None:
        code = self.code
        transfer = self.transfer[code.shape[inst]]
        if transfer <= SAME_LANES:
            mask = ALL if transfer == EVERY_LANE else self.masks[code.result(inst)]
            for at in code.operand_span(inst):
                self.demand(code.values[at], mask)
        elif transfer == SHUFFLE:
            self.visit_shuffle(inst)
        elif transfer == UNMERGE:
            for at in code.result_span(inst):
                if self.masks[code.values[at]]:
                    self.demand(code.operand(inst, 0), 1 << at - code.first[inst])
        else:
            lane = self.lane_at(code.values[code.first[inst + 1] - 1])
            mask = self.masks[code.result(inst)] & ~lane if transfer == INSERT else lane or ALL
            self.demand(code.operand(inst, 0), mask)
            for at in range(code.first_operand(inst) + 1, code.first[inst + 1]):
                self.demand(code.values[at], ALL)

    def visit_shuffle(self, inst: int) -> None:
        code = self.code
        sources = self.shuffle[code.shape[inst]]
        for lane in range(self.sources.size(sources)):
            source = self.sources.item(sources, lane)
            if source >= 0 and self.masks[code.result(inst)] >> lane & 1:
                self.demand(code.operand(inst, source // MOST_LANES), 1 << source % MOST_LANES)


@hot_loop
def _propagate(lanes: DemandedLanes) -> None:
    code = lanes.code
    for inst in range(code.length()):  # only a phi can use a value above its definition
        if code.has(inst, IS_PHI):
            lanes.visit(inst)
    for inst in range(code.length() - 1, -1, -1):
        lanes.visit(inst)
