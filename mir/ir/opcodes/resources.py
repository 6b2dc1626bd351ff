"""A shader's resources, and the accesses to objects that take the place of pointers.

HLSL is read into the G_RESOURCE opcodes. Logical addressing turns those, and every pointer, into
the G_OBJECT and G_TEXEL opcodes, which `docs/addressing.md` explains.
"""

from typing import Any

from mir.ir.opcode import EFFECTS, READS, define, lanewise
from mir.ir.shapes import Shape

OBJECT_KINDS = (
    *("buffer", "structured", "texels", "uniform"),
    *("parameters", "local", "private", "constant"),
)
OBJECT_TRAITS = ("array", "divergent", "short", "float", "signed", "unsigned")
OBJECT_OPERATIONS = ("xchg", "add", "and", "or", "xor", "smin", "smax", "umin", "umax")
BINDING_RULES = ("explicit", "implicit")


def _takes_handle(shape: Shape) -> str | None:
    return None if shape.operands[0].is_handle else "needs a resource's handle"


def _gives_handle(shape: Shape) -> str | None:
    return None if shape.type.is_handle else "gives a resource's handle"


def _names_object(shape: Shape) -> str | None:
    kind, *_ = shape.attributes[0] or ("",)
    return None if kind in OBJECT_KINDS else "needs the object's kind first"


def _moves_words(shape: Shape) -> str | None:
    words = shape.results or shape.operands[4:]
    bits = 16 if "short" in shape.attributes[0] else 32
    fits = 1 <= len(words) <= 4 and all(word.bits == bits for word in words)
    return _names_object(shape) if fits else f"moves one to four s{bits}"


G_RESOURCE = define(
    "G_RESOURCE",
    "t = i, i, i, i, p",
    "A handle, from a space, a binding, an array's length, a slot in the array, and a name.",
    attributes=("binding",),
    check=_gives_handle,
)
G_RESOURCE_COUNTER = define(
    "G_RESOURCE_COUNTER",
    "t = u, i, i",
    "The handle of a buffer's counter, which is bound at a space and a binding.",
    attributes=("binding",),
    check=_takes_handle,
)
G_RESOURCE_POINTER = define(
    "G_RESOURCE_POINTER", "p = t, i", "The address of a resource's record.", check=_takes_handle
)
G_RESOURCE_COUNT = define(
    "G_RESOURCE_COUNT",
    "i = t",
    "Adds 1 or -1 to a buffer's counter; gives the lower of the two counts.",
    READS | EFFECTS,
    attributes=("integer",),
    check=_takes_handle,
)
G_RESOURCE_SIZE = define(
    "G_RESOURCE_SIZE", "i = t", "How many records a resource has.", check=_takes_handle
)
G_RESOURCE_MAPPED = define(
    "G_RESOURCE_MAPPED", "b = p", "Whether a tiled resource has memory at the address."
)
G_NON_UNIFORM = lanewise(
    "G_NON_UNIFORM",
    "I = I",
    "The operand, as a slot that may differ between work-items.",
    meaning=lambda x: x,
    approximate=True,
)

# The operands start with the object, the slot in an array of them, the record, and the word.
_ACCESS = ("object", "memory")
G_OBJECT_LOAD = define(
    "G_OBJECT_LOAD",
    "i... = S, j, j, j",
    "Loads consecutive words of an object.",
    READS,
    attributes=_ACCESS,
    check=_moves_words,
)
G_OBJECT_STORE = define(
    "G_OBJECT_STORE",
    "S, j, j, j, i...",
    "Stores consecutive words of an object.",
    EFFECTS,
    attributes=_ACCESS,
    check=_moves_words,
)
G_OBJECT_ATOMIC = define(
    "G_OBJECT_ATOMIC",
    "i = S, j, j, j, i",
    "Atomically updates one word, or an aligned pair; gives the old value.",
    READS | EFFECTS,
    attributes=("object", "operation", "memory"),
    check=_names_object,
)
G_OBJECT_CMPXCHG = define(
    "G_OBJECT_CMPXCHG",
    "i = S, j, j, j, i, i",
    "G_ATOMIC_CMPXCHG on one word, or an aligned pair.",
    READS | EFFECTS,
    attributes=_ACCESS,
    check=_names_object,
)
_ON_OBJECT: dict[str, Any] = {"attributes": ("object",), "check": _names_object}
G_OBJECT_MAPPED = define(
    "G_OBJECT_MAPPED", "b = S, j, j, j", "Whether the word has memory behind it.", **_ON_OBJECT
)
G_OBJECT_SIZE = define(
    "G_OBJECT_SIZE", "j = S, j", "An object's records or texels, else its bytes.", **_ON_OBJECT
)
G_OBJECT_COUNT = define(
    "G_OBJECT_COUNT",
    "j = S, j",
    "G_RESOURCE_COUNT on an object's own counter.",
    READS | EFFECTS,
    attributes=("object", "integer"),
    check=_names_object,
)
G_TEXEL_LOAD = define(
    "G_TEXEL_LOAD", "t... = S, j, j", "Loads each lane of a texel.", READS, **_ON_OBJECT
)
G_TEXEL_STORE = define(
    "G_TEXEL_STORE", "S, j, j, t...", "Stores each lane of a texel.", EFFECTS, **_ON_OBJECT
)
OBJECT_OPCODES = (
    *(G_OBJECT_LOAD, G_OBJECT_STORE, G_OBJECT_ATOMIC, G_OBJECT_CMPXCHG, G_OBJECT_MAPPED),
    *(G_OBJECT_SIZE, G_OBJECT_COUNT, G_TEXEL_LOAD, G_TEXEL_STORE),
)
