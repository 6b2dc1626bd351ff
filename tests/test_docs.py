"""The manual's Python and fixture examples run, and its generated page is current."""

import re

import pytest
from harness import ROOT, assert_valid

import mir
from scripts.generate_opcode_reference import OUTPUT, reference


def blocks(name, language):
    text = (ROOT / "docs" / name).read_text(encoding="utf-8")
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", text)


@pytest.mark.parametrize(
    "code", blocks("python.md", "python"), ids=lambda code: code.split("\n")[-2]
)
def test_python_examples(code, monkeypatch):
    monkeypatch.chdir(ROOT)
    names = {}
    exec(code, names)
    assert_valid(names.get("binary") or mir.compile(names["module"]))


def test_fixture_example():
    [text] = blocks("fixtures.md", "yaml")
    assert mir.launch(mir.parse(text), "f32[]=1,-2", global_size=2).buffers[0].tolist() == [-1, 2]


def test_opcode_reference_is_current():
    assert OUTPUT.read_text(encoding="utf-8") == reference(), "run its script in scripts/"
