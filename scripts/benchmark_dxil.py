"""Times gmir beside DXC on one generated shader, both in process, from text to container.

gmir reads the LLVM IR that clang-22 makes of the HLSL. DXC reads the HLSL itself.
"""

import argparse
import os
import random
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(ROOT / "tests"), str(ROOT)]
os.environ.setdefault("GMIR_JIT", "1")
os.environ["GMIR_VERIFY"] = "0"

import dxc  # noqa: E402

import mir  # noqa: E402
from targets.dxil.validate import LIBRARY_VARIABLE, validate  # noqa: E402

MODEL = "6.6"
CLANG = ["clang-22", "--driver-mode=dxc", "-T", "cs_6_6", "-hlsl-no-stdinc", "-O3"]
OPENING = """
RWStructuredBuffer<float> Reals : register(u0);
RWStructuredBuffer<uint> Words : register(u1);
[numthreads(64, 1, 1)]
void main(uint3 id : SV_DispatchThreadID) {
  float x = Reals[id.x], y = Reals[id.x + 1];
  uint a = Words[id.x], b = Words[id.x + 1];
"""
CLOSING = "  Reals[id.x] = x + y;\n  Words[id.x] = a ^ b;\n}\n"
STATEMENTS = (
    "x = x * y + {0}.5f; y = y - x * 0.{1}f;",
    "a = (a ^ b) * {0}u + (b >> {2}); b = b + (a & {1}u);",
    "y = sqrt(x * x + {0}.0f) + Reals[id.x + {1}u];",
    "if (x > y) {{ a = a * {0}u + Words[b & 1023u]; Reals[id.x + {1}u] = x; }}",
    "if (a & {0}u) {{ x = x + (float)(b >> {2}); Words[a & 1023u] = b; }} else {{ b = b * a; }}",
    "for (uint i = 0; i < (b & 7u); i++) {{ x = x * Reals[i + {0}u] + y; }}",
)


def generate(statements: int) -> str:
    chance, lines = random.Random(0), []
    for _ in range(statements):
        numbers = chance.randrange(3, 1000), chance.randrange(3, 1000), chance.randrange(1, 31)
        lines.append(f"  {chance.choice(STATEMENTS).format(*numbers)}\n")
    return (ROOT / "tests/shaders/prelude.h").read_text() + OPENING + "".join(lines) + CLOSING


def to_llvm(hlsl: str) -> tuple[str, int]:
    """The LLVM IR, and how many instructions it has."""
    command = [*CLANG, "-Xclang", "-emit-llvm", "-"]
    text = subprocess.run(command, input=hlsl, stdout=subprocess.PIPE, text=True, check=True).stdout
    return text, text.count("\n  ")


def time_gmir(text: str, level: int) -> tuple[float, bytes]:
    began = time.process_time()
    container = mir.compile(mir.parse(text, "shader.ll"), "dxil", optimize=level)
    return time.process_time() - began, container


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=20_000, help="instructions of LLVM IR")
    parser.add_argument("--runs", type=int, default=7)
    options = parser.parse_args()
    os.environ.setdefault(LIBRARY_VARIABLE, dxc.library_path())

    sample = 200
    hlsl = generate(max(1, options.size * sample // to_llvm(generate(sample))[1]))
    text, count = to_llvm(hlsl)
    times: dict[str, list[float]] = {}
    for _ in range(options.runs):
        for level in (1, 0):
            seconds, container = time_gmir(text, level)
            if complaint := validate(container):
                sys.exit(complaint)
            times.setdefault(f"gmir -O{level}", []).append(seconds)
        for flags in (["-Od"], ["-Od", "-Vd"]):
            seconds = dxc.seconds_to_compile(hlsl, MODEL, *flags)
            times.setdefault(" ".join(["DXC", *flags]), []).append(seconds)

    print(f"{count:,} instructions; CPU time\n")
    print("| compiler | first run | best run | times as fast as DXC -Od |\n" + "| --- " * 4 + "|")
    for name, runs in times.items():
        ratio = min(times["DXC -Od"]) / min(runs)
        print(f"| {name} | {1000 * runs[0]:.0f} ms | {1000 * min(runs):.0f} ms | {ratio:.1f} |")


if __name__ == "__main__":
    main()
