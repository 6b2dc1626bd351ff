"""The manual's examples run, its links lead somewhere, and its generated page is current."""

import re

import pytest
from harness import ROOT, assert_valid

import mir
from scripts.generate_opcode_reference import OUTPUT, reference

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\(([\w./-]+)(?:#[\w-]*)?\)", page.read_text(encoding="utf-8"))
    assert not [each for each in targets if not (page.parent / each).exists()]


def test_opcode_reference_is_current():
    assert OUTPUT.read_text(encoding="utf-8") == reference(), "run its script in scripts/"
