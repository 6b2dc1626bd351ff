"""Comparisons and selections. A scalar's truth is 1, and a lane's is all ones, or its top bit."""

import math

from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.types import s1
from mir.ir.values import Value
from mir.text.builtins.opencl.family import Family, Overload

PREDICATES = {
    "isequal": "oeq",
    "isnotequal": "une",
    "isgreater": "ogt",
    "isgreaterequal": "oge",
    "isless": "olt",
    "islessequal": "ole",
    "islessgreater": "one",
    "isordered": "ord",
    "isunordered": "uno",
}
MAGNITUDE_AGAINST_INFINITY = {"isinf": "oeq", "isfinite": "olt"}
NORMAL_CLASSES = 0x108  # G_IS_FPCLASS's mask

family = Family()


def truth(b: Builder, call: Overload, condition: Value) -> Value:
    """SPIR-V's own functions give booleans, which are 1 in a lane too."""
    if condition.type.lanes != call.type.lanes or not call.type.element.is_scalar:
        raise call.mismatch(f"cannot give {call.type}")
    fills_lane = call.type.is_vector and "__spirv_" not in call.name
    return b.resize(call.type, condition, op.G_SEXT if fills_lane else op.G_ZEXT)


def is_set(b: Builder, x: Value) -> Value:
    """Whether an integer that stands for a boolean is true."""
    return x if x.type.element is s1 else b.icmp("ne", x, 0)


def top_bit(b: Builder, x: Value) -> Value:
    return x if x.type.element is s1 else b.icmp("slt", x, 0)


@family.of("FF", *PREDICATES)
def compare(b: Builder, call: Overload, x: Value, y: Value) -> Value:
    return truth(b, call, b.fcmp(PREDICATES[call.function], x, y))


@family.of("F", "isnan")
def is_nan(b: Builder, call: Overload, x: Value) -> Value:
    return truth(b, call, b.fcmp("uno", x, x))


@family.of("F", *MAGNITUDE_AGAINST_INFINITY)
def against_infinity(b: Builder, call: Overload, x: Value) -> Value:
    return truth(b, call, b.fcmp(MAGNITUDE_AGAINST_INFINITY[call.function], b.fabs(x), math.inf))


@family.of("F", "isnormal")
def is_normal(b: Builder, call: Overload, x: Value) -> Value:
    return truth(b, call, b.is_fpclass(x, NORMAL_CLASSES))


@family.of("F", "signbit")
def sign_bit(b: Builder, call: Overload, x: Value) -> Value:
    return truth(b, call, top_bit(b, x))


@family.of("I", "any", "all")
def across_lanes(b: Builder, call: Overload, x: Value) -> Value:
    bits = is_set(b, x) if "__spirv_" in call.name else top_bit(b, x)
    reduce = b.vecreduce_or if call.function == "any" else b.vecreduce_and
    return truth(b, call, reduce(s1, bits) if x.type.is_vector else bits)


@family.of("TTJ", "select")
def select(b: Builder, call: Overload, x: Value, y: Value, choice: Value) -> Value:
    return b.select(top_bit(b, choice) if x.type.is_vector else is_set(b, choice), y, x)


@family.of("TTT", "bitselect")
def select_bits(b: Builder, call: Overload, x: Value, y: Value, choice: Value) -> Value:
    return b.xor(x, b.and_(b.xor(x, y), choice))
