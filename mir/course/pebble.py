"""Judges lesson 9: functions compiled by the student's target must agree with the interpreter."""

from collections.abc import Callable
from functools import partial

from mir import plugins
from mir.course import Checks, Wrong
from mir.course.judging import inputs, listing
from mir.course.pebble_machine import Program
from mir.ir.module_builder import ModuleBuilder as Builder
from mir.ir.types import s1, s32, s64
from mir.ir.values import Value
from mir.pipeline import compile
from mir.run.interpreter import Interpreter
from mir.text.reading import parse

PREDICATES = ("eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge")


def arithmetic(b: Builder, x: Value, y: Value) -> Value:
    return b.xor(b.mul(b.add(x, 3), b.lshr(y, 2)), b.ashr(b.sub(x, y), 1))


def comparisons(b: Builder, x: Value, y: Value) -> Value:
    bits: Value = b.constant(s32, 0)
    for predicate in PREDICATES:
        bits = b.add(b.shl(bits, 1), b.zext(s32, b.icmp(predicate, x, y)))
    return bits


def booleans(b: Builder, x: Value, y: Value) -> Value:
    is_odd = b.trunc(s1, b.freeze(x))
    return b.add(b.sext(s32, b.xor(is_odd, b.icmp("ult", x, y))), b.select(is_odd, y, x))


def branches(b: Builder, x: Value, y: Value) -> Value:
    return b.if_else(b.icmp("ult", x, y), lambda: [b.sub(y, x)], lambda: [b.mul(x, y)])[0]


def a_loop_that_swaps(b: Builder, x: Value, y: Value) -> Value:
    def turn(count: Value, first: Value, second: Value) -> tuple[Value, list[Value]]:
        return b.icmp("ne", count, 0), [b.sub(count, 1), second, first]

    _, first, second = b.loop([b.and_(x, 7), x, y], turn)
    return b.sub(first, second)


def wide_numbers(b: Builder, x: Value, y: Value) -> Value:
    product = b.mul(b.sext(s64, x), b.zext(s64, y))
    return b.trunc(s32, b.lshr(b.add(product, b.zext(s64, x)), 20))


def what_pebble_lacks(b: Builder, x: Value, y: Value) -> Value:
    return b.add(b.ctpop(s32, b.uaddsat(x, y)), b.smax(b.rotl(x, y), y))


def spills(b: Builder, x: Value, y: Value) -> Value:
    terms = [x]
    for step in range(12):
        terms.append(b.add(b.mul(terms[-1], y), step))
    for term in reversed(terms):
        y = b.xor(b.mul(y, 3), term)
    return y


SAMPLES = (
    *(arithmetic, comparisons, booleans, branches),
    *(a_loop_that_swaps, wide_numbers, what_pebble_lacks, spills),
)


def checks(path: str) -> Checks:
    plugins.load(path)
    if "pebble" not in plugins.TARGETS:
        raise Wrong(f"{path} must add the target 'pebble'")
    return {each.__name__.replace("_", " "): partial(_compare, each) for each in SAMPLES}


def _compare(sample: Callable[..., Value]) -> None:
    b = Builder()
    b.ret(sample(b, *b.function("f", [s32, s32], [s32])))
    module = parse(str(b.finish()), "sample.mir")  # so that errors show a line of GMIR
    text, call = compile(module, "pebble", optimize=0).decode(), ""
    try:
        program, interpreter = Program(text), Interpreter(module)
        for given in inputs(2):
            call = f"f{given}: "
            if (got := program.call("f", given)) != (wanted := interpreter.call("f", given)):
                raise Wrong(f"the result is {wanted}, but Pebble returns {got}")
    except Wrong as wrong:
        raise Wrong(f"{call}{wrong}\n{listing(module)}\nbecame\n{text}") from None
