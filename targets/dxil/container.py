"""The container that Direct3D loads: a header with a digest, then parts with four-letter names."""

import struct
from itertools import accumulate

from targets.dxil.digest import sign

MAGIC, VERSION = b"DXBC", (1, 0)
HEADER = struct.Struct("<4s16x2H2I")  # the gap is the digest; it ends with the size and the count
PART_HEADER = struct.Struct("<4sI")
PROGRAM_HEADER = struct.Struct("<8x4x4x2I")  # where the bitcode is, counted from byte 8


def pack(parts: dict[str, bytes]) -> bytes:
    chunks = [PART_HEADER.pack(name.encode(), len(data)) + data for name, data in parts.items()]
    *offsets, size = accumulate(map(len, chunks), initial=HEADER.size + 4 * len(chunks))
    header = HEADER.pack(MAGIC, *VERSION, size, len(chunks))
    return sign(header + struct.pack(f"<{len(chunks)}I", *offsets) + b"".join(chunks))


def parts_of(binary: bytes) -> dict[str, bytes]:
    *_, count = HEADER.unpack_from(binary)
    parts = {}
    for offset in struct.unpack_from(f"<{count}I", binary, HEADER.size):
        name, size = PART_HEADER.unpack_from(binary, offset)
        parts[name.decode("latin-1")] = binary[offset + PART_HEADER.size :][:size]
    return parts


def bitcode_of(binary: bytes) -> bytes:
    program = parts_of(binary)["DXIL"]
    offset, size = PROGRAM_HEADER.unpack_from(program)
    return program[8 + offset :][:size]
