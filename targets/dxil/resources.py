"""The objects that the host binds, as Direct3D sees them: each is a range of registers."""

from typing import NamedTuple

import attrs

from mir.ir import opcodes as op
from mir.ir.code import Code
from mir.ir.module import Module
from mir.ir.shapes import Shape
from mir.jit import Column, column, hot_loop, zeros
from mir.passes.addressing import Object, object_of
from mir.passes.addressing.objects import HOST_KINDS, OBJECT, WORD
from mir.tables import Interner

SRV, UAV, CBV = range(3)
CLASS_LETTERS = "tub"
KINDS = {"texels": 10, "buffer": 11, "structured": 12, "uniform": 13, "parameters": 13}
COMPONENTS = {
    ("signed", 16): 2,
    ("unsigned", 16): 3,
    ("signed", 32): 4,
    ("unsigned", 32): 5,
    ("float", 16): 8,
    ("float", 32): 9,
}
UNBOUNDED = 0xFFFFFFFF

# What the code does with a resource, which its declaration must say. It is kept as metadata.
USES = "gmir.uses"
COHERENT, READ_TEXELS, ATOMIC, WIDE_ATOMIC = "coherent", "read-texels", "atomic", "wide-atomic"
COUNTS = {1: "counts-up", -1: "counts-down"}
ACROSS_GROUPS = ("device", "system")
SYNCHRONIZING = ("acquire", "release", "acq_rel", "seq_cst")


class Resource(NamedTuple):
    symbol: str
    object: Object
    size: int  # of a constant buffer, in bytes
    register_class: int
    number: int  # within its class
    uses: tuple[str, ...]

    @property
    def name(self) -> str:
        return self.object.name or self.symbol

    @property
    def kind(self) -> int:
        return KINDS[self.object.kind]

    @property
    def last_register(self) -> int:
        return self.object.binding + self.object.slots - 1 if self.object.slots else UNBOUNDED

    @property
    def is_coherent(self) -> bool:
        return COHERENT in self.uses

    @property
    def texel_lane(self) -> tuple[str, int]:
        """Formats have no 64-bit lanes, so each of those is two words."""
        element, bits = self.object.element, self.object.bits
        return ("unsigned", 32) if bits == 64 else (element, bits)

    @property
    def texel_lanes(self) -> int:
        return self.object.lanes * self.object.bits // self.texel_lane[1]


def resources_of(module: Module) -> tuple[Resource, ...]:
    found, counts = [], [0] * len(CLASS_LETTERS)
    bound = [(name, object_of(each)) for name, each in module.globals.items()]
    for name, object in sorted(bound, key=lambda pair: (pair[1].space, pair[1].binding)):
        if object.kind in HOST_KINDS:
            variable = module.globals[name]
            group = CBV if KINDS[object.kind] == KINDS["uniform"] else int(object.is_writable)
            size, uses = WORD * variable.type.count, variable.metadata.get(USES, ())
            found.append(Resource(name, object, size, group, counts[group], uses))
            counts[group] += 1
    return tuple(found)


def note_uses(module: Module) -> None:
    """Look at the generic accesses, which name their object as handles do not."""
    code, wanted = module.code, zeros(len(module.code.shapes))
    for inst in code.first_uses():
        wanted[code.shape[inst]] = bool(_uses(code.shapes[code.shape[inst]]))
    found = column()
    if any(wanted):
        _find_accesses(code, wanted, Interner(), found)
    everywhere = {COHERENT} if any(map(_orders_groups, code.used_shapes())) else set()
    uses = {name: set(everywhere) for name in module.globals}
    for inst in found:
        uses[code.function_name(inst)] |= _uses(code.shapes[code.shape[inst]])
    for name, variable in module.globals.items():
        object = Object(*variable.metadata[OBJECT])
        if uses[name] and object.kind in HOST_KINDS and object.is_writable:
            metadata = variable.metadata | {USES: tuple(sorted(uses[name]))}
            module.globals[name] = attrs.evolve(variable, metadata=metadata)


def _uses(shape: Shape) -> set[str]:
    opcode = shape.opcode
    if opcode in (op.G_TEXEL_LOAD, op.G_OBJECT_MAPPED):
        return {READ_TEXELS} if shape.attributes[0][0] == "texels" else set()
    if opcode in (op.G_OBJECT_ATOMIC, op.G_OBJECT_CMPXCHG):
        return {WIDE_ATOMIC if shape.type.bits == 64 else ATOMIC}
    if opcode is op.G_OBJECT_COUNT:
        return {COUNTS[1 if shape.attributes[1] > 0 else -1]}
    is_access = opcode in (op.G_OBJECT_LOAD, op.G_OBJECT_STORE)
    return {COHERENT} if is_access and shape.memory.volatile else set()


def _orders_groups(shape: Shape) -> bool:
    """Without the mark `globallycoherent`, a fence flushes a buffer only for its own group."""
    if shape.opcode in (op.G_FENCE, op.G_BARRIER):
        _, scope, fences = shape.attributes
        return scope in ACROSS_GROUPS and any(each != "local" for each in fences)
    if "memory" not in shape.opcode.attributes:
        return False
    return shape.memory.ordering in SYNCHRONIZING and shape.memory.scope in ACROSS_GROUPS


@hot_loop
def _find_accesses(code: Code, wanted: Column, seen: Interner, found: Column) -> None:
    """One instruction for each wanted shape and object."""
    for inst in range(code.length()):
        if wanted[code.shape[inst]] and seen.is_new(code.shape[inst], code.operand(inst, 0)):
            found.append(inst)
