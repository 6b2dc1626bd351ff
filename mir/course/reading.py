"""Judges lesson 1: a greatest common divisor, written in GMIR."""

import math
from functools import partial

from mir.course import Checks, Wrong
from mir.course.judging import inputs
from mir.ir.module import Module
from mir.ir.types import s32
from mir.run.interpreter import Interpreter, Stopped
from mir.text.reading import read

MOST_STEPS = 10_000


def checks(path: str) -> Checks:
    module = read(path)
    gcd = module.functions.get("gcd")
    types = gcd and (*(each.type for each in gcd.parameters), *gcd.results)
    if not types or [type.plain for type in types] != [s32] * 3:
        raise Wrong("@gcd must take two s32 and return one")
    cases = [(12, 18), (35, 21), (832040, 514229), *inputs(2)]
    return {
        "numbers above zero": partial(_compare, module, [each for each in cases if all(each)]),
        "zero": partial(_compare, module, [each for each in cases if not all(each)]),
    }


def _compare(module: Module, cases: list[tuple[int, ...]]) -> None:
    for x, y in cases:
        again = f"try: gmir run {module.source.path} --arg {x} --arg {y}"
        try:
            [got] = Interpreter(module, max_steps=MOST_STEPS).call("gcd", [x, y])
        except Stopped as error:
            raise Wrong(f"gcd({x}, {y}) stops:\n{error}\n{again}") from None
        if got != math.gcd(x, y):
            raise Wrong(f"gcd({x}, {y}) is {math.gcd(x, y)}, but yours gives {got}\n{again}")
