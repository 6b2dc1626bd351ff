"""Shaders on lavapipe: kernels from clang, HLSL with its own resources, and random programs."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from fuzz.compare import check, random_recipe
from harness import EXAMPLES, FIXTURES, ROOT, assert_resumes, gmir

import mir
from mir.target import find_target
from scripts.flow_graphs import family_module
from scripts.flow_on_device import faults
from targets.spirv.vulkan.reflection import reflect

SAXPY = ("--arg", "f32[]=1,2,3", "--arg", "f32[]=4,5,6", "--arg", "f32=2.5", "--arg", "i32=3")
INPUT = np.arange(64, dtype=np.int32) * 37 % 101 - 50

# Each is the body of a kernel with `global int *out, global const int *in`. A comment at its end
# lists the optional capabilities that it may need.
KERNELS = {
    "bytes": "((global char *)out)[i] = in[i] >> 1; ((global short *)out)[32 + i] = in[i] * 999;",
    "bits": "out[i] = clz(in[i]) + popcount(in[i]) * 64 + mul_hi(in[i], 1 << 30) * 4096;",
    "ids": """out[i] = get_global_size(0) + 20 * get_local_size(in[i] & 3) + 400 * get_work_dim()
        + 2000 * get_global_linear_id() + get_global_offset(0) + get_enqueued_local_size(1);""",
    "table": "static constant int t[] = {3, 1, 4, 1, 5, 9, 2, 6}; out[i] = t[in[i] & 7];",
    "variable": "static global int t[] = {3, 1, 4, 1}; out[i] = (l & 1 ? t : in)[l & 3];",
    "private": "int a[4] = {0}; a[in[i] & 3] = i; out[i] = a[i & 3];",
    "local": """local int t[16]; t[l] = in[i]; barrier(CLK_LOCAL_MEM_FENCE); out[i] = t[15 - l];""",
    "stored halves": "vstore_half(in[i] / 8.0f, i, (global half *)out);",
    "work-group": """out[i] = work_group_reduce_add(in[i]) + 3 * work_group_broadcast(in[i], 2, 1);
        out[32 + i] = work_group_scan_exclusive_min(in[i]) ^ work_group_any(in[i] > 45);
        // Int64""",
    "async copy": """local int t[20]; event_t e = async_work_group_strided_copy(t, in, 20, 3, 0);
        wait_group_events(1, &e); out[i] = t[l + 4];""",
    "sub-group": """out[i] = sub_group_scan_inclusive_add(in[i]) + sub_group_broadcast(in[i], 3)
        + get_sub_group_size() * get_num_sub_groups() + get_sub_group_id() + sub_group_all(l < 9);
        // GroupNonUniform GroupNonUniformArithmetic GroupNonUniformBallot GroupNonUniformVote""",
    "narrow sub-group": """char c = in[i]; out[i] = sub_group_scan_exclusive_min(c) * 256
        + sub_group_reduce_add(c) + sub_group_shuffle((short)in[i], (l + 1) & 7);
        // GroupNonUniform GroupNonUniformArithmetic GroupNonUniformShuffle""",
    "halves": "half h = in[i] / 2; out[i] = (h * h + (half)0.5f) * h / 4; // Float16 Int16",
    "doubles": "out[i] = sqrt((double)(in[i] + 60)) * 1000; // Float64",
    "stored doubles": """((global double *)out)[i] = round(in[i] / 4.0);
        // Float64""",
    "zeros": """float x = in[i] < -40 ? NAN : in[i] > 40 ? INFINITY : in[i] * (l & 1) * -1.0f;
        out[i] = isnan(x * 0) + 2 * isinf(x / 0) + 4 * signbit(x + 0) + 8 * signbit(0 - x);""",
    "zeros in lanes": """float x = l & 1 ? INFINITY : in[i] * -1e-30f * 1e-30f;
        float4 v = (float4)(x, 0, 1, 2) * x;
        float2 w = fma((float2)(x), (float2)(-x), (float2)(1, 0));
        out[i] = isnan(v.y) + 2 * signbit(w.y) + 4 * (v.x + v.z + v.w + w.x > 1);""",
    "wide counter": """int s = 0;
        for (long k = in[i]; k < 3L << 32; k += (l + 8L) << 28) s += in[k >> 30 & 63];
        out[i] = s;""",
    "longs": "out[i] = (in[i] * 0x123456789L) % 1000003; // Int64",
}
PRELUDE = """#pragma OPENCL EXTENSION cl_khr_fp16 : enable
kernel void k(global int *out, global const int *in) {
  int l = get_local_linear_id(), i = get_global_id(1) * 16 + get_global_id(0);
"""


def from_opencl(source):
    if not shutil.which("clang-22"):
        pytest.skip("needs clang-22")
    command = "clang-22 -x cl -cl-std=CL2.0 --target=spirv64 -O1 -S -emit-llvm -o - -".split()  # noqa: SIM905
    done = subprocess.run(command, input=source, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return mir.parse(done.stdout)


@pytest.mark.parametrize("name", KERNELS)
def test_kernel_agrees_with_the_interpreter(name):
    module = from_opencl(f"{PRELUDE}{KERNELS[name]}\n}}")
    arguments, sizes = (0 * INPUT, INPUT), {"global_size": (16, 2), "local_size": (8, 2)}
    expected = mir.launch(module, *arguments, **sizes).buffers[0]
    allowed = {"Shader", "SignedZeroInfNanPreserve", "RoundingModeRTE"}
    allowed |= set(KERNELS[name].partition("//")[2].split())
    for binary in (assert_resumes(module, "vulkan"), mir.compile(module, "vulkan", optimize=0)):
        assert find_target("vulkan").validate(binary) is None
        assert set(reflect(binary).capabilities) <= allowed
        found = mir.launch(binary, *arguments, on="vulkan", **sizes).buffers[0]
        assert found.tolist() == expected.tolist()


def test_struct_and_local_parameters():
    module = from_opencl("""typedef struct { char c; int a[3]; } S;
        kernel void k(char c, global int *out, S s, local int *t) {
          int i = get_local_id(0); t[i] = s.a[i] + s.c + c; barrier(CLK_LOCAL_MEM_FENCE);
          out[i] = t[2 - i];
        }""")
    arguments = 100, "i32[3]", "i32[]=1,10,20,30", "local[12]"
    outcome = mir.launch(module, *arguments, local_size=3, on="vulkan")
    assert outcome.buffers[1].tolist() == [131, 121, 111]


def test_kernels_of_one_module_keep_their_own_sizes():
    body = "(global int *out) { out[get_local_id(0)] = get_local_size(0); }"
    two, three = (f"__attribute__((reqd_work_group_size({size}, 1, 1)))" for size in (2, 3))
    for other, size in ((three, None), ("", 3)):
        module = from_opencl(f"{two} kernel void a{body} {other} kernel void b{body}")
        binary = assert_resumes(module, "vulkan")
        assert find_target("vulkan").validate(binary) is None
        a = mir.launch(binary, "i32[3]", entry="a", on="vulkan")
        b = mir.launch(binary, "i32[3]", entry="b", local_size=size, on="vulkan")
        assert (str(a), str(b)) == ("arg0 = 2, 2, 0", "arg0 = 3, 3, 3")


def run_shader(path, *resources, **sizes):
    module = mir.read(FIXTURES / path)
    assert find_target("vulkan").validate(assert_resumes(module, "vulkan")) is None
    return mir.launch(module, *resources, on="vulkan", **sizes).buffers


@pytest.mark.parametrize("spelling", ["spv", "dx"])
def test_shader_with_a_counter(spelling):
    settings = np.array([np.float32(2).view(np.uint32), 4], np.uint32)
    values = np.arange(64, dtype=np.float32) ** 2
    _, values, counts, counter = run_shader(
        f"hlsl/counter.{spelling}.ll", settings, values, "u32[8]", "u32[1]"
    ).values()
    assert values[:5].tolist() == [126, 124, 122, 120, 16]
    assert (sorted(counts[:4]), counter[0]) == ([0, 1, 1, 2], 4)


def test_shader_with_push_and_specialization_constants():
    found = run_shader("vulkan/own_constants.ll", "i32[4]", "i32=100", "i32=7")
    assert found[0].tolist() == [105, 12, 105, 12]


def test_shader_with_members_of_blocks():
    assert run_shader("vulkan/block_members.ll", "i32[]=4,5,6", "i32[3]")[1].tolist() == [0, 0, 6]


def test_shader_with_records():
    chance = np.random.default_rng(0)
    lights, scene = chance.random((3, 7), np.float32), chance.random(16, np.float32)
    masks = lights.view(np.uint32)[:, 6] = 0x0F, 0xAA, 0
    scene.view(np.uint32)[13] = len(lights)
    normals = chance.random((512, 4), np.float32) - 0.25
    shade = run_shader("hlsl/structs.spv.ll", normals, scene, 0 * normals, lights)[2]
    for at in (y * 64 + x for y in range(8) for x in range(8)):
        expected = scene[:4] + sum(
            light[:4] * np.clip(normals[at] @ light[:4], 0, 1) * scene[4 + 4 * index]
            for index, light in enumerate(lights)
            if not masks[index] >> at % 32 & 1
        )
        assert shade[at] == pytest.approx(expected, rel=1e-5)


def test_shader_with_an_array_and_waves():
    wide = np.arange(64, dtype=np.uint64) * np.uint64(0x0123456789ABCDEF >> 4)
    inputs = np.ones((4, 64), np.float32)
    inputs[0, 3] = inputs[1, 33] = inputs[0, 40] = np.nan
    inputs[0, 9] = inputs[1, 50] = np.inf
    out = run_shader("vulkan/classes.ll", "u32[256]", wide, *inputs, global_size=64)[0]
    x, y, bits, history = out.reshape(64, 4).T
    seen = np.concatenate([inputs[0, :32], inputs[1, 32:]])
    wave = np.flatnonzero(y == 7)[1]  # the device chooses its size
    classes = np.where(np.isinf(seen), 1, 2)
    assert list(x) == list(np.isnan(seen) + classes.reshape(-1, wave).sum(1).repeat(wave))
    assert list(y) == [7 if at % wave == 0 else each for at, each in enumerate(classes)]
    assert list(bits) == [int(each).bit_count() for each in wide]
    assert list(history) == [int(f"{at + at % 6:032b}"[::-1], 2) for at in range(64)]


def test_typed_buffers():
    signed, halves, _ = run_shader(
        "vulkan/texels.ll", "i32[]=7,0,0", "f16[]=1,2,3,4", "u64[5]"
    ).values()
    assert (signed.tolist(), halves.tolist()) == ([-5, 3 * 5 + 7, 0], [1, 2, 6, 8])


def test_random_programs():
    assert check([random_recipe(seed) for seed in range(12)], "vulkan") > 8


@pytest.mark.parametrize("seed", [0, 1, 15, 65])
def test_random_control_flow(seed):
    assert list(faults(seed, 10, "vulkan")) == []


def test_own_lowerings_are_right():
    names = "subtract_whole_multiples", "copy_sign_in_high_word"
    assert gmir("rules", "-t", "vulkan", "--check", *names).text.startswith("2 rules pass")


def test_nesting_is_limited():
    assert mir.compile(mir.parse(family_module("nested-ifs", 40)), "vulkan")
    with pytest.raises(mir.CompileError, match="deeper than SPIR-V's 1023 levels"):
        mir.compile(mir.parse(family_module("nested-ifs", 2060)), "vulkan", optimize=0)


def test_running_a_binary(tmp_path):
    binary = tmp_path / "saxpy.spv"
    assert gmir("compile", EXAMPLES / "saxpy.mir", "-t", "vulkan", "-o", binary).status == 0
    assert gmir("run", binary, "--global-size", 3, *SAXPY).text.startswith("arg0 = 11.0, 14.5, 18")
    assert "takes 8 bytes of scalars, not 4" in gmir("run", binary, *SAXPY[:-2]).errors
    assert "write a scalar as f32=2.5" in gmir("run", binary, *SAXPY[:-1], "3").errors
    assert "give one --arg each, not 1" in gmir("run", binary, *SAXPY[2:]).errors
    assert "work-items in a group" in gmir("run", binary, "--local-size", 60000, *SAXPY).errors
    binary.write_bytes(binary.read_bytes()[:-8])
    assert "is damaged" in gmir("run", binary, "--on", "vulkan", *SAXPY).errors


def test_missing_driver(monkeypatch):
    for name in ("VK_ICD_FILENAMES", "VK_DRIVER_FILES"):
        monkeypatch.setenv(name, str(ROOT / "no-driver.json"))
    command = [sys.executable, "-m", "mir", "run", EXAMPLES / "saxpy.mir", "--on", "vulkan", *SAXPY]
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT)
    assert done.returncode == 2 and "mesa-vulkan-drivers" in done.stderr


def test_description(tmp_path):
    inputs = (FIXTURES / name for name in ("vulkan/abi.ll", "vulkan/classes.ll"))
    assert gmir("compile", *inputs, "-t", "vulkan", "--describe", "-o", tmp_path).status == 0
    abi, classes = (json.loads((tmp_path / f"{x}.json").read_text()) for x in ("abi", "classes"))
    kernel = abi["kernels"]["scale"]
    assert (abi["features"], abi["properties"]) == ([], ["shaderSignedZeroInfNanPreserveFloat32"])
    assert (kernel["local_size"], kernel["local_size_ids"]) == (None, [0, 1, 2])
    assert [each.get("offset") for each in kernel["arguments"]] == [None, 0, None, 4, 8]
    assert (kernel["push_constant_bytes"], kernel["resources"][0]["binding"]) == (12, 1)
    assert "shaderStorageBufferArrayDynamicIndexing" in classes["features"]
    assert "arithmetic" in classes["subgroup_operations"]
    assert [each["count"] for each in classes["kernels"]["main"]["resources"]] == [1, 1, 4]
    assert gmir("compile", EXAMPLES / "saxpy.mir", "--describe", "-o", tmp_path).status == 2


def test_assembly_gives_the_same_words():
    binary = mir.compile(mir.read(FIXTURES / "hlsl/structs.spv.ll"))
    text = find_target("vulkan").disassemble(binary).encode()
    command = ["spirv-as", "--preserve-numeric-ids", "--target-env", "vulkan1.2", "-", "-o", "-"]
    assert subprocess.run(command, input=text, capture_output=True).stdout[20:] == binary[20:]
