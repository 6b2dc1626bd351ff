"""Returns, ids, barriers and fences."""

from collections.abc import Sequence

from mir.errors import Refusal
from mir.ir import opcodes as op
from mir.ir.types import i32
from mir.ir.values import Value, symbol
from targets.dxil.launch import DIMENSIONS, LAUNCH
from targets.dxil.resources import ACROSS_GROUPS, SYNCHRONIZING
from targets.dxil.select.builder import DxilBuilder, selector
from targets.dxil.select.handles import row_of

IDS = {op.G_GLOBAL_ID: "ThreadId", op.G_GROUP_ID: "GroupId", op.G_LOCAL_ID: "ThreadIdInGroup"}
WAIT, FENCE_BUFFERS_FOR_ALL, FENCE_BUFFERS_FOR_GROUP, FENCE_SHARED = 1, 2, 4, 8  # a barrier's mode


@selector.rule(op.RET, op.G_UNREACHABLE)
def leave_shader(b: DxilBuilder) -> None:
    """DXIL forbids `unreachable`, and anything may stand in its place."""
    b.instruction("ret", None)


def _axis(dimension: Value) -> int:
    if dimension.integer is None or dimension.integer >= DIMENSIONS:
        raise Refusal("after legalization, a dimension must be the constant 0, 1 or 2")
    return dimension.integer


@selector.rule(*IDS)
def id_along_axis(b: DxilBuilder, dimension: Value) -> Value:
    """The operation takes the axis as a constant."""
    return b.operation(IDS[b.shape.opcode], i32, _axis(dimension))


@selector.rule(op.G_LOCAL_INDEX)
def flattened_id(b: DxilBuilder) -> Value:
    """Direct3D also counts x fastest."""
    return b.operation("FlattenedThreadIdInGroup", i32)


@selector.rule(op.G_NUM_GROUPS, op.G_WORK_DIM)
def read_launch_buffer(b: DxilBuilder, *dimension: Value) -> Value:
    """A shader cannot see the size of its dispatch, so the host passes it."""
    zero = b.constant(i32, 0)
    row = row_of(b, i32, symbol(LAUNCH), zero, zero)
    return b.member(row, _axis(*dimension) if dimension else DIMENSIONS)


def _fence_mode(scope: str, fences: Sequence[str]) -> int:
    buffers = FENCE_BUFFERS_FOR_ALL if scope in ACROSS_GROUPS else FENCE_BUFFERS_FOR_GROUP
    return sum({FENCE_SHARED if each == "local" else buffers for each in fences})


def fence(b: DxilBuilder, scope: str, fences: Sequence[str] = op.FENCES) -> None:
    if scope != "invocation" and fences:
        b.operation("Barrier", None, _fence_mode(scope, fences))


@selector.rule(op.G_FENCE)
def barrier_without_waiting(b: DxilBuilder) -> None:
    """A barrier's fences order accesses both ways."""
    ordering, scope, fences = b.shape.attributes
    if ordering in SYNCHRONIZING:
        fence(b, scope, fences)


@selector.rule(op.G_BARRIER)
def barrier_for_group(b: DxilBuilder) -> None:
    """A barrier that waits must fence something. The lanes of a wave need no waiting."""
    execution, scope, fences = b.shape.attributes
    if execution in ACROSS_GROUPS:
        raise Refusal("in DXIL, only a work-group or a sub-group can wait at a barrier")
    if execution == "workgroup":
        b.operation("Barrier", None, WAIT | (_fence_mode(scope, fences) or FENCE_SHARED))
    else:
        fence(b, scope, fences)
