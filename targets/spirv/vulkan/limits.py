"""What a shader cannot do, refused at the line that does it."""

from mir.ir import opcodes as op
from mir.ir.code import Code
from mir.ir.module import Module
from mir.ir.opcode import IS_LABEL, IS_MARKER
from mir.jit import Column, column, hot_loop

DEEPEST_NESTING = 1023
# By a word in the name of a built-in or of a handle's type.
OPENCL_ONLY = {
    "printf": ("printf", "write the values to a buffer"),
    "Image": ("images", "pass the pixels in a buffer"),
    "Sampler": ("samplers", "pass the pixels in a buffer"),
    "Pipe": ("pipes", "pass the packets in a buffer"),
}


def refuse_opencl_only(module: Module) -> None:
    code = module.code
    for inst in code.first_uses():
        shape = code.shapes[code.shape[inst]]
        if shape.opcode in op.INTRINSICS:
            names = shape.attributes[0]
        elif shape.opcode is op.FUNCTION:
            names = " ".join(type.detail for type in shape.results if type.is_handle)
        else:
            continue
        for word, (what, advice) in OPENCL_ONLY.items():
            if word in names:
                raise module.error(inst, f"the target vulkan does not support {what}", advice)


def check_nesting(module: Module) -> None:
    if (inst := _first_too_deep(module.code, column())) >= 0:
        message = f"control flow is nested deeper than SPIR-V's {DEEPEST_NESTING} levels here"
        raise module.error(inst, message, "flatten the loops and branches around this line")


@hot_loop
def _first_too_deep(code: Code, open_merges: Column) -> int:
    """A construct's blocks run from its header to its merge."""
    for inst in range(code.length()):
        if code.has(inst, IS_MARKER):
            open_merges.append(code.operand(inst, 0))
            if len(open_merges) > DEEPEST_NESTING:
                return inst
        elif code.has(inst, IS_LABEL) and len(open_merges):
            merge = open_merges.pop()
            if merge != code.result(inst):
                open_merges.append(merge)
    return -1
