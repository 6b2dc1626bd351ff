"""`gmir run` and `mir.launch`: arguments, results, binaries and mistakes."""

import sys

import numpy as np
import pytest
from harness import EXAMPLES, FIXTURES, gmir

import mir
from targets.spirv import runner

SAXPY = EXAMPLES / "saxpy.mir"
PLAIN = FIXTURES / "run" / "plain_function.ll"
GOOD = ["f32[]=1,2", "f32[]=10,20", "0.5", "2"]


def arguments(values):
    return [each for value in values for each in ("--arg", value)]


@pytest.mark.parametrize("on", ["interpreter", "spirv64", "a binary"])
def test_buffers_keep_their_type_and_shape(on, tmp_path):
    y, saved, out = np.arange(4, dtype="f4").reshape(2, 2), tmp_path / "y.npy", tmp_path / "out.npz"
    np.save(saved, y)
    where = [SAXPY, "--on", on]
    if on == "a binary":
        where = [tmp_path / "saxpy.spv"]
        gmir("compile", SAXPY, "-o", *where)
    given = arguments([saved, "f32[4]=2,2", "-1e1", "i32=4"])
    outcome = gmir("run", *where, "--global-size", 4, *given, "-o", out)
    assert (outcome.status, outcome.text) == (0, ""), outcome.errors
    result = np.load(out)["arg0"]
    assert result.dtype == y.dtype and result.tolist() == [[-20, -19], [2, 3]]
    assert (np.load(saved) == y).all()


def test_unknown_bits_are_saved_as_zeros_with_a_note(tmp_path):
    source, out = FIXTURES / "run" / "unknown_bits.mir", tmp_path / "out.npz"
    outcome = gmir("run", source, *arguments([200, "u8[]=7,7,7"]), "-o", out)
    assert "arg1 has undefined" in outcome.errors
    assert np.load(out)["arg1"].tolist() == [201, 0, 0]


def test_results_are_saved(tmp_path):
    gmir("run", PLAIN, "--entry", "scale", *arguments([3, 0.5]), "-o", tmp_path / "out.npz")
    assert np.load(tmp_path / "out.npz")["result"] == np.float32(1.5)


@pytest.mark.parametrize("on", ["interpreter", "spirv64"])
def test_launching_from_python(on):
    y = np.ones(2, "f4")
    outcome = mir.launch(mir.read(SAXPY), y, y, 2, np.int32(2), global_size=2, on=on)
    assert outcome.buffers[0].tolist() == [3, 3] and y.tolist() == [1, 1]


@pytest.mark.parametrize(
    ("index", "value", "complaint"),
    [
        (0, "7", "write a .npy file"),
        (0, "local[8]", "write a .npy file"),
        (0, "f32[1]=1,2", "2 values do not fit in 1"),
        (0, "i24[4]", "8, 16, 32 or 64 bits"),
        (0, "u8[]=256", "256 does not fit in 8 bits"),
        (0, "f32[99999999999999]", "a buffer has at most"),
        (2, "f64=1", "this is of type double"),
        (2, "f32[2]", "it takes a value"),
        (2, "f8=1", "the floats are"),
        (2, "one", "not a floating-point number"),
        (3, "2.5", "not an integer"),
        (3, "1,2", "this is of type <2 x i32>"),
    ],
)
def test_a_bad_argument_is_named(index, value, complaint):
    outcome = gmir("run", SAXPY, *arguments([*GOOD[:index], value, *GOOD[index + 1 :]]))
    assert outcome.status == 2
    assert f"argument {index} ('{value}')" in outcome.errors and complaint in outcome.errors


@pytest.mark.parametrize(
    ("given", "status", "complaint"),
    [
        ([SAXPY], 2, "takes 4 arguments, not 0"),
        ([SAXPY, "--global-size", "0"], 2, "--global-size must be"),
        ([SAXPY, "--global-size", "6", "--local-size", "4"], 2, "not a multiple"),
        ([SAXPY, "--entry", "saxby"], 1, "did you mean 'saxpy'"),
        ([SAXPY, *arguments(["missing.npy", *GOOD[1:]])], 1, "missing.npy"),
        ([PLAIN], 1, "--entry: scale, swap"),
        ([PLAIN, "--entry", "scale", *arguments(["f32=1", 1])], 2, "this is of type float"),
    ],
)
def test_a_bad_launch_is_explained(given, status, complaint):
    outcome = gmir("run", *given)
    assert outcome.status == status and complaint in outcome.errors


@pytest.mark.parametrize("length", [0, 8, 21, 64, -8])
def test_a_damaged_binary_is_refused(length, tmp_path):
    (tmp_path / "cut.spv").write_bytes(mir.compile(mir.read(SAXPY))[:length])
    outcome = gmir("run", tmp_path / "cut.spv", *arguments(GOOD))
    assert outcome.status == 1 and "cut.spv:1:1: error" in outcome.errors


@pytest.mark.parametrize("on", ["interpreter", "spirv64"])
def test_each_launch_starts_from_the_initializers(on):
    module = mir.parse("""
        @count = addrspace(1) global i32 7
        define i32 @next() {
          %old = atomicrmw add ptr addrspace(1) @count, i32 1 monotonic
          ret i32 %old
        }""")
    assert [mir.launch(module, on=on).results[0].value for _ in range(2)] == [7, 7]


def test_a_missing_pyopencl_is_explained(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyopencl", None)
    monkeypatch.setattr(runner, "_context", runner._context.__wrapped__)
    outcome = gmir("run", SAXPY, "--on", "spirv64", *arguments(GOOD))
    assert outcome.status == 2 and "pip install" in outcome.errors


def test_selected_code_is_refused():
    with pytest.raises(mir.CompileError, match="runs generic code"):
        mir.launch(mir.transform(mir.read(SAXPY), stop_after="select"), *GOOD)


def test_alignment_is_checked_on_request():
    text = (
        "define void @f() {\n %p = alloca i32, align 2\n store i32 0, ptr %p, align 4\n ret void\n}"
    )
    assert mir.Interpreter(mir.parse(text)).call("f") == []
    with pytest.raises(mir.Stopped, match=r":3:.*not aligned to 4"):
        mir.Interpreter(mir.parse(text), checks_alignment=True).call("f")
