"""What the definition of an opcode holds, and the type check that follows from it.

An opcode's form names its results and operands by type letters: `"I = I, J"`. One letter stands
for one type, and `...` repeats the letter before it any number of times, with any types.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from mir.errors import Refusal
from mir.ir.types import FLOAT, FLOAT_NAMES, INT, LABEL, SYMBOL, Type

if TYPE_CHECKING:
    from mir.ir.shapes import Shape

# Traits: bits that hot loops test.
READS = 1  # the result depends on memory
EFFECTS = 2  # it writes memory or is observed in another way, so it stays even when unused
CONVERGENT = 4  # which work-items run it together matters
TERMINATOR = 8
IS_PHI = 16
IS_LABEL = 32
IS_FUNCTION = 64
IS_CALL = 128
IS_RETURN = 256
ALLOCATES = 512  # each one gives a different address
MOVES_NEXT = 1024  # it says where the next instruction belongs
COMMUTES = 2048  # the first two operands may be swapped
LANEWISE = 4096  # each lane of the results depends only on that lane of the operands

Kind = tuple[str, Callable[[Type], bool]]
_INTEGER: Kind = "an integer", lambda type: type.element.is_scalar
_FLOAT: Kind = (
    "a float of 16, 32 or 64 bits",
    lambda type: type.element.is_scalar and type.element.bits in FLOAT_NAMES,
)
_POINTER: Kind = "a pointer", lambda type: type.element.is_pointer
_VALUE: Kind = "a value", lambda type: type.bits > 0 or type.is_handle

# Each letter also allows vectors of its kind, but for the lower-case ones.
LETTERS: dict[str, Kind] = {
    **dict.fromkeys("IJK", _INTEGER),
    **dict.fromkeys("FG", _FLOAT),
    **dict.fromkeys("PQ", _POINTER),
    **dict.fromkeys("TU", _VALUE),
    "B": ("a boolean (s1)", lambda type: type.element.bits == 1),
    "N": ("an integer or a pointer", lambda type: type.bits > 0),
    "L": ("a block", lambda type: type is LABEL),
    "S": ("a function or a global", lambda type: type is SYMBOL),
}
LETTER_BANKS = {**dict.fromkeys("IJKBNijkbn", INT), **dict.fromkeys("FGfg", FLOAT)}

# Attributes that are written before the operands. Memory operands follow "::", the rest a comma.
LEADING_ATTRIBUTES = ("intpred", "floatpred", "intrinsic")

OPCODES: dict[str, "Opcode"] = {}


class Opcode:
    """A plain class, because some 250 of these are made at every start."""

    def __init__(
        self,
        name: str,
        form: str,
        description: str,
        traits: int = 0,
        attributes: tuple[str, ...] = (),
        check: "Callable[[Shape], str | None] | None" = None,
        group: int = 0,
        meaning: Callable[..., Any] | None = None,
    ) -> None:
        self.name, self.form, self.description, self.traits = name, form, description, traits
        self.attributes = attributes
        self.check = check  # what the letters cannot say; returns the complaint
        self.group = group  # the last operands repeat in groups of this many, as in a phi
        self.meaning = meaning
        results, _, operands = form.replace(",", " ").rpartition("=")
        self.result_letters, self.operand_letters = results.split(), operands.split()

    def __repr__(self) -> str:
        return self.name

    def __call__(self, *operands: Any) -> Any:
        """A pattern for the combiner, such as `G_ADD(x, zero)`."""
        from mir.rewrite.patterns import Node

        return Node((self,), operands)

    def letters(self, results: int, operands: int) -> list[str]:
        """One letter for each of so many results and operands."""
        return [
            *self._spread(self.result_letters, results, "result"),
            *self._spread(self.operand_letters, operands, "operand"),
        ]

    def _spread(self, letters: list[str], count: int, noun: str) -> list[str]:
        repeats = bool(letters) and letters[-1].endswith("...")
        fixed = len(letters) - repeats
        if count < fixed or (count > fixed and not repeats):
            wanted = f"{'at least ' * repeats}{fixed} {noun}{'s' * (fixed != 1)}"
            raise Refusal(f"{self.name} takes {wanted}, not {count}", f"its form is: {self.form}")
        return letters[:fixed] + letters[fixed:] * (count - fixed)

    def verify(self, shape: "Shape") -> None:
        letters = self.letters(len(shape.results), len(shape.operands))
        bound: dict[str, Type] = {}
        for letter, type in zip(letters, shape.types, strict=True):
            type = type.plain
            noun, fits = LETTERS[letter[0].upper()]
            if not fits(type) or (letter[0].islower() and type.is_vector):
                raise Refusal(f"type mismatch: {self.name} needs {noun} here, not {type}")
            if len(letter) == 1 and bound.setdefault(letter, type) is not type:
                message = (
                    f"type mismatch: {self.name} needs one type, not {bound[letter]} and {type}"
                )
                raise Refusal(message, "convert one of the operands")
        if self.traits & LANEWISE and not self.check and len({t.lanes for t in shape.types}) > 1:
            raise Refusal(f"type mismatch: the operands of {self.name} differ in their lanes")
        if self.check and (complaint := self.check(shape)):
            raise Refusal(f"type mismatch: {self.name} {complaint}")


def define(name: str, form: str, description: str, traits: int = 0, **details: Any) -> Opcode:
    """Define a generic opcode. The reader, verifier and builder know it from then on."""
    OPCODES[name] = Opcode(name, form, description, traits, **details)
    return OPCODES[name]


def lanewise(name: str, form: str, description: str, traits: int = 0, **details: Any) -> Opcode:
    return define(name, form, description, traits | LANEWISE, **details)
