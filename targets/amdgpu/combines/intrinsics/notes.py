"""What rules need to know beyond their patterns. Analyses write it down in each value's `note`."""

from mir.analysis.demanded_lanes import ALL, MOST_LANES, DemandedLanes
from mir.analysis.uniformity import UNIFORM, Uniformity
from mir.ir import opcodes as op
from mir.ir.code import Code
from mir.ir.module import Module
from mir.ir.opcode import CONVERGENT, IS_PHI
from mir.ir.shapes import Shape
from mir.jit import Column, column, hot_loop, zeros
from mir.rewrite.matched import Matched
from targets.amdgpu.calls import behaviour
from targets.amdgpu.intrinsics import operation_of, others
from targets.amdgpu.intrinsics.images import IMAGE

# The low bits of a note are the lanes that nothing demands.
ONLY_AS_HALF = 1 << MOST_LANES  # every user rounds it to a half
ALWAYS_UNIFORM = ONLY_AS_HALF << 1  # wherever it might be used
FIRST_IS_UNIFORM = ALWAYS_UNIFORM << 1  # of the operands that it was made from, just there
SECOND_IS_UNIFORM = FIRST_IS_UNIFORM << 1

LANE_READS = (
    *(others.READFIRSTLANE, others.READLANE, others.PERMLANE64, others.BPERMUTE),
    *others.IDEMPOTENT_REDUCTIONS,
)
SHRINKING = (others.READFIRSTLANE, IMAGE, *others.BYTE_LOADS, *others.FORMAT_LOADS)
READS_WHOLE, ROUNDS_TO_HALF, PASSES_ON = range(3)


def demanded(result: Matched) -> list[int]:
    return [lane for lane in range(result.type.lanes) if not (result.note & ALL) >> lane & 1]


def take_notes(module: Module) -> Column:
    """Each analysis runs only if some call can use it. With none, the column is empty."""
    code = module.code
    calls = [(operation_of(shape), shape) for shape in code.used_shapes()]
    reads_lanes = any(each in LANE_READS for each, _ in calls)
    has_images = any(each is IMAGE for each, _ in calls)
    shrinks = any(each in SHRINKING and _gives_vector(shape) for each, shape in calls)
    notes = zeros(code.registers) if reads_lanes or has_images or shrinks else column()
    if shrinks:
        _note_unused_lanes(DemandedLanes(code).masks, notes)
    if has_images:
        kinds = zeros(len(code.shapes))
        for inst in code.first_uses():
            kinds[code.shape[inst]] = _use_of_precision(code.shapes[code.shape[inst]])
        _note_halves(code, kinds, zeros(code.registers), notes)
    if reads_lanes:
        _note_scalar_parameters(module, notes)
        _note_uniform(Uniformity(module, _behaviour), notes)
    return notes


def _note_scalar_parameters(module: Module, notes: Column) -> None:
    """`inreg` passes a parameter in a scalar register."""
    code = module.code
    for start in code.function_starts()[:-1]:
        parameters = module.functions[code.function_name(start)].parameters
        for at, parameter in zip(code.result_span(start), parameters, strict=False):
            notes[code.values[at]] |= ALWAYS_UNIFORM * ("inreg" in parameter.attributes)


def _gives_vector(shape: Shape) -> bool:
    return any(type.is_vector for type in shape.results)


def _behaviour(shape: Shape) -> int:
    return UNIFORM if operation_of(shape) in others.IDEMPOTENT_REDUCTIONS else behaviour(shape)


def _use_of_precision(shape: Shape) -> int:
    if shape.opcode is op.G_FPTRUNC and shape.type.element.bits == 16:
        return ROUNDS_TO_HALF
    return PASSES_ON if shape.opcode is op.G_EXTRACT_VECTOR_ELT else READS_WHOLE


@hot_loop
def _note_unused_lanes(masks: Column, notes: Column) -> None:
    for register in range(1, len(notes)):
        notes[register] = ALL & ~masks[register]


@hot_loop
def _note_halves(code: Code, kinds: Column, is_read_whole: Column, notes: Column) -> None:
    for inst in range(code.length()):
        if code.has(inst, IS_PHI):  # only a phi can use a value above its definition
            for at in code.operand_span(inst):
                is_read_whole[max(code.values[at], 0)] = 1
    for inst in range(code.length() - 1, -1, -1):
        kind = kinds[code.shape[inst]]
        for at in code.result_span(inst):
            if is_read_whole[code.values[at]]:
                kind = READS_WHOLE if kind == PASSES_ON else kind
            else:
                notes[code.values[at]] |= ONLY_AS_HALF
        for at in code.operand_span(inst):
            if kind == READS_WHOLE or at > code.first_operand(inst):
                is_read_whole[max(code.values[at], 0)] = 1


@hot_loop
def _note_uniform(uniformity: Uniformity, notes: Column) -> None:
    code = uniformity.code
    for inst in range(code.length()):
        note = 0
        if not uniformity.diverges[inst] and not uniformity.ragged_loop[uniformity.block_of[inst]]:
            note = ALWAYS_UNIFORM
        if code.has(inst, CONVERGENT):
            for index in range(min(len(code.operand_span(inst)), 2)):
                value = code.operand(inst, index)
                is_known = notes[max(value, 0)] & ALWAYS_UNIFORM != 0
                if is_known or not uniformity.is_divergent(value, inst):
                    note |= FIRST_IS_UNIFORM << index
        for at in code.result_span(inst):
            notes[code.values[at]] |= note
