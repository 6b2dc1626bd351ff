"""Statements for the pure opcodes. Most follow from their definitions, so new ones join unasked."""

import functools

from fuzz import samples
from fuzz.program import statement
from mir.errors import Refusal
from mir.ir import opcodes as op
from mir.ir.opcode import CONVERGENT, EFFECTS, LANEWISE, OPCODES, READS, Spread
from mir.ir.shapes import Shape
from mir.ir.types import s1, s32, scalar, vector
from mir.ir.values import POISON, UNDEF, float_to_bits, splat

SHIFTS = (op.G_SHL, op.G_LSHR, op.G_ASHR, op.G_USHLSAT, op.G_SSHLSAT)
COMMON = (*SHIFTS[:3], op.G_ADD, op.G_SUB, op.G_MUL, op.G_AND, op.G_OR, op.G_XOR, op.G_ICMP)
COMMON += (op.G_SELECT, op.G_TRUNC, op.G_ZEXT, op.G_SEXT, op.G_UDIV, op.G_SDIV, op.G_UREM)
COMMON += (op.G_SREM, op.G_UMIN, op.G_SMAX)
COMMON_FLOATS = (op.G_FADD, op.G_FSUB, op.G_FMUL, op.G_FDIV, op.G_FNEG, op.G_FABS, op.G_FCMP)
COMMON_FLOATS += (op.G_SELECT, op.G_FPEXT, op.G_FPTRUNC, op.G_SITOFP, op.G_FPTOSI, op.G_FMA)
ATTRIBUTES = {
    "intpred": lambda chance, type: chance.choice(op.INTEGER_PREDICATES),
    "floatpred": lambda chance, type: chance.choice(op.FLOAT_PREDICATES),
    "integer": lambda chance, type: chance.randrange(
        type.element.bits if type.element.bits > 1 else 1024
    ),
}
TRIES = 5000


def follows_from_form(opcode):
    letters = opcode.result_letters + opcode.operand_letters
    is_pure = opcode.meaning and not opcode.traits & (READS | EFFECTS | CONVERGENT)
    takes_numbers = all(letter.upper() in "IJKBNFGT" for letter in letters)
    is_known = all(kind in ATTRIBUTES for kind in opcode.attributes)
    moves_lanes = opcode.spread in (Spread.PICKS, Spread.REPACKS) and not opcode.traits & LANEWISE
    is_for_shaders = opcode is op.G_NON_UNIFORM
    return is_pure and takes_numbers and is_known and not moves_lanes and not is_for_shaders


def draw_shape(p, opcode):
    """Tries types until the opcode's own check passes."""
    chance, letters = p.chance, opcode.result_letters + opcode.operand_letters
    for _ in range(TRIES):
        first = p.type()
        types = {}
        for letter in dict.fromkeys(reversed(letters)):
            lanes = first.lanes if letter.isupper() else 1
            if letter in "Bb":
                element = s1
            elif letter.upper() in types:
                element = types[letter.upper()].element
            elif not types or chance.random() < 0.5:
                element = first.element
            else:
                element = samples.of_lanes(chance, lanes).element
            if letter in "FGfg" and element.bits not in samples.FLOAT_WIDTHS:
                element = scalar(chance.choice(samples.FLOAT_WIDTHS))
            types[letter] = vector(lanes, element)
        if opcode is op.G_SELECT and chance.random() < 0.3:
            types["B"] = s1
        listed, count = tuple(map(types.get, letters)), len(opcode.result_letters)
        attributes = tuple(ATTRIBUTES[kind](chance, listed[0]) for kind in opcode.attributes)
        shape = Shape(
            opcode, listed[:count], listed[count:], attributes, draw_flags(chance, opcode)
        )
        try:
            opcode.verify(shape)
        except Refusal:
            continue
        if opcode is not op.G_FNORMALIZE or shape.type.bits > 16:  # Intel's loses a half's sign
            return shape
    raise AssertionError(f"no types suit {opcode}")


def draw_flags(chance, opcode):
    """Only flags that give poison; the fast-math ones that change values have no one result."""
    flags = [*opcode.promises, *["nuw", "nsw"] * (opcode is op.G_TRUNC)]
    if opcode in (op.G_FADD, op.G_FSUB, op.G_FMUL, op.G_FDIV, op.G_FCMP):
        flags += ["nnan", "ninf", "nsz"]
    return frozenset(flag for flag in flags if chance.random() < 0.12)


def draw_operand(p, shape, index):
    """Mostly inside the opcode's domain, since poison hides mistakes."""
    opcode, type = shape.opcode, shape.operands[index]
    bits, is_float = shape.type.element.bits, opcode.operand_letters[index] in "FGfg"
    if opcode.approximate:
        return p.input(type, samples.modest if is_float else samples.below(5))
    if opcode in (op.G_VECREDUCE_FADD, op.G_VECREDUCE_FMUL):  # exact in any order
        return p.fresh(type, lambda chance, bits: float_to_bits(chance.choice((1, -1, 1, 2)), bits))
    if opcode.spread is Spread.DIVIDES and index:
        return p.fresh(type, samples.divisor)
    if opcode in SHIFTS and index:
        return p.fresh(type, samples.below(bits + (p.chance.random() < 0.05)))
    if opcode in (op.G_UBFX, op.G_SBFX) and index:
        return p.fresh(type, samples.below(bits // 2 + 1))
    if p.chance.random() < 0.01:
        return splat(type, p.chance.choice((UNDEF, POISON)))
    return p.value(type, samples.floating if is_float else samples.integer)


def compute(opcode, p):
    shape = draw_shape(p, opcode)
    operands = [draw_operand(p, shape, index) for index in range(len(shape.operands))]
    results = p.b.insert(shape, operands)
    for result, letter in zip(results, opcode.result_letters, strict=True):
        if opcode.approximate:
            p.observe(result, is_approximate=letter in "FGfg")
        else:
            p.define(result)


for each in filter(follows_from_form, OPCODES.values()):
    weight = 5 if each in COMMON else 0.3 if each.approximate else 1
    statement(weight, each.name)(functools.partial(compute, each))


@statement(25)
def chain(p):
    """A few operations on each other's results and on constants, as the combiner's rules need."""
    chance, usual = p.chance, (p.reuse, p.constants)
    p.define(p.input(p.type(), chance.choice((samples.integer, samples.below(256)))))
    p.reuse, p.constants = 0.7, 0.85
    family = chance.choice((COMMON, COMMON, COMMON, COMMON_FLOATS))
    opcodes = chance.sample(family, chance.randint(1, 4))
    for opcode in chance.choices(opcodes, k=chance.randint(2, 5)):
        compute(opcode, p)
    p.reuse, p.constants = usual


def some_vector(p):
    return p.type(p.chance.choice((2, 3, 4, p.chance.randint(2, 17))))


def same_size(p, bits):
    """A scalar or a vector of so many bits."""
    lanes = p.chance.choice([1, *[lanes for lanes in range(1, 18) if bits % lanes == 0]])
    return vector(lanes, scalar(bits // lanes))


def lane_index(p, type):
    return p.fresh(scalar(p.chance.choice((8, 32, 32, 64))), samples.below(type.lanes))


@statement(5)
def bitcast(p):
    x = p.value(p.type())
    p.define(p.b.bitcast(same_size(p, x.type.bits), x))


@statement(3)
def merge(p):
    piece, count = p.type(1), p.chance.randint(2, 4)
    p.define(p.b.merge_values(scalar(piece.bits * count), *[p.value(piece) for _ in range(count)]))


@statement(3)
def unmerge(p):
    type = p.type()
    whole = type.lanes if type.is_vector else type.bits
    count = p.chance.choice([count for count in range(1, 18) if whole % count == 0])
    piece = vector(whole // count, type.element) if type.is_vector else scalar(whole // count)
    if count > 1:
        p.define(*p.b.build(op.G_UNMERGE_VALUES, [piece] * count, [p.value(type)]))


@statement(4)
def field(p):
    whole = p.type()
    unit = whole.element.bits if whole.is_vector and p.chance.random() < 0.7 else 1
    size = p.chance.randint(1, whole.bits // unit)
    part = vector(size, whole.element) if unit > 1 else scalar(size)
    x, offset = p.value(whole), unit * p.chance.randint(0, whole.bits // unit - size)
    if p.chance.random() < 0.5:
        p.define(p.b.extract(part, x, offset))
    else:
        p.define(*p.b.build(op.G_INSERT, [whole], [x, p.value(part)], (offset,)))


@statement(4)
def build_vector(p):
    type = some_vector(p)
    if p.chance.random() < 0.25:
        wider = scalar(type.element.bits + p.chance.choice((1, 8, 16, 32)))
        p.define(p.b.build_vector_trunc(type, *[p.value(wider) for _ in range(type.lanes)]))
    else:
        p.define(p.b.build_vector(type, *[p.value(type.element) for _ in range(type.lanes)]))


@statement(2)
def concatenate(p):
    piece, count = p.type(p.chance.randint(2, 5)), p.chance.randint(2, 3)
    whole = vector(piece.lanes * count, piece.element)
    p.define(p.b.concat_vectors(whole, *[p.value(piece) for _ in range(count)]))


@statement(4)
def extract_lane(p):
    type = some_vector(p)
    p.define(p.b.extract_vector_elt(type.element, p.value(type), lane_index(p, type)))


@statement(4)
def insert_lane(p):
    type = some_vector(p)
    into = p.value(type) if p.chance.random() < 0.9 else p.b.poison(type)
    p.define(p.b.insert_vector_elt(into, p.value(type.element), lane_index(p, type)))


@statement(4)
def shuffle(p):
    source = p.type()
    result = vector(p.chance.randint(1, min(17, 2 * source.lanes + 1)), source.element)
    mask = tuple(p.chance.randrange(-1, 2 * source.lanes) for _ in range(result.lanes))
    p.define(p.b.shuffle_vector(result, p.value(source), p.value(source), mask))


@statement(2)
def ask_about_the_launch(p):
    type, opcode = p.chance.choice((s32, s32.with_bits(64))), p.chance.choice(LAUNCH_QUERIES)
    dimension = [p.fresh(s32, samples.below(4)) for _ in opcode.operand_letters]
    p.define(*p.b.build(opcode, [type], dimension))


LAUNCH_QUERIES = (
    *(op.G_GLOBAL_ID, op.G_LOCAL_ID, op.G_GROUP_ID, op.G_GLOBAL_OFFSET, *op.SIZE_QUERIES),
    *(op.G_WORK_DIM, op.G_GLOBAL_INDEX, op.G_LOCAL_INDEX),
)
