"""The intrinsics that work across a wave's lanes or on buffers."""

from mir.ir import opcodes as op
from mir.ir.opcode import Opcode
from targets.amdgpu.intrinsics.signatures import define

BALLOT = define("ballot", "M = i1", "A bit for each active lane whose operand is true.")
ICMP = define("icmp", "M = N, N, i32#", "The ballot of a comparison of integers.")
FCMP = define("fcmp", "M = F, F, i32#", "The ballot of a comparison of floats.")
# The generic opcode of each, and the predicates by their numbers.
COMPARISONS: dict[Opcode, tuple[Opcode, dict[int, str]]] = {
    ICMP: (op.G_ICMP, dict(enumerate(op.INTEGER_PREDICATES, 32))),
    FCMP: (op.G_FCMP, dict(enumerate(op.FLOAT_PREDICATES))),
}
MBCNT_LO = define("mbcnt.lo", "i32 = i32, i32", "Adds the mask's ones below this lane.")
MBCNT_HI = define("mbcnt.hi", "i32 = i32, i32", "The same for a mask of lanes 32 to 63.")
WAVEFRONTSIZE = define("wavefrontsize", "i32 =", "The number of lanes.")
WQM_VOTE = define("wqm.vote", "i1 = i1", "Whether it is true in some lane of this group of four.")
KILL = define("kill", "i1", "Ends the lanes where it is false.")

READFIRSTLANE = define("readfirstlane", "T = T", "The first active lane's operand.")
READLANE = define("readlane", "T = T, i32", "One lane's operand.")
WRITELANE = define("writelane", "T = T, i32, T", "The first operand in one lane, else the last.")
PERMLANE64 = define("permlane64", "T = T", "The operand of the lane in the wave's other half.")
BPERMUTE = define("ds.bpermute", "i32 = i32, i32", "The operand of the lane at a byte address.")
UPDATE_DPP = define(
    "update.dpp", "T = T, T, i32#, i32#, i32#, i1#", "A nearby lane's operand, or the old value."
)
PERMLANES = tuple(
    define(name, "T = T, T, i32, i32, i1#, i1#", "Permutes a row of 16 lanes.")
    for name in ("permlane16", "permlanex16")
)
VARIABLE_PERMLANES = tuple(
    define(f"{each.name}.var", "i32 = i32, i32, i32, i1#, i1#", "Each lane picks from a row.")
    for each in PERMLANES
)
# The reductions for which it does not matter how many lanes bring the same value.
IDEMPOTENT_REDUCTIONS: dict[Opcode, Opcode] = {
    define(f"wave.reduce.{name}", "I = I, i32#", "Combines the active lanes' operands."): step
    for name, step in {
        "min": op.G_SMIN,
        "max": op.G_SMAX,
        "umin": op.G_UMIN,
        "umax": op.G_UMAX,
        "and": op.G_AND,
        "or": op.G_OR,
    }.items()
}

IS_SHARED = define("is.shared", "i1 = P", "Whether a flat pointer is to local memory.")
IS_PRIVATE = define("is.private", "i1 = P", "Whether a flat pointer is to private memory.")
MAKE_BUFFER = define("make.buffer.rsrc", "U = P, i16, I, i32", "A buffer's descriptor.")

EXPORTS = (
    define("exp", "i32#, i32#, T, T, T, T, i1#, i1#", "Exports the channels in a mask."),
    define("exp.row", "i32#, i32#, T, T, T, T, i1#, i32", "The same, for a row."),
)
EXPORT_PAIRS = define("exp.compr", "i32#, i32#, V, V, i1#, i1#", "Exports pairs of channels.")

# Each factor's place, its format's place, and how many words the widest format takes.
_MFMA = "v{0}f32 = V, U, v{0}f32, i32#, i32#, i32#, i32, i32#, i32"
_WMMA = "T = i32#, V, i32#, U, i16#, T"
_SCALES = ", i32#, i32#, {0}, i32#, i32#, {0}, i1#, i1#"
MATRIX_PRODUCTS: dict[Opcode, tuple[dict[int, int], int]] = {
    define(f"{name}.f8f6f4", signature, "Multiplies matrices of 8-, 6- or 4-bit floats."): places
    for name, signature, places in (
        ("mfma.scale.f32.16x16x128", _MFMA.format(4), ({0: 3, 1: 4}, 8)),
        ("mfma.scale.f32.32x32x64", _MFMA.format(16), ({0: 3, 1: 4}, 8)),
        ("wmma.f32.16x16x128", _WMMA, ({1: 0, 3: 2}, 16)),
        ("wmma.scale.f32.16x16x128", _WMMA + _SCALES.format("i32"), ({1: 0, 3: 2}, 16)),
        ("wmma.scale16.f32.16x16x128", _WMMA + _SCALES.format("i64"), ({1: 0, 3: 2}, 16)),
    )
}
FORMAT_BITS = {0: 8, 1: 8, 2: 6, 3: 6, 4: 4}

# Each with its form for tensors of up to two dimensions.
TENSOR_COPIES: dict[Opcode, Opcode] = {
    define(name, "v4i32, v8i32, v4i32, v4i32, i32#", "Copies a tensor."): define(
        f"{name}.d2", "v4i32, v8i32, i32#", "Copies a flat tensor."
    )
    for name in ("tensor.load.to.lds", "tensor.store.from.lds")
}

# A struct buffer takes an index before its offsets, and a typed one a format after them.
_ADDRESSES = {"raw": "U, i32, i32", "struct": "U, i32, i32, i32"}
_FORMATS = {"buffer.{}.format": "i32#", "tbuffer.{}": "i32#, i32#"}
_BUFFERS = [(f"{kind}{how}", _ADDRESSES[kind]) for kind in _ADDRESSES for how in ("", ".ptr")]

SCALAR_LOAD = define("s.buffer.load", "T = U, i32, i32#", "Loads constant words.")
# Loads of plain bytes, with the place of the offset that moves them.
BYTE_LOADS: dict[Opcode, int] = {
    define(f"{kind}.buffer.load", f"T = {address}, i32#", "Loads bytes."): address.count(",") - 1
    for kind, address in _BUFFERS
}
BYTE_LOADS[SCALAR_LOAD] = 1
FORMAT_LOADS = tuple(
    define(f"{kind}.{name.format('load')}", f"T = {address}, {rest}", "Loads one element.")
    for kind, address in _BUFFERS
    for name, rest in _FORMATS.items()
)
FORMAT_STORES = tuple(
    define(f"{kind}.{name.format('store')}", f"T, {address}, {rest}", "Stores one element.")
    for kind, address in _ADDRESSES.items()
    for name, rest in _FORMATS.items()
)
