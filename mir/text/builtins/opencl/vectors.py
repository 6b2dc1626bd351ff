"""The geometric functions, and shuffles."""

from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.values import Value
from mir.text.builtins.opencl.family import Family, Overload
from mir.text.builtins.opencl.integers import integer_dot

family = Family()
family.opcodes("F", {"normalize": op.G_FNORMALIZE})


def dot_product(b: Builder, x: Value, y: Value) -> Value:
    return b.fdot(x.type.element, x, y) if x.type.is_vector else b.fmul(x, y)


@family.of("TT", "dot")
def dot(b: Builder, call: Overload, x: Value, y: Value) -> Value:
    result: Value = integer_dot(b, call, x, y) if _is_integer(call) else dot_product(b, x, y)
    return result


def _is_integer(call: Overload) -> bool:
    return not call.is_float() and "__spirv_" not in call.name


@family.of("FF", "cross")
def cross(b: Builder, call: Overload, x: Value, y: Value) -> Value:
    """A fourth lane is 0, whatever the operands hold there."""
    if x.type.lanes not in (3, 4):
        raise call.mismatch("needs three or four lanes")
    u, v = b.lanes(x), b.lanes(y)
    pairs = (1, 2), (2, 0), (0, 1)
    lanes = [b.fsub(b.fmul(u[i], v[j]), b.fmul(u[j], v[i])) for i, j in pairs]
    return b.vector([*lanes, b.constant(x.type.element, 0)][: x.type.lanes])


@family.of("F", "length", "fast_length")
@family.of("FF", "distance", "fast_distance")
def length(b: Builder, call: Overload, x: Value, origin: Value | None = None) -> Value:
    """Only the fast forms may overflow in their squares."""
    x = x if origin is None else b.fsub(x, origin)
    if not x.type.is_vector:
        return b.fabs(x)
    is_fast = call.function.startswith("fast_")
    return b.fsqrt(dot_product(b, x, x)) if is_fast else b.flength(x.type.element, x)


@family.of("F", "fast_normalize")
def fast_normalize(b: Builder, call: Overload, x: Value) -> Value:
    square = dot_product(b, x, x)
    scale = b.select(b.fcmp("oeq", square, 0.0), 1.0, b.frsqrt(square))
    return b.fmul(x, b.vector([scale] * x.type.lanes))


@family.of("Tj", "shuffle")
@family.of("TTj", "shuffle2")
def shuffle(b: Builder, call: Overload, *arguments: Value) -> Value:
    """Only the mask's low bits count."""
    *sources, mask = arguments
    first, last, count = sources[0], sources[-1], sources[0].type.lanes
    if count == 1 or count & (count - 1):
        raise call.mismatch("needs 2, 4, 8 or 16 lanes")
    if mask.constant and all(isinstance(lane, int) for lane in mask.constant.lanes):
        picked = tuple(lane % (count * len(sources)) for lane in mask.constant.lanes)
        return b.shuffle_vector(mask.type.with_element(first.type.element), first, last, picked)
    indices = b.lanes(b.and_(mask, count - 1))
    picks = [
        b.vector([b.extract_vector_elt(source.type.element, source, index) for index in indices])
        for source in sources
    ]
    return b.select(b.icmp("eq", b.and_(mask, count), 0), *picks) if picks[1:] else picks[0]
