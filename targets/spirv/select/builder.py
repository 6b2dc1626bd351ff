"""The builder that selection rules get. Its methods are `SpirvBuilder`'s, on registers.

A result's type is a register's type on a bank, and constants need no instruction. The emitter
turns both into SPIR-V's own.
"""

import functools
from collections.abc import Callable
from typing import Any, ClassVar

from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.layout import Layout
from mir.ir.module import Module
from mir.ir.opcode import ALLOCATES, EFFECTS, IS_PHI, TERMINATOR, Opcode
from mir.ir.shapes import Shape
from mir.ir.types import BOOL, FLOAT, INT, VOID, Type
from mir.ir.values import Constant, Register, Value, symbol
from mir.passes.select import Selector
from mir.rewrite.rewriter import NOTHING
from targets.spirv import grammar
from targets.spirv.built_ins import PREFIX, built_in_type
from targets.spirv.encoding import lookup
from targets.spirv.storage import size_type

TERMINATORS = ("OpBranch", "OpBranchConditional", "OpReturn", "OpReturnValue", "OpUnreachable")


@functools.cache
def spirv_opcode(name: str) -> Opcode | None:
    """Its one attribute lists the operands as the grammar does, with None for each value."""
    if grammar.find("Op", name) is None:
        return None
    form, traits, group = "T... = T...", EFFECTS | TERMINATOR * (name in TERMINATORS), 0
    if name == "OpPhi":
        form, traits, group = op.G_PHI.form, IS_PHI, 2
    elif name == "OpSwitch":
        form, traits, group = op.G_SWITCH.form, EFFECTS | TERMINATOR, 2
    elif name == "OpVariable":
        traits = ALLOCATES
    return Opcode(name, form, "", traits, ("words",), group=group)


class SelectionBuilder(Builder):
    renamed: ClassVar[dict[str, str]] = {}  # the enumerants that a flavour has others for

    def __init__(self, layout: Layout, pointer_bits: int) -> None:
        super().__init__(layout)
        self.pointer_bits, self.size_type = pointer_bits, size_type(pointer_bits)

    def __getattr__(self, name: str) -> Callable[..., Value]:
        if spirv_opcode(name) is None:
            raise AttributeError(f"SPIR-V has no instruction {name}")
        return functools.partial(self.instruction, name)

    def instruction(self, name: str, *operands: Any) -> Value:
        """Returns the result. An instruction without one, or whose type is VOID, gives NOTHING."""
        opcode, results = spirv_opcode(name), []
        assert opcode
        if operands and isinstance(operands[0], Type):
            results, operands = [operands[0]] * (operands[0] is not VOID), operands[1:]
        words = tuple(
            [None if isinstance(each, Register | Constant) else each for each in operands]
        )
        values = [each for each, word in zip(operands, words, strict=True) if word is None]
        made = self.build(
            opcode,
            results,
            values,
            (words[: len(opcode.operand_letters)] if opcode.group else words,),
        )
        return made[0] if made else NOTHING

    def check(self, shape: Shape) -> None:
        from targets.spirv.emit.instructions import encode_shape

        if spirv_opcode(shape.opcode.name):
            encode_shape(shape)

    def opencl(self, name: str, type: Type, *operands: Any) -> Value:
        """An instruction of the OpenCL.std library."""
        return self.OpExtInst(type, "OpenCL.std", name, *operands)

    def enumerant(self, kind: str, name: str) -> int:
        return lookup(kind, self.renamed.get(name, name)).number

    def built_in(self, name: str) -> Value:
        """The value of a built-in variable."""
        name = self.renamed.get(name, name)
        return self.OpLoad(built_in_type(name, self.pointer_bits), symbol(PREFIX + name))

    def bitcast(self, type: Type, x: Value) -> Value:
        return x if x.type is type else self.OpBitcast(type, x)

    def convert(self, type: Type, x: Value, signed: bool = False) -> Value:
        """An integer at another width."""
        if x.type is type:
            return x
        return self.instruction("OpSConvert" if signed else "OpUConvert", type, x)


def integers(type: Type, bits: int = 0) -> Type:
    """As many integer lanes as `type` has, of its width or another."""
    return type.with_bits(bits or type.element.bits).on(INT)


def floats(type: Type, bits: int = 0) -> Type:
    return type.with_bits(bits or type.element.bits).on(FLOAT)


def booleans(type: Type) -> Type:
    return type.with_bits(1).on(BOOL)


def _builder_for(module: Module) -> Callable[[], Builder]:
    pointer_bits = 32 if module.options.target == "spirv32" else 64
    return functools.partial(SelectionBuilder, module.layout, pointer_bits)


shared = Selector(_builder_for)  # the rules that shaders use too
selector = Selector(_builder_for, shared)
