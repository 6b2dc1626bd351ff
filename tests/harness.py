"""What many tests need: the command in this process, the validator, and FileCheck."""

import contextlib
import io
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from filecheck.finput import FInput
from filecheck.matcher import Matcher
from filecheck.options import parse_argv_options
from filecheck.parser import Parser, pattern_for_opts

import mir
from mir.cli import main
from mir.options import STAGES

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"
FIXTURES = ROOT / "tests" / "fixtures"


class Outcome(NamedTuple):
    status: int
    output: bytes
    errors: str

    @property
    def text(self):
        return self.output.decode()


def gmir(*arguments):
    output, errors = io.TextIOWrapper(io.BytesIO(), encoding="utf-8"), io.StringIO()
    with contextlib.redirect_stdout(output), contextlib.redirect_stderr(errors):
        try:
            status = main([str(each) for each in arguments])
        except SystemExit as exit:
            status = exit.code
    output.flush()
    complaints = re.sub(r"gmir: compiling hot loops.*\n", "", errors.getvalue())
    return Outcome(status, output.buffer.getvalue(), complaints)


def gmir_process(folder, *arguments, **environment):
    """The command as a user runs it, for tests that load files into it."""
    environment = {**os.environ, "PYTHONPATH": str(ROOT), "GMIR_TRACEBACK": "0", **environment}
    command = [sys.executable, "-m", "mir", *map(str, arguments)]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def assert_valid(binary, *flags):
    done = subprocess.run(["spirv-val", *flags, "-"], input=binary, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


def assert_resumes(module, target=None, **options):
    """Printing after any stage and reading back gives the same bytes. Returns them."""
    binary = mir.compile(module, target, **options)
    for stage in STAGES:
        text = str(mir.transform(module, target, stop_after=stage, **options))
        assert mir.compile(mir.parse(text)) == binary, f"after {stage}:\n{text}"
    return binary


def filecheck(path, text, prefix="CHECK"):
    options = parse_argv_options(["filecheck", f"--check-prefix={prefix}", str(path)])
    report = io.StringIO()
    with Path(path).open(encoding="utf-8") as checks:
        parser = Parser(options, checks, *pattern_for_opts(options))
        matcher = Matcher(options, FInput("output", FInput.canonicalize_line_ends(text)), parser)
        matcher.stderr = report
        with contextlib.redirect_stdout(report):
            assert matcher.run() == 0, f"{report.getvalue()}\n{text}"
