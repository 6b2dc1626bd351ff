"""Calls to built-ins become generic operations when they are read, whatever their spelling.

One that has no generic opcode keeps its name, as a G_INTRINSIC, for a target to select or refuse.
"""

from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.module import Module
from mir.ir.values import Value
from mir.text.builtins.call import Call

__all__ = ["RETYPE", "Call", "finish_builtins", "is_annotation", "is_builtin", "translate_builtin"]

RETYPE = "opencl.retype"  # the intrinsic that turns a pointer into a handle, or back
ANNOTATIONS = (
    *("llvm.dbg.", "llvm.lifetime.", "llvm.invariant.", "llvm.assume", "llvm.donothing"),
    *("llvm.experimental.noalias.scope.decl", "llvm.experimental.convergence.", "llvm.sideeffect"),
    *("llvm.var.annotation", "llvm.prefetch", "llvm.fake.use", "llvm.pseudoprobe"),
)


def is_annotation(name: str) -> bool:
    """Whether a call is only a hint, which changes no value."""
    return name.startswith(ANNOTATIONS)


def is_builtin(name: str) -> bool:
    if name.startswith("llvm."):
        return True
    from mir.text.builtins import opencl

    return opencl.is_builtin(name)


def translate_builtin(b: Builder, call: Call) -> list[Value]:
    if is_annotation(call.name):
        return [b.undef(type.plain) for type in call.results]
    if call.name.startswith("llvm."):
        from mir.text.builtins.llvm import translate
    else:
        from mir.text.builtins.opencl import translate
    return call.check_results(translate(b, call))


def finish_builtins(module: Module) -> None:
    """What no call can settle alone: built-in variables, and pointers that stand for handles."""
    variables = [
        name
        for name, variable in module.globals.items()
        if name.startswith("__spirv_BuiltIn") and variable.initializer is None
    ]
    if variables:
        from mir.text.builtins.opencl.variables import replace_variables

        replace_variables(module, variables)
    code = module.code
    shapes = (code.shapes[code.shape[inst]] for inst in code.first_uses())
    if any(shape.opcode is op.G_INTRINSIC and shape.attributes[0] == RETYPE for shape in shapes):
        from mir.text.builtins.opencl.retyping import retype_handles

        retype_handles(module)
