"""Judges structurized code: by Khronos' validator, by its values, and by where it reconverges."""

import numpy as np
from harness import assert_valid

import mir
from mir.analysis.cfg import FlowGraph
from mir.analysis.dominators import Dominators
from mir.analysis.loops import Loops
from mir.ir import opcodes as op
from mir.ir.opcode import CONVERGENT
from mir.ir.types import LABEL
from targets.spirv.builder import SpirvBuilder


def skeleton_binary(module):
    """A Vulkan module with only the blocks, markers and terminators, each mapped one to one."""
    b = SpirvBuilder((1, 5))
    b.OpCapability("Shader")
    b.OpMemoryModel("Logical", "GLSL450")
    void = b.OpTypeVoid()
    condition, number = b.OpUndef(b.OpTypeBool()), b.OpUndef(b.OpTypeInt(32, 0))
    emitters = {
        op.BLOCK: lambda label: b.OpLabel(result=label),
        op.G_SELECTION_MERGE: lambda merge: b.OpSelectionMerge(merge, "None"),
        op.G_LOOP_MERGE: lambda merge, latch: b.OpLoopMerge(merge, latch, "None"),
        op.G_BR: b.OpBranch,
        op.G_BRCOND: lambda *targets: b.OpBranchConditional(condition, *targets),
        op.G_SWITCH: lambda default, *cases: b.OpSwitch(
            number, default, *[each for pair in enumerate(cases) for each in pair]
        ),
        op.G_UNREACHABLE: b.OpUnreachable,
        op.RET: b.OpReturn,
    }
    for body in module.bodies():
        function = b.OpFunction(void, "None", b.OpTypeFunction(void))
        ids = {label: b.new_id() for label in body.blocks()}
        for inst in body:
            if inst.opcode in emitters:
                labels = [x for x in (*inst.results, *inst.operands) if x.type is LABEL]
                emitters[inst.opcode](*map(ids.get, labels))
        b.OpFunctionEnd()
    b.OpEntryPoint("GLCompute", function, "main")
    b.OpExecutionMode(function, "LocalSize", 1, 1, 1)
    return b.finish()


def assert_structured(module):
    assert_valid(skeleton_binary(module), "--target-env", "vulkan1.2")
    for body in module.bodies():
        assert_laid_out_in_nests(body)


def assert_laid_out_in_nests(body):
    """The rules of docs/control-flow.md that the validator does not check. Returns the depth."""
    blocks = body.blocks()
    place = {label: index for index, label in enumerate(blocks)}
    open_markers, deepest = [], 0
    for label, (*contents, terminator) in blocks.items():
        if open_markers and open_markers[-1].operands[0] is label:
            open_markers.pop()
        markers = [inst for inst in contents if inst.opcode in op.MERGE_MARKERS]
        assert markers in ([], contents[-1:])
        open_markers += markers
        deepest = max(deepest, len(open_markers))
        targets = [x for x in terminator.operands if x.type is LABEL]
        if any(place[target] <= place[label] for target in targets):
            merge, latch = open_markers[-1].operands
            assert (label, place[merge]) == (latch, place[label] + 1)
    assert not open_markers
    return deepest


def traces(module, items=4):
    """By kernel of `flow_graphs`: the hashes of the work-items' paths."""
    kernels = [name for name, function in module.functions.items() if function.is_kernel]
    return {
        name: mir.launch(module, np.zeros(items, np.int32), entry=name, global_size=(items,))
        .buffers[0]
        .tolist()
        for name in kernels
    }


def natural_depths(module):
    """By line of a convergent instruction: how many natural loops hold it."""
    code, graph = module.code, FlowGraph(module.code)
    loops, depth, found = Loops(graph, Dominators(graph)), {0: 0}, {}
    for block in range(1, graph.count()):
        depth[block] = depth[loops.around[block]] + loops.is_header[block]
        for inst in graph.contents(block):
            if code.has(inst, CONVERGENT):
                found[code.origin[inst]] = depth[block]
    return found


def marked_depths(module):
    """The same for the loops that markers span, after whose merges work-items reconverge."""
    found = {}
    for body in module.bodies():
        merges = []
        for label, instructions in body.blocks().items():
            merges = [merge for merge in merges if merge is not label]
            merges += [x.operands[0] for x in instructions if x.opcode is op.G_LOOP_MERGE]
            found |= {x.origin: len(merges) for x in instructions if x.opcode.traits & CONVERGENT}
    return found


def count(module, *opcodes):
    return sum(inst.opcode in opcodes for body in module.bodies() for inst in body)
