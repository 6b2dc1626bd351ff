"""A launch's arguments as a shader receives them: numbered buffers, and one block of scalars."""

from mir.ir.bits import pack
from mir.ir.layout import layout_of
from mir.passes.addressing.objects import Argument, block_size, place_arguments
from mir.run.arguments import Typed
from mir.run.launches import Launch


def _placed(launch: Launch) -> tuple[Argument, ...]:
    return place_arguments(launch.function.parameters, layout_of("spirv64"), local_bytes=1)


def buffer_indices(launch: Launch) -> list[int]:
    return [index for index, each in enumerate(_placed(launch)) if each.kind == "buffer"]


def parameter_block(launch: Launch) -> bytes:
    placed = _placed(launch)
    block = bytearray(block_size(placed))
    for place, value in zip(placed, launch.arguments, strict=True):
        if isinstance(value, Typed) and place.kind == "scalar":
            data, unknown = pack(value.value, value.type.element.bits)
            value = (data & ~unknown).to_bytes(value.type.bytes, "little")
        if isinstance(value, bytes):
            block[place.offset : place.offset + len(value)] = value
    return bytes(block)
