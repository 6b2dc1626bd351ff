"""The allocator on a small register machine, as a student would describe one.

A checker walks random paths through the code before and after allocation, and asserts that each
instruction finds in its registers the very values that it names in SSA.
"""

import itertools
import random

import pytest

import mir
from mir.analysis.cfg import FlowGraph
from mir.ir import opcodes as op
from mir.ir.code import Code
from mir.ir.opcode import IS_LABEL
from mir.passes.regalloc import Allocation, liveness
from mir.passes.regalloc.machine import (
    COPIES,
    EARLY_CLOBBER,
    NEXT,
    SLOT,
    TIED,
    Demands,
    Machine,
    RegisterClass,
    index_of,
    is_slot,
    location,
)
from mir.passes.regalloc.moves import MOVE, SWAP, Mover
from scripts import flow_graphs

FLAGS = {op.G_MERGE_VALUES: COPIES, op.G_TRUNC: COPIES, op.G_MUL: EARLY_CLOBBER, op.G_SUB: TIED}


def words(type):
    return -(-type.bits // 32)


class Toy(Machine):
    """Registers of 32 bits, and aligned pairs of them."""

    def __init__(self, registers):
        self.registers = registers

    def register_class(self, type):
        return RegisterClass(1, words(type), words(type)) if type.bits else None

    def budget(self, function, file, earlier):
        return self.registers

    def demands(self, shape):
        return Demands(FLAGS.get(shape.opcode, 0))


def listed(code, inst):
    """The shape, and the results and operands, each with its number of words."""
    types = code.context.types
    values = [(code.values[at], words(types[code.type_at(inst, at)])) for at in code.span(inst)]
    shape = code.shapes[code.shape[inst]]
    return shape, values[: len(shape.results)], values[len(shape.results) :]


def run_move(code, inst, state):
    """Tells whether it was one."""
    shape, (target, source, *part) = (
        code.shapes[code.shape[inst]],
        [*code.values[code.first[inst] :][:3], 0, 0][:3],
    )
    if shape == SWAP:
        state[target], state[source] = state.get(source), state.get(target)
    elif shape == MOVE:
        assert not (is_slot(target) and (source < 0 or is_slot(source)))
        state[target] = state.get(source) if source > 0 else (source, *part)
    return shape in (SWAP, MOVE)


class Walk:
    def __init__(self, code, allocated):
        self.code, self.allocated = code, allocated
        self.values, self.state, self.fresh = {}, {}, itertools.count()

    def named(self, value, size):
        return self.values[value] if value > 0 else [(value, part) for part in range(size)]

    def step(self, inst, twin):
        """Runs one instruction, and the moves before its twin. Gives the next twin."""
        shape, results, operands = listed(self.code, inst)
        if FLAGS.get(shape.opcode) == COPIES:
            parts = [part for operand in operands for part in self.named(*operand)]
            self.values[results[0][0]] = parts[: results[0][1]]
            return twin
        while run_move(self.allocated, twin, self.state):
            twin += 1
        twin_shape, targets, sources = listed(self.allocated, twin)
        assert twin_shape == shape
        read = set()
        for (value, size), (place, _) in zip(operands, sources, strict=True):
            if size and place > 0:
                assert not is_slot(place) and index_of(place) % size == 0
                own = [place + NEXT * part for part in range(size)]
                assert [self.state.get(each) for each in own] == self.named(value, size)
                read.update(own)
        assert shape.opcode is not op.G_SUB or targets[0] == sources[0]
        for (value, size), (place, _) in zip(results, targets, strict=True):
            self.values[value] = [next(self.fresh) for _ in range(size)]
            written = {place + NEXT * n: part for n, part in enumerate(self.values[value])}
            assert shape.opcode is not op.G_MUL or not read & written.keys()
            self.state.update(written)
        return twin + 1


def labels(code):
    return [inst for inst in range(code.length()) if code.has(inst, IS_LABEL)]


def check(module, registers, seed=0, blocks=150):
    allocation = Allocation(module.code, Toy(registers))
    code, chance = module.code, random.Random(seed)
    graph, twins = FlowGraph(code), labels(allocation.code)
    starts = zip(code.function_starts()[:-1], allocation.code.function_starts(), strict=False)
    for number, (start, twin_start) in enumerate(starts):
        assert allocation.usage(number)[0].registers <= registers
        walk, block, previous = (
            Walk(code, allocation.code),
            graph.block_of[code.result(start + 1)],
            0,
        )
        for spill in range(walk.step(start, twin_start), twins[block - 1]):
            assert run_move(allocation.code, spill, walk.state)
        for _ in range(blocks):
            phis = [
                inst for inst in graph.contents(block) if listed(code, inst)[0].opcode is op.G_PHI
            ]
            incoming = {}
            for _, results, operands in (listed(code, phi) for phi in phis):
                at = operands.index((graph.label(previous), 0))
                incoming[results[0][0]] = walk.named(*operands[at - 1])
            walk.values.update(incoming)
            twin = twins[block - 1] + 1
            for inst in graph.contents(block)[len(phis) :]:
                twin = walk.step(inst, twin)
            if not graph.successors.size(block):
                break
            previous, block = block, chance.choice(graph.successors[block])
    return allocation


def random_function(seed):
    """Stack slots on a random graph, which promotion turns into tangled phis."""
    chance = random.Random(seed)
    graph = flow_graphs.random_graph(chance.randint(2, 14), chance)
    slots = [
        (f"%slot{n}", chance.choice(("i32", "i32", "i64"))) for n in range(chance.randint(2, 9))
    ]
    lines, names = ["define void @f(i32 %x, ptr addrspace(1) %out) {"], itertools.count()

    def define(text):
        name = f"%v{next(names)}"
        lines.append(f"{name} = {text}")
        return name

    def load(type):
        slot, own = chance.choice(slots)
        value = define(f"load {own}, ptr {slot}")
        return (
            value
            if own == type
            else define(f"{'trunc' if type == 'i32' else 'zext'} {own} {value} to {type}")
        )

    for n, (slot, type) in enumerate(slots):
        lines += f"{slot} = alloca {type}", f"store {type} {n}, ptr {slot}"
    lines.append("br label %b0")
    for block, targets in enumerate(graph):
        lines.append(f"b{block}:")
        chosen = chance.sample(slots, chance.randint(0, len(slots)))
        values = [load(type) for _, type in chosen]
        for (slot, type), value in zip(chosen, values, strict=True):
            if opcode := chance.choice(("", "", "add", "mul", "sub")):
                value = define(f"{opcode} {type} {value}, {load(type)}")
            lines.append(f"store {type} {value}, ptr {slot}")
        lines.append(f"store i32 {load('i32')}, ptr addrspace(1) %out")
        cases = " ".join(f"i32 {n}, label %b{target}" for n, target in enumerate(targets[1:]))
        lines.append(
            f"switch i32 {load('i32')}, label %b{targets[0]} [{cases}]" if targets else "ret void"
        )
    return mir.transform(mir.parse("\n".join([*lines, "}"]), "f.ll"), passes=["promote-stack"])


def function(body):
    return mir.parse(
        "---\nname: f\nbody: |\n" + "".join(f"  {line}\n" for line in body.split("\n"))
    )


def moves(allocation):
    code = allocation.code
    return [code.shapes[shape] for shape in code.shape if code.shapes[shape] in (MOVE, SWAP)]


@pytest.mark.parametrize("registers", [8, 11, 64])
def test_random_functions(tier, registers):
    spilled = sum(
        check(random_function(seed), registers, seed).usage(0)[0].slots > 0 for seed in range(40)
    )
    assert (spilled > 0) == (registers < 64)


def test_long_ranges_become_one_interval(monkeypatch):
    monkeypatch.setattr(mir.jit.tier, "native", False)
    monkeypatch.setattr(mir.jit.tier, "forced", False)
    monkeypatch.setattr(liveness, "LONGEST_WALK", 2)
    assert all(check(random_function(seed), 12, seed) for seed in range(40))


def test_a_loop_and_its_tuples_need_no_moves(tier):
    module = function("""bb.0:
  %start:_(s32) = COPY $arg0
  %limit:_(s64) = COPY $arg1
  %other:_(s32) = G_XOR %start, %start
bb.1:
  %low:_(s32) = G_PHI %start, %bb.0, %next, %bb.1
  %high:_(s32) = G_ADD %low, %other
  %pair:_(s64) = G_MERGE_VALUES %low, %high
  %sum:_(s64) = G_ADD %pair, %limit
  %next:_(s32) = G_TRUNC %sum
  %again:_(s1) = G_ICMP intpred(ult), %sum, %limit
  G_BRCOND %again, %bb.1
bb.2:
  RET %next""")
    assert moves(check(module, 16)) == []


def test_a_phi_that_outlives_its_loop_is_not_lost(tier):
    module = function("""bb.0:
  %start:_(s32) = COPY $arg0
bb.1:
  %old:_(s32) = G_PHI %start, %bb.0, %new, %bb.1
  %new:_(s32) = G_ADD %old, %old
  %again:_(s1) = G_ICMP intpred(ult), %new, %old
  G_BRCOND %again, %bb.1
bb.2:
  RET %old""")
    assert all(moves(check(module, 4, seed)) == [MOVE] for seed in range(6))


def test_values_in_loops_are_spilled_last(tier):
    cold = [f"%c{n}" for n in range(8)]
    lines = ["bb.0:", "  %x:_(s32) = COPY $arg0"]
    lines += [f"  {name}:_(s32) = G_ADD %x, %x" for name in (*cold, "%step")]
    lines += "bb.1:", "  %i:_(s32) = G_PHI %x, %bb.0, %j, %bb.1", "  %j:_(s32) = G_ADD %i, %step"
    lines += "  %again:_(s1) = G_ICMP intpred(ult), %j, %step", "  G_BRCOND %again, %bb.1", "bb.2:"
    lines += [f"  %d{n}:_(s32) = G_ADD {name}, %j" for n, name in enumerate(cold)]
    code = check(function("\n".join(lines)), 7).code
    assert MOVE in code.used_shapes()
    assert labels(code)[2] - labels(code)[1] == 4  # the loop has only its own instructions


def test_live_ranges_have_holes_and_never_overlap(tier):
    module = function("""bb.0:
  %x:_(s32) = COPY $arg0
  %c:_(s1) = G_ICMP intpred(eq), %x, %x
  G_BRCOND %c, %bb.1
  G_BR %bb.2
bb.1:
  %y:_(s32) = G_ZEXT %c
  RET %y
bb.2:
  RET %x""")
    x, c, y = Allocation(module.code, Toy(4)).live_ranges()
    assert (x.spans, c.spans, y.spans) == (((0, 3), (7, 8)), ((2, 5),), ((5, 6),))
    assert x.location == y.location != c.location


def test_every_parallel_copy_of_four_locations():
    places = [location(1, 0), location(1, 1), location(1, 0) + SLOT, location(1, 1) + SLOT]
    context = function("bb.0:\n  RET").context
    for sources in itertools.product([*places, -1], repeat=len(places)):
        mover = Mover(Code(context))
        mover.temporary[1] = location(1, 2)
        for target, source in zip(places, sources, strict=True):
            mover.add(target, source, 0)
        mover.flush()
        state = {place: place for place in places}
        assert all(run_move(mover.out, inst, state) for inst in range(mover.out.length()))
        assert [state[place] for place in places] == [(-1, 0) if x < 0 else x for x in sources]
