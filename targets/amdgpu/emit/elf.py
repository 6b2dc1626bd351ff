"""Writes a linked ELF file for HSA: what `ld.lld -shared` would make of the same sections."""

import struct
from typing import NamedTuple

from mir.ir.layout import round_up

IDENTITY = b"\x7fELF\x02\x01\x01\x40\x04"  # 64 bits, little-endian, HSA, code object version 6
SHARED_OBJECT, AMDGPU, GFX1100 = 3, 224, 0x41
HEADER = struct.Struct("<16sHHIQQQIHHHHHH")
SEGMENT = struct.Struct("<IIQQQQQQ")
SECTION = struct.Struct("<IIQQQQIIQQ")
SYMBOL = struct.Struct("<IBBHQQ")
RELOCATION = struct.Struct("<QQq")
NOTE = struct.Struct("<III8s")
PAGE = 0x1000
RELATIVE, METADATA_NOTE = 13, 32
OBJECT, FUNCTION, GLOBAL, PROTECTED = 1, 2, 0x10, 3
LOAD_SEGMENT, DYNAMIC_SEGMENT, NOTE_SEGMENT = 1, 2, 4
READ_ONLY, EXECUTABLE, WRITABLE = 4, 5, 6
SECTION_FLAGS = {0: 0, READ_ONLY: 2, EXECUTABLE: 6, WRITABLE: 3}


class Kind(NamedTuple):
    type: int
    segment: int  # its flags; 0 if the section is not loaded
    align: int = 8
    entry_size: int = 0
    link: str = ""


KINDS = {
    ".note": Kind(7, READ_ONLY, 4),
    ".dynsym": Kind(11, READ_ONLY, 8, SYMBOL.size, ".dynstr"),
    ".hash": Kind(5, READ_ONLY, 4, 4, ".dynsym"),
    ".dynstr": Kind(3, READ_ONLY, 1),
    ".rela.dyn": Kind(4, READ_ONLY, 8, RELOCATION.size, ".dynsym"),
    ".rodata": Kind(1, READ_ONLY, 64),
    ".text": Kind(1, EXECUTABLE, 256),
    ".dynamic": Kind(6, WRITABLE, 8, 16, ".dynstr"),
    ".data": Kind(1, WRITABLE),
    ".bss": Kind(8, WRITABLE),
    ".symtab": Kind(2, 0, 8, SYMBOL.size, ".strtab"),
    ".strtab": Kind(3, 0, 1),
    ".shstrtab": Kind(3, 0, 1),
}
INDICES = {name: index for index, name in enumerate(KINDS, 1)}
# The dynamic section's tags: for the address of a section, for its size, and for its entries' size.
TAGS = {".hash": (4, 0, 0), ".dynstr": (5, 10, 0), ".dynsym": (6, 0, 11), ".rela.dyn": (7, 8, 9)}
SEGMENT_COUNT = 5


class Symbol(NamedTuple):
    section: str
    offset: int
    size: int
    is_exported: bool


class Section:
    def __init__(self, kind: Kind) -> None:
        self.kind, self.align = kind, kind.align
        self.data = bytearray()
        self.zeros = 0  # bytes that take no room in the file
        self.offset = self.address = 0

    @property
    def size(self) -> int:
        return len(self.data) + self.zeros


def _strings(names: list[str]) -> tuple[bytearray, list[int]]:
    table, offsets = bytearray(1), []
    for name in names:
        offsets.append(len(table))
        table += name.encode(errors="surrogateescape") + b"\0"
    return table, offsets


def _hash_table(names: list[str]) -> bytes:
    buckets, chains = [0] * (len(names) + 1), [0]
    for index, name in enumerate(names, 1):
        code = 0
        for byte in name.encode(errors="surrogateescape"):
            code = (code << 4) + byte
            code = (code ^ code >> 24 & 0xF0) & 0x0FFFFFFF
        chains.append(buckets[code % len(buckets)])
        buckets[code % len(buckets)] = index
    words = (len(buckets), len(chains), *buckets, *chains)
    return struct.pack(f"<{len(words)}I", *words)


class ElfFile:
    """Fill the sections, `lay_out`, patch what depends on addresses, and take the `bytes`."""

    def __init__(self) -> None:
        self.sections = {name: Section(kind) for name, kind in KINDS.items()}
        self.symbols: dict[str, Symbol] = {}
        self.pointers: list[tuple[int, str, int]] = []  # where in .data, to which symbol, plus what

    def define(
        self, name: str, section: str, data: bytes | int, align: int, is_exported: bool
    ) -> int:
        """Add a symbol's bytes, or for .bss their number. Gives the offset."""
        target = self.sections[section]
        offset, target.align = round_up(target.size, align), max(target.align, align)
        if isinstance(data, int):
            target.zeros = offset + data
        else:
            target.data += bytes(offset - target.size) + data
        self.symbols[name] = Symbol(section, offset, target.size - offset, is_exported)
        return offset

    def set_metadata(self, packed: bytes) -> None:
        header = NOTE.pack(len("AMDGPU") + 1, len(packed), METADATA_NOTE, b"AMDGPU")
        self.sections[".note"].data += header + packed + bytes(-len(packed) % 4)

    def address(self, name: str) -> int:
        symbol = self.symbols[name]
        return self.sections[symbol.section].address + symbol.offset

    def lay_out(self) -> None:
        """The tables hold addresses but do not change size, so they are written twice."""
        self._write_tables()
        offset, shift, segment = HEADER.size + SEGMENT_COUNT * SEGMENT.size, 0, READ_ONLY
        page = max(PAGE, *(section.align for section in self.sections.values()))
        for section in self.sections.values():
            if section.kind.segment != segment:  # each segment has pages of its own
                segment, shift = section.kind.segment, shift + page
            section.offset = offset = round_up(offset, section.align)
            section.address = offset + shift if segment else 0
            offset += len(section.data)
        self._write_tables()

    def _write_tables(self) -> None:
        sections = self.sections
        exported = [name for name, symbol in self.symbols.items() if symbol.is_exported]
        hidden = [name for name, symbol in self.symbols.items() if not symbol.is_exported]
        self._write_symbols(".dynsym", exported)
        self._write_symbols(".symtab", hidden + exported)
        sections[".hash"].data[:] = _hash_table(exported)
        sections[".rela.dyn"].data[:] = b"".join(
            RELOCATION.pack(sections[".data"].address + offset, RELATIVE, self.address(name) + plus)
            for offset, name, plus in self.pointers
        )
        entries = []
        for name, tags in TAGS.items():
            values = sections[name].address, sections[name].size, KINDS[name].entry_size
            entries += [pair for pair in zip(tags, values, strict=True) if pair[0] and values[1]]
        sections[".dynamic"].data[:] = b"".join(struct.pack("<QQ", *x) for x in (*entries, (0, 0)))
        sections[".shstrtab"].data = _strings(list(KINDS))[0]

    def _write_symbols(self, table: str, names: list[str]) -> None:
        self.sections[KINDS[table].link].data, offsets = _strings(names)
        data = self.sections[table].data = bytearray(SYMBOL.size)
        for name, offset in zip(names, offsets, strict=True):
            section, _, size, is_exported = self.symbols[name]
            kind = (FUNCTION if section == ".text" else OBJECT) | GLOBAL * is_exported
            place = INDICES[section], self.address(name), size
            data += SYMBOL.pack(offset, kind, PROTECTED * is_exported, *place)

    def _segment(self, type: int, first: str, last: str, align: int) -> bytes:
        start, end = self.sections.get(first, Section(KINDS[last])), self.sections[last]
        stored = end.offset + len(end.data) - start.offset
        size = end.address + end.size - start.address
        place = start.offset, start.address, start.address
        return SEGMENT.pack(type, end.kind.segment, *place, stored, size, align)

    def __bytes__(self) -> bytes:
        image = bytearray()
        headers = bytearray(SECTION.size)
        hidden = sum(not symbol.is_exported for symbol in self.symbols.values())
        first_exported = {".dynsym": 1, ".symtab": 1 + hidden}
        for name, name_offset in zip(KINDS, _strings(list(KINDS))[1], strict=True):
            section, kind = self.sections[name], KINDS[name]
            image += bytes(section.offset - len(image)) + section.data
            place = SECTION_FLAGS[kind.segment], section.address, section.offset, section.size
            links = INDICES.get(kind.link, 0), first_exported.get(name, 0)
            headers += SECTION.pack(
                name_offset, kind.type, *place, *links, section.align, kind.entry_size
            )
        image += bytes(-len(image) % 8)
        start = HEADER.pack(
            *(IDENTITY, SHARED_OBJECT, AMDGPU, 1, 0, HEADER.size, len(image), GFX1100, HEADER.size),
            *(SEGMENT.size, SEGMENT_COUNT, SECTION.size, len(KINDS) + 1, INDICES[".shstrtab"]),
        )
        start += self._segment(LOAD_SEGMENT, "", ".rodata", PAGE)
        start += self._segment(LOAD_SEGMENT, ".text", ".text", PAGE)
        start += self._segment(LOAD_SEGMENT, ".dynamic", ".bss", PAGE)
        start += self._segment(DYNAMIC_SEGMENT, ".dynamic", ".dynamic", 8)
        start += self._segment(NOTE_SEGMENT, ".note", ".note", 4)
        image[: len(start)] = start
        return bytes(image + headers)


def read_sections(binary: bytes) -> dict[str, Section]:
    """Of a file that `ElfFile` wrote."""
    table = HEADER.unpack_from(binary)[6]
    sections = {name: Section(kind) for name, kind in KINDS.items()}
    for name, section in sections.items():
        header = SECTION.unpack_from(binary, table + INDICES[name] * SECTION.size)
        section.address, section.offset, size = header[3:6]
        section.align = header[8]
        if name == ".bss":
            section.zeros = size
        else:
            section.data += binary[section.offset : section.offset + size]
    return sections


def read_symbols(sections: dict[str, Section]) -> dict[str, Symbol]:
    names, symbols = sections[".strtab"].data, {}
    entries = SYMBOL.iter_unpack(sections[".symtab"].data[SYMBOL.size :])
    for start, kind, _, index, address, size in entries:
        section = list(KINDS)[index - 1]
        name = names[start : names.index(0, start)].decode(errors="surrogateescape")
        symbols[name] = Symbol(section, address - sections[section].address, size, kind >= GLOBAL)
    return symbols
