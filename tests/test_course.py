"""Each exercise fails as handed out, passes with its solution, and catches the usual slips."""

import json
import runpy

import pytest
from harness import EXAMPLES, ROOT, gmir, gmir_process

import mir
from mir.course import EXERCISES, Wrong, find_exercise
from mir.course.pebble_machine import Program

SOLUTIONS = ROOT / "docs" / "course" / "solutions"

exercises = pytest.mark.parametrize("exercise", EXERCISES, ids=lambda each: each.name)


def grade(folder, *arguments):
    done = gmir_process(folder, "exercise", *arguments, "--json", "-")
    report = json.loads(done.stdout)
    assert done.returncode == (0 if report["passed"] else 1)
    return report, "\n".join(check["message"] for check in report["checks"])


@exercises
def test_the_starter_fails_and_the_solution_passes(exercise, tmp_path):
    assert gmir("exercise", exercise.name, tmp_path / exercise.file).status == 0
    report, messages = grade(tmp_path, exercise.name)
    assert report["score"] < 1 and messages.strip() and len(report["checks"]) > 1
    report, messages = grade(tmp_path, exercise.name, SOLUTIONS / exercise.file)
    assert report["score"] == 1, messages


def test_the_starters_are_up_to_date_and_hold_no_solution():
    starters = runpy.run_path(str(ROOT / "scripts" / "generate_starters.py"))["starters"]()
    assert len(starters) == len(EXERCISES)
    for path, text in starters.items():
        assert path.read_text() == text, "run scripts/generate_starters.py"
        assert "To do" in text and "SOLUTION" not in text and "STARTER" not in text


@pytest.mark.parametrize(
    ("name", "right", "wrong", "complaint"),
    [
        ("reading", "intpred(eq), %y,", "intpred(eq), %x,", "gcd(12, 18) stops"),
        (
            "uses",
            "has_effects(inst) or",
            "has_effects(inst) and inst.opcode.name != 'G_LOAD' or",
            "erases `%b",
        ),
        ("uses", "any(uses[x]", "all(uses[x]", "leaves faulty code"),
        ("combining", "c.log2)", "c.log2, flags=b.shape.flags)", "poison"),
        ("legalizing", '"ult"', '"ule"', "is wrong"),
        ("divergence", "while known", "if known", "is divergent, but you call it uniform"),
        ("divergence", "deciders.get(inst) in found", "inst in deciders", "%either is uniform"),
        ("selecting", "OpSLessThan", "OpULessThan", "G_SMIN of"),
        ("selecting", "booleans(x.type)", "x.type", "gives a boolean"),
        ("merging", "reached - {earliest}", "reached", "merging.py:"),
        ("merging", "return min(reached)", "raise SystemExit(0)", "SystemExit"),
        ("allocating", "at <= start", "at <= end", "are both live"),
        ("allocating", "return registers", "print(registers)", "gives None"),
        ("pebble", "REGISTERS, MOST_PARAMETERS = 8", "REGISTERS, MOST_PARAMETERS = 9", "r8"),
        ("pebble", "xor {y}, {x}, {y}", "mov {y}, {x}", "but Pebble returns"),
        ("pebble", "import op", "import no_op", "pebble.py:"),
    ],
)
def test_a_slip_is_caught(name, right, wrong, complaint, tmp_path):
    file = find_exercise(name).file
    solution = (SOLUTIONS / file).read_text()
    assert right in solution
    (tmp_path / file).write_text(solution.replace(right, wrong))
    report, messages = grade(tmp_path, name, "--timeout", 1 if name == "merging" else 60)
    assert not report["passed"] and complaint in messages


def test_an_answer_is_never_overwritten(tmp_path):
    answer = tmp_path / "mine.mir"
    answer.write_text("my work")
    assert gmir("exercise", 1, answer).status == 2
    assert gmir("exercise", 1, answer, "--json", answer).status == 2
    assert answer.read_text() == "my work"
    assert "did you mean 'uses'" in gmir("exercise", "use").errors


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("f:\nret r0", "r0 is read before"),
        ("f:\nst [0], 1", "no instruction"),
        ("f:\njmp g", "no label g"),
        ("f:\njmp f", "has not returned"),
        ("f:\nmov r0, 1", "past the last"),
    ],
)
def test_pebble_refuses(text, complaint):
    with pytest.raises(Wrong, match=complaint):
        Program(text).call("f", [])


def test_the_example_front_end():
    translate = runpy.run_path(str(EXAMPLES / "calculator.py"))["translate"]
    module = translate("if x < 0 then -x else if x == 4 then 1 - 2 - 3 else 1 + sqrt(x) * 2")
    assert mir.launch(module, "f32[]=-3,4,9", global_size=3).buffers[0].tolist() == [3, -4, 7]
    for text in ("", "x +", "(x", "x x", "if x then 1 else 2"):
        with pytest.raises(SyntaxError, match="expected"):
            translate(text)
