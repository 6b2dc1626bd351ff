"""The `llvm.amdgcn.*` intrinsics that are one instruction, or nearly."""

import functools
from collections.abc import Callable
from typing import Any

from mir.errors import Refusal
from mir.ir import opcodes as op
from mir.ir.types import s32, scalar
from mir.ir.values import Value
from mir.rewrite.rewriter import RuleFunction
from targets.amdgpu.calls import APERTURES, KERNEL, PRELOADED, immediate, is_named, name_of
from targets.amdgpu.opcodes import SGPR, VGPR
from targets.amdgpu.select.builder import (
    EXEC,
    LANES,
    S32,
    V32,
    Number,
    SelectionBuilder,
    selector,
)

_FLOAT_FUNCTIONS = "rcp rsq sqrt log sin cos fract ldexp frexp.mant div.fixup div.fmas trig.preop"
# These take the call's operands as they are. `{}` is the width of the first.
INSTRUCTIONS = {
    **{name: f"v_{name.replace('.', '_')}_f{{}}" for name in _FLOAT_FUNCTIONS.split()},
    "exp2": "v_exp_f{}",
    "class": "v_cmp_class_f{}",
    "fmed3": "v_med3_f{}",
    "fmul.legacy": "v_mul_dx9_zero_f32",
    "fma.legacy": "v_fma_dx9_zero_f32",
    "cvt.pkrtz": "v_cvt_pk_rtz_f16_f32",
    "cvt.pknorm.i16": "v_cvt_pk_norm_i16_f32",
    "cvt.pknorm.u16": "v_cvt_pk_norm_u16_f32",
    "cvt.pk.i16": "v_cvt_pk_i16_i32",
    "cvt.pk.u16": "v_cvt_pk_u16_u32",
    "ubfe": "v_bfe_u{}",
    "sbfe": "v_bfe_i{}",
    "sffbh": "v_cls_i{}",
    "perm": "v_perm_b32",
    "alignbyte": "v_alignbyte_b32",
    "lerp": "v_lerp_u8",
    "sad.u8": "v_sad_u8",
    "mul.u24": "v_mul_u32_u24",
    "mul.i24": "v_mul_i32_i24",
    "mulhi.u24": "v_mul_hi_u32_u24",
    "mulhi.i24": "v_mul_hi_i32_i24",
    "mbcnt.lo": "v_mbcnt_lo_u32_b32",
    "mbcnt.hi": "v_mbcnt_hi_u32_b32",
    "ds.bpermute": "ds_bpermute_b32",
    "ds.permute": "ds_permute_b32",
}
CACHE_BITS = ("glc", "slc", "dlc")  # of a buffer access's last operand, from bit 0
HINTS = ("wave.barrier", "sched.barrier", "sched.group.barrier", "iglp.opt")


def _selects(*names: str) -> Callable[[RuleFunction], RuleFunction]:
    """Register a rule. Calls come from the input, so their arguments have to be counted."""

    def register(rule: RuleFunction) -> RuleFunction:
        @functools.wraps(rule)
        def checked(b: SelectionBuilder, *operands: Value) -> Any:
            code = rule.__code__
            if not code.co_flags & 4 and len(operands) != code.co_argcount - 1:
                raise Refusal(f"@{b.shape.attributes[0]} takes {code.co_argcount - 1} arguments")
            return rule(b, *operands)

        selector.rule(*op.INTRINSICS, when=is_named(*names))(checked)
        return rule

    return register


@_selects(*INSTRUCTIONS)
def same_instruction(b: SelectionBuilder, x: Value, *others: Value) -> Value:
    """The intrinsic is named after it."""
    name = INSTRUCTIONS[name_of(b.shape)].format(x.type.bits)
    if "u24" in name or "i24" in name:
        _require_word(b)
    return b.instruction(name, b.type, x, *others)


def _require_word(b: SelectionBuilder) -> None:
    if b.type.plain is not s32:
        raise Refusal(f"@{b.shape.attributes[0]} is supported only for 32 bits")


@_selects("frexp.exp")
def exponent_of(b: SelectionBuilder, x: Value) -> Value:
    """A half's exponent has 16 bits."""
    if x.type.bits > 16:
        return b.instruction(f"v_frexp_exp_i32_f{x.type.bits}", b.type, x)
    return b.v_bfe_i32(b.type, b.v_frexp_exp_i16_f16(V32, x), 0, 16)


@_selects("div.scale")
def scale_for_division(b: SelectionBuilder, x: Value, y: Value, of_dividend: Value) -> list[Value]:
    """The instruction takes the one to scale, and then both."""
    chosen = x if immediate(b, of_dividend) else y
    return b.several(f"v_div_scale_f{x.type.bits}", b.type, LANES, chosen, y, x)


@_selects(*PRELOADED)
def read_preloaded(b: SelectionBuilder) -> Value:
    """The wave starts with it in a register."""
    return b.PRELOADED(b.type, PRELOADED[name_of(b.shape)])


@_selects(*APERTURES)
def read_aperture(b: SelectionBuilder) -> Value:
    """It can be read only as a pair."""
    return b.s_mov_b64(b.type, APERTURES[name_of(b.shape)])


@_selects(KERNEL)
def state_needs(b: SelectionBuilder, *needs: Value) -> None:
    """The emitter writes them into the descriptor."""
    b.KERNEL(*(Number(immediate(b, each)) for each in needs))


@_selects(*HINTS)
def drop_scheduling_hint(b: SelectionBuilder, *operands: Value) -> None:
    """Instructions are never reordered."""


@_selects("s.sleep", "s.waitcnt")
def wait_as_told(b: SelectionBuilder, count: Value) -> None:
    """The operand is the instruction's field."""
    b.instruction(name_of(b.shape).replace(".", "_"), immediate(b, count) & 0xFFFF)


# Across lanes


@_selects("ballot")
def keep_active_bits(b: SelectionBuilder, x: Value) -> Value:
    """The bits of inactive lanes mean nothing in a mask."""
    return b.s_and_b32(b.type, x, EXEC)


@_selects("readfirstlane")
def read_first_lane(b: SelectionBuilder, x: Value) -> Value:
    """A scalar is the same in all lanes."""
    return b.on(SGPR, x)


@_selects("readlane")
def read_lane(b: SelectionBuilder, x: Value, lane: Value) -> Value:
    """A scalar is the same in all lanes."""
    return x if x.type.bank == SGPR else b.v_readlane_b32(b.type, x, lane)


@_selects("writelane")
def write_lane(b: SelectionBuilder, x: Value, lane: Value, old: Value) -> Value:
    """A select spares an inactive lane, where the register may hold another value."""
    own = b.v_mbcnt_lo_u32_b32(V32, -1, 0)
    is_chosen = b.v_cmp_eq_u32(LANES, b.s_and_b32(S32, b.on(SGPR, lane), 31), own)
    return b.v_cndmask_b32(b.type, old, b.on(SGPR, x), is_chosen)


@_selects("permlane16", "permlanex16")
def permute_in_rows(
    b: SelectionBuilder, old: Value, x: Value, low: Value, high: Value, fi: Value, bound: Value
) -> Value:
    """Two scalar words hold a source for each of 16 lanes."""
    bits = immediate(b, fi) | immediate(b, bound) << 1
    flags = ["op_sel", bits] if bits else []
    return b.instruction(f"v_{name_of(b.shape)}_b32", b.type, b.on(VGPR, x), low, high, old, *flags)


@_selects("permlane64")
def keep_own_half(b: SelectionBuilder, x: Value) -> Value:
    """It swaps the halves of a wave of 64, and does nothing in one of 32."""
    return b.on(VGPR, x)


@_selects("update.dpp")
def move_with_dpp(
    b: SelectionBuilder,
    old: Value,
    x: Value,
    control: Value,
    rows: Value,
    banks: Value,
    bound: Value,
) -> Value:
    """Lanes that the masks leave out keep the old value."""
    pattern = immediate(b, control)
    is_row_shift = 0x100 < pattern < 0x130 and pattern % 16 != 0
    if not (pattern < 0x100 or is_row_shift or pattern in (0x140, 0x141, *range(0x150, 0x170))):
        raise Refusal(f"gfx1100 has no DPP control {pattern:#x}")
    masks = "row_mask", immediate(b, rows) & 15, "bank_mask", immediate(b, banks) & 15
    flags = ["bound_ctrl"] * immediate(b, bound)
    return b.v_mov_b32_dpp(b.type, b.on(VGPR, x), old, "dpp_ctrl", pattern, *masks, *flags)


@_selects("mov.dpp")
def move_over_nothing(
    b: SelectionBuilder, x: Value, control: Value, rows: Value, banks: Value, bound: Value
) -> Value:
    """Lanes that the masks leave out are undefined."""
    return move_with_dpp(b, b.undef(s32), x, control, rows, banks, bound)


@_selects("ds.swizzle")
def swizzle(b: SelectionBuilder, x: Value, pattern: Value) -> Value:
    """The pattern is in the offset field."""
    return b.ds_swizzle_b32(b.type, x, "offset", immediate(b, pattern) & 0xFFFF)


# Buffers


@_selects("make.buffer.rsrc")
def describe_buffer(
    b: SelectionBuilder, base: Value, stride: Value, size: Value, flags: Value
) -> Value:
    """The stride shares the second word with the address's 16 highest bits."""
    unit, type = "s" if b.is_scalar else "v", s32.on(b.type.bank)
    low, high = b.words(base)
    high = b.instruction(f"{unit}_and_b32", type, high, 0xFFFF)
    above = b.s_lshl_b32(type, stride, 16) if b.is_scalar else b.v_lshlrev_b32(type, 16, stride)
    high = b.instruction(f"{unit}_or_b32", type, high, above)
    return b.join(b.type, [low, high, b.words(size)[0], flags])


def _buffer_operands(b: SelectionBuilder, *operands: Value) -> list[Value | str]:
    resource, offset, scalar_offset, policy = operands
    if resource.type.bits != scalar(128).bits:
        raise Refusal(f"@{b.shape.attributes[0]} needs a descriptor of four words")
    bits = [name for at, name in enumerate(CACHE_BITS) if immediate(b, policy) >> at & 1]
    return [offset, resource, scalar_offset, "offen", *bits]


@_selects("raw.buffer.load", "raw.ptr.buffer.load")
def load_from_buffer(
    b: SelectionBuilder, resource: Value, offset: Value, scalar_offset: Value, policy: Value
) -> Value:
    """The machine checks the bounds, and gives zero outside them."""
    name = f"buffer_load_{'b' if b.type.bits >= 32 else 'u'}{b.type.bits}"
    return b.instruction(
        name, b.type, *_buffer_operands(b, resource, offset, scalar_offset, policy)
    )


@_selects("raw.buffer.store", "raw.ptr.buffer.store")
def store_to_buffer(
    b: SelectionBuilder,
    x: Value,
    resource: Value,
    offset: Value,
    scalar_offset: Value,
    policy: Value,
) -> None:
    """The machine checks the bounds, and drops a store outside them."""
    where = _buffer_operands(b, resource, offset, scalar_offset, policy)
    b.instruction(f"buffer_store_b{x.type.bits}", x, *where)
