"""The executor on shaders that DXC compiled, against values that follow from the HLSL alone."""

import math
import random
import signal

import dxc
import numpy as np
import pytest
from harness import gmir

import mir
from mir.errors import Refusal, UsageError
from targets.dxil.worker import Worker

EVERY_MODEL = pytest.mark.parametrize("model", ["6.0", "6.2", "6.6"])
HALVES = "-enable-16bit-types"
ONES = 0xFFFFFFFF
WAVE = 8


def shader(declarations, body, threads="1, 1, 1"):
    ids = "uint3 id : SV_DispatchThreadID, uint i : SV_GroupIndex"
    ids += ", uint3 group : SV_GroupID, uint3 local : SV_GroupThreadID"
    return f"{declarations}\n[numthreads({threads})] void main({ids}) {{ {body} }}"


def run(source, *arguments, model="6.6", flags=(), size=None):
    container = dxc.compile_hlsl(source, model, *flags)
    outcome = mir.launch(container, *arguments, on="dxil", global_size=size)
    return [buffer.tolist() for buffer in outcome.buffers.values()]


def words(*values):
    return np.array(values, "u4")


TYPES = {"f2": "half", "f4": "float", "f8": "double", "i2": "int16_t", "u2": "uint16_t"}
TYPES |= {"i4": "int", "u4": "uint", "i8": "int64_t", "u8": "uint64_t"}


def evaluate(expression, type, rows, result=None):
    """The expression of x, y and z for each row, in a thread each."""
    result = result or type
    inputs = np.array([(*row, 0, 0)[:3] for row in rows], type)
    buffers = f"StructuredBuffer<{TYPES[type]}3> a; RWStructuredBuffer<{TYPES[result]}> b;"
    body = f"{TYPES[type]} x = a[i].x, y = a[i].y, z = a[i].z; b[i] = {expression};"
    source = shader(buffers, body, f"{len(rows)}, 1, 1")
    return run(source, inputs, np.zeros(len(rows), result), flags=[HALVES, "-Gis"])[1]


def singly(*values):
    return [(value,) for value in values]


FUNCTIONS = {name: getattr(math, name) for name in ("sin", "cos", "tan", "asin", "acos", "atan")}
FUNCTIONS |= {
    name: getattr(math, name) for name in ("sinh", "cosh", "tanh", "exp2", "log2", "sqrt")
}
FUNCTIONS |= {"rsqrt": lambda x: x**-0.5}


@pytest.mark.parametrize(("type", "error"), [("f4", 1e-7), ("f2", 1e-3)])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions(name, type, error):
    expected = [FUNCTIONS[name](x) for x in (0.125, 0.75)]
    assert evaluate(f"{name}(x)", type, singly(0.125, 0.75)) == pytest.approx(expected, rel=error)


NAN, INF = math.nan, math.inf
TIES = singly(2.5, -1.5, 3.75, -0.25)
SPECIAL = singly(NAN, -INF, 0, 1)


@pytest.mark.parametrize(
    ("expression", "type", "rows", "expected"),
    [
        ("round(x)", "f4", TIES, [2, -2, 4, 0]),
        ("floor(x)", "f4", TIES, [2, -2, 3, -1]),
        ("ceil(x)", "f2", TIES, [3, -1, 4, 0]),
        ("trunc(x)", "f4", TIES, [2, -1, 3, 0]),
        ("frac(x)", "f4", TIES, [0.5, 0.5, 0.75, 0.75]),
        ("abs(x)", "f8", TIES, [2.5, 1.5, 3.75, 0.25]),
        ("saturate(x)", "f4", singly(NAN, -1, 0.5, 7), [0, 0, 0.5, 1]),
        ("isnan(x)", "f4", SPECIAL, [1, 0, 0, 0]),
        ("isinf(x)", "f4", SPECIAL, [0, 1, 0, 0]),
        ("isfinite(x)", "f4", SPECIAL, [0, 0, 1, 1]),
        ("min(x, y)", "f4", [(1, 2), (NAN, 3), (4, NAN)], [1, 3, 4]),
        ("max(x, y)", "f8", [(1, 2), (NAN, 3), (4, NAN)], [2, 3, 4]),
        ("mad(x, y, z)", "f4", [(2, 3, 4)], [10]),
        ("fma(x, y, z)", "f8", [(1 + 2**-30, 1 - 2**-30, -1)], [-(2**-60)]),
        ("fma(x, y, z)", "f8", [(1e308, 10, -INF), (1e308, -10, 1)], [-INF, -INF]),
        ("(half)x", "f8", singly(1 + 2**-11 + 2**-40), [1 + 2**-10]),
        ("dot(float2(x, y), float2(z, 10))", "f4", [(1, 2, 3)], [23]),
        ("dot(float3(x, y, z), float3(1, 10, 100))", "f4", [(1, 2, 3)], [321]),
        ("dot(half4(x, y, z, 1), half4(1, 10, 100, 1000))", "f2", [(1, 2, 3)], [1321]),
        ("dot2add(half2(x, y), half2(300, 2), z)", "f4", [(300, 2, 0.5)], [90004.5]),
        ("dot4add_u8packed(x, y, z)", "u4", [(0xFF010203, 0x02030405, 7)], [543]),
        ("dot4add_i8packed(x, y, z)", "i4", [(-0xFEFDFD, 0x02030405, 7)], [31]),
        ("min(x, y)", "i4", [(-1, 1)], [-1]),
        ("max(x, y)", "i2", [(-1, 1)], [1]),
        ("min(x, y)", "u8", [(2**63, 1)], [1]),
        ("max(x, y)", "u4", [(ONES, 1)], [ONES]),
        ("mad(x, y, z)", "i4", [(-2, 3, 1)], [-5]),
        ("mad(x, y, z)", "u4", [(2**31 + 1, 2, 1)], [3]),
        ("reversebits(x)", "u4", singly(1, 6), [2**31, 3 << 29]),
        ("reversebits(x)", "u2", singly(1), [2**15]),
        ("countbits(x)", "u8", singly(0, 2**64 - 2), [0, 63]),
        ("firstbitlow(x)", "u4", singly(0, 12), [ONES, 2]),
        ("firstbithigh(x)", "u4", singly(0, 12, ONES), [ONES, 3, 31]),
        ("firstbithigh(x)", "i4", singly(0, -1, 12, -13), [-1, -1, 3, 3]),
        ("AddUint64(uint2(x, y), uint2(z, 0)).y", "u4", [(ONES, 5, 1), (1, 5, 1)], [6, 5]),
        ("f32tof16(asfloat(x))", "u4", singly(0x3F800000, 0xC0200000), [0x3C00, 0xC100]),
        ("asuint(f16tof32(x))", "u4", singly(0x77773C00), [0x3F800000]),
        ("x / y", "u4", [(7, 2), (7, 0), (2**31, ONES)], [3, ONES, 0]),
        ("x % y", "u8", [(7, 2), (7, 0)], [1, 2**64 - 1]),
        ("x / y", "i4", [(-7, 2), (-(2**31), -1)], [-3, -(2**31)]),
    ],
)
def test_arithmetic(expression, type, rows, expected):
    assert evaluate(expression, type, rows) == expected


def test_doubles_split_and_join():
    body = "uint low, high; asuint(d[0], low, high); w[0] = low; w[1] = high;"
    body += "d[0] = asdouble(w[2], w[3]);"
    source = shader("RWStructuredBuffer<double> d; RWStructuredBuffer<uint> w;", body)
    doubles, halves = run(source, np.array([1 + 2**-52]), words(0, 0, 2, 0x40000000))
    assert (doubles, halves[:2]) == ([2 + 2**-50], [1, 0x3FF00000])


def test_ids():
    body = "b[(id.z * 6 + id.y) * 4 + id.x] = uint4(i, dot(group, uint3(1, 10, 100)),"
    body += "dot(local, uint3(1, 10, 100)), 0);"
    source = shader("RWStructuredBuffer<uint4> b;", body, "2, 3, 2")
    expected = [
        [x % 2 + y % 3 * 2 + z % 2 * 6, x // 2 + y // 3 * 10 + z // 2 * 100, local, 0]
        for z, y, x in np.ndindex(4, 6, 4)
        for local in [x % 2 + y % 3 * 10 + z % 2 * 100]
    ]
    assert run(source, np.zeros((96, 4), "u4"), size=(4, 6, 4)) == [expected]


@EVERY_MODEL
def test_raw_buffers_end_by_the_word(model):
    body = "uint n; a.GetDimensions(n); b.Store4(0, a.Load4(4)); b.Store3(20, uint3(n, 8, 9));"
    source = shader("ByteAddressBuffer a; RWByteAddressBuffer b;", body + "b.Store(-4, 1);")
    assert run(source, words(1, 2, 3), words(*[7] * 7), model=model)[1] == [2, 3, 0, 0, 7, 12, 8]


@EVERY_MODEL
def test_structured_buffers_end_by_the_record(model):
    records = "struct R { uint a; uint2 b; }; StructuredBuffer<R> a; RWStructuredBuffer<R> b;"
    body = "uint n, s; a.GetDimensions(n, s); b[i].b = a[i + 1].b.yx; b[i].a = n * 100 + s;"
    after = run(shader(records, body, "3, 1, 1"), words(*range(8)), "u32[8]", model=model)
    assert after[1] == [212, 5, 4, 212, 0, 0, 0, 0]


@EVERY_MODEL
def test_typed_buffers_convert_their_format(model):
    buffers = "Buffer<float4> a; Buffer<int> b; RWBuffer<float4> c; RWBuffer<uint> d;"
    body = "uint status; c[i] = a.Load(i, status); d[i] = b[i] + CheckAccessFullyMapped(status);"
    given = np.array([[1.5, 2]], "f2"), np.array([-1, 300], "i2"), np.ones((2, 4), "f4"), "u8[2]"
    *_, c, d = run(shader(buffers, body, "3, 1, 1"), *given, model=model)
    assert (c, d) == ([[1.5, 2, 0, 1], [0, 0, 0, 1]], [0, 255])


@EVERY_MODEL
def test_a_flat_array_has_the_declared_channels(model):
    buffers = "Buffer<float3> a[2]; RWBuffer<float2> b; RWBuffer<double> c;"
    source = shader(buffers, "b[i] = a[1][i].zx; c[i] += a[0][i].y;", "2, 1, 1")
    given = "f32[]=1,2,3,4,5,6"
    after = run(source, given, given, "f32[4]", "f64[]=0.5,0.25", model=model)
    assert after[2:] == [[3, 1, 6, 4], [2.5, 5.25]]


@pytest.mark.parametrize("model", ["6.2", "6.6"])
def test_wide_and_narrow_access_keeps_every_bit(model):
    body = "b.Store<half2>(18, b.Load<half2>(2)); b.Store<double>(24, b.Load<double>(8));"
    source = shader("RWByteAddressBuffer b;", body + "b.Store<float>(32, b.Load<float>(12));")
    given = words(0x7C010000, 0xFFFF1234, 1, 0x7F800001, 0x5555, 0x66660000, 0, 0, 0)
    (after,) = run(source, given, model=model, flags=[HALVES])
    assert after[4:] == [0x7C015555, 0x66661234, 1, 0x7F800001, 0x7F800001]


@EVERY_MODEL
def test_constant_buffers(model):
    buffers = "cbuffer C : register(b2) { uint x; double d; uint rows[2]; }; RWBuffer<uint> b;"
    source = shader(buffers, "b[i] = rows[i] + x + (uint)d;", "3, 1, 1")
    given = words(1, 9, 0, 0x40240000, 100, 9, 9, 9, 200)
    assert run(source, given, "u32[3]", model=model)[1] == [111, 211, 11]


def test_the_kernel_abi():
    buffers = "cbuffer C { float x; uint64_t y; }; RWByteAddressBuffer b : register(u1);"
    source = shader(buffers, "b.Store2(0, uint2(x, y >> 32));")
    assert run(source, "u8[]=5", "f32=3", "u32[2]", f"u64={7 << 32}") == [[5], [3, 7]]
    with pytest.raises(UsageError, match="takes 16 bytes of scalars, not 4"):
        run(source, "u8[1]", "f32=3", "u32[2]")


@EVERY_MODEL
def test_resource_arrays(model):
    buffers = "Buffer<uint> a[2] : register(t3); Buffer<uint> more[] : register(t1, space2);"
    body = "b[i] = a[NonUniformResourceIndex(i % 2)][0] + more[NonUniformResourceIndex(i)][0];"
    source = shader(buffers + "RWBuffer<uint> b;", body, "3, 1, 1")
    given = [words(x) for x in (1, 2, 10, 20, 30)]
    assert run(source, *given, "u32[3]", model=model)[-1] == [11, 22, 31]
    with pytest.raises(mir.CompileError, match=r"index 2 is outside .* t1\[\] in space2"):
        run(source, *given[:4], "u32[3]", model=model)
    with pytest.raises(UsageError, match=r"binds t3\[2\], t1\[\] in space2, u0"):
        run(source, "u32[3]", model=model)


@EVERY_MODEL
def test_counters(model):
    buffers = "AppendStructuredBuffer<uint> a; ConsumeStructuredBuffer<uint> b;"
    source = shader(buffers, "a.Append(b.Consume());", "2, 1, 1")
    after = run(source, "u32[3]", words(4, 5, 6), words(1), words(3), model=model)
    assert after == [[0, 6, 5], [4, 5, 6], [3], [1]]


@pytest.mark.parametrize("memory", ["RWStructuredBuffer<T> m", "groupshared T m[9]"])
@pytest.mark.parametrize(("type", "top"), [("i4", -1), ("u4", ONES), ("i8", -1), ("u8", 2**64 - 1)])
def test_atomics(memory, type, top):
    names = ("Add", "And", "Or", "Xor", "Min", "Max", "Exchange")
    body = "for (uint k = 0; k < 9; k++) m[k] = 6; T old; b[9] = 0;"
    for at, name in enumerate(names):
        body += f"Interlocked{name}(m[{at}], (T){-1 if name[0] == 'M' else 3}, old); b[9] += old;"
    body += "InterlockedCompareExchange(m[7], (T)6, (T)1, old); b[9] += old;"
    body += "InterlockedCompareStore(m[8], (T)5, (T)1);"
    body += "for (uint k = 0; k < 9; k++) b[k] = m[k];"
    declared = f"typedef {TYPES[type]} T; RWStructuredBuffer<T> b; {memory};"
    given = [np.zeros(10, type)] * (2 if memory.startswith("RW") else 1)
    after = run(shader(declared, body), *given)
    assert after[0] == [9, 2, 7, 5, min(6, top), max(6, top), 3, 1, 6, 48]


@pytest.mark.parametrize("flags", [["-O3"], ["-Od"]])
def test_barriers_and_variables_of_each_thread(flags):
    declared = "RWBuffer<uint> b; groupshared uint sums[16]; static uint own[3] = {1, 2, 3};"
    body = """own[i % 3] += id.x; sums[i] = b[id.x];
        for (uint step = 8; step; step /= 2) {
            GroupMemoryBarrierWithGroupSync();
            if (i < step) sums[i] += sums[i + step];
        }
        AllMemoryBarrierWithGroupSync(); DeviceMemoryBarrier();
        b[id.x] = sums[0] * 100 + own[0] + own[1] + own[2];"""
    (after,) = run(shader(declared, body, "16, 1, 1"), words(*range(32)), size=32, flags=flags)
    assert after == [(12000 if x < 16 else 37600) + 6 + x for x in range(32)]


def test_the_largest_group_meets_at_a_newer_barrier():
    body = "g[i] = i; Barrier(GROUP_SHARED_MEMORY, GROUP_SYNC | GROUP_SCOPE); b[i] = g[1023 - i];"
    source = shader("RWBuffer<uint> b; groupshared uint g[1024];", body, "1024, 1, 1")
    assert run(source, "u32[1024]", model="6.8") == [list(reversed(range(1024)))]


@pytest.mark.parametrize("flags", [["-O3"], ["-Od", "-Zi", "-Qembed_debug"]])
def test_structs_tables_switches_and_calls(flags):
    declared = """struct S { float3 a; uint b[2]; }; groupshared S g[4][2]; RWBuffer<uint> b;
        static const uint table[2][2] = {1, 2, 3, 4};
        [noinline] uint triple(uint x) { return x * 3; }"""
    body = """g[i][1].b[i % 2] = table[i % 2][i / 2]; g[i][0].a = i;
        GroupMemoryBarrierWithGroupSync();
        switch (i) {
            case 0: b[i] = g[3][1].b[1]; break;
            case 1: b[i] = g[3 - i][0].a.y; break;
            default: b[i] = triple(i);
        }"""
    assert run(shader(declared, body, "4, 1, 1"), "u32[4]", flags=flags) == [[4, 2, 6, 9]]


VALUES = [5, -3, 8, 1, 7, 6, -2, 4, 9, 3, 3, 2]  # a wave and a half


@pytest.mark.parametrize(
    ("expression", "meaning"),
    [
        ("WaveActiveSum(x)", lambda lane, xs: sum(xs.values())),
        ("WaveActiveProduct((float)x)", lambda lane, xs: math.prod(xs.values())),
        ("WaveActiveMin(x)", lambda lane, xs: min(xs.values())),
        ("WaveActiveMax((double)x)", lambda lane, xs: max(xs.values())),
        ("WaveActiveMax((uint)x)", lambda lane, xs: max(xs.values(), key=lambda x: x & ONES)),
        ("WaveActiveBitAnd((uint)x)", lambda lane, xs: np.bitwise_and.reduce([*xs.values()])),
        ("WaveActiveBitOr((uint)x)", lambda lane, xs: np.bitwise_or.reduce([*xs.values()])),
        ("WaveActiveBitXor((uint)x)", lambda lane, xs: np.bitwise_xor.reduce([*xs.values()])),
        ("WavePrefixSum(x)", lambda lane, xs: sum(xs[at] for at in xs if at < lane)),
        ("WavePrefixProduct(x)", lambda lane, xs: math.prod(xs[at] for at in xs if at < lane)),
        ("WaveActiveCountBits(x > 3)", lambda lane, xs: sum(x > 3 for x in xs.values())),
        ("WavePrefixCountBits(x > 3)", lambda lane, xs: sum(xs[at] > 3 for at in xs if at < lane)),
        ("WaveActiveBallot(x > 2).x", lambda lane, xs: sum(2**at for at in xs if xs[at] > 2)),
        ("WaveMatch(x).x", lambda lane, xs: sum(2**at for at in xs if xs[at] == xs[lane])),
        ("WaveActiveAnyTrue(x < 0)", lambda lane, xs: min(xs.values()) < 0),
        ("WaveActiveAllTrue(x > 0)", lambda lane, xs: min(xs.values()) > 0),
        ("WaveActiveAllEqual(x > 0)", lambda lane, xs: min(xs.values()) > 0),
        ("WaveReadLaneFirst(x)", lambda lane, xs: xs[1]),
        ("WaveReadLaneAt(x, 3)", lambda lane, xs: xs[3]),
        ("WaveIsFirstLane()", lambda lane, xs: lane == 1),
        ("WaveGetLaneIndex() + 10 * WaveGetLaneCount()", lambda lane, xs: lane + 10 * WAVE),
    ],
)
def test_waves(expression, meaning):
    """The first lane of each wave is inactive."""
    body = f"int x = b[i]; if (i % {WAVE}) b[i] = {expression};"
    expected = []
    for start in (0, WAVE):
        first, *rest = VALUES[start : start + WAVE]
        active = dict(enumerate(rest, 1))
        expected += [first, *(meaning(lane, active) for lane in active)]
    source = shader("RWStructuredBuffer<int> b;", body, "12, 1, 1")
    assert run(source, np.array(VALUES, "i4")) == [expected]


@pytest.mark.parametrize("flags", [["-O3"], ["-Od"]])
def test_lanes_meet_again_after_branches_and_loops(flags):
    body = """uint total = 0;
        for (uint turn = 0; turn < b[i]; turn++) {
            total += WaveActiveCountBits(true);
            if ((i + turn) % 2) total += 10 * WaveActiveSum(turn + 1);
        }
        b[i] = total + 1000 * WaveActiveCountBits(true);"""
    turns, expected = [3, 0, 1, 4, 2, 2, 1, 3], [8000] * 8
    for turn in range(4):
        looping = [i for i in range(8) if turn < turns[i]]
        branching = [i for i in looping if (i + turn) % 2]
        for i in looping:
            expected[i] += len(looping) + (i in branching) * 10 * len(branching) * (turn + 1)
    source = shader("RWBuffer<uint> b;", body, "8, 1, 1")
    assert run(source, words(*turns), flags=flags) == [expected]


@pytest.mark.parametrize("model", ["6.6", "6.8"])
def test_a_shader_chooses_its_wave_size(model):
    source = shader("RWBuffer<uint> b; [WaveSize(32)]", "b[0] = WaveActiveSum(1);", "64, 1, 1")
    assert run(source, "u32[1]", model=model) == [[32]]


@pytest.mark.parametrize(
    ("declared", "body", "complaint"),
    [
        ("groupshared uint g[4];", "g[b.Load(0)] = 1; b.Store(0, g[i]);", "outside its group"),
        ("", "uint p[4] = {i, 1, 2, 3}; b.Store(0, p[b.Load(0)]);", "private array"),
        ("", "b.Store(b.Load(4), 1);", "address 2 in u0 is misaligned"),
        ("", "while (b.Load(0)) b.Store(4, 1);", "has not ended after 0.3 s"),
        ("", "uint x = b.Load(4); while (x % 2 == 0) x *= x; b.Store(0, x);", "has not ended"),
        ("Texture2D<uint> t;", "b.Store(0, t[id.xy]);", "t0 is not a buffer"),
        ("", "b.Store(0, QuadReadAcrossX(i));", "cannot run .* @dx.op.quadOp"),
        ("", "b.Store(0, (min16float)b.Load(0) * 3);", "minimum-precision"),
        (
            "",
            "if (i % 2) { GroupMemoryBarrierWithGroupSync(); b.Store(0, 1); }"
            "else { b.Store(4, 2); AllMemoryBarrierWithGroupSync(); }",
            "different barriers",
        ),
    ],
)
def test_faults_are_errors(monkeypatch, declared, body, complaint):
    monkeypatch.setenv("GMIR_DXIL_SECONDS", "0.3")
    with pytest.raises(mir.CompileError, match=complaint):
        run(shader("RWByteAddressBuffer b;" + declared, body, "4, 1, 1"), words(2**29, 2))


def test_a_crash_ends_only_the_worker():
    worker = Worker("the shader")
    with pytest.raises(Refusal, match="the shader crashed: Segmentation fault"):
        worker.call(signal.raise_signal, signal.SIGSEGV)
    assert worker.call(abs, -1) == 1


def test_the_command_runs_a_container_and_survives_damage(tmp_path):
    container = dxc.compile_hlsl(shader("RWBuffer<float> b;", "b[id.x] *= 2;", "2, 1, 1"))
    path, chance = tmp_path / "twice.dxil", random.Random(0)

    def command(data):
        path.write_bytes(data)
        return gmir("run", path, "--global-size", "4", "--arg", "f32[]=1,2,3")

    for data in (b"", b"DXBC", container[:-40]):
        outcome = command(data)
        assert outcome.status == 1 and "container" in outcome.errors
    for _ in range(6):
        damaged = bytearray(container)
        damaged[-chance.randrange(1, 900)] ^= 1 << chance.randrange(8)
        assert command(damaged).status in (0, 1, 2)
    assert command(container).text == "arg0 = 2.0, 4.0, 6.0\n"
