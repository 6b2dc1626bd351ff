"""Builds a SPIR-V module. Every instruction of Khronos' grammar is a method.

    b = SpirvBuilder()
    u32 = b.OpTypeInt(32, 0)
    total = b.OpIAdd(u32, x, b.OpConstant(u32, 1))

A method takes the result type, if there is one, then the operands, and returns the result's id.
Instructions may be made in any order: each goes to its section. Types and constants are interned.
The capabilities, extensions and version follow from what is used.
"""

import functools
from array import array
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from mir.ir.values import float_to_bits
from mir.jit import Table
from targets.spirv import grammar
from targets.spirv.encoding import Id, SpirvError, encode, header, lookup
from targets.spirv.grammar import Entry, Version

MAGIC = 0x07230203
MOST_IDS = 4_194_303

# The sections of a module, in order.
SECTIONS = {
    "capabilities": ("OpCapability",),
    "extensions": ("OpExtension",),
    "libraries": ("OpExtInstImport",),
    "memory model": ("OpMemoryModel",),
    "entry points": ("OpEntryPoint",),
    "modes": ("OpExecutionMode",),
    "sources": ("OpString", "OpSource"),
    "names": ("OpName", "OpMemberName"),
    "processes": ("OpModuleProcessed",),
    "annotations": ("OpDecorat", "OpMemberDecorate", "OpGroupDecorate", "OpGroupMemberDecorate"),
    "globals": ("OpType", "OpConstant", "OpSpecConstant", "OpUndef"),
    "declarations": (),
    "functions": (),
}
INTERNED = (
    "OpType",
    "OpConstant",
    "OpUndef",
    "OpString",
    "OpExtInstImport",
    "OpCapability",
    "OpExtension",
)

# The grammar does not say what these need.
SIZED_TYPES = {
    "OpTypeInt": {8: "Int8", 16: "Int16", 64: "Int64"},
    "OpTypeFloat": {16: "Float16", 64: "Float64"},
    "OpTypeVector": {8: "Vector16", 16: "Vector16"},
}


class Ids(Table):
    """A table, so that a hot loop can take ids from the same counter."""

    bound: int

    def __init__(self) -> None:
        self.bound = 1

    def take(self) -> int:
        self.bound += 1
        return self.bound - 1


@functools.cache
def section_of(name: str) -> str:
    return next(
        (section for section, starts in SECTIONS.items() if name.startswith(starts)), "functions"
    )


class SpirvBuilder:
    def __init__(self, version: Version | None = None) -> None:
        """Without a `version`, the module gets the lowest that has all that it uses."""
        self.fixed_version, self.version = version, version or (1, 0)
        self.ids = Ids()
        self.sections = {section: array("I") for section in SECTIONS}
        self.capabilities: set[str] = set()  # declared, or implied by one that is
        self.encoded_functions = array("i")  # by a hot loop; they go last, without a copy
        self._required: set[tuple[str, int]] = set()
        self._interned: dict[tuple[Any, ...], Id] = {}
        self._libraries: dict[Id, str] = {}
        self._numbers: dict[Id, tuple[int, bool]] = {}  # by scalar type: its width, and if signed
        self._type_of: dict[Id, Id] = {}
        self._function = array("I")  # the one being built
        self._has_body = False

    def __getattr__(self, name: str) -> Callable[..., Id]:
        if grammar.find("Op", name) is None:
            raise AttributeError(f"SPIR-V has no instruction {name}")
        method = self.__dict__[name] = functools.partial(self.add, name)
        return method

    def new_id(self) -> Id:
        """An id to use now and define later, by passing it as `result`."""
        return Id(self.ids.take())

    def add(self, name: str, *operands: Any, result: Id | None = None) -> Id:
        """Make any instruction. One with a `result` of its own is never interned."""
        if name in ("OpConstant", "OpSpecConstant") and len(operands) == 2:
            operands = operands[0], self._number(*operands)
        key = (name, operands) if result is None and name.startswith(INTERNED) else None
        if key in self._interned:
            return self._interned[key]
        entry, listed = lookup("Op", name), list(operands)
        made = result or Id(0)
        if "IdResult" in entry.operands:
            made = result or self.new_id()
            listed.insert(entry.operands.index("IdResult"), made)
        words, used = self._encode(entry, listed)
        self.require(used)
        self._note(entry, made, operands)
        self._section(name, operands).extend((header(entry, len(words)), *words))
        if name == "OpFunctionEnd":
            self.sections["functions" if self._has_body else "declarations"] += self._function
            self._function, self._has_body = array("I"), False
        if key:
            self._interned[key] = made
        return made

    def require(self, entries: Iterable[Entry]) -> None:
        """Declare what these instructions or enumerants need."""
        for entry in entries:
            if (entry.kind, entry.number) not in self._required:
                self._required.add((entry.kind, entry.number))
                self._require(entry)

    def require_capability(self, name: str) -> None:
        if name not in self.capabilities:
            self.OpCapability(name)

    def require_version(self, version: Version, what: str) -> None:
        if self.fixed_version and version > self.fixed_version:
            wanted = "{}.{}".format(*version)
            raise SpirvError(
                f"{what} needs SPIR-V {wanted}", f"allow it with --spirv-version {wanted}"
            )
        self.version = max(self.version, version)

    def finish(self) -> bytes:
        if self._function:
            raise SpirvError("a function lacks its OpFunctionEnd")
        if self.ids.bound > MOST_IDS:
            raise SpirvError(f"a SPIR-V module has at most {MOST_IDS} ids", "split the module")
        major, minor = self.version
        words = array("I", (MAGIC, major << 16 | minor << 8, 0, self.ids.bound, 0))
        return b"".join([words, *self.sections.values(), self.encoded_functions])

    def _require(self, entry: Entry) -> None:
        if entry.kind == "Capability":
            self._imply(entry.name)
        elif entry.capabilities and self.capabilities.isdisjoint(entry.capabilities):
            other_flavour = "Shader" if "Kernel" in self.capabilities else "Kernel"
            suited = [each for each in entry.capabilities if each != other_flavour]
            self.require_capability((suited or entry.capabilities)[0])
        if entry.extensions and (entry.version is None or entry.version > self.version):
            self.OpExtension(entry.extensions[0])
        elif entry.version:
            self.require_version(entry.version, entry.name)

    def _imply(self, capability: str) -> None:
        self.capabilities.add(capability)
        for implied in lookup("Capability", capability).capabilities:
            self._imply(implied)

    def _number(self, type: Id, value: Any) -> Any:
        """A literal's bits, so that -0.0 and 0.0 differ but -1 and 255 may not."""
        bits, is_signed = self._numbers.get(type, (32, False))
        if isinstance(value, float):
            return float_to_bits(value, bits)
        return value % (1 << bits) if value.__class__ is int and not is_signed else value

    def _encode(self, entry: Entry, operands: list[Any]) -> tuple[list[Any], list[Entry]]:
        bits = 32
        if entry.name in ("OpConstant", "OpSpecConstant") and len(operands) == 3:
            bits, _ = self._numbers.get(operands[0], (32, False))
        elif entry.name == "OpSwitch" and operands:
            bits, _ = self._numbers.get(self._type_of.get(operands[0], Id(0)), (32, False))
        is_extended = entry.name == "OpExtInst" and len(operands) > 2
        return encode(
            entry, operands, bits, self._libraries.get(operands[2], "") if is_extended else ""
        )

    def _note(self, entry: Entry, result: Id, operands: Sequence[Any]) -> None:
        name = entry.name
        if name in SIZED_TYPES:
            size = operands[name == "OpTypeVector"]
            capability = SIZED_TYPES[name].get(size)
            if capability and not (
                capability == "Float16" and "Float16Buffer" in self.capabilities
            ):
                self.require_capability(capability)
            self._numbers[result] = size, name == "OpTypeInt" and bool(operands[1])
        elif name == "OpExtInstImport":
            self._libraries[result] = operands[0]
        elif name == "OpLabel":
            self._has_body = True
        elif entry.operands[:1] == ("IdResultType",):
            self._type_of[result] = operands[0]

    def _section(self, name: str, operands: Sequence[Any]) -> "array[int]":
        section = (
            "globals" if name == "OpVariable" and operands[1] != "Function" else section_of(name)
        )
        return self._function if section == "functions" else self.sections[section]
