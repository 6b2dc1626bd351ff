"""Runs the commands in the files under fixtures/. docs/testing.md describes their comments."""

import re
import shlex

import pytest
from harness import FIXTURES, assert_resumes, filecheck, gmir

import mir

RUN = re.compile(r"[#;] *RUN(?:-(\w+))?: *gmir (.*)")
ERROR = re.compile(r"[#;] *ERROR: *(.*)")
PATHS = sorted(path for path in FIXTURES.rglob("*") if path.suffix in (".mir", ".ll"))


def commands():
    for path in PATHS:
        for index, (prefix, command) in enumerate(RUN.findall(path.read_text(encoding="utf-8"))):
            name = f"{path.relative_to(FIXTURES)}:{index}"
            yield pytest.param(path, prefix or "CHECK", command, id=name)


@pytest.mark.parametrize(("path", "prefix", "command"), list(commands()))
def test_command(path, prefix, command, tier):
    text = path.read_text(encoding="utf-8")
    arguments = [path if word == "%s" else word for word in shlex.split(command)]
    is_compile = arguments[0] == "compile"
    outcome = gmir(*arguments, *["--validate", "-o", "-"] * is_compile)
    if expected := ERROR.search(text):
        line = text.count("\n", 0, expected.start()) + 2
        assert (outcome.status, outcome.output) == (1, b"")
        message = re.escape(expected[1].strip())
        assert re.search(rf"{path.name}:{line}:\d+: error: .*{message}", outcome.errors), (
            outcome.errors
        )
        return
    assert outcome.status == 0, outcome.errors
    if not is_compile or "-S" in arguments:
        filecheck(path, outcome.text, prefix)
    if is_compile:
        check_resuming([each for each in arguments[1:] if each != "-S"])


def check_resuming(arguments):
    module = mir.parse(gmir("opt", *arguments).output)
    binary = assert_resumes(module)
    assert binary == gmir("compile", *arguments, "-o", "-").output


def test_every_fixture_is_used():
    unused = [
        p for p in PATHS if not re.search(r"[#;] *(RUN|VALUES)", p.read_text(encoding="utf-8"))
    ]
    assert PATHS and not unused
