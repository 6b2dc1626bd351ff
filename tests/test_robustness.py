"""What goes wrong around a compile: full disks, signals, pipes, rival processes and long lives."""

import os
import pty
import resource
import signal
import subprocess
import sys
import time

import pytest
from harness import EXAMPLES, ROOT, assert_valid, gmir

import mir
import mir.ir.context
from mir import limits
from scripts.kernels import generate

GMIR = [sys.executable, "-m", "mir"]
SAXPY = EXAMPLES / "saxpy.mir"
GIBIBYTE = 1 << 30


def start(*arguments, limit=None, **options):
    def apply_limit():
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if limit:
            resource.setrlimit(limit[0], (limit[1], limit[1]))

    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "cwd": ROOT} | options
    return subprocess.Popen([*GMIR, *map(str, arguments)], preexec_fn=apply_limit, **options)


def test_a_full_disk_keeps_the_old_output(tmp_path):
    output = tmp_path / "out.spv"
    output.write_bytes(b"old")
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    process = start(
        "compile", SAXPY, "-o", output, limit=(resource.RLIMIT_FSIZE, 100), env=environment
    )
    assert b"out.spv: error: cannot write it" in process.communicate()[1]
    assert process.returncode == 1
    assert list(tmp_path.iterdir()) == [output] and output.read_bytes() == b"old"


def test_a_closed_pipe_is_quiet(tmp_path):
    (tmp_path / "long.ll").write_text(generate(3000))
    process = start("opt", tmp_path / "long.ll")
    process.stdout.close()
    assert process.stderr.read() == b"" and process.wait() == 1


@pytest.mark.parametrize("jobs", [1, 2])
def test_ctrl_c_leaves_only_whole_files(tmp_path, jobs):
    inputs, out = [tmp_path / f"{number}.ll" for number in range(400)], tmp_path / "out"
    for path in inputs:
        path.write_text(generate(100))
    environment = os.environ | {"GMIR_JIT": "0"}
    process = start(
        "compile", *inputs, "-o", out, "-j", jobs, env=environment, start_new_session=True
    )
    while len(list(out.glob("*.spv"))) < 25 * (jobs - 1) + 1 and process.poll() is None:
        time.sleep(0.01)
    os.killpg(process.pid, signal.SIGINT)
    assert process.communicate()[1] == b"" and process.returncode == 130
    written = list(out.iterdir())
    assert 0 < len(written) < len(inputs)
    assert {path.read_bytes() for path in written} == {mir.compile(mir.read(inputs[0]))}


def test_a_terminal_shows_progress(tmp_path):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TQDM_NCOLS": "60", "TQDM_NROWS": "20"}
    process = start(
        "compile", SAXPY, EXAMPLES / "reduce.mir", "-o", tmp_path, stderr=theirs, env=environment
    )
    assert process.wait() == 0 and b"2/2" in os.read(ours, 1 << 16)


def test_processes_can_fill_one_cache_at_once(tmp_path):
    program = "import mir.ir.code as c; print(c.Code(c.Context()).first_uses())"
    environment = os.environ | {"GMIR_JIT": "1", "GMIR_CACHE": str(tmp_path / "cache")}

    def launch():
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([sys.executable, "-c", program], env=environment, cwd=ROOT, **pipes)

    rivals = [launch() for _ in range(3)]
    assert [rival.communicate()[0] for rival in rivals] == [b"[]\n"] * 3
    assert len(list((tmp_path / "cache").iterdir())) == 1
    assert launch().communicate() == (b"[]\n", b"")  # it compiles nothing


def test_a_read_only_cache_is_still_read(tmp_path, monkeypatch):
    from mir.jit import cache

    def refuse(path, data):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setenv("GMIR_CACHE", str(tmp_path / "cache"))
    loop = mir.ir.code.copy_range.__wrapped__
    cache.store(loop, "machine", b"first")
    monkeypatch.setattr(cache, "write_atomically", refuse)  # root could write whatever the mode
    cache.store(loop, "machine", b"second")
    assert cache.load(loop, "machine") == b"first"


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge.ll").open("wb") as file:
        file.truncate(8 * GIBIBYTE)
    process = start("compile", tmp_path / "huge.ll", limit=(resource.RLIMIT_AS, GIBIBYTE))
    assert f"at most {limits.FILE_BYTES} bytes".encode() in process.communicate()[1]


def test_exponential_inlining_is_refused_in_little_memory(tmp_path):
    lines = [
        "define internal void @f0(ptr addrspace(1) %p) {",
        " store volatile i32 1, ptr addrspace(1) %p\n ret void\n}",
    ]
    for level in range(1, 61):
        head = "spir_kernel void @k" if level == 60 else f"internal void @f{level}"
        call = f" call void @f{level - 1}(ptr addrspace(1) %p)\n"
        lines.append(f"define {head}(ptr addrspace(1) %p) {{\n{call}{call} ret void\n}}")
    (tmp_path / "tree.ll").write_text("\n".join(lines))
    process = start(
        "compile",
        tmp_path / "tree.ll",
        "-t",
        "vulkan",
        "-o",
        "-",
        limit=(resource.RLIMIT_AS, GIBIBYTE),
    )
    assert b"tree.ll:" in process.communicate(timeout=60)[1] and process.returncode == 1
    assert_valid(gmir("compile", tmp_path / "tree.ll", "-o", "-").output)


MANY_COMPILES = """
import gc, sys, mir, mir.limits
mir.limits.CACHED_ENTRIES = 3000  # so that the caches fill many times over
for number in range(10_000):
    body = f"%y{number} = mul i32 %x, {2 * number + 3}\\n ret i32 %y{number}"
    mir.compile(mir.parse(f"define i32 @f{number}(i32 %x) {{ {body} }}"), optimize=0)
    if number % 250 == 249:
        gc.collect()
        print(sys.getallocatedblocks())
"""


def test_ten_thousand_compiles_keep_memory_flat():
    environment = os.environ | {"GMIR_JIT": "0", "GMIR_VERIFY": "0"}
    printed = subprocess.check_output(
        [sys.executable, "-c", MANY_COMPILES], env=environment, cwd=ROOT
    )
    blocks = list(map(int, printed.split()))
    assert len(blocks) == 40 and max(blocks[20:]) < 1.05 * max(blocks[:20])
