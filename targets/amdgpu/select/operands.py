"""Makes each selected instruction encodable, by copying the operands that it cannot take.

An instruction has room for one literal. A vector instruction reads at most two scalar values, the
literal among them: they share the *constant bus*. Some operands must be on one bank.
"""

import functools
from collections.abc import Iterator

from mir.ir import opcodes as op
from mir.ir.code import Code
from mir.ir.context import Context
from mir.ir.module import Module
from mir.ir.opcode import IS_FUNCTION, IS_LABEL
from mir.ir.shapes import Shape
from mir.ir.types import s1
from mir.ir.values import UNDEF, Address, Register, Value, float_to_bits, splat, to_signed
from mir.jit import Column, Table, cold, column, hot_loop, truncate
from mir.rewrite.templates import Stamper, Templates
from mir.tables import Memo, get, put
from targets.amdgpu import isa
from targets.amdgpu.isa.encodings import INLINE_FLOATS, INLINE_INTEGERS
from targets.amdgpu.opcodes import SCC, SGPR, VGPR, amdgpu_opcode
from targets.amdgpu.select.builder import SelectionBuilder
from targets.amdgpu.select.tuples import bits_of

# What an operand is. One that repeats an earlier operand is -1 less that one's position.
REGISTER, SMALL, INLINE, LITERAL = range(1, 5)  # a small integer is inline at every width
BUS_WIDTH = 2
FIELDS = ("offset", "op_sel", "dpp_ctrl", "row_mask", "bank_mask")  # each before its constant
FLAGS = ("neg", "abs", "clamp", "glc", "slc", "dlc", "offen", "bound_ctrl", "fi")
TIED = isa.Operand("dst", "v", 32)
CARRIED = isa.Operand("vcc", "s", 32)


@functools.cache
def _inline_values(bits: int) -> set[int]:
    floats = [float_to_bits(each, bits) for each in INLINE_FLOATS.values()][
        : None if bits == 32 else -1
    ]
    return {*floats, *(each % (1 << bits) for each in INLINE_INTEGERS.values())}


def _slots(shape: Shape, entry: isa.Entry) -> Iterator[isa.Operand | None]:
    """For each operand, what the encoding says of it. None is for one that needs no check."""
    written = sum(type.bank != SCC for type in shape.results)
    left, types = iter(entry.operands[written:]), iter(shape.operands)
    words = shape.attributes[0]
    for before, word in zip((None, *words), words, strict=False):
        if word is None and (next(types).bank == SCC or before in FIELDS):
            yield None
        elif word is None:
            yield next(left, CARRIED if "div_fmas" in entry.name else TIED)
        elif word not in (*FIELDS, *FLAGS):
            next(left, None)


class _Fitting:
    """One instruction's operands, in the order in which they claim the literal and the bus."""

    def __init__(self, b: SelectionBuilder, entry: isa.Entry) -> None:
        self.b, self.entry, self.has_literal = b, entry, False
        self.is_vector = entry.name.startswith("v_")
        is_wide_shift = entry.name.endswith(("rev_b64", "rev_i64"))
        self.bus_room = BUS_WIDTH - is_wide_shift if self.is_vector else BUS_WIDTH + 1

    def takes_constant(self, slot: isa.Operand, kind: int) -> bool:
        if self.entry.encoding.startswith("SOP") or (self.is_vector and slot.kind in "xf"):
            fits_literal = slot.bits == 32 and not self.has_literal and self.bus_room > 0
            return kind == SMALL or (slot.bits != 16 and (kind == INLINE or fits_literal))
        if self.entry.encoding == "SMEM":
            return slot.field == "soffset"
        is_number = slot.field == "soffset" or "lane" in self.entry.name
        return is_number and slot.kind == "s" and kind != LITERAL

    def fit(self, slot: isa.Operand, x: Value, kind: int) -> Value:
        b = self.b
        if slot.kind == "k":
            return x
        if kind != REGISTER and self.takes_constant(slot, kind):
            self.has_literal |= kind == LITERAL
            self.bus_room -= kind == LITERAL
            return x
        if slot.kind == "s" or (slot.kind != "v" and x.type.bank != VGPR and self.bus_room > 0):
            self.bus_room -= 1
            if kind != REGISTER:
                return b.MOVE(x.type.on(SGPR), x)
            return b.on(SGPR, x) if x.type.bank == VGPR else x
        return x if kind == REGISTER and x.type.bank == VGPR else b.MOVE(x.type.on(VGPR), x)


def _fitted(
    b: SelectionBuilder, shape: Shape, operands: list[Value], kinds: list[int]
) -> list[Value]:
    entry = isa.find(shape.opcode.name.removesuffix("_dpp"))
    if entry is None or entry.encoding == "SOPP":
        return operands
    fitting, fitted = _Fitting(b, entry), list(operands)
    slots = {at: slot for at, slot in enumerate(_slots(shape, entry)) if slot}
    for at in sorted(slots, key=lambda at: slots[at].kind != "s"):
        first = at if kinds[at] > 0 else -1 - kinds[at]
        if first != at and slots.get(first) and slots[first][1:] == slots[at][1:]:
            fitted[at] = fitted[first]
        else:
            fitted[at] = fitting.fit(slots[at], operands[at], kinds[first])
    return fitted


class _Fitter(Table):
    """What is kept from module to module."""

    templates: Templates
    known: Memo  # by a shape and what each of its operands is
    constants: Memo  # by a constant and a type: the same bits as words
    kind: Column  # by constant
    preloaded: int  # the opcode

    def __init__(self, context: Context, module: Module) -> None:
        self.context, self.layout, self.templates = context, module.layout, Templates(context)
        self.known, self.constants, self.kind = Memo(), Memo(), column()
        self.preloaded = context.shapes.opcodes.id(amdgpu_opcode("PRELOADED") or op.COPY)

    @cold
    def as_words(self, operand: int, wanted: int) -> int:
        constant, type = self.context.constants[-operand], self.context.types[wanted].plain
        if isinstance(constant.data, Address):
            put(self.kind, -operand, LITERAL)
            return operand
        bits = bits_of(constant)
        if bits is not None and constant.type is s1:
            bits = to_signed(bits, 1)
        words = splat(type, UNDEF if bits is None else bits)
        is_inline = bits is None or (type.bits <= 64 and words.data in _inline_values(type.bits))
        operand = self.context.constants.operand(words)
        is_small = words.signed in INLINE_INTEGERS.values()
        put(self.kind, -operand, LITERAL if not is_inline else SMALL if is_small else INLINE)
        return operand

    @cold
    def record(self, key: int) -> int:
        number, *kinds = self.known[key]
        shape, b = self.context.shapes[number], SelectionBuilder(self.layout)
        bound, count = [Register(type) for type in shape.types], len(shape.results)
        operands = _fitted(b, shape, [*bound[count:]], kinds)
        results = b.insert(shape._replace(operands=tuple(x.type for x in operands)), operands)
        pairs = list(zip(bound, results, strict=False))
        return self.templates.record(b, bound, pairs, shape.opcode.group)

    def bind(self, code: Code, inst: int, bound: Column) -> None:
        truncate(bound, 0)
        for at in code.span(inst):
            value = code.values[at]
            if value < 0:
                key = self.constants.pair_key(value, code.type_at(inst, at))
                if not self.constants.values[key]:
                    self.constants.values[key] = self.as_words(value, code.type_at(inst, at))
                value = self.constants.values[key]
            bound.append(value)

    def find_template(self, code: Code, inst: int, bound: Column) -> int:
        shape = code.shape[inst]
        first = code.shapes.result_count[shape]
        self.known.add(shape)
        for at in range(first, code.shapes.types.size(shape)):
            kind = REGISTER if bound[at] > 0 else self.kind[-bound[at]]
            for earlier in range(min(at, first + 4) - 1, first - 1, -1):
                if bound[earlier] == bound[at]:
                    kind = first - earlier - 1
            self.known.add(kind)
        key = self.known.key()
        if not self.known.values[key]:
            self.known.values[key] = self.record(key)
        return self.known.values[key]


def fit_operands(module: Module) -> None:
    """Also gives constants their final types, and moves preloaded registers to the start."""
    context, code = module.context, module.code
    fitter = context.cache((_Fitter, module.layout), lambda: _Fitter(context, module))
    stamper = Stamper(fitter.templates, code.successor())
    _fit_all(fitter, code, stamper, column())
    stamper.finish_into(module)


@hot_loop
def _fit_all(fitter: _Fitter, code: Code, stamper: Stamper, preloads: Column) -> None:
    for inst in range(code.length()):
        if not code.has(inst, IS_FUNCTION | IS_LABEL):
            if code.opcode(inst) != fitter.preloaded:
                fitter.bind(code, inst, stamper.bound)
                stamper.stamp(fitter.find_template(code, inst, stamper.bound), code.origin[inst])
            continue
        stamper.keep(code, inst)
        later = inst + 1 if inst and code.has(inst - 1, IS_FUNCTION) else code.length()
        while later < code.length() and not code.has(later, IS_FUNCTION):
            if code.opcode(later) == fitter.preloaded:
                if get(preloads, code.shape[later]) > inst:
                    stamper.rename(code.result(later), code.result(preloads[code.shape[later]]))
                else:
                    put(preloads, code.shape[later], later)
                    code.copy_to(stamper.out, later)
            later += 1
