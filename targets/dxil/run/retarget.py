"""Turns a shader's text into a module for the host, which calls back for every `dx.op.*`.

Operands and results pass through a mailbox of 64-bit slots. What would stop the host with a signal,
a division or an index, gets a guard. All other instructions keep the meaning that LLVM gives them.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from mir.errors import Refusal
from targets.dxil.run.convergence import Rank, rank_blocks
from targets.dxil.run.shader import NAME
from targets.dxil.run.waves import WAVE_OPERATIONS

MAILBOX_SLOTS = 16
# The callback's argument is one of these, or the number of a signature.
NEXT_TURN, OUT_OF_BOUNDS, UNREACHABLE = -1, -2, -3

SUPPORT = f"""
@gmir.mailbox = global [{MAILBOX_SLOTS} x i64] zeroinitializer
@gmir.place = global i32 0
@gmir.callback = global ptr null

define void @gmir.call(i32 %reason) {{
  %callback = load ptr, ptr @gmir.callback
  call void %callback(i32 %reason)
  ret void
}}

define void @gmir.check(ptr %address, ptr %object, i64 %size) {{
  %at = ptrtoint ptr %address to i64
  %start = ptrtoint ptr %object to i64
  %offset = sub i64 %at, %start
  %is_inside = icmp ult i64 %offset, %size
  br i1 %is_inside, label %inside, label %outside
outside:
  call void @gmir.call(i32 {OUT_OF_BOUNDS})
  unreachable
inside:
  ret void
}}
"""

# Direct3D gives all ones for a division by zero. The one that overflows wraps around.
DIVISION = """
define {type} @gmir.{name}.{type}({type} %x, {type} %y) {{
  %by_zero = icmp eq {type} %y, 0
  %is_least = icmp eq {type} %x, {least}
  %negates = icmp eq {type} %y, -1
  %both = and i1 %is_least, %negates
  %overflows = and i1 %both, {is_signed}
  %traps = or i1 %by_zero, %overflows
  %divisor = select i1 %traps, {type} 1, {type} %y
  %exact = {name} {type} %x, %divisor
  %result = select i1 %by_zero, {type} -1, {type} %exact
  ret {type} %result
}}
"""

_FAST_MATH = re.compile(r"(= (?:tail )?\w+)( (fast|nnan|ninf|nsz|arcp|contract|afn|reassoc)\b)+")
_BODY = re.compile(r"^(define .*\{)\n((?:.*\n)*?)\}$", re.MULTILINE)
_DECLARATION = re.compile(rf"^declare (?:\w+ )*?(\S+) @({NAME})\((.*)\).*$", re.MULTILINE)
_VARIABLE = re.compile(
    rf"^(@{NAME}) = [a-z_ ]*?(addrspace\(\d+\) )?(global|constant) (.*)$", re.MULTILINE
)
_CALL = re.compile(r"call .*@(dx\.op\.[\w.]+)\(i32 (\d+)")
_DIVIDES = re.compile(r"= ([us](?:div|rem))(?: exact)? (i(\d+)) ([^,]+), ([^,]+)")
_ALLOCA = re.compile(rf"(%{NAME}) = alloca (.*)")
_DERIVES = re.compile(rf"(%{NAME}) = (?:getelementptr|bitcast) .*?\bptr ([%@]{NAME})")
_ACCESSES = re.compile(rf"(?:= load|  store|= atomicrmw|= cmpxchg) .*?\bptr (%{NAME})")
GROUPSHARED = "addrspace(3) "
BARRIERS = (80, 244)


class Signature(NamedTuple):
    """Structs are taken apart, so each type is a scalar's."""

    overload: str
    operands: list[str]
    results: list[str]


class HostModule:
    def __init__(self, text: str) -> None:
        self.signatures: list[Signature] = []
        self.operations: dict[int, str] = {}  # the opcodes that are called, with a function's name
        self.ranks: list[Rank] = []  # of the places where a thread may wait
        self.groupshared: list[str] = []
        self.statics: list[str] = []  # variables of which each thread has its own
        self._sizes: dict[str, str] = {}  # of variables, as constant expressions
        self._helpers = {SUPPORT: None}
        self._structs = dict(re.findall(rf"^(%{NAME}) = type \{{ (.*) \}}$", text, re.MULTILINE))
        self._has_waves = any(int(code) in WAVE_OPERATIONS for _, code in _CALL.findall(text))

        text = _FAST_MATH.sub(r"\1", re.sub(r"(?m)^target .*", "", text))
        text = re.sub(r" addrspace\(\d+\)", "", _VARIABLE.sub(self._variable, text))
        text = _DECLARATION.sub(self._definition, _BODY.sub(self._function, text))
        self.text = text + "".join(self._helpers)

    def _variable(self, found: re.Match[str]) -> str:
        """Defines a variable, and exports its address and size under a plain name."""
        name, space, kind, rest = found.groups()
        type = _leading_type(rest)
        value = rest[len(type) :]
        if not value.startswith(" "):
            value = " zeroinitializer" + value
        size = self._sizes[name] = _size_of(type)
        definition = f"{name} = internal {kind} {type}{value}"
        if kind == "constant":
            return definition
        export = f"gmir.variable.{len(self._sizes)}"
        (self.groupshared if space == GROUPSHARED else self.statics).append(export)
        return f"{definition}\n@{export} = global {{ ptr, i64 }} {{ ptr {name}, i64 {size} }}"

    def _function(self, found: re.Match[str]) -> str:
        blocks: dict[str, list[str]] = {"": []}
        lines = blocks[""]
        for line in found[2].splitlines():
            if opening := re.match(rf"({NAME}):", line):
                lines = blocks[opening[1]] = []
            lines.append(line)
        blocks = {label: lines for label, lines in blocks.items() if lines}
        ranks, turns = rank_blocks(
            {
                label: re.findall(rf"label %({NAME})", "\n".join(lines))
                for label, lines in blocks.items()
            }
        )
        objects = {name: (name, size) for name, size in self._sizes.items()}
        for label in sorted(ranks, key=ranks.__getitem__):  # definitions come before their uses
            lines = blocks[label] = list(self._guarded(blocks[label], ranks[label], objects))
            if label in turns and self._has_waves:
                after_phis = 1 + sum(" = phi " in line for line in lines)
                lines.insert(after_phis, f"{self._mark(turns[label])}\n{_report(NEXT_TURN)}")
        return "\n".join([found[1], *(line for lines in blocks.values() for line in lines), "}"])

    def _guarded(
        self, lines: list[str], rank: Rank, objects: dict[str, tuple[str, str]]
    ) -> Iterator[str]:
        """`objects` has the variable that each pointer leads into, and its size."""
        for at, line in enumerate(lines):
            if found := _CALL.search(line):
                opcode = int(found[2])
                self.operations[opcode] = found[1]
                if opcode in WAVE_OPERATIONS or opcode in BARRIERS:
                    yield self._mark((*rank, at))
            elif found := _DIVIDES.search(line):
                name, type, bits, x, y = found.groups()
                least, is_signed = -1 << int(bits) - 1, int(name.startswith("s"))
                helper = DIVISION.format(name=name, type=type, least=least, is_signed=is_signed)
                self._helpers[helper] = None
                call = f"call {type} @gmir.{name}.{type}({type} {x}, {type} {y})"
                line = f"{line[: found.start()]}= {call}"
            elif found := _ALLOCA.search(line):
                objects[found[1]] = found[1], _size_of(_leading_type(found[2]))
            elif (found := _DERIVES.search(line)) and found[2] in objects:
                objects[found[1]] = objects[found[2]]
            elif (found := _ACCESSES.search(line)) and found[1] in objects:
                start, size = objects[found[1]]
                yield f"  call void @gmir.check(ptr {found[1]}, ptr {start}, i64 {size})"
            elif line.startswith("  unreachable"):
                yield _report(UNREACHABLE)
            yield line

    def _mark(self, rank: Rank) -> str:
        self.ranks.append(rank)
        return f"  store i32 {len(self.ranks) - 1}, ptr @gmir.place"

    def _definition(self, found: re.Match[str]) -> str:
        """A body for a declared operation: it posts the operands, and collects the results."""
        result, name, listed = found.groups()
        if name.startswith(("llvm.lifetime.", "llvm.dbg.")):
            return found[0]
        if not name.startswith("dx.op."):
            raise Refusal(f"the shader calls @{name}, which is not a DXIL operation")
        parameters = [each.split()[0] for each in listed.split(",") if each]
        body: list[str] = []
        operands: list[str] = []
        for index, parameter in enumerate(parameters):
            for member, type in enumerate(self._members(parameter)):
                value = f"%p{index}"
                if parameter in self._structs:
                    body.append(f"{value}.{member} = extractvalue {parameter} {value}, {member}")
                    value += f".{member}"
                body.append(f"store {type} {value}, ptr {_slot(len(operands))}")
                operands.append(type)
        body.append(_report(len(self.signatures)))
        results, value = self._members(result), "" if result == "void" else "undef"
        for member, type in enumerate(results):
            body.append(f"%r{member} = load {type}, ptr {_slot(member)}")
            before, value = value, f"%r{member}"
            if result in self._structs:
                body.append(f"{value}.in = insertvalue {result} {before}, {type} {value}, {member}")
                value += ".in"
        self.signatures.append(Signature(name.rpartition(".")[2], operands, results))
        header = ", ".join(f"{type} %p{index}" for index, type in enumerate(parameters))
        return "\n".join(
            [f"define {result} @{name}({header}) {{", *body, f"ret {result} {value}}}"]
        )

    def _members(self, type: str) -> list[str]:
        return [] if type == "void" else self._structs.get(type, type).split(", ")


def _leading_type(text: str) -> str:
    depth = 0
    for token in re.finditer(rf"%?{NAME}|\S", text):
        depth += (token[0] in "[{<") - (token[0] in "]}>")
        if not depth:
            return text[: token.end()]
    return text


def _size_of(type: str) -> str:
    return f"ptrtoint (ptr getelementptr ({type}, ptr null, i32 1) to i64)"


def _slot(index: int) -> str:
    return f"getelementptr (i64, ptr @gmir.mailbox, i32 {index})"


def _report(reason: int) -> str:
    return f"  call void @gmir.call(i32 {reason})"
