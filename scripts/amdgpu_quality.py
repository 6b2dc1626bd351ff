"""Compares our AMDGPU code with that of `llc -O2`: instructions run in the emulator, and VGPRs.

Both must give the interpreter's values. It fails if a geometric mean is above its limit.
"""

import argparse
import math
import statistics
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(ROOT / "tests"), str(ROOT)]

import amdgpu_judge as judge  # noqa: E402

import mir  # noqa: E402
from targets.amdgpu.run import Emulator, load  # noqa: E402

LIMITS = {"instructions": 1.3, "without hints": math.inf, "VGPRs": 1.5}
HINTS = ("s_delay_alu", "s_clause", "s_set_inst_prefetch_distance")  # only LLVM emits these


def measure(name: str, binary: bytes) -> tuple[int, int, int]:
    case, emulator = judge.case(name), Emulator()
    case.check(emulator.run(binary, case.launch))
    hints = sum(emulator.profile[hint] for hint in HINTS)
    vgprs = load(binary).kernels[name].metadata[".vgpr_count"]
    return emulator.executed, emulator.executed - hints, vgprs


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="kernels of tests/amdgpu_kernels; all by default")
    rows = []
    print(f"{'':12}" + "".join(f"{title:>14}{'llc':>7}{'ratio':>7}" for title in LIMITS))
    for name in parser.parse_args().names or judge.NAMES:
        ours = measure(name, mir.compile(judge.case(name).module, "amdgpu"))
        pairs = list(zip(ours, measure(name, judge.link(judge.assembly(name))), strict=True))
        print(f"{name:12}" + "".join(f"{x:14}{y:7}{x / y:7.2f}" for x, y in pairs))
        rows.append([x / y for x, y in pairs])
    means = [statistics.geometric_mean(column) for column in zip(*rows, strict=True)]
    print(f"{'mean':12}" + "".join(f"{mean:28.2f}" for mean in means))
    return int(any(mean > limit for mean, limit in zip(means, LIMITS.values(), strict=True)))


if __name__ == "__main__":
    sys.exit(main())
