"""Calls to intrinsics: LLVM's `llvm.amdgcn.*`, and a few `gmir.*` of the target's own."""

import functools
from collections.abc import Callable

from mir.analysis.uniformity import FOLLOWS, UNIFORM, VARIES, generic_behaviour
from mir.errors import Refusal
from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.shapes import Shape
from mir.ir.types import INT, Type, s32
from mir.ir.values import Value
from mir.text.builtins.amdgcn import opcode_for
from mir.text.builtins.llvm import base_name

FACT = "gmir.fact"  # a number that depends on the kernel; `facts.py` fills it in
KERNEL = "gmir.kernel"  # carries the kernel's needs to the emitter
WORK_ITEM_IDS = "gmir.workitem.ids"
APERTURES = {"gmir.aperture.local": "src_shared_base", "gmir.aperture.private": "src_private_base"}
# The registers that a wave starts with.
PRELOADED = {
    "kernarg.segment.ptr": "kernarg_segment_ptr",
    "dispatch.ptr": "dispatch_ptr",
    "dispatch.id": "dispatch_id",
    "queue.ptr": "queue_ptr",
    WORK_ITEM_IDS: "workitem_ids",
    **{f"gmir.group.{axis}": f"workgroup_id_{axis}" for axis in "xyz"},
}
# These give a scalar register, whatever their operands are.
GIVE_SCALARS = {
    *PRELOADED.keys() - {WORK_ITEM_IDS},
    *APERTURES,
    *("ballot", "readlane", "readfirstlane"),
}
_DEPEND_ON_LANE = (WORK_ITEM_IDS, "mbcnt.lo", "mbcnt.hi")


@functools.lru_cache(maxsize=1024)
def _short_name(name: str) -> str:
    return base_name(name).removeprefix("amdgcn.")


def name_of(shape: Shape) -> str:
    """`llvm.amdgcn.rcp.f32` is `rcp`. An instruction that is no intrinsic has no name."""
    return _short_name(shape.attributes[0]) if shape.opcode in op.INTRINSICS else ""


def is_named(*names: str) -> Callable[[Shape], bool]:
    return lambda shape: name_of(shape) in names


def intrinsic(b: Builder, name: str, type: Type, *operands: Value | int) -> Value:
    """A call by its short name. Numbers are 32-bit constants."""
    values = [b.constant(s32, x) if isinstance(x, int) else x for x in operands]
    is_own = name.startswith("gmir.")
    attributes = name if is_own else f"llvm.amdgcn.{name}", (INT,) * (1 + len(values))
    return b.build(op.G_INTRINSIC if is_own else opcode_for(name), [type], values, attributes)[0]


def immediate(b: Builder, x: Value) -> int:
    if x.integer is None:
        raise Refusal(f"@{b.shape.attributes[0]} needs a constant argument")
    return x.integer


def behaviour(shape: Shape) -> int:
    """How a result varies between lanes, for the uniformity analysis."""
    name = name_of(shape)
    if not name:
        return generic_behaviour(shape)
    if name in GIVE_SCALARS or name in ("icmp", "fcmp"):
        return UNIFORM
    is_pure = name.startswith("gmir.") or opcode_for(name) is op.G_INTRINSIC
    return FOLLOWS if is_pure and name not in _DEPEND_ON_LANE else VARIES
