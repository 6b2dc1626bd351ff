"""Sub-groups, which other languages call waves, and what a group's work-items compute together."""

import math

from mir.ir.opcode import CONVERGENT, EFFECTS, Opcode, define
from mir.ir.shapes import Shape
from mir.ir.types import s32, vector
from mir.ir.values import float_to_bits

# Who takes part: a whole group, or those work-items of the sub-group that run the instruction.
AMONG = ("workgroup", "subgroup", "active")
INTEGER_COMBINERS = ("add", "mul", "smin", "umin", "smax", "umax", "and", "or", "xor")
FLOAT_COMBINERS = ("fadd", "fmul", "fminnum", "fmaxnum")
FLOAT_IDENTITIES = {"fadd": 0.0, "fmul": 1.0, "fminnum": math.inf, "fmaxnum": -math.inf}
# Whose values a work-item gets: all, those up to its own, or those before it.
SCANS = ("reduce", "inclusive", "exclusive")
BALLOT = vector(4, s32)

# Each is a meeting of work-items, so none may move, merge with another or vanish.
_MEETS = CONVERGENT | EFFECTS


def identity_of(combiner: str, bits: int) -> int:
    """What an exclusive scan starts from."""
    if combiner in FLOAT_IDENTITIES:
        return float_to_bits(FLOAT_IDENTITIES[combiner], bits)
    largest = {"and": (1 << bits) - 1, "umin": (1 << bits) - 1, "smin": (1 << bits - 1) - 1}
    return (largest | {"mul": 1, "smax": 1 << bits - 1}).get(combiner, 0)


def _reduction(name: str, letter: str, combiners: tuple[str, ...]) -> Opcode:
    def check(shape: Shape) -> str | None:
        among, combiner, scan, cluster = shape.attributes
        if combiner not in combiners:
            return f"cannot {combiner}"
        is_cluster = (
            cluster > 0 and cluster.bit_count() == 1 and (among, scan) == ("active", "reduce")
        )
        return None if is_cluster or not cluster else "needs a power of two as a cluster's size"

    return define(
        name,
        f"{letter} = {letter}",
        "Combines the work-items' operands: within clusters of so many, unless that is 0.",
        _MEETS,
        attributes=("among", "combiner", "scan", "integer"),
        check=check,
    )


def _is_ballot(shape: Shape) -> str | None:
    return None if shape.type.plain is BALLOT else f"gives {BALLOT}"


def _names_work_item(shape: Shape) -> str | None:
    most = 3 if shape.attributes[0] == "workgroup" else 1
    return None if shape.operands[1].lanes <= most else "has too many dimensions"


G_SUBGROUP_ID = define("G_SUBGROUP_ID", "i =", "The sub-group's place in its work-group.")
G_SUBGROUP_LOCAL_ID = define(
    "G_SUBGROUP_LOCAL_ID", "i =", "The work-item's place in its sub-group."
)
G_SUBGROUP_SIZE = define("G_SUBGROUP_SIZE", "i =", "The number of work-items in this sub-group.")
G_SUBGROUP_MAX_SIZE = define("G_SUBGROUP_MAX_SIZE", "i =", "The size of a full sub-group.")
G_NUM_SUBGROUPS = define("G_NUM_SUBGROUPS", "i =", "The number of sub-groups in this work-group.")
G_ENQUEUED_NUM_SUBGROUPS = define(
    "G_ENQUEUED_NUM_SUBGROUPS", "i =", "The number of sub-groups in a full work-group."
)

G_GROUP_REDUCE = _reduction("G_GROUP_REDUCE", "I", INTEGER_COMBINERS)
G_GROUP_FREDUCE = _reduction("G_GROUP_FREDUCE", "F", FLOAT_COMBINERS)
G_GROUP_BROADCAST = define(
    "G_GROUP_BROADCAST",
    "T = T, I",
    "The operand of the work-item with this local id, which all must agree on.",
    _MEETS,
    attributes=("among",),
    check=_names_work_item,
)
G_SUBGROUP_SHUFFLE = define(
    "G_SUBGROUP_SHUFFLE",
    "T = T, i",
    "The operand of the work-item at this place; undefined if that one is not active.",
    _MEETS,
)
G_SUBGROUP_FIRST = define(
    "G_SUBGROUP_FIRST", "T = T", "The operand of the first active work-item.", _MEETS
)
G_SUBGROUP_ELECT = define(
    "G_SUBGROUP_ELECT", "b =", "True in the first active work-item alone.", _MEETS
)
G_SUBGROUP_BALLOT = define(
    "G_SUBGROUP_BALLOT",
    "I = b",
    "A bit for each active work-item whose operand is true.",
    _MEETS,
    check=_is_ballot,
)
G_SUBGROUP_BALLOT_WORDS = define(
    "G_SUBGROUP_BALLOT_WORDS",
    "i, i, i, i = b",
    "G_SUBGROUP_BALLOT, with each lane a result.",
    _MEETS,
    check=lambda shape: None if shape.type.bits == 32 else "gives four s32",
)
