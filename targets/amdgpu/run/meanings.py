"""What each instruction of the vector ALU computes, by its name without the types.

Operands are arrays of lanes. Floats have their own type. Integers of up to 32 bits are extended to
64 as their type says, so results are exact, and are then cut or clamped to the destination.
"""

import numpy as np

from targets.amdgpu.run import floats
from targets.amdgpu.run.decoder import Instruction, lacking
from targets.amdgpu.run.floats import Lanes, approximation, fma, maximum, minimum
from targets.amdgpu.run.scalar import COMPARISONS, LOGIC, Meaning
from targets.amdgpu.run.wave import LANES


def _length(x: Lanes) -> Lanes:
    return np.frexp(x)[1].astype(np.int64)


def _leading_zeros(x: Lanes) -> Lanes:
    return np.where(x == 0, -1, 32 - _length(x))


def _ones(count: Lanes) -> Lanes:
    return (1 << (count & 31)) - 1


def _bit_count(x: Lanes) -> Lanes:
    return _parts(x, 1).sum(0)


def _parts(x: Lanes, bits: int, is_signed: bool = False) -> Lanes:
    """A word's fields, lowest first, along a new first axis."""
    parts = x >> np.arange(0, 32, bits)[:, None] & (1 << bits) - 1
    return parts - (parts >> bits - 1 << bits) * is_signed


def _join(parts: Lanes, bits: int) -> Lanes:
    return ((np.array(parts) & (1 << bits) - 1) << np.arange(0, 32, bits)[:, None]).sum(0)


def _signed_field(x: Lanes, low: Lanes, width: Lanes) -> Lanes:
    sign = _ones(width) + 1 >> 1
    return ((x >> (low & 31) & _ones(width)) ^ sign) - sign


def _permute_bytes(x: Lanes, y: Lanes, selectors: Lanes) -> Lanes:
    """Selectors 0 to 7 pick a byte, 8 to 11 the sign of a half, 12 zeros and the others ones."""
    data = np.concatenate([_parts(y, 8), _parts(x, 8)])
    choices = np.vstack([data, -(data[1::2] >> 7), 0 * x, 0 * x - 1])
    return _join(choices[np.minimum(_parts(selectors, 8), 13), LANES], 8)


def _with_carry(total: Lanes) -> tuple[Lanes, Lanes]:
    return total, total >> 32 != 0


def _multiply_add_wide(x: Lanes, y: Lanes, z: Lanes) -> tuple[Lanes, Lanes]:
    """The flag is bit 64 of the exact result."""
    product = (x * y).view(z.dtype)
    total = product + z
    if z.dtype.kind == "u":
        return total, total < z
    return total, np.where((product < 0) == (z < 0), z < 0, total < 0)


def _legacy(x: Lanes, y: Lanes) -> tuple[Lanes, Lanes]:
    """Zero times anything is +0."""
    has_zero = (x == 0) | (y == 0)
    return np.where(has_zero, 0, x), np.where(has_zero, 0, y)


def _frexp_exponent(x: Lanes) -> Lanes:
    return np.where(np.isfinite(x), _length(x), 0)


def _normalized(dtype: str) -> Meaning:
    top = np.iinfo(dtype).max
    low = -1 if dtype.startswith("i") else 0
    return lambda *xs: _join(
        [floats.to_integer(np.rint(x.astype(float).clip(low, 1) * top), dtype) for x in xs], 16
    )


# A key is a whole name without `v_`, or a stem and the operands' kind or width, or a stem alone.
MEANINGS: dict[str, Meaning] = {
    # For integers and floats alike
    "mov": lambda x: x,
    "cndmask": lambda x, y, chosen: np.where(chosen, y, x),
    **dict.fromkeys(("add", "add_nc"), np.add),
    **dict.fromkeys(("sub", "sub_nc"), np.subtract),
    **dict.fromkeys(("subrev", "subrev_nc"), lambda x, y: y - x),
    **dict.fromkeys(("mul", "mul_lo"), np.multiply),
    "min": minimum,
    "max": maximum,
    "min3": lambda x, y, z: minimum(minimum(x, y), z),
    "max3": lambda x, y, z: maximum(maximum(x, y), z),
    "minmax": lambda x, y, z: maximum(minimum(x, y), z),
    "maxmin": lambda x, y, z: minimum(maximum(x, y), z),
    "med3": floats.median,
    # Integers
    **LOGIC,
    "add_co": lambda x, y: _with_carry(x + y),
    "sub_co": lambda x, y: _with_carry(x - y),
    "subrev_co": lambda x, y: _with_carry(y - x),
    "add_co_ci": lambda x, y, carry: _with_carry(x + y + carry),
    "sub_co_ci": lambda x, y, carry: _with_carry(x - y - carry),
    "subrev_co_ci": lambda x, y, carry: _with_carry(y - x - carry),
    "mul_hi": lambda x, y: x * y >> 32,
    "mad": lambda x, y, z: x * y + z,
    **dict.fromkeys(("mad_u64_u32", "mad_i64_i32"), _multiply_add_wide),
    **{
        f"{stem}_{bits}": lambda by, x, bits=bits, shift=shift: shift(
            x, (by % bits).astype(x.dtype)
        )
        for stem, shift in (
            ("lshlrev", np.left_shift),
            ("lshrrev", np.right_shift),
            ("ashrrev", np.right_shift),
        )
        for bits in (16, 32, 64)
    },
    "add3": lambda x, y, z: x + y + z,
    "or3": lambda x, y, z: x | y | z,
    "xor3": lambda x, y, z: x ^ y ^ z,
    "xad": lambda x, y, z: (x ^ y) + z,
    "and_or": lambda x, y, z: x & y | z,
    "lshl_or": lambda x, by, z: x << (by & 31) | z,
    "lshl_add": lambda x, by, z: (x << (by & 31)) + z,
    "add_lshl": lambda x, y, by: x + y << (by & 31),
    "alignbit": lambda high, low, by: (high << 32 | low) >> (by & 31),
    "alignbyte": lambda high, low, by: (high << 32 | low) >> 8 * (by & 3),
    "bfe_u": lambda x, low, width: x >> (low & 31) & _ones(width),
    "bfe_i": _signed_field,
    "bfi": lambda mask, x, y: mask & x | ~mask & y,
    "bfm": lambda width, low: _ones(width) << (low & 31),
    "bfrev": lambda x: _join(_parts(x, 1)[::-1], 1),
    "bcnt": lambda x, y: _bit_count(x) + y,
    "mbcnt_lo": lambda mask, y: _bit_count(mask & _ones(LANES)) + y,
    "mbcnt_hi": lambda mask, y: y,  # no lane is above the first 32
    "clz": _leading_zeros,
    "cls": lambda x: _leading_zeros(np.maximum(x, ~x)),
    "ctz": lambda x: _length(x & -x) - 1,
    "perm": _permute_bytes,
    "lerp": lambda x, y, z: _join(_parts(x, 8) + _parts(y, 8) + _parts(z, 8) % 2 >> 1, 8),
    **{
        f"sad_{bits}": lambda x, y, z, bits=bits: abs(_parts(x, bits) - _parts(y, bits)).sum(0) + z
        for bits in (8, 16, 32)
    },
    # Floats
    **dict.fromkeys(("fma", "fmac", "fmaak", "fmamk"), fma),
    "mul_dx9_zero": lambda x, y: np.multiply(*_legacy(x, y)),
    **dict.fromkeys(("fma_dx9_zero", "fmac_dx9_zero"), lambda x, y, z: fma(*_legacy(x, y), z)),
    "trunc": np.trunc,
    "ceil": np.ceil,
    "floor": np.floor,
    "rndne": np.rint,
    "fract": floats.fraction,
    "ldexp": lambda x, power: np.ldexp(x.astype(np.float64), power.clip(-9999, 9999)),
    "frexp_mant": lambda x: np.frexp(x)[0],
    "frexp_exp": _frexp_exponent,
    **dict.fromkeys(("rcp", "rcp_iflag"), approximation(np.reciprocal)),
    "rsq": approximation(lambda x: 1 / np.sqrt(x)),
    "sqrt": approximation(np.sqrt),
    "exp": approximation(np.exp2),
    "log": approximation(np.log2),
    "sin": lambda x: floats.sine_of_turns(x.astype(np.float64)),
    "cos": lambda x: floats.sine_of_turns(0.25 - abs(np.fmod(x.astype(np.float64), 1))),
    "div_scale": floats.divide_scale,
    "div_fmas": floats.divide_fma,
    "div_fixup": floats.divide_fixup,
    "trig_preop": floats.segment_of_two_over_pi,
    # Conversions. Those that only change the type are made by `meaning_of`.
    **{f"cvt_f32_ubyte{n}": lambda x, n=n: _parts(x, 8)[n].astype(float) for n in range(4)},
    "cvt_off_f32_i4": lambda x: _parts(x, 4, True)[0] / 16,
    "cvt_floor_i32_f32": lambda x: floats.to_integer(np.floor(x), "i4"),
    "cvt_nearest_i32_f32": lambda x: floats.to_integer(np.floor(x.astype(float) + 0.5), "i4"),
    "cvt_pk_rtz": lambda *xs: _join([floats.half_toward_zero(x) for x in xs], 16),
    "cvt_pk_u16_u32": lambda *xs: _join(np.clip(xs, 0, 0xFFFF), 16),
    "cvt_pk_i16_i32": lambda *xs: _join(np.clip(xs, -0x8000, 0x7FFF), 16),
    **{f"cvt_pk_norm_{x}16_f{n}": _normalized(f"{x}2") for x in "iu" for n in (16, 32)},
    "pack": lambda *xs: _join([floats.bits_of(x).astype(np.int64) for x in xs], 16),
}
TESTS: dict[str, Meaning] = COMPARISONS | {
    "f": lambda x, y: LANES < 0,
    "t": lambda x, y: LANES >= 0,
    "o": lambda x, y: (x == x) & (y == y),
    "u": lambda x, y: (x != x) | (y != y),
    "class": floats.classify,
    **{f"n{name}": lambda x, y, test=test: ~test(x, y) for name, test in COMPARISONS.items()},
}


def dot_product(bits: int, signs: int) -> Meaning:
    """The low two bits of `signs` say which operands have signed fields."""

    def dot(x: Lanes, y: Lanes, total: Lanes) -> Lanes:
        return (_parts(x, bits, signs & 1 > 0) * _parts(y, bits, signs & 2 > 0)).sum(0) + total

    return dot


def meaning_of(inst: Instruction) -> Meaning:
    stem, (result, *_), (*_, source) = inst.stem.removeprefix("pk_"), inst.types, inst.types
    if stem.startswith("cmp"):
        return TESTS[stem.partition("_")[2]]
    if stem == "cvt" and result[0] == "f":
        return lambda x: x.astype(np.float64)
    if stem == "cvt":
        return lambda x: floats.to_integer(x, f"{result[0]}{int(result[1:]) // 8}")
    for key in (inst.name.removeprefix("v_"), f"{stem}_{source[0]}", f"{stem}_{source[1:]}", stem):
        if key in MEANINGS:
            return MEANINGS[key]
    raise lacking()
