"""The whole-function passes on random programs, and on inputs that could make them slow."""

import time

import numpy as np
import pytest
from harness import FIXTURES
from stack_programs import SIZE, program

import mir
from mir import limits
from mir.ir import opcodes as op
from mir.pipeline import shared_stages

PIPELINES = (
    ["inline"],
    ["promote-stack"],
    ["copy-propagate-arrays"],
    ["cse"],
    ["simplify-cfg"],
    ["inline-all", "promote-stack", "copy-propagate-arrays", "cse", "dce", "simplify-cfg"],
)


def outcome(module, seed):
    buffers = np.random.default_rng(seed).integers(256, size=(2, SIZE), dtype=np.uint8)
    return str(mir.launch(module, *buffers, entry="f0"))


def check_program(seed):
    """Returns the remarks of the whole pipeline."""
    module = mir.parse(program(seed))
    expected = outcome(module, seed)
    for passes in PIPELINES:
        assert outcome(mir.transform(module, passes=passes), seed) == expected, (seed, passes)
    optimized = mir.transform(module, stop_after="combine")
    assert outcome(optimized, seed) == expected, seed
    return optimized.remarks


def test_random_programs_keep_their_values(tier):
    remarks = [remark.text for seed in range(40) for remark in check_program(seed)]
    assert any("is gone" in text for text in remarks)
    assert any("may write its source" in text for text in remarks)


def opcodes(module):
    return [module.code.shapes[shape].opcode for shape in module.code.shape]


def test_a_target_that_cannot_call_gets_no_calls_or_stored_pointers_at_o0(tier):
    module = mir.transform(mir.parse(program(0)), optimize=0)
    assert op.CALL in opcodes(module)
    for run in shared_stages(module, can_call=False)["prepare"]:
        run(module)
    shapes = [module.code.shapes[shape] for shape in module.code.shape]
    assert op.CALL not in opcodes(module)
    assert not any(each.opcode is op.G_LOAD and each.type.is_pointer for each in shapes)
    assert outcome(module, 0) == outcome(mir.parse(program(0)), 0)


def doubling_calls(depth, attributes=""):
    lines = ["define internal void @f0(ptr %p) {", "store volatile i8 0, ptr %p", "ret void", "}"]
    for level in range(1, depth + 1):
        linkage = "internal" * (level < depth)
        lines.append(f"define {linkage} void @f{level}(ptr %p) {attributes} {{")
        lines += [f"call void @f{level - 1}(ptr %p)"] * 2 + ["ret void", "}"]
    return mir.parse("\n".join(lines))


def test_exponential_inlining_is_refused_at_once(tier):
    with pytest.raises(mir.CompileError, match=f"more than {limits.INLINED_INSTRUCTIONS} inst"):
        mir.transform(doubling_calls(60), passes=["inline-all"])


def test_a_target_that_can_call_stops_inlining_at_the_limit(tier, monkeypatch):
    monkeypatch.setattr(limits, "INLINED_INSTRUCTIONS", 1000)
    inlined = mir.transform(doubling_calls(60, "alwaysinline"), passes=["inline"])
    assert op.CALL in opcodes(inlined) and inlined.code.length() < 1500


def many_variables(count):
    """Each is set on one side of its own branch, and all are read at the end."""
    lines = ["define i32 @f(i32 %x) {", *(f"%v{n} = alloca i32" for n in range(count))]
    lines += [f"store i32 0, ptr %v{n}" for n in range(count)]
    for n in range(count):
        lines += f"%c{n} = icmp ult i32 %x, {n}", f"br i1 %c{n}, label %t{n}, label %j{n}"
        lines += f"t{n}:", f"store i32 {n}, ptr %v{n}", f"br label %j{n}", f"j{n}:"
    for n in range(count):
        lines += (
            f"%l{n} = load i32, ptr %v{n}",
            f"%s{n} = add i32 %l{n}, %{f's{n - 1}' if n else 'x'}",
        )
    return [*lines, f"ret i32 %s{count - 1}", "}"]


def call_chain(count):
    lines = [f"define internal i32 @f{count}(i32 %x) {{", "ret i32 %x", "}"]
    for n in range(count):
        lines.append(f"define {'internal' * bool(n)} i32 @f{n}(i32 %x) {{")
        lines += "%p = alloca i32", "store i32 %x, ptr %p", "%y = load i32, ptr %p"
        lines += f"%r = call i32 @f{n + 1}(i32 %y)", "ret i32 %r", "}"
    return lines


def copy_chain(count):
    lines = ["define i32 @f(ptr %o0, i32 %i) {"]
    for n in range(1, count + 1):
        lines.append(f"%o{n} = alloca [64 x i32]")
        lines.append(f"call void @llvm.memcpy.p0.p0.i32(ptr %o{n}, ptr %o{n - 1}, i32 256, i1 0)")
    lines.append(f"%p = getelementptr i32, ptr %o{count}, i32 %i")
    return [*lines, "%r = load i32, ptr %p", "ret i32 %r", "}"]


def decided_branches(count):
    """Each branch is decided only once the one before it is."""
    lines = ["define i1 @f(i1 %x) {", "br label %j0", "j0:", "%c0 = phi i1 [true, %0]"]
    for n in range(count):
        lines += f"br i1 %c{n}, label %t{n}, label %j{n + 1}", f"t{n}:", f"br label %j{n + 1}"
        lines += f"j{n + 1}:", f"%c{n + 1} = phi i1 [true, %t{n}], [%x, %j{n}]"
    return [*lines, f"ret i1 %c{count}", "}"]


def nested_loops(count):
    """Every header is on the dominance frontier of all the blocks inside it."""
    lines = ["define void @f(i32 %x) {", "%v = alloca i32", "store i32 0, ptr %v"]
    for n in range(count):
        lines += f"br label %h{n}", f"h{n}:"
    for n in reversed(range(count)):
        lines += f"%a{n} = load i32, ptr %v", f"%b{n} = add i32 %a{n}, 1"
        lines += f"store i32 %b{n}, ptr %v", f"%c{n} = icmp ult i32 %b{n}, %x"
        lines += f"br i1 %c{n}, label %h{n}, label %l{n}", f"l{n}:"
    return [*lines, "ret void", "}"]


@pytest.mark.parametrize(
    ("make", "gone"),
    [
        (nested_loops, op.G_FRAME_INDEX),
        (many_variables, op.G_FRAME_INDEX),
        (call_chain, op.CALL),
        (copy_chain, op.G_MEMCPY),
        (decided_branches, op.G_BRCOND),
    ],
)
def test_time_grows_with_the_input(make, gone, tier):
    def seconds(count):
        module = mir.parse("\n".join(make(count)))
        began = time.process_time()
        optimized = mir.transform(module, passes=PIPELINES[-1])
        assert gone not in opcodes(optimized)
        return time.process_time() - began

    seconds(20)  # loads the hot loops
    assert seconds(1600) < 24 * seconds(200) + 0.2


@pytest.mark.parametrize(("i", "j", "expected"), [(0, 0, (7, 0)), (0, 1, (0, 7)), (1, 1, (7, 0))])
def test_selects_pick_the_indexed_pointer(i, j, expected, tier):
    module = mir.read(FIXTURES / "promote-stack" / "pointer_array.ll")
    promoted = mir.transform(module, passes=["promote-pointer-arrays"])
    buffers = mir.launch(promoted, "i32[1]", "i32[1]", i, j).buffers
    assert (buffers[0][0], buffers[1][0]) == expected


def test_an_array_of_images_gives_the_same_image_without_its_copy(tier):
    """No device takes images from a buffer, so the interpreter alone checks this fixture."""
    module = mir.read(FIXTURES / "copy-propagate-arrays" / "goes_images.ll")
    for each in (module, mir.transform(module, passes=["copy-propagate-arrays"])):
        assert [mir.launch(each, "u64[]=5,6", i).results[0].value for i in (0, 1)] == [5, 6]
