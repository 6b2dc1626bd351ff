"""Handles, and the rows of constant buffers: all that depends on how a module binds its resources.

The selector leaves a placeholder for each, so that its templates serve every module. The `binder`
is a second, small selector that replaces those.
"""

import functools
from collections.abc import Callable
from contextlib import nullcontext
from typing import NamedTuple

from mir.errors import Refusal
from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.layout import Layout
from mir.ir.module import Module
from mir.ir.opcode import Opcode
from mir.ir.types import Type, i32
from mir.ir.values import Value, symbol
from mir.passes.select import Selector
from targets.dxil.instructions import name_of, type_named
from targets.dxil.models import Model, model_of
from targets.dxil.operations import members_of
from targets.dxil.resources import CBV, COMPONENTS, UAV, Resource, resources_of
from targets.dxil.select.builder import DxilBuilder

HANDLE, ROW = type_named("Handle"), "CBufRet"
ROW_BYTES = 16
IS_UAV, IS_COHERENT, HAS_COUNTER = 1 << 12, 1 << 14, 1 << 15  # in a handle's properties


# The placeholders. They take an object and a slot, and their attribute is a `Purpose`.
HANDLE_OF = Opcode("HANDLE_OF", "t = S, i", "A resource's handle.", attributes=("purpose",))
ROW_OF = Opcode("ROW_OF", "t = S, i, i", "A row of a constant buffer.", attributes=("purpose",))


class Purpose(NamedTuple):
    is_written: bool
    is_divergent: bool


def _purpose(b: DxilBuilder, is_written: bool) -> tuple[Purpose]:
    is_divergent = b.shape.opcode in op.OBJECT_OPCODES and "divergent" in b.shape.attributes[0]
    return (Purpose(is_written, is_divergent),)


def handle_of(b: DxilBuilder, object: Value, slot: Value, is_written: bool = False) -> Value:
    return b.build(HANDLE_OF, [HANDLE], [object, slot], _purpose(b, is_written))[0]


def row_of(b: DxilBuilder, word: Type, object: Value, slot: Value, row: Value) -> Value:
    """A struct of four words of a constant buffer."""
    type = type_named(f"{ROW}.{name_of(word)}")
    return b.build(ROW_OF, [type], [object, slot, row], _purpose(b, False))[0]


class BindingBuilder(DxilBuilder):
    def __init__(self, layout: Layout, model: Model, resources: dict[str, Resource]) -> None:
        super().__init__(layout, model)
        self.resources = resources

    def resource(self, object: Value) -> Resource:
        assert object.constant
        return self.resources[object.constant.symbol]


def _builder_for(module: Module) -> Callable[[], Builder]:
    resources = {each.symbol: each for each in resources_of(module)}
    return functools.partial(BindingBuilder, module.layout, model_of(module), resources)


binder = Selector(_builder_for, depends_on=lambda module: (model_of(module), resources_of(module)))


@binder.rule(HANDLE_OF)
def bind_handle(b: BindingBuilder, object: Value, slot: Value) -> Value:
    """A handle to a fixed register is made on entry, where one serves for all accesses."""
    resource, purpose = b.resource(object), b.shape.attributes[0]
    bound = resource.object
    if purpose.is_written and resource.register_class != UAV:
        raise Refusal(f"{resource.name} is read-only")
    is_first = bound.slots == 1 or (slot.constant and slot.constant.is_undefined)
    index = 0 if is_first else slot.integer
    if index is None:
        register = b.with_number("add", slot, bound.binding) if bound.binding else slot
    elif bound.binding + index <= resource.last_register:
        register = b.constant(i32, bound.binding + index)
    else:
        raise Refusal(f"the array {resource.name} has no element {index}")
    with nullcontext() if index is None else b.at_entry():
        return _create(b, resource, register, int(index is None and purpose.is_divergent))


@binder.rule(ROW_OF)
def load_row(b: BindingBuilder, object: Value, slot: Value, row: Value) -> Value:
    """The validator rejects a constant row past the end, whose words are undefined anyway."""
    if row.constant and (row.integer or 0) * ROW_BYTES >= b.resource(object).size:
        row = b.constant(i32, 0)
    word = type_named(members_of(name_of(b.shape.type))[0])
    return b.operation("CBufferLoadLegacy", word, bind_handle(b, object, slot), row)


def _create(b: BindingBuilder, resource: Resource, register: Value, is_divergent: int) -> Value:
    """From shader model 6.6 on, the calls themselves say what the metadata does."""
    group, bound = resource.register_class, resource.object
    rest = register, is_divergent, symbol(resource.symbol)
    if not b.has("CreateHandleFromBinding"):
        return b.operation("CreateHandle", None, group, resource.number, *rest)
    binding = bound.binding, resource.last_register, bound.space, group
    bare = b.operation("CreateHandleFromBinding", None, *binding, *rest)
    return b.operation("AnnotateHandle", None, bare, *_properties(resource))


def _properties(resource: Resource) -> tuple[int, int]:
    basics = resource.kind | IS_UAV * (resource.register_class == UAV)
    basics |= IS_COHERENT * resource.is_coherent | HAS_COUNTER * resource.object.has_counter
    if resource.object.kind == "texels":
        return basics, COMPONENTS[resource.texel_lane] | resource.texel_lanes << 8
    return basics, resource.size if resource.register_class == CBV else resource.object.stride
