"""Writes a counterexample as a fixture, with the commands that run it."""

from collections.abc import Iterable

from mir.check.instances import BUFFER, Instance
from mir.check.trials import LAUNCH, Mismatch, Outcome, bytes_of
from mir.ir.bits import Held, Partial, lanes_of, refines, undefined
from mir.ir.module import Module
from mir.ir.types import Type
from mir.ir.values import POISON
from mir.rewrite.rewriter import Rule

WRONG = "is wrong"
FILE_NAME = "counterexample.mir"


def heading(rule: Rule, complaint: str) -> str:
    return f"# {rule.place}: error: the {rule.kind} '{rule.name}' {complaint}\n"


def counterexample(rule: Rule, instance: Instance, rewritten: Module, found: Mismatch) -> str:
    arguments = " ".join(
        f"--arg {_buffer(value) if use.role == BUFFER else _spell(value, use.type)}"
        for use, value in zip(instance.parameters, found.inputs, strict=True)
    )
    if instance.is_launched:
        sizes = [",".join(map(str, each)) for each in LAUNCH]
        arguments += f" --global-size {sizes[0]} --local-size {sizes[1]}"
    body = str(rewritten).rpartition("body: |\n")[2].removesuffix("...\n")
    lines = [
        f"Saved as {FILE_NAME}, this runs with:",
        f"  gmir run {FILE_NAME} {arguments}",
        *_differences(instance, found),
        "The rule makes it:",
        *body.splitlines(),
    ]
    comments = "".join(f"# {line}".rstrip() + "\n" for line in lines)
    return heading(rule, WRONG) + comments + str(instance.module)


def _differences(instance: Instance, found: Mismatch) -> Iterable[str]:
    types = next(iter(instance.module.functions.values())).results

    def results(outcome: Outcome) -> str:
        return "; ".join(map(_spell, outcome.results, types)) or "nothing"

    if isinstance(found.got, str):
        yield f"It gives {results(found.expected)}, but after the rule it stops: {found.got}"
        return
    if found.got.results != found.expected.results:
        yield f"It gives {results(found.expected)}, but after the rule {results(found.got)}"
    for old, new in zip(found.expected.buffers, found.got.buffers, strict=True):
        pairs = enumerate(zip(bytes_of(old), bytes_of(new), strict=True))
        for at, (x, y) in [each for each in pairs if not refines(*each[1])][:1]:
            yield f"It leaves {_lane(x, 8)} in byte {at}, but after the rule {_lane(y, 8)}"


def _spell(value: Held, type: Type) -> str:
    return ",".join(_lane(lane, type.element.bits) for lane in lanes_of(value))


def _lane(lane: Held, bits: int) -> str:
    """Hexadecimal digits suit both integers and the bits of floats."""
    if lane is POISON or lane == undefined(bits):
        return "poison" if lane is POISON else "undef"
    return repr(lane) if isinstance(lane, Partial) else hex(lane)


def _buffer(data: bytes) -> str:
    return f"'u8[]={','.join(map(str, data))}'" if any(data) else f"'u8[{len(data)}]'"
