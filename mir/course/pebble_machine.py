"""Runs the assembly text of Pebble, the register machine of lesson 9."""

import operator
import re
from collections.abc import Callable, Sequence

from mir.course import Wrong
from mir.ir.values import to_signed

BITS, MOST_STEPS = 32, 100_000

OPERATIONS: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "shl": lambda x, y: x << y % BITS,
    "shr": lambda x, y: x >> y % BITS,
    "sar": lambda x, y: to_signed(x, BITS) >> y % BITS,
    "eq": operator.eq,
    "lt": lambda x, y: to_signed(x, BITS) < to_signed(y, BITS),
    "ltu": operator.lt,
}
REGISTER, VALUE, SLOT, LABEL = r"r[0-7]", r"(r[0-7]|-?\d+)", r"\[\d+\]", r"\w+"
FORMS = {
    **dict.fromkeys(OPERATIONS, f"{REGISTER} {VALUE} {VALUE}"),
    "mov": f"{REGISTER} {VALUE}",
    "ld": f"{REGISTER} {SLOT}",
    "st": f"{SLOT} {REGISTER}",
    "arg": f"{REGISTER} [0-3]",
    "jmp": LABEL,
    "br": f"{VALUE} {LABEL} {LABEL}",
    "ret": f"({VALUE}( {VALUE})*)?",
}


class Program:
    def __init__(self, text: str) -> None:
        self.labels: dict[str, int] = {}
        self.instructions: list[list[str]] = []
        for line in filter(None, map(str.strip, text.splitlines())):
            name, *operands = line.replace(",", " ").split() or [line]
            if line.endswith(":"):
                self.labels[line[:-1]] = len(self.instructions)
            elif name in FORMS and re.fullmatch(FORMS[name], " ".join(operands)):
                self.instructions.append([name, *operands])
            else:
                raise Wrong(f"Pebble has no instruction `{line}`")

    def call(self, function: str, arguments: Sequence[int]) -> list[int]:
        places: dict[str, int] = {}

        def read(word: str) -> int:
            if word[0] in "r[" and word not in places:
                raise Wrong(f"{word} is read before it is written")
            return places[word] if word in places else int(word) % (1 << BITS)

        at = self._find(function)
        for _ in range(MOST_STEPS):
            if at == len(self.instructions):
                raise Wrong("it runs past the last instruction")
            (name, *words), at = self.instructions[at], at + 1
            if name == "ret":
                return list(map(read, words))
            if name in ("jmp", "br"):
                at = self._find(words[1] if name == "br" and read(words[0]) else words[-1])
            elif name in OPERATIONS:
                places[words[0]] = OPERATIONS[name](read(words[1]), read(words[2])) % (1 << BITS)
            elif name == "arg" and int(words[1]) >= len(arguments):
                raise Wrong(f"there is no argument {words[1]}")
            else:
                places[words[0]] = arguments[int(words[1])] if name == "arg" else read(words[1])
        raise Wrong(f"it has not returned after {MOST_STEPS} steps")

    def _find(self, label: str) -> int:
        if label not in self.labels:
            raise Wrong(f"there is no label {label}")
        return self.labels[label]
