"""What a module declares before its code: types, attributes, variables, functions and constants.

Each is numbered when it is first asked for. Values get their final numbers at the end, since
bitcode wants variables first, then functions, then constants.
"""

from typing import Any, NamedTuple, TypeAlias

from mir.errors import Refusal
from mir.ir.module import Module
from mir.ir.values import Undefined, to_signed
from mir.jit import Column, zeros
from mir.passes.addressing import object_of
from mir.passes.addressing.objects import HOST_KINDS
from mir.tables import Registry
from targets.dxil.emit.bitstream import Bitstream
from targets.dxil.instructions import EXCHANGED
from targets.dxil.operations import STRUCTS, Operation, members_of

# A name from the table of operations, or a tuple of a record's code and its fields.
DxilType: TypeAlias = str | tuple[Any, ...]

ATTRIBUTE_BLOCK, GROUP_BLOCK, CONSTANT_BLOCK, NAME_BLOCK, TYPE_BLOCK = 9, 10, 11, 14, 17
TYPE_COUNT, INTEGER, POINTER, ARRAY, VECTOR = 1, 7, 8, 11, 12
PLAIN_STRUCT, STRUCT_NAME, NAMED_STRUCT, SIGNATURE = 18, 19, 20, 21
TYPES: dict[str, DxilType] = {
    "void": (2,),
    "f32": (3,),
    "f64": (4,),
    "f16": (10,),
    **{f"i{bits}": (INTEGER, bits) for bits in (1, 8, 16, 32, 64)},
    "i8*": (POINTER, "i8", 0),
    EXCHANGED.detail: (PLAIN_STRUCT, 0, "i32", "i1"),
}
SET_TYPE, NULL, UNDEFINED, INTEGER_VALUE, FLOAT_VALUE, AGGREGATE, DATA = 1, 2, 3, 4, 6, 7, 22
VARIABLE_RECORD, FUNCTION_RECORD, NAME_RECORD, ATTRIBUTE_RECORD, GROUP_RECORD = 7, 8, 1, 2, 3
ATTRIBUTES = {"noduplicate": 12, "nounwind": 18, "readnone": 20, "readonly": 21}
OF_FUNCTION, NUMBERED, KEY_AND_VALUE = 0xFFFFFFFF, 0, 4
EXTERNAL, INTERNAL = 0, 3
SHARED_SPACE = 3
WORD_ALIGNED = 3  # one more than the logarithm
HAS_EXPLICIT_TYPE = 2


class Variable(NamedTuple):
    name: str
    type: DxilType
    space: int
    is_constant: bool
    initializer: int


class Function(NamedTuple):
    name: str
    type: DxilType
    attributes: int
    is_defined: bool


class Literal(NamedTuple):
    type: DxilType
    record: tuple[int, ...]  # an aggregate's fields are values


def named_struct(name: str, *members: DxilType) -> DxilType:
    return (name, 0, *members)  # 0: it is not packed


class Declarations:
    def __init__(self, module: Module) -> None:
        self.module = module
        self.values = Registry[Variable | Function | Literal]()
        self.attribute_lists = Registry[tuple[str, ...]]()
        self._type_numbers: dict[DxilType, int] = {}
        self._type_records: list[tuple[int, list[int]]] = []
        self._type_count = 0
        self._variables: dict[str, int] = {}

    def type(self, type: DxilType) -> int:
        if type not in self._type_numbers:
            self._type_numbers[type] = self._add_type(type)
        return self._type_numbers[type]

    def _add_type(self, type: DxilType) -> int:
        if isinstance(type, str):
            return self.type(TYPES.get(type) or _struct(type))
        code, fields = type[0], [x if isinstance(x, int) else self.type(x) for x in type[1:]]
        if isinstance(code, str):
            self._type_records.append((STRUCT_NAME, list(code.encode())))
            code = NAMED_STRUCT
        self._type_records.append((code, fields))
        self._type_count += 1
        return self._type_count - 1

    def attributes(self, *names: str) -> int:
        """Each is a word of LLVM's, or `key=value`. No attributes are list 0."""
        listed = tuple(filter(None, names))
        return self.attribute_lists.id(listed) if listed else 0

    def function(self, name: str, type: DxilType, attributes: int, is_defined: bool) -> int:
        self.type((POINTER, type, 0))
        return self.values.id(Function(name, type, attributes, is_defined))

    def operation(self, operation: Operation, overload: str) -> tuple[int, int]:
        """The type of the function that it calls, and that function."""
        result, *parameters = operation.types(overload)
        type = (SIGNATURE, 0, result, "i32", *parameters)
        attributes = self.attributes("nounwind", operation.attribute)
        return self.type(type), self.function(operation.function(overload), type, attributes, False)

    def variable(self, name: str) -> int:
        if name not in self._variables:
            source = self.module.globals.get(name)
            if source is None or (kind := object_of(source).kind) in HOST_KINDS:
                raise Refusal(f"@{name} is not an array of the shader's own")
            type, space = (ARRAY, source.type.count, "i32"), SHARED_SPACE * (kind == "local")
            self.type((POINTER, type, space))
            data = source.initializer
            if isinstance(data, tuple) and any(data):
                initializer = self._literal(type, DATA, *data)
            else:
                initializer = self._literal(
                    type, UNDEFINED if isinstance(data, Undefined) else NULL
                )
            variable = Variable(name, type, space, source.is_constant, initializer)
            self._variables[name] = self.values.id(variable)
        return self._variables[name]

    def number(self, type: str, bits: int) -> int:
        if type[0] == "f":
            return self._literal(type, FLOAT_VALUE, bits)
        width = int(type[1:])
        value = to_signed(bits % (1 << width), width)
        return self._literal(type, INTEGER_VALUE, (abs(value) << 1 | (value < 0)) % (1 << 64))

    def undefined(self, type: DxilType) -> int:
        return self._literal(type, UNDEFINED)

    def aggregate(self, type: str, members: list[int]) -> int:
        return self._literal(type, AGGREGATE, *members)

    def _literal(self, type: DxilType, *record: int) -> int:
        self.type(type)
        return self.values.id(Literal(type, record))

    def type_of(self, value: int) -> int:
        declared = self.values[value]
        is_function = isinstance(declared, Function)
        return self.type((POINTER, declared.type, 0) if is_function else declared.type)

    def in_order(self) -> list[int]:
        """Constants of one type go together, since each change of type takes a record."""

        def place(value: int) -> int:
            declared = self.values[value]
            if isinstance(declared, Literal):
                return self.type(declared.type)
            return -2 if isinstance(declared, Variable) else -1

        return sorted(range(1, len(self.values)), key=place)

    def write_attributes(self, stream: Bitstream) -> None:
        """Each list is one group, with the same number."""
        numbers = range(1, len(self.attribute_lists))
        if not numbers:
            return
        with stream.block(GROUP_BLOCK):
            for number in numbers:
                fields = [x for name in self.attribute_lists[number] for x in _attribute(name)]
                stream.record(GROUP_RECORD, [number, OF_FUNCTION, *fields])
        with stream.block(ATTRIBUTE_BLOCK):
            for number in numbers:
                stream.record(ATTRIBUTE_RECORD, [number])

    def write_types(self, stream: Bitstream) -> None:
        with stream.block(TYPE_BLOCK):
            stream.record(TYPE_COUNT, [self._type_count])
            for record in self._type_records:
                stream.record(*record)

    def write_values(self, stream: Bitstream) -> Column:
        """Returns each value's final number."""
        order, numbers, literals = self.in_order(), zeros(len(self.values)), []
        for number, value in enumerate(order):
            numbers[value] = number
        for declared in map(self.values.__getitem__, order):
            if isinstance(declared, Variable):
                traits = declared.is_constant | HAS_EXPLICIT_TYPE | declared.space << 2
                linkage = EXTERNAL if declared.space else INTERNAL
                fields = [traits, numbers[declared.initializer] + 1, linkage, WORD_ALIGNED, 0]
                stream.record(VARIABLE_RECORD, [self.type(declared.type), *fields])
            elif isinstance(declared, Function):
                fields = [0, not declared.is_defined, EXTERNAL, declared.attributes, 0, 0, 0, 0]
                stream.record(FUNCTION_RECORD, [self.type(declared.type), *fields])
            else:
                literals.append(declared)
        self._write_literals(stream, literals, numbers)
        return numbers

    def _write_literals(self, stream: Bitstream, literals: list[Literal], numbers: Column) -> None:
        with stream.block(CONSTANT_BLOCK):
            last: DxilType = ""
            for type, (code, *fields) in literals:
                if type != last:
                    stream.record(SET_TYPE, [self.type(last := type)])
                stream.record(code, [numbers[x] for x in fields] if code == AGGREGATE else fields)

    def write_names(self, stream: Bitstream, numbers: Column) -> None:
        with stream.block(NAME_BLOCK):
            for declared, value in self.values.ids.items():
                if not isinstance(declared, Literal):
                    stream.record(NAME_RECORD, [numbers[value], *encoded(declared.name)])


def encoded(name: str) -> bytes:
    return name.encode(errors="surrogateescape")


def _struct(name: str) -> DxilType:
    if name.partition(".")[0] not in STRUCTS:
        raise Refusal(f"DXIL has no type {name}")
    return named_struct(f"dx.types.{name}", *members_of(name))


def _attribute(name: str) -> tuple[int, ...]:
    key, _, value = name.encode().partition(b"=")
    return (KEY_AND_VALUE, *key, 0, *value, 0) if value else (NUMBERED, ATTRIBUTES[name])
