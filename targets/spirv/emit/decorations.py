"""Names, linkage and decorations: those that attributes imply, and those that metadata lists."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from mir.errors import Refusal
from mir.ir.layout import Layout
from mir.ir.module import Function, Global, is_internal
from mir.ir.types import Space
from targets.spirv import grammar
from targets.spirv.builder import SpirvBuilder
from targets.spirv.encoding import Id

Named = tuple[Any, ...]  # a decoration or an execution mode: its name, then its operands

LARGEST_ALIGNMENT = 1 << 30
PARAMETER_ATTRIBUTES = {"zeroext": "Zext", "signext": "Sext", "noalias": "NoAlias", "sret": "Sret"}
# The others say nothing about a pointer or a variable, and are dropped.
OF_MEMORY = (
    "Restrict",
    "Aliased",
    "Volatile",
    "Constant",
    "Coherent",
    "Alignment",
    "MaxByteOffset",
)
OF_ANYTHING = ("UserSemantic",)
REPEATABLE = ("FuncParamAttr", "UserSemantic")
MERGED_WHEN_LINKED = ("linkonce_odr", "weak_odr")


def from_metadata(kind: str, nodes: Any) -> Iterator[Named]:
    """LLVM lists enumerants and their operands by number. A vendor's has the name ""."""
    for node in nodes if isinstance(nodes, tuple) else [nodes]:
        if not isinstance(node, tuple) or not node or not isinstance(node[0], int):
            raise Refusal(f"each {kind} in metadata is a node that starts with its number")
        entry, operands = grammar.entries(kind).get(node[0]), list(node[1:])
        for index, operand_kind in enumerate(entry.operands[: len(operands)] if entry else ()):
            if enumerant := grammar.entries(operand_kind).get(operands[index]):
                operands[index] = enumerant.name
        yield entry.name if entry else "", *operands


def last_of_each(listed: Iterable[Named], repeatable: Sequence[str]) -> Iterable[Named]:
    return {each if each[0] in repeatable else each[0]: each for each in listed}.values()


def _decorate(b: SpirvBuilder, id: Id, decorations: Iterable[Named]) -> None:
    for decoration in last_of_each(decorations, REPEATABLE):
        b.OpDecorate(id, *decoration)


def linkage_of(symbol: Function | Global, is_defined: bool) -> str | None:
    """SPIR-V has no weak symbols, so a weak one is linked like any other."""
    if not is_defined:
        return "Import"
    if is_internal(symbol) or symbol.linkage == "available_externally":
        return None
    return "LinkOnceODR" if symbol.linkage in MERGED_WHEN_LINKED else "Export"


def decorate_symbol(
    b: SpirvBuilder, id: Id, symbol: Function | Global, is_defined: bool, *implied: Named
) -> None:
    b.OpName(id, symbol.name)
    linkage = linkage_of(symbol, is_defined)
    decorations: list[Named] = [("LinkageAttributes", symbol.name, linkage)] if linkage else []
    decorations += implied
    for each in from_metadata("Decoration", symbol.metadata.get("spirv.Decorations", ())):
        if each[0] == "BuiltIn":
            raise Refusal(f"@{symbol.name} cannot be made a built-in", "call the built-in function")
        if each[0] == "LinkageAttributes":  # it gives another name, but no other role
            decorations.append((*each[:2], linkage or "Export"))
        elif each[0] in OF_ANYTHING or (each[0] in OF_MEMORY and isinstance(symbol, Global)):
            decorations.append(each)
    _decorate(b, id, decorations)


def decorate_parameters(
    b: SpirvBuilder, ids: Sequence[Id], function: Function, layout: Layout
) -> None:
    listed = function.metadata.get("spirv.ParameterDecorations", ())
    for index, (id, parameter) in enumerate(zip(ids, function.parameters, strict=True)):
        if not (parameter.attributes or parameter.byval or listed):
            continue
        names = [PARAMETER_ATTRIBUTES.get(each) for each in parameter.attributes]
        decorations: list[Named] = [("FuncParamAttr", name) for name in names if name]
        if parameter.byval and parameter.type.space in (Space.PRIVATE, Space.GENERIC):
            align = parameter.align or layout.align_of(parameter.byval)
            decorations += ("FuncParamAttr", "ByVal"), ("Alignment", min(align, LARGEST_ALIGNMENT))
        if len(listed) == len(ids):  # else a parameter was split, and the list no longer fits
            kept = ("FuncParamAttr", *OF_ANYTHING, *OF_MEMORY * parameter.type.is_pointer)
            decorations += (x for x in from_metadata("Decoration", listed[index]) if x[0] in kept)
        _decorate(b, id, decorations)
