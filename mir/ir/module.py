"""A module: its code, and what is known about its functions and globals."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import attrs

from mir.errors import CompileError, Source
from mir.ir.code import Code
from mir.ir.context import Context
from mir.ir.layout import Layout
from mir.ir.types import Type
from mir.ir.values import Data
from mir.options import Options

if TYPE_CHECKING:
    from mir.ir.views import Body

# Attributes of a function for AMDGPU, as LLVM IR spells them.
STRICT_FLOATS, NOT_IEEE = "strictfp", '"amdgpu-ieee"="false"'
WAVE64 = '"target-features"="+wavefrontsize64"'


class Parameter(NamedTuple):
    type: Type  # on the int or the float bank, if it is made of scalars
    attributes: tuple[str, ...] = ()  # such as "noalias" and "zeroext"
    byval: Type | None = None  # the type of the copy that the pointer leads to
    align: int = 0


@attrs.define
class Function:
    """Modules share these, so change one with `attrs.evolve`."""

    name: str
    parameters: tuple[Parameter, ...] = ()
    results: tuple[Type, ...] = ()
    is_defined: bool = True
    is_kernel: bool = False
    is_variadic: bool = False
    linkage: str = "external"
    attributes: tuple[str, ...] = ()  # such as "noinline"
    metadata: dict[str, tuple[Any, ...]] = attrs.Factory(dict)  # such as "reqd_work_group_size"
    line: int = 0

    @property
    def local_size(self) -> tuple[int, ...] | None:
        size = self.metadata.get("reqd_work_group_size")
        return (*size, 1, 1)[:3] if size else None


@attrs.define
class Global:
    name: str
    type: Type  # of the value
    pointer: Type  # of its address
    initializer: Data | None = None  # None where another module defines it
    is_constant: bool = False
    linkage: str = "external"
    align: int = 0
    metadata: dict[str, tuple[Any, ...]] = attrs.Factory(dict)
    line: int = 0


class Remark(NamedTuple):
    """Why a pass did or did not change something."""

    line: int
    pass_name: str
    text: str


def is_internal(symbol: Function | Global) -> bool:
    return symbol.linkage in ("internal", "private")


@attrs.define(eq=False, repr=False)
class Module:
    code: Code
    layout: Layout
    source: Source
    functions: dict[str, Function] = attrs.Factory(dict)
    globals: dict[str, Global] = attrs.Factory(dict)
    stage: str = "read"  # the last stage that ran
    options: Options = attrs.Factory(Options)  # that the stages so far ran with
    register_name: Callable[[int], str | None] = lambda register: None  # as the source spelled it
    remarks: tuple[Remark, ...] = ()

    @property
    def context(self) -> Context:
        return self.code.context

    def copy(self) -> "Module":
        """A module that passes can change. It is cheap, as they replace code and never edit it."""
        return attrs.evolve(self, functions=dict(self.functions), globals=dict(self.globals))

    def bodies(self) -> "Iterator[Body]":
        """Each defined function's instructions, as objects to look at."""
        from mir.ir.views import view_bodies

        return view_bodies(self)

    def error(self, inst: int, message: str, advice: str = "", near: str = "") -> CompileError:
        return self.source.error(self.code.origin[inst], message, advice, near)

    def __str__(self) -> str:
        from mir.text.printer import print_module

        with self.context.lock:
            return print_module(self)

    def _repr_html_(self) -> str:
        """For Jupyter."""
        from mir.explain.notebook import as_html

        return as_html(self)

    def __repr__(self) -> str:
        counts = f"{len(self.functions)} functions, {self.code.length()} instructions"
        return f"<Module {self.source.path}: {counts}, after {self.stage}>"
