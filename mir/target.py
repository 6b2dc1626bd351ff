"""What the generic back end knows of a target. Targets are imported by name, when first needed."""

import importlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import attrs

from mir import plugins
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


def _no_validator(binary: bytes) -> str | None:
    raise UsageError("this target has no validator")


def _no_device() -> "Device":
    raise UsageError("this target has nothing to run its binaries on")


@attrs.define(eq=False)
class Target:
    name: str
    pipeline: "Callable[[Module], Mapping[str, Sequence[Pass]]]"  # the passes of each stage
    emit: "Callable[[Module], bytes]"
    suffix: str = ".bin"
    assembly_suffix: str = ".s"
    combines: "Callable[[], Iterable[Rule]]" = tuple
    rules: "Callable[[], Iterable[Rule]]" = tuple  # its own lowerings and its selection rules
    is_legal: "Callable[[Shape], bool]" = lambda shape: True
    # Raises CompileError where an instruction is on banks that it cannot use. None: it has none.
    check_banks: Pass | None = None
    opcode: "Callable[[str], Opcode | None]" = lambda name: None  # a selected one, by name
    disassemble: Callable[[bytes], str] = lambda binary: binary.decode(errors="replace")
    validate: Callable[[bytes], str | None] = _no_validator  # gives the validator's complaint
    device: "Callable[[], Device]" = _no_device  # what runs its binaries
    # What a host must know to launch a selected module's binary, where the binary does not say.
    describe: "Callable[[Module, bytes], dict[str, Any]] | None" = None
    # For `explain` and `explore`.
    listing: "Callable[[Module, bytes], list[Line]] | None" = None
    live_ranges: "Callable[[Module], list[Placed]] | None" = None
    uniformity: "Callable[[Module], Uniformity] | None" = None  # if it knows its intrinsics
    # A module with more combines, `RULES`, and a pass `run` that applies them among the others.
    # It is imported only for code that calls an `llvm.*` intrinsic by name.
    intrinsic_combines: str = ""


def target_names() -> list[str]:
    """Ours and the loaded ones."""
    return [*MODULES, *plugins.TARGETS]


def find_target(name: str) -> Target:
    if name in MODULES:
        target: Target = importlib.import_module(MODULES[name]).TARGETS[name]
        return target
    return plugins.TARGETS.get(name) or _installed_target(name)


def _installed_target(name: str) -> Target:
    installed = plugins.installed_targets()
    if name not in installed:
        known = [*target_names(), *installed]
        advice = did_you_mean(name, known) or f"choose from {', '.join(known)}, or --load its file"
        raise UsageError(f"unknown target '{name}'; {advice}")
    try:
        target = installed[name]()
    except Exception as error:
        raise UsageError(f"cannot load the target '{name}': {error!r}") from error
    if not isinstance(target, Target) or target.name != name:
        raise UsageError(f"the entry point '{name}' is not a Target of that name")
    plugins.add_target(target)
    return plugins.TARGETS[name]


def target_of(module: "Module") -> Target:
    """The target that the options name, else the one that the triple does, else the default."""
    return find_target(module.options.target or _named_by(module) or DEFAULT_TARGET)


def _named_by(module: "Module") -> str | None:
    triple = module.layout.triple
    architecture = triple.partition("-")[0]
    if architecture == "spir" or architecture.startswith("spirv32"):
        return "spirv32"
    if architecture.startswith("dxil"):  # clang adds a version, as in dxilv1.6
        return "dxil"
    name = "amdgpu" if architecture == "amdgcn" else "vulkan" * ("vulkan" in triple)
    if name and name not in MODULES:
        message = f"the triple '{triple}' names the target {name}, which gmir does not have"
        raise module.source.error(1, message, f"choose one with -t: {', '.join(MODULES)}")
    return name or None
