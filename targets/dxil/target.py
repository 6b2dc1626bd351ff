"""The target `dxil`: its stages, in order."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from mir.ir.module import Module
from mir.passes.addressing import address_records
from mir.passes.shaders import refuse_opencl_only
from mir.passes.structurize import make_reducible
from mir.passes.traps import return_at_traps
from mir.passes.work_groups import lower_work_group_functions
from mir.pipeline import find_pass, shared_stages
from mir.target import Line, Pass, Target
from targets.dxil.banks import bank_selector
from targets.dxil.emit import emit
from targets.dxil.instructions import dxil_opcode
from targets.dxil.launch import declare_launch_buffer, simplify_queries
from targets.dxil.legality import legality, legalize
from targets.dxil.limits import check_kernel
from targets.dxil.resources import note_uses
from targets.dxil.select import binder, selector

if TYPE_CHECKING:
    from mir.run.launches import Device


def pipeline(module: Module) -> dict[str, Sequence[Pass]]:
    shared = shared_stages(module, can_call=False)
    combine, cse, dce, remove_unused = map(find_pass, ("combine", "cse", "dce", "remove-unused"))
    return {
        "prepare": [check_kernel, lower_work_group_functions, *shared["prepare"]],
        "combine": shared["combine"],
        "legalize": [
            refuse_opencl_only,
            return_at_traps,
            simplify_queries,
            address_records,
            *([combine, cse, dce] if module.options.optimize else []),
            legalize,
            make_reducible,
        ],
        "regbankselect": [lambda module: bank_selector(module).run(module)],
        "select": [
            note_uses,
            declare_launch_buffer,
            selector.run,
            dce,
            remove_unused,
            binder.run,
            cse,
        ],
    }


def _disassemble(binary: bytes) -> str:
    from targets.dxil.disassembler import disassemble

    return disassemble(binary)


def _listing(module: Module, binary: bytes) -> list[Line]:
    from targets.dxil.listing import listing

    return listing(module, binary)


def _validate(binary: bytes) -> str | None:
    from targets.dxil.validate import validate

    return validate(binary)


def _device() -> "Device":
    from targets.dxil.run import Executor

    return Executor()


TARGETS = {
    "dxil": Target(
        name="dxil",
        suffix=".dxil",
        assembly_suffix=".dxil.ll",
        pipeline=pipeline,
        combines=tuple,
        rules=lambda: [*legality().own_rules(), *selector.all_rules(), *binder.all_rules()],
        is_legal=lambda shape: legality().is_legal(shape),
        check_banks=lambda module: bank_selector(module).check(module),
        opcode=dxil_opcode,
        emit=emit,
        disassemble=_disassemble,
        listing=_listing,
        validate=_validate,
        device=_device,
    )
}
