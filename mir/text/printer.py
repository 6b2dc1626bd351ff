"""Prints a module as MIR. After any stage, the text reads back to the same module."""

import itertools
import json
import re
from collections.abc import Iterator
from typing import Any

from mir.ir import opcodes as op
from mir.ir.module import Module
from mir.ir.opcode import LEADING_ATTRIBUTES, LETTER_BANKS, OPCODES
from mir.ir.shapes import FLAGS, Instruction, Memory, Shape
from mir.ir.types import FLOAT, INT, LABEL, SYMBOL, Type, s32
from mir.ir.values import POISON, UNDEF, Address, Constant, Register, Value, splat
from mir.ir.views import Body
from mir.options import FORMAT_VERSION, spell_option
from mir.text.llvm.printer import declaration_lines, spell_constant, spell_name, spell_type
from mir.text.locations import Locations

_RESERVED_NAME = re.compile(r"%(bb|stack|fixed-stack)\.")


def print_module(module: Module) -> str:
    lines = ["--- |", *(f"  {line}" for line in declaration_lines(module)), "...", "---"]
    lines += f"format: {FORMAT_VERSION}", f"stage: {module.stage}"
    for field, value in module.options._asdict().items():
        if value not in (None, ()):
            lines.append(f"{field.replace('_', '-')}: {_yaml_string(spell_option(value))}")
    lines.append("...")
    locations = Locations(module.source) if module.options.debug else None
    for body in module.bodies():
        lines += FunctionPrinter(body, locations).lines()
    lines += (f"# line {line}: {name}: {text}" for line, name, text in module.remarks)
    return "\n".join(lines) + "\n"


def _yaml_string(text: str) -> str:
    return (
        text if re.fullmatch(r"[\w.$]+", text, re.ASCII) else json.dumps(text, ensure_ascii=False)
    )


def spell_register_type(type: Type) -> str:
    """Such as `_(s32)`, `float(s32)` or `ptr<i8>(p1)`."""
    bank = f"ptr<{spell_type(type.bank)}>" if isinstance(type.bank, Type) else type.bank or "_"
    return f"{bank}({type.plain if type.bits else spell_type(type)})"


class FunctionPrinter:
    def __init__(self, body: Body, locations: Locations | None = None) -> None:
        self.body, self.locations = body, locations
        self.names: dict[Value, str] = {}
        self.constants: list[str] = []
        self.stack: list[str] = []
        self.taken: set[str] = set()
        blocks = itertools.count()
        self.labels: dict[Register, str] = {}
        for inst in body.instructions:
            for result in inst.results:
                name = body.module.register_name(result.number) or ""
                if result.type is LABEL:
                    self.names[result] = f"%bb.{next(blocks)}"
                    own = re.sub(r"^%(bb\.\d*)?", "", name)
                    is_word = re.fullmatch(r"[A-Za-z_][\w.]*", own, re.ASCII)
                    self.labels[result] = self.names[result][1:] + (f".{own}" if is_word else "")
                elif name and name not in self.taken and not _RESERVED_NAME.match(name):
                    self.taken.add(name)
                    self.names[result] = "%" + spell_name(name[1:])
        self.fresh = (f"%{n}" for n in itertools.count() if f"%{n}" not in self.taken)

    def lines(self) -> Iterator[str]:
        _, entry, *rest = self.body.instructions
        parameters = [
            f"    {self.definition(parameter)} = COPY $arg{index}"
            for index, parameter in enumerate(self.body.parameters)
        ]
        code = [self.located(line, inst) for inst in rest for line in self.instruction(inst)]
        yield from ("---", f"name: {_yaml_string(self.body.name)}")
        yield from ["stack:", *self.stack] if self.stack else ()
        yield from ("body: |", self.located(f"  {self.labels[entry.result]}:", entry), *parameters)
        yield from (*self.constants, *code, "...")

    def located(self, line: str, inst: Instruction) -> str:
        location = self.locations.of(inst.origin) if self.locations and line else None
        return f"{line}  {location.comment}" if location else line

    def name(self, value: Value) -> str:
        if value not in self.names:
            self.names[value] = next(self.fresh)
        return self.names[value]

    def definition(self, value: Value) -> str:
        return f"{self.name(value)}:{spell_register_type(value.type)}"

    def operand(self, value: Value, is_float: bool = False) -> str:
        if isinstance(value, Constant):
            if value.type is SYMBOL:
                return f"@{spell_name(value.symbol)}"
            if value not in self.names:
                text = _spell_definition(value, is_float or value.type.bank == FLOAT)
                self.constants.append(f"    {self.definition(value)} = {text}")
        return self.name(value)

    def instruction(self, inst: Instruction) -> Iterator[str]:
        opcode = inst.opcode
        if opcode is op.BLOCK:
            yield from ("", f"  {self.labels[inst.result]}:")
        elif opcode is op.G_BRCOND:
            condition, then, otherwise = map(self.operand, inst.operands)
            yield from (f"    G_BRCOND {condition}, {then}", f"    G_BR {otherwise}")
        else:
            yield f"    {self.spell(inst)}"

    def spell(self, inst: Instruction) -> str:
        opcode, shape = inst.opcode, inst.shape
        results = ", ".join(map(self.definition, inst.results))
        words = [results, "="] if results else []
        words += [flag for flag in FLAGS if flag in shape.flags]
        words += opcode.name, ", ".join(self.items(inst))
        if memory := [each for each in shape.attributes if isinstance(each, Memory)]:
            words += "::", ", ".join(_spell_memory(shape, *each) for each in enumerate(memory))
        return " ".join(words).rstrip()

    def items(self, inst: Instruction) -> list[str]:
        opcode, attributes = inst.opcode, inst.shape.attributes
        if opcode is op.G_FRAME_INDEX:
            size, align = attributes
            self.stack.append(f"  - {{ id: {len(self.stack)}, size: {size}, alignment: {align} }}")
            return [f"%stack.{len(self.stack) - 1}"]
        if opcode is op.G_SWITCH:
            cases = [x if isinstance(x, Constant) else None for x in inst.operands[2:]]
            listed = zip(inst.operands[2:], cases, strict=True)
            inline = opcode is op.G_SWITCH and inst.operands[0].type.bank is None
            rest = [
                spell_constant(c.type, c.data, {}) if c and inline else self.operand(x)
                for x, c in listed
            ]
            return [*map(self.operand, inst.operands[:2]), *rest]
        if OPCODES.get(opcode.name) is not opcode:  # selected: None marks each operand's place
            operands = map(self.operand, inst.operands)
            words = attributes[0] if attributes else ()
            return [next(operands) if x is None else str(x) for x in words] + list(operands)
        letters = (*opcode.operand_letters, *"T" * len(inst.operands))
        items = [
            self.operand(x, LETTER_BANKS.get(letter) == FLOAT)
            for x, letter in zip(inst.operands, letters, strict=False)
        ]
        for kind, value in zip(opcode.attributes, attributes, strict=True):
            if kind != "memory":
                items.insert(
                    0 if kind in LEADING_ATTRIBUTES else len(items), _spell_attribute(kind, value)
                )
        return items


def _spell_definition(constant: Constant, is_float: bool) -> str:
    type, data = constant
    if constant in (splat(type, UNDEF), splat(type, POISON)):
        return "G_IMPLICIT_DEF" if UNDEF in constant.lanes else "G_POISON"
    if isinstance(data, Address):
        return f"G_CONSTANT @{spell_name(data.symbol)}"
    written = type.with_bits(type.element.bits) if type.bits else s32
    text = spell_constant(written.on(FLOAT if is_float else INT), data, {})
    return f"{'G_FCONSTANT' if is_float else 'G_CONSTANT'} {text}"


def _spell_attribute(kind: str, value: Any) -> str:
    if kind == "integer":
        return str(value)
    if kind == "intrinsic":
        return f"intrinsic(@{spell_name(value)})"
    items = value if isinstance(value, tuple) else (value,)
    return f"{kind}({', '.join('undef' if item == -1 else str(item) for item in items)})"


def _spell_memory(shape: Shape, index: int, memory: Memory) -> str:
    flags = {
        "volatile": memory.volatile,
        "non-temporal": memory.nontemporal,
        "invariant": memory.invariant,
    }
    words = [flag for flag, is_set in flags.items() if is_set]
    if shape.opcode.name.startswith("G_ATOMIC"):
        words.append("load store")
    else:
        words.append("load" if shape.results or index else "store")
    if memory.scope != "system":
        words.append(f'syncscope("{memory.scope}")')
    words += filter(None, (memory.ordering, memory.failure_ordering))
    type = memory.type if memory.type.bits else spell_type(memory.type)
    return f"({' '.join(words)} ({type}), align {memory.align})"
