"""Images, samplers, events and printf run as they do when Intel's runtime builds the source.

clang 15 writes pointers, typed or opaque, where clang 22 writes handle types.
"""

import shutil
import subprocess
import warnings

import numpy as np
import pytest
from harness import assert_resumes, assert_valid

import mir

cl = pytest.importorskip("pyopencl")

SOURCE = """
constant sampler_t smooth = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_REPEAT | CLK_FILTER_LINEAR;
constant sampler_t edge = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;

__attribute__((noinline)) float4 fetch(read_only image2d_t image, sampler_t sampler, int2 place) {
    return read_imagef(image, sampler, place);
}

kernel void k(read_only image2d_t flat, read_only image3d_t solid, sampler_t given,
              write_only image2d_t drawn, global float4 *out) {
    local float4 shared[4];
    int x = get_global_id(0);
    out[x] = fetch(flat, edge, (int2)(x + 2, 1)) + 2 * fetch(flat, given, (int2)(x - 1, 0));
    out[x + 4] = read_imagef(flat, smooth, (float2)(x * 0.375f, 1.25f));
    out[x + 8] = convert_float4(read_imageui(solid, (int4)(x, 1, 2, 0)));
    out[x + 12] = convert_float4(get_image_dim(solid)) + get_image_height(flat) * 16;
    out[x + 16] = (float4)(get_image_channel_order(flat), get_image_channel_data_type(solid), 0, 0);
    write_imagef(drawn, (int2)(x, 0), out[x] + 1);
    barrier(CLK_GLOBAL_MEM_FENCE);
    event_t copied = async_work_group_copy(shared, out + 4, 4, 0);
    wait_group_events(1, &copied);
    out[x + 20] = shared[3 - x];
    if (x == 1) printf("%d %s %.2f %v2hld\\n", x, "and", 0.5f, (int2)(x, 7));
}
"""
COMPILERS = {
    "22": "clang-22 --target=spirv64 -O2",
    "22-O0": "clang-22 --target=spirv64 -O0",
    "15-typed": "clang-15 --target=spir64 -O0 -Xclang -no-opaque-pointers",
    "15-opaque": "clang-15 --target=spir64 -O2 -Xclang -opaque-pointers",
}


def run(source_or_binary):
    context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
    queue, flags = cl.CommandQueue(context), cl.mem_flags

    def image(data):
        kind = cl.channel_type.FLOAT if data.dtype == "f4" else cl.channel_type.UNSIGNED_INT8
        format = cl.ImageFormat(cl.channel_order.RGBA, kind)
        return cl.create_image(context, flags.COPY_HOST_PTR, format, data.shape[-2::-1], None, data)

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = cl.Program(context, source_or_binary).build()
    drawn, out = np.zeros((1, 4, 4), "f4"), np.zeros((24, 4), "f4")
    arguments = (
        image(np.arange(32, dtype="f4").reshape(2, 4, 4)),
        image(np.arange(96, dtype="u1").reshape(3, 2, 4, 4)),
        cl.Sampler(context, False, cl.addressing_mode.CLAMP, cl.filter_mode.NEAREST),
        image(drawn),
        cl.Buffer(context, flags.COPY_HOST_PTR, hostbuf=out),
    )
    program.k(queue, (4,), (4,), *arguments)
    cl.enqueue_copy(queue, drawn, arguments[3], origin=(0, 0), region=(4, 1))
    cl.enqueue_copy(queue, out, arguments[4])
    queue.finish()
    return drawn.tolist(), out.tolist()


@pytest.fixture(scope="module")
def expected():
    return run(SOURCE)


@pytest.mark.parametrize("compiler", COMPILERS)
def test_handles_and_printf(compiler, expected, capfd):
    command = f"{COMPILERS[compiler]} -x cl -cl-std=CL1.2 -S -emit-llvm -o - -".split()
    if not shutil.which(command[0]):
        pytest.skip(f"needs {command[0]}")
    text = subprocess.run(command, input=SOURCE, capture_output=True, text=True, check=True).stdout
    module = mir.parse(text)
    assert_valid(mir.compile(module, "spirv64", optimize=0))
    binary = assert_resumes(module, "spirv64")
    assert_valid(binary)
    capfd.readouterr()
    assert run(binary) == expected
    assert capfd.readouterr().out == "1 and 0.50 1,7\n"
