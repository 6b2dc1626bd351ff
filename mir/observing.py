"""Lets a tool watch a compilation: each pass, and each use of a rule. `mir/explain/` does so."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from mir.ir.module import Module
    from mir.rewrite.templates import Stamper

Result = TypeVar("Result")


class Observer:
    wants_rewrites = False  # each one costs a call into Python

    def entering(self, module: "Module", function: Callable[..., Any]) -> None:
        """A pass is about to run, perhaps within another."""

    def leaving(self, module: "Module") -> None:
        """The innermost pass has ended."""

    def rewriting(self) -> None:
        """A sweep of templates is about to read the module's code."""

    def stamped(self, stamper: "Stamper", template: int, origin: int, base: int, at: int) -> None:
        """A template has been written from `at` on, with its temporaries after register `base`."""


@contextmanager
def observed(module: "Module", observer: Observer) -> Iterator[None]:
    context = module.context
    with context.lock:
        outer, context.observer = context.observer, observer
        try:
            yield
        finally:
            context.observer = outer


def run_pass(function: Callable[..., Result], module: "Module", *arguments: Any) -> Result:
    observer = module.context.observer
    if observer is None:
        return function(module, *arguments)
    observer.entering(module, function)
    result = function(module, *arguments)
    observer.leaving(module)
    return result
