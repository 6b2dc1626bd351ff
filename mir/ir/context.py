"""Everything that is interned, and so outlives a module: types, shapes, constants and templates."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from mir import limits
from mir.ir.opcode import Opcode
from mir.ir.shapes import Shape
from mir.ir.types import Type
from mir.ir.values import POISON, Address, Constant, to_signed
from mir.jit import Column, Table, zeros
from mir.observing import Observer
from mir.tables import Lists, Registry

Cached = TypeVar("Cached")

# What patterns can ask of a constant without its value joining the shape.
IS_CONSTANT, IS_UNDEFINED, IS_INTEGER, IS_ZERO, IS_ONE, IS_ALL_ONES, IS_POWER_OF_TWO, IS_SMALL = (
    1 << bit for bit in range(8)
)
IS_SYMBOL, IS_DEFINED, IS_POISON, IS_PAST_WIDTH, IS_SIGN_BIT, IS_SIGNED_MAX = (
    1 << bit for bit in range(8, 14)
)
IS_FLOAT_ONE, IS_FLOAT_MINUS_ONE, IS_FLOAT_POWER_OF_TWO, IS_NAN = (
    1 << bit for bit in range(14, 18)
)
FRACTION_BITS = {16: 10, 32: 23, 64: 52}
SMALL_LIMIT = 1 << 30


class Shapes(Table, Registry[Shape]):
    """The shapes, and what hot loops need to know of each."""

    opcode: Column
    traits: Column
    result_count: Column
    group: Column
    types: Lists  # of the results, then the operands

    def __init__(self, types: Registry[Type]) -> None:
        super().__init__()
        self.opcode, self.traits, self.result_count, self.group = (zeros(1) for _ in range(4))
        self.types = Lists()
        self.type_registry = types
        self.opcodes = Registry[Opcode]()

    def added(self, item: Shape) -> None:
        self.opcode.append(self.opcodes.id(item.opcode))
        self.traits.append(item.traits)
        self.result_count.append(len(item.results))
        self.group.append(item.opcode.group)
        self.types.append(map(self.type_registry.id, item.types))

    def position(self, shape: int, index: int) -> int:
        """Which of the shape's types an instruction's result or operand has."""
        count = self.types.size(shape)
        if index < count:
            return index
        return count - self.group[shape] + (index - count) % self.group[shape]

    def type_at(self, shape: int, index: int) -> int:
        return self.types.item(shape, self.position(shape, index))


def traits_of(constant: Constant) -> int:
    if (value := constant.integer) is not None:
        return _integer_traits(value, constant.type.element.bits)
    if isinstance(constant.data, Address):
        return IS_SYMBOL
    return (
        IS_CONSTANT
        | IS_UNDEFINED * constant.is_undefined
        | IS_POISON * all(lane is POISON for lane in constant.lanes)
        | IS_DEFINED * all(isinstance(lane, int) for lane in constant.lanes)
    )


def _integer_traits(value: int, bits: int) -> int:
    signed, sign = to_signed(value, bits), 1 << bits >> 1
    traits = IS_CONSTANT | IS_DEFINED | IS_INTEGER | IS_SMALL * (abs(signed) < SMALL_LIMIT)
    traits |= IS_ZERO * (value == 0) | IS_ONE * (value == 1) | IS_ALL_ONES * (signed == -1)
    traits |= IS_POWER_OF_TWO * (value.bit_count() == 1) | IS_PAST_WIDTH * (value >= bits)
    traits |= IS_SIGN_BIT * (value == sign) | IS_SIGNED_MAX * (value == sign - 1)
    if bits in FRACTION_BITS:
        exponent, fraction = divmod(value & ~sign, 1 << FRACTION_BITS[bits])
        highest = sign - 1 >> FRACTION_BITS[bits]
        if exponent == highest:
            traits |= IS_NAN * (fraction != 0)
        elif exponent and not fraction:
            unit = IS_FLOAT_MINUS_ONE if signed < 0 else IS_FLOAT_ONE
            traits |= IS_FLOAT_POWER_OF_TWO | unit * (exponent == highest // 2)
    return traits


class Constants(Table, Registry[Constant]):
    """The constants, without banks. An operand below zero is one of these, negated."""

    type: Column
    traits: Column
    small: Column  # the signed value, where the traits say IS_SMALL

    def __init__(self, types: Registry[Type]) -> None:
        super().__init__()
        self.type, self.traits, self.small = zeros(1), zeros(1), zeros(1)
        self.type_registry = types

    def operand(self, constant: Constant) -> int:
        if constant.type.bank is not None:
            constant = Constant(constant.type.plain, constant.data)
        return -self.id(constant)

    def added(self, item: Constant) -> None:
        traits = traits_of(item)
        self.type.append(self.type_registry.id(item.type))
        self.traits.append(traits)
        self.small.append(item.signed or 0 if traits & IS_SMALL else 0)

    def has(self, operand: int, traits: int) -> bool:
        return operand < 0 and self.traits[-operand] & traits == traits


class Context:
    """Hold `lock` while reading or changing a module of this context."""

    def __init__(self) -> None:
        self.types = Registry[Type]()
        self.shapes = Shapes(self.types)
        self.constants = Constants(self.types)
        self.lock = threading.RLock()
        self.observer: Observer | None = None
        self.other_entries = 0  # how much the caches hold
        self.vocabulary_size = 0  # the names, numbers and forms that the lexer has met
        self._caches: dict[Hashable, Any] = {}

    def cache(self, key: Hashable, make: Callable[[], Cached]) -> Cached:
        """Something that is kept for later modules. The key holds all that it depends on."""
        if key not in self._caches:
            self._caches[key] = make()
            self.other_entries += 10
        return self._caches[key]  # type: ignore[no-any-return]

    @property
    def size(self) -> int:
        return (
            len(self.shapes) + len(self.constants) + self.other_entries + self.vocabulary_size // 4
        )


_shared = Context()


def shared_context() -> Context:
    """The context for a new module. A full one lives on only as long as its modules."""
    global _shared
    if _shared.size > limits.CACHED_ENTRIES:
        _shared = Context()
    return _shared
