"""The kernels in amdgpu_kernels/, compiled by LLVM, so that the emulator meets foreign code.

A kernel's first line is `launch: GLOBAL / LOCAL : ARG...`. The interpreter gives its results.
"""

import functools
import re
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

import mir
from mir.run.launches import Launch
from mir.run.running import plan

FOLDER = Path(__file__).with_name("amdgpu_kernels")
NAMES = sorted(path.stem for path in FOLDER.glob("*.cl"))
CLANG = "clang-22 -cl-std=CL1.2 -cl-fp32-correctly-rounded-divide-sqrt -O2 -S -emit-llvm -o -"
FOR_GFX1100 = "-target amdgcn-amd-amdhsa -mcpu=gfx1100 -nogpulib"
MACHINE = "-mcpu=gfx1100 -o -"
SPECIAL = [0.5, -0.5, 1.5, 2.5, -2.5, 0.49999997, 8388609.0, 0.0, -0.0, np.inf, -np.inf, np.nan]


def tool(command: str, *paths: Path, stdin: bytes = b"") -> bytes:
    done = subprocess.run([*command.split(), *paths], input=stdin, capture_output=True, timeout=60)
    assert not done.returncode, done.stderr.decode()
    return done.stdout


def llc(ir: bytes, flags: str = "") -> str:
    return tool(f"llc-22 -O2 -mtriple=amdgcn-amd-amdhsa {MACHINE} {flags}", stdin=ir).decode()


@functools.cache
def assembly(name: str, flags: str = "") -> str:
    paths = FOLDER / "builtins.h", FOLDER / f"{name}.cl"
    return llc(tool(f"{CLANG} {FOR_GFX1100} -include", *paths), flags)


def link(text: str) -> bytes:
    command = f"llvm-mc-22 -triple=amdgcn-amd-amdhsa -filetype=obj {MACHINE}"
    with tempfile.TemporaryDirectory() as folder:
        unlinked = Path(folder, "kernel.o")
        unlinked.write_bytes(tool(command, stdin=text.encode()))
        return tool("ld.lld-22 -shared -o -", unlinked)


class Case(NamedTuple):
    module: mir.Module
    launch: Launch
    expected: dict[int, np.ndarray]
    is_exact: bool

    def check(self, buffers: dict[int, np.ndarray]) -> None:
        """Floats may differ as contraction and OpenCL's error bounds allow."""
        for index, wanted in self.expected.items():
            if wanted.dtype.kind == "f" and not self.is_exact:
                slack = 2e-4 if wanted.itemsize == 4 else 1e-12
                np.testing.assert_allclose(buffers[index], wanted, slack, slack)
            else:
                np.testing.assert_array_equal(buffers[index], wanted)


@functools.cache
def case(name: str) -> Case:
    source = FOLDER / f"{name}.cl"
    line = re.match(r"// launch: (\S+) / (\S+) : ([^,\n]*)(, exact)?", source.read_text())
    assert line
    whole, local = ([int(n) for n in sizes.split(",")] for sizes in line.group(1, 2))
    chance = np.random.default_rng(0)
    arguments = [_draw(each, chance) for each in line[3].split()]
    module = mir.parse(tool(f"{CLANG} -target spir64", source).decode(), f"{name}.ll")
    expected = mir.launch(module, *arguments, entry=name, global_size=whole, local_size=local)
    return Case(
        module, plan(module, arguments, name, whole, local), expected.buffers, bool(line[4])
    )


def _draw(text: str, chance: np.random.Generator) -> np.ndarray | str:
    """`i32[64]`, `i32[64]:0..9` and `f32[64]:special` are random buffers. Others are as --arg."""
    found = re.fullmatch(r"([iuf])(\d+)\[(\d+)\](?::(\S+))?", text)
    if not found:
        return text
    dtype, count, spread = np.dtype(f"{found[1]}{int(found[2]) // 8}"), int(found[3]), found[4]
    if spread == "any":  # exponents at both ends of the range are the likeliest to go wrong
        limits = np.finfo(dtype)
        ends = [limits.minexp - 3, limits.minexp + 9, 0, 0, limits.maxexp - 5]
        powers = chance.choice(ends, count) + chance.integers(-8, 5, count)
        numbers = np.ldexp(chance.uniform(-1, 1, count), powers).astype(dtype)
        return np.where(
            chance.random(count) < 0.1, chance.choice(SPECIAL[-5:], count), numbers
        ).astype(dtype)
    if dtype.kind == "f":
        return (chance.choice(SPECIAL, count) if spread else chance.uniform(-3, 3, count)).astype(
            dtype
        )
    low, high = (
        map(int, spread.split("..")) if spread else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    )
    return chance.integers(low, high, count, dtype)
