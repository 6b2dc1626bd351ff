"""Loads from the external globals `@__spirv_BuiltIn*` become the operations that they stand for."""

from mir.errors import Refusal
from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.module import Global, Module, Parameter
from mir.ir.shapes import Instruction
from mir.ir.types import Type, i32, s32, s64
from mir.ir.values import Constant, Value
from mir.ir.views import Body, edit
from mir.text.builtins import Call, translate_builtin

_MOVES = (op.G_PTR_ADD, op.G_PTR_INDEX, op.G_ADDRSPACE_CAST, op.COPY)


def replace_variables(module: Module, names: list[str]) -> None:
    variables = {name: module.globals.pop(name) for name in names}
    with edit(module) as bodies:
        for body in bodies:
            _replace_in(body, variables)


def _replace_in(body: Body, variables: dict[str, Global]) -> None:
    places: dict[Value, tuple[Global, Value]] = {}  # a pointer's variable, and its offset in bytes
    derived = []
    for inst in body:
        if inst.opcode is op.G_GLOBAL_VALUE:
            (name,) = inst.operands
            if isinstance(name, Constant) and name.symbol in variables:
                places[inst.result] = variables[name.symbol], Constant(s64, 0)
                derived.append(inst)
        elif inst.operands and inst.operands[0] in places and inst.opcode in (*_MOVES, op.G_LOAD):
            variable, offset = places[inst.operands[0]]
            b = body.insert_before(inst)
            if inst.opcode is not op.G_LOAD:
                places[inst.result] = variable, _moved(b, inst, offset)
                derived.append(inst)
                continue
            try:
                body.replace(inst, _read(b, variable, inst.result.type, offset))
            except Refusal as refusal:
                raise body.module.source.refuse(inst.origin, refusal) from None
    for inst in derived:
        body.erase(inst)
    for inst in body:
        if used := next((places[x][0] for x in inst.operands if x in places), None):
            raise body.module.source.error(inst.origin, f"@{used.name} can only be loaded from")


def _moved(b: Builder, inst: Instruction, offset: Value) -> Value:
    if len(inst.operands) == 1 or inst.result.type.is_vector:
        return offset
    steps, (stride,) = inst.operands[1], inst.shape.attributes or (1,)
    if steps.signed is not None and offset.signed is not None:
        return b.constant(s64, offset.signed + steps.signed * stride)
    return b.add(offset, b.mul(b.resize(s64, steps, op.G_SEXT), stride))


def _lanes(b: Builder, variable: Global) -> list[Value]:
    type, name = variable.type, variable.name
    if type.is_scalar or "Mask" in name:
        return b.lanes(*translate_builtin(b, Call(name, [type], [], [])))
    axes = [b.constant(s32, axis) for axis in range(3)]
    calls = [Call(name, [type.element], [axis], [Parameter(i32)]) for axis in axes]
    return [lane for call in calls for lane in translate_builtin(b, call)]


def _read(b: Builder, variable: Global, type: Type, offset: Value) -> Value:
    lane = variable.type.element.plain
    if not lane.is_scalar or not (
        type.element is lane or (type.is_scalar and type.bits < lane.bits)
    ):
        raise Refusal(f"cannot load {type} from @{variable.name}")
    lanes = _lanes(b, variable)
    if offset.integer is None and type is lane and lanes[1:]:
        return b.extract_vector_elt(lane, b.vector(lanes), b.udiv(offset, lane.bytes))
    if offset.integer is None or offset.integer % lane.bytes:
        raise Refusal(f"cannot load {type} from this place in @{variable.name}")
    loaded = lanes[offset.integer // lane.bytes :] + [b.undef(lane)] * type.lanes
    return b.resize(type, b.vector(loaded[: type.lanes]))
