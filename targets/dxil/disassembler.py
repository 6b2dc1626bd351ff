"""A container that gmir wrote, as the text of LLVM 3.7, which DXC's assembler reads.

It decodes the bitcode itself, so that `-S` shows what is really in the file.
"""

import struct
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from mir.ir.values import bits_to_float, float_to_bits
from mir.text.llvm.printer import spell_name, spell_string
from targets.dxil import emit
from targets.dxil.bitcode import read_records
from targets.dxil.container import bitcode_of, parts_of
from targets.dxil.emit import body, metadata, records
from targets.dxil.emit import declarations as declared
from targets.dxil.emit.flags import FEATURES
from targets.dxil.instructions import ARITHMETIC, CASTS
from targets.dxil.operations import OPERATIONS

FLOATS = {"half": 16, "float": 32, "double": 64}
SIMPLE_TYPES = {2: "void", 3: "float", 4: "double", 10: "half"}
OPERATION_NAMES = {str(operation.opcode): name for name, operation in OPERATIONS.items()}
BINARY_NAMES = {(name[0] == "f", number): name for name, (_, number) in ARITHMETIC.items()}
CAST_NAMES = {number: name for name, (_, number) in CASTS.items()}
ATTRIBUTE_NAMES = {number: name for name, number in declared.ATTRIBUTES.items()}
UPDATE_NAMES = {number: name.removeprefix("s") for name, number in records.UPDATES.items()}
COMPARISONS = {
    number: f"{kind} {name}"
    for kind, numbers in records.PREDICATES.items()
    for name, number in numbers.items()
}
TERMINATORS = (records.RETURN, records.BRANCH, records.SWITCH)


class Value(NamedTuple):
    type: str
    name: str

    def __str__(self) -> str:
        return f"{self.type} {self.name}"


def disassemble(binary: bytes) -> str:
    bits = int.from_bytes(parts_of(binary)["SFI0"], "little")
    needs = [f"; needs {name}" for name, (_, bit) in FEATURES.items() if bits & bit]
    return "\n".join([*needs, *_Listing(bitcode_of(binary)).lines()]) + "\n"


def _signed(field: int) -> int:
    """The sign is the lowest bit, and "minus zero" is the lowest number."""
    return (-(field >> 1) or -(1 << 63)) if field & 1 else field >> 1


def _name(sigil: str, characters: list[int]) -> str:
    return sigil + spell_name(bytes(characters).decode(errors="surrogateescape"))


def _float(type: str, bits: int) -> str:
    """Decimal where six digits are exact, and else the bits of a double."""
    if type == "half":
        return f"0xH{bits:04X}"
    value = bits_to_float(bits, FLOATS[type])
    if abs(value) != float("inf") and float(f"{value:e}") == value:
        return f"{value:e}"
    if type == "float" and value != value:  # converting a NaN would make it quiet
        bits = bits >> 31 << 63 | 0x7FF << 52 | (bits & (1 << 23) - 1) << 29
    elif type == "float":
        bits = float_to_bits(value, 64)
    return f"0x{bits:X}"


class _Listing:
    def __init__(self, bitcode: bytes) -> None:
        self.blocks = read_records(bitcode)
        self.types: list[str] = []
        self.members: dict[str, list[str]] = {}  # of a struct, or a signature with its result first
        self.values: list[Value] = []
        self.read_types()
        self.read_values()

    def read_types(self) -> None:
        name = ""
        for code, fields in self.blocks[declared.TYPE_BLOCK][1:]:
            if code == declared.STRUCT_NAME:
                name = _name("%", fields)
            else:
                self.types.append(SIMPLE_TYPES.get(code) or self.compound_type(code, fields, name))

    def compound_type(self, code: int, fields: list[int], name: str) -> str:
        if code == declared.INTEGER:
            return f"i{fields[0]}"
        if code == declared.POINTER:
            return self.types[fields[0]] + f" addrspace({fields[1]})" * bool(fields[1]) + "*"
        members = [self.types[each] for each in fields[1:]]
        name = {
            declared.ARRAY: f"[{fields[0]} x {members[0]}]",
            declared.VECTOR: f"<{fields[0]} x {members[0]}>",
            declared.PLAIN_STRUCT: f"{{ {', '.join(members)} }}",
            declared.SIGNATURE: f"{members[0]} ({', '.join(members[1:])})",
        }.get(code, name)
        self.members[name] = members
        return name

    def read_values(self) -> None:
        names = {
            fields[0]: _name("@", fields[1:]) for _, fields in self.blocks[declared.NAME_BLOCK]
        }
        kinds = declared.VARIABLE_RECORD, declared.FUNCTION_RECORD
        self.symbols = [each for each in self.blocks[emit.MODULE_BLOCK] if each[0] in kinds]
        for code, (number, traits, *_) in self.symbols:
            space = traits >> 2 if code == declared.VARIABLE_RECORD else 0
            pointer = self.compound_type(declared.POINTER, [number, space], "")
            self.values.append(Value(pointer, names[len(self.values)]))
        type = ""
        for code, fields in self.blocks[declared.CONSTANT_BLOCK]:
            if code == declared.SET_TYPE:
                type = self.types[fields[0]]
            else:
                self.values.append(Value(type, self.constant(type, code, fields)))

    def constant(self, type: str, code: int, fields: list[int]) -> str:
        match code:
            case declared.INTEGER_VALUE:
                return str(bool(fields[0])).lower() if type == "i1" else str(_signed(fields[0]))
            case declared.FLOAT_VALUE:
                return _float(type, fields[0])
            case declared.AGGREGATE:
                if all(self.values[each].name == "0" for each in fields):
                    return "zeroinitializer"
                return f"{{ {', '.join(str(self.values[each]) for each in fields)} }}"
            case declared.DATA:
                words = struct.unpack(f"{len(fields)}i", struct.pack(f"{len(fields)}I", *fields))
                return f"[{', '.join(f'i32 {word}' for word in words)}]"
        return "undef" if code == declared.UNDEFINED else "zeroinitializer"

    def lines(self) -> Iterator[str]:
        fields_of = dict(self.blocks[emit.MODULE_BLOCK])
        yield f"target datalayout = {spell_string(bytes(fields_of[emit.DATA_LAYOUT]))}"
        yield from (f"target triple = {spell_string(bytes(fields_of[emit.TRIPLE]))}", "")
        for name, members in self.members.items():
            yield from [f"{name} = type {{ {', '.join(members)} }}"] * self.is_named(name)
        for value, (code, fields) in zip(self.values, self.symbols, strict=False):
            is_variable = code == declared.VARIABLE_RECORD
            yield ""
            yield from (self.variable if is_variable else self.function)(value.name, fields)
        yield from ("", *self.attributes(), "", *self.metadata())

    def is_named(self, type: str) -> bool:
        return type.startswith("%") and not type.endswith(")")

    def variable(self, name: str, fields: list[int]) -> Iterator[str]:
        _, traits, initializer, *_ = fields
        place = f"addrspace({traits >> 2})" if traits >> 2 else "internal"
        kind = "constant" if traits & 1 else "global"
        yield f"{name} = {place} {kind} {self.values[initializer - 1]}, align 4"

    def function(self, name: str, fields: list[int]) -> Iterator[str]:
        type, _, is_declared, _, attributes, *_ = fields
        result, *parameters = self.members[self.types[type]]
        head = f"{result} {name}({', '.join(parameters)})" + f" #{attributes}" * bool(attributes)
        if is_declared:
            yield f"declare {head}"
        else:
            yield from (f"define {head} {{", *_Body(self).lines(), "}")

    def attributes(self) -> Iterator[str]:
        for _, (number, _, *fields) in self.blocks[declared.GROUP_BLOCK]:
            if fields[0] == declared.KEY_AND_VALUE:
                words = "=".join(map(spell_string, bytes(fields[1:-1]).split(b"\0")))
            else:
                words = " ".join(ATTRIBUTE_NAMES[each] for each in fields[1::2])
            yield f"attributes #{number} = {{ {words} }}"

    def metadata(self) -> Iterator[str]:
        entries, name = ["null"], ""
        for code, fields in self.blocks[metadata.METADATA_BLOCK]:
            if code == metadata.STRING:
                entries.append("!" + spell_string(bytes(fields)))
            elif code == metadata.VALUE:
                entries.append(str(self.values[fields[1]]))
            elif code == metadata.NODE:
                entries.append(f"!{len(entries) - 1}")
                yield f"{entries[-1]} = !{{{', '.join(entries[each] for each in fields)}}}"
            elif code == metadata.NAME:
                name = bytes(fields).decode()
            elif code == metadata.NAMED_NODE:
                yield f"!{name} = !{{!{fields[0]}}}"


class _Body:
    """As in LLVM, one count names the blocks and the results. A phi needs later names."""

    def __init__(self, listing: _Listing) -> None:
        self.types, self.members, self.values = listing.types, listing.members, [*listing.values]
        self.instructions = listing.blocks[body.FUNCTION_BLOCK][1:]
        self.marks = {inst: node for _, (inst, _, node) in listing.blocks[body.ATTACHMENT_BLOCK]}
        self.names = [value.name for value in self.values]
        numbers = count()
        self.labels = [f"%{next(numbers)}"]
        for code, fields in self.instructions:
            if code in TERMINATORS:
                self.labels.append(f"%{next(numbers)}")
            elif code != records.STORE and not (code == records.CALL and self.is_void(fields)):
                self.names.append(f"%{next(numbers)}")

    def is_void(self, call: list[int]) -> bool:
        return self.members[self.types[call[2]]][0] == "void"

    def lines(self) -> Iterator[str]:
        labels = iter(self.labels[1:-1])
        for inst, (code, fields) in enumerate(self.instructions):
            type, text = self.instruction(code, fields)
            if type != "void":
                self.values.append(Value(type, self.names[len(self.values)]))
                text = f"{self.values[-1].name} = {text}"
            if inst in self.marks:
                text += f", !dx.precise !{self.marks[inst]}"
            if code == records.CALL:
                opcode = self.values[-fields[4] - (type != "void")]
                text += f"  ; {OPERATION_NAMES[opcode.name]}"
            yield f"  {text}"
            if code in TERMINATORS and (label := next(labels, "")):
                yield from ("", f"; <label>:{label[1:]}")

    def operands(self, *fields: int) -> list[Value]:
        return [self.values[-field] for field in fields]

    def listed(self, *fields: int) -> str:
        return ", ".join(map(str, self.operands(*fields)))

    def instruction(self, code: int, fields: list[int]) -> tuple[str, str]:
        """Its result's type, and its text."""
        if code in TERMINATORS:
            return "void", self.terminator(code, fields)
        match code, fields:
            case records.BINARY, [first, second, number, *flags]:
                x, y = self.operands(first, second)
                name = BINARY_NAMES[x.type in FLOATS, number] + " fast" * len(flags)
                return x.type, f"{name} {x}, {y.name}"
            case records.COMPARE, [first, second, predicate]:
                x, y = self.operands(first, second)
                return "i1", f"{COMPARISONS[predicate]} {x}, {y.name}"
            case records.CAST, [source, number, cast]:
                type = self.types[number]
                return type, f"{CAST_NAMES[cast]} {self.listed(source)} to {type}"
            case records.SELECT, [first, second, condition]:
                return self.values[-first].type, f"select {self.listed(condition, first, second)}"
            case records.EXTRACT, [source, index]:
                x = self.values[-source]
                return self.members[x.type][index], f"extractvalue {x}, {index}"
            case records.CALL, [_, _, signature, callee, *arguments]:
                type, name = self.members[self.types[signature]][0], self.values[-callee].name
                return type, f"call {type} {name}({self.listed(*arguments)})"
            case records.PHI, [number, *incoming]:
                names = [self.names[len(self.values) - _signed(each)] for each in incoming[::2]]
                pairs = zip(names, incoming[1::2], strict=True)
                listed = ", ".join(f"[ {name}, {self.labels[block]} ]" for name, block in pairs)
                return self.types[number], f"phi {self.types[number]} {listed}"
        return self.access(code, fields)

    def access(self, code: int, fields: list[int]) -> tuple[str, str]:
        match code, fields:
            case records.ELEMENT, [_, number, *operands]:
                array = self.types[number]
                pointer = self.values[-operands[0]].type.replace(array, "i32")
                return pointer, f"getelementptr inbounds {array}, {self.listed(*operands)}"
            case records.LOAD, [address, _, _, volatile]:
                return "i32", f"load{' volatile' * volatile} i32, {self.listed(address)}, align 4"
            case records.STORE, [address, x, _, volatile]:
                return "void", f"store{' volatile' * volatile} {self.listed(x, address)}, align 4"
            case records.UPDATE, [address, x, number, *_]:
                return "i32", f"atomicrmw {UPDATE_NAMES[number]} {self.listed(address, x)} seq_cst"
        return "{ i32, i1 }", f"cmpxchg {self.listed(*fields[:3])} seq_cst seq_cst"

    def terminator(self, code: int, fields: list[int]) -> str:
        if code == records.RETURN:
            return "ret void"
        if code == records.BRANCH:
            targets = [f"label {self.labels[block]}" for block in fields[:2]]
            return "br " + ", ".join([*map(str, self.operands(*fields[2:])), *targets])
        _, x, default, *cases = fields
        pairs = zip(cases[::2], cases[1::2], strict=True)
        listed = "".join(
            f"    {self.values[case]}, label {self.labels[to]}\n" for case, to in pairs
        )
        return f"switch {self.listed(x)}, label {self.labels[default]} [\n{listed}  ]"
