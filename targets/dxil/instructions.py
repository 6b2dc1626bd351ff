"""The opcodes of selected code: LLVM's own instructions, and `dx.Name` for each DXIL operation.

As in every target, the one attribute lists the operands, with None for each that is a value. The
others are numbers, `undef`, or names such as a predicate. A call's list starts with its overload.
One that makes a handle ends with the resource, which keeps that in the module but is not written.
"""

import functools
from typing import Any

from mir.errors import Refusal
from mir.ir import opcodes as op
from mir.ir.opcode import CONVERGENT, EFFECTS, READS, Opcode
from mir.ir.shapes import Shape
from mir.ir.types import BOOL, FLOAT, Type, f16, f32, f64, handle, i16, i32, i64, s1
from targets.dxil.operations import OPERATIONS, PURE

CALL_PREFIX = "dx."
UNDEF = "undef"
i1 = s1.on(BOOL)
SCALARS = {"i1": i1, "i16": i16, "i32": i32, "i64": i64, "f16": f16, "f32": f32, "f64": f64}
POINTER, EXCHANGED = handle("pointer"), handle("exchanged")  # the latter is what cmpxchg gives
FAST = frozenset(("nnan", "ninf", "nsz", "arcp", "reassoc"))  # all that DXIL's `fast` allows

# By name: the generic opcode with the same meaning, and the number in bitcode.
ARITHMETIC = {
    "add": (op.G_ADD, 0),
    "sub": (op.G_SUB, 1),
    "mul": (op.G_MUL, 2),
    "udiv": (op.G_UDIV, 3),
    "sdiv": (op.G_SDIV, 4),
    "urem": (op.G_UREM, 5),
    "srem": (op.G_SREM, 6),
    "shl": (op.G_SHL, 7),
    "lshr": (op.G_LSHR, 8),
    "ashr": (op.G_ASHR, 9),
    "and": (op.G_AND, 10),
    "or": (op.G_OR, 11),
    "xor": (op.G_XOR, 12),
    "fadd": (op.G_FADD, 0),
    "fsub": (op.G_FSUB, 1),
    "fmul": (op.G_FMUL, 2),
    "fdiv": (op.G_FDIV, 4),
}
CASTS = {
    "trunc": (op.G_TRUNC, 0),
    "zext": (op.G_ZEXT, 1),
    "sext": (op.G_SEXT, 2),
    "fptoui": (op.G_FPTOUI, 3),
    "fptosi": (op.G_FPTOSI, 4),
    "uitofp": (op.G_UITOFP, 5),
    "sitofp": (op.G_SITOFP, 6),
    "fptrunc": (op.G_FPTRUNC, 7),
    "fpext": (op.G_FPEXT, 8),
    "bitcast": (op.G_BITCAST, 11),
}
CONTROL = {"br": op.G_BR, "br.if": op.G_BRCOND, "switch": op.G_SWITCH, "phi": op.G_PHI}
SAME_AS = {
    **{name: opcode for name, (opcode, _) in (ARITHMETIC | CASTS).items()},
    **CONTROL,
    "icmp": op.G_ICMP,
    "fcmp": op.G_FCMP,
    "select": op.G_SELECT,
}
OTHERS = {
    "ret": ("", op.RET.traits),
    "extractvalue": ("t = u", 0),
    "getelementptr": ("t = S, i", 0),
    "load": ("i = t", READS | EFFECTS),
    "store": ("t, i", EFFECTS),
    "atomicrmw": ("i = t, i", READS | EFFECTS),
    "cmpxchg": ("u = t, i, i", READS | EFFECTS),
}
NAMES_RESOURCE = ("CreateHandle", "CreateHandleFromBinding")
# These read only what never changes, so one call can serve for all that are like it.
UNCHANGING = ("CreateHandle", "CBufferLoadLegacy", "GetDimensions", "CheckAccessFullyMapped")


@functools.cache
def dxil_opcode(name: str) -> Opcode | None:
    if like := SAME_AS.get(name):
        return Opcode(name, like.form, "", like.traits, ("words",), like.check, like.group)
    if name in OTHERS:
        form, traits = OTHERS[name]
        return Opcode(name, form, "", traits, ("words",))
    if not (called := called_by(name)):
        return None
    is_pure = OPERATIONS[called].attribute == PURE or called in UNCHANGING
    return Opcode(
        name, "T... = T...", "", (READS | EFFECTS | CONVERGENT) * (not is_pure), ("words",)
    )


def called_by(opcode: str) -> str:
    """The operation that an opcode's name stands for, if any."""
    name = opcode.removeprefix(CALL_PREFIX)
    return name if name != opcode and name in OPERATIONS else ""


def words_of(shape: Shape) -> tuple[Any, ...]:
    """The operands that are not values."""
    return tuple(word for word in shape.attributes[0] if word is not None)


def type_named(name: str) -> Type:
    """A struct is opaque to registers: only `extractvalue` looks inside."""
    return SCALARS.get(name) or handle(name)


@functools.lru_cache(maxsize=64)
def name_of(type: Type) -> str:
    if type.is_handle:
        return str(type.detail)
    name = f"{'f' if type.bank == FLOAT else 'i'}{type.bits}"
    if not type.is_scalar or name not in SCALARS:
        raise Refusal(f"DXIL has no values of type {type}")
    return name
