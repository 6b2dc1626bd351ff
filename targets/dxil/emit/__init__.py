"""Writes a selected module as LLVM 3.7 bitcode, in a signed container."""

from collections.abc import Sequence

from mir.errors import Refusal
from mir.ir.module import Function, Module
from mir.passes.addressing.objects import OBJECT
from targets.dxil import container
from targets.dxil.emit import flags, parts
from targets.dxil.emit.bitstream import Bitstream
from targets.dxil.emit.body import Body
from targets.dxil.emit.declarations import SIGNATURE, Declarations
from targets.dxil.emit.metadata import PRECISE_KIND, Metadata
from targets.dxil.limits import check_objects, only_kernel
from targets.dxil.models import Model, model_of
from targets.dxil.resources import Resource, resources_of

MODULE_BLOCK = 8
VERSION, TRIPLE, DATA_LAYOUT = 1, 2, 3
LAYOUT = b"e-m:e-p:32:32-i1:32-i8:8-i16:16-i32:32-i64:64-f16:16-f32:32-f64:64-n8:16:32:64"
DENORMAL_MODES: Model = (6, 2)


def emit(module: Module) -> bytes:
    kernel, model = only_kernel(module), model_of(module)
    _check_form(module, kernel)
    check_objects(module)
    resources = resources_of(module)
    try:
        features = flags.features_of(module, resources)
    except Refusal as refusal:
        raise module.source.refuse(kernel.line, refusal) from None
    bitcode = _bitcode(module, kernel, resources, flags.shader_flags(features))
    return container.pack(
        {
            "SFI0": flags.feature_info(features).to_bytes(8, "little"),
            "ISG1": parts.NO_SIGNATURE,
            "OSG1": parts.NO_SIGNATURE,
            "PSV0": parts.pipeline_state(kernel, resources, model),
            "DXIL": parts.program(bitcode, model),
        }
    )


def _check_form(module: Module, kernel: Function) -> None:
    """What addressing always leaves, but selected MIR that someone wrote may lack."""
    if len(module.functions) > 1 or kernel.parameters or kernel.results:
        message = "selected DXIL has one function, without parameters or results"
        raise module.source.error(kernel.line, message)
    for name, variable in module.globals.items():
        if OBJECT not in variable.metadata:
            raise module.source.error(variable.line, f"@{name} lacks its !{OBJECT}")


def _bitcode(module: Module, kernel: Function, resources: Sequence[Resource], flags: int) -> bytes:
    declarations = Declarations(module)
    # HLSL leaves denormals to the driver. Other sources get IEEE's, where the model can ask.
    keeps_denormals = model_of(module) >= DENORMAL_MODES and "dxil" not in module.layout.triple
    attributes = declarations.attributes("fp32-denorm-mode=preserve" * keeps_denormals)
    function = declarations.function(kernel.name, (SIGNATURE, 0, "void"), attributes, True)
    body, metadata = Body(declarations), Metadata(declarations)
    metadata.describe(kernel, function, resources, flags)
    precise_mark = PRECISE_KIND, metadata.node_number([1]) if body.precise else 0

    stream = Bitstream()
    with stream.block(MODULE_BLOCK):
        stream.record(VERSION, [1])
        declarations.write_attributes(stream)
        declarations.write_types(stream)
        stream.record(TRIPLE, list(b"dxil-ms-dx"))
        stream.record(DATA_LAYOUT, list(LAYOUT))
        numbers = declarations.write_values(stream)
        metadata.write(stream, numbers)
        declarations.write_names(stream, numbers)
        body.write(stream, numbers, precise_mark)
    return stream.finish()
