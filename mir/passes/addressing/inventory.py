"""Numbers a module's objects as they are met, and at the end makes a global of each."""

from collections.abc import Iterator
from typing import Any

import attrs

from mir.errors import Refusal
from mir.ir.layout import Layout, round_up
from mir.ir.module import Global, Module
from mir.ir.types import Space, Type, array, i32
from mir.ir.values import UNDEF, Address, Data, Undefined
from mir.passes.addressing.objects import HOST_KINDS, OBJECT, WORD, Argument, Object

STATIC_SPACE = 10  # clang's number for globals of which each work-item has its own
PUSHED_SPACE = 13  # and for a block of push constants
NARROW_OFFSET_BITS = 24  # a 32-bit address is an object's number above so many bits
MOST_TABLE_BYTES = 1 << 24


@attrs.define(eq=False)
class Entry:
    number: int
    symbol: str
    object: Object
    size: int = 0  # in bytes; 0 where the host decides
    source: Global | None = None
    counter: "Entry | None" = None  # where the counter is a buffer of its own

    @property
    def is_shared_variable(self) -> bool:
        """These targets have no global variables, but one that nothing writes is a table."""
        source = self.source
        if source is None or self.object.kind != "constant":
            return False
        return not source.is_constant and source.pointer.space is not Space.CONSTANT


def number_shift(pointer_bits: int) -> int:
    """Where an object's number lies in an address."""
    return 32 if pointer_bits > 32 else NARROW_OFFSET_BITS


class Inventory:
    """Kernels never run together, so they share the objects for their parameters and stacks."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.entries: dict[int, Entry] = {}
        self._by_key: dict[str, Entry] = {}

    def add(self, symbol: str, object: Object, size: int = 0, key: str = "") -> Entry:
        if (key := key or symbol) not in self._by_key:
            number = len(self.entries) + 1
            self._by_key[key] = self.entries[number] = Entry(number, symbol, object, size)
        return self._by_key[key]

    def for_argument(self, argument: Argument, block_size: int) -> Entry:
        if argument.kind == "buffer":
            return self.add(argument.symbol, Object("buffer", binding=argument.binding))
        if argument.kind == "local":
            return self.add(argument.symbol, Object("local"), argument.size)
        # Structs have an entry of their own, which becomes a private copy if they are written.
        key = f"{argument.symbol} {argument.kind}"
        return self.add(argument.symbol, Object("parameters", is_writable=False), block_size, key)

    def for_stack_object(self, index: int, size: int) -> Entry:
        return self.add(f"gmir.stack.{index}.{size}", Object("private"), max(size, 1))

    def for_global(self, name: str) -> Entry:
        if name not in self.module.globals:
            raise Refusal(f"this target cannot take the address of the function @{name}")
        variable = self.module.globals[name]
        kind = _kind_of(variable)
        size = max(self.module.layout.size_of(variable.type), 1)
        # As for a kernel's parameters, a block's name ends in its size.
        symbol = f"{name}.{round_up(size, WORD)}" if kind == "parameters" else name
        entry = self.add(symbol, Object(kind, is_writable=kind in ("local", "private")), size)
        entry.source = variable
        return entry

    def addresses_in(self, entry: Entry) -> list[Entry]:
        """The objects that an initializer points to."""
        if entry.source is None:
            return []
        leaves = _leaves(self.module.layout, entry.source.type, entry.source.initializer, 0)
        return [self.for_global(data.symbol) for _, _, data in leaves if isinstance(data, Address)]

    def as_global(self, entry: Entry) -> Global:
        kind, source = entry.object.kind, entry.source
        is_bound, layout = kind in HOST_KINDS, self.module.layout
        space = Space.GLOBAL if is_bound else Space.LOCAL
        return Global(
            entry.symbol,
            array(-(-entry.size // WORD), i32),
            layout.pointer_to(space)
            if is_bound or kind == "local"
            else layout.pointer(STATIC_SPACE),
            None if is_bound else self._words(entry),
            kind == "constant",
            "external" if is_bound else "internal",
            WORD,
            {OBJECT: entry.object.as_metadata()},
            source.line if source else 0,
        )

    def _words(self, entry: Entry) -> Data:
        source = entry.source
        if source is None or entry.object.kind == "local":
            return UNDEF
        if isinstance(source.initializer, Undefined) or source.initializer == 0:
            return UNDEF if source.initializer else 0
        if entry.size > MOST_TABLE_BYTES:
            message = f"@{source.name} has more than {MOST_TABLE_BYTES} bytes"
            raise self.module.source.error(source.line, message, "pass it in a buffer")
        image = bytearray(entry.size + WORD)
        for bit, bits, data in _leaves(self.module.layout, source.type, source.initializer, 0):
            if isinstance(data, Address):
                data = (self.for_global(data.symbol).number << number_shift(bits)) + data.offset
            start, end = bit // 8, (bit + bits + 7) // 8
            merged = image[start] | (data & (1 << bits) - 1) << bit % 8
            image[start:end] = merged.to_bytes(end - start, "little")
        starts = range(0, entry.size, WORD)
        return tuple(int.from_bytes(image[at : at + WORD], "little") for at in starts)


def _kind_of(variable: Global) -> str:
    pointer, initializer = variable.pointer, variable.initializer
    if pointer.space is Space.LOCAL:
        if initializer and not isinstance(initializer, Undefined):
            raise Refusal(f"@{variable.name} is local memory, which cannot have an initializer")
        return "local"
    if initializer is None and pointer.address_space == PUSHED_SPACE:
        return "parameters"
    if initializer is None:
        raise Refusal(f"@{variable.name} is defined in another module, and this target cannot link")
    is_own = pointer.space is Space.PRIVATE or pointer.address_space == STATIC_SPACE
    return "private" if is_own and not variable.is_constant else "constant"


def _leaves(layout: Layout, type: Type, data: Any, bit: int) -> Iterator[tuple[int, int, Any]]:
    """The numbers and addresses of an initializer, each with its first bit and its width."""
    if isinstance(data, bytes):
        yield bit, 8 * len(data), int.from_bytes(data, "little")
    elif isinstance(data, Address | int):
        yield from [(bit, type.bits, data)] if data else ()
    elif isinstance(data, tuple):
        for index, member in enumerate(data):
            inner = type.members[index if type.kind == "struct" else 0]
            offset = index * inner.bits if type.is_vector else 8 * layout.offset_of(type, index)
            yield from _leaves(layout, inner, member, bit + offset)
