"""How machine code sees Python's objects. The compiler and the caller both follow this file.

A column or a byte string is the CPython object itself. A table is a frame of 64-bit words: the
call that it belongs to, its number in that call, then one word a field.
"""

import functools
from array import array

from mir.jit import Table

WORD = 8
SIZE_OFFSET = object.__basicsize__
ITEMS_OFFSET = SIZE_OFFSET + WORD
CAPACITY_OFFSET = ITEMS_OFFSET + WORD
CHARACTERS_OFFSET = bytes.__basicsize__ - 1
FRAME_HEADER = 2
PYTHON_API = ("PyObject_CallMethod", "PyLong_AsLongLong", "Py_DecRef")


def is_table(kind: object) -> bool:
    return isinstance(kind, type) and issubclass(kind, Table)


@functools.cache
def fields(table: type) -> dict[str, type]:
    """The attributes that machine code sees, in the frame's order."""
    return {
        name: kind
        for base in reversed(table.__mro__)
        if is_table(base)
        for name, kind in base.__annotations__.items()
        if kind in (int, bytes, array) or is_table(kind)
    }
