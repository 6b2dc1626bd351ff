"""Finds the blocks at which lanes wait for the wave, in structured code.

Lanes must wait at a block if they got there by a divergent branch, or if the wave has other lanes
to run on the way. A meeting's region runs from the end of its home block up to it. From inside a
region the wave may go no further than that meeting (Moll and Hack, "Partial Control-Flow
Linearization", 2018).
"""

from mir.analysis.cfg import FlowGraph
from mir.ir import opcodes as op
from mir.ir.code import Code
from mir.ir.module import Module
from mir.ir.opcode import IS_MARKER, IS_RETURN
from mir.ir.types import s1
from mir.jit import Column, Table, cold, column, hot_loop, zeros
from targets.amdgpu.opcodes import MASK

# How lanes get to a block.
DIRECTLY = 0  # the wave jumps there with them
NARROWED = 1  # it follows a divergent branch, and just leaves the other lanes out
ALL_MEET = 2  # all lanes of its home come to it, so that mask is saved and restored
SOME_MEET = 3  # each edge adds its lanes to those that wait there
SPLIT_OFF = 4  # it is a divergent branch's later arm
ENDING = 5  # lanes wait there only to return, so nothing has to wake them

FOREVER = 1 << 30  # where a return takes its lanes


class Meetings(Table):
    graph: FlowGraph
    code: Code
    kind: Column  # by block
    home: Column  # by block: the header of the construct that it ends, or that branches to it
    skips_to: Column  # by block: the nearest meeting whose region holds its start
    goes_on_to: Column  # and its end
    points: Column  # a stack of the starts (2b) and ends (2b + 1) of blocks in no region so far
    furthest: Column  # for each of those: how far lanes go from it, or from the regions before it
    mask: int  # the type

    def __init__(self, module: Module) -> None:
        self.module, self.code, self.graph = module, module.code, FlowGraph(module.code)
        count = self.graph.count()
        self.kind, self.home, self.skips_to, self.goes_on_to = (zeros(count) for _ in range(4))
        self.points, self.furthest = column(), column()
        self.mask = module.context.types.id(s1.on(MASK))
        _find_meetings(self, self.code.shapes.opcodes.id(op.G_LOOP_MERGE))

    @cold
    def refuse_unstructured(self, block: int) -> None:
        message = "divergent lanes meet at this block, but no merge marker names it"
        raise self.module.error(self.graph.start[block], message, "compile from an earlier stage")

    def is_meeting(self, block: int) -> bool:
        return self.kind[block] >= ALL_MEET

    def is_divergent(self, block: int) -> bool:
        branch = self.graph.terminator(block)
        is_split = self.graph.successors.size(block) > 1
        return is_split and self.code.type_at(branch, self.code.first[branch]) == self.mask

    def goes_back(self, block: int) -> bool:
        """Whether it is a latch, whose first successor is the header."""
        successors = self.graph.successors
        return successors.size(block) > 0 and successors.item(block, 0) <= block

    def must_wait(self, block: int) -> bool:
        predecessors = self.graph.predecessors
        for at in predecessors.span(block):
            source = predecessors.items[at]
            if source < block and (self.goes_on_to[source] or self.is_divergent(source)):
                return True
        return False

    def claim_region(self, block: int) -> int:
        """Returns how far lanes go from the region."""
        furthest = 0
        while len(self.points) and self.points[len(self.points) - 1] > 2 * self.home[block]:
            point = self.points.pop()
            furthest = max(furthest, self.furthest.pop())
            if point & 1:
                self.goes_on_to[point >> 1] = block
            else:
                self.skips_to[point >> 1] = block
        return furthest

    def classify(self, block: int) -> int:
        """Returns how far lanes go from the block's region, if it has one."""
        graph = self.graph
        if not self.must_wait(block):
            return 0
        source, is_arm = graph.predecessors.item(block, 0), graph.predecessors.size(block) == 1
        if is_arm and source == block - 1 and not self.goes_back(source):
            self.kind[block] = NARROWED
            return 0
        is_split_off = is_arm and not self.home[block]
        if is_split_off:
            self.home[block] = source
        elif not self.home[block]:
            self.refuse_unstructured(block)
        furthest = self.claim_region(block)
        if self.code.has(graph.start[block] + 1, IS_RETURN):
            self.kind[block] = ENDING
        elif is_split_off:
            self.kind[block] = SPLIT_OFF
        else:
            self.kind[block] = ALL_MEET if furthest <= block else SOME_MEET
        return furthest


@hot_loop
def _find_meetings(meetings: Meetings, loop_marker: int) -> None:
    graph, code = meetings.graph, meetings.code
    for block in range(1, graph.count()):
        furthest = meetings.classify(block)
        meetings.points.append(2 * block)
        meetings.furthest.append(furthest)
        last = graph.terminator(block)
        furthest = FOREVER if code.has(last, IS_RETURN) else 0
        for at in graph.successors.span(block):
            furthest = max(furthest, graph.successors.items[at])
        meetings.points.append(2 * block + 1)
        meetings.furthest.append(furthest)
        if code.opcode(last - 1) == loop_marker:  # its lanes are known in the preheader
            meetings.home[graph.block_of[code.operand(last - 1, 0)]] = block - 1
            meetings.home[graph.block_of[code.operand(last - 1, 1)]] = block
        elif code.has(last - 1, IS_MARKER):
            meetings.home[graph.block_of[code.operand(last - 1, 0)]] = block
