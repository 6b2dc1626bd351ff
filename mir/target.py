"""What the generic back end knows of a target. Targets are imported by name, when first needed."""

import functools
import importlib
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import attrs

from mir.errors import UsageError, did_you_mean

if TYPE_CHECKING:
    from mir.analysis.uniformity import Uniformity
    from mir.ir.module import Module
    from mir.ir.opcode import Opcode
    from mir.ir.shapes import Shape
    from mir.rewrite.rewriter import Rule
    from mir.run.launches import Device

Pass = Callable[["Module"], None]

# Each target's module, which has a dictionary TARGETS.
MODULES = {
    "spirv64": "targets.spirv.target",
    "spirv32": "targets.spirv.target",
    "vulkan": "targets.spirv.vulkan.target",
    "amdgpu": "targets.amdgpu.target",
    "dxil": "targets.dxil.target",
}
DEFAULT_TARGET = "spirv64"


class Line(NamedTuple):
    """One line of a binary's listing."""

    text: str
    words: str = ""  # its encoding, in hexadecimal
    inst: int | None = None  # the selected instruction that it comes from
    citation: str = ""  # what the validator's complaint about it would contain


class Placed(NamedTuple):
    """Where one word of a selected register is kept, and over which instructions."""

    register: int
    file: str
    number: int
    spans: Sequence[tuple[int, int]]


@attrs.define(eq=False)
class Target:
    name: str
    suffix: str
    assembly_suffix: str
    pipeline: "Callable[[Module], dict[str, Sequence[Pass]]]"  # the passes of each stage
    combines: "Callable[[], Sequence[Rule]]"
    rules: "Callable[[], Sequence[Rule]]"  # its own lowerings and its selection rules
    is_legal: "Callable[[Shape], bool]"
    check_banks: Pass  # raises CompileError where an instruction is on banks that it cannot use
    opcode: "Callable[[str], Opcode | None]"  # a selected instruction's, by name
    emit: "Callable[[Module], bytes]"
    disassemble: Callable[[bytes], str]
    validate: Callable[[bytes], str | None]  # gives the validator's complaint
    device: "Callable[[], Device]"  # what runs its binaries
    # What a host must know to launch a selected module's binary, where the binary does not say.
    describe: "Callable[[Module, bytes], dict[str, Any]] | None" = None
    # For `explain` and `explore`.
    listing: "Callable[[Module, bytes], list[Line]] | None" = None
    live_ranges: "Callable[[Module], list[Placed]] | None" = None
    uniformity: "Callable[[Module], Uniformity] | None" = None  # if it knows its intrinsics
    # A module with more combines, `RULES`, and a pass `run` that applies them among the others.
    # It is imported only for code that calls an `llvm.*` intrinsic by name.
    intrinsic_combines: str = ""


@functools.cache
def find_target(name: str) -> Target:
    if name not in MODULES:
        advice = did_you_mean(name, MODULES) or f"choose from {', '.join(MODULES)}"
        raise UsageError(f"unknown target '{name}'; {advice}")
    target: Target = importlib.import_module(MODULES[name]).TARGETS[name]
    return target


def target_of(module: "Module") -> Target:
    """The target that the options name, else the one that the triple does, else the default."""
    return find_target(module.options.target or _named_by(module) or DEFAULT_TARGET)


def _named_by(module: "Module") -> str | None:
    triple = module.layout.triple
    architecture = triple.partition("-")[0]
    if architecture == "spir" or architecture.startswith("spirv32"):
        return "spirv32"
    name = {"dxil": "dxil", "amdgcn": "amdgpu"}.get(architecture, "vulkan" * ("vulkan" in triple))
    if name and name not in MODULES:
        message = f"the triple '{triple}' names the target {name}, which gmir does not have"
        raise module.source.error(1, message, f"choose one with -t: {', '.join(MODULES)}")
    return name or None
