"""What the definition of an opcode holds, and the type check that follows from it.

An opcode's form names its results and operands by type letters: `"I = I, J"`. One letter stands
for one type, and `...` repeats the letter before it any number of times, with any types.

Its `meaning` is a Python function of one lane's operands, and then the attributes:

- An F or a G is a `float`. The result may be any exact number; it is rounded for you.
  `ValueError` gives NaN and `OverflowError` gives +inf, as `math`'s functions need.
- Anything else is an unsigned `int` that also has `.signed` and `.bits`. The result wraps.
- Several results are a tuple. It may give `POISON`, or raise `UndefinedBehaviour`.
- A keyword-only parameter `shape` gets the shape. An opcode that is not lanewise gets lists.
"""

import enum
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
IS_MARKER = 1 << 16  # it names a merge block, and belongs just before its terminator


class Spread(enum.Enum):
    """How undefined bits of the operands reach the result."""

    EVERYWHERE = enum.auto()
    INSPECTS = enum.auto()  # likewise, but the meaning gets a float's bits
    DIVIDES = enum.auto()  # likewise, and a poison divisor counts as zero
    MOVES = enum.auto()  # each result bit comes from one bit of each operand, even of a float
    CARRIES = enum.auto()  # upward, as far as a carry can go
    MULTIPLIES = enum.auto()  # into all higher bits
    COMPARES = enum.auto()  # not at all, if their extreme values give one result
    PICKS = enum.auto()  # the meaning picks from tuples of lanes, whatever they hold
    REPACKS = enum.auto()  # the meaning moves the bits of whole values; the results share them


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
        spread: Spread = Spread.EVERYWHERE,
        promises: dict[str, Callable[..., Any]] | None = None,
        approximate: bool = False,
    ) -> None:
        self.name, self.form, self.description, self.traits = name, form, description, traits
        self.attributes = attributes
        self.check = check  # what the letters cannot say; returns the complaint
        self.group = group  # the last operands repeat in groups of this many, as in a phi
        self.meaning, self.spread = meaning, spread
        self.promises = promises or {}  # what each flag says of the operands; else it gives poison
        self.approximate = approximate  # the last bits are the device's, so it is never folded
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
