"""Operands that an intrinsic does not read, or reads only a part of."""

from mir.ir.builder import Builder
from mir.ir.values import POISON, UNDEF, Value
from mir.rewrite.matched import Matched
from mir.rewrite.patterns import any_constant, any_of, anything, integer, one, variables
from targets.amdgpu.combines.intrinsics.registry import again, fold, picked, replaced
from targets.amdgpu.intrinsics import operation_of
from targets.amdgpu.intrinsics.others import (
    EXPORT_PAIRS,
    EXPORTS,
    FORMAT_BITS,
    MATRIX_PRODUCTS,
    PERMLANES,
    TENSOR_COPIES,
    UPDATE_DPP,
    VARIABLE_PERMLANES,
)

old, enabled, third, fourth = variables("old enabled third fourth")

EVERY_ROW = EVERY_BANK = 15


def _poisoned(b: Builder, operands: list[Matched], places: list[int]) -> list[Value] | None:
    constants = {at: operands[at].constant for at in places}
    changes = {at: b.poison(operands[at].type) for at in places}
    return None if constants == changes else again(b, replaced(operands, changes))


@fold(
    UPDATE_DPP(old, anything, anything, EVERY_ROW, EVERY_BANK, one),
    *[any_of(*PERMLANES)(old, *[anything] * skipped, one) for skipped in (3, 4)],
    *[any_of(*VARIABLE_PERMLANES)(old, *[anything] * skipped, one) for skipped in (2, 3)],
)
def drop_unread_old_value(b: Builder, operands: list[Matched]) -> list[Value] | None:
    """Every lane is written, even one whose source is inactive or does not exist."""
    return _poisoned(b, operands, [0])


@fold(any_of(*EXPORTS, EXPORT_PAIRS)(anything, integer(enabled)))
def drop_disabled_channels(
    b: Builder, enabled: Matched, operands: list[Matched]
) -> list[Value] | None:
    """Only the channels in the mask are exported."""
    masks = (3, 12) if operation_of(b.shape) is EXPORT_PAIRS else (1, 2, 4, 8)
    return _poisoned(
        b, operands, [at for at, mask in enumerate(masks, 2) if not enabled.value & mask]
    )


@fold(any_of(*MATRIX_PRODUCTS)())
def narrow_matrix_factors(b: Builder, operands: list[Matched]) -> list[Value] | None:
    """Numbers of 6 or 4 bits fill only the first registers."""
    formats, most_words = MATRIX_PRODUCTS[operation_of(b.shape)]
    changes = {}
    for at, format in formats.items():
        words = most_words * FORMAT_BITS.get(operands[format].integer or 0, 8) // 8
        if words < operands[at].type.lanes:
            changes[at] = picked(b, operands[at], range(words))
    return again(b, replaced(operands, changes)) if changes else None


@fold(any_of(*TENSOR_COPIES)(anything, anything, any_constant(third), any_constant(fourth)))
def copy_flat_tensor(
    b: Builder, third: Matched, fourth: Matched, operands: list[Value]
) -> list[Value] | None:
    """The shorter form takes the last two groups of the descriptor to be zero."""
    if not {*third.lanes, *fourth.lanes} <= {0, UNDEF, POISON}:
        return None
    flat = TENSOR_COPIES[operation_of(b.shape)]
    return again(b, replaced(operands, {2: None, 3: None}), name=flat.name)
