"""Generates LLVM IR modules of distinct OpenCL kernels, in the style of clang -O2, for benchmarks.

python scripts/kernels.py INSTRUCTIONS [SEED] > module.ll
"""

import random
import struct
import sys

HEADER = """target datalayout = "e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-G1"
target triple = "spirv64"

declare spir_func i64 @_Z13get_global_idj(i32 noundef)
declare spir_func float @_Z4sqrtf(float noundef)
declare spir_func float @_Z4fabsf(float noundef)
declare float @llvm.fmuladd.f32(float, float, float)
declare i32 @llvm.smax.i32(i32, i32)
"""  # noqa: E501
AMDGPU_HEADER = """target triple = "amdgcn-amd-amdhsa"

define internal i64 @global_id() alwaysinline {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %wide = zext i32 %id to i64
  ret i64 %wide
}
"""
FOOTER = """
attributes #0 = { convergent norecurse nounwind "uniform-work-group-size"="true" }
!0 = !{!1, !1, i64 0}
!1 = !{!"omnipotent char", !2, i64 0}
!2 = !{!"Simple C/C++ TBAA"}
"""
INSTRUCTIONS_A_KERNEL = 250
TYPES = ("i32", "i64", "float")
OPERATIONS = {
    "i32": ("add", "add nsw", "sub", "mul", "mul nsw", "and", "or", "xor"),
    "i64": ("add", "add nuw nsw", "sub", "mul", "and", "xor"),
    "float": ("fadd", "fsub", "fmul", "fdiv", "fmul fast"),
}
CASTS = (
    ("sext", "i32", "i64"),
    ("zext", "i32", "i64"),
    ("trunc", "i64", "i32"),
    ("sitofp", "i32", "float"),
)


class Kernel:
    """Every value is used, so that no back end can win by removing dead code."""

    def __init__(self, name: str, size: int, chance: random.Random) -> None:
        self.chance, self.lines, self.count, self.block = chance, [""], 0, "entry"
        self.values: dict[str, list[str]] = {type: [] for type in TYPES}
        self.buffers = {f"%buffer{n}": chance.choice(TYPES) for n in range(chance.randint(2, 5))}
        parameters = [f"ptr addrspace(1) noundef align 4 {buffer}" for buffer in self.buffers]
        for number, type in enumerate([*TYPES, *chance.choices(TYPES, k=chance.randint(0, 3))]):
            parameters.append(f"{type} noundef %scalar{number}")
            self.values[type].append(f"%scalar{number}")
        self.lines += f"define spir_kernel void @{name}({', '.join(parameters)}) #0 {{", "entry:"
        self.id = self.define("i64", "tail call spir_func i64 @_Z13get_global_idj(i32 noundef 0)")
        while self.count < size - 12:
            chance.choice((self.straight, self.straight, self.branch, self.loop))()
        for type in TYPES:
            self.store(type)
        self.emit("ret void")
        self.lines.append("}")

    def emit(self, text: str) -> None:
        self.count += 1
        self.lines.append(f"  {text}")

    def temporary(self, text: str) -> str:
        self.emit(f"%v{self.count} = {text}")
        return f"%v{self.count - 1}"

    def define(self, type: str, text: str) -> str:
        self.values[type].append(self.temporary(text))
        return self.values[type][-1]

    def start(self, block: str) -> None:
        self.block = block
        self.lines.append(f"\n{block}:")

    def last(self, type: str) -> str:
        return self.values[type][-1]

    def other(self, type: str) -> str:
        if self.chance.random() < 0.7:
            return self.chance.choice(self.values[type][-8:-1] or self.values[type])
        number = int(self.chance.paretovariate(0.6)) % 1000 + 2
        return (
            f"0x{struct.pack('>d', number / 8).hex().upper()}" if type == "float" else str(number)
        )

    def address(self, type: str) -> str:
        buffer = self.chance.choice(
            [name for name, held in self.buffers.items() if held == type] or [*self.buffers]
        )
        index = self.temporary(f"add nsw i64 {self.id}, {self.other('i64')}")
        pointer = self.temporary(
            f"getelementptr inbounds {type}, ptr addrspace(1) {buffer}, i64 {index}"
        )
        return f"ptr addrspace(1) {pointer}, align 4, !tbaa !0"

    def store(self, type: str) -> None:
        self.emit(f"store {type} {self.last(type)}, {self.address(type)}")

    def step(self, type: str) -> None:
        chance, x, y = self.chance, self.last(type), self.other(type)
        kind = chance.random()
        if kind < 0.15:
            y = self.temporary(f"load {type}, {self.address(type)}")
        elif kind < 0.25:
            cast, source, _ = chance.choice([each for each in CASTS if each[2] == type])
            y = self.temporary(f"{cast} {source} {self.last(source)} to {type}")
        elif kind < 0.32:
            y = self.temporary(f"select i1 {self.condition()}, {type} {x}, {type} {y}")
        elif kind < 0.45 and type == "float":
            y = self.temporary(
                f"tail call float @llvm.fmuladd.f32(float {x}, float {y}, float {self.other(type)})"
            )
        elif kind < 0.5 and type == "float":
            callee = chance.choice(("_Z4sqrtf", "_Z4fabsf"))
            y = self.temporary(f"tail call spir_func float @{callee}(float noundef {x})")
        elif kind < 0.38 and type == "i32":
            y = self.temporary(f"tail call i32 @llvm.smax.i32(i32 {x}, i32 {y})")
        elif kind < 0.5:
            y = self.temporary(
                f"{chance.choice(('shl', 'lshr', 'ashr'))} {type} {x}, {chance.randint(1, 20)}"
            )
        self.define(type, f"{chance.choice(OPERATIONS[type])} {type} {x}, {y}")

    def condition(self) -> str:
        type = self.chance.choice(TYPES)
        tests = ("fcmp olt", "fcmp oge") if type == "float" else ("icmp slt", "icmp ugt", "icmp eq")
        return self.temporary(
            f"{self.chance.choice(tests)} {type} {self.last(type)}, {self.other(type)}"
        )

    def straight(self) -> None:
        for _ in range(self.chance.randint(2, 8)):
            self.step(self.chance.choice(TYPES))
        if self.chance.random() < 0.3:
            self.store(self.chance.choice(TYPES))

    def branch(self) -> None:
        type, name, before = self.chance.choice(TYPES), self.count, self.block
        self.emit(f"br i1 {self.condition()}, label %then{name}, label %join{name}")
        outer = list(self.values[type])
        self.start(f"then{name}")
        for _ in range(self.chance.randint(2, 6)):
            self.step(type)
        self.emit(f"br label %join{name}")
        inner, self.values[type] = self.last(type), outer
        self.start(f"join{name}")
        self.define(type, f"phi {type} [ {inner}, %then{name} ], [ {outer[-1]}, %{before} ]")

    def loop(self) -> None:
        type, name, before = self.chance.choice(TYPES), self.count, self.block
        self.emit(f"br label %loop{name}")
        self.start(f"loop{name}")
        index = self.temporary(f"phi i32 [ 0, %{before} ], [ %next{name}, %loop{name} ]")
        self.define(
            type, f"phi {type} [ {self.last(type)}, %{before} ], [ %sum{name}, %loop{name} ]"
        )
        for _ in range(self.chance.randint(2, 6)):
            self.step(type)
        self.emit(
            f"%sum{name} = {OPERATIONS[type][0]} {type} {self.last(type)}, {self.other(type)}"
        )
        self.values[type].append(f"%sum{name}")
        self.emit(f"%next{name} = add nuw nsw i32 {index}, 1")
        again = self.temporary(f"icmp slt i32 %next{name}, %scalar0")
        self.emit(f"br i1 {again}, label %loop{name}, label %done{name}")
        self.start(f"done{name}")


def generate(instructions: int, seed: int = 0) -> str:
    chance, lines, number = random.Random(seed), [HEADER], 0
    while instructions > 0:
        kernel = Kernel(f"kernel{number}", min(instructions, INSTRUCTIONS_A_KERNEL), chance)
        lines += kernel.lines
        instructions, number = instructions - kernel.count, number + 1
    return "\n".join(lines) + FOOTER


def for_amdgpu(text: str) -> str:
    """The same kernels, in the spelling that llc needs for AMDGPU."""
    renames = {
        HEADER: AMDGPU_HEADER,
        "spir_kernel": "amdgpu_kernel",
        "spir_func ": "",
        "call i64 @_Z13get_global_idj(i32 noundef 0)": "call i64 @global_id()",
        "@_Z4sqrtf": "@llvm.sqrt.f32",
        "@_Z4fabsf": "@llvm.fabs.f32",
    }
    for old, new in renames.items():
        text = text.replace(old, new)
    return text


if __name__ == "__main__":
    sys.stdout.write(generate(*map(int, sys.argv[1:3])))
