"""Sync scopes, under the names that LLVM's targets give them."""

from mir.ir.shapes import SCOPES
from mir.text.scanner import Scanner

SPELLINGS = {
    **{scope: scope for scope in SCOPES},
    **dict.fromkeys(("singlethread", "work_item"), "invocation"),
    **dict.fromkeys(("sub_group", "wavefront"), "subgroup"),
    **dict.fromkeys(("work_group", "block"), "workgroup"),
    **dict.fromkeys(("agent", "cluster"), "device"),
    **dict.fromkeys(("", "all_svm_devices"), "system"),
}


def parse_scope(s: Scanner, knows_all: bool = True) -> str:
    """An optional `syncscope("name")`. In place of one that is not known, the widest is safe."""
    if not s.accept("syncscope"):
        return "system"
    s.expect("(")
    position, name = s.position, s.string().removesuffix("one-as").rstrip("-")
    if name not in SPELLINGS and knows_all:
        s.fail(f"unknown sync scope '{name}'", f"use one of {', '.join(SCOPES)}", position)
    s.expect(")")
    return SPELLINGS.get(name, "system")
