"""The target `vulkan`: compute shaders for Vulkan 1.2."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from mir.ir.module import Module
from mir.passes.addressing import address_words
from mir.passes.markers import settle_markers
from mir.passes.shaders import refuse_opencl_only
from mir.passes.structurize import structurize
from mir.passes.traps import return_at_traps
from mir.passes.work_groups import lower_work_group_functions
from mir.pipeline import find_pass, shared_stages
from mir.target import Pass, Target
from targets.spirv.select import spirv_opcode
from targets.spirv.target import disassemble, listing, validate
from targets.spirv.vulkan.banks import bank_selector
from targets.spirv.vulkan.emit import emit
from targets.spirv.vulkan.legality import legality, legalize
from targets.spirv.vulkan.limits import check_nesting
from targets.spirv.vulkan.loop_exits import close_divergent_loops
from targets.spirv.vulkan.promises import state_promises
from targets.spirv.vulkan.select import selector
from targets.spirv.vulkan.sizes import name_fixed_sizes
from targets.spirv.vulkan.zeros import hide_zeros

if TYPE_CHECKING:
    from mir.run.launches import Device


def pipeline(module: Module) -> dict[str, Sequence[Pass]]:
    tidy = [find_pass("cse")] if module.options.optimize else []
    shared = shared_stages(module, can_call=False)
    return {
        "prepare": [lower_work_group_functions, *shared["prepare"]],
        "combine": shared["combine"],
        "legalize": [
            refuse_opencl_only,
            return_at_traps,
            address_words,
            *tidy,
            legalize,
            hide_zeros,
            structurize,
            close_divergent_loops,
        ],
        "regbankselect": [lambda module: bank_selector(module).run(module), settle_markers],
        "select": [check_nesting, state_promises, selector.run, name_fixed_sizes],
    }


def _describe(module: Module, binary: bytes) -> dict[str, Any]:
    from targets.spirv.vulkan.description import describe

    return describe(module, binary)


def _device() -> "Device":
    from targets.spirv.vulkan.runner import Vulkan

    return Vulkan()


TARGETS = {
    "vulkan": Target(
        name="vulkan",
        suffix=".spv",
        assembly_suffix=".spvasm",
        pipeline=pipeline,
        combines=tuple,
        rules=lambda: [*legality(has_halves=True).own_rules(), *selector.all_rules()],
        is_legal=lambda shape: legality(has_halves=True).is_legal(shape),
        check_banks=lambda module: bank_selector(module).check(module),
        opcode=spirv_opcode,
        emit=emit,
        disassemble=disassemble,
        listing=listing,
        validate=partial(validate, environment="vulkan1.2"),
        device=_device,
        describe=_describe,
    )
}
