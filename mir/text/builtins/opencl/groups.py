"""Work-group and sub-group functions, with those of the `cl_khr_subgroup` extensions.

A ballot is four words with a bit for each work-item, so all but taking one is plain arithmetic.
"""

import re

from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.types import s1, s32
from mir.ir.values import Constant, Value
from mir.text.builtins.opencl.family import Family, Overload
from mir.text.builtins.opencl.relational import is_set, truth
from mir.text.builtins.opencl.work_items import barrier

GROUPS = {"work_group_": "workgroup", "sub_group_": "subgroup", "sub_group_non_uniform_": "active"}
SCANS = {"reduce": "reduce", "scan_inclusive": "inclusive", "scan_exclusive": "exclusive"}
COMBINERS = {  # for signed, unsigned and float values
    "add": ("add", "add", "fadd"),
    "mul": ("mul", "mul", "fmul"),
    "min": ("smin", "umin", "fminnum"),
    "max": ("smax", "umax", "fmaxnum"),
    **{prefix + name: (name, name) for prefix in ("", "logical_") for name in ("and", "or", "xor")},
}
MASKS = ("eq", "ge", "gt", "le", "lt")
FIRST_BITS = Constant(op.BALLOT, (0, 32, 64, 96))  # the work-item that starts each word

family = Family()
family.of("i|i", "work_group_barrier", "sub_group_barrier")(barrier)
family.opcodes("t", {"sub_group_broadcast_first": op.G_SUBGROUP_FIRST})
family.opcodes("ti", {"sub_group_shuffle": op.G_SUBGROUP_SHUFFLE})
family.opcodes(
    "",
    {
        "get_sub_group_id": op.G_SUBGROUP_ID,
        "get_sub_group_local_id": op.G_SUBGROUP_LOCAL_ID,
        "get_sub_group_size": op.G_SUBGROUP_SIZE,
    },
)


def _in_each_group(*names: str) -> list[str]:
    return [group + name for group in GROUPS for name in names]


def _among(call: Overload) -> str:
    if "non_uniform" in call.function or "clustered" in call.function:
        return "active"
    return "workgroup" if call.function.startswith("work") else "subgroup"


@family.of("t", *_in_each_group(*(f"{scan}_{name}" for scan in SCANS for name in COMBINERS)))
@family.of("ti", *(f"sub_group_clustered_reduce_{name}" for name in COMBINERS))
def combine(b: Builder, call: Overload, x: Value, cluster: Value | None = None) -> Value:
    _, scan, name = re.split(f"({'|'.join(SCANS)})_", call.function)
    combiner, size = call.pick(*COMBINERS[name]), 0 if cluster is None else call.immediate(cluster)
    how = _among(call), combiner, SCANS[scan], size
    if name.startswith("logical"):
        return truth(b, call, b.group_reduce(is_set(b, x), *how))
    return (b.group_freduce if combiner in op.FLOAT_COMBINERS else b.group_reduce)(x, *how)


@family.of("j", *_in_each_group("all", "any"))
def vote(b: Builder, call: Overload, x: Value) -> Value:
    combiner = "and" if call.function.endswith("all") else "or"
    return truth(b, call, b.group_reduce(is_set(b, x), _among(call), combiner, "reduce", 0))


@family.of("t", "sub_group_non_uniform_all_equal")
def all_equal(b: Builder, call: Overload, x: Value) -> Value:
    first = b.subgroup_first(x)
    same = b.fcmp("oeq", x, first) if call.is_float() else b.icmp("eq", x, first)
    same = b.vecreduce_and(s1, same) if x.type.is_vector else same
    return truth(b, call, b.group_reduce(same, "active", "and", "reduce", 0))


@family.of("", "sub_group_elect")
def elect(b: Builder, call: Overload) -> Value:
    return truth(b, call, b.subgroup_elect(s1))


@family.of("tj|ii", *_in_each_group("broadcast"))
def broadcast(b: Builder, call: Overload, x: Value, *source: Value) -> Value:
    if len({each.type for each in source}) > 1 or source[0].type.element is s1:
        raise call.mismatch("needs ids of one type")
    return b.group_broadcast(x, b.vector(source), _among(call))


def _place(b: Builder) -> Value:
    return b.subgroup_local_id(s32)


@family.of("ti", *(f"sub_group_shuffle_{name}" for name in ("xor", "up", "down")))
def shuffle_relative(b: Builder, call: Overload, x: Value, distance: Value) -> Value:
    move = {"xor": b.xor, "up": b.sub, "down": b.add}[call.function.rpartition("_")[2]]
    return b.subgroup_shuffle(x, move(_place(b), b.resize(s32, distance)))


@family.of("ti", "sub_group_rotate")
@family.of("tii", "sub_group_clustered_rotate")
def rotate(
    b: Builder, call: Overload, x: Value, distance: Value, size: Value | None = None
) -> Value:
    """The size is a power of two, so only the low bits of the place change."""
    place, low = _place(b), b.sub(size or b.subgroup_max_size(s32), 1)
    moved = b.and_(b.add(place, b.resize(s32, distance)), low)
    return b.subgroup_shuffle(x, b.or_(moved, b.and_(place, b.not_(low))))


@family.of("j", "sub_group_ballot")
def ballot(b: Builder, call: Overload, x: Value) -> Value:
    return b.subgroup_ballot(op.BALLOT, is_set(b, x))


def _bits_below(b: Builder, end: Value) -> Value:
    count = b.smax(b.sub(b.vector([end] * 4), FIRST_BITS), 0)
    return b.select(b.icmp("ult", count, 32), b.not_(b.shl(b.all_ones(op.BALLOT), count)), -1)


def _mask(b: Builder, relation: str) -> Value:
    """The work-items whose place has this relation to ours."""
    place = _place(b)
    before, through = _bits_below(b, place), _bits_below(b, b.add(place, 1))
    if relation in ("lt", "le"):
        return before if relation == "lt" else through
    end = through if relation == "eq" else _bits_below(b, b.subgroup_max_size(s32))
    return b.xor(end, through if relation == "gt" else before)


def _votes(b: Builder, call: Overload, bits: Value, mask: Value | None = None) -> Value:
    if bits.type is not op.BALLOT:
        raise call.mismatch(f"needs {op.BALLOT}, not {bits.type}")
    return b.and_(bits, mask or _bits_below(b, b.subgroup_size(s32)))


@family.of("", *(f"get_sub_group_{relation}_mask" for relation in MASKS))
def relative_mask(b: Builder, call: Overload) -> Value:
    return _mask(b, call.function.split("_")[-2])


@family.of("j", "sub_group_inverse_ballot")
@family.of("ji", "sub_group_ballot_bit_extract")
def one_vote(b: Builder, call: Overload, bits: Value, index: Value | None = None) -> Value:
    index = b.resize(s32, index or _place(b))
    bits = _votes(b, call, bits, b.all_ones(op.BALLOT))
    word = b.extract_vector_elt(s32, bits, b.and_(b.lshr(index, 5), 3))
    return truth(b, call, b.trunc(s1, b.lshr(word, b.and_(index, 31))))


@family.of(
    "j", *(f"sub_group_ballot_{n}" for n in ("bit_count", "inclusive_scan", "exclusive_scan"))
)
def count_votes(b: Builder, call: Overload, bits: Value) -> Value:
    relation = "le" if "inclusive" in call.function else "lt"
    mask = _mask(b, relation) if call.function.endswith("scan") else None
    return b.vecreduce_add(s32, b.ctpop(op.BALLOT, _votes(b, call, bits, mask)))


@family.of("j", "sub_group_ballot_find_lsb", "sub_group_ballot_find_msb")
def find_vote(b: Builder, call: Overload, bits: Value) -> Value:
    """An empty word gives -1, which loses both as an unsigned minimum and a signed maximum."""
    words, lowest = _votes(b, call, bits), call.function.endswith("lsb")
    bit = b.cttz(op.BALLOT, words) if lowest else b.sub(31, b.ctlz(op.BALLOT, words))
    places = b.select(b.icmp("ne", words, 0), b.add(bit, FIRST_BITS), -1)
    return (b.vecreduce_umin if lowest else b.vecreduce_smax)(s32, places)
