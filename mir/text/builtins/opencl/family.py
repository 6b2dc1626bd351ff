"""Tables of built-ins, and the check of a call against an entry's signature.

A signature has a letter for each argument, and those after a "|" may be left out. The arguments
with capital letters have one number of lanes, so a scalar among them is repeated in each lane.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from mir.errors import Refusal
from mir.ir.builder import Builder
from mir.ir.opcode import Opcode
from mir.ir.types import FLOAT, FLOAT_NAMES, Type, s8, s16, s32, s64
from mir.ir.values import Value
from mir.rewrite.rewriter import as_values
from mir.text.builtins.call import Call
from mir.text.builtins.opencl.mangling import (
    FLOATING,
    SIGNED,
    UNSIGNED,
    parameter_kinds,
    split_name,
)

Translation = Callable[..., Any]  # of the builder, the call and its arguments
LETTERS = {
    "F": "a float",  # F, I and T are the "generic type", which all such arguments share
    "I": "an integer",
    "T": "a number",
    "J": "an integer",
    "f": "a float",
    "j": "an integer",
    "t": "a number",
    "i": "a scalar integer",
    "n": "an i32",
    "p": "a pointer",
    "x": "a value",
}


class Entry(NamedTuple):
    signature: str
    translation: Translation | None  # None for a built-in that is known only to be refused


class Overload(Call):
    """A call, with what its mangled name says."""

    def __init__(self, call: Call) -> None:
        super().__init__(call.name, call.results, call.arguments, call.parameters, call.flags)
        self.function, mangling = split_name(call.name)
        self.kinds = parameter_kinds(mangling)
        self.sign: str | None = None  # where the function's own name gives it

    def kind(self, index: int) -> str:
        return self.kinds[index] if index < len(self.kinds) else ""

    def is_float(self, index: int = 0) -> bool:
        """Of a pointer, whether it points to floats."""
        bank = self.parameters[index].type.bank
        return bank == FLOAT if bank else self.kind(index) == FLOATING

    def is_signed(self, index: int = 0) -> bool:
        kind = self.sign or self.kind(index)
        if kind not in (SIGNED, UNSIGNED):
            raise Refusal(f"the name @{self.name} does not say whether its integers are signed")
        return kind == SIGNED

    def pick(self, signed: Any, unsigned: Any, floating: Any = None) -> Any:
        """The one that suits the first argument's kind of number."""
        if floating is not None and self.is_float():
            return floating
        return signed if signed is unsigned or self.is_signed() else unsigned

    def mismatch(self, complaint: str) -> Refusal:
        return Refusal(f"type mismatch: {self.function} {complaint}")

    def translate(self, b: Builder, signature: str, translation: Translation) -> list[Value]:
        letters, count = signature.replace("|", ""), len(self.arguments)
        if letters.endswith("*"):
            letters = letters[:-1].ljust(count, "x")
        if not len(signature.rstrip("*").partition("|")[0]) <= count <= len(letters):
            raise Refusal(f"{self.function} does not take {count} argument{'s' * (count != 1)}")
        pairs = list(zip(letters, self.arguments, strict=False))
        for index, (letter, x) in enumerate(pairs):
            if not self._fits(letter, index, x.type):
                wanted, given = LETTERS[letter], self.parameters[index].type
                raise self.mismatch(f"needs {wanted} as argument {index + 1}, not {given}")
        lanes = {x.type.lanes for letter, x in pairs if letter.isupper()} - {1}
        if len(lanes) > 1 or len({x.type.element for letter, x in pairs if letter in "FIT"}) > 1:
            raise self.mismatch("needs arguments of one type")
        self.arguments = [
            b.vector([x] * max(lanes)) if lanes and letter.isupper() and x.type.lanes == 1 else x
            for letter, x in pairs
        ]
        return as_values(translation(b, self, *self.arguments))

    def _fits(self, letter: str, index: int, type: Type) -> bool:
        if letter in "px":
            return letter == "x" or type.is_pointer
        if not type.element.is_scalar or (letter == "i" and type not in (s8, s16, s32, s64)):
            return False
        if letter == "n" and type is not s32:
            return False
        if letter in "Ff":
            is_known = self.parameters[index].type.bank or self.kind(index)
            return type.element.bits in FLOAT_NAMES and (self.is_float(index) or not is_known)
        return letter in "Tt" or not self.is_float(index)


class Family(dict[str, Entry]):
    def of(self, signature: str, *names: str) -> Callable[[Translation], Translation]:
        def register(translation: Translation) -> Translation:
            self.update(dict.fromkeys(names, Entry(signature, translation)))
            return translation

        return register

    def opcodes(self, signature: str, table: Mapping[str, Opcode | tuple[Opcode, ...]]) -> None:
        """Built-ins that are one instruction. A tuple is for signed, unsigned and float."""

        def one_instruction(b: Builder, call: Overload, *arguments: Value) -> list[Value]:
            listed = table[call.function]
            return call.as_opcode(b, call.pick(*listed) if isinstance(listed, tuple) else listed)

        self.of(signature, *table)(one_instruction)

    def refuse(self, *names: str) -> None:
        self.update(dict.fromkeys(names, Entry("", None)))
