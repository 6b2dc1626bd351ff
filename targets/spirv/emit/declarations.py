"""Types, constants, globals and imports, each declared when it is first used."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from mir.errors import Refusal
from mir.ir.module import Function, Module
from mir.ir.types import BOOL, FLOAT, Type, f16, i8, i32, i64
from mir.ir.values import Address, Data, Undefined
from targets.spirv import grammar, handles
from targets.spirv.banks import SpirvBanks, place
from targets.spirv.builder import SpirvBuilder
from targets.spirv.built_ins import PREFIX, built_in_type
from targets.spirv.emit.decorations import decorate_parameters, decorate_symbol
from targets.spirv.encoding import Id
from targets.spirv.select.control import return_type
from targets.spirv.storage import SUPPORT, size_type, storage_class

MOST_PARAMETERS = 255
CONTROLS = {"alwaysinline": "Inline", "noinline": "DontInline"}


class Declarations:
    """What kernels and shaders share. Each flavour declares its own symbols."""

    def __init__(self, module: Module, b: SpirvBuilder, pointer_bits: int) -> None:
        self.module, self.b, self.pointer_bits = module, b, pointer_bits
        self.symbols: dict[str, Id] = {}
        self.inputs: set[str] = set()  # the built-in variables
        self.parameter_types: dict[str, tuple[Type, ...]] = {}  # of each defined function
        self._types: dict[Type, Id] = {}
        self._constants: defaultdict[Type, dict[Data, Id]] = defaultdict(dict)
        self._computed: dict[tuple[Id | str, ...], Id] = {}
        self._unknown: set[Id] = set()  # the constants whose values only the driver knows

    # Types

    def value_type(self, type: Type) -> Id:
        """A half that is only pointed to needs less of the device than one in a register."""
        if type.element is f16:
            self.b.require_capability("Float16")
        return self.type(type)

    def type(self, type: Type) -> Id:
        if type not in self._types:
            self._types[type] = self.declare_type(type)
        return self._types[type]

    def declare_type(self, type: Type) -> Id:
        b = self.b
        match type.kind:
            case "void":
                return b.OpTypeVoid()
            case "scalar" if type.bank == BOOL or type.bits == 1:
                return b.OpTypeBool()
            case "scalar" if type.bits in (8, 16, 32, 64):
                if type is f16 and "Float16" not in b.capabilities:
                    b.require_capability("Float16Buffer")
                return b.OpTypeFloat(type.bits) if type.bank == FLOAT else b.OpTypeInt(type.bits, 0)
            case "vector" if type.lanes in SUPPORT.lanes:
                return b.OpTypeVector(self.type(type.element), type.lanes)
            case "pointer":
                return self.pointer_type(
                    storage_class(type), type.bank if isinstance(type.bank, Type) else i8
                )
            case "handle":
                return handles.declare_type(self, type)
            case "array":
                length = self.constant(i64 if type.count >> 31 else i32, type.count)
                return b.OpTypeArray(self.type(type.element), length)
            case "struct":
                if not type.detail:
                    return b.OpTypeStruct(*map(self.type, type.members))
                packed = b.OpTypeStruct(*map(self.type, type.members), result=b.new_id())
                b.OpDecorate(packed, "CPacked")
                return packed
        raise Refusal(f"SPIR-V has no type for {type}")

    def pointer_type(self, storage: str, pointee: Type) -> Id:
        return self.b.OpTypePointer(storage, self.type(pointee))

    def function_type(self, function: Function, parameters: tuple[Type, ...]) -> tuple[Id, Id]:
        """The result's type, and the function's."""
        if len(parameters) > MOST_PARAMETERS:
            raise Refusal(f"@{function.name} needs more than SPIR-V's {MOST_PARAMETERS} parameters")
        if function.is_variadic:
            raise Refusal(f"@{function.name} is variadic, which SPIR-V does not allow")
        result = self.value_type(
            return_type(tuple([place(each, each.bank) for each in function.results]))
        )
        return result, self.b.OpTypeFunction(result, *map(self.value_type, parameters))

    # Constants

    def constant(self, type: Type, data: Data) -> Id:
        known = self._constants[type]
        if data not in known:
            known[data] = self._declare_constant(type, data)
        return known[data]

    def computed_constant(self, type: Id, *operation: Id | str) -> Id:
        """One that the driver works out, such as an address."""
        key = type, *operation
        if key not in self._computed:
            self._computed[key] = self.b.OpSpecConstantOp(*key)
            self._unknown.add(self._computed[key])
        return self._computed[key]

    def _declare_constant(self, type: Type, data: Data) -> Id:
        b, type_id = self.b, self.value_type(type)
        if isinstance(data, Undefined):
            return b.OpUndef(type_id)
        if isinstance(data, tuple | bytes):
            return self._declare_composite(type, data)
        if type.is_handle:
            return handles.declare_constant(self, type, data)
        if type.is_scalar:
            if type.bits == 1:
                return b.add("OpConstantTrue" if data else "OpConstantFalse", type_id)
            return b.OpConstant(type_id, data)
        if data and type.is_pointer:
            address = self.constant(size_type(self.pointer_bits), data)
            return self.computed_constant(type_id, "OpConvertUToPtr", address)
        return b.OpConstantNull(type_id)

    def _declare_composite(self, type: Type, data: tuple[Any, ...] | bytes) -> Id:
        if isinstance(data, Address):
            from targets.spirv.emit.variables import declare_address

            self._unknown.add(id := declare_address(self, type, data))
            return id
        if not any(data):
            return self.constant(type, 0)
        if (
            type.kind == "array"
            and type.element.is_scalar
            and all(isinstance(x, int) for x in data)
        ):
            from targets.spirv.emit.variables import declare_table

            return declare_table(self, type, data, self._constants[type.element])
        types = type.members if type.kind == "struct" else type.members * len(data)
        members = [self.constant(*each) for each in zip(types, data, strict=True)]
        if self._unknown.isdisjoint(members):
            return self.b.OpConstantComposite(self.type(type), *members)
        self._unknown.add(id := self.b.OpSpecConstantComposite(self.type(type), *members))
        return id

    # Symbols

    def symbol(self, name: str) -> Id:
        if name not in self.symbols:
            self.symbols[name] = self.declare_symbol(name)
        return self.symbols[name]

    def declare_symbol(self, symbol: str) -> Id:
        """A built-in variable."""
        name = symbol.removeprefix(PREFIX)
        if name == symbol:
            raise Refusal(f"undefined symbol @{symbol}")
        id = self.b.OpVariable(
            self.pointer_type("Input", built_in_type(name, self.pointer_bits)), "Input"
        )
        self.b.OpDecorate(id, "BuiltIn", name)
        self.inputs.add(symbol)
        return id

    def decorate_parameters(self, ids: Sequence[Id], function: Function) -> None:
        decorate_parameters(self.b, ids, function, self.module.layout)

    def control(self, function: Function) -> str:
        return next((CONTROLS[each] for each in function.attributes if each in CONTROLS), "None")


class KernelDeclarations(Declarations):
    def __init__(self, module: Module, pointer_bits: int) -> None:
        b = SpirvBuilder(grammar.VERSIONS.get(module.options.spirv_version or ""))
        super().__init__(module, b, pointer_bits)
        b.require_capability("Kernel")
        b.OpMemoryModel(f"Physical{pointer_bits}", "OpenCL")

    def declare_symbol(self, name: str) -> Id:
        if name in self.module.globals:
            from targets.spirv.emit.variables import declare_variable

            declare_variable(self, self.module.globals[name])
            return self.symbols[name]
        if function := self.module.functions.get(name):
            try:
                return self.b.new_id() if function.is_defined else self._import(function)
            except Refusal as refusal:
                raise self.module.source.refuse(function.line, refusal) from None
        if name.startswith(f"{handles.SPEC_CONSTANT}."):
            return handles.declare_spec_constant(self, name)
        self.b.OpDecorate(id := super().declare_symbol(name), "Constant")
        return id

    def add_exported_globals(self) -> None:
        for name in self.module.globals:
            self.symbol(name)

    def _import(self, function: Function) -> Id:
        b, banks = self.b, SpirvBanks(self.module.context, self.pointer_bits)
        types = tuple(
            place(each.type, banks.parameter(self.module, each, True))
            for each in function.parameters
        )
        result, function_type = self.function_type(function, types)
        id = b.OpFunction(result, "None", function_type)
        self.decorate_parameters(
            [b.OpFunctionParameter(self.type(each)) for each in types], function
        )
        b.OpFunctionEnd()
        decorate_symbol(b, id, function, False)
        return id
