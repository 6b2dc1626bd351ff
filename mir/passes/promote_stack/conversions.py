"""What replaces an access that is not one whole piece: type punning, copies and fills."""

from collections.abc import Sequence

from mir.analysis.roles import stored_type
from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.shapes import Shape
from mir.ir.types import Type, scalar
from mir.ir.values import Value, splat

EXTENSIONS = {op.G_LOAD: op.G_ANYEXT, op.G_ZEXTLOAD: op.G_ZEXT, op.G_SEXTLOAD: op.G_SEXT}


def load_pieces(b: Builder, shape: Shape, pieces: Sequence[Value]) -> Value:
    [loaded] = regroup(b, pieces, [stored_type(shape)])
    return b.resize(shape.type, loaded, EXTENSIONS[shape.opcode])


def store_pieces(b: Builder, shape: Shape, value: Value, types: Sequence[Type]) -> list[Value]:
    return regroup(b, [b.resize(stored_type(shape), value)], types)


def copy_in(b: Builder, shape: Shape, source: Value, types: Sequence[Type]) -> list[Value]:
    return [
        b.load(type, b.offset(source, offset), shape.attributes[1].piece(type, offset))
        for type, offset in zip(types, _offsets(b, types), strict=False)
    ]


def copy_out(b: Builder, shape: Shape, destination: Value, pieces: Sequence[Value]) -> None:
    for piece, offset in zip(pieces, _offsets(b, [each.type for each in pieces]), strict=False):
        b.store(piece, b.offset(destination, offset), shape.memory.piece(piece.type, offset))


def fill_piece(b: Builder, byte: Value, type: Type) -> Value:
    """Multiplying by 0x0101... repeats a byte."""
    if byte.integer == 0:
        return splat(type, 0)
    if _is_packed(type):
        return _from_integer(b, fill_piece(b, byte, scalar(8 * type.bytes)), type)
    integer = scalar(type.element.bits)
    ones = (1 << integer.bits) // 0xFF
    if byte.integer is not None:
        lane: Value = b.constant(integer, byte.integer * ones)
    else:
        lane = byte if ones == 1 else b.mul(b.zext(integer, byte), ones)
    return b.vector([_from_integer(b, lane, type.element)] * type.lanes)


def regroup(b: Builder, values: Sequence[Value], types: Sequence[Type]) -> list[Value]:
    """Values of other types that hold the same bytes. Lanes that stay whole are not converted."""
    if len(values) == len(types) == 1:
        [value], [type] = values, types
        if value.type is type:
            return [value]
        has_pointers = value.type.element.is_pointer or type.element.is_pointer
        if value.type.bits == type.bits and not has_pointers:
            return [b.bitcast(type, value)]
    fields = [
        lane for each in values for lane in ([each] if _is_packed(each.type) else b.lanes(each))
    ]
    fields.reverse()
    used = 0  # bytes of the next field

    def take(type: Type) -> Value:
        nonlocal used
        if not used and fields[-1].type is type:
            return fields.pop()
        integer, done = scalar(8 * type.bytes), 0
        whole: Value | None = None
        while whole is None or done < type.bytes:
            part = _to_integer(b, fields[-1])
            count = min(part.type.bytes - used, type.bytes - done)
            part = b.resize(integer, b.lshr(part, 8 * used) if used else part)
            whole = part if whole is None else b.or_(whole, b.shl(part, 8 * done))
            done, used = done + count, used + count
            if used == fields[-1].type.bytes:
                fields.pop()
                used = 0
        return _from_integer(b, whole, type)

    return [
        take(type)
        if _is_packed(type)
        else b.vector([take(type.element) for _ in range(type.lanes)])
        for type in types
    ]


def _is_packed(type: Type) -> bool:
    """Whether its lanes are not whole bytes."""
    return type.element.bits % 8 != 0


def _to_integer(b: Builder, value: Value) -> Value:
    """A lane or a packed value, as an integer of whole bytes."""
    if value.type.is_pointer:
        value = b.ptrtoint(scalar(value.type.bits), value)
    elif value.type.is_vector:
        value = b.bitcast(scalar(value.type.bits), value)
    return b.resize(scalar(8 * value.type.bytes), value)


def _from_integer(b: Builder, value: Value, type: Type) -> Value:
    value = b.resize(scalar(type.bits), value)
    if type.is_scalar:
        return value
    return b.inttoptr(type, value) if type.is_pointer else b.bitcast(type, value)


def _offsets(b: Builder, types: Sequence[Type]) -> list[int]:
    offsets = [0]
    for type in types:
        offsets.append(offsets[-1] + (type.bytes or b.layout.size_of(type)))
    return offsets
