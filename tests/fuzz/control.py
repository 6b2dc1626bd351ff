"""Statements that branch and call. Each takes the statements after it, up to an END, as a body."""

import attrs

from fuzz import samples
from fuzz.program import ITEMS, statement
from mir.ir import opcodes as op
from mir.ir.types import s32, s64


def carried_types(p):
    return [p.type() for _ in range(p.chance.randint(0, 2))]


def join(p, label, incoming):
    """Starts a block with a phi for each value. `incoming` maps its predecessors to the values."""
    p.b.start(label)
    return [
        p.b.phi(*[each for pair in zip(values, incoming, strict=True) for each in pair])
        for values in zip(*incoming.values(), strict=True)
    ]


@statement(8)
def branch(p):
    types = carried_types(p)
    has_else = p.chance.random() < 0.5
    otherwise = (lambda: p.body(types)) if has_else else [p.value(type) for type in types]
    p.define(*p.b.if_else(p.condition(), lambda: p.body(types), otherwise))


@statement(4)
def switch(p):
    """Several cases may share an arm, or go straight to the phi."""
    b, chance, types, tested = p.b, p.chance, carried_types(p), p.type(1)
    numbers = list(dict.fromkeys(samples.integer(chance, tested.bits) for _ in range(5)))
    x = p.fresh(tested, lambda chance, bits: chance.choice(numbers))
    done, arms = b.label(), [b.label() for _ in range(chance.randint(1, 2))]
    default, *targets = (chance.choice([done, *arms]) for _ in numbers)
    values = [p.value(type) for type in types]
    incoming = {b.block: values} if done in (default, *targets) else {}
    cases = [
        each
        for n, to in zip(numbers, targets, strict=False)
        for each in (b.constant(tested, n), to)
    ]
    b.build(op.G_SWITCH, [], [x, default, *(cases or [b.constant(tested, 0), default])])
    for arm in arms:  # one that no case names is unreachable
        b.start(arm)
        values = p.body(types)
        incoming[b.block] = values
        b.br(done)
    p.define(*join(p, done, incoming))


@statement(5)
def loop(p):
    b, types = p.b, carried_types(p)

    def iterate(left, *values):
        with p.scope():
            p.define(*values)
            following = p.body(types)
        return b.icmp("ne", left, 0), [b.sub(left, 1), *following]

    p.define(*b.loop([p.fresh(s32, samples.below(3)), *map(p.value, types)], iterate))


@statement(4)
def tangle(p):
    """Blocks that jump to each other at random, often irreducibly, until the fuel runs out."""
    b, chance, types = p.b, p.chance, carried_types(p)
    labels, done = [b.label() for _ in range(chance.randint(2, 4))], b.label()
    entered = [b.constant(s32, chance.randint(1, 6)), *map(p.value, types)]
    choices, before = p.input(s32), b.block
    first = chance.sample(labels, 2)
    successors = {label: chance.sample([*labels, done], 2) for label in labels}
    latches = {label: b.label() for label in labels}
    leaving = {label: [b.placeholder(x.type) for x in entered] for label in labels}

    def arriving(label):
        incoming = {latches[each]: leaving[each] for each in labels if label in successors[each]}
        return incoming | ({before: entered} if label in first else {})

    b.brcond(p.condition(), *first)
    exits = {}
    for label in labels:
        fuel, *values = join(p, label, arriving(label)) or entered
        with p.scope():
            p.define(*values[: len(values) * bool(arriving(label))])
            values = [b.sub(fuel, 1), *p.body(types)]
        for placeholder, value in zip(leaving[label], values, strict=True):
            b.resolve(placeholder, value)
        exits[b.block] = values
        b.brcond(b.icmp("eq", fuel, 0), done, latches[label])
        b.start(latches[label])
        b.brcond(b.trunc(s32.with_bits(1), b.lshr(choices, fuel)), *successors[label])
    p.define(*join(p, done, exits | arriving(done)))


@statement(1)
def never(p):
    """A path that is not taken, and that cannot be left."""
    b = p.b
    dead, live = b.label(), b.label()
    b.brcond(b.icmp("ugt", p.input(s32, samples.below(5)), 7), dead, live)
    b.start(dead)
    if p.chance.random() < 0.5:
        b.trap()
    b.unreachable()
    b.start(live)


@statement(6)
def call(p):
    """The callee gets the caller's newest objects, perhaps one twice, and may return early."""
    b, chance, name = p.b, p.chance, f"{p.name}.f{len(p.b.functions)}"
    types, values = carried_types(p), [p.value(type) for type in carried_types(p)]
    objects = chance.choices(p.objects[-3:], k=chance.randint(0, 2)) if p.objects else []
    arguments = [p.source, p.sink, *values, *[each.pointer for each in objects]]
    caller = b.instructions, b.block, p.source, p.sink, p.values, p.objects
    b.instructions = []
    p.source, p.sink, *parameters = b.function(name, [x.type for x in arguments], types)
    p.values, pointers = parameters[: len(values)], parameters[len(values) :]
    p.objects = [attrs.evolve(x, pointer=new) for x, new in zip(objects, pointers, strict=True)]
    b.functions[name].linkage = chance.choice(("internal", "external"))
    b.functions[name].attributes = chance.choice(((), ("noinline",), ("alwaysinline",)))
    if chance.random() < 0.3:
        early, late = b.label(), b.label()
        b.brcond(p.condition(), early, late)
        b.start(early)
        b.ret(*map(p.value, types))
        b.start(late)
    b.ret(*p.body(types))
    callee = b.instructions
    b.instructions, b.block, p.source, p.sink, p.values, p.objects = caller
    p.callees += callee
    p.define(*b.call(name, types, *arguments))


@statement(1)
def work_together(p):
    b, chance, type = p.b, p.chance, p.chance.choice((s32, s64))
    if p.may_synchronize():
        scan, roll = chance.choice(op.SCANS), chance.random()
        if roll < 0.5:
            combiner = chance.choice(("add", "smin", "umin", "smax", "umax"))
            p.define(b.group_reduce(p.input(type), "workgroup", combiner, scan, 0))
        elif roll < 0.75:
            combiner = chance.choice(("fadd", "fminnum", "fmaxnum"))
            p.define(b.group_freduce(p.input(type, samples.modest), "workgroup", combiner, scan, 0))
        else:
            p.define(
                b.group_broadcast(
                    p.input(type), b.constant(s64, chance.randrange(ITEMS)), "workgroup"
                )
            )
