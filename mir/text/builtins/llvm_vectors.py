"""LLVM's intrinsics for masked memory, and those that rearrange the lanes of vectors."""

from collections.abc import Sequence

from mir.errors import Refusal
from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.opcode import OPCODES
from mir.ir.shapes import Memory
from mir.ir.types import Type, s32, scalar
from mir.ir.values import Constant, Value, to_signed
from mir.text.builtins.call import Call, Translations
from mir.text.builtins.llvm import base_name

MASKED_LOADS = ("masked.load", "masked.gather", "masked.expandload")
MASKED_STORES = ("masked.store", "masked.scatter", "masked.compressstore")
HISTOGRAM_UPDATES = ("add", "uadd.sat", "umax", "umin")
FACTORS = range(2, 9)  # of an interleaving

translations = Translations()


def _last_word(call: Call) -> str:
    return base_name(call.name).rpartition(".")[2]


@translations.of(*MASKED_LOADS, *MASKED_STORES)
def masked_access(
    b: Builder, call: Call, first: Value, second: Value, third: Value, fourth: Value | None = None
) -> list[Value]:
    """The alignment is an attribute of the pointer, or before LLVM 22 the argument after it."""
    operands, is_store = list(call.arguments), f"masked.{_last_word(call)}" in MASKED_STORES
    opcode, address = OPCODES[f"G_MASKED_{_last_word(call).upper()}"], int(is_store)
    element = (first.type if is_store else call.type).element
    align = call.parameters[address].align or 1
    if fourth is not None:
        align = call.immediate(operands.pop(address + 1)) or b.layout.align_of(element)
    if align.bit_count() != 1:
        raise Refusal(f"the alignment of @{call.name} must be a power of two, not {align}")
    results = [] if is_store else [call.type]
    return b.build(opcode, results, operands, (Memory(element, align),))


@translations.of(*(f"experimental.vector.histogram.{update}" for update in HISTOGRAM_UPDATES))
def histogram(b: Builder, call: Call, pointers: Value, amount: Value, mask: Value) -> None:
    update = base_name(call.name).partition("histogram.")[2].replace(".", "")
    memory = Memory(amount.type, b.layout.align_of(amount.type))
    b.build(op.G_MASKED_HISTOGRAM, [], call.arguments, (update, memory))


def _lanes(b: Builder, call: Call, *vectors: Value) -> list[Value]:
    if not all(x.type.bits and x.type.element is vectors[0].type.element for x in vectors):
        raise Refusal(f"type mismatch: @{call.name} needs vectors with one type of lane")
    return [lane for x in vectors for lane in b.lanes(x)]


def _span(call: Call, start: int, count: int, lanes: Sequence[Value]) -> slice:
    if not 0 <= start <= len(lanes) - count:
        raise Refusal(f"@{call.name} reaches past the {len(lanes)} lanes that there are")
    return slice(start, start + count)


@translations.of("vector.reverse")
def reverse(b: Builder, call: Call, x: Value) -> Value:
    return b.vector(_lanes(b, call, x)[::-1])


@translations.of("vector.extract")
def extract(b: Builder, call: Call, x: Value, start: Value) -> Value:
    lanes = _lanes(b, call, x)
    return b.vector(lanes[_span(call, call.immediate(start), call.type.lanes, lanes)])


@translations.of("vector.insert")
def insert(b: Builder, call: Call, x: Value, piece: Value, start: Value) -> Value:
    both = _lanes(b, call, x, piece)
    lanes = both[: x.type.lanes]
    lanes[_span(call, call.immediate(start), piece.type.lanes, lanes)] = both[x.type.lanes :]
    return b.vector(lanes)


@translations.of("vector.splice", "vector.splice.left", "vector.splice.right")
def splice(b: Builder, call: Call, x: Value, y: Value, offset: Value) -> Value:
    """A negative offset, or one to the right, counts back from the end of the first vector."""
    lanes, start = _lanes(b, call, x, y), to_signed(call.immediate(offset), offset.type.bits)
    if _last_word(call) == "right" or start < 0:
        start = x.type.lanes - abs(start)
    return b.vector(lanes[_span(call, start, x.type.lanes, lanes)])


@translations.of(*(f"vector.interleave{factor}" for factor in FACTORS))
def interleave(b: Builder, call: Call, first: Value, *others: Value) -> Value:
    lanes, count = _lanes(b, call, first, *others), first.type.lanes
    return b.vector([lane for index in range(count) for lane in lanes[index::count]])


@translations.of(*(f"vector.deinterleave{factor}" for factor in FACTORS))
def deinterleave(b: Builder, call: Call, x: Value) -> list[Value]:
    lanes, factor = _lanes(b, call, x), int(_last_word(call)[-1])
    if len(lanes) % factor:
        raise Refusal(f"@{call.name} needs a multiple of {factor} lanes")
    return [b.vector(lanes[start::factor]) for start in range(factor)]


def _integers(call: Call, type: Type) -> Type:
    if not type.element.is_scalar:
        raise Refusal(f"type mismatch: @{call.name} needs integers, not {type}")
    return type


def _counting(type: Type) -> Value:
    numbers = tuple(lane % (1 << type.element.bits) for lane in range(type.lanes))
    return Constant(type, numbers if type.is_vector else 0)


@translations.of("stepvector", "experimental.stepvector")
def lane_numbers(b: Builder, call: Call) -> Value:
    return _counting(_integers(call, call.type))


@translations.of("get.active.lane.mask")
def lanes_below_limit(b: Builder, call: Call, base: Value, limit: Value) -> Value:
    """`base + lane < limit`, where the sum does not wrap."""
    wide = scalar(max(_integers(call, base.type).bits, s32.bits))
    left = b.vector([b.resize(wide, b.usubsat(limit, base))] * call.type.lanes)
    return b.icmp("ult", _counting(left.type), left)


@translations.of("experimental.cttz.elts")
def first_nonzero_lane(b: Builder, call: Call, x: Value, zero_is_poison: Value) -> Value:
    count: Value = b.constant(_integers(call, call.type), x.type.lanes)
    for index, lane in reversed(list(enumerate(_lanes(b, call, x)))):
        count = b.select(b.icmp("ne", lane, 0), index, count)
    return count


@translations.of("experimental.vector.extract.last.active")
def last_enabled_lane(b: Builder, call: Call, x: Value, mask: Value, otherwise: Value) -> Value:
    for lane, is_enabled in zip(_lanes(b, call, x), _lanes(b, call, mask), strict=False):
        otherwise = b.select(is_enabled, lane, otherwise)
    return otherwise


@translations.of("experimental.vector.compress")
def compress(b: Builder, call: Call, x: Value, mask: Value, rest: Value) -> Value:
    count: Value = b.constant(s32, 0)
    for lane, is_enabled in zip(_lanes(b, call, x), _lanes(b, call, mask), strict=False):
        rest = b.select(is_enabled, b.insert_vector_elt(rest, lane, count), rest)
        count = b.add(count, b.zext(s32, is_enabled))
    return rest


@translations.of("vector.partial.reduce.add", "experimental.vector.partial.reduce.add")
def add_slices(b: Builder, call: Call, total: Value, x: Value) -> Value:
    lanes, count = _lanes(b, call, x), total.type.lanes
    for start in range(0, len(lanes), count):
        total = b.add(total, b.vector(lanes[_span(call, start, count, lanes)]))
    return total
