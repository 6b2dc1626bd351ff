"""Pointers, loads, stores, copies, masked access and atomics."""

from collections.abc import Callable
from typing import Any

from mir.ir.opcode import ALLOCATES, EFFECTS, READS, Opcode, Spread, define, lanewise
from mir.ir.opcodes import floating, integer
from mir.ir.shapes import Shape

_ACCESS = ("memory",)
_UPDATES = READS | EFFECTS


def _same_lanes(shape: Shape) -> str | None:
    letters = shape.opcode.letters(len(shape.results), len(shape.operands))
    pairs = zip(letters, shape.types, strict=True)
    lanes = {type.lanes for letter, type in pairs if letter.isupper()}
    return None if len(lanes) <= 1 else "needs one number of lanes"


def _changes_space(shape: Shape) -> str | None:
    result, source = shape.types
    fits = result.lanes == source.lanes and result.address_space != source.address_space
    return None if fits else "must change the address space and keep the lanes"


def _access_fits(shape: Shape) -> str | None:
    register, memory = shape.types[0].plain, shape.memory.type
    if register is memory or 0 < register.bytes == memory.bytes:
        return None
    if (
        register.lanes == memory.lanes
        and register.element.is_scalar
        and memory.bits < register.bits
    ):
        return None
    return f"cannot access {memory} in memory as {register}"


def _access_widens(shape: Shape) -> str | None:
    register, memory = shape.type, shape.memory.type
    fits = register.lanes == memory.lanes and memory.bits < register.bits
    return None if fits else f"must widen, but loads {memory} into {register}"


def _fills_bytes(shape: Shape) -> str | None:
    return None if shape.operands[1].bits == 8 else "fills with an s8"


def _is_object(shape: Shape) -> str | None:
    size, align = shape.attributes
    fits = size >= 0 and align > 0 and align & (align - 1) == 0
    return None if fits else "needs a size, and a power of two as its alignment"


def _atomic(operation: str, letter: str, description: str, update: Callable[..., Any]) -> Opcode:
    """Its meaning gives the new contents from the old ones and the operand."""
    form, text = f"{letter} = p, {letter}", f"Atomically {description}; gives the old value."
    return define(
        f"G_ATOMICRMW_{operation}", form, text, _UPDATES, attributes=_ACCESS, meaning=update
    )


G_FRAME_INDEX = define(
    "G_FRAME_INDEX",
    "p =",
    "A stack object of a size and an alignment.",
    ALLOCATES,
    attributes=("integer", "integer"),
    check=_is_object,
)
G_GLOBAL_VALUE = define("G_GLOBAL_VALUE", "p = S", "The address of a global.")
G_PTR_ADD = lanewise(
    "G_PTR_ADD",
    "P = P, I",
    "Moves a pointer by a signed number of bytes.",
    meaning=lambda address, bytes: address + bytes.signed,
)
G_PTR_INDEX = define(
    "G_PTR_INDEX",
    "p = p, i",
    "Moves a pointer by a signed number of steps of so many bytes.",
    attributes=("integer",),
    meaning=lambda address, index, step: address + index.signed * step,
)
G_PTRMASK = lanewise(
    "G_PTRMASK",
    "P = P, I",
    "Clears the address bits that the mask lacks.",
    meaning=lambda address, mask: address & (mask | -1 << mask.bits),
    spread=Spread.MOVES,
)
G_PTRTOINT = lanewise(
    "G_PTRTOINT",
    "I = P",
    "The address, truncated or zero-extended.",
    meaning=lambda address: address,
    spread=Spread.MOVES,
)
G_INTTOPTR = lanewise(
    "G_INTTOPTR",
    "P = I",
    "The pointer with this address.",
    meaning=lambda address: address,
    spread=Spread.MOVES,
)
G_ADDRSPACE_CAST = lanewise(
    "G_ADDRSPACE_CAST",
    "P = Q",
    "The same object in another address space.",
    check=_changes_space,
    meaning=lambda address: address,
    spread=Spread.MOVES,
)

G_LOAD = define(
    "G_LOAD",
    "T = p",
    "Loads; bits beyond the memory's are undefined.",
    READS,
    attributes=_ACCESS,
    check=_access_fits,
)
G_ZEXTLOAD = define(
    "G_ZEXTLOAD",
    "I = p",
    "Loads and zero-extends.",
    READS,
    attributes=_ACCESS,
    check=_access_widens,
)
G_SEXTLOAD = define(
    "G_SEXTLOAD",
    "I = p",
    "Loads and sign-extends.",
    READS,
    attributes=_ACCESS,
    check=_access_widens,
)
G_STORE = define(
    "G_STORE",
    "T, p",
    "Stores, truncating to the memory's type.",
    EFFECTS,
    attributes=_ACCESS,
    check=_access_fits,
)
G_MEMCPY = define(
    "G_MEMCPY",
    "p, q, i",
    "Copies bytes to the first pointer; no partial overlap.",
    _UPDATES,
    attributes=_ACCESS * 2,
)
G_MEMMOVE = define(
    "G_MEMMOVE", "p, q, i", "Copies bytes that may overlap.", _UPDATES, attributes=_ACCESS * 2
)
G_MEMSET = define(
    "G_MEMSET",
    "p, i, j",
    "Fills with a byte, so many times.",
    EFFECTS,
    attributes=_ACCESS,
    check=_fills_bytes,
)

# The memory operand gives the alignment of the one pointer, or of each.
_MASKED = {"attributes": _ACCESS, "check": _same_lanes}
G_MASKED_LOAD = define(
    "G_MASKED_LOAD",
    "T = p, B, T",
    "Loads the enabled lanes; the last operand fills the rest.",
    READS,
    **_MASKED,
)
G_MASKED_STORE = define(
    "G_MASKED_STORE", "T, p, B", "Stores the enabled lanes.", EFFECTS, **_MASKED
)
G_MASKED_GATHER = define(
    "G_MASKED_GATHER",
    "T = P, B, T",
    "Loads each enabled lane from its own pointer.",
    READS,
    **_MASKED,
)
G_MASKED_SCATTER = define(
    "G_MASKED_SCATTER",
    "T, P, B",
    "Stores each enabled lane at its own pointer, in order.",
    EFFECTS,
    **_MASKED,
)
G_MASKED_EXPANDLOAD = define(
    "G_MASKED_EXPANDLOAD",
    "T = p, B, T",
    "Loads consecutive elements into the enabled lanes.",
    READS,
    **_MASKED,
)
G_MASKED_COMPRESSSTORE = define(
    "G_MASKED_COMPRESSSTORE",
    "T, p, B",
    "Stores the enabled lanes next to each other.",
    EFFECTS,
    **_MASKED,
)
G_MASKED_HISTOGRAM = define(
    "G_MASKED_HISTOGRAM",
    "P, i, B",
    "Updates the integer at each enabled pointer: add, uaddsat, umax or umin.",
    _UPDATES,
    attributes=("update", "memory"),
    check=_same_lanes,
)

G_ATOMICRMW_XCHG = _atomic("XCHG", "t", "replaces", lambda old, x: x)
G_ATOMICRMW_ADD = _atomic("ADD", "i", "adds", integer.G_ADD)
G_ATOMICRMW_SUB = _atomic("SUB", "i", "subtracts", integer.G_SUB)
G_ATOMICRMW_AND = _atomic("AND", "i", "ands", integer.G_AND)
G_ATOMICRMW_NAND = _atomic("NAND", "i", "ands and inverts", lambda old, x: ~(old & x))
G_ATOMICRMW_OR = _atomic("OR", "i", "ors", integer.G_OR)
G_ATOMICRMW_XOR = _atomic("XOR", "i", "exclusive-ors", integer.G_XOR)
G_ATOMICRMW_MAX = _atomic("MAX", "i", "keeps the signed maximum", integer.G_SMAX)
G_ATOMICRMW_MIN = _atomic("MIN", "i", "keeps the signed minimum", integer.G_SMIN)
G_ATOMICRMW_UMAX = _atomic("UMAX", "i", "keeps the unsigned maximum", integer.G_UMAX)
G_ATOMICRMW_UMIN = _atomic("UMIN", "i", "keeps the unsigned minimum", integer.G_UMIN)
G_ATOMICRMW_UINC_WRAP = _atomic(
    "UINC_WRAP", "i", "counts up, to 0 after the operand", lambda old, x: 0 if old >= x else old + 1
)
G_ATOMICRMW_UDEC_WRAP = _atomic(
    "UDEC_WRAP",
    "i",
    "counts down, to the operand after 0",
    lambda old, x: x if old == 0 or old > x else old - 1,
)
G_ATOMICRMW_USUB_COND = _atomic(
    "USUB_COND", "i", "subtracts unless that wraps", lambda old, x: old - x if old >= x else old
)
G_ATOMICRMW_USUB_SAT = _atomic("USUB_SAT", "i", "subtracts, stopping at 0", integer.G_USUBSAT)
G_ATOMICRMW_FADD = _atomic("FADD", "F", "adds floats", floating.G_FADD)
G_ATOMICRMW_FSUB = _atomic("FSUB", "F", "subtracts floats", floating.G_FSUB)
G_ATOMICRMW_FMAX = _atomic("FMAX", "F", "applies G_FMAXNUM", floating.G_FMAXNUM)
G_ATOMICRMW_FMIN = _atomic("FMIN", "F", "applies G_FMINNUM", floating.G_FMINNUM)
G_ATOMICRMW_FMAXIMUM = _atomic("FMAXIMUM", "F", "applies G_FMAXIMUM", floating.G_FMAXIMUM)
G_ATOMICRMW_FMINIMUM = _atomic("FMINIMUM", "F", "applies G_FMINIMUM", floating.G_FMINIMUM)
G_ATOMIC_CMPXCHG = define(
    "G_ATOMIC_CMPXCHG",
    "n = p, n, n",
    "Atomically stores the last operand if memory equals the one before; gives the old value.",
    _UPDATES,
    attributes=_ACCESS,
)
G_ATOMIC_CMPXCHG_WITH_SUCCESS = define(
    "G_ATOMIC_CMPXCHG_WITH_SUCCESS",
    "n, b = p, n, n",
    "G_ATOMIC_CMPXCHG, and whether it stored.",
    _UPDATES,
    attributes=_ACCESS,
)
G_FENCE = define(
    "G_FENCE",
    "",
    "Orders accesses to some kinds of memory.",
    _UPDATES,
    attributes=("ordering", "scope", "fences"),
)
