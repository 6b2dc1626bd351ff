"""A whole target for Pebble, a machine with eight registers of 32 bits. Lesson 9 is its manual.

gmir compile FILE.mir --load pebble.py -t pebble -o -
"""

from collections.abc import Iterator, Sequence
from functools import partial

from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.code import Code
from mir.ir.module import Module
from mir.ir.opcode import EFFECTS, IS_PHI, IS_RETURN, TERMINATOR, Opcode
from mir.ir.shapes import Shape
from mir.ir.types import LABEL, Type, s1, s32
from mir.ir.values import Value
from mir.passes.legalize.legality import Legality
from mir.passes.legalize.parts import TypeSupport
from mir.passes.regalloc import Allocation
from mir.passes.regalloc.machine import COPIES, Demands, Machine, RegisterClass, index_of, is_slot
from mir.passes.regalloc.moves import MOVE, SWAP
from mir.passes.select import Selector
from mir.pipeline import shared_stages
from mir.plugins import add_target
from mir.target import Pass, Target

REGISTERS, MOST_PARAMETERS = 8, 4

# The instructions. A boolean is a register that holds 0 or 1.

ARITHMETIC = {
    op.G_ADD: "add",
    op.G_SUB: "sub",
    op.G_MUL: "mul",
    op.G_AND: "and",
    op.G_OR: "or",
    op.G_XOR: "xor",
    op.G_SHL: "shl",
    op.G_LSHR: "shr",
    op.G_ASHR: "sar",
}
ENDS_BLOCK = TERMINATOR | EFFECTS
INSTRUCTIONS = [
    *(Opcode(name, "I = J, K", "") for name in (*ARITHMETIC.values(), "eq", "lt", "ltu")),
    Opcode("mov", "I = J", ""),
    Opcode("jmp", "L", "", ENDS_BLOCK),
    Opcode("br", "b, L, L", "", ENDS_BLOCK),
    Opcode("ret", "T...", "", ENDS_BLOCK | IS_RETURN),
    Opcode("PHI", "T = T, L", "", IS_PHI, group=2),  # the allocator turns it into moves
]
OPCODES = {opcode.name: opcode for opcode in INSTRUCTIONS}

# What is legal. The shared rules bring everything else down to this.

legality = Legality(TypeSupport(widths=(1, 32)))
legality.opcodes(*ARITHMETIC).legal_for([s32])
legality.opcodes(op.G_AND, op.G_OR, op.G_XOR).legal()
# SOLUTION
legality.opcodes(op.G_ICMP).legal_for([s32])
legality.opcodes(op.G_SELECT, op.G_FREEZE, op.G_TRUNC, op.G_ZEXT, op.G_SEXT, op.G_ANYEXT).legal()
# STARTER # To do: G_ICMP, G_SELECT, G_FREEZE, and G_TRUNC, G_ZEXT, G_SEXT and G_ANYEXT of booleans.

# Selection

selector = Selector(lambda module: partial(Builder, module.layout))


def make(b: Builder, name: str, type: Type, *operands: Value | int) -> Value:
    """One instruction with a result. A number is an immediate."""
    values = [b.constant(s32, x) if isinstance(x, int) else x for x in operands]
    return b.build(OPCODES[name], [type], values)[0]


@selector.rule(*ARITHMETIC)
def one_instruction(b: Builder, x: Value, y: Value) -> Value:
    """Pebble has this operation under another name."""
    return make(b, ARITHMETIC[b.shape.opcode], x.type, x, y)


@selector.rule(op.RET)
def leave(b: Builder, *results: Value) -> None:
    """The results may be in any registers."""
    b.build(OPCODES["ret"], [], results)


# SOLUTION
CONTROL = {op.G_BR: "jmp", op.G_BRCOND: "br", op.G_PHI: "PHI"}


@selector.rule(*CONTROL)
def control(b: Builder, *operands: Value) -> list[Value]:
    """Pebble's branches take the same operands as the generic ones."""
    return b.build(OPCODES[CONTROL[b.shape.opcode]], b.shape.results, operands)


@selector.rule(op.G_ICMP)
def compare(b: Builder, x: Value, y: Value) -> Value:
    """Each relation is "equal" or "less", with its operands swapped or its answer negated."""
    predicate = b.shape.predicate
    name, relation = {"s": "lt", "u": "ltu"}.get(predicate[0], "eq"), predicate[-2:]
    answer = make(b, name, s1, *((y, x) if relation in ("gt", "le") else (x, y)))
    return make(b, "xor", s1, answer, 1) if relation in ("ne", "ge", "le") else answer


@selector.rule(op.G_SELECT)
def select_by_masking(b: Builder, condition: Value, x: Value, y: Value) -> Value:
    """Flipping the bits in which they differ turns y into x, and 0 - 1 has all bits set."""
    mask = make(b, "sub", s32, 0, condition)
    flips = make(b, "and", s32, make(b, "xor", s32, x, y), mask)
    return make(b, "xor", x.type, y, flips)


@selector.rule(op.COPY, op.G_FREEZE, op.G_ZEXT, op.G_ANYEXT)
def keep_the_bits(b: Builder, x: Value) -> Value:
    """A register holds one value, and a boolean's upper bits are zero already."""
    return x if x.type is b.shape.type else make(b, "mov", s32, x)


@selector.rule(op.G_SEXT)
def spread_the_bit(b: Builder, x: Value) -> Value:
    """0 - 1 has all bits set."""
    return make(b, "sub", s32, 0, x)


@selector.rule(op.G_TRUNC)
def lowest_bit(b: Builder, x: Value) -> Value:
    """A boolean must be 0 or 1."""
    return make(b, "and", s1, x, 1)


# STARTER # To do: rules for G_BR, G_BRCOND, G_PHI and COPY, and for what you have made legal.


# Registers, and the assembly text


class Pebble(Machine):
    def register_class(self, type: Type) -> RegisterClass | None:
        return RegisterClass(file=1) if type.bits else None

    def budget(self, function: str, file: int, earlier: object) -> int:
        return REGISTERS

    def demands(self, shape: Shape) -> Demands:
        return Demands(COPIES) if shape.opcode.name == "mov" else Demands()


def spell(code: Code, labels: dict[int, int], value: int, type: Type) -> str:
    """After allocation, a value is a label, a constant (below zero) or a location."""
    if type is LABEL:
        return f"L{labels.setdefault(value, len(labels))}"
    if value < 0:
        return str(code.constants[-value].integer or 0)  # any number will do for undef
    return f"[{index_of(value)}]" if is_slot(value) else f"r{index_of(value)}"


def assembly(code: Code, labels: dict[int, int], inst: int) -> Iterator[str]:
    types, shape = code.context.types, code.shapes[code.shape[inst]]
    if shape.opcode is op.FUNCTION:
        yield f"{code.function_name(inst)}:"
        for number, at in enumerate(code.result_span(inst)):
            yield f"    arg {spell(code, labels, code.values[at], s32)}, {number}"
        return
    span = code.span(inst)[:2] if shape == MOVE else code.span(inst)
    words = [spell(code, labels, code.values[at], types[code.type_at(inst, at)]) for at in span]
    if shape.opcode is op.BLOCK:
        yield f"{words[0]}:"
    # SOLUTION
    elif shape == MOVE:
        name = "st" if words[0][0] == "[" else "ld" if words[1][0] == "[" else "mov"
        yield f"    {name} {words[0]}, {words[1]}"
    elif shape == SWAP:
        x, y = words
        yield from (f"    xor {x}, {x}, {y}", f"    xor {y}, {x}, {y}", f"    xor {x}, {x}, {y}")
    # STARTER elif shape in (MOVE, SWAP):
    # STARTER     yield f"    todo {', '.join(words)}"  # To do: copies, spills, reloads and swaps.
    else:
        yield f"    {shape.opcode.name} {', '.join(words)}".rstrip()


def emit(module: Module) -> bytes:
    for function in module.functions.values():
        if len(function.parameters) > MOST_PARAMETERS:
            message = f"Pebble passes at most {MOST_PARAMETERS} words"
            raise module.source.error(function.line, message)
    code = Allocation(module.code, Pebble()).code
    labels: dict[int, int] = {}  # numbered as they come, so that the text is always the same
    lines = [line for inst in range(code.length()) for line in assembly(code, labels, inst)]
    return "\n".join([*lines, ""]).encode()


def pipeline(module: Module) -> dict[str, Sequence[Pass]]:
    stages = shared_stages(module, can_call=False)
    return {**stages, "legalize": [legality.run], "select": [selector.run]}


PEBBLE = add_target(
    Target(
        "pebble",
        pipeline,
        emit,
        suffix=".pebble",
        rules=selector.all_rules,
        is_legal=legality.is_legal,
        opcode=OPCODES.get,
    )
)
