"""A kernel loads its arguments from the kernarg segment, several words at a time."""

import math

import attrs

from mir.errors import Refusal
from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.code import Code
from mir.ir.module import Function, Module, Parameter
from mir.ir.opcode import IS_FUNCTION
from mir.ir.shapes import Memory, Shape
from mir.ir.types import INT, Space, Type, s8, s32, s64, scalar, vector
from mir.ir.values import Register, Value
from mir.jit import Column, column, hot_loop
from mir.rewrite.templates import Stamper, Templates
from targets.amdgpu import abi
from targets.amdgpu.calls import KERNEL, intrinsic
from targets.amdgpu.facts import Fact, fact

WORD = 4
KERNARG_ALIGNMENT = 16


def keep_only_kernels(module: Module) -> None:
    """A code object exports only kernels. Other functions live on where they are called."""
    defined = [each for each in module.functions.values() if each.is_defined]
    if defined and not any(each.is_kernel for each in defined):
        message = f"@{defined[0].name} is not a kernel, and the module has none"
        raise module.source.error(defined[0].line, message, "choose one with --entry")
    for function in defined:
        if not function.is_kernel:
            module.functions[function.name] = attrs.evolve(function, linkage="internal")
        elif math.prod(function.local_size or ()) > abi.MAX_GROUP_SIZE:
            message = f"a work-group has at most {abi.MAX_GROUP_SIZE} work-items on gfx1100"
            raise module.source.error(function.line, message, "choose a smaller size")


def kernarg_pointer(b: Builder) -> Value:
    return intrinsic(b, "kernarg.segment.ptr", b.layout.pointer_to(Space.CONSTANT))


def load_words(b: Builder, pointer: Value, first: int, count: int) -> list[Value]:
    """Words that never change, by scalar loads of four, two or one."""
    words: list[Value] = []
    while left := count - len(words):
        type = vector(min(4, 1 << left.bit_length() - 1), s32)
        address = b.offset(pointer, WORD * (first + len(words)))
        words += b.lanes(b.load(type, address, Memory(type, WORD, invariant=True)))
    return words


def _from_words(b: Builder, type: Type, words: list[Value], skipped_bits: int) -> Value:
    whole = words[0]
    if len(words) > 1:
        (whole,) = b.build(op.G_MERGE_VALUES, [scalar(32 * len(words))], words)
    if type.is_pointer:
        return b.build(op.G_INTTOPTR, [type], [whole])[0]
    if not type.bits:
        raise Refusal(f"a kernel for gfx1100 cannot take a {type}", "pass a buffer")
    bits = b.resize(scalar(type.bits), b.lshr(whole, skipped_bits) if skipped_bits else whole)
    if not type.is_vector:
        return bits
    lanes = b.bitcast(type.with_bits(type.element.bits), bits)
    return b.inttoptr(type, lanes) if type.element.is_pointer else lanes


def _aggregate(b: Builder, parameter: Parameter, place: abi.Argument, kernarg: Value) -> Value:
    """The kernel may write to a struct that it gets by value, so it has a copy."""
    type, source = parameter.type.plain, b.offset(kernarg, place.offset)
    if type is source.type:
        return source
    if type.space is not Space.PRIVATE:
        return b.addrspace_cast(type, source)
    copy = b.stack_object(place.size, place.align, type)
    given = Memory(s8, KERNARG_ALIGNMENT, invariant=True).piece(s8, place.offset)
    b.memcpy(copy, source, b.constant(s64, place.size), Memory(s8, place.align), given)
    return copy


def _load_all(b: Builder, function: Function) -> list[Value]:
    layout, kernarg = abi.kernarg_layout(b.layout, function), kernarg_pointer(b)
    pairs = list(zip(function.parameters, layout.arguments, strict=True))
    end = max((at.offset + at.size for each, at in pairs if each.byval is None), default=0)
    words, values = load_words(b, kernarg, 0, -(-end // WORD)), []
    for parameter, place in pairs:
        if parameter.byval is not None:
            values.append(_aggregate(b, parameter, place, kernarg))
            continue
        own = words[place.offset // WORD : -(-(place.offset + place.size) // WORD)]
        type = parameter.type.plain
        if type.is_pointer and type.bits > s64.bits:  # a buffer's descriptor has no integer
            address = b.offset(kernarg, place.offset)
            values.append(b.load(type, address, Memory(type, WORD, invariant=True)))
        else:
            values.append(_from_words(b, type, own, 8 * (place.offset % WORD)))
    return values


def _record(templates: Templates, module: Module, shape: Shape, function: Function) -> int:
    if function.results:
        raise Refusal(f"the kernel @{function.name} returns a value", "store it to a buffer")
    b, bound = Builder(module.layout), [Register(type) for type in shape.types]
    b.insert(shape, bound[-1:])
    needs = [fact(b, each) for each in (Fact.LDS_BYTES, Fact.STACK_BYTES, Fact.READS_HIDDEN)]
    b.build(op.G_INTRINSIC_W_SIDE_EFFECTS, [], needs, (KERNEL, (INT,) * len(needs)))
    return templates.record(b, bound, list(zip(bound, _load_all(b, function), strict=False)))


def load_arguments(module: Module) -> None:
    """The parameters stay, unused, so that the signature still describes the segment."""
    code, context, chosen = module.code, module.context, column()
    templates, known = context.cache(
        (load_arguments, module.layout), lambda: (Templates(context), dict[object, int]())
    )
    for start in code.function_starts()[:-1]:
        function = module.functions[code.function_name(start)]
        key = function.parameters, function.results
        if key not in known:
            try:
                known[key] = _record(templates, module, code.shapes[code.shape[start]], function)
            except Refusal as refusal:
                raise module.source.refuse(function.line, refusal) from None
        chosen.append(known[key])
    stamper = Stamper(templates, code.successor())
    _stamp_prologues(code, stamper, chosen)
    stamper.finish_into(module)


@hot_loop
def _stamp_prologues(code: Code, stamper: Stamper, templates: Column) -> None:
    done = 0
    for inst in range(code.length()):
        if code.has(inst, IS_FUNCTION):
            stamper.bind(code, inst)
            stamper.stamp(templates[done], code.origin[inst])
            done += 1
        else:
            stamper.keep(code, inst)
