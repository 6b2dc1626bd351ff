"""An intrinsic is an opcode with a signature, such as `"i1 = F, i32"`.

A word is one of LLVM's types, or a capital letter that stands for one type throughout. A `#`
after it marks an operand that must be a constant.
"""

import re
from collections.abc import Sequence
from typing import Any

from mir.ir.builder import Builder
from mir.ir.effects import AMDGCN, amdgcn_traits
from mir.ir.opcode import Opcode
from mir.ir.shapes import NO_FLAGS, Shape
from mir.ir.types import FLOAT, INT, Type, scalar, vector
from mir.ir.values import Value
from mir.text.builtins.amdgcn import opcode_for

WIDTHS = {"F": (16, 32, 64), "I": (32, 64), "M": (32, 64), "N": (1, 16, 32, 64), "E": (16, 32)}
ANY_TYPE = "TUVP"  # values, vectors and pointers
_CONCRETE = re.compile(r"(?:v(\d+))?[if](\d+)")
_OVERLOAD = re.compile(r"\.((v\d+)?(bf|[fip])\d+|sl_\w+)$")

INTRINSICS: dict[str, "Intrinsic"] = {}


def concrete_type(word: str) -> Type | None:
    found = _CONCRETE.fullmatch(word)
    return vector(int(found[1] or 1), scalar(int(found[2]))) if found else None


def is_float(word: str) -> bool:
    return "f" in word.lower()


def _letter(word: str) -> str:
    letter = "f" if is_float(word) else "i"
    return letter.upper() if word[0] in f"v{ANY_TYPE}" else letter


class Intrinsic(Opcode):
    def __init__(self, name: str, signature: str, description: str, **details: Any) -> None:
        results, _, operands = signature.replace(",", " ").rpartition("=")
        self.result_words = results.split()
        self.operand_words = operands.replace("#", "").split()
        self.immediates = [at for at, word in enumerate(operands.split()) if "#" in word]
        self.words = self.result_words + self.operand_words
        halves = (", ".join(map(_letter, each)) for each in (self.result_words, self.operand_words))
        super().__init__(name, " = ".join(halves), description, amdgcn_traits(name), **details)

    def fits(self, shape: Shape) -> bool:
        if (len(shape.results), len(shape.types)) != (len(self.result_words), len(self.words)):
            return False
        if "F" in self.words and shape.attributes[0].endswith(".bf16"):
            return False
        bound: dict[str, Type] = {}
        for word, type in zip(self.words, shape.types, strict=True):
            if word in WIDTHS and not (type.is_scalar and type.bits in WIDTHS[word]):
                return False
            wanted = concrete_type(word) or bound.setdefault(word, type.plain)
            if type.plain is not wanted or not type.bits:
                return False
        return True

    def as_opcode(self, shape: Shape) -> Shape:
        """The call as an instruction of this opcode, which the folder and the interpreter take."""
        return Shape(self, shape.results, shape.operands, (), shape.flags)

    def build(
        self,
        b: Builder,
        results: Sequence[Type],
        *operands: Value,
        flags: frozenset[str] = NO_FLAGS,
    ) -> list[Value]:
        banks = [FLOAT if is_float(word) else INT for word in self.words]
        return build_call(b, self.name, results, operands, banks, flags)


def define(name: str, signature: str, description: str, **details: Any) -> Intrinsic:
    INTRINSICS[name] = Intrinsic(name, signature, description, **details)
    return INTRINSICS[name]


def build_call(
    b: Builder,
    name: str,
    results: Sequence[Type],
    operands: Sequence[Value],
    banks: Sequence[str],
    flags: frozenset[str] = NO_FLAGS,
) -> list[Value]:
    """As in LLVM's MIR, the name needs no suffixes: the registers have the types."""
    return b.build(opcode_for(name), results, operands, (AMDGCN + name, tuple(banks)), flags)


def short_name(shape: Shape) -> str:
    """Without LLVM's prefix and its suffixes for types. Some names end in a type of their own."""
    if not shape.attributes[0].startswith(AMDGCN):
        return ""
    name: str = shape.attributes[0].removeprefix(AMDGCN)
    while name not in INTRINSICS and _OVERLOAD.search(name):
        name = _OVERLOAD.sub("", name)
    return name
