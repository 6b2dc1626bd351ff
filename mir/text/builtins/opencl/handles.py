"""OpenCL C's opaque types as handles, and intrinsics on them.

clang 15 and 16 write a pointer where later ones write a `target("spirv...")` type. A built-in then
converts the pointer, and `retyping` changes its type once the module is read.
"""

import re
from collections.abc import Sequence

from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.opcode import Opcode
from mir.ir.types import FLOAT, INT, VOID, Type, handle
from mir.ir.values import Constant, Value
from mir.text.builtins import RETYPE
from mir.text.builtins.opencl.family import Overload

SAMPLER, EVENT = handle("spirv.Sampler"), handle("spirv.Event")
SIMPLE_TYPES = {
    "sampler": SAMPLER,
    "event": EVENT,
    "clk_event": handle("spirv.DeviceEvent"),
    "queue": handle("spirv.Queue"),
    "reserve_id": handle("spirv.ReserveId"),
    "pipe_ro": handle("spirv.Pipe", 0),
    "pipe_wo": handle("spirv.Pipe", 1),
}
BUFFER = 5  # an image's dimension; the others are one less than the number of axes
ACCESS = {None: 0, "ro": 0, "wo": 1, "rw": 2}


def type_named(name: str) -> Type | None:
    """The handle for a name such as `image2d_array_ro`."""
    found = re.fullmatch(r"image([123])d((?:_array|_buffer|_msaa|_depth)*)(?:_(ro|wo|rw))?", name)
    if not found:
        return SIMPLE_TYPES.get(name)
    dimension = BUFFER if "buffer" in name else int(found[1]) - 1
    traits = [int(trait in name) for trait in ("depth", "array", "msaa")]
    return handle("spirv.Image", VOID, dimension, *traits, 0, 0, ACCESS[found[3]])


def intrinsic(
    b: Builder,
    name: str,
    results: Sequence[Type],
    operands: Sequence[Value],
    floats: Sequence[Value] = (),
    opcode: Opcode = op.G_INTRINSIC_W_SIDE_EFFECTS,
) -> list[Value]:
    """SPIR-V's instruction of this name. Results have their banks, and `floats` are operands."""
    banks = [FLOAT if type.bank == FLOAT else INT for type in results]
    banks += [FLOAT if any(x is each for each in floats) else INT for x in operands]
    attributes = f"__spirv_{name}", tuple(banks)
    return b.build(opcode, [type.plain for type in results], operands, attributes)


def _retype(b: Builder, type: Type, x: Value) -> Value:
    return b.build(op.G_INTRINSIC, [type], [x], (RETYPE, (INT, INT)))[0]


def as_handle(b: Builder, call: Overload, x: Value, type: Type) -> Value:
    if x.type is type:
        return x
    if not x.type.is_handle and not x.type.is_vector and x.integer is not None:
        return Constant(type, x.integer)
    if not x.type.is_pointer:
        raise call.mismatch(f"needs {type}, not {x.type}")
    return _retype(b, type, x)


def as_result(b: Builder, call: Overload, x: Value) -> Value:
    return _retype(b, call.type, x) if call.type.is_pointer else x
