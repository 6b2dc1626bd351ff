"""The `__spirv_*` names of "SPIR-V friendly" LLVM IR. Most have a twin in OpenCL C."""

import re
from collections.abc import Callable
from typing import Any

from mir.errors import Refusal
from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.opcode import Opcode
from mir.ir.shapes import Memory
from mir.ir.types import FLOAT, Type, s32, scalar
from mir.ir.values import Value
from mir.text.builtins.opencl import atomics, find, groups, images, runtime
from mir.text.builtins.opencl.conversions import MODES, convert
from mir.text.builtins.opencl.family import Family, Overload, Translation
from mir.text.builtins.opencl.handles import as_result, intrinsic
from mir.text.builtins.opencl.mangling import FLOATING, SIGNED, UNSIGNED
from mir.text.builtins.opencl.relational import is_set, truth
from mir.text.builtins.opencl.work_items import scope_of

PREFIX = "__spirv_"
SCOPES = {0: "system", 1: "device", 2: "workgroup", 3: "subgroup", 4: "invocation"}
ORDERING_BITS = {0x10: "seq_cst", 0x8: "acq_rel", 0x4: "release", 0x2: "acquire"}
FENCE_BITS = {0x100: "local", 0x200: "global", 0x800: "image"}
VOLATILE, ALIGNED, NONTEMPORAL = 1, 2, 4
VARIABLES = {
    "GlobalInvocationId": "get_global_id",
    "LocalInvocationId": "get_local_id",
    "WorkgroupId": "get_group_id",
    "GlobalOffset": "get_global_offset",
    "GlobalSize": "get_global_size",
    "WorkgroupSize": "get_local_size",
    "EnqueuedWorkgroupSize": "get_enqueued_local_size",
    "NumWorkgroups": "get_num_groups",
    "WorkDim": "get_work_dim",
    "GlobalLinearId": "get_global_linear_id",
    "LocalInvocationIndex": "get_local_linear_id",
    "SubgroupId": "get_sub_group_id",
    "SubgroupLocalInvocationId": "get_sub_group_local_id",
    "SubgroupSize": "get_sub_group_size",
    "SubgroupMaxSize": "get_max_sub_group_size",
    "NumSubgroups": "get_num_sub_groups",
    "NumEnqueuedSubgroups": "get_enqueued_num_sub_groups",
    **{
        f"Subgroup{relation.title()}Mask{suffix}": f"get_sub_group_{relation}_mask"
        for relation in groups.MASKS
        for suffix in ("", "KHR")
    },
}
ALIASES = {
    **{f"BuiltIn{name}": function for name, function in VARIABLES.items()},
    **{name: name.lower() for name in ("IsNan", "IsInf", "IsFinite", "IsNormal", "Any", "All")},
    "SignBitSet": "signbit",
    "LessOrGreater": "islessgreater",
    "Ordered": "isordered",
    "Unordered": "isunordered",
    "Dot": "dot",
    "BitCount": "popcount",
    "BitReverse": "bit_reverse",
    "BitFieldInsert": "bitfield_insert",
    "BitFieldSExtract": "bitfield_extract_signed",
    "BitFieldUExtract": "bitfield_extract_unsigned",
    "FRem": "fmod",
    "IsValidReserveId": "is_valid_reserve_id",
    **{
        instruction: function
        for function, (_, instruction) in runtime.PIPE_FUNCTIONS.items()
        if not instruction.startswith(("Group", "Get"))
    },
}
# These take the sub-group's scope first.
SUBGROUP_ALIASES = {
    "Elect": "elect",
    "All": "non_uniform_all",
    "Any": "non_uniform_any",
    "AllEqual": "non_uniform_all_equal",
    "Broadcast": "non_uniform_broadcast",
    "BroadcastFirst": "broadcast_first",
    "Ballot": "ballot",
    "InverseBallot": "inverse_ballot",
    "BallotBitExtract": "ballot_bit_extract",
    "BallotFindLSB": "ballot_find_lsb",
    "BallotFindMSB": "ballot_find_msb",
    "Shuffle": "shuffle",
    "ShuffleXor": "shuffle_xor",
    "ShuffleUp": "shuffle_up",
    "ShuffleDown": "shuffle_down",
}
COMBINERS = {
    **{kind + name.title(): name for kind in "IF" for name in ("add", "mul")},
    **{kind + name.title(): name for kind in "SUF" for name in ("min", "max")},
    **{f"Bitwise{name.title()}": name for name in ("and", "or", "xor")},
    **{f"Logical{name.title()}": f"logical_{name}" for name in ("and", "or", "xor")},
}
SIGNS = {"S": SIGNED, "U": UNSIGNED, "F": FLOATING}
CONVERSIONS = {
    **{f"Convert{a}To{b}": (SIGNS[a], SIGNS[b]) for a, b in ("FS", "FU", "SF", "UF")},
    **{f"{kind}Convert": (SIGNS[kind], SIGNS[kind]) for kind in SIGNS},
    **{f"SatConvert{a}To{b}": (SIGNS[a], SIGNS[b]) for a, b in ("SU", "US")},
}
RELATIONS = {
    "Equal": "eq",
    "NotEqual": "ne",
    "LessThan": "lt",
    "LessThanEqual": "le",
    "GreaterThan": "gt",
    "GreaterThanEqual": "ge",
}
FLOAT_COMPARISONS = {
    f"F{order}{name}": order[0].lower() + relation
    for order in ("Ord", "Unord")
    for name, relation in RELATIONS.items()
}
UPDATES = {
    "AtomicExchange": op.G_ATOMICRMW_XCHG,
    "AtomicIAdd": op.G_ATOMICRMW_ADD,
    "AtomicISub": op.G_ATOMICRMW_SUB,
    "AtomicSMin": op.G_ATOMICRMW_MIN,
    "AtomicSMax": op.G_ATOMICRMW_MAX,
    "AtomicUMin": op.G_ATOMICRMW_UMIN,
    "AtomicUMax": op.G_ATOMICRMW_UMAX,
    "AtomicAnd": op.G_ATOMICRMW_AND,
    "AtomicOr": op.G_ATOMICRMW_OR,
    "AtomicXor": op.G_ATOMICRMW_XOR,
    "AtomicFAddEXT": op.G_ATOMICRMW_FADD,
    "AtomicFMinEXT": op.G_ATOMICRMW_FMIN,
    "AtomicFMaxEXT": op.G_ATOMICRMW_FMAX,
}
COUNTS = {"AtomicIIncrement": op.G_ATOMICRMW_ADD, "AtomicIDecrement": op.G_ATOMICRMW_SUB}
SPACES = ("Global", "Local", "Private")

family = Family()


def _of(signature: str, *names: str) -> Callable[[Translation], Translation]:
    return family.of(signature, *(PREFIX + name for name in names))


def _name(call: Overload) -> str:
    return call.function.removeprefix(PREFIX)


def drop_decorations(call: Overload) -> None:
    """Leave out the result type, rounding mode and number that may follow the name."""
    if call.function.startswith(f"{PREFIX}ocl_"):
        _name_library_function(call)
    else:
        name = re.split(r"_R|_sat|_rt[ezpn]|[_.]\d", _name(call))[0]
        call.function = ALIASES.get(name, PREFIX + name)


def _name_library_function(call: Overload) -> None:
    name = _name(call).removeprefix("ocl_").partition("_R")[0]
    if name[:2] in ("s_", "u_"):
        call.sign, name = SIGNS[name[0].upper()], name[2:]
    name = "clamp" if name == "fclamp" else name.removesuffix("_common")
    if found := re.fullmatch(r"(v(load|store)a?(?:_half)?)(n?)(_r)?", name):
        name = found[1]
        if (found[4] or (found[2] == "load" and found[3])) and call.arguments:
            *call.arguments, last = call.arguments  # the rounding mode, or the number of lanes
            name += MODES[1 + call.immediate(last) % 4] if found[4] else ""
    call.function = name


def _as(b: Builder, call: Overload, function: str, first: int, last: int | None = None) -> Any:
    """Translate as the OpenCL C built-in that takes these of the arguments."""
    entry, kept = find(function), slice(first, last)
    if entry is None or entry.translation is None:
        raise Refusal(f"the built-in {call.function} is not supported with these arguments")
    call.function, call.kinds = function, call.kinds[kept]
    call.arguments, call.parameters = call.arguments[kept], call.parameters[kept]
    return call.translate(b, entry.signature, entry.translation)


# Values


@_of("t", *CONVERSIONS)
def conversion(b: Builder, call: Overload, x: Value) -> Value:
    return convert(b, call, x, *CONVERSIONS[_name(call)], _name(call).startswith("Sat"))


@_of("x", "ConvertPtrToU", "ConvertUToPtr", "Bitcast")
def reinterpret(b: Builder, call: Overload, x: Value) -> list[Value]:
    kinds = x.type.element.is_pointer, call.type.element.is_pointer
    opcodes = {(True, False): op.G_PTRTOINT, (False, True): op.G_INTTOPTR}
    return call.as_opcode(b, opcodes.get(kinds, op.G_BITCAST))


@_of("F", "QuantizeToF16")
def quantize(b: Builder, call: Overload, x: Value) -> Value:
    """What is too small for a normal half becomes a zero."""
    rounded = b.unpack_half(x.type, b.pack_half(x.type.with_bits(16), x))
    return b.select(b.fcmp("olt", b.fabs(rounded), 2.0**-14), b.fmul(rounded, 0.0), rounded)


@_of("FF", *FLOAT_COMPARISONS)
def compare_floats(b: Builder, call: Overload, x: Value, y: Value) -> Value:
    return truth(b, call, b.fcmp(FLOAT_COMPARISONS[_name(call)], x, y))


@_of("jxx", "Select")
def select(b: Builder, call: Overload, condition: Value, x: Value, y: Value) -> Value:
    return b.select(is_set(b, condition), x, y)


@_of("FF", "VectorTimesScalar")
def scale(b: Builder, call: Overload, x: Value, factor: Value) -> Value:
    return b.fmul(x, factor)


@_of("ti", "VectorExtractDynamic")
def lane(b: Builder, call: Overload, x: Value, index: Value) -> Value:
    return b.extract_vector_elt(x.type.element, x, index)


@_of("it", "SpecConstant")
def specialization_constant(b: Builder, call: Overload, number: Value, default: Value) -> Value:
    number = b.constant(s32, call.immediate(number))
    if not call.type.is_scalar or default.type.is_vector:
        raise call.mismatch("gives a scalar")
    default = b.constant(call.type, call.immediate(default))
    floats = [default] * (call.results[0].bank == FLOAT)
    return intrinsic(b, "SpecConstant", call.results, [number, default], floats, op.G_INTRINSIC)[0]


@_of("*", "SpecConstantComposite", "CompositeConstruct")
def composite(b: Builder, call: Overload, *members: Value) -> list[Value]:
    """A struct or an array is its members already."""
    if len(call.results) == 1 and call.type.is_vector and members:
        return [b.vector([lane for member in members for lane in b.lanes(member)])]
    return list(members)


# Memory


def _access(b: Builder, call: Overload, type: Type, *how: Value) -> Memory:
    mask, align = (*map(call.immediate, how), 0, 0)[:2]
    align = align & -align if mask & ALIGNED and align else b.access(type).align
    return Memory(type, align, bool(mask & VOLATILE), bool(mask & NONTEMPORAL))


@_of("p|ii", "Load")
def load(b: Builder, call: Overload, pointer: Value, *how: Value) -> Value:
    return b.load(call.type, pointer, _access(b, call, call.type, *how))


@_of("px|ii", "Store")
def store(b: Builder, call: Overload, pointer: Value, x: Value, *how: Value) -> None:
    b.store(x, pointer, _access(b, call, x.type, *how))


@_of("p|i", "PtrCastToGeneric", "GenericCastToPtr", *(f"GenericCastToPtr_To{s}" for s in SPACES))
def cast(b: Builder, call: Overload, pointer: Value, *storage: Value) -> Value:
    return pointer if pointer.type is call.type else b.addrspace_cast(call.type, pointer)


@_of("p|i", "GenericCastToPtrExplicit", *(f"GenericCastToPtrExplicit_To{s}" for s in SPACES))
def checked_cast(b: Builder, call: Overload, *arguments: Value) -> Any:
    """The result's type names the space, so any of the three functions will do."""
    return _as(b, call, "to_global", 0, 1)


def _named_bits(semantics: Value, names: dict[int, str]) -> tuple[str, ...]:
    """Semantics that are not constant might ask for anything."""
    bits = -1 if semantics.integer is None else semantics.integer
    return tuple(name for bit, name in names.items() if bits & bit)


def _ordering(semantics: Value) -> str:
    return (*_named_bits(semantics, ORDERING_BITS), "monotonic")[0]


def _scope(scope: Value) -> str:
    return scope_of(scope, "system", SCOPES)


def _atomic(call: Overload, type: Type) -> Memory:
    _, scope, semantics, *_ = call.arguments
    return atomics.atomic_access(call, type, _ordering(semantics), _scope(scope))


@_of("piit", *UPDATES)
@_of("pii", *COUNTS)
def atomic_update(b: Builder, call: Overload, pointer: Value, *rest: Value) -> Any:
    opcode: Opcode = (UPDATES | COUNTS)[_name(call)]
    memory = _atomic(call, call.type)
    return b.apply(opcode, pointer, *rest[2:] or [b.constant(call.type, 1)], memory)


@_of("pii", "AtomicLoad")
def atomic_load(b: Builder, call: Overload, pointer: Value, *how: Value) -> Value:
    return b.load(call.type, pointer, atomics.restrict(_atomic(call, call.type), atomics.FOR_LOADS))


@_of("piit", "AtomicStore")
@_of("pii", "AtomicFlagClear")
def atomic_store(b: Builder, call: Overload, pointer: Value, *rest: Value) -> None:
    (x,) = rest[2:] or [b.constant(s32, 0)]
    b.store(x, pointer, atomics.restrict(_atomic(call, x.type), atomics.FOR_STORES))


@_of("pii", "AtomicFlagTestAndSet")
def set_flag(b: Builder, call: Overload, pointer: Value, *how: Value) -> Value:
    return atomics.test_and_set(b, call, pointer, _atomic(call, s32))


@_of("piiiTT", "AtomicCompareExchange", "AtomicCompareExchangeWeak")
def compare_exchange(b: Builder, call: Overload, pointer: Value, *rest: Value) -> Value:
    *_, unequal, new, expected = rest
    memory = atomics.may_fail(_atomic(call, new.type), _ordering(unequal))
    return b.atomic_cmpxchg(pointer, expected, new, memory)


@_of("iii", "ControlBarrier")
def barrier(b: Builder, call: Overload, execution: Value, memory: Value, semantics: Value) -> None:
    group = "subgroup" if _scope(execution) == "subgroup" else "workgroup"
    b.barrier(group, _scope(memory), _named_bits(semantics, FENCE_BITS))


@_of("ii", "MemoryBarrier")
def fence(b: Builder, call: Overload, scope: Value, semantics: Value) -> None:
    if _ordering(semantics) != "monotonic":
        b.fence(_ordering(semantics), _scope(scope), _named_bits(semantics, FENCE_BITS))


# Groups


def _group(call: Overload) -> str:
    """Check the scope, and give the start of OpenCL C's names for it."""
    scope = SCOPES.get(call.immediate(call.arguments[0]))
    if scope == "subgroup":
        return "sub_group_"
    if scope != "workgroup" or "NonUniform" in call.function:
        raise Refusal(f"{call.function} does not take this scope")
    return "work_group_"


def _operation(call: Overload, names: tuple[str, ...]) -> str:
    number = call.immediate(call.arguments[1])
    if number >= len(names):
        raise Refusal(f"{call.function} does not take the group operation {number}")
    return names[number]


@_of("i*", *(f"GroupNonUniform{name}" for name in SUBGROUP_ALIASES))
def subgroup_function(b: Builder, call: Overload, *arguments: Value) -> Any:
    name = SUBGROUP_ALIASES[_name(call).removeprefix("GroupNonUniform")]
    return _as(b, call, _group(call) + name, 1)


@_of("i*", "GroupAll", "GroupAny", "GroupBroadcast")
def group_function(b: Builder, call: Overload, *arguments: Value) -> Any:
    return _as(b, call, _group(call) + _name(call).removeprefix("Group").lower(), 1)


@_of("iti|i", "GroupNonUniformRotateKHR")
def rotate(b: Builder, call: Overload, *arguments: Value) -> Any:
    return _as(b, call, f"{_group(call)}{'clustered_' * len(arguments[3:])}rotate", 1)


@_of("iij", "GroupNonUniformBallotBitCount")
def count_votes(b: Builder, call: Overload, *arguments: Value) -> Any:
    name = _operation(call, ("bit_count", "inclusive_scan", "exclusive_scan"))
    return _as(b, call, f"{_group(call)}ballot_{name}", 2)


@_of("iit|i", *(f"GroupNonUniform{name}" for name in COMBINERS))
@_of("iit", *(f"Group{name}{suffix}" for name in COMBINERS for suffix in ("", "KHR")))
def combine(b: Builder, call: Overload, *arguments: Value) -> Any:
    name = re.sub("Group|NonUniform|KHR", "", _name(call))
    scan, group = _operation(call, (*groups.SCANS, "clustered_reduce")), _group(call)
    if "NonUniform" in call.function and scan in groups.SCANS:
        group += "non_uniform_"
    call.sign = SIGNS.get(name[0])
    return _as(b, call, f"{group}{scan}_{COMBINERS[name]}", 2, 3 if scan in groups.SCANS else 4)


@_of("nppiix", "GroupAsyncCopy")
def asynchronous_copy(b: Builder, call: Overload, *arguments: Value) -> Value:
    _group(call)
    return runtime.start_copy(b, call, *arguments)


@_of("nnp", "GroupWaitEvents")
def wait(b: Builder, call: Overload, *arguments: Value) -> None:
    _group(call)
    intrinsic(b, "GroupWaitEvents", [], arguments, (), runtime.TOGETHER)


# Images


@_of("xx", "SampledImage")
def sampled_image(b: Builder, call: Overload, image: Value, sampler: Value) -> Value:
    joined = images.sampled_image(b, call, images.image_of(b, call, image), sampler)
    return as_result(b, call, joined)


@_of("xtn*", "ImageSampleExplicitLod")
@_of("xj|n*", "ImageRead")
@_of("xjt|n*", "ImageWrite")
def access_image(b: Builder, call: Overload, image: Value, *rest: Value) -> list[Value]:
    writes = _name(call) == "ImageWrite"
    if _name(call) == "ImageSampleExplicitLod":
        if image.type.is_handle and image.type.detail != "spirv.SampledImage":
            raise call.mismatch(f"needs a sampled image, not {image.type}")
    else:
        measured = images.image_of(b, call, image)
        images.check_access(call, measured, rest[1].type if writes else call.type, rest[0])
        if any(call.immediate(mask) & images.LOD for mask in rest[1 + writes : 2 + writes]):
            raise Refusal(f"the built-in {call.function} is not supported for a mipmap level")
        image = measured.value
    floats = [x for index, x in enumerate(rest, 1) if call.is_float(index)]
    return intrinsic(b, _name(call), call.results[: not writes], [image, *rest], floats)


@_of("x", "ImageQuerySize")
@_of("xn", "ImageQuerySizeLod")
def image_size(b: Builder, call: Overload, image: Value, *level: Value) -> Value:
    sizes = images.sizes(b, images.image_of(b, call, image), *level)
    return b.vector([b.resize(scalar(call.type.element.bits), x) for x in sizes])


@_of("x", *(name for name, _ in images.QUERIES.values()))
def image_property(b: Builder, call: Overload, image: Value) -> Value:
    return images.ask(b, call, _name(call), image)
