"""LLVM's own intrinsics, and the thread ids and barriers of its GPU targets."""

import re

from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.opcode import OPCODES, Opcode
from mir.ir.shapes import Memory
from mir.ir.types import s8, s32
from mir.ir.values import Value
from mir.text.builtins.call import Call, Translations

_OVERLOAD_SUFFIXES = re.compile(r"(\.((v\d+)?(bf|[fip])\d\w*|sl_\w+|t(spirv|dx)\..*))+$")

_SAME_NAME = """smin smax umin umax ucmp scmp fshl fshr ctpop bswap bitreverse fma fabs ptrmask trap
    uadd.sat sadd.sat usub.sat ssub.sat ushl.sat sshl.sat"""
_FLOAT_NAME = """sqrt sin cos tan asin acos atan atan2 sinh cosh tanh exp exp2 exp10 log log2 log10
    pow powi ldexp frexp modf floor ceil rint copysign canonicalize minnum maxnum minimum maximum
    minimumnum maximumnum"""
_REDUCTIONS = "add mul and or xor umin umax smin smax fmin fmax fminimum fmaximum"
OPCODE_OF: dict[str, Opcode] = {
    **{name: OPCODES[f"G_{name.replace('.', '').upper()}"] for name in _SAME_NAME.split()},
    **{name: OPCODES[f"G_F{name.upper()}"] for name in _FLOAT_NAME.split()},
    **{
        f"vector.reduce.{name}": OPCODES[f"G_VECREDUCE_{name.upper()}"]
        for name in _REDUCTIONS.split()
    },
    **{
        f"{sign}{name}.with.overflow": OPCODES[f"G_{sign}{name}O".upper()]
        for sign in "su"
        for name in ("add", "sub", "mul")
    },
    "vector.reduce.fadd": op.G_VECREDUCE_SEQ_FADD,
    "vector.reduce.fmul": op.G_VECREDUCE_SEQ_FMUL,
    "fmuladd": op.G_FMA,
    "trunc": op.G_INTRINSIC_TRUNC,
    "round": op.G_INTRINSIC_ROUND,
    "roundeven": op.G_FRINT,
    "nearbyint": op.G_FRINT,
    "fptosi.sat": op.G_FPTOSI_SAT,
    "fptoui.sat": op.G_FPTOUI_SAT,
    "debugtrap": op.G_TRAP,
    "spv.workgroup.size": op.G_LOCAL_SIZE,
    "spv.num.workgroups": op.G_NUM_GROUPS,
    "spv.global.size": op.G_GLOBAL_SIZE,
    "spv.global.offset": op.G_GLOBAL_OFFSET,
    **{
        f"{target}.{name}": opcode
        for target in ("spv", "dx")
        for name, opcode in {
            "thread.id": op.G_GLOBAL_ID,
            "thread.id.in.group": op.G_LOCAL_ID,
            "group.id": op.G_GROUP_ID,
            "flattened.thread.id.in.group": op.G_LOCAL_INDEX,
        }.items()
    },
}
translations = Translations()


def base_name(name: str) -> str:
    """`llvm.sqrt.v4f32` is `sqrt`."""
    return _OVERLOAD_SUFFIXES.sub("", name).removeprefix("llvm.")


def translate(b: Builder, call: Call) -> list[Value]:
    name = base_name(call.name)
    if name in OPCODE_OF:
        return call.as_opcode(b, OPCODE_OF[name])
    if name in translations:
        return call.run(b, translations[name])
    return call.keep_name(b)


@translations.of("expect", "expect.with.probability", "ptr.annotation", "annotation", "ssa.copy")
@translations.of("launder.invariant.group", "strip.invariant.group", "arithmetic.fence")
def first_argument(b: Builder, call: Call, value: Value, *hints: Value) -> Value:
    return value


@translations.of("abs")
def absolute(b: Builder, call: Call, x: Value, least_is_poison: Value) -> Value:
    return b.abs(x)


@translations.of("ctlz", "cttz")
def count_zeros(b: Builder, call: Call, x: Value, zero_is_poison: Value) -> list[Value]:
    suffix = "_ZERO_UNDEF" * call.immediate(zero_is_poison)
    return call.as_opcode(b, OPCODES[f"G_{base_name(call.name).upper()}{suffix}"], 1)


@translations.of("is.fpclass")
def float_class(b: Builder, call: Call, x: Value, mask: Value) -> Value:
    return b.is_fpclass(x, call.immediate(mask))


def _bytes_at(call: Call, index: int, volatile: Value) -> Memory:
    return Memory(s8, call.parameters[index].align or 1, bool(call.immediate(volatile)))


@translations.of("memcpy", "memcpy.inline", "memmove")
def copy_memory(
    b: Builder, call: Call, to: Value, source: Value, size: Value, volatile: Value
) -> None:
    opcode = op.G_MEMMOVE if "memmove" in call.name else op.G_MEMCPY
    b.apply(opcode, to, source, size, _bytes_at(call, 0, volatile), _bytes_at(call, 1, volatile))


@translations.of("memset", "memset.inline")
def fill_memory(
    b: Builder, call: Call, to: Value, byte: Value, size: Value, volatile: Value
) -> None:
    b.memset(to, byte, size, _bytes_at(call, 0, volatile))


@translations.of(
    *(f"amdgcn.{kind}.id.{axis}" for kind in ("workitem", "workgroup") for axis in "xyz")
)
def amdgpu_id(b: Builder, call: Call) -> Value:
    opcode = op.G_LOCAL_ID if "workitem" in call.name else op.G_GROUP_ID
    return b.build(opcode, [call.type], [b.constant(s32, "xyz".index(base_name(call.name)[-1]))])[0]


@translations.of(*(f"{target}.group.memory.barrier.with.group.sync" for target in ("spv", "dx")))
def group_barrier(b: Builder, call: Call) -> None:
    b.barrier("workgroup", "workgroup", ("local",))


@translations.of("amdgcn.s.barrier")
def amdgpu_barrier(b: Builder, call: Call) -> None:
    b.barrier("workgroup", "workgroup", ())
