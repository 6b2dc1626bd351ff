"""Stand-ins for the hardware that the interpreter lacks, which only the rule checker uses.

What a buffer or an image holds is a hash of where it is, in terms that no right rule changes. A
call with effects leaves what it did in a record, which the checked function then returns.
"""

import zlib
from collections.abc import Callable, Sequence
from typing import Any

from mir.ir.bits import Held, Lane, from_lanes, lanes_of, ones, undefined
from mir.ir.shapes import Shape
from mir.ir.types import Type, s32, vector
from mir.ir.values import POISON, bits_to_float, float_to_bits
from mir.run.machine import Machine, WorkItem
from targets.amdgpu.combines.intrinsics.registry import Gpu
from targets.amdgpu.intrinsics import operation_of, others
from targets.amdgpu.intrinsics.images import (
    CHANNELS,
    WITH_CHANNEL_MASK,
    Image,
    channels_in,
    image_of,
)

READ_RECORD = "check.effects"
RECORD = vector(1 + CHANNELS, s32)  # where to, and what
IMPLIED_ZEROS = ("offset", "bias", "mip")


def _hash(lanes: Sequence[Any], bits: int = 32) -> Lane:
    """Poison and undefined bits spread, as through arithmetic."""
    if POISON in lanes:
        return POISON
    if not all(isinstance(lane, int | float | str) for lane in lanes):
        return undefined(bits)
    return zlib.crc32(repr(list(lanes)).encode()) & ones(bits)


def _flat(operands: Sequence[Held]) -> list[Lane]:
    return [lane for each in operands for lane in lanes_of(each)]


def _texel(place: list[Any], channel: int, type: Type) -> Lane:
    """A float with more digits than a half has, so that rounding it matters."""
    number, bits = _hash([*place, channel]), type.element.bits
    if isinstance(number, int):
        return float_to_bits(number % (1 << 20) / 4096, bits)
    return number if number is POISON else undefined(bits)


def _place(image: Image, shape: Shape, operands: Sequence[Held]) -> list[Any]:
    """The same for all forms and widths of one address."""
    place: list[Any] = [image.kind, image.dimension, str("cd" in image.modifiers)]
    level: list[Any] = ["lod", 0.0] * ("lz" in image.modifiers)
    for role, type, value in zip(image.roles, shape.operands, operands, strict=True):
        is_float = image.is_sampled and role in ("bias", "gradient", "coordinate", "lod", "clamp")
        if is_float and isinstance(value, int):
            is_negative_level = role == "lod" and value >> type.bits - 1
            value = 0.0 if is_negative_level else bits_to_float(value, type.bits)
        if role == "lod":
            level = [role, value]
        elif role not in ("dmask", "data") and not (role in IMPLIED_ZEROS and value == 0):
            place += role, *lanes_of(value)
    return place + level


class Hardware:
    def __init__(self, gpu: Gpu) -> None:
        self.gpu = gpu
        self.records: dict[WorkItem, list[Lane]] = {}

    def handler(self, machine: Machine, shape: Shape) -> Callable[..., Any]:
        def run(*operands: Held) -> Held:
            if shape.attributes[0] == READ_RECORD:
                return (*self.records.pop(machine.item, ()), *[0] * RECORD.lanes)[: RECORD.lanes]
            if shape.results:
                return from_lanes(self.read(shape, operands))
            self.records[machine.item] = self.effect(shape, operands)
            return None

        return run

    def read(self, shape: Shape, operands: Sequence[Held]) -> list[Lane]:
        intrinsic, type = operation_of(shape), shape.type
        if image := image_of(shape):
            place = _place(image, shape, operands)
            if image.kind not in WITH_CHANNEL_MASK:
                return [_texel([*place, operands[0]], lane, type) for lane in range(type.lanes)]
            texels = [_texel(place, channel, type) for channel in channels_in(operands[0])]
            return [*texels, *[POISON if texels else 0] * type.lanes][: type.lanes]
        if intrinsic in others.MATRIX_PRODUCTS:
            formats, words = others.MATRIX_PRODUCTS[intrinsic]
            operands = list(operands)
            for at, format in formats.items():
                operands[at] = operands[at][
                    : words * others.FORMAT_BITS.get(operands[format], 8) // 8
                ]
        place, first = [intrinsic.name, *_flat(operands)], 0
        at = others.BYTE_LOADS.get(intrinsic, 0)
        if at and isinstance(operands[at], int):
            place, first = (
                [intrinsic.name, *_flat([*operands[:at], *operands[at + 1 :]])],
                operands[at],
            )
        addresses = [first + lane * type.element.bytes & ones(32) for lane in range(type.lanes)]
        return [_hash([*place, address], type.element.bits) for address in addresses]

    def effect(self, shape: Shape, operands: Sequence[Held]) -> list[Lane]:
        intrinsic, image = operation_of(shape), image_of(shape)
        if intrinsic is others.KILL:
            return [int(operands[0] != 1)]
        if intrinsic in (*others.EXPORTS, others.EXPORT_PAIRS):
            sent = _flat(operands[2:-2])
            enabled = operands[1]
            if intrinsic is others.EXPORT_PAIRS:
                enabled |= enabled >> 1 & 5 | enabled << 1 & 10
            return [_hash(operands[:2]), *[sent[channel] for channel in channels_in(enabled)]]
        if image and image.kind != "store":
            return [_hash([operands[0], *_place(image, shape, operands)])]
        if image:
            channels, place = channels_in(operands[1]), _place(image, shape, operands)
            return [_hash(place), *self.stored(operands[0], channels)]
        if intrinsic in others.FORMAT_STORES:
            return [_hash(_flat(operands[1:])), *self.stored(operands[0], range(CHANNELS))]
        descriptor = [*_flat(operands[:-1]), *[0] * 8][:20]  # of a tensor
        return [_hash([shape.attributes[0].removesuffix(".d2"), *descriptor, operands[-1]])]

    def stored(self, data: Held, channels: Sequence[int]) -> list[Lane]:
        given = dict(zip(channels, lanes_of(data), strict=False))
        default = lanes_of(data)[0] if self.gpu.generation >= 12 else 0
        return [given.get(channel, default) for channel in range(CHANNELS)]
