"""Finds how many channels a typed buffer's texels have.

Only the type that its symbol points to says so. Today's LLVM drops that, so this reads the records.
"""

from targets.dxil.bitcode import read_records
from targets.dxil.emit import declarations as declared
from targets.dxil.emit import metadata

FUNCTION_BLOCK = 12
DISTINCT_NODE = 5
NUMBERED = (metadata.STRING, metadata.VALUE, metadata.NODE, DISTINCT_NODE)
WIDE_TYPES = (declared.TYPES["f64"], declared.TYPES["i64"])  # such a lane takes two channels


def count_channels(bitcode: bytes, group: int, position: int) -> int:
    """Of the resource at this position in the list of its class."""
    blocks = read_records(bitcode, skipped=[FUNCTION_BLOCK])
    records = blocks[metadata.METADATA_BLOCK]
    nodes = [[], *(fields for code, fields in records if code in NUMBERED)]  # 0 is null
    _, (root, *_) = records[records.index((metadata.NAME, list(b"dx.resources"))) + 1]
    resource = nodes[nodes[nodes[root + 1][group]][position]]
    symbol_type, _ = nodes[resource[1]]

    types = [each for each in blocks[declared.TYPE_BLOCK][1:] if each[0] != declared.STRUCT_NAME]
    (code, fields), lanes = types[symbol_type], 1
    while code in (declared.POINTER, declared.ARRAY, declared.NAMED_STRUCT, declared.VECTOR):
        lanes = fields[0] if code == declared.VECTOR else 1
        code, fields = types[fields[0] if code == declared.POINTER else fields[1]]
    return lanes * (2 if (code, *fields) in WIDE_TYPES else 1)
