"""Times whole gmir processes beside llc-22 -O0, in turns, and prints the best of some runs.

The parts are: small (one file), large (generated modules), batch (500 small files), api, shapes
(how costs grow) and kernels (how fast the output runs). The default is small and large.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

from scripts import awkward
from scripts.kernels import for_amdgpu, generate

ROOT = Path(__file__).parent.parent
GMIR = [sys.executable, "-m", "mir"]
LLC = ["llc-22", "-O0", "-filetype=obj"]
TARGETS = {
    "spirv64": [],
    "vulkan": ["--local-size=64", "--local-arg-bytes=1024"],
    "dxil": ["--local-size=64", "--local-arg-bytes=1024"],
    "amdgpu": [],
}
Command = Sequence[Any]


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.3f} s, {self.megabytes:.0f} MB"


def measure(*commands: Command) -> Cost:
    """Of some commands in a row: their total time, and the most memory that one took."""
    environment = dict(os.environ, PYTHONDONTWRITEBYTECODE="", GMIR_VERIFY="")
    began, peak = time.perf_counter(), 0
    for command in commands:
        _, status, usage = os.wait4(subprocess.Popen(command, env=environment).pid, 0)
        if status:
            sys.exit(f"failed: {' '.join(map(str, command))}")
        peak = max(peak, usage.ru_maxrss)
    return Cost(time.perf_counter() - began, peak / (1 << (20 if sys.platform == "darwin" else 10)))


def works(command: Command) -> bool:
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    """In another process, because a child's peak memory starts at its parent's."""
    with get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def write(path: Path, make: Callable[[int], str], size: int) -> None:
    path.write_text(make(size))


def amdgpu_kernels(size: int) -> str:
    return for_amdgpu(generate(size))


def best_in_process(path: Path, target: str, runs: int) -> tuple[float, float]:
    import mir

    options = {"local_size": (64,)} if TARGETS[target] else {}
    times = []
    for _ in range(runs + 1):
        began = time.perf_counter()
        mir.compile(mir.read(path), target, **options)
        times.append(time.perf_counter() - began)
    return times[0], min(times)


class Benchmark:
    def __init__(self, scratch: Path, target: str, runs: int, sizes: list[int]) -> None:
        self.scratch, self.target, self.runs, self.sizes = scratch, target, runs, sizes
        self.out = scratch / "out"
        self.compile = [*GMIR, "compile", f"--target={target}", *TARGETS[target]]
        self.llc = [*LLC, "-global-isel", "-mcpu=gfx1100"] if target == "amdgpu" else LLC
        self.generate = amdgpu_kernels if target == "amdgpu" else generate

    def compare(self, name: str, ours: list[Command], theirs: list[Command], runs: int = 0) -> None:
        """Each of ours gets a row."""
        turns = [[*map(measure, ours), measure(*theirs)] for _ in range(runs or self.runs)]
        *costs, peer = map(min, zip(*turns, strict=True))
        for command, cost in zip(ours, costs, strict=True):
            suffix = f", `{command[-1].suffix}`" * (len(ours) > 1)
            ratio = peer.seconds / cost.seconds
            print(f"| {self.target} | {name}{suffix} | {cost} | {peer} | {ratio:.2f} |", flush=True)

    def small(self) -> None:
        ours = [*self.compile, "-o", self.out, ROOT / "examples/saxpy.mir"]
        imports = [sys.executable, "-c", "import attrs, argparse, yaml"]
        self.compare("one small file; the peer only imports", [ours], [imports], 5 * self.runs)

    def large(self) -> None:
        paths = [self.scratch / f"large.{suffix}" for suffix in ("ll", "mir", "bc")]
        for size in self.sizes if self.target != "dxil" else ():  # a container has one kernel
            apart(write, paths[0], self.generate, size)
            measure(
                [*GMIR, "opt", paths[0], "-o", paths[1]], ["llvm-as-22", paths[0], "-o", paths[2]]
            )
            ours = [[*self.compile, "-o", self.out, path] for path in paths]
            self.compare(
                f"{size:,} instructions", list(ours), [[*self.llc, paths[0], "-o", self.out]]
            )

    def batch(self) -> None:
        paths = [self.scratch / f"small{seed}.ll" for seed in range(500)]
        for seed, path in enumerate(paths):
            text = generate(140, seed)
            path.write_text(for_amdgpu(text) if self.target == "amdgpu" else text)
        self.files("500 small files, one llc each", paths, 1)

    def files(self, name: str, paths: list[Path], runs: int = 0) -> None:
        ours = [*self.compile, "-o", f"{self.scratch}/batch/", *paths]
        self.compare(name, [ours], [[*self.llc, path, "-o", self.out] for path in paths], runs)

    def folder(self, folder: Path) -> None:
        """The files that both compile: as a batch, and linked into one module."""
        paths = [
            path for path in sorted(folder.glob("*.ll")) if works([*self.llc, path, "-o", self.out])
        ]
        paths = [path for path in paths if works([*self.compile, path, "-o", self.out])]
        if not paths:
            sys.exit(f"{folder} has no .ll file that both compile")
        self.files(f"{len(paths)} files of {folder.name}, one llc each", paths)
        parts = [self.scratch / f"part{number}.ll" for number in range(len(paths))]
        for number, (path, part) in enumerate(zip(paths, parts, strict=True)):
            text = path.read_text(encoding="utf-8")
            for name in re.findall(r"(?m)^define [^@]*(@[\w.]+)\(|^(@[\w.]+) =", text):
                text = re.sub(rf"({re.escape(''.join(name))})(?![\w.])", rf"\1.{number}", text)
            part.write_text(text, encoding="utf-8")
        linked = self.scratch / "linked.ll"
        if self.target != "dxil" and works(["llvm-link-22", "-S", *parts, "-o", linked]):
            self.files("the same, linked into one", [linked])

    def api(self) -> None:
        path = self.scratch / "api.ll"
        for size in (140, *self.sizes[: self.target != "dxil"]):
            apart(write, path, self.generate, size)
            first, best = apart(best_in_process, path, self.target, self.runs)
            times = f"{first:.4f} s, then {best:.4f} s"
            print(f"| {self.target} | {size:,} instructions, in Python | {times} | | |")

    def shapes(self) -> None:
        """The last column is how many times the time and the memory grow."""
        path = self.scratch / "shape.ll"
        for shape in awkward.SHAPES:
            name, costs = shape.__name__.replace("_", " "), []
            for size in (15_000, 150_000):
                apart(write, path, shape, size)
                if works(command := [*self.compile, path, "-o", self.out]):
                    costs.append(min(measure(command) for _ in range(min(self.runs, 2))))
            growth = (
                ", ".join(f"{b / a:.1f}" for a, b in zip(*costs, strict=True)) if costs[1:] else ""
            )
            cells = " | ".join(map(str, [*costs, "refused", "refused"][:2]))
            print(
                f"| {self.target} | {name}: 15,000, then 150,000 | {cells} | {growth} |", flush=True
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART_OR_FOLDER", help="a folder has .ll files")
    parser.add_argument("-t", "--target", action="append", choices=TARGETS, help="may be repeated")
    parser.add_argument("--size", type=int, action="append", help="of a large module")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_intermixed_args()
    parts, sizes = options.parts or ["small", "large"], options.size or [200_000, 1_000_000]
    if unknown := [each for each in parts if each not in PARTS and not Path(each).is_dir()]:
        parser.error(f"'{unknown[0]}' is neither a part nor a folder")
    measure([*GMIR, "warm"])
    print("| target | input | gmir | peer | times as fast |\n| --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        for target in options.target or ["spirv64"]:
            benchmark = Benchmark(Path(scratch), target, options.runs, sizes)
            for part in (each for each in parts if each != "kernels"):
                getattr(benchmark, part)() if part in PARTS else benchmark.folder(Path(part))
    if "kernels" in parts:
        from scripts.kernel_times import compare_kernels

        compare_kernels(20 * options.runs)


PARTS = ("small", "large", "batch", "api", "shapes", "kernels")

if __name__ == "__main__":
    main()
