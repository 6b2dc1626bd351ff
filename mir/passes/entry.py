"""Applies `--entry` and `--local-size`, and removes the functions and globals that nothing uses."""

import attrs

from mir.analysis.references import reachable, references
from mir.errors import did_you_mean
from mir.ir.module import Function, Global, Module, is_internal
from mir.ir.subsets import only_functions
from mir.options import spell_option


def choose_entry(module: Module) -> None:
    entry, size = module.options.entry, module.options.local_size
    functions = module.functions
    if entry is not None:
        defined = [name for name, function in functions.items() if function.is_defined]
        if entry not in defined:
            advice = (
                did_you_mean(entry, defined)
                or f"it defines: {', '.join(defined[:20]) or 'nothing'}"
            )
            raise module.source.error(1, f"the module defines no function '{entry}'", advice)
        for name in defined:
            linkage = "external" if name == entry else "internal"
            functions[name] = attrs.evolve(
                functions[name], is_kernel=name == entry, linkage=linkage
            )
        # Selected code may use a global by another name, so it is pruned only if it must be.
        if module.stage != "select" or len(defined) > 1:
            _keep(module, [entry])
    for name, function in module.functions.items():
        if size and function.is_kernel and function.is_defined:
            if function.local_size not in (None, size):
                message = (
                    f"@{name} requires the work-group size {spell_option(function.local_size)}"
                )
                raise module.source.error(
                    function.line, message, "drop --local-size, or give that size"
                )
            metadata = function.metadata | {"reqd_work_group_size": size}
            module.functions[name] = attrs.evolve(function, metadata=metadata)


def remove_unused_symbols(module: Module) -> None:
    symbols: list[Function | Global] = [*module.functions.values(), *module.globals.values()]
    roots = [each.name for each in symbols if is_root(each)]
    if len(roots) < len(symbols):
        _keep(module, roots)


def is_root(symbol: Function | Global) -> bool:
    if isinstance(symbol, Global):
        return symbol.initializer is not None and not is_internal(symbol)
    is_exported = not is_internal(symbol) and symbol.linkage != "available_externally"
    return symbol.is_defined and (symbol.is_kernel or is_exported)


def _keep(module: Module, roots: list[str]) -> None:
    kept = set(reachable(references(module), roots))
    if any(each.is_defined and name not in kept for name, each in module.functions.items()):
        module.code = only_functions(module.code, kept)
    module.functions = {name: each for name, each in module.functions.items() if name in kept}
    module.globals = {name: each for name, each in module.globals.items() if name in kept}
