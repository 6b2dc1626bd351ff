"""How the interpreter runs the opcodes that ask about the launch or join work-items."""

import itertools
from collections.abc import Callable
from typing import Any

from mir.errors import UndefinedBehaviour
from mir.ir import opcodes as op
from mir.ir.bits import Held, Lane, from_lanes, held, lanes_of, ones, unpack
from mir.ir.meaning import evaluator
from mir.ir.opcode import OPCODES, Opcode
from mir.ir.opcodes.groups import identity_of
from mir.ir.shapes import Shape
from mir.ir.types import Space
from mir.ir.values import UNDEF, splat
from mir.run.machine import Machine, Meeting, WorkItem, flatten, handles
from mir.run.memory import defined

BY_DIMENSION: dict[Opcode, Callable[[WorkItem], tuple[int, ...]]] = {
    op.G_GLOBAL_ID: lambda item: item.global_id,
    op.G_LOCAL_ID: lambda item: item.local_id,
    op.G_GROUP_ID: lambda item: item.group_id,
    op.G_GLOBAL_OFFSET: lambda item: (),
    op.G_GLOBAL_SIZE: lambda item: item.grid.global_size,
    op.G_LOCAL_SIZE: lambda item: item.grid.local_size,
    op.G_ENQUEUED_LOCAL_SIZE: lambda item: item.grid.local_size,
    op.G_NUM_GROUPS: lambda item: item.grid.groups,
}
NUMBERS: dict[Opcode, Callable[[WorkItem], int]] = {
    op.G_WORK_DIM: lambda item: len(item.global_id),
    op.G_GLOBAL_INDEX: lambda item: flatten(item.global_id, item.grid.global_size),
    op.G_LOCAL_INDEX: lambda item: item.local_index,
    op.G_SUBGROUP_ID: lambda item: item.sub_group,
    op.G_SUBGROUP_LOCAL_ID: lambda item: item.lane,
    op.G_SUBGROUP_SIZE: lambda item: min(
        item.sub_group_size, item.group_size - item.sub_group * item.sub_group_size
    ),
    op.G_SUBGROUP_MAX_SIZE: lambda item: item.sub_group_size,
    op.G_NUM_SUBGROUPS: lambda item: -(-item.group_size // item.sub_group_size),
    op.G_ENQUEUED_NUM_SUBGROUPS: lambda item: -(-item.group_size // item.sub_group_size),
}

Members = dict[WorkItem, tuple[Held, ...]]


@handles(*BY_DIMENSION)
def ask_by_dimension(machine: Machine, shape: Shape) -> Callable[..., Any]:
    query, beyond = BY_DIMENSION[shape.opcode], int(shape.opcode in op.SIZE_QUERIES)

    def ask(dimension: Lane) -> int:
        answers, axis = query(machine.item), defined(dimension, "the dimension")
        return answers[axis] & ones(shape.type.bits) if axis < len(answers) else beyond

    return ask


@handles(*NUMBERS)
def ask_number(machine: Machine, shape: Shape) -> Callable[..., Any]:
    return lambda: NUMBERS[shape.opcode](machine.item) & ones(shape.type.bits)


@handles(op.G_BARRIER)
def barrier(machine: Machine, shape: Shape) -> Meeting:
    return Meeting(shape.attributes[0], lambda members: [None] * len(members))


@handles(op.G_GROUP_REDUCE, op.G_GROUP_FREDUCE)
def reduce(machine: Machine, shape: Shape) -> Meeting:
    (among, combiner, scan, cluster), type = shape.attributes, shape.type
    step = Shape(OPCODES[f"G_{combiner.upper()}"], (type,), (type, type))
    combine = evaluator(step, machine.open_choices)
    identity = from_lanes([identity_of(combiner, type.element.bits)] * type.lanes)

    def outcome(members: Members) -> list[Held]:
        results = []
        for _, party in itertools.groupby(members, lambda item: cluster and item.lane // cluster):
            totals = list(itertools.accumulate([members[item][0] for item in party], combine))
            scans = {"inclusive": totals, "exclusive": [identity, *totals[:-1]]}
            results += scans.get(scan, totals[-1:] * len(totals))
        return results

    return Meeting(among, outcome)


@handles(op.G_GROUP_BROADCAST, op.G_SUBGROUP_SHUFFLE)
def read_from_another(machine: Machine, shape: Shape) -> Meeting:
    (among,) = shape.attributes or ("active",)
    missing = held(splat(shape.type, UNDEF))

    def outcome(members: Members) -> list[Held]:
        sizes = (*next(iter(members)).grid.local_size, 1, 1)
        places = [
            flatten([defined(id, "the work-item's id") for id in lanes_of(place)], sizes)
            for _, place in members.values()
        ]
        if shape.opcode is op.G_GROUP_BROADCAST and len(set(places)) > 1:
            raise UndefinedBehaviour("the work-items disagree on whose value is broadcast")
        offered = {
            item.local_index if among == "workgroup" else item.lane: value
            for item, (value, _) in members.items()
        }
        return [offered.get(place, missing) for place in places]

    return Meeting(among, outcome)


@handles(op.G_SUBGROUP_FIRST)
def read_from_first(machine: Machine, shape: Shape) -> Meeting:
    return Meeting("active", lambda members: next(iter(members.values())) * len(members))


@handles(op.G_SUBGROUP_ELECT)
def elect(machine: Machine, shape: Shape) -> Meeting:
    return Meeting("active", lambda members: [1] + [0] * (len(members) - 1))


@handles(op.G_SUBGROUP_BALLOT, op.G_SUBGROUP_BALLOT_WORDS)
def ballot(machine: Machine, shape: Shape) -> Meeting:
    def outcome(members: Members) -> list[Held]:
        votes = sum(defined(vote, "a ballot") << item.lane for item, (vote,) in members.items())
        return [unpack(op.BALLOT, votes, 0)] * len(members)

    return Meeting("active", outcome)


@handles("__spirv_GroupAsyncCopy")
def copy_together(machine: Machine, shape: Shape) -> Meeting:
    """It is done at once. The stride applies to the global side."""
    element, is_scatter = shape.operands[0], shape.operands[2].space is Space.GLOBAL

    def outcome(members: Members) -> list[Held]:
        *numbers, event = next(iter(members.values()))[2:]
        to, source, count, stride = (defined(each, "a copy") for each in numbers)
        near, far = element.bytes, element.bytes * stride
        for index in range(count):
            value = machine.memory.load(source + index * (near if is_scatter else far), element)
            machine.memory.store(to + index * (far if is_scatter else near), element, value)
        return [event] * len(members)

    return Meeting("workgroup", outcome)


@handles("__spirv_GroupWaitEvents")
def wait_for_copies(machine: Machine, shape: Shape) -> Callable[..., Any]:
    return lambda *operands: None


@handles("__spirv_SpecConstant")
def specialization_constant(machine: Machine, shape: Shape) -> Callable[..., Any]:
    return lambda id, default: default
