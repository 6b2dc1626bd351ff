"""The builder that selection rules get. It makes LLVM's instructions and calls from the table."""

import functools
from collections.abc import Callable
from typing import Any

from mir.ir.builder import Builder
from mir.ir.layout import Layout
from mir.ir.module import Module
from mir.ir.shapes import NO_FLAGS
from mir.ir.types import FLOAT, Type, i32
from mir.ir.values import Constant, Register, Value
from mir.passes.select import Selector
from mir.rewrite.rewriter import NOTHING
from targets.dxil.instructions import CALL_PREFIX, FAST, dxil_opcode, name_of, type_named
from targets.dxil.models import Model, model_of
from targets.dxil.operations import OPERATIONS, checked, members_of


class DxilBuilder(Builder):
    def __init__(self, layout: Layout, model: Model) -> None:
        super().__init__(layout)
        self.model = model

    def instruction(self, name: str, type: Type | None, *operands: Any) -> Value:
        """Float arithmetic is precise, unless the source allows all that `fast` does."""
        opcode = dxil_opcode(name)
        assert opcode
        words = tuple([None if isinstance(x, Register | Constant) else x for x in operands])
        values = [x for x, word in zip(operands, words, strict=True) if word is None]
        listed = words[: len(opcode.operand_letters)] if opcode.group else words
        is_fast = self.shape.flags >= FAST and any(x.type.bank == FLOAT for x in values)
        flags = FAST if is_fast else NO_FLAGS
        made = self.build(opcode, [type] if type else [], values, (listed,), flags)
        return made[0] if made else NOTHING

    def operation(self, name: str, overload: Type | None, *arguments: Any) -> Value:
        """A call. An argument may be a number or `UNDEF`, whose type the table gives."""
        spelled = name_of(overload) if overload else ""
        result, *_ = checked(name, spelled, self.model).types(spelled)
        type = None if result == "void" else type_named(result)
        return self.instruction(CALL_PREFIX + name, type, *[spelled] * bool(overload), *arguments)

    def has(self, name: str) -> bool:
        return self.model >= OPERATIONS[name].model

    def member(self, struct: Value, index: int) -> Value:
        type = type_named(members_of(name_of(struct.type))[index])
        return self.instruction("extractvalue", type, struct, index)

    def with_number(self, name: str, x: Value, number: int) -> Value:
        return self.instruction(name, x.type, x, self.constant(x.type, number))

    def as_word(self, x: Value) -> Value:
        if x.type is i32:
            return x
        return self.instruction("trunc" if x.type.bits > i32.bits else "zext", i32, x)


def _builder_for(module: Module) -> Callable[[], Builder]:
    return functools.partial(DxilBuilder, module.layout, model_of(module))


selector = Selector(_builder_for, depends_on=model_of)
