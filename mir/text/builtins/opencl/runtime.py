"""What only an OpenCL runtime has: printf, asynchronous copies and pipes. They stay intrinsics."""

import re

from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.types import Space, Type, i1, i32, s8, s32, scalar, vector
from mir.ir.values import Value
from mir.text.builtins.opencl.family import Family, Overload
from mir.text.builtins.opencl.handles import EVENT, SIMPLE_TYPES, as_handle, as_result, intrinsic
from mir.text.builtins.opencl.relational import truth

WORKGROUP, SUBGROUP = 2, 3  # SPIR-V's scopes
TOGETHER = op.G_INTRINSIC_CONVERGENT_W_SIDE_EFFECTS
ELEMENT_BITS = {"c": 8, "a": 8, "h": 8, "s": 16, "t": 16, "Dh": 16, "l": 64, "m": 64, "d": 64}
PIPE_GROUPS = {"": None, "work_group_": WORKGROUP, "sub_group_": SUBGROUP}
PIPE_FUNCTIONS = {  # in a signature, an "x" after the first is a reservation
    "__read_pipe_2": ("xpnn", "ReadPipe"),
    "__write_pipe_2": ("xpnn", "WritePipe"),
    "__read_pipe_4": ("xxnpnn", "ReservedReadPipe"),
    "__write_pipe_4": ("xxnpnn", "ReservedWritePipe"),
    **{
        f"__get_pipe_{count.lower()}_packets_{access}": ("xnn", f"Get{count}PipePackets")
        for count in ("Num", "Max")
        for access in ("ro", "wo")
    },
    **{
        f"__{group}{action.lower()}_{direction.lower()}_pipe": (
            signature,
            f"{'Group' * bool(group)}{action}{direction}Pipe{noun}",
        )
        for group in PIPE_GROUPS
        for action, signature, noun in (("Reserve", "xnnn", "Packets"), ("Commit", "xxnn", ""))
        for direction in ("Read", "Write")
    },
}
RESERVATION = SIMPLE_TYPES["reserve_id"]

family = Family()
family.refuse(
    *("enqueue_marker", "get_default_queue"),
    *("create_user_event", "retain_event", "release_event", "is_valid_event"),
    *("set_user_event_status", "capture_event_profiling_info"),
    *(
        f"clock_read_{form}{scope}"
        for form in ("", "hilo_")
        for scope in ("device", "work_group", "sub_group")
    ),
)


@family.of("p*", "printf")
def print_formatted(b: Builder, call: Overload, format: Value, *arguments: Value) -> list[Value]:
    if format.type.space is not Space.CONSTANT:
        raise call.mismatch("needs its format in constant memory")
    floats = [x for index, x in enumerate(arguments, 1) if call.is_float(index)]
    return intrinsic(b, "ocl_printf", [i32], [format, *arguments], floats)[: len(call.results)]


def _element(call: Overload) -> Type:
    """Integers of the size that the first mangled pointer points to. Three lanes copy as four."""
    found = re.search(r"P(?:U3AS\d|[VK])*(?:Dv(\d\d?)_)?(Dh|[a-z])", call.name)
    if not found or not call.name.startswith("_Z"):
        return s8  # as in LLVM, an opaque pointer is to bytes
    lanes = int(found[1] or 1)
    return vector(4 if lanes == 3 else lanes, scalar(ELEMENT_BITS.get(found[2], 32)))


def start_copy(b: Builder, call: Overload, scope: Value, *arguments: Value) -> Value:
    *operands, event = arguments
    if {operands[0].type.space, operands[1].type.space} != {Space.GLOBAL, Space.LOCAL}:
        raise call.mismatch("copies between global and local memory")
    operands = [b.constant(_element(call), 0), scope, *operands, as_handle(b, call, event, EVENT)]
    return as_result(b, call, *intrinsic(b, "GroupAsyncCopy", [EVENT], operands, (), TOGETHER))


@family.of("ppix", "async_work_group_copy")
@family.of("ppiix", "async_work_group_strided_copy")
def asynchronous_copy(b: Builder, call: Overload, *arguments: Value) -> Value:
    to, source, count, *stride, event = arguments
    stride = stride or [b.constant(count.type, 1)]
    return start_copy(b, call, b.constant(s32, WORKGROUP), to, source, count, *stride, event)


@family.of("np", "wait_group_events")
def wait(b: Builder, call: Overload, count: Value, events: Value) -> None:
    intrinsic(b, "GroupWaitEvents", [], [b.constant(s32, WORKGROUP), count, events], (), TOGETHER)


def use_pipe(b: Builder, call: Overload, pipe: Value, *rest: Value) -> list[Value]:
    signature, name = PIPE_FUNCTIONS[call.function]
    is_written = "write" in call.function or call.function.endswith("_wo")
    operands = [as_handle(b, call, pipe, SIMPLE_TYPES["pipe_wo" if is_written else "pipe_ro"])]
    if "p" in signature and rest[-3].type.space is not Space.GENERIC:
        raise call.mismatch("needs a generic pointer to the packet")
    for letter, x in zip(signature[1:], rest, strict=True):
        operands.append(as_handle(b, call, x, RESERVATION) if letter == "x" else x)
    if name.startswith("Group"):
        operands.insert(0, b.constant(s32, SUBGROUP if "sub_group" in call.function else WORKGROUP))
    results = [] if "Commit" in name else [RESERVATION if name.endswith("Packets") else i32]
    given = intrinsic(b, name, [i32] if name.startswith("Get") else results, operands, (), TOGETHER)
    return [as_result(b, call, x) if x.type.is_handle else x for x in given]


for function, (signature, _) in PIPE_FUNCTIONS.items():
    family.of(signature, function)(use_pipe)


@family.of("x", "is_valid_reserve_id")
def is_reserved(b: Builder, call: Overload, reservation: Value) -> Value:
    operands = [as_handle(b, call, reservation, RESERVATION)]
    return truth(b, call, *intrinsic(b, "IsValidReserveId", [i1], operands))


@family.of("px|xx", "ndrange_1D", "ndrange_2D", "ndrange_3D")
def describe_launch(b: Builder, call: Overload, launch: Value, *given: Value) -> None:
    """An `ndrange_t` is the number of axes, then three each of offsets, global and local sizes."""
    axes, size = int(call.function[-2]), scalar(b.layout.pointer_to(Space.GLOBAL).bits)
    if not all(x.type.is_pointer if axes > 1 else x.type.is_scalar for x in given):
        raise call.mismatch("takes sizes for one axis, and arrays for more")
    b.store(b.constant(s32, axes), launch)
    for row, x in enumerate((*[None] * (len(given) < 3), *given, None)[:3]):
        for axis in range(3):
            if x is None or axis >= axes:
                number: Value = b.constant(size, 0)
            else:
                number = b.load(size, b.offset(x, axis * size.bytes)) if axes > 1 else x
            b.store(b.resize(size, number), b.offset(launch, (1 + 3 * row + axis) * size.bytes))
