"""The long differential run: random programs through every stage and on a device.

Each failure is shrunk and saved as MIR, with the buffer that it reads. docs/running.md has more.
"""

import argparse
import multiprocessing
import os
import sys
import time
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(ROOT / "tests"), str(ROOT)]
os.environ.setdefault("OCL_ICD_VENDORS", str(Path(sys.prefix, "lib", "libintelocl.so")))
os.environ.setdefault("GMIR_JIT", "1")
os.environ.setdefault("CL_CONFIG_USE_VECTORIZER", "False")  # Intel's is slow, and not under test

import dxc  # noqa: E402
from fuzz import compare  # noqa: E402

from mir.target import MODULES  # noqa: E402

os.environ.setdefault("GMIR_DXCOMPILER", dxc.library_path())

Recipe = list[tuple[str, int]]
PATIENCE = 180  # seconds, for one batch
NO_DRIVER_OPTIMIZER = {"PYOPENCL_BUILD_OPTIONS": "-cl-opt-disable"}


def serve(connection: Any, settings: dict[str, Any], environment: dict[str, str]) -> None:
    os.environ.update(environment)
    while True:
        recipes = connection.recv()
        try:
            connection.send(compare.check(recipes, **settings))
        except Exception as error:
            connection.send(f"{type(error).__name__}: {error}")


class Worker:
    """Checks in a process of its own, since a wrong kernel can crash or hang the driver."""

    def __init__(self, settings: dict[str, Any], environment: dict[str, str]) -> None:
        self.settings = settings, environment
        self.start()

    def start(self) -> None:
        self.connection, other = multiprocessing.Pipe()
        self.process = multiprocessing.Process(
            target=serve, args=(other, *self.settings), daemon=True
        )
        self.process.start()
        other.close()

    def check(self, recipes: list[Recipe]) -> int | str:
        """How many programs were compared, or what went wrong."""
        self.connection.send(recipes)
        try:
            if self.connection.poll(PATIENCE):
                answer: int | str = self.connection.recv()
                return answer
            problem = "no answer"
        except EOFError:
            problem = "the process died"
        self.process.kill()
        self.process.join()
        self.start()
        return problem


def report(worker: Worker, seed: int, problem: str, verdict: str, folder: Path) -> None:
    def fails_alike(shorter: Recipe) -> bool:
        return str(worker.check([shorter]))[:24] == problem[:24]

    recipe = compare.shrink(compare.random_recipe(seed), fails_alike)
    kinds = " ".join(kind for kind, _ in recipe)
    print(f"seed {seed} {verdict}: {kinds}: {str(worker.check([recipe]))[:600]}", flush=True)
    module, (program,) = compare.build([recipe])
    inputs, outputs = program.arguments()
    folder.mkdir(parents=True, exist_ok=True)
    np.save(folder / f"{seed}.npy", inputs)
    sizes = f"--global-size {compare.ITEMS} --local-size {compare.ITEMS}"
    command = f"# gmir run {seed}.mir {sizes} --arg {seed}.npy --arg 'u8[{outputs.size}]'"
    (folder / f"{seed}.mir").write_text(f"{command}\n{module}", encoding="utf-8")


def search(worker: Worker, referee: Worker, seeds: range, folder: Path) -> Counter[str]:
    """Checks a batch, and halves it until the programs that fail are alone."""
    answer = worker.check([compare.random_recipe(seed) for seed in seeds])
    if isinstance(answer, int):
        return Counter(agree=answer, undefined=len(seeds) - answer)
    if len(seeds) == 1:
        # Drivers have bugs too. One that shows only under their optimizer is listed apart.
        is_ours = isinstance(referee.check([compare.random_recipe(seeds[0])]), str)
        report(worker, seeds[0], answer, "fails" if is_ours else "is suspect", folder)
        return Counter(failed=1) if is_ours else Counter(suspect=1)
    middle = len(seeds) // 2
    tally = search(worker, referee, seeds[:middle], folder) + search(
        worker, referee, seeds[middle:], folder
    )
    if not tally["failed"] + tally["suspect"]:
        print(f"seeds {seeds[0]} to {seeds[-1]} fail only together: {answer[:600]}", flush=True)
        tally.update(failed=1)
    return tally


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("-n", "--count", type=int, default=10_000, help="how many programs")
    add("--seed", type=int, default=0, help="the first program's; each has the next")
    add("-t", "--target", default="spirv64", choices=MODULES)
    add("--stop-after", choices=compare.STEPS, default="device", help="the last step to check")
    add("--batch", type=int, default=16, help="programs in one module")
    add("--max-registers", type=int, help="for amdgpu: a small budget forces spills")
    add("--max-failures", type=int, default=20)
    add("-o", "--output", type=Path, default=Path("differential-failures"), help="a folder")
    options = parser.parse_args()
    settings = {"target": options.target, "last": options.stop_after}
    settings["max_registers"] = options.max_registers
    worker, referee = Worker(settings, {}), Worker(settings, NO_DRIVER_OPTIMIZER)
    tally, began = Counter[str](), time.monotonic()
    seeds = range(options.seed, options.seed + options.count)
    for at in range(0, len(seeds), options.batch):
        if tally["failed"] < options.max_failures:
            tally += search(worker, referee, seeds[at : at + options.batch], options.output)
    print(
        f"{tally['agree']} programs agree, {tally['failed']} fail, {tally['suspect']} agree only"
        f" without the driver's optimizer, and {tally['undefined']} have undefined behaviour,"
        f" in {time.monotonic() - began:.0f} s"
    )
    return int(tally["failed"] > 0)


if __name__ == "__main__":
    sys.exit(main())
