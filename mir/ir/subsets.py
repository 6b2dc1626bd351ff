"""Taking some of a module's functions out of its code, and putting them back."""

from collections.abc import Container, Iterator
from contextlib import contextmanager

from mir.ir.code import Code
from mir.ir.module import Module
from mir.jit import Column, column, hot, hot_loop


def only_functions(code: Code, names: Container[str]) -> Code:
    starts, out = code.function_starts(), code.successor()
    _copy_chosen(code, starts, _choose(code, starts, names), out)
    return out


@contextmanager
def narrowed_to(module: Module, names: Container[str]) -> Iterator[None]:
    """Inside, the code is that of the named functions alone. Passes must keep all of them."""
    code = module.code
    module.code = only_functions(code, names)
    yield
    part, starts = module.code, code.function_starts()
    module.code = part.successor()
    _merge(code, starts, _choose(code, starts, names), part, part.function_starts(), module.code)


def _choose(code: Code, starts: Column, names: Container[str]) -> Column:
    return column(code.function_name(start) in names for start in starts[:-1])


@hot
def _copy_function(code: Code, starts: Column, index: int, out: Code) -> None:
    for inst in range(starts[index], starts[index + 1]):
        code.copy_to(out, inst)


@hot_loop
def _copy_chosen(code: Code, starts: Column, is_chosen: Column, out: Code) -> None:
    for index in range(len(is_chosen)):
        if is_chosen[index]:
            _copy_function(code, starts, index, out)


@hot_loop
def _merge(
    code: Code, starts: Column, is_chosen: Column, part: Code, part_starts: Column, out: Code
) -> None:
    taken = 0
    for index in range(len(is_chosen)):
        if is_chosen[index]:
            _copy_function(part, part_starts, taken, out)
            taken += 1
        else:
            _copy_function(code, starts, index, out)
