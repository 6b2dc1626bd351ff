"""LLVM's bitstream: nested blocks of records, whose fields are numbers in 6-bit chunks.

Abbreviations are optional, and none are used. Records wait in a column until a hot loop packs them.
"""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from mir.jit import Column, Table, column, hot_loop, truncate

MAGIC = 0xDEC04342
END_BLOCK, ENTER_BLOCK, RECORD = 0, 1, 3
ENTRY_BITS = 2  # of those codes
DIGIT_BITS, DIGIT_MASK, MORE = 5, 31, 32  # a chunk is a digit, and a bit that says that more follow
PART_DIGITS = 6
PART_BITS = PART_DIGITS * DIGIT_BITS


class Bitstream(Table):
    words: Column
    bits: int  # those that do not yet fill a word
    used: int
    # Each record's code, its number of fields, and the fields. One that is too wide for a column
    # starts with its low parts, each complemented.
    waiting: Column

    def __init__(self) -> None:
        self.words, self.waiting, self.bits, self.used = column(), column(), 0, 0
        self.put(MAGIC & 0xFFFF, 16)
        self.put(MAGIC >> 16, 16)

    def put(self, value: int, width: int) -> None:
        self.bits |= value << self.used
        self.used += width
        if self.used >= 32:
            word = self.bits & 0xFFFFFFFF
            self.words.append(word - (word >> 31 << 32))
            self.bits >>= 32
            self.used -= 32

    def put_number(self, value: int) -> None:
        while value > DIGIT_MASK:
            self.put(value & DIGIT_MASK | MORE, DIGIT_BITS + 1)
            value >>= DIGIT_BITS
        self.put(value, DIGIT_BITS + 1)

    def put_low_part(self, part: int) -> None:
        for digit in range(PART_DIGITS):
            self.put(part >> digit * DIGIT_BITS & DIGIT_MASK | MORE, DIGIT_BITS + 1)

    def record(self, code: int, fields: Sequence[int] = ()) -> None:
        self.waiting.extend((code, len(fields)))
        if not fields or max(fields) >> PART_BITS == 0:
            self.waiting.extend(fields)
            return
        for field in fields:
            while field >> PART_BITS:
                self.waiting.append(~(field & (1 << PART_BITS) - 1))
                field >>= PART_BITS
            self.waiting.append(field)

    @contextmanager
    def block(self, kind: int) -> Iterator[None]:
        """A block starts with its length in words, which is known only at its end."""
        self._start_entry(ENTER_BLOCK)
        self.put(kind, 8)
        self.put(ENTRY_BITS, 4)
        self.put(0, -self.used % 32)
        self.words.append(0)
        start = len(self.words)
        yield
        self._start_entry(END_BLOCK)
        self.put(0, -self.used % 32)
        self.words[start - 1] = len(self.words) - start

    def _start_entry(self, code: int) -> None:
        if self.waiting:
            _pack_records(self)
        self.put(code, ENTRY_BITS)

    def finish(self) -> bytes:
        if sys.byteorder == "big":
            self.words.byteswap()
        return self.words.tobytes()


@hot_loop
def _pack_records(stream: Bitstream) -> None:
    waiting, at = stream.waiting, 0
    while at < len(waiting):
        stream.put(RECORD, ENTRY_BITS)
        left = 2 + waiting[at + 1]
        while left:
            if waiting[at] < 0:
                stream.put_low_part(-1 - waiting[at])
            else:
                stream.put_number(waiting[at])
                left -= 1
            at += 1
    truncate(waiting, 0)
