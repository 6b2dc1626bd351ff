"""Types, constants, globals and imports, each declared when it is first used."""

from typing import Any

from mir.errors import Refusal
from mir.ir.module import Function, Global, Module, Parameter, is_internal
from mir.ir.types import BOOL, FLOAT, Space, Type, f16, i8, i32, i64
from mir.ir.values import Address, Data, Undefined
from targets.spirv import grammar, handles
from targets.spirv.banks import SpirvBanks, place
from targets.spirv.builder import SpirvBuilder
from targets.spirv.built_ins import PREFIX, built_in_type
from targets.spirv.encoding import Id
from targets.spirv.select.control import return_type
from targets.spirv.storage import size_type, storage_class, stored_data, variable_type

MOST_PARAMETERS = 255
DEEPEST_INITIALIZERS = 100
PARAMETER_ATTRIBUTES = {"zeroext": "Zext", "signext": "Sext", "noalias": "NoAlias", "sret": "Sret"}
CONTROLS = {"alwaysinline": "Inline", "noinline": "DontInline"}


class Declarations:
    def __init__(self, module: Module, pointer_bits: int) -> None:
        self.module, self.pointer_bits = module, pointer_bits
        self.b = b = SpirvBuilder(grammar.VERSIONS.get(module.options.spirv_version or ""))
        self.symbols: dict[str, Id] = {}
        self.inputs: set[str] = set()  # the built-in variables
        self.parameter_types: dict[str, tuple[Type, ...]] = {}  # of each defined function
        self._types: dict[Type, Id] = {}
        self._constants: dict[tuple[Type, Data], Id] = {}
        self._unfinished: list[str] = []
        b.require_capability("Kernel")
        b.OpMemoryModel(f"Physical{pointer_bits}", "OpenCL")

    # Types

    def value_type(self, type: Type) -> Id:
        """A half that is only pointed to needs less of the device than one in a register."""
        if type.element is f16:
            self.b.require_capability("Float16")
        return self.type(type)

    def type(self, type: Type) -> Id:
        if type not in self._types:
            self._types[type] = self._declare_type(type)
        return self._types[type]

    def _declare_type(self, type: Type) -> Id:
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
            case "vector":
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
        key = type, data
        if key not in self._constants:
            self._constants[key] = self._declare_constant(type, data)
        return self._constants[key]

    def _declare_constant(self, type: Type, data: Data) -> Id:
        b, type_id = self.b, self.value_type(type)
        if isinstance(data, Undefined):
            return b.OpUndef(type_id)
        if isinstance(data, Address):
            return self._address(type, data)
        if isinstance(data, tuple | bytes):
            if not any(data):
                return b.OpConstantNull(type_id)
            types = type.members if type.kind == "struct" else type.members * len(data)
            members = [self.constant(*each) for each in zip(types, data, strict=True)]
            name = (
                "OpSpecConstantComposite" if _holds_address(type, data) else "OpConstantComposite"
            )
            return b.add(name, type_id, *members)
        if type.is_handle:
            return handles.declare_constant(self, type, data)
        if type.is_scalar:
            if type.bits == 1:
                return b.add("OpConstantTrue" if data else "OpConstantFalse", type_id)
            return b.OpConstant(type_id, data)
        if data and type.is_pointer:
            address = self.constant(size_type(self.pointer_bits), data)
            return b.OpSpecConstantOp(type_id, "OpConvertUToPtr", address)
        return b.OpConstantNull(type_id)

    def _address(self, type: Type, address: Address) -> Id:
        """An address in an initializer, as a pointer to bytes or as an integer."""
        b, variable = self.b, self.module.globals.get(address.symbol)
        if variable is None:
            raise Refusal(f"@{address.symbol} is not a global, so it has no address")
        storage, value = _storage_of(variable), self.symbol(address.symbol)
        bytes_type = self.pointer_type(storage, i8)
        if variable_type(variable, self.module.layout, self.pointer_bits) is not i8:
            value = b.OpSpecConstantOp(bytes_type, "OpBitcast", value)
        if address.offset:
            offset = self.constant(size_type(self.pointer_bits), address.offset)
            value = b.OpSpecConstantOp(bytes_type, "OpPtrAccessChain", value, offset)
        if not type.is_pointer:
            return b.OpSpecConstantOp(self.type(type), "OpConvertPtrToU", value)
        if storage_class(type) == storage:
            return value
        if "UniformConstant" in (storage, storage_class(type)):
            number = b.OpSpecConstantOp(
                self.type(size_type(self.pointer_bits)), "OpConvertPtrToU", value
            )
            return b.OpSpecConstantOp(self.type(type), "OpConvertUToPtr", number)
        value = b.OpSpecConstantOp(self.pointer_type("Generic", i8), "OpPtrCastToGeneric", value)
        return (
            value
            if type.space is Space.GENERIC
            else b.OpSpecConstantOp(self.type(type), "OpGenericCastToPtr", value)
        )

    # Symbols

    def symbol(self, name: str) -> Id:
        if name not in self.symbols:
            declared = self.module.functions.get(name) or self.module.globals.get(name)
            try:
                if isinstance(declared, Function):
                    self.symbols[name] = (
                        self.b.new_id() if declared.is_defined else self._import(declared)
                    )
                else:
                    self.symbols[name] = (
                        self._variable(declared) if declared else self._built_in(name)
                    )
            except Refusal as refusal:
                if declared is None:
                    raise
                raise self.module.source.refuse(declared.line, refusal) from None
        return self.symbols[name]

    def add_exported_globals(self) -> None:
        for name in self.module.globals:
            self.symbol(name)

    def name_and_link(self, id: Id, symbol: Function | Global, is_defined: bool) -> None:
        self.b.OpName(id, symbol.name)
        if not is_defined or not is_internal(symbol):
            self.b.OpDecorate(
                id, "LinkageAttributes", symbol.name, "Export" if is_defined else "Import"
            )

    def decorate_parameter(self, id: Id, parameter: Parameter) -> None:
        for attribute in parameter.attributes:
            if attribute in PARAMETER_ATTRIBUTES:
                self.b.OpDecorate(id, "FuncParamAttr", PARAMETER_ATTRIBUTES[attribute])
        if parameter.byval and parameter.type.space in (Space.PRIVATE, Space.GENERIC):
            self.b.OpDecorate(id, "FuncParamAttr", "ByVal")
            self.b.OpDecorate(
                id, "Alignment", parameter.align or self.module.layout.align_of(parameter.byval)
            )

    def control(self, function: Function) -> str:
        return next((CONTROLS[each] for each in function.attributes if each in CONTROLS), "None")

    def _import(self, function: Function) -> Id:
        b, banks = self.b, SpirvBanks(self.module.context, self.pointer_bits)
        types = tuple(
            place(each.type, banks.parameter(self.module, each, True))
            for each in function.parameters
        )
        result, function_type = self.function_type(function, types)
        id = b.OpFunction(result, "None", function_type)
        for type, parameter in zip(types, function.parameters, strict=True):
            self.decorate_parameter(b.OpFunctionParameter(self.type(type)), parameter)
        b.OpFunctionEnd()
        self.name_and_link(id, function, False)
        return id

    def _variable(self, variable: Global) -> Id:
        if variable.name in self._unfinished or len(self._unfinished) > DEEPEST_INITIALIZERS:
            raise Refusal(
                f"the initializer of @{variable.name} leads back to it, or through too many others"
            )
        self._unfinished.append(variable.name)
        layout, storage = self.module.layout, _storage_of(variable)
        stored = variable_type(variable, layout, self.pointer_bits)
        data = stored_data(variable, stored, layout)
        if isinstance(data, Undefined):
            data = 0 if storage == "UniformConstant" else None
        initializer = [] if data is None else [self.constant(stored, data)]
        id = self.b.OpVariable(self.pointer_type(storage, stored), storage, *initializer)
        self.name_and_link(id, variable, variable.initializer is not None)
        self.b.OpDecorate(
            id, "Alignment", min(variable.align or layout.align_of(variable.type), 1 << 30)
        )
        if variable.is_constant and storage != "Workgroup":
            self.b.OpDecorate(id, "Constant")
        self._unfinished.pop()
        return id

    def _built_in(self, symbol: str) -> Id:
        if symbol.startswith(f"{handles.SPEC_CONSTANT}."):
            return handles.declare_spec_constant(self, symbol)
        name = symbol.removeprefix(PREFIX)
        if name == symbol:
            raise Refusal(f"undefined symbol @{symbol}")
        id = self.b.OpVariable(
            self.pointer_type("Input", built_in_type(name, self.pointer_bits)), "Input"
        )
        self.b.OpDecorate(id, "BuiltIn", name)
        self.b.OpDecorate(id, "Constant")
        self.inputs.add(symbol)
        return id


def _storage_of(variable: Global) -> str:
    if variable.pointer.space is Space.PRIVATE:
        raise Refusal(
            f"the global @{variable.name} is in private memory",
            "give it addrspace(1) or addrspace(2)",
        )
    return (
        "CrossWorkgroup"
        if variable.pointer.space is Space.GENERIC
        else storage_class(variable.pointer)
    )


def _holds_address(type: Type, data: Any) -> bool:
    if isinstance(data, Address) or (type.is_pointer and isinstance(data, int) and data):
        return True
    if not isinstance(data, tuple):
        return False
    types = type.members if type.kind == "struct" else type.members * len(data)
    return any(map(_holds_address, types, data))
