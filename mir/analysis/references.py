"""Which functions and globals each function and global refers to."""

from collections.abc import Iterable, Iterator

from mir.ir.code import Code
from mir.ir.context import IS_SYMBOL
from mir.ir.module import Module
from mir.ir.opcode import IS_FUNCTION
from mir.ir.values import Address, Data
from mir.jit import Column, column, hot_loop, zeros


def references(module: Module) -> dict[str, list[str]]:
    """By name, in order of first use. A symbol that refers to none may be missing."""
    constants, pairs = module.code.constants, column()
    _find_references(module.code, zeros(len(constants)), pairs)
    found: dict[str, list[str]] = {}
    names = {number: constants[number].symbol for number in set(pairs)}
    for user, used in zip(pairs[::2], pairs[1::2], strict=True):
        found.setdefault(names[user], []).append(names[used])
    for name, variable in module.globals.items():
        found[name] = list(addresses(variable.initializer))
    return found


def reachable(edges: dict[str, list[str]], roots: Iterable[str]) -> list[str]:
    found = list(roots)
    seen = set(found)
    for name in found:  # the list grows
        for used in edges.get(name, ()):
            if used not in seen:
                seen.add(used)
                found.append(used)
    return found


def addresses(data: Data | None) -> Iterator[str]:
    if isinstance(data, Address):
        yield data.symbol
    elif isinstance(data, tuple) and set(map(type, data)) != {int}:  # tables can be long
        for member in data:
            if isinstance(member, tuple):
                yield from addresses(member)


@hot_loop
def _find_references(code: Code, last_user: Column, pairs: Column) -> None:
    function = 0
    for inst in range(code.length()):
        if code.has(inst, IS_FUNCTION):
            function = -code.operand(inst, 0)
            continue
        for at in code.span(inst):
            value = code.values[at]
            if code.constants.has(value, IS_SYMBOL) and last_user[-value] != function:
                last_user[-value] = function
                pairs.append(function)
                pairs.append(-value)
