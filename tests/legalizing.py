"""For the legalizer's tests: made-up targets, instructions of every type, and a check of values."""

import itertools
import math
import random

import mir
from mir.analysis.verify import verify
from mir.errors import Refusal
from mir.ir import opcodes as op
from mir.ir.bits import from_lanes, lanes_of, partly, refines, split
from mir.ir.shapes import Shape
from mir.ir.types import s1, s16, s32, s64, scalar, vector
from mir.ir.values import POISON, Constant, float_to_bits
from mir.passes.legalize import Legality, TypeSupport
from targets.spirv.legality import legality

BASIC_INTEGER = (op.G_ADD, op.G_SUB, op.G_MUL, op.G_SHL, op.G_LSHR, op.G_ASHR, op.G_ICMP)
LOGIC = (op.G_AND, op.G_OR, op.G_XOR, op.G_SELECT, op.G_FREEZE)


def _word_machine(widths):
    """Scalars only, with the fewest operations that the shared rules need, on 32 bits."""
    rules = Legality(TypeSupport(widths))
    rules.opcodes(op.CALL, op.G_FRAME_INDEX, op.G_UNREACHABLE, op.G_ADDRSPACE_CAST).legal()
    rules.opcodes(op.G_PTR_ADD, op.G_PTRTOINT, op.G_INTTOPTR).legal_for([s32, s64], "I")
    rules.opcodes(op.G_SWITCH).legal_for([s32]).widen_scalar_to([s32]).narrow_scalar_to(s32)
    rules.opcodes(*BASIC_INTEGER).legal_if(
        lambda shape: all(type is s32 for type in shape.operands)
    ).widen_scalar_to([s32]).narrow_scalar_to(s32)
    rules.opcodes(op.G_SHL, op.G_LSHR, op.G_ASHR).legal_if(
        lambda shape: shape.operands == (s32, s32)
    ).widen_scalar_to([s32]).narrow_scalar_to(s32).widen_scalar_to([s32], "J").narrow_scalar_to(
        s32, "J"
    )
    rules.opcodes(*LOGIC).legal_if(
        lambda shape: shape.type in (s1, s32) or shape.type.is_pointer
    ).widen_scalar_to([s32]).narrow_scalar_to(s32)
    rules.opcodes(op.G_FADD, op.G_FMUL, op.G_FDIV, op.G_FSQRT).legal_for(
        [s32, s64]
    ).widen_scalar_to([s32, s64])
    rules.opcodes(op.G_FCMP).legal_if(
        lambda shape: shape.operands[0] is not s16 and shape.predicate in ("oeq", "olt")
    ).widen_scalar_to([s32, s64])
    rules.opcodes(op.G_LOAD, op.G_STORE).legal_if(
        lambda shape: (
            shape.types[0] is s32
            and shape.memory.type.bits in ((32,) if shape.memory.ordering else (8, 16, 32))
            and shape.memory.type.is_scalar
            and shape.memory.align >= shape.memory.type.bytes
        )
    ).widen_scalar_to([s32])
    rules.opcodes(op.G_ATOMIC_CMPXCHG).legal_for([s32, s64])
    rules.opcodes(op.G_GLOBAL_VALUE, op.G_LOCAL_ID, op.G_LOCAL_SIZE).legal()
    return rules


def _with_register_pairs():
    """It has s16 and s64 too, but can only move them. It has no switch."""
    rules = _word_machine((1, 16, 32, 64))
    rules.opcodes(op.G_SWITCH).lower()
    rules.opcodes(op.G_MERGE_VALUES).legal_if(lambda shape: shape.types == (s64, s32, s32))
    rules.opcodes(op.G_UNMERGE_VALUES).legal_if(lambda shape: shape.types == (s32, s32, s64))
    rules.opcodes(op.G_ANYEXT).legal_if(lambda shape: shape.types == (s32, s16)).narrow_scalar_to(
        s32
    )
    rules.opcodes(op.G_ZEXT, op.G_SEXT).narrow_scalar_to(s32)
    rules.opcodes(op.G_TRUNC).legal_if(lambda shape: shape.types == (s16, s32)).narrow_scalar_to(
        s32, "J"
    )
    return rules


TARGETS = {"spirv": legality(64), "words": _word_machine((1, 32)), "pairs": _with_register_pairs()}
WIDTHS = (1, 2, 4, 7, 8, 16, 24, 32, 33, 48, 64, 65, 96, 128, 200)
LANES = (1, 1, 1, 1, 1, 2, 3, 5, 17)


def _attribute(kind, types, rng):
    if kind == "shufflemask":
        return tuple(rng.randrange(-1, 2 * types[1].lanes) for _ in range(types[0].lanes))
    if kind == "integer":
        return rng.randrange(rng.choice([types[0].element.bits, max(t.bits for t in types), 1024]))
    return rng.choice(op.INTEGER_PREDICATES if kind == "intpred" else op.FLOAT_PREDICATES)


def _repacking_types(opcode, rng, widths):
    lane, count, lanes = scalar(rng.choice(widths)), rng.choice((2, 3, 4, 8)), rng.choice(LANES)
    piece = vector(lanes, lane)
    bits = piece.bits * (1 if opcode is op.G_BITCAST else count)
    cuts = [n for n in range(1, 33) if bits % n == 0 and bits // n <= 1024]
    cut = rng.choice([lanes * count, *cuts] if rng.random() < 0.5 else [1, lanes * count])
    whole = vector(cut, scalar(max(bits // cut, 1)))
    if opcode is op.G_BUILD_VECTOR_TRUNC:
        return [vector(count, scalar(rng.choice(widths))), *[lane] * count]
    if opcode is op.G_UNMERGE_VALUES:
        return [*[piece] * count, whole]
    return [whole, *[piece] * (1 if opcode is op.G_BITCAST else count)]


def random_shape(opcode, rng, widths=WIDTHS, float_widths=(16, 32, 64)):
    """A well-typed instruction on scalars and vectors."""
    while True:
        letters = opcode.result_letters + opcode.operand_letters
        results = len(opcode.result_letters)
        if opcode is op.G_BITCAST or "..." in opcode.form:
            types = _repacking_types(opcode, rng, widths)
            results = len(types) - 1 if opcode is op.G_UNMERGE_VALUES else 1
        else:
            lanes, shared, chosen = rng.choice(LANES), rng.choice(widths), {}
            for letter in letters:
                bits = rng.choice([shared, rng.choice(widths)])
                bits = (
                    rng.choice(float_widths) if letter in "FGfg" else 1 if letter in "Bb" else bits
                )
                count = 1 if letter.islower() else rng.choice([lanes, lanes, rng.choice(LANES)])
                chosen.setdefault(letter, vector(count, scalar(bits)))
            types = [chosen[letter] for letter in letters]
        attributes = tuple(_attribute(kind, types, rng) for kind in opcode.attributes)
        shape = Shape(opcode, tuple(types[:results]), tuple(types[results:]), attributes)
        try:
            opcode.verify(shape)
        except Refusal:
            continue
        return shape


def random_lane(bits, is_float, rng):
    """Mostly values at the edges: small, near a power of two, or halfway between two floats."""
    if is_float and rng.random() < 0.6:
        sizes = (0.0, 0.5, 1.0, 1.5, 2.5, math.inf, math.nan, 2.0 ** rng.randrange(130))
        size = rng.choice([*sizes, rng.uniform(0, 300), rng.uniform(0, 3), rng.uniform(0, 1e-4)])
        return float_to_bits(rng.choice((size, -size)), bits)
    power = 1 << rng.randrange(bits)
    tie = power | power >> rng.choice((11, 24, 53))
    choices = (0, -1, 1 << bits - 1, power, -power, tie, rng.randrange(bits), rng.randrange(4))
    near = rng.choice(choices) + rng.choice((0, 0, 0, 1, -1))
    number = rng.choice([near, near, rng.getrandbits(bits), rng.randrange(power)])
    return number % (1 << bits)


def random_operands(shape, rng):
    letters = shape.opcode.letters(len(shape.results), len(shape.operands))[len(shape.results) :]
    return [
        from_lanes(random_lane(type.element.bits, letter in "FGfg", rng) for _ in range(type.lanes))
        for letter, type in zip(letters, shape.operands, strict=True)
    ]


def legalized(module, target):
    copy = module.copy()
    target.run(copy)
    verify(copy)
    code = copy.code
    assert all(target.is_legal(code.shapes[code.shape[inst]]) for inst in code.first_uses())
    return copy


def _as_parts(support, type, value):
    """The spare bits of the top part are undefined, as they are in a register."""
    if type.is_vector and not support.has(type.element):
        return [part for lane in value for part in _as_parts(support, type.element, lane)]
    parts = support.split_constant(Constant(type, value))
    spare = sum(part.type.bits for part in parts) - type.bits
    top = (1 << spare) - 1 << parts[-1].type.bits - spare
    return [*(part.data for part in parts[:-1]), partly(parts[-1].data, top)]


def _from_parts(support, type, parts):
    if support.has(type.element):
        held = itertools.islice(parts, len(support.parts(type)))
        return from_lanes(lane for part in held for lane in lanes_of(part))
    if type.is_vector:
        return tuple(_from_parts(support, type.element, parts) for _ in range(type.lanes))
    bits, mask = support.parts(type)[0].bits, (1 << type.bits) - 1
    pairs = [split(next(parts), bits) for _ in support.parts(type)]
    data, unknown = (
        sum(each << at * bits for at, each in enumerate(column)) & mask
        for column in zip(*pairs, strict=True)
    )
    return POISON if data & unknown else partly(data, unknown)


def call_in_parts(interpreter, support, function, arguments):
    """Call what became of a function, and put its results together again."""
    pairs = zip(function.parameters, arguments, strict=True)
    parts = [part for each, x in pairs for part in _as_parts(support, each.type.plain, x)]
    results = iter(interpreter.call(function.name, parts))
    return [_from_parts(support, type.plain, results) for type in function.results]


def check_values(module, target, argument_lists, what):
    """The function @f gives the same after legalizing, wherever its behaviour was defined."""
    before = mir.Interpreter(module, open_choices=True)
    after = mir.Interpreter(legalized(module, target), checks_alignment=True)
    for arguments in argument_lists:
        try:
            wanted = before.call("f", arguments)
        except mir.Stopped:
            continue
        found = call_in_parts(after, target.support, module.functions["f"], arguments)
        assert refines(wanted, found), f"{what} of {arguments}: {found}, not {wanted}"


def one_instruction(shape, constant=None):
    """A module whose function @f is this instruction. `constant` fixes the last operand."""
    b = mir.Builder()
    operands = b.function("f", shape.operands, shape.results)
    if constant is not None:
        operands[-1] = Constant(shape.operands[-1], constant)
    b.build(op.RET, [], b.insert(shape, operands))
    return b.finish()


def check_shape(shape, target, rounds):
    rng = random.Random(repr(shape))
    for constant in (None, random_operands(shape, rng)[-1]):
        arguments = [random_operands(shape, rng) for _ in range(rounds)]
        what = f"{shape} {shape.attributes} with the constant {constant}"
        check_values(one_instruction(shape, constant), target, arguments, what)
