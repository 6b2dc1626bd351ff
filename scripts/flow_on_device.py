"""Compiles random control-flow graphs, validates them, and compares a device's values with LLVM's.

    python scripts/flow_on_device.py --count 10000 --target vulkan

The expected values come from LLVM's code for this machine, so they owe nothing to gmir.
"""

import argparse
import ctypes
import os
import re
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import llvmlite.binding as llvm
import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import mir
from mir.target import MODULES, find_target
from scripts.flow_graphs import random_module

ITEMS = 16  # two of lavapipe's sub-groups
BUILT_INS = """
@work_item = global i64 0
define i64 @_Z13get_global_idj(i32) {
  %id = load volatile i64, ptr @work_item
  ret i64 %id
}
define void @_Z7barrierj(i32) { ret void }
"""


def on_host(text: str, kernels: list[str]) -> Iterator[np.ndarray]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    text = re.sub(r"target triple.*|declare.*|spir_kernel|spir_func", "", text)
    machine = llvm.Target.from_default_triple().create_target_machine(opt=0)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(text + BUILT_INS), machine)
    engine.finalize_object()
    work_item = ctypes.c_int64.from_address(engine.get_global_value_address("work_item"))
    for name in kernels:
        kernel = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(engine.get_function_address(name))
        out = np.zeros(ITEMS, np.uint32)
        for item in range(ITEMS):
            work_item.value = item
            kernel(out.ctypes.data)
        yield out


def faults(seed: int, count: int, target: str) -> Iterator[str]:
    """Of one module of so many kernels. Odd seeds are optimized."""
    text, kernels = random_module(seed, count), [f"k{index}" for index in range(count)]
    binary = mir.compile(mir.parse(text), target, optimize=seed % 2, local_size=ITEMS)
    if complaint := find_target(target).validate(binary):
        yield f"seed {seed} is invalid: {complaint}"
        return
    for name, expected in zip(kernels, on_host(text, kernels), strict=True):
        found = mir.launch(binary, np.zeros(ITEMS, np.uint32), entry=name, on=target).buffers[0]
        if not np.array_equal(found, expected):
            yield f"seed {seed}, @{name}: {found.tolist()}, not {expected.tolist()}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("-n", "--count", type=int, default=10_000, help="how many graphs")
    add("--seed", type=int, default=0, help="the first module's; each has the next")
    add("-t", "--target", default="vulkan", choices=MODULES)
    add("--batch", type=int, default=10, help="graphs in one module")
    options = parser.parse_args()
    os.environ.setdefault("GALLIVM_PERF", "nopt")  # lavapipe would spend most of the time in LLVM
    began, failures = time.monotonic(), 0
    for seed, done in enumerate(range(0, options.count, options.batch), options.seed):
        for fault in faults(seed, min(options.batch, options.count - done), options.target):
            print(fault, flush=True)
            failures += 1
    print(f"{options.count} graphs, {failures} faults, in {time.monotonic() - began:.0f} s")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
