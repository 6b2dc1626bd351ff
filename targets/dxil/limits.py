"""What a container cannot hold, refused at the line that asks for it."""

from itertools import pairwise
from math import prod

from mir.errors import CompileError
from mir.ir.code import Code
from mir.ir.module import Function, Module
from mir.ir.values import symbol
from mir.jit import hot_loop
from mir.options import spell_option
from mir.passes.addressing import object_of
from mir.passes.addressing.objects import HALF_WORD, WORD
from targets.dxil.resources import (
    ATOMIC,
    CLASS_LETTERS,
    COUNTS,
    WIDE_ATOMIC,
    Resource,
    resources_of,
)

MOST_THREADS, DEEPEST_GROUP = 1024, 64
MOST_SHARED_BYTES, MOST_CONSTANT_BYTES, LONGEST_STRIDE = 32 << 10, 64 << 10, 2048
RESERVED_NAMES = ("dx.", "llvm.")


def only_kernel(module: Module) -> Function:
    """The kernel, if there is just one and its work-group fits."""
    error = module.source.error
    kernels = [each for each in module.functions.values() if each.is_kernel and each.is_defined]
    if not kernels:
        raise error(1, "the module has no kernel", "name a function with --entry")
    if len(kernels) > 1:
        names = ", ".join(each.name for each in kernels)
        message = f"a DXIL container holds one kernel, but the module has {len(kernels)}: {names}"
        raise error(kernels[1].line, message, "choose one with --entry")
    (kernel,), size = kernels, kernels[0].local_size
    if size is None:
        message = f"@{kernel.name} has no work-group size, which DXIL must know"
        raise error(kernel.line, message, "give it with --local-size")
    if not 0 < prod(size) <= MOST_THREADS or size[2] > DEEPEST_GROUP:
        message = f"DXIL does not allow the work-group size {spell_option(size)}"
        advice = f"use at most {MOST_THREADS} work-items, and at most {DEEPEST_GROUP} along z"
        raise error(kernel.line, message, advice)
    if kernel.name.startswith(RESERVED_NAMES):
        raise error(kernel.line, f"DXIL reserves the name @{kernel.name}", "rename the kernel")
    return kernel


def check_kernel(module: Module) -> None:
    only_kernel(module)


def check_objects(module: Module) -> None:
    shared = 0
    for name, variable in module.globals.items():
        shared += WORD * variable.type.count * (object_of(variable).kind == "local")
        if shared > MOST_SHARED_BYTES:
            message = f"the kernel needs over {MOST_SHARED_BYTES} bytes of local memory"
            raise _at_first_use(module, name, message, "use less, or a lower --local-arg-bytes")
    resources = resources_of(module)
    for each in resources:
        if complaint := _misfit(each):
            raise _at_first_use(module, each.symbol, f"{each.name} {complaint}")
    by_register = sorted(resources, key=lambda each: (_row(each), each.object.binding))
    for first, second in pairwise(by_register):
        if _row(first) == _row(second) and second.object.binding <= first.last_register:
            register = f"{CLASS_LETTERS[second.register_class]}{second.object.binding}"
            message = f"{first.name} and {second.name} are both bound at {register}"
            raise _at_first_use(module, second.symbol, message, "give one another register")


def _row(resource: Resource) -> tuple[int, int]:
    return resource.register_class, resource.object.space


def _misfit(resource: Resource) -> str | None:
    object = resource.object
    kind, stride = object.kind, object.stride
    if resource.size > MOST_CONSTANT_BYTES:
        return f"has {resource.size} bytes, but a constant buffer at most {MOST_CONSTANT_BYTES}"
    if kind == "structured" and (stride % HALF_WORD or not 0 < stride <= LONGEST_STRIDE):
        return f"has records of {stride} bytes, not an even number up to {LONGEST_STRIDE}"
    if object.is_short and {ATOMIC, WIDE_ATOMIC} & set(resource.uses):
        return f"has records of {stride} bytes, but an atomic needs whole words"
    if kind == "texels" and resource.texel_lanes > 4:
        return "has texels of more than four words"
    for use, bits in ((ATOMIC, 32), (WIDE_ATOMIC, 64)):
        is_integer = object.element != "float" and (object.lanes, object.bits) == (1, bits)
        if kind == "texels" and use in resource.uses and not is_integer:
            return f"must hold single integers of {bits} bits, to take this atomic"
    if object.has_counter and not (kind == "structured" and object.is_writable):
        return "has no counter: only a writable structured buffer has one"
    if all(use in resource.uses for use in COUNTS.values()):
        return "is counted both up and down, but DXIL allows a shader only one direction"
    if min(object.space, object.binding) < 0:
        return "has a negative register or space"
    return None


def _at_first_use(module: Module, name: str, message: str, advice: str = "") -> CompileError:
    code = module.code
    return module.error(_first_use(code, code.constants.operand(symbol(name))), message, advice)


@hot_loop
def _first_use(code: Code, value: int) -> int:
    for inst in range(code.length()):
        for at in code.operand_span(inst):
            if code.values[at] == value:
                return inst
    return 0
