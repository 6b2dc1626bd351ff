"""Prints the LLVM IR module that gives a fixture its triple, globals and signatures."""

import re
from collections.abc import Iterator
from typing import Any

from mir.ir.module import Function, Global, Module, Parameter
from mir.ir.types import FLOAT, INT, VOID, Type, struct
from mir.ir.values import Address, Data, Undefined, to_signed
from mir.text.numbers import spell_float

_PLAIN_NAME = re.compile(r"[-\w$.]+", re.ASCII)


def spell_string(data: bytes) -> str:
    characters = (chr(c) if 32 <= c < 127 and c not in b'"\\' else f"\\{c:02X}" for c in data)
    return f'"{"".join(characters)}"'


def spell_name(name: str) -> str:
    return name if _PLAIN_NAME.fullmatch(name) else spell_string(name.encode())


def spell_type(type: Type) -> str:
    match type.kind:
        case "scalar":
            return str(type.on(FLOAT if type.bank == FLOAT else INT))
        case "pointer":
            return f"ptr addrspace({type.address_space})" if type.address_space else "ptr"
        case "vector":
            return f"<{type.count} x {spell_type(type.element)}>"
        case "array":
            return f"[{type.count} x {spell_type(type.element)}]"
        case "struct":
            return _braces(type, map(spell_type, type.members))
        case "handle":
            parameters = (
                each if isinstance(each, int) else spell_type(each) for each in type.members
            )
            return (
                f"target({', '.join(map(str, [spell_string(type.detail.encode()), *parameters]))})"
            )
    return str(type)


def _braces(type: Type, members: Iterator[str]) -> str:
    text = f"{{ {', '.join(members)} }}"
    return f"<{text}>" if type.detail else text


def spell_constant(type: Type, data: Data, globals: dict[str, Global]) -> str:
    """A type, and a value of it."""
    return f"{spell_type(type)} {_spell_data(type, data, globals)}"


def _spell_data(type: Type, data: Data, globals: dict[str, Global]) -> str:
    if isinstance(data, Undefined):
        return data.value
    if isinstance(data, bytes):
        return "c" + spell_string(data)
    if isinstance(data, Address):
        own = globals[data.symbol].pointer if data.symbol in globals else type
        text = f"@{spell_name(data.symbol)}"
        if data.offset:
            text = f"getelementptr (i8, {spell_type(own)} {text}, i64 {data.offset})"
        cast = "addrspacecast" if type.is_pointer else "ptrtoint"
        return text if own is type else f"{cast} ({spell_type(own)} {text} to {spell_type(type)})"
    if isinstance(data, tuple):
        if type.kind == "struct":
            return _braces(type, map(spell_constant, type.members, data, [globals] * len(data)))
        members = ", ".join(spell_constant(type.element, each, globals) for each in data)
        return f"<{members}>" if type.is_vector else f"[{members}]"
    if type.is_pointer:
        return f"inttoptr (i{type.bits} {data} to {spell_type(type)})" if data else "null"
    if not type.is_scalar:
        return "zeroinitializer"
    if type.bank == FLOAT:
        return spell_float(data, type.bits)
    return ("false", "true")[data] if type.bits == 1 else str(to_signed(data, type.bits))


class _Printer:
    def __init__(self, module: Module) -> None:
        self.module = module
        self.nodes: dict[str, int] = {}

    def lines(self) -> Iterator[str]:
        layout = self.module.layout
        if layout.description:
            yield f"target datalayout = {spell_string(layout.description.encode())}"
        yield f"target triple = {spell_string(layout.triple.encode())}"
        yield from map(self.variable, self.module.globals.values())
        yield from map(self.function, self.module.functions.values())
        yield from (f"!{number} = {text}" for text, number in self.nodes.items())

    def variable(self, variable: Global) -> str:
        words = [f"@{spell_name(variable.name)} ="]
        if variable.linkage != "external" or variable.initializer is None:
            words.append(variable.linkage)
        if variable.pointer.address_space:
            words.append(f"addrspace({variable.pointer.address_space})")
        words += "constant" if variable.is_constant else "global", spell_type(variable.type)
        if variable.initializer is not None:
            words.append(_spell_data(variable.type, variable.initializer, self.module.globals))
        extras = [f"align {variable.align}"] * bool(variable.align)
        return ", ".join([" ".join(words), *extras, *self.attachments(variable.metadata)])

    def function(self, function: Function) -> str:
        results = function.results
        result = struct(*results) if len(results) > 1 else results[0] if results else VOID
        parameters = [*map(self.parameter, function.parameters), *["..."] * function.is_variadic]
        words = ["define" if function.is_defined else "declare"]
        words += [function.linkage] * (function.linkage != "external")
        words += ["spir_kernel"] * function.is_kernel
        words += spell_type(result), f"@{spell_name(function.name)}({', '.join(parameters)})"
        words += *function.attributes, *self.attachments(function.metadata)
        return " ".join(words) + " { unreachable }" * function.is_defined

    def parameter(self, parameter: Parameter) -> str:
        words = [spell_type(parameter.type)]
        words += (each for each in parameter.attributes if each != "byref")
        if parameter.byval:
            kind = "byref" if "byref" in parameter.attributes else "byval"
            words.append(f"{kind}({spell_type(parameter.byval)})")
        return " ".join(words + [f"align {parameter.align}"] * bool(parameter.align))

    def attachments(self, metadata: dict[str, tuple[Any, ...]]) -> list[str]:
        return [f"!{kind} {self.node(node)}" for kind, node in metadata.items()]

    def node(self, item: Any) -> str:
        if isinstance(item, int):
            return f"{'i32' if -(1 << 31) <= item < 1 << 31 else 'i64'} {item}"
        if isinstance(item, str):
            return "!" + spell_string(item.encode())
        text = f"!{{{', '.join(map(self.node, item))}}}"
        return f"!{self.nodes.setdefault(text, len(self.nodes))}"


def declaration_lines(module: Module) -> Iterator[str]:
    return _Printer(module).lines()
