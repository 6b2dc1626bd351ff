"""The Python interface: building, viewing and editing modules."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import EXAMPLES, assert_resumes, assert_valid

import mir
from mir import opcodes as op
from mir.analysis.uses import users
from mir.ir.types import f32, s32, s64
from scripts.kernels import generate

pytestmark = pytest.mark.usefixtures("tier")


def test_compiling_leaves_the_module_unchanged():
    module = mir.read(EXAMPLES / "collatz.mir")
    before = str(module)
    assert mir.compile(module, "spirv64", entry="collatz", local_size=(4,)) != mir.compile(module)
    assert str(module) == before


def test_builder_makes_a_module():
    b = mir.Builder()
    out, scale, count = b.function("powers", [b.pointer(), f32, s32], kernel=True)

    def multiply(index, product):
        following = b.add(index, 1)
        return b.icmp("ult", following, count), [following, b.fmul(product, scale)]

    _, power = b.loop([b.constant(s32, 0), b.constant(s32, 1.0)], multiply)
    [result] = b.if_else(b.fcmp("olt", power, 0.0), lambda: [b.fneg(power)], [power])
    b.store(result, b.ptr_add(out, b.mul(b.global_id(s64, 0), 4)))
    b.ret()
    module = b.finish()
    assert "@powers(ptr addrspace(1), float, i32)" in str(module)
    assert str(b.finish()) == str(module)
    assert_valid(assert_resumes(module))


def test_builder_errors_name_the_python_line():
    b = mir.Builder()
    narrow, wide = b.function("f", [s32, s64], [s32])
    b.ret(b.add(narrow, wide))
    with pytest.raises(mir.CompileError, match="needs one type") as caught:
        b.finish()
    [diagnostic] = caught.value.diagnostics
    assert diagnostic.path == __file__ and "b.add(narrow, wide)" in diagnostic.source_line


def test_a_pass_on_the_views_can_split_blocks():
    module = mir.read(EXAMPLES / "collatz.mir")
    with mir.edit(module, ["collatz"]) as [body]:
        add = next(inst for inst in body if inst.opcode is op.G_ADD)
        b, (x, y) = body.insert_before(add), add.operands
        body.replace(add, *b.if_else(b.icmp("ult", x, 1000), lambda: [b.sub(x, y)], [x]))
    opcodes = [inst.opcode for inst in next(module.bodies())]
    assert op.G_ADD not in opcodes and opcodes.count(op.G_PHI) == 3
    assert_valid(assert_resumes(module))


def test_use_lists():
    module = mir.read(EXAMPLES / "saxpy.mir")
    [body] = module.bodies()
    offset = next(inst.result for inst in body if inst.opcode is op.G_MUL)
    readers = [body.instructions[inst].opcode for inst in users(module.code)[offset.number]]
    assert readers == [op.G_PTR_ADD, op.G_PTR_ADD]


def test_threads_agree():
    texts = [generate(300, seed) for seed in range(100, 104)] * 2
    with ThreadPoolExecutor(4) as pool:
        binaries = list(pool.map(lambda text: mir.compile(mir.parse(text)), texts))
    assert binaries == [mir.compile(mir.parse(text)) for text in texts]


def test_a_stage_is_checked_when_resuming():
    text = str(mir.read(EXAMPLES / "saxpy.mir")).replace(
        "stage: read", "stage: select\ntarget: spirv64"
    )
    with pytest.raises(mir.CompileError, match="is generic, but 'select' has run"):
        mir.compile(mir.parse(text))


def test_banks_are_checked_when_resuming():
    text = str(mir.transform(mir.read(EXAMPLES / "saxpy.mir"), stop_after="regbankselect"))
    with pytest.raises(mir.CompileError, match="G_LOAD needs the banks int, i32"):
        mir.compile(mir.parse(text.replace("%xv:float", "%xv:int")))
