"""Instructions that only rename, group or split registers."""

from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.types import s1
from mir.ir.values import UNDEF, Constant, Value
from mir.rewrite.matched import Matched
from mir.rewrite.patterns import Node, any_constant, named, variables
from targets.amdgpu.opcodes import MASK, SGPR, VGPR, amdgpu_opcode
from targets.amdgpu.select.builder import (
    CONDITION,
    EXEC,
    PEEPHOLES,
    Number,
    SelectionBuilder,
    machine,
    pattern,
    selector,
    word_count,
)

x, whole, first, second = variables("x whole first second")


def selected(*names: str) -> Node:
    """A pattern for selected instructions. `of` gives it operands."""
    return Node(tuple(filter(None, map(amdgpu_opcode, names))), ())


def of(node: Node, *operands: object) -> Node:
    return node._replace(operands=operands)


EXTRACT, SEQUENCE = selected("EXTRACT"), selected("REG_SEQUENCE")


def bits_of(constant: Constant) -> int | None:
    """Lane 0 is lowest. Undefined lanes are zeros, unless all are."""
    if constant.is_undefined:
        return None
    lanes, width = enumerate(constant.lanes), constant.type.element.bits
    return sum(lane << index * width for index, lane in lanes if isinstance(lane, int))


@selector.rule(op.G_TRUNC, op.G_ANYEXT, op.G_PTRTOINT, op.G_INTTOPTR)
def same_registers(b: SelectionBuilder, x: Value) -> Value:
    """A register's spare bits are undefined, and a pointer is its address."""
    return b.on(b.type.bank, x)


@selector.rule(op.G_FREEZE)
def settle_in_register(b: SelectionBuilder, x: Value) -> Value:
    """A register holds one value, whatever that is."""
    return b.constant(b.type, 0) if x.constant and x.constant.is_undefined else b.on(b.type.bank, x)


def test_lanes(b: SelectionBuilder, mask: Value) -> Value:
    """The condition code says whether any active lane has its bit set."""
    return b.s_and_b32(CONDITION, "null", mask, EXEC)


@selector.rule(op.COPY)
def copy_between_banks(b: SelectionBuilder, x: Value) -> Value:
    """A boolean has another form on each bank."""
    source, wanted = x.type.bank, b.type.bank
    if source == wanted:
        return b.MOVE(b.type, x)
    if x.type.plain is not s1 or (source, wanted) == (SGPR, MASK):
        return b.on(wanted, x)
    if wanted == VGPR:
        return b.v_cndmask_b32(b.type, 0, 1, x)
    mask = b.v_cmp_ne_u32(s1.on(MASK), 0, x) if source == VGPR else x
    return mask if wanted == MASK else b.boolean(test_lanes(b, mask))


@selector.rule(op.G_MERGE_VALUES, op.G_BUILD_VECTOR)
def join_words(b: SelectionBuilder, *words: Value) -> Value:
    """The first is lowest."""
    return b.join(b.type, words)


@selector.rule(op.G_UNMERGE_VALUES)
def split_into_words(b: SelectionBuilder, x: Value) -> list[Value]:
    """The first is lowest."""
    return [b.on(b.type.bank, word) for word in b.words(x)]


def _start(extract: Matched | Builder) -> int:
    start: int = extract.shape.attributes[0][1]
    return start


@pattern(of(EXTRACT, any_constant(x)), into=PEEPHOLES)
def extract_from_constant(b: Builder, x: Matched) -> Value:
    """The words of a constant are constants."""
    assert x.constant
    bits, type = bits_of(x.constant), b.shape.type
    return Constant(type, UNDEF) if bits is None else b.constant(type, bits >> 32 * _start(b))


@pattern(of(EXTRACT, named(whole, SEQUENCE)), into=PEEPHOLES)
def extract_what_was_joined(b: Builder, whole: Matched) -> Value | None:
    """The word is one of those that the tuple was made of."""
    words = whole.operands
    if word_count(b.shape.type) != 1 or len(words) != word_count(whole.type):
        return None
    word = words[_start(b)]
    if word.type is not b.shape.type and word.constant:
        return Constant(b.shape.type, word.constant.data)
    return machine(b).on(b.shape.type.bank, word)


@pattern(of(SEQUENCE, named(first, of(EXTRACT, x)), named(second, of(EXTRACT, x))), into=PEEPHOLES)
def join_what_was_split(b: Builder, x: Value, first: Matched, second: Matched) -> Value | None:
    """Two neighbours in a tuple are a pair already."""
    type, start = b.shape.type, _start(first)
    if type.bits != 64 or type.bank != x.type.bank or start % 2 or _start(second) != start + 1:
        return None
    return x if x.type is type else machine(b).EXTRACT(type, x, Number(start))
