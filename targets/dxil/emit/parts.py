"""The container's parts around the bitcode. The runtime reads these, and never the metadata."""

import struct
from collections.abc import Sequence

from mir.ir.module import Function
from targets.dxil.emit.declarations import encoded
from targets.dxil.models import Model, validator_version
from targets.dxil.resources import CBV, SRV, UAV, WIDE_ATOMIC, Resource

NO_SIGNATURE = struct.pack("<2I", 0, 8)  # no elements, at the end of this header
COMPUTE = 5
ANY_WAVE_SIZE = 0, 0xFFFFFFFF
NAMES_ENTRY = (1, 8)  # the validator from which PSV0 does
BINDING = struct.Struct("<6I")
CONSTANT_VIEW, COUNTED_VIEW = 2, 9
VIEWS = {
    SRV: {"texels": 3, "buffer": 4, "structured": 5},
    UAV: {"texels": 6, "buffer": 7, "structured": 8},
}


def _sized(data: bytes) -> bytes:
    data += bytes(-len(data) % 4)
    return struct.pack("<I", len(data)) + data


def pipeline_state(kernel: Function, resources: Sequence[Resource], model: Model) -> bytes:
    """PSV0: the stage and its work-group size, the bindings, and a table of strings."""
    info = struct.pack("<16x2IB11x3I", *ANY_WAVE_SIZE, COMPUTE, *kernel.local_size or ())
    strings = b"\0"
    if validator_version(model) >= NAMES_ENTRY:
        info += struct.pack("<I", len(strings))
        strings += encoded(kernel.name) + b"\0"
    bindings = struct.pack("<I", len(resources))
    if resources:
        ordered = sorted(resources, key=lambda each: (CBV, SRV, UAV).index(each.register_class))
        bindings += struct.pack("<I", BINDING.size) + b"".join(map(_binding, ordered))
    return _sized(info) + bindings + _sized(strings) + _sized(b"")  # the last: no semantics


def _binding(resource: Resource) -> bytes:
    object, group = resource.object, resource.register_class
    view = CONSTANT_VIEW if group == CBV else VIEWS[group][object.kind]
    return BINDING.pack(
        COUNTED_VIEW if object.has_counter else view,
        *(object.space, object.binding, resource.last_register),
        *(resource.kind, WIDE_ATOMIC in resource.uses),
    )


def program(bitcode: bytes, model: Model) -> bytes:
    """DXIL: the stage and model, the size in words, then a header that locates the bitcode."""
    major, minor = model
    header = struct.pack("<4s3I", b"DXIL", 1 << 8 | minor, 16, len(bitcode))
    words = 2 + (len(header) + len(bitcode)) // 4
    return struct.pack("<2I", COMPUTE << 16 | major << 4 | minor, words) + header + bitcode
