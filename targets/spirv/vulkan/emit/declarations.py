"""A shader's types and variables, with the layouts and bindings that Vulkan wants spelled out."""

from mir.errors import Refusal
from mir.ir.module import Global, Module
from mir.ir.types import Type, array, handle, i32, i64, vector
from mir.ir.values import Undefined
from mir.passes.addressing import Object, object_of
from mir.passes.addressing.objects import WORD
from targets.spirv import grammar
from targets.spirv.builder import SpirvBuilder
from targets.spirv.emit.declarations import Declarations
from targets.spirv.emit.decorations import from_metadata
from targets.spirv.encoding import Id
from targets.spirv.handles import SPEC_CONSTANT, declare_spec_constant
from targets.spirv.vulkan import objects
from targets.spirv.vulkan.promises import DECORATIONS
from targets.spirv.vulkan.select.builder import ID_BITS
from targets.spirv.vulkan.sizes import GROUP_SIZE, SIZE_IDS, WORK_DIM, WORK_DIM_ID

NEWEST_VERSION = (1, 5)  # that Vulkan 1.2 takes
MOST_PUSHED_BYTES = 256
MOST_TABLE_WORDS = 65532
SIZES = vector(3, i32)


class ShaderDeclarations(Declarations):
    def __init__(self, module: Module) -> None:
        version = grammar.VERSIONS.get(module.options.spirv_version or "", NEWEST_VERSION)
        if version > NEWEST_VERSION:
            raise Refusal("Vulkan 1.2 takes SPIR-V up to 1.5", "drop --spirv-version")
        super().__init__(module, SpirvBuilder(version), ID_BITS)
        self.variables: set[str] = set()  # of objects
        self._arrays: dict[str, None] = {}  # the kinds of descriptor that there are arrays of
        is_open = not all(each.local_size for each in module.functions.values())
        self._owners = dict.fromkeys(SIZE_IDS * is_open, "the launch")  # by specialization id
        self.b.require_capability("Shader")
        self.b.OpMemoryModel("Logical", "GLSL450")

    def declare_type(self, type: Type) -> Id:
        b = self.b
        match (type.detail, *type.members) if type.is_handle else ():
            case objects.POINTER, Type() as pointee, int(storage):
                return self.pointer_type(self._enumerant("StorageClass", storage), pointee)
            case objects.SIGNED, Type() as unsigned:
                lane = b.OpTypeInt(unsigned.element.bits, 1)
                return b.OpTypeVector(lane, unsigned.lanes) if unsigned.is_vector else lane
            case objects.TEXELS, Type() as lane_type, int(format):
                b.require_capability("ImageBuffer" if format else "SampledBuffer")
                layout = 0, 0, 0, 2 if format else 1, self._enumerant("ImageFormat", format)
                return b.OpTypeImage(self.type(lane_type), "Buffer", *layout)
            case objects.BLOCK.detail, Type() as element, *length:
                return self._declare_block(element, *length)
        if type.is_handle or type.is_pointer:
            raise Refusal(f"a shader has no type for {type}")
        return super().declare_type(type)

    def _enumerant(self, kind: str, number: int) -> str:
        if number not in grammar.entries(kind):
            raise Refusal(f"SPIR-V has no {kind} {number}")
        return grammar.entries(kind)[number].name

    def _declare_block(self, element: Type, length: int = 0) -> Id:
        """A type with a layout may not be used without one, so these are not interned."""
        b, lane = self.b, self.type(element)
        if length:
            elements = b.OpTypeArray(lane, self.constant(i32, length), result=b.new_id())
        else:
            elements = b.OpTypeRuntimeArray(lane, result=b.new_id())
        block = b.OpTypeStruct(elements, result=b.new_id())
        b.OpDecorate(elements, "ArrayStride", element.bytes)
        b.OpMemberDecorate(block, 0, "Offset", 0)
        b.OpDecorate(block, "Block")
        return block

    def declare_symbol(self, name: str) -> Id:
        if name in self.module.functions:
            return self.b.new_id()
        if variable := self.module.globals.get(name.removeprefix(objects.WIDE)):
            self.variables.add(name)
            try:
                return self._declare_object(variable, is_wide=name != variable.name)
            except Refusal as refusal:
                if not variable.line:
                    raise  # to be reported where it is used
                raise self.module.source.refuse(variable.line, refusal) from None
        if name == GROUP_SIZE:
            return self._declare_open_size()
        if name.startswith(GROUP_SIZE):
            return self.constant(SIZES, tuple(map(int, name.split(".")[1:])))
        if name == WORK_DIM:
            id = self._specialization_constant(WORK_DIM_ID, 0)
            self.b.OpName(id, WORK_DIM)
            return id
        if name.startswith(f"{SPEC_CONSTANT}."):
            self._claim(int(name.split(".")[1]), "the source")
            return declare_spec_constant(self, name)
        return super().declare_symbol(name)

    def _claim(self, number: int, owner: str) -> None:
        if self._owners.setdefault(number, owner) != owner:
            message = f"specialization constant {number} is needed for the launch's sizes"
            raise Refusal(message, f"number your own from {WORK_DIM_ID + 1} on")

    def _specialization_constant(self, number: int, default: int) -> Id:
        self._claim(number, "the launch")
        id = self.b.OpSpecConstant(self.type(i32), default)
        self.b.OpDecorate(id, "SpecId", number)
        return id

    def _declare_open_size(self) -> Id:
        """It overrides every LocalSize of the module, so it defaults to the one that is fixed."""
        fixed = [each for each in self.module.functions.values() if each.local_size]
        sizes = {each.local_size for each in fixed}
        if len(sizes) > 1:
            message = "a shader module cannot mix kernels of several fixed sizes with one of none"
            advice = "compile one kernel at a time with --entry"
            raise self.module.source.error(fixed[-1].line, message, advice)
        defaults = (sizes and sizes.pop()) or (1, 1, 1)
        lanes = map(self._specialization_constant, SIZE_IDS, defaults)
        id = self.b.OpSpecConstantComposite(self.type(SIZES), *lanes)
        self.b.OpDecorate(id, "BuiltIn", "WorkgroupSize")
        return id

    def _declare_object(self, variable: Global, is_wide: bool) -> Id:
        b, object, data = self.b, object_of(variable), variable.initializer
        storage = objects.STORAGE_CLASSES[object.kind]
        type = self.type(_type_of(object, variable.type.count, is_wide))
        if object.slots != 1:
            type = self._array_of_resources(object, type)
        if isinstance(data, tuple) and len(data) > MOST_TABLE_WORDS:
            message = f"a table in a shader has at most {MOST_TABLE_WORDS * WORD} bytes"
            raise Refusal(message, "pass it in a buffer")
        has_values = storage == "Private" and not isinstance(data, Undefined | None)
        initializer = [self.constant(variable.type, data or 0)] if has_values else []
        id = b.OpVariable(b.OpTypePointer(storage, type), storage, *initializer)
        b.OpName(id, object.name or variable.name)
        if object.kind in objects.BOUND_KINDS:
            b.OpDecorate(id, "DescriptorSet", object.space)
            b.OpDecorate(id, "Binding", object.binding)
        if object.kind == "buffer":  # a host may bind one buffer to several pointers
            b.OpDecorate(id, "Aliased" if object.is_writable else "NonWritable")
        for decoration in from_metadata("Decoration", variable.metadata.get(DECORATIONS, ())):
            b.OpDecorate(id, *decoration)
        return id

    def _array_of_resources(self, object: Object, type: Id) -> Id:
        self._arrays[objects.descriptor_of(object)] = None
        self.b.require_capability(f"{objects.descriptor_of(object)}ArrayDynamicIndexing")
        if object.slots:
            return self.b.OpTypeArray(type, self.constant(i32, object.slots))
        self.b.require_capability("RuntimeDescriptorArray")
        return self.b.OpTypeRuntimeArray(type)

    def allow_divergent_slots(self) -> None:
        for descriptor in self._arrays if "ShaderNonUniform" in self.b.capabilities else ():
            self.b.require_capability(f"{descriptor}ArrayNonUniformIndexing")


def _type_of(object: Object, words: int, is_wide: bool) -> Type:
    block = objects.BLOCK.detail
    match object.kind:
        case "buffer":
            return handle(block, i64) if is_wide else objects.BLOCK
        case "texels":
            return objects.image_type(object)
        case "uniform":
            rows = max(-(-words // objects.ROW_WORDS), 1)
            return handle(block, vector(objects.ROW_WORDS, i32), rows)
        case "parameters" if words * WORD > MOST_PUSHED_BYTES:
            message = (
                f"the kernel's scalars and structs take {words * WORD} bytes,"
                f" but push constants hold at most {MOST_PUSHED_BYTES}"
            )
            raise Refusal(message, "pass some of them in a buffer")
        case "parameters":
            return handle(block, i32, words)
    return array(words, i32)
