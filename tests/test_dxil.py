"""The DXIL writer, judged by DXC. The lowerings have their fixtures in fixtures/dxil/."""

import random
import re
import struct

import dxc
import pytest
from harness import EXAMPLES, FIXTURES, assert_resumes, gmir

import mir
from mir import jit
from targets.dxil.bitcode import read_records
from targets.dxil.container import parts_of
from targets.dxil.disassembler import disassemble
from targets.dxil.emit.bitstream import Bitstream
from targets.dxil.validate import validate

MODELS = [f"6.{minor}" for minor in range(9)]
SHADERS = sorted(
    path for path in (FIXTURES / "dxil").glob("*.ll") if "ERROR" not in path.read_text()
)


def compiled(path, **options):
    return mir.compile(mir.read(path), "dxil", local_size=(8, 1, 1), **options)


def selected(body, model="6.0"):
    text = "define spir_kernel void @k() {\n  ret void\n}"
    module = mir.transform(
        mir.parse(text), "dxil", stop_after="select", local_size=(1,), shader_model=model
    )
    return mir.parse(str(module).replace("    ret\n", f"    {body}\n    ret\n"))


def code_of(listing):
    """The kernel's lines, without comments and the numbers of metadata."""
    body = listing[listing.index("\ndefine ") :].partition("\n}")[0].splitlines()[2:]
    return [re.sub(r"\s*;.*| !\d+", "", line) for line in body]


@pytest.mark.parametrize("model", MODELS)
def test_every_model_validates_and_resumes(model):
    module = mir.read(EXAMPLES / "reduce.mir")
    binary = assert_resumes(module, "dxil", local_size=(64,), shader_model=model)
    assert validate(binary) is None
    assert f'!{{!"cs", i32 6, i32 {model[-1]}}}' in disassemble(binary)


@pytest.mark.parametrize("path", SHADERS, ids=lambda path: path.stem)
def test_listing_is_the_same_as_dxc_prints(path):
    binary = compiled(path, shader_model="6.8", optimize=0)
    assert validate(binary) is None
    assert code_of(disassemble(binary)) == code_of(dxc.disassemble(binary))


def test_container_has_its_parts_and_a_digest():
    binary = compiled(EXAMPLES / "saxpy.mir")
    assert list(parts_of(binary)) == ["SFI0", "ISG1", "OSG1", "PSV0", "DXIL"]
    assert any(binary[4:20]) and struct.unpack_from("<I", binary, 24) == (len(binary),)


def test_option_overrides_the_triple():
    path = FIXTURES / "dxil" / "typed_atomics.ll"
    assert '"cs", i32 6, i32 6' in disassemble(compiled(path))
    assert '"cs", i32 6, i32 7' in disassemble(compiled(path, shader_model="6.7"))


def test_unknown_models_are_refused():
    outcome = gmir("compile", EXAMPLES / "saxpy.mir", "-t", "dxil", "--shader-model", "6.9")
    assert outcome.status == 2 and "6.0 to 6.8" in outcome.errors
    text = (FIXTURES / "dxil" / "counters.ll").read_text().replace("model6.0", "model5.1")
    with pytest.raises(mir.CompileError, match=r"shader model 5\.1 is not supported"):
        mir.compile(mir.parse(text))


def test_many_buffers_need_the_feature():
    parameters = ", ".join(f"ptr addrspace(1) %p{n}" for n in range(9))
    stores = "".join(f"  store i32 1, ptr addrspace(1) %p{n}\n" for n in range(9))
    text = f"define spir_kernel void @k({parameters}) {{\n{stores}  ret void\n}}"
    binary = mir.compile(mir.parse(text), "dxil", local_size=(1,))
    assert validate(binary) is None and "needs 64 UAVs" in disassemble(binary)


def test_extreme_constants_survive():
    numbers = ("-9223372036854775808", "9223372036854775807", "-1", "1073741824", "4294967296")
    steps = "".join(f"  atomicrmw xor ptr addrspace(1) %p, i64 {n} monotonic\n" for n in numbers)
    text = f"define spir_kernel void @k(ptr addrspace(1) %p) {{\n{steps}  ret void\n}}"
    listing = dxc.disassemble(mir.compile(mir.parse(text), "dxil", local_size=(1,)))
    assert tuple(re.findall(r"i32 undef, i64 (-?\d+)\)", listing)) == numbers


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("%x:float(s64) = dx.Sqrt f64, undef", "Sqrt has no overload for f64"),
        ("%x:int(s32) = dx.Dot4AddI8Packed i32, 1, 2, 3", "needs shader model 6.4, not 6.0"),
        ("%x:float(s32) = dx.ThreadId i32, 0", "type mismatch"),
        ("%x:int(s32) = dx.ThreadId i32", "type mismatch"),
        ("%x:int(s32) = dx.ThreadId i32, 0, 1", "type mismatch"),
        ("%x:int(s16) = dx.IMax i16, 1, 2", "needs shader model 6.2"),
        ("%x:int(s8) = add i8 1, i8 2", "no values of type s8"),
        ("%x:bool(s1) = icmp oeq, i32 1, i32 2", "icmp needs one of"),
    ],
)
def test_selected_code_that_does_not_fit_is_refused(line, message):
    with pytest.raises(mir.CompileError, match=message):
        mir.compile(selected(line))


def test_bitstream_reads_back(tier):
    chance = random.Random(1)
    records = [
        (code, [chance.getrandbits(chance.choice((1, 5, 6, 30, 31, 60, 64))) for _ in range(code)])
        for code in range(40)
    ]
    stream = Bitstream()
    with stream.block(8):
        for record in records:
            stream.record(*record)
            with stream.block(9):
                stream.record(*record)
    assert read_records(stream.finish()) == {8: records, 9: records}


WAVE_KERNEL = """
name: k
body: |
  bb.0:
    %p:_(p1) = COPY $arg0
    %id:_(s64) = G_GLOBAL_ID i32 0
    %offset:_(s64) = G_MUL %id, i64 4
    %at:_(p1) = G_PTR_ADD %p, %offset
    %x:_(s32) = G_LOAD %at
    %takes_part:_(s1) = G_ICMP intpred(ne), %x, i32 0
    G_BRCOND %takes_part, %bb.1
    G_BR %bb.2
  bb.1:
    %y:_(s32) = G_GROUP_REDUCE %x, among(active), {}
    G_STORE %y, %at
  bb.2:
    RET
"""


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ("combiner(add), scan(inclusive), 0", [5, 8, 0, 17, 19, 0, 26, 27]),
        ("combiner(smin), scan(inclusive), 0", [5, 3, 0, 3, 2, 0, 2, 1]),
        ("combiner(umax), scan(exclusive), 0", [0, 5, 0, 5, 9, 0, 9, 9]),
        ("combiner(add), scan(reduce), 4", [17, 17, 0, 17, 10, 0, 10, 10]),
    ],
)
def test_scans_and_clusters_leave_out_inactive_lanes(attributes, expected, tmp_path):
    path = tmp_path / "wave.mir"
    path.write_text(WAVE_KERNEL.format(attributes))
    sizes = "--global-size", 8, "--local-size", 8
    outcome = gmir("run", path, "--on", "dxil", *sizes, "--arg", "i32[]=5,3,0,9,2,0,7,1")
    assert outcome.text == f"arg0 = {', '.join(map(str, expected))}\n", outcome.errors


def test_both_tiers_write_the_same_bytes(monkeypatch):
    binaries = set()
    for is_native in (False, True):
        monkeypatch.setattr(jit.tier, "native", is_native)
        monkeypatch.setattr(jit.tier, "may_compile", is_native)
        binaries.add(compiled(FIXTURES / "dxil" / "control_flow.ll"))
    assert len(binaries) == 1
