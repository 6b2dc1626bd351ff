"""OpenCL C's built-in functions, under their mangled names."""

import re
from typing import Any

from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.opcode import OPCODES
from mir.ir.shapes import Memory
from mir.ir.values import Value
from mir.text.builtins.call import Call, Translations

OPCODE_OF = {
    **{
        f"get_{n}": OPCODES[f"G_{n.upper()}"]
        for n in [
            "global_id",
            "local_id",
            "group_id",
            "global_size",
            "local_size",
            "num_groups",
            "global_offset",
            "work_dim",
        ]
    },
    **{
        n: OPCODES[f"G_F{n.upper()}"]
        for n in [
            "sqrt",
            "sin",
            "cos",
            "atan",
            "atan2",
            "tanh",
            "exp",
            "log",
            "log10",
            "pow",
            "floor",
            "ceil",
            "rint",
        ]
    },
    "fabs": op.G_FABS,
    "fmod": op.G_FREM,
    "fmin": op.G_FMINNUM,
    "fmax": op.G_FMAXNUM,
}
translations = Translations()


def _base(name: str) -> str:
    found = re.match(r"_Z(\d{1,4})", name)
    return name[found.end() : found.end() + int(found[1])] if found else ""


def is_builtin(name: str) -> bool:
    return _base(name) in OPCODE_OF or _base(name) in translations


def translate(b: Builder, call: Call) -> list[Value]:
    name = _base(call.name)
    return (
        call.as_opcode(b, OPCODE_OF[name]) if name in OPCODE_OF else call.run(b, translations[name])
    )


@translations.of("barrier")
def barrier(b: Builder, call: Call, flags: Value) -> None:
    bits = -1 if flags.integer is None else flags.integer
    b.barrier("workgroup", "workgroup", tuple(f for i, f in enumerate(op.FENCES) if bits >> i & 1))


@translations.of("atomic_add")
def atomic_add(b: Builder, call: Call, pointer: Value, x: Value) -> Any:
    return b.atomicrmw_add(
        pointer, x, Memory(x.type, x.type.bytes, ordering="monotonic", scope="device")
    )
