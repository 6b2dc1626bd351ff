"""A front end for a tiny language of float expressions. It builds a kernel with `mir.Builder`.

python examples/calculator.py 'if x < 0 then -x else sqrt(x) * 2' -3 4 9

expression = "if" sum ("<" | ">" | "==") sum "then" expression "else" expression | sum
sum        = product (("+" | "-") product)*
product    = atom (("*" | "/") atom)*
atom       = number | "x" | "-" atom | [function] "(" expression ")"
"""

import argparse
import re
from collections.abc import Collection

import numpy as np

import mir
from mir import opcodes as op
from mir.ir.types import s32, s64
from mir.ir.values import Value

SUMS = {"+": op.G_FADD, "-": op.G_FSUB}
PRODUCTS = {"*": op.G_FMUL, "/": op.G_FDIV}
FUNCTIONS = {"sqrt": op.G_FSQRT, "abs": op.G_FABS, "sin": op.G_FSIN, "exp": op.G_FEXP}
COMPARISONS = {"<": "olt", ">": "ogt", "==": "oeq"}
NUMBER, END = r"\d+\.?\d*", "the end"


class Parser:
    """Each method reads one phrase, builds its instructions, and gives its value."""

    def __init__(self, text: str, b: mir.Builder, x: Value) -> None:
        self.tokens = [*re.findall(rf"{NUMBER}|\w+|==|\S", text), END][::-1]
        self.b, self.x = b, x

    def take(self, wanted: Collection[str]) -> str:
        return self.tokens.pop() if self.tokens[-1] in wanted else ""

    def expect(self, *wanted: str) -> str:
        if not (token := self.take(wanted)):
            raise SyntaxError(f"expected {' or '.join(wanted)}, found {self.tokens[-1]}")
        return token

    def expression(self) -> Value:
        if not self.take(["if"]):
            return self.sum()
        left, predicate = self.sum(), COMPARISONS[self.expect(*COMPARISONS)]
        condition = self.b.fcmp(predicate, left, self.sum())
        return self.b.if_else(condition, lambda: self.arm("then"), lambda: self.arm("else"))[0]

    def arm(self, keyword: str) -> list[Value]:
        self.expect(keyword)
        return [self.expression()]

    def sum(self) -> Value:
        value = self.product()
        while sign := self.take(SUMS):
            value = self.b.apply(SUMS[sign], value, self.product())
        return value

    def product(self) -> Value:
        value = self.atom()
        while sign := self.take(PRODUCTS):
            value = self.b.apply(PRODUCTS[sign], value, self.atom())
        return value

    def atom(self) -> Value:
        if re.fullmatch(NUMBER, self.tokens[-1]):
            return self.b.constant(s32, float(self.tokens.pop()))
        token = self.expect("a number", "x", "-", "(", *FUNCTIONS)
        if token in ("x", "-"):
            return self.x if token == "x" else self.b.fneg(self.atom())
        if token in FUNCTIONS:
            self.expect("(")
        value = self.expression()
        self.expect(")")
        return self.b.apply(FUNCTIONS[token], value) if token in FUNCTIONS else value


def translate(text: str) -> mir.Module:
    """A kernel in which each work-item replaces its own number, x, by the expression's value."""
    b = mir.Builder()
    [numbers] = b.function("calculate", [b.pointer("global")], kernel=True)
    place = b.ptr_add(numbers, b.mul(b.global_id(s64, 0), 4))
    parser = Parser(text, b, b.load(s32, place))
    b.store(parser.expression(), place)
    parser.expect(END)
    b.ret()
    return b.finish()


def main() -> None:
    command = argparse.ArgumentParser(description="Work out an expression for each value of x.")
    command.add_argument("expression")
    command.add_argument("x", nargs="*", type=float, help="with none, the kernel is printed")
    command.add_argument("--on", default="interpreter", help="a target to compile for and run on")
    arguments = command.parse_args()
    try:
        module = translate(arguments.expression)
        if arguments.x:
            numbers = np.array(arguments.x, np.float32)
            print(mir.launch(module, numbers, global_size=len(numbers), on=arguments.on))
        else:
            print(module, end="")
    except (SyntaxError, mir.CompileError, mir.UsageError) as error:
        command.exit(1, f"error: {error}\n")


if __name__ == "__main__":
    main()
