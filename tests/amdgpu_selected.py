"""Kernels written as selected code, for the tests of what comes after selection."""

import re

import numpy as np

import mir
from mir.run.running import plan
from targets.amdgpu.disassembler import disassemble
from targets.amdgpu.run import Emulator
from targets.amdgpu.validate import validate

HEADER = """--- |
  target triple = "spirv64"
  define spir_kernel void @k(ptr addrspace(1)) { unreachable }
...
---
format: 1
stage: select
target: amdgpu
...
---
name: k
body: |
  bb.0:
    %parameter:sgpr(p1) = COPY $arg0
    %kernarg:sgpr(s64) = PRELOADED kernarg_segment_ptr
    %id:vgpr(s32) = PRELOADED workitem_ids
"""
BANKS = ("sgpr", "vgpr")
BUFFER = "%out:sgpr(s64) = s_load_b64 %kernarg, #0\n%at:vgpr(s32) = v_lshlrev_b32 #2, %id\n"


def kernel(body, **options):
    """`#5` is a constant, and `#v5` one on the vector bank. The last block ends the wave."""
    numbers = dict.fromkeys(re.findall(r"#(-?\w+)", body))
    names = {text: f"%constant{n}" for n, text in enumerate(numbers)}
    lines = [
        f"{name}:{BANKS[text[0] == 'v']}(s32) = G_CONSTANT i32 {int(text.lstrip('v'), 0)}"
        for text, name in names.items()
    ]
    lines += re.sub(r"#(-?\w+)", lambda found: names[found[1]], body).strip().split("\n")
    lines = [line.strip() for line in (*lines, "s_endpgm")]
    text = "".join(f"{'  ' if line.startswith('bb.') else '    '}{line}\n" for line in lines)
    return mir.compile(mir.parse(f"{HEADER}{text}...\n", "k.mir"), **options)


def instructions(binary):
    """As text, once LLVM's assembler has agreed with the bytes."""
    assert validate(binary) is None
    code = disassemble(binary).partition("\nk:\n")[2].partition("\t.size")[0]
    return [line.strip() for line in code.splitlines()]


def run(binary, words=32):
    """The buffer, which starts as 0, 1, 2..., after one wave."""
    module = mir.parse(
        'target triple = "spirv64"\ndefine spir_kernel void @k(ptr addrspace(1)) { ret void }'
    )
    launch = plan(module, [np.arange(words, dtype=np.uint32)], "k", (32,), (32,))
    return Emulator().run(binary, launch)[0].tolist()
