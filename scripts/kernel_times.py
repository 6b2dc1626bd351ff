"""Times the example kernels on OpenCL, as compiled by gmir and by llc-22 -O0, and sizes them."""

import math
import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np

import mir

EXAMPLES = Path(__file__).parent.parent / "examples"
CLANG = ["clang-22", "-cl-std=CL1.2", "--target=spirv64", "-S", "-emit-llvm"]
MANY = 1 << 20
Launch = tuple[tuple[int, ...], tuple[int, ...], list[Any]]


def launches() -> dict[str, Launch]:
    """Each kernel's global size, local size and arguments."""
    chance = np.random.default_rng(0)

    def floats(count: int) -> Any:
        return chance.uniform(-1, 1, count).astype(np.float32)

    def numbers(count: int, type: Any, below: int = 250) -> Any:
        return chance.integers(1, below, count).astype(type)

    pixels = [numbers(4 * MANY, np.uint8), numbers(MANY, np.int16), numbers(4 * MANY, np.uint8)]
    return {
        "collatz": (
            (1 << 15,),
            (64,),
            [numbers(MANY, np.uint32), numbers(MANY, np.uint64, 1 << 30)],
        ),
        "matmul": ((256, 256), (8, 8), [*map(floats, [1 << 16] * 3), np.int32(256), np.int32(256)]),
        "mixer": ((1 << 18,), (64,), [numbers(MANY, np.uint32), np.uint64(12345)]),
        "nbody": ((2048,), (64,), [floats(8192), floats(8192), np.int32(2048)]),
        "pixels": ((MANY,), (64,), [*pixels, numbers(MANY, np.uint8), np.uint8(77)]),
        "reduce": ((MANY,), (64,), [numbers(MANY, np.uint32), numbers(MANY, np.uint32)]),
        "saxpy": (
            (4 * MANY,),
            (64,),
            [*map(floats, [4 * MANY] * 2), np.float32(2), np.int32(4 * MANY)],
        ),
        "stencil": ((128, 128, 128), (16, 2, 2), [*map(floats, [2 * MANY] * 2), floats(4)]),
    }


def best_times(binaries: list[bytes], name: str, launch: Launch, runs: int) -> list[float]:
    """In milliseconds. The binaries take turns, on the same buffers."""
    import pyopencl as cl

    context = cl.Context(cl.get_platforms()[0].get_devices())
    queue = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
    whole, group, values = launch
    copy = cl.mem_flags.COPY_HOST_PTR
    arguments = [cl.Buffer(context, copy, hostbuf=x) if x.ndim else x for x in values]
    kernels = [cl.Kernel(cl.Program(context, binary).build(), name) for binary in binaries]
    best = [math.inf] * len(kernels)
    for _ in range(runs):
        for index, kernel in enumerate(kernels):
            event = kernel(queue, whole, group, *arguments)
            event.wait()
            best[index] = min(best[index], (event.profile.end - event.profile.start) / 1e6)
    return best


def compare_kernels(runs: int) -> None:
    os.environ.setdefault("OCL_ICD_VENDORS", str(Path(sys.prefix, "lib", "libintelocl.so")))
    warnings.simplefilter("ignore")
    print("| kernel | gmir | llc | time, gmir to llc |\n| --- | --- | --- | --- |")
    for level in ("-O2", "-O0"):
        ratios = []
        for name, launch in launches().items():
            with tempfile.TemporaryDirectory() as scratch:
                source, theirs = Path(scratch, "kernel.ll"), Path(scratch, "kernel.spv")
                subprocess.run([*CLANG, level, EXAMPLES / f"{name}.cl", "-o", source], check=True)
                subprocess.run(["llc-22", "-O0", "-filetype=obj", source, "-o", theirs], check=True)
                binaries = [mir.compile(mir.read(source)), theirs.read_bytes()]
            times = best_times(binaries, name, launch, runs)
            ratios.append(times[0] / times[1])
            cells = (
                f"{ms:.2f} ms, {len(each)} bytes" for ms, each in zip(times, binaries, strict=True)
            )
            print(f"| {name}, clang {level} | {' | '.join(cells)} | {ratios[-1]:.2f} |", flush=True)
        print(
            f"| geometric mean, clang {level} | | | {math.prod(ratios) ** (1 / len(ratios)):.2f} |"
        )
