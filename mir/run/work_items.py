"""How the interpreter runs the opcodes that ask about the launch or join work-items."""

from collections.abc import Callable
from typing import Any

from mir.ir import opcodes as op
from mir.ir.bits import Lane, ones
from mir.ir.opcode import Opcode
from mir.ir.shapes import Shape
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
}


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
    return Meeting(shape.attributes[0], lambda members: members)
