"""LLVM IR's operands, and the operations that can also be constant expressions.

A value is a list of registers: one for each scalar, pointer or vector in it.
"""

import re
from collections.abc import Callable
from typing import NoReturn

from mir.errors import Refusal, did_you_mean
from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.layout import leaf_count
from mir.ir.opcode import Opcode
from mir.ir.shapes import FAST_MATH_FLAGS, FLAGS
from mir.ir.types import FLOAT, INT, SYMBOL, Type, i1, i8
from mir.ir.values import POISON, UNDEF, Constant, Undefined, Value, splat
from mir.text.llvm.types import OPAQUE_FLOATS, TypeParser
from mir.text.scanner import Scanner, unescape
from mir.text.statements import make_literal

BINARY = {
    "add": op.G_ADD,
    "sub": op.G_SUB,
    "mul": op.G_MUL,
    "udiv": op.G_UDIV,
    "sdiv": op.G_SDIV,
    "urem": op.G_UREM,
    "srem": op.G_SREM,
    "and": op.G_AND,
    "or": op.G_OR,
    "xor": op.G_XOR,
    "shl": op.G_SHL,
    "lshr": op.G_LSHR,
    "ashr": op.G_ASHR,
    "fadd": op.G_FADD,
    "fsub": op.G_FSUB,
    "fmul": op.G_FMUL,
    "fdiv": op.G_FDIV,
    "frem": op.G_FREM,
}
CASTS = {
    "trunc": op.G_TRUNC,
    "zext": op.G_ZEXT,
    "sext": op.G_SEXT,
    "fptrunc": op.G_FPTRUNC,
    "fpext": op.G_FPEXT,
    "fptoui": op.G_FPTOUI,
    "fptosi": op.G_FPTOSI,
    "uitofp": op.G_UITOFP,
    "sitofp": op.G_SITOFP,
    "ptrtoint": op.G_PTRTOINT,
    "ptrtoaddr": op.G_PTRTOINT,
    "inttoptr": op.G_INTTOPTR,
    "bitcast": op.G_BITCAST,
    "addrspacecast": op.G_ADDRSPACE_CAST,
}
EXPRESSIONS = {*BINARY, *CASTS, "getelementptr", "icmp", "fcmp", "select"}
UNIFORM_CONSTANTS: dict[str, int | Undefined] = {
    **dict.fromkeys(("zeroinitializer", "null", "none"), 0),
    "undef": UNDEF,
    "poison": POISON,
}


class ValueParser:
    """Reads constants. A subclass reads registers too."""

    def __init__(self, s: Scanner, b: Builder, types: TypeParser) -> None:
        self.s, self.b, self.types = s, b, types

    def register(self, type: Type) -> list[Value]:
        self.s.expected("a constant")

    def literal(self, type: Type) -> Value:
        try:
            constant = make_literal(self.s.token, type)
        except Refusal as refusal:
            self.s.fail(refusal.message)
        self.s.take()
        return constant

    def parts(self, type: Type) -> list[Type]:
        return [leaf.plain for leaf, _ in self.b.layout.leaves(type)]

    def flags(self) -> frozenset[str]:
        found: list[str] = []
        while self.s.token in FLAGS or self.s.token == "fast":
            word = self.s.take()
            found += FAST_MATH_FLAGS if word == "fast" else [word]
        return frozenset(found)

    def value(self, type: Type) -> list[Value]:
        s = self.s
        if s.token[:1] == "%":
            return self.register(type)
        if s.at_number() or s.token[:3] in ("u0x", "s0x"):
            return [self.literal(type) if s.at_number() else ValueParser.literal(self, type)]
        if s.token[:1] == "@" and len(s.token) > 1:
            self.require(type.is_pointer, "the address of a global", type)
            return [self.b.global_value(type, self.literal(SYMBOL))]
        if s.token in UNIFORM_CONSTANTS:
            lane = UNIFORM_CONSTANTS[s.take()]
            return [splat(part, lane) for part in self.parts(type)]
        if s.token in ("true", "false"):
            self.require(type is i1, s.token, type)
            return [splat(type.plain, s.take() == "true")]
        s.descend()
        values = self._nested(type)
        s.depth -= 1
        return values

    def single(self, type: Type) -> Value:
        if type.is_aggregate:
            self.s.fail(f"expected a scalar, a pointer or a vector, not {type}")
        return self.value(type)[0]

    def typed(self) -> tuple[Type, Value]:
        type = self.types.value_type(self.s)
        return type, self.single(type)

    def typed_as(self, wanted: Type) -> list[Value]:
        self.expect_type(wanted)
        return self.value(wanted)

    def expect_type(self, wanted: Type) -> None:
        position, type = self.s.position, self.types.parse(self.s)
        if type is not wanted:
            self.s.fail(f"type mismatch: expected {wanted}, not {type}", position=position)

    def require(self, holds: bool, what: str, type: Type) -> None:
        if not holds:
            self.s.fail(f"type mismatch: {what} cannot have the type {type}")

    def members(self, type: Type, read: Callable[[Type], object]) -> None:
        """Read the brackets and commas of a vector, array or struct constant."""
        s, is_struct = self.s, type.kind == "struct"
        brackets = (
            ("<{" if type.detail else "{") if is_struct else "[" if type.is_aggregate else "<"
        )
        s.expect(*brackets)
        for index in range(type.count if type.is_aggregate else type.lanes):
            s.expect(*"," * (index > 0))
            read(type.members[index] if is_struct else type.element)
        s.expect(*brackets[::-1].translate(str.maketrans("<{[", ">}]")))

    def string(self, type: Type) -> bytes:
        data = unescape(self.s.token[1:])
        fits = type.kind == "array" and type.element is i8 and type.count == len(data)
        self.require(fits, f"a string of {len(data)} bytes", type)
        self.s.take()
        return data

    def _nested(self, type: Type) -> list[Value]:
        s = self.s
        if s.token in ("<", "[", "{"):
            leaf_count(type)
            values: list[Value] = []
            self.members(type, lambda member: values.extend(self.typed_as(member)))
            return (
                values if type.is_aggregate else [self.b.vector([x.constant or x for x in values])]
            )
        if s.token[:2] == 'c"':
            leaf_count(type)
            return [Constant(i8.plain, byte) for byte in self.string(type)]
        if s.accept("splat"):
            s.expect("(")
            self.require(not type.is_aggregate, "a splat", type)
            lane = self.typed_as(type.element)[0]
            s.expect(")")
            return [self.b.vector([lane.constant or lane] * type.lanes)]
        if s.token not in EXPRESSIONS:
            s.expected("a value", did_you_mean(s.token, [*UNIFORM_CONSTANTS, "true", "false"]))
        position = s.position
        actual, values = self.operation(s.take(), is_constant=True)
        if actual is not type:
            s.fail(f"type mismatch: this is {actual}, not {type}", position=position)
        return values

    def operation(self, name: str, is_constant: bool = False) -> tuple[Type, list[Value]]:
        """One of EXPRESSIONS. As a constant it has parentheses, and a type for each operand."""
        s, b, flags = self.s, self.b, self.flags()
        predicate = self.predicate(name) if name in ("icmp", "fcmp") else ""
        if s.accept("inrange"):
            s.skip_group()
        s.expect(*"(" * is_constant)
        if name == "getelementptr":
            type, values = self.element_pointer(flags & {"inbounds"})
        elif name == "select":
            condition = self.typed()[1]
            s.expect(",")
            type = self.types.value_type(s)
            chosen = self.value(type)
            s.expect(",")
            values = [
                b.select(condition, *pair) for pair in zip(chosen, self.typed_as(type), strict=True)
            ]
        elif name in CASTS:
            source, x = self.typed()
            s.expect("to")
            type = self.types.value_type(s)
            values = self.on_opaque_float(name, type, [x])
            if not values:
                self.check_banks(CASTS[name], name, [type, source])
                is_copy = name == "bitcast" and type.plain is x.type
                values = [x] if is_copy else b.build(CASTS[name], [type.plain], [x], (), flags)
        else:
            type, x = self.typed()
            s.expect(",")
            y = self.typed_as(type)[0] if is_constant else self.single(type)
            opcode = BINARY.get(name) or (op.G_ICMP if name == "icmp" else op.G_FCMP)
            operand, type = type, type.with_element(i1) if predicate else type
            values = self.on_opaque_float(f"{name}.{predicate}".rstrip("."), type, [x, y])
            if not values:
                self.check_banks(opcode, name, [type, operand])
                attributes = (predicate,) if predicate else ()
                values = b.build(opcode, [type.plain], [x, y], attributes, flags)
        s.expect(*")" * is_constant)
        return type, values

    def on_opaque_float(self, name: str, type: Type, operands: list[Value]) -> list[Value]:
        """Arithmetic on such a type keeps its name, so only selecting it is an error."""
        is_arithmetic = name.startswith("f") or name.endswith("fp")
        for word in OPAQUE_FLOATS if is_arithmetic else ():
            if re.search(rf"\s{word}[\s>,]", f"{self.s.text.partition(';')[0]} "):
                attributes = f"{name}.{word}", (INT,) * (1 + len(operands))
                return self.b.build(op.G_INTRINSIC, [type.plain], operands, attributes)
        return []

    def predicate(self, name: str) -> str:
        known = op.INTEGER_PREDICATES if name == "icmp" else op.FLOAT_PREDICATES
        if self.s.token not in known:
            self.s.expected(f"one of {', '.join(known)}")
        return self.s.take()

    def check_banks(self, opcode: Opcode, name: str, types: list[Type]) -> None:
        """GMIR forgets integer and float, so this is the last chance to tell them apart."""
        for letter, type in zip(
            opcode.result_letters + opcode.operand_letters, types, strict=False
        ):
            if letter not in "TU" and (letter in "FG") != (type.bank == FLOAT):
                raise Refusal(f"type mismatch: '{name}' does not work on {type}")

    def element_pointer(self, flags: frozenset[str]) -> tuple[Type, list[Value]]:
        """A GEP is byte arithmetic, by the data layout."""
        s, b, layout = self.s, self.b, self.b.layout
        indexed: Type = self.types.value_type(s)
        s.expect(",")
        type, pointer = self.typed()
        self.require(type.element.is_pointer, "the base of a getelementptr", type)
        offset, is_first = 0, True
        while s.token == "," and s.peek()[:1] != "!":
            s.take()
            s.accept("inrange")
            index_type, index = self.typed()
            self.require(
                index_type.element.is_scalar and index_type.bank != FLOAT, "an index", index_type
            )
            if index_type.is_vector and not pointer.type.is_vector:
                pointer = b.vector([pointer] * index_type.lanes)
            if not is_first and indexed.kind == "struct":
                field = index.integer
                if field is None or field >= indexed.count:
                    self._bad_index(indexed)
                offset, indexed = offset + layout.offset_of(indexed, field), indexed.members[field]
                continue
            if not is_first and indexed.element is indexed and index.integer != 0:
                self._bad_index(indexed)
            indexed, is_first = indexed if is_first else indexed.element, False
            stride, offsets = layout.size_of(indexed), pointer.type.with_bits(type.element.bits)
            # A plain byte offset is left unread, so that all of them share one template.
            if (stride != 1 or index.type is not offsets) and index.signed is not None:
                offset += index.signed * stride
                continue
            pointer, offset = b.ptr_add(pointer, offset, flags=flags) if offset else pointer, 0
            index = b.vector([index] * offsets.lanes) if not index_type.is_vector else index
            index = b.resize(offsets, index, op.G_SEXT)
            scaled = b.mul(index, stride, flags=["nsw"] * bool(flags)) if stride != 1 else index
            pointer = b.ptr_add(pointer, scaled, flags=flags)
        return pointer.type, [b.ptr_add(pointer, offset, flags=flags) if offset else pointer]

    def _bad_index(self, indexed: Type) -> NoReturn:
        self.s.fail(
            f"this index does not pick a member of {indexed}", position=self.s.previous_end - 1
        )
