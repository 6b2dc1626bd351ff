"""Runs the commands of the README and the docs. docs/testing.md says how a page marks them."""

import os
import re
import shlex
import subprocess
import sys

import pytest
from harness import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FILE_NAME = re.compile(r"(?:#|;|//) ([\w-]+\.\w+)\n")
MARK = re.compile(r"\s# (set-up|slow|fails)\b")
INSTALLS = re.compile(r"\b(pip|sudo|apt|apt-get|venv|git)\b|scripts/test\b")

pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def script(text):
    """The page as a shell script that saves its files and stops at the first surprise."""
    lines = ["set -eo pipefail"]
    for language, block in BLOCK.findall(text):
        if language != "sh" and (name := FILE_NAME.match(block)):
            lines.append(f"printf %s {shlex.quote(block)} > {name[1]}")
        for command in block.replace("\\\n", "").splitlines() if language == "sh" else ():
            mark = MARK.search(command)
            lines.append(f"echo {shlex.quote('$ ' + command)} >&2")
            if not mark:
                assert not INSTALLS.search(command), f"mark it with '# set-up': {command}"
                lines.append(command)
            elif mark[1] == "fails":
                lines += ["status=0", f"{command[: mark.start()]} || status=$?", "test $status = 1"]
            else:
                lines += (f"test -e {path}" for path in re.findall(r"scripts/[\w.]+", command))
    return "\n".join(lines)


def follow(text, folder):
    programs = folder / "bin"
    programs.mkdir()
    for name, arguments in (("gmir", "-m mir"), ("python", "")):
        (programs / name).write_text(f'#!/bin/sh\nexec "{sys.executable}" {arguments} "$@"\n')
        (programs / name).chmod(0o755)
    path = f"{programs}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path, "PYTHONPATH": str(ROOT), "GMIR_TRACEBACK": "0"}
    return subprocess.run(
        ["bash", "-c", script(text)],
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        timeout=600,
    )


@pages
def test_the_commands_work(page, tmp_path):
    if page.parent != ROOT / "docs" / "course":  # which must do without the repository
        for name in ("examples", "scripts", "tests", "docs"):
            (tmp_path / name).symlink_to(ROOT / name)
    done = follow(page.read_text(encoding="utf-8"), tmp_path)
    assert done.returncode == 0, done.stderr[-2000:]


@pytest.mark.parametrize(
    "command", ["gmir opt missing.mir", "gmir --version  # fails", "python scripts/none.py  # slow"]
)
def test_a_wrong_command_is_noticed(command, tmp_path):
    assert follow(f"```sh\n{command}\ntrue\n```\n", tmp_path).returncode != 0


@pages
def test_no_command_is_indented_out_of_reach(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    assert not re.findall(r"(?m)^    (?:gmir|python|pip|scripts/)\b.*", prose)


@pages
def test_links_lead_somewhere(page):
    prose = re.sub(r"`.*?`", "", BLOCK.sub("", page.read_text(encoding="utf-8")))
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8"))
            anchors = [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
            assert anchor in anchors, f"{path}#{anchor}"
