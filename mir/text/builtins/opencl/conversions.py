"""The `convert_` functions, with saturation and the four rounding modes.

Generic conversions round to the nearest. For another mode, the nearest result is converted back,
which is exact, and moves by one step if it lies on the wrong side.
"""

from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.types import FLOAT_NAMES, Type
from mir.ir.values import Value
from mir.text.builtins.opencl.family import Family, Overload
from mir.text.builtins.opencl.mangling import FLOATING, SIGNED, UNSIGNED

LANES = ("", "2", "3", "4", "8", "16")
MODES = ("", "_rte", "_rtz", "_rtp", "_rtn")
KINDS = {
    **dict.fromkeys(("char", "short", "int", "long"), SIGNED),
    **dict.fromkeys(("uchar", "ushort", "uint", "ulong"), UNSIGNED),
    **dict.fromkeys(("half", "float", "double"), FLOATING),
}
TO_WHOLE = {"rte": op.G_FRINT, "rtp": op.G_FCEIL, "rtn": op.G_FFLOOR}

family = Family()


def rounding_mode(name: str) -> str:
    """Empty for the default."""
    return next((mode[1:] for mode in MODES[1:] if mode in name), "")


@family.of(
    "t",
    *(
        f"convert_{type}{lanes}{saturation}{mode}"
        for type in KINDS
        for lanes in LANES
        for saturation in ("", "_sat")
        for mode in MODES
    ),
)
def convert_function(b: Builder, call: Overload, x: Value) -> Value:
    target = KINDS[call.function.split("_")[1].rstrip("123468")]
    return convert(b, call, x, call.pick(SIGNED, UNSIGNED, FLOATING), target)


def convert(
    b: Builder, call: Overload, x: Value, source: str, target: str, saturates: bool = False
) -> Value:
    type, name = call.type, call.name
    saturates, mode = saturates or "_sat" in name, rounding_mode(name)
    floats = [each for each, kind in ((x.type, source), (type, target)) if kind == FLOATING]
    has_floats = all(each.element.bits in FLOAT_NAMES for each in floats)
    if type.lanes != x.type.lanes or not type.element.is_scalar or not has_floats:
        raise call.mismatch(f"cannot turn {x.type} into {type}")
    if source == target == FLOATING:
        return _float_to_float(b, type, x, mode)
    if target == FLOATING:
        return _integer_to_float(b, type, x, source == SIGNED, mode)
    if source == FLOATING:
        whole = b.apply(TO_WHOLE[mode], x) if mode in TO_WHOLE else x
        return _float_to_integer(b, type, whole, target == SIGNED, saturates)
    if saturates:
        x = _clamp(b, x, source == SIGNED, _range(type, target == SIGNED))
    return b.resize(type, x, op.G_SEXT if source == SIGNED else op.G_ZEXT)


def _range(type: Type, is_signed: bool) -> range:
    end = 1 << type.element.bits - is_signed
    return range(-end if is_signed else 0, end)


def _clamp(b: Builder, x: Value, is_signed: bool, allowed: range) -> Value:
    possible = _range(x.type, is_signed)
    if allowed.start > possible.start:
        x = b.smax(x, allowed.start)
    if allowed.stop < possible.stop:
        x = (b.smin if is_signed else b.umin)(x, allowed.stop - 1)
    return x


def _float_to_integer(b: Builder, type: Type, x: Value, is_signed: bool, saturates: bool) -> Value:
    if saturates:
        return (b.fptosi_sat if is_signed else b.fptoui_sat)(type, x)
    return (b.fptosi if is_signed else b.fptoui)(type, x)


def _float_to_float(b: Builder, type: Type, x: Value, mode: str) -> Value:
    if type.bits >= x.type.bits:
        return b.resize(type, x, op.G_FPEXT)
    nearest = b.fptrunc(type, x)
    return (
        nearest if mode in ("", "rte") else redirect(b, nearest, b.fpext(x.type, nearest), x, mode)
    )


def redirect(b: Builder, nearest: Value, back: Value, x: Value, mode: str) -> Value:
    """Round `x` by another mode. `back` is `nearest` at the width of `x`."""
    size, exact = b.fabs(back), b.fabs(x)
    return _step(b, nearest, b.fcmp("ogt", size, exact), b.fcmp("olt", size, exact), mode)


def _integer_to_float(b: Builder, type: Type, x: Value, is_signed: bool, mode: str) -> Value:
    nearest = (b.sitofp if is_signed else b.uitofp)(type, x)
    if mode in ("", "rte"):
        return nearest
    size, exact = b.fabs(nearest), b.abs(x) if is_signed else x
    fits = b.fcmp("olt", size, 2.0 ** min(x.type.element.bits, 1023))
    back = b.fptoui(x.type, b.select(fits, size, 0.0))
    too_far = b.or_(b.not_(fits), b.icmp("ugt", back, exact))
    return _step(b, nearest, too_far, b.and_(fits, b.icmp("ult", back, exact)), mode)


def _step(b: Builder, nearest: Value, too_far: Value, too_near: Value, mode: str) -> Value:
    """A float's bits, as an integer, count the steps from zero."""
    inward = b.sub(nearest, b.zext(nearest.type, too_far))
    if mode == "rtz":
        return inward
    outward = b.add(nearest, b.zext(nearest.type, too_near))
    return b.select(b.icmp("sge" if mode == "rtp" else "slt", nearest, 0), outward, inward)
