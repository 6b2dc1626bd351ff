"""Measures the errors of the math library's lowerings, and prints the table of docs/math.md."""

import argparse
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(ROOT / "tests"), str(ROOT)]

import math_accuracy as accuracy  # noqa: E402
from math_machines import MACHINES, Device  # noqa: E402

WIDTHS = {"float": 32, "double": 64}


def measure(name: str, bits: int, count: int, target: str) -> list[str]:
    """The size of the lowering, and its largest error on each machine."""
    shape = accuracy.shape_of(name, bits)
    arguments = accuracy.arguments_for(shape, count, seed=1)
    runs = [each.run(shape, arguments) for each in (*MACHINES.values(), Device(target))]
    size = str(len(MACHINES["plain"].lower(shape)[0].instructions))
    if name in accuracy.EXACT:
        wrong = [len(accuracy.wrong_rows(shape, arguments, results)) for results in runs]
        return [size, *(f"{each} wrong" if each else "exact" for each in wrong)]
    reference = accuracy.references(name, shape, arguments)
    found = [accuracy.errors(name, arguments, result, reference) for (result,) in runs]
    return [size, *(f"{each.max():.2f}" for each in found)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*accuracy.APPROXIMATE, *accuracy.EXACT])
    parser.add_argument("--count", type=int, default=20_000, help="random operands a function")
    parser.add_argument("--on", default="vulkan", help="the real target to run on")
    options = parser.parse_args()
    columns = [each for type in WIDTHS for each in (f"{type}: size", *MACHINES, options.on)]
    print("| function | bound |", " | ".join(columns), "|")
    print("| --- |" + " ---: |" * (len(columns) + 1))
    for name in options.names:
        bound = accuracy.APPROXIMATE[name][0] if name in accuracy.APPROXIMATE else 0
        cells = [
            x for bits in WIDTHS.values() for x in measure(name, bits, options.count, options.on)
        ]
        print(f"| `{name}` | {bound} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
