"""The targets `spirv64` and `spirv32`: OpenCL kernels, with pointers of that width."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from mir.ir.module import Module
from mir.passes.traps import return_at_traps
from mir.pipeline import shared_stages
from mir.rewrite.rewriter import Rule
from mir.target import Line, Pass, Target
from targets.spirv.banks import bank_selector
from targets.spirv.emit import emit
from targets.spirv.legality import legality
from targets.spirv.select import selector, spirv_opcode

if TYPE_CHECKING:
    from mir.run.launches import Device


def pipeline(pointer_bits: int, module: Module) -> dict[str, Sequence[Pass]]:
    return {
        **shared_stages(module),
        "legalize": [return_at_traps, legality(pointer_bits).run],
        "regbankselect": [lambda module: bank_selector(module, pointer_bits).run(module)],
        "select": [selector.run],
    }


def disassemble(binary: bytes) -> str:
    from targets.spirv import disassembler

    return disassembler.disassemble(binary)


def listing(module: Module, binary: bytes) -> list[Line]:
    from targets.spirv.listing import listing

    return listing(module, binary)


def validate(binary: bytes, environment: str = "") -> str | None:
    from targets.spirv import validate as validator

    return validator.validate(binary, environment)


def _combines() -> Sequence[Rule]:
    from targets.spirv.combines import COMBINES

    return COMBINES


def _device(pointer_bits: int) -> "Device":
    from targets.spirv.runner import OpenCL

    return OpenCL(pointer_bits)


def _target(pointer_bits: int) -> Target:
    return Target(
        name=f"spirv{pointer_bits}",
        suffix=".spv",
        assembly_suffix=".spvasm",
        pipeline=partial(pipeline, pointer_bits),
        combines=_combines,
        rules=lambda: [*legality(pointer_bits).own_rules(), *selector.all_rules()],
        is_legal=lambda shape: legality(pointer_bits).is_legal(shape),
        check_banks=lambda module: bank_selector(module, pointer_bits).check(module),
        opcode=spirv_opcode,
        emit=lambda module: emit(module, pointer_bits),
        disassemble=disassemble,
        listing=listing,
        validate=validate,
        device=partial(_device, pointer_bits),
    )


TARGETS = {target.name: target for target in map(_target, (64, 32))}
