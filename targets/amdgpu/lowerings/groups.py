"""What the lanes of a wave, and the waves of a group, compute together."""

from collections.abc import Callable
from functools import reduce
from typing import Any

from mir.errors import Refusal
from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.opcode import OPCODES, Opcode
from mir.ir.types import Space, Type, s32
from mir.ir.values import Value
from targets.amdgpu.calls import intrinsic
from targets.amdgpu.facts import WAVE_SLOT_BYTES, Fact, fact
from targets.amdgpu.lowerings.memory import from_words, to_words
from targets.amdgpu.lowerings.work_items import lane_id


def move_words(b: Builder, name: str, x: Value, *others: Value) -> Value:
    """Lanes exchange one register at a time."""
    return from_words(
        b, x.type, [intrinsic(b, name, s32, word, *others) for word in to_words(b, x)]
    )


def read_first_lane(b: Builder, x: Value) -> Value:
    """The machine has this for words."""
    return move_words(b, "readfirstlane", x)


def permute_words(b: Builder, x: Value, lane: Value) -> Value:
    """The permute takes each source lane as a byte address."""
    address = b.shl(b.resize(s32, lane), 2)
    words = [intrinsic(b, "ds.bpermute", s32, address, word) for word in to_words(b, x)]
    return from_words(b, x.type, words)


def elect_first_lane(b: Builder) -> Value:
    """Only the first active lane has the first active lane's id."""
    return b.icmp("eq", lane_id(b), intrinsic(b, "readfirstlane", s32, lane_id(b)))


def ballot_in_first_word(b: Builder, x: Value) -> Value:
    """A wave has 32 lanes."""
    return b.vector([intrinsic(b, "ballot", s32, x), *[b.constant(s32, 0)] * 3])


def _wave_slot(b: Builder, type: Type, wave: Value) -> Value:
    if type.bytes > WAVE_SLOT_BYTES:
        raise Refusal(f"a work-group operation takes at most 64 bits, not a {type}")
    address = b.add(fact(b, Fact.WAVE_SLOTS), b.mul(wave, WAVE_SLOT_BYTES))
    return b.inttoptr(b.layout.pointer_to(Space.LOCAL), address)


def _meet(b: Builder) -> None:
    b.barrier("workgroup", "workgroup", ("local",))


def broadcast_by_lane_or_lds(b: Builder, x: Value, source: Value) -> Value:
    """Within a wave a lane can be read. Between waves the value goes through LDS."""
    if b.shape.attributes[0] != "workgroup":
        return move_words(b, "readlane", x, b.resize(s32, source))
    ids = enumerate(b.lanes(source))
    is_source = reduce(b.and_, [b.icmp("eq", b.local_id(n.type, axis), n) for axis, n in ids])
    slot = _wave_slot(b, x.type, b.constant(s32, 0))
    b.if_else(is_source, lambda: b.store(x, slot))
    _meet(b)
    shared = b.load(x.type, slot)
    _meet(b)
    return shared


def _identity(b: Builder, combiner: str, type: Type) -> Value:
    sign, infinity = 1 << type.bits - 1, float("inf")
    integers = {"mul": 1, "and": -1, "umin": -1, "smin": sign - 1, "smax": sign}
    floats = {"fadd": 0.0, "fmul": 1.0, "fminnum": infinity, "fmaxnum": -infinity}
    return b.constant(type, floats.get(combiner, integers.get(combiner, 0)))


class _Combiner:
    def __init__(self, b: Builder, name: str, type: Type) -> None:
        self.b, self.opcode, self.identity = (
            b,
            OPCODES[f"G_{name.upper()}"],
            _identity(b, name, type),
        )

    def include(self, counts: Value | None, total: Value, x: Value) -> Value:
        combined: Value = self.b.apply(self.opcode, total, x)
        return combined if counts is None else self.b.select(counts, combined, total)

    def over_lanes(self, x: Value, scan: str, cluster: int = 0) -> Value:
        """The scalar unit walks the active lanes, and each lane takes the values that are its."""
        b = self.b
        own = lane_id(b)

        def visit(left: Value, total: Value) -> tuple[Value, list[Value]]:
            lane, rest = b.cttz_zero_undef(s32, left), b.and_(left, b.sub(left, 1))
            counts = b.icmp("ult", b.xor(lane, own), cluster) if cluster else None
            if scan != "reduce":
                counts = b.icmp("ule" if scan == "inclusive" else "ult", lane, own)
            total = self.include(counts, total, move_words(b, "readlane", x, lane))
            return b.icmp("ne", rest, 0), [rest, total]

        active = intrinsic(b, "ballot", s32, b.constant(x.type.with_bits(1), 1))
        return b.loop([active, self.identity], visit)[1]

    def over_waves(self, x: Value, scan: str) -> Value:
        """Each wave leaves its total in LDS, and adds up those of all waves or of earlier ones."""
        b = self.b
        own, count = b.subgroup_id(s32), b.num_subgroups(s32)

        def visit(wave: Value, total: Value) -> tuple[Value, list[Value]]:
            counts = None if scan == "reduce" else b.icmp("ult", wave, own)
            total = self.include(counts, total, b.load(x.type, _wave_slot(b, x.type, wave)))
            return b.icmp("ult", b.add(wave, 1), count), [b.add(wave, 1), total]

        b.store(self.over_lanes(x, "reduce"), _wave_slot(b, x.type, own))
        _meet(b)
        total = b.loop([b.constant(s32, 0), self.identity], visit)[1]
        _meet(b)
        return total if scan == "reduce" else self.include(None, total, self.over_lanes(x, scan))


def combine_lane_by_lane(b: Builder, x: Value) -> Value:
    """Reading one lane at a time is right whichever lanes are active."""
    among, name, scan, cluster = b.shape.attributes
    combiner = _Combiner(b, name, x.type.element)
    if among == "workgroup":
        return b.vector([combiner.over_waves(each, scan) for each in b.lanes(x)])
    return b.vector([combiner.over_lanes(each, scan, cluster) for each in b.lanes(x)])


RULES: dict[tuple[Opcode, ...], Callable[..., Any]] = {
    (op.G_SUBGROUP_FIRST,): read_first_lane,
    (op.G_SUBGROUP_SHUFFLE,): permute_words,
    (op.G_SUBGROUP_ELECT,): elect_first_lane,
    (op.G_SUBGROUP_BALLOT,): ballot_in_first_word,
    (op.G_GROUP_BROADCAST,): broadcast_by_lane_or_lds,
    (op.G_GROUP_REDUCE, op.G_GROUP_FREDUCE): combine_lane_by_lane,
}
