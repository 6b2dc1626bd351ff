"""Objects, which pointers lead to, and a kernel's arguments. Both live in the module's metadata."""

from typing import Any, NamedTuple

from mir.analysis.references import references
from mir.errors import Refusal
from mir.ir.layout import Layout, round_up
from mir.ir.module import Function, Global, Module, Parameter
from mir.ir.types import Space

WORD, HALF_WORD = 4, 2  # bytes
OBJECT, ARGUMENTS = "gmir.object", "gmir.arguments"  # the kinds of metadata
HOST_KINDS = ("buffer", "structured", "texels", "uniform", "parameters")


class Object(NamedTuple):
    """`docs/addressing.md` explains the fields."""

    kind: str
    space: int = 0
    binding: int = 0
    slots: int = 1
    is_writable: bool = True
    stride: int = 0
    element: str = ""
    bits: int = 0
    lanes: int = 0
    format: int = 0
    has_counter: bool = False
    name: str = ""

    @property
    def has_records(self) -> bool:
        return self.kind in ("structured", "texels")

    @property
    def is_short(self) -> bool:
        """Records that are not whole words are moved in half-words."""
        return self.kind == "structured" and self.stride % WORD != 0

    def as_metadata(self) -> tuple[Any, ...]:
        return tuple(int(field) if isinstance(field, bool) else field for field in self)


class Argument(NamedTuple):
    """How the host passes one parameter: as a buffer, local memory, a scalar or a struct."""

    kind: str
    symbol: str  # of its object, which is gone from the module if nothing uses it
    binding: int = 0  # of a buffer
    offset: int = 0  # in the parameter block
    size: int = 0
    type: str = ""  # of a scalar or a struct, as LLVM spells it


def object_of(variable: Global) -> Object:
    found = Object(*variable.metadata[OBJECT])
    return found._replace(is_writable=bool(found.is_writable), has_counter=bool(found.has_counter))


def arguments_of(kernel: Function) -> list[Argument]:
    return [Argument(*each) for each in kernel.metadata[ARGUMENTS]]


def block_size(arguments: list[Argument] | tuple[Argument, ...]) -> int:
    """The bytes of the parameter block, as whole words."""
    return round_up(max((each.offset + each.size for each in arguments if each.type), default=0), 4)


def place_arguments(
    parameters: tuple[Parameter, ...], layout: Layout, local_bytes: int | None
) -> tuple[Argument, ...]:
    """The kernel ABI: buffers and local memory are numbered, and the rest is packed in order."""
    arguments: list[Argument] = []
    buffers = end = 0
    for index, parameter in enumerate(parameters):
        type = parameter.byval or parameter.type
        if type.is_handle or (type.is_vector and type.element.is_pointer):
            message = f"this target cannot pass parameter {index + 1}, of type {type}"
            raise Refusal(message, "pass buffers, local memory, scalars and structs")
        if parameter.byval or not type.is_pointer:
            align = layout.align_of(type) if parameter.byval else 1 << (type.bytes - 1).bit_length()
            align = max(align, parameter.align)
            offset, size = round_up(end, align), layout.size_of(type)
            kind, end = "struct" if parameter.byval else "scalar", offset + size
            arguments.append(Argument(kind, "", 0, offset, size, str(type)))
        elif type.space is not Space.LOCAL:
            arguments.append(Argument("buffer", f"gmir.buffer.{buffers}", buffers))
            buffers += 1
        elif local_bytes:
            arguments.append(Argument("local", f"gmir.local.{index}", size=local_bytes))
        else:
            message = f"parameter {index + 1} is local memory, whose size this target must know"
            raise Refusal(message, "give it with --local-arg-bytes")
    block = f"gmir.parameters.{block_size(arguments)}"
    return tuple(each._replace(symbol=each.symbol or block) for each in arguments)


_SHOWN = {
    "buffer": ("binding",),
    "local": ("size",),
    **dict.fromkeys(("scalar", "struct"), ("offset", "size", "type")),
}


def describe(module: Module) -> dict[str, dict[str, Any]]:
    """What a host must know to launch each kernel, as plain data."""
    used, kernels = references(module), {}
    for name, kernel in module.functions.items():
        arguments = arguments_of(kernel)
        objects = [object_of(module.globals[symbol]) for symbol in used.get(name, ())]
        kernels[name] = {
            "local_size": kernel.local_size and list(kernel.local_size),
            "arguments": [
                {field: getattr(each, field) for field in ("kind", *_SHOWN[each.kind])}
                for each in arguments
            ],
            "parameter_bytes": block_size(arguments),
            "resources": [each._asdict() for each in objects if each.kind in HOST_KINDS[:-1]],
        }
    return kernels
