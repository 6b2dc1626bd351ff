"""How a value of a type that the target lacks is held in registers of types that it has.

This depends on the type and the target alone. A narrow scalar is widened, and its high bits are
undefined. A wide one is cut into parts of the widest type, the lowest first. A vector is cut into
pieces: the longest vectors that the target has, or else single lanes.
"""

import functools
from collections.abc import Sequence

from mir.ir.types import Type, scalar, vector
from mir.ir.values import Constant, Register, Value


class TypeSupport:
    def __init__(self, widths: Sequence[int], lanes: Sequence[int] = ()) -> None:
        """The scalar widths, which include 1 and 32, and the lane counts for vectors of them."""
        self.widths, self.lanes = sorted(widths), sorted(lanes, reverse=True)
        self.widest = scalar(self.widths[-1])
        self.pieces = functools.lru_cache(1024)(self._pieces)
        self.parts = functools.lru_cache(1024)(self._parts)

    def has(self, type: Type) -> bool:
        return self.parts(type) == (type,)

    def wider(self, bits: int) -> Type:
        """The next scalar above that many bits."""
        return scalar(next(width for width in self.widths if width > bits))

    def _pieces(self, type: Type) -> tuple[Type, ...]:
        element, left, pieces = type.element, type.lanes, []
        for lanes in self.lanes if element.is_scalar and element.bits in self.widths else ():
            pieces += [vector(lanes, element)] * (left // lanes)
            left %= lanes
        return (*pieces, *[element] * left)

    def _parts(self, type: Type) -> tuple[Type, ...]:
        if type.is_vector:
            pieces = self.pieces(type)
            return pieces if pieces[0].is_vector else self.parts(type.element) * type.lanes
        if not type.is_scalar or type.bits in self.widths:
            return (type,)
        if type.bits < self.widest.bits:
            return (self.wider(type.bits),)
        return (self.widest,) * -(-type.bits // self.widest.bits)

    def split_constant(self, constant: Constant) -> list[Constant]:
        """Unlike a register's, a constant's spare high bits are zero."""
        type, data = constant
        if self.has(type):
            return [constant]
        if type.is_vector:
            lanes, parts = list(constant.lanes), []
            for piece in self.pieces(type):
                taken, lanes = tuple(lanes[: piece.lanes]), lanes[piece.lanes :]
                parts += self.split_constant(
                    Constant(piece, taken if piece.is_vector else taken[0])
                )
            return parts
        if not (type.is_scalar and isinstance(data, int)):
            return [Constant(part, data) for part in self.parts(type)]
        return [
            Constant(part, data >> index * part.bits & (1 << part.bits) - 1)
            for index, part in enumerate(self.parts(type))
        ]


class EveryType(TypeSupport):
    """For rules that run outside a target's legalizer: no value is cut or widened."""

    def __init__(self) -> None:
        super().__init__((1, 8, 16, 32, 64))

    def _parts(self, type: Type) -> tuple[Type, ...]:
        return (type,)


class Split(Register):
    """A value of a type that the target lacks. Rules use it whole; the code gets its parts."""

    def __init__(self, type: Type, parts: Sequence[Value], whole: Value | None = None) -> None:
        super().__init__(type)
        self.parts, self._whole = list(parts), whole

    @property
    def constant(self) -> Constant | None:
        return None if self._whole is None else self._whole.constant
