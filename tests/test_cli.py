"""The command line: outputs, batches, exit statuses and what it imports."""

import os
import shutil
import subprocess
import sys

import pytest
from harness import EXAMPLES, ROOT, assert_valid, gmir
from samples import LLVM_SAMPLE

from scripts.kernels import generate

SAXPY = EXAMPLES / "saxpy.mir"


def process(*arguments, python=(), input=None, **environment):
    command = [sys.executable, *python, "-m", "mir", *map(str, arguments)]
    return subprocess.run(
        command, input=input, capture_output=True, env=os.environ | environment, cwd=ROOT
    )


def test_default_output_is_named_after_the_input(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert gmir("compile", SAXPY).status == 0
    assert_valid((tmp_path / "saxpy.spv").read_bytes())


@pytest.mark.parametrize("jobs", [1, 2])
def test_batch_goes_on_after_a_bad_file_and_matches_single_files(tmp_path, jobs):
    (tmp_path / "bad.mir").write_text("name: f\nbody: |\n  G_NOPE\n")
    (tmp_path / "with space.O2.ll").write_text(LLVM_SAMPLE)
    good = [*sorted(EXAMPLES.glob("*.mir")), tmp_path / "with space.O2.ll"]
    done = process("compile", tmp_path / "bad.mir", *good, "-o", tmp_path / "new/out", "-j", jobs)
    assert done.returncode == 1 and b"bad.mir:3:3: error:" in done.stderr
    assert len(list((tmp_path / "new/out").iterdir())) == len(good)
    for path in good:
        assert (tmp_path / "new/out" / f"{path.stem}.spv").read_bytes() == process(
            "compile", path, "-o", "-"
        ).stdout


def test_tiers_and_hash_seeds_give_the_same_bytes(tmp_path):
    (tmp_path / "kernels.ll").write_text(generate(3000))
    outputs = {
        process(
            "compile", tmp_path / "kernels.ll", "-o", "-", GMIR_JIT=jit, PYTHONHASHSEED=seed
        ).stdout
        for jit, seed in (("0", "1"), ("1", "2"))
    }
    assert len(outputs) == 1
    assert_valid(outputs.pop())


def test_opt_pipes_into_compile():
    printed = gmir("opt", SAXPY, "--stop-after", "select", "-t", "spirv32", "-O0").output
    expected = gmir("compile", SAXPY, "-t", "spirv32", "-O0", "-o", "-").output
    assert process("compile", "-", input=printed).stdout == expected


def test_small_input_imports_nothing_heavy(tmp_path):
    cache = tmp_path / "cache"
    done = process(
        "compile", SAXPY, "-o", "-", python=["-X", "importtime"], GMIR_CACHE=str(cache), GMIR_JIT=""
    )
    imported = {line.split("|")[-1].strip() for line in done.stderr.decode().splitlines()}
    assert done.returncode == 0 and "attrs" in imported
    assert not imported & {"numba", "numpy", "llvmlite"} and not cache.exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["compile", SAXPY, "-t", "spirv"], "unknown target 'spirv'; did you mean"),
        (["compile", SAXPY, "--local-size", "0"], "local-size must be"),
        (["compile", SAXPY, "--spirv-version", "2"], "1.0 to 1.6"),
        (["compile", SAXPY, "elsewhere/saxpy.ll"], "the same output name"),
        (["opt", SAXPY, "-p", "combien"], "did you mean 'combine'"),
        (["compiel"], "invalid choice"),
    ],
)
def test_bad_usage(arguments, message):
    outcome = gmir(*arguments)
    assert outcome.status == 2 and message in outcome.errors


def test_an_input_is_never_overwritten(tmp_path):
    path = shutil.copy(SAXPY, tmp_path)
    for command in ("compile", "opt"):
        assert gmir(command, path, "-o", path).status == 2
    assert (tmp_path / "saxpy.mir").read_bytes() == SAXPY.read_bytes()


def test_missing_files_are_named(tmp_path):
    assert "nothing.mir: error: No such file" in gmir("compile", "nothing.mir").errors
    outcome = gmir("compile", SAXPY, "-o", tmp_path / "no/such.spv")
    assert outcome.status == 1 and "such.spv: error: cannot write it" in outcome.errors


def test_missing_validator_says_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    outcome = gmir("compile", SAXPY, "--validate", "-o", tmp_path / "out.spv")
    assert outcome.status == 2 and not list(tmp_path.iterdir())
    assert all(f"{tool} install" in outcome.errors for tool in ("apt", "brew", "conda"))


def test_entry_and_local_size():
    collatz = EXAMPLES / "collatz.mir"
    text = gmir(
        "compile", collatz, "--entry", "collatz", "--local-size", "8,4", "-S", "-o", "-"
    ).text
    assert '"collatz"' in text and "LocalSize 8 4 1" in text and "Export" not in text
    assert "did you mean 'collatz'" in gmir("compile", collatz, "--entry", "colatz").errors


def test_local_size_may_not_contradict_the_module(tmp_path):
    path = tmp_path / "fixed.ll"
    path.write_text(
        "define spir_kernel void @k() !reqd_work_group_size !0 { ret void }\n"
        "!0 = !{i32 4, i32 1, i32 1}"
    )
    assert gmir("compile", path, "--local-size", "4", "-o", "-").status == 0
    assert "requires the work-group size 4,1,1" in gmir("compile", path, "--local-size", "8").errors
