"""Loaded rules, passes and targets. Each test has its own process, as what is loaded stays."""

import pytest
from harness import EXAMPLES, ROOT, gmir_process

PEBBLE = ROOT / "docs" / "course" / "solutions" / "pebble.py"
HEADER = """from mir.ir import opcodes as op, types
from mir.passes.combine import combine
from mir.passes.legalize.registry import lowering
from mir.plugins import add_pass, add_target
from mir.rewrite.patterns import variables
from mir.target import Target
from targets.spirv.select import selector
x, y = variables("x y")

"""
INPUT = """define i32 @f(i32 %x, i24 %y, i24 %z) {
  %a = mul i32 %x, 8
  %b = call i24 @llvm.uadd.sat.i24(i24 %y, i24 %z)
  %c = zext i24 %b to i32
  %d = sub i32 %a, %c
  ret i32 %d
}
"""
ROOT_KERNEL = """define spir_kernel void @f(ptr addrspace(1) %out, float %x) {
  %z = call float @llvm.sqrt.f32(float %x)
  store float %z, ptr addrspace(1) %out
  ret void
}
"""
NEGATE = """
def negate(body):
    for inst in body:
        if inst.opcode is op.G_SUB:
            b, (x, y) = body.insert_before(inst), inst.operands
            body.replace(inst, b.add(b.add(x, b.not_(y)), 1))
"""


@pytest.fixture
def loading(tmp_path):
    def run(source, *arguments, **environment):
        (tmp_path / "mine.py").write_text(HEADER + source)
        for name in ("a.ll", "b.ll"):
            (tmp_path / name).write_text(INPUT)
        return gmir_process(tmp_path, *arguments, "--load", "mine.py", **environment)

    return run


@pytest.mark.parametrize(
    ("name", "decorator", "rest", "sign"),
    [
        ("multiply_by_shifting", "combine(op.G_MUL(x, 8))", "x): return b.mul(b.add(x, x), 4)", 0),
        ("add_then_clamp", "lowering(op.G_UADDSAT)", "x, y): return b.xor(x, y)", "OpBitwiseXor"),
        ("shift", "selector.rule(op.G_SHL)", "x, y): return b.OpUMod(x.type, x, y)", "OpUMod"),
    ],
)
def test_a_loaded_rule_wins_and_outlasts_its_namesake(loading, name, decorator, rest, sign):
    source, command = f"@{decorator}\ndef {name}(b, {rest}", ("compile", "a.ll", "-S", "-o", "-")
    ours = loading("", *command).stdout
    for options in ((), ("--disable-rule", name)):
        done = loading(source, *command, *options)
        assert (sign or "OpIAdd") in done.stdout and done.stdout != ours, done.stderr
    assert loading(source, *command, "--disable-rule", f"loaded.{name}").stdout == ours


def test_a_loaded_lowering_wins_over_a_targets_own(loading, tmp_path):
    (tmp_path / "c.ll").write_text(ROOT_KERNEL)
    source = "@lowering(op.G_FSQRT)\ndef mine(b, x): return b.fmul(x, x)"
    told = loading(source, "explain", "c.ll", "-t", "amdgpu", "--line", 2).stdout
    assert "mine  (mine.py:10)" in told


def test_a_pass_runs_by_name_or_in_a_stage_and_in_every_job(loading, tmp_path):
    named = '@add_pass("negate")' + NEGATE
    assert "G_SUB" not in loading(named, "opt", "a.ll", "-p", "negate").stdout
    assert "G_SUB" in loading(named, "opt", "a.ll", "--stop-after", "legalize").stdout
    staged = '@add_pass("negate", stage="legalize", first=True)' + NEGATE
    done = loading(staged, "compile", "a.ll", "b.ll", "-S", "-j", 2, "--time-passes")
    assert "negate" in done.stderr
    for name in "ab":
        text = (tmp_path / f"{name}.spvasm").read_text()
        assert "OpBitwiseXor" in text and "OpISub" not in text


@pytest.mark.parametrize("jit", ["0", "1"])
@pytest.mark.parametrize(
    ("source", "line", "message"),
    [
        ("@combine(op.G_SUB(x, y))\ndef f(b, x):\n  return b.ad(x, x)", 12, "no opcode"),
        ("@lowering(op.G_UADDSAT)\ndef f(b, x, y):\n  return z", 12, "NameError"),
        ("@selector.rule(op.G_SUB)\ndef f(b, x, y):\n  return b.OpNo(x)", 12, "no instruction"),
    ],
)
def test_an_exception_is_reported_at_its_line(loading, source, line, message, jit):
    done = loading(source, "compile", "a.ll", GMIR_JIT=jit)
    assert done.returncode == 1 and f"mine.py:{line}:3: " in done.stderr and message in done.stderr


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("@combine(op.G_SUB(x, y))\ndef f(b, x): return 0", "returns 0, which is no value"),
        ("@combine(op.G_SUB(x, y))\ndef f(b, z): return z", "no variable 'z'"),
        ("@lowering(op.G_UADDSAT)\ndef f(b, x, y): b.add(x, y)", "returns nothing in place of s24"),
        ("@lowering(op.G_UADDSAT)\ndef f(b, x): return x", "takes 2 positional"),
        ("@lowering(op.G_UADDSAT)\ndef f(b, x, y): return b.icmp('eq', x, y)", "returns s1"),
        ("@combine(op.G_SUB(x, y))\ndef f(b, x): return b.add(x, b.trunc(types.s8, x))", "faulty"),
        ("@selector.rule(op.G_SUB)\ndef f(b, x, y): return b.apply(op.G_SUB, x, y)", "generic"),
        ("@selector.rule(op.G_SUB)\ndef f(b, x, y): return b.OpISub(x, y)", "needs a result"),
        ("@add_pass('p', 'combine')\ndef f(body): body.erase(body.instructions[2])", "faulty"),
        ("@add_pass('p', 'combine')\ndef f(body): body.replace(body.instructions[2], 0)", "faulty"),
        ("@add_pass('p', 'combine')\ndef f(): pass", "takes 0 positional"),
        ("@selector.rule(op.G_SUB)\ndef f(b, x, y): return b.OpISub(x.type, x)", "lacks an"),
        ("@add_pass('p', 'emit')\ndef f(body): pass", "cannot go in 'emit'"),
        ("@add_pass\ndef f(body): pass", "takes a name"),
        ("add_target(Target('vulkan', dict, bytes))", "already"),
    ],
)
def test_a_mistake_is_reported_at_its_function(loading, source, message):
    done = loading(source, "compile", "a.ll")
    assert done.returncode == 1, done.stderr
    assert done.stderr.startswith("mine.py:10:1: error:") and message in done.stderr


def test_a_pass_must_keep_its_stages_promise(loading):
    source = '@add_pass("p", "legalize")' + NEGATE.replace("b.not_(y)", "b.sshlsat(x, y)")
    errors = loading(source, "compile", "a.ll").stderr
    assert "the pass 'p' leaves faulty code" in errors and "is not legal" in errors


def test_lowerings_that_loop_are_named(loading):
    source = "@lowering(op.G_UADDSAT)\ndef ping(b, x, y): return b.sshlsat(x, y)\n"
    source += "@lowering(op.G_SSHLSAT)\ndef pong(b, x, y): return b.uaddsat(x, y)\n"
    errors = loading(source, "compile", "a.ll").stderr
    assert "ping (mine.py:10)" in errors and "pong (mine.py:12)" in errors


def test_a_small_target_says_what_it_lacks(loading):
    source = "add_target(Target('tiny', lambda module: {}, lambda module: b'done'))"
    assert loading(source, "compile", "a.ll", "-t", "tiny", "-o", "-").stdout == "done"
    assert "no validator" in loading(source, "compile", "a.ll", "-t", "tiny", "--validate").stderr
    done = loading(source, "run", "a.ll", "--on", "tiny", *["--arg", "1"] * 3)
    assert done.returncode == 2 and "nothing to run" in done.stderr
    done = loading(source.replace("b'done'", "'text'"), "compile", "a.ll", "-t", "tiny")
    assert done.returncode == 1 and "mine.py:10" in done.stderr and "bytes" in done.stderr


def test_a_loaded_target_resumes_from_every_stage(tmp_path):
    options = "--load", PEBBLE, "-o", "-"
    original = EXAMPLES / "collatz.mir", "--entry", "next", "-t", "pebble"
    wanted = gmir_process(tmp_path, "compile", *original, *options).stdout
    assert "ltu" in wanted
    for stage in ("legalize", "regbankselect", "select"):
        text = gmir_process(tmp_path, "opt", *original, "--stop-after", stage, *options).stdout
        (tmp_path / "paused.mir").write_text(text)
        done = gmir_process(tmp_path, "compile", "paused.mir", *options)
        assert done.stdout == wanted, done.stderr


def test_a_package_offers_a_target(tmp_path):
    """The folder that `python -m` starts in is on the path, so this is as good as installed."""
    (tmp_path / "pebble.py").write_text(PEBBLE.read_text())
    (tmp_path / "a.ll").write_text(INPUT)
    (record := tmp_path / "pebble-1.dist-info").mkdir()
    (record / "METADATA").write_text("Name: pebble\nVersion: 1\n")
    offers = "[gmir.targets]\npebble = pebble:PEBBLE\nbroken = no_such_module:TARGET\n"
    (record / "entry_points.txt").write_text(offers)

    def compile(target, **environment):
        return gmir_process(tmp_path, "compile", "a.ll", "-t", target, **environment).stderr

    assert not compile("pebble") and "shl" in (tmp_path / "a.pebble").read_text()
    assert "did you mean 'pebble'" in compile("peble")
    assert "cannot load the target 'broken'" in compile("broken")
    assert "importlib.metadata" not in compile("spirv64", PYTHONPROFILEIMPORTTIME="1", GMIR_JIT="0")
