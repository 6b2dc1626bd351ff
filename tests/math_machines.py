"""Made-up GPUs for the math library: they lower one instruction, and run it on numpy arrays.

Each has only what the library may assume, and none has 64-bit integer arithmetic.
"""

from typing import NamedTuple

import numpy as np

import mir
from mir.ir import ieee
from mir.ir import opcodes as op
from mir.ir.layout import Layout
from mir.ir.types import s1, s32, scalar
from mir.ir.values import Constant, Register, current
from mir.passes.legalize import Legality, TypeSupport
from mir.passes.legalize.builder import LegalizingBuilder

GROUP_SIZE = 32


def floats(x):
    return x.view(f"f{x.itemsize}")


def signed(x):
    return x.view(f"i{x.itemsize}")


def held(type):
    return np.dtype(bool if type is s1 else f"u{type.bytes}")


def _fused(x, y, z):
    exact = [
        ieee.fma(*each, 8 * x.itemsize)
        for each in zip(x.tolist(), y.tolist(), z.tolist(), strict=True)
    ]
    return np.array(exact, x.dtype)


def _compare_floats(x, y, predicate):
    relation = np.select([x == y, x > y, x < y], [0, 1, 2], 3)
    return op.FLOAT_PREDICATES.index(predicate) >> relation & 1


def _compare_integers(x, y, predicate):
    relations = {"eq": "equal", "ne": "not_equal", "lt": "less", "gt": "greater"}
    relations |= {"le": "less_equal", "ge": "greater_equal"}
    operands = (signed(x), signed(y)) if predicate[0] == "s" else (x, y)
    return getattr(np, relations[predicate[-2:]])(*operands)


ON_FLOATS = {
    op.G_FADD: np.add,
    op.G_FSUB: np.subtract,
    op.G_FMUL: np.multiply,
    op.G_FDIV: np.divide,
    op.G_FSQRT: np.sqrt,
    op.G_FRINT: np.rint,
    op.G_FMA: _fused,
    op.G_FCMP: _compare_floats,
    op.G_FNEG: np.negative,
    op.G_FABS: np.abs,
    op.G_FPEXT: np.copy,
    op.G_FPTRUNC: np.copy,
    op.G_FEXP2: lambda x: np.exp2(x.astype(float)),
    op.G_FLOG2: lambda x: np.log2(x.astype(float)),
}
ON_BITS = {
    op.G_ADD: np.add,
    op.G_SUB: np.subtract,
    op.G_MUL: np.multiply,
    op.G_SHL: np.left_shift,
    op.G_AND: np.bitwise_and,
    op.G_OR: np.bitwise_or,
    op.G_XOR: np.bitwise_xor,
    op.G_LSHR: np.right_shift,
    op.G_ICMP: _compare_integers,
    op.G_SELECT: np.where,
    op.G_FREEZE: np.copy,
    op.G_UITOFP: np.copy,
    op.G_SITOFP: signed,
    op.G_ASHR: lambda x, y: signed(x) >> signed(y),
    op.G_UMULH: lambda x, y: x.astype("u8") * y >> 32,
    op.G_FLDEXP: lambda x, y: np.ldexp(floats(x), signed(y)),
    op.G_MERGE_VALUES: lambda low, high: high.astype("u8") << 32 | low,
}
INTEGER = (op.G_ADD, op.G_SUB, op.G_MUL, op.G_UMULH, op.G_SHL, op.G_LSHR, op.G_ASHR, op.G_ICMP)


def builder_for(shape, legality):
    b = LegalizingBuilder(Layout("", ""), legality)
    b.shape = shape
    return b


class Machine(NamedTuple):
    is_rich: bool = False  # it has a fused multiply-add, ldexp, and exp2 and log2 for floats
    roughness: int = 0  # how many floats away a float's quotient or root may land
    flushes: bool = False  # subnormal floats count as zero

    def legality(self):
        def on_floats(shape):
            return shape.type is s32

        rules = Legality(TypeSupport(widths=(1, 16, 32, 64)))
        rules.opcodes(*ON_FLOATS, *ON_BITS, op.G_UNMERGE_VALUES).legal()
        rules.opcodes(*INTEGER, op.G_AND, op.G_OR, op.G_XOR).legal_if(
            lambda shape: shape.operands[0].bits <= 32
        )
        rules.opcodes(op.G_FSQRT).legal_if(lambda shape: on_floats(shape) and "afn" in shape.flags)
        rules.opcodes(op.G_FDIV).legal_if(
            lambda shape: not on_floats(shape) or "afn" in shape.flags
        )
        rules.opcodes(op.G_FRINT).legal_if(on_floats)
        rules.opcodes(op.G_FMA, op.G_FLDEXP).legal_if(lambda shape: self.is_rich)
        rules.opcodes(op.G_FEXP2, op.G_FLOG2).legal_if(
            lambda shape: self.is_rich and on_floats(shape)
        )
        return rules

    def lower(self, shape):
        """The builder that holds the instructions, their operands and their results."""
        b, operands = (
            builder_for(shape, self.legality()),
            [Register(type) for type in shape.operands],
        )
        return b, operands, b.insert(shape, operands)

    def run(self, shape, arguments):
        """Blocks run in order. Lanes that are elsewhere keep their values."""
        b, operands, results = self.lower(shape)
        count, code = len(arguments[0]), b.instructions
        values = {x: each.view(held(x.type)) for x, each in zip(operands, arguments, strict=True)}
        starts = {each.results[0]: at for at, each in enumerate(code) if each.opcode is op.BLOCK}
        starts[b.first_block] = -1

        def read(x):
            x = current(x)
            if isinstance(x, Constant):
                return np.full(count, x.data, held(x.type))
            return np.full(count, starts[x]) if x in starts else values[x]

        place, origin = np.full(count, -1), np.full(count, -1)
        while (start := place.min()) < len(code):
            active, goal = place == start, len(code)
            for inst in code[start + 1 :]:
                if inst.opcode is op.G_PHI:  # a loop's own values do not exist on the first trip
                    pairs = zip(inst.operands[::2], inst.operands[1::2], strict=True)
                    taken = [(origin == read(block), x) for x, block in pairs]
                    cases = [(lanes, read(x)) for lanes, x in taken if (lanes & active).any()]
                    found = [np.select(*zip(*cases, strict=True), cases[0][1])]
                elif inst.opcode in (op.G_BR, op.G_BRCOND):
                    goal = list(map(read, inst.operands))
                    goal = np.where(*goal) if goal[1:] else goal[0]
                    break
                else:
                    found = self._evaluate(inst.shape, list(map(read, inst.operands)))
                for x, new in zip(inst.results, found, strict=True):
                    values[x] = np.where(active, new, values.get(x, new))
            place, origin = np.where(active, goal, place), np.where(active, start, origin)
        return list(map(read, results))

    def _evaluate(self, shape, operands):
        opcode, bits = shape.opcode, held(shape.results[0])
        if opcode is op.G_UNMERGE_VALUES:
            return [operands[0].astype(bits), (operands[0] >> 32).astype(bits)]
        if opcode in ON_FLOATS:
            operands = [self._flushed(floats(x)) for x in operands]
        with np.errstate(all="ignore"):
            result = (ON_FLOATS.get(opcode) or ON_BITS[opcode])(*operands, *shape.attributes)
            if opcode.result_letters != ["F"]:
                return [result.astype(bits)]
            result = self._flushed(result.astype(f"f{bits.itemsize}"))
        if self.roughness and "afn" in shape.flags:
            error = np.random.default_rng(1).integers(
                -self.roughness, self.roughness + 1, len(result)
            )
            is_inside = (abs(result) > 2.0**-126) & (abs(result) < 2.0**127)
            result = (signed(result) + error * is_inside).astype(bits)
        return [result.view(bits)]

    def _flushed(self, x):
        if not self.flushes or x.itemsize != 4:
            return x
        return np.where(abs(x) < 2.0**-126, np.copysign(0, x), x)


MACHINES = {
    "plain": Machine(),
    "rough": Machine(roughness=2),
    "rich": Machine(is_rich=True, roughness=1),
}


def kernel_for(shape):
    """Each work-item applies the instruction to its element of each buffer. Results come first."""
    b = mir.Builder()
    buffers = b.function("f", [b.pointer("global")] * len(shape.types), kernel=True)
    index, count = b.global_id(s32, 0), len(shape.results)
    places = [
        b.ptr_add(buffer, b.resize(scalar(buffer.type.bits), b.mul(index, type.bytes)))
        for buffer, type in zip(buffers, shape.types, strict=True)
    ]
    operands = list(map(b.load, shape.operands, places[count:]))
    for result, place in zip(b.insert(shape, operands), places, strict=False):
        b.store(result, place)
    b.ret()
    return b.finish()


class Device(NamedTuple):
    """A real target, with its runner."""

    target: str

    def run(self, shape, arguments):
        count, group = len(arguments[0]), GROUP_SIZE * shape.operands[0].lanes
        padded = [np.resize(each, count + -count % group) for each in arguments]
        results = [np.zeros(len(padded[0]), held(type.element)) for type in shape.results]
        outcome = mir.launch(
            kernel_for(shape),
            *results,
            *padded,
            global_size=len(padded[0]) // shape.operands[0].lanes,
            local_size=GROUP_SIZE,
            on=self.target,
        )
        return [outcome.buffers[index][:count] for index in range(len(results))]
