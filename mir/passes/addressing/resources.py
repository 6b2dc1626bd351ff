"""Finds the resources that a shader binds, from the types and operands of its G_RESOURCE."""

from mir.analysis.uses import definitions
from mir.errors import Refusal
from mir.ir import opcodes as op
from mir.ir.code import Code
from mir.ir.layout import PADDINGS, Layout
from mir.ir.shapes import Shape
from mir.ir.types import FLOAT, VOID, Type, i8
from mir.jit import Column, column, hot_loop
from mir.passes.addressing.inventory import Entry, Inventory
from mir.passes.addressing.objects import Object

MEMBER = "gmir.member"  # metadata: the global that holds a cbuffer's handle, and the member's place
SAMPLED = 1  # in SPIR-V, an image that is only read
FORMAT_LANES = {
    **dict.fromkeys((3, 9, 14, 15, 19, 20, 24, 28, 29, 33, 38, 39, 40, 41), 1),
    **dict.fromkeys((6, 7, 12, 13, 17, 18, 25, 26, 27, 35, 36, 37), 2),
    8: 3,
}  # by SPIR-V image format; the others have four


def record_type(handle: Type) -> Type:
    """What a handle's first parameter says that one record holds."""
    if not handle.members or not isinstance(handle.members[0], Type):
        raise Refusal(f"the resource type {handle} is not supported")
    type: Type = handle.members[0]
    return type.element if type.kind == "array" and not type.count else type


def _block_layout(block: Type, layout: Layout) -> tuple[int, list[tuple[Type, int]]]:
    """A constant buffer's size, and its members with their offsets.

    LLVM 22 puts padding between the members. Before that, a type around the struct listed both.
    """
    match (block.detail, *block.members) if block.is_handle else ():
        case "dx.Layout" | "spirv.Layout", Type(kind="struct") as fields, int(size), *offsets:
            return size, list(zip(fields.members, offsets, strict=False))
        case name, *_:
            raise Refusal(f"a constant buffer cannot be laid out as {name}")
    members = enumerate(block.members if block.kind == "struct" else ())
    placed = [(each, layout.offset_of(block, at)) for at, each in members]
    return layout.size_of(block), [pair for pair in placed if pair[0].detail not in PADDINGS]


def decode(handle: Type, layout: Layout) -> Object:
    """The object that a handle's type describes, not yet bound."""
    record = record_type(handle)
    match (handle.detail, *handle.members[1:]):
        case ("dx.CBuffer",) | ("spirv.VulkanBuffer", 2, _):  # the storage class Uniform
            return Object("uniform", is_writable=False)
        case ("dx.RawBuffer", is_writable, _, *_) | ("spirv.VulkanBuffer", _, is_writable):
            if record in (i8, VOID):
                return Object("buffer", is_writable=bool(is_writable))
            stride = layout.size_of(record)
            return Object("structured", is_writable=bool(is_writable), stride=stride)
        case ("dx.TypedBuffer", is_writable, _, is_signed) if record.element.is_scalar:
            return _texels(record.element, record.lanes, bool(is_writable), bool(is_signed), 0)
        # Dimension 5 is Buffer.
        case ("spirv.Image" | "spirv.SignedImage" as name, 5, _, _, _, sampled, format, *_):
            is_signed, lanes = name == "spirv.SignedImage", FORMAT_LANES.get(format, 4)
            return _texels(record, lanes, sampled != SAMPLED, is_signed, format)
    raise Refusal(f"the resource type {handle} is not supported", "use buffers")


def _texels(lane: Type, lanes: int, is_writable: bool, is_signed: bool, format: int) -> Object:
    element = "float" if lane.bank == FLOAT else "signed" if is_signed else "unsigned"
    stride = lanes * lane.bytes
    return Object("texels", 0, 0, 1, is_writable, stride, element, lane.bits, lanes, format)


def _register_class(object: Object) -> str:
    return "b" if object.kind == "uniform" else "u" if object.is_writable else "t"


class Resources:
    """Direct3D counts registers by class; Vulkan has one row of bindings for all classes."""

    def __init__(self, inventory: Inventory, keeps_records: bool) -> None:
        self.inventory, self.module = inventory, inventory.module
        self.keeps_records, self.code = keeps_records, inventory.module.code
        self.entry_at: dict[int, Entry] = {}  # by instruction
        self.buffers: dict[str, tuple[Entry, Type]] = {}  # by the global that holds the handle
        self._entries: dict[tuple[object, ...], Entry] = {}
        self._implicit: list[Entry] = []
        self._bound: list[Object] = []
        shapes = {inst: self.code.shapes[self.code.shape[inst]] for inst in self.code.first_uses()}
        if any(shape.opcode is op.G_RESOURCE for shape in shapes.values()):
            self._definition = definitions(self.code)
            self._find_all()

    def _find_all(self) -> None:
        code = self.code
        visits = {op.G_RESOURCE: self._declare, op.G_STORE: self._note_store}
        if not self.keeps_records:
            visits[op.G_RESOURCE_COUNTER] = self._declare_counter
        for opcode, visit in visits.items():
            found = column()
            _find_opcode(code, code.shapes.opcodes.id(opcode), found)
            for inst in found:
                try:
                    visit(inst)
                except Refusal as refusal:
                    raise self.module.source.refuse(code.origin[inst], refusal) from None
        for entry in sorted(self._implicit, key=lambda each: each.object.binding):
            entry.object = self._bind_next(entry.object)

    def number(self, inst: int, index: int) -> int:
        value = self.code.operand(inst, index)
        if value > 0 or (number := self.code.constants[-value].signed) is None:
            raise Refusal("a resource's binding and its array's length must be constants")
        return number

    def _global_at(self, value: int) -> str:
        code = self.code
        inst = self._definition[value] if value > 0 else 0
        is_global = code.shapes[code.shape[inst]].opcode is op.G_GLOBAL_VALUE
        return code.function_name(inst) if is_global else ""

    def _declare(self, inst: int) -> None:
        shape = self.code.shapes[self.code.shape[inst]]
        space, binding, slots = (self.number(inst, index) for index in range(3))
        spelled = self.module.globals.get(self._global_at(self.code.operand(inst, 4)))
        text = spelled.initializer if spelled and isinstance(spelled.initializer, bytes) else b""
        name = text.rstrip(b"\0").decode(errors="replace")
        key = shape.type, shape.attributes, space, binding, slots, name
        if key not in self._entries:
            object = decode(shape.type, self.module.layout)
            object = object._replace(space=space, binding=binding, slots=max(slots, 0), name=name)
            if object.kind == "structured" and not self.keeps_records:
                object = object._replace(kind="buffer")
            is_sized = object.kind == "uniform"
            size = _block_layout(record_type(shape.type), self.module.layout)[0] if is_sized else 0
            symbol = f"gmir.resource.{len(self._entries)}"
            self._enter(key, shape, self.inventory.add(symbol, object, size))
        self.entry_at[inst] = self._entries[key]

    def _declare_counter(self, inst: int) -> None:
        shape = self.code.shapes[self.code.shape[inst]]
        key = shape.attributes, self.number(inst, 1), self.number(inst, 2)
        if key not in self._entries:
            symbol = f"gmir.counter.{len(self._entries)}"
            self._enter(key, shape, self.inventory.add(symbol, Object("buffer", *key[1:])))
        self.entry_at[inst] = self._entries[key]

    def _enter(self, key: tuple[object, ...], shape: Shape, entry: Entry) -> None:
        self._entries[key] = entry
        if shape.attributes == ("implicit",):  # its binding is only its place in the source
            self._implicit.append(entry)
        else:
            self._bound.append(entry.object)

    def _note_store(self, inst: int) -> None:
        handle = self.code.operand(inst, 0)
        entry = self.entry_at.get(self._definition[handle]) if handle > 0 else None
        if entry and (name := self._global_at(self.code.operand(inst, 1))):
            self.buffers[name] = entry, self.code.shapes[self.code.shape[inst]].operands[0]

    def _bind_next(self, object: Object) -> Object:
        """The lowest bindings that are free."""
        by_class, binding = self.keeps_records, 0
        for other in sorted(self._bound, key=lambda each: each.binding):
            if other.space != object.space:
                continue
            if not by_class:
                binding += binding == other.binding
            elif _register_class(other) == _register_class(object):
                if object.slots and binding + object.slots <= other.binding:
                    break
                if not other.slots:
                    raise Refusal(f"no register is left for {object.name}", "give it one")
                binding = max(binding, other.binding + other.slots)
        self._bound.append(object._replace(binding=binding))
        return self._bound[-1]

    def add_counter(self, owner: Entry, inst: int) -> None:
        """`inst` binds the counter, or else uses one that DXIL's input leaves to the target."""
        if self.keeps_records:
            if self.code.shapes[self.code.shape[inst]].opcode is op.G_RESOURCE_COUNT:
                owner.object = owner.object._replace(has_counter=True)
        elif not owner.counter:
            owner.counter = self.entry_at.get(inst) or self.inventory.add(
                f"{owner.symbol}.counter", self._bind_next(Object("buffer", owner.object.space))
            )
            name, slots = f"{owner.object.name}.counter", owner.object.slots
            owner.counter.object = owner.counter.object._replace(name=name, slots=slots)

    def member(self, name: str) -> tuple[Entry, int] | None:
        """The cbuffer that a global is a member of, and its offset there."""
        variable = self.module.globals.get(name)
        if variable is None or MEMBER not in variable.metadata:
            return None
        holder, place = variable.metadata[MEMBER]
        if holder not in self.buffers:
            raise Refusal(f"@{name} is in a constant buffer that the shader never binds")
        entry, handle = self.buffers[holder]
        block = record_type(handle)
        _, members = _block_layout(block, self.module.layout)
        if place >= len(members):
            raise Refusal(f"the type of @{holder} has no place for @{name}")
        type, offset = members[place]
        if block.is_handle and (type.is_aggregate or type.is_handle):
            message = f"@{name} is an array or a struct in {block.detail}, which hides its padding"
            raise Refusal(message, "compile the shader with clang 22 or later")
        return entry, offset


@hot_loop
def _find_opcode(code: Code, opcode: int, found: Column) -> None:
    for inst in range(code.length()):
        if code.opcode(inst) == opcode:
            found.append(inst)
