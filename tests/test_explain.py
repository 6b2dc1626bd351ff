"""Tracing, `gmir explain`, `--check-stages`, and the reports on passes."""

import re
import subprocess
import sys

import pytest
from harness import EXAMPLES, FIXTURES, ROOT, gmir
from samples import LLVM_SAMPLE

import mir
from mir.explain.trace import trace
from mir.target import MODULES

DIGITS = EXAMPLES / "digits.ll"
RUN_DIGITS = "run", DIGITS, "--arg", "i32[]=0,1999,-1", "--global-size", 3, "--check-stages"
FUNCTION = """\
define i32 @f(i32 %x, i32 %y, float %z) {{
  {}
  ret i32 %r
}}
declare i32 @llvm.uadd.sat.i32(i32, i32)
"""
SATURATE = "%r = call i32 @llvm.uadd.sat.i32(i32 %x, i32 %y)"
RULES = """\
from mir.ir import opcodes as op
from mir.passes.combine import combine
from mir.passes.legalize.registry import lowering
from mir.rewrite.patterns import variables
x, y = variables("x y")
"""


def function(tmp_path, *lines):
    (path := tmp_path / "f.ll").write_text(FUNCTION.format("\n  ".join(lines)))
    return path


def with_rules(tmp_path, rules, *arguments):
    """In a process of its own, since loaded rules stay."""
    (path := tmp_path / "mine.py").write_text(RULES + rules)
    command = [sys.executable, "-m", "mir", *map(str, arguments), "--load", path]
    return subprocess.run(command, capture_output=True, text=True, cwd=ROOT)


def assert_in_order(text, *parts):
    assert re.search(".*".join(map(re.escape, parts)), text, re.DOTALL), text


@pytest.mark.parametrize("target", MODULES)
def test_a_trace_ends_in_the_real_code_and_knows_its_lines(target):
    module = mir.parse(LLVM_SAMPLE)
    origins, options = module.code.origin[:], {"local_size": 4, "debug": True}
    traced = trace(module, target, **options)
    assert module.code.origin == origins and module.context.observer is None
    assert traced.binary == mir.compile(module, target, **options)
    assert traced.steps[-1].module().code.origin == traced.module.code.origin
    assert traced.steps[-1].module().code.shape == traced.module.code.shape
    assert all(node.parents or node.step == 0 for node in traced.nodes)
    stores = [node.line for line, node in traced.listing() if node and "store" in line.text.lower()]
    assert "store i32 %chosen" in module.source.line(stores[-1])


def test_the_story_of_a_line(tier):
    assert_in_order(
        gmir("explain", DIGITS, "--line", 14).text,
        "digits.ll:14: %rest = udiv i32 %left, 10",
        "divide_by_multiplying  (mir/passes/combine/division.py:",
        "x / c is",
        "- %rest:_(s32) = G_UDIV %left, 10",
        "G_UMULH",
        "emit: spirv64",
        "OpShiftRightLogical",
        "000500c2",
    )


def test_amdgpu_words_belong_to_their_line():
    emitted = gmir("explain", DIGITS, "--line", 14, "-t", "amdgpu").text.partition("emit:")[2]
    assert_in_order(emitted, "v_mul_hi_u32", "cccccccd", "v_lshrrev_b32")
    assert "global_" not in emitted


def test_rules_within_rules_are_told(tmp_path):
    wide = "%w = zext i32 %x to i128", "%p = mul i128 %w, %w", "%q = udiv i128 %p, %w"
    path = function(tmp_path, *wide, "%r = trunc i128 %q to i32")
    told = gmir("explain", path, "--line", 4, "-O0").text
    assert re.search(r"^    \w+ for G_\w+ \(s\d+.*\(mir/passes/legalize/", told, re.MULTILINE), told


@pytest.mark.parametrize(
    ("line", "options", "miss"),
    [
        ("%r = mul i32 %x, 5", (), "multiply_by_shifting: it needs a power of two where"),
        ("%r = mul i32 %x, 4", ("--disable-rule", "multiply_by_shifting"), "ing: it is disabled"),
        ("%s = fadd float %z, 0.0\n%r = fptosi float %s to i32", (), "is not marked nsz"),
    ],
)
def test_near_misses(tmp_path, line, options, miss):
    told = gmir("explain", function(tmp_path, line), "--line", 2, *options).text
    assert_in_order(told, "combines that nearly matched", miss)


def test_a_rule_that_declines_shows_its_condition(tmp_path):
    rule = """
@combine(op.G_XOR(x, y))
def only_for_bytes(b, x, y):
    if x.bits > 8:
        return None
    return x
"""
    path = function(tmp_path, "%r = xor i32 %x, %y")
    told = with_rules(tmp_path, rule, "explain", path, "--line", 2).stdout
    assert "only_for_bytes: the pattern matches, but `x.bits > 8` is true" in told


def test_why_a_copy_stays():
    path = FIXTURES / "copy-propagate-arrays" / "stays_source_written.ll"
    (remark,) = mir.transform(mir.read(path), stop_after="prepare").remarks
    assert remark.text in gmir("explain", path, "--line", remark.line).text


def test_lines_without_a_story():
    assert "The nearest line that makes one is 4." in gmir("explain", DIGITS, "--line", 1).text
    for line in (0, 27):
        assert gmir("explain", DIGITS, "--line", line)[::2] == (
            2,
            f"gmir: error: --line must be from 1 to 26, the last of {DIGITS}\n",
        )


def test_a_failure_is_told_as_far_as_it_gets():
    outcome = gmir("explain", DIGITS, "--line", 14, "--disable-rule", "shift")
    assert outcome.status == 1 and "divide_by_multiplying" in outcome.text
    assert_in_order(outcome.errors, "digits.ll:14:", "cannot select", "shift: it is disabled")


def test_cannot_legalize_says_how_it_got_there(tmp_path):
    rule = "@lowering(op.G_UMULH)\ndef odd(b, x, y): return b.uaddsat(x, y)"
    options = "-t", "dxil", "--local-size", 1, "--disable-rule", "add_then_clamp", "-o", tmp_path
    assert_in_order(
        with_rules(tmp_path, rule, "compile", DIGITS, *options).stderr,
        "digits.ll:14:3: error: cannot legalize G_UADDSAT",
        "it comes from G_UMULH (s32, s32) -> s32, by the rule odd",
        "add_then_clamp: it is disabled",
    )


def test_a_validators_complaint_leads_to_the_line_and_the_rule(tmp_path):
    rule = """
from targets.spirv.select import selector
@selector.rule(op.G_SUB, first=True)
def subtract_floats(b, x, y): return b.OpFSub(x.type, x, y)
"""
    done = with_rules(tmp_path, rule, "compile", DIGITS, "--validate", "-o", tmp_path)
    assert done.returncode == 70
    assert_in_order(done.stderr, "digits.ll:16:3", "OpFSub", "selection rule subtract_floats")


def test_so_does_a_complaint_about_dxil(tmp_path):
    selected = gmir("opt", DIGITS, "-t", "dxil", "--local-size", 1, "--stop-after", "select").text
    (path := tmp_path / "d.mir").write_text(selected.replace("undef, %total,", "undef, undef,"))
    line = selected[: selected.index("dx.BufferStore")].count("\n") + 1
    outcome = gmir("compile", path, "--validate", "-o", tmp_path)
    assert f"d.mir:{line}:5: error: the validator rejects `call void" in outcome.errors


@pytest.mark.parametrize("choice", ["-t spirv64", "-t vulkan", "-t dxil", "--on amdgpu"])
def test_right_stages_pass(choice):
    outcome = gmir(*RUN_DIGITS, *choice.split())
    assert (outcome.status, outcome.text) == (0, "arg0 = 0, 28, 57\n")
    assert outcome.errors.startswith("after combine: the same\n")
    assert outcome.errors.endswith(": the same\n")


def test_inexact_lowerings_are_not_blamed(tmp_path):
    (path := tmp_path / "f.ll").write_text(
        "define double @f(double %x) {\n%r = call double @llvm.sin.f64(double %x)\n"
        "%s = fdiv arcp double %r, 49.0\nret double %s\n}\ndeclare double @llvm.sin.f64(double)\n"
    )
    outcome = gmir("run", path, "--arg", "0.7", "--check-stages", "-t", "vulkan")
    assert outcome.status == 0 and "the same but for rounding" in outcome.errors


def test_a_wrong_combine_is_named_at_the_use_that_matters(tmp_path):
    rule = "@combine(op.G_SDIV(x, 2))\ndef halve(b, x): return b.ashr(x, 1)"
    lines = "%a = mul i32 %x, 4", "%b = sdiv i32 %a, 2", "%c = sdiv i32 %y, 2"
    path = function(tmp_path, *lines, "%d = mul i32 %c, 8", "%r = add i32 %b, %d")
    arguments = "--arg", -3, "--arg", -3, "--arg", 0, "--check-stages"
    done = with_rules(tmp_path, rule, "run", path, *arguments)
    assert (done.returncode, done.stdout) == (1, "")
    assert_in_order(
        done.stderr,
        "f.ll:4:3: error: the combine 'halve' changes the result: result is -22, not -14",
        "- %c:_(s32) = G_SDIV %y, 2",
        "+ %c:_(s32) = G_ASHR %y, 1",
    )
    checked = with_rules(tmp_path, rule, "rules", "--check", "halve")
    assert checked.returncode == 1 and "the combine 'halve' is wrong" in checked.stdout


def test_a_wrong_lowering_is_named(tmp_path):
    rule = "@lowering(op.G_UADDSAT)\ndef just_add(b, x, y): return b.add(x, y)"
    arguments = "--arg", -1, "--arg", 2, "--arg", 0, "--check-stages", "-t", "vulkan"
    done = with_rules(tmp_path, rule, "run", function(tmp_path, SATURATE), *arguments)
    assert "f.ll:2:3: error: the lowering 'just_add' changes the result" in done.stderr


def test_a_wrong_selection_is_named_on_a_device(tmp_path):
    rule = """
from targets.spirv.vulkan.select import selector
@selector.rule(op.G_SUB, first=True)
def backwards(b, x, y): return b.OpISub(x.type, y, x)
"""
    done = with_rules(tmp_path, rule, *RUN_DIGITS, "--on", "vulkan")
    assert "digits.ll:16:3: error: the selection 'backwards' changes the result" in done.stderr


def test_reports_leave_the_output_alone(tier):
    outcome = gmir("compile", DIGITS, "-o", "-", "--print-after-all", "--time-passes", "--stats")
    assert outcome.output == gmir("compile", DIGITS, "-o", "-").output
    assert_in_order(
        outcome.errors,
        *("# *** after read ***", "G_UDIV", "# *** after combine ***", "G_UMULH"),
        *("# *** after select ***", "OpPhi", "%  emit\n", "100%  total\n"),
        "1  combine     divide_by_multiplying\n",
    )
    named = gmir("opt", DIGITS, "-p", "combine", "--print-after-all")
    assert f"# *** after combine ***\n{named.text}" in named.errors


def test_compiling_imports_none_of_this():
    program = f"import mir, sys; mir.compile(mir.read({str(DIGITS)!r})); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, cwd=ROOT)
    assert "mir.pipeline" in done.stdout and "mir.explain" not in done.stdout
