"""OpenCL C's built-in functions, under their mangled names and their `__spirv_*` names.

Each family is a module with a table called `family`, and is imported when it is first needed.
"""

import functools
import importlib

from mir.errors import Refusal
from mir.ir.builder import Builder
from mir.ir.values import Value
from mir.text.builtins.call import Call
from mir.text.builtins.opencl.family import Entry, Overload
from mir.text.builtins.opencl.mangling import split_name

# A name that starts so is in that family or in none.
FAMILY_BY_PREFIX = {
    "spirv": ("__spirv_",),
    "atomics": ("atom",),
    "conversions": ("convert_",),
    "memory": ("vload", "vstore"),
    "groups": ("sub_group_", "work_group_", "get_sub_group_"),
    "images": ("read_image", "write_image", "get_image_", "__translate_sampler"),
}
OTHER_FAMILIES = ("work_items", "floats", "integers", "relational", "vectors", "memory", "runtime")
# clang does not mangle these. Any other plain name, even `sqrt`, is the user's.
PLAIN_NAMES = ("printf", "__to_global", "__to_local", "__to_private")
PLAIN_PREFIXES = (
    *("__spirv_", "__translate_sampler_initializer", "__enqueue_kernel_", "__get_kernel_"),
    *("__read_pipe_", "__write_pipe_", "__get_pipe_"),
    *(
        f"__{group}{action}_{direction}_pipe"
        for group in ("", "work_group_", "sub_group_")
        for action in ("reserve", "commit")
        for direction in ("read", "write")
    ),
)
VENDOR_PREFIXES = ("intel_", "amd_", "arm_")


@functools.lru_cache(maxsize=1024)
def find(function: str) -> Entry | None:
    """The entry for a name without its mangling."""
    named = [name for name, starts in FAMILY_BY_PREFIX.items() if function.startswith(starts)]
    for name in named or OTHER_FAMILIES:
        entry: Entry | None = importlib.import_module(f"{__name__}.{name}").family.get(function)
        if entry:
            return entry
    return None


def is_builtin(name: str) -> bool:
    function, _ = split_name(name)
    if function in PLAIN_NAMES or function.startswith(PLAIN_PREFIXES):
        return True
    return function != name and (function.startswith(VENDOR_PREFIXES) or bool(find(function)))


def translate(b: Builder, call: Call) -> list[Value]:
    overload = Overload(call)
    if overload.function.startswith("__spirv_"):
        from mir.text.builtins.opencl.spirv import drop_decorations

        drop_decorations(overload)
    entry = find(overload.function)
    if entry is None or entry.translation is None:
        raise Refusal(f"the built-in {split_name(call.name)[0]} is not supported")
    return overload.translate(b, entry.signature, entry.translation)
