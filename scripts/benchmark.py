"""Times whole gmir processes beside llc-22 -O0, in turns, and prints the best of some runs."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).parent.parent
GMIR = [sys.executable, "-m", "mir"]
LLC = ["llc-22", "-O0", "-filetype=obj"]
Command = Sequence[Any]


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def measure(commands: Sequence[Command]) -> Cost:
    """Of some commands in a row: their total time, and the most memory that one took."""
    environment = {
        key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"
    }
    began, peak = time.perf_counter(), 0
    for command in commands:
        process = subprocess.Popen(command, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"failed: {' '.join(map(str, command))}")
        peak = max(peak, usage.ru_maxrss)
    return Cost(time.perf_counter() - began, peak / (1 << (20 if sys.platform == "darwin" else 10)))


def compare(name: str, ours: Command, theirs: Sequence[Command], runs: int) -> None:
    turns = [(measure([ours]), measure(theirs)) for _ in range(runs)]
    gmir, peer = (min(costs) for costs in zip(*turns, strict=True))
    cells = (f"{cost.seconds:.3f} s, {cost.megabytes:.0f} MB" for cost in (gmir, peer))
    print(f"| {name} | {' | '.join(cells)} | {peer.seconds / gmir.seconds:.1f} |", flush=True)


def works(command: Command) -> bool:
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


def time_generated(size: int, scratch: Path, compile: Command, runs: int) -> None:
    source, fixture, out = scratch / "generated.ll", scratch / "generated.mir", scratch / "out"
    # Another process makes it, because a child's peak memory starts at its parent's.
    with source.open("w") as file:
        subprocess.run(
            [sys.executable, ROOT / "scripts/kernels.py", str(size)], stdout=file, check=True
        )
    measure([[*GMIR, "opt", source, "-o", fixture]])
    fixture.write_text(fixture.read_text().replace("target: spirv64\n", "", 1))
    for path in (source, fixture):
        name = f"{size:,} instructions, {path.suffix}"
        compare(name, [*compile, path, "-o", out], [[*LLC, source, "-o", out]], runs)


def time_folder(folder: Path, scratch: Path, compile: Command, runs: int) -> None:
    out = scratch / "out"
    paths = [path for path in sorted(folder.glob("*.ll")) if works([*LLC, path, "-o", out])]
    paths = [path for path in paths if works([*compile, path, "-o", out])]
    if not paths:
        sys.exit(f"{folder} has no .ll file that both compile")
    ours, theirs = (
        [*compile, *paths, "-o", f"{scratch}/batch/"],
        [[*LLC, path, "-o", out] for path in paths],
    )
    compare(f"{len(paths)} files of {folder.name}, one llc each", ours, theirs, runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to gmir: --a=b.")
    parser.add_argument("folders", nargs="*", type=Path, metavar="FOLDER", help="of .ll files")
    parser.add_argument("--size", type=int, action="append", help="instructions to generate")
    parser.add_argument("--runs", type=int, default=5)
    options, flags = parser.parse_known_args()
    compile = [*GMIR, "compile", *flags]
    measure([[*GMIR, "warm"]])
    print("| input | gmir | peer | times as fast |\n| --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        small = [*compile, ROOT / "examples/saxpy.mir", "-o", scratch / "out"]
        imports = [sys.executable, "-c", "import attrs, argparse, yaml"]
        compare("saxpy.mir, against Python's imports", small, [imports], 4 * options.runs)
        for size in options.size or ([] if options.folders else [200_000, 1_000_000]):
            time_generated(size, scratch, compile, options.runs)
        for folder in options.folders:
            time_folder(folder, scratch, compile, options.runs)


if __name__ == "__main__":
    main()
