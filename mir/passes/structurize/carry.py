"""Carries the values of phis along the paths that replace their edges.

A block's n-th phi of some type travels in the n-th *slot* of that type. All blocks share the slots,
so a node on the way to a thousand targets needs no more phis than the one target that has most.
"""

from mir.ir.code import Code
from mir.ir.opcode import IS_PHI
from mir.jit import Column, Table, column, hot_loop, zeros
from mir.passes.structurize.skeleton import DISPATCH, TEST, Skeleton
from mir.passes.structurize.vocabulary import Vocabulary
from mir.tables import Interner, Lists, Memo, get, places_by_key, put

SELECTOR = 1  # the first slot


class Carriers(Table):
    skeleton: Skeleton
    out: Code
    words: Vocabulary
    incoming: Lists  # by node: the edges
    slots: Interner  # each a type and an index
    sent: Memo  # by old source, old target and slot: the value
    held: Memo  # by node and slot: the register
    number: Column  # by block: what the selector holds for it, plus one
    numbers_taken: Column  # by entry block
    replacement: Column  # by register: what stands for a phi that has only one value

    # By phi, from 1.
    node: Column
    slot: Column
    register: Column
    origin: Column
    operands: Lists  # one for each incoming edge
    phis: Lists  # by node

    def __init__(self, skeleton: Skeleton, out: Code, words: Vocabulary) -> None:
        self.skeleton, self.out, self.words = skeleton, out, words
        self.slots, self.sent, self.held = Interner(), Memo(), Memo()
        self.slots.pair(words.selector_type, -1)
        self.number, self.numbers_taken = (zeros(skeleton.graph.count()) for _ in range(2))
        self.node, self.slot, self.register, self.origin = (zeros(1) for _ in range(4))
        self.operands, self.phis = Lists(), Lists()
        self.replacement = zeros(out.registers)
        self.incoming = places_by_key(skeleton.head, len(skeleton.body))
        _collect_phis(self, zeros(len(out.context.types)), column())
        _fill_phis(self)
        self.phis = places_by_key(self.node, len(skeleton.body))
        _drop_trivial_phis(self)

    def type_of(self, slot: int) -> int:
        return self.slots.item(slot, 0)

    def selector_value(self, block: int) -> int:
        """Each function numbers its targets from 0, as they are first needed."""
        if not self.number[block]:
            entry = self.skeleton.graph.entry[block]
            self.numbers_taken[entry] += 1
            self.number[block] = self.numbers_taken[entry]
        return self.words.number(self.number[block] - 1)

    def add_phi(self, node: int, slot: int, register: int, origin: int) -> None:
        self.node.append(node)
        self.slot.append(slot)
        self.register.append(register)
        self.origin.append(origin)

    def value_at(self, node: int, slot: int, origin: int) -> int:
        """What an empty node holds in a slot. Asking makes the phi, to be filled in later."""
        key = self.held.pair_key(node, slot)
        if not self.held.values[key]:
            self.held.values[key] = self.out.new_registers(1)
            self.add_phi(node, slot, self.held.values[key], origin)
        return self.held.values[key]

    def sent_key(self, source: int, target: int, slot: int) -> int:
        self.sent.add(source)
        return self.sent.pair_key(target, slot)

    def value_on(self, edge: int, slot: int, origin: int) -> int:
        source, target = self.skeleton.source[edge], self.skeleton.target[edge]
        if not source:
            return self.value_at(self.skeleton.tail[edge], slot, origin)
        if slot == SELECTOR:
            return self.selector_value(target)
        key = self.sent_key(source, target, slot)
        return self.sent.values[key] or self.words.undefined(self.type_of(slot))

    def resolve(self, value: int) -> int:
        while value > 0 and get(self.replacement, value):
            value = self.replacement[value]
        return value

    def selector(self, node: int) -> int:
        return self.resolve(self.value_at(node, SELECTOR, 0))


@hot_loop
def _collect_phis(carriers: Carriers, taken: Column, types: Column) -> None:
    """Start from the phis of the old blocks, and the selectors that nodes branch on."""
    skeleton, graph, code = carriers.skeleton, carriers.skeleton.graph, carriers.skeleton.graph.code
    for node in skeleton.layout:
        if skeleton.ending[node] == TEST or skeleton.ending[node] == DISPATCH:
            origin = code.origin[graph.start[skeleton.subject[node]]]
            carriers.value_at(node, SELECTOR, origin)
        block = skeleton.phis_of[node]
        phi = graph.start[block] + 1
        while block and code.has(phi, IS_PHI):
            type = code.type_at(phi, code.first[phi])
            slot = carriers.slots.pair(type, taken[type])
            taken[type] += 1
            types.append(type)
            carriers.add_phi(node, slot, code.result(phi), code.origin[phi])
            for at in code.incoming_span(phi):
                key = carriers.sent_key(graph.block_of[code.values[at + 1]], block, slot)
                carriers.sent.values[key] = code.values[at]
            phi += 1
        while len(types):
            taken[types.pop()] = 0


@hot_loop
def _fill_phis(carriers: Carriers) -> None:
    """Filling one phi may ask for more, further back along the paths."""
    while carriers.operands.count() < len(carriers.node):
        phi = carriers.operands.count()
        for at in carriers.incoming.span(carriers.node[phi]):
            edge = carriers.incoming.items[at]
            carriers.operands.add(carriers.value_on(edge, carriers.slot[phi], carriers.origin[phi]))
        carriers.operands.close()


@hot_loop
def _drop_trivial_phis(carriers: Carriers) -> None:
    operands = carriers.operands
    for node in carriers.skeleton.layout:
        for place in carriers.phis.span(node):
            phi = carriers.phis.items[place]
            only = carriers.resolve(operands.item(phi, 0))
            for at in operands.span(phi):
                if carriers.resolve(operands.items[at]) != only:
                    only = 0
            put(carriers.replacement, carriers.register[phi], only)
