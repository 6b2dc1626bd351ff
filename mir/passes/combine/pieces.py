"""Values that are put together and taken apart again: merges, unmerges and bit casts."""

from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.values import Value
from mir.passes.combine.registry import combine
from mir.rewrite.matched import Matched
from mir.rewrite.patterns import all_results, any_of, named, variables

x, whole = variables("x whole")

joined = any_of(op.G_MERGE_VALUES, op.G_BUILD_VECTOR, op.G_CONCAT_VECTORS)


@combine(op.G_BITCAST(x))
def drop_bitcast(b: Builder, x: Value) -> Value | None:
    """The type stays the same."""
    return x if x.type is b.shape.type else None


@combine(op.G_BITCAST(op.G_BITCAST(x)))
def bitcast_once(b: Builder, x: Value) -> Value | None:
    """Neither cast changes a bit."""
    return _reinterpret(b, x)


def _reinterpret(b: Builder, x: Value) -> Value | None:
    """Not every cast to or from a pointer is allowed."""
    if x.type is b.shape.type:
        return x
    is_plain_bits = x.type.element.is_scalar and b.shape.type.element.is_scalar
    return b.bitcast(b.shape.type, x) if is_plain_bits else None


@combine(op.G_UNMERGE_VALUES(named(whole, joined())))
def unmerge_what_was_joined(b: Builder, whole: Matched) -> list[Value] | None:
    """Each result is one of the joined pieces, a part of one, or several of them."""
    type, pieces = b.shape.type, whole.operands
    piece = pieces[0].type
    if type is piece:
        return pieces
    is_alike = type.element is piece.element or (type.is_scalar and piece.is_scalar)
    if is_alike and piece.bits % type.bits == 0:
        types = [type] * (piece.bits // type.bits)
        return [part for each in pieces for part in b.build(op.G_UNMERGE_VALUES, types, [each])]
    if is_alike and type.bits % piece.bits == 0 and type.is_vector == whole.type.is_vector:
        size = type.bits // piece.bits
        groups = [pieces[at : at + size] for at in range(0, len(pieces), size)]
        return [b.build(whole.opcode, [type], group)[0] for group in groups]
    return None


@combine(joined(all_results(op.G_UNMERGE_VALUES(x))))
def join_what_was_unmerged(b: Builder, x: Value) -> Value | None:
    """The pieces go back in the order that they came in."""
    return _reinterpret(b, x)


@combine(op.G_TRUNC(op.G_MERGE_VALUES(x)))
def truncate_first_piece(b: Builder, x: Value) -> Value | None:
    """The low bits all come from the first piece."""
    type = b.shape.type
    fits = type.is_scalar and x.type.is_scalar and type.bits <= x.type.bits
    return b.resize(type, x) if fits else None


@combine(op.G_EXTRACT(op.G_INSERT(whole, x)))
def extract_inserted_field(b: Builder, x: Value, operands: list[Matched]) -> Value | None:
    """The field that is read is the one that was just written."""
    is_same = x.type is b.shape.type and operands[0].shape.attributes == b.shape.attributes
    return x if is_same else None
