"""Ids and sizes, barriers and fences."""

from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.values import Value
from mir.text.builtins.opencl.family import Family, Overload

# By the values of OpenCL C's `memory_scope`.
SCOPES = {0: "invocation", 1: "workgroup", 2: "device", 3: "system", 4: "subgroup"}
FENCE_ORDERINGS = {
    "mem_fence": "acq_rel",
    "read_mem_fence": "acquire",
    "write_mem_fence": "release",
}

family = Family()
family.opcodes(
    "i",
    {
        "get_global_id": op.G_GLOBAL_ID,
        "get_local_id": op.G_LOCAL_ID,
        "get_group_id": op.G_GROUP_ID,
        "get_global_offset": op.G_GLOBAL_OFFSET,
        "get_global_size": op.G_GLOBAL_SIZE,
        "get_local_size": op.G_LOCAL_SIZE,
        "get_enqueued_local_size": op.G_ENQUEUED_LOCAL_SIZE,
        "get_num_groups": op.G_NUM_GROUPS,
    },
)
family.opcodes(
    "",
    {
        "get_work_dim": op.G_WORK_DIM,
        "get_global_linear_id": op.G_GLOBAL_INDEX,
        "get_local_linear_id": op.G_LOCAL_INDEX,
        "get_max_sub_group_size": op.G_SUBGROUP_MAX_SIZE,
        "get_num_sub_groups": op.G_NUM_SUBGROUPS,
        "get_enqueued_num_sub_groups": op.G_ENQUEUED_NUM_SUBGROUPS,
    },
)


def fences_of(flags: Value) -> tuple[str, ...]:
    """Flags that are not constant might name any memory."""
    bits = -1 if flags.integer is None else flags.integer
    return tuple(fence for index, fence in enumerate(op.FENCES) if bits >> index & 1)


def scope_of(scope: Value | None, default: str, names: dict[int, str] = SCOPES) -> str:
    """The widest scope stands for one that is not constant."""
    if scope is None:
        return default
    return "system" if scope.integer is None else names.get(scope.integer, "system")


@family.of("i", "barrier")
def barrier(b: Builder, call: Overload, flags: Value, scope: Value | None = None) -> None:
    group = "subgroup" if call.function.startswith("sub_group") else "workgroup"
    b.barrier(group, scope_of(scope, group), fences_of(flags))


@family.of("i", *FENCE_ORDERINGS)
def memory_fence(b: Builder, call: Overload, flags: Value) -> None:
    b.fence(FENCE_ORDERINGS[call.function], "workgroup", fences_of(flags))
