"""`gmir rules`, its checker, and rules that users load."""

import re
import shlex
import subprocess
import sys

import pytest
from harness import ROOT, gmir

HEADER = """
from mir.ir import opcodes as op
from mir.passes.combine import combine
from mir.passes.legalize.registry import lowering
from mir.rewrite.patterns import *
from mir.rewrite.rewriter import within_ulps

x, y, c = variables("x y c")
"""
TIMES_EIGHT = "define i32 @f(i32 %x) {\n  %y = mul i32 %x, 8\n  ret i32 %y\n}\n"

WRONG = {
    "rounds_the_wrong_way": """
@combine(op.G_SDIV(x, power_of_two(c)))
def rounds_the_wrong_way(b, x, c):
    return b.ashr(x, c.log2)""",
    "keeps_a_flag": """
@combine(op.G_MUL(x, power_of_two(c)))
def keeps_a_flag(b, x, c):
    return b.shl(x, c.log2, flags=b.shape.flags)""",
    "spreads_poison": """
@combine(op.G_SELECT(x, y, zero))
def spreads_poison(b, x, y):
    return b.and_(x, y) if x.type is y.type else None""",
    "forgets_minus_zero": """
@combine(op.G_FADD(x, zero))
def forgets_minus_zero(b, x):
    return x""",
    "fails_only_when_wide": """
@combine(op.G_UMULH(x, one))
def fails_only_when_wide(b, x):
    return b.lshr(x, 63) if x.bits == 64 else b.constant(x.type, 0)""",
    "fails_only_on_vectors": """
@combine(op.G_ADD(x, constant(c)))
def fails_only_on_vectors(b, x, c):
    return b.sub(x, -c.lanes[0])""",
    "wraps_instead_of_clamping": """
@lowering(op.G_UADDSAT)
def wraps_instead_of_clamping(b, x, y):
    return b.umax(b.add(x, y), x)""",
    "ignores_overlap": """
@lowering(op.G_MEMMOVE)
def ignores_overlap(b, to, source, size):
    b.memcpy(to, source, size, *b.shape.attributes)""",
    "stores_the_wrong_bytes": """
@lowering(op.G_MEMSET)
def stores_the_wrong_bytes(b, to, byte, size):
    b.memset(to, b.or_(byte, 1), size, *b.shape.attributes)""",
    "hides_its_error": """
@lowering(op.G_FMA)
def hides_its_error(b, x, y, z):
    return b.fadd(b.fmul(x, y), z)""",
}

BROKEN = {
    "never fired": "@combine(op.G_ADD(x, y))\ndef broken(b, x):\n    return None",
    "ZeroDivisionError": "@combine(op.G_ADD(x, y))\ndef broken(b, x):\n    return 1 // 0",
    "no variable 'z'": "@combine(op.G_ADD(x, y))\ndef broken(b, z):\n    return z",
    "in place of": "@combine(op.G_ICMP(x, y))\ndef broken(b, x):\n    return b.constant(x.type.with_bits(7), 0)",  # noqa: E501
    "never stops": "@combine(op.G_ADD(x, y))\ndef broken(b, x, y):\n    return b.add(y, x)",
}


def command(*arguments, folder):
    """In a process of its own, since loaded rules stay loaded."""
    program = (
        f"import sys; sys.path.insert(0, {str(ROOT)!r}); import mir.cli; sys.exit(mir.cli.main())"
    )
    words = [sys.executable, "-c", program, *arguments]
    return subprocess.run(words, cwd=folder, capture_output=True, text=True, timeout=120)


def with_rules(source, *arguments, folder):
    (folder / "mine.py").write_text(HEADER + source)
    return command(*arguments, "--load", "mine.py", folder=folder)


def test_every_rule_is_listed_with_its_reason_and_its_line():
    lines = gmir("rules").text.splitlines()
    rows = [re.fullmatch(r"(\w+) +(\w+) +(\S.*\.)  \((.*):(\d+)\)", line) for line in lines]
    assert all(rows), [line for line, row in zip(lines, rows, strict=True) if not row]
    assert {row[1] for row in rows} == {"combine", "lowering", "selection"}
    names = [row[2] for row in rows]
    assert [name for name in names if names.count(name) > 1] == []
    for row in rows:
        assert (ROOT / row[4]).read_text().splitlines()[int(row[5]) - 1].startswith(("@", "def"))


def test_every_shipped_rule_passes():
    outcome = gmir("rules", "--check")
    assert outcome.status == 0, outcome.text
    assert re.fullmatch(r"\d{3} rules pass: \d+ runs of \d+ instances\n", outcome.text)


def test_a_check_repeats_exactly():
    first, second = (gmir("rules", "--check", "cancel_reversals") for _ in range(2))
    assert first == second and first.text.startswith("1 rule passes")


def test_wrong_rules_give_counterexamples_that_run(tmp_path):
    done = with_rules("\n".join(WRONG.values()), "rules", "--check", *WRONG, folder=tmp_path)
    assert done.returncode == 1 and f"{len(WRONG)} of {len(WRONG)} rules fail" in done.stderr
    reports = re.split(r"(?m)^(?=# mine.py:\d+: error)", done.stdout)[1:]
    assert {re.search(r"'(\w+)' is wrong", each)[1] for each in reports} == set(WRONG)
    for report in reports:
        (tmp_path / "counterexample.mir").write_text(report)
        words = shlex.split(re.search(r"gmir run counterexample.mir(.*)", report)[1])
        outcome = gmir("run", tmp_path / "counterexample.mir", *words)
        assert outcome.status == 0 and outcome.text, report + outcome.errors
        if "rounds_the_wrong_way" in report:
            after = command("opt", "-p", "combine", "--load", "mine.py", "counterexample.mir", "-o", "after.mir", folder=tmp_path)  # fmt: skip # noqa: E501
            assert after.returncode == 0
            assert gmir("run", tmp_path / "after.mir", *words).text != outcome.text


@pytest.mark.parametrize("complaint", BROKEN)
def test_a_broken_rule_fails_the_check(complaint, tmp_path):
    done = with_rules(BROKEN[complaint], "rules", "--check", "broken", folder=tmp_path)
    assert done.returncode == 1 and complaint in done.stdout and "mine.py:9" in done.stdout


def test_a_tolerance_holds_only_where_it_is_declared(tmp_path):
    rule = "\n@lowering(op.G_FDIV)\n@within_ulps({})\ndef {}(b, x, y):\n    return b.fmul(x, b.fdiv(1.0, y))"  # noqa: E501
    source = rule.format("2, where=lambda x, y: 0.1 < abs(x) < 99 > abs(y) > 0.1", "near_one")
    source += rule.format("2", "everywhere")
    done = with_rules(source, "rules", "--check", "near_one", "everywhere", folder=tmp_path)
    assert "1 of 2 rules fail: everywhere" in done.stderr


def test_loaded_and_disabled_rules_reach_every_job(tmp_path):
    source = "@combine(op.G_MUL(x, 8))\ndef triple(b, x):\n    return b.add(b.mul(x, 7), x)"
    for name in "ab":
        (tmp_path / f"{name}.ll").write_text(TIMES_EIGHT)
    compile = "compile", "-S", "-j", "2", "a.ll", "b.ll"
    assert with_rules(source, *compile, "-o", "mine/", folder=tmp_path).returncode == 0
    command(*compile, "--disable-rule", "multiply_by_shifting", "-o", "less/", folder=tmp_path)
    for name in "ab":
        assert "OpIAdd" in (tmp_path / f"mine/{name}.spvasm").read_text()
        assert "OpIMul" in (tmp_path / f"less/{name}.spvasm").read_text()


def test_a_fault_in_a_loaded_file_is_reported_at_its_line(tmp_path):
    for source, message in (("x = (", "SyntaxError"), ("op.G_NOTHING", "AttributeError")):
        done = with_rules(source, "rules", folder=tmp_path)
        assert done.returncode == 1 and f"mine.py:9:1: error: {message}" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["opt", "-", "--disable-rule", "drop_identiy"], "did you mean 'drop_identity'?"),
        (["compile", "-", "--load", "missing.py"], "cannot load 'missing.py'"),
        (["rules", "--check", "zzz"], "unknown rule 'zzz'"),
        (["rules", "-t", "spirv"], "unknown target"),
        (["rules", "--check", "one_instruction"], "only combines and lowerings"),
    ],
)
def test_bad_usage(arguments, message):
    outcome = gmir(*arguments)
    assert outcome.status == 2 and message in outcome.errors
