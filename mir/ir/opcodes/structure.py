"""Markers that record structured control flow. Each stands just before its block's terminator."""

from mir.ir.opcode import EFFECTS, IS_MARKER, define

_MARKS = IS_MARKER | EFFECTS

G_SELECTION_MERGE = define(
    "G_SELECTION_MERGE", "L", "Names the block where the arms of the next branch meet.", _MARKS
)
G_LOOP_MERGE = define(
    "G_LOOP_MERGE",
    "L, L",
    "Marks a loop's header. Names the block after the loop, then the one with the back edge.",
    _MARKS,
)
MERGE_MARKERS = (G_SELECTION_MERGE, G_LOOP_MERGE)
