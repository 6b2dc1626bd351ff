"""The target `amdgpu`: HSA code objects for gfx1100."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from attrs import evolve

from mir.analysis.cfg import FlowGraph
from mir.analysis.uniformity import Uniformity
from mir.ir import opcodes as op
from mir.ir.module import WAVE64, Module
from mir.ir.opcode import ALLOCATES
from mir.passes.structurize import structurize
from mir.passes.structurize.reducible import give_cycles_one_entry
from mir.passes.work_groups import lower_asynchronous_copies
from mir.pipeline import find_pass, shared_stages
from mir.rewrite.rewriter import Rule
from mir.target import Line, Pass, Placed, Target
from targets.amdgpu.arguments import keep_only_kernels, load_arguments
from targets.amdgpu.banks import check_banks, select_banks
from targets.amdgpu.calls import behaviour
from targets.amdgpu.combines import COMBINES, LEGAL_COMBINES
from targets.amdgpu.control.masks import mask_lanes
from targets.amdgpu.control.preheaders import add_preheaders
from targets.amdgpu.facts import fill_in_facts
from targets.amdgpu.legality import legality
from targets.amdgpu.opcodes import amdgpu_opcode
from targets.amdgpu.select import apply_patterns, select_instructions
from targets.amdgpu.select.builder import PATTERNS, PEEPHOLES, selector

if TYPE_CHECKING:
    from mir.run.launches import Device

CPU = "gfx1100"


def check_cpu(module: Module) -> None:
    if module.options.cpu not in (None, CPU):
        message = f"gmir writes code only for {CPU}, not for {module.options.cpu}"
        raise module.source.error(1, message, "other processors are for `gmir opt -p combine`")
    for function in module.functions.values():
        if function.is_defined and WAVE64 in function.attributes:
            message = f"@{function.name} asks for waves of 64 lanes, but gmir's have 32"
            raise module.source.error(function.line, message, "drop +wavefrontsize64")


def promote_struct_arguments(module: Module) -> None:
    if module.code.has_any(ALLOCATES) and any(
        each.byval for function in module.functions.values() for each in function.parameters
    ):
        find_pass("promote-stack")(module)


def combine_words(module: Module) -> None:
    """Lowering leaves much to tidy. What the generic rules make may need legalizing again."""
    from mir.passes.combine.registry import COMBINES as GENERIC

    apply_patterns(module, [*LEGAL_COMBINES, *COMBINES, *GENERIC])
    find_pass("cse")(module)
    legality().run(module)
    find_pass("dce")(module)


def untangle_cycles(module: Module) -> None:
    """The header that a cycle with several entries gets may be a switch, which is not legal."""
    before, module.code = module.code, give_cycles_one_entry(FlowGraph(module.code)).graph.code
    if module.code is not before:
        legality().run(module)


def pipeline(module: Module) -> dict[str, Sequence[Pass]]:
    shared = shared_stages(module, can_call=False)
    tidy = [combine_words] * bool(module.options.optimize)
    lower = [check_cpu, load_arguments, promote_struct_arguments, legality().run, fill_in_facts]
    return {
        "prepare": [keep_only_kernels, lower_asynchronous_copies, *shared["prepare"]],
        "combine": shared["combine"],
        "legalize": [*lower, *tidy, untangle_cycles, structurize],
        "regbankselect": [select_banks],
        "select": [select],
    }


def select(module: Module) -> None:
    add_preheaders(module)
    mask_lanes(module)
    select_instructions(module)


def _rules() -> list[Rule]:
    """Patterns that build machine instructions are selection, which the interpreter cannot run."""
    early, late = (
        [evolve(rule, kind="selection") for rule in each] for each in (PATTERNS, PEEPHOLES)
    )
    return [*legality().own_rules(), *LEGAL_COMBINES, *early, *selector.all_rules(), *late]


def _emit(module: Module) -> bytes:
    from targets.amdgpu.emit import emit

    return emit(module)


def _disassemble(binary: bytes) -> str:
    from targets.amdgpu.disassembler import disassemble

    return disassemble(binary)


def _listing(module: Module, binary: bytes) -> list[Line]:
    from targets.amdgpu.listing import listing

    return listing(module, binary)


def _live_ranges(module: Module) -> list[Placed]:
    from targets.amdgpu.listing import live_ranges

    return live_ranges(module)


def _validate(binary: bytes) -> str | None:
    from targets.amdgpu.validate import validate

    return validate(binary)


def _device() -> "Device":
    from targets.amdgpu.run import Emulator

    return Emulator()


TARGETS = {
    "amdgpu": Target(
        name="amdgpu",
        suffix=".hsaco",
        assembly_suffix=".s",
        pipeline=pipeline,
        combines=lambda: COMBINES,
        intrinsic_combines="targets.amdgpu.combines.intrinsics",
        rules=_rules,
        is_legal=lambda shape: shape.opcode is op.G_SWITCH or legality().is_legal(shape),
        check_banks=check_banks,
        opcode=amdgpu_opcode,
        emit=_emit,
        disassemble=_disassemble,
        validate=_validate,
        device=_device,
        listing=_listing,
        live_ranges=_live_ranges,
        uniformity=lambda module: Uniformity(module, behaviour),
    )
}
