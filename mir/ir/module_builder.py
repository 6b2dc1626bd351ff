"""Builds a whole module from Python. This is `mir.Builder`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from types import FrameType

from mir.analysis.banks import infer_signatures
from mir.analysis.verify import accept
from mir.errors import Source
from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.code import Code
from mir.ir.context import shared_context
from mir.ir.layout import layout_of
from mir.ir.module import Function, Global, Module, Parameter
from mir.ir.shapes import Shape
from mir.ir.types import Space, Type
from mir.ir.values import UNDEF, Data, Register, Value, symbol
from mir.ir.views import pack

_PACKAGE = str(Path(__file__).parent.parent)


def _caller() -> FrameType:
    frame = sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
    return frame


class ModuleBuilder(Builder):
    """Errors name the line of Python that built the instruction."""

    def __init__(self, triple: str = "") -> None:
        super().__init__(layout_of(triple))
        self.path = _caller().f_code.co_filename
        self.functions: dict[str, Function] = {}
        self.globals: dict[str, Global] = {}

    def pointer(self, space: str = "global") -> Type:
        """The pointer type for private, global, constant, local or generic memory."""
        return self.layout.pointer_to(Space(space))

    def function(
        self,
        name: str,
        parameters: Sequence[Type],
        results: Sequence[Type] = (),
        kernel: bool = False,
    ) -> list[Value]:
        """Start a function and its first block, and return its parameters."""
        self.declare(name, parameters, results)
        self.functions[name].is_defined, self.functions[name].is_kernel = True, kernel
        values = self.build(op.FUNCTION, parameters, [symbol(name)])
        self.start(self.label())
        return values

    def declare(self, name: str, parameters: Sequence[Type], results: Sequence[Type] = ()) -> None:
        """Name a function that another module defines."""
        self._claim(name)
        listed, line = tuple(map(Parameter, parameters)), _caller().f_lineno
        self.functions[name] = Function(name, listed, tuple(results), is_defined=False, line=line)

    def variable(
        self, name: str, type: Type, space: str = "global", initializer: Data = UNDEF
    ) -> None:
        """Define a global. Its type says integer or float, as `array(64, f32)` does."""
        self._claim(name)
        pointer, line = self.pointer(space), _caller().f_lineno
        self.globals[name] = Global(
            name, type, pointer, initializer, space == "constant", "internal", line=line
        )

    def address_of(self, name: str) -> Value:
        return self.build(op.G_GLOBAL_VALUE, [self.globals[name].pointer], [symbol(name)])[0]

    def append(
        self, shape: Shape, results: list[Register], operands: Sequence[Value]
    ) -> list[Value]:
        if not self.functions:
            raise ValueError("start a function before building instructions")
        self.origin = _caller().f_lineno
        for result in results:
            result.type = result.type.plain
        plain = shape._replace(
            results=tuple(type.plain for type in shape.results),
            operands=tuple(type.plain for type in shape.operands),
        )
        return super().append(plain, results, operands)

    def finish(self) -> Module:
        """The verified module."""
        file, context = Path(self.path), shared_context()
        source = Source(self.path, file.read_bytes() if file.is_file() else b"")
        module = Module(
            Code(context), self.layout, source, dict(self.functions), dict(self.globals)
        )
        with context.lock:
            for inst in self.instructions:  # a second call numbers them anew
                for value in (*inst.results, *inst.operands):
                    if isinstance(value, Register):
                        value.number = 0
            pack(self.instructions, module.code)
            accept(module)
            infer_signatures(module)
        return module

    def _claim(self, name: str) -> None:
        if name in self.functions or name in self.globals:
            raise ValueError(f"@{name} is defined twice")
