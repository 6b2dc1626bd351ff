"""What OpenCL has and no shader does, refused at the line that uses it."""

from mir.ir import opcodes as op
from mir.ir.module import Module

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
                message = f"the target {module.options.target} does not support {what}"
                raise module.error(inst, message, advice)
