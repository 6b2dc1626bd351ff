"""Functions, blocks, branches and calls, and the instructions that only pass a value on."""

from mir.ir.opcode import (
    CONVERGENT,
    EFFECTS,
    IS_CALL,
    IS_FUNCTION,
    IS_LABEL,
    IS_PHI,
    IS_RETURN,
    MOVES_NEXT,
    READS,
    TERMINATOR,
    Spread,
    define,
    lanewise,
)
from mir.ir.shapes import Shape

_ENDS_BLOCK = TERMINATOR | EFFECTS


def _condition_fits(shape: Shape) -> str | None:
    fits = shape.operands[0].lanes in (1, shape.type.lanes)
    return None if fits else "needs one condition, or one for each lane"


FUNCTION = define(
    "FUNCTION", "T... = S", "Starts a function, and defines its parameters.", IS_FUNCTION | EFFECTS
)
BLOCK = define("BLOCK", "L =", "Starts a block, and defines its label.", IS_LABEL | EFFECTS)
AT_ENTRY = define(
    "AT_ENTRY", "", "Moves the next instruction to the function's start.", MOVES_NEXT | EFFECTS
)
AT_END_OF = define(
    "AT_END_OF",
    "L",
    "Moves the next instruction before a block's terminator.",
    MOVES_NEXT | EFFECTS,
)

COPY = lanewise(
    "COPY",
    "T = T",
    "The operand, perhaps on another bank.",
    meaning=lambda lanes: lanes,
    spread=Spread.PICKS,
)
G_CONSTANT = define("G_CONSTANT", "T = T", "Names a constant. Reading replaces it by the constant.")
G_FREEZE = lanewise(
    "G_FREEZE",
    "T = T",
    "The operand, with any fixed value for undefined bits.",
    meaning=lambda x: x,
)
G_SELECT = lanewise(
    "G_SELECT",
    "T = B, T, T",
    "The second operand if the first is true, else the third.",
    check=_condition_fits,
    meaning=lambda condition, x, y: x if condition else y,
)
G_PHI = define(
    "G_PHI", "T = T, L", "The value paired with the block that ran last.", IS_PHI, group=2
)

G_BR = define("G_BR", "L", "Jumps.", _ENDS_BLOCK)
G_BRCOND = define(
    "G_BRCOND", "b, L, L", "Jumps to the first block if true, else to the second.", _ENDS_BLOCK
)
G_SWITCH = define(
    "G_SWITCH",
    "i, L, i, L",
    "Jumps to the block paired with the value, else to the first.",
    _ENDS_BLOCK,
    group=2,
)
G_UNREACHABLE = define("G_UNREACHABLE", "", "Ends a block that never runs to its end.", _ENDS_BLOCK)
G_TRAP = define("G_TRAP", "", "Stops the work-item.", EFFECTS)
RET = define("RET", "T...", "Returns the function's results.", _ENDS_BLOCK | IS_RETURN)
CALL = define("CALL", "T... = S, T...", "Calls a function.", IS_CALL | READS | EFFECTS | CONVERGENT)

# An operation that has no generic opcode keeps its name, and the bank of each result and operand.
_NAMED = {"attributes": ("intrinsic", "banks")}
G_INTRINSIC = define("G_INTRINSIC", "T... = T...", "A pure named operation.", 0, **_NAMED)
G_INTRINSIC_W_SIDE_EFFECTS = define(
    "G_INTRINSIC_W_SIDE_EFFECTS",
    "T... = T...",
    "A named operation with effects.",
    READS | EFFECTS,
    **_NAMED,
)
G_INTRINSIC_CONVERGENT = define(
    "G_INTRINSIC_CONVERGENT",
    "T... = T...",
    "A named operation across work-items.",
    CONVERGENT,
    **_NAMED,
)
G_INTRINSIC_CONVERGENT_W_SIDE_EFFECTS = define(
    "G_INTRINSIC_CONVERGENT_W_SIDE_EFFECTS",
    "T... = T...",
    "A named operation across work-items, with effects.",
    READS | EFFECTS | CONVERGENT,
    **_NAMED,
)
INTRINSICS = (
    G_INTRINSIC,
    G_INTRINSIC_W_SIDE_EFFECTS,
    G_INTRINSIC_CONVERGENT,
    G_INTRINSIC_CONVERGENT_W_SIDE_EFFECTS,
)
