"""The opcodes' meanings, against LLVM's code for this machine and against brute force.

The rules are checked with the interpreter, so it must not share a mistake with them.
"""

import ctypes
import itertools
import math
import random
import re
from fractions import Fraction

import llvmlite.binding as llvm
import numpy as np
import pytest
from fuzz import samples
from fuzz.arithmetic import ATTRIBUTES, follows_from_form

import mir
from mir.errors import Refusal, UndefinedBehaviour
from mir.ir import ieee
from mir.ir import opcodes as op
from mir.ir.bits import Partial, lanes_of, pack, partly, refines, unpack
from mir.ir.folding import fold
from mir.ir.meaning import evaluator
from mir.ir.opcode import LANEWISE, OPCODES
from mir.ir.shapes import Shape
from mir.ir.types import s1, s8, s16, s32, scalar, vector
from mir.ir.values import POISON, UNDEF, Constant, splat

WIDTHS = (1, 4, 8, 24, 32, 64, 256)
FLOATS = {"half": 16, "float": 32, "double": 64}
TRIALS = 40


def call(result, name, *types):
    operands = ", ".join(
        f"{type} %x{index}" if " " not in type or type[0] == "<" else type
        for index, type in enumerate(types)
    )
    return f"%r = call {result} @llvm.{name}({operands})"


def integer_cases(t):
    """Each is the result's type, the operands' types, and the instructions."""
    for name in [
        "add",
        "sub",
        "mul",
        "udiv",
        "sdiv",
        "urem",
        "srem",
        "and",
        "or",
        "xor",
        "shl",
        "lshr",
        "ashr",
    ]:
        yield t, [t, t], f"%r = {name} {t} %x0, %x1"
    for name in op.INTEGER_PREDICATES:
        yield "i1", [t, t], f"%r = icmp {name} {t} %x0, %x1"
    for name in [
        "umin",
        "umax",
        "smin",
        "smax",
        "uadd.sat",
        "sadd.sat",
        "usub.sat",
        "ssub.sat",
        "ushl.sat",
        "sshl.sat",
    ]:
        yield t, [t, t], call(t, f"{name}.{t}", t, t)
    for name in ["uadd", "sadd", "usub", "ssub", "umul", "smul"]:
        both = call(f"{{{t}, i1}}", f"{name}.with.overflow.{t}", t, t).replace("%r", "%both")
        for index, result in enumerate((t, "i1")):
            yield result, [t, t], f"{both}\n%r = extractvalue {{{t}, i1}} %both, {index}"
    for name in ("fshl", "fshr"):
        yield t, [t] * 3, call(t, f"{name}.{t}", t, t, t)
    for name in ("ucmp", "scmp"):
        yield "i8", [t, t], call("i8", f"{name}.i8.{t}", t, t)
    for name in ("ctlz", "cttz", "abs"):
        yield t, [t], call(t, f"{name}.{t}", t, "i1 false")
    for name in ("ctpop", "bitreverse", *["bswap"] * (int(t[1:]) % 16 == 0)):
        yield t, [t], call(t, f"{name}.{t}", t)
    for name in ("zext", "sext"):
        yield "i300", [t], f"%r = {name} {t} %x0 to i300"
    for name in ["add", "mul", "and", "or", "xor", "umin", "umax", "smin", "smax"]:
        yield t, [f"<3 x {t}>"], call(t, f"vector.reduce.{name}.v3{t}", f"<3 x {t}>")


def float_cases(t):
    suffix = f"f{FLOATS[t]}"
    for name in ["fadd", "fsub", "fmul", "fdiv", "frem"]:
        yield t, [t, t], f"%r = {name} {t} %x0, %x1"
    for name in op.FLOAT_PREDICATES:
        yield "i1", [t, t], f"%r = fcmp {name} {t} %x0, %x1"
    for name in ["fabs", "sqrt", "floor", "ceil", "rint", "trunc", "round"]:
        yield t, [t], call(t, f"{name}.{suffix}", t)
    for name in ["copysign", "minnum", "maxnum", "minimum", "maximum", "minimumnum", "maximumnum"]:
        yield t, [t, t], call(t, f"{name}.{suffix}", t, t)
    for mask in (3, 4, 24, 48, 64, 128, 768):
        yield "i1", [t], call("i1", f"is.fpclass.{suffix}", t, f"i32 {mask}")
    for i, sign in itertools.product(("i8", "i32", "i64"), "su"):
        yield i, [t], f"%r = fpto{sign}i {t} %x0 to {i}"
        yield t, [i], f"%r = {sign}itofp {i} %x0 to {t}"
        yield i, [t], call(i, f"fpto{sign}i.sat.{i}.{suffix}", t)
    yield t, [t], f"%r = fneg {t} %x0"
    yield t, [t, "i32"], call(t, f"ldexp.{suffix}.i32", t, "i32")
    if t != "half":  # LLVM rounds a half's fma twice
        narrower = "half" if t == "float" else "float"
        yield t, [t] * 3, call(t, f"fma.{suffix}", t, t, t)
        yield narrower, [t], f"%r = fptrunc {t} %x0 to {narrower}"
        yield t, [narrower], f"%r = fpext {narrower} %x0 to {t}"


def vector_cases():
    v = "<5 x i12>"
    yield "i60", [v], f"%r = bitcast {v} %x0 to i60"
    yield "<4 x i8>", ["i32"], "%r = bitcast i32 %x0 to <4 x i8>"
    yield v, [v, v, "<5 x i1>"], f"%r = select <5 x i1> %x2, {v} %x0, {v} %x1"
    yield "i12", [v, "i2"], f"%r = extractelement {v} %x0, i2 %x1"
    yield v, [v, "i12", "i2"], f"%r = insertelement {v} %x0, i12 %x1, i2 %x2"
    yield "<2 x i12>", [v, v], f"%r = shufflevector {v} %x0, {v} %x1, <2 x i32> <i32 7, i32 1>"


def low_level(name):
    lanes, element = re.fullmatch(r"(?:<(\d+) x )?(\w+)>?", name).groups()
    return vector(int(lanes or 1), scalar(FLOATS.get(element) or int(element[1:])))


def as_module(cases):
    """Each case as a function of values, and as one of pointers for ctypes to call."""
    lines = set()
    for index, (result, types, body) in enumerate(cases):
        values = ", ".join(f"{type} %x{at}" for at, type in enumerate(types))
        pointers = ", ".join(f"ptr %p{at}" for at in range(len(types)))
        loads = "\n".join(f"%x{at} = load {t}, ptr %p{at}, align 1" for at, t in enumerate(types))
        lines.add(f"define {result} @f{index}({values}) {{\n{body}\nret {result} %r\n}}")
        lines.add(
            f"define void @host{index}(ptr %out, {pointers}) {{\n{loads}\n{body}\n"
            f"store {result} %r, ptr %out, align 1\nret void\n}}"
        )
    parsed = llvm.parse_assembly("\n".join(sorted(lines)))  # which declares the intrinsics
    return str(parsed), parsed


def on_host(parsed):
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_default_triple().create_target_machine(
        llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten(), opt=1
    )
    engine = llvm.create_mcjit_compiler(parsed, machine)
    engine.finalize_object()
    return engine


FAMILIES = {
    **{f"i{bits}": list(integer_cases(f"i{bits}")) for bits in WIDTHS},
    **{name: list(float_cases(name)) for name in FLOATS},
    "vectors": list(vector_cases()),
}


@pytest.mark.parametrize("family", FAMILIES)
def test_the_interpreter_agrees_with_llvm(family):
    if family in ("half", "float") and not llvm.get_host_cpu_features().get("f16c", True):
        pytest.skip("this processor needs a library for halves")
    text, parsed = as_module(FAMILIES[family])
    engine, chance = on_host(parsed), random.Random(family)
    interpreter = mir.Interpreter(mir.parse(text, "cases.ll"), open_choices=True)
    for index, (result, names, body) in enumerate(FAMILIES[family]):
        host = ctypes.CFUNCTYPE(None)(engine.get_function_address(f"host{index}"))
        types, compared = list(map(low_level, names)), 0
        for _ in range(TRIALS):
            draws = [samples.floating if name in FLOATS else samples.integer for name in names]
            data = [
                pack(tuple(draw(chance, t.element.bits) for _ in range(t.lanes)), t.element.bits)[0]
                for draw, t in zip(draws, types, strict=True)
            ]
            values = [unpack(type, each, 0) for type, each in zip(types, data, strict=True)]
            try:
                (expected,) = interpreter.call(f"f{index}", values)
            except mir.Stopped:
                continue
            out = ctypes.create_string_buffer(128)
            host(out, *[each.to_bytes(128, "little") for each in data])
            found = unpack(low_level(result), int.from_bytes(out.raw, "little"), 0)
            assert refines(expected, found), f"{body} on {values}"
            compared += expected is not POISON
        assert compared, body


def tiny_shapes(opcode, chance, bits):
    letters, count = opcode.result_letters + opcode.operand_letters, len(opcode.result_letters)
    for other in (bits, bits - 2, bits + 2):
        types = tuple(s1 if x == "B" else scalar(other if x == "J" else bits) for x in letters)
        attributes = tuple(ATTRIBUTES[kind](chance, types[0]) for kind in opcode.attributes)
        flags = frozenset(flag for flag in opcode.promises if chance.random() < 0.3)
        shape = Shape(opcode, types[:count], types[count:], attributes, flags)
        try:
            opcode.verify(shape)
        except Refusal:
            continue
        yield shape


def completions(lane):
    if not isinstance(lane, Partial):
        return [lane]
    return {lane.known | x & lane.undefined for x in range(lane.undefined + 1)}


def test_undefined_bits_cover_every_value_that_they_could_have():
    chance, checked = random.Random(0), 0
    for opcode in filter(follows_from_form, OPCODES.values()):
        for _ in range(20 * bool(opcode.traits & LANEWISE)):
            for shape in tiny_shapes(opcode, chance, 5):
                evaluate = evaluator(shape, True)
                operands = [
                    partly(chance.getrandbits(t.bits), chance.getrandbits(t.bits) * (index < 2))
                    for index, t in enumerate(shape.operands)
                ]
                try:
                    allowed = evaluate(*operands)
                except UndefinedBehaviour:
                    continue
                for choice in itertools.product(*map(completions, operands)):
                    assert refines(allowed, evaluate(*choice)), (shape, operands, choice)
                    checked += 1
    assert checked > 10_000


@pytest.mark.parametrize("opcode", [op.G_ADD, op.G_SUB, op.G_MUL, op.G_XOR, op.G_OR], ids=str)
def test_undefined_high_bits_leave_the_low_ones_defined(opcode):
    widened = evaluator(Shape(opcode, (s32,), (s32, s32)))(
        Partial(7, 0xFFFFFF00), Partial(3, 0xFFFFFF00)
    )
    assert widened == Partial(evaluator(Shape(opcode, (s8,), (s8, s8)))(7, 3), 0xFFFFFF00)


@pytest.mark.parametrize("bits", [16, 32, 64])
def test_fractions_round_to_the_nearest_float(bits):
    chance, kind = random.Random(bits), np.dtype(f"f{bits // 8}").type
    for _ in range(500):
        below = abs(np.array(samples.floating(chance, bits), f"u{bits // 8}").view(kind)[()])
        if below < np.finfo(kind).max:
            above = np.nextafter(below, kind(math.inf))
            low, step = Fraction(float(below)), Fraction(float(above)) - Fraction(float(below))
            even = below if low / step % 2 == 0 else above
            for part, nearest in ((499_999, below), (500_000, even), (500_001, above)):
                exact = low + step * part / 10**6
                assert ieee.round_ratio(*exact.as_integer_ratio(), bits) == float(nearest)


def folded(opcode, type, *operands, flags=()):
    shape = Shape(opcode, (type,), tuple(x.type for x in operands), (), frozenset(flags))
    results = fold(shape, operands)
    return results and lanes_of(results[0].data)


def test_folding():
    seven, zero, undef = splat(s8, 7), splat(s8, 0), splat(s8, UNDEF)
    assert folded(op.G_MUL, s8, seven, splat(s8, 40)) == (24,)
    assert folded(op.G_MUL, s8, seven, splat(s8, 40), flags=["nuw"]) == (POISON,)
    assert folded(op.G_AND, s8, undef, zero) == (0,)
    assert folded(op.G_BUILD_VECTOR, vector(2, s8), seven, undef) == (7, UNDEF)
    assert folded(op.G_BITCAST, s16, Constant(vector(2, s8), (1, 2))) == (0x201,)


def test_what_is_not_folded():
    seven, zero, undef = splat(s8, 7), splat(s8, 0), splat(s8, UNDEF)
    assert folded(op.G_UDIV, s8, seven, zero) is None
    assert folded(op.G_UDIV, s8, undef, seven) is None
    assert folded(op.G_ANYEXT, s16, seven) is None
    assert folded(op.G_FSIN, s32, splat(s32, 0x3F800000)) is None
