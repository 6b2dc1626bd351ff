"""Reads the records of LLVM's bitstream. DXC abbreviates its records, and gmir does not."""

from collections import defaultdict
from collections.abc import Container

from targets.dxil.emit.bitstream import END_BLOCK, ENTER_BLOCK, ENTRY_BITS, RECORD

Records = dict[int, list[tuple[int, list[int]]]]
Abbreviation = list[tuple[int, int]]  # each field's encoding, and its width or its value

DEFINE_ABBREVIATION = 2
BLOCK_INFO = 0  # the block that defines abbreviations for other kinds of block
LITERAL, FIXED, CHUNKED, ARRAY, CHARACTER = range(5)
CHARACTERS = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._"


def read_records(bitcode: bytes, skipped: Container[int] = ()) -> Records:
    """For each kind of block that is not skipped, its records' codes and fields."""
    reader = _Reader(bitcode, skipped)
    reader.take(32)  # the magic number
    while reader.take(ENTRY_BITS) == ENTER_BLOCK:
        reader.block()
    return reader.found


class _Reader:
    def __init__(self, bitcode: bytes, skipped: Container[int]) -> None:
        self.bitcode, self.skipped, self.position = bitcode, skipped, 0
        self.found: Records = defaultdict(list)
        self.shared: dict[int, list[Abbreviation]] = defaultdict(list)

    def take(self, width: int) -> int:
        start, shift = divmod(self.position, 8)
        self.position += width
        return int.from_bytes(self.bitcode[start : start + 9], "little") >> shift & (1 << width) - 1

    def chunks(self, width: int = 6) -> int:
        """A number whose chunks each say, in their top bit, whether more follow."""
        number, shift, more = 0, 0, 1 << width - 1
        while (chunk := self.take(width)) & more:
            number, shift = number | (chunk ^ more) << shift, shift + width - 1
        return number | chunk << shift

    def block(self) -> None:
        kind, entry_bits = self.chunks(8), self.chunks(4)
        self.position += -self.position % 32
        words = self.take(32)
        end, abbreviations = self.position + 32 * words, list(self.shared[kind])
        while kind not in self.skipped and (entry := self.take(entry_bits)) != END_BLOCK:
            if entry == ENTER_BLOCK:
                self.block()
            elif entry == DEFINE_ABBREVIATION:
                abbreviations.append([self.encoding() for _ in range(self.chunks(5))])
            elif entry == RECORD:
                code, fields = self.chunks(), [self.chunks() for _ in range(self.chunks())]
                self.found[kind].append((code, fields))
                if kind == BLOCK_INFO:  # the record names whom the next abbreviations are for
                    abbreviations = self.shared[fields[0]]
            else:
                code, *fields = self.abbreviated(abbreviations[entry - RECORD - 1])
                self.found[kind].append((code, fields))
        self.position = end

    def encoding(self) -> tuple[int, int]:
        if self.take(1):
            return LITERAL, self.chunks(8)
        encoding = self.take(3)
        return encoding, self.chunks(5) if encoding in (FIXED, CHUNKED) else 0

    def abbreviated(self, abbreviation: Abbreviation) -> list[int]:
        """An array ends a record, and the last encoding is its elements'."""
        fields: list[int] = []
        for encoding, detail in abbreviation:
            if encoding == ARRAY:
                return fields + [self.field(*abbreviation[-1]) for _ in range(self.chunks())]
            fields.append(self.field(encoding, detail))
        return fields

    def field(self, encoding: int, detail: int) -> int:
        if encoding == LITERAL:
            return detail
        if encoding == CHARACTER:
            return CHARACTERS[self.take(6)]
        return self.take(detail) if encoding == FIXED else self.chunks(detail)
