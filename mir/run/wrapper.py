"""Wraps a function in a kernel, so that a device can run it whatever its types are.

The kernel takes the function's pointers as they are. The other arguments, and the results, pass
through one more buffer.
"""

from collections.abc import Callable

import attrs
import numpy as np

from mir.ir import opcodes as op
from mir.ir.bits import pack, unpack
from mir.ir.builder import Builder
from mir.ir.code import copy_range
from mir.ir.layout import Layout, natural_alignment, round_up
from mir.ir.module import Function, Module, Parameter
from mir.ir.shapes import Memory
from mir.ir.types import Space, Type, s8
from mir.ir.values import Value, symbol
from mir.ir.views import pack as pack_instructions
from mir.run.arguments import Argument, Typed
from mir.run.launches import BUFFER_ALIGNMENT, Launch, Outcome

KERNEL_WIDTHS, KERNEL_LANES = (8, 16, 32, 64), (1, 2, 3, 4, 8, 16)
_BYTES = Memory(s8, 1)


def needs_wrapping(function: Function) -> bool:
    types = [parameter.type for parameter in function.parameters]
    is_plain = all(t.element.bits in KERNEL_WIDTHS and t.lanes in KERNEL_LANES for t in types)
    return not (function.is_kernel and is_plain) or bool(function.results)


def _offsets(types: list[Type]) -> list[int]:
    """Where each value starts in the buffer, and at the end the buffer's size."""
    offsets, end = [], 0
    for type in types:
        offsets.append(round_up(end, _access(type).align))
        end = offsets[-1] + natural_alignment(type)
    return [*offsets, end + 1]


def _as_kernel_parameter(parameter: Parameter, layout: Layout) -> Parameter:
    """A kernel cannot take a generic or a private pointer."""
    if parameter.byval or parameter.type.space not in (Space.GENERIC, Space.PRIVATE):
        return parameter
    return Parameter(layout.pointer_to(Space.GLOBAL))


def _pass_pointer(b: Builder, given: Value, wanted: Type, argument: Argument) -> Value:
    if given.type is wanted:
        return given
    if not isinstance(argument, np.ndarray):
        return b.constant(wanted, 0)
    if wanted.space is Space.GENERIC:
        return b.addrspace_cast(wanted, given)
    private = b.stack_object(argument.nbytes, BUFFER_ALIGNMENT, wanted)
    b.memcpy(private, given, argument.nbytes, _BYTES, _BYTES)
    return private


def _with_kernel(module: Module, inner: Function, kernel: Function, b: Builder) -> Module:
    wrapped = module.copy()
    wrapped.functions[kernel.name] = kernel
    wrapped.functions[inner.name] = attrs.evolve(inner, is_kernel=False, metadata={})
    wrapped.options = module.options._replace(entry=None)
    with module.context.lock:
        wrapped.code = module.code.successor()
        copy_range(module.code, 0, module.code.length(), wrapped.code)
        pack_instructions(b.instructions, wrapped.code)
    return wrapped


def wrap(module: Module, launch: Launch) -> tuple[Module, Launch, Callable[[Outcome], Outcome]]:
    """The module with the kernel, its launch, and a function that gives the original's outcome."""
    function, layout, given = launch.function, module.layout, launch.arguments
    if not all(type.bits for type in function.results):
        raise module.source.error(function.line, f"@{function.name} gives a result without bits")
    types = [each.type.plain for each in function.parameters]
    kept = [at for at, type in enumerate(types) if type.is_pointer]
    values = {at: x for at, x in enumerate(given) if at not in kept and isinstance(x, Typed)}
    *offsets, size = _offsets([*[x.type for x in values.values()], *function.results])
    result_offsets = offsets[len(values) :]
    parameters = [_as_kernel_parameter(function.parameters[at], layout) for at in kept]
    parameters.append(Parameter(layout.pointer_to(Space.GLOBAL)))
    kernel = Function(f"run_{function.name}", tuple(parameters), is_kernel=True, line=function.line)
    while kernel.name in module.functions or kernel.name in module.globals:
        kernel.name += "_"

    b, data = Builder(layout), bytearray(size)
    b.origin = function.line
    *pointers, block = b.build(
        op.FUNCTION, [each.type.plain for each in parameters], [symbol(kernel.name)]
    )
    b.start(b.label())
    arguments = {
        at: _pass_pointer(b, pointer, types[at], given[at])
        for at, pointer in zip(kept, pointers, strict=True)
    }
    for (at, (type, value)), offset in zip(values.items(), offsets, strict=False):
        known, unknown = pack(value, type.element.bits)
        data[offset : offset + type.bytes] = (known & ~unknown).to_bytes(type.bytes, "little")
        arguments[at] = b.load(type.plain, b.offset(block, offset), _access(type))
    results = [type.plain for type in function.results]
    returned = b.call(function.name, results, *map(arguments.__getitem__, sorted(arguments)))
    for result, offset in zip(returned, result_offsets, strict=True):
        b.store(result, b.offset(block, offset), _access(result.type))
    for at, pointer in zip(kept, pointers, strict=True):
        if types[at].space is Space.PRIVATE and isinstance(buffer := given[at], np.ndarray):
            b.memcpy(pointer, arguments[at], buffer.nbytes, _BYTES, _BYTES)
    b.ret()

    def unwrap(outcome: Outcome) -> Outcome:
        unknown = outcome.unknown or {}
        halves = unknown.get(len(kept)) or (outcome.buffers[len(kept)].tobytes(), b"")
        typed = [
            Typed(type, unpack(type, *[int.from_bytes(half[at:], "little") for half in halves]))
            for type, at in zip(function.results, result_offsets, strict=True)
        ]
        buffers = {
            at: outcome.buffers[new] for new, at in enumerate(kept) if new in outcome.buffers
        }
        renamed = {at: unknown[new] for new, at in enumerate(kept) if new in unknown}
        return Outcome(buffers, typed, renamed, outcome.printed)

    passed = [*[given[at] for at in kept], np.frombuffer(data, np.uint8)]
    return _with_kernel(module, function, kernel, b), Launch(kernel, passed, launch.grid), unwrap


def _access(type: Type) -> Memory:
    return Memory(type.plain, min(natural_alignment(type), BUFFER_ALIGNMENT))
