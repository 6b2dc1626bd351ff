"""The metadata that describes a shader: its versions, its resources and its entry point."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from mir.ir.module import Function
from mir.jit import Column
from mir.passes.addressing.objects import WORD
from mir.tables import Registry
from targets.dxil.emit.bitstream import Bitstream
from targets.dxil.emit.declarations import (
    ARRAY,
    POINTER,
    VECTOR,
    Declarations,
    DxilType,
    encoded,
    named_struct,
)
from targets.dxil.models import model_of, validator_version
from targets.dxil.resources import CBV, COMPONENTS, SRV, UAV, UNBOUNDED, WIDE_ATOMIC, Resource

METADATA_BLOCK = 15
STRING, VALUE, NODE, NAME, KIND, NAMED_NODE = 1, 2, 3, 4, 6, 10
PRECISE_KIND = 16  # the first after LLVM's own
FLAGS_TAG, THREADS_TAG = 0, 4  # of an entry point's properties
COMPONENT_TAG, STRIDE_TAG, WIDE_ATOMIC_TAG = 0, 1, 3  # of a resource's


class Declared(NamedTuple):
    value: int


class Metadata:
    """Nodes are given as lists. A bool in one is an i1, a number an i32, and None is null."""

    def __init__(self, declarations: Declarations) -> None:
        self.declarations = declarations
        self.entries = Registry[tuple[Any, ...]]()  # from 1, as a node's fields count them
        self.names: dict[str, int] = {}

    def add(self, item: Any) -> int:
        if item is None:
            return 0
        if isinstance(item, list):
            return self.entries.id((NODE, *map(self.add, item)))
        if isinstance(item, str):
            return self.entries.id((STRING, *encoded(item)))
        if not isinstance(item, Declared):
            type = "i1" if isinstance(item, bool) else "i32"
            item = Declared(self.declarations.number(type, item))
        return self.entries.id((VALUE, item.value))

    def node_number(self, node: list[Any]) -> int:
        return self.add(node) - 1

    def describe(
        self, kernel: Function, function: int, resources: Sequence[Resource], flags: int
    ) -> None:
        model = model_of(self.declarations.module)
        classes = [
            [self._resource(each) for each in resources if each.register_class == group] or None
            for group in (SRV, UAV, CBV)
        ]
        listed = [*classes, None] if resources else None  # the last class is the samplers
        properties = [FLAGS_TAG, Declared(self.declarations.number("i64", flags))] if flags else []
        properties += THREADS_TAG, list(kernel.local_size or ())
        nodes: dict[str, Any] = {
            "dx.version": [1, model[1]],
            "dx.valver": list(validator_version(model)),
            "dx.shaderModel": ["cs", *model],
            "dx.resources": listed,
            "dx.entryPoints": [Declared(function), kernel.name, None, listed, properties],
        }
        self.names = {name: self.node_number(node) for name, node in nodes.items() if node}

    def _resource(self, resource: Resource) -> list[Any]:
        """No global stands for a resource. An undefined pointer carries its type."""
        object, type = resource.object, _type_of(resource)
        type = type if object.slots == 1 else (ARRAY, object.slots, type)
        pointer = Declared(self.declarations.undefined((POINTER, type, 0)))
        head = [resource.number, pointer, resource.name, object.space, object.binding]
        head.append(object.slots or UNBOUNDED)
        if resource.register_class == CBV:
            return [*head, resource.size, None]
        tags: list[int] = []
        if object.kind == "texels":
            tags += COMPONENT_TAG, COMPONENTS[resource.texel_lane]
        elif object.kind == "structured":
            tags += STRIDE_TAG, object.stride
        if WIDE_ATOMIC in resource.uses:
            tags += WIDE_ATOMIC_TAG, 1
        if resource.register_class == SRV:
            return [*head, resource.kind, 0, tags or None]  # 0: it is not multisampled
        return [*head, resource.kind, resource.is_coherent, object.has_counter, False, tags or None]

    def write(self, stream: Bitstream, numbers: Column) -> None:
        with stream.block(METADATA_BLOCK):
            for code, *fields in self.entries.items[1:]:
                if code == VALUE:
                    fields = [self.declarations.type_of(fields[0]), numbers[fields[0]]]
                stream.record(code, fields)
            for name, node in self.names.items():
                stream.record(NAME, list(name.encode()))
                stream.record(NAMED_NODE, [node])
        with stream.block(METADATA_BLOCK):
            stream.record(KIND, [PRECISE_KIND, *b"dx.precise"])


def _type_of(resource: Resource) -> DxilType:
    """The validator reads a texel's lanes from this."""
    object, prefix = resource.object, "RW" * (resource.register_class == UAV)
    if object.kind == "buffer":
        return named_struct(f"struct.{prefix}ByteAddressBuffer", "i32")
    if object.kind == "texels":
        (element, bits), lanes = resource.texel_lane, resource.texel_lanes
        lane = f"{'f' if element == 'float' else 'i'}{bits}"
        texel = lane if lanes == 1 else (VECTOR, lanes, lane)
        return named_struct(f"class.{prefix}Buffer.{lanes}x{lane}", texel)
    name = "CBuffer" if resource.register_class == CBV else f"class.{prefix}StructuredBuffer"
    size = resource.size or object.stride
    return named_struct(f"{name}.{size}", (ARRAY, size // WORD, "i32"))
