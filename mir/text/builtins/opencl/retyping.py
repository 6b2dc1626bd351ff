"""Gives handle types to the pointers that clang 15 and 16 use for images, samplers and events.

A built-in's mangled name says what its pointer is. That type spreads to every value that must
share it: through phis and selects, calls and returns, and stack slots.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator

import attrs

from mir.ir import opcodes as op
from mir.ir.module import Module, Parameter
from mir.ir.shapes import Instruction, Memory
from mir.ir.types import Type
from mir.ir.values import Constant, Register, Value
from mir.ir.views import Body, edit
from mir.text.builtins import RETYPE

_PASS_ON = (op.COPY, op.G_FREEZE, op.G_PHI, op.G_SELECT)
_SAME_OBJECT = (op.G_PTR_ADD, op.G_PTR_INDEX, op.G_ADDRSPACE_CAST)


def _is_retype(inst: Instruction) -> bool:
    return inst.opcode is op.G_INTRINSIC and inst.shape.attributes[0] == RETYPE


def _object_of(pointer: Value) -> Value:
    while isinstance(pointer, Register) and pointer.definition:
        if pointer.definition.opcode not in _SAME_OBJECT:
            break
        pointer = pointer.definition.operands[0]
    return pointer


def _ties(body: Body, inst: Instruction) -> Iterator[tuple[int, Hashable]]:
    """Each place among the results and operands, and something that has the type of that place."""
    results, count = len(inst.results), len(inst.results) + len(inst.operands)
    if inst.opcode in _PASS_ON or _is_retype(inst):
        yield from ((at, inst) for at in range(count))
    elif inst.opcode in (op.G_LOAD, op.G_STORE):
        yield 0, ("memory", _object_of(inst.operands[-1]))
    elif inst.opcode is op.FUNCTION:
        yield from ((at, ("parameter", body.name, at)) for at in range(results))
    elif inst.opcode is op.RET:
        yield from ((at, ("result", body.name, at)) for at in range(count))
    elif inst.opcode is op.CALL and isinstance(callee := inst.operands[0], Constant):
        yield from ((at, ("result", callee.symbol, at)) for at in range(results))
        for at in range(results + 1, count):
            yield at, ("parameter", callee.symbol, at - results - 1)


def _infer(bodies: list[Body]) -> dict[Hashable, Type]:
    types: dict[Hashable, Type] = {}
    neighbours: defaultdict[Hashable, list[Hashable]] = defaultdict(list)
    for body in bodies:
        for inst in body:
            values = [*inst.results, *inst.operands]
            if _is_retype(inst):
                types[inst] = next(x.type for x in values if x.type.is_handle)
            for at, tie in _ties(body, inst):
                if isinstance(values[at], Register) and values[at].type.is_pointer:
                    neighbours[tie].append(values[at])
                    neighbours[values[at]].append(tie)
    reached = list(types)
    for node in reached:  # the list grows
        for other in neighbours[node]:
            if other not in types:
                types[other] = types[node]
                reached.append(other)
    return types


def _retype(body: Body, inst: Instruction, types: dict[Hashable, Type]) -> None:
    values = [*inst.results, *inst.operands]
    for at, tie in _ties(body, inst):
        if isinstance(x := values[at], Constant) and x.type.is_pointer and tie in types:
            values[at] = Constant(types[tie], x.data)
    inst.operands[:] = values[len(inst.results) :]
    shape, listed = inst.shape, inst.operands[: len(inst.shape.operands)]
    attributes = [
        each._replace(type=values[0].type)
        if isinstance(each, Memory) and values[0].type.is_handle
        else each
        for each in shape.attributes
    ]
    inst.shape = shape._replace(
        results=tuple(x.type for x in inst.results),
        operands=tuple(x.type for x in listed),
        attributes=tuple(attributes),
    )
    if _is_retype(inst):
        if values[0].type is not values[1].type:
            message = f"type mismatch: this needs {values[0].type}, not {values[1].type}"
            raise body.module.source.error(inst.origin, message)
        body.replace(inst, values[1])


def retype_handles(module: Module) -> None:
    with edit(module) as bodies:
        types = _infer(bodies)
        for node, type in types.items():
            if isinstance(node, Register):
                node.type = type
        for body in bodies:
            for inst in body.instructions:
                _retype(body, inst, types)
    for name, function in module.functions.items():
        parameters = [
            Parameter(types[key]) if (key := ("parameter", name, at)) in types else parameter
            for at, parameter in enumerate(function.parameters)
        ]
        results = [types.get(("result", name, at), t) for at, t in enumerate(function.results)]
        module.functions[name] = attrs.evolve(
            function, parameters=tuple(parameters), results=tuple(results)
        )
