"""The AMDGPU selector, on the emulator: against the interpreter, LLVM's code and NumPy."""
# ruff: noqa: E501

import re

import numpy as np
import pytest
from amdgpu_judge import link, llc, tool
from harness import assert_resumes
from values import interpret_after
from wave_programs import kernels

import mir
from mir.analysis.uniformity import Uniformity
from mir.run.running import plan
from scripts.flow_on_device import faults
from targets.amdgpu.run import Emulator

LANES = 64
# Each lane has three operands of the type T, and stores the word or the pair %r of the type R.
KERNEL = """
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in, i32 %n) {{
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %px = getelementptr [3 x i64], ptr addrspace(1) %in, i32 %id, i32 0
  %py = getelementptr [3 x i64], ptr addrspace(1) %in, i32 %id, i32 1
  %pz = getelementptr [3 x i64], ptr addrspace(1) %in, i32 %id, i32 2
  %x = load {T}, ptr addrspace(1) %px
  %y = load {T}, ptr addrspace(1) %py
  %z = load {T}, ptr addrspace(1) %pz
  %at = getelementptr i64, ptr addrspace(1) %out, i32 %id
  {body}
  store {R} %r, ptr addrspace(1) %at
  ret void
}}
"""
FLOATS = {"half": np.float16, "float": np.float32, "double": np.float64}


def operands(type):
    chance, count = np.random.default_rng(1), 3 * LANES
    if type in FLOATS:
        limits = np.finfo(FLOATS[type])
        special = [0, -0.0, 1, np.inf, -np.inf, np.nan, limits.smallest_subnormal, limits.max]
        powers = chance.choice([limits.minexp - 2, 0, 0, 0, limits.maxexp - 8], count)
        numbers = np.ldexp(chance.uniform(-4, 4, count), powers + chance.integers(-4, 4, count))
        numbers = np.where(chance.random(count) < 0.15, chance.choice(special, count), numbers)
        return numbers.astype(FLOATS[type]).view(f"u{limits.bits // 8}").astype(np.uint64)
    words = chance.integers(0, 1 << 64, count, np.uint64)
    bits = int(type[1:])
    short = words >> (64 - bits + chance.integers(0, bits, count)).astype(np.uint64)
    return np.where(chance.random(count) < 0.3, ~short, short) | np.uint64(bits > 1)


def kernel(type, result, body):
    """`@name(T, T)` calls an intrinsic on %x and %y. Other operands are written out."""
    lines = []
    for line in body.split(";"):
        if call := re.fullmatch(r"\s*@(\S+)\((.*)\)", line):
            names = iter("xyz")
            listed = re.sub(r"\bT\b(?! [%\d])", lambda _: f"T %{next(names)}", call[2])  # noqa: B023
            line = f"%r = call R @llvm.amdgcn.{call[1]}({listed})"
        lines.append(re.sub(r"\b[TR]\b", lambda found: type if found[0] == "T" else result, line))
    return KERNEL.format(T=type, R=result, body="\n  ".join(lines))


def launch(module, type):
    arguments = [np.zeros(LANES, np.uint64), operands(type), 5]
    return plan(module, arguments, "k", [LANES], [LANES])


def same(found, expected, result):
    if result in FLOATS:
        found, expected = (each.view(FLOATS[result]) for each in (found, expected))
        assert np.array_equal(np.signbit(found[found == 0]), np.signbit(expected[found == 0]))
    np.testing.assert_array_equal(found, expected)


BUFFER = "%b = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(ptr addrspace(1) {}, i16 0, i64 {}, i32 822165504); %o = shl i32 %id, 3;"
IN_ODD_LANES = "%odd = trunc i32 %id to i1; br i1 %odd, label %a, label %b; a:; {}; br label %b; b:; %r = phi R [ %v, %a ], [ 0, %entry ]"
INTRINSICS = [
    *((t, t, f"@{name}(T)") for name in ("rcp", "rsq", "sqrt", "frexp.mant") for t in FLOATS),
    *(("float", "float", f"@{name}(T)") for name in ("log", "exp2", "fract")),
    *((t, "i32", "@frexp.exp(T)") for t in ("float", "double")),
    *((t, "i32", "%c = call i1 @llvm.amdgcn.class(T %x, i32 %id); %r = zext i1 %c to i32") for t in FLOATS),
    *(("i32", "i32", f"@{name}(T, T, T)") for name in ("ubfe", "sbfe", "perm", "alignbyte")),
    ("float", "float", "@fmed3(T, T, T)"),
    ("float", "<2 x half>", "@cvt.pkrtz(T, T)"),
    ("float", "float", "@fmul.legacy(T, T)"),
    ("float", "float", "@fma.legacy(T, T, T)"),
    ("i32", "i32", "@mul.u24(T, T)"),
    ("i32", "i32", "@mbcnt.lo(T, T)"),
    ("i32", "i32", "@mbcnt.hi(T, T)"),
    ("i32", "i32", "@icmp(T, T, i32 40)"),
    ("i64", "i32", "@icmp(T, T, i32 34)"),
    ("float", "i32", "@fcmp(T, T, i32 12)"),
    ("i32", "i64", "%c = icmp slt i32 %x, 0; @ballot(i1 %c)"),
    ("i32", "i32", IN_ODD_LANES.format("%v = call i32 @llvm.amdgcn.ballot(i1 true)")),
    ("i32", "i32", IN_ODD_LANES.format("%v = call i32 @llvm.amdgcn.readfirstlane(i32 %x)")),
    *((t, t, "@readlane(T, i32 %n)") for t in ("i16", "i32", "double")),
    ("i64", "i64", "@readfirstlane(T)"),
    ("i32", "i32", "@writelane(i32 1234, i32 %n, T)"),
    ("i32", "i32", "@permlane16(T, T, i32 305419896, i32 %n, i1 false, i1 false)"),
    ("i64", "i64", "@permlanex16(T, T, i32 %n, i32 -19088744, i1 true, i1 false)"),
    ("i32", "i32", "@update.dpp(T, T, i32 273, i32 15, i32 7, i1 false)"),
    ("i64", "i64", "@update.dpp(T, T, i32 27, i32 1, i32 15, i1 true)"),
    ("i32", "i32", "%l = and i32 %y, 124; @ds.bpermute(i32 %l, T)"),
    ("i32", "i32", "@ds.swizzle(T, i32 1055)"),
    ("i32", "i32", "%p = call ptr addrspace(4) @llvm.amdgcn.kernarg.segment.ptr(); %q = getelementptr i8, ptr addrspace(4) %p, i32 16; %r = load i32, ptr addrspace(4) %q"),
    *(
        ("i32", "i16", f"%p = call ptr addrspace(4) @llvm.amdgcn.{name}.ptr(); %q = getelementptr i8, ptr addrspace(4) %p, i32 {at}; %r = load i16, ptr addrspace(4) %q")
        for name, at in (("implicitarg", 12), ("dispatch", 4))
    ),
    *(
        ("i32", t, BUFFER.format("%in", 300) + "@raw.ptr.buffer.load(ptr addrspace(8) %b, i32 %o, i32 8, i32 0)")
        for t in ("i8", "i32", "<2 x float>", "<4 x i16>")
    ),
    ("i32", "i32", BUFFER.format("%out", 200) + "call void @llvm.amdgcn.raw.ptr.buffer.store(i32 %x, ptr addrspace(8) %b, i32 %o, i32 4, i32 1); %r = add i32 %y, 0"),
]  # fmt: skip


def with_declarations(text):
    """LLVM completes the names of overloaded intrinsics, and declares them."""
    return tool("opt-22 -S", stdin=text.encode()).decode()


@pytest.mark.parametrize(("type", "result", "body"), INTRINSICS)
def test_an_intrinsic_gives_what_llvms_code_does(type, result, body):
    text = with_declarations(kernel(type, result, body))
    module = mir.parse(text)
    expected = Emulator().run(link(llc(text.encode())), launch(module, type))[0]
    for level in (0, 1):
        found = Emulator().run(mir.compile(module, optimize=level), launch(module, type))[0]
        same(found, expected, result)


def test_intrinsics_resume_from_every_stage():
    for type, result, body in INTRINSICS[::6]:
        assert assert_resumes(mir.parse(with_declarations(kernel(type, result, body))))


WIDTHS = ("i8", "i32", "i64")
OPERATIONS = [
    *((t, t, f"%r = {name} T %x, %y") for name in ("udiv", "urem", "mul", "sub") for t in WIDTHS),
    *((t, t, f"%h = ashr T %x, 1; %r = {name} T %h, %y") for name in ("sdiv", "srem") for t in WIDTHS),
    *((t, t, f"%r = {name} T %x, %y") for name in ("fdiv", "fsub") for t in FLOATS),
    *((t, t, "%r = call T @llvm.sqrt(T %x)") for t in FLOATS),
    *((t, t, "%r = call T @llvm.fma(T %x, T %y, T %z)") for t in FLOATS),
    *((t, t, f"%r = call T @llvm.{name}(T %x, T %y, T %z)") for name in ("fshl", "fshr") for t in WIDTHS),
    *((t, t, f"%r = call T @llvm.{name}(T %x, i1 false)") for name in ("ctlz", "cttz") for t in WIDTHS),
    *(("i64", t, f"%r = {name} T %x to R") for name in ("sitofp", "uitofp") for t in FLOATS),
    *(("double", t, "%r = fptrunc T %x to R") for t in ("half", "float")),
]  # fmt: skip


@pytest.mark.parametrize(("type", "result", "body"), OPERATIONS)
def test_arithmetic_is_exact(type, result, body):
    module = mir.parse(with_declarations(kernel(type, result, body)))
    arguments = np.zeros(LANES, np.uint64), operands(type), 5
    sizes = {"global_size": LANES, "local_size": LANES}
    expected = mir.launch(module, *arguments, **sizes).buffers[0]
    same(mir.launch(module, *arguments, **sizes, on="amdgpu").buffers[0], expected, result)


def waves(x):
    return np.split(x, [32, 64])


ITEMS = 80  # the last wave is not full
ODD = np.arange(ITEMS) % 2
GROUP_FUNCTIONS = {
    "sub_group_reduce_add(x)": lambda x: np.concatenate([w * 0 + w.sum() for w in waves(x)]),
    "sub_group_scan_inclusive_max(x)": lambda x: np.concatenate(list(map(np.maximum.accumulate, waves(x)))),
    "sub_group_scan_exclusive_add(x)": lambda x: np.concatenate([w.cumsum() - w for w in waves(x)]),
    "sub_group_broadcast(x, 3)": lambda x: x[np.arange(ITEMS) & ~31 | 3],
    "sub_group_shuffle(x, get_sub_group_local_id() ^ 5)": lambda x: x[np.arange(ITEMS) ^ 5],
    "id % 2 ? sub_group_non_uniform_reduce_add(x) : 0": lambda x: ODD * np.concatenate([w * 0 + w[1::2].sum() for w in waves(x)]),
    "id % 2 ? sub_group_elect() : 0": lambda x: np.arange(ITEMS) % 32 == 1,
    "sub_group_clustered_reduce_min(x, 4)": lambda x: x.reshape(-1, 4).min(1).repeat(4),
    "get_sub_group_size() * 100 + get_sub_group_id() * 10 + get_num_sub_groups()": lambda x: np.repeat([3203, 3213, 1623], [32, 32, 16]),
    "work_group_reduce_max(x)": lambda x: x * 0 + x.max(),
    "work_group_scan_exclusive_add(x)": lambda x: x.cumsum() - x,
    "work_group_broadcast(x, 70)": lambda x: x * 0 + x[70],
}  # fmt: skip


@pytest.mark.parametrize("call", GROUP_FUNCTIONS)
def test_group_functions(call):
    source = f"kernel void k(global long *data) {{ int id = get_local_id(0); long x = data[id]; data[id] = {call}; }}"
    text = tool(
        "clang-22 -x cl -cl-std=CL2.0 -target spir64 -O2 -S -emit-llvm -o - -",
        stdin=source.encode(),
    )
    x = np.random.default_rng(2).integers(-(1 << 40), 1 << 40, ITEMS)
    found = mir.launch(mir.parse(text), x, global_size=ITEMS, local_size=ITEMS, on="amdgpu")
    np.testing.assert_array_equal(found.buffers[0], GROUP_FUNCTIONS[call](x))


@pytest.mark.parametrize("seed", range(4))
def test_random_control_flow(seed):
    assert list(faults(seed, 5, "amdgpu")) == []


@pytest.mark.parametrize("seed", range(4))
def test_uniform_and_divergent_branches_together(seed):
    command = f"clang-22 -x cl -target spir64 -O{seed % 2} -S -emit-llvm -o - -"
    module = mir.parse(tool(command, stdin=kernels(seed, 6).encode()))
    binary = mir.compile(module, "amdgpu", optimize=seed // 2 % 2)
    for index in range(6):
        given = plan(module, [np.zeros(8, np.uint32), 3], f"k{index}", [8], [8])
        expected = interpret_after(module, given).buffers[0]
        np.testing.assert_array_equal(Emulator().run(binary, given)[0], expected, f"k{index}")


def divergent_names(body):
    module = mir.parse(
        "define spir_kernel void @k(i1 %u, ptr addrspace(1) %p) {\nentry:\n"
        "%id = call i32 @llvm.amdgcn.workitem.id.x()\n%d = trunc i32 %id to i1\n"
        + body.replace(";", "\n")
        + "\n}\ndeclare i32 @llvm.amdgcn.workitem.id.x()"
    )
    code, diverges = module.code, Uniformity(module).diverges
    defining = (inst for inst in range(code.length()) if diverges[inst] and code.result_span(inst))
    return {module.register_name(code.result(inst)) for inst in defining} - {"%id", "%d"}


COUNT = "br label %h; h:; %i = phi i32 [0, %entry], [%j, %l]; %j = add i32 %i, 1;"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("br i1 %d, label %a, label %b; a:; br label %b; b:; %x = phi i32 [0, %entry], [1, %a]; ret void", {"%x"}),
        ("br i1 %u, label %a, label %c; a:; br i1 %d, label %b, label %m; b:; br label %m; m:; br label %c; c:; %x = phi i32 [0, %entry], [1, %m]; ret void", set()),
        (COUNT + "br label %l; l:; br i1 %d, label %h, label %e; e:; %x = add i32 %j, 1; ret void", {"%x"}),
        (COUNT + "br i1 %d, label %a, label %l; a:; br label %l; l:; br i1 %u, label %h, label %e; e:; %x = add i32 %j, 1; ret void", set()),
        ("br label %h; h:; %i = phi i32 [0, %entry], [1, %h], [2, %l]; br i1 %d, label %h, label %l; l:; br label %h", {"%i"}),
        ("br i1 %d, label %a, label %b; a:; %x = phi i32 [0, %entry], [1, %b]; br label %b; b:; br label %a", {"%x"}),
    ],
)  # fmt: skip
def test_uniformity_of_unstructured_code(body, expected):
    assert divergent_names(body) == expected
