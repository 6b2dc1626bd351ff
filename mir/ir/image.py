"""A global's initializer as it lies in memory."""

from typing import Any

from mir.ir.layout import Layout
from mir.ir.types import Type
from mir.ir.values import Address, Undefined


class Image:
    """An initializer's bytes, and the addresses among them."""

    def __init__(self, layout: Layout, size: int) -> None:
        self.layout, self.data = layout, bytearray(size)
        self.addresses: list[tuple[int, Type, Address]] = []

    def write(self, offset: int, type: Type, data: Any) -> None:
        if isinstance(data, Undefined) or not data:
            return
        if isinstance(data, Address):
            self.addresses.append((offset, type, data))
        elif isinstance(data, int):
            self.write(offset, type, data.to_bytes(type.bytes, "little"))
        elif isinstance(data, bytes):
            self.data[offset : offset + len(data)] = data
        elif type.is_vector and type.element.bits % 8:
            lanes = enumerate(lane if isinstance(lane, int) else 0 for lane in data)
            self.write(offset, type, sum(lane << at * type.element.bits for at, lane in lanes))
        elif type.kind == "struct":
            for index, member in enumerate(data):
                self.write(offset + self.layout.offset_of(type, index), type.members[index], member)
        else:
            stride = type.element.bytes if type.is_vector else self.layout.size_of(type.element)
            if type.element.is_scalar and all(isinstance(member, int) for member in data):
                self.write(offset, type, b"".join([x.to_bytes(stride, "little") for x in data]))
                return
            for index, member in enumerate(data):
                self.write(offset + index * stride, type.element, member)
