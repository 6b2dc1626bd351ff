"""LLVM's own intrinsics, and the thread ids and barriers of its GPU targets."""

import re

from mir.errors import Refusal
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
    pow frexp modf floor ceil rint copysign canonicalize minnum maxnum minimum maximum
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
    "convert.to.fp16": op.G_PACK_HALF,
    "convert.from.fp16": op.G_UNPACK_HALF,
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
ON_VECTORS = ("masked.", "vector.", "experimental.", "stepvector", "get.active.")
# What a question about the compiler or the machine always gets for an answer.
ANSWERS = {
    "allow.runtime.check": 1,
    "allow.ubsan.check": 1,
    "experimental.widenable.condition": 1,
    "get.rounding": 1,  # to the nearest
    "stacksave": 0,  # stack objects have fixed sizes, so there is nothing to restore
}
translations = Translations()


def base_name(name: str) -> str:
    """`llvm.sqrt.v4f32` is `sqrt`."""
    return _OVERLOAD_SUFFIXES.sub("", name).removeprefix("llvm.")


def translate(b: Builder, call: Call) -> list[Value]:
    """The opcodes' own forms check the arguments' types."""
    start = len(b.instructions)
    results = _translate_by_name(b, call)
    for inst in b.instructions[start:]:
        inst.opcode.verify(inst.shape)
    return results


def _translate_by_name(b: Builder, call: Call) -> list[Value]:
    name = base_name(call.name)
    if re.search(r"(bf16|f128)(\.|$)", call.name) and not name.startswith("amdgcn."):
        return call.keep_name(b)  # no generic opcode works on these floats
    if name == "fmuladd":  # the flag says that it need not be fused
        call.flags |= {"contract"}
    if name in OPCODE_OF:
        return call.as_opcode(b, OPCODE_OF[name])
    if name in translations:
        return call.run(b, translations[name])
    if name.startswith(("spv.", "dx.")):
        from mir.text.builtins import hlsl

        return hlsl.translate(b, call, name.partition(".")[2])
    if name.startswith("amdgcn."):
        from mir.text.builtins import amdgcn

        return call.keep_name(b, amdgcn.opcode_for(name.partition(".")[2]))
    if name.startswith("experimental.constrained."):
        message = f"@{call.name} needs a floating-point environment, which GPUs lack"
        raise Refusal(message, "compile without -frounding-math and -ffp-exception-behavior")
    if name.startswith(ON_VECTORS):
        from mir.text.builtins import llvm_vectors

        if name in llvm_vectors.translations:
            return call.run(b, llvm_vectors.translations[name])
    return call.keep_name(b)


@translations.of("expect", "expect.with.probability", "ptr.annotation", "annotation", "ssa.copy")
@translations.of("launder.invariant.group", "strip.invariant.group", "arithmetic.fence")
def first_argument(b: Builder, call: Call, value: Value, *hints: Value) -> Value:
    return value


@translations.of(*ANSWERS)
def fixed_answer(b: Builder, call: Call, *hints: Value) -> Value:
    return b.constant(call.type, ANSWERS[base_name(call.name)])


@translations.of("stackrestore")
def nothing(b: Builder, call: Call, saved: Value) -> None:
    """No stack object is made after the function's start."""


@translations.of("is.constant")
def is_constant(b: Builder, call: Call, *members: Value) -> Value:
    return b.constant(call.type, all(x.constant for x in members))


@translations.of("objectsize")
def unknown_size(
    b: Builder, call: Call, pointer: Value, wants_least: Value, *hints: Value
) -> Value:
    """The bounds that hold for every object."""
    return b.constant(call.type, 0 if call.immediate(wants_least) else -1)


@translations.of("ubsantrap")
def trap(b: Builder, call: Call, kind: Value) -> None:
    b.trap()


@translations.of("lround", "llround", "lrint", "llrint")
def round_to_integer(b: Builder, call: Call, x: Value) -> Value:
    """Out of range these give some value, which unlike poison is safe to use."""
    whole = b.intrinsic_round(x) if "round" in base_name(call.name) else b.frint(x)
    return b.freeze(b.fptosi(call.type, whole))


@translations.of("sincos", "sincospi")
def sine_and_cosine(b: Builder, call: Call, x: Value) -> list[Value]:
    in_turns = base_name(call.name).endswith("pi")
    opcodes = (op.G_FSINPI, op.G_FCOSPI) if in_turns else (op.G_FSIN, op.G_FCOS)
    return [b.apply(opcode, x, flags=call.flags) for opcode in opcodes]


@translations.of("powi", "ldexp")
def with_integer_power(b: Builder, call: Call, x: Value, power: Value) -> Value:
    """One power may serve all lanes."""
    powers = power if power.type.is_vector else b.vector([power] * x.type.lanes)
    opcode = OPCODES[f"G_F{base_name(call.name).upper()}"]
    return b.build(opcode, [x.type], [x, powers], (), call.flags)[0]


@translations.of(*(f"{sign}mul.fix{sat}" for sign in "su" for sat in ("", ".sat")))
def fixed_point_product(b: Builder, call: Call, x: Value, y: Value, scale: Value) -> Value:
    """The whole product has twice the bits after the point."""
    name, bits = base_name(call.name), x.type.element.bits
    wide, is_signed = x.type.with_bits(2 * bits), name.startswith("s")
    extend, shift = (b.sext, b.ashr) if is_signed else (b.zext, b.lshr)
    product = shift(b.mul(extend(wide, x), extend(wide, y)), call.immediate(scale))
    if name.endswith(".sat"):
        limit = 1 << bits - is_signed
        product = (
            b.smax(b.smin(product, limit - 1), -limit) if is_signed else b.umin(product, limit - 1)
        )
    return b.trunc(x.type, product)


@translations.of("abs")
def absolute(b: Builder, call: Call, x: Value, least_is_poison: Value) -> Value:
    return b.abs(x)


@translations.of("ctlz", "cttz")
def count_zeros(b: Builder, call: Call, x: Value, zero_is_poison: Value) -> list[Value]:
    suffix = "_ZERO_UNDEF" if call.immediate(zero_is_poison) else ""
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
